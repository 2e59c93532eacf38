// Two devices, and two processes.
#include <sys/wait.h>
#include <unistd.h>

#include <functional>
#include <set>

#include "../cases/runtime.h"

__device__ int own;

CASE(devices_have_their_own_variables_and_reset_alone) {
  int count, value = 5;
  CHECK(cudaGetDeviceCount(&count));
  EXPECT(count, 2);
  CHECK(cudaMemcpyToSymbol(own, &value, 4));
  CHECK(cudaSetDevice(1));
  CHECK(cudaMemcpyFromSymbol(&value, own, 4));
  EXPECT(value, 0);
  int* gone = zeroed<int>(1);
  CHECK(cudaDeviceReset());
  CHECK(cudaSetDevice(0));
  CHECK(cudaMemcpyFromSymbol(&value, own, 4));
  EXPECT(value, 5);
  REFUSED(cudaMemset(gone, 0, 4), cudaErrorInvalidValue);
  REFUSED(cudaSetDevice(2), cudaErrorInvalidDevice);
}

CASE(peers_copy_wait_and_access) {
  int* first = zeroed<int>(1);
  cudaStream_t stream = new_stream();
  cudaEvent_t stored = new_event();
  store<<<1, 1, 0, stream>>>(first, 1);
  CHECK(cudaEventRecord(stored, stream));
  CHECK(cudaSetDevice(1));
  int* second = zeroed<int>(1);
  CHECK(cudaStreamWaitEvent(0, stored));
  CHECK(cudaMemcpyPeerAsync(second, 1, first, 0, 4));
  CHECK(cudaDeviceEnablePeerAccess(0, 0));
  append_digit<<<1, 1>>>(first, 2);
  EXPECT(value_at(first) * 10 + value_at(second), 121);
  store<<<1, 1, 0, stream>>>(second, 0);
  EXPECT(cudaGetLastError(), cudaErrorInvalidResourceHandle);
  CHECK(cudaDeviceDisablePeerAccess(0));
  store<<<1, 1>>>(first, 0);
  EXPECT(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
}

// The cases named `ordered_` also run under `check`, which must find no race in them.

template <class F> auto on(int device, F call) {
  int former;
  CHECK(cudaGetDevice(&former));
  CHECK(cudaSetDevice(device));
  auto result = call();
  CHECK(cudaSetDevice(former));
  return result;
}
int* word_on(int device) {
  return on(device, [] {
    int* word = zeroed<int>(1);
    CHECK(cudaStreamSynchronize(0));
    return word;
  });
}
cudaStream_t stream_on(int device, unsigned flags) { return on(device, [=] { return new_stream(flags); }); }
void store_on(int device, cudaStream_t stream, int* to, int value) {
  CHECK(on(device, [=] { return store<<<1, 1, 0, stream>>>(to, value), cudaGetLastError(); }));
}
void finish_both() {
  for (int device : {1, 0}) CHECK(on(device, cudaDeviceSynchronize));
}

using Copy = std::function<cudaError_t(int* to, int* from)>;

// Device 0 copies a word of device 1. The copy follows a store there, and the next store follows the copy.
void expect_order(const Copy& copy, unsigned stream_flags) {
  int *to = word_on(0), *from = word_on(1);
  for (int held : {1, 0}) {
    cudaStream_t source = stream_on(1, stream_flags);
    Gate gate(held ? source : stream_on(0, stream_flags));
    store_on(1, source, from, 7 + held);
    CHECK(copy(to, from));
    store_on(1, stream_on(1, stream_flags), from, -1);
    EXPECT(gate.is_waited_for([&] { EXPECT(value_at(to), 7 + held); }), true);
    finish_both();
  }
}

CASE(ordered_synchronous_copies_take_turns_with_all_streams_of_both_devices) {
  auto solid = [](auto copy, int* to, int* from) {
    copy.dstPtr = {to, 4, 4, 1}, copy.srcPtr = {from, 4, 4, 1}, copy.extent = {4, 1, 1};
    return copy;
  };
  for (const Copy& copy : std::vector<Copy>{
           [](int* to, int* from) { return cudaMemcpyPeer(to, 0, from, 1, 4); },
           [](int* to, int* from) { return cudaMemcpy(to, from, 4, cudaMemcpyDefault); },
           [](int* to, int* from) { return on(1, [=] { return cudaMemcpy(to, from, 4, cudaMemcpyDeviceToDevice); }); },
           [](int* to, int* from) { return cudaMemcpy2D(to, 4, from, 4, 4, 1, cudaMemcpyDeviceToDevice); },
           [&](int* to, int* from) {
             auto copy = solid(cudaMemcpy3DPeerParms{}, to, from);
             return copy.srcDevice = 1, cudaMemcpy3DPeer(&copy);
           }})
    expect_order(copy, cudaStreamNonBlocking);
}

CASE(ordered_transfers_in_the_legacy_stream_take_turns_with_the_owners) {
  expect_order([](int* to, int* from) { return cudaMemcpyAsync(to, from, 4, cudaMemcpyDefault); }, cudaStreamDefault);
  int* far = word_on(1);
  cudaStream_t stream = stream_on(1, cudaStreamDefault);
  Gate gate(stream);
  store_on(1, stream, far, 7);
  CHECK(cudaMemset(far, 1, 1));
  gate.is_waited_for([&] { EXPECT(value_at(far), 1); });
}

CASE(ordered_streams_wait_for_events_of_other_devices) {
  int* shared = pinned<int>(1);
  cudaStream_t first = stream_on(1, cudaStreamNonBlocking), second = new_stream(cudaStreamNonBlocking);
  cudaEvent_t stored = on(1, [] { return new_event(); });
  Gate gate(first);
  store_on(1, first, shared, 1);
  CHECK(cudaEventRecord(stored, first));
  CHECK(cudaStreamWaitEvent(second, stored));
  append_digit<<<1, 1, 0, second>>>(shared, 2);
  gate.is_waited_for([&] { CHECK(cudaStreamSynchronize(second)); });
  EXPECT(*shared, 12);
}

CASE(ordered_work_may_be_left_at_the_exit) {
  int *to = word_on(0), *from = word_on(1);
  store_on(1, 0, from, 1);
  CHECK(cudaMemcpyPeer(to, 0, from, 1, 4));
  store_on(1, 0, from, 2);
}

// Under `check` it is a race.
CASE(an_asynchronous_peer_copy_waits_for_no_other_device) {
  int *to = word_on(0), *from = word_on(1);
  cudaStream_t source = stream_on(1, cudaStreamDefault);
  store_on(1, stream_on(1, cudaStreamDefault), from, 7);
  Gate gate(source);
  CHECK(cudaMemcpyPeerAsync(to, 0, from, 1, 4));
  CHECK(cudaDeviceSynchronize());
  gate.open();
  finish_both();
}

__managed__ int common = 1;

CASE(devices_share_managed_variables_even_across_a_reset) {
  common = 2;
  for (int device : {1, 0}) {
    CHECK(cudaSetDevice(device));
    append_digit<<<1, 1>>>(&common, 3);
    CHECK(cudaDeviceSynchronize());
  }
  CHECK(cudaDeviceReset());
  EXPECT(common, 233);
}

CASE(valid_devices_choose_a_threads_device) {
  int order[] = {1, 0, 1}, missing = 2, chosen;
  REFUSED(cudaSetValidDevices(order, 3), cudaErrorInvalidValue);
  REFUSED(cudaSetValidDevices(nullptr, 1), cudaErrorInvalidValue);
  REFUSED(cudaSetValidDevices(&missing, 1), cudaErrorInvalidDevice);
  for (int count : {2, 0, 1}) {
    CHECK(cudaSetValidDevices(order, count));
    CHECK(cudaGetDevice(&chosen));
    EXPECT(chosen, count > 0);
  }
  CHECK(cudaStreamGetDevice(new_stream(), &chosen));
  EXPECT(chosen, 1);
}

CASE(stream_ids_are_unique_across_devices_and_resets) {
  std::set<u64> ids;
  for (int device : {0, 1, 1}) {
    CHECK(cudaSetDevice(device));
    for (cudaStream_t stream : {new_stream(), cudaStreamLegacy, cudaStreamPerThread}) {
      u64 id;
      CHECK(cudaStreamGetId(stream, &id));
      ids.insert(id);
    }
    CHECK(cudaDeviceReset());
  }
  EXPECT(ids.size(), 9);
}

// A line for each: its bus and its UUID.
CASE(lists_the_visible_devices) {
  int count = -1, found;
  cudaError_t status = cudaGetDeviceCount(&count);
  EXPECT(status, count ? cudaSuccess : cudaErrorNoDevice);
  EXPECT(cudaSetDevice(count), count ? cudaErrorInvalidDevice : cudaErrorNoDevice);
  EXPECT(cudaFree(nullptr), status);
  for (int device = 0; device < count; device++) {
    cudaDeviceProp properties;
    char bus[16];
    CHECK(cudaGetDeviceProperties(&properties, device));
    CHECK(cudaDeviceGetPCIBusId(bus, sizeof bus, device));
    CHECK(cudaDeviceGetByPCIBusId(&found, bus));
    EXPECT(found, device);
    printf("%s GPU", bus);
    for (int at = 0; at < 16; at++) printf("%s%02x", 0x551 >> at & 1 ? "-" : "", (unsigned char)properties.uuid.bytes[at]);
    puts("");
  }
}

CASE(an_update_keeps_each_node_on_its_device) {
  cudaGraph_t graphs[2][2];
  for (int device : {0, 1}) {
    int *word = word_on(device), value = 1;
    void* arguments[] = {&word, &value};
    cudaKernelNodeParams kernel{(void*)store, 1, 1, 0, arguments};
    cudaMemsetParams fill{word, 0, 0, 4, 1, 1};
    cudaGraphNode_t node;
    for (auto& pair : graphs) CHECK(cudaGraphCreate(&pair[device], 0));
    CHECK(on(device, [&] { return cudaGraphAddKernelNode(&node, graphs[0][device], nullptr, 0, &kernel); }));
    CHECK(cudaGraphAddMemsetNode(&node, graphs[1][device], nullptr, 0, &fill));
  }
  for (int kind : {0, 1}) {
    cudaGraphExec_t executable;
    cudaGraphExecUpdateResultInfo update;
    CHECK(cudaGraphInstantiate(&executable, graphs[kind][0]));
    REFUSED(cudaGraphExecUpdate(executable, graphs[kind][1], &update), cudaErrorGraphExecUpdateFailure);
    EXPECT(update.result, kind ? cudaGraphExecUpdateErrorParametersChanged : cudaGraphExecUpdateErrorUnsupportedFunctionChange);
  }
}

CASE(processes_share_memory_and_events) {
  struct {
    cudaIpcMemHandle_t memory;
    cudaIpcEventHandle_t event;
  } handles;
  int ends[2], status, *memory;
  cudaEvent_t event;
  EXPECT(pipe(ends), 0);
  if (fork() == 0) {
    if (read(ends[0], &handles, sizeof handles) != sizeof handles) exit(1);
    CHECK(cudaIpcOpenMemHandle((void**)&memory, handles.memory, cudaIpcMemLazyEnablePeerAccess));
    CHECK(cudaIpcOpenEventHandle(&event, handles.event));
    CHECK(cudaStreamWaitEvent(0, event));
    append_digit<<<1, 1>>>(memory, 3);
    CHECK(cudaIpcCloseMemHandle(memory));
    exit(0);
  }
  memory = upload(std::vector<int>{1});
  event = new_event(cudaEventInterprocess | cudaEventDisableTiming);
  CHECK(cudaIpcGetMemHandle(&handles.memory, memory));
  CHECK(cudaIpcGetEventHandle(&handles.event, event));
  append_digit<<<1, 1>>>(memory, 2);
  CHECK(cudaEventRecord(event));
  EXPECT(write(ends[1], &handles, sizeof handles), sizeof handles);
  CHECK(cudaDeviceSynchronize());
  wait(&status);
  EXPECT(status, 0);
  EXPECT(value_at(memory), 123);
}
