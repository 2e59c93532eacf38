//! The calls that `softwarp-capi` defines.

use softwarp_capi::export_shared;

export_shared! {
    // Allocation
    hipMalloc = malloc;
    hipMalloc3D = malloc_3d;
    hipMallocPitch = malloc_pitch;
    hipMemGetInfo = mem_get_info;
    hipMemAllocPitch = mem_alloc_pitch;

    // Array
    hipArrayGetInfo = array_get_info;
    hipGetChannelDesc = get_channel_desc;
    hipDestroyTextureObject = destroy_texture_object;
    hipGetTextureObjectResourceDesc = get_texture_object_resource_desc;
    hipCreateChannelDesc = create_channel_desc;
    hipFreeArray, hipArrayDestroy = array_destroy;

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
    hipProfilerStart, hipProfilerStop = profiler_start_or_stop;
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

    // Peer
    hipDeviceCanAccessPeer = device_can_access_peer;
    hipDeviceDisablePeerAccess = device_disable_peer_access;
    hipDeviceEnablePeerAccess = device_enable_peer_access;

    // Pool
    hipFreeAsync = free_async;
    hipMallocAsync = malloc_async;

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
}
