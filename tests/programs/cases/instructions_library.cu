// NVIDIA's maths library, the special-function approximations, and the narrow formats of CUDA's headers.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include "instructions.h"

template <class T> struct Call { T x, y, result; };

// Draws arguments from [least, most], and allows an error of `ulps` plus `absolute`.
template <class T>
static void check_function(const char* name, void (*kernel)(Call<T>*), real (*exact)(real, real), real least, real most,
                           real ulps, real absolute) {
  auto draw = [&] { return T(least + (most - least) * ldexpl(random_bits(), -64)); };
  std::vector<Call<T>> calls(256);
  for (auto& call : calls) call = {draw(), draw()};
  for (auto [x, y, got] : on_block(kernel, calls.size(), calls)) {
    real want = exact(x, y), ulp = want == 0 ? 0 : ldexpl(std::numeric_limits<T>::epsilon(), ilogbl(want));
    if (!(fabsl(got - want) <= ulps * ulp + absolute) && mismatches++ < 8)
      printf("%s of %a, %a: got %a, want %La\n", name, x, y, got, want);
  }
}

#define FUNCTION_NUMBERED(number, T, on_device, on_host, ...)                                                      \
  __global__ void function_##number(Call<T>* calls) {                                                              \
    auto& [x, y, result] = calls[threadIdx.x];                                                                     \
    result = on_device;                                                                                            \
  }                                                                                                                \
  static const bool listed_##number = (checks().back().push_back([] {                                              \
    check_function<T>(#on_device, function_##number, [](real x, real y) -> real { return on_host; }, __VA_ARGS__); \
  }), true);
#define FUNCTION_AT(number, ...) FUNCTION_NUMBERED(number, __VA_ARGS__)
#define SINGLE(...) FUNCTION_AT(__COUNTER__, float, __VA_ARGS__)
#define DOUBLE(...) FUNCTION_AT(__COUNTER__, double, __VA_ARGS__)

// The bounds are those of the CUDA Programming Guide, which measures from the rounded result.
TABLE(single_precision_library)
SINGLE(sinf(x), sinl(x), -100, 100, 2.5, 0)
SINGLE(cosf(x), cosl(x), -1e30, 1e30, 2.5, 0)
SINGLE(tanf(x), tanl(x), -1e6, 1e6, 4.5, 0)
SINGLE(asinf(x), asinl(x), -1, 1, 2.5, 0)
SINGLE(atan2f(x, y), atan2l(x, y), -10, 10, 3.5, 0)
SINGLE(expf(x), expl(x), -80, 80, 2.5, 0)
SINGLE(expm1f(x), expm1l(x), -1, 1, 1.5, 0)
SINGLE(logf(x), logl(x), 0, 100, 1.5, 0)
SINGLE(log1pf(x), log1pl(x), -1, 1, 1.5, 0)
SINGLE(powf(x, y), powl(x, y), 0, 20, 4.5, 0)
SINGLE(tanhf(x), tanhl(x), -5, 5, 2.5, 0)
SINGLE(erff(x), erfl(x), -3, 3, 2.5, 0)
SINGLE(tgammaf(x), tgammal(x), 0, 30, 5.5, 0)
SINGLE(cbrtf(x), cbrtl(x), -1e9, 1e9, 1.5, 0)
SINGLE(hypotf(x, y), hypotl(x, y), -1e30, 1e30, 3.5, 0)
SINGLE(fmodf(x * 0x1p20f, y), fmodl(x * 0x1p20f, y), -9, 9, 0, 0)
SINGLE(roundf(x), roundl(x), -9, 9, 0, 0)

TABLE(double_precision_library)
DOUBLE(sin(x), sinl(x), -100, 100, 2.5, 0)
DOUBLE(cos(x), cosl(x), -1e200, 1e200, 2.5, 0)
DOUBLE(acos(x), acosl(x), -1, 1, 2.5, 0)
DOUBLE(atan2(x, y), atan2l(x, y), -10, 10, 2.5, 0)
DOUBLE(exp(x), expl(x), -700, 700, 1.5, 0)
DOUBLE(log(x), logl(x), 0, 100, 1.5, 0)
DOUBLE(pow(x, y), powl(x, y), 0, 100, 2.5, 0)
DOUBLE(sinh(x), sinhl(x), -20, 20, 2.5, 0)
DOUBLE(erfc(x), erfcl(x), -3, 20, 5.5, 0)
DOUBLE(cbrt(x), cbrtl(x), -1e9, 1e9, 1.5, 0)
DOUBLE(rsqrt(x), 1 / sqrtl(x), 0, 1e9, 1.5, 0)
DOUBLE(remainder(x * 0x1p40, y), remainderl(x * 0x1p40, y), -9, 9, 0, 0)

#define ON_SINGLE(text) [](float x, float y) { asm(text : "+f"(x) : "f"(y)); return x; }(x, y)
#define ON_DOUBLE(text) [](double x) { asm(text " %0, %0;" : "+d"(x)); return x; }(x)
#define APPROXIMATE(op) ON_SINGLE(op ".f32 %0, %0;")
#define THROUGH(type, op) \
  ON_SINGLE("{ .reg .b16 h; cvt.rn." type ".f32 h, %0; " op "." type " h, h; cvt.f32." type " %0, h; }")
#define THROUGH_PAIR(type, op)                                                                                         \
  ON_SINGLE("{ .reg .b32 r; .reg .b16 h; cvt.rn." type "x2.f32 r, %0, %1; " op "." type "x2 r, r; mov.b32 {_, h}, r; " \
      "cvt.f32." type " %0, h; }")
static real nearest(const Format& f, real x) { return f.value(f.bits(x)); }

// The bounds are those of the PTX ISA.
TABLE(approximations)
SINGLE(APPROXIMATE("rcp.approx"), 1 / x, -1e3, 1e3, 1, 0)
SINGLE(APPROXIMATE("sqrt.approx"), sqrtl(x), 0, 1e-38, 2, 0)
SINGLE(APPROXIMATE("sqrt.approx.ftz"), 0, 0, 1e-38, 0, 0)
SINGLE(APPROXIMATE("rsqrt.approx.ftz"), 1 / sqrtl(x), 1e-3, 1e3, 2.2, 0)
SINGLE(APPROXIMATE("sin.approx"), sinl(x), -6.28, 6.28, 0, 0x1.6p-21)
SINGLE(APPROXIMATE("cos.approx.ftz"), cosl(x), -6.28, 6.28, 0, 0x1.6p-21)
SINGLE(APPROXIMATE("lg2.approx"), log2l(x), 0.5, 2, 0, 0x1p-22)
SINGLE(APPROXIMATE("ex2.approx"), exp2l(x), -100, 100, 2.5, 0)
SINGLE(APPROXIMATE("tanh.approx"), tanhl(x), -5, 5, 0x1p13, 0)
SINGLE(ON_SINGLE("div.approx.f32 %0, %0, %1;"), x / y, -1e3, 1e3, 2, 0)
SINGLE(ON_SINGLE("div.approx.f32 %0, %0, %1;"), 0, 0x1.1p126, 0x1p127, 0, 0)
SINGLE(ON_SINGLE("div.full.f32 %0, %0, %1;"), x / y, 0x1.1p126, 0x1p127, 2, 0)
DOUBLE(ON_DOUBLE("rcp.approx.ftz.f64"), 1 / x, 1, 1e3, 0x1p34, 0)
DOUBLE(ON_DOUBLE("rsqrt.approx.ftz.f64"), 1 / sqrtl(x), 1, 1e3, 0x1p34, 0)
DOUBLE(ON_DOUBLE("rsqrt.approx.f64"), 1 / sqrtl(x), 1, 1e3, 2, 0)
SINGLE(THROUGH("f16", "ex2.approx"), exp2l(nearest(f16, x)), -10, 10, 0x1p14, 0)
SINGLE(THROUGH("bf16", "tanh.approx"), tanhl(nearest(bf16, x)), -4, 4, 0, 0x1p-8)
SINGLE(THROUGH_PAIR("f16", "tanh.approx"), tanhl(nearest(f16, x)), -4, 4, 0, 0x1.03p-11)
SINGLE(THROUGH_PAIR("bf16", "ex2.approx.ftz"), exp2l(nearest(bf16, x)), -10, 10, 0x1p17, 0)

// The headers compute these in software on the host, and with `cvt` on the device.
struct Narrowed {
  float2 in;
  u16 out[16];

  __host__ __device__ void fill() {
    u16* next = out;
    // Not by a memcpy to `out`: with nvcc 13.0, a card gets the low byte of a converted value wrong.
    auto put = [&](auto value) {
      u16 bits;
      memcpy(&bits, &value, 2);
      *next++ = bits;
    };
    put(__float2half_rn(in.x)), put(__float2half_rz(in.x)), put(__float2half_rd(in.x)), put(__float2half_ru(in.x));
    put(__float2bfloat16_rn(in.x)), put(__float2bfloat16_rz(in.x)), put(__float2bfloat16_ru(in.x));
    put(__double2half(in.x * (1 + 0x1p-40)));
    for (auto format : {__NV_E4M3, __NV_E5M2}) {
      auto pair = __nv_cvt_float2_to_fp8x2(in, __NV_SATFINITE, format);
      __half2_raw widened = __nv_cvt_fp8x2_to_halfraw2(pair, format);
      put(pair), put(widened.x), put(widened.y);
      put(__nv_cvt_halfraw2_to_fp8x2(__float22half2_rn(in), __NV_SATFINITE, format));
    }
  }
};

__global__ void narrow(Narrowed* all) { all[threadIdx.x].fill(); }
CASE(narrow_formats_agree_with_the_headers) {
  std::vector<Narrowed> all(1024);
  for (size_t i = 0; i < all.size(); i++) {
    // Few significant bits make for many ties.
    float spread = ldexpf(s32(next_random()) >> (i % 2 ? 8 : 26), next_random() % 50 - 35.0);
    all[i].in = {i < F32.edges.size() ? (float)f32.value(F32.edges[i]) : spread, -0.75f * spread};
  }
  for (Narrowed got : on_block(narrow, all.size(), all)) {
    Narrowed want{got.in};
    want.fill();
    for (int i = 0; i < 16; i++) EXPECT(i << 16 | got.out[i], i << 16 | want.out[i]);
  }
}
