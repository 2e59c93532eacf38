// Tables of PTX instructions, each beside a host expression for its result.
//
// A row of a table names the kinds of its result and of its sources a, b and c. The instruction
// runs on every combination of the sources' edge values, and on random ones.
#pragma once
#include <algorithm>
#include <cfenv>
#include <cfloat>
#include <functional>

#include "case.h"

using u8 = unsigned char;
using u16 = unsigned short;
using s8 = signed char;
using s16 = short;
using s32 = int;
using s64 = long long;
using real = long double;

// An independent model of binary floating point, on the host's widest type.
struct Format {
  int exponent_bits, fraction_bits;

  u64 sign() const { return 1ull << (exponent_bits + fraction_bits); }
  u64 infinity() const { return sign() - (1ull << fraction_bits); }
  int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  bool is_nan(u64 bits) const { return (bits & (sign() - 1)) > infinity(); }
  u64 flushed(u64 bits) const { return bits & infinity() ? bits : bits & sign(); }

  real value(u64 bits) const {
    u64 magnitude = bits & (sign() - 1), one = 1ull << fraction_bits;
    int exponent = magnitude >> fraction_bits;
    real size = magnitude > infinity()    ? NAN
                : magnitude == infinity() ? INFINITY
                : ldexpl(magnitude % one + (exponent ? one : 0), std::max(exponent, 1) - bias() - fraction_bits);
    return bits & sign() ? -size : size;
  }

  u64 bits(real x, int mode = FE_TONEAREST) const {
    if (x != x) return sign() - 1;
    u64 negative = std::signbit(x) ? sign() : 0;
    if (x == 0 || std::isinf(x)) return negative | (x == 0 ? 0 : infinity());
    bool away = mode == (negative ? FE_DOWNWARD : FE_UPWARD);
    int exponent = std::max(ilogbl(x), 1 - bias());
    if (exponent > bias()) return negative | (away || mode == FE_TONEAREST ? infinity() : infinity() - 1);
    real scaled = ldexpl(fabsl(x), fraction_bits - exponent);
    real whole = mode == FE_TONEAREST ? nearbyintl(scaled) : away ? ceill(scaled) : floorl(scaled);
    return negative | ((u64(exponent + bias() - 1) << fraction_bits) + (u64)whole);
  }

  // The correctly rounded result. Rounding to odd first makes the second rounding harmless.
  u64 rounded(int mode, const std::function<real()>& compute) const {
    auto under = [&](int each) {
      fesetround(each);
      volatile real result = compute();
      fesetround(FE_TONEAREST);
      return result;
    };
    real below = under(FE_DOWNWARD), above = under(FE_UPWARD);
    if (!(below < above)) return bits(under(mode), mode);
    return bits(fmodl(ldexpl(below, LDBL_MANT_DIG - 1 - ilogbl(below)), 2) != 0 ? below : above, mode);
  }
};

inline const Format f16{5, 10}, bf16{8, 7}, f32{8, 23}, f64{11, 52};

inline u64 random_bits() { return (u64)next_random() << 32 | next_random(); }

struct Kind {
  int bits;
  // For floats. A packed pair has twice the format's bits.
  const Format* format;
  std::vector<u64> edges;

  u64 cut(u64 value) const { return value & ~0ull >> (64 - bits); }
  bool is_pair() const { return format && format->sign() >> (bits - 1) == 0; }

  // Floats are mostly near 1, where sums and conversions round.
  u64 random() const {
    if (!format || next_random() % 4 == 0) return cut(bits == 1 ? 0 : random_bits() >> next_random() % 3 * 13);
    auto one = [&] { return format->bits(ldexpl((s64)random_bits(), next_random() % 12 - 66.0)); };
    return is_pair() ? one() << 16 | one() : one();
  }

  bool same(u64 got, u64 want) const {
    if (is_pair()) return Kind{16, format}.same(u16(got), u16(want)) && Kind{16, format}.same(got >> 16, want >> 16);
    return got == want || (format && format->is_nan(got) && format->is_nan(want));
  }
};

inline Kind integers(int bits) {
  u64 top = 1ull << (bits - 1);
  return {bits, nullptr, {0, 1, 2, 0x7f, 0x80, 0x100, top >> 8, top - 1, top, top + 1, ~0ull - 128, ~1ull, ~0ull}};
}

inline Kind floats(const Format& f, int bits) {
  u64 least_normal = 1ull << f.fraction_bits, one = f.bits(1);
  Kind kind{bits, &f, {f.sign() - 1}};
  for (u64 size : {0ull, 1ull, least_normal - 1, least_normal, one, one + 1, f.bits(0.5), f.bits(2.5), f.bits(65520),
                   f.bits(0x1p31), f.bits(0x1p63), f.infinity() - 1, f.infinity()})
    kind.edges.insert(kind.edges.end(), {size, size | f.sign()});
  if (kind.is_pair())
    for (size_t i = 0; i < kind.edges.size(); i++)
      kind.edges[i] |= u64(u16(kind.edges[(i + 7) % kind.edges.size()])) << 16;
  return kind;
}

// The kinds, and the registers that hold them. BITS is a position or a length.
inline const Kind NONE{1, nullptr, {0}}, I16 = integers(16), I32 = integers(32), I64 = integers(64),
    BITS{32, nullptr, {0, 1, 2, 3, 5, 15, 16, 17, 24, 31, 32, 33, 63, 64, 65, 255, 256, 261, ~0u}},
    F16 = floats(f16, 16), BF16 = floats(bf16, 16), F16X2 = floats(f16, 32), BF16X2 = floats(bf16, 32),
    F32 = floats(f32, 32), F64 = floats(f64, 64);
#define REGISTER_NONE(with) with("r", u32)
#define REGISTER_I16(with) with("h", u16)
#define REGISTER_I32(with) with("r", u32)
#define REGISTER_I64(with) with("l", u64)
#define REGISTER_BITS REGISTER_I32
#define REGISTER_F16 REGISTER_I16
#define REGISTER_BF16 REGISTER_I16
#define REGISTER_F16X2 REGISTER_I32
#define REGISTER_BF16X2 REGISTER_I32
#define REGISTER_F32 REGISTER_I32
#define REGISTER_F64 REGISTER_I64
#define PICK_LETTER(letter, type) letter
#define PICK_TYPE(letter, type) type
#define LETTER(kind) REGISTER_##kind(PICK_LETTER)
#define TYPE(kind) REGISTER_##kind(PICK_TYPE)

struct Sample {
  u64 a, b, c, result;
  // The result of a run under a guard, into the register of `a` where that has the right size.
  u64 guarded;
  u32 enabled;
};

struct Row {
  const char* text;
  void (*kernel)(Sample*, int);
  const Kind &d, &a, &b, &c;
  bool has_guard;
  u64 (*expected)(u64, u64, u64);

  void check() const {
    std::vector<Sample> samples;
    auto add = [&](u64 x, u64 y, u64 z) { samples.push_back({a.cut(x), b.cut(y), c.cut(z), 0, 0, next_random() % 2}); };
    for (u64 x : a.edges)
      for (u64 y : b.edges)
        for (u64 z : c.edges) add(x, y, z);
    for (int i = 0; i < 500; i++) add(a.random(), b.random(), c.random());

    Sample* device = upload(samples);
    timed([&] { kernel<<<(samples.size() + 127) / 128, 128>>>(device, samples.size()); });
    int wrong = 0;
    for (const Sample& s : download(device, samples.size())) {
      u64 want = d.cut(expected(s.a, s.b, s.c));
      bool guard_held = !has_guard || (s.enabled ? d.same(s.guarded, want) : s.guarded == d.cut(s.a));
      if (!(d.same(s.result, want) && guard_held) && wrong++ < 2)
        printf("%s of %#llx, %#llx, %#llx: got %#llx (%#llx under guard %u), want %#llx\n", text, s.a, s.b, s.c,
               s.result, s.guarded, s.enabled, want);
    }
    mismatches += wrong;
    CHECK(cudaFree(device));
  }
};

inline std::vector<std::vector<void (*)()>>& checks() {
  static std::vector<std::vector<void (*)()>> by_table;
  return by_table;
}

// A case that checks the rows up to the next table.
#define TABLE(name)                                                                  \
  static const size_t table_##name = (checks().emplace_back(), checks().size() - 1); \
  CASE(name) {                                                                       \
    for (auto check : checks()[table_##name]) check();                               \
  }

#define GUARDED(text) "{ .reg .pred guard; setp.ne.u32 guard, %4, 0; @guard " text " }"
#define SOURCES(A, B, C) LETTER(A)((TYPE(A))s.a), LETTER(B)((TYPE(B))s.b), LETTER(C)((TYPE(C))s.c), "r"(s.enabled)
#define ROW_NUMBERED(number, text, has_guard, first, rest, D, A, B, C, ...)                                          \
  __global__ void row_##number(Sample* samples, int count) {                                                         \
    int index = blockIdx.x * blockDim.x + threadIdx.x;                                                               \
    if (index >= count) return;                                                                                      \
    Sample& s = samples[index];                                                                                      \
    TYPE(D) d, e = s.a;                                                                                              \
    asm volatile(text : "=&" LETTER(D)(d) : SOURCES(A, B, C));                                                       \
    if constexpr (has_guard && sizeof(TYPE(D)) == sizeof(TYPE(A)))                                                   \
      asm volatile(GUARDED(first " %0, %0" rest) : "+" LETTER(D)(e) : SOURCES(A, B, C));                             \
    else if constexpr (has_guard)                                                                                    \
      asm volatile(GUARDED(text) : "+" LETTER(D)(e) : SOURCES(A, B, C));                                             \
    s.result = d, s.guarded = e;                                                                                     \
  }                                                                                                                  \
  static u64 expected_##number(u64 a, u64 b, u64 c) { return __VA_ARGS__; }                                          \
  static const bool listed_##number =                                                                                \
      (checks().back().push_back([] { Row{text, row_##number, D, A, B, C, has_guard, expected_##number}.check(); }), \
          true);
#define ROW(number, ...) ROW_NUMBERED(number, __VA_ARGS__)

#define OP(op, rest, ...) ROW(__COUNTER__, op " %0, %1" rest, true, op, rest, __VA_ARGS__)
#define OP1(op, D, A, ...) OP(op, ";", D, A, NONE, NONE, __VA_ARGS__)
#define OP2(op, D, A, B, ...) OP(op, ", %2;", D, A, B, NONE, __VA_ARGS__)
#define OP3(op, ...) OP(op, ", %2, %3;", __VA_ARGS__)
// For the forms of `set` in which ptxas 13 leaves a conversion outside the guard, so that a card changes the register.
#define SET(op, D, A, ...) ROW(__COUNTER__, op " %0, %1, %2;", !ON_CARD, op, ", %2;", D, A, A, NONE, __VA_ARGS__)
// Any statements, with the result in %0, the sources in %1 to %3, and some registers declared.
#define PTX(text, ...)                                                                                             \
  ROW(__COUNTER__, "{ .reg .pred p, q; .reg .b16 h<4>; .reg .b32 r<4>; .reg .b64 l<4>; " text " }", false, "", "", \
      __VA_ARGS__)
// Statements that leave a result in p and one in q.
#define PREDICATES(text, ...) \
  PTX(text " selp.b32 r0, 1, 0, p; selp.b32 r1, 2, 0, q; or.b32 %0, r0, r1;", I32, __VA_ARGS__)

// Applies a host expression to each half of packed words.
template <class F> u64 each_half(u64 a, u64 b, u64 c, F f) {
  return u16(f(u16(a), u16(b), u16(c))) | u64(u16(f(a >> 16, b >> 16, c >> 16))) << 16;
}
#define HALVES(...) each_half(a, b, c, [](u64 a, u64 b, u64 c) -> u64 { return __VA_ARGS__; })
