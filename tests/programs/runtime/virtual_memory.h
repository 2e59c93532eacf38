// Virtual memory, for CUDA and for HIP.
#include <sys/resource.h>

#include <set>

#include "memory.h"

using Memory = CUmemGenericAllocationHandle;

static CUmemAllocationProp on_device(int device = 0) {
  CHECK(cudaFree(nullptr));
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED, properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, device};
  properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  return properties;
}
static Memory created(size_t bytes = GRANULE, int device = 0) {
  Memory memory;
  auto properties = on_device(device);
  OK(cuMemCreate(&memory, bytes, &properties, 0));
  return memory;
}
static CUdeviceptr reserved(size_t granules) {
  CUdeviceptr start;
  CHECK(cudaFree(nullptr));
  OK(cuMemAddressReserve(&start, granules * GRANULE, 0, 0, 0));
  return start;
}
static CUresult open_to(int device, CUdeviceptr at, CUmemAccess_flags flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE) {
  CUmemAccessDesc access{{CU_MEM_LOCATION_TYPE_DEVICE, device}, flags};
  return cuMemSetAccess(at, GRANULE, &access, 1);
}
static int* mapped(CUdeviceptr at, Memory memory, CUmemAccess_flags flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE) {
  OK(cuMemMap(at, GRANULE, 0, memory, 0));
  OK(open_to(0, at, flags));
  return (int*)at;
}

CASE(memory_lasts_until_its_handles_and_mappings_are_gone) {
  size_t before = free_bytes();
  Memory memory = created(), again;
  EXPECT(before - free_bytes(), GRANULE);
  CUdeviceptr at = reserved(2);
  mapped(at, memory), mapped(at + GRANULE, memory);
  OK(cuMemRelease(memory));
  EXPECT(cuMemRelease(memory), CUDA_ERROR_INVALID_VALUE);
  OK(cuMemRetainAllocationHandle(&again, (char*)at + 5));
  EXPECT(again, memory);
  OK(cuMemsetD32(at, 9, 1));
  CHECK(cudaDeviceReset());
  EXPECT(value_at((int*)(at + GRANULE)), 9);
  EXPECT(cuMemAddressFree(at, 2 * GRANULE), CUDA_ERROR_INVALID_VALUE);
  OK(cuMemUnmap(at, 2 * GRANULE));
  EXPECT(before - free_bytes(), GRANULE);
  OK(cuMemRelease(again));
  EXPECT(free_bytes(), before);
  EXPECT(value_at(mapped(at, created())), 0);
}

CASE(only_the_device_limits_created_memory) {
  rlimit few = {64, 64};
  setrlimit(RLIMIT_NOFILE, &few);
  CUdeviceptr at = reserved(256);
  for (int i = 0; i < 256; i++) mapped(at + i * GRANULE, created());
  size_t most = free_bytes() / GRANULE * GRANULE;
  Memory memory = created(most);
  auto properties = on_device();
  EXPECT(cuMemCreate(&memory, GRANULE, &properties, 0), CUDA_ERROR_OUT_OF_MEMORY);
}

CASE(a_mapping_is_changed_only_as_a_whole) {
  CUdeviceptr at = reserved(4);
  Memory memory = created(2 * GRANULE);
  EXPECT(cuMemMap(at, GRANULE, GRANULE, memory, 0), CUDA_ERROR_NOT_SUPPORTED);
  EXPECT(cuMemMap(at, GRANULE, 0, memory, 0), CUDA_ERROR_NOT_SUPPORTED);
  OK(cuMemMap(at, 2 * GRANULE, 0, memory, 0));
  EXPECT(cuMemMap(at + GRANULE, GRANULE, 0, created(), 0), CUDA_ERROR_INVALID_VALUE);
  EXPECT(open_to(0, at), CUDA_ERROR_INVALID_VALUE);
  EXPECT(cuMemUnmap(at, GRANULE), CUDA_ERROR_INVALID_VALUE);
  EXPECT(cuMemUnmap(at, 3 * GRANULE), CUDA_ERROR_INVALID_VALUE);
  OK(cuMemMap(at + 2 * GRANULE, GRANULE, 0, created(), 0));
  EXPECT(open_to(0, at + 2 * GRANULE, (CUmemAccess_flags)2), CUDA_ERROR_INVALID_VALUE);
  if (!getenv("CHECKED")) EXPECT(cuMemFree(at), CUDA_ERROR_INVALID_VALUE);
}

#ifndef __HIP__
CASE(a_pointer_tells_of_its_mapping) {
  CUdeviceptr start = reserved(4), first = start + GRANULE, second = first + GRANULE, base;
  Memory memory = created(GRANULE, 1);
  mapped(start, created()), mapped(first, memory), mapped(second, memory, CU_MEM_ACCESS_FLAGS_PROT_READ);
  EXPECT(attribute(second, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR), start);
  EXPECT(attribute(second, CU_POINTER_ATTRIBUTE_RANGE_SIZE), 4 * GRANULE);
  EXPECT(attribute(second + 1, CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR), second);
  EXPECT(attribute(second, CU_POINTER_ATTRIBUTE_ACCESS_FLAGS), CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ);
  EXPECT(attribute(second, CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES), CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
  EXPECT(attribute(second, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL), 1);
  EXPECT(attribute(second, CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE), 0);
  EXPECT(attribute(second, CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID), attribute(first, CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID));
  EXPECT(attribute(second + GRANULE, CU_POINTER_ATTRIBUTE_MAPPED), 0);
  size_t bytes;
  OK(cuMemGetAddressRange(&base, &bytes, first + 8));
  EXPECT(base + bytes, second);

  std::set<u64> ids{attribute(first, CU_POINTER_ATTRIBUTE_BUFFER_ID), attribute(second, CU_POINTER_ATTRIBUTE_BUFFER_ID)};
  OK(cuMemUnmap(first, GRANULE));
  ids.insert(attribute(mapped(first, memory), CU_POINTER_ATTRIBUTE_BUFFER_ID));
  EXPECT(ids.size(), 3);
}

__global__ void store_through_alias(volatile int* one, volatile int* other) {
  *one = 6;
  asm volatile("fence.proxy.alias;" ::: "memory");
  one[1] = *other;
}
CASE(aliases_agree_after_a_proxy_fence) {
  CUdeviceptr at = reserved(2);
  Memory memory = created();
  int *one = mapped(at, memory), *other = mapped(at + GRANULE, memory);
  store_through_alias<<<1, 1>>>(one, other);
  EXPECT(value_at(other + 1), 6);
}
#endif

CASE(exporting_keeps_contents_and_mappings) {
  CUdeviceptr at = reserved(2);
  Memory neighbour = created(), memory = created(GRANULE, 1), imported;
  int *original = mapped(at, memory), descriptor;
  store<<<1, 1>>>(original, 4);
  OK(cuMemExportToShareableHandle(&descriptor, memory, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0));
  OK(cuMemImportFromShareableHandle(&imported, (void*)(size_t)descriptor, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR));
  close(descriptor);
  OK(cuMemRelease(neighbour));
  append_digit<<<1, 1>>>(mapped(at + GRANULE, imported), 2);
  EXPECT(value_at(original), 42);
  EXPECT(attribute(at + GRANULE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL), 1);
}

CASE(stray_store_to_a_read_only_mapping) {
  CUdeviceptr at = reserved(2);
  Memory memory = created();
  int *writable = mapped(at, memory), *readable = mapped(at + GRANULE, memory, CU_MEM_ACCESS_FLAGS_PROT_READ);
  store<<<1, 1>>>(writable, 5);
  EXPECT(read_by_kernel(readable), 5);
  EXPECT(download(readable - 1, 2)[1], 5);
  REFUSED(cudaMemset(readable - 1, 0, 8), cudaErrorInvalidValue);
  expect_store_to_fault(readable);
}

CASE(stray_store_to_a_mapping_of_another_device) {
  CUdeviceptr at = reserved(2);
  int *opened = mapped(at, created()), *closed = mapped(at + GRANULE, created());
  OK(open_to(1, at));
  CHECK(cudaSetDevice(1));
  CHECK(cudaDeviceEnablePeerAccess(0, 0));
  store<<<1, 1>>>(opened, 1);
  expect_store_to_fault(closed);
}

CASE(stray_store_to_an_unmapped_part) {
  CUdeviceptr at = reserved(2);
  mapped(at, created());
  int* gone = mapped(at + GRANULE, created());
  store<<<1, 1>>>(gone, 1);
  OK(cuMemUnmap(at + GRANULE, GRANULE));
  REFUSED(cudaMemset(gone - 1, 0, 8), cudaErrorInvalidValue);
  expect_store_to_fault(gone);
}
