// Tensor memory's bounds, lifetimes and order, and a NaN from a product. The names mean what bugs.h says.
#include <cuda_fp16.h>

#include "tcgen05.h"

template <bool MENDED> __global__ void store_past_end(u32*) {
  ALLOCATE(columns, 32);
  STORE(OWN_LANES(columns) + (MENDED ? 31 : 32), 1);  // BUG past_the_columns
  FREE(columns, 32);
}
KERNEL_TWINS(out_of_bounds__past_the_columns, clean__last_column, store_past_end, 1, 128)

template <bool MENDED> __global__ void store_to_first_lanes(u32*) {
  ALLOCATE(columns, 32);
  if (threadIdx.x / 32 == (MENDED ? 0 : 1)) STORE(columns, 1);  // BUG lanes_of_another_warp
  FREE(columns, 32);
}
KERNEL_TWINS(out_of_bounds__lanes_of_another_warp, clean__own_lanes, store_to_first_lanes, 1, 128)

__global__ void store_after_free(u32*) {
  ALLOCATE(columns, 32);
  FREE(columns, 32);
  meet();
  if (threadIdx.x < 32) STORE(columns, 1);  // BUG freed_columns
}
CASE(use_after_free__freed_columns) { store_after_free<<<1, 128>>>(nullptr), cudaDeviceSynchronize(); }

__global__ void keep_columns(u32*) {
  ALLOCATE(columns, 32);  // BUG never_freed
}
CASE(leak__never_freed) { keep_columns<<<1, 128>>>(nullptr), cudaDeviceSynchronize(); }

enum Flaw { NONE, NO_WAIT, ADDS, OVERFLOWS };
__global__ void multiply(u32* out, Flaw flaw) {
  __shared__ Operand<half, 128> a;
  __shared__ Operand<half, 16> b;
  __shared__ Barrier done;
  a.fill([](int, int) { return 0; });
  b.fill([=](int, int) { return __ushort_as_half(flaw == OVERFLOWS ? 0x7c00 : 0); });
  if (threadIdx.x == 0) done.init();
  ALLOCATE(sums, 32);
  if (threadIdx.x == 0) {
    MULTIPLY(1, sums, a, b, shape(128, 16) | SUMS_IN_F32, flaw == ADDS);  // BUG sums_loaded_early, BUG sums_never_cleared
    done.commit();
  }
  flaw == NO_WAIT ? meet() : done.wait();
  u32 sum;
  LOAD(sum, OWN_LANES(sums));  // BUG sums_loaded_early
  if (sum != 0) out[threadIdx.x] = sum;
  done.wait();
  FREE(sums, 32);
}
static void multiply_with(Flaw flaw) { multiply<<<1, 128>>>(zeros(128), flaw), cudaDeviceSynchronize(); }
CASE(data_race__sums_loaded_early) { multiply_with(NO_WAIT); }
CASE(uninitialized_read__sums_never_cleared) { multiply_with(ADDS); }
CASE(clean__sums_are_waited_for) { multiply_with(NONE); }
CASE(zero_times_infinity) { multiply_with(OVERFLOWS); }
