// Loads, stores and atomics of every type, in every state space.
#include "instructions.h"

// The sources go to 32 bytes of the thread's own in some space, which [l0] then addresses.
__device__ __align__(32) u64 scratch[4 * 32768];
#define THREAD "mov.u32 r0, %%tid.x; "
#define IN_GLOBAL \
  THREAD "mov.u32 r1, %%ctaid.x; mad.lo.u32 r0, r1, 128, r0; mov.u64 l0, scratch; mad.wide.u32 l0, r0, 32, l0; "
#define IN_SHARED THREAD ".shared .align 32 .b8 area[4096]; mov.u64 l0, area; mad.wide.u32 l0, r0, 32, l0; "
#define IN_LOCAL ".local .align 32 .b8 area[32]; mov.u64 l0, area; "
#define ON_DEVICE_OR_BLOCK(row, ...)                                            \
  row(IN_GLOBAL, ".global", __VA_ARGS__) row(IN_SHARED, ".shared", __VA_ARGS__) \
  row(IN_SHARED "cvta.shared.u64 l0, l0; ", "", __VA_ARGS__)

// Keeps the variable, which only the assembly names, in the module.
__global__ void use_scratch(u64** where) { *where = scratch; }

#define LOAD(setup, space, type, text, ...) \
  PTX(setup "st" space ".v2.b64 [l0], {%1, %2}; ld.volatile" space type " " text, I64, I64, I64, NONE, __VA_ARGS__)
#define STORE(setup, space, type, text, ...)                                                                          \
  PTX(setup "st" space ".b64 [l0+8], %1; st" space type " " text " ld" space ".b64 %0, [l0+8];", I64, I64, I64, NONE, \
      __VA_ARGS__)
#define TRANSFERS(setup, space, unused)                                                                            \
  LOAD(setup, space, ".s8", "%0, [l0+3];", s8(a >> 24))                                                            \
  LOAD(setup, space, ".u16", "%0, [l0+10];", u16(b >> 16))                                                         \
  LOAD(setup, space, ".s32", "%0, [l0+4];", s32(a >> 32))                                                          \
  LOAD(setup, space, ".v4.s8", "{h0, _, h1, h2}, [l0+8]; mov.b64 %0, {h2, h1, h0, 0};",                            \
       u16(s8(b >> 24)) | u64(u16(s8(b >> 16))) << 16 | u64(u16(s8(b))) << 32)                                     \
  LOAD(setup, space, ".v2.u16", "{r0, r1}, [l0+4]; mov.b64 %0, {r1, r0};", a >> 48 | u64(u16(a >> 32)) << 32)      \
  LOAD(setup, space, ".v2.u64", "{l0, l1}, [l0]; sub.u64 %0, l0, l1;", a - b)                                      \
  STORE(setup, space, ".u8", "[l0+9], %2;", (a & ~0xff00ull) | u8(b) << 8)                                         \
  STORE(setup, space, ".v4.u8", "[l0+12], {%2, 1, %1, -1};", u32(a) | u64(u8(b) | 0xff000100 | u8(a) << 16) << 32) \
  STORE(setup, space, ".v4.b16", "[l0+8], {%1, %2, %2, 5};", u16(a) | u16(b) * 0x100010000ull | 5ull << 48)

TABLE(loads_and_stores)
ON_DEVICE_OR_BLOCK(TRANSFERS, )
PTX(IN_LOCAL "st.local.v2.b64 [l0], {%1, %2}; and.b64 l1, %3, 14; add.u64 l1, l1, l0; cvta.local.u64 l1, l1; "
    "ld.s16 %0, [l1];", I64, I64, I64, I64, s16((c & 8 ? b : a) >> (c & 6) * 8))
PTX(".local .align 16 .u32 words[4]; st.local.v4.u32 [words], {%1, %2, 3, 4}; and.b32 r0, %3, 1; "
    "ld.local.u32 r1, words[r0+1]; "
    "ld.local.u32 r2, words[3]; add.u32 %0, r1, r2;", I32, I32, I32, I32, (c & 1 ? 3 : b) + 4)
PTX(IN_GLOBAL ".reg .b128 w; mov.b128 w, {%1, %2}; st.global.b128 [l0], w; ld.relaxed.gpu.global.b128 w, [l0]; "
    "mov.b128 {l1, l2}, w; sub.u64 %0, l1, l2;", I64, I64, I64, NONE, a - b)
PTX(IN_GLOBAL "createpolicy.fractional.L2::evict_last.b64 l1, 0.5; prefetch.global.L2 [l0]; add.u64 l2, l0, 8; "
    "st.release.sys.global.L2::cache_hint.b32 [l2+-8], %1, l1; fence.acq_rel.cta; "
    "ld.global.L1::no_allocate.L2::cache_hint.L2::128B.b32 %0, [l0], l1;", I32, I32, NONE, NONE, a)
PTX(IN_GLOBAL "st.global.cs.b32 [l0], %1; setp.ne.u32 p, %2, 0; mov.b16 h0, 1; mov.b16 h1, 2; "
    "@p ld.global.cv.v2.u8 {h0, h1}, [l0]; mov.b32 %0, {h0, h1};", I32, I32, I32, NONE,
    b ? u8(a) | u8(a >> 8) << 16 : 0x20001)

// Memory starts as `a`, and ends as the result. An old value that is not `a` spoils the result.
#define ATOMIC_OF(setup, space, bits, temp, op, operands, K, C, ...)                          \
  PTX(setup "st" space ".b" bits " [l0], %1; atom" space op " " temp ", [l0], " operands "; " \
      "ld" space ".b" bits " %0, [l0]; "                                                      \
      "setp.ne.b" bits " p, " temp ", %1; @p mov.b" bits " %0, 0x1bad;", K, K, K, C, __VA_ARGS__)
#define ATOMIC16(setup, space, op, K, ...) ATOMIC_OF(setup, space, "16", "h0", op, "%2", K, NONE, __VA_ARGS__)
#define ATOMIC32(setup, space, op, K, ...) ATOMIC_OF(setup, space, "32", "r0", op, "%2", K, NONE, __VA_ARGS__)
#define ATOMIC64(setup, space, op, K, ...) ATOMIC_OF(setup, space, "64", "l1", op, "%2", K, NONE, __VA_ARGS__)

static u64 sum(const Format& f, u64 a, u64 b) {
  volatile real x = f.value(a), y = f.value(b);
  return f.rounded(FE_TONEAREST, [&] { return x + y; });
}

#define ATOMICS(setup, space, unused)                                                 \
  ATOMIC32(setup, space, ".add.s32", I32, a + b)                                      \
  ATOMIC64(setup, space, ".add.u64", I64, a + b)                                      \
  ATOMIC32(setup, space, ".min.s32", I32, std::min(s32(a), s32(b)))                   \
  ATOMIC32(setup, space, ".acquire.cta.max.u32", I32, std::max(a, b))                 \
  ATOMIC64(setup, space, ".max.s64", I64, std::max(s64(a), s64(b)))                   \
  ATOMIC64(setup, space, ".min.u64", I64, std::min(a, b))                             \
  ATOMIC32(setup, space, ".inc.u32", I32, a >= b ? 0 : a + 1)                         \
  ATOMIC32(setup, space, ".dec.u32", I32, a == 0 || a > b ? b : a - 1)                \
  ATOMIC32(setup, space, ".and.b32", I32, a & b)                                      \
  ATOMIC64(setup, space, ".or.b64", I64, a | b)                                       \
  ATOMIC32(setup, space, ".acq_rel.sys.xor.b32", I32, a ^ b)                          \
  ATOMIC64(setup, space, ".exch.b64", I64, b)                                         \
  ATOMIC64(setup, space, ".add.f64", F64, sum(f64, a, b))                             \
  ATOMIC16(setup, space, ".add.noftz.f16", F16, sum(f16, a, b))                       \
  ATOMIC32(setup, space, ".add.noftz.bf16x2", BF16X2, HALVES(sum(bf16, a, b)))        \
  ATOMIC_OF(setup, space, "16", "h0", ".cas.b16", "%2, %3", I16, I16, a == b ? c : a) \
  ATOMIC_OF(setup, space, "32", "r0", ".cas.b32", "%2, %3", I32, I32, a == b ? c : a) \
  ATOMIC_OF(setup, space, "64", "l1", ".cas.b64", "%2, %3", I64, I64, a == b ? c : a)

TABLE(atomics_of_every_type)
ON_DEVICE_OR_BLOCK(ATOMICS, )
ATOMIC32(IN_GLOBAL, ".global", ".add.f32", F32, f32.flushed(sum(f32, f32.flushed(a), f32.flushed(b))))
ATOMIC32(IN_SHARED, ".shared", ".add.f32", F32, sum(f32, a, b))
ATOMIC32(IN_GLOBAL, ".global", ".add.noftz.f16x2", F16X2, HALVES(sum(f16, a, b)))
ATOMIC16(IN_GLOBAL, "", ".add.noftz.bf16", BF16, sum(bf16, a, b))
PTX(IN_GLOBAL "st.b32 [l0], %1; red.release.gpu.global.add.u32 [l0], %2; atom.global.xor.b32 _, [l0], 5; "
    "ld.b32 %0, [l0];", I32, I32, I32, NONE, (a + b) ^ 5)
PTX(IN_GLOBAL "st.b32 [l0], %1; mov.b32 {h0, h1}, %2; atom.global.add.noftz.v2.f16 {h1, h0}, [l0], {h0, h1}; "
    "ld.b32 %0, [l0];", F16X2, F16X2, F16X2, NONE, HALVES(sum(f16, a, b)))
PTX(IN_GLOBAL "st.v2.b32 [l0], {0, 0x40000000}; red.global.max.noftz.v2.bf16x2 [l0], {%1, %2}; ld.u16 %0, [l0+6];",
    BF16, BF16X2, BF16X2, NONE, bf16.bits(fmaxl(2, bf16.value(b >> 16))))
PTX(IN_GLOBAL ".reg .b128 w<3>; st.v2.b64 [l0], {%1, %2}; mov.b128 w0, {%1, %3}; mov.b128 w1, {5, 9}; "
    "atom.global.cas.b128 w2, [l0], w0, w1; atom.global.exch.b128 w2, [l0], w2; mov.b128 {l1, l2}, w2; "
    "sub.u64 %0, l1, l2;", I64, I64, I64, I64, b == c ? -4 : a - b)

__constant__ short table[5] = {1, -2, 3, -4, 5};
__constant__ double scale = 2.5;
__device__ int numbers[3][2] = {{10, 20}, {30}};
__device__ int* second_row = numbers[1];
__device__ const short* last_in_table = &table[4];
__device__ struct __attribute__((packed)) { char tag; int* where; } unaligned = {7, &numbers[0][1]};
__managed__ int managed = 40;

__global__ void read_initialised(int* v) {
  static int calls = 100;
  const char* text = "softwarp";
  int values[] = {table[v[0]], int(scale * 2), second_row[0], second_row[1], *last_in_table, *unaligned.where,
                  text[v[0]], ++calls, managed += 2};
  memcpy(v, values, sizeof values);
}
CASE(initialised_variables) {
  for (int launch = 1; launch <= 2; launch++) {
    auto v = on_block(read_initialised, 1, std::vector<int>(9, 3));
    int want[] = {-4, 5, 30, 0, 5, 20, 't', 100 + launch, 40 + 2 * launch};
    for (int i = 0; i < 9; i++) EXPECT(v[i], want[i]);
  }
}

struct Record { char tag; short pair[2]; double weight; int list[9]; };

__device__ __noinline__ int describe(const int* pointer) {
  return *pointer * 100 + __isGlobal(pointer) + 2 * __isShared(pointer) + 4 * __isLocal(pointer) +
      8 * __isConstant(pointer);
}

__constant__ int constant_four = 4;
__global__ void point_everywhere(int* v, char, const __grid_constant__ Record record) {
  __shared__ int in_shared;
  extern __shared__ int dynamic[];
  int in_local = 3;
  in_shared = 2, dynamic[threadIdx.x] = 6;
  __syncthreads();
  const int* pointers[] = {&numbers[0][0], &in_shared, &in_local, &constant_four, &record.list[8], &dynamic[11]};
  v[threadIdx.x] = describe(pointers[threadIdx.x % 6]) +
      10000 * (record.list[threadIdx.x / 2] + record.pair[1] + record.tag);
}
CASE(generic_pointers_to_every_space) {
  int* device = upload(std::vector<int>(12));
  timed([&] { point_everywhere<<<1, 12, 48>>>(device, 0, {-1, {0, 2}, 0, {0, 1, 2, 3, 4, 5, 6, 7, 5}}); });
  auto v = download(device, 12);
  int want[] = {1001, 202, 304, 408, 501, 602};
  for (int t = 0; t < 12; t++) EXPECT(v[t], want[t % 6] + 10000 * (t / 2 + 1));
}

__global__ void aligned_heap(u64* v) {
  char* block = (char*)__nv_aligned_device_malloc(10, 256);
  block[9] = threadIdx.x;
  v[threadIdx.x] = (size_t)block % 256 + ((volatile char*)block)[9];
  free(block);
}
CASE(aligned_malloc) {
  auto v = on_block(aligned_heap, 40, std::vector<u64>(40));
  for (u32 thread = 0; thread < 40; thread++) EXPECT(v[thread], thread);
}
