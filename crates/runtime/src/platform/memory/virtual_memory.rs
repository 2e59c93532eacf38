//! Addresses and memory that a program puts together itself.
//!
//! A reserved range has host storage of its own size, into which memory is mapped. While it has any mapping, the whole
//! range is one allocation, whose permissions say what is mapped and which devices may use it.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use softwarp_memory::{AllocationOptions, Claim, Grants, Owner, Permissions, fresh_id};

use super::{Access, PhysicalMemory};
use crate::platform::ipc::HostMapping;
use crate::platform::{Address, Caller, Error, Handle, Result, ensure, unsupported};

pub const GRANULE: u64 = softwarp_ir::multicast::GRANULE;

#[derive(Default)]
pub struct VirtualMemory {
    /// With how often each must be released. Mappings keep the memory, and do not count here.
    handles: Mutex<BTreeMap<Handle, (Arc<PhysicalMemory>, u64)>>,
    /// By address.
    reserved: Mutex<BTreeMap<Address, Reservation>>,
}

struct Reservation {
    range: Range<Address>,
    storage: Arc<(HostMapping, Claim)>,
    permissions: Permissions,
    /// By address.
    parts: BTreeMap<Address, MappedPart>,
}

/// One mapping.
#[derive(Clone)]
pub struct MappedPart {
    pub range: Range<Address>,
    pub id: u64,
    pub memory: Arc<PhysicalMemory>,
    pub grants: Grants,
}

impl VirtualMemory {
    pub fn retain(&self, memory: Arc<PhysicalMemory>) -> Handle {
        let handle = memory.handle;
        self.handles.lock().entry(handle).or_insert((memory, 0)).1 += 1;
        handle
    }

    pub fn release(&self, handle: Handle) -> Result<()> {
        let mut handles = self.handles.lock();
        let (_, count) = handles.get_mut(&handle).ok_or(Error::InvalidValue)?;
        *count -= 1;
        if *count == 0 {
            handles.remove(&handle);
        }
        Ok(())
    }

    pub fn memory_of(&self, handle: Handle) -> Result<Arc<PhysicalMemory>> {
        self.handles.lock().get(&handle).map(|(memory, _)| memory.clone()).ok_or(Error::InvalidValue)
    }

    pub fn reserve(&self, bytes: u64, alignment: u64) -> Result<Address> {
        let claim = Claim::new(bytes, alignment.max(GRANULE)).ok_or(Error::OutOfMemory)?;
        let (address, storage) = (claim.0, Arc::new((HostMapping::new(bytes)?, claim)));
        let (permissions, parts) = Default::default();
        self.reserved
            .lock()
            .insert(address, Reservation { range: address..address + bytes, storage, permissions, parts });
        Ok(address)
    }

    pub fn free(&self, address: Address, bytes: u64) -> Result<()> {
        let mut reserved = self.reserved.lock();
        ensure(
            reserved.get(&address).is_some_and(|found| found.range.end - address == bytes && found.parts.is_empty()),
        )?;
        reserved.remove(&address);
        Ok(())
    }

    /// The reserved range that holds an address, and what is mapped there.
    pub fn look_up(&self, address: Address) -> Option<(Range<Address>, Option<MappedPart>)> {
        let found = self.in_reservation(address, 1, |reservation, _| {
            let part = reservation.parts.range(..=address).next_back().map(|(_, part)| part);
            Ok((reservation.range.clone(), part.filter(|part| part.range.contains(&address)).cloned()))
        });
        found.ok()
    }

    /// Calls `visit` with the reservation that holds all of the bytes, and their range.
    fn in_reservation<T>(
        &self,
        address: Address,
        bytes: u64,
        visit: impl FnOnce(&mut Reservation, Range<Address>) -> Result<T>,
    ) -> Result<T> {
        let (mut reserved, range) = (self.reserved.lock(), address..address.saturating_add(bytes));
        let (_, reservation) = reserved.range_mut(..=address).next_back().ok_or(Error::InvalidValue)?;
        ensure(bytes != 0 && range.end <= reservation.range.end)?;
        visit(reservation, range)
    }
}

impl Caller {
    pub fn export_physical(&self, memory: &PhysicalMemory) -> Result<File> {
        let virtual_memory = &self.platform.virtual_memory;
        if memory.team.is_some() {
            return Err(unsupported("sharing a multicast object with another process"));
        }
        ensure(memory.properties.is_shareable)?;
        let is_its = |part: &&MappedPart| part.memory.id == memory.id;
        let is_mapped = || {
            virtual_memory
                .reserved
                .lock()
                .values()
                .any(|reservation| reservation.parts.values().any(|part| is_its(&part)))
        };
        if !memory.has_own_file() && is_mapped() {
            self.platform.wait_for_devices(|_| true);
        }
        let (context, reserved) = (self.primary(memory.properties.device)?, virtual_memory.reserved.lock());
        memory.export(&context, || {
            reserved.values().try_for_each(|reservation| {
                reservation.parts.values().filter(is_its).try_for_each(|part| reservation.put(part))
            })
        })
    }

    /// Maps the first `bytes` of the memory. No device has access to them yet.
    pub fn map(&self, address: Address, bytes: u64, memory: Arc<PhysicalMemory>) -> Result<()> {
        let virtual_memory = &self.platform.virtual_memory;
        ensure((address | bytes).is_multiple_of(GRANULE) && bytes <= memory.bytes && memory.properties.can_be_mapped)?;
        if bytes < memory.bytes {
            return Err(Error::NotSupported);
        }
        let context = self.primary(memory.properties.device)?;
        virtual_memory.in_reservation(address, bytes, |reservation, range| {
            ensure(reservation.parts.range(..range.end).next_back().is_none_or(|(_, part)| part.range.end <= address))?;
            let part = MappedPart { range, id: fresh_id(), memory, grants: Grants::default() };
            reservation.put(&part)?;
            if reservation.parts.is_empty() {
                context.device.memory().add(reservation.allocation());
            }
            reservation.permissions.set(part.range.clone(), part.grants);
            reservation.parts.insert(address, part);
            Ok(())
        })
    }

    pub fn unmap(&self, address: Address, bytes: u64) -> Result<()> {
        let virtual_memory = &self.platform.virtual_memory;
        let parts =
            virtual_memory.in_reservation(address, bytes, |reservation, range| reservation.whole_parts(range))?;
        let context = self.primary(parts[0].memory.properties.device)?;
        // A copy may be in the stream of any device.
        self.platform.wait_for_devices(|_| true);
        virtual_memory.in_reservation(address, bytes, |reservation, range| {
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

    pub fn set_access(&self, address: Address, bytes: u64, changes: &[Access]) -> Result<()> {
        let virtual_memory = &self.platform.virtual_memory;
        let changed = |part: &MappedPart| {
            changes.iter().try_fold(part.grants, |grants, change| self.platform.grant(grants, change))
        };
        for part in
            virtual_memory.in_reservation(address, bytes, |reservation, range| reservation.whole_parts(range))?
        {
            self.platform.wait_before_change(part.grants, changed(&part)?);
        }
        virtual_memory.in_reservation(address, bytes, |reservation, range| {
            for (_, part) in reservation.parts.range_mut(range) {
                part.grants = changed(part)?;
                // A plain store must not reach a multicast object's lists.
                let grants = if part.memory.team.is_some() { part.grants.without_writers() } else { part.grants };
                reservation.permissions.set(part.range.clone(), grants);
            }
            Ok(())
        })
    }
}

impl Reservation {
    /// The parts that make up a range. It is an error if there is a hole, or if the range cuts one.
    fn whole_parts(&self, range: Range<Address>) -> Result<Vec<MappedPart>> {
        let parts = Vec::from_iter(self.parts.range(range.clone()).map(|(_, part)| part.clone()));
        let end = parts.iter().try_fold(range.start, |end, part| (part.range.start == end).then_some(part.range.end));
        ensure(end == Some(range.end)).map(|()| parts)
    }

    fn put(&self, MappedPart { range, memory, .. }: &MappedPart) -> Result<()> {
        memory.map_into(&self.storage.0, range.start - self.range.start, range.end - range.start)
    }

    /// It belongs to no context, so a reset leaves it.
    #[allow(unsafe_code)]
    fn allocation(&self) -> softwarp_memory::Allocation {
        let (Range { start, end }, storage) = (self.range.clone(), self.storage.clone());
        // SAFETY: the lender has the mapping, and the claim to these addresses.
        let allocation =
            unsafe { softwarp_memory::Allocation::lent(start, storage.0.at(0), end - start, Owner::Mapping, storage) };
        allocation.with_policy(AllocationOptions {
            permissions: Some(self.permissions.clone()),
            outlives_reset: true,
            ..AllocationOptions::default()
        })
    }
}
