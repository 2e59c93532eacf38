// Graphs, where HIP's structures and numbers are not CUDA's.

CASE(a_node_gives_its_parameters_and_its_type_back) {
  int* data = zeroed<int>(64);
  hipGraph_t graph = new_graph();
  hipGraphNode_t fill, kernel = add_append(graph, {}, data, 7);
  hipMemsetParams given = filling(data, 3, 2, 5, 2), rows;
  CHECK(hipGraphAddMemsetNode(&fill, graph, nullptr, 0, &given));
  CHECK(hipGraphMemsetNodeGetParams(fill, &rows));
  EXPECT(rows.dst == data && rows.pitch == 128, true);
  EXPECT(rows.value * 1000 + rows.elementSize * 100 + rows.width * 10 + rows.height, 3252);

  hipKernelNodeParams launch;
  CHECK(hipGraphKernelNodeGetParams(kernel, &launch));
  launch.gridDim = {2, 3, 4}, launch.blockDim = {5, 6, 7}, launch.sharedMemBytes = 8;
  CHECK(hipGraphKernelNodeSetParams(kernel, &launch));
  CHECK(hipGraphKernelNodeGetParams(kernel, &(launch = {})));
  EXPECT(launch.func, (void*)append_digit);
  EXPECT(launch.gridDim.y * 1000 + launch.blockDim.z * 100 + launch.sharedMemBytes * 10 + *(int*)launch.kernelParams[1], 3787);

  // HIP 5.2 numbers the types from 1.
  hipGraphNodeType type;
  CHECK(hipGraphNodeGetType(fill, &type));
  EXPECT(type, LIBRARY == 5 && !getenv("AFTER_5_2") ? 3 : 2);
}

__global__ __launch_bounds__(64) void bounded(int* out, int value) { *out = value; }
CASE(a_kernel_node_takes_packed_arguments_and_keeps_to_launch_bounds) {
  struct {
    int* out;
    int value;
  } packed{zeroed<int>(1), 9};
  size_t bytes = sizeof packed;
  void* extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &packed, HIP_LAUNCH_PARAM_BUFFER_SIZE, &bytes, HIP_LAUNCH_PARAM_END};
  hipKernelNodeParams launch{64, extra, (void*)bounded, 1};
  hipGraph_t graph = new_graph();
  hipGraphNode_t node;
  hipGraphExec_t executable;
  CHECK(hipGraphAddKernelNode(&node, graph, nullptr, 0, &launch));
  CHECK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  CHECK(hipGraphLaunch(executable, 0));
  EXPECT(value_at(packed.out), 9);
  launch.blockDim = 65;
  REFUSED(hipGraphAddKernelNode(&node, graph, nullptr, 0, &launch), hipErrorLaunchFailure);
}

CASE(a_cycle_is_named_by_one_of_its_nodes) {
  hipGraph_t graph = new_graph();
  hipGraphNode_t first = add_append(graph, {}, nullptr, 0), second = add_append(graph, {first}, nullptr, 0), flawed;
  hipGraphExec_t executable;
  char log[] = "stale";
  CHECK(hipGraphAddDependencies(graph, &second, &first, 1));
  REFUSED(hipGraphInstantiate(&executable, graph, &flawed, log, sizeof log), hipErrorInvalidValue);
  EXPECT((flawed == first || flawed == second) && log[0] == 0, true);
}

// HIP's union is half the size of CUDA's, and its copy takes the source first.
CASE(a_nodes_attributes_are_copied) {
  hipGraph_t graph = new_graph();
  hipGraphNode_t from = add_append(graph, {}, nullptr, 0), to = add_append(graph, {}, nullptr, 0);
  hipKernelNodeAttrValue values[2]{};
  values[0].cooperative = 1;
  CHECK(hipGraphKernelNodeSetAttribute(from, hipKernelNodeAttributeCooperative, values));
  CHECK(hipGraphKernelNodeCopyAttributes(from, to));
  values[0].cooperative = 0, values[1].cooperative = 5;
  CHECK(hipGraphKernelNodeGetAttribute(to, hipKernelNodeAttributeCooperative, values));
  EXPECT(values[0].cooperative * 10 + values[1].cooperative, 15);
  REFUSED(hipGraphKernelNodeGetAttribute(to, hipKernelNodeAttrID(4), values), hipErrorInvalidValue);
}

CASE(nodes_come_from_tagged_and_from_driver_structures) {
  int *data = zeroed<int>(2), digit = 3;
  void* arguments[] = {&data, &digit};
  hipGraph_t graph = new_graph();
  hipGraphNode_t fill, kernel, other_fill;
  // These are the numbers of HIP 5.3 and later.
  hipGraphNodeParams tagged{hipGraphNodeType(2)};
  tagged.memset = filling(data, 12, 4, 1, 1);
  CHECK(hipGraphAddNode(&fill, graph, nullptr, 0, &tagged));
  tagged.type = hipGraphNodeType(0), tagged.kernel = appending(arguments);
  CHECK(hipGraphAddNode(&kernel, graph, &fill, 1, &tagged));
  HIP_MEMSET_NODE_PARAMS word{data + 1, 0, 45, 4, 1, 1};
  CHECK(hipDrvGraphAddMemsetNode(&other_fill, graph, nullptr, 0, &word, nullptr));
  CHECK(hipGraphLaunch(instantiated(graph), 0));
  EXPECT(download(data, 2) == std::vector<int>({123, 45}), true);
}

__device__ int variable;
CASE(symbols_hosts_and_events_have_nodes) {
  int given = 4, taken = 0, *address;
  hipEvent_t event = new_event(), found;
  hipGraph_t graph = new_graph();
  hipGraphNode_t node;
  hipHostNodeParams negate{[](void* taken) { *(int*)taken *= -1; }, &taken};
  CHECK(hipGetSymbolAddress((void**)&address, variable));
  CHECK(hipGraphAddMemcpyNodeToSymbol(&node, graph, nullptr, 0, &variable, &given, 4, 0, hipMemcpyHostToDevice));
  node = add_append(graph, {node}, address, 2);
  CHECK(hipGraphAddMemcpyNodeFromSymbol(&node, graph, &node, 1, &taken, &variable, 4, 0, hipMemcpyDeviceToHost));
  CHECK(hipGraphAddHostNode(&node, graph, &node, 1, &negate));
  CHECK(hipGraphAddEventRecordNode(&node, graph, &node, 1, event));
  CHECK(hipGraphEventRecordNodeGetEvent(node, &found));
  REFUSED(hipGraphEventWaitNodeGetEvent(node, &found), hipErrorInvalidValue);
  CHECK(hipGraphLaunch(instantiated(graph), new_stream()));
  CHECK(hipEventSynchronize(found));
  EXPECT(taken, -42);
}

CASE(a_graph_keeps_a_user_object_alive) {
  static std::atomic<bool> is_destroyed;
  hipUserObject_t object;
  hipGraph_t graph = new_graph();
  CHECK(hipUserObjectCreate(&object, nullptr, [](void*) { is_destroyed = true; }, 1, hipUserObjectNoDestructorSync));
  CHECK(hipGraphRetainUserObject(graph, object, 1, hipGraphUserObjectMove));
  EXPECT(is_destroyed, false);
  CHECK(hipGraphDestroy(graph));
  while (!is_destroyed) std::this_thread::yield();
}
