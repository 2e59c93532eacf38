// NVML, and the libraries that only load.
#include <cudnn.h>
#include <cupti.h>
#include <cusolverDn.h>
#include <cusparse.h>
#include <dlfcn.h>
#include <nccl.h>
#include <nvml.h>

#include "../cases/case.h"

#define OK(call) EXPECT(call, 0)

// Triton looks for it there.
CASE(cublas_brings_cublas_lt) { EXPECT(dlsym(dlopen("libcublas.so.13", RTLD_NOW), "cublasLtMatmul") != nullptr, true); }

CASE(nvml_agrees_with_the_runtime) {
  nvmlDevice_t device, same;
  unsigned count, clock;
  EXPECT(nvmlDeviceGetCount(&count), NVML_ERROR_UNINITIALIZED);
  OK(nvmlInit());
  OK(nvmlDeviceGetCount(&count));
  EXPECT(nvmlDeviceGetHandleByIndex(count, &device), NVML_ERROR_INVALID_ARGUMENT);
  int last = count - 1, major, minor, version, khz;
  cudaDeviceProp properties;
  CHECK(cudaGetDeviceProperties(&properties, last));
  OK(nvmlDeviceGetHandleByIndex(last, &device));

  char text[96];
  EXPECT(nvmlDeviceGetName(device, text, 3), NVML_ERROR_INSUFFICIENT_SIZE);
  OK(nvmlDeviceGetName(device, text, sizeof text) | strcmp(text, properties.name));
  OK(nvmlDeviceGetUUID(device, text, sizeof text));
  EXPECT(strtoul(text + 4, nullptr, 16) >> 24, (unsigned char)properties.uuid.bytes[0]);
  OK(nvmlDeviceGetHandleByUUID(text, &same)); EXPECT(same, device);
  CHECK(cudaDeviceGetPCIBusId(text, sizeof text, last));
  OK(nvmlDeviceGetHandleByPciBusId(text, &same)); EXPECT(same, device);
  nvmlPciInfo_t pci;
  OK(nvmlDeviceGetPciInfo(device, &pci)); EXPECT(pci.bus, properties.pciBusID); OK(strcmp(pci.busIdLegacy, text));
  OK(nvmlDeviceGetCudaComputeCapability(device, &major, &minor)); EXPECT(10 * major + minor, 10 * properties.major + properties.minor);
  OK(nvmlSystemGetCudaDriverVersion(&version)); EXPECT(version, CUDART_VERSION);
  CHECK(cudaDeviceGetAttribute(&khz, cudaDevAttrMemoryClockRate, last));
  OK(nvmlDeviceGetMaxClockInfo(device, NVML_CLOCK_MEM, &clock)); EXPECT(clock * 1000, khz);

  CHECK(cudaSetDevice(last));
  upload(std::vector<char>(1 << 20));
  nvmlMemory_t memory;
  nvmlMemory_v2_t newer = {nvmlMemory_v2};
  OK(nvmlDeviceGetMemoryInfo(device, &memory) | nvmlDeviceGetMemoryInfo_v2(device, &newer));
  EXPECT(memory.total, properties.totalGlobalMem); EXPECT(memory.used, 1 << 20); EXPECT(newer.free, memory.total - memory.used);
  EXPECT(nvmlDeviceGetSerial(device, text, sizeof text), NVML_ERROR_NOT_SUPPORTED);
  OK(nvmlShutdown());
  EXPECT(nvmlShutdown(), NVML_ERROR_UNINITIALIZED);
}

CASE(versions_are_those_of_the_headers) {
  int version;
  unsigned api;
  EXPECT(cudnnGetVersion(), CUDNN_VERSION);
  OK(cusolverGetVersion(&version)); EXPECT(version, CUSOLVER_VERSION);
  OK(cusparseGetVersion(nullptr, &version)); EXPECT(version, CUSPARSE_VERSION);
  OK(ncclGetVersion(&version)); EXPECT(version, NCCL_VERSION_CODE);
  OK(cuptiGetVersion(&api)); EXPECT(api, CUPTI_API_VERSION);
  EXPECT(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_KERNEL), CUPTI_ERROR_NOT_SUPPORTED);
}

CASE(handles_keep_their_stream) {
#define HANDLE(name) { name##Handle_t handle; cudaStream_t got; OK(name##Create(&handle)); OK(name##SetStream(handle, cudaStreamPerThread)); \
  OK(name##GetStream(handle, &got)); EXPECT(got, cudaStreamPerThread); OK(name##Destroy(handle)); EXPECT(name##Destroy(handle) != 0, true); }
  HANDLE(cudnn) HANDLE(cusolverDn) HANDLE(cusparse)
}

#ifdef REFUSED
CASE(refused) {
  cudnnTensorDescriptor_t tensor;
  cusparseMatDescr_t matrix;
  ncclUniqueId id;
  int size;
  puts(cudnnGetErrorString(cudnnCreateTensorDescriptor(&tensor)));
  puts(cusparseGetErrorName(cusparseCreateMatDescr(&matrix)));
  puts(ncclGetErrorString(ncclGetUniqueId(&id)));
  EXPECT(cusolverDnSgetrf_bufferSize(nullptr, 1, 1, nullptr, 1, &size), CUSOLVER_STATUS_NOT_SUPPORTED);
}
#endif
