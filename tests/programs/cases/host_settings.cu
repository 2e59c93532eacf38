// What the host program does to its own process must not reach its kernels.
#include <sys/resource.h>

#include <cfenv>

#include "case.h"

__global__ void add_tiny(float* v) { v[0] += v[1]; }
CASE(the_hosts_rounding_mode_stays_on_the_host) {
  std::fesetround(FE_UPWARD);
  EXPECT(on_block<float>(add_tiny, 1, {1, 0x1p-40f})[0] == 1, true);
  EXPECT(std::fegetround(), FE_UPWARD);
}

constexpr size_t GIB = size_t(1) << 30;

__global__ void mark(u32* v, size_t stride) { v[(blockIdx.x * blockDim.x + threadIdx.x) * stride] += threadIdx.x + 1; }
CASE(most_of_the_cards_memory_fits_on_a_small_host) {
  u32* v;
  CHECK(cudaMalloc(&v, 64 * GIB));
  CHECK(cudaMemset(v, 0, 64 * GIB));
  size_t stride = 64 * GIB / sizeof(u32) / 4096;
  timed([&] { mark<<<16, 256>>>(v, stride); });
  EXPECT(download(v + 4095 * stride, 1)[0], 256);
  rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  EXPECT(usage.ru_maxrss < 200 * 1024, true);
}
