// Asynchronous copies, mbarriers and clusters.
#include <cooperative_groups.h>
#include <cuda_pipeline.h>

#include <cuda/barrier>
#include <cuda/ptx>

#include "bugs.h"

namespace ptx = cuda::ptx;

__global__ void stage(u32* v, int left, bool synchronises) {
  __shared__ u32 tile[2][32];
  for (int half = 0; half < 2; half++) {
    __pipeline_memcpy_async(&tile[half][threadIdx.x], &v[threadIdx.x], 4);  // BUG group_still_in_flight, BUG another_lanes_copy
    __pipeline_commit();
  }
  if (left) __pipeline_wait_prior(1); else __pipeline_wait_prior(0);
  u32 sum = tile[0][threadIdx.x];
  if (synchronises) __syncthreads();
  v[32 + threadIdx.x] = sum + tile[1][threadIdx.x ^ 1];  // BUG group_still_in_flight, BUG another_lanes_copy
}
CASE(data_race__group_still_in_flight) { stage<<<1, 32>>>(zeros(64), 1, true); }
CASE(data_race__another_lanes_copy) { stage<<<1, 32>>>(zeros(64), 0, false); }
CASE(clean__copies_awaited) { stage<<<1, 32>>>(zeros(64), 0, true); }

using Barrier = cuda::barrier<cuda::thread_scope_block>;
#pragma nv_diag_suppress static_var_with_dynamic_init

template <bool Mended> __global__ void split_barrier(u32* v) {
  __shared__ Barrier barrier;
  if (threadIdx.x == 0) init(&barrier, 64);
  __syncthreads();
  if (Mended) v[threadIdx.x] = 1;
  auto token = barrier.arrive();
  if (!Mended) v[threadIdx.x] = 1;  // BUG written_after_arriving
  barrier.wait(std::move(token));
  v[64 + threadIdx.x] = v[63 - threadIdx.x];  // BUG written_after_arriving
}
KERNEL_TWINS(data_race__written_after_arriving, clean__mbarrier, split_barrier, 1, 64)

__global__ void copy_on_barrier(u32* v) {
  __shared__ Barrier barrier;
  __shared__ u32 tile[64];
  if (threadIdx.x == 0) init(&barrier, 64);
  __syncthreads();
  cuda::memcpy_async(&tile[threadIdx.x], &v[threadIdx.x], cuda::aligned_size_t<4>(4), barrier);
  barrier.arrive_and_wait();
  v[threadIdx.x] = tile[63 - threadIdx.x];
}
CASE(clean__copies_on_an_mbarrier) { copy_on_barrier<<<1, 64>>>(zeros(64)); }

template <bool Mended> __global__ void bulk_load(u32* v) {
  __shared__ uint64_t barrier;
  __shared__ __align__(16) u32 tile[64];
  if (threadIdx.x == 0) {
    ptx::mbarrier_init(&barrier, 1);
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &barrier, 256);
    ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, tile, v, 256, &barrier);  // BUG bulk_load_not_awaited
  }
  __syncthreads();
  while (Mended && !ptx::mbarrier_try_wait_parity(&barrier, 0)) {}
  v[64 + threadIdx.x] = tile[threadIdx.x];  // BUG bulk_load_not_awaited
}
KERNEL_TWINS(data_race__bulk_load_not_awaited, clean__bulk_load, bulk_load, 1, 64)

template <bool Mended> __global__ void bulk_store(u32* v) {
  __shared__ __align__(16) u32 tile[64];
  tile[threadIdx.x] = 1;
  ptx::fence_proxy_async();
  __syncthreads();
  if (threadIdx.x < (Mended ? 32 : 1)) {
    ptx::cp_async_bulk(ptx::space_global, ptx::space_shared, v, tile, 256);  // BUG bulk_store_still_reading
    ptx::cp_async_bulk_commit_group();
    if (Mended) ptx::cp_async_bulk_wait_group_read(ptx::n32_t<0>());
  }
  __syncthreads();
  *(volatile u32*)&tile[threadIdx.x] = 2;  // BUG bulk_store_still_reading
}
KERNEL_TWINS(data_race__bulk_store_still_reading, clean__bulk_store, bulk_store, 1, 64)

template <bool Mended> __global__ void __cluster_dims__(2) exchange(u32* v) {
  __shared__ u32 tile[64];
  auto cluster = cooperative_groups::this_cluster();
  cluster.sync();
  cluster.map_shared_rank(tile, cluster.block_rank() ^ 1)[threadIdx.x] = 1;  // BUG between_blocks_of_a_cluster
  if (Mended) cluster.sync(); else __syncthreads();
  v[blockIdx.x * 64 + threadIdx.x] = tile[63 - threadIdx.x];  // BUG between_blocks_of_a_cluster
  cluster.sync();
}
KERNEL_TWINS(data_race__between_blocks_of_a_cluster, clean__cluster_sync, exchange, 4, 64)
