// Accesses that are races by the letter and not in effect, and those that only look like them.
#include <cuda/atomic>

#include "bugs.h"

template <bool Mended> __global__ void sum_by_swapping(u32* v) {
  u32 seen = *v, was;  // BUG seed_is_also_stored
  if (!Mended) v[1 + blockIdx.x * 64 + threadIdx.x] = seen;
  do {
    was = seen;
    seen = atomicCAS(v, was, __float_as_uint(__uint_as_float(was) + 1));  // BUG seed_is_also_stored
  } while (seen != was);
}
KERNEL_TWINS(data_race__seed_is_also_stored, clean__swap_loop_from_a_plain_read, sum_by_swapping, 2, 64)

__global__ void raise_double(u32* v) {
  u64 *most = (u64*)v, seen = *most;
  double own = blockIdx.x * 64 + threadIdx.x;
  while (__longlong_as_double(seen) < own) {
    u64 was = seen;
    if ((seen = atomicCAS(most, was, __double_as_longlong(own))) == was) break;
  }
}
CASE(clean__swap_loop_that_may_not_swap) { raise_double<<<2, 64>>>(zeros(2)); }

__global__ void lower_bytes(signed char* v) {
  if (threadIdx.x < 32) cuda::atomic_ref<signed char, cuda::thread_scope_device>(v[4]).fetch_min(threadIdx.x + 3);
  if (threadIdx.x == 32) v[5] = 1;
}
CASE(clean__byte_atomic_beside_a_plain_store) { EXPECT(on_block(lower_bytes, 64, std::vector<signed char>(6, 99))[4], 3); }

// As in the Programming Guide and in threadFenceReduction, the last block has no fence of its own after its ticket.
template <bool Mended> __global__ void last_one_out(u32* v) {
  __shared__ bool is_last;
  if (threadIdx.x == 0) {
    v[2 + blockIdx.x] = blockIdx.x + 1;  // BUG ticket_without_a_fence
    if (Mended) __threadfence();
    is_last = atomicInc(v, gridDim.x) == gridDim.x - 1;
  }
  __syncthreads();
  if (!is_last) return;
  atomicAdd(v + 1, v[2 + threadIdx.x]);  // BUG ticket_without_a_fence
  if (threadIdx.x == 3) v[0] = 0;
}
KERNEL_TWINS(data_race__ticket_without_a_fence, clean__last_block_resets_the_count, last_one_out, 8, 8)

template <bool Mended> __global__ void reset_count(u32* v) {
  u32 ticket = atomicAdd(v, 1);  // BUG count_reset_by_the_last_to_start
  if (Mended ? ticket == gridDim.x - 1 : blockIdx.x == gridDim.x - 1) *v = 0;  // BUG count_reset_by_the_last_to_start
}
KERNEL_TWINS(data_race__count_reset_by_the_last_to_start, clean__count_reset_by_the_last_ticket, reset_count, 4, 1)

__global__ void overlap(u32* v, u32 first) {
  if (blockIdx.x == 0) v[1] = 6;  // BUG wider_store_agrees, BUG wider_store_differs
  else asm volatile("st.v2.u32 [%0], {5, %1};" ::"l"(v), "r"(first));  // BUG wider_store_agrees, BUG wider_store_differs
}
CASE(warning_data_race__wider_store_agrees) { overlap<<<2, 1>>>(zeros(2), 6); }
CASE(data_race__wider_store_differs) { overlap<<<2, 1>>>(zeros(2), 7); }

template <bool Mended> __global__ void read_back(u32* v) {
  v[threadIdx.x] = __ldg(v + threadIdx.x) + 1;  // BUG read_only_load_of_written_data
  __syncthreads();
  v[64 + threadIdx.x] = Mended ? v[63 - threadIdx.x] : __ldg(v + 63 - threadIdx.x);  // BUG read_only_load_of_written_data
}
KERNEL_TWINS(data_race__read_only_load_of_written_data, clean__read_only_load_before_the_write, read_back, 1, 64)

// ---- volatile

__global__ void count_up(volatile u32* v) {
  *v = *v + 1;  // BUG update_lost_between_blocks, BUG update_lost_between_lanes
}
CASE(data_race__update_lost_between_blocks) { count_up<<<2, 1>>>(zeros(1)); }
CASE(data_race__update_lost_between_lanes) { count_up<<<1, 32>>>(zeros(1)); }

__global__ void keep_largest(volatile u32* v, u32 step) {
  u32 own = 1 + step * blockIdx.x;
  if (*v < own + 1 - step) *v = own;  // BUG maximum_is_lost, BUG same_mark_set_twice
}
CASE(data_race__maximum_is_lost) { keep_largest<<<3, 1>>>(zeros(1), 1); }
CASE(warning_data_race__same_mark_set_twice) { keep_largest<<<3, 1>>>(zeros(1), 0); }

__global__ void sum_in_lockstep(u32* v) {
  __shared__ volatile u32 part[64];
  part[threadIdx.x] = part[threadIdx.x + 32] = 1;
  __syncwarp();
  for (u32 step = 16; step > 0; step /= 2) part[threadIdx.x] += part[threadIdx.x + step];  // BUG warp_synchronous_sum
  if (threadIdx.x == 0) *v = part[0];
}
CASE(warning_data_race__warp_synchronous_sum) { sum_in_lockstep<<<1, 32>>>(zeros(1)); }

__global__ void take_turns(volatile u32* v) {
  while (v[0] != blockIdx.x) {}
  v[1] = v[1] + 1;
  __threadfence();
  v[0] = v[0] + 1;
}
CASE(quiet__polled_word_passes_the_turn) { take_turns<<<4, 1>>>(zeros(2)); }

__global__ void locked(volatile u32* v, u32 unfenced_block, bool releases) {
  while (atomicCAS((u32*)v, 0, 1) != 0) {}
  if (blockIdx.x != unfenced_block) __threadfence();
  v[1] = v[1] + 1;  // BUG first_holder_has_no_fence, BUG last_holder_has_no_fence, BUG unlock_has_no_fence
  if (releases) __threadfence();
  atomicExch((u32*)v, 0);
}
CASE(warning_data_race__first_holder_has_no_fence) { locked<<<2, 1>>>(zeros(2), 0, true); }
CASE(warning_data_race__last_holder_has_no_fence) { locked<<<2, 1>>>(zeros(2), 1, true); }
CASE(data_race__unlock_has_no_fence) { locked<<<2, 1>>>(zeros(2), 2, false); }
CASE(quiet__lock_with_both_fences) { locked<<<2, 1>>>(zeros(2), 2, true); }

// ---- The reader that races is neither the first nor the last

template <bool Mended> __global__ void skip_a_warp(u32* v) {
  __shared__ u32 word;
  if (threadIdx.x == 0) word = 1;
  __syncthreads();
  v[threadIdx.x] = word;  // BUG middle_warp_not_awaited
  if (Mended) asm volatile("bar.sync 1, 128;" ::: "memory");
  else if (threadIdx.x / 32 != 2) asm volatile("bar.sync 1, 96;" ::: "memory");
  if (threadIdx.x == 0) word = 2;  // BUG middle_warp_not_awaited
  __syncthreads();
  v[128 + threadIdx.x] = word;
}
KERNEL_TWINS(data_race__middle_warp_not_awaited, clean__every_warp_awaited, skip_a_warp, 1, 128)

template <bool Mended> __global__ void skip_a_lane(u32* v) {
  v[1 + threadIdx.x] = v[0];  // BUG middle_lane_not_awaited
  if (Mended || threadIdx.x != 13) __syncwarp(Mended ? ~0u : ~(1u << 13));
  if (threadIdx.x == 0) v[0] = 2;  // BUG middle_lane_not_awaited
}
KERNEL_TWINS(data_race__middle_lane_not_awaited, clean__every_lane_awaited, skip_a_lane, 1, 32)

template <bool Mended> __global__ void skip_a_block(u32* v) {
  v[2 + blockIdx.x] = v[1];  // BUG middle_block_not_awaited
  if (!Mended && blockIdx.x == 3) return;
  __threadfence();
  if (atomicAdd(v, 1) == gridDim.x - (Mended ? 1 : 2)) v[1] = 2;  // BUG middle_block_not_awaited
}
KERNEL_TWINS(data_race__middle_block_not_awaited, clean__every_block_awaited, skip_a_block, 8, 1)

// Another warp reads between two reads of the writer's own.
__global__ void read_in_between(u32* v) {
  for (u32 turn = 0; turn < v[200] + 3; turn++) {
    if (threadIdx.x == (turn == 1 ? 32 : turn)) v[1 + turn] = v[0];  // BUG reader_between_own_reads
  }
  __syncwarp();
  if (threadIdx.x == 0) v[0] = 1;  // BUG reader_between_own_reads
}
CASE(data_race__reader_between_own_reads) { read_in_between<<<1, 64>>>(zeros(201)); }

// ---- CUTLASS's stream-K waits for a count with a relaxed swap, which also resets it

template <bool Mended> __global__ void await_partial_sums(u32* v) {
  if (blockIdx.x < 3) {
    v[1 + blockIdx.x] = 1;  // BUG count_awaited_without_a_release
    if (Mended) __threadfence();
    atomicAdd(v, 1);
    return;
  }
  while (atomicCAS(v, 3, 0) != 3) {}
  v[4] = v[1] + v[2] + v[3];  // BUG count_awaited_without_a_release
}
KERNEL_TWINS(data_race__count_awaited_without_a_release, quiet__count_awaited_and_reset, await_partial_sums, 4, 1)

// More words than get a flag of their own. Of each pair of threads, the second to come reads what the first has left.
__global__ void meet_in_pairs(u32* counts, u32* values) {
  u32 own = blockIdx.x * blockDim.x + threadIdx.x, pairs = gridDim.x * blockDim.x / 2;
  values[own] = 1;
  __threadfence();
  if (atomicAdd(counts + own % pairs, 1) == 1) values[own] += values[(own + pairs) % (2 * pairs)];
}
CASE(quiet__a_count_for_each_pair) { meet_in_pairs<<<320, 256>>>(zeros(160 * 256), zeros(320 * 256)); }
