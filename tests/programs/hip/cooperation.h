// What a cooperative launch tells its kernel, and a grid's barrier without one.

__global__ void tell_validity(int* out) { *out = 10 + cg::this_grid().is_valid() + 2 * __ockl_multi_grid_is_valid(); }
CASE(only_a_cooperative_launch_has_a_valid_grid) {
  int* out = zeroed<int>(1);
  void* arguments[] = {&out};
  tell_validity<<<1, 1>>>(out);
  EXPECT(value_at(out), 10);
  CHECK(hipLaunchCooperativeKernel(tell_validity, 1, 1, arguments, 0, 0));
  EXPECT(value_at(out), 11);
}

__global__ void do_nothing() {}
CASE(a_cooperative_grid_is_as_large_as_occupancy_allows) {
  hipDeviceProp_t device;
  hipFunction_t function;
  CHECK(hipGetDeviceProperties(&device, 0));
  CHECK(hipGetFuncBySymbol(&function, (void*)do_nothing));
  for (int threads : {1, 64, 96, 1024}) {
    int blocks;
    CHECK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, do_nothing, threads, 0));
    blocks *= device.multiProcessorCount;
    CHECK(hipModuleLaunchCooperativeKernel(function, 1, blocks, 1, threads, 1, 1, 0, 0, nullptr));
    REFUSED(hipLaunchCooperativeKernel(do_nothing, blocks + 1, threads, nullptr, 0, 0), hipErrorCooperativeLaunchTooLarge);
  }
  CHECK(hipDeviceSynchronize());
}

CASE(a_captured_launch_stays_cooperative) {
  hipStream_t stream = new_stream();
  int* data = upload(counting(4 * 200));
  void* arguments[] = {&data};
  hipGraph_t graph = captured(stream, [&] { CHECK(hipLaunchCooperativeKernel(rotate_over_grid, dim3(2, 2), 200, arguments, 0, stream)); });
  hipGraphExec_t executable = instantiated(graph);
  for (int launch = 0; launch < 2; launch++) CHECK(hipGraphLaunch(executable, stream));
  EXPECT(value_at(data), 601);
}

CASE(stray_grid_sync_in_a_plain_launch) {
  rotate_over_grid<<<2, 64>>>(zeroed<int>(128));
  EXPECT(hipDeviceSynchronize(), hipErrorIllegalAddress);
}
