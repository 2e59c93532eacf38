//! Locations, access rights, and the properties of pools and of physical memory.

use std::ffi::c_int;
use std::fs::File;
use std::os::fd::{BorrowedFd, RawFd};

use softwarp_memory::Permission;
use softwarp_runtime::platform::memory::{Access, MemoryLocation, PhysicalProperties, PoolKind, PoolProperties};
use softwarp_runtime::platform::{Address, Error, Original, Result, ensure, unsupported};

use super::{In, flags_of, number_of, numbered};
use crate::Call;

/// The type of allocation that stays at its location.
pub const PINNED: u32 = 1;
const MANAGED: u32 = 2;
/// The type of shareable handle that is a file descriptor.
pub const DESCRIPTOR: u32 = 1;

/// The bits of `usage`. The device's attributes say that it lacks hardware decompression.
const TILE_POOL: u16 = 1;
const DECOMPRESSION: u16 = 2;
const RDMA_OVER_PCIE: u16 = 4;

const PERMISSIONS: [Option<Permission>; 4] =
    [Some(Permission::None), Some(Permission::Read), None, Some(Permission::ReadWrite)];

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct MemLocation {
    pub kind: c_int,
    pub id: c_int,
}

impl MemLocation {
    pub const NOWHERE: c_int = 0;
    pub const DEVICE: c_int = 1;
    pub const HOST: c_int = 2;
    pub const NUMA_NODE: c_int = 3;
    pub const CURRENT_NUMA_NODE: c_int = 4;

    pub fn of(location: Option<MemoryLocation>) -> Self {
        match location {
            None => Self { kind: Self::NOWHERE, id: 0 },
            Some(MemoryLocation::Device(id)) => Self { kind: Self::DEVICE, id: id as c_int },
            Some(MemoryLocation::Host) => Self { kind: Self::HOST, id: 0 },
            Some(MemoryLocation::NumaNode(id)) => Self { kind: Self::NUMA_NODE, id: id as c_int },
        }
    }

    /// A device's ordinal is not checked.
    pub fn read(self) -> Result<MemoryLocation> {
        match self.kind {
            Self::DEVICE => Ok(MemoryLocation::Device(self.id as u32)),
            Self::HOST => Ok(MemoryLocation::Host),
            Self::NUMA_NODE if self.id >= 0 => Ok(MemoryLocation::NumaNode(self.id as u32)),
            Self::CURRENT_NUMA_NODE => Ok(MemoryLocation::NumaNode(0)),
            _ => Err(Error::InvalidValue),
        }
    }

    /// For a type of allocation.
    pub fn pool_kind(self, allocation_type: u32) -> Result<PoolKind> {
        ensure(self.kind != Self::CURRENT_NUMA_NODE)?;
        match allocation_type {
            PINNED => self.read().map(PoolKind::Pinned),
            MANAGED => (self.kind != Self::NOWHERE).then(|| self.read()).transpose().map(PoolKind::Managed),
            _ => Err(Error::InvalidValue),
        }
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct AccessDesc {
    location: MemLocation,
    flags: u32,
}

impl AccessDesc {
    pub unsafe fn read_all(list: In<Self>, count: usize) -> Result<Vec<Access>> {
        let read = |Self { location, flags }| {
            let permission = numbered(&PERMISSIONS, flags)?.ok_or(Error::InvalidValue)?;
            Ok(Access { location: location.read()?, permission })
        };
        list.all(count)?.into_iter().map(read).collect()
    }

    pub fn flags_of(permission: Permission) -> u32 {
        number_of(&PERMISSIONS, Some(permission))
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct PoolProps {
    pub kind: u32,
    pub handle_types: u32,
    pub location: MemLocation,
    security: Address,
    pub max_bytes: u64,
    usage: u16,
    /// Only a hint.
    is_for_rdma: u8,
    reserved: [u8; 53],
}

impl PoolProps {
    pub fn of(PoolProperties { kind, is_shareable, max_bytes }: PoolProperties) -> Self {
        Self {
            kind: if let PoolKind::Managed(_) = kind { MANAGED } else { PINNED },
            handle_types: flags_of([(is_shareable, DESCRIPTOR)]),
            location: MemLocation::of(kind.location()),
            security: 0,
            max_bytes: max_bytes.unwrap_or(0),
            usage: 0,
            is_for_rdma: 0,
            reserved: [0; _],
        }
    }

    pub fn read(self) -> Result<PoolProperties> {
        let max_bytes = Some(self.max_bytes).filter(|bytes| *bytes != 0);
        Ok(PoolProperties {
            kind: self.location.pool_kind(self.kind)?,
            is_shareable: self.handle_types != 0,
            max_bytes,
        })
    }

    /// For a new pool, which also has rules for the fields that [`Self::read`] leaves out.
    pub fn check(self) -> Result<()> {
        self.read()?.check()?;
        ensure(self.security == 0 && self.usage & !DECOMPRESSION == 0 && self.reserved == [0; _])?;
        if self.usage == 0 { check_handle_types(self.handle_types) } else { Err(Error::NotSupported) }
    }
}

/// Compression and RDMA are hints, and change no result.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct AllocationProps {
    pub kind: u32,
    pub handle_types: u32,
    pub location: MemLocation,
    pub windows: Address,
    pub compression: u8,
    pub is_for_rdma: u8,
    pub usage: u16,
    pub reserved: [u8; 4],
}

impl AllocationProps {
    pub fn of(properties: &PhysicalProperties) -> Self {
        let location = MemLocation::of(Some(MemoryLocation::Device(properties.device)));
        let imported = Self { kind: PINNED, handle_types: DESCRIPTOR, location, ..Self::default() };
        properties.original.get().copied().unwrap_or(imported)
    }

    pub fn read(self, call: Call) -> Result<PhysicalProperties> {
        ensure(
            self.kind == PINNED && self.windows == 0 && self.usage & !(TILE_POOL | DECOMPRESSION | RDMA_OVER_PCIE) == 0,
        )?;
        if matches!(self.location.kind, MemLocation::HOST | MemLocation::NUMA_NODE) {
            return Err(unsupported("virtual memory on the host"));
        }
        let device = call.platform.device_at(self.location.read()?)?;
        check_handle_types(self.handle_types)?;
        if self.usage & DECOMPRESSION != 0 {
            return Err(Error::NotSupported);
        }
        let (is_shareable, can_be_mapped) = (self.handle_types != 0, self.usage & TILE_POOL == 0);
        Ok(PhysicalProperties { device, is_shareable, can_be_mapped, original: Original::new(self) })
    }
}

fn check_handle_types(types: u32) -> Result<()> {
    if types & !DESCRIPTOR == 0 { Ok(()) } else { Err(unsupported("sharing memory by anything but a file descriptor")) }
}

/// Our own copy of the program's descriptor, which it passes in place of a pointer.
pub fn duplicate_descriptor(descriptor: usize, handle_type: u32) -> Result<File> {
    ensure(handle_type == DESCRIPTOR && descriptor as RawFd >= 0)?;
    // SAFETY: it is only duplicated, which fails if it is not open.
    let copy = unsafe { BorrowedFd::borrow_raw(descriptor as RawFd) }.try_clone_to_owned();
    copy.map(File::from).map_err(|_| Error::InvalidValue)
}
