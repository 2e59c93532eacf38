// What the cases of memory on two devices share.
#pragma once
#include <unistd.h>

#include "../cases/runtime.h"

#define OK(call) EXPECT(call, CUDA_SUCCESS)

constexpr size_t MIB = 1 << 20, GRANULE = 2 * MIB;

__global__ void fetch(int* to, const int* from) { *to = *from; }

static int read_by_kernel(const void* from) {
  int* to = zeroed<int>(1);
  fetch<<<1, 1>>>(to, (const int*)from);
  return value_at(to);
}
static void expect_store_to_fault(void* to) {
  CHECK(cudaDeviceSynchronize());
  store<<<1, 1>>>((int*)to, 1);
  EXPECT(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
}
static size_t free_bytes() {
  size_t free;
  CHECK(cudaMemGetInfo(&free, nullptr));
  return free;
}
template <class Pointer> static u64 attribute(Pointer pointer, CUpointer_attribute what) {
  u64 value = 0;
  OK(cuPointerGetAttribute(&value, what, (CUdeviceptr)pointer));
  return value;
}
