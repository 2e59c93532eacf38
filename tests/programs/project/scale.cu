#include "scale.h"

__device__ int architecture;

__global__ void multiply(int* values, int factor) {
  values[threadIdx.x] *= factor;
#ifdef __CUDA_ARCH__
  architecture = __CUDA_ARCH__;
#endif
}

int scale(int* values, int count, int factor) {
  int built_for = 0;
  multiply<<<1, count>>>(values, factor);
  cudaMemcpyFromSymbol(&built_for, architecture, sizeof built_for);
  return built_for;
}
