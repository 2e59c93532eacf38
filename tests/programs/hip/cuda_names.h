// Lets hipcc build CUDA's cases: each of CUDA's names that they use stands for HIP's.
#pragma once
#include <hip/hip_runtime.h>
// After hip_runtime.h, which it needs.
#include <hip/hip_cooperative_groups.h>

#include <array>

#include "later_calls.h"

#define cuMemAddressFree hipMemAddressFree
#define cuMemCreate hipMemCreate
#define cuMemExportToShareableHandle hipMemExportToShareableHandle
#define cuMemImportFromShareableHandle hipMemImportFromShareableHandle
#define cuMemMap hipMemMap
#define cuMemRelease hipMemRelease
#define cuMemRetainAllocationHandle hipMemRetainAllocationHandle
#define cuMemSetAccess hipMemSetAccess
#define cuMemUnmap hipMemUnmap
#define cuMemsetD32 hipMemsetD32
#define cuPointerGetAttribute hipPointerGetAttribute
#define cudaDeviceEnablePeerAccess hipDeviceEnablePeerAccess
#define cudaDeviceGetDefaultMemPool hipDeviceGetDefaultMemPool
#define cudaDeviceReset hipDeviceReset
#define cudaDeviceSetMemPool hipDeviceSetMemPool
#define cudaDeviceSynchronize hipDeviceSynchronize
#define cudaErrorCooperativeLaunchTooLarge hipErrorCooperativeLaunchTooLarge
#define cudaErrorGraphExecUpdateFailure hipErrorGraphExecUpdateFailure
#define cudaErrorIllegalAddress hipErrorIllegalAddress
#define cudaErrorInvalidDevice hipErrorInvalidDevice
#define cudaErrorInvalidValue hipErrorInvalidValue
#define cudaErrorMemoryAllocation hipErrorMemoryAllocation
#define cudaErrorNotSupported hipErrorNotSupported
#define cudaErrorStreamCaptureImplicit hipErrorStreamCaptureImplicit
#define cudaErrorStreamCaptureInvalidated hipErrorStreamCaptureInvalidated
#define cudaErrorStreamCaptureUnjoined hipErrorStreamCaptureUnjoined
#define cudaErrorStreamCaptureUnsupported hipErrorStreamCaptureUnsupported
#define cudaError_t hipError_t
#define cudaEventCreateWithFlags hipEventCreateWithFlags
#define cudaEventDefault hipEventDefault
#define cudaEventRecord hipEventRecord
#define cudaEvent_t hipEvent_t
#define cudaFree hipFree
#define cudaFreeAsync hipFreeAsync
#define cudaGetLastError hipGetLastError
#define cudaGraphAddChildGraphNode hipGraphAddChildGraphNode
#define cudaGraphAddEmptyNode hipGraphAddEmptyNode
#define cudaGraphAddKernelNode hipGraphAddKernelNode
#define cudaGraphAddMemAllocNode hipGraphAddMemAllocNode
#define cudaGraphAddMemFreeNode hipGraphAddMemFreeNode
#define cudaGraphAddMemcpyNode1D hipGraphAddMemcpyNode1D
#define cudaGraphAddMemsetNode hipGraphAddMemsetNode
#define cudaGraphClone hipGraphClone
#define cudaGraphCreate hipGraphCreate
#define cudaGraphDebugDotFlagsKernelNodeParams hipGraphDebugDotFlagsKernelNodeParams
#define cudaGraphDebugDotFlagsVerbose hipGraphDebugDotFlagsVerbose
#define cudaGraphDebugDotPrint hipGraphDebugDotPrint
#define cudaGraphDestroy hipGraphDestroy
#define cudaGraphDestroyNode hipGraphDestroyNode
#define cudaGraphExecDestroy hipGraphExecDestroy
#define cudaGraphExecKernelNodeSetParams hipGraphExecKernelNodeSetParams
#define cudaGraphExecMemcpyNodeSetParams hipGraphExecMemcpyNodeSetParams
#define cudaGraphExecMemcpyNodeSetParams1D hipGraphExecMemcpyNodeSetParams1D
#define cudaGraphExecMemsetNodeSetParams hipGraphExecMemsetNodeSetParams
#define cudaGraphExecUpdateError hipGraphExecUpdateError
#define cudaGraphExecUpdateErrorParametersChanged hipGraphExecUpdateErrorParametersChanged
#define cudaGraphExecUpdateErrorTopologyChanged hipGraphExecUpdateErrorTopologyChanged
#define cudaGraphExecUpdateSuccess hipGraphExecUpdateSuccess
#define cudaGraphExec_t hipGraphExec_t
#define cudaGraphGetNodes hipGraphGetNodes
#define cudaGraphInstantiateError hipGraphInstantiateError
#define cudaGraphInstantiateFlagAutoFreeOnLaunch hipGraphInstantiateFlagAutoFreeOnLaunch
#define cudaGraphInstantiateFlagDeviceLaunch hipGraphInstantiateFlagDeviceLaunch
#define cudaGraphInstantiateFlagUpload hipGraphInstantiateFlagUpload
#define cudaGraphInstantiateFlagUseNodePriority hipGraphInstantiateFlagUseNodePriority
#define cudaGraphInstantiateInvalidStructure hipGraphInstantiateInvalidStructure
#define cudaGraphInstantiateParams hipGraphInstantiateParams
#define cudaGraphInstantiateWithParams hipGraphInstantiateWithParams
#define cudaGraphKernelNodeSetParams hipGraphKernelNodeSetParams
#define cudaGraphLaunch hipGraphLaunch
#define cudaGraphNodeFindInClone hipGraphNodeFindInClone
#define cudaGraphNodeGetEnabled hipGraphNodeGetEnabled
#define cudaGraphNodeSetEnabled hipGraphNodeSetEnabled
#define cudaGraphNode_t hipGraphNode_t
#define cudaGraph_t hipGraph_t
#define cudaKernelNodeParams hipKernelNodeParams
#define cudaLaunchHostFunc hipLaunchHostFunc
#define cudaMalloc hipMalloc
#define cudaMallocAsync hipMallocAsync
#define cudaMallocFromPoolAsync hipMallocFromPoolAsync
#define cudaMemAccessDesc hipMemAccessDesc
#define cudaMemAccessFlags hipMemAccessFlags
#define cudaMemAccessFlagsProtNone hipMemAccessFlagsProtNone
#define cudaMemAccessFlagsProtRead hipMemAccessFlagsProtRead
#define cudaMemAccessFlagsProtReadWrite hipMemAccessFlagsProtReadWrite
#define cudaMemAllocNodeParams hipMemAllocNodeParams
#define cudaMemAllocationTypePinned hipMemAllocationTypePinned
#define cudaMemGetInfo hipMemGetInfo
#define cudaMemHandleTypeNone hipMemHandleTypeNone
#define cudaMemHandleTypePosixFileDescriptor hipMemHandleTypePosixFileDescriptor
#define cudaMemLocationType hipMemLocationType
#define cudaMemLocationTypeDevice hipMemLocationTypeDevice
#define cudaMemPoolAttr hipMemPoolAttr
#define cudaMemPoolAttrReleaseThreshold hipMemPoolAttrReleaseThreshold
#define cudaMemPoolAttrReservedMemCurrent hipMemPoolAttrReservedMemCurrent
#define cudaMemPoolAttrReservedMemHigh hipMemPoolAttrReservedMemHigh
#define cudaMemPoolAttrUsedMemCurrent hipMemPoolAttrUsedMemCurrent
#define cudaMemPoolAttrUsedMemHigh hipMemPoolAttrUsedMemHigh
#define cudaMemPoolDestroy hipMemPoolDestroy
#define cudaMemPoolExportPointer hipMemPoolExportPointer
#define cudaMemPoolExportToShareableHandle hipMemPoolExportToShareableHandle
#define cudaMemPoolGetAttribute hipMemPoolGetAttribute
#define cudaMemPoolImportFromShareableHandle hipMemPoolImportFromShareableHandle
#define cudaMemPoolImportPointer hipMemPoolImportPointer
#define cudaMemPoolPtrExportData hipMemPoolPtrExportData
#define cudaMemPoolSetAccess hipMemPoolSetAccess
#define cudaMemPoolSetAttribute hipMemPoolSetAttribute
#define cudaMemPoolTrimTo hipMemPoolTrimTo
#define cudaMemPool_t hipMemPool_t
#define cudaMemcpy3DParms hipMemcpy3DParms
#define cudaMemcpyAsync hipMemcpyAsync
#define cudaMemcpyDefault hipMemcpyDefault
#define cudaMemcpyDeviceToHost hipMemcpyDeviceToHost
#define cudaMemcpyPeer hipMemcpyPeer
#define cudaMemset hipMemset
#define cudaMemsetParams hipMemsetParams
#define cudaSetDevice hipSetDevice
#define cudaStreamBeginCapture hipStreamBeginCapture
#define cudaStreamCaptureModeGlobal hipStreamCaptureModeGlobal
#define cudaStreamCreateWithFlags hipStreamCreateWithFlags
#define cudaStreamDefault hipStreamDefault
#define cudaStreamEndCapture hipStreamEndCapture
#define cudaStreamNonBlocking hipStreamNonBlocking
#define cudaStreamQuery hipStreamQuery
#define cudaStreamSynchronize hipStreamSynchronize
#define cudaStream_t hipStream_t
#define cudaSuccess hipSuccess

// These have other names.
#define CUDA_ERROR_INVALID_VALUE hipErrorInvalidValue
#define CUDA_ERROR_NOT_SUPPORTED hipErrorNotSupported
#define CUDA_ERROR_OUT_OF_MEMORY hipErrorOutOfMemory
#define CUDA_SUCCESS hipSuccess
#define CU_MEM_ACCESS_FLAGS_PROT_READ hipMemAccessFlagsProtRead
#define CU_MEM_ACCESS_FLAGS_PROT_READWRITE hipMemAccessFlagsProtReadWrite
#define CU_MEM_ALLOCATION_TYPE_PINNED hipMemAllocationTypePinned
#define CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR hipMemHandleTypePosixFileDescriptor
#define CU_MEM_LOCATION_TYPE_DEVICE hipMemLocationTypeDevice
#define CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL
#define CUmemAccessDesc hipMemAccessDesc
#define CUmemAccess_flags hipMemAccessFlags
#define CUmemAllocationProp hipMemAllocationProp
#define CUmemGenericAllocationHandle hipMemGenericAllocationHandle_t
#define CUpointer_attribute hipPointer_attribute
#define CUresult hipError_t
#define cuMemFree hipFree
#define cudaGraphExecUpdateErrorAttributesChanged hipGraphExecUpdateErrorParametersChanged
#define cudaLaunchAttributeID hipKernelNodeAttrID
#define cudaLaunchAttributeCooperative hipKernelNodeAttributeCooperative
#define cudaLaunchAttributePriority hipKernelNodeAttrID(8)
#define cudaMallocHost hipHostMalloc
#define requestedHandleTypes requestedHandleType

// These have other arguments. HIP has no data on edges.
#define cudaGraphGetEdges(graph, from, to, data, count) hipGraphGetEdges(graph, from, to, count)
#define cudaLaunchCooperativeKernel(...) hipLaunchCooperativeKernel(__VA_ARGS__, 0, 0)
#define cudaStreamWaitEvent(stream, event) hipStreamWaitEvent(stream, event, 0)

inline hipError_t cudaGraphAddDependencies(hipGraph_t graph, hipGraphNode_t* from, hipGraphNode_t* to, std::nullptr_t, size_t count) {
  return hipGraphAddDependencies(graph, from, to, count);
}
inline hipError_t cudaGraphRemoveDependencies(hipGraph_t graph, hipGraphNode_t* from, hipGraphNode_t* to, std::nullptr_t, size_t count) {
  return hipGraphRemoveDependencies(graph, from, to, count);
}
inline hipError_t cudaGraphInstantiate(hipGraphExec_t* executable, hipGraph_t graph, unsigned long long flags = 0) {
  return hipGraphInstantiateWithFlags(executable, graph, flags);
}

struct cudaGraphExecUpdateResultInfo {
  hipGraphExecUpdateResult result;
  hipGraphNode_t errorNode;
};
inline hipError_t cudaGraphExecUpdate(hipGraphExec_t executable, hipGraph_t graph, cudaGraphExecUpdateResultInfo* info) {
  return hipGraphExecUpdate(executable, graph, &info->errorNode, &info->result);
}

// CUDA's driver has an integer here, to which the cases add.
using CUdeviceptr = char*;
#define cuMemAddressReserve(start, ...) hipMemAddressReserve((void**)start, __VA_ARGS__)

// These two have a field that HIP added after 5.2.
union cudaLaunchAttributeValue {
  hipKernelNodeAttrValue value;
  int priority;
};
#define cudaGraphKernelNodeSetAttribute(node, id, given) hipGraphKernelNodeSetAttribute(node, id, &(given)->value)

struct cudaMemPoolProps {
  hipMemAllocationType allocType;
  hipMemAllocationHandleType handleTypes;
  hipMemLocation location;
  void* win32SecurityAttributes;
  size_t maxSize;
  unsigned char reserved[56];
};
#define cudaMemPoolCreate(pool, properties) hipMemPoolCreate(pool, (hipMemPoolProps*)properties)
