//! `hipDeviceProp_t`, in its two layouts.

use softwarp_capi::Fields;
use softwarp_runtime::platform::Context;

use crate::attributes::Attribute::{self, *};

/// The bits of `hipDeviceArch_t`: every kind of atomic, doubles, votes, shuffles, system fences and 3D grids.
const FEATURES: i32 = 0b0_1001_0111_1111_1111;
const RESERVED_INTS: usize = 63 + 32;

/// The layout of HIP 5, which HIP 6 keeps as `hipDeviceProp_tR0000`.
pub fn of_version_5(context: &Context) -> Vec<u8> {
    let mut out = Writer { context, fields: Fields::default() };
    out.fields.name(&context.gpu().product);
    out.fields.size(context.device.total_memory());
    out.sizes([MaxSharedMemoryPerBlock]);
    out.ints([MaxRegistersPerBlock, WarpSize]);
    out.launch_limits();
    out.ints([ClockRate, MemoryClockRate, MemoryBusWidth]);
    out.sizes([TotalConstantMemory]);
    out.ints([ComputeCapabilityMajor, ComputeCapabilityMinor, MultiprocessorCount, L2CacheSize]);
    out.ints([MaxThreadsPerMultiProcessor, ComputeMode, ClockInstructionRate]);
    out.fields.int(FEATURES);
    out.ints([ConcurrentKernels, PciDomainID, PciBusId, PciDeviceId]);
    out.sizes([MaxSharedMemoryPerMultiprocessor]);
    out.ints([IsMultiGpuBoard, CanMapHostMemory, GcnArch]);
    out.target();
    out.ints([Integrated, CooperativeLaunch, CooperativeMultiDeviceLaunch, MaxTexture1DLinear, MaxTexture1DWidth]);
    out.ints([MaxTexture2DWidth, MaxTexture2DHeight, MaxTexture3DWidth, MaxTexture3DHeight, MaxTexture3DDepth]);
    out.flush_registers();
    out.sizes([MaxPitch, TextureAlignment, TexturePitchAlignment]);
    out.ints([KernelExecTimeout, EccEnabled, TccDriver]);
    out.traits_of_amd();
    out.ints([ManagedMemory, DirectManagedMemAccessFromHost, ConcurrentManagedAccess]);
    out.ints([PageableMemoryAccess, PageableMemoryAccessUsesHostPageTables]);
    out.fields.0
}

/// `hipDeviceProp_tR0600`.
pub fn of_version_6(context: &Context) -> Vec<u8> {
    let mut out = Writer { context, fields: Fields::default() };
    out.fields.identity(&context.gpu().product, uuid(context));
    out.fields.size(context.device.total_memory());
    out.sizes([MaxSharedMemoryPerBlock]);
    out.ints([MaxRegistersPerBlock, WarpSize]);
    out.sizes([MaxPitch]);
    out.launch_limits();
    out.ints([ClockRate]);
    out.sizes([TotalConstantMemory]);
    out.ints([ComputeCapabilityMajor, ComputeCapabilityMinor]);
    out.sizes([TextureAlignment, TexturePitchAlignment]);
    out.ints([DeviceOverlap, MultiprocessorCount, KernelExecTimeout, Integrated, CanMapHostMemory, ComputeMode]);
    out.image_limits();
    out.sizes([SurfaceAlignment]);
    out.ints([ConcurrentKernels, EccEnabled, PciBusId, PciDeviceId, PciDomainID, TccDriver, AsyncEngineCount]);
    out.ints([UnifiedAddressing, MemoryClockRate, MemoryBusWidth, L2CacheSize, PersistingL2CacheMaxSize]);
    out.ints([MaxThreadsPerMultiProcessor, StreamPrioritiesSupported, GlobalL1CacheSupported, LocalL1CacheSupported]);
    out.sizes([SharedMemPerMultiprocessor]);
    out.ints([MaxRegistersPerMultiprocessor, ManagedMemory, IsMultiGpuBoard, MultiGpuBoardGroupID]);
    out.ints([HostNativeAtomicSupported, SingleToDoublePrecisionPerfRatio, PageableMemoryAccess]);
    out.ints([ConcurrentManagedAccess, ComputePreemptionSupported, CanUseHostPointerForRegisteredMem]);
    out.ints([CooperativeLaunch, CooperativeMultiDeviceLaunch]);
    out.sizes([SharedMemPerBlockOptin]);
    out.ints([PageableMemoryAccessUsesHostPageTables, DirectManagedMemAccessFromHost]);
    out.ints([MaxBlocksPerMultiProcessor, AccessPolicyMaxWindowSize]);
    out.sizes([ReservedSharedMemPerBlock]);
    out.interoperation();
    out.zeros(RESERVED_INTS);
    out.target();
    out.sizes([MaxSharedMemoryPerMultiprocessor]);
    out.ints([ClockInstructionRate]);
    out.fields.int(FEATURES);
    out.flush_registers();
    out.traits_of_amd();
    out.fields.0
}

/// AMD's is 16 hexadecimal digits as text.
pub fn uuid(context: &Context) -> [u8; 16] {
    let digits = format!("{:016x}", context.uuid() >> 64);
    std::array::from_fn(|index| digits.as_bytes()[index])
}

struct Writer<'a> {
    context: &'a Context,
    fields: Fields,
}

impl Writer<'_> {
    fn ints(&mut self, attributes: impl IntoIterator<Item = Attribute>) {
        attributes.into_iter().for_each(|attribute| self.fields.int(attribute.on(self.context)));
    }

    fn sizes(&mut self, attributes: impl IntoIterator<Item = Attribute>) {
        attributes.into_iter().for_each(|attribute| self.fields.size(attribute.on(self.context) as u64));
    }

    fn zeros(&mut self, ints: usize) {
        (0..ints).for_each(|_| self.fields.int(0));
    }

    fn target(&mut self) {
        self.fields.name(self.context.gpu().design().amd_target.unwrap_or_default());
    }

    fn launch_limits(&mut self) {
        self.ints([MaxThreadsPerBlock, MaxBlockDimX, MaxBlockDimY, MaxBlockDimZ]);
        self.ints([MaxGridDimX, MaxGridDimY, MaxGridDimZ]);
    }

    /// Two null pointers.
    fn flush_registers(&mut self) {
        self.fields.size(0);
        self.fields.size(0);
    }

    fn traits_of_amd(&mut self) {
        self.ints([CooperativeMultiDeviceUnmatchedFunc, CooperativeMultiDeviceUnmatchedGridDim]);
        self.ints([CooperativeMultiDeviceUnmatchedBlockDim, CooperativeMultiDeviceUnmatchedSharedMem]);
        self.ints([IsLargeBar, AsicRevision]);
    }

    fn image_limits(&mut self) {
        const LAYERS: Attribute = MaxTexture3DDepth;

        self.ints([MaxTexture1DWidth, MaxTexture1DMipmap, MaxTexture1DLinear, MaxTexture2DWidth, MaxTexture2DHeight]);
        self.ints([MaxTexture2DMipmap; 2]);
        self.ints([MaxTexture2DLinear; 3]);
        self.ints([MaxTexture2DGather; 2]);
        self.ints([MaxTexture3DWidth, MaxTexture3DHeight, MaxTexture3DDepth]);
        self.ints([MaxTexture3DAlt; 3]);
        self.ints([MaxTextureCubemap, MaxTexture1DLayered, LAYERS, MaxTexture2DLayered, MaxTexture2DLayered, LAYERS]);
        self.ints([MaxTextureCubemapLayered; 2]);
        self.ints([MaxSurface1D, MaxSurface2D, MaxSurface2D, MaxSurface3D, MaxSurface3D, LAYERS]);
        self.ints([MaxSurface1DLayered, LAYERS, MaxSurface2DLayered, MaxSurface2DLayered, LAYERS]);
        self.ints([MaxSurfaceCubemap, MaxSurfaceCubemapLayered, MaxSurfaceCubemapLayered]);
    }

    fn interoperation(&mut self) {
        self.ints([HostRegisterSupported]);
        // Sparse arrays, read-only registration and timeline semaphores.
        self.zeros(3);
        self.ints([MemoryPoolsSupported]);
        // GPUDirect RDMA.
        self.zeros(3);
        self.ints([MemoryPoolSupportedHandleTypes]);
        let (deferred_mapping, ipc_events, clusters, unified_function_pointers) = (0, 1, 0, 0);
        [deferred_mapping, ipc_events, clusters, unified_function_pointers]
            .into_iter()
            .for_each(|has| self.fields.int(has));
    }
}
