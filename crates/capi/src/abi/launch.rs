//! How a program describes a launch.

use softwarp_runtime::platform::code::{Dimensions, KernelLaunch};
use softwarp_runtime::platform::{Address, Context, Handle, Result};

use super::In;
use crate::{Call, Status};

pub type Arguments = In<In<u8>>;
pub type HostFunction = Option<extern "C" fn(data: Address)>;
pub type Callback = Option<extern "C" fn(stream: Handle, status: Status, data: Address)>;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Dim3(pub [u32; 3]);

/// The ways in which a program passes a kernel's arguments.
pub enum Passed {
    Pointers(Arguments),
    /// Each at the offset that the kernel has for it.
    Packed(Vec<u8>),
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Configuration {
    pub grid: Dim3,
    pub block: Dim3,
    pub shared_bytes: u64,
    pub stream: Handle,
}

impl Configuration {
    /// With no arguments yet.
    pub fn of_kernel(self, context: &Context, function: Address) -> Result<KernelLaunch> {
        let Self { grid: Dim3(grid), block: Dim3(block), shared_bytes, .. } = self;
        KernelLaunch::new(context, function, Dimensions { grid, block, shared_bytes })
    }

    pub unsafe fn launch(self, call: Call, function: Address, arguments: Passed, is_cooperative: bool) -> Result<()> {
        let context = call.active()?;
        let stream = call.stream_in(&context, self.stream)?;
        let mut launch = arguments.give_to(self.of_kernel(&context, function)?)?;
        launch.attributes.is_cooperative = is_cooperative;
        launch.submit(&stream)
    }
}

impl Passed {
    pub unsafe fn give_to(self, launch: KernelLaunch) -> Result<KernelLaunch> {
        match self {
            Self::Pointers(list) => launch.with_arguments(|index, size| Ok(list.at(index)?.bytes(size)?.to_vec())),
            Self::Packed(buffer) => launch.with_packed_arguments(&buffer),
        }
    }
}
