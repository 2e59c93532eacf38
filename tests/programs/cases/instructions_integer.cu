// Integer, logic, bit, carry, compare and select instructions, against the pseudocode of the PTX ISA.
#include "instructions.h"

using s128 = __int128;
using u128 = unsigned __int128;

static s64 clamped(s128 x, s64 least, s64 most) { return x < least ? least : x > most ? most : (s64)x; }
static s64 saturated(s64 x) { return clamped(x, INT32_MIN, INT32_MAX); }
static s64 extended(u64 x, int bits) { return s64(x << (64 - bits)) >> (64 - bits); }

// Each of the six integer types, with `x`, `y` and `z` as the sources' values and `n` as the width.
#define FOR_TYPE(arity, op, suffix, K, T, ...)                                                           \
  arity(op suffix, K, [](s128 x, s128 y, s128 z, int n) -> u64 { return __VA_ARGS__; }(T(a), T(b), T(c), \
      8 * sizeof(T)))
#define UNARY(op, K, ...) OP1(op, K, K, __VA_ARGS__)
#define BINARY(op, K, ...) OP2(op, K, K, K, __VA_ARGS__)
#define TERNARY(op, K, ...) OP3(op, K, K, K, K, __VA_ARGS__)
#define SHIFT(op, K, ...) OP2(op, K, K, BITS, __VA_ARGS__)
#define SIGNED(arity, op, ...)                       \
  FOR_TYPE(arity, op, ".s16", I16, s16, __VA_ARGS__) \
  FOR_TYPE(arity, op, ".s32", I32, s32, __VA_ARGS__) FOR_TYPE(arity, op, ".s64", I64, s64, __VA_ARGS__)
#define UNSIGNED(arity, op, letter, ...)                  \
  FOR_TYPE(arity, op, letter "16", I16, u16, __VA_ARGS__) \
  FOR_TYPE(arity, op, letter "32", I32, u32, __VA_ARGS__) FOR_TYPE(arity, op, letter "64", I64, u64, __VA_ARGS__)
#define INTEGERS(arity, op, ...) SIGNED(arity, op, __VA_ARGS__) UNSIGNED(arity, op, ".u", __VA_ARGS__)

TABLE(integer_arithmetic)
INTEGERS(BINARY, "add", x + y)
INTEGERS(BINARY, "sub", x - y)
INTEGERS(BINARY, "min", std::min(x, y))
INTEGERS(BINARY, "max", std::max(x, y))
INTEGERS(TERNARY, "sad", z + (x < y ? y - x : x - y))
SIGNED(UNARY, "abs", x < 0 ? -x : x)
SIGNED(UNARY, "neg", -x)
BINARY("add.sat.s32", I32, saturated((s64)s32(a) + s32(b)))
BINARY("sub.sat.s32", I32, saturated((s64)s32(a) - s32(b)))
BINARY("min.relu.s32", I32, std::max(std::min(s32(a), s32(b)), 0))
BINARY("add.u16x2", I32, HALVES(a + b))
BINARY("min.u16x2", I32, HALVES(std::min(a, b)))
BINARY("max.s16x2", I32, HALVES(std::max(s16(a), s16(b))))
BINARY("max.relu.s16x2", I32, HALVES(std::max({s16(a), s16(b), s16(0)})))

// The ISA leaves division by zero open. Cards give all ones.
TABLE(integer_division)
INTEGERS(BINARY, "div", y ? x / y : -1)
INTEGERS(BINARY, "rem", y ? x % y : -1)

static s64 dot(u64 a, int a_bits, bool a_signed, u64 b, bool b_signed) {
  s64 sum = 0;
  for (int i = 0; i < 32 / a_bits; i++) {
    u64 x = a >> i * a_bits & ((1 << a_bits) - 1), y = u8(b >> i * 8);
    sum += (a_signed ? extended(x, a_bits) : x) * (b_signed ? s8(y) : y);
  }
  return sum;
}

TABLE(integer_products)
INTEGERS(BINARY, "mul.lo", (u128)x * y)
INTEGERS(BINARY, "mul.hi", (u128)x * y >> n)
INTEGERS(TERNARY, "mad.lo", (u128)x * y + z)
INTEGERS(TERNARY, "mad.hi", ((u128)x * y >> n) + z)
OP2("mul.wide.u16", I32, I16, I16, a * b)
OP2("mul.wide.s16", I32, I16, I16, s16(a) * s16(b))
OP2("mul.wide.u32", I64, I32, I32, a * b)
OP2("mul.wide.s32", I64, I32, I32, (s64)s32(a) * s32(b))
OP3("mad.wide.s16", I32, I16, I16, I32, s16(a) * s16(b) + c)
OP3("mad.wide.u32", I64, I32, I32, I64, a * b + c)
OP3("mad.wide.s32", I64, I32, I32, I64, (s64)s32(a) * s32(b) + c)
TERNARY("mad.hi.sat.s32", I32, saturated(((s64)s32(a) * s32(b) >> 32) + s32(c)))
BINARY("mul24.lo.u32", I32, (a & 0xffffff) * (b & 0xffffff))
BINARY("mul24.hi.u32", I32, (a & 0xffffff) * (b & 0xffffff) >> 16)
BINARY("mul24.hi.s32", I32, extended(a, 24) * extended(b, 24) >> 16)
TERNARY("mad24.lo.s32", I32, extended(a, 24) * extended(b, 24) + c)
TERNARY("mad24.hi.sat.s32", I32, saturated((extended(a, 24) * extended(b, 24) >> 16) + s32(c)))
TERNARY("dp4a.u32.u32", I32, dot(a, 8, false, b, false) + c)
TERNARY("dp4a.s32.u32", I32, dot(a, 8, true, b, false) + c)
TERNARY("dp4a.u32.s32", I32, dot(a, 8, false, b, true) + c)
TERNARY("dp2a.lo.s32.s32", I32, dot(a, 16, true, b, true) + c)
TERNARY("dp2a.hi.u32.s32", I32, dot(a, 16, false, b >> 16, true) + c)

#define SPLIT "mov.b64 {r0, r1}, %1; mov.b64 {r2, r3}, %2; "
#define JOIN " mov.b64 %0, {r0, r1};"

TABLE(carry_chains)
PTX(SPLIT "add.cc.u32 r0, r0, r2; addc.u32 r1, r1, r3;" JOIN, I64, I64, I64, NONE, a + b)
PTX(SPLIT "sub.cc.s32 r0, r0, r2; subc.s32 r1, r1, r3;" JOIN, I64, I64, I64, NONE, a - b)
PTX(SPLIT "add.cc.u32 r0, r0, r2; addc.cc.u32 r1, r1, r3; addc.u32 %0, 0, 0;", I32, I64, I64, NONE, a + b < a)
PTX(SPLIT "sub.cc.u32 r0, r0, r2; subc.cc.u32 r1, r1, r3; subc.u32 %0, 0, 0;", I32, I64, I64, NONE, -(a < b))
PTX("add.cc.u64 l0, %1, %2; addc.cc.u64 l0, %3, 0; addc.u64 %0, l0, l0;", I64, I64, I64, I64,
    2 * (c + (a + b < a)) + (c == ~0ull && a + b < a))
PTX("sub.cc.u64 l0, %1, %2; subc.u64 %0, %3, 5;", I64, I64, I64, I64, c - 5 - (a < b))
PTX("mov.b64 {r0, r1}, %3; mad.lo.cc.s32 r0, %1, %2, r0; madc.hi.s32 r1, %1, %2, r1;" JOIN, I64, I32, I32, I64,
    (s64)s32(a) * s32(b) + c)
PTX("mad.lo.cc.u64 l0, %1, %2, %3; madc.hi.cc.u64 %0, %1, %2, 0;", I64, I64, I64, I64, ((u128)a * b + c) >> 64)
// The flag outlives other instructions, and a guard that fails leaves it alone.
PTX("add.cc.u32 r0, %1, %2; add.u32 r1, %1, %1; setp.eq.u32 p, %3, 0; @p add.cc.u32 r0, 0, 0; addc.u32 %0, 0, 0;", I32,
    I32, I32, I32, c ? (a + b) >> 32 : 0)
// In ptxas's code a subtraction sets the flag when it does not borrow.
PTX("sub.cc.u32 r0, %1, %2; addc.u32 %0, 0, 0;", I32, I32, I32, NONE, a >= b)

TABLE(logic_and_shifts)
UNSIGNED(BINARY, "and", ".b", x & y)
UNSIGNED(BINARY, "or", ".b", x | y)
UNSIGNED(BINARY, "xor", ".b", x ^ y)
UNSIGNED(UNARY, "not", ".b", ~x)
UNSIGNED(UNARY, "cnot", ".b", !x)
SHIFT("shl.b16", I16, b < 16 ? a << b : 0)
SHIFT("shl.b32", I32, b < 32 ? a << b : 0)
SHIFT("shl.b64", I64, b < 64 ? a << b : 0)
SHIFT("shr.u16", I16, b < 16 ? a >> b : 0)
SHIFT("shr.b32", I32, b < 32 ? a >> b : 0)
SHIFT("shr.u64", I64, b < 64 ? a >> b : 0)
SHIFT("shr.s16", I16, s16(a) >> std::min(b, 15ull))
SHIFT("shr.s32", I32, s32(a) >> std::min(b, 31ull))
SHIFT("shr.s64", I64, s64(a) >> std::min(b, 63ull))
OP3("shf.l.wrap.b32", I32, I32, I32, BITS, (b << 32 | a) << c % 32 >> 32)
OP3("shf.l.clamp.b32", I32, I32, I32, BITS, (b << 32 | a) << std::min(c, 32ull) >> 32)
OP3("shf.r.wrap.b32", I32, I32, I32, BITS, (b << 32 | a) >> c % 32)
OP3("shf.r.clamp.b32", I32, I32, I32, BITS, (b << 32 | a) >> std::min(c, 32ull))
OP("lop3.b32", ", %2, %3, (0xf0 & 0xcc | 0xaa) ^ 0xf0;", I32, I32, I32, I32, ((a & b) | c) ^ a)
OP("lop3.b32", ", %2, %3, 0x17;", I32, I32, I32, I32, ~((a & b) | (a & c) | (b & c)))
PREDICATES("setp.gt.s32 q, %3, 0; lop3.and.b32 _|p, %1, %2, %3, 0xc0, q;", I32, I32, I32,
    (s32(c) > 0) * (2 + !!(a & b)))

static int highest_bit(u64 x) { return x ? 63 - __builtin_clzll(x) : -1; }

static u64 reversed(u64 x, int n) {
  u64 d = 0;
  for (int i = 0; i < n; i++) d |= (x >> (n - 1 - i) & 1) << i;
  return d;
}

// Cards take the low byte of a position or a length, but the whole word in the 64-bit forms.
static int field_size(u32 operand, int n) { return n == 64 ? std::min(operand, 64u) : u8(operand); }

static u64 field(u64 x, u32 start_operand, u32 length_operand, int n, bool is_signed) {
  int start = field_size(start_operand, n), length = field_size(length_operand, n);
  u64 fill = is_signed && length ? x >> std::min(start + length - 1, n - 1) & 1 : 0, d = 0;
  for (int i = 0; i < n; i++) d |= (i < length && start + i < n ? x >> (start + i) & 1 : fill) << i;
  return d;
}

static u64 inserted(u64 x, u64 into, u32 start_operand, u32 length_operand, int n) {
  int start = field_size(start_operand, n), length = field_size(length_operand, n);
  for (int i = 0; i < length && start + i < n; i++)
    into = (into & ~(1ull << (start + i))) | (x >> i & 1) << (start + i);
  return into;
}

static u64 nth_set(u64 mask, int base, int offset) {
  if (offset == 0) return mask >> base & 1 ? base : -1;
  for (int left = abs(offset); base >= 0 && base < 32; base += offset > 0 ? 1 : -1)
    if (mask >> base & 1 && --left == 0) return base;
  return -1;
}

template <class F> static u64 permuted(u64 a, u64 b, F selector_of_byte) {
  u64 d = 0;
  for (int i = 0; i < 4; i++) {
    int selector = selector_of_byte(i);
    u8 byte = (b << 32 | a) >> (selector & 7) * 8;
    d |= u64(selector & 8 ? u8(s8(byte) >> 7) : byte) << 8 * i;
  }
  return d;
}
#define PERMUTE(mode, ...) \
  OP3("prmt.b32" mode, I32, I32, I32, BITS, permuted(a, b, [c, k = int(c & 3)](int i) { return __VA_ARGS__; }))

TABLE(bit_fields)
OP1("popc.b32", I32, I32, __builtin_popcountll(a))
OP1("popc.b64", I32, I64, __builtin_popcountll(a))
OP1("clz.b32", I32, I32, 31 - highest_bit(a))
OP1("clz.b64", I32, I64, 63 - highest_bit(a))
OP1("bfind.u32", I32, I32, highest_bit(a))
OP1("bfind.s32", I32, I32, highest_bit(s32(a) < 0 ? u32(~a) : a))
OP1("bfind.s64", I32, I64, highest_bit(s64(a) < 0 ? ~a : a))
OP1("bfind.shiftamt.u32", I32, I32, a ? 31 - highest_bit(a) : -1)
OP1("bfind.shiftamt.u64", I32, I64, a ? 63 - highest_bit(a) : -1)
UNARY("brev.b32", I32, reversed(a, 32))
UNARY("brev.b64", I64, reversed(a, 64))
OP3("bfe.u32", I32, I32, BITS, BITS, field(a, b, c, 32, false))
OP3("bfe.s32", I32, I32, BITS, BITS, field(a, b, c, 32, true))
OP3("bfe.u64", I64, I64, BITS, BITS, field(a, b, c, 64, false))
OP3("bfe.s64", I64, I64, BITS, BITS, field(a, b, c, 64, true))
OP("bfi.b32", ", 0x5a5a5a5a, %2, %3;", I32, I32, BITS, BITS, inserted(a, 0x5a5a5a5a, b, c, 32))
OP("bfi.b64", ", 0x5a5a5a5a5a5a5a5a, %2, %3;", I64, I64, BITS, BITS, inserted(a, 0x5a5a5a5a5a5a5a5a, b, c, 64))
OP("bfi.b32", ", %2, 7, 9;", I32, I32, I32, NONE, inserted(a, b, 7, 9, 32))
PTX("and.b32 r0, %2, 31; bfe.s32 r1, %3, 0, 5; fns.b32 %0, %1, r0, r1;", I32, I32, BITS, BITS,
    nth_set(a, b & 31, extended(c, 5)))
SHIFT("szext.wrap.s32", I32, b % 32 ? extended(a, b % 32) : 0)
SHIFT("szext.clamp.s32", I32, b >= 32 ? a : b ? extended(a, b) : 0)
SHIFT("szext.clamp.u32", I32, b >= 32 ? a : a % (1ull << b))
OP2("bmsk.wrap.b32", I32, BITS, BITS, ((1ull << b % 32) - 1) << a % 32)
OP2("bmsk.clamp.b32", I32, BITS, BITS, a >= 32 ? 0 : ((1ull << std::min(b, 32ull)) - 1) << a)
PERMUTE("", c >> 4 * i & 15)
PERMUTE(".f4e", k + i)
PERMUTE(".b4e", (k - i) & 7)
PERMUTE(".rc8", k)
PERMUTE(".ecl", std::max(k, i))
PERMUTE(".ecr", std::min(k, i))
PERMUTE(".rc16", k % 2 * 2 + i % 2)

#define COMPARE(op, K, ...) PREDICATES(op " p|q, %1, %2;", K, K, NONE, (__VA_ARGS__) ? 1 : 2)
#define FROM_SOURCES "setp.lt.s32 p, %1, 0; setp.lt.s32 q, %2, 0; "

TABLE(integer_comparisons)
INTEGERS(COMPARE, "setp.lt", x < y)
INTEGERS(COMPARE, "setp.ge", x >= y)
SIGNED(COMPARE, "setp.le", x <= y)
SIGNED(COMPARE, "setp.gt", x > y)
UNSIGNED(COMPARE, "setp.eq", ".b", x == y)
UNSIGNED(COMPARE, "setp.ne", ".b", x != y)
COMPARE("setp.lo.u32", I32, a < b)
COMPARE("setp.ls.u32", I32, a <= b)
COMPARE("setp.hi.u64", I64, a > b)
COMPARE("setp.hs.u16", I16, a >= b)
PREDICATES("setp.ne.u32 p, %3, 0; setp.lt.and.u32 p|q, %1, %2, p;", I32, I32, I32, c ? a < b ? 1 : 2 : 0)
PREDICATES("setp.ne.u32 q, %3, 0; setp.lt.or.u32 p|q, %1, %2, !q;", I32, I32, I32, c ? a < b ? 1 : 2 : 3)
PREDICATES("setp.ne.u32 p, %3, 0; setp.lt.xor.u32 _|q, %1, %2, p;", I32, I32, I32, c ? a < b ? 3 : 1 : a < b ? 0 : 2)
PREDICATES("setp.ne.u32 p, %3, 0; mov.pred q, 0; @p setp.lt.u32 p|q, %1, %2;", I32, I32, I32, c ? a < b ? 1 : 2 : 0)
PREDICATES(FROM_SOURCES "and.pred p, p, !q; not.pred q, q;", I32, I32, NONE, b >> 31 ? 0 : 2 + (a >> 31))
PREDICATES(FROM_SOURCES "xor.pred p, p, q; or.pred q, q, 1;", I32, I32, NONE, 2 + ((a ^ b) >> 31))
SET("set.lt.u32.s16", I32, I16, -(s16(a) < s16(b)))
SET("set.hi.f32.u64", I32, I64, a > b ? 0x3f800000 : 0)
PTX("setp.ne.u32 p, %3, 0; set.eq.or.s32.b32 %0, %1, %2, !p;", I32, I32, I32, I32, -(a == b || !c))
PTX("setp.ne.u32 p, %3, 0; selp.b64 %0, %1, %2, !p;", I64, I64, I64, I32, c ? b : a)
PTX("setp.ne.u32 p, %3, 0; selp.s16 %0, %1, -3, p;", I16, I16, NONE, I32, c ? a : -3)
OP3("slct.b64.s32", I64, I64, I64, I32, s32(c) >= 0 ? a : b)
OP3("slct.u16.f32", I16, I16, I16, F32, f32.value(c) >= 0 ? a : b)
OP3("slct.ftz.f32.f32", I32, I32, I32, F32, f32.value(f32.flushed(c)) >= 0 ? a : b)

// A type of 8 bits lives in a wider register, and is extended to fill it.
#define CVT(to, D, T, from, A, S) OP1("cvt." to "." from, D, A, (T)S(a))
#define CVT_FROM_ALL(...)                                                                               \
  CVT(__VA_ARGS__, "u8", I32, u8) CVT(__VA_ARGS__, "s8", I16, s8) CVT(__VA_ARGS__, "u16", I16, u16)     \
  CVT(__VA_ARGS__, "s16", I64, s16) CVT(__VA_ARGS__, "u32", I32, u32) CVT(__VA_ARGS__, "s32", I32, s32) \
  CVT(__VA_ARGS__, "s64", I64, s64)

TABLE(integer_conversions)
CVT_FROM_ALL("u8", I16, u8)
CVT_FROM_ALL("s8", I32, s8)
CVT_FROM_ALL("u16", I16, u16)
CVT_FROM_ALL("s16", I64, s16)
CVT_FROM_ALL("u32", I64, u32)
CVT_FROM_ALL("s32", I64, s32)
CVT_FROM_ALL("u64", I64, u64)
OP1("cvt.sat.u8.s32", I32, I32, clamped(s32(a), 0, 255))
OP1("cvt.sat.s8.u16", I16, I16, clamped(a, -128, 127))
OP1("cvt.sat.s16.s64", I32, I64, clamped(s64(a), -32768, 32767))
OP1("cvt.sat.u32.s32", I32, I32, clamped(s32(a), 0, UINT32_MAX))
OP1("cvt.sat.s32.u64", I32, I64, clamped(a, INT32_MIN, INT32_MAX))
OP1("cvt.sat.u64.s16", I64, I16, clamped(s16(a), 0, INT64_MAX))
OP1("cvt.sat.s64.u64", I64, I64, clamped(a, 0, INT64_MAX))
BINARY("cvt.pack.sat.s16.s32", I32, u16(clamped(s32(a), -32768, 32767)) << 16 | u16(clamped(s32(b), -32768, 32767)))
TERNARY("cvt.pack.sat.u8.s32.b32", I32, c << 16 | clamped(s32(a), 0, 255) << 8 | clamped(s32(b), 0, 255))
TERNARY("cvt.pack.sat.s4.s32.b32", I32, c << 8 | (clamped(s32(a), -8, 7) & 15) << 4 | (clamped(s32(b), -8, 7) & 15))
TERNARY("cvt.pack.sat.u2.s32.b32", I32, c << 4 | clamped(s32(a), 0, 3) << 2 | clamped(s32(b), 0, 3))

TABLE(operand_forms)
PTX("mov.b32 %0, {%1, %2};", I32, I16, I16, NONE, b << 16 | a)
PTX("mov.b32 {_, %0}, %1;", I16, I32, NONE, NONE, a >> 16)
PTX("mov.b64 {h0, h1, h2, h3}, %1; mov.b64 %0, {h3, 7, h0, h2};", I64, I64, NONE, NONE,
    a >> 48 | 7 << 16 | u64(u16(a)) << 32 | a >> 32 << 48)
PTX(".reg .b8 b<4>; mov.b32 {b0, b1, b2, b3}, %1; mov.b32 %0, {b3, b2, b1, b0};", I32, I32, NONE, NONE,
    __builtin_bswap32(a))
PTX(".reg .b128 wide, copy; mov.b128 wide, {%1, %2}; mov.b128 copy, wide; mov.b128 {l0, l1}, copy; sub.u64 %0, l1, l0;",
    I64, I64, I64, NONE, b - a)
PTX(".reg .v2 .u32 v; mov.v2.u32 v, {%1, %2}; mov.v2.u32 v, {v.y, v.x}; sub.u32 v.r, v.x, v.g; mov.b64 %0, v;", I64,
    I32, I32, NONE, a << 32 | u32(b - a))
PTX("mov.b32 r0, %1; { .reg .b32 r0; mov.b32 r0, %2; { .reg .b32 r<2>; mov.b32 r0, 9; } mov.b32 r1, r0; "
    "} sub.u32 %0, r0, r1;", I32, I32, I32, NONE, a - b)
PTX("add.u32 %0, %1+4, (WARP_SZ << 2) - 017 * 0b11 + (-7 / 2 < 0 ? 0x10U : 1);", I32, I32, NONE, NONE,
    a + 4 + 128 - 45 + 16)
PTX("mad.lo.s64 %0, %1, -3, 0x8000000000000001;", I64, I64, NONE, NONE, a * -3 + 0x8000000000000001)
// The bits above a 16-bit value must not show.
PTX("add.u16 h0, %1, %2; shr.u16 h1, h0, 3; max.s16 h2, h0, h1; cvt.u32.u16 %0, h2;", I32, I16, I16, NONE,
    u16(std::max<s16>(a + b, u16(a + b) >> 3)))
PTX("and.b32 r0, %1, 3; mov.b32 %0, 0; list: .branchtargets one, two, one, end; brx.idx r0, list; "
    "one: add.u32 %0, %0, 1; two: add.u32 %0, %0, 10; end:", I32, I32, NONE, NONE,
    a % 2 == 0 ? 11 : a % 4 == 1 ? 10 : 0)
