// What lanes do together, and the special registers that tell them apart.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <mma.h>

#include <algorithm>

#include "case.h"

namespace cg = cooperative_groups;
namespace wmma = nvcuda::wmma;

struct Shuffled { u32 step, control, from[4], in_range[4]; };

#define SHUFFLE(mode, index)                                                                         \
  asm volatile("{ .reg .pred p; mov.b32 %0, %%laneid; shfl.sync." mode ".b32 %0|p, %0, %2, %3, -1; " \
      "selp.b32 %1, 1, 0, p; }"                                                                      \
               : "=&r"(s.from[index]), "=r"(s.in_range[index]) : "r"(s.step), "r"(s.control))
__global__ void shuffle_each_way(Shuffled* all) {
  Shuffled& s = all[threadIdx.x];
  SHUFFLE("up", 0);
  SHUFFLE("down", 1);
  SHUFFLE("bfly", 2);
  SHUFFLE("idx", 3);
}
CASE(shuffles_with_any_operands) {
  std::vector<Shuffled> all(1024);
  for (Shuffled& s : all) s = {next_random(), next_random()};
  all = on_block(shuffle_each_way, all.size(), all);
  for (size_t thread = 0; thread < all.size(); thread++) {
    const Shuffled& s = all[thread];
    int lane = thread % 32, step = s.step & 31, segment = s.control >> 8 & 31;
    int first = lane & segment, bound = first | (s.control & 31 & ~segment);
    int wanted[] = {lane - step, lane + step, lane ^ step, first | (step & ~segment)};
    for (int mode = 0; mode < 4; mode++) {
      bool in_range = mode == 0 ? wanted[mode] >= bound : wanted[mode] <= bound;
      EXPECT(s.in_range[mode], in_range);
      EXPECT(s.from[mode], in_range ? wanted[mode] : lane);
    }
  }
}

__global__ void shuffle_in_segments(u64* v) {
  u64 mine = threadIdx.x * 0x100000001ull;
  u64* out = v + 4 * threadIdx.x;
  out[0] = __shfl_up_sync(~0u, mine, 2, 8);
  out[1] = __shfl_down_sync(~0u, mine, 3, 16);
  out[2] = __shfl_xor_sync(~0u, mine, 5);
  out[3] = __shfl_sync(~0u, mine, 7, 4);
}
CASE(shuffles_with_constant_widths) {
  auto v = on_block(shuffle_in_segments, 64, std::vector<u64>(256));
  for (u64 t = 0; t < 64; t++) {
    u64 from[] = {t % 8 < 2 ? t : t - 2, t % 16 < 13 ? t + 3 : t, t ^ 5, t | 3};
    for (int i = 0; i < 4; i++) EXPECT(v[4 * t + i], from[i] * 0x100000001ull);
  }
}

struct Collective {
  int value;
  u32 members, all, any, uniform, ballot, same, same_wide, agreed, sum, least, greatest_unsigned, all_bits, parity;
  u32 leader, leads;
  int agree;
};

__global__ void act_together(Collective* threads) {
  Collective& c = threads[threadIdx.x];
  c.all = __all_sync(c.members, c.value > 0);
  c.any = __any_sync(c.members, c.value > 0);
  c.uniform = __uni_sync(c.members, c.value > 0);
  asm volatile("{ .reg .pred p; setp.gt.s32 p, %1, 0; vote.sync.ballot.b32 %0, !p, %2; }"
               : "=r"(c.ballot) : "r"(c.value), "r"(c.members));
  c.same = __match_any_sync(c.members, c.value);
  c.same_wide = __match_any_sync(c.members, (u64)c.value << 32);
  c.agreed = __match_all_sync(c.members, c.value, &c.agree);
  c.sum = __reduce_add_sync(c.members, c.value);
  c.least = __reduce_min_sync(c.members, c.value);
  c.greatest_unsigned = __reduce_max_sync(c.members, (u32)c.value);
  c.all_bits = __reduce_and_sync(c.members, c.value);
  c.parity = __reduce_xor_sync(c.members, c.value);
  asm volatile("{ .reg .pred p; elect.sync %0|p, %2; selp.b32 %1, 1, 0, p; }"
               : "=r"(c.leader), "=r"(c.leads) : "r"(c.members));
}
CASE(votes_matches_and_reductions) {
  std::vector<Collective> threads(512);
  for (u32 warp = 0; warp < 16; warp++) {
    u32 split = warp < 4 ? ~0u : next_random();
    for (u32 lane = 0; lane < 32; lane++)
      threads[32 * warp + lane] = {int(next_random() % (warp % 4 + 1) + warp % 3) - 1,
                                   split >> lane & 1 ? split : ~split};
  }
  threads = on_block(act_together, threads.size(), threads);
  for (u32 thread = 0; thread < threads.size(); thread++) {
    const Collective& c = threads[thread];
    u32 positive = 0, same = 0, sum = 0, greatest = 0, all_bits = ~0u, parity = 0;
    int least = INT32_MAX;
    for (u32 lane = 0; lane < 32; lane++) {
      if (!(c.members >> lane & 1)) continue;
      int value = threads[thread / 32 * 32 + lane].value;
      positive |= u32(value > 0) << lane, same |= u32(value == c.value) << lane;
      sum += value, all_bits &= value, parity ^= value;
      least = std::min(least, value), greatest = std::max<u32>(greatest, value);
    }
    EXPECT(c.all, positive == c.members);
    EXPECT(c.any, positive != 0);
    EXPECT(c.uniform, positive == c.members || positive == 0);
    EXPECT(c.ballot, c.members & ~positive);
    EXPECT(c.same, same);
    EXPECT(c.same_wide, same);
    EXPECT(c.agreed, same == c.members ? same : 0);
    EXPECT(c.agree, same == c.members);
    EXPECT(c.sum, sum);
    EXPECT(c.least, (u32)least);
    EXPECT(c.greatest_unsigned, greatest);
    EXPECT(c.all_bits, all_bits);
    EXPECT(c.parity, parity);
    EXPECT(c.members >> c.leader & 1, 1);
    EXPECT(c.leader, threads[thread / 32 * 32 + __builtin_ctz(c.members)].leader);
    EXPECT(c.leads, c.leader == thread % 32);
  }
}

__global__ void reduce_at_barriers(u32* v) {
  u32* out = v + 4 * threadIdx.x;
  out[0] = __syncthreads_count(threadIdx.x % 3 == 0);
  out[1] = __syncthreads_and(threadIdx.x != 70);
  out[2] = __syncthreads_or(threadIdx.x == 70);
  if (threadIdx.x >= 32)
    asm volatile("{ .reg .pred p; setp.lt.u32 p, %1, 40; barrier.cta.red.popc.u32 %0, 5, 64, !p; }"
                 : "=r"(out[3]) : "r"(threadIdx.x));
}
CASE(barriers_that_reduce) {
  auto v = on_block(reduce_at_barriers, 96, std::vector<u32>(4 * 96));
  for (u32 t = 0; t < 96; t++) {
    u32 want[] = {32, 0, 1, t < 32 ? 0u : 56};
    for (int i = 0; i < 4; i++) EXPECT(v[4 * t + i], want[i]);
  }
}

// Tiles of several warps meet in shared memory that the system reserves.
__global__ void sum_in_large_tiles(u32* v) {
  __shared__ u32 own[256];
  own[threadIdx.x] = threadIdx.x;
  auto tile = cg::tiled_partition<128>(cg::this_thread_block());
  u32 sum = cg::reduce(tile, threadIdx.x, cg::plus<u32>());
  cg::this_cluster().sync();
  v[threadIdx.x] = sum + own[255 - threadIdx.x];
}
CASE(groups_larger_than_a_warp) {
  auto v = on_block(sum_in_large_tiles, 256, std::vector<u32>(256));
  for (u32 t = 0; t < 256; t++) EXPECT(v[t], 127 * 64 + t / 128 * 128 * 128 + 255 - t);
}

#define SPECIAL(name) [] { u32 value; asm volatile("mov.u32 %0, %%" name ";" : "=r"(value)); return value; }()
constexpr int SPECIALS = 20;
__global__ void read_special_registers(u32* v) {
  u32 whole[4];
  asm("mov.v4.u32 {%0, %1, %2, %3}, %%tid;" : "=r"(whole[0]), "=r"(whole[1]), "=r"(whole[2]), "=r"(whole[3]));
  u32 block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  u32 thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  u64 before = clock64();
  u32 values[SPECIALS] = {
      whole[0], whole[1], whole[2], whole[3], gridDim.z, blockDim.z, SPECIAL("laneid"), SPECIAL("lanemask_eq"),
      SPECIAL("lanemask_lt"), SPECIAL("lanemask_le"), SPECIAL("lanemask_gt"), SPECIAL("lanemask_ge"),
      SPECIAL("dynamic_smem_size"), SPECIAL("total_smem_size"), SPECIAL("clusterid.y"), SPECIAL("nclusterid.x"),
      SPECIAL("cluster_nctarank") + SPECIAL("cluster_ctaid.z"), SPECIAL("smid") < SPECIAL("nsmid"),
      SPECIAL("warpid") < SPECIAL("nwarpid"), clock64() >= before};
  memcpy(v + (block * 60 + thread) * SPECIALS, values, sizeof values);
}
CASE(special_registers) {
  u32* device = upload(std::vector<u32>(24 * 60 * SPECIALS));
  timed([&] { read_special_registers<<<dim3(2, 3, 4), dim3(5, 4, 3), 200>>>(device); });
  auto v = download(device, 24 * 60 * SPECIALS);
  for (u32 i = 0; i < 24 * 60; i++) {
    u32 t = i % 60, bit = 1u << t % 32;
    u32 want[SPECIALS] = {t % 5, t / 5 % 4, t / 20, 0, 4, 3, t % 32, bit, bit - 1, 2 * bit - 1, -2 * bit, -bit,
                          200, 256, i / 120 % 3, 2, 1, 1, 1, 1};
    for (int j = 0; j < SPECIALS; j++) EXPECT(v[i * SPECIALS + j], want[j]);
  }
}

constexpr int STRIDE = 48, ELEMENTS = 32 * STRIDE;
template <class Sum> struct alignas(32) Matrices {
  half a[ELEMENTS], b[ELEMENTS];
  Sum c[ELEMENTS], d[ELEMENTS];
  u32 stride;
};

template <bool by_rows> using Layout = std::conditional_t<by_rows, wmma::row_major, wmma::col_major>;

// In shared memory the stride is a constant; in global memory it is not.
template <int M, int N, class Sum, bool a_rows, bool b_rows, bool c_rows, bool staged>
__global__ void multiply(Matrices<Sum>* global) {
  __shared__ Matrices<Sum> shared;
  if (staged && threadIdx.x == 0) memcpy(&shared, global, sizeof shared);
  __syncthreads();
  Matrices<Sum>* m = staged ? &shared : global;
  u32 stride = staged ? STRIDE : m->stride;
  wmma::fragment<wmma::matrix_a, M, N, 16, half, Layout<a_rows>> a;
  wmma::fragment<wmma::matrix_b, M, N, 16, half, Layout<b_rows>> b;
  wmma::fragment<wmma::accumulator, M, N, 16, Sum> sum;
  wmma::load_matrix_sync(a, m->a, stride);
  wmma::load_matrix_sync(b, m->b, stride);
  wmma::load_matrix_sync(sum, m->c, stride, c_rows ? wmma::mem_row_major : wmma::mem_col_major);
  for (int i = 0; i < a.num_elements; i++) a.x[i] = -a.x[i];
  wmma::mma_sync(sum, a, b, sum);
  wmma::store_matrix_sync(global->d, sum, stride, c_rows ? wmma::mem_col_major : wmma::mem_row_major);
}

// Small whole numbers keep every sum exact.
template <int M, int N, class Sum, bool a_rows, bool b_rows, bool c_rows, bool staged> static void check_product() {
  std::vector<Matrices<Sum>> all(1);
  auto small = [] { return float(next_random() % 15) - 7; };
  for (int i = 0; i < ELEMENTS; i++)
    all[0].a[i] = small(), all[0].b[i] = small(), all[0].c[i] = small(), all[0].d[i] = 999.f;
  all[0].stride = STRIDE;
  all = on_block(multiply<M, N, Sum, a_rows, b_rows, c_rows, staged>, 32, all);
  auto at = [](auto* matrix, bool by_rows, int row, int column) {
    return (int)(float)matrix[by_rows ? row * STRIDE + column : column * STRIDE + row];
  };
  for (int row = 0; row < 32; row++)
    for (int column = 0; column < 32; column++) {
      int want = at(all[0].c, c_rows, row, column);
      for (int k = 0; k < 16; k++) want -= at(all[0].a, a_rows, row, k) * at(all[0].b, b_rows, k, column);
      EXPECT(at(all[0].d, !c_rows, row, column), row < M && column < N ? want : 999);
    }
}

template <int M, int N> static void check_shape() {
  check_product<M, N, float, true, false, true, false>();
  check_product<M, N, float, false, true, false, true>();
  check_product<M, N, half, true, true, false, true>();
  check_product<M, N, half, false, false, true, false>();
}
CASE(wmma_16_by_16) { check_shape<16, 16>(); }
CASE(wmma_32_by_8) { check_shape<32, 8>(); }
CASE(wmma_8_by_32) { check_shape<8, 32>(); }

// Libraries rely on which elements each lane of a card holds. With no stride, rows are packed.
__global__ void reveal_accumulator(float* v) {
  float* out = v + 256 + 8 * threadIdx.x;
  asm volatile("wmma.load.c.sync.aligned.row.m16n16k16.f32 {%0, %1, %2, %3, %4, %5, %6, %7}, [%8];"
               : "=f"(out[0]), "=f"(out[1]), "=f"(out[2]), "=f"(out[3]),
                 "=f"(out[4]), "=f"(out[5]), "=f"(out[6]), "=f"(out[7])
               : "l"(v));
}
CASE(wmma_fragment_layout) {
  std::vector<float> v(512);
  for (int i = 0; i < 256; i++) v[i] = i;
  v = on_block(reveal_accumulator, 32, v);
  for (int lane = 0; lane < 32; lane++)
    for (int i = 0; i < 8; i++)
      EXPECT(v[256 + 8 * lane + i], (lane / 4 + i / 2 % 2 * 8) * 16 + lane % 4 * 2 + i % 2 + i / 4 * 8);
}
