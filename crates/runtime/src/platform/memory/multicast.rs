//! Multicast objects. Memory that is bound to one is mapped once more, for every device, and the object lists where.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::MutexGuard;
use softwarp_ir::multicast;
use softwarp_memory::Permission;

use super::{Access, GRANULE, MemoryLocation, PhysicalMemory};
use crate::platform::{Address, Caller, Error, Result, ensure};

pub(super) struct Team {
    size: u32,
    devices: Vec<u32>,
    /// By the granule's offset and the device: the address of its copy, and the mapping that holds it.
    copies: BTreeMap<(u64, u32), (Address, Arc<HiddenMapping>)>,
}

struct HiddenMapping {
    caller: Caller,
    address: Address,
    bytes: u64,
}

impl Team {
    pub fn of(size: u32) -> Self {
        Self { size, devices: Vec::new(), copies: BTreeMap::new() }
    }
}

impl PhysicalMemory {
    pub fn add_device(&self, device: u32) -> Result<()> {
        let mut team = self.team()?;
        ensure(team.devices.len() < team.size as usize && !team.devices.contains(&device))?;
        team.devices.push(device);
        Ok(())
    }

    /// Makes `bytes` of `memory` from `start` its device's copy of this object from `offset`.
    pub fn bind(&self, caller: Caller, offset: u64, memory: Arc<PhysicalMemory>, start: u64, bytes: u64) -> Result<()> {
        let (mut team, device, granules) = (self.team()?, memory.properties.device, self.granules(offset, bytes)?);
        ensure(memory.team.is_none() && memory.granules(start, bytes).is_ok() && team.devices.contains(&device))?;
        ensure(granules.clone().all(|granule| !team.copies.contains_key(&(granule, device))))?;
        let mapping = Arc::new(HiddenMapping::new(caller, memory)?);
        for granule in granules {
            team.copies.insert((granule, device), (mapping.address + start + granule - offset, mapping.clone()));
            self.list_copies(&team, granule)?;
        }
        Ok(())
    }

    pub fn unbind(&self, caller: Caller, device: u32, offset: u64, bytes: u64) -> Result<()> {
        caller.platform.wait_for_devices(|_| true);
        let mut team = self.team()?;
        self.granules(offset, bytes)?.try_for_each(|granule| {
            team.copies.remove(&(granule, device)).ok_or(Error::InvalidValue)?;
            self.list_copies(&team, granule)
        })
    }

    fn team(&self) -> Result<MutexGuard<'_, Team>> {
        Ok(self.team.as_ref().ok_or(Error::InvalidValue)?.lock())
    }

    fn granules(&self, offset: u64, bytes: u64) -> Result<impl Iterator<Item = u64> + Clone + use<>> {
        ensure(bytes != 0 && (offset | bytes).is_multiple_of(GRANULE) && offset.saturating_add(bytes) <= self.bytes)?;
        Ok((offset..offset + bytes).step_by(GRANULE as usize))
    }

    fn list_copies(&self, team: &Team, granule: u64) -> Result<()> {
        let copies = team.copies.range((granule, 0)..=(granule, u32::MAX)).map(|(_, (address, _))| *address);
        self.write(granule, &multicast::list(&Vec::from_iter(copies)))
    }
}

impl HiddenMapping {
    fn new(caller: Caller, memory: Arc<PhysicalMemory>) -> Result<Self> {
        let bytes = memory.bytes;
        let mapping = Self { caller, address: caller.platform.virtual_memory.reserve(bytes, 0)?, bytes };
        caller.map(mapping.address, bytes, memory)?;
        let open = |device| Access { location: MemoryLocation::Device(device), permission: Permission::ReadWrite };
        caller.set_access(mapping.address, bytes, &Vec::from_iter((0..caller.platform.device_count()).map(open)))?;
        Ok(mapping)
    }
}

impl Drop for HiddenMapping {
    fn drop(&mut self) {
        // Only a mapping that was never completed can fail to go.
        _ = self.caller.unmap(self.address, self.bytes);
        _ = self.caller.platform.virtual_memory.free(self.address, self.bytes);
    }
}
