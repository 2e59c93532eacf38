//! Addresses and memory that a program puts together itself.
//!
//! A reserved range has host storage of its own size, into which memory is mapped. While it has any mapping, the whole
//! range is one allocation, whose permissions say what is mapped and which devices may use it.

mod physical;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use softwarp_memory::{Allocation, Claim, Grants, Owner, Permissions, Policy, fresh_id};
use softwarp_runtime::process::lock;

pub use physical::{Physical, Properties};

use crate::abi::{Access, Address};
use crate::access::{wait_before_change, wait_for_devices};
use crate::context::Context;
use crate::handles::Handle;
use crate::sharing::Mapping;
use crate::status::{Result, Status, ensure};

pub const GRANULE: u64 = 2 << 20;

/// With how often each must be released. Mappings keep the memory, and do not count here.
static HANDLES: Mutex<BTreeMap<Handle, (Arc<Physical>, u64)>> = Mutex::new(BTreeMap::new());
/// By address.
static RESERVED: Mutex<BTreeMap<Address, Reservation>> = Mutex::new(BTreeMap::new());

struct Reservation {
    range: Range<Address>,
    storage: Arc<(Mapping, Claim)>,
    permissions: Permissions,
    /// By address.
    parts: BTreeMap<Address, Part>,
}

/// What one `cuMemMap` has mapped.
#[derive(Clone)]
pub struct Part {
    pub range: Range<Address>,
    pub id: u64,
    pub memory: Arc<Physical>,
    pub grants: Grants,
}

pub fn retain(memory: Arc<Physical>) -> Handle {
    let handle = memory.handle;
    lock(&HANDLES).entry(handle).or_insert((memory, 0)).1 += 1;
    handle
}

pub fn release(handle: Handle) -> Result<()> {
    let mut handles = lock(&HANDLES);
    let (_, count) = handles.get_mut(&handle).ok_or(Status::InvalidValue)?;
    *count -= 1;
    if *count == 0 {
        handles.remove(&handle);
    }
    Ok(())
}

pub fn memory_of(handle: Handle) -> Result<Arc<Physical>> {
    lock(&HANDLES).get(&handle).map(|(memory, _)| memory.clone()).ok_or(Status::InvalidValue)
}

pub fn export(memory: &Physical) -> Result<i32> {
    let is_its = |part: &&Part| part.memory.id == memory.id;
    let is_mapped = || lock(&RESERVED).values().any(|reservation| reservation.parts.values().any(|part| is_its(&part)));
    if !memory.has_own_file() && is_mapped() {
        wait_for_devices(|_| true);
    }
    let reserved = lock(&RESERVED);
    memory.export(|| {
        reserved.values().try_for_each(|reservation| {
            reservation.parts.values().filter(is_its).try_for_each(|part| reservation.put(part))
        })
    })
}

pub fn reserve(bytes: u64, alignment: u64) -> Result<Address> {
    let claim = Claim::new(bytes, alignment.max(GRANULE)).ok_or(Status::MemoryAllocation)?;
    let (address, storage) = (claim.0, Arc::new((Mapping::new(bytes)?, claim)));
    let (permissions, parts) = Default::default();
    lock(&RESERVED).insert(address, Reservation { range: address..address + bytes, storage, permissions, parts });
    Ok(address)
}

pub fn free(address: Address, bytes: u64) -> Result<()> {
    let mut reserved = lock(&RESERVED);
    ensure(reserved.get(&address).is_some_and(|found| found.range.end - address == bytes && found.parts.is_empty()))?;
    reserved.remove(&address);
    Ok(())
}

/// The reserved range that holds an address, and what is mapped there.
pub fn look_up(address: Address) -> Option<(Range<Address>, Option<Part>)> {
    let found = in_reservation(address, 1, |reservation, _| {
        let part = reservation.parts.range(..=address).next_back().map(|(_, part)| part);
        Ok((reservation.range.clone(), part.filter(|part| part.range.contains(&address)).cloned()))
    });
    found.ok()
}

pub fn map(address: Address, bytes: u64, memory: Arc<Physical>) -> Result<()> {
    let context = Context::of(memory.properties.location.id)?;
    in_reservation(address, bytes, |reservation, range| {
        ensure(reservation.parts.range(..range.end).next_back().is_none_or(|(_, part)| part.range.end <= address))?;
        let part = Part { range, id: fresh_id(), memory, grants: Grants::default() };
        reservation.put(&part)?;
        if reservation.parts.is_empty() {
            context.device.memory().add(reservation.allocation());
        }
        reservation.permissions.set(part.range.clone(), part.grants);
        reservation.parts.insert(address, part);
        Ok(())
    })
}

pub fn unmap(address: Address, bytes: u64) -> Result<()> {
    let parts = in_reservation(address, bytes, |reservation, range| reservation.whole_parts(range))?;
    let context = Context::of(parts[0].memory.properties.location.id)?;
    // A copy may be in the stream of any device.
    wait_for_devices(|_| true);
    in_reservation(address, bytes, |reservation, range| {
        let parts = reservation.whole_parts(range.clone())?;
        reservation.storage.0.put(address - reservation.range.start, bytes, None)?;
        reservation.permissions.unmap(range);
        parts.iter().for_each(|part| _ = reservation.parts.remove(&part.range.start));
        if reservation.parts.is_empty() {
            context.device.memory().free(reservation.range.start, Owner::Mapping);
        }
        Ok(())
    })
}

pub fn set_access(address: Address, bytes: u64, changes: &[Access]) -> Result<()> {
    let changed = |part: &Part| changes.iter().try_fold(part.grants, |grants, change| change.apply(grants));
    for part in in_reservation(address, bytes, |reservation, range| reservation.whole_parts(range))? {
        wait_before_change(part.grants, changed(&part)?);
    }
    in_reservation(address, bytes, |reservation, range| {
        for (_, part) in reservation.parts.range_mut(range) {
            part.grants = changed(part)?;
            reservation.permissions.set(part.range.clone(), part.grants);
        }
        Ok(())
    })
}

/// Calls `visit` with the reservation that holds all of the bytes, and their range.
fn in_reservation<T>(
    address: Address,
    bytes: u64,
    visit: impl FnOnce(&mut Reservation, Range<Address>) -> Result<T>,
) -> Result<T> {
    let (mut reserved, range) = (lock(&RESERVED), address..address.saturating_add(bytes));
    let (_, reservation) = reserved.range_mut(..=address).next_back().ok_or(Status::InvalidValue)?;
    ensure(bytes != 0 && range.end <= reservation.range.end)?;
    visit(reservation, range)
}

impl Reservation {
    /// The parts that make up a range. It is an error if there is a hole, or if the range cuts one.
    fn whole_parts(&self, range: Range<Address>) -> Result<Vec<Part>> {
        let parts = Vec::from_iter(self.parts.range(range.clone()).map(|(_, part)| part.clone()));
        let end = parts.iter().try_fold(range.start, |end, part| (part.range.start == end).then_some(part.range.end));
        ensure(end == Some(range.end)).map(|()| parts)
    }

    fn put(&self, Part { range, memory, .. }: &Part) -> Result<()> {
        memory.map_into(&self.storage.0, range.start - self.range.start, range.end - range.start)
    }

    /// It belongs to no context, so a reset leaves it.
    fn allocation(&self) -> Allocation {
        let (Range { start, end }, storage) = (self.range.clone(), self.storage.clone());
        // SAFETY: the lender has the mapping, and the claim to these addresses.
        let allocation = unsafe { Allocation::lent(start, storage.0.at(0), end - start, Owner::Mapping, storage) };
        allocation.with_policy(Policy {
            permissions: Some(self.permissions.clone()),
            outlives_reset: true,
            ..Policy::default()
        })
    }
}
