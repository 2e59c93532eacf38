// Pools, virtual memory, permissions, guard gaps and small atomics, on two devices. A case whose name starts with `stray`
// ends in a kernel's fault. With CHECKED set, the frees that `check` rightly calls errors are left out.
#include <cuda.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <cuda/atomic>

#include "pools.h"
#include "virtual_memory.h"

// ---- Peers, processes and pointers

CASE(stray_store_to_a_peer_that_was_reset) {
  CHECK(cudaDeviceEnablePeerAccess(1, 0));
  CHECK(cudaSetDevice(1));
  CHECK(cudaDeviceReset());
  int* remote = zeroed<int>(1);
  CHECK(cudaSetDevice(0));
  REFUSED(cudaDeviceDisablePeerAccess(1), cudaErrorPeerAccessNotEnabled);
  cudaPointerAttributes found;
  CHECK(cudaPointerGetAttributes(&found, remote));
  EXPECT(found.devicePointer, nullptr);
  expect_store_to_fault(remote);
}

CASE(a_free_waits_for_other_devices_that_can_access_the_memory) {
  int* memory = pinned<int>(1);
  CHECK(cudaSetDevice(1));
  Gate gate(0);
  store<<<1, 1>>>(memory, 1);
  CHECK(cudaSetDevice(0));
  EXPECT(gate.is_waited_for([&] { CHECK(cudaFreeHost(memory)); }), true);
}

CASE(an_ipc_handle_counts_its_openings) {
  int ends[2], status, *first, *second;
  cudaIpcMemHandle_t handle;
  auto open = [&](int** to) { return cudaIpcOpenMemHandle((void**)to, handle, cudaIpcMemLazyEnablePeerAccess); };
  EXPECT(pipe(ends), 0);
  if (fork() == 0) {
    EXPECT(read(ends[0], &handle, sizeof handle), sizeof handle);
    CHECK(cudaSetDevice(1));
    REFUSED(cudaIpcOpenMemHandle((void**)&first, handle, 0), cudaErrorPeerAccessNotEnabled);
    CHECK(open(&first));
    EXPECT(attribute(first, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL), 0);
    CHECK(open(&second));
    EXPECT(first, second);
    CHECK(cudaIpcCloseMemHandle(first));
    EXPECT(read_by_kernel(first), 7);
    CHECK(cudaIpcCloseMemHandle(first));
    REFUSED(cudaIpcCloseMemHandle(first), cudaErrorInvalidValue);
    exit(mismatches);
  }
  int* memory = upload<int>({7});
  u64 id = attribute(memory, CU_POINTER_ATTRIBUTE_BUFFER_ID);
  CHECK(cudaIpcGetMemHandle(&handle, memory));
  EXPECT(attribute(memory, CU_POINTER_ATTRIBUTE_BUFFER_ID), id);
  REFUSED(open(&first), cudaErrorDeviceUninitialized);
  REFUSED(cudaIpcCloseMemHandle(memory), cudaErrorInvalidValue);
  EXPECT(write(ends[1], &handle, sizeof handle), sizeof handle);
  wait(&status);
  EXPECT(status, 0);
}

CASE(a_pointer_can_make_its_fills_wait) {
  int *marked = zeroed<int>(2), *other = zeroed<int>(1), yes = 1;
  OK(cuPointerSetAttribute(&yes, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, (CUdeviceptr)(marked + 1)));
  EXPECT(attribute(marked, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS), 1);
  Gate gate(0);
  CHECK(cudaMemset(other, 0, 4));
  EXPECT(gate.is_waited_for([&] { CHECK(cudaMemset(marked, 0, 4)); }), true);
}

// ---- Host memory

CASE(stray_store_to_memory_registered_read_only) {
  int* page = (int*)mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  *page = 8;
  mprotect(page, 4096, PROT_READ);
  CHECK(cudaHostRegister(page, 4096, cudaHostRegisterReadOnly));
  EXPECT(read_by_kernel(page), 8);
  int* device = zeroed<int>(1);
  CHECK(cudaMemcpy(device, page, 4, cudaMemcpyDefault));
  REFUSED(cudaMemcpy(page, device, 4, cudaMemcpyDefault), cudaErrorInvalidValue);
  expect_store_to_fault(page);
}

static int* managed(size_t bytes) {
  int* memory;
  CHECK(cudaMallocManaged(&memory, bytes));
  return memory;
}
CASE(stray_store_after_managed_memory) {
  std::vector<int*> all;
  for (int i = 0; i < 16; i++) all.push_back(managed(1024));
  expect_store_to_fault(all[8] + 512);
}
CASE(stray_store_before_pinned_memory) {
  std::vector<int*> all;
  for (int i = 0; i < 16; i++) all.push_back(pinned<int>(256));
  expect_store_to_fault(all[8] - 256);
}
CASE(stray_store_to_freed_pinned_memory) {
  int *gone = pinned<int>(256), word;
  CHECK(cudaFreeHost(gone));
  pinned<int>(256);
  REFUSED(cudaMemcpy(&word, gone, 4, cudaMemcpyDefault), cudaErrorInvalidValue);
  expect_store_to_fault(gone);
}

static size_t mapping_count() {
  FILE* maps = fopen("/proc/self/maps", "r");
  size_t lines = 0;
  for (int letter; (letter = fgetc(maps)) != EOF;) lines += letter == '\n';
  fclose(maps);
  return lines;
}
// More than get a wide gap, so the last ones share pages.
CASE(small_host_allocations_share_mappings) {
  std::vector<int*> all(20000);
  managed(4);
  size_t before = mapping_count();
  for (int*& memory : all) memory = managed(4);
  for (size_t i = 18000; i < all.size(); i++) *all[i] = i;
  for (size_t i = 0; i < all.size(); i += 2) CHECK(cudaFree(all[i]));
  for (size_t i = 18001; i < all.size(); i += 2) EXPECT(*all[i], i);
  // `check` protects the first 8,192 that have not been written.
  EXPECT(mapping_count() < before + (getenv("CHECKED") ? 8300 : 100), true);
}

// ---- Atomics on less than a word

template <class T> __device__ void count_threads(T& counter) {
  cuda::atomic_ref<T, cuda::thread_scope_device> atomic(counter);
  if (threadIdx.x == 0) atomic.store(0);
  __syncthreads();
  atomic.fetch_add(1);
  __syncthreads();
}
template <class T> __global__ void count_at(T* counter) { count_threads(*counter); }
template <class T> static void expect_count_at(void* counter) {
  count_at<<<1, 40>>>((T*)counter);
  EXPECT(value_at((T*)counter), 40);
}
__device__ char device_byte;
__managed__ short managed_half;

CASE(a_small_atomic_works_on_the_last_word) {
  char* memory;
  CHECK(cudaMalloc(&memory, 7));
  expect_count_at<char>(memory + 6);
  expect_count_at<char>(pinned<char>(1));
  expect_count_at<short>(managed(2));
  CHECK(cudaGetSymbolAddress((void**)&memory, device_byte));
  expect_count_at<char>(memory);
  expect_count_at<short>(&managed_half);

  alignas(4) static char word[] = {1, 2, 3, 4};
  CHECK(cudaHostRegister(word + 1, 2, 0));
  expect_count_at<char>(word + 2);
  EXPECT(*(u32*)word, 0x04280201);
}

__global__ void count_in_shared(int* out) {
  __shared__ char alone;
  extern __shared__ __align__(16) char last[];
  count_threads(alone), count_threads(last[4]);
  if (threadIdx.x == 0) *out = alone + last[4];
}
CASE(a_small_atomic_works_in_shared_memory) {
  int* out = zeroed<int>(1);
  count_in_shared<<<1, 40, 5>>>(out);
  EXPECT(value_at(out), 80);
}

__global__ void add_to_word(u32* word, u32 value) { atomicAdd(word, value); }
CASE(stray_store_by_a_carry_out_of_the_last_byte) {
  u32* byte = (u32*)zeroed<char>(1);
  add_to_word<<<1, 255>>>(byte, 1);
  EXPECT(value_at((unsigned char*)byte), 255);
  add_to_word<<<1, 1>>>(byte, 1);
  EXPECT(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
}
