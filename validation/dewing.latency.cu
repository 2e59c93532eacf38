// One thread follows indices, one to a line, so each hop also computes an address.
#include "chase.h"

__global__ void follow_indices(const int* next, int warm_hops, long long* cycles, int* last) {
  int index = 0, hops = warm_hops;
  time_block(cycles, [&] {
    for (int hop = 0; hop < hops; hop++) index = next[index];
    hops = TIMED_HOPS;
  });
  *last = index;
}

Figure measure(Row row) {
  size_t most_bytes = MISS_FACTOR * l2_bytes(), bytes = std::min<double>(1024 * row.number("footprint_KiB="), most_bytes);
  std::vector<size_t> order = shuffled(bytes / LINE_BYTES);
  std::vector<int> links(order.size() * LINE_BYTES / sizeof(int));
  for (size_t i = 0; i < order.size(); i++)
    links[order[i] * LINE_BYTES / sizeof(int)] = order[(i + 1) % order.size()] * LINE_BYTES / sizeof(int);
  Buffer<int> next(links.size()), last(1);
  Buffer<long long> cycles(1);
  next.upload(links);
  follow_indices<<<1, 1>>>(next, std::min(2 * order.size(), most_bytes / LINE_BYTES), cycles, last);
  return {double(cycles.download()[0]) / TIMED_HOPS, "cycles/load"};
}

int main(int argc, char** argv) { return print_rows("dewing.latency", argc, argv, footprint_sweep(), measure); }
