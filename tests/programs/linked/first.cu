#include "../cases/case.h"
#include "common.h"

__device__ unsigned total = 5;
static __device__ u32 own = 10;
static __device__ __noinline__ u32 helper() { return printf("first\n"), own; }

__global__ void first(u32* v, u32* slot) {
  v[0] = helper() + next_ticket<100>() + weight + (u32)(100 * sin((double)v[0]));
  v[1] = from_second(Shape(), slot, v[1]);
}

CASE(files_share_and_keep_their_symbols) {
  u32 *v = upload(std::vector<u32>{1, 2, 0, 0}), value = 11;
  CHECK(cudaMemcpyToSymbol(own, &value, sizeof value));
  first<<<1, 1>>>(v, v + 2);
  launch_second(v + 3);
  auto got = download(v, 4);
  EXPECT(got[0], 11 + 100 + 7 + 84);
  EXPECT(got[1], 20 + 101 + 3 + 90);
  EXPECT(got[2], 6);
  EXPECT(got[3], 102 + 6);
}

CASE(fault_in_the_other_file) {
  first<<<1, 1>>>(upload(std::vector<u32>(2)), nullptr);
  EXPECT(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
}
