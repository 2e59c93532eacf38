// Plain C++, so that the host compiler has to find CUDA's headers and runtime by itself.
#include <cuda_runtime.h>

#include <cstdio>

#include "scale.h"

int main() {
  int values[3] = {1, 2, 3}, *device = nullptr;
  cudaMalloc(&device, sizeof values);
  cudaMemcpy(device, values, sizeof values, cudaMemcpyHostToDevice);
  int architecture = scale(device, 3, 7);
  cudaMemcpy(values, device, sizeof values, cudaMemcpyDeviceToHost);
  printf("%d %d %d for %d\n", values[0], values[1], values[2], architecture);
  return cudaGetLastError();
}
