// Copies, signals and lifetimes among streams.
#include <cuda.h>
#include <nvtx3/nvToolsExtMem.h>
#include <unistd.h>

#include "bugs.h"

static cudaStream_t apart() { return stream(cudaStreamNonBlocking); }
static u32* settled(size_t n) {
  u32* v = zeros(n);
  CHECK(cudaDeviceSynchronize());
  return v;
}

// ---- Copies

__global__ void double_in_place(u32* v) {
  v[threadIdx.x] *= 2;  // BUG upload_still_landing, BUG memset_still_landing
}
static void prepare_then_launch(bool by_copy, bool mended) {
  u32* v = settled(64);
  std::vector<u32> host(64, 1);
  if (by_copy) CHECK(cudaMemcpy(v, host.data(), 256, cudaMemcpyHostToDevice));  // BUG upload_still_landing
  else CHECK(cudaMemset(v, 1, 256));  // BUG memset_still_landing
  if (mended) CHECK(cudaStreamSynchronize(0));
  double_in_place<<<1, 64, 0, apart()>>>(v);
}
TWINS(data_race__upload_still_landing, clean__upload_awaited, [](bool mended) { prepare_then_launch(true, mended); })
TWINS(data_race__memset_still_landing, clean__memset_awaited, [](bool mended) { prepare_then_launch(false, mended); })

__constant__ u32 arguments[16];
__global__ void read_arguments(u32* v) {
  v[threadIdx.x] = arguments[threadIdx.x % 16];  // BUG constant_rewritten
}
static void pass_constants(bool mended) {
  u32* v = settled(64);
  for (u32 i = 0; i < 2; i++) {
    cudaStream_t own = stream();
    std::vector<u32> values(16, i + 1);
    CHECK(cudaMemcpyToSymbolAsync(arguments, values.data(), 64, 0, cudaMemcpyHostToDevice, own));  // BUG constant_rewritten
    if (!mended) CHECK(cudaStreamSynchronize(own));
    read_arguments<<<1, 32, 0, own>>>(v + 32 * i);
    if (mended) CHECK(cudaStreamSynchronize(own));
  }
}
TWINS(data_race__constant_rewritten, clean__constant_rewritten_after_waiting, pass_constants)

static void slide(bool mended) {
  u32* rows = zeros(1024);
  CHECK(cudaMemcpyAsync(rows, rows + (mended ? 512 : 511), 2048, cudaMemcpyDeviceToDevice));  // BUG copy_overlaps_itself
  // These rows only interleave.
  CHECK(cudaMemcpy2DAsync(rows, 64, rows + 8, 64, 32, 16, cudaMemcpyDeviceToDevice));
}
TWINS(data_race__copy_overlaps_itself, clean__copy_beside_itself, slide)

// ---- Words as signals

__global__ void leave_a_sum(u32* sum) {
  atomicAdd(sum, 7);  // BUG scalar_on_the_wrong_stream
}
static void fetch_sum(bool mended) {
  u32 *sum = settled(1), got;
  leave_a_sum<<<1, 1, 0, mended ? stream() : apart()>>>(sum);
  CHECK(cudaMemcpy(&got, sum, 4, cudaMemcpyDeviceToHost));  // BUG scalar_on_the_wrong_stream
}
TWINS(data_race__scalar_on_the_wrong_stream, clean__scalar_on_a_blocking_stream, fetch_sum)

template <bool Mended> __global__ void use_word(u32* v) {
  while (Mended && *(volatile u32*)v == 0) {}
  v[1] = Mended ? 1 : *v;  // BUG small_copy_to_a_word_that_is_not_polled
}
static void set_word(bool mended) {
  u32* v = settled(2);
  (mended ? use_word<true> : use_word<false>)<<<1, 1, 0, apart()>>>(v);
  CHECK(cudaMemsetAsync(v, 1, 4, apart()));  // BUG small_copy_to_a_word_that_is_not_polled
}
TWINS(data_race__small_copy_to_a_word_that_is_not_polled, clean__small_copy_to_a_polled_word, set_word)

__global__ void bump(u32* v) {
  v[1 + threadIdx.x]++;  // BUG value_written_too_soon
}
static void order_by_value(bool waits_first, bool mended) {
  u32* v = settled(33);
  cudaStream_t first = apart(), second = apart();
  auto consume = [&] {
    EXPECT(DRIVER(cuStreamWaitValue32)(second, (CUdeviceptr)v, 1, CU_STREAM_WAIT_VALUE_GEQ), 0);
    bump<<<1, 32, 0, second>>>(v);
    CHECK(cudaMemsetAsync(v, 0, 4, second));
  };
  if (waits_first) consume();
  if (mended) bump<<<1, 32, 0, first>>>(v);
  EXPECT(DRIVER(cuStreamWriteValue32)(first, (CUdeviceptr)v, 1, 0), 0);
  if (!mended) bump<<<1, 32, 0, first>>>(v);
  if (!waits_first) consume();
}
TWINS(data_race__value_written_too_soon, clean__streams_ordered_by_a_value, [](bool mended) { order_by_value(false, mended); })
CASE(clean__wait_before_the_value_is_written) { order_by_value(true, true), cudaDeviceSynchronize(); }

__global__ void signal_stream(u32* v) {
  v[1] = 5;
  __threadfence_system();
  atomicExch(v, 1);
}
CASE(clean__stream_waits_for_a_kernel) {
  u32* v = settled(33);
  cudaStream_t waiting = apart();
  signal_stream<<<1, 1, 0, apart()>>>(v);
  EXPECT(DRIVER(cuStreamWaitValue32)(waiting, (CUdeviceptr)v, 1, CU_STREAM_WAIT_VALUE_EQ), 0);
  bump<<<1, 1, 0, waiting>>>(v);
  CHECK(cudaMemsetAsync(v, 0, 4, waiting));
}

// ---- Many readers

__global__ void read_table(const u32* table, u32* v) {
  v[threadIdx.x] = table[threadIdx.x];  // BUG middle_stream_not_awaited
}
static void refill_table(bool mended) {
  u32 *table = zeros(32), *v = settled(160);
  cudaStream_t writer = apart();
  for (u32 i = 0; i < 5; i++) {
    cudaStream_t reader = apart();
    read_table<<<1, 32, 0, reader>>>(table, v + 32 * i);
    if (mended || i != 2) CHECK(cudaStreamWaitEvent(writer, end_of(reader)));
  }
  CHECK(cudaMemsetAsync(table, 1, 128, writer));  // BUG middle_stream_not_awaited
}
TWINS(data_race__middle_stream_not_awaited, clean__every_stream_awaited, refill_table)

// ---- Lifetimes

__global__ void use(u32* v) {
  v[threadIdx.x] = 1;  // BUG freed_on_another_stream, BUG freed_at_once, BUG used_before_its_allocation, BUG graph_has_freed_it, BUG past_a_piece, BUG piece_taken_back
}
static void free_pool_memory(cudaError_t (*free)(u32*, cudaStream_t)) {
  u32* v;
  cudaStream_t work = apart();
  CHECK(cudaMallocAsync(&v, 256, work));
  CHECK(cudaStreamSynchronize(work));
  use<<<1, 64, 0, work>>>(v);
  usleep(20000);  // That the kernel happens to be done orders nothing.
  CHECK(free(v, work));
}
CASE(use_after_free__freed_on_another_stream) { free_pool_memory([](u32* v, cudaStream_t) { return cudaFreeAsync(v, 0); }); }
CASE(use_after_free__freed_at_once) { free_pool_memory([](u32* v, cudaStream_t) { return cudaFree(v); }); }
CASE(clean__freed_on_its_own_stream) { free_pool_memory([](u32* v, cudaStream_t work) { return cudaFreeAsync(v, work); }); }
CASE(clean__freed_after_an_event) {
  free_pool_memory([](u32* v, cudaStream_t work) { return cudaStreamWaitEvent(0, end_of(work)), cudaFreeAsync(v, 0); });
}

static void allocate_then_use(bool mended) {
  u32* v;
  cudaStream_t first = apart(), second = apart();
  CHECK(cudaMallocAsync(&v, 256, first));
  if (mended) CHECK(cudaStreamWaitEvent(second, end_of(first)));
  use<<<1, 64, 0, second>>>(v);
  CHECK(cudaFreeAsync(v, second));
}
TWINS(data_race__used_before_its_allocation, clean__used_after_its_allocation, allocate_then_use)

__global__ void fetch(cudaTextureObject_t texture, u32* v) {
  v[threadIdx.x] = tex1Dfetch<u32>(texture, threadIdx.x);  // BUG texture_destroyed_under_its_kernel
}
static cudaTextureObject_t texture_of(u32* texels) {
  cudaResourceDesc resource{cudaResourceTypeLinear};
  resource.res.linear = {texels, cudaCreateChannelDesc<u32>(), 256};
  cudaTextureDesc how{};
  cudaTextureObject_t texture;
  CHECK(cudaCreateTextureObject(&texture, &resource, &how, nullptr));
  return texture;
}
static void scoped_texture(bool mended) {
  cudaTextureObject_t texture = texture_of(zeros(64));
  fetch<<<1, 64>>>(texture, zeros(64));
  if (mended) CHECK(cudaStreamSynchronize(0));
  CHECK(cudaDestroyTextureObject(texture));
}
TWINS(use_after_free__texture_destroyed_under_its_kernel, clean__texture_destroyed_after_waiting, scoped_texture)

__global__ void paint(cudaSurfaceObject_t surface) {
  surf1Dwrite(1u, surface, 4 * threadIdx.x);  // BUG surface_destroyed_under_its_kernel
}
static void scoped_surface(bool mended) {
  cudaResourceDesc resource{cudaResourceTypeArray};
  cudaChannelFormatDesc format = cudaCreateChannelDesc<u32>();
  cudaSurfaceObject_t surface;
  CHECK(cudaMallocArray(&resource.res.array.array, &format, 64, 0, cudaArraySurfaceLoadStore));
  CHECK(cudaCreateSurfaceObject(&surface, &resource));
  paint<<<1, 64>>>(surface);
  if (mended) CHECK(cudaStreamSynchronize(0));
  CHECK(cudaDestroySurfaceObject(surface));
}
TWINS(use_after_free__surface_destroyed_under_its_kernel, clean__surface_destroyed_after_waiting, scoped_surface)

__global__ void fetch_own_writes(cudaTextureObject_t texture, u32* texels, u32* v) {
  texels[threadIdx.x] = 1;  // BUG texture_of_written_data
  __syncthreads();
  v[threadIdx.x] = tex1Dfetch<u32>(texture, 63 - threadIdx.x);  // BUG texture_of_written_data
}
static void write_then_fetch(bool mended) {
  u32* texels = zeros(64);
  fetch_own_writes<<<1, 64>>>(texture_of(mended ? zeros(64) : texels), texels, zeros(64));
}
TWINS(data_race__texture_of_written_data, clean__texture_of_other_data, write_then_fetch)

template <class Work> static cudaGraphExec_t captured(cudaStream_t in, Work work) {
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  CHECK(cudaStreamBeginCapture(in, cudaStreamCaptureModeGlobal));
  work();
  CHECK(cudaStreamEndCapture(in, &graph));
  CHECK(cudaGraphInstantiate(&executable, graph));
  return executable;
}
static void replay_upload(int freed) {
  u32 *device = zeros(64), *host;
  cudaStream_t own = stream();
  CHECK(cudaMallocHost(&host, 256));
  cudaGraphExec_t graph = captured(own, [&] { CHECK(cudaMemcpyAsync(device, host, 256, cudaMemcpyHostToDevice, own)); });
  if (freed == 1) CHECK(cudaFreeHost(host));
  if (freed == 2) CHECK(cudaFree(device));
  cudaGraphLaunch(graph, own);  // BUG graph_copies_from_freed_memory, BUG graph_copies_to_freed_memory
}
CASE(use_after_free__graph_copies_from_freed_memory) { replay_upload(1); }
CASE(use_after_free__graph_copies_to_freed_memory) { replay_upload(2); }
CASE(clean__buffers_outlive_the_graph) { replay_upload(0); }

static void allocate_in_graph(bool mended) {
  u32* v;
  cudaStream_t own = stream();
  cudaGraphExec_t graph = captured(own, [&] {
    CHECK(cudaMallocAsync(&v, 256, own));
    use<<<1, 64, 0, own>>>(v);
    CHECK(cudaFreeAsync(v, own));
  });
  for (int i = 0; i < 2; i++) CHECK(cudaGraphLaunch(graph, own));
  if (!mended) use<<<1, 64, 0, own>>>(v);
}
TWINS(use_after_free__graph_has_freed_it, clean__graph_allocates_and_frees, allocate_in_graph)

// ---- A pool that the program announces through NVTX

struct Pool {
  nvtxDomainHandle_t domain = nvtxDomainCreateA("pool");
  u32* slab = zeros(1024);
  nvtxMemHeapHandle_t heap;

  Pool() {
    nvtxMemVirtualRangeDesc_t whole{4096, slab};
    nvtxMemHeapDesc_t described{NVTX_EXT_COMPATID_MEM, sizeof described, 0, NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR, NVTX_MEM_TYPE_VIRTUAL_ADDRESS, sizeof whole, &whole};
    heap = nvtxMemHeapRegister(domain, &described);
  }
  u32* hand_out(u32 first, size_t words) {
    nvtxMemVirtualRangeDesc_t piece{4 * words, slab + first};
    nvtxMemRegionsRegisterBatch_t batch{NVTX_EXT_COMPATID_MEM, sizeof batch, NVTX_MEM_TYPE_VIRTUAL_ADDRESS, heap, 1, sizeof piece, &piece};
    nvtxMemRegionsRegister(domain, &batch);
    return slab + first;
  }
  void resize(u32* start, size_t words) {
    nvtxMemVirtualRangeDesc_t piece{4 * words, start};
    nvtxMemRegionsResizeBatch_t batch{NVTX_EXT_COMPATID_MEM, sizeof batch, NVTX_MEM_TYPE_VIRTUAL_ADDRESS, 1, sizeof piece, &piece};
    nvtxMemRegionsResize(domain, &batch);
  }
  void take_back(u32* start) {
    nvtxMemRegionRef_t piece{start};
    nvtxMemRegionsUnregisterBatch_t batch{NVTX_EXT_COMPATID_MEM, sizeof batch, NVTX_MEM_REGION_REF_TYPE_POINTER, 1, sizeof piece, &piece};
    nvtxMemRegionsUnregister(domain, &batch);
  }
};
// The overrun lands in the next piece.
static void overrun_piece(bool mended) {
  Pool pool;
  u32* piece = pool.hand_out(64, 32);
  pool.hand_out(mended ? 128 : 96, 32);
  if (mended) pool.resize(piece, 33);
  use<<<1, 33>>>(piece);
}
TWINS(out_of_bounds__past_a_piece, clean__piece_resized, overrun_piece)

static void use_old_piece(bool mended) {
  Pool pool;
  u32* piece = pool.hand_out(0, 32);
  if (!mended) pool.take_back(piece);
  use<<<1, 32>>>(piece);
  if (mended) pool.take_back(piece), nvtxMemHeapUnregister(pool.domain, pool.heap), use<<<1, 64>>>(piece);
}
TWINS(use_after_free__piece_taken_back, clean__pool_dissolved, use_old_piece)

static void fill_piece(bool mended) {
  Pool pool;
  u32* piece = pool.hand_out(0, 32);
  CHECK(cudaMemset(piece, 0, mended ? 4096 : 132));  // BUG fill_past_a_piece
}
TWINS(out_of_bounds__fill_past_a_piece, clean__fill_of_the_whole_pool, fill_piece)

__global__ void branch_on(u32* v) {
  if (v[0] == 1) v[1] = 2;  // BUG piece_used_again
}
static void reuse_piece(bool mended) {
  Pool pool;
  if (!mended) pool.take_back(pool.hand_out(0, 32));
  branch_on<<<1, 1>>>(pool.hand_out(0, 32));
}
TWINS(uninitialized_read__piece_used_again, clean__first_piece_of_a_cleared_pool, reuse_piece)
