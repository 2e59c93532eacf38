//! The device's attributes: what `cudaDeviceGetAttribute` answers, and `cudaDeviceProp` is made of.
//!
//! They describe the card, also where a feature of it is not supported here yet. A program that goes on
//! to use one is told so by name, where a "no" here would have it skip its work in silence.

use std::ffi::c_int;

use softwarp_arch::Gpu;

use crate::transfer::MAX_PITCH;

const NVIDIA_PCI_VENDOR: u32 = 0x10DE;

/// Defines `Attribute`, from the number, the name and the value of each.
#[macro_export]
macro_rules! attributes {
    (|$gpu:ident| $($number:literal $name:ident = $value:expr,)*) => {
        #[derive(Clone, Copy)]
        pub enum Attribute {
            $($name,)*
        }

        impl Attribute {
            pub fn numbered(number: u32) -> Option<Self> {
                match number {
                    $($number => Some(Self::$name),)*
                    _ => None,
                }
            }

            pub fn on(self, device: &softwarp_runtime::device::Device) -> c_int {
                // Each device has a bus of its own.
                let bus = if let Self::PciBusId = self { $crate::visible::physical(device) } else { 0 };
                self.of(device.description()) + bus as c_int
            }

            pub fn of(self, $gpu: &Gpu) -> c_int {
                match self {
                    $(Self::$name => saturate($value),)*
                }
            }
        }
    };
}

attributes! { |gpu|
    1 MaxThreadsPerBlock = gpu.block.max_threads,
    2 MaxBlockDimX = gpu.block.max_threads.min(1024),
    3 MaxBlockDimY = gpu.block.max_threads.min(1024),
    4 MaxBlockDimZ = 64,
    5 MaxGridDimX = i32::MAX,
    6 MaxGridDimY = 65535,
    7 MaxGridDimZ = 65535,
    8 MaxSharedMemoryPerBlock = gpu.block.max_shared_bytes,
    9 TotalConstantMemory = 65536,
    10 WarpSize = 32,
    11 MaxPitch = MAX_PITCH,
    12 MaxRegistersPerBlock = gpu.sm.registers.min(65536),
    13 ClockRate = u64::from(gpu.sm.clock_mhz) * 1000,
    14 TextureAlignment = 512,
    15 GpuOverlap = true,
    16 MultiProcessorCount = gpu.sm.count,
    17 KernelExecTimeout = false,
    18 Integrated = false,
    19 CanMapHostMemory = true,
    20 ComputeMode = 0,
    21 MaxTexture1DWidth = 131072,
    22 MaxTexture2DWidth = 131072,
    23 MaxTexture2DHeight = 65536,
    24 MaxTexture3DWidth = 16384,
    25 MaxTexture3DHeight = 16384,
    26 MaxTexture3DDepth = 16384,
    27 MaxTexture2DLayeredWidth = 32768,
    28 MaxTexture2DLayeredHeight = 32768,
    29 MaxTexture2DLayeredLayers = 2048,
    30 SurfaceAlignment = 512,
    31 ConcurrentKernels = true,
    32 EccEnabled = is_for_data_centres(gpu),
    33 PciBusId = 1,
    34 PciDeviceId = 0,
    35 TccDriver = false,
    36 MemoryClockRate = u64::from(gpu.memory.clock_mhz) * 1000,
    37 GlobalMemoryBusWidth = gpu.memory.bus_bits,
    38 L2CacheSize = gpu.memory.l2_bytes,
    39 MaxThreadsPerMultiProcessor = gpu.sm.max_warps.saturating_mul(gpu.sm.warp_size),
    40 AsyncEngineCount = if is_for_data_centres(gpu) { 3 } else { 2 },
    41 UnifiedAddressing = true,
    42 MaxTexture1DLayeredWidth = 32768,
    43 MaxTexture1DLayeredLayers = 2048,
    44 CanTex2DGather = true,
    45 MaxTexture2DGatherWidth = 32768,
    46 MaxTexture2DGatherHeight = 32768,
    47 MaxTexture3DWidthAlt = 8192,
    48 MaxTexture3DHeightAlt = 8192,
    49 MaxTexture3DDepthAlt = 32768,
    50 PciDomainId = 0,
    51 TexturePitchAlignment = 32,
    52 MaxTextureCubemapWidth = 32768,
    53 MaxTextureCubemapLayeredWidth = 32768,
    54 MaxTextureCubemapLayeredLayers = 2046,
    55 MaxSurface1DWidth = 32768,
    56 MaxSurface2DWidth = 131072,
    57 MaxSurface2DHeight = 65536,
    58 MaxSurface3DWidth = 16384,
    59 MaxSurface3DHeight = 16384,
    60 MaxSurface3DDepth = 16384,
    61 MaxSurface1DLayeredWidth = 32768,
    62 MaxSurface1DLayeredLayers = 2048,
    63 MaxSurface2DLayeredWidth = 32768,
    64 MaxSurface2DLayeredHeight = 32768,
    65 MaxSurface2DLayeredLayers = 2048,
    66 MaxSurfaceCubemapWidth = 32768,
    67 MaxSurfaceCubemapLayeredWidth = 32768,
    68 MaxSurfaceCubemapLayeredLayers = 2046,
    69 MaxTexture1DLinearWidth = 1 << 28,
    70 MaxTexture2DLinearWidth = 131072,
    71 MaxTexture2DLinearHeight = 65000,
    72 MaxTexture2DLinearPitch = 2097120,
    73 MaxTexture2DMipmappedWidth = 32768,
    74 MaxTexture2DMipmappedHeight = 32768,
    75 ComputeCapabilityMajor = gpu.compute_capability.0,
    76 ComputeCapabilityMinor = gpu.compute_capability.1,
    77 MaxTexture1DMipmappedWidth = 32768,
    78 StreamPrioritiesSupported = true,
    79 GlobalL1CacheSupported = true,
    80 LocalL1CacheSupported = true,
    81 MaxSharedMemoryPerMultiprocessor = gpu.sm.shared_bytes,
    82 MaxRegistersPerMultiprocessor = gpu.sm.registers,
    83 ManagedMemory = true,
    84 IsMultiGpuBoard = false,
    85 MultiGpuBoardGroupID = 0,
    86 HostNativeAtomicSupported = false,
    87 SingleToDoublePrecisionPerfRatio = single_to_double_ratio(gpu),
    88 PageableMemoryAccess = false,
    89 ConcurrentManagedAccess = true,
    90 ComputePreemptionSupported = true,
    91 CanUseHostPointerForRegisteredMem = true,
    92 CanUseStreamMemOpsV1 = false,
    93 CanUse64BitStreamMemOpsV1 = false,
    94 CanUseStreamWaitValueNorV1 = false,
    95 CooperativeLaunch = true,
    96 CooperativeMultiDeviceLaunch = true,
    97 MaxSharedMemoryPerBlockOptin = gpu.block.max_shared_bytes_opt_in,
    98 CanFlushRemoteWrites = false,
    99 HostRegisterSupported = true,
    100 PageableMemoryAccessUsesHostPageTables = false,
    101 DirectManagedMemAccessFromHost = false,
    102 VirtualMemoryManagementSupported = true,
    103 HandleTypePosixFileDescriptorSupported = true,
    104 HandleTypeWin32Supported = false,
    105 HandleTypeWin32KmtSupported = false,
    106 MaxBlocksPerMultiprocessor = gpu.sm.max_blocks,
    107 GenericCompressionSupported = since(gpu, 8),
    108 MaxPersistingL2CacheSize = if since(gpu, 8) { gpu.memory.l2_bytes / 8 * 5 } else { 0 },
    109 MaxAccessPolicyWindowSize = if since(gpu, 8) { 128 << 20 } else { 0 },
    110 GpuDirectRdmaWithVmmSupported = false,
    111 ReservedSharedMemoryPerBlock = gpu.block.reserved_shared_bytes,
    112 SparseCudaArraySupported = true,
    113 HostRegisterReadOnlySupported = true,
    114 TimelineSemaphoreInteropSupported = true,
    115 MemoryPoolsSupported = true,
    116 GPUDirectRDMASupported = false,
    117 GPUDirectRDMAFlushWritesOptions = 0,
    118 GPUDirectRDMAWritesOrdering = 0,
    119 MemoryPoolSupportedHandleTypes = crate::sharing::DESCRIPTOR,
    120 ClusterLaunch = since(gpu, 9),
    121 DeferredMappingCudaArraySupported = true,
    122 CanUse64BitStreamMemOps = true,
    123 CanUseStreamWaitValueNor = true,
    124 DmaBufSupported = false,
    125 IpcEventSupport = true,
    126 MemSyncDomainCount = if since(gpu, 9) { 4 } else { 1 },
    127 TensorMapAccessSupported = since(gpu, 9),
    128 HandleTypeFabricSupported = false,
    129 UnifiedFunctionPointers = since(gpu, 9),
    130 NumaConfig = 0,
    131 NumaId = -1,
    132 MulticastSupported = false,
    133 MpsEnabled = false,
    134 HostNumaId = 0,
    135 D3D12CigSupported = false,
    136 DecompressAlgorithmMask = 0,
    137 DecompressMaximumLength = 0,
    138 VulkanCigSupported = false,
    139 GpuPciDeviceId = NVIDIA_PCI_VENDOR,
    140 GpuPciSubsystemId = NVIDIA_PCI_VENDOR,
    141 HostNumaVirtualMemoryManagementSupported = false,
    142 HostNumaMemoryPoolsSupported = true,
    143 HostNumaMultinodeIpcSupported = false,
    144 HostMemoryPoolsSupported = true,
    145 HostVirtualMemoryManagementSupported = false,
    146 HostAllocDmaBufSupported = false,
    147 OnlyPartialHostNativeAtomicSupported = false,
    148 AtomicReductionSupported = false,
    149 LocalityDomainCount = 1,
    150 OversizedSharedMemoryPerBlock = 0,
    151 CigStreamsSupported = false,
    152 DmaBufMmapSupported = false,
    153 LogicalEndpointUnicastSupported = false,
    154 LogicalEndpointMulticastSupported = false,
    155 LogicalEndpointCountedOpsSupported = false,
    156 LogicalEndpointUnicastAccessOnOwnerSupported = false,
    157 LocalityDomainMultiprocessorCount = gpu.sm.count,
    158 LogicalEndpointSupportedHandleTypes = 0,
    159 VulkanCigStreamsSupported = false,
    160 TensorMapLargeTensorMinSize = i32::MAX,
    161 GpuDirectRdmaWithLocalizedMemorySupported = false,
}

pub fn saturate(value: impl TryInto<c_int>) -> c_int {
    value.try_into().unwrap_or(c_int::MAX)
}

/// Whether the compute capability is `major`.0 or later.
pub fn since(gpu: &Gpu, major: u32) -> bool {
    gpu.compute_capability.0 >= major
}

/// The chips with ECC memory and fast double precision.
fn is_for_data_centres(gpu: &Gpu) -> bool {
    matches!(gpu.compute_capability, (6..=10, 0))
}

fn single_to_double_ratio(gpu: &Gpu) -> u32 {
    match (is_for_data_centres(gpu), since(gpu, 8)) {
        (true, _) => 2,
        (false, true) => 64,
        (false, false) => 32,
    }
}
