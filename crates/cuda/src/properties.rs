//! `cudaDeviceProp`, whose layout depends on the version of CUDA.

use softwarp_capi::Fields;
use softwarp_runtime::platform::Context;

use crate::attributes::Attribute::{self, *};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PropertiesLayout {
    /// What CUDA 12 still gives to callers of the name without `_v2`: the start of its own layout.
    Cuda11,
    Cuda12,
    Cuda13,
}

impl PropertiesLayout {
    fn bytes(self) -> usize {
        match self {
            Self::Cuda11 => 728,
            Self::Cuda12 => 1032,
            Self::Cuda13 => 1008,
        }
    }
}

pub fn properties(context: &Context, layout: PropertiesLayout) -> Vec<u8> {
    let mut out = Writer { context, layout, fields: Fields::default() };
    out.fields.identity(&context.gpu().product, context.uuid().to_be_bytes());
    out.fields.size(context.device.total_memory());
    out.size(MaxSharedMemoryPerBlock);
    out.ints([MaxRegistersPerBlock, WarpSize]);
    out.size(MaxPitch);
    out.ints([MaxThreadsPerBlock, MaxBlockDimX, MaxBlockDimY, MaxBlockDimZ, MaxGridDimX, MaxGridDimY, MaxGridDimZ]);
    out.until_12(ClockRate);
    out.size(TotalConstantMemory);
    out.ints([ComputeCapabilityMajor, ComputeCapabilityMinor]);
    out.size(TextureAlignment);
    out.size(TexturePitchAlignment);
    out.until_12(GpuOverlap);
    out.ints([MultiProcessorCount]);
    out.until_12(KernelExecTimeout);
    out.ints([Integrated, CanMapHostMemory]);
    out.until_12(ComputeMode);
    out.texture_limits();
    out.surface_limits();
    out.ints([ConcurrentKernels, EccEnabled, PciBusId, PciDeviceId, PciDomainId, TccDriver]);
    out.ints([AsyncEngineCount, UnifiedAddressing]);
    out.until_12(MemoryClockRate);
    out.ints([GlobalMemoryBusWidth, L2CacheSize, MaxPersistingL2CacheSize, MaxThreadsPerMultiProcessor]);
    out.ints([StreamPrioritiesSupported, GlobalL1CacheSupported, LocalL1CacheSupported]);
    out.size(MaxSharedMemoryPerMultiprocessor);
    out.ints([MaxRegistersPerMultiprocessor, ManagedMemory, IsMultiGpuBoard, MultiGpuBoardGroupID]);
    out.ints([HostNativeAtomicSupported]);
    out.until_12(SingleToDoublePrecisionPerfRatio);
    out.ints([PageableMemoryAccess, ConcurrentManagedAccess, ComputePreemptionSupported]);
    out.ints([CanUseHostPointerForRegisteredMem, CooperativeLaunch]);
    out.until_12(CooperativeMultiDeviceLaunch);
    out.size(MaxSharedMemoryPerBlockOptin);
    out.ints([PageableMemoryAccessUsesHostPageTables, DirectManagedMemAccessFromHost]);
    out.ints([MaxBlocksPerMultiprocessor, MaxAccessPolicyWindowSize]);
    out.size(ReservedSharedMemoryPerBlock);
    out.ints([HostRegisterSupported, SparseCudaArraySupported, HostRegisterReadOnlySupported]);
    out.ints([TimelineSemaphoreInteropSupported, MemoryPoolsSupported]);
    out.ints([GPUDirectRDMASupported, GPUDirectRDMAFlushWritesOptions, GPUDirectRDMAWritesOrdering]);
    out.ints([MemoryPoolSupportedHandleTypes, DeferredMappingCudaArraySupported, IpcEventSupport, ClusterLaunch]);
    out.ints([UnifiedFunctionPointers]);
    if layout == PropertiesLayout::Cuda13 {
        out.ints([NumaConfig, NumaId, MpsEnabled, HostNumaId, GpuPciDeviceId, GpuPciSubsystemId]);
        out.ints([HostNumaMultinodeIpcSupported]);
    }
    out.fields.0.resize(layout.bytes(), 0);
    out.fields.0
}

struct Writer<'a> {
    context: &'a Context,
    layout: PropertiesLayout,
    fields: Fields,
}

impl Writer<'_> {
    fn ints(&mut self, attributes: impl IntoIterator<Item = Attribute>) {
        attributes.into_iter().for_each(|attribute| self.fields.int(attribute.on(self.context)));
    }

    fn size(&mut self, attribute: Attribute) {
        self.fields.size(attribute.on(self.context) as u64);
    }

    /// An `int` that CUDA 13 removed.
    fn until_12(&mut self, attribute: Attribute) {
        self.ints((self.layout != PropertiesLayout::Cuda13).then_some(attribute));
    }

    fn texture_limits(&mut self) {
        self.ints([MaxTexture1DWidth, MaxTexture1DMipmappedWidth]);
        self.until_12(MaxTexture1DLinearWidth);
        self.ints([MaxTexture2DWidth, MaxTexture2DHeight, MaxTexture2DMipmappedWidth, MaxTexture2DMipmappedHeight]);
        self.ints([MaxTexture2DLinearWidth, MaxTexture2DLinearHeight, MaxTexture2DLinearPitch]);
        self.ints([MaxTexture2DGatherWidth, MaxTexture2DGatherHeight]);
        self.ints([MaxTexture3DWidth, MaxTexture3DHeight, MaxTexture3DDepth]);
        self.ints([MaxTexture3DWidthAlt, MaxTexture3DHeightAlt, MaxTexture3DDepthAlt, MaxTextureCubemapWidth]);
        self.ints([MaxTexture1DLayeredWidth, MaxTexture1DLayeredLayers]);
        self.ints([MaxTexture2DLayeredWidth, MaxTexture2DLayeredHeight, MaxTexture2DLayeredLayers]);
        self.ints([MaxTextureCubemapLayeredWidth, MaxTextureCubemapLayeredLayers]);
    }

    fn surface_limits(&mut self) {
        self.ints([MaxSurface1DWidth, MaxSurface2DWidth, MaxSurface2DHeight]);
        self.ints([MaxSurface3DWidth, MaxSurface3DHeight, MaxSurface3DDepth]);
        self.ints([MaxSurface1DLayeredWidth, MaxSurface1DLayeredLayers]);
        self.ints([MaxSurface2DLayeredWidth, MaxSurface2DLayeredHeight, MaxSurface2DLayeredLayers]);
        self.ints([MaxSurfaceCubemapWidth, MaxSurfaceCubemapLayeredWidth, MaxSurfaceCubemapLayeredLayers]);
        self.size(SurfaceAlignment);
    }
}
