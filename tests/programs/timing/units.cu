// Texture units, warpgroup products, asynchronous copies and graphs. It is built for compute_90a.
#include <cuda_pipeline.h>

#include "probe.h"

template <class T> __global__ void sample(cudaTextureObject_t texture, float* out, long long* cycles) {
  float sum = 0;
  long long start = clock64();
#pragma unroll 8
  for (int step = 0; step < 256; step++) sum += tex2D<T>(texture, threadIdx.x % 8 + step / 64.0f, threadIdx.x / 8 % 4);
  out[threadIdx.x] = sum;
  __syncthreads();
  *cycles = clock64() - start;
}

CASE(textures) {
  cudaResourceDesc resource{cudaResourceTypeArray};
  auto format = cudaCreateChannelDesc<float>();
  CHECK(cudaMallocArray(&resource.res.array.array, &format, 64, 64));
  cudaTextureDesc description{{}, cudaFilterModeLinear};
  cudaTextureObject_t texture;
  CHECK(cudaCreateTextureObject(&texture, &resource, &description, nullptr));
  auto* cycles = zeros<long long>(1);
  sample<float><<<1, 1024>>>(texture, zeros<float>(1024), cycles);
  tell("lanes", 256 * 1024.0 / download(cycles, 1)[0]);
}

// 64 x 8 x 16 at a time, with A in registers.
__global__ void warpgroup(float* out, long long* cycles) {
  __shared__ __align__(128) short b[8 * 16];
  b[threadIdx.x % 128] = 0;
  __syncthreads();
  float d[4] = {};
  u64 descriptor = __cvta_generic_to_shared(b) >> 4 | u64(8) << 16;
  long long start = clock64();
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  asm volatile("wgmma.fence.sync.aligned;");
#pragma unroll 16
  for (int step = 0; step < 1024; step++)
    asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0,%1,%2,%3}, {%4,%4,%4,%4}, %5, 1, 1, 1, 0;"
                 : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "r"(threadIdx.y), "l"(descriptor));
  asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
#endif
  *cycles = clock64() - start;
  out[threadIdx.x] = d[0] + d[1] + d[2] + d[3];
}

CASE(warpgroups) {
  auto* cycles = zeros<long long>(1);
  warpgroup<<<1, 128>>>(zeros<float>(128), cycles);
  tell("lanes", 1024 * 64 * 8 * 16.0 / download(cycles, 1)[0]);
}

__global__ void copy_ahead(const int* in, long long* cycles) {
  __shared__ int staged[32];
  long long start = clock64();
  __pipeline_memcpy_async(staged + threadIdx.x, in + threadIdx.x, 4);
  __pipeline_commit();
  long long issued = clock64();
  __pipeline_wait_prior(0);
  long long arrived = clock64();
  cycles[0] = issued - start, cycles[1] = arrived - start + staged[0];
}

CASE(asynchronous_copy) {
  auto* cycles = zeros<long long>(2);
  copy_ahead<<<1, 32>>>(zeros<int>(32), cycles);
  tell("issued", download(cycles, 2)[0]), tell("arrived", download(cycles, 2)[1]);
}

// One warp waits while another takes its time to arrive.
__global__ void meet(long long delay) {
  __shared__ u64 barrier;
  u32 at = __cvta_generic_to_shared(&barrier);
  if (threadIdx.x == 0) asm volatile("mbarrier.init.shared::cta.b64 [%0], 64;" : : "r"(at));
  __syncthreads();
  if (threadIdx.x < 32) __nanosleep(delay);
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" : : "r"(at) : "memory");
  asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], 0; @!p bra again; }" : : "r"(at) : "memory");
}

CASE(mbarriers) {
  for (int delay : {100, 1500}) meet<<<1, 64>>>(delay);
  CHECK(cudaDeviceSynchronize());
}

__global__ void copy_in_bulk(const int* in, long long* cycles) {
  __shared__ __align__(16) int staged[32];
  __shared__ u64 barrier;
  u32 at = __cvta_generic_to_shared(&barrier), to = __cvta_generic_to_shared(staged);
  asm volatile("mbarrier.init.shared::cta.b64 [%0], 1; fence.proxy.async;" : : "r"(at));
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], 128;" : : "r"(at) : "memory");
  long long start = clock64();
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 128, [%2];" : : "r"(to), "l"(in), "r"(at) : "memory");
  asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], 0; @!p bra again; }" : : "r"(at) : "memory");
  *cycles = clock64() - start;
}

CASE(bulk_copy) {
  auto* cycles = zeros<long long>(1);
  copy_in_bulk<<<1, 1>>>(zeros<int>(32), cycles);
  tell("arrived", download(cycles, 1)[0]);
}

__global__ void spin(long long cycles) {
  for (long long start = clock64(); clock64() - start < cycles;) {
  }
}

CASE(graph_branches) {
  cudaGraph_t graph;
  cudaGraphNode_t node;
  cudaGraphExec_t executable;
  long long cycles = 200000;
  void* arguments[] = {&cycles};
  cudaKernelNodeParams kernel{(void*)spin, 1, 1, 0, arguments};
  CHECK(cudaGraphCreate(&graph, 0));
  for (int branch = 0; branch < 3; branch++) CHECK(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &kernel));
  CHECK(cudaGraphInstantiate(&executable, graph));
  tell("one", between_events([&] { spin<<<1, 1>>>(cycles); }));
  tell("three", between_events([&] { CHECK(cudaGraphLaunch(executable, 0)); }));
}
