// Tensor memory's instructions, for blocks of 128 threads.
#pragma once
#include "../bugs/bugs.h"

#define PTX(...) asm volatile(__VA_ARGS__ : "memory")

__device__ inline u32 shared_address(const void* at) { return __cvta_generic_to_shared(at); }

struct Barrier {
  u64 state;

  __device__ void init() { PTX("mbarrier.init.shared.b64 [%0], 1;" ::"r"(shared_address(this))); }
  __device__ void expect(u32 bytes) {
    PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(this)), "r"(bytes));
  }
  // It is arrived at when this thread's products and copies are done.
  __device__ void commit() {
    PTX("tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%0];" ::"r"(shared_address(this)));
  }
  __device__ void wait(u32 phase = 0) {
    PTX("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again; }" ::"r"(shared_address(this)), "r"(phase));
    PTX("tcgen05.fence::after_thread_sync;" ::);
  }
};

__device__ inline void meet() {
  PTX("fence.proxy.async; tcgen05.fence::before_thread_sync; bar.sync 0; tcgen05.fence::after_thread_sync;" ::);
}

#define ALLOCATE(name, columns)                                                                                 \
  __shared__ u32 name;                                                                                          \
  if (threadIdx.x < 32)                                                                                         \
    PTX("tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%0], %1;" ::"r"(shared_address(&name)), "r"(columns)); \
  meet()
#define FREE(address, columns) \
  meet();                      \
  if (threadIdx.x < 32) PTX("tcgen05.dealloc.cta_group::1.sync.aligned.b32 %0, %1;" ::"r"(address), "r"(columns))
// Each thread has one lane.
#define OWN_LANES(address) ((address) + (threadIdx.x / 32 * 32 << 16))
#define STORE(address, word) PTX("tcgen05.st.sync.aligned.32x32b.x1.b32 [%0], {%1}; tcgen05.wait::st.sync.aligned;" ::"r"(address), "r"(word))
#define LOAD(word, address) PTX("tcgen05.ld.sync.aligned.32x32b.x1.b32 {%0}, [%1]; tcgen05.wait::ld.sync.aligned;" : "=r"(word) : "r"(address))

// Rows of 32 bytes with no swizzle: tiles of 8 rows by 16 bytes, side by side and then one below the other.
template <class T, int ROWS> struct alignas(128) Operand {
  static constexpr int LINE = 16 / sizeof(T), DEPTH = 2 * LINE;
  T tiles[ROWS / 8][2][8][LINE];

  __device__ T& at(int row, int k) { return tiles[row / 8][k / LINE][row % 8][k % LINE]; }
  template <class Value> __device__ void fill(Value value) {
    for (int i = threadIdx.x; i < ROWS * DEPTH; i += blockDim.x) at(i / DEPTH, i % DEPTH) = value(i / DEPTH, i % DEPTH);
  }
  __device__ u64 descriptor() { return (shared_address(this) & 0x3ffff) >> 4 | 128 / 16 << 16 | 256ull / 16 << 32 | 1ull << 46; }
};

constexpr __host__ __device__ u32 shape(u32 m, u32 n) { return m >> 4 << 24 | n >> 3 << 17; }
constexpr u32 SUMS_IN_F32 = 1 << 4;

#define MULTIPLY(group, sums, a, b, instruction, adds)                                                               \
  PTX("{ .reg .pred p; setp.ne.u32 p, %4, 0; tcgen05.mma.cta_group::" #group ".kind::f16 [%0], %1, %2, %3, p; }" ::"r"(sums), \
      "l"(a.descriptor()), "l"(b.descriptor()), "r"(instruction), "r"(u32(adds)))
