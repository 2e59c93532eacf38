// The smallest user of cuBLAS, for the tests of build systems.
#include <cublas_v2.h>
#include <cuda_runtime.h>

#include <cstdio>

int main() {
  float *x, two = 2;
  cublasHandle_t handle;
  cublasCreate(&handle);
  cudaMallocManaged(&x, sizeof *x);
  *x = 21;
  cublasSscal(handle, 1, &two, x, 1);
  cudaDeviceSynchronize();
  puts(*x == 42 ? "PASS" : "FAIL");
}
