// Lanes that part must meet again, and operations across a warp must wait for their members.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include "case.h"

namespace cg = cooperative_groups;

constexpr u32 ALL = 0xffffffff;

static std::vector<u32> counting(u32 n) {
  std::vector<u32> values(n);
  for (u32 i = 0; i < n; i++) values[i] = i;
  return values;
}

__host__ __device__ __noinline__ u32 collatz(u32 x) {
  u32 steps = 0;
  for (; x > 1; steps++) x = x % 2 ? 3 * x + 1 : x / 2;
  return steps;
}

__global__ void lanes_in_and_after_a_branch(u32* v) {
  u32 t = threadIdx.x;
  if (v[t] % 3 == 0) v[96 + t] = __activemask();
  else v[192 + t] = collatz(v[t]);
  v[t] = __activemask();
}
CASE(lanes_reconverge_after_a_branch) {
  auto v = on_block(lanes_in_and_after_a_branch, 80, counting(288));
  const u32 thirds[] = {0x49249249, 0x92492492, 0x4924};
  for (u32 t = 0; t < 80; t++) {
    EXPECT(v[t], t < 64 ? ALL : 0xffff);
    if (t % 3 == 0) EXPECT(v[96 + t], thirds[t / 32]);
    else EXPECT(v[192 + t], collatz(t));
  }
}

// The loop is far longer than a turn, and lane 0 leaves it at once.
__global__ void lanes_after_a_long_loop(u32* v) {
  u32 x = v[threadIdx.x];
  for (u32 left = x % 32 * 20000; left > 0; left--) {
    if (x % 5 == 0) x += left;
    else if (x == 0xdeadbeef) break;
    x = x * 1664525 + 1013904223;
  }
  v[64 + threadIdx.x] = x;
  v[threadIdx.x] = __activemask();
}
CASE(lanes_reconverge_after_a_long_uneven_loop) {
  auto v = on_block(lanes_after_a_long_loop, 64, counting(128));
  for (u32 t = 0; t < 64; t++) EXPECT(v[t], ALL);
}

// Code from before __syncwarp, which needs a warp's lanes to stay in step.
__global__ void implicit_warp_sum(u32* v) {
  __shared__ volatile u32 sums[64];
  u32 t = threadIdx.x;
  sums[t] = v[t];
  __syncthreads();
  for (u32 half = v[32]; half > 0; half /= 2)
    if (t < half) sums[t] += sums[t + half];
  if (t == 0) v[0] = sums[0];
}
CASE(volatile_warp_reduction) { EXPECT(on_block(implicit_warp_sum, 64, counting(64))[0], 63 * 64 / 2); }

__global__ void shuffle_from_both_sides(u32* v) {
  u32 t = threadIdx.x, got;
  if (t % 2) asm volatile("shfl.sync.bfly.b32 %0, %1, 1, 31, -1; // odd" : "=r"(got) : "r"(v[t] + 100));
  else asm volatile("shfl.sync.bfly.b32 %0, %1, 3, 31, -1; // even" : "=r"(got) : "r"(v[t] + 200));
  v[t] = got;
}
CASE(shuffles_at_different_places_meet) {
  auto v = on_block(shuffle_from_both_sides, 64, counting(64));
  for (u32 t = 0; t < 64; t++) EXPECT(v[t], t % 2 ? (t ^ 1) + 200 : (t ^ 3) + 100);
}

__global__ void exchange_across_a_branch(u32* v) {
  __shared__ u32 mailbox[2];
  if (threadIdx.x == 0) {
    mailbox[0] = collatz(v[27]);
    __syncwarp(3);
    v[0] = mailbox[1];
  } else if (threadIdx.x == 1) {
    mailbox[1] = 77;
    __syncwarp(3);
    v[1] = mailbox[0] + 1;
  }
}
CASE(syncwarp_joins_two_sides_of_a_branch) {
  auto v = on_block(exchange_across_a_branch, 32, counting(32));
  EXPECT(v[0], 77);
  EXPECT(v[1], 112);
}

__global__ void ballot_without_the_exited(u32* v) {
  if (v[threadIdx.x] % 4 == 3) return;
  v[threadIdx.x] = __ballot_sync(ALL, threadIdx.x % 32 < 16);
}
CASE(exited_lanes_are_not_waited_for) {
  auto v = on_block(ballot_without_the_exited, 40, counting(40));
  for (u32 t = 0; t < 40; t++) EXPECT(v[t], t % 4 == 3 ? t : t < 32 ? 0x7777 : 0x77);
}

__global__ void tiles_at_their_own_pace(u32* v) {
  auto tile = cg::tiled_partition<8>(cg::this_thread_block());
  u32 x = v[threadIdx.x];
  for (u32 round = 0; round <= tile.meta_group_rank() % 5; round++) x = cg::reduce(tile, x, cg::plus<u32>());
  v[threadIdx.x] = x;
}
CASE(tiles_loop_independently) {
  auto v = on_block(tiles_at_their_own_pace, 512, counting(512));
  for (u32 t = 0; t < 512; t++) EXPECT(v[t], (t / 8 * 64 + 28) << (3 * (t / 8 % 5)));
}

__host__ __device__ __noinline__ u32 ackermann(u32 m, u32 n) {
  return m == 0 ? n + 1 : ackermann(m - 1, n == 0 ? 1 : ackermann(m, n - 1)) ^ (m == 9);
}
__global__ void recurse_to_different_depths(u32* v) {
  u32 t = threadIdx.x;
  v[t] = ackermann(t % 3, v[t] % 7);
  v[64 + t] = __activemask();
}
CASE(lanes_reconverge_after_recursion) {
  auto v = on_block(recurse_to_different_depths, 64, counting(128));
  for (u32 t = 0; t < 64; t++) {
    EXPECT(v[t], ackermann(t % 3, t % 7));
    // CUDA does not promise it, and an H200 leaves the lanes apart.
    if (!ON_CARD) EXPECT(v[64 + t], ALL);
  }
}

__global__ void number_lanes(u32* v) {
  u32 lane, number = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  u32 block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  v[block * 105 + number] = block << 16 | __shfl_sync(__activemask(), number, 0) << 8 | lane;
}
CASE(warps_hold_consecutive_threads) {
  u32* device = upload(std::vector<u32>(24 * 105));
  timed([&] { number_lanes<<<dim3(2, 3, 4), dim3(3, 5, 7)>>>(device); });
  auto v = download(device, 24 * 105);
  for (u32 i = 0; i < v.size(); i++) EXPECT(v[i], i / 105 << 16 | i % 105 / 32 * 32 << 8 | i % 105 % 32);
}

__global__ void count_at_barriers(u32* v) {
  if (threadIdx.x >= 1000) asm volatile("exit;");
  u32 count = __syncthreads_count(v[threadIdx.x] % 3 == 0);
  u32 all = __syncthreads_and(threadIdx.x < 1000), not_all = __syncthreads_and(threadIdx.x != 777);
  u32 any = __syncthreads_or(threadIdx.x == 999), none = __syncthreads_or(threadIdx.x > 1000);
  v[threadIdx.x] = count << 4 | !!all << 3 | !!not_all << 2 | !!any << 1 | !!none;
}
CASE(barrier_reductions_span_the_block) {
  auto v = on_block(count_at_barriers, 1024, counting(1024));
  for (u32 t = 0; t < 1000; t++) EXPECT(v[t], 334 << 4 | 0b1010);
}

// The last warp produces and the first consumes, while those between wait elsewhere.
__global__ void pipeline(u32* v) {
  __shared__ u32 slot[32];
  u32 lane = threadIdx.x % 32, warp = threadIdx.x / 32, sum = 0;
  for (u32 round = 0; round < 50; round++) {
    if (warp == 15) {
      slot[lane] = round * lane;
      asm volatile("bar.arrive 1, 64; bar.sync 2, 64;" ::: "memory");
    } else if (warp == 0) {
      asm volatile("bar.sync 1, 64;" ::: "memory");
      sum += slot[31 - lane];
      asm volatile("bar.arrive 2, 64;" ::: "memory");
    }
  }
  __syncthreads();
  if (warp == 0) v[lane] = sum;
}
CASE(named_barriers_pair_a_producer_with_a_consumer) {
  auto v = on_block(pipeline, 512, std::vector<u32>(32));
  for (u32 lane = 0; lane < 32; lane++) EXPECT(v[lane], 49 * 50 / 2 * (31 - lane));
}

__global__ void swap_at_two_barriers(u32* v) {
  __shared__ u32 values[320];
  u32 t = threadIdx.x;
  if (t % 2) {
    values[t] = collatz(t);
    asm volatile("barrier.sync 3; // odd" ::: "memory");
    v[t] = values[319 - t] + 1;
  } else {
    values[t] = t;
    asm volatile("barrier.sync 3; // even" ::: "memory");
    v[t] = values[319 - t];
  }
}
CASE(an_unaligned_barrier_joins_divergent_lanes) {
  auto v = on_block(swap_at_two_barriers, 320, std::vector<u32>(320));
  for (u32 t = 0; t < 320; t++) EXPECT(v[t], t % 2 ? 320 - t : collatz(319 - t));
}
