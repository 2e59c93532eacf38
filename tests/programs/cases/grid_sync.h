// A cooperative launch, for CUDA and for HIP.
#pragma once
#include <numeric>

#include "runtime.h"

namespace cg = cooperative_groups;

std::vector<int> counting(int count) {
  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), 1);
  return values;
}

__global__ void rotate_over_grid(int* data) {
  auto grid = cg::this_grid();
  for (int round = 0; round < 3; round++) {
    int value = data[(grid.thread_rank() + 100) % grid.size()];
    grid.sync();
    data[grid.thread_rank()] = value;
    grid.sync();
  }
}
CASE(grid_sync) {
  int blocks = size_or(300, 20), *data = upload(counting(blocks * 64));
  void* arguments[] = {&data};
  CHECK(cudaLaunchCooperativeKernel(rotate_over_grid, blocks, 64, arguments));
  auto got = download(data, blocks * 64);
  for (int at = 0; at < blocks * 64; at++) EXPECT(got[at], (at + 300) % (blocks * 64) + 1);
  REFUSED(cudaLaunchCooperativeKernel(rotate_over_grid, 100000, 64, arguments), cudaErrorCooperativeLaunchTooLarge);
}
