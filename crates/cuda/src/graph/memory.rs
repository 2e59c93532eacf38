//! What graphs allocate. An address belongs to its node from the start, and has storage for as long as it is held.
//! It counts against the device's memory only between its allocation and its free.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ffi::c_int;
use std::sync::{Arc, Mutex, Weak};

use softwarp_memory::{Charge, Grants, Permissions, Policy};
use softwarp_runtime::device::{Device, MemoryKind};
use softwarp_runtime::process::lock;

use crate::abi::Address;
use crate::context::Context;
use crate::pools::{Accounts, Properties};
use crate::status::{Result, Status, ensure};

static KNOWN: Mutex<BTreeMap<Address, Weak<GraphMemory>>> = Mutex::new(BTreeMap::new());
/// What a launch has allocated, and nothing has freed.
static LIVE: Mutex<BTreeMap<Address, (Arc<GraphMemory>, Charge)>> = Mutex::new(BTreeMap::new());
static ACCOUNTS: Mutex<BTreeMap<c_int, Accounts>> = Mutex::new(BTreeMap::new());

pub struct GraphMemory {
    device: Device,
    pub address: Address,
    pub bytes: u64,
    pub properties: Properties,
}

pub fn accounts<T>(ordinal: c_int, change: impl FnOnce(&mut Accounts) -> T) -> T {
    change(lock(&ACCOUNTS).entry(ordinal).or_default())
}

impl GraphMemory {
    pub fn new(properties: Properties, bytes: u64, grants: Grants) -> Result<Arc<Self>> {
        let (kind, ordinal) = properties.memory()?;
        ensure(bytes != 0)?;
        let device = Context::of(ordinal)?.device.clone();
        if kind == MemoryKind::Device && bytes > device.total_memory() {
            return Err(Status::MemoryAllocation);
        }
        let policy =
            Policy { permissions: Some(Permissions::uniform(grants)), outlives_reset: true, is_charged_apart: true };
        let memory = Arc::new(Self { address: device.allocate_with(bytes, kind, policy)?, device, bytes, properties });
        lock(&KNOWN).insert(memory.address, Arc::downgrade(&memory));
        Ok(memory)
    }

    pub fn at(address: Address) -> Option<Arc<Self>> {
        lock(&KNOWN).get(&address)?.upgrade()
    }

    pub fn is_live(&self) -> bool {
        lock(&LIVE).contains_key(&self.address)
    }

    pub fn allocate(self: &Arc<Self>) -> Result<()> {
        if let Entry::Vacant(entry) = lock(&LIVE).entry(self.address) {
            let bytes = if self.properties.memory()?.0 == MemoryKind::Device { self.bytes } else { 0 };
            entry.insert((self.clone(), self.device.memory().charge(bytes).ok_or(Status::MemoryAllocation)?));
            accounts(self.device.ordinal() as c_int, |accounts| accounts.take(self.bytes));
        }
        Ok(())
    }

    pub fn free(&self) -> Result<()> {
        lock(&LIVE).remove(&self.address).ok_or(Status::InvalidValue)?;
        accounts(self.device.ordinal() as c_int, |accounts| accounts.used[0] -= self.bytes);
        Ok(())
    }

    pub fn free_after(self: &Arc<Self>, stream: &softwarp_runtime::device::Queue) -> Result<()> {
        self.free()?;
        let memory = self.clone();
        Ok(stream.then(move || drop(memory))?)
    }
}

impl Drop for GraphMemory {
    fn drop(&mut self) {
        lock(&KNOWN).remove(&self.address);
        drop(self.device.free(self.address));
    }
}
