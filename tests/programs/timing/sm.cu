// Pipes, branches, barriers and the small caches.
#include <cuda_fp16.h>
#include <mma.h>

#include "chains.h"

__global__ void products(half* inputs, float* out, long long* cycles) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, 16, 16, 16, half, row_major> a;
  fragment<matrix_b, 16, 16, 16, half, col_major> b;
  fragment<accumulator, 16, 16, 16, float> sums[4];
  load_matrix_sync(a, inputs, 16), load_matrix_sync(b, inputs, 16);
  for (int s = 0; s < 4; s++) fill_fragment(sums[s], s);
#pragma unroll 1
  for (int lap = 0; lap < 2; lap++) {
    __syncthreads();
    long long start = clock64();
#pragma unroll
    for (int step = 0; step < 64; step++) mma_sync(sums[step % 4], a, b, sums[step % 4]);
    __syncthreads();
    if (lap == 1) atomicMax(cycles, clock64() - start);
  }
  for (int s = 0; s < 4; s++) store_matrix_sync(out + 256 * s, sums[s], 16, mem_row_major);
}

CASE(pipes) {
  measure<Fp32>("fp32"), measure<Fp16>("fp16"), measure<Integer>("integer"), measure<Multiply>("integer_multiply");
  measure<Fp64>("fp64"), measure<Special>("special"), measure<Shuffle>("load_store");
  auto* cycles = zeros<long long>(1);
  products<<<1, 512>>>(zeros<half>(256), zeros<float>(1024), cycles);
  tell("tensor.lanes", 16 * 64 * 4096.0 / download(cycles, 1)[0]);
}

CASE(divergence) {
  float* data = zeros<float>(32);
  for (u32 split : {0, 32, 16}) branch<<<1, 32>>>(data, split);
  CHECK(cudaDeviceSynchronize());
}

// The last warp is late by `delay` cycles.
__global__ void meet(long long* cycles, int delay) {
  long long start = clock64();
  if (threadIdx.x >= blockDim.x - 32) while (clock64() - start < delay) {}
#pragma unroll
  for (int round = 0; round < 100; round++) __syncthreads();
  if (threadIdx.x == 0) *cycles = clock64() - start;
}
CASE(control) {
  auto* cycles = zeros<long long>(1);
  for (int threads : {32, 256, 1024}) {
    meet<<<1, threads>>>(cycles, 0);
    tell("barrier." + std::to_string(threads), download(cycles, 1)[0] / 100.0);
  }
  meet<<<1, 256>>>(cycles, 50000);
  tell("late", download(cycles, 1)[0]);
}

__constant__ float table[1024];
__global__ void look_up(float* out, u32 step) {
  float sum = 0;
#pragma unroll 16
  for (u32 i = 0; i < 256; i++) sum += table[(i + threadIdx.x % 32 * step) % 256];
  out[threadIdx.x] = sum;
}
CASE(constants) {
  for (u32 step : {0, 1}) look_up<<<1, 1024>>>(zeros<float>(1024), step);
  CHECK(cudaDeviceSynchronize());
}

// The peak of the process's memory, before and after launches with thirty times the work.
static double peak_kib() {
  FILE* status = fopen("/proc/self/status", "r");
  char line[256];
  double peak = 0;
  while (fgets(line, sizeof line, status)) sscanf(line, "VmHWM: %lf", &peak);
  fclose(status);
  return peak;
}
__global__ void churn(u32* data, int trips) {
  u32 at = blockIdx.x % 64 * 64 + threadIdx.x;
  for (int trip = 0; trip < trips; trip++) data[at] = __ldcg(&data[at ^ 32]) + atomicAdd(&data[4096 + at], 1);
}
CASE(long_kernels) {
  u32* data = zeros<u32>(8192);
  churn<<<5000, 64>>>(data, 1);
  CHECK(cudaDeviceSynchronize());
  tell("short", peak_kib());
  churn<<<150000, 64>>>(data, 1);
  churn<<<64, 64>>>(data, 2000);
  CHECK(cudaDeviceSynchronize());
  tell("long", peak_kib());
}

__global__ void straight(float* out) {
  float x = threadIdx.x;
#pragma unroll
  for (int i = 0; i < 1024; i++) x = x * x + 1;
  out[threadIdx.x] = x;
}
CASE(cold_code) {
  float* out = zeros<float>(32);
  for (int launch = 0; launch < 2; launch++) straight<<<1, 32>>>(out);
  CHECK(cudaDeviceSynchronize());
}

__global__ void divide(float* out, float numerator) { out[threadIdx.x] = numerator / (threadIdx.x + 3); }
CASE(slow_paths) {
  for (float numerator : {1.0f, 0.0f}) divide<<<1, 32>>>(zeros<float>(32), numerator);
  CHECK(cudaDeviceSynchronize());
}
