// Graphs, stream capture and stream-ordered allocation. hip/cuda_cases.hip builds this too, without what HIP has no calls for.
// With CHECKED set, the calls that `check` rightly calls errors are left out.
#include <unistd.h>

#include "runtime.h"

template <class F> cudaGraph_t captured(cudaStream_t stream, F work) {
  cudaGraph_t graph;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  work();
  CHECK(cudaStreamEndCapture(stream, &graph));
  return graph;
}

cudaGraphExec_t instantiated(cudaGraph_t graph) {
  cudaGraphExec_t executable;
  CHECK(cudaGraphInstantiate(&executable, graph));
  return executable;
}

// HIP has the fields of these two in another order.
cudaKernelNodeParams appending(void** arguments) {
  cudaKernelNodeParams kernel{};
  kernel.func = (void*)append_digit, kernel.gridDim = kernel.blockDim = 1, kernel.kernelParams = arguments;
  return kernel;
}
cudaMemsetParams filling(int* to, unsigned value, unsigned element_bytes, size_t width, size_t height) {
  cudaMemsetParams fill{};
  fill.dst = to, fill.pitch = 128, fill.value = value, fill.elementSize = element_bytes, fill.width = width, fill.height = height;
  return fill;
}

__global__ void add_to(int* sum, const int* value) { *sum += *value; }

CASE(capture_forks_and_joins) {
  cudaStream_t main = new_stream(), side = new_stream();
  cudaEvent_t event = new_event();
  int *data = zeroed<int>(2), result = 0;
  cudaGraph_t graph = captured(main, [&] {
    append_digit<<<1, 1, 0, main>>>(data, 1);
    CHECK(cudaEventRecord(event, main));
    CHECK(cudaStreamWaitEvent(side, event));
    store<<<1, 1, 0, side>>>(data + 1, 500);
    append_digit<<<1, 1, 0, main>>>(data, 2);
    CHECK(cudaEventRecord(event, side));
    CHECK(cudaStreamWaitEvent(main, event));
    add_to<<<1, 1, 0, main>>>(data, data + 1);
    CHECK(cudaMemcpyAsync(&result, data, 4, cudaMemcpyDeviceToHost, main));
    CHECK(cudaLaunchHostFunc(main, [](void* result) { *(int*)result *= -1; }, &result));
  });
  size_t nodes, edges;
  CHECK(cudaGraphGetNodes(graph, nullptr, &nodes));
  CHECK(cudaGraphGetEdges(graph, nullptr, nullptr, nullptr, &edges));
  EXPECT(nodes * 10 + edges, 66);
  EXPECT(value_at(data), 0);
  cudaGraphExec_t executable = instantiated(graph);
  CHECK(cudaGraphDestroy(graph));
  CHECK(cudaGraphLaunch(executable, main));
  CHECK(cudaGraphLaunch(executable, side));
  CHECK(cudaStreamSynchronize(side));
  EXPECT(result, -(51212 + 500));
}

CASE(capture_refuses_what_it_cannot_record) {
  cudaStream_t main = new_stream(), side = new_stream();
  cudaEvent_t event = new_event();
  int* data = zeroed<int>(1);
  auto ends_with = [&](auto work) {
    cudaGraph_t graph;
    CHECK(cudaStreamBeginCapture(main, cudaStreamCaptureModeGlobal));
    work();
    return cudaStreamEndCapture(main, &graph);
  };
  const auto invalid = cudaErrorStreamCaptureInvalidated, refused = cudaErrorStreamCaptureUnsupported;
  EXPECT(ends_with([&] { EXPECT(cudaStreamSynchronize(main), refused); }), invalid);
  EXPECT(ends_with([&] { EXPECT(cudaMalloc(&data, 4), refused); }), invalid);
  EXPECT(ends_with([&] { EXPECT(cudaStreamQuery(0), cudaErrorStreamCaptureImplicit); }), invalid);
  EXPECT(ends_with([&] {
           CHECK(cudaEventRecord(event, main));
           CHECK(cudaStreamWaitEvent(side, event));
           store<<<1, 1, 0, side>>>(data, 1);
         }),
         cudaErrorStreamCaptureUnjoined);
  EXPECT(cudaStreamBeginCapture(0, cudaStreamCaptureModeGlobal), refused);
}

CASE(nodes_are_built_cloned_and_updated) {
  int *data = zeroed<int>(1), digit = 3;
  void* arguments[] = {&data, &digit};
  auto kernel = appending(arguments);
  auto fill = filling(data, 0x102, 4, 1, 1);
  fill.pitch = 0;
  cudaGraph_t graph, clone;
  cudaGraphNode_t first, second, twin;
  CHECK(cudaGraphCreate(&graph, 0));
  CHECK(cudaGraphAddKernelNode(&second, graph, nullptr, 0, &kernel));
  CHECK(cudaGraphAddMemsetNode(&first, graph, nullptr, 0, &fill));
  CHECK(cudaGraphAddDependencies(graph, &first, &second, nullptr, 1));
  cudaGraphExec_t executable = instantiated(graph);
  auto result = [&] { return cudaGraphLaunch(executable, 0) ? -1 : value_at(data); };
  digit = 4;
  EXPECT(result(), 2583);
  CHECK(cudaGraphExecKernelNodeSetParams(executable, second, &kernel));
  EXPECT(result(), 2584);

  digit = 5;
  cudaGraphExecUpdateResultInfo update;
  CHECK(cudaGraphClone(&clone, graph));
  CHECK(cudaGraphNodeFindInClone(&twin, second, clone));
  CHECK(cudaGraphKernelNodeSetParams(twin, &kernel));
  CHECK(cudaGraphExecUpdate(executable, clone, &update));
  CHECK(cudaGraphNodeSetEnabled(executable, first, 0));
  EXPECT(result(), 25845);

  CHECK(cudaGraphAddChildGraphNode(&first, clone, &twin, 1, graph));
  REFUSED(cudaGraphExecUpdate(executable, clone, &update), cudaErrorGraphExecUpdateFailure);
  EXPECT(update.result, cudaGraphExecUpdateErrorTopologyChanged);
  executable = instantiated(clone);
  EXPECT(result(), 2583);
  CHECK(cudaGraphAddDependencies(clone, &first, &twin, nullptr, 1));
  REFUSED(cudaGraphInstantiate(&executable, clone), cudaErrorInvalidValue);
}

#ifndef __HIP__
__global__ void count_to_five(int* count, cudaGraphConditionalHandle more) { cudaGraphSetConditional(more, ++*count % 5); }

CASE(a_loop_runs_until_its_kernel_ends_it) {
  cudaStream_t stream = new_stream();
  int* count = zeroed<int>(1);
  cudaGraph_t graph;
  cudaGraphNode_t node;
  cudaGraphNodeParams loop{cudaGraphNodeTypeConditional};
  CHECK(cudaGraphCreate(&graph, 0));
  CHECK(cudaGraphConditionalHandleCreate(&loop.conditional.handle, graph, 1, cudaGraphCondAssignDefault));
  loop.conditional.type = cudaGraphCondTypeWhile;
  loop.conditional.size = 1;
  CHECK(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &loop));
  CHECK(cudaStreamBeginCaptureToGraph(stream, loop.conditional.phGraph_out[0], nullptr, nullptr, 0, cudaStreamCaptureModeGlobal));
  count_to_five<<<1, 1, 0, stream>>>(count, loop.conditional.handle);
  CHECK(cudaStreamEndCapture(stream, nullptr));
  cudaGraphExec_t executable = instantiated(graph);
  for (int launch = 0; launch < 2; launch++) CHECK(cudaGraphLaunch(executable, stream));
  EXPECT(value_at(count), 10);
}
#endif

CASE(graph_memory_outlives_its_graph_until_it_is_freed) {
  cudaStream_t stream = new_stream();
  int* memory;
  cudaGraph_t graph = captured(stream, [&] {
    CHECK(cudaMallocAsync(&memory, 4, stream));
    store<<<1, 1, 0, stream>>>(memory, 9);
  });
  cudaGraphExec_t executable = instantiated(graph);
  CHECK(cudaGraphLaunch(executable, stream));
  REFUSED(cudaGraphLaunch(executable, stream), cudaErrorInvalidValue);
  CHECK(cudaFreeAsync(memory, stream));
  CHECK(cudaGraphLaunch(executable, stream));
  CHECK(cudaGraphExecDestroy(executable));
  CHECK(cudaGraphDestroy(graph));
  EXPECT(value_at(memory), 9);
  CHECK(cudaFree(memory));
  if (!getenv("CHECKED")) REFUSED(cudaFree(memory), cudaErrorInvalidValue);
}

using Nodes = std::vector<cudaGraphNode_t>;

cudaGraph_t new_graph() {
  cudaGraph_t graph;
  CHECK(cudaGraphCreate(&graph, 0));
  return graph;
}

cudaGraphNode_t add_append(cudaGraph_t graph, Nodes after, int* number, int digit) {
  void* arguments[] = {&number, &digit};
  auto kernel = appending(arguments);
  cudaGraphNode_t node;
  CHECK(cudaGraphAddKernelNode(&node, graph, after.data(), after.size(), &kernel));
  return node;
}

Nodes nodes_of(cudaGraph_t graph) {
  size_t count = 8;
  Nodes nodes(count);
  CHECK(cudaGraphGetNodes(graph, nodes.data(), &count));
  nodes.resize(count);
  return nodes;
}

cudaGraphExecUpdateResultInfo updated(cudaGraphExec_t executable, cudaGraph_t graph) {
  cudaGraphExecUpdateResultInfo info;
  cudaError_t status = cudaGraphExecUpdate(executable, graph, &info);
  EXPECT(status, info.result ? cudaErrorGraphExecUpdateFailure : cudaSuccess);
  cudaGetLastError();
  return info;
}

CASE(an_update_pairs_nodes_by_the_order_of_their_edges) {
  int* out = zeroed<int>(3);
  cudaGraph_t first = new_graph(), second = new_graph();
  auto left = add_append(first, {}, out, 1), right = add_append(first, {}, out + 1, 1);
  add_append(first, {left, right}, out + 2, 1);
  auto new_right = add_append(second, {}, out + 1, 3), new_left = add_append(second, {}, out, 2);
  auto join = add_append(second, {new_left, new_right}, out + 2, 4);
  cudaGraphExec_t executable = instantiated(first);
  EXPECT(updated(executable, second).result, cudaGraphExecUpdateSuccess);
  CHECK(cudaGraphNodeSetEnabled(executable, left, 0));
  CHECK(cudaGraphLaunch(executable, 0));
  EXPECT(download(out, 3) == std::vector<int>({0, 3, 4}), true);

  CHECK(cudaGraphRemoveDependencies(second, &new_right, &join, nullptr, 1));
  auto info = updated(executable, second);
  EXPECT(info.result == cudaGraphExecUpdateErrorTopologyChanged && info.errorNode == join, true);
#ifndef __HIP__
  cudaGraphEdgeData early{cudaGraphKernelNodePortLaunchCompletion};
  CHECK(cudaGraphAddDependencies(second, &new_right, &join, &early, 1));
  info = updated(executable, second);
  EXPECT(info.errorNode == join && info.errorFromNode == new_right, true);
#endif
  REFUSED(cudaGraphExecUpdate(executable, nullptr, &info), cudaErrorInvalidValue);
  EXPECT(info.result, cudaGraphExecUpdateError);
}

CASE(an_update_refuses_forbidden_changes) {
  int *device = zeroed<int>(256), *host = pinned<int>(1);
  cudaGraphNode_t node;
  auto result = [&](auto build, auto before, auto after, int flags = 0) {
    cudaGraph_t first = new_graph(), second = new_graph();
    cudaGraphExec_t executable;
    build(first, before), build(second, after);
    CHECK(cudaGraphInstantiate(&executable, first, flags));
    auto info = updated(executable, second);
    EXPECT(info.errorNode, info.result ? node : nullptr);
    return info.result;
  };
  auto kernel_with = [&](cudaLaunchAttributeID id) {
    return [&, id](cudaGraph_t graph, int word) {
      cudaLaunchAttributeValue value{};
      value.priority = word;
      CHECK(cudaGraphKernelNodeSetAttribute(node = add_append(graph, {}, device, 1), id, &value));
    };
  };
  auto copy = [&](cudaGraph_t graph, int* from) {
    CHECK(cudaGraphAddMemcpyNode1D(&node, graph, nullptr, 0, device, from, 4, cudaMemcpyDefault));
  };
  auto fill = [&](cudaGraph_t graph, dim3 size) {
    auto rows = filling(device + size.z, size.z, 1, size.x, size.y);
    CHECK(cudaGraphAddMemsetNode(&node, graph, nullptr, 0, &rows));
  };
  const auto attributes = cudaGraphExecUpdateErrorAttributesChanged, parameters = cudaGraphExecUpdateErrorParametersChanged;
  EXPECT(result(kernel_with(cudaLaunchAttributeCooperative), 0, 1), attributes);
  EXPECT(result(kernel_with(cudaLaunchAttributePriority), -8, -9), 0);
  EXPECT(result(kernel_with(cudaLaunchAttributePriority), -8, -9, cudaGraphInstantiateFlagUseNodePriority), attributes);
  EXPECT(result(copy, device + 1, device + 2), 0);
  EXPECT(result(copy, device + 1, host), parameters);
  EXPECT(result(fill, dim3(8, 1), dim3(16, 1)), 0);
  EXPECT(result(fill, dim3(8, 2, 1), dim3(8, 2, 2)), 0);
  EXPECT(result(fill, dim3(8, 1), dim3(8, 2)), parameters);
  EXPECT(result(fill, dim3(8, 2), dim3(16, 2)), parameters);
}

CASE(setting_one_node_has_the_same_limits_and_more) {
  int *device = zeroed<int>(256), *host = pinned<int>(1);
  cudaGraph_t graph = new_graph();
  cudaGraphNode_t copy, fill, empty;
  auto rows = filling(device, 0, 1, 64, 2);
  CHECK(cudaGraphAddMemcpyNode1D(&copy, graph, nullptr, 0, device, host, 4, cudaMemcpyDefault));
  CHECK(cudaGraphAddMemsetNode(&fill, graph, &copy, 1, &rows));
  CHECK(cudaGraphAddEmptyNode(&empty, graph, nullptr, 0));
  cudaGraphExec_t executable = instantiated(graph);
  auto set_copy = [&](int* from, size_t bytes) {
    return cudaGraphExecMemcpyNodeSetParams1D(executable, copy, device + 1, from, bytes, cudaMemcpyDefault);
  };
  CHECK(set_copy(host, 2));
  REFUSED(set_copy(host, 0), cudaErrorInvalidValue);
  REFUSED(set_copy(device, 4), cudaErrorInvalidValue);
  cudaMemcpy3DParms flat{};
  flat.srcPtr = {host, 2, 2, 2}, flat.dstPtr = {device, 2, 2, 2}, flat.extent = {2, 2, 1}, flat.kind = cudaMemcpyDefault;
  REFUSED(cudaGraphExecMemcpyNodeSetParams(executable, copy, &flat), cudaErrorInvalidValue);
  rows.value = 1;
  CHECK(cudaGraphExecMemsetNodeSetParams(executable, fill, &rows));
  rows.pitch = 64;
  REFUSED(cudaGraphExecMemsetNodeSetParams(executable, fill, &rows), cudaErrorInvalidValue);
  unsigned is_enabled;
  REFUSED(cudaGraphNodeGetEnabled(executable, empty, &is_enabled), cudaErrorInvalidValue);
  CHECK(cudaGraphDestroyNode(copy));
  REFUSED(set_copy(host, 4), cudaErrorInvalidValue);
}

CASE(memory_nodes_restrict_their_graph) {
  cudaGraph_t graph = new_graph(), other = new_graph(), parent = new_graph(), clone;
  cudaGraphNode_t allocates, node;
  cudaMemAllocNodeParams inside{{cudaMemAllocationTypePinned, {}, {cudaMemLocationTypeDevice}}, nullptr, 0, 64}, outside = inside;
  CHECK(cudaGraphAddMemAllocNode(&allocates, graph, nullptr, 0, &inside));
  CHECK(cudaGraphAddMemAllocNode(&node, graph, nullptr, 0, &outside));
  auto zero = filling((int*)inside.dptr, 0, 4, 1, 1);
  CHECK(cudaGraphAddMemsetNode(&node, graph, &allocates, 1, &zero));
  auto uses = add_append(graph, {allocates, node}, (int*)inside.dptr, 1);
  CHECK(cudaGraphAddMemFreeNode(&node, graph, &uses, 1, inside.dptr));
  CHECK(cudaGraphAddMemFreeNode(&node, other, nullptr, 0, outside.dptr));
  for (cudaGraph_t in : {graph, other})
    for (void* address : {inside.dptr, outside.dptr})
      REFUSED(cudaGraphAddMemFreeNode(&node, in, nullptr, 0, address), cudaErrorInvalidValue);
  REFUSED(cudaGraphRemoveDependencies(graph, &allocates, &uses, nullptr, 1), cudaErrorInvalidValue);
  REFUSED(cudaGraphDestroyNode(uses), cudaErrorInvalidValue);
  REFUSED(cudaGraphClone(&clone, graph), cudaErrorNotSupported);
  REFUSED(cudaGraphAddChildGraphNode(&node, parent, nullptr, 0, graph), cudaErrorNotSupported);
  cudaGraphExec_t executable = instantiated(graph), frees = instantiated(other), second;
  REFUSED(cudaGraphInstantiate(&second, graph), cudaErrorInvalidValue);
  REFUSED(cudaGraphLaunch(frees, 0), cudaErrorInvalidValue);
  CHECK(cudaGraphExecDestroy(executable));
  CHECK(cudaGraphInstantiate(&executable, graph, cudaGraphInstantiateFlagAutoFreeOnLaunch));
  for (auto launched : {executable, executable, frees}) CHECK(cudaGraphLaunch(launched, 0));
  CHECK(cudaGraphExecDestroy(executable));

#ifndef __HIP__
  cudaGraphNodeParams child{cudaGraphNodeTypeGraph};
  child.graph = {graph, cudaGraphChildGraphOwnershipMove};
  REFUSED(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &child), cudaErrorInvalidValue);
  CHECK(cudaGraphAddNode(&node, parent, nullptr, nullptr, 0, &child));
  REFUSED(cudaGraphAddNode(&node, other, nullptr, nullptr, 0, &child), cudaErrorInvalidValue);
  REFUSED(cudaGraphAddMemAllocNode(&node, graph, nullptr, 0, &inside), cudaErrorInvalidValue);
  REFUSED(cudaGraphInstantiate(&second, graph), cudaErrorInvalidValue);
  executable = instantiated(parent);
  REFUSED(cudaGraphInstantiate(&second, parent), cudaErrorInvalidValue);
  CHECK(cudaGraphLaunch(executable, 0));
  REFUSED(cudaGraphLaunch(executable, 0), cudaErrorInvalidValue);
#endif
}

CASE(graph_memory_takes_room_only_until_it_is_freed) {
  cudaStream_t stream = new_stream();
  size_t free, total, left;
  CHECK(cudaMemGetInfo(&free, &total));
  cudaGraph_t graph = captured(stream, [&] {
    for (int round = 0; round < 3; round++) {
      int* memory;
      CHECK(cudaMallocAsync(&memory, free / 2, stream));
      store<<<1, 1, 0, stream>>>(memory, round);
      if (round < 2) CHECK(cudaFreeAsync(memory, stream));
    }
  });
  CHECK(cudaGraphLaunch(instantiated(graph), stream));
  CHECK(cudaStreamSynchronize(stream));
  CHECK(cudaMemGetInfo(&left, &total));
  EXPECT(left <= free - free / 2 && left > free / 4, true);
}

CASE(instantiation_names_the_flaw) {
  cudaGraph_t graph = new_graph();
  cudaGraphExec_t executable;
  cudaGraphInstantiateParams how{};
  auto result = [&] { return cudaGraphInstantiateWithParams(&executable, graph, &how), cudaGetLastError(), how.result_out; };
  REFUSED(cudaGraphInstantiate(&executable, graph, cudaGraphInstantiateFlagUpload), cudaErrorInvalidValue);
  how.flags = cudaGraphInstantiateFlagDeviceLaunch | cudaGraphInstantiateFlagAutoFreeOnLaunch;
  EXPECT(result(), cudaGraphInstantiateError);
  how.flags = cudaGraphInstantiateFlagUpload;
  auto last = add_append(graph, {}, nullptr, 0), one = add_append(graph, {}, nullptr, 0), two = add_append(graph, {one}, nullptr, 0);
  CHECK(cudaGraphAddDependencies(graph, Nodes{two, two}.data(), Nodes{one, last}.data(), nullptr, 2));
  EXPECT(result(), cudaGraphInstantiateInvalidStructure);
  EXPECT(how.errNode_out == one || how.errNode_out == two, true);

#ifndef __HIP__
  graph = new_graph();
  cudaGraphNode_t node;
  cudaGraphNodeParams branch{cudaGraphNodeTypeConditional};
  branch.conditional.size = 1;
  CHECK(cudaGraphConditionalHandleCreate(&branch.conditional.handle, graph));
  EXPECT(result(), cudaGraphInstantiateConditionalHandleUnused);
  CHECK(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &branch));
  CHECK(cudaGraphAddEventRecordNode(&node, branch.conditional.phGraph_out[0], nullptr, 0, new_event()));
  EXPECT(result() == cudaGraphInstantiateNodeOperationNotSupported && how.errNode_out == node, true);
  CHECK(cudaGraphDestroyNode(node));
  EXPECT(result(), cudaGraphInstantiateSuccess);
  EXPECT(result(), cudaGraphInstantiateError);
#endif
}

#ifndef __HIP__
CASE(edge_data_must_fit_its_nodes) {
  cudaGraph_t graph = new_graph();
  cudaGraphNode_t first = add_append(graph, {}, nullptr, 0), second = add_append(graph, {}, nullptr, 0), empty;
  CHECK(cudaGraphAddEmptyNode(&empty, graph, nullptr, 0));
  auto connect = [&](cudaGraphNode_t from, cudaGraphNode_t to, cudaGraphEdgeData data) {
    return cudaGraphAddDependencies(graph, &from, &to, &data, 1);
  };
  for (cudaGraphEdgeData data : {cudaGraphEdgeData{1, 0, 0}, {0, 0, 1}, {0, 1, 0}, {3, 0, 0}, {0, 0, 0, {1}}})
    REFUSED(connect(first, second, data), cudaErrorInvalidValue);
  REFUSED(connect(first, empty, {1, 0, 1}), cudaErrorInvalidValue);
  REFUSED(connect(empty, second, {2, 0, 0}), cudaErrorInvalidValue);
  CHECK(connect(first, empty, {2, 0, 0}));
  CHECK(connect(first, second, {1, 0, 1}));
}

__global__ void use_shared(int* out) { ++*out; }

CASE(a_captured_kernel_keeps_what_held_at_its_launch) {
  int* out = zeroed<int>(1);
  cudaStream_t urgent;
  CHECK(cudaStreamCreateWithPriority(&urgent, 0, -2));
  cudaLaunchAttribute attributes[] = {{cudaLaunchAttributePriority}, {cudaLaunchAttributeProgrammaticStreamSerialization}};
  attributes[0].val.priority = -1, attributes[1].val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t config{1, 1, 0, urgent, attributes, 2};
  cudaGraph_t graph = captured(urgent, [&] {
    CHECK(cudaFuncSetAttribute(use_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, 60000));
    use_shared<<<1, 1, 60000, urgent>>>(out);
    CHECK(cudaFuncSetAttribute(use_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, 0));
    CHECK(cudaLaunchKernelEx(&config, use_shared, out));
  });
  Nodes nodes = nodes_of(graph);
  cudaLaunchAttributeValue value;
  for (int index : {0, 1}) {
    CHECK(cudaGraphKernelNodeGetAttribute(nodes[index], cudaLaunchAttributePriority, &value));
    EXPECT(value.priority, index - 2);
  }
  REFUSED(cudaGraphKernelNodeSetAttribute(nodes[0], cudaLaunchAttributeSynchronizationPolicy, &value), cudaErrorInvalidValue);
  cudaGraphEdgeData edge;
  size_t count = 1;
  CHECK(cudaGraphNodeGetDependencies(nodes[1], &nodes[0], &edge, &count));
  EXPECT(edge.type == cudaGraphDependencyTypeProgrammatic && edge.from_port == cudaGraphKernelNodePortProgrammatic, true);
  CHECK(cudaGraphLaunch(instantiated(graph), 0));
  EXPECT(value_at(out), 2);
}

CASE(external_event_flags_need_a_capture) {
  cudaStream_t stream = new_stream();
  cudaEvent_t event = new_event();
  REFUSED(cudaEventRecordWithFlags(event, stream, cudaEventRecordExternal), cudaErrorInvalidValue);
  REFUSED(cudaStreamWaitEvent(stream, event, cudaEventWaitExternal), cudaErrorInvalidValue);
  cudaGraph_t graph = captured(stream, [&] {
    CHECK(cudaEventRecordWithFlags(event, stream, cudaEventRecordExternal));
    CHECK(cudaStreamWaitEvent(stream, event, cudaEventWaitExternal));
    cudaStreamCaptureStatus state;
    cudaGraph_t unfinished;
    CHECK(cudaStreamGetCaptureInfo(stream, &state, nullptr, &unfinished));
    REFUSED(cudaGraphDestroy(unfinished), cudaErrorIllegalState);
    REFUSED(cudaGraphDestroyNode(nodes_of(unfinished)[0]), cudaErrorIllegalState);
  });
  EXPECT(nodes_of(graph).size(), 2);
}
#endif

CASE(a_graph_copies_pageable_memory_at_its_turn) {
  cudaStream_t stream = new_stream();
  int *device = zeroed<int>(1), given = 1, taken = 0, last = 0;
  cudaGraphExec_t executable = instantiated(captured(stream, [&] {
    CHECK(cudaMemcpyAsync(device, &given, 4, cudaMemcpyDefault, stream));
    append_digit<<<1, 1, 0, stream>>>(device, 3);
    CHECK(cudaMemcpyAsync(&taken, device, 4, cudaMemcpyDefault, stream));
    CHECK(cudaMemcpyAsync(&last, &taken, 4, cudaMemcpyDefault, stream));
  }));
  Gate gate(stream);
  CHECK(cudaGraphLaunch(executable, stream));
  given = 2;
  gate.open();
  CHECK(cudaStreamSynchronize(stream));
  EXPECT(last, 23);
}

CASE(a_dot_file_has_the_ids_and_the_detail_asked_for) {
  cudaGraph_t graph = new_graph();
  cudaGraphNode_t node = add_append(graph, {add_append(graph, {}, nullptr, 0)}, nullptr, 0);
  auto has = [&](unsigned flags, std::string part) {
    FILE* file = tmpfile();
    char text[4096] = {};
    CHECK(cudaGraphDebugDotPrint(graph, ("/proc/self/fd/" + std::to_string(fileno(file))).c_str(), flags));
    return read(fileno(file), text, sizeof text - 1) > 0 && strstr(text, part.c_str());
  };
#if CUDART_VERSION >= 13010
  unsigned graph_id, node_id;
  u64 tools_id;
  CHECK(cudaGraphGetId(graph, &graph_id));
  CHECK(cudaGraphNodeGetLocalId(node, &node_id));
  CHECK(cudaGraphNodeGetToolsId(node, &tools_id));
  EXPECT(tools_id, (u64)graph_id << 32 | node_id);
  EXPECT(has(0, "-> graph_" + std::to_string(graph_id) + "_node_" + std::to_string(node_id)), true);
#endif
  EXPECT(has(0, "grid") || has(cudaGraphDebugDotFlagsKernelNodeParams, "priority"), false);
  EXPECT(has(cudaGraphDebugDotFlagsKernelNodeParams, "grid") && has(cudaGraphDebugDotFlagsVerbose, "priority"), true);
}

CASE(a_free_waits_for_its_turn) {
  cudaStream_t stream = new_stream(cudaStreamNonBlocking);
  int *sum = pinned<int>(1), *memory;
  cudaMemPool_t pool;
  CHECK(cudaDeviceGetDefaultMemPool(&pool, 0));
  auto figure = [&](cudaMemPoolAttr attribute) {
    uint64_t bytes;
    CHECK(cudaMemPoolGetAttribute(pool, attribute, &bytes));
    return bytes;
  };
  {
    Gate gate(stream);
    CHECK(cudaMallocAsync(&memory, 4096, stream));
    store<<<1, 1, 0, stream>>>(memory, 6);
    add_to<<<1, 1, 0, stream>>>(sum, memory);
    CHECK(cudaFreeAsync(memory, stream));
    gate.open();
    CHECK(cudaStreamSynchronize(stream));
  }
  EXPECT(*sum, 6);
  EXPECT(figure(cudaMemPoolAttrUsedMemCurrent), 0);
  EXPECT(figure(cudaMemPoolAttrUsedMemHigh), 4096);
  if (!getenv("CHECKED")) REFUSED(cudaMemset(memory, 0, 4), cudaErrorInvalidValue);
}
