// Bugs whose findings are hard to read: in a helper with two callers, and in a loop that is unrolled.
#include <string>

template <class A, class B> struct Pair {};
template <class T> using Twice = Pair<T, T>;

__device__ __forceinline__ void store(int* to, int value) {
  *to = value;  // stores
}
__device__ __noinline__ void store_twice(int* to, int value) {
  store(to, 2 * value);  // calls the store
}
template <class Layout> __global__ void copy(int* v) {
  store_twice(v + threadIdx.x, 1);
  store_twice(v + 257 + threadIdx.x, 2);  // the second call
}

__global__ void smear(int* v, int more) {
#pragma unroll
  for (int i = 0; i < 200; i++) v[threadIdx.x + i] += more;
}

int main(int, char** arguments) {
  int* v;
  cudaMalloc(&v, 512 * sizeof(int));
  cudaMemset(v, 0, 512 * sizeof(int));
  if (arguments[1] == std::string("race")) smear<<<1, 256>>>(v, 1);
  else copy<Twice<Twice<Twice<Twice<Twice<int>>>>>><<<1, 256>>>(v);
  cudaFree(v);
}
