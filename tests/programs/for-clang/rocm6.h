// What HIP 5's headers call, and ROCm 6's device libraries and today's LLVM no longer have.
#include <hip/hip_runtime.h>

#define atomicInc(address, limit) __builtin_amdgcn_atomic_inc32(address, limit, __ATOMIC_RELAXED, "agent")
#define atomicDec(address, limit) __builtin_amdgcn_atomic_dec32(address, limit, __ATOMIC_RELAXED, "agent")

extern "C" __device__ __attribute__((always_inline)) void __atomic_work_item_fence(__cl_mem_fence_flags, __memory_order,
                                                                                  __memory_scope scope) {
  if (scope == __memory_scope_work_group) {
    __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
  } else {
    __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "");
  }
}
