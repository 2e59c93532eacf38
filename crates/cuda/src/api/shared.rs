//! The calls of the runtime and of the driver that `softwarp-capi` defines.

use softwarp_capi::export_shared;

export_shared! {
    // Allocation
    cudaMalloc = malloc;
    cudaMallocPitch = malloc_pitch;
    driver::cuMemAllocPitch_v2 = mem_alloc_pitch;
    cudaMalloc3D = malloc_3d;
    cudaMemGetInfo, driver::cuMemGetInfo_v2 = mem_get_info;

    // Array
    cudaCreateChannelDesc = create_channel_desc;
    cudaGetMipmappedArrayLevel, driver::cuMipmappedArrayGetLevel = get_mipmapped_array_level;
    cudaFreeArray = free_array;
    cudaFreeMipmappedArray = free_mipmapped_array;
    cudaArrayGetInfo = array_get_info;
    cudaGetChannelDesc = get_channel_desc;
    driver::cuArrayDestroy = array_destroy;
    driver::cuMipmappedArrayDestroy = mipmapped_array_destroy;
    cudaDestroyTextureObject, driver::cuTexObjectDestroy, cudaDestroySurfaceObject, driver::cuSurfObjectDestroy =
        destroy_texture_object;
    cudaGetTextureObjectResourceDesc, cudaGetSurfaceObjectResourceDesc = get_texture_object_resource_desc;

    // Array copy
    cudaMemcpy2DToArray = memcpy_2d_to_array;
    cudaMemcpy2DFromArray = memcpy_2d_from_array;
    cudaMemcpyToArray = memcpy_to_array;
    cudaMemcpyFromArray = memcpy_from_array;
    cudaMemcpy2DToArrayAsync = memcpy_2d_to_array_async;
    cudaMemcpy2DFromArrayAsync = memcpy_2d_from_array_async;
    cudaMemcpyToArrayAsync = memcpy_to_array_async;
    cudaMemcpyFromArrayAsync = memcpy_from_array_async;
    cudaMemcpy2DArrayToArray = memcpy_2d_array_to_array;
    cudaMemcpyArrayToArray = memcpy_array_to_array;

    // Cache
    cudaDeviceGetCacheConfig, driver::cuCtxGetCacheConfig, cudaThreadGetCacheConfig = device_get_cache_config;
    cudaDeviceSetCacheConfig, driver::cuCtxSetCacheConfig, cudaThreadSetCacheConfig = device_set_cache_config;
    cudaDeviceGetSharedMemConfig, driver::cuCtxGetSharedMemConfig = device_get_shared_mem_config;
    cudaDeviceSetSharedMemConfig, driver::cuCtxSetSharedMemConfig = device_set_shared_mem_config;
    cudaFuncSetCacheConfig, driver::cuFuncSetCacheConfig = func_set_cache_config;
    cudaFuncSetSharedMemConfig, driver::cuFuncSetSharedMemConfig = func_set_shared_mem_config;

    // Capture
    cudaStreamBeginCapture, driver::cuStreamBeginCapture_v2 = stream_begin_capture;
    cudaStreamBeginCaptureToGraph, driver::cuStreamBeginCaptureToGraph = stream_begin_capture_to_graph;
    cudaStreamEndCapture, driver::cuStreamEndCapture = stream_end_capture;
    cudaThreadExchangeStreamCaptureMode, driver::cuThreadExchangeStreamCaptureMode =
        thread_exchange_stream_capture_mode;
    cudaStreamGetCaptureInfo, driver::cuStreamGetCaptureInfo_v3, cudaStreamGetCaptureInfo_v3 =
        stream_get_capture_info_with_data;
    cudaStreamGetCaptureInfo_v2, driver::cuStreamGetCaptureInfo_v2 = stream_get_capture_info_with_nodes;
    cudaStreamGetCaptureInfo_in12, driver::cuStreamGetCaptureInfo = stream_get_capture_info;
    cudaStreamUpdateCaptureDependencies, driver::cuStreamUpdateCaptureDependencies_v2,
    cudaStreamUpdateCaptureDependencies_v2 =
        stream_update_capture_dependencies_with_data;
    cudaStreamUpdateCaptureDependencies_in12, driver::cuStreamUpdateCaptureDependencies =
        stream_update_capture_dependencies;
    cudaStreamIsCapturing, driver::cuStreamIsCapturing = stream_is_capturing;

    // Copy
    cudaMemcpy = memcpy;
    cudaMemcpyAsync = memcpy_async;
    cudaMemcpyPeer = memcpy_peer;
    cudaMemcpyPeerAsync = memcpy_peer_async;
    cudaMemcpy2D = memcpy_2d;
    cudaMemcpy2DAsync = memcpy_2d_async;
    cudaMemcpy3D = memcpy_3d;
    cudaMemcpy3DAsync = memcpy_3d_async;

    // Device
    cudaGetDeviceCount, driver::cuDeviceGetCount = get_device_count;
    cudaGetDevice = get_device;
    cudaSetDevice = set_device;
    cudaChooseDevice = choose_device;
    cudaSetValidDevices = set_valid_devices;
    driver::cuDeviceGet = device_get;
    driver::cuDeviceGetName = device_get_name;
    driver::cuDeviceTotalMem_v2 = device_total_mem;
    driver::cuDeviceComputeCapability = device_compute_capability;
    cudaDeviceGetPCIBusId, driver::cuDeviceGetPCIBusId = device_get_pci_bus_id;
    cudaDeviceGetByPCIBusId, driver::cuDeviceGetByPCIBusId = device_get_by_pci_bus_id;
    cudaDeviceSynchronize, driver::cuCtxSynchronize, cudaThreadSynchronize = device_synchronize;
    cudaProfilerStart, driver::cuProfilerStart = profiler_start;
    cudaProfilerStop, driver::cuProfilerStop = profiler_stop;

    // Event
    cudaEventCreate = event_create;
    cudaEventCreateWithFlags, driver::cuEventCreate = event_create_with_flags;
    cudaEventDestroy, driver::cuEventDestroy, driver::cuEventDestroy_v2 = event_destroy;
    cudaEventRecord, driver::cuEventRecord = event_record;
    cudaEventRecordWithFlags, driver::cuEventRecordWithFlags = event_record_with_flags;
    cudaEventQuery, driver::cuEventQuery = event_query;
    cudaEventSynchronize, driver::cuEventSynchronize = event_synchronize;
    cudaEventElapsedTime, driver::cuEventElapsedTime, driver::cuEventElapsedTime_v2, cudaEventElapsedTime_v2 =
        event_elapsed_time;

    // Executable
    cudaGraphInstantiateWithFlags, driver::cuGraphInstantiateWithFlags, cudaGraphInstantiate =
        graph_instantiate_with_flags;
    cudaGraphExecDestroy, driver::cuGraphExecDestroy = graph_exec_destroy;
    cudaGraphExecGetFlags, driver::cuGraphExecGetFlags = graph_exec_get_flags;
    cudaGraphLaunch, driver::cuGraphLaunch = graph_launch;
    cudaGraphUpload, driver::cuGraphUpload = graph_upload;
    cudaGraphExecUpdate, driver::cuGraphExecUpdate_v2 = graph_exec_update_with_info;
    cudaGraphNodeSetEnabled, driver::cuGraphNodeSetEnabled = graph_node_set_enabled;
    cudaGraphNodeGetEnabled, driver::cuGraphNodeGetEnabled = graph_node_get_enabled;
    driver::cuGraphExecUpdate = graph_exec_update;

    // Graph
    cudaGraphCreate, driver::cuGraphCreate = graph_create;
    cudaGraphDestroy, driver::cuGraphDestroy = graph_destroy;
    cudaGraphClone, driver::cuGraphClone = graph_clone;
    cudaGraphNodeFindInClone, driver::cuGraphNodeFindInClone = graph_node_find_in_clone;
    cudaGraphGetNodes, driver::cuGraphGetNodes = graph_get_nodes;
    cudaGraphGetRootNodes, driver::cuGraphGetRootNodes = graph_get_root_nodes;
    cudaGraphGetEdges, driver::cuGraphGetEdges_v2, cudaGraphGetEdges_v2 = graph_get_edges_with_data;
    cudaGraphGetEdges_in12, driver::cuGraphGetEdges = graph_get_edges;
    cudaGraphNodeGetDependencies, driver::cuGraphNodeGetDependencies_v2, cudaGraphNodeGetDependencies_v2 =
        graph_node_get_dependencies_with_data;
    cudaGraphNodeGetDependencies_in12, driver::cuGraphNodeGetDependencies = graph_node_get_dependencies;
    cudaGraphNodeGetDependentNodes, driver::cuGraphNodeGetDependentNodes_v2, cudaGraphNodeGetDependentNodes_v2 =
        graph_node_get_dependent_nodes_with_data;
    cudaGraphNodeGetDependentNodes_in12, driver::cuGraphNodeGetDependentNodes = graph_node_get_dependent_nodes;
    cudaGraphAddDependencies, driver::cuGraphAddDependencies_v2, cudaGraphAddDependencies_v2 =
        graph_add_dependencies_with_data;
    cudaGraphAddDependencies_in12, driver::cuGraphAddDependencies = graph_add_dependencies;
    cudaGraphRemoveDependencies, driver::cuGraphRemoveDependencies_v2, cudaGraphRemoveDependencies_v2 =
        graph_remove_dependencies_with_data;
    cudaGraphRemoveDependencies_in12, driver::cuGraphRemoveDependencies = graph_remove_dependencies;
    cudaGraphDebugDotPrint, driver::cuGraphDebugDotPrint = graph_debug_dot_print;
    cudaDeviceGetGraphMemAttribute, driver::cuDeviceGetGraphMemAttribute = device_get_graph_mem_attribute;
    cudaDeviceSetGraphMemAttribute, driver::cuDeviceSetGraphMemAttribute = device_set_graph_mem_attribute;
    cudaDeviceGraphMemTrim, driver::cuDeviceGraphMemTrim = device_graph_mem_trim;

    // Host memory
    cudaMallocHost, driver::cuMemAllocHost_v2 = malloc_host;
    cudaHostAlloc, driver::cuMemHostAlloc = host_alloc;
    cudaHostRegister, driver::cuMemHostRegister, driver::cuMemHostRegister_v2 = host_register;
    cudaHostUnregister, driver::cuMemHostUnregister = host_unregister;
    cudaHostGetDevicePointer, driver::cuMemHostGetDevicePointer_v2 = host_get_device_pointer;

    // Interprocess
    cudaIpcGetMemHandle, driver::cuIpcGetMemHandle = ipc_get_mem_handle;
    cudaIpcOpenMemHandle, driver::cuIpcOpenMemHandle, driver::cuIpcOpenMemHandle_v2 = ipc_open_mem_handle;
    cudaIpcCloseMemHandle, driver::cuIpcCloseMemHandle = ipc_close_mem_handle;
    cudaIpcGetEventHandle, driver::cuIpcGetEventHandle = ipc_get_event_handle;
    cudaIpcOpenEventHandle, driver::cuIpcOpenEventHandle = ipc_open_event_handle;

    // Launch
    __cudaPushCallConfiguration = push_call_configuration;
    __cudaPopCallConfiguration = pop_call_configuration;
    cudaLaunchKernel, __cudaLaunchKernel = launch_kernel;
    cudaLaunchCooperativeKernel = launch_cooperative_kernel;

    // Managed
    cudaMallocManaged, driver::cuMemAllocManaged = malloc_managed;
    cudaStreamAttachMemAsync, driver::cuStreamAttachMemAsync = stream_attach_mem_async;
    cudaMemAdvise, driver::cuMemAdvise_v2, cudaMemAdvise_v2 = mem_advise_with_location;
    cudaMemAdvise_in12, driver::cuMemAdvise = mem_advise;
    cudaMemPrefetchAsync, driver::cuMemPrefetchAsync_v2, cudaMemPrefetchAsync_v2 = mem_prefetch_async_with_location;
    cudaMemPrefetchAsync_in12, driver::cuMemPrefetchAsync = mem_prefetch_async;
    cudaMemRangeGetAttribute, driver::cuMemRangeGetAttribute = mem_range_get_attribute;
    cudaMemRangeGetAttributes, driver::cuMemRangeGetAttributes = mem_range_get_attributes;

    // Memset
    cudaMemset = memset;
    cudaMemsetAsync = memset_async;
    cudaMemset2D = memset_2d;
    cudaMemset2DAsync = memset_2d_async;
    cudaMemset3D = memset_3d;
    cudaMemset3DAsync = memset_3d_async;
    driver::cuMemsetD8_v2 = memset_d8;
    driver::cuMemsetD8Async = memset_d8_async;
    driver::cuMemsetD2D8_v2 = memset_2d_d8;
    driver::cuMemsetD2D8Async = memset_2d_d8_async;
    driver::cuMemsetD16_v2 = memset_d16;
    driver::cuMemsetD16Async = memset_d16_async;
    driver::cuMemsetD2D16_v2 = memset_2d_d16;
    driver::cuMemsetD2D16Async = memset_2d_d16_async;
    driver::cuMemsetD32_v2 = memset_d32;
    driver::cuMemsetD32Async = memset_d32_async;
    driver::cuMemsetD2D32_v2 = memset_2d_d32;
    driver::cuMemsetD2D32Async = memset_2d_d32_async;

    // Module
    __cudaRegisterFunction = register_function;
    __cudaRegisterVar = register_var;
    __cudaUnregisterFatBinary = unregister_fat_binary;
    cudaLibraryUnload, driver::cuLibraryUnload, driver::cuModuleUnload = module_unload;
    cudaLibraryGetGlobal, driver::cuLibraryGetGlobal, driver::cuModuleGetGlobal_v2 = module_get_global;
    cudaGetFuncBySymbol, driver::cuKernelGetFunction = get_func_by_symbol;

    // Node
    cudaGraphAddEmptyNode, driver::cuGraphAddEmptyNode = graph_add_empty_node;
    cudaGraphAddMemAllocNode, driver::cuGraphAddMemAllocNode = graph_add_mem_alloc_node;
    cudaGraphMemAllocNodeGetParams, driver::cuGraphMemAllocNodeGetParams = graph_mem_alloc_node_get_params;
    cudaGraphAddMemFreeNode, driver::cuGraphAddMemFreeNode = graph_add_mem_free_node;
    cudaGraphMemFreeNodeGetParams, driver::cuGraphMemFreeNodeGetParams = graph_mem_free_node_get_params;
    cudaGraphDestroyNode, driver::cuGraphDestroyNode = graph_destroy_node;
    cudaGraphNodeGetType, driver::cuGraphNodeGetType = graph_node_get_type;
    cudaGraphKernelNodeCopyAttributes, driver::cuGraphKernelNodeCopyAttributes = graph_kernel_node_copy_attributes;

    // Peer
    cudaDeviceCanAccessPeer, driver::cuDeviceCanAccessPeer = device_can_access_peer;
    cudaDeviceEnablePeerAccess = device_enable_peer_access;
    cudaDeviceDisablePeerAccess = device_disable_peer_access;
    cudaDeviceGetP2PAttribute, driver::cuDeviceGetP2PAttribute = device_get_p2p_attribute;

    // Pool
    cudaMallocAsync, driver::cuMemAllocAsync = malloc_async;
    cudaMallocFromPoolAsync, driver::cuMemAllocFromPoolAsync = malloc_from_pool_async;
    cudaFreeAsync, driver::cuMemFreeAsync = free_async;
    cudaDeviceGetDefaultMemPool, driver::cuDeviceGetDefaultMemPool = device_get_default_mem_pool;
    cudaDeviceGetMemPool, driver::cuDeviceGetMemPool = device_get_mem_pool;
    cudaDeviceSetMemPool, driver::cuDeviceSetMemPool = device_set_mem_pool;
    cudaMemGetDefaultMemPool, driver::cuMemGetDefaultMemPool = mem_get_default_mem_pool;
    cudaMemGetMemPool, driver::cuMemGetMemPool = mem_get_mem_pool;
    cudaMemSetMemPool, driver::cuMemSetMemPool = mem_set_mem_pool;
    cudaMemPoolCreate, driver::cuMemPoolCreate = mem_pool_create;
    cudaMemPoolDestroy, driver::cuMemPoolDestroy = mem_pool_destroy;
    cudaMemPoolTrimTo, driver::cuMemPoolTrimTo = mem_pool_trim_to;
    cudaMemPoolGetAttribute, driver::cuMemPoolGetAttribute = mem_pool_get_attribute;
    cudaMemPoolSetAttribute, driver::cuMemPoolSetAttribute = mem_pool_set_attribute;
    cudaMemPoolSetAccess, driver::cuMemPoolSetAccess = mem_pool_set_access;
    cudaMemPoolGetAccess, driver::cuMemPoolGetAccess = mem_pool_get_access;
    cudaMemPoolExportToShareableHandle, driver::cuMemPoolExportToShareableHandle = mem_pool_export_to_shareable_handle;
    cudaMemPoolImportFromShareableHandle, driver::cuMemPoolImportFromShareableHandle =
        mem_pool_import_from_shareable_handle;
    cudaMemPoolExportPointer, driver::cuMemPoolExportPointer = mem_pool_export_pointer;
    cudaMemPoolImportPointer, driver::cuMemPoolImportPointer = mem_pool_import_pointer;

    // Stream
    cudaStreamCreate = stream_create;
    cudaStreamCreateWithFlags, driver::cuStreamCreate = stream_create_with_flags;
    cudaStreamCreateWithPriority, driver::cuStreamCreateWithPriority = stream_create_with_priority;
    cudaStreamDestroy, driver::cuStreamDestroy, driver::cuStreamDestroy_v2 = stream_destroy;
    cudaStreamSynchronize, driver::cuStreamSynchronize = stream_synchronize;
    cudaStreamQuery, driver::cuStreamQuery = stream_query;
    cudaStreamWaitEvent, driver::cuStreamWaitEvent = stream_wait_event;
    cudaLaunchHostFunc, driver::cuLaunchHostFunc = launch_host_func;
    cudaStreamAddCallback, driver::cuStreamAddCallback = stream_add_callback;
    cudaDeviceGetStreamPriorityRange, driver::cuCtxGetStreamPriorityRange = device_get_stream_priority_range;
    cudaStreamGetPriority, driver::cuStreamGetPriority = stream_get_priority;
    cudaStreamGetFlags, driver::cuStreamGetFlags = stream_get_flags;
    cudaStreamGetId, driver::cuStreamGetId = stream_get_id;
    cudaStreamGetDevice, driver::cuStreamGetDevice = stream_get_device;

    // Symbol
    cudaGetSymbolAddress = get_symbol_address;
    cudaGetSymbolSize = get_symbol_size;
    cudaMemcpyToSymbol = memcpy_to_symbol;
    cudaMemcpyToSymbolAsync = memcpy_to_symbol_async;
    cudaMemcpyFromSymbol = memcpy_from_symbol;
    cudaMemcpyFromSymbolAsync = memcpy_from_symbol_async;

    // User object
    cudaUserObjectCreate, driver::cuUserObjectCreate = user_object_create;
    cudaUserObjectRetain, driver::cuUserObjectRetain = user_object_retain;
    cudaUserObjectRelease, driver::cuUserObjectRelease = user_object_release;
    cudaGraphRetainUserObject, driver::cuGraphRetainUserObject = graph_retain_user_object;
    cudaGraphReleaseUserObject, driver::cuGraphReleaseUserObject = graph_release_user_object;

    // Virtual memory
    driver::cuMemGetAllocationGranularity = mem_get_allocation_granularity;
    driver::cuMemAddressReserve = mem_address_reserve;
    driver::cuMemAddressFree = mem_address_free;
    driver::cuMemCreate = mem_create;
    driver::cuMemRelease = mem_release;
    driver::cuMemGetAllocationPropertiesFromHandle = mem_get_allocation_properties_from_handle;
    driver::cuMemRetainAllocationHandle = mem_retain_allocation_handle;
    driver::cuMemExportToShareableHandle = mem_export_to_shareable_handle;
    driver::cuMemImportFromShareableHandle = mem_import_from_shareable_handle;
    driver::cuMemMap = mem_map;
    driver::cuMemUnmap = mem_unmap;
    driver::cuMemSetAccess = mem_set_access;
    driver::cuMemGetAccess = mem_get_access;
}
