// The device: its description, flags, limits and reset; and the last error.
#include "runtime.h"

// Their header is a package of its own.
extern "C" cudaError_t cudaProfilerStart();
extern "C" cudaError_t cudaProfilerStop();

static int attribute(cudaDeviceAttr which) {
  int value;
  CHECK(cudaDeviceGetAttribute(&value, which, 0));
  return value;
}

CASE(there_is_one_device) {
  int count = 0, device = -1, can = -1;
  CHECK(cudaGetDeviceCount(&count));
  CHECK(cudaSetDevice(0));
  CHECK(cudaGetDevice(&device));
  CHECK(cudaDeviceCanAccessPeer(&can, 0, 0));
  EXPECT(count, 1);
  EXPECT(device, 0);
  EXPECT(can, 0);
  cudaDeviceProp properties;
  REFUSED(cudaSetDevice(1), cudaErrorInvalidDevice);
  REFUSED(cudaSetDevice(-1), cudaErrorInvalidDevice);
  REFUSED(cudaGetDeviceProperties(&properties, 1), cudaErrorInvalidDevice);
  REFUSED(cudaGetDeviceProperties(nullptr, 0), cudaErrorInvalidValue);
  REFUSED(cudaGetDeviceCount(nullptr), cudaErrorInvalidValue);
  REFUSED(cudaDeviceEnablePeerAccess(0, 0), cudaErrorPeerAccessUnsupported);
  REFUSED(cudaDeviceGetAttribute(&count, cudaDeviceAttr(255), 0), cudaErrorInvalidValue);
}

CASE(the_version_is_that_of_the_headers) {
  int runtime, driver;
  CHECK(cudaRuntimeGetVersion(&runtime));
  CHECK(cudaDriverGetVersion(&driver));
  EXPECT(runtime / 1000, CUDART_VERSION / 1000);
  EXPECT(driver >= runtime, true);
}

// One field after each place where the layouts differ or padding falls, and the last of each layout.
CASE(properties_have_the_layout_of_the_headers) {
  struct {
    cudaDeviceProp p;
    int after;
  } guarded;
  memset(&guarded, 0x55, sizeof guarded);
  cudaDeviceProp& p = guarded.p;
  CHECK(cudaGetDeviceProperties(&p, 0));
  EXPECT(guarded.after, 0x55555555);
  if (!ON_CARD) EXPECT(p.reserved[sizeof p.reserved / sizeof(int) - 1], 0);

  bool is_h200 = strcmp(p.name, "NVIDIA H200") == 0;
  EXPECT(is_h200 || strcmp(p.name, "NVIDIA H100 80GB HBM3") == 0, true);
  EXPECT(p.totalGlobalMem >> 30, is_h200 ? 139 : 79);
  EXPECT(p.sharedMemPerBlock, 48 << 10);
  EXPECT(p.warpSize, 32);
  EXPECT(p.maxThreadsDim[2], 64);
  EXPECT(p.maxGridSize[0], 0x7fffffff);
  EXPECT(p.totalConstMem, 65536);
  EXPECT(p.major * 10 + p.minor, 90);
  EXPECT(p.multiProcessorCount, 132);
  EXPECT(p.maxThreadsPerMultiProcessor, 2048);
  EXPECT(p.sharedMemPerBlockOptin, 227 << 10);
#define SAME(field, name) EXPECT(p.field, attribute(cudaDevAttr##name))
  SAME(regsPerBlock, MaxRegistersPerBlock);
  SAME(memPitch, MaxPitch);
  SAME(texturePitchAlignment, TexturePitchAlignment);
  SAME(canMapHostMemory, CanMapHostMemory);
  SAME(maxTexture1DMipmap, MaxTexture1DMipmappedWidth);
  SAME(maxTexture2DLinear[2], MaxTexture2DLinearPitch);
  SAME(maxTexture3DAlt[0], MaxTexture3DWidthAlt);
  SAME(maxTextureCubemapLayered[1], MaxTextureCubemapLayeredLayers);
  SAME(maxSurface2D[1], MaxSurface2DHeight);
  SAME(maxSurfaceCubemapLayered[1], MaxSurfaceCubemapLayeredLayers);
  SAME(surfaceAlignment, SurfaceAlignment);
  SAME(asyncEngineCount, AsyncEngineCount);
  SAME(memoryBusWidth, GlobalMemoryBusWidth);
  SAME(persistingL2CacheMaxSize, MaxPersistingL2CacheSize);
  SAME(sharedMemPerMultiprocessor, MaxSharedMemoryPerMultiprocessor);
  SAME(managedMemory, ManagedMemory);
  SAME(pageableMemoryAccess, PageableMemoryAccess);
  SAME(concurrentManagedAccess, ConcurrentManagedAccess);
  SAME(maxBlocksPerMultiProcessor, MaxBlocksPerMultiprocessor);
  SAME(reservedSharedMemPerBlock, ReservedSharedMemoryPerBlock);
  SAME(memoryPoolsSupported, MemoryPoolsSupported);
  SAME(gpuDirectRDMASupported, GPUDirectRDMASupported);
  SAME(clusterLaunch, ClusterLaunch);
#if CUDART_VERSION < 13000
  SAME(clockRate, ClockRate);
  SAME(deviceOverlap, GpuOverlap);
  SAME(computeMode, ComputeMode);
  SAME(maxTexture1DLinear, MaxTexture1DLinearWidth);
  SAME(memoryClockRate, MemoryClockRate);
  SAME(singleToDoublePrecisionPerfRatio, SingleToDoublePrecisionPerfRatio);
#else
  SAME(deviceNumaId, NumaId);
  SAME(gpuPciSubsystemID, GpuPciSubsystemId);
#endif
}

CASE(the_bus_id_leads_back_to_the_device) {
  char id[13];
  int device = -1;
  CHECK(cudaDeviceGetPCIBusId(id, sizeof id, 0));
  CHECK(cudaDeviceGetByPCIBusId(&device, id));
  EXPECT(device, 0);
  REFUSED(cudaDeviceGetByPCIBusId(&device, "0000:7f:00.0"), cudaErrorInvalidDevice);
  REFUSED(cudaDeviceGetByPCIBusId(&device, "left"), cudaErrorInvalidValue);
}

CASE(settings_can_be_read_back) {
  unsigned flags;
  CHECK(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync));
  CHECK(cudaGetDeviceFlags(&flags));
  EXPECT(flags, cudaDeviceScheduleBlockingSync | cudaDeviceMapHost);
  REFUSED(cudaSetDeviceFlags(cudaDeviceScheduleSpin | cudaDeviceScheduleYield), cudaErrorInvalidValue);

  cudaFuncCache cache;
  CHECK(cudaDeviceSetCacheConfig(cudaFuncCachePreferL1));
  CHECK(cudaDeviceGetCacheConfig(&cache));
  EXPECT(cache, cudaFuncCachePreferL1);

  size_t value;
  for (auto [limit, kept] : {std::pair{cudaLimitStackSize, 65536}, {cudaLimitMallocHeapSize, 4 << 20}, {cudaLimitPrintfFifoSize, 512 << 10}}) {
    CHECK(cudaDeviceSetLimit(limit, 65536));
    CHECK(cudaDeviceGetLimit(&value, limit));
    EXPECT(value, kept);
  }
  REFUSED(cudaDeviceSetLimit(cudaLimitDevRuntimeSyncDepth, 4), cudaErrorUnsupportedLimit);
  CHECK(cudaProfilerStart());
  CHECK(cudaProfilerStop());
}

CASE(each_thread_has_its_own_last_error) {
  cudaSetDevice(7);
  std::thread([] { EXPECT(cudaGetLastError(), cudaSuccess); }).join();
  CHECK(cudaSetDevice(0));
  EXPECT(cudaPeekAtLastError(), cudaErrorInvalidDevice);
  EXPECT(cudaGetLastError(), cudaErrorInvalidDevice);
  EXPECT(cudaGetLastError(), cudaSuccess);
}

__device__ int counter = 5;
__managed__ int managed_counter = 7;
__global__ void count() { counter++, managed_counter++; }

CASE(a_reset_forgets_everything) {
  int *memory = zeroed<int>(1), value;
  cudaStream_t stream = new_stream();
  count<<<1, 1>>>();
  CHECK(cudaDeviceSynchronize());
  EXPECT(managed_counter, 8);
  CHECK(cudaDeviceReset());

  REFUSED(cudaFree(memory), cudaErrorInvalidValue);
  if (!ON_CARD) REFUSED(cudaStreamQuery(stream), cudaErrorInvalidResourceHandle);
  EXPECT(managed_counter, 7);
  count<<<1, 1>>>();
  CHECK(cudaMemcpyFromSymbol(&value, counter, sizeof value));
  EXPECT(value, 6);
}

CASE(a_fault_sticks_until_a_reset) {
  int *memory = zeroed<int>(1), value, count;
  cudaError_t told = cudaSuccess;
  bool called = false;
  {
    Gate gate(0);
    store<<<1, 1>>>(nullptr, 1);
    CHECK(cudaGetLastError());
    CHECK(cudaLaunchHostFunc(0, [](void* called) { *(bool*)called = true; }, &called));
    CHECK(cudaStreamAddCallback(0, [](cudaStream_t, cudaError_t e, void* told) { *(cudaError_t*)told = e; }, &told, 0));
  }
  EXPECT(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
  // A card may not have run the callback yet.
  if (!ON_CARD) EXPECT(told, cudaErrorIllegalAddress);
  EXPECT(called, false);
  EXPECT(cudaGetLastError(), cudaErrorIllegalAddress);
  EXPECT(cudaGetLastError(), cudaSuccess);
  EXPECT(cudaMemcpy(&value, memory, sizeof value, cudaMemcpyDeviceToHost), cudaErrorIllegalAddress);
  EXPECT(cudaFree(memory), cudaErrorIllegalAddress);
  std::thread([&] { EXPECT(cudaMalloc(&memory, 4), cudaErrorIllegalAddress); }).join();
  EXPECT(cudaGetDeviceCount(&count), cudaSuccess);

  CHECK(cudaDeviceReset());
  EXPECT(cudaGetLastError(), cudaErrorIllegalAddress);
  // A card is of no more use to this process.
  if (ON_CARD) return;
  memory = zeroed<int>(1);
  store<<<1, 1>>>(memory, 3);
  EXPECT(value_at(memory), 3);
}
