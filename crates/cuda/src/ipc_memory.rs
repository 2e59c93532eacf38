//! Device memory that one process allocates and others open.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::{Arc, Mutex, Weak};

use softwarp_memory::{Allocation, Claim, MODULE_ALIGNMENT, Owner, Policy};
use softwarp_runtime::device::Device;
use softwarp_runtime::process::lock;

use crate::abi::Address;
use crate::access::wait_for_devices;
use crate::context::Context;
use crate::sharing::{self, Shared, Ticket};
use crate::status::{Result, Status};
use crate::visible;

/// By the allocation's id.
static EXPORTED: Mutex<BTreeMap<u64, Weak<Shared>>> = Mutex::new(BTreeMap::new());
static OPENED: Mutex<Opened> = Mutex::new(Opened { addresses: BTreeMap::new(), counts: BTreeMap::new() });

/// A context, and what it has opened.
type Opening = (u32, Ticket);

/// What `cudaIpcOpenMemHandle` has opened.
struct Opened {
    addresses: BTreeMap<Opening, Address>,
    /// How many more times each has been opened than closed.
    counts: BTreeMap<Address, (Opening, u64)>,
}

/// Moves device memory into a file, once the devices have finished with its old storage.
pub fn export(allocation: softwarp_runtime::device::Allocation) -> Result<Ticket> {
    let device = &Context::owner_of(allocation).map_or_else(|| Context::of(allocation.device as c_int), Ok)?.device;
    if !lock(&EXPORTED).contains_key(&allocation.id) {
        wait_for_devices(|device| device.can_access(allocation.address));
    }
    let mut ticket = in_file(device, allocation)?.ticket();
    ticket.device = visible::physical(device);
    Ok(ticket)
}

fn in_file(
    device: &Device,
    softwarp_runtime::device::Allocation { address, bytes, id, .. }: softwarp_runtime::device::Allocation,
) -> Result<Arc<Shared>> {
    let mut exported = lock(&EXPORTED);
    if let Some(shared) = exported.get(&id).and_then(Weak::upgrade) {
        return Ok(shared);
    }
    let memory = device.memory();
    let old = memory.find(address, bytes).ok_or(Status::InvalidValue)?;
    let file = sharing::file_with(bytes, |offset, part| {
        old.read(address + offset, part);
        Ok(())
    })?;
    let shared = Arc::new(Shared::of(file)?);
    // SAFETY: the lender has the mapping, which has the allocation's size.
    unsafe { memory.relocate(&old, shared.mapping.at(0), shared.clone()) };
    exported.retain(|_, shared| shared.strong_count() > 0);
    exported.insert(id, Arc::downgrade(&shared));
    Ok(shared)
}

/// The importing device reaches it as its own memory.
pub fn import(device: &Device, ticket: Ticket, owner: Owner, policy: Policy) -> Result<Arc<Allocation>> {
    let shared = Shared::open(ticket)?;
    let (storage, bytes) = (shared.mapping.at(0), shared.mapping.bytes());
    let claim = Claim::new(bytes, MODULE_ALIGNMENT).ok_or(Status::MemoryAllocation)?;
    // SAFETY: the lender has the mapping and the claim.
    let allocation = unsafe { Allocation::lent(claim.0, storage, bytes, owner, Arc::new((shared, claim))) };
    device.memory().add(allocation.with_policy(policy)).ok_or(Status::MemoryAllocation)
}

pub fn open(device: &Device, ticket: Ticket) -> Result<Address> {
    let (mut opened, opening) = (lock(&OPENED), (device.context(), ticket));
    let address = match opened.addresses.get(&opening) {
        Some(address) => *address,
        None => import(device, ticket, Owner::Mapping, Policy::default())?.address,
    };
    opened.addresses.insert(opening, address);
    opened.counts.entry(address).or_insert((opening, 0)).1 += 1;
    Ok(address)
}

pub fn close(device: &Device, address: Address) -> Result<()> {
    let mut opened = lock(&OPENED);
    let (opening, count) = opened.counts.get_mut(&address).ok_or(Status::InvalidValue)?;
    *count -= 1;
    if let (opening, 0) = (*opening, *count) {
        opened.addresses.remove(&opening);
        opened.counts.remove(&address);
        drop(opened);
        wait_for_devices(|device| device.can_access(address));
        device.memory().free(address, Owner::Mapping);
    }
    Ok(())
}

/// The device that opened memory is really on, if this process can see it.
pub fn home_of(address: Address) -> Option<c_int> {
    visible::ordinal_of(lock(&OPENED).counts.get(&address)?.0.1.device)
}

/// For a context that has been destroyed.
pub fn forget(context: u32) {
    let mut opened = lock(&OPENED);
    opened.addresses.retain(|(owner, _), _| *owner != context);
    opened.counts.retain(|_, ((owner, _), _)| *owner != context);
}
