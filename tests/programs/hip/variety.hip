// Kernels that draw many kinds of instruction from the compiler. The decoder's tests read them.
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

template <class T> __global__ void libm(T* v) {
  T x = v[threadIdx.x], y = v[threadIdx.x + 64];
  T sum = sin(x) + exp(x) + log(y) + pow(x, y) + atan2(x, y) + tanh(x) + erf(y) + cbrt(x);
  v[threadIdx.x] = sum + sqrt(x) + rsqrt(y) + fmod(x, y) + x / y + floor(x) + ceil(y) + rint(x) + fmin(x, y);
}
template __global__ void libm(float*);
template __global__ void libm(double*);

__global__ void integers(long* wide, int* words, short* halves, signed char* bytes) {
  int i = threadIdx.x, a = words[i], b = words[i + 1];
  wide[i] = wide[i] / wide[i + 1] + (wide[i] >> a) + __popcll(wide[i]) + (long)a * b + wide[0] % wide[1];
  words[i] = a / b + __clz(a) + __ffs(b) + __brev(a) + __mulhi(a, b) + __mul24(a, b) + __byte_perm(a, b, 0x5140);
  halves[i] = max(halves[i], halves[i + 1]) * bytes[i] + (halves[i + 2] >> 3);
  bytes[i] = min(max(a, -128), 127) + bytes[i + 1];
}

__global__ void atomics(unsigned* words, unsigned long long* wide, float* floats, double* doubles) {
  __shared__ unsigned counts[64];
  __shared__ float sum;
  unsigned i = threadIdx.x;
  counts[i] = sum = 0;
  __syncthreads();
  atomicAdd(&counts[words[i] % 64], atomicMax(&counts[i], i) + atomicCAS(&counts[0], i, 1));
  atomicAdd(&sum, floats[i]);
  __syncthreads();
  atomicXor(words, atomicExch(words + 1, counts[i]) + atomicInc(words + 2, 9) + atomicMin(words + 3, i));
  atomicOr(wide, atomicAdd(wide + 1, i));
  __threadfence();
  atomicAdd(floats, sum);
  atomicAdd(doubles, 1.0);
}

__global__ void shuffles(int* v, unsigned long long* votes) {
  int x = v[threadIdx.x];
  x += __shfl(x, 3) + __shfl_up(x, 1) + __shfl_xor(x, 8) + __builtin_amdgcn_readfirstlane(x);
  x += __builtin_amdgcn_update_dpp(0, x, 0x111, 0xf, 0xf, true) + __builtin_amdgcn_mov_dpp(x, 0x1b, 0x3, 0xe, false);
  x += __builtin_amdgcn_ds_swizzle(x, 0x041f) + __builtin_amdgcn_readlane(x, 5);
#if __gfx1010__ || __gfx1030__ || __gfx1100__
  x += __builtin_amdgcn_mov_dpp8(x, 0x53977) + __builtin_amdgcn_permlanex16(x, x, -1, -1, true, false);
#endif
  v[threadIdx.x] = x + __all(x > 0) + __any(x < 9);
  votes[blockIdx.x] = __ballot(x & 1) + clock64();
}

__global__ void half_precision(__half* h, __half2* pairs, float* f) {
  int i = threadIdx.x;
  pairs[i] = __hfma2(pairs[i], __lowhigh2highlow(pairs[i + 1]), __hneg2(pairs[i + 2]));
  f[i] = __half2float(h[i]) * __high2float(pairs[i + 3]) + f[i];
  h[i] = __hlt(h[i], h[i + 1]) ? __hadd(hsqrt(h[i]), hexp(h[i + 1])) : __hdiv(h[i], __float2half(f[i + 1]));
}

__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__device__ __noinline__ int negated(int n) { return -n; }
__device__ int (*operations[2])(int) = {fibonacci, negated};

__global__ void calls(int* v) { v[threadIdx.x] = operations[v[0] & 1](v[threadIdx.x]) + fibonacci(v[1]); }

__global__ void scratch(int* v) {
  int table[200];
  for (int i = 0; i < v[0]; i++) table[v[i] % 200] = i;
  v[threadIdx.x] = table[v[threadIdx.x] % 200];
}

__global__ void prints(int n, float x) {
  printf("thread %d: %f %s\n", (int)threadIdx.x, x, n ? "yes" : "no");
  assert(n < 9);
}
