// What the cases of the runtime API share.
#pragma once
#include <atomic>
#include <thread>

#include "case.h"

// The call fails with that code, which is then the thread's last error, once.
#define REFUSED(call, code)                  \
  do {                                       \
    EXPECT(call, code);                      \
    EXPECT(cudaGetLastError(), code);        \
    EXPECT(cudaGetLastError(), cudaSuccess); \
  } while (0)

// Holds a stream up until it is opened. A call that wrongly waits for the stream hangs the case.
class Gate {
 public:
  explicit Gate(cudaStream_t stream) { CHECK(cudaLaunchHostFunc(stream, wait, this)); }
  void open() { is_open = true; }
  // Opens it while `call` runs. A call that wrongly does not wait returns first.
  template <class F> bool is_waited_for(F call) {
    std::thread opener([this] {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      open();
    });
    call();
    bool waited = is_open;
    opener.join();
    return waited;
  }
  ~Gate() {
    open();
    while (!passed) std::this_thread::yield();
  }

 private:
  static void wait(void* self) {
    Gate* gate = static_cast<Gate*>(self);
    while (!gate->is_open) std::this_thread::yield();
    gate->passed = true;
  }
  std::atomic<bool> is_open{false}, passed{false};
};

inline cudaStream_t new_stream(unsigned flags = cudaStreamDefault) {
  cudaStream_t stream;
  CHECK(cudaStreamCreateWithFlags(&stream, flags));
  return stream;
}

inline cudaEvent_t new_event(unsigned flags = cudaEventDefault) {
  cudaEvent_t event;
  CHECK(cudaEventCreateWithFlags(&event, flags));
  return event;
}

template <class T> T* pinned(size_t count) {
  T* memory;
  CHECK(cudaMallocHost(&memory, count * sizeof(T)));
  memset(memory, 0, count * sizeof(T));
  return memory;
}

template <class T> T* zeroed(size_t count) { return upload(std::vector<T>(count)); }

template <class T> T value_at(const T* device) { return download(device, 1)[0]; }

__global__ void store(int* to, int value) { *to = value; }
__global__ void append_digit(int* number, int digit) { *number = *number * 10 + digit; }
