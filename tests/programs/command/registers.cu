// A kernel with too many registers for a block of 1024 threads.
#include <cstdio>

__global__ void hoard(volatile float* v) {
  float kept[100];
#pragma unroll
  for (int i = 0; i < 100; i++) kept[i] = v[i];
#pragma unroll
  for (int i = 0; i < 100; i++) v[i] = kept[99 - i];
}

int main() {
  float* v;
  int blocks;
  cudaFuncAttributes kernel;
  cudaMalloc(&v, 400);
  cudaFuncGetAttributes(&kernel, hoard);
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, hoard, 128, 0);
  printf("REG:%d %d %d", kernel.numRegs, kernel.maxThreadsPerBlock, blocks);
  for (int threads : {512, 1024}) {
    hoard<<<1, threads>>>(v);
    printf(" %s", cudaGetErrorName(cudaGetLastError()));
  }
  return cudaDeviceSynchronize();
}
