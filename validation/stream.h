// Streaming bandwidth against occupancy: one element for each thread, so blocks come and go all the time.
#pragma once

#include "harness.h"

enum Operation { INIT, READ, SCALE, TRIAD, TRIAD_OF_TWO, FIVE_POINT };

// Small, so that a little unused shared memory keeps further blocks out.
constexpr int CARVEOUT_PERCENT = 5;
constexpr int SHARED_STEP_BYTES = 256;
constexpr int WGP_LDS_BYTES = 128 << 10;
constexpr int HALO = 2;

// `touch` is never set: it keeps the shared memory alive. That is dynamic unless it has a size here.
template <Operation operation, int static_doubles>
__global__ void stream(double* __restrict__ a, const double* __restrict__ b, const double* __restrict__ c,
                       const double* __restrict__ d, int count, bool touch) {
  extern __shared__ double dynamic_unused[];
  __shared__ double static_unused[static_doubles ? static_doubles : 1];
  double* unused = static_doubles ? static_unused : dynamic_unused;
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  if (operation == FIVE_POINT && (i < HALO || i >= count - HALO)) return;
  if (touch) unused[threadIdx.x] = b[threadIdx.x];
  if (operation == INIT) a[i] = 0.5;
  if (operation == READ && b[i] == -1.0) a[i] = 0.5;
  if (operation == SCALE) a[i] = 1.5 * b[i];
  if (operation == TRIAD) a[i] = b[i] * c[i] + d[i];
  if (operation == TRIAD_OF_TWO) a[i] = b[i] * 1.5 + c[i];
  if (operation == FIVE_POINT) a[i] = 0.1 * (b[i - 2] + b[i + 2]) + 0.2 * (b[i - 1] + b[i + 1]) + 0.4 * b[i];
  if (touch) a[i] = unused[i];
}

template <Operation operation, int static_doubles> Figure stream_bandwidth(const Row& row, int streams) {
  auto kernel = stream<operation, static_doubles>;
  int threads = row.number("block="), wanted_blocks = row.number("blocks_per_sm=") * compute_units_per_sm();
  int blocks, shared_bytes = 0;
  prefer_carveout(kernel, CARVEOUT_PERCENT);
  // HIP's occupancy call counts the LDS of one compute unit, and a work-group processor has that of two.
  auto resident = [&] {
    if (compute_units_per_sm() == 1) return resident_blocks(kernel, threads, shared_bytes);
    return std::min(resident_blocks(kernel, threads), WGP_LDS_BYTES / std::max(shared_bytes, 1));
  };
  while ((blocks = resident()) > wanted_blocks) shared_bytes += SHARED_STEP_BYTES;
  if (blocks != wanted_blocks) fail("an SM cannot hold just that many blocks: " + row.text);

  // A launch over as much as the caches hold comes first, and leaves them as the last of many launches would.
  // It takes the start of the arrays, since their end is still in L2, and dirty from the fill.
  auto elements = [&](size_t bytes) { return bytes / sizeof(double) / streams / 1024 * 1024; };
  size_t cached_bytes = l2_bytes() + outer_cache_bytes() + outer_cache_bytes() / 8;
  // CDNA's L2 is so small beside its bandwidth that a few times its size would time little but the launch.
  size_t unit_bytes = attribute(cudaDevAttrWarpSize) == 64 ? size_t(sm_count()) << 17 : l2_bytes();
  int warm_count = elements(cached_bytes), count = MISS_FACTOR * elements(unit_bytes);
  size_t array = count + warm_count;
  Buffer<double> memory(streams * array);
  // An outer cache could keep nearly all of the arrays from their fill, so another fill displaces them.
  if (outer_cache_bytes() > 0) Buffer<char> displacing(cached_bytes);
  auto launch = [&](int first, int count) {
    auto start = [&](int index) { return memory + std::min(index, streams - 1) * array + first; };
    // With one stream, the array that the kernel leaves alone is the other's too.
    kernel<<<count / threads + 1, threads, shared_bytes>>>(start(0), start(1), start(2), start(3), count, false);
  };
  launch(0, warm_count);
  return {1e-9 * streams * count * sizeof(double) / seconds_of([&] { launch(warm_count, count); }), "GB/s"};
}

template <Operation triad, int static_doubles> Figure measure_stream(Row row) {
  std::string kernel = row.word("kernel=");
  if (kernel == "init") return stream_bandwidth<INIT, static_doubles>(row, 1);
  if (kernel == "read") return stream_bandwidth<READ, static_doubles>(row, 1);
  if (kernel == "scale") return stream_bandwidth<SCALE, static_doubles>(row, 2);
  if (kernel == "triad") return stream_bandwidth<triad, static_doubles>(row, triad == TRIAD ? 4 : 3);
  if (kernel == "5pt") return stream_bandwidth<FIVE_POINT, static_doubles>(row, 2);
  row.refuse();
}

inline std::vector<std::string> stream_sweep() {
  auto kernels = product({"kernel="}, {"init", "read", "scale", "triad", "5pt"});
  return product(kernels, product({";block=64", ";block=256", ";block=512", ";block=768"}, {";blocks_per_sm=2"}));
}
