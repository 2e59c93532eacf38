//! Stream-ordered allocation. Memory is there at once, which is no later than its turn in the stream, and goes at its
//! turn. A pool keeps the accounts and the permissions, and never hands out an address twice.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use softwarp_memory::{AllocationOptions, Grants, Permission, Permissions};

use super::{Access, Accounts, MemoryLocation, PoolKind, PoolProperties};
use crate::device::{DeviceError, MemoryKind};
use crate::platform::graph::GraphMemory;
use crate::platform::{Address, Caller, Error, Handle, Platform, Result, Stream, Table, Work, ensure};

#[derive(Default)]
pub struct Pools {
    table: Table<Pool>,
    chosen: Mutex<BTreeMap<PoolKind, ChosenPools>>,
    /// The allocations that have not been freed. They keep a destroyed pool alive.
    allocated: Mutex<BTreeMap<Address, Share>>,
}

#[derive(Clone, Copy, Default)]
pub struct ChosenPools {
    pub default: Handle,
    pub current: Handle,
}

/// An allocation's part of its pool.
#[derive(Clone)]
pub(crate) struct Share {
    pub handle: Handle,
    pub pool: Arc<Pool>,
    bytes: u64,
}

/// Memory that has been freed, and that its pool cannot release until this is dropped.
pub(crate) struct Freeing(Share);

impl Drop for Freeing {
    fn drop(&mut self) {
        self.0.pool.accounts.lock().freeing -= self.0.bytes;
    }
}

pub struct Pool {
    platform: &'static Platform,
    pub properties: PoolProperties,
    pub(crate) is_imported: bool,
    pub accounts: Mutex<Accounts>,
    permissions: Permissions,
}

impl Pool {
    fn grants(&self) -> Grants {
        self.permissions.at(0).map(|(_, grants)| grants).unwrap_or_default()
    }

    pub fn access(&self, location: MemoryLocation) -> Result<Permission> {
        Ok(match location {
            MemoryLocation::Device(_) => self.grants().of(self.platform.device_at(location)?),
            _ if self.properties.kind.memory() == MemoryKind::Device => Permission::None,
            _ => Permission::ReadWrite,
        })
    }

    /// It applies to the allocations that exist too.
    pub fn set_access(&self, changes: &[Access]) -> Result<()> {
        let changed = || self.properties.kind.change_grants(self.platform, self.grants(), changes);
        self.platform.wait_before_change(self.grants(), changed()?);
        let _one_change_at_a_time = self.accounts.lock();
        changed().map(|grants| self.permissions.set_everywhere(grants))
    }

    pub(crate) fn policy(&self) -> AllocationOptions {
        AllocationOptions {
            permissions: Some(self.permissions.clone()),
            outlives_reset: true,
            ..AllocationOptions::default()
        }
    }
}

impl Pools {
    pub fn get(&self, handle: Handle) -> Result<Arc<Pool>> {
        self.table.get(handle).map_err(|_| Error::InvalidValue)
    }

    pub fn destroy(&self, pool: Handle) -> Result<()> {
        ensure(self.chosen.lock().values().all(|chosen| chosen.default != pool))?;
        self.table.remove(pool).map(drop).map_err(|_| Error::InvalidValue)
    }

    /// Enters an allocation in a pool's accounts, unless that would take the pool past its size.
    pub(crate) fn adopt(&self, handle: Handle, pool: Arc<Pool>, address: Address, bytes: u64) -> Result<()> {
        pool.accounts.lock().take(bytes, pool.properties.max_bytes)?;
        self.allocated.lock().insert(address, Share { handle, pool, bytes });
        Ok(())
    }

    /// For the address that an allocation starts at.
    pub(crate) fn share_of(&self, address: Address) -> Option<Share> {
        self.allocated.lock().get(&address).cloned()
    }

    /// For any allocation that is being freed.
    pub(super) fn begin_free(&self, address: Address) -> Option<Freeing> {
        let share = self.allocated.lock().remove(&address)?;
        let mut accounts = share.pool.accounts.lock();
        accounts.used.current -= share.bytes;
        accounts.freeing += share.bytes;
        drop(accounts);
        Some(Freeing(share))
    }

    /// For when a stream, an event or a device has been synchronised.
    pub(crate) fn release_above_thresholds(&self) {
        for pool in self.table.all() {
            let mut accounts = pool.accounts.lock();
            let threshold = accounts.threshold;
            accounts.trim_to(threshold);
        }
    }

    /// What they hold of a device's memory, beyond their allocations.
    pub(super) fn idle_bytes(&self, ordinal: u32) -> u64 {
        let there = self.table.all().into_iter().filter(|pool| pool.properties.kind == PoolKind::of_device(ordinal));
        there.map(|pool| pool.accounts.lock().idle()).sum()
    }
}

impl Caller {
    pub fn create_pool(&self, properties: PoolProperties) -> Result<Handle> {
        self.add_pool(properties, false)
    }

    pub(crate) fn add_pool(&self, properties: PoolProperties, is_imported: bool) -> Result<Handle> {
        properties.kind.context(self)?;
        properties.check()?;
        let (platform, permissions) = (self.platform, Permissions::uniform(properties.kind.own_grants(self.platform)?));
        Ok(platform.pools.table.insert(Pool {
            platform,
            properties,
            is_imported,
            accounts: Mutex::default(),
            permissions,
        }))
    }

    /// `current` replaces the current pool. Destroying that makes the default one current again.
    pub fn chosen_pools(&self, kind: PoolKind, current: Option<Handle>) -> Result<ChosenPools> {
        let pools = &self.platform.pools;
        kind.context(self)?;
        if let Some(pool) = current.map(|pool| pools.get(pool)).transpose()? {
            ensure(!pool.is_imported && pool.properties.kind == kind)?;
        }
        let mut all = pools.chosen.lock();
        let chosen = all.entry(kind).or_default();
        if chosen.default == Handle::NULL {
            chosen.default = self.create_pool(kind.into())?;
        }
        let current = current.unwrap_or(chosen.current);
        chosen.current = if pools.get(current).is_ok() { current } else { chosen.default };
        Ok(*chosen)
    }

    /// A stream that is being captured gets a node that allocates. No bytes give the null address.
    pub fn allocate_in_stream(&self, handle: Handle, bytes: u64, stream: &Stream) -> Result<Address> {
        let pool = self.platform.pools.get(handle)?;
        ensure(!pool.is_imported)?;
        if bytes == 0 {
            return Ok(0);
        }
        if stream.capture()?.is_some() {
            let memory = GraphMemory::new(self, pool.properties, bytes, pool.grants())?;
            let address = memory.address;
            return stream.add_node(Work::Allocate(memory)).map(|()| address);
        }
        let (kind, context) = (pool.properties.kind, pool.properties.kind.context(self)?);
        let attempt = || context.device.allocate_with(bytes, kind.memory(), pool.policy());
        let address = match attempt() {
            // Frees that are still in the streams may make room.
            Err(DeviceError::OutOfMemory) => context.synchronize().map(|()| attempt())??,
            address => address?,
        };
        self.platform.pools.adopt(handle, pool, address, bytes).inspect_err(|_| _ = context.device.free(address))?;
        if let PoolKind::Managed(preferred) = kind {
            self.platform.allocations.advice.lock().entry(address).or_default().preferred.set(&(0..bytes), preferred);
        }
        Ok(stream.queue.note_allocation(address).map(|()| address)?)
    }
}
