//! Allocating memory that kernels can reach.

use softwarp_memory::{self as memory, AllocationOptions, Memory, Owner, Permission, Storage};

use crate::device::{Device, DeviceError, Result};

/// Where an allocation is, and how it was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MemoryKind {
    /// The host cannot dereference its addresses.
    Device,
    /// Host memory that kernels can reach at the same address.
    Pinned,
    /// Unified memory, which both the host and kernels use.
    Managed,
    /// Memory from `Device::register_host`.
    Registered,
    /// A module's variable.
    Variable,
    /// A module's managed variable.
    ManagedVariable,
}

impl MemoryKind {
    /// Whether it is page-locked host memory, allocated or registered.
    pub fn is_pinned(self) -> bool {
        matches!(self, Self::Pinned | Self::Registered)
    }

    /// Whether it is unified memory, allocated or a module's.
    pub fn is_managed(self) -> bool {
        matches!(self, Self::Managed | Self::ManagedVariable)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allocation {
    pub address: u64,
    pub bytes: u64,
    pub kind: MemoryKind,
    pub device: u32,
    pub context: u32,
    /// Unique for the life of the process.
    pub id: u64,
    /// The program mapped it, and cannot free it.
    pub is_mapping: bool,
}

impl From<&memory::Allocation> for Allocation {
    fn from(allocation: &memory::Allocation) -> Self {
        let kind = match (allocation.storage, allocation.owner) {
            (Storage::Device, Owner::Program | Owner::Mapping) => MemoryKind::Device,
            (Storage::Device, _) => MemoryKind::Variable,
            (Storage::Managed, Owner::Program) => MemoryKind::Managed,
            (Storage::Managed, _) => MemoryKind::ManagedVariable,
            (Storage::Pinned, _) => MemoryKind::Pinned,
            (Storage::Registered, _) => MemoryKind::Registered,
        };
        let memory::Allocation { address, bytes, device, context, id, owner, .. } = *allocation;
        Self { address, bytes, kind, device, context, id, is_mapping: owner == Owner::Mapping }
    }
}

impl Device {
    pub fn memory(&self) -> &Memory {
        &self.0.environment.memory
    }

    /// Gives zeroed `Device`, `Pinned` or `Managed` memory. It takes host memory only where it is written.
    pub fn allocate(&self, bytes: u64, kind: MemoryKind) -> Result<u64> {
        self.allocate_with(bytes, kind, AllocationOptions::default())
    }

    pub fn allocate_with(&self, bytes: u64, kind: MemoryKind, policy: AllocationOptions) -> Result<u64> {
        let storage = match kind {
            MemoryKind::Device => Storage::Device,
            MemoryKind::Pinned => Storage::Pinned,
            MemoryKind::Managed => Storage::Managed,
            _ => return Err(DeviceError::InvalidValue(format!("{kind:?} memory cannot be allocated"))),
        };
        Ok(self.memory().allocate_with(bytes, storage, Owner::Program, policy).ok_or(DeviceError::OutOfMemory)?.address)
    }

    /// Frees an allocation, or unregisters host memory. It does not wait for work that uses it.
    pub fn free(&self, address: u64) -> Result<()> {
        match self.memory().free(address, Owner::Program) {
            true => Ok(()),
            false => Err(DeviceError::InvalidValue(format!("no allocation starts at {address:#x}"))),
        }
    }

    /// Frees an allocation once the work that has been submitted so far has ended, at some later call of this.
    pub fn free_after_pending(&self, address: u64) {
        let mut deferred_frees = self.0.deferred_frees.lock();
        deferred_frees.push((address, self.0.scheduler.pending()));
        for (address, _) in deferred_frees.extract_if(.., |(_, pending)| pending.iter().all(|work| work.is_done())) {
            self.memory().free(address, Owner::Program);
        }
    }

    /// Lets kernels and copies reach host memory at its own address.
    ///
    /// # Safety
    ///
    /// The memory must stay readable, and writable unless it is read-only, until it is given to [`Device::free`] and
    /// all work submitted before that has ended.
    #[allow(unsafe_code)]
    pub unsafe fn register_host(&self, start: *mut u8, bytes: usize, is_read_only: bool) -> Result<()> {
        if start.is_null() || bytes == 0 || start.addr().checked_add(bytes).is_none() {
            return Err(DeviceError::InvalidValue(
                "host memory to register must have an address and a size".to_owned(),
            ));
        }
        // SAFETY: the caller makes the same promise.
        unsafe { self.memory().register(start, bytes, is_read_only) }
            .then_some(())
            .ok_or(DeviceError::AlreadyRegistered)
    }

    /// The allocation that holds an address.
    pub fn allocation_at(&self, address: u64) -> Option<Allocation> {
        self.memory().find(address, 1).map(|allocation| Allocation::from(&*allocation))
    }

    /// Whether the device's kernels may at least read at an address.
    pub fn can_access(&self, address: u64) -> bool {
        self.memory().permission_at(address) != Permission::None
    }

    pub fn total_memory(&self) -> u64 {
        self.memory().capacity()
    }

    pub fn free_memory(&self) -> u64 {
        self.memory().available()
    }
}
