// Asynchronous copies, barriers in memory, clusters and whole grids.
#include <cooperative_groups.h>
#include <cuda.h>
#include <cuda_pipeline.h>

#include <cuda/barrier>
#include <cuda/ptx>

#include "grid_sync.h"

namespace ptx = cuda::ptx;
using Barrier = cuda::barrier<cuda::thread_scope_block>;

__global__ void copy_with_zero_fill(int* data) {
  __shared__ int4 staged[64];
  __pipeline_memcpy_async(&staged[threadIdx.x], data + 4 * threadIdx.x, 16, 4);
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
  reinterpret_cast<int4*>(data)[63 - threadIdx.x] = staged[threadIdx.x];
}
CASE(cp_async) {
  auto got = on_block(copy_with_zero_fill, 64, counting(256));
  for (int at = 0; at < 256; at++) EXPECT(got[at], at % 4 == 3 ? 0 : 4 * (63 - at / 4) + at % 4 + 1);
}

__global__ void copy_tail(int* sum, const int* from) {
  __shared__ int4 staged;
  __pipeline_memcpy_async(&staged, from, 16, 12);
  __pipeline_commit();
  __pipeline_wait_prior(0);
  *sum = staged.x + staged.y + staged.z + staged.w;
}
CASE(cp_async_reads_only_its_source_size) {
  alignas(16) static int from[] = {1, 2, 3, 4, 5};
  int* sum = upload<int>({0});
  CHECK(cudaHostRegister(from, sizeof from, 0));
  copy_tail<<<1, 1>>>(sum, from + 4);
  EXPECT(download(sum, 1)[0], 5);
}

// Each round reads what another warp wrote in the round before.
__global__ void rotate_in_phases(int* data) {
  __shared__ __align__(16) int ring[128];
  __shared__ Barrier barrier;
  if (threadIdx.x == 0) init(&barrier, 128);
  __syncthreads();
  if (threadIdx.x == 0) cuda::memcpy_async(ring, data, cuda::aligned_size_t<16>(sizeof ring), barrier);
  for (int round = 0; round < 3; round++) {
    barrier.arrive_and_wait();
    int value = ring[(threadIdx.x + 37) % 128];
    barrier.wait(barrier.arrive());
    ring[threadIdx.x] = value;
  }
  ptx::fence_proxy_async();
  __syncthreads();
  if (threadIdx.x == 0) {
    ptx::cp_reduce_async_bulk(ptx::space_global, ptx::space_shared, ptx::op_add, data, ring, sizeof ring);
    ptx::cp_async_bulk_commit_group();
    ptx::cp_async_bulk_wait_group(ptx::n32_t<0>());
  }
}
CASE(mbarrier_and_bulk_copies) {
  auto got = on_block(rotate_in_phases, 128, counting(128));
  for (int at = 0; at < 128; at++) EXPECT(got[at], at + 1 + (at + 111) % 128 + 1);
}

__global__ void load_tile(const __grid_constant__ CUtensorMap map, int* out) {
  __shared__ __align__(1024) int tile[8 * 32];
  __shared__ uint64_t barrier;
  if (threadIdx.x == 0) {
    ptx::mbarrier_init(&barrier, 1);
    int corner[2] = {16, -1};
    ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, tile, &map, corner, &barrier);
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &barrier, sizeof tile);
  }
  __syncthreads();
  while (!ptx::mbarrier_try_wait_parity(&barrier, 0)) {
  }
  out[threadIdx.x] = tile[threadIdx.x];
}
CASE(tensor_copy_swizzles_and_fills) {
  decltype(&cuTensorMapEncodeTiled) encode;
  CHECK(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", (void**)&encode, 12000, cudaEnableDefault));
  CUtensorMap map;
  cuuint64_t sizes[] = {40, 10}, stride = 160;
  cuuint32_t box[] = {32, 8}, steps[] = {1, 1};
  auto describe = [&](CUtensorMapSwizzle swizzle) {
    return encode(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, upload(counting(400)), sizes, &stride, box, steps, {}, swizzle, {}, {});
  };
  EXPECT(describe(CU_TENSOR_MAP_SWIZZLE_64B), CUDA_ERROR_INVALID_VALUE);
  EXPECT(describe(CU_TENSOR_MAP_SWIZZLE_128B), CUDA_SUCCESS);
  int* out = zeroed<int>(256);
  load_tile<<<1, 256>>>(map, out);
  auto got = download(out, 256);
  for (int row = 0; row < 8; row++)
    for (int x = 0; x < 32; x++) EXPECT(got[row * 32 + (x ^ row << 2)], row == 0 || x >= 24 ? 0 : (row - 1) * 40 + 16 + x + 1);
}

__global__ void exchange_in_cluster(int* out) {
  __shared__ int own, total;
  auto cluster = cg::this_cluster();
  if (threadIdx.x == 0) own = blockIdx.y * 100 + blockIdx.x, total = 0;
  cluster.sync();
  atomicAdd(cluster.map_shared_rank(&total, 0), 1);
  int next = *cluster.map_shared_rank(&own, (cluster.block_rank() + 1) % cluster.num_blocks());
  cluster.sync();
  out[blockIdx.y * gridDim.x + blockIdx.x] = total * 1000 + next;
}

cudaError_t launch_in_clusters(dim3 grid, u32 width, u32 height, int* out) {
  cudaLaunchAttribute size{cudaLaunchAttributeClusterDimension};
  size.val.clusterDim = {width, height, 1};
  cudaLaunchConfig_t configuration{grid, 64, 0, 0, &size, 1};
  return cudaLaunchKernelEx(&configuration, exchange_in_cluster, out);
}
CASE(clusters_share_memory) {
  int* out = zeroed<int>(12);
  CHECK(launch_in_clusters({6, 2}, 2, 2, out));
  auto got = download(out, 12);
  for (int x = 0; x < 6; x += 2) {
    EXPECT(got[x], 256000 + x + 1);
    EXPECT(got[x + 1], 100 + x);
    EXPECT(got[6 + x], 100 + x + 1);
    EXPECT(got[6 + x + 1], x);
  }
  REFUSED(launch_in_clusters(7, 2, 1, out), cudaErrorInvalidClusterSize);
  REFUSED(launch_in_clusters(12, 12, 1, out), cudaErrorInvalidClusterSize);
  CHECK(cudaFuncSetAttribute(exchange_in_cluster, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
  CHECK(launch_in_clusters(12, 12, 1, out));
  EXPECT(value_at(out), 12 * 64000 + 1);
}
