// Cases for `softwarp check`. One named KIND__what must give errors of that kind (with - for _), on just the lines
// marked `// BUG what`; warning_KIND__what must give such warnings; clean__what must give no error; and quiet__what
// must give no warning of a race either.
#pragma once
#include "../cases/case.h"

inline u32* zeros(size_t n) { return upload(std::vector<u32>(n)); }

template <class T = u32> T* unwritten(size_t n) {
  T* v;
  CHECK(cudaMalloc(&v, n * sizeof(T)));
  return v;
}

inline cudaStream_t stream(unsigned flags = cudaStreamDefault) {
  cudaStream_t made;
  CHECK(cudaStreamCreateWithFlags(&made, flags));
  return made;
}

inline cudaEvent_t end_of(cudaStream_t stream) {
  cudaEvent_t event;
  CHECK(cudaEventCreate(&event));
  CHECK(cudaEventRecord(event, stream));
  return event;
}

// A call of the driver API, in a program that links only the runtime.
#define DRIVER(name) \
  [] { \
    decltype(&name) found; \
    CHECK(cudaGetDriverEntryPointByVersion(#name, (void**)&found, 12000, cudaEnableDefault, nullptr)); \
    return found; \
  }()

// A bug and its twin: `run` is called with false and with true.
#define TWINS(bug, twin, run) \
  CASE(bug) { run(false); cudaDeviceSynchronize(); } \
  CASE(twin) { run(true); CHECK(cudaDeviceSynchronize()); }

// Of a kernel that takes zeroed memory, and whose template parameter mends it.
#define KERNEL_TWINS(bug, twin, kernel, ...) \
  TWINS(bug, twin, ([](bool mended) { ((mended ? kernel<true> : kernel<false>)<<<__VA_ARGS__>>>(zeros(4096))); }))
