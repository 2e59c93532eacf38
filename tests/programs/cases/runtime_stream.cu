// Streams, events and host functions.
#include "runtime.h"

CASE(a_stream_keeps_its_flags_and_priority) {
  int least, greatest, priority;
  unsigned flags;
  unsigned long long ids[2];
  cudaStream_t stream, other = new_stream();
  CHECK(cudaDeviceGetStreamPriorityRange(&least, &greatest));
  EXPECT(greatest < least, true);
  CHECK(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, greatest - 10));
  CHECK(cudaStreamGetFlags(stream, &flags));
  EXPECT(flags, cudaStreamNonBlocking);
  CHECK(cudaStreamGetId(stream, &ids[0]));
  CHECK(cudaStreamGetId(other, &ids[1]));
  EXPECT(ids[0] != ids[1], true);

  cudaStreamAttrValue value = {}, copied = {};
  value.accessPolicyWindow.num_bytes = 77;
  CHECK(cudaStreamSetAttribute(stream, cudaStreamAttributeAccessPolicyWindow, &value));
  CHECK(cudaStreamCopyAttributes(other, stream));
  CHECK(cudaStreamGetAttribute(other, cudaStreamAttributeAccessPolicyWindow, &copied));
  CHECK(cudaStreamGetPriority(other, &priority));
  EXPECT(copied.accessPolicyWindow.num_bytes, 77);
  EXPECT(priority, greatest);
}

CASE(bad_handles_are_errors) {
  cudaStream_t stream = new_stream();
  cudaEvent_t event = new_event(), live = new_event();
  CHECK(cudaStreamDestroy(stream));
  CHECK(cudaEventDestroy(event));
  for (cudaStream_t bad : {stream, (cudaStream_t)live, (cudaStream_t)0x123456}) {
    if (ON_CARD) break;
    REFUSED(cudaStreamSynchronize(bad), cudaErrorInvalidResourceHandle);
    REFUSED(cudaStreamDestroy(bad), cudaErrorInvalidResourceHandle);
    REFUSED(cudaEventRecord(live, bad), cudaErrorInvalidResourceHandle);
    store<<<1, 1, 0, bad>>>(nullptr, 0);
    EXPECT(cudaGetLastError(), cudaErrorInvalidResourceHandle);
  }
  for (cudaEvent_t bad : {event, cudaEvent_t(nullptr)}) {
    if (ON_CARD && bad) continue;
    REFUSED(cudaEventQuery(bad), cudaErrorInvalidResourceHandle);
    REFUSED(cudaStreamWaitEvent(0, bad), cudaErrorInvalidResourceHandle);
  }
  REFUSED(cudaStreamDestroy(0), cudaErrorInvalidResourceHandle);
  REFUSED(cudaStreamCreate(nullptr), cudaErrorInvalidValue);
  REFUSED(cudaStreamCreateWithFlags(&stream, 2), cudaErrorInvalidValue);
  REFUSED(cudaEventCreateWithFlags(&event, cudaEventInterprocess), cudaErrorInvalidValue);
  REFUSED(cudaLaunchHostFunc(0, nullptr, nullptr), cudaErrorInvalidValue);
}

CASE(the_legacy_stream_takes_turns_with_blocking_ones) {
  int* number = zeroed<int>(1);
  cudaStream_t blocking = new_stream(), free_running = new_stream(cudaStreamNonBlocking);
  Gate gate(blocking);
  append_digit<<<1, 1, 0, blocking>>>(number, 2);
  append_digit<<<1, 1, 0, cudaStreamLegacy>>>(number, 3);
  append_digit<<<1, 1, 0, cudaStreamPerThread>>>(number, 4);
  append_digit<<<1, 1, 0, free_running>>>(number, 1);
  CHECK(cudaStreamSynchronize(free_running));
  gate.open();
  EXPECT(value_at(number), 1234);
}

CASE(each_thread_has_a_stream_of_its_own) {
  int* number = zeroed<int>(1);
  Gate gate(cudaStreamPerThread);
  append_digit<<<1, 1, 0, cudaStreamPerThread>>>(number, 2);
  std::thread([=] {
    append_digit<<<1, 1, 0, cudaStreamPerThread>>>(number, 1);
    CHECK(cudaStreamSynchronize(cudaStreamPerThread));
  }).join();
  gate.open();
  EXPECT(value_at(number), 12);
}

CASE(not_ready_is_no_error) {
  cudaStream_t stream = new_stream();
  cudaEvent_t start = new_event(), end = new_event();
  float milliseconds;
  CHECK(cudaEventRecord(start, stream));
  Gate gate(stream);
  CHECK(cudaEventRecord(end, stream));
  EXPECT(cudaStreamQuery(stream), cudaErrorNotReady);
  EXPECT(cudaEventQuery(end), cudaErrorNotReady);
  EXPECT(cudaEventElapsedTime(&milliseconds, start, end), cudaErrorNotReady);
  EXPECT(cudaGetLastError(), cudaSuccess);
  EXPECT(gate.is_waited_for([&] { CHECK(cudaEventSynchronize(end)); }), true);
  CHECK(cudaEventQuery(end));
  CHECK(cudaStreamQuery(stream));

  float backwards;
  CHECK(cudaEventElapsedTime(&milliseconds, start, end));
  CHECK(cudaEventElapsedTime(&backwards, end, start));
  EXPECT(milliseconds > 0 && backwards == -milliseconds, true);
}

CASE(an_event_needs_a_time_to_give_one) {
  cudaEvent_t recorded = new_event(), unrecorded = new_event(), untimed = new_event(cudaEventDisableTiming);
  float milliseconds;
  CHECK(cudaEventRecord(recorded));
  CHECK(cudaEventRecord(untimed));
  CHECK(cudaEventQuery(unrecorded));
  CHECK(cudaEventSynchronize(unrecorded));
  CHECK(cudaStreamWaitEvent(0, unrecorded));
  CHECK(cudaDeviceSynchronize());
  REFUSED(cudaEventElapsedTime(&milliseconds, recorded, unrecorded), cudaErrorInvalidResourceHandle);
  REFUSED(cudaEventElapsedTime(&milliseconds, recorded, untimed), cudaErrorInvalidResourceHandle);
}

CASE(a_wait_outlasts_its_event_and_stream) {
  int* number = zeroed<int>(1);
  cudaStream_t first = new_stream(), second = new_stream();
  cudaEvent_t event = new_event();
  Gate gate(first);
  append_digit<<<1, 1, 0, first>>>(number, 1);
  CHECK(cudaEventRecord(event, first));
  CHECK(cudaStreamWaitEvent(second, event));
  append_digit<<<1, 1, 0, second>>>(number, 2);
  CHECK(cudaEventRecord(event, new_stream()));
  CHECK(cudaEventDestroy(event));
  CHECK(cudaStreamDestroy(first));
  EXPECT(gate.is_waited_for([&] { CHECK(cudaStreamSynchronize(second)); }), true);
  EXPECT(value_at(number), 12);
}

CASE(host_functions_run_in_order_and_cannot_use_the_device) {
  static int* number = pinned<int>(1);
  static cudaStream_t stream = new_stream();
  append_digit<<<1, 1, 0, stream>>>(number, 1);
  CHECK(cudaLaunchHostFunc(stream, [](void* digit) { *number = *number * 10 + (intptr_t)digit; }, (void*)2));
  append_digit<<<1, 1, 0, stream>>>(number, 3);
  auto callback = [](cudaStream_t from, cudaError_t status, void*) {
    EXPECT(from, stream);
    EXPECT(status, cudaSuccess);
    EXPECT(cudaDeviceSynchronize(), cudaErrorNotPermitted);
    *number = *number * 10 + 4;
  };
  CHECK(cudaStreamAddCallback(stream, callback, nullptr, 0));
  CHECK(cudaStreamSynchronize(stream));
  EXPECT(*number, 1234);
}

CASE(many_threads_call_at_once) {
  std::atomic<int> right{0};
  std::vector<std::thread> threads;
  for (int id = 1; id <= 8; id++)
    threads.emplace_back([&, id] {
      for (int round = 0; round < 25; round++) {
        cudaStream_t stream = new_stream(round % 2);
        cudaEvent_t event = new_event();
        int *number, result = round;
        CHECK(cudaMalloc(&number, 4));
        CHECK(cudaMemcpyAsync(number, &result, 4, cudaMemcpyHostToDevice, stream));
        append_digit<<<1, 1, 0, stream>>>(number, id);
        CHECK(cudaEventRecord(event, stream));
        CHECK(cudaStreamWaitEvent(0, event));
        right += value_at(number) == round * 10 + id;
        CHECK(cudaFree(number));
        CHECK(cudaEventDestroy(event));
        CHECK(cudaStreamDestroy(stream));
      }
    });
  for (auto& thread : threads) thread.join();
  EXPECT(right, 200);
}
