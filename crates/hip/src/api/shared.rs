//! The calls that `softwarp-capi` defines.

use softwarp_capi::export_shared;

export_shared! {
    // Allocation
    hipMalloc = malloc;
    hipMalloc3D = malloc_3d;
    hipMallocPitch = malloc_pitch;
    hipMemGetInfo = mem_get_info;
    hipMemAllocPitch = mem_alloc_pitch;
    // Not AMD's, but for our Triton backend.
    hip_map_host = map_host;

    // Array
    hipArrayGetInfo = array_get_info;
    hipGetChannelDesc = get_channel_desc;
    hipDestroyTextureObject, hipDestroySurfaceObject = destroy_texture_object;
    hipGetTextureObjectResourceDesc = get_texture_object_resource_desc;
    hipCreateChannelDesc = create_channel_desc;
    hipFreeArray, hipArrayDestroy = array_destroy;
    hipArrayGetDescriptor = array_get_descriptor;
    hipArray3DGetDescriptor = array_3d_get_descriptor;
    hipGetMipmappedArrayLevel, hipMipmappedArrayGetLevel = get_mipmapped_array_level;
    hipFreeMipmappedArray, hipMipmappedArrayDestroy = mipmapped_array_destroy;

    // Array copy
    hipMemcpy2DFromArray = memcpy_2d_from_array;
    hipMemcpy2DFromArrayAsync = memcpy_2d_from_array_async;
    hipMemcpy2DToArray = memcpy_2d_to_array;
    hipMemcpy2DToArrayAsync = memcpy_2d_to_array_async;
    hipMemcpyFromArray = memcpy_from_array;
    hipMemcpyToArray = memcpy_to_array;

    // Cache
    hipFuncSetCacheConfig = func_set_cache_config;
    hipFuncSetSharedMemConfig = func_set_shared_mem_config;
    hipCtxGetCacheConfig, hipDeviceGetCacheConfig = device_get_cache_config;
    hipCtxGetSharedMemConfig, hipDeviceGetSharedMemConfig = device_get_shared_mem_config;
    hipCtxSetCacheConfig, hipDeviceSetCacheConfig = device_set_cache_config;
    hipCtxSetSharedMemConfig, hipDeviceSetSharedMemConfig = device_set_shared_mem_config;
    hipFuncSetAttribute = func_set_attribute;

    // Capture
    hipStreamBeginCapture = stream_begin_capture;
    hipStreamEndCapture = stream_end_capture;
    hipThreadExchangeStreamCaptureMode = thread_exchange_stream_capture_mode;
    hipStreamUpdateCaptureDependencies = stream_update_capture_dependencies;
    hipStreamIsCapturing = stream_is_capturing;
    hipStreamGetCaptureInfo = stream_get_capture_info;
    hipStreamGetCaptureInfo_v2 = stream_get_capture_info_with_nodes;

    // Copy
    hipMemcpy2D = memcpy_2d;
    hipMemcpy2DAsync = memcpy_2d_async;
    hipMemcpyPeer = memcpy_peer;
    hipMemcpyPeerAsync = memcpy_peer_async;
    hipMemcpy3D = memcpy_3d;
    hipMemcpy3DAsync = memcpy_3d_async;

    // Device
    hipChooseDevice, hipChooseDeviceR0000, hipChooseDeviceR0600 = choose_device;
    hipCtxGetDevice, hipGetDevice = get_device;
    hipCtxSynchronize, hipDeviceSynchronize = device_synchronize;
    hipDeviceGetByPCIBusId = device_get_by_pci_bus_id;
    hipDeviceGetPCIBusId = device_get_pci_bus_id;
    hipGetDeviceCount = get_device_count;
    hipProfilerStart = profiler_start;
    hipProfilerStop = profiler_stop;
    hipSetDevice = set_device;
    hipSetValidDevices = set_valid_devices;
    hipDeviceGet = device_get;
    hipDeviceGetName = device_get_name;
    hipDeviceComputeCapability = device_compute_capability;
    hipDeviceTotalMem = device_total_mem;

    // Event
    hipEventCreate = event_create;
    hipEventDestroy = event_destroy;
    hipEventElapsedTime = event_elapsed_time;
    hipEventQuery = event_query;
    hipEventRecord = event_record;
    hipEventSynchronize = event_synchronize;

    // Executable graph
    hipGraphInstantiateWithFlags = graph_instantiate_with_flags;
    hipGraphExecDestroy = graph_exec_destroy;
    hipGraphLaunch = graph_launch;
    hipGraphUpload = graph_upload;
    hipGraphNodeGetEnabled = graph_node_get_enabled;
    hipGraphNodeSetEnabled = graph_node_set_enabled;

    // Graph
    hipGraphCreate = graph_create;
    hipGraphDestroy = graph_destroy;
    hipGraphClone = graph_clone;
    hipGraphNodeFindInClone = graph_node_find_in_clone;
    hipGraphGetNodes = graph_get_nodes;
    hipGraphGetRootNodes = graph_get_root_nodes;
    hipGraphGetEdges = graph_get_edges;
    hipGraphNodeGetDependencies = graph_node_get_dependencies;
    hipGraphNodeGetDependentNodes = graph_node_get_dependent_nodes;
    hipGraphAddDependencies = graph_add_dependencies;
    hipGraphRemoveDependencies = graph_remove_dependencies;
    hipGraphDebugDotPrint = graph_debug_dot_print;
    hipDeviceGetGraphMemAttribute = device_get_graph_mem_attribute;
    hipDeviceSetGraphMemAttribute = device_set_graph_mem_attribute;
    hipDeviceGraphMemTrim = device_graph_mem_trim;

    // Host memory
    hipHostGetDevicePointer = host_get_device_pointer;
    hipHostUnregister = host_unregister;
    hipMallocHost, hipMemAllocHost = malloc_host;

    // Launch
    __hipPopCallConfiguration = pop_call_configuration;
    __hipPushCallConfiguration = push_call_configuration;

    // Managed
    hipMallocManaged = malloc_managed;
    hipMemPrefetchAsync = mem_prefetch_async;
    hipStreamAttachMemAsync = stream_attach_mem_async;

    // Memset
    hipMemset = memset;
    hipMemset2D = memset_2d;
    hipMemset2DAsync = memset_2d_async;
    hipMemset3D = memset_3d;
    hipMemset3DAsync = memset_3d_async;
    hipMemsetAsync = memset_async;
    hipMemsetD8 = memset_d8;
    hipMemsetD8Async = memset_d8_async;
    hipMemsetD16 = memset_d16;
    hipMemsetD16Async = memset_d16_async;
    hipMemsetD32 = memset_d32;
    hipMemsetD32Async = memset_d32_async;

    // Module
    hipGetFuncBySymbol = get_func_by_symbol;
    hipModuleGetGlobal = module_get_global;
    hipModuleUnload = module_unload;
    __hipRegisterFunction = register_function;
    __hipRegisterVar = register_var;

    // Node
    hipGraphAddEmptyNode = graph_add_empty_node;
    hipGraphAddMemAllocNode = graph_add_mem_alloc_node;
    hipGraphMemAllocNodeGetParams = graph_mem_alloc_node_get_params;
    hipGraphAddMemFreeNode, hipDrvGraphAddMemFreeNode = graph_add_mem_free_node;
    hipGraphMemFreeNodeGetParams = graph_mem_free_node_get_params;
    hipGraphDestroyNode = graph_destroy_node;

    // Peer
    hipDeviceCanAccessPeer = device_can_access_peer;
    hipDeviceDisablePeerAccess = device_disable_peer_access;
    hipDeviceEnablePeerAccess = device_enable_peer_access;

    // Pool
    hipFreeAsync = free_async;
    hipMallocAsync = malloc_async;
    hipMallocFromPoolAsync = malloc_from_pool_async;
    hipDeviceGetDefaultMemPool = device_get_default_mem_pool;
    hipDeviceGetMemPool = device_get_mem_pool;
    hipDeviceSetMemPool = device_set_mem_pool;
    hipMemPoolDestroy = mem_pool_destroy;
    hipMemPoolTrimTo = mem_pool_trim_to;
    hipMemPoolGetAttribute = mem_pool_get_attribute;
    hipMemPoolSetAttribute = mem_pool_set_attribute;
    hipMemPoolGetAccess = mem_pool_get_access;
    hipMemPoolSetAccess = mem_pool_set_access;
    hipMemPoolExportToShareableHandle = mem_pool_export_to_shareable_handle;
    hipMemPoolImportFromShareableHandle = mem_pool_import_from_shareable_handle;
    hipMemPoolExportPointer = mem_pool_export_pointer;
    hipMemPoolImportPointer = mem_pool_import_pointer;

    // Stream
    hipLaunchHostFunc = launch_host_func;
    hipStreamCreate = stream_create;
    hipStreamCreateWithFlags = stream_create_with_flags;
    hipStreamDestroy = stream_destroy;
    hipStreamGetDevice = stream_get_device;
    hipStreamGetFlags = stream_get_flags;
    hipStreamGetPriority = stream_get_priority;
    hipStreamQuery = stream_query;
    hipStreamSynchronize = stream_synchronize;
    hipStreamCreateWithPriority = stream_create_with_priority;
    hipDeviceGetStreamPriorityRange = device_get_stream_priority_range;
    hipStreamAddCallback = stream_add_callback;

    // Symbol
    hipGetSymbolAddress = get_symbol_address;
    hipGetSymbolSize = get_symbol_size;
    hipMemcpyFromSymbol = memcpy_from_symbol;
    hipMemcpyFromSymbolAsync = memcpy_from_symbol_async;
    hipMemcpyToSymbol = memcpy_to_symbol;
    hipMemcpyToSymbolAsync = memcpy_to_symbol_async;

    // User object
    hipUserObjectCreate = user_object_create;
    hipUserObjectRetain = user_object_retain;
    hipUserObjectRelease = user_object_release;
    hipGraphRetainUserObject = graph_retain_user_object;
    hipGraphReleaseUserObject = graph_release_user_object;

    // Virtual memory
    hipMemAddressReserve = mem_address_reserve;
    hipMemAddressFree = mem_address_free;
    hipMemRelease = mem_release;
    hipMemRetainAllocationHandle = mem_retain_allocation_handle;
    hipMemExportToShareableHandle = mem_export_to_shareable_handle;
    hipMemImportFromShareableHandle = mem_import_from_shareable_handle;
    hipMemMap = mem_map;
    hipMemUnmap = mem_unmap;
    hipMemGetAccess = mem_get_access;
    hipMemSetAccess = mem_set_access;
}
