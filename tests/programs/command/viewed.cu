// For the page, on NVIDIA's and AMD's GPUs. The third launch of each kernel is its slowest.
#include "../workloads/common.h"

__global__ void columns(float* v, int rounds) {
  __shared__ float tile[64][32];
  tile[threadIdx.x % 64][threadIdx.x / 64] = v[threadIdx.x];
  __syncthreads();
  float sum = 0;
  for (int i = 0; i < rounds; i++) sum += tile[threadIdx.x % 64][i % 32];  // the conflict
  v[(1 + blockIdx.x) * 4096 + threadIdx.x * 16] = sum;                     // the stride
}

__global__ void hoarder(float* v, int rounds) {
  extern __shared__ float unused[];
  for (int i = 0; i < rounds; i++) v[i * 64 + threadIdx.x] += 1;  // the update
}

int main() {
  float* v;
  GPU(Malloc)(&v, 4 << 20);
  GPU(Memset)(v, 0, 4 << 20);
  for (int rounds : {8, 4, 200, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1}) columns<<<rounds == 200 ? 140 : 8, 256>>>(v, rounds);
  for (int rounds : {1, 2, 8}) hoarder<<<1, 64, 40 << 10>>>(v, rounds);
  return GPU(DeviceSynchronize)() != 0;
}
