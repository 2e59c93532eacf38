// MFMA on CDNA and WMMA on RDNA 3, and the other arithmetic that came with them, against the host.
#include "semantics/harness.h"

#include <vector>

#if defined(__gfx90a__) || defined(__gfx942__)
#define ON_CDNA(...) __VA_ARGS__
#else
#define ON_CDNA(...) c
#endif
#ifdef __gfx90a__
#define ON_CDNA2(...) __VA_ARGS__
#else
#define ON_CDNA2(...) c
#endif
#ifdef __gfx942__
#define ON_CDNA3(...) __VA_ARGS__
#else
#define ON_CDNA3(...) c
#endif
#ifdef __gfx1100__
#define ON_RDNA3(...) __VA_ARGS__
#else
#define ON_RDNA3(...) c
#endif

using half = _Float16;
template <int N> using Floats = Vector<float, N>;
template <int N> using Ints = Vector<int, N>;
template <int N> using Halves = Vector<half, N>;
template <int N> using Shorts = Vector<short, N>;

#include "matrix_layouts.h"
#include "float_bytes.h"

constexpr int M = 64, N = 96, K = 80;

// A wave makes a tile of 16 by 16. B is transposed.
__global__ void gemm(const half* a, const half* b, float* product) {
  int line = threadIdx.x % 16, part = threadIdx.x / 16;
  a += (blockIdx.x * 16 + line) * K, b += (blockIdx.y * 16 + line) * K, product += blockIdx.x * 16 * N + blockIdx.y * 16 + line;
#ifdef __gfx1100__
  Floats<8> c{};
  for (int k = 0; k < K; k += 16) c = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(*(Halves<16>*)(a + k), *(Halves<16>*)(b + k), c);
  for (int item = 0; item < 8; item++) product[(2 * item + part) * N] = c[item];
#else
  Floats<4> c{};
  for (int k = 4 * part; k < K; k += 16)
    c = ON_CDNA(__builtin_amdgcn_mfma_f32_16x16x16f16(*(Halves<4>*)(a + k), *(Halves<4>*)(b + k), c, 0, 0, 0));
  for (int item = 0; item < 4; item++) product[(4 * part + item) * N] = c[item];
#endif
}

void whole_gemm(int lanes) {
  half *a = managed<half>(M * K), *b = managed<half>(N * K);
  float* product = managed<float>(M * N);
  for (int i = 0; i < N * K; i++) a[i % (M * K)] = random_bits() % 2001 / 1000.f - 1, b[i] = random_bits() % 2001 / 1000.f - 1;
  gemm<<<dim3(M / 16, N / 16), lanes>>>(a, b, product);
  if (hipDeviceSynchronize() != hipSuccess) exit(2);
  expect("GEMM", [=](u32 at) {
    double sum = 0;
    for (int k = 0; k < K; k++) sum += double(a[at / N * K + k]) * double(b[at % N * K + k]);
    return std::abs(product[at] - sum) < 1e-5;
  }, M * N);
}

#define MFMA(on, name, A, B, C, shape, ...) \
  product<A, B, C>(#name " " #__VA_ARGS__, Shape shape.with(__VA_ARGS__), [] __device__(A a, B b, C c, int) { return on(__builtin_amdgcn_mfma_##name(a, b, c, __VA_ARGS__)); })
#define SMFMAC(name, A, B, C, shape, set) \
  product<A, B, C>(#name, Shape shape.sparse(set), [] __device__(A a, B b, C c, int indices) { return ON_CDNA3(__builtin_amdgcn_smfmac_##name(a, b, c, indices, 0, set)); })
#define WMMA(name, A, C, shape, ...) \
  product<A, A, C>(#name " " #__VA_ARGS__, Shape shape, [] __device__(A a, A b, C c, int) { return ON_RDNA3(__builtin_amdgcn_wmma_##name##_w32(__VA_ARGS__)); })

void cdna() {
  MFMA(ON_CDNA, f32_32x32x1f32, float, float, Floats<32>, (32, 1, 2, F32), 0, 0, 0);
  MFMA(ON_CDNA, f32_32x32x1f32, float, float, Floats<32>, (32, 1, 2, F32), 1, 1, 2);
  MFMA(ON_CDNA, f32_16x16x1f32, float, float, Floats<16>, (16, 1, 4, F32), 2, 3, 3);
  MFMA(ON_CDNA, f32_4x4x1f32, float, float, Floats<4>, (4, 1, 16, F32), 4, 9, 6);
  MFMA(ON_CDNA, f32_32x32x2f32, float, float, Floats<16>, (32, 2, 1, F32), 0, 0, 1);
  MFMA(ON_CDNA, f32_16x16x4f32, float, float, Floats<4>, (16, 4, 1, F32), 0, 0, 0);
  MFMA(ON_CDNA, f32_32x32x4f16, Halves<4>, Halves<4>, Floats<32>, (32, 4, 2, F16), 0, 0, 0);
  MFMA(ON_CDNA, f32_16x16x4f16, Halves<4>, Halves<4>, Floats<16>, (16, 4, 4, F16), 1, 0, 0);
  MFMA(ON_CDNA, f32_4x4x4f16, Halves<4>, Halves<4>, Floats<4>, (4, 4, 16, F16), 0, 0, 0);
  MFMA(ON_CDNA, f32_32x32x8f16, Halves<4>, Halves<4>, Floats<16>, (32, 8, 1, F16), 0, 0, 0);
  MFMA(ON_CDNA, f32_16x16x16bf16_1k, Shorts<4>, Shorts<4>, Floats<4>, (16, 16, 1, BF16), 0, 0, 0);
  MFMA(ON_CDNA, i32_16x16x4i8, int, int, Ints<16>, (16, 4, 4, I8, I32), 0, 0, 0);
  MFMA(ON_CDNA, f64_16x16x4f64, double, double, Doubles, (16, 4, 1, F64, F64), 0, 0, 0);
  MFMA(ON_CDNA, f64_4x4x4f64, double, double, double, (4, 4, 4, F64, F64), 0, 0, 0);
}

void cdna2() {
  MFMA(ON_CDNA2, i32_32x32x8i8, int, int, Ints<16>, (32, 8, 1, I8, I32), 0, 0, 0);
  MFMA(ON_CDNA2, f32_16x16x8bf16, Shorts<2>, Shorts<2>, Floats<4>, (16, 8, 1, BF16), 0, 0, 0);
  MFMA(ON_CDNA2, f32_4x4x2bf16, Shorts<2>, Shorts<2>, Floats<4>, (4, 2, 16, BF16), 0, 0, 0);
}

void cdna3() {
  MFMA(ON_CDNA3, i32_16x16x32_i8, long, long, Ints<4>, (16, 32, 1, I8, I32), 0, 0, 0);
  MFMA(ON_CDNA3, f32_32x32x4_xf32, Floats<2>, Floats<2>, Floats<16>, (32, 4, 1, F32), 0, 0, 0);
  MFMA(ON_CDNA3, f32_32x32x16_fp8_bf8, long, long, Floats<16>, (32, 16, 1, FP8, F32, BF8), 0, 0, 0);
  MFMA(ON_CDNA3, f32_16x16x32_bf8_fp8, long, long, Floats<4>, (16, 32, 1, BF8, F32, FP8), 0, 0, 0);
  MFMA(ON_CDNA3, f64_16x16x4f64, double, double, Doubles, (16, 4, 1, F64, F64), 0, 0, 5);
  SMFMAC(f32_16x16x32_f16, Halves<4>, Halves<8>, Floats<4>, (16, 32, 1, F16), 2);
  SMFMAC(f32_32x32x16_bf16, Shorts<4>, Shorts<8>, Floats<16>, (32, 16, 1, BF16), 0);
  SMFMAC(i32_32x32x32_i8, Ints<2>, Ints<4>, Ints<16>, (32, 32, 1, I8, I32), 1);
  SMFMAC(f32_16x16x64_fp8_fp8, Ints<2>, Ints<4>, Floats<4>, (16, 64, 1, FP8), 0);
  float_bytes();
}

void rdna3() {
  WMMA(f32_16x16x16_bf16, Shorts<16>, Floats<8>, (BF16, BF16, F32), a, b, c);
  WMMA(f16_16x16x16_f16, Halves<16>, Halves<16>, (F16, F16, F16, 0), a, b, c, false);
  WMMA(f16_16x16x16_f16, Halves<16>, Halves<16>, (F16, F16, F16, 1), a, b, c, true);
  WMMA(bf16_16x16x16_bf16, Shorts<16>, Shorts<16>, (BF16, BF16, BF16, 1), a, b, c, true);
  WMMA(i32_16x16x16_iu8, Ints<4>, Ints<8>, (I8, U8, I32), true, a, false, b, c, false);
  WMMA(i32_16x16x16_iu4, Ints<2>, Ints<8>, (U4, I4, I32), false, a, true, b, c, true);
  MEANS(int, ON_RDNA3(__builtin_amdgcn_sudot4(true, a, false, b, c, false)),
        int(u32(c) + int8_t(a) * u8(b) + int8_t(a >> 8) * u8(b >> 8) + int8_t(a >> 16) * u8(b >> 16) + (a >> 24) * u8(b >> 24)));
}

// What all three have in some form.
void newer_arithmetic() {
  SAME(float, ({
         Floats<2> pair = __builtin_elementwise_fma(Floats<2>{a, b}, -Floats<2>{c, a}, Floats<2>{2, 2}).yx + Floats<2>{c, -a};
         pair *= Floats<2>{b, b};
         pair.x != pair.x || pair.y != pair.y ? 0 : bits<u64>(pair);
       }));
  SAME(u64, (a << 3) + b);
  SAME(int, std::max(std::min(a, b), c) ^ std::min(std::max(a, c), b));
  double* sums = managed<double>(2);
  float* single = managed<float>(1);
  launch([=] __device__(u32 i) {
    __shared__ double local;
    if (threadIdx.x == 0) local = 0;
    __syncthreads();
    unsafeAtomicAdd(sums, double(i)), unsafeAtomicAdd(single, float(i));
    __hip_atomic_fetch_add(&local, 1.0, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
    __syncthreads();
    if (threadIdx.x == 0) unsafeAtomicAdd(sums + 1, local);
  });
  expect("atomics", [=](u32) { return sums[0] == COUNT * (COUNT - 1) / 2 && *single == sums[0] && sums[1] == COUNT; }, 1);
}

int main() {
  hipDeviceProp_t gpu;
  if (hipGetDeviceProperties(&gpu, 0) != hipSuccess) return 2;
  whole_gemm(gpu.warpSize);
  newer_arithmetic();
  if (gpu.major == 11) rdna3();
  if (gpu.major == 9) cdna(), gpu.minor == 4 ? cdna3() : cdna2();
  puts(failures ? "FAIL" : "PASS");
  return failures != 0;
}
