// Floating-point instructions, bit for bit against the model in instructions.h.
#include "instructions.h"

// Calls `op` on the sources' values, and rounds its exact result. `flush` is `.ftz`.
template <class F> static u64 exactly(const Format& f, int mode, bool flush, u64 a, u64 b, u64 c, F op) {
  auto value = [&](u64 bits) { return f.value(flush ? f.flushed(bits) : bits); };
  volatile real x = value(a), y = value(b), z = value(c);
  u64 result = f.rounded(mode, [&] { return op(x, y, z); });
  return flush ? f.flushed(result) : result;
}
#define EXACT(f, mode, flush, ...) exactly(f, mode, flush, a, b, c, [](real x, real y, real z) { return __VA_ARGS__; })
#define NEAREST(f, ...) EXACT(f, FE_TONEAREST, false, __VA_ARGS__)
#define FLUSHED(f, ...) EXACT(f, FE_TONEAREST, true, __VA_ARGS__)

static u64 saturated(const Format& f, u64 bits) { return f.value(bits) > 0 ? std::min(bits, f.bits(1)) : 0; }
static u64 relu(const Format& f, u64 bits) { return bits & f.sign() && !f.is_nan(bits) ? 0 : bits; }
static u64 finite(const Format& f, u64 bits) { return std::isinf(f.value(bits)) ? bits - 1 : bits; }

#define UNARY(op, K, ...) OP1(op, K, K, __VA_ARGS__)
#define BINARY(op, K, ...) OP2(op, K, K, K, __VA_ARGS__)
#define TERNARY(op, K, ...) OP3(op, K, K, K, K, __VA_ARGS__)
#define EACH_ROUNDING(row, ...)                                                \
  row(".rn", FE_TONEAREST, __VA_ARGS__) row(".rz", FE_TOWARDZERO, __VA_ARGS__) \
  row(".rm", FE_DOWNWARD, __VA_ARGS__) row(".rp", FE_UPWARD, __VA_ARGS__)
#define ARITHMETIC(rounding, mode, type, K, f)                          \
  BINARY("add" rounding type, K, EXACT(f, mode, false, x + y))          \
  BINARY("sub" rounding type, K, EXACT(f, mode, false, x - y))          \
  BINARY("mul" rounding type, K, EXACT(f, mode, false, x * y))          \
  BINARY("div" rounding type, K, EXACT(f, mode, false, x / y))          \
  TERNARY("fma" rounding type, K, EXACT(f, mode, false, fmal(x, y, z))) \
  UNARY("rcp" rounding type, K, EXACT(f, mode, false, 1 / x))           \
  UNARY("sqrt" rounding type, K, EXACT(f, mode, false, sqrtl(x)))

TABLE(single_precision_in_every_rounding)
EACH_ROUNDING(ARITHMETIC, ".f32", F32, f32)

TABLE(double_precision_in_every_rounding)
EACH_ROUNDING(ARITHMETIC, ".f64", F64, f64)

TABLE(flushing_and_saturating)
BINARY("add.ftz.f32", F32, FLUSHED(f32, x + y))
BINARY("sub.rm.ftz.f32", F32, EXACT(f32, FE_DOWNWARD, true, x - y))
BINARY("mul.rz.ftz.f32", F32, EXACT(f32, FE_TOWARDZERO, true, x * y))
BINARY("div.rz.ftz.f32", F32, EXACT(f32, FE_TOWARDZERO, true, x / y))
TERNARY("mad.rz.ftz.f32", F32, EXACT(f32, FE_TOWARDZERO, true, fmal(x, y, z)))
UNARY("sqrt.rn.ftz.f32", F32, FLUSHED(f32, sqrtl(x)))
UNARY("rcp.rn.ftz.f32", F32, FLUSHED(f32, 1 / x))
UNARY("neg.ftz.f32", F32, FLUSHED(f32, -x))
UNARY("abs.ftz.f32", F32, FLUSHED(f32, fabsl(x)))
BINARY("add.sat.f32", F32, saturated(f32, NEAREST(f32, x + y)))
BINARY("mul.rp.sat.f32", F32, saturated(f32, EXACT(f32, FE_UPWARD, false, x * y)))
TERNARY("fma.rn.sat.f32", F32, saturated(f32, NEAREST(f32, fmal(x, y, z))))

// -0 is less than +0, and a number beats NaN.
static real least(real x, real y) { return x == y ? std::signbit(x) ? x : y : x < y || y != y ? x : y; }
static real greatest(real x, real y) { return -least(-x, -y); }
static real with_xor_sign(real size, real x, real y) { return std::signbit(x) != std::signbit(y) ? -size : size; }

#define SIGNS_AND_EXTREMES(type, K, each, f)           \
  UNARY("neg" type, K, each(NEAREST(f, -x)))           \
  UNARY("abs" type, K, each(NEAREST(f, fabsl(x))))     \
  BINARY("min" type, K, each(NEAREST(f, least(x, y)))) \
  BINARY("max" type, K, each(NEAREST(f, greatest(x, y))))
#define EXTREME_VARIANTS(type, K, each, f)                                          \
  BINARY("min.NaN" type, K, each(NEAREST(f, x != x || y != y ? NAN : least(x, y)))) \
  BINARY("max.xorsign.abs" type, K, each(NEAREST(f, with_xor_sign(greatest(fabsl(x), fabsl(y)), x, y))))
#define WHOLE(...) __VA_ARGS__

TABLE(signs_and_extremes)
SIGNS_AND_EXTREMES(".f32", F32, WHOLE, f32)
SIGNS_AND_EXTREMES(".f64", F64, WHOLE, f64)
EXTREME_VARIANTS(".f32", F32, WHOLE, f32)
BINARY("max.ftz.f32", F32, FLUSHED(f32, greatest(x, y)))
BINARY("copysign.f32", F32, NEAREST(f32, copysignl(y, x)))
BINARY("copysign.f64", F64, NEAREST(f64, copysignl(y, x)))

#define HALF_ARITHMETIC(type, K, each, f)                                  \
  BINARY("add" type, K, each(NEAREST(f, x + y)))                           \
  BINARY("sub.rn" type, K, each(NEAREST(f, x - y)))                        \
  BINARY("mul" type, K, each(NEAREST(f, x * y)))                           \
  TERNARY("fma.rn" type, K, each(NEAREST(f, fmal(x, y, z))))               \
  TERNARY("fma.rn.relu" type, K, each(relu(f, NEAREST(f, fmal(x, y, z))))) \
  SIGNS_AND_EXTREMES(type, K, each, f) EXTREME_VARIANTS(type, K, each, f)

TABLE(half_precision)
HALF_ARITHMETIC(".f16", F16, WHOLE, f16)
HALF_ARITHMETIC(".f16x2", F16X2, HALVES, f16)
BINARY("add.ftz.f16", F16, FLUSHED(f16, x + y))
BINARY("mul.sat.f16x2", F16X2, HALVES(saturated(f16, NEAREST(f16, x * y))))

TABLE(bfloat16)
HALF_ARITHMETIC(".bf16", BF16, WHOLE, bf16)
HALF_ARITHMETIC(".bf16x2", BF16X2, HALVES, bf16)

#define HOLDS(f, ...) [](real x, real y) -> bool { return __VA_ARGS__; }(f.value(a), f.value(b))
#define COMPARE(op, K, f, ...) PREDICATES("setp" op " p|q, %1, %2;", K, K, NONE, HOLDS(f, __VA_ARGS__) ? 1 : 2)
#define EVERY_RELATION(type, K, f)                                                 \
  COMPARE(".eq" type, K, f, x == y) COMPARE(".ne" type, K, f, x < y || x > y)      \
  COMPARE(".lt" type, K, f, x < y) COMPARE(".le" type, K, f, x <= y)               \
  COMPARE(".gt" type, K, f, x > y) COMPARE(".ge" type, K, f, x >= y)               \
  COMPARE(".equ" type, K, f, !(x < y || x > y)) COMPARE(".neu" type, K, f, x != y) \
  COMPARE(".ltu" type, K, f, !(x >= y)) COMPARE(".leu" type, K, f, !(x > y))       \
  COMPARE(".gtu" type, K, f, !(x <= y)) COMPARE(".geu" type, K, f, !(x < y))       \
  COMPARE(".num" type, K, f, x == x && y == y) COMPARE(".nan" type, K, f, x != x || y != y)
#define TEST(op, K, f, ...) PTX("testp" op " p, %1; selp.b32 %0, 1, 0, p;", I32, K, NONE, NONE, HOLDS(f, __VA_ARGS__))
#define EVERY_CLASS(type, K, f, least_normal)                                              \
  TEST(".finite" type, K, f, std::isfinite(x)) TEST(".infinite" type, K, f, std::isinf(x)) \
  TEST(".number" type, K, f, x == x) TEST(".notanumber" type, K, f, x != x)                \
  TEST(".normal" type, K, f, x == 0 || (std::isfinite(x) && fabsl(x) >= least_normal))     \
  TEST(".subnormal" type, K, f, x != 0 && fabsl(x) < least_normal)

TABLE(float_comparisons)
EVERY_RELATION(".f32", F32, f32)
EVERY_RELATION(".f64", F64, f64)
EVERY_CLASS(".f32", F32, f32, FLT_MIN)
EVERY_CLASS(".f64", F64, f64, DBL_MIN)
COMPARE(".eq.ftz.f32", F32, f32, x == y || (fabsl(x) < FLT_MIN && fabsl(y) < FLT_MIN))
PTX("setp.ltu.f16 p, %1, %2; selp.b32 %0, 1, 0, p;", I32, F16, F16, NONE, HOLDS(f16, !(x >= y)))
PTX("setp.ge.bf16 p, %1, %2; selp.b32 %0, 1, 0, p;", I32, BF16, BF16, NONE, HOLDS(bf16, x >= y))
PTX("setp.gt.f16x2 p|q, %1, %2; selp.b16 h0, 1, 0, p; selp.b16 h1, 1, 0, q; mov.b32 %0, {h0, h1};", I32, F16X2, F16X2,
    NONE, HALVES(HOLDS(f16, x > y)))
SET("set.leu.f32.f64", I32, F64, HOLDS(f64, !(x > y)) ? 0x3f800000 : 0)
SET("set.lt.f16.f32", I16, F32, HOLDS(f32, x < y) ? 0x3c00 : 0)
OP2("set.eq.s16.bf16", I16, BF16, BF16, -HOLDS(bf16, x == y))
OP2("set.lt.f16x2.f16x2", I32, F16X2, F16X2, HALVES(HOLDS(f16, x < y) ? 0x3c00 : 0))
OP2("set.neu.bf16x2.bf16x2", I32, BF16X2, BF16X2, HALVES(HOLDS(bf16, x != y) ? 0x3f80 : 0))
OP2("set.ge.u32.f16x2", I32, F16X2, F16X2, HALVES(-HOLDS(f16, x >= y)))

static real whole(real x, int mode) {
  return mode == FE_TONEAREST ? nearbyintl(x)
         : mode == FE_TOWARDZERO ? truncl(x) : mode == FE_UPWARD ? ceill(x) : floorl(x);
}

// NaN gives 0, but the top bit alone if the source is a double or the result has 64 bits.
template <class T> static u64 to_integer(const Format& f, u64 bits, int mode) {
  using limits = std::numeric_limits<T>;
  if (f.is_nan(bits)) return &f == &f64 || sizeof(T) == 8 ? T(1ull << (8 * sizeof(T) - 1)) : 0;
  return (T)std::clamp<real>(whole(f.value(bits), mode), limits::min(), limits::max());
}

#define TO_INTEGERS(rounding, mode, type, K, f)                         \
  OP1("cvt" rounding "i.s32" type, I32, K, to_integer<s32>(f, a, mode)) \
  OP1("cvt" rounding "i.u32" type, I32, K, to_integer<u32>(f, a, mode)) \
  OP1("cvt" rounding "i.s64" type, I64, K, to_integer<s64>(f, a, mode)) \
  OP1("cvt" rounding "i.u64" type, I64, K, to_integer<u64>(f, a, mode)) \
  UNARY("cvt" rounding "i" type type, K, f.bits(whole(f.value(a), mode)))
#define FROM_INTEGERS(rounding, mode, type, K, f)               \
  OP1("cvt" rounding type ".s32", K, I32, f.bits(s32(a), mode)) \
  OP1("cvt" rounding type ".u32", K, I32, f.bits(a, mode))      \
  OP1("cvt" rounding type ".s64", K, I64, f.bits(s64(a), mode)) \
  OP1("cvt" rounding type ".u64", K, I64, f.bits(a, mode))

TABLE(floats_to_integers)
EACH_ROUNDING(TO_INTEGERS, ".f32", F32, f32)
EACH_ROUNDING(TO_INTEGERS, ".f64", F64, f64)
TO_INTEGERS(".rn", FE_TONEAREST, ".f16", F16, f16)
TO_INTEGERS(".rm", FE_DOWNWARD, ".bf16", BF16, bf16)
OP1("cvt.rzi.s8.f32", I32, F32, to_integer<s8>(f32, a, FE_TOWARDZERO))
OP1("cvt.rni.sat.u8.f32", I16, F32, to_integer<u8>(f32, a, FE_TONEAREST))
OP1("cvt.rpi.u16.f16", I16, F16, to_integer<u16>(f16, a, FE_UPWARD))
OP1("cvt.rmi.s16.f32", I64, F32, to_integer<s16>(f32, a, FE_DOWNWARD))
OP1("cvt.rpi.ftz.s32.f32", I32, F32, to_integer<s32>(f32, f32.flushed(a), FE_UPWARD))

TABLE(integers_to_floats)
EACH_ROUNDING(FROM_INTEGERS, ".f32", F32, f32)
EACH_ROUNDING(FROM_INTEGERS, ".f64", F64, f64)
FROM_INTEGERS(".rz", FE_TOWARDZERO, ".f16", F16, f16)
FROM_INTEGERS(".rp", FE_UPWARD, ".bf16", BF16, bf16)
OP1("cvt.rn.f32.s8", F32, I16, f32.bits(s8(a)))
OP1("cvt.rn.f16.u16", F16, I16, f16.bits(a))
OP1("cvt.rn.f64.s16", F64, I32, f64.bits(s16(a)))

#define NARROWING(rounding, mode, types, D, to, A, from) OP1("cvt" rounding types, D, A, to.bits(from.value(a), mode))
static u64 tf32(u64 bits, int mode) { return Format{8, 10}.bits(f32.value(bits), mode) << 13; }

TABLE(between_floats)
EACH_ROUNDING(NARROWING, ".f32.f64", F32, f32, F64, f64)
EACH_ROUNDING(NARROWING, ".f16.f32", F16, f16, F32, f32)
EACH_ROUNDING(NARROWING, ".ftz.f16.f32", F16, f16, F32, f32)  // Cards do not flush here.
EACH_ROUNDING(NARROWING, ".bf16.f32", BF16, bf16, F32, f32)
EACH_ROUNDING(NARROWING, ".f16.f64", F16, f16, F64, f64)
NARROWING(".rn", FE_TONEAREST, ".bf16.f64", BF16, bf16, F64, f64)
NARROWING(".rn", FE_TONEAREST, ".bf16.f16", BF16, bf16, F16, f16)
NARROWING(".rn", FE_TONEAREST, ".f16.bf16", F16, f16, BF16, bf16)
OP1("cvt.f64.f32", F64, F32, f64.bits(f32.value(a)))
OP1("cvt.f32.f16", F32, F16, f32.bits(f16.value(a)))
OP1("cvt.f64.f16", F64, F16, f64.bits(f16.value(a)))
OP1("cvt.f32.bf16", F32, BF16, f32.bits(bf16.value(a)))
OP1("cvt.ftz.f64.f32", F64, F32, f64.bits(f32.value(f32.flushed(a))))
OP1("cvt.rz.ftz.f32.f64", F32, F64, f32.flushed(f32.bits(f64.value(a), FE_TOWARDZERO)))
UNARY("cvt.ftz.f32.f32", F32, f32.flushed(a))
UNARY("cvt.sat.f32.f32", F32, saturated(f32, a))
UNARY("cvt.sat.f64.f64", F64, saturated(f64, a))
OP1("cvt.rn.relu.f16.f32", F16, F32, relu(f16, f16.bits(f32.value(a))))
OP1("cvt.rn.satfinite.bf16.f32", BF16, F32, finite(bf16, bf16.bits(f32.value(a))))
OP2("cvt.rz.bf16x2.f32", BF16X2, F32, F32,
    bf16.bits(f32.value(a), FE_TOWARDZERO) << 16 | bf16.bits(f32.value(b), FE_TOWARDZERO))
OP2("cvt.rn.relu.satfinite.f16x2.f32", F16X2, F32, F32,
    relu(f16, finite(f16, f16.bits(f32.value(a)))) << 16 | relu(f16, finite(f16, f16.bits(f32.value(b)))))
UNARY("cvt.rn.tf32.f32", F32, tf32(a, FE_TONEAREST))
UNARY("cvt.rz.tf32.f32", F32, tf32(a, FE_TOWARDZERO))
UNARY("cvt.rna.tf32.f32", F32, f32.is_nan(a) ? a : (a + 0x1000) & ~0x1fff)

// The expected values are those of the machine code that ptxas makes of each sequence.
#define SINGLES(text, ...) PTX(text, F32, F32, F32, F32, __VA_ARGS__)
#define PRODUCT "mul.f32 r0, %1, %2; "

TABLE(fusion)
SINGLES(PRODUCT "add.f32 %0, %3, r0;", NEAREST(f32, fmal(x, y, z)))
SINGLES(PRODUCT "sub.f32 %0, r0, %3;", NEAREST(f32, fmal(x, y, -z)))
SINGLES(PRODUCT "sub.f32 %0, %3, r0;", NEAREST(f32, fmal(-x, y, z)))
SINGLES(PRODUCT "neg.f32 r1, r0; mov.b32 r2, r1; sub.f32 %0, r2, %3;", NEAREST(f32, fmal(-x, y, -z)))
SINGLES(PRODUCT "add.sat.f32 %0, r0, %3;", saturated(f32, NEAREST(f32, fmal(x, y, z))))
SINGLES("mov.b32 r0, %1; mul.f32 r0, r0, %2; add.f32 %0, r0, %3;", NEAREST(f32, fmal(x, y, z)))
SINGLES(PRODUCT "add.rn.f32 %0, r0, %3;", (a = NEAREST(f32, x * y), NEAREST(f32, x + z)))
PTX("mul.f64 l0, %1, %2; sub.f64 %0, l0, %3;", F64, F64, F64, F64, NEAREST(f64, fmal(x, y, -z)))
PTX("mul.f16 h0, %1, %2; sub.f16 %0, %3, h0;", F16, F16, F16, F16, NEAREST(f16, fmal(-x, y, z)))
PTX("mul.f16x2 r0, %1, %2; sub.f16x2 %0, r0, %3;", F16X2, F16X2, F16X2, F16X2, HALVES(NEAREST(f16, fmal(x, y, -z))))
PTX("mul.bf16x2 r0, %1, %2; add.bf16x2 %0, r0, %3;", BF16X2, BF16X2, BF16X2, BF16X2,
    HALVES(NEAREST(bf16, fmal(x, y, z))))
SINGLES(PRODUCT "mul.f32 r1, %3, %3; sub.f32 %0, r0, r1;",
        (c = f32.bits(f32.value(c) * f32.value(c)), NEAREST(f32, fmal(x, y, -z))))

TABLE(float_constants)
UNARY("mov.f32", F32, a)
OP("add.f32", ", 0.1;", F32, F32, NONE, NONE, NEAREST(f32, x + 0.1f))
OP("mul.f32", ", 0d3fd5555555555555;", F32, F32, NONE, NONE, NEAREST(f32, x * float(1.0 / 3)))
OP("mul.f64", ", -(1.5e-3 + .25) * 2.;", F64, F64, NONE, NONE, NEAREST(f64, x * (-(1.5e-3 + .25) * 2.)))
