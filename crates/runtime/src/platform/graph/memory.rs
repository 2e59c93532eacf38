//! What graphs allocate. An address belongs to its node from the start, and has storage for as long as it is held.
//! It counts against the device's memory only between its allocation and its free.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use softwarp_memory::{AllocationOptions, Charge, Grants, Permissions};

use crate::device::{Device, MemoryKind, Queue};
use crate::platform::memory::{Accounts, PoolProperties};
use crate::platform::{Address, Caller, Error, Result, ensure};

#[derive(Default)]
pub struct GraphPool {
    known: Mutex<BTreeMap<Address, Weak<GraphMemory>>>,
    /// What a launch has allocated, and nothing has freed.
    live: Mutex<BTreeMap<Address, (Arc<GraphMemory>, Charge)>>,
    accounts: Mutex<BTreeMap<u32, Accounts>>,
}

impl GraphPool {
    pub fn at(&self, address: Address) -> Option<Arc<GraphMemory>> {
        self.known.lock().get(&address)?.upgrade()
    }

    pub fn with_accounts<T>(&self, ordinal: u32, visit: impl FnOnce(&mut Accounts) -> T) -> T {
        visit(self.accounts.lock().entry(ordinal).or_default())
    }
}

pub struct GraphMemory {
    pool: &'static GraphPool,
    device: Device,
    pub address: Address,
    pub bytes: u64,
    pub properties: PoolProperties,
}

impl GraphMemory {
    pub fn new(caller: &Caller, properties: PoolProperties, bytes: u64, grants: Grants) -> Result<Arc<Self>> {
        let (kind, device) = (properties.kind.memory(), properties.kind.context(caller)?.device.clone());
        ensure(bytes != 0)?;
        if kind == MemoryKind::Device && bytes > device.total_memory() {
            return Err(Error::OutOfMemory);
        }
        let policy = AllocationOptions {
            permissions: Some(Permissions::uniform(grants)),
            outlives_reset: true,
            is_charged_apart: true,
            is_block: false,
        };
        let (pool, address) = (&caller.platform.graph_memory, device.allocate_with(bytes, kind, policy)?);
        let memory = Arc::new(Self { pool, device, address, bytes, properties });
        pool.known.lock().insert(address, Arc::downgrade(&memory));
        Ok(memory)
    }

    pub(super) fn is_live(&self) -> bool {
        self.pool.live.lock().contains_key(&self.address)
    }

    pub(crate) fn allocate(self: &Arc<Self>) -> Result<()> {
        if let Entry::Vacant(entry) = self.pool.live.lock().entry(self.address) {
            let bytes = if self.properties.kind.memory() == MemoryKind::Device { self.bytes } else { 0 };
            entry.insert((self.clone(), self.device.memory().charge(bytes).ok_or(Error::OutOfMemory)?));
            self.pool.with_accounts(self.device.ordinal(), |accounts| accounts.take(self.bytes, None))?;
        }
        Ok(())
    }

    pub(crate) fn free(&self) -> Result<()> {
        self.pool.live.lock().remove(&self.address).ok_or(Error::InvalidValue)?;
        self.pool.with_accounts(self.device.ordinal(), |accounts| accounts.used.current -= self.bytes);
        Ok(())
    }

    pub(crate) fn free_after(self: &Arc<Self>, queue: &Queue) -> Result<()> {
        self.free()?;
        Ok(queue.free(self.address, self.clone())?)
    }
}

impl Drop for GraphMemory {
    fn drop(&mut self) {
        self.pool.known.lock().remove(&self.address);
        drop(self.device.free(self.address));
    }
}
