// A shared library with a kernel and a variable of its own; also a second file of device code.
__device__ int total = 100;
__global__ void add(const int* amount) { total += *amount; }

extern "C" int add_to_total(int* amount) {
  int result = -1;
  add<<<1, 1>>>(amount);
  cudaMemcpyFromSymbol(&result, total, sizeof result);
  return result;
}
