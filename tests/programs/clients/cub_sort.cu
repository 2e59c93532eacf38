// CUB's radix sort of 32-bit keys against the host's sort. The argument is the number of keys.
#include <algorithm>
#include <cub/device/device_radix_sort.cuh>

#include "../workloads/common.h"

int main(int argc, char** argv) {
  std::vector<uint32_t> keys(size_arg(argc, argv, 100000));
  for (auto& key : keys) key = next_random();
  uint32_t *in = upload(keys), *out = upload(keys);
  void* scratch = nullptr;
  size_t bytes;
  auto sort = [&] { CHECK(cub::DeviceRadixSort::SortKeys(scratch, bytes, in, out, keys.size())); };
  sort();
  CHECK(cudaMalloc(&scratch, bytes));
  double seconds = timed(sort);
  std::sort(keys.begin(), keys.end());
  return verdict(download(out, keys.size()) != keys, seconds);
}
