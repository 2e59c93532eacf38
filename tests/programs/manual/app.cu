// The program that the manual's commands call app.cu, ./app and, for HIP, app.hip.
#include <cstdio>
#include <cstdlib>

__global__ void saxpy(int n, float a, const float* x, float* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = a * x[i] + y[i];
  if (i < n) y[i] = sum;
}

int main(int count, char** arguments) {
  int n = count > 1 ? atoi(arguments[1]) : 1024;
  float *x, *y;
  cudaMallocManaged(&x, n * sizeof(float));
  cudaMallocManaged(&y, n * sizeof(float));
  for (int i = 0; i < n; i++) x[i] = i, y[i] = 1;
  saxpy<<<n / 256, 256>>>(n, 2, x, y);
  cudaDeviceSynchronize();
  bool is_right = y[n - 1] == 2 * n - 1;
  cudaFree(x), cudaFree(y);
  puts(is_right ? "PASS" : "FAIL");
  return !is_right;
}
