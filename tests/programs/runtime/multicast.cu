// Multicast objects and `multimem`, on every device.
#include <cuda.h>
#include <cuda_fp16.h>

#include "../cases/runtime.h"

#define OK(call) EXPECT(call, CUDA_SUCCESS)

constexpr size_t GRANULE = 2 << 20;
// Of the words that the cases use, which lie in the object's second granule.
constexpr size_t FIRST = GRANULE / 4 + 64;

struct Team {
  int devices;
  CUmemGenericAllocationHandle object;
  u32* all;
  std::vector<u32*> copies;

  Team() {
    CHECK(cudaFree(nullptr));
    CHECK(cudaGetDeviceCount(&devices));
    CUmulticastObjectProp properties{unsigned(devices), 2 * GRANULE};
    OK(cuMulticastCreate(&object, &properties));
    for (int device = 0; device < devices; device++) OK(cuMulticastAddDevice(object, device));
    for (int device = 0; device < devices; device++) {
      CUmemAllocationProp own{CU_MEM_ALLOCATION_TYPE_PINNED, {}, {CU_MEM_LOCATION_TYPE_DEVICE, device}};
      CUmemGenericAllocationHandle memory;
      OK(cuMemCreate(&memory, 2 * GRANULE, &own, 0));
      copies.push_back(mapped(memory) + FIRST);
      OK(device ? cuMulticastBindMem(object, 0, memory, 0, 2 * GRANULE, 0)
                : cuMulticastBindAddr(object, 0, CUdeviceptr(copies[0] - FIRST), 2 * GRANULE, 0));
      OK(cuMemRelease(memory));
    }
    all = mapped(object) + FIRST;
  }

  static u32* mapped(CUmemGenericAllocationHandle memory) {
    CUdeviceptr at;
    CUmemAccessDesc access{{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    OK(cuMemAddressReserve(&at, 2 * GRANULE, 0, 0, 0));
    OK(cuMemMap(at, 2 * GRANULE, 0, memory, 0));
    OK(cuMemSetAccess(at, 2 * GRANULE, &access, 1));
    return (u32*)at;
  }

  void fill(int device, std::vector<u32> words) {
    CHECK(cudaMemcpy(copies[device], words.data(), 4 * words.size(), cudaMemcpyHostToDevice));
  }
};

__global__ void store_and_add(u32* all) {
  __shared__ __align__(16) u32 words[4];
  u32 lane = threadIdx.x;
  asm volatile("multimem.st.relaxed.sys.global.u32 [%0], %1;" ::"l"(all + lane), "r"(10 * lane) : "memory");
  asm volatile("{ .reg .pred p; setp.lt.u32 p, %1, 2; @p multimem.red.global.add.u32 [%0], 7; }" ::"l"(all + lane), "r"(lane) : "memory");
  words[lane] = 100 + lane;
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
  if (lane != 0) return;
  asm volatile("multimem.cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 16;"
               "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::"l"(all + 4), "r"(u32(__cvta_generic_to_shared(words))) : "memory");
}
CASE(stores_and_reductions_reach_every_copy) {
  Team team;
  store_and_add<<<1, 4>>>(team.all);
  for (u32* copy : team.copies) EXPECT(download(copy, 8) == std::vector<u32>({7, 17, 20, 30, 100, 101, 102, 103}), true);
  team.fill(1, {0});
  OK(cuMulticastUnbind(team.object, 1, 0, 2 * GRANULE));
  store_and_add<<<1, 4>>>(team.all);
  EXPECT(download(team.copies[1], 1)[0], 0);
  OK(cuMemUnmap(CUdeviceptr(team.all - FIRST), 2 * GRANULE));
  OK(cuMemRelease(team.object));
}

__global__ void reduce(u32* all, u32* out) {
  asm("multimem.ld_reduce.global.add.v2.f32 {%0, %1}, [%2];" : "=r"(out[0]), "=r"(out[1]) : "l"(all));
  asm("multimem.ld_reduce.global.min.s32 %0, [%1];" : "=r"(out[2]) : "l"(all + 2));
  asm("multimem.ld_reduce.global.add.f16x2 %0, [%1];" : "=r"(out[3]) : "l"(all + 3));
  asm("multimem.ld_reduce.global.add.acc::f32.f16x2 %0, [%1];" : "=r"(out[4]) : "l"(all + 3));
  asm("multimem.ld_reduce.global.add.u64 %0, [%1];" : "=l"(*(u64*)(out + 6)) : "l"(all + 4));
}
CASE(loads_reduce_over_the_copies) {
  Team team;
  // 1, 2 and 4 as singles. As halves: 2048, 1 and 1, beside 1, 2 and 4.
  team.fill(0, {0x3f800000, 0x40000000, 5, 0x3c006800, 0xffffffff, 0});
  team.fill(1, {0x40000000, 0x40000000, u32(-3), 0x40003c00, 2, 0});
  team.fill(2, {0x40800000, 0x40800000, 1, 0x44003c00, 0, 4});
  u32* out = zeroed<u32>(8);
  reduce<<<1, 1>>>(team.all, out);
  EXPECT(download(out, 8) == std::vector<u32>({0x40e00000, 0x41000000, u32(-3), 0x47006800, 0x47006801, 0, 1, 5}), true);
}
