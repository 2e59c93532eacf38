// Races between warps, blocks and streams, and what prevents each.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include <cuda/atomic>

#include "bugs.h"

template <bool Mended> __global__ void reuse_tile(u32* v) {
  __shared__ u32 tile[64];
  u32 sum = 0;
  for (u32 round = 0; round < v[0] + 2; round++) {
    tile[threadIdx.x] = round;  // BUG overwritten_too_soon
    __syncthreads();
    sum += tile[63 - threadIdx.x];  // BUG overwritten_too_soon
    if (Mended) __syncthreads();
  }
  v[1 + threadIdx.x] = sum;
}
KERNEL_TWINS(data_race__overwritten_too_soon, clean__second_barrier, reuse_tile, 1, 64)

template <bool Mended> __global__ void store_bytes(u32* v) {
  ((char*)v)[Mended ? blockIdx.x : blockIdx.x / 2] = blockIdx.x;  // BUG same_byte
}
KERNEL_TWINS(data_race__same_byte, clean__neighbouring_bytes, store_bytes, 4, 1)

__global__ void set_all(u32* v, u32 step) {
  *v = threadIdx.x * step;  // BUG one_store_of_many_values, BUG one_value
}
CASE(data_race__one_store_of_many_values) { set_all<<<1, 32>>>(zeros(1), 1); }
CASE(warning_data_race__one_value) { set_all<<<2, 64>>>(zeros(1), 0); }

template <bool Mended> __global__ void halves(u32* v) {
  v[threadIdx.x] = 1;  // BUG other_half_of_the_warp
  __syncwarp(threadIdx.x < 16 ? 0xffff : 0xffff0000);
  v[32 + threadIdx.x] = v[threadIdx.x ^ (Mended ? 8 : 16)];  // BUG other_half_of_the_warp
}
KERNEL_TWINS(data_race__other_half_of_the_warp, clean__own_half_of_the_warp, halves, 1, 32)

template <bool Mended> __global__ void read_counter(u32* v) {
  __shared__ u32 counter;
  if (threadIdx.x == 0) counter = 0;
  __syncthreads();
  atomicAdd(&counter, 1);  // BUG atomic_against_plain
  if (Mended) __syncthreads();
  v[threadIdx.x] = counter;  // BUG atomic_against_plain
}
KERNEL_TWINS(data_race__atomic_against_plain, clean__atomics_then_barrier, read_counter, 1, 64)

template <bool Mended> __global__ void scoped_atomics(u32* v) {
  atomicAdd_block(v + (Mended ? blockIdx.x : 0), 1);  // BUG atomics_of_block_scope
}
KERNEL_TWINS(data_race__atomics_of_block_scope, clean__atomics_within_their_scope, scoped_atomics, 2, 64)

enum Fence { NONE, BLOCK, DEVICE };
__device__ void fence(Fence kind) {
  if (kind == BLOCK) __threadfence_block();
  if (kind == DEVICE) __threadfence();
}
__global__ void hand_over(u32* v, Fence writers, Fence readers) {
  if (blockIdx.x + threadIdx.x == 0) {
    while (atomicAdd(&v[0], 0) == 0) {}
    fence(readers);
    v[2] = v[1];  // BUG narrow_fence, BUG writer_has_no_fence, BUG reader_has_no_fence
  } else {
    v[1] = 42;  // BUG narrow_fence, BUG writer_has_no_fence, BUG reader_has_no_fence
    fence(writers);
    atomicExch(&v[0], 1);
  }
}
CASE(data_race__narrow_fence) { hand_over<<<2, 1>>>(zeros(3), BLOCK, BLOCK); }
CASE(data_race__writer_has_no_fence) { hand_over<<<2, 1>>>(zeros(3), NONE, DEVICE); }
CASE(data_race__reader_has_no_fence) { hand_over<<<2, 1>>>(zeros(3), DEVICE, NONE); }
CASE(clean__narrow_fence_within_a_block) { hand_over<<<1, 2>>>(zeros(3), BLOCK, BLOCK); }

template <bool Mended> __global__ void locked(u32* v) {
  cuda::atomic_ref<u32, cuda::thread_scope_device> lock(v[0]);
  while (lock.exchange(1, Mended ? cuda::memory_order_acquire : cuda::memory_order_relaxed)) {}
  v[1] += 1;  // BUG relaxed_lock
  lock.store(0, cuda::memory_order_release);
}
KERNEL_TWINS(data_race__relaxed_lock, clean__acquire_and_release, locked, 4, 40)

template <bool Mended> __global__ void last_block_sums(u32* v) {
  __shared__ bool is_last;
  v[2 + blockIdx.x * 64 + threadIdx.x] = 1;  // BUG flag_before_the_block_is_done
  __threadfence();
  if (Mended) __syncthreads();
  if (threadIdx.x == 0) is_last = atomicAdd(&v[0], 1) == gridDim.x - 1;
  __syncthreads();
  __threadfence();
  if (is_last) atomicAdd(&v[1], v[2 + (blockIdx.x ^ 1) * 64 + threadIdx.x]);  // BUG flag_before_the_block_is_done
}
KERNEL_TWINS(data_race__flag_before_the_block_is_done, clean__last_block_sums, last_block_sums, 8, 64)

__global__ void rotate(u32* v, bool mended) {
  auto grid = cooperative_groups::this_grid();
  v[grid.thread_rank()] = 1;  // BUG block_sync_for_grid_sync
  if (mended) grid.sync(); else __syncthreads();
  v[256 + grid.thread_rank()] = v[255 - grid.thread_rank()];  // BUG block_sync_for_grid_sync
}
static void cooperate(bool mended) {
  u32* v = zeros(512);
  void* arguments[] = {&v, &mended};
  CHECK(cudaLaunchCooperativeKernel((void*)rotate, 4, 64, arguments));
}
TWINS(data_race__block_sync_for_grid_sync, clean__grid_sync, cooperate)

template <bool Mended> __global__ void large_tiles(u32* v) {
  auto tile = cooperative_groups::tiled_partition<64>(cooperative_groups::this_thread_block());
  v[threadIdx.x] = cooperative_groups::reduce(tile, 1u, cooperative_groups::plus<u32>());  // BUG tile_of_two_warps
  if (Mended) tile.sync();
  v[128 + threadIdx.x] = v[threadIdx.x ^ 33];  // BUG tile_of_two_warps
}
KERNEL_TWINS(data_race__tile_of_two_warps, clean__tile_sync, large_tiles, 1, 128)

template <bool Mended> __global__ void named_barrier(u32* v) {
  if (threadIdx.x < 32) {
    if (!Mended) asm volatile("bar.arrive 1, 64;" ::: "memory");
    v[threadIdx.x] = 1;  // BUG arrived_too_soon
    if (Mended) asm volatile("bar.arrive 1, 64;" ::: "memory");
  } else if (threadIdx.x < 64) {
    asm volatile("bar.sync 1, 64;" ::: "memory");
    v[threadIdx.x] = v[threadIdx.x - 32];  // BUG arrived_too_soon
  }
}
KERNEL_TWINS(data_race__arrived_too_soon, clean__named_barrier, named_barrier, 1, 96)

__global__ void produce(u32* v) {
  v[threadIdx.x] = 1;  // BUG two_streams, BUG copy_in_another_stream, BUG default_stream_orders_nothing
}
__global__ void consume(u32* v) {
  v[32 + threadIdx.x] = v[threadIdx.x];  // BUG two_streams, BUG default_stream_orders_nothing
}
static void in_two(cudaStream_t a, cudaStream_t b, void (*between)(cudaStream_t, cudaStream_t)) {
  u32* v = zeros(64);
  CHECK(cudaDeviceSynchronize());
  produce<<<1, 32, 0, a>>>(v);
  if (between) between(a, b);
  consume<<<1, 32, 0, b>>>(v);
  CHECK(cudaDeviceSynchronize());
}
CASE(data_race__two_streams) { in_two(stream(), stream(), nullptr); }
CASE(data_race__default_stream_orders_nothing) { in_two(0, stream(cudaStreamNonBlocking), nullptr); }
CASE(clean__default_stream_orders) { in_two(0, stream(), nullptr), in_two(stream(), 0, nullptr); }
CASE(clean__event) { in_two(stream(), stream(), [](cudaStream_t a, cudaStream_t b) { cudaStreamWaitEvent(b, end_of(a)); }); }
CASE(clean__host_waits) {
  in_two(stream(), stream(), [](cudaStream_t a, cudaStream_t) { cudaStreamSynchronize(a); });
  in_two(stream(), stream(), [](cudaStream_t a, cudaStream_t) { cudaEventSynchronize(end_of(a)); });
  in_two(stream(), stream(), [](cudaStream_t a, cudaStream_t) { while (cudaStreamQuery(a) == cudaErrorNotReady) {} });
}

static void copy_beside(bool mended) {
  u32 *v = zeros(32), *pinned;
  cudaMallocHost(&pinned, 128);
  cudaStream_t own = stream(), other = mended ? own : stream();
  cudaMemcpyAsync(pinned, v, 128, cudaMemcpyDeviceToHost, other);  // BUG copy_in_another_stream
  produce<<<1, 32, 0, own>>>(v);
  fflush(stdout);
}
TWINS(data_race__copy_in_another_stream, clean__copy_in_the_same_stream, copy_beside)

__global__ void await_host(volatile u32* flag, u32* v) {
  while (*flag == 0) {}
  __threadfence();
  v[8] = v[0];
}
CASE(clean__host_signals_a_running_kernel) {
  u32 *flag = zeros(1), *v = zeros(9);
  cudaStream_t other = stream();
  await_host<<<1, 1, 0, stream()>>>(flag, v);
  cudaMemsetAsync(v, 1, 32, other);
  cudaMemsetAsync(flag, 1, 4, other);
}
