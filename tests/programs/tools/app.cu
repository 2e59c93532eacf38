// A program for the scripts beside it: three kernels in NVTX ranges, and a bug for each argument that names one.
#include <cuda_profiler_api.h>
#include <nvtx3/nvToolsExt.h>

#include <cstdio>
#include <string>
#include <vector>

const int n = 4096;

__global__ void saxpy(int count, float a, const float* x, float* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) y[i] = a * x[i] + y[i];
}

namespace app {
template <int stride>
__global__ void gather(const float* x, float* y) {
  y[threadIdx.x] = x[threadIdx.x * stride] + x[0];
}
}  // namespace app

__global__ void tally(int* counts, int* tickets) {
  atomicAdd(&counts[threadIdx.x], 1);
  atomicAdd(&counts[32 + threadIdx.x], 1);
  tickets[threadIdx.x] = atomicAdd(&counts[64 + threadIdx.x], 1);
}

__global__ void reverse(float* v) {
  __shared__ float tile[64];
  tile[threadIdx.x] = v[threadIdx.x];
  v[threadIdx.x] = tile[63 - threadIdx.x];
}

__global__ void clamp(float* v) {
  if (v[0] > 1) v[1] = 1;
}

__global__ void split(float* v) {
  if (threadIdx.x < 16) __syncwarp(0xffff0000);
  v[threadIdx.x] = 0;
}

int main(int count, char** arguments) {
  std::string asked = count > 1 ? arguments[1] : "";
  std::vector<float> host(n, 1);
  float *x, *y, *fresh;
  int* counts;
  cudaMalloc(&x, n * 4), cudaMalloc(&y, n * 4), cudaMalloc(&fresh, 8), cudaMalloc(&counts, 512);
  cudaMemcpy(x, host.data(), n * 4, cudaMemcpyHostToDevice);
  cudaMemcpy(y, host.data(), n * 4, cudaMemcpyHostToDevice);
  cudaMemset(counts, 0, 512);
  printf("started\n");

  nvtxRangePushA("updates");
  for (int blocks : {4, 8, 16}) saxpy<<<blocks, 256>>>(n, 2, x, y);
  cudaDeviceSynchronize();
  nvtxRangePop();
  if (asked == "capture") cudaProfilerStart();
  app::gather<8><<<1, 32>>>(x, y);
  cudaMemcpy(host.data(), y, 128, cudaMemcpyDeviceToHost);
  if (asked == "capture") cudaProfilerStop();
  tally<<<1, 32>>>(counts, counts + 96);

  if (asked == "overrun") saxpy<<<1, 32>>>(3, 2, x, fresh);
  if (asked == "race") reverse<<<1, 64>>>(y);
  if (asked == "unwritten") clamp<<<1, 1>>>(fresh);
  if (asked == "mask") split<<<1, 32>>>(y);
  if (asked == "call") cudaSetDevice(99);
  if (asked == "streams") {
    cudaStream_t streams[2];
    for (auto& stream : streams) cudaStreamCreate(&stream);
    for (int i : {0, 1}) saxpy<<<8, 256, 0, streams[i]>>>(n, 2, x, y + i * n / 2);
  }
  cudaDeviceSynchronize();
  if (asked != "leak" && asked != "overrun") cudaFree(x), cudaFree(y);
  if (asked != "overrun") cudaFree(fresh), cudaFree(counts);
  printf("finished\n");
  return asked == "fail" ? 3 : 0;
}
