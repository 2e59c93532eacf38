//! Where a pool's or a graph's memory is, and which devices may use it.

use std::sync::Arc;

use softwarp_memory::{Grants, Permission};

use super::{Access, MemoryLocation};
use crate::device::MemoryKind;
use crate::platform::{Caller, Context, Error, Platform, Result, ensure};

/// Each has a default pool and a current one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PoolKind {
    /// Memory that stays at its location.
    Pinned(MemoryLocation),
    /// With its preferred location.
    Managed(Option<MemoryLocation>),
}

#[derive(Clone, Copy)]
pub struct PoolProperties {
    pub kind: PoolKind,
    /// It can be exported as a file descriptor.
    pub is_shareable: bool,
    pub max_bytes: Option<u64>,
}

impl From<PoolKind> for PoolProperties {
    fn from(kind: PoolKind) -> Self {
        Self { kind, is_shareable: false, max_bytes: None }
    }
}

impl PoolProperties {
    pub fn check(&self) -> Result<()> {
        ensure(match self.kind {
            PoolKind::Pinned(location) => location != MemoryLocation::Host || !self.is_shareable,
            PoolKind::Managed(_) => !self.is_shareable && self.max_bytes.is_none(),
        })
    }
}

impl PoolKind {
    pub fn of_device(ordinal: u32) -> Self {
        Self::Pinned(MemoryLocation::Device(ordinal))
    }

    pub fn location(self) -> Option<MemoryLocation> {
        match self {
            Self::Pinned(location) => Some(location),
            Self::Managed(location) => location,
        }
    }

    pub(crate) fn memory(self) -> MemoryKind {
        match self {
            Self::Pinned(MemoryLocation::Device(_)) => MemoryKind::Device,
            Self::Pinned(_) => MemoryKind::Pinned,
            Self::Managed(_) => MemoryKind::Managed,
        }
    }

    /// The context that allocates it.
    pub(crate) fn context(self, caller: &Caller) -> Result<Arc<Context>> {
        caller.primary(match self.location() {
            Some(location @ MemoryLocation::Device(_)) => caller.platform.device_at(location)?,
            _ => caller.ordinal(),
        })
    }

    /// What the memory's own location always has.
    pub(super) fn own_grants(self, platform: &Platform) -> Result<Grants> {
        match self {
            Self::Pinned(location @ MemoryLocation::Device(_)) => {
                platform.grant(Grants::default(), &Access { location, permission: Permission::ReadWrite })
            }
            Self::Pinned(_) => Ok(Grants::HOST_ONLY),
            Self::Managed(_) => Ok(Grants::ALL),
        }
    }

    /// What new memory has, after `changes`.
    pub fn grants(self, platform: &Platform, changes: &[Access]) -> Result<Grants> {
        self.change_grants(platform, self.own_grants(platform)?, changes)
    }

    pub(super) fn change_grants(self, platform: &Platform, grants: Grants, changes: &[Access]) -> Result<Grants> {
        let keeps_host = |change: &&Access| {
            let is_on_host =
                self.memory() != MemoryKind::Device && !matches!(change.location, MemoryLocation::Device(_));
            is_on_host && change.permission == Permission::ReadWrite
        };
        let mut changes = changes.iter().filter(|change| !keeps_host(change));
        let grants = changes.try_fold(grants, |grants, change| platform.grant(grants, change))?;
        if grants.includes(self.own_grants(platform)?) { Ok(grants) } else { Err(Error::InvalidDevice) }
    }
}
