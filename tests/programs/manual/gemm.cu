#include <cublas_v2.h>

int main() {
  float *m, one = 1, zero = 0;
  cudaMallocManaged(&m, 2 * sizeof(float));
  m[0] = 3;
  cublasHandle_t handle;
  cublasCreate(&handle);
  cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, m, 1, m, 1, &zero, m + 1, 1);
  cudaDeviceSynchronize();
  return m[1] != 9;
}
