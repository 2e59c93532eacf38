//! `cudaMemAccessDesc`, with which a program opens a pool or a mapping to a device.

use std::ffi::c_int;

use softwarp_memory::{Grants, Permission};

use crate::abi::{Access, MemLocation};
use crate::context::Context;
use crate::status::{Result, Status};

impl Access {
    pub fn full(device: c_int) -> Self {
        Self { location: MemLocation::of_device(device), flags: Self::READ_WRITE }
    }

    pub fn flags_of(permission: Permission) -> u32 {
        match permission {
            Permission::None => Self::NONE,
            Permission::Read => Self::READ,
            Permission::ReadWrite => Self::READ_WRITE,
        }
    }

    pub fn apply(self, grants: Grants) -> Result<Grants> {
        let permission = match self.flags {
            Self::NONE => Permission::None,
            Self::READ => Permission::Read,
            Self::READ_WRITE => Permission::ReadWrite,
            _ => return Err(Status::InvalidValue),
        };
        Ok(grants.with(self.location.device()? as u32, permission))
    }
}

impl MemLocation {
    pub fn of_device(id: c_int) -> Self {
        Self { kind: Self::DEVICE, id }
    }

    pub fn is_host(self) -> bool {
        matches!(self.kind, Self::HOST | Self::NUMA_NODE | Self::CURRENT_NUMA_NODE)
    }
}

/// Waits for the chosen devices, whose pending work may use memory that they are about to lose. A device that has
/// faulted runs nothing more, and its own calls return the fault.
pub fn wait_for_devices(chosen: impl Fn(&softwarp_runtime::device::Device) -> bool) {
    Context::existing().iter().filter(|context| chosen(&context.device)).for_each(|context| _ = context.synchronize());
}

/// Waits for each device that has less access after the change than before it.
pub fn wait_before_change(before: Grants, after: Grants) {
    if !after.includes(before) {
        wait_for_devices(|device| after.of(device.ordinal()) < before.of(device.ordinal()));
    }
}
