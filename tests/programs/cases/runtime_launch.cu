// The ways to launch, what is refused, and a kernel's attributes and occupancy.
#include "runtime.h"

struct Odd {
  char a;
  double b;
  short c[3];
};
__global__ void mixed(char a, Odd odd, short b, int* out) { *out = a + odd.a + odd.b + odd.c[2] + b; }
__global__ void shape(int* out) { *out = gridDim.y * 100 + blockDim.z; }
__global__ void nothing() {}
__global__ void __launch_bounds__(64) bounded() {}
__global__ void shared(int* out, int last) {
  __shared__ volatile int fixed[256];
  extern __shared__ volatile int dynamic[];
  fixed[threadIdx.x] = 1, dynamic[last] = 2;
  *out = fixed[0] + dynamic[last];
}

CASE(every_way_to_launch) {
  int* out = zeroed<int>(1);
  char a = 1;
  Odd odd = {2, 30, {0, 0, 400}};
  short b = 5000;
  void* arguments[] = {&a, &odd, &b, &out};
  auto took_effect = [&] {
    EXPECT(value_at(out), 5433);
    CHECK(cudaMemset(out, 0, 4));
  };
  mixed<<<1, 1>>>(a, odd, b, out);
  took_effect();
  CHECK(cudaLaunchKernel((void*)mixed, 1, 1, arguments, 0, 0));
  took_effect();
  cudaKernel_t kernel;
  CHECK(cudaGetKernel(&kernel, (void*)mixed));
  CHECK(cudaLaunchKernel((void*)kernel, 1, 1, arguments, 0, 0));
  took_effect();

  cudaLaunchAttribute attributes[2] = {{cudaLaunchAttributePriority}, {cudaLaunchAttributeLaunchCompletionEvent}};
  cudaEvent_t event = attributes[1].val.launchCompletionEvent.event = new_event(cudaEventDisableTiming);
  cudaLaunchConfig_t config = {1, 1, 0, new_stream(), attributes, 2};
  Gate gate(config.stream);
  CHECK(cudaLaunchKernelExC(&config, (void*)mixed, arguments));
  EXPECT(cudaEventQuery(event), cudaErrorNotReady);
  // The arguments were taken at the launch.
  a = 9;
  gate.open();
  took_effect();
  CHECK(cudaLaunchKernel((void*)nothing, 1, 1, nullptr, 0, 0));
}

CASE(an_argument_may_launch_too) {
  int* out = zeroed<int>(2);
  auto second = [&] {
    shape<<<dim3(1, 2), dim3(1, 1, 3)>>>(out);
    return out + 1;
  };
  shape<<<dim3(1, 4), dim3(1, 1, 5)>>>(second());
  EXPECT(value_at(out), 203);
  EXPECT(value_at(out + 1), 405);
}

CASE(bad_launches_are_refused_and_do_not_stick) {
  auto launch = [](void (*kernel)(), dim3 grid, dim3 block, size_t shared = 0) {
    kernel<<<grid, block, shared>>>();
    return cudaGetLastError();
  };
  for (dim3 grid : {dim3(0), dim3(1u << 31), dim3(1, 65536), dim3(1, 1, 65536)})
    EXPECT(launch(nothing, grid, 1), cudaErrorInvalidConfiguration);
  for (dim3 block : {dim3(0), dim3(1025), dim3(33, 32), dim3(1, 1, 65), dim3(65536, 65536)})
    EXPECT(launch(nothing, 1, block), cudaErrorInvalidConfiguration);
  EXPECT(launch(bounded, 1, 65), cudaErrorInvalidValue);
  EXPECT(launch(nothing, 1, 1, (48 << 10) + 1), cudaErrorInvalidValue);
  EXPECT(launch(nothing, 1, 1, 1ull << 32), cudaErrorInvalidValue);
  REFUSED(cudaLaunchKernel((void*)puts, 1, 1, nullptr, 0, 0), cudaErrorInvalidDeviceFunction);
  if (!ON_CARD) REFUSED(cudaLaunchKernel((void*)shape, 1, 1, nullptr, 0, 0), cudaErrorInvalidValue);
  if (!ON_CARD) REFUSED(cudaLaunchKernelExC(nullptr, (void*)nothing, nullptr), cudaErrorInvalidValue);
  EXPECT(launch(bounded, 1, 64), cudaSuccess);
  CHECK(cudaDeviceSynchronize());
}

CASE(more_shared_memory_needs_an_opt_in) {
  struct {
    cudaFuncAttributes a;
    int after = 1;
  } guarded;
  cudaFuncAttributes& a = guarded.a;
  CHECK(cudaFuncGetAttributes(&a, shared));
  EXPECT(guarded.after, 1);
  EXPECT(a.sharedSizeBytes, 1024);
  EXPECT(a.maxDynamicSharedSizeBytes, 47 << 10);
  EXPECT(a.preferredShmemCarveout, -1);
  EXPECT(a.binaryVersion, 90);

  const int most = 226 << 10;
  REFUSED(cudaFuncSetAttribute(shared, cudaFuncAttributeMaxDynamicSharedMemorySize, most + 1), cudaErrorInvalidValue);
  REFUSED(cudaFuncSetAttribute(shared, cudaFuncAttributePreferredSharedMemoryCarveout, 101), cudaErrorInvalidValue);
  CHECK(cudaFuncSetAttribute(shared, cudaFuncAttributeMaxDynamicSharedMemorySize, most));
  CHECK(cudaFuncSetAttribute(shared, cudaFuncAttributePreferredSharedMemoryCarveout, 50));
  CHECK(cudaFuncSetCacheConfig(shared, cudaFuncCachePreferShared));
  CHECK(cudaFuncGetAttributes(&a, shared));
  EXPECT(a.maxDynamicSharedSizeBytes, most);
  EXPECT(a.preferredShmemCarveout, 50);
  int* out = zeroed<int>(1);
  shared<<<1, 1, most>>>(out, most / 4 - 1);
  EXPECT(value_at(out), 3);

  CHECK(cudaFuncGetAttributes(&a, bounded));
  EXPECT(a.maxThreadsPerBlock, 64);
  const char* name;
  CHECK(cudaFuncGetName(&name, (void*)bounded));
  EXPECT(strcmp(name, "_Z7boundedv"), 0);
}

template <class Kernel>
int blocks(Kernel kernel, int threads, size_t dynamic) {
  int count;
  CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&count, kernel, threads, dynamic));
  return count;
}

CASE(the_nearest_preference_sets_the_carveout) {
  // With the reserve, a block takes 8 KiB.
  auto resident = [] { return blocks(shared, 32, 6 << 10); };
  EXPECT(resident(), 28);
  CHECK(cudaDeviceSetCacheConfig(cudaFuncCachePreferL1));
  EXPECT(resident(), 1);
  CHECK(cudaFuncSetCacheConfig(shared, cudaFuncCachePreferEqual));
  EXPECT(resident(), 16);
  CHECK(cudaFuncSetAttribute(shared, cudaFuncAttributePreferredSharedMemoryCarveout, 10));
  EXPECT(resident(), 4);
  CHECK(cudaFuncSetAttribute(shared, cudaFuncAttributePreferredSharedMemoryCarveout, cudaSharedmemCarveoutDefault));
  CHECK(cudaFuncSetCacheConfig(shared, cudaFuncCachePreferNone));
  EXPECT(resident(), 1);
  REFUSED(cudaFuncSetCacheConfig(shared, cudaFuncCache(4)), cudaErrorInvalidValue);
}

CASE(occupancy_follows_the_card) {
  EXPECT(blocks(nothing, 32, 0), 32);
  EXPECT(blocks(nothing, 256, 0), 8);
  EXPECT(blocks(shared, 32, 36 << 10), 6);
  EXPECT(blocks(shared, 32, 48 << 10), 0);
  // Its launch bounds do not count, though they forbid the launch.
  EXPECT(blocks(bounded, 128, 0), 16);

  size_t bytes;
  CHECK(cudaOccupancyAvailableDynamicSMemPerBlock(&bytes, shared, 6, 32));
  // NVIDIA's answer is 1 KiB more, which leaves no room for each block's reserve.
  EXPECT(bytes, (ON_CARD ? 37 : 36) << 10);
  int grid, block;
  CHECK(cudaOccupancyMaxPotentialBlockSize(&grid, &block, nothing));
  EXPECT(block, 1024);
  EXPECT(grid, 2 * 132);
}

__global__ void idle() {}

CASE(launch_attributes_are_checked) {
  cudaLaunchAttribute attributes[2] = {};
  cudaLaunchConfig_t config = {4, 1, 0, 0, attributes, 2};
  auto with = [&](cudaLaunchAttributeID id, std::vector<u64> fields) {
    attributes[0] = {id};
    memcpy(&attributes[0].val, fields.data(), 8 * fields.size());
    return cudaLaunchKernelEx(&config, idle);
  };
  REFUSED(with(cudaLaunchAttributeClusterSchedulingPolicyPreference, {9}), cudaErrorInvalidValue);
  REFUSED(with(cudaLaunchAttributeMemSyncDomain, {2}), cudaErrorInvalidValue);
  REFUSED(with(cudaLaunchAttributeMemSyncDomainMap, {0x400}), cudaErrorInvalidValue);
  REFUSED(with(cudaLaunchAttributeAccessPolicyWindow, {0, 0, 0, cudaAccessPropertyPersisting}), cudaErrorInvalidValue);
  REFUSED(with(cudaLaunchAttributeLaunchCompletionEvent, {(u64)new_event()}), cudaErrorNotSupported);
  u64 untimed = (u64)new_event(cudaEventDisableTiming);
  REFUSED(with(cudaLaunchAttributeProgrammaticEvent, {untimed, cudaEventRecordExternal}), cudaErrorIllegalState);
  CHECK(with(cudaLaunchAttributeProgrammaticEvent, {untimed}));
#if CUDART_VERSION >= 13020
  config.dynamicSmemBytes = 60000;
  CHECK(with(cudaLaunchAttributeSharedMemoryMode, {cudaSharedMemoryModeAllowNonPortable}));
  CHECK(with(cudaLaunchAttributeSharedMemoryMode, {cudaSharedMemoryModeAllowOversizedSharedMemory}));
  REFUSED(with(cudaLaunchAttributeIgnore, {0}), cudaErrorInvalidValue);
  CHECK(cudaFuncSetAttribute(idle, cudaFuncAttributeMaxDynamicSharedMemorySize, 60000));
  REFUSED(with(cudaLaunchAttributeSharedMemoryMode, {cudaSharedMemoryModeRequirePortable}), cudaErrorInvalidValue);
#endif
  attributes[1] = {cudaLaunchAttributeClusterDimension};
  attributes[1].val.clusterDim = {2, 1, 1};
  REFUSED(with(cudaLaunchAttributePreferredClusterDimension, {1ull << 32 | 3, 1}), cudaErrorInvalidClusterSize);
  CHECK(with(cudaLaunchAttributePreferredClusterDimension, {1ull << 32 | 4, 1}));
  CHECK(cudaDeviceSynchronize());
}
