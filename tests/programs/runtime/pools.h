// Memory pools, for CUDA and for HIP.
#include "memory.h"

static cudaMemPoolProps pool_on(cudaMemLocationType location = cudaMemLocationTypeDevice) {
  return {cudaMemAllocationTypePinned, cudaMemHandleTypeNone, {location}};
}
struct Pool {
  cudaMemPool_t handle;
  explicit Pool(cudaMemPoolProps properties = pool_on()) { CHECK(cudaMemPoolCreate(&handle, &properties)); }
  int* allocate(size_t bytes = 4, cudaStream_t stream = 0) {
    int* memory;
    CHECK(cudaMallocFromPoolAsync(&memory, bytes, handle, stream));
    return memory;
  }
  u64 figure(cudaMemPoolAttr what = cudaMemPoolAttrReservedMemCurrent) {
    u64 value = 0;
    CHECK(cudaMemPoolGetAttribute(handle, what, &value));
    return value;
  }
  cudaError_t open_to(int device, cudaMemAccessFlags flags = cudaMemAccessFlagsProtReadWrite) {
    cudaMemAccessDesc access{{cudaMemLocationTypeDevice, device}, flags};
    return cudaMemPoolSetAccess(handle, &access, 1);
  }
};

CASE(a_pools_memory_is_freed_without_waiting_and_once) {
  Pool pool;
  int *first = pool.allocate(), *second = pool.allocate();
  CHECK(cudaDeviceSynchronize());
  cudaStream_t stream = new_stream(cudaStreamNonBlocking);
  Gate gate(stream);
#ifndef __HIP__  // hipFree always waits.
  CHECK(cudaFree(first));
#endif
  CHECK(cudaMemPoolDestroy(pool.handle));
  store<<<1, 1, 0, stream>>>(second, 1);
  CHECK(cudaFreeAsync(second, stream));
  if (!getenv("CHECKED")) REFUSED(cudaFreeAsync(second, stream), cudaErrorInvalidValue);
  gate.open();
  CHECK(cudaDeviceSynchronize());
}

CASE(a_pool_releases_at_synchronisation_down_to_its_threshold) {
  Pool pool;
  size_t before = free_bytes();
  cudaStream_t stream = new_stream(cudaStreamNonBlocking), other = new_stream(cudaStreamNonBlocking);
  {
    Gate gate(stream);
    CHECK(cudaFreeAsync(pool.allocate(128 * MIB, stream), stream));
    EXPECT(pool.figure(cudaMemPoolAttrUsedMemCurrent), 0);
    CHECK(cudaStreamSynchronize(other));
    CHECK(cudaMemPoolTrimTo(pool.handle, 0));
    EXPECT(pool.figure(), 128 * MIB);
  }
  u64 threshold = 64 * MIB;
  CHECK(cudaMemPoolSetAttribute(pool.handle, cudaMemPoolAttrReleaseThreshold, &threshold));
  CHECK(cudaStreamSynchronize(stream));
  EXPECT(pool.figure(), threshold);
  EXPECT(before - free_bytes(), threshold);
  CHECK(cudaMemPoolTrimTo(pool.handle, SIZE_MAX));
  EXPECT(pool.figure(), threshold);
  CHECK(cudaMemPoolTrimTo(pool.handle, 0));
  EXPECT(free_bytes(), before);
  EXPECT(pool.figure(cudaMemPoolAttrReservedMemHigh), 128 * MIB);
}

CASE(a_pool_keeps_to_its_properties) {
  auto properties = pool_on();
  properties.maxSize = 4 * MIB;
  Pool small(properties);
  void* memory = small.allocate(3 * MIB);
  // The size is rounded up to what a pool reserves at a time.
  EXPECT(small.figure(), 32 * MIB);
  small.allocate(2 * MIB);
  REFUSED(cudaMallocFromPoolAsync(&memory, 28 * MIB, small.handle, 0), cudaErrorMemoryAllocation);
  REFUSED(cudaDeviceSetMemPool(1, small.handle), cudaErrorInvalidValue);
  REFUSED(small.open_to(0, cudaMemAccessFlagsProtNone), cudaErrorInvalidDevice);

#ifndef __HIP__
  cudaMemPool_t pool;
  properties.allocType = cudaMemAllocationTypeManaged;
  REFUSED(cudaMemPoolCreate(&pool, &properties), cudaErrorInvalidValue);
  properties.maxSize = 0;
  int preferred;
  CHECK(cudaMemRangeGetAttribute(&preferred, 4, cudaMemRangeAttributePreferredLocation, Pool(properties).allocate(), 4));
  EXPECT(preferred, 0);
  properties = pool_on(cudaMemLocationTypeHost);
  properties.handleTypes = cudaMemHandleTypePosixFileDescriptor;
  REFUSED(cudaMemPoolCreate(&pool, &properties), cudaErrorInvalidValue);
#endif
}

CASE(a_pools_memory_outlives_a_reset) {
  Pool pool;
  int* kept = pool.allocate();
  store<<<1, 1>>>(kept, 7);
  CHECK(cudaDeviceReset());
  EXPECT(read_by_kernel(kept), 7);
#ifndef __HIP__
  EXPECT(attribute(kept, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE), pool.handle);
  EXPECT(attribute(kept, CU_POINTER_ATTRIBUTE_CONTEXT), 0);
  cudaIpcMemHandle_t handle;
  REFUSED(cudaIpcGetMemHandle(&handle, kept), cudaErrorInvalidValue);
#endif
  CHECK(cudaFree(kept));
}

CASE(stray_store_to_a_pool_that_is_not_open) {
  Pool opened, closed;
  int *shared = opened.allocate(), *own = closed.allocate();
  CHECK(cudaDeviceSynchronize());
  CHECK(opened.open_to(1));
  CHECK(cudaSetDevice(1));
  CHECK(cudaDeviceEnablePeerAccess(0, 0));
  store<<<1, 1>>>(shared, 3);
  CHECK(cudaMemcpyPeer(own, 0, shared, 0, 4));
  EXPECT(value_at(own), 3);
  expect_store_to_fault(own);
}

CASE(stray_store_to_a_pool_that_is_only_readable) {
  Pool pool;
  int* memory = pool.allocate();
  store<<<1, 1>>>(memory, 3);
  CHECK(cudaDeviceSynchronize());
  CHECK(pool.open_to(1, cudaMemAccessFlagsProtRead));
  CHECK(cudaSetDevice(1));
  EXPECT(read_by_kernel(memory), 3);
  expect_store_to_fault(memory);
}

#ifndef __HIP__
CASE(stray_store_to_a_host_pool_that_was_closed) {
  Pool pool(pool_on(cudaMemLocationTypeHost));
  int* memory = pool.allocate();
  CHECK(cudaMemset(memory, 0, 4));
  CHECK(pool.open_to(0));
  store<<<1, 1>>>(memory, 3);
  CHECK(pool.open_to(0, cudaMemAccessFlagsProtNone));
  EXPECT(*memory, 3);
  expect_store_to_fault(memory);
}
#endif

CASE(stray_store_to_an_imported_pool_that_is_not_open) {
  auto properties = pool_on();
  properties.handleTypes = cudaMemHandleTypePosixFileDescriptor;
  Pool exported(properties), imported;
  int *original = exported.allocate(), *copy, descriptor;
  store<<<1, 1>>>(original, 5);
  cudaMemPoolPtrExportData data;
  CHECK(cudaMemPoolExportToShareableHandle(&descriptor, exported.handle, properties.handleTypes, 0));
  CHECK(cudaMemPoolExportPointer(&data, original));
  CHECK(exported.open_to(1));
  CHECK(cudaMemPoolImportFromShareableHandle(&imported.handle, (void*)(size_t)descriptor, properties.handleTypes, 0));
  REFUSED(cudaDeviceSetMemPool(0, imported.handle), cudaErrorInvalidValue);
  CHECK(cudaMemPoolImportPointer((void**)&copy, imported.handle, &data));
  EXPECT(read_by_kernel(copy), 5);
  CHECK(cudaSetDevice(1));
  EXPECT(read_by_kernel(original), 5);
  expect_store_to_fault(copy);
}
