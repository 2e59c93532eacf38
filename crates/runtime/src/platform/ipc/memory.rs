//! Device memory that one process allocates and others open.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use softwarp_memory::{Allocation as Storage, AllocationOptions, Claim, MODULE_ALIGNMENT, Owner};

use super::{SharedFile, Ticket, file_with};
use crate::device::{Allocation, Device};
use crate::platform::{Address, Caller, Error, Result, ensure};

#[derive(Default)]
pub(crate) struct IpcMemory {
    /// By the allocation's id.
    exported: Mutex<BTreeMap<u64, Weak<SharedFile>>>,
    opened: Mutex<Opened>,
}

/// A context, and what it has opened.
type Opening = (u32, Ticket);

#[derive(Default)]
struct Opened {
    addresses: BTreeMap<Opening, Address>,
    /// How many more times each has been opened than closed.
    counts: BTreeMap<Address, (Opening, u64)>,
}

impl IpcMemory {
    fn in_file(&self, device: &Device, Allocation { address, bytes, id, .. }: Allocation) -> Result<Arc<SharedFile>> {
        let mut exported = self.exported.lock();
        if let Some(shared) = exported.get(&id).and_then(Weak::upgrade) {
            return Ok(shared);
        }
        let memory = device.memory();
        let old = memory.find(address, bytes).ok_or(Error::InvalidValue)?;
        let file = file_with(bytes, |offset, part| {
            old.read(address + offset, part);
            Ok(())
        })?;
        let shared = Arc::new(SharedFile::of(file)?);
        // SAFETY: the lender has the mapping, which has the allocation's size.
        unsafe { memory.relocate(&old, shared.mapping.at(0), shared.clone()) };
        exported.retain(|_, shared| shared.strong_count() > 0);
        exported.insert(id, Arc::downgrade(&shared));
        Ok(shared)
    }

    /// The physical GPU that opened memory is really on.
    pub fn home_of(&self, address: Address) -> Option<u32> {
        self.opened.lock().counts.get(&address).map(|((_, ticket), _)| ticket.device)
    }

    /// For a context that has been destroyed.
    pub fn forget(&self, context: u32) {
        let mut opened = self.opened.lock();
        opened.addresses.retain(|(owner, _), _| *owner != context);
        opened.counts.retain(|_, ((owner, _), _)| *owner != context);
    }
}

/// The importing device reaches it as its own memory.
pub(super) fn import(device: &Device, ticket: Ticket, owner: Owner, policy: AllocationOptions) -> Result<Arc<Storage>> {
    let shared = SharedFile::open(ticket)?;
    let (storage, bytes) = (shared.mapping.at(0), shared.mapping.bytes());
    let claim = Claim::new(bytes, MODULE_ALIGNMENT).ok_or(Error::OutOfMemory)?;
    // SAFETY: the lender has the mapping and the claim.
    let allocation = unsafe { Storage::lent(claim.0, storage, bytes, owner, Arc::new((shared, claim))) };
    device.memory().add(allocation.with_policy(policy)).ok_or(Error::OutOfMemory)
}

impl Caller {
    /// For device memory that is neither a pool's nor virtual.
    pub fn export_memory(&self, address: Address) -> Result<Ticket> {
        let context = self.active()?;
        ensure(context.pointee(address).is_some_and(|found| found.has_ipc_handle))?;
        self.export(context.allocation_at(address)?)
    }

    /// Moves device memory into a file, once the devices have finished with its old storage.
    pub(super) fn export(&self, allocation: Allocation) -> Result<Ticket> {
        let platform = self.platform;
        let owner = platform.owner_of(allocation).map_or_else(|| self.primary(allocation.device), Ok)?;
        if !platform.ipc.exported.lock().contains_key(&allocation.id) {
            platform.wait_for_devices(|device| device.can_access(allocation.address));
        }
        let mut ticket = platform.ipc.in_file(&owner.device, allocation)?.ticket();
        ticket.device = owner.physical();
        Ok(ticket)
    }

    /// Memory of another GPU needs peer access, unless the call `enables_peer_access` for it.
    pub fn open_memory(&self, ticket: Ticket, enables_peer_access: bool) -> Result<Address> {
        let (ticket, device) = (ticket.check_is_foreign()?, &self.active()?.device);
        let is_reached = |home| home == device.ordinal() || device.memory().has_peer_access(home);
        if !enables_peer_access && !self.platform.ordinal_of(ticket.device).is_some_and(is_reached) {
            return Err(Error::PeerAccessNotEnabled);
        }
        let (mut opened, opening) = (self.platform.ipc.opened.lock(), (device.context(), ticket));
        let address = match opened.addresses.get(&opening) {
            Some(address) => *address,
            None => import(device, ticket, Owner::Mapping, AllocationOptions::default())?.address,
        };
        opened.addresses.insert(opening, address);
        opened.counts.entry(address).or_insert((opening, 0)).1 += 1;
        Ok(address)
    }

    pub fn close_memory(&self, address: Address) -> Result<()> {
        let context = self.active()?;
        let mut opened = self.platform.ipc.opened.lock();
        let (opening, count) = opened.counts.get_mut(&address).ok_or(Error::InvalidValue)?;
        *count -= 1;
        if let (opening, 0) = (*opening, *count) {
            opened.addresses.remove(&opening);
            opened.counts.remove(&address);
            drop(opened);
            self.platform.wait_for_devices(|device| device.can_access(address));
            context.device.memory().free(address, Owner::Mapping);
        }
        Ok(())
    }
}
