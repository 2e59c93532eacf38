//! Where a pool's or a graph's memory is, and which devices may use it.

use std::ffi::c_int;

use softwarp_memory::Grants;
use softwarp_runtime::device::MemoryKind;

use crate::abi::{Access, Address, MemLocation};
use crate::current;
use crate::sharing;
use crate::status::{Result, Status, ensure, unsupported};

pub const PINNED: u32 = 1;
const MANAGED: u32 = 2;
/// The bit of `usage` that asks for hardware decompression, which the device's attributes say that it lacks.
pub const DECOMPRESSION: u16 = 2;

/// A `cudaMemPoolProps`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Properties {
    pub kind: u32,
    pub handle_types: u32,
    pub location: MemLocation,
    security: Address,
    pub max_bytes: u64,
    usage: u16,
    /// Only a hint.
    is_for_rdma: u8,
    reserved: Reserved,
}

#[repr(transparent)]
#[derive(Clone, Copy)]
struct Reserved([u8; 53]);

impl Default for Reserved {
    fn default() -> Self {
        Self([0; _])
    }
}

impl Properties {
    pub fn new(kind: u32, location: MemLocation) -> Self {
        Self { kind, location, ..Self::default() }
    }

    /// The kind of memory, and the device that allocates it.
    pub fn memory(&self) -> Result<(MemoryKind, c_int)> {
        ensure(self.location.kind != MemLocation::NUMA_NODE || self.location.id >= 0)?;
        match (self.kind, self.location.kind) {
            (PINNED, MemLocation::DEVICE) => Ok((MemoryKind::Device, self.location.device()?)),
            (PINNED, MemLocation::HOST | MemLocation::NUMA_NODE) => Ok((MemoryKind::Pinned, current::ordinal())),
            (MANAGED, MemLocation::DEVICE) => Ok((MemoryKind::Managed, self.location.device()?)),
            (MANAGED, MemLocation::NOWHERE | MemLocation::HOST | MemLocation::NUMA_NODE) => {
                Ok((MemoryKind::Managed, current::ordinal()))
            }
            _ => Err(Status::InvalidValue),
        }
    }

    /// What it is a default or a current pool for. Only a device and a NUMA node have an id.
    pub fn role(&self) -> (u32, MemLocation) {
        let has_id = matches!(self.location.kind, MemLocation::DEVICE | MemLocation::NUMA_NODE);
        (self.kind, MemLocation { id: if has_id { self.location.id } else { 0 }, ..self.location })
    }

    pub(super) fn check(&self) -> Result<()> {
        let can_be_shared = self.kind == PINNED && self.location.kind != MemLocation::HOST;
        ensure(can_be_shared || self.handle_types == 0)?;
        ensure(self.kind != MANAGED || self.max_bytes == 0)?;
        ensure(self.security == 0 && self.usage & !DECOMPRESSION == 0 && self.reserved.0 == [0; _])?;
        if self.usage != 0 {
            return Err(Status::NotSupported);
        }
        if self.handle_types & !sharing::DESCRIPTOR != 0 {
            return Err(unsupported("sharing memory by anything but a file descriptor"));
        }
        Ok(())
    }

    /// What the memory's own location always has.
    pub fn own_grants(&self) -> Result<Grants> {
        Ok(match self.memory()? {
            (MemoryKind::Device, ordinal) => Access::full(ordinal).apply(Grants::default())?,
            (MemoryKind::Pinned, _) => Grants::HOST_ONLY,
            _ => Grants::ALL,
        })
    }

    pub fn change_grants(&self, grants: Grants, changes: &[Access]) -> Result<Grants> {
        let is_on_host = self.memory()?.0 != MemoryKind::Device;
        let keeps_host =
            |change: &&Access| is_on_host && change.location.is_host() && change.flags == Access::READ_WRITE;
        let mut changes = changes.iter().filter(|change| !keeps_host(change));
        let grants = changes.try_fold(grants, |grants, change| change.apply(grants))?;
        if grants.includes(self.own_grants()?) { Ok(grants) } else { Err(Status::InvalidDevice) }
    }
}
