//! One allocation.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use crate::arena::Claim;
use crate::backing::{Backing, Lender};
use crate::{Grants, MODULE_ALIGNMENT, Permission, Permissions};

/// The program's allocations start at a multiple of this, as on a card.
const ALIGNMENT: u64 = 512;
/// Kernels may read up to the next multiple of this past the end, as vectorised code does on a card, and may write
/// nothing past the end.
const PADDING: u64 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Device,
    Pinned,
    Managed,
    Registered,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Program,
    /// Memory that the program maps and unmaps, and cannot free. It takes none of the device's capacity.
    Mapping,
    Module,
    /// A module's constant bank, which kernels cannot write.
    Constants,
    /// What kernels `malloc` from.
    Heap,
    /// The packets through which AMD's device library calls the host.
    HostCall,
    /// The state and the memory of that library's `malloc`.
    Slab,
}

/// How an allocation differs from an ordinary one.
#[derive(Clone, Default)]
pub struct AllocationOptions {
    /// Without these, host memory is open to all devices, and device memory to its own and to those with peer access.
    pub permissions: Option<Permissions>,
    pub outlives_reset: bool,
    /// It takes none of the device's capacity, so its owner holds a [`crate::Charge`] while it is in use.
    pub is_charged_apart: bool,
    /// It is a block that the program divides among its resources, as in Vulkan. For `check` it is no leak, and starts
    /// undefined even if it is pinned.
    pub is_block: bool,
}

pub struct Allocation {
    /// Unique for the life of the process.
    pub id: u64,
    pub address: u64,
    /// Where a model of the caches finds it: see [`crate::physical`].
    pub physical: u64,
    pub bytes: u64,
    /// The one that made it.
    pub device: u32,
    /// See [`crate::Memory::context`].
    pub context: u32,
    pub storage: Storage,
    pub owner: Owner,
    pub policy: AllocationOptions,
    /// The bytes of the storage that may be read, and written. Every access is checked against these private copies.
    readable: u64,
    writable: u64,
    backing: Backing,
    claim: Option<Claim>,
}

/// A number that no allocation has had.
pub fn fresh_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl Allocation {
    fn over(backing: Backing, address: u64, [bytes, readable]: [u64; 2], storage: Storage, owner: Owner) -> Self {
        let (id, policy) = (fresh_id(), AllocationOptions::default());
        Self {
            id,
            address,
            physical: 0,
            bytes,
            device: 0,
            context: 0,
            storage,
            owner,
            policy,
            readable,
            writable: bytes,
            backing,
            claim: None,
        }
    }

    pub(super) fn new(bytes: u64, storage: Storage, owner: Owner) -> Option<Self> {
        let readable = bytes.checked_next_multiple_of(PADDING)?;
        let align = if owner == Owner::Program { ALIGNMENT } else { MODULE_ALIGNMENT };
        let (claim, backing) = match storage {
            Storage::Device => (Some(Claim::new(readable, align)?), Backing::for_device(readable, PADDING)?),
            _ => (None, Backing::for_host(readable, align)?),
        };
        let address = claim.as_ref().map_or(backing.start().addr() as u64, |claim| claim.0);
        Some(Self { claim, ..Self::over(backing, address, [bytes, readable], storage, owner) })
    }

    /// # Safety
    ///
    /// As for [`crate::Memory::register`].
    pub(super) unsafe fn registered(start: *mut u8, bytes: usize, is_read_only: bool) -> Self {
        let backing = Backing::of_program(start);
        let mut allocation =
            Self::over(backing, start.addr() as u64, [bytes as u64; 2], Storage::Registered, Owner::Program);
        if is_read_only {
            (allocation.writable, allocation.policy.permissions) = (0, Some(Permissions::uniform(Grants::READ_ONLY)));
        }
        allocation
    }

    /// Device memory made of the lender's storage, for [`crate::Memory::add`].
    ///
    /// # Safety
    ///
    /// The storage must be readable and writable up to a page's end while the lender lives, and the addresses must be
    /// those of a [`Claim`] that the lender keeps.
    pub unsafe fn lent(address: u64, start: *mut u8, bytes: u64, owner: Owner, lender: Lender) -> Self {
        let readable = (start.addr() as u64 + bytes).next_multiple_of(PADDING) - start.addr() as u64;
        Self::over(Backing::lent(start, lender), address, [bytes, readable], Storage::Device, owner)
    }

    pub fn with_policy(self, policy: AllocationOptions) -> Self {
        Self { policy, ..self }
    }

    /// Whether its storage came with whatever its lender had written.
    pub fn is_lent(&self) -> bool {
        self.storage == Storage::Device && self.claim.is_none()
    }

    pub fn end(&self) -> u64 {
        self.address + self.bytes
    }

    pub fn holds(&self, address: u64, bytes: u64) -> bool {
        address >= self.address && address.checked_add(bytes).is_some_and(|end| end <= self.end())
    }

    pub fn is_mapped_at(&self, address: u64) -> bool {
        self.policy.permissions.as_ref().is_none_or(|permissions| permissions.at(address).is_some())
    }

    /// Whether a copy or a fill may use some of its bytes.
    pub fn allows_copy(&self, address: u64, bytes: u64, needed: Permission) -> bool {
        let range = address..address + bytes;
        self.policy.permissions.as_ref().is_none_or(|permissions| permissions.allow_copy(&range, needed))
    }

    /// The storage, and how many of its bytes a kernel may read and may write.
    pub fn kernel_view(&self) -> (*mut u8, u64, u64) {
        (self.backing.start(), self.readable, if self.owner == Owner::Constants { 0 } else { self.writable })
    }

    /// Panics unless the bytes are in the allocation, and in the first `limit` bytes of its storage.
    fn offset(&self, address: u64, bytes: usize, limit: u64) -> usize {
        let is_inside = self.holds(address, bytes as u64) && address - self.address + bytes as u64 <= limit;
        assert!(is_inside, "a copy leaves its allocation, or writes read-only memory");
        (address - self.address) as usize
    }

    fn for_reading(&self, address: u64, bytes: usize) -> *mut u8 {
        self.backing.start().wrapping_add(self.offset(address, bytes, self.readable))
    }

    fn for_writing(&self, address: u64, bytes: usize) -> *mut u8 {
        self.backing.start().wrapping_add(self.offset(address, bytes, self.writable))
    }

    /// Copies and fills are not atomic: one that conflicts with another access is a data race in the program, as on a
    /// card, and can only spoil the program's data.
    pub fn write(&self, address: u64, bytes: &[u8]) {
        // SAFETY: `for_writing` checks the range.
        unsafe { self.for_writing(address, bytes.len()).copy_from(bytes.as_ptr(), bytes.len()) };
    }

    pub fn read(&self, address: u64, bytes: &mut [u8]) {
        // SAFETY: `for_reading` checks the range.
        unsafe { self.for_reading(address, bytes.len()).copy_to(bytes.as_mut_ptr(), bytes.len()) };
    }

    /// Reads four or eight aligned bytes at once, which a kernel may be writing.
    pub fn load(&self, address: u64, bytes: usize) -> u64 {
        let host = self.for_reading(address, bytes);
        assert!(matches!(bytes, 4 | 8) && host.addr().is_multiple_of(bytes));
        // SAFETY: `for_reading` checks the range, and the alignment has just been checked.
        unsafe {
            match bytes {
                4 => AtomicU32::from_ptr(host.cast()).load(Ordering::Acquire).into(),
                _ => AtomicU64::from_ptr(host.cast()).load(Ordering::Acquire),
            }
        }
    }

    /// Replaces eight aligned bytes at once, and gives what they held.
    pub fn exchange(&self, address: u64, value: u64) -> u64 {
        let host = self.for_writing(address, size_of::<u64>()).cast::<u64>();
        assert!(host.is_aligned());
        // SAFETY: `for_writing` checks the range, and the alignment has just been checked.
        unsafe { AtomicU64::from_ptr(host) }.swap(value, Ordering::AcqRel)
    }

    pub fn copy_from(&self, address: u64, source: &Self, source_address: u64, bytes: usize) {
        // SAFETY: both ranges are checked, and may overlap.
        unsafe { self.for_writing(address, bytes).copy_from(source.for_reading(source_address, bytes), bytes) };
    }

    pub fn fill(&self, address: u64, bytes: usize, byte: u8) {
        let start = self.offset(address, bytes, self.writable);
        // SAFETY: `offset` checks the range.
        unsafe { self.backing.fill(start..start + bytes, byte) };
    }
}
