//! Which devices can reach which memory.

use softwarp_memory::{Grants, Permission};

use crate::device::Device;
use crate::platform::{Context, Error, Platform, Result};

/// Where memory is, or who uses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MemoryLocation {
    Device(u32),
    Host,
    NumaNode(u32),
}

/// Opens a pool or a mapping to a location, or closes it.
#[derive(Clone, Copy)]
pub struct Access {
    pub location: MemoryLocation,
    pub permission: Permission,
}

impl Platform {
    /// The ordinal of a location that must be a device.
    pub fn device_at(&self, location: MemoryLocation) -> Result<u32> {
        let MemoryLocation::Device(ordinal) = location else { return Err(Error::InvalidValue) };
        self.check_device(ordinal).map(|()| ordinal)
    }

    pub(super) fn grant(&self, grants: Grants, access: &Access) -> Result<Grants> {
        Ok(grants.with(self.device_at(access.location)?, access.permission))
    }

    /// Waits for the chosen devices, whose pending work may use memory that they are about to lose. A device that has
    /// faulted runs nothing more, and its own calls return the fault.
    pub(crate) fn wait_for_devices(&self, chosen: impl Fn(&Device) -> bool) {
        self.contexts().iter().filter(|context| chosen(&context.device)).for_each(|context| _ = context.synchronize());
    }

    /// Waits for each device that has less access after the change than before it.
    pub(super) fn wait_before_change(&self, before: Grants, after: Grants) {
        if !after.includes(before) {
            self.wait_for_devices(|device| after.of(device.ordinal()) < before.of(device.ordinal()));
        }
    }

    /// Every device can be a peer of every other.
    pub fn check_peers(&self, device: u32, peer: u32) -> Result<()> {
        self.check_device(device)?;
        if device == peer { Err(Error::InvalidDevice) } else { self.check_device(peer) }
    }
}

/// Peer access opens neither pools nor virtual memory.
impl Context {
    pub fn enable_peer_access(&self, peer: u32) -> Result<()> {
        self.platform.check_device(peer)?;
        if peer == self.ordinal() {
            return Err(Error::OwnPeer);
        }
        self.device.memory().set_peer_access(peer, true).then_some(()).ok_or(Error::PeerAccessAlreadyEnabled)
    }

    pub fn disable_peer_access(&self, peer: u32) -> Result<()> {
        self.platform.check_device(peer)?;
        self.device.memory().has_peer_access(peer).then_some(()).ok_or(Error::PeerAccessNotEnabled)?;
        self.synchronize()?;
        self.device.memory().set_peer_access(peer, false);
        Ok(())
    }
}
