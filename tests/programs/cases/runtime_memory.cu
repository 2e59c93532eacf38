// Device, pinned, registered and managed memory.
#include <sys/mman.h>

#include "runtime.h"

static cudaPointerAttributes attributes_of(const void* pointer) {
  struct {
    cudaPointerAttributes attributes;
    int after = 1;
  } guarded;
  CHECK(cudaPointerGetAttributes(&guarded.attributes, pointer));
  EXPECT(guarded.after, 1);
  return guarded.attributes;
}

CASE(allocations_count_against_the_card) {
  size_t before, during, after, total;
  char* memory;
  CHECK(cudaMemGetInfo(&before, &total));
  size_t most = before / 4 * 3 >> 21 << 21;
  CHECK(cudaMalloc(&memory, most));
  EXPECT((uintptr_t)memory % 256, 0);
  CHECK(cudaMemGetInfo(&during, &total));
  EXPECT(before - during, most);

  char* more = memory;
  REFUSED(cudaMalloc(&more, most), cudaErrorMemoryAllocation);
  EXPECT(more, nullptr);
  REFUSED(cudaMalloc(&more, SIZE_MAX), cudaErrorMemoryAllocation);
  CHECK(cudaFree(memory));
  CHECK(cudaMemGetInfo(&after, &total));
  EXPECT(after, before);
}

CASE(only_what_was_allocated_can_be_freed) {
  int *device = zeroed<int>(2), *host = pinned<int>(2), local, *nothing = &local;
  CHECK(cudaMalloc(&nothing, 0));
  EXPECT(nothing, nullptr);
  CHECK(cudaFree(nullptr));
  CHECK(cudaFreeHost(nullptr));
  REFUSED(cudaMalloc(nullptr, 4), cudaErrorInvalidValue);
  for (int* wrong : {device + 1, host, &local}) REFUSED(cudaFree(wrong), cudaErrorInvalidValue);
  for (int* wrong : {device, host + 1, &local}) REFUSED(cudaFreeHost(wrong), cudaErrorInvalidValue);
  CHECK(cudaFree(device));
  CHECK(cudaFreeHost(host));
  REFUSED(cudaFree(device), cudaErrorInvalidValue);
}

CASE(a_free_waits_for_the_kernels_that_use_it) {
  int* memory = zeroed<int>(1);
  cudaStream_t stream = new_stream(cudaStreamNonBlocking);
  Gate gate(stream);
  store<<<1, 1, 0, stream>>>(memory, 1);
  EXPECT(gate.is_waited_for([&] { CHECK(cudaFree(memory)); }), true);
  CHECK(cudaDeviceSynchronize());
}

CASE(rows_are_padded) {
  char* memory;
  size_t pitch;
  CHECK(cudaMallocPitch(&memory, &pitch, 513, 3));
  EXPECT(pitch, 1024);
  CHECK(cudaMemset(memory, 0, 3 * pitch));
  cudaPitchedPtr volume;
  CHECK(cudaMalloc3D(&volume, make_cudaExtent(10, 4, 5)));
  EXPECT(volume.pitch, 512);
  EXPECT(volume.xsize, 10);
  EXPECT(volume.ysize, 4);
  CHECK(cudaMemset(volume.ptr, 0, 512 * 4 * 5));
  REFUSED(cudaMallocPitch(&memory, &pitch, 1ull << 40, 1ull << 40), cudaErrorInvalidValue);
  REFUSED(cudaMallocPitch(&memory, &pitch, 1 << 20, 1 << 20), cudaErrorMemoryAllocation);
}

CASE(pinned_memory_is_mapped) {
  int *host, *device, local;
  unsigned flags;
  CHECK(cudaHostAlloc(&host, 8, cudaHostAllocMapped | cudaHostAllocWriteCombined));
  CHECK(cudaHostGetFlags(&flags, host + 1));
  EXPECT(flags, cudaHostAllocMapped | cudaHostAllocWriteCombined);
  CHECK(cudaHostGetDevicePointer(&device, host + 1, 0));
  store<<<1, 1>>>(device, 9);
  CHECK(cudaDeviceSynchronize());
  EXPECT(host[1], 9);
  REFUSED(cudaHostGetDevicePointer(&device, &local, 0), cudaErrorInvalidValue);
  REFUSED(cudaHostAlloc(&host, 8, 0x100), cudaErrorInvalidValue);
}

CASE(host_memory_can_be_registered) {
  std::vector<int> host(100);
  CHECK(cudaHostRegister(&host[1], 40, cudaHostRegisterMapped));
  store<<<1, 1>>>(&host[10], 4);
  CHECK(cudaDeviceSynchronize());
  EXPECT(host[10], 4);
  REFUSED(cudaHostRegister(&host[5], 40, 0), cudaErrorHostMemoryAlreadyRegistered);
  CHECK(cudaHostUnregister(&host[1]));
  REFUSED(cudaHostUnregister(&host[1]), cudaErrorHostMemoryNotRegistered);

  void* read_only = mmap(nullptr, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (void* wrong : {read_only, (void*)nullptr, (void*)4096, (void*)zeroed<int>(1)})
    REFUSED(cudaHostRegister(wrong, 4, 0), cudaErrorInvalidValue);
}

CASE(a_pointer_tells_its_kind) {
  int *device = zeroed<int>(2) + 1, *host = pinned<int>(1), *managed, local;
  CHECK(cudaMallocManaged(&managed, 4));
  EXPECT(attributes_of(device).type, cudaMemoryTypeDevice);
  EXPECT(attributes_of(device).devicePointer, device);
  EXPECT(attributes_of(device).hostPointer, nullptr);
  EXPECT(attributes_of(host).type, cudaMemoryTypeHost);
  EXPECT(attributes_of(host).hostPointer, host);
  EXPECT(attributes_of(managed).type, cudaMemoryTypeManaged);
  EXPECT(attributes_of(&local).type, cudaMemoryTypeUnregistered);
  EXPECT(attributes_of(&local).devicePointer, nullptr);
}

#if CUDART_VERSION >= 13000
static cudaMemLocation location(int id) {
  return {id == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice, id};
}
#define PREFETCH(memory, bytes, id) cudaMemPrefetchAsync(memory, bytes, location(id), 0)
#else
static int location(int id) { return id; }
#define PREFETCH(memory, bytes, id) cudaMemPrefetchAsync(memory, bytes, id)
#endif

CASE(managed_memory_remembers_advice_by_the_page) {
  const size_t page = 4096;
  char* memory;
  CHECK(cudaMallocManaged(&memory, 4 * page));
  auto ask = [&](cudaMemRangeAttribute what, size_t bytes) {
    int value;
    CHECK(cudaMemRangeGetAttribute(&value, sizeof value, what, memory, bytes));
    return value;
  };
  CHECK(cudaMemAdvise(memory, page + 1, cudaMemAdviseSetReadMostly, location(0)));
  EXPECT(ask(cudaMemRangeAttributeReadMostly, 2 * page), 1);
  EXPECT(ask(cudaMemRangeAttributeReadMostly, 3 * page), 0);
  CHECK(cudaMemAdvise(memory, 4 * page, cudaMemAdviseSetPreferredLocation, location(cudaCpuDeviceId)));
  CHECK(cudaMemAdvise(memory + page, page, cudaMemAdviseUnsetPreferredLocation, location(0)));
  EXPECT(ask(cudaMemRangeAttributePreferredLocation, page), cudaCpuDeviceId);
  EXPECT(ask(cudaMemRangeAttributePreferredLocation, 4 * page), cudaInvalidDeviceId);
  CHECK(PREFETCH(memory, page, 0));
  CHECK(PREFETCH(memory + page, page, 0));
  EXPECT(ask(cudaMemRangeAttributeLastPrefetchLocation, 2 * page), 0);
  EXPECT(ask(cudaMemRangeAttributeLastPrefetchLocationType, 2 * page), cudaMemLocationTypeDevice);

  int users[2];
  CHECK(cudaMemAdvise(memory, page, cudaMemAdviseSetAccessedBy, location(0)));
  CHECK(cudaMemRangeGetAttribute(users, sizeof users, cudaMemRangeAttributeAccessedBy, memory, page));
  EXPECT(users[0], 0);
  EXPECT(users[1], cudaInvalidDeviceId);

  REFUSED(PREFETCH(memory, 5 * page, 0), cudaErrorInvalidValue);
  REFUSED(PREFETCH(memory, page, 1), cudaErrorInvalidDevice);
  REFUSED(PREFETCH(zeroed<int>(1), 4, 0), cudaErrorInvalidValue);
}

CASE(managed_memory_can_be_attached) {
  int* memory;
  cudaStream_t stream = new_stream();
  CHECK(cudaMallocManaged(&memory, 8, cudaMemAttachHost));
  *memory = 1;
  CHECK(cudaStreamAttachMemAsync(stream, memory));
  append_digit<<<1, 1, 0, stream>>>(memory, 2);
  CHECK(cudaStreamSynchronize(stream));
  EXPECT(*memory, 12);
  REFUSED(cudaStreamAttachMemAsync(stream, memory, 4), cudaErrorInvalidValue);
  // CUDA's reference forbids this, and its runtime allows it.
  CHECK(cudaStreamAttachMemAsync(cudaStreamLegacy, memory));
  CHECK(cudaFree(memory));
  REFUSED(cudaMallocManaged(&memory, 8, 0), cudaErrorInvalidValue);
}

CASE(a_channel_format_is_returned_by_value) {
  cudaChannelFormatDesc format = cudaCreateChannelDesc<float2>();
  EXPECT(format.y, 32);
  EXPECT(format.z, 0);
  EXPECT(format.f, cudaChannelFormatKindFloat);
}
