//! The calls of CUDA's device runtime, with which kernels launch kernels.

/// A call's arguments are its parameters in order, each as a pair. A `dim3` is three, and a pointer to a result is
/// left out. It gives a value and a status, both pairs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RuntimeCall {
    GetParameterBuffer,
    GetParameterBufferV2,
    LaunchDevice,
    LaunchDeviceV2,
    GetLastError,
    PeekAtLastError,
    GetErrorName,
    GetErrorString,
    StreamCreateWithFlags,
    StreamDestroy,
    StreamWaitEvent,
    EventCreateWithFlags,
    EventRecord,
    EventDestroy,
    Malloc,
    Free,
    MemcpyAsync,
    Memcpy2DAsync,
    MemsetAsync,
    Memset2DAsync,
    GetDevice,
    GetDeviceCount,
    DeviceGetAttribute,
    RuntimeGetVersion,
    OccupancyMaxActiveBlocksPerMultiprocessor,
}

impl RuntimeCall {
    /// Those that a call lacks are 0.
    pub const ARGUMENTS: usize = 10;

    /// Whether it has the GPU's firmware do something, and so takes long.
    pub fn starts_work(self) -> bool {
        use RuntimeCall::*;
        matches!(
            self,
            LaunchDevice | LaunchDeviceV2 | Malloc | Free | MemcpyAsync | Memcpy2DAsync | MemsetAsync | Memset2DAsync
        )
    }
}
