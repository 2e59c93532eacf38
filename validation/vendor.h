// What differs between a build by nvcc and one by hipcc. The programs use CUDA's names.
#pragma once

#include <cstddef>

#ifdef __HIP__

#include <hip/hip_runtime.h>

#define cudaDevAttrClockRate hipDeviceAttributeClockRate
#define cudaDevAttrL2CacheSize hipDeviceAttributeL2CacheSize
#define cudaDevAttrComputeCapabilityMajor hipDeviceAttributeComputeCapabilityMajor
#define cudaDevAttrComputeCapabilityMinor hipDeviceAttributeComputeCapabilityMinor
#define cudaDevAttrMultiProcessorCount hipDeviceAttributeMultiprocessorCount
#define cudaDevAttrWarpSize hipDeviceAttributeWarpSize
#define cudaDeviceAttr hipDeviceAttribute_t
#define cudaDeviceGetAttribute hipDeviceGetAttribute
#define cudaDeviceProp hipDeviceProp_t
#define cudaDeviceSynchronize hipDeviceSynchronize
#define cudaError_t hipError_t
#define cudaEventCreate hipEventCreate
#define cudaEventDestroy (void)hipEventDestroy
#define cudaEventElapsedTime hipEventElapsedTime
#define cudaEventRecord hipEventRecord
#define cudaEventSynchronize hipEventSynchronize
#define cudaEvent_t hipEvent_t
#define cudaFree (void)hipFree
#define cudaFuncAttributePreferredSharedMemoryCarveout hipFuncAttributePreferredSharedMemoryCarveout
#define cudaFuncSetAttribute(kernel, ...) hipFuncSetAttribute(reinterpret_cast<const void*>(kernel), __VA_ARGS__)
#define cudaGetDeviceProperties hipGetDeviceProperties
#define cudaGetErrorString hipGetErrorString
#define cudaGetLastError hipGetLastError
#define cudaMalloc hipMalloc
#define cudaMemcpy hipMemcpy
#define cudaMemcpyDeviceToHost hipMemcpyDeviceToHost
#define cudaMemcpyHostToDevice hipMemcpyHostToDevice
#define cudaMemset hipMemset
#define cudaOccupancyMaxActiveBlocksPerMultiprocessor hipOccupancyMaxActiveBlocksPerMultiprocessor
#define cudaSharedmemCarveoutMaxL1 0
#define cudaStream_t hipStream_t
#define cudaSuccess hipSuccess

constexpr bool IS_AMD = true;

#else

#include <cuda_runtime.h>

constexpr bool IS_AMD = false;

#endif

// Keeps a block to one of the two compute units of an RDNA work-group processor, as -mcumode does.
#ifdef __HIP_DEVICE_COMPILE__
#define ON_ONE_COMPUTE_UNIT __attribute__((target("cumode")))
#else
#define ON_ONE_COMPUTE_UNIT
#endif
