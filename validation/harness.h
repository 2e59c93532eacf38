// What every benchmark shares: its command line, its output and its clocks.
//
// Each argument names a row by its parameters, as figures.csv does; with none, a program measures a choice of its own.
#pragma once

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <sstream>
#include <string>
#include <type_traits>
#include <vector>

#include "vendor.h"

// A footprint that is meant to miss a cache is this many times its size, and no more.
constexpr size_t MISS_FACTOR = 4;

[[noreturn]] inline void fail(const std::string& message) {
  fprintf(stderr, "%s\n", message.c_str());
  exit(2);
}

inline void check(cudaError_t status) {
  if (status != cudaSuccess) fail(cudaGetErrorString(status));
}

inline int attribute(cudaDeviceAttr which) {
  int value;
  check(cudaDeviceGetAttribute(&value, which, 0));
  return value;
}

inline int sm_count() { return attribute(cudaDevAttrMultiProcessorCount); }
inline size_t l2_bytes() { return attribute(cudaDevAttrL2CacheSize); }
// The cache behind L2, of which HIP tells nothing: the largest Infinity Cache of a Radeon card, or CDNA 3's.
inline size_t outer_cache_bytes() {
  int version = 10 * attribute(cudaDevAttrComputeCapabilityMajor) + attribute(cudaDevAttrComputeCapabilityMinor);
  return size_t(!IS_AMD || version < 94 ? 0 : version < 100 ? 256 : 128) << 20;
}
inline size_t last_cache_bytes() { return std::max(l2_bytes(), outer_cache_bytes()); }
inline double clock_hertz() { return 1e3 * attribute(cudaDevAttrClockRate); }

// What HIP calls a multiprocessor of RDNA, whose waves are of 32, is a work-group processor.
inline int compute_units_per_sm() { return IS_AMD && attribute(cudaDevAttrWarpSize) == 32 ? 2 : 1; }

// In one SM.
template <class Kernel> int resident_blocks(Kernel kernel, int threads, int shared_bytes = 0) {
  int blocks;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads, shared_bytes));
  return blocks;
}

template <class Kernel> void prefer_carveout(Kernel kernel, int percent) {
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributePreferredSharedMemoryCarveout, percent));
}

// Parameters such as `kernel=triad;block=32` or `L1 load 4B;1024 thr;ILP 8`.
struct Row {
  std::string text;

  [[noreturn]] void refuse() const { fail("no such row: " + text); }

  bool has(const std::string& words) const { return text.find(words) != std::string::npos; }

  // What lies between `prefix` and `suffix` in the first part that has both.
  std::string word(const std::string& prefix, const std::string& suffix = "") const {
    std::istringstream parts(text);
    for (std::string part; getline(parts, part, ';');) {
      size_t ends = prefix.size() + suffix.size();
      if (part.size() > ends && part.find(prefix) == 0 && part.substr(part.size() - suffix.size()) == suffix)
        return part.substr(prefix.size(), part.size() - ends);
    }
    refuse();
  }

  double number(const std::string& prefix, const std::string& suffix = "") const {
    std::string digits = word(prefix, suffix);
    char* end;
    double value = strtod(digits.c_str(), &end);
    if (end == digits.c_str() || value < 0) refuse();
    return value;
  }
};

struct Figure {
  double value;
  const char* unit;
};

// For arrays so large that a simulation could not afford to fill them, where no time depends on the values.
enum Contents { ZEROED, ANY };

// Device memory.
template <class T> class Buffer {
  T* data;

 public:
  const size_t count;

  explicit Buffer(size_t count, Contents contents = ZEROED) : count(count) {
    check(cudaMalloc(&data, count * sizeof(T)));
    if (contents == ZEROED) clear();
  }
  Buffer(const Buffer&) = delete;
  ~Buffer() { cudaFree(data); }

  operator T*() const { return data; }

  void clear() { check(cudaMemset(data, 0, count * sizeof(T))); }

  void upload(const std::vector<T>& values) {
    check(cudaMemcpy(data, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  }

  // After the launches so far, whose errors it reports.
  std::vector<T> download() const {
    std::vector<T> values(count);
    check(cudaGetLastError());
    check(cudaMemcpy(values.data(), data, count * sizeof(T), cudaMemcpyDeviceToHost));
    return values;
  }
};

class Events {
  std::vector<cudaEvent_t> events;

 public:
  explicit Events(int count) : events(count) {
    for (cudaEvent_t& event : events) check(cudaEventCreate(&event));
  }
  Events(const Events&) = delete;
  ~Events() {
    for (cudaEvent_t event : events) cudaEventDestroy(event);
  }

  void record(int index, cudaStream_t stream = 0) { check(cudaEventRecord(events[index], stream)); }

  // Until the next event. It reports the errors of the launches so far.
  double seconds_after(int index) const {
    float milliseconds;
    check(cudaGetLastError());
    check(cudaEventSynchronize(events[index + 1]));
    check(cudaEventElapsedTime(&milliseconds, events[index], events[index + 1]));
    return 1e-3 * milliseconds;
  }
};

static __global__ void idle(long long cycles) {
  for (long long start = clock64(); clock64() - start < cycles;) {}
}

// The time of what `launch` queues, less that of an empty launch. The published runs are so long that their launch
// does not count, and a scaled-down one would otherwise be charged for it.
template <class Launch> double seconds_of(Launch launch) {
  Events events(3);
  // It keeps the GPU busy until all is queued, so that the host's pace is not timed.
  idle<<<1, 1>>>(100000);
  events.record(0);
  idle<<<1, 1>>>(0);
  events.record(1);
  launch();
  events.record(2);
  return events.seconds_after(1) - events.seconds_after(0);
}

// The cycles that a block takes for `work`, between barriers. An untimed pass first warms the caches.
template <class Work> __device__ void time_block(long long* cycles, Work work) {
  long long start = 0;
#pragma unroll 1
  for (int pass = 0; pass < 2; pass++) {
    __syncthreads();
    start = clock64();
    work();
  }
  __syncthreads();
  if (threadIdx.x == 0 && threadIdx.y == 0) cycles[blockIdx.x] = clock64() - start;
}

// Calls `step` with each number below `count`, in unrolled groups of `most` and then of fewer, as if `count` were a constant.
template <class Step> __device__ void unrolled(std::integral_constant<int, 0>, int, Step, int) {}
template <int most, class Step> __device__ void unrolled(std::integral_constant<int, most>, int count, Step step, int first = 0) {
#pragma unroll 1
  for (; first + most <= count; first += most) {
#pragma unroll
    for (int next = 0; next < most; next++) step(first + next);
  }
  unrolled(std::integral_constant<int, most / 2>{}, count, step, first);
}

inline double slowest(const Buffer<long long>& cycles) {
  std::vector<long long> each = cycles.download();
  return *std::max_element(each.begin(), each.end());
}

// Every way to follow one of `heads` with one of `tails`.
inline std::vector<std::string> product(const std::vector<std::string>& heads, const std::vector<std::string>& tails) {
  std::vector<std::string> rows;
  for (auto& head : heads)
    for (auto& tail : tails) rows.push_back(head + tail);
  return rows;
}

// The whole of a benchmark's `main`. It prints what `scripts/validate --figures` reads.
template <class Measure>
int print_rows(const char* benchmark, int argc, char** argv, std::vector<std::string> rows, Measure measure) {
  if (argc > 1) rows.assign(argv + 1, argv + argc);
  cudaDeviceProp gpu;
  check(cudaGetDeviceProperties(&gpu, 0));
  puts("gpu,clock_mhz,benchmark,parameters,value,unit,source");
  for (auto& row : rows) {
    Figure figure = measure(Row{row});
    printf("\"%s\",%d,%s,%s,%.6g,%s,validation/%s.cu\n", gpu.name, attribute(cudaDevAttrClockRate) / 1000, benchmark,
           row.c_str(), figure.value, figure.unit, benchmark);
  }
  return 0;
}
