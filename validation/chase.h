// Load latency, from following pointers around a random cycle.
#pragma once

#include <numeric>
#include <random>

#include "harness.h"

using Pointer = unsigned long long;

enum Caching { PLAIN, THROUGH_L1, PAST_L1 };

constexpr int CHASE_UNROLL = 32;
constexpr int TIMED_HOPS = 8192;
constexpr size_t LINE_BYTES = 128;

template <Caching caching> __device__ Pointer follow(Pointer node) {
#ifdef __HIP__
  static_assert(caching == PLAIN, "the other kinds are PTX's");
  // Left to itself, the compiler would use the scalar cache for an address that is the same in all lanes.
  asm volatile("global_load_dwordx2 %0, %1, off\n s_waitcnt vmcnt(0)" : "=&v"(node) : "v"(node));
#else
  if (caching == PLAIN) asm volatile("ld.global.u64 %0, [%0];" : "+l"(node));
  if (caching == THROUGH_L1) asm volatile("ld.global.ca.u64 %0, [%0];" : "+l"(node));
  if (caching == PAST_L1) asm volatile("ld.global.cg.u64 %0, [%0];" : "+l"(node));
#endif
  return node;
}

template <Caching caching> __global__ void chase(Pointer node, size_t warm_hops, long long* cycles, Pointer* last) {
  size_t hops = warm_hops;
  time_block(cycles, [&] {
#pragma unroll 1
    for (size_t done = 0; done < hops; done += CHASE_UNROLL) {
#pragma unroll
      for (int hop = 0; hop < CHASE_UNROLL; hop++) node = follow<caching>(node);
    }
    hops = TIMED_HOPS;
  });
  *last = node;
}

// Not by std::shuffle, whose order differs between libraries.
inline std::vector<size_t> shuffled(size_t count) {
  std::vector<size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::mt19937_64 random(1);
  for (size_t i = count - 1; i > 0; i--) std::swap(order[i], order[random() % (i + 1)]);
  return order;
}

// One cycle through nodes that are `spacing` bytes apart, in random order.
struct Cycle {
  const size_t nodes;
  Buffer<Pointer> words;

  Cycle(size_t bytes, size_t spacing)
      : nodes(std::max<size_t>(bytes / spacing, 1)), words(nodes * spacing / sizeof(Pointer)) {
    std::vector<size_t> order = shuffled(nodes);
    std::vector<Pointer> links(words.count);
    for (size_t i = 0; i < nodes; i++)
      links[order[i] * spacing / sizeof(Pointer)] = first() + order[(i + 1) % nodes] * spacing;
    words.upload(links);
  }

  Pointer first() const { return Pointer(static_cast<Pointer*>(words)); }
};

// All threads follow the same pointers, with the largest L1.
template <Caching caching> Figure chase_latency(double footprint_bytes, size_t spacing = LINE_BYTES, int threads = 1) {
  size_t most_bytes = MISS_FACTOR * last_cache_bytes();
  Cycle cycle(size_t(std::min<double>(footprint_bytes, most_bytes)), spacing);
  // The first lap displaces what the copy left in L2, and the second settles each level behind the one before it.
  size_t warm_hops = std::min(2 * cycle.nodes, most_bytes / spacing);
  Buffer<long long> cycles(1);
  Buffer<Pointer> last(1);
  prefer_carveout(chase<caching>, cudaSharedmemCarveoutMaxL1);
  chase<caching><<<1, threads>>>(cycle.first(), warm_hops, cycles, last);
  return {double(cycles.download()[0]) / TIMED_HOPS, "cycles/load"};
}

static __global__ void read_all(const uint4* words, size_t count, unsigned* sink) {
  size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
  if (i >= count) return;
  uint4 word = words[i];
  if (word.x | word.y | word.z | word.w) *sink = 1;
}

// Leaves L2 with nothing that a chase will touch, and no dirty line.
inline void flush_l2() {
  Buffer<uint4> filler(2 * l2_bytes() / sizeof(uint4));
  Buffer<unsigned> sink(1);
  read_all<<<filler.count / 1024 + 1, 1024>>>(filler, filler.count, sink);
  check(cudaDeviceSynchronize());
}

inline std::vector<std::string> footprint_sweep() {
  return product({"footprint_KiB="}, {"4", "64", "128", "192", "256", "1024", "4096", "16384", "32768", "65536", "1048576"});
}
