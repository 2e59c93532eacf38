// Dependent launches, proxies, tensor maps and wgmma.
#include <cuda.h>

#include "bugs.h"

// nvcc makes a pass for plain sm_90 too.
#if !defined(__CUDA_ARCH__) || defined(__CUDA_ARCH_FEAT_SM90_ALL)

// ---- Dependent launches

__global__ void write_bounds(u32* v) {
  u32 early = v[64 + threadIdx.x];
  cudaTriggerProgrammaticLaunchCompletion();
  u32 late = v[96 + threadIdx.x];  // BUG input_overwritten_before_the_wait
  v[threadIdx.x] = early + late;  // BUG read_before_the_wait, BUG read_before_the_wait_in_a_graph, BUG two_kernels_back
}
__global__ void read_bounds(u32* v, bool waits_first) {
  if (waits_first) cudaGridDependencySynchronize();
  v[32 + threadIdx.x] = v[threadIdx.x];  // BUG read_before_the_wait, BUG read_before_the_wait_in_a_graph, BUG two_kernels_back
  cudaGridDependencySynchronize();
}
__global__ void overwrite(u32* v, bool early_part) {
  v[(early_part ? 64 : 96) + threadIdx.x] = 1;  // BUG input_overwritten_before_the_wait
  cudaGridDependencySynchronize();
}
__global__ void pass_on(u32*, bool waits_first) {
  if (waits_first) cudaGridDependencySynchronize();
  cudaTriggerProgrammaticLaunchCompletion();
  cudaGridDependencySynchronize();
}
static void overlapped(void (*kernel)(u32*, bool), cudaStream_t in, u32* v, bool argument) {
  cudaLaunchAttribute overlap{cudaLaunchAttributeProgrammaticStreamSerialization};
  overlap.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t config{1, 32, 0, in, &overlap, 1};
  CHECK(cudaLaunchKernelEx(&config, kernel, v, argument));
}
template <void (*Second)(u32*, bool)> static void after_bounds(bool mended) {
  u32* v = zeros(128);
  cudaStream_t own = stream();
  write_bounds<<<1, 32, 0, own>>>(v);
  overlapped(Second, own, v, mended);
  if (Second == pass_on) overlapped(read_bounds, own, v, false);
}
TWINS(data_race__read_before_the_wait, clean__read_after_the_wait, after_bounds<read_bounds>)
TWINS(data_race__input_overwritten_before_the_wait, clean__input_was_read_before_the_trigger, after_bounds<overwrite>)
TWINS(data_race__two_kernels_back, clean__middle_kernel_waited_first, after_bounds<pass_on>)

static void overlap_in_graph(bool mended) {
  u32* v = zeros(128);
  cudaStream_t own = stream();
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  CHECK(cudaStreamBeginCapture(own, cudaStreamCaptureModeGlobal));
  write_bounds<<<1, 32, 0, own>>>(v);
  overlapped(read_bounds, own, v, mended);
  CHECK(cudaStreamEndCapture(own, &graph));
  CHECK(cudaGraphInstantiate(&executable, graph));
  for (int i = 0; i < 2; i++) CHECK(cudaGraphLaunch(executable, own));
}
TWINS(data_race__read_before_the_wait_in_a_graph, clean__read_after_the_wait_in_a_graph, overlap_in_graph)

// ---- The async proxy

__device__ void proxy_fence() { asm volatile("fence.proxy.async;" ::: "memory"); }
__device__ u32 shared_address(void* at) { return __cvta_generic_to_shared(at); }
__device__ void expect(u64* barrier, u32 bytes) {
  asm volatile("mbarrier.init.shared.b64 [%0], 1; mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(barrier)), "r"(bytes) : "memory");
}
__device__ void await(u64* barrier) {
  asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra again; }" ::"r"(shared_address(barrier)) : "memory");
}

enum Fence { NONE, EVERY_WRITER, ONE_WRITER, ISSUER };
__global__ void store_tile(u32* v, Fence fence, u32 written) {
  __shared__ __align__(128) u32 tile[64];
  if (threadIdx.x < written) tile[threadIdx.x] = threadIdx.x;  // BUG no_proxy_fence, BUG one_writer_fences
  if (fence == EVERY_WRITER || fence == ONE_WRITER && threadIdx.x == 0) proxy_fence();
  __syncthreads();
  if (threadIdx.x != 0) return;
  if (fence == ISSUER) proxy_fence();
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 256;" ::"l"(v), "r"(shared_address(tile)) : "memory");  // BUG no_proxy_fence, BUG one_writer_fences, BUG unwritten_word_in_a_bulk_store
  asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
}
CASE(data_race__no_proxy_fence) { store_tile<<<1, 64>>>(zeros(64), NONE, 64); }
CASE(data_race__one_writer_fences) { store_tile<<<1, 64>>>(zeros(64), ONE_WRITER, 64); }
CASE(clean__every_writer_fences) { store_tile<<<1, 64>>>(zeros(64), EVERY_WRITER, 64); }
CASE(clean__issuer_fences_after_the_barrier) { store_tile<<<1, 64>>>(zeros(64), ISSUER, 64); }

__global__ void branch_on(u32* v, u32 at) {
  if (v[at] == 7) v[0] = 1;
}
static void use_stored(bool mended) {
  u32* v = zeros(64);
  store_tile<<<1, 64>>>(v, EVERY_WRITER, 63);
  branch_on<<<1, 1>>>(v, mended ? 62 : 63);
}
TWINS(uninitialized_read__unwritten_word_in_a_bulk_store, clean__written_word_beside_it, use_stored)

template <bool Mended> __global__ void load_own_writes(u32* v) {
  __shared__ __align__(128) u32 tile[4];
  __shared__ u64 full;
  v[0] = 1;  // BUG fence_of_the_wrong_space
  if (Mended) asm volatile("fence.proxy.async.global;" ::: "memory");
  else asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  expect(&full, 16);
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 16, [%2];" ::"r"(shared_address(tile)), "l"(v), "r"(shared_address(&full)) : "memory");  // BUG fence_of_the_wrong_space
  await(&full);
}
KERNEL_TWINS(data_race__fence_of_the_wrong_space, clean__fence_of_global_memory, load_own_writes, 1, 1)

// The tiles of A and B are the same 64 rows of 16 halves, of which B has the first 8.
__global__ void multiply(float* v, bool fences, bool waits, u32 unwritten) {
  __shared__ __align__(128) u32 stage[512];
  for (u32 i = threadIdx.x; i < 512; i += 128) if (i != unwritten) stage[i] = 0x3c003c00;  // BUG wgmma_without_a_proxy_fence
  if (fences) proxy_fence();
  __syncthreads();
  u64 tile = shared_address(stage) >> 4 | 8ull << 16 | 16ull << 32;
  float a = 0, b = 0, c = 0, d = 0;
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
  asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0,%1,%2,%3}, %4, %4, 1, 1, 1, 0, 0;" : "+f"(a), "+f"(b), "+f"(c), "+f"(d) : "l"(tile) : "memory");  // BUG stage_refilled_under_wgmma, BUG wgmma_without_a_proxy_fence, BUG unwritten_word_of_a_row
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
  if (waits) asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
  __syncthreads();
  stage[threadIdx.x] = 0;  // BUG stage_refilled_under_wgmma
  asm volatile("wgmma.wait_group.sync.aligned 0;" : "+f"(a), "+f"(b), "+f"(c), "+f"(d)::"memory");
  // Rows 0 to 7 of each warp's 16.
  v[threadIdx.x] = a + b;
}
static void product(bool fences, bool waits, u32 unwritten = 512) {
  float* v = (float*)zeros(128);
  multiply<<<1, 128>>>(v, fences, waits, unwritten);
  EXPECT(download(v, 128)[0], 32);
}
CASE(data_race__stage_refilled_under_wgmma) { product(true, false); }
CASE(data_race__wgmma_without_a_proxy_fence) { product(false, true); }
CASE(clean__stage_refilled_after_wgmma) { product(true, true); }
// Each 64 words are 8 rows.
CASE(uninitialized_read__unwritten_word_of_a_row) { product(true, true, 2 * 64 + 37); }
CASE(clean__unwritten_word_of_a_dropped_row) { product(true, true, 3 * 64 + 37); }

// CUTLASS lets one thread give a stage back for its whole warpgroup. Here the first warp is late.
__global__ void refill_after_own_wait(float* v) {
  __shared__ __align__(128) u32 stage[512];
  __shared__ volatile u32 is_refilled;
  for (u32 i = threadIdx.x; i < 512; i += 128) stage[i] = 0x3c003c00;
  if (threadIdx.x == 0) is_refilled = 0;
  proxy_fence();
  __syncthreads();
  for (u32 tries = 0; threadIdx.x < 32 && tries < 3000 && !is_refilled; tries++) __nanosleep(20);
  u64 tile = shared_address(stage) >> 4 | 8ull << 16 | 16ull << 32;
  float a = 0, b = 0, c = 0, d = 0;
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
  asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0,%1,%2,%3}, %4, %4, 1, 1, 1, 0, 0;" : "+f"(a), "+f"(b), "+f"(c), "+f"(d) : "l"(tile) : "memory");
  asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" : "+f"(a), "+f"(b), "+f"(c), "+f"(d)::"memory");
  if (threadIdx.x == 127) stage[0] = 0, is_refilled = 1;
  v[threadIdx.x] = a;
}
CASE(quiet__one_warp_waits_for_its_group) { EXPECT(on_block(refill_after_own_wait, 128, std::vector<float>(128))[0], 16); }

// ---- mbarriers

template <bool Mended> __global__ void announce_bytes(u32* v) {
  __shared__ u64 meeting;
  if (v[0] == 0) meeting = 0;
  if (Mended) asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(shared_address(&meeting)) : "memory");
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 0;" ::"r"(shared_address(&meeting)) : "memory");  // BUG mbarrier_only_cleared
}
KERNEL_TWINS(uninitialized_read__mbarrier_only_cleared, clean__mbarrier_initialised, announce_bytes, 1, 1)

// ---- Tensor maps in global memory

enum Slip { NO_SLIP, NO_RELEASE, NO_ACQUIRE, CHANGED_IN_FLIGHT, CHANGED_AFTER_ITS_GROUP, MISALIGNED };
__global__ void retarget_and_load(CUtensorMap* map, u32* v, Slip slip) {
  __shared__ __align__(128) u32 tile[64];
  __shared__ u64 full;
  expect(&full, 128);
  asm volatile("tensormap.replace.tile.global_address.global.b1024.b64 [%0], %1;" ::"l"(map), "l"(v + 32) : "memory");  // BUG map_not_released, BUG map_not_acquired
  if (slip != NO_RELEASE) asm volatile("fence.proxy.tensormap::generic.release.gpu;" ::: "memory");
  if (slip != NO_ACQUIRE) asm volatile("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(map) : "memory");
  u32 to = shared_address(tile + (slip == MISALIGNED ? 4 : 0));
  asm volatile("cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {0}], [%2];" ::"r"(to), "l"(map), "r"(shared_address(&full)) : "memory");  // BUG map_not_released, BUG map_not_acquired, BUG map_changed_in_flight, BUG tile_off_128_bytes
  if (slip == CHANGED_AFTER_ITS_GROUP) asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;" ::: "memory");
  else if (slip != CHANGED_IN_FLIGHT) await(&full);
  asm volatile("tensormap.replace.tile.global_address.global.b1024.b64 [%0], %1;" ::"l"(map), "l"(v) : "memory");  // BUG map_changed_in_flight
  await(&full);
  v[64] = tile[8];
}
static void load_through_map(Slip slip) {
  u32* v = zeros(65);
  std::vector<CUtensorMap> map(1);
  cuuint64_t size = 32, pitch = 128;
  cuuint32_t box = 32, step = 1;
  EXPECT(DRIVER(cuTensorMapEncodeTiled)(map.data(), CU_TENSOR_MAP_DATA_TYPE_UINT32, 1, v, &size, &pitch, &box, &step, CU_TENSOR_MAP_INTERLEAVE_NONE,
                                        CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE), 0);
  retarget_and_load<<<1, 1>>>(upload(map), v, slip);
}
CASE(data_race__map_not_released) { load_through_map(NO_RELEASE); }
CASE(data_race__map_not_acquired) { load_through_map(NO_ACQUIRE); }
CASE(data_race__map_changed_in_flight) { load_through_map(CHANGED_IN_FLIGHT); }
CASE(misaligned__tile_off_128_bytes) { load_through_map(MISALIGNED); }
CASE(clean__map_changed_after_its_barrier) { load_through_map(NO_SLIP); }
CASE(clean__map_changed_after_its_group) { load_through_map(CHANGED_AFTER_ITS_GROUP); }

// One word of a swizzled box was never written. The second row's granules are swapped in pairs.
__global__ void load_swizzled(const __grid_constant__ CUtensorMap map, u32* v, u32 at) {
  __shared__ __align__(1024) u32 tile[64];
  __shared__ u64 full;
  expect(&full, 256);
  asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {0, 0}], [%2];" ::"r"(shared_address(tile)), "l"(&map), "r"(shared_address(&full)) : "memory");  // BUG unwritten_word_in_a_box
  await(&full);
  if (tile[at] == 7) *v = 1;
}
static void load_box(bool mended) {
  u32* v = unwritten(64);
  CHECK(cudaMemset(v, 0, 63 * 4));
  CUtensorMap map;
  cuuint64_t size[] = {32, 2}, pitch = 128;
  cuuint32_t box[] = {32, 2}, step[] = {1, 1};
  EXPECT(DRIVER(cuTensorMapEncodeTiled)(&map, CU_TENSOR_MAP_DATA_TYPE_UINT32, 2, v, size, &pitch, box, step, CU_TENSOR_MAP_INTERLEAVE_NONE,
                                        CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE), 0);
  load_swizzled<<<1, 1>>>(map, zeros(1), mended ? 63 : 59);
}
TWINS(uninitialized_read__unwritten_word_in_a_box, clean__written_word_in_its_place, load_box)
#endif
