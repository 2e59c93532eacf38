// What HIP added after 5.2, whose headers are the only ones that the tests have. The calls are weak, so that a program
// still links with the library of 5.2, and finds them in softwarp's.
#pragma once
#include <hip/hip_runtime.h>

#pragma weak hipGraphKernelNodeGetAttribute
#pragma weak hipGraphKernelNodeSetAttribute
#pragma weak hipLaunchHostFunc
#if HIP_VERSION_MAJOR == 5
enum { hipGraphInstantiateFlagUpload = 2, hipGraphInstantiateFlagDeviceLaunch = 4, hipGraphInstantiateFlagUseNodePriority = 8 };
enum { hipGraphInstantiateSuccess, hipGraphInstantiateError, hipGraphInstantiateInvalidStructure };
enum { hipGraphDebugDotFlagsVerbose = 1, hipGraphDebugDotFlagsKernelNodeParams = 4 };
enum { hipUserObjectNoDestructorSync = 1, hipGraphUserObjectMove = 1 };
using hipUserObject_t = struct hipUserObject*;

struct hipMemAllocNodeParams {
  hipMemPoolProps poolProps;
  const hipMemAccessDesc* accessDescs;
  size_t accessDescCount, bytesize;
  void* dptr;
};
struct hipGraphInstantiateParams {
  hipGraphNode_t errNode_out;
  unsigned long long flags;
  int result_out;
  hipStream_t uploadStream;
};
struct hipGraphNodeParams {
  hipGraphNodeType type;
  int reserved0[3];
  union {
    long long reserved1[29];
    hipKernelNodeParams kernel;
    hipMemsetParams memset;
  };
  long long reserved2;
};
struct HIP_MEMSET_NODE_PARAMS {
  hipDeviceptr_t dst;
  size_t pitch;
  unsigned value, elementSize;
  size_t width, height;
};

#if LIBRARY == 6
// Version 6 has these two only under their C names.
hipError_t hipCreateSurfaceObject(hipSurfaceObject_t*, const hipResourceDesc*) asm("hipCreateSurfaceObject");
hipError_t hipDestroySurfaceObject(hipSurfaceObject_t) asm("hipDestroySurfaceObject");
#endif

#define LATER(name, ...) extern "C" __attribute__((weak)) hipError_t name(__VA_ARGS__)
#define LATER_NODE(name, ...) LATER(name, hipGraphNode_t*, hipGraph_t, const hipGraphNode_t*, size_t, __VA_ARGS__)
LATER_NODE(hipDrvGraphAddMemsetNode, const HIP_MEMSET_NODE_PARAMS*, hipCtx_t);
LATER_NODE(hipGraphAddMemAllocNode, hipMemAllocNodeParams*);
LATER_NODE(hipGraphAddMemFreeNode, void*);
LATER_NODE(hipGraphAddNode, hipGraphNodeParams*);
LATER(hipArray3DGetDescriptor, HIP_ARRAY3D_DESCRIPTOR*, hipArray*);
LATER(hipGetFuncBySymbol, hipFunction_t*, const void*);
LATER(hipGraphDebugDotPrint, hipGraph_t, const char*, unsigned);
LATER(hipGraphInstantiateWithParams, hipGraphExec_t*, hipGraph_t, hipGraphInstantiateParams*);
LATER(hipGraphKernelNodeCopyAttributes, hipGraphNode_t, hipGraphNode_t);
LATER(hipGraphNodeGetEnabled, hipGraphExec_t, hipGraphNode_t, unsigned*);
LATER(hipGraphNodeSetEnabled, hipGraphExec_t, hipGraphNode_t, unsigned);
LATER(hipGraphRetainUserObject, hipGraph_t, hipUserObject_t, unsigned, unsigned);
LATER(hipModuleLaunchCooperativeKernel, hipFunction_t, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
      hipStream_t, void**);
LATER(hipUserObjectCreate, hipUserObject_t*, void*, hipHostFn_t, unsigned, unsigned);
#endif
