//! Allocating and freeing device, pinned and managed memory, and registering the host's.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;

use super::{Advice, Freeing};
use crate::device::{Allocation, Device, MemoryKind};
use crate::platform::{Address, Caller, Context, Error, Handle, Platform, Result, Work, ensure};
use crate::process::{bytes_mapped_from, checker, is_from_uncached_allocator};

/// What is kept beside allocations, until they are freed.
#[derive(Default)]
pub struct Allocations {
    /// By first address, as is the next.
    pub(super) advice: Mutex<BTreeMap<Address, Advice>>,
    /// The API's own flags for pinned and registered memory, which are only kept.
    pub host_flags: Mutex<BTreeMap<Address, u32>>,
    /// The ids of the buffers whose synchronous copies and fills always wait.
    pub(super) transfers_wait: Mutex<BTreeSet<u64>>,
    /// The ids of allocations that the program has freed, and that are still there for earlier work.
    freeing: Mutex<BTreeSet<u64>>,
    /// What a framework's allocator took during a capture, under `check`.
    kept_for_graphs: Mutex<BTreeSet<Address>>,
}

impl Allocations {
    pub(crate) fn forget_freed(&self, device: &Device) {
        self.advice.lock().retain(|address, _| device.allocation_at(*address).is_some());
        self.host_flags.lock().retain(|address, _| device.allocation_at(*address).is_some());
    }
}

/// When a free waits for the work that may still use the memory. Programs count on that wait.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FreeWaits {
    Always,
    /// It takes any memory of a pool or a graph, and frees that at once.
    UnlessStreamOrdered,
}

impl Caller {
    /// No bytes give the null address.
    pub fn allocate(&self, bytes: u64, kind: MemoryKind) -> Result<Address> {
        // On a card, such an allocator would take it from the graph's own pool, where it stays.
        let is_for_graph = self.platform.captures.any() && is_from_uncached_allocator();
        let context = if is_for_graph { self.active()? } else { self.outside_capture()? };
        let address = if bytes == 0 { 0 } else { context.device.allocate(bytes, kind)? };
        self.platform.allocations.kept_for_graphs.lock().extend(is_for_graph.then_some(address));
        Ok(address)
    }

    /// `kinds` are those that the call takes. It unregisters registered memory.
    pub fn free(&self, address: Address, kinds: &[MemoryKind], waits: FreeWaits) -> Result<()> {
        if is_from_uncached_allocator() && kinds.contains(&MemoryKind::Device) {
            return self.free_as_cache_would(address);
        }
        let (context, platform) = (self.outside_capture()?, self.platform);
        if address == 0 {
            return Ok(());
        }
        let of_graph = platform.graph_memory.at(address);
        let is_stream_ordered = of_graph.is_some() || platform.pools.share_of(address).is_some();
        let is_at_once = is_stream_ordered && waits == FreeWaits::UnlessStreamOrdered;
        let is_taken = |kind| kinds.contains(&kind) && !context.managed_variables.lock().contains(&address);
        let allocation = context.freeable(address, |kind| is_at_once || is_taken(kind))?;
        if is_at_once {
            checker().inspect(|checker| checker.free_at_once(address, softwarp_check::Resource::Memory));
        } else {
            context.wait_for_users_of(allocation)?;
        }
        of_graph.map_or_else(|| PendingFree::new(&context, allocation).map(drop), |memory| memory.free())
    }

    /// For a framework's allocator, whose cache `check` has turned off to see each tensor's bounds. On a card it would
    /// make no call, so this one orders nothing, and neither a fault nor a capture makes it fail.
    fn free_as_cache_would(&self, address: Address) -> Result<()> {
        let context = self.for_waiting()?;
        if address == 0
            || self.platform.captures.any()
            || self.platform.allocations.kept_for_graphs.lock().contains(&address)
        {
            return Ok(());
        }
        self.platform.contexts().iter().for_each(|context| context.device.wait_unobserved());
        PendingFree::new(&context, context.freeable(address, |kind| kind == MemoryKind::Device)?).map(drop)
    }

    /// Frees memory at its turn in a stream.
    pub fn free_in_stream(&self, address: Address, stream: Handle) -> Result<()> {
        let context = self.for_stream(stream).active()?;
        let stream = self.stream_in(&context, stream)?;
        if address == 0 {
            return Ok(());
        }
        if let Some(memory) = self.platform.graph_memory.at(address) {
            return stream.submit(Work::Free(memory));
        }
        // A capture can free only a graph's memory.
        ensure(stream.capture()?.is_none())?;
        let (queue, is_in_pool) = (stream.outside_capture()?, self.platform.pools.share_of(address).is_some());
        let free =
            PendingFree::new(&context, context.freeable(address, |kind| kind == MemoryKind::Device || is_in_pool)?)?;
        Ok(queue.free(address, free)?)
    }
}

impl Context {
    /// The device's memory that neither an allocation nor a pool holds.
    pub fn free_memory(&self) -> u64 {
        self.device.free_memory().saturating_sub(self.platform.pools.idle_bytes(self.ordinal()))
    }

    /// Memory that is not mapped, or not writable where it has to be, is refused.
    ///
    /// # Safety
    ///
    /// The memory must stay as it is mapped now until it is unregistered.
    #[allow(unsafe_code)]
    pub unsafe fn register_host(&self, address: Address, bytes: usize, is_read_only: bool) -> Result<()> {
        ensure(bytes_mapped_from(address, if is_read_only { "r" } else { "rw" })? >= bytes as u64)?;
        // SAFETY: the memory has those permissions, and the caller promises that it keeps them.
        Ok(unsafe { self.device.register_host(address as *mut u8, bytes, is_read_only) }?)
    }

    /// The allocation that starts at an address, if it is of a kind that the call frees.
    fn freeable(&self, address: Address, is_taken: impl FnOnce(MemoryKind) -> bool) -> Result<Allocation> {
        let found = self.device.allocation_at(address);
        let found = found.filter(|found| found.address == address && !found.is_mapping && is_taken(found.kind));
        found.ok_or_else(|| invalid_free(address))
    }

    /// Waits for this context, for the allocation's own, and for the other devices that can access it.
    fn wait_for_users_of(&self, allocation: Allocation) -> Result<()> {
        self.synchronize()?;
        let may_use = |device: &Device| match device.ordinal() == allocation.device {
            true => device.context() == allocation.context,
            false => device.can_access(allocation.address),
        };
        self.platform.wait_for_devices(|device| !device.is(&self.device) && may_use(device));
        Ok(())
    }
}

fn invalid_free(address: Address) -> Error {
    checker().inspect(|checker| checker.invalid_free(address));
    Error::InvalidFree
}

/// An allocation that the program has freed. Its memory goes when this is dropped, even by a stream that has faulted.
struct PendingFree {
    allocations: &'static Allocations,
    device: Device,
    allocation: Allocation,
    _in_pool: Option<Freeing>,
}

impl PendingFree {
    fn new(context: &Context, allocation: Allocation) -> Result<Self> {
        let (Platform { allocations, pools, .. }, address) = (context.platform, allocation.address);
        if !allocations.freeing.lock().insert(allocation.id) {
            return Err(invalid_free(address));
        }
        allocations.host_flags.lock().remove(&address);
        allocations.advice.lock().remove(&address);
        allocations.transfers_wait.lock().remove(&allocation.id);
        Ok(Self { allocations, device: context.device.clone(), allocation, _in_pool: pools.begin_free(address) })
    }
}

impl Drop for PendingFree {
    fn drop(&mut self) {
        // A reset may have freed it already.
        drop(self.device.free(self.allocation.address));
        self.allocations.freeing.lock().remove(&self.allocation.id);
    }
}
