//! Device memory: the allocations that kernels may touch, and the [events](event) that describe accesses to them.
//!
//! Internal to softwarp: nothing here is a stable interface.

#![allow(unsafe_code)]

mod allocation;
mod arena;
mod backing;
pub mod event;
mod heap;
mod host_arena;
mod pages;
mod permissions;
pub mod physical;
#[cfg(test)]
mod tests;
mod vicinity;
mod view;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use parking_lot::RwLock;

pub use allocation::{Allocation, AllocationOptions, Owner, Storage, fresh_id};
pub use arena::{Claim, is_device_address, is_reserved_address};
pub use backing::Lender;
pub use heap::Heap;
pub use pages::{intersect, page_bytes, pages_around, round_in};
pub use permissions::{Grants, Permission, Permissions};
pub use vicinity::Vicinity;
pub use view::View;

/// The alignment of every module's variable.
pub const MODULE_ALIGNMENT: u64 = 4096;
/// Allocations are counted against the capacity in these units, as on a card.
const GRANULE: u64 = 512;
/// How many freed allocations are remembered, to explain a later access.
const REMEMBERED_FREES: usize = 4096;

/// The allocations of devices that share their addresses, as those of one process do.
#[derive(Clone, Default)]
pub struct AddressSpace(Arc<RwLock<AllocationTable>>);

/// Is told of every allocation and free in an address space. It must not call back into that.
pub trait Watcher: Send + Sync {
    fn allocated(&self, allocation: &Allocation);
    fn freed(&self, address: u64);
}

impl AddressSpace {
    /// From then on, each piece that a kernel takes from the heap is an allocation too.
    pub fn watch(&self, watcher: Arc<dyn Watcher>) {
        self.0.write().watcher = Some(watcher);
    }
}

/// One context's view of an address space.
pub struct Memory {
    pub device: u32,
    /// A device's primary context has the device's number. Any other has a number that no device has.
    pub context: u32,
    capacity: u64,
    table: Arc<RwLock<AllocationTable>>,
}

#[derive(Default)]
struct AllocationTable {
    live: BTreeMap<u64, Arc<Allocation>>,
    freed: VecDeque<Range<u64>>,
    /// Both by device. They outlast a reset, as some allocations do.
    used: BTreeMap<u32, u64>,
    physical: BTreeMap<u32, physical::Allocator>,
    /// A context, and a device whose memory its kernels can reach.
    peers: BTreeSet<(u32, u32)>,
    watcher: Option<Arc<dyn Watcher>>,
}

impl AllocationTable {
    fn refund(&mut self, device: u32, bytes: u64) {
        *self.used.entry(device).or_default() -= bytes;
    }

    fn remove(&mut self, address: u64) {
        let Some(allocation) = self.live.remove(&address) else { return };
        self.refund(
            allocation.device,
            cost(allocation.bytes, allocation.storage, allocation.owner, &allocation.policy).unwrap_or(0),
        );
        self.watcher.iter().for_each(|watcher| watcher.freed(address));
        self.freed.truncate(REMEMBERED_FREES);
        self.freed.push_front(address..allocation.end());
    }
}

/// A part of a device's capacity that belongs to no allocation. It is given back when dropped.
pub struct Charge {
    device: u32,
    bytes: u64,
    table: Arc<RwLock<AllocationTable>>,
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.table.write().refund(self.device, self.bytes);
    }
}

impl Memory {
    pub fn new(capacity: u64) -> Self {
        Self::in_space(capacity, &AddressSpace::default(), 0)
    }

    pub fn in_space(capacity: u64, space: &AddressSpace, device: u32) -> Self {
        Self { device, context: device, capacity, table: space.0.clone() }
    }

    pub fn in_context(self, context: u32) -> Self {
        Self { context, ..self }
    }

    fn is_watched(&self) -> bool {
        self.table.read().watcher.is_some()
    }

    pub fn capacity(&self) -> u64 {
        self.capacity
    }

    pub fn available(&self) -> u64 {
        self.capacity - self.table.read().used.get(&self.device).unwrap_or(&0)
    }

    /// Says whether the setting changed.
    pub fn set_peer_access(&self, peer: u32, allowed: bool) -> bool {
        let (peers, pair) = (&mut self.table.write().peers, (self.context, peer));
        if allowed { peers.insert(pair) } else { peers.remove(&pair) }
    }

    pub fn has_peer_access(&self, peer: u32) -> bool {
        self.table.read().peers.contains(&(self.context, peer))
    }

    /// What the device's kernels may do at an address.
    pub fn permission_at(&self, address: u64) -> Permission {
        let found = self.find(address, 1).and_then(|allocation| self.permission_in(&allocation, address));
        found.map_or(Permission::None, |(_, permission)| permission)
    }

    /// With the range around the address that has the same permission. `None` where nothing is mapped.
    fn permission_in(&self, allocation: &Allocation, address: u64) -> Option<(Range<u64>, Permission)> {
        if let Some(permissions) = &allocation.policy.permissions {
            return permissions.at(address).map(|(range, grants)| (range, grants.of(self.device)));
        }
        let is_open = allocation.storage != Storage::Device
            || allocation.device == self.device
            || self.has_peer_access(allocation.device);
        Some((permissions::EVERYWHERE, if is_open { Permission::ReadWrite } else { Permission::None }))
    }

    /// `None` if the device has no room.
    fn spend(&self, table: &mut AllocationTable, bytes: u64) -> Option<()> {
        let used = table.used.entry(self.device).or_default();
        used.checked_add(bytes).filter(|total| *total <= self.capacity).map(|total| *used = total)
    }

    /// `None` if the device has no room.
    pub fn charge(&self, bytes: u64) -> Option<Charge> {
        self.spend(&mut self.table.write(), bytes)?;
        Some(Charge { device: self.device, bytes, table: self.table.clone() })
    }

    fn insert(&self, table: &mut AllocationTable, mut allocation: Allocation) -> Option<Arc<Allocation>> {
        self.spend(table, cost(allocation.bytes, allocation.storage, allocation.owner, &allocation.policy)?)?;
        let physical = table.physical.entry(self.device).or_insert_with(|| physical::Allocator::of_device(self.device));
        (allocation.device, allocation.physical) = (self.device, physical.place(&allocation));
        allocation.context = self.context;
        table.watcher.iter().for_each(|watcher| watcher.allocated(&allocation));
        let allocation = Arc::new(allocation);
        table.live.insert(allocation.address, allocation.clone());
        Some(allocation)
    }

    /// `None` if the device has no room.
    pub fn add(&self, allocation: Allocation) -> Option<Arc<Allocation>> {
        self.insert(&mut self.table.write(), allocation)
    }

    /// Gives zeroed memory, or `None` if the device or the host has no room.
    pub fn allocate(&self, bytes: u64, storage: Storage, owner: Owner) -> Option<Arc<Allocation>> {
        self.allocate_with(bytes, storage, owner, AllocationOptions::default())
    }

    pub fn allocate_with(
        &self,
        bytes: u64,
        storage: Storage,
        owner: Owner,
        policy: AllocationOptions,
    ) -> Option<Arc<Allocation>> {
        cost(bytes, storage, owner, &policy).filter(|bytes| *bytes <= self.available())?;
        self.add(Allocation::new(bytes, storage, owner)?.with_policy(policy))
    }

    /// Gives one of the device's allocations the lender's storage in place of its own.
    ///
    /// # Safety
    ///
    /// It must be device memory, and the storage must be as [`Allocation::lent`] asks.
    pub unsafe fn relocate(&self, old: &Arc<Allocation>, storage: *mut u8, lender: Lender) {
        let lender = Arc::new((lender, old.clone()));
        // SAFETY: the caller's promise, and the old allocation keeps its claim.
        let mut new = unsafe { Allocation::lent(old.address, storage, old.bytes, old.owner, lender) };
        (new.id, new.policy) = (old.id, old.policy.clone());
        let mut table = self.table.write();
        if table.live.contains_key(&old.address) {
            table.remove(old.address);
            self.insert(&mut table, new);
        }
    }

    /// Says whether the memory overlapped no allocation.
    ///
    /// # Safety
    ///
    /// The memory must stay readable, and writable unless `is_read_only`, for as long as anything holds its allocation.
    pub unsafe fn register(&self, start: *mut u8, bytes: usize, is_read_only: bool) -> bool {
        // SAFETY: the caller makes the same promise.
        let allocation = unsafe { Allocation::registered(start, bytes, is_read_only) };
        let mut table = self.table.write();
        let before = table.live.range(..allocation.end()).next_back();
        let free = !is_reserved_address(allocation.address)
            && before.is_none_or(|(_, other)| other.end() <= allocation.address);
        free && self.insert(&mut table, allocation).is_some()
    }

    /// Says whether that owner had an allocation that starts at the address.
    pub fn free(&self, address: u64, owner: Owner) -> bool {
        let mut table = self.table.write();
        let owned = table.live.get(&address).is_some_and(|found| found.owner == owner);
        if owned {
            table.remove(address);
        }
        owned
    }

    /// For a reset. It also ends peer access from the context, and to it if it is primary.
    pub fn free_all(&self) {
        let mut table = self.table.write();
        let own = table.live.values().filter(|found| found.context == self.context && !found.policy.outlives_reset);
        Vec::from_iter(own.map(|allocation| allocation.address)).into_iter().for_each(|address| table.remove(address));
        table.peers.retain(|&(context, peer)| context != self.context && peer != self.context);
    }

    /// The allocation that holds all of the bytes, on any device, if memory is mapped at the first.
    pub fn find(&self, address: u64, bytes: u64) -> Option<Arc<Allocation>> {
        self.at_or_before(address).filter(|found| found.holds(address, bytes) && found.is_mapped_at(address))
    }

    fn at_or_before(&self, address: u64) -> Option<Arc<Allocation>> {
        self.table.read().live.range(..=address).next_back().map(|(_, allocation)| allocation.clone())
    }

    /// With the range in which the device has one permission, which is not `None`.
    pub fn reachable_at_or_before(&self, address: u64) -> Option<(Arc<Allocation>, Range<u64>, Permission)> {
        let allocation = self.at_or_before(address)?;
        let (range, permission) = self.permission_in(&allocation, address)?;
        (permission != Permission::None).then_some((allocation, range, permission))
    }

    /// Whether any allocation has storage of a chosen kind.
    pub fn has(&self, chosen: impl Fn(Storage) -> bool) -> bool {
        self.table.read().live.values().any(|allocation| chosen(allocation.storage))
    }
}

/// What an allocation takes of the device's capacity. Managed memory may oversubscribe it.
fn cost(bytes: u64, storage: Storage, owner: Owner, policy: &AllocationOptions) -> Option<u64> {
    let is_charged = storage == Storage::Device && owner != Owner::Mapping && !policy.is_charged_apart;
    if is_charged { bytes.checked_next_multiple_of(GRANULE) } else { Some(0) }
}
