//! Stream-ordered allocation. Memory is there at once, which is no later than its turn in the stream, and goes at its
//! turn. A pool keeps the accounts and the permissions, and never hands out an address twice.

mod properties;

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::{Arc, Mutex};

use softwarp_memory::{Grants, Permissions, Policy};
use softwarp_runtime::device::{DeviceError, MemoryKind};
use softwarp_runtime::process::lock;

pub use properties::{DECOMPRESSION, PINNED, Properties};

use crate::abi::{Access, Address, MemLocation};
use crate::access::wait_before_change;
use crate::context::{ADVICE, Context};
use crate::handles::{Handle, Table};
use crate::status::{Result, Status, ensure};

/// What a pool reserves at a time.
const CHUNK: u64 = 32 << 20;

static POOLS: Table<Pool> = Table::new();
/// The default pool and the current one.
static CHOSEN: Mutex<BTreeMap<(u32, MemLocation), [Handle; 2]>> = Mutex::new(BTreeMap::new());
/// The allocations that have not been freed. They keep a destroyed pool alive.
static ALLOCATED: Mutex<BTreeMap<Address, Share>> = Mutex::new(BTreeMap::new());

/// An allocation's part of its pool.
#[derive(Clone)]
pub struct Share {
    pub handle: Handle,
    pub pool: Arc<Pool>,
    bytes: u64,
}

pub struct Pool {
    pub properties: Properties,
    pub is_imported: bool,
    pub accounts: Mutex<Accounts>,
    permissions: Permissions,
}

#[derive(Default)]
pub struct Accounts {
    /// The policies of reuse that are turned off. They change nothing.
    pub refused_reuse: [bool; 3],
    pub threshold: u64,
    /// The current figure and the highest.
    pub reserved: [u64; 2],
    pub used: [u64; 2],
    /// Freed, but in streams that have not got that far. A later allocation may reuse it, but it cannot be released.
    freeing: u64,
    /// The pool's `maxSize`, if it has one.
    limit: Option<u64>,
}

impl Accounts {
    pub fn take(&mut self, bytes: u64) {
        self.used[0] += bytes;
        let needed = self.used[0].next_multiple_of(CHUNK).min(self.limit.unwrap_or(u64::MAX));
        self.reserved[0] = self.reserved[0].max(needed);
        (self.used[1], self.reserved[1]) = (self.used[1].max(self.used[0]), self.reserved[1].max(self.reserved[0]));
    }

    pub fn trim_to(&mut self, bytes: u64) {
        let kept = bytes.max(self.used[0] + self.freeing).checked_next_multiple_of(CHUNK);
        self.reserved[0] = self.reserved[0].min(kept.unwrap_or(u64::MAX));
    }

    fn idle(&self) -> u64 {
        self.reserved[0].saturating_sub(self.used[0] + self.freeing)
    }
}

impl Pool {
    pub fn grants(&self) -> Grants {
        self.permissions.at(0).map(|(_, grants)| grants).unwrap_or_default()
    }

    /// It applies to the allocations that exist too.
    pub fn set_access(&self, changes: &[Access]) -> Result<()> {
        let changed = || self.properties.change_grants(self.grants(), changes);
        wait_before_change(self.grants(), changed()?);
        let _one_change_at_a_time = lock(&self.accounts);
        changed().map(|grants| self.permissions.set_everywhere(grants))
    }

    pub fn policy(&self) -> Policy {
        Policy { permissions: Some(self.permissions.clone()), outlives_reset: true, ..Policy::default() }
    }
}

pub fn get(handle: Handle) -> Result<Arc<Pool>> {
    POOLS.get(handle).map_err(|_| Status::InvalidValue)
}

pub fn create(properties: Properties, is_imported: bool) -> Result<Handle> {
    Context::of(properties.memory()?.1)?;
    properties.check()?;
    let limit = Some(properties.max_bytes).filter(|bytes| *bytes != 0);
    let accounts = Mutex::new(Accounts { limit, ..Accounts::default() });
    Ok(POOLS.insert(Pool {
        properties,
        is_imported,
        accounts,
        permissions: Permissions::uniform(properties.own_grants()?),
    }))
}

/// The default pool and the current one, after `change`.
pub fn chosen(kind: u32, location: MemLocation, change: Option<Handle>) -> Result<[Handle; 2]> {
    let properties = Properties::new(kind, location);
    Context::of(properties.memory()?.1)?;
    if let Some(pool) = change.map(get).transpose()? {
        ensure(!pool.is_imported && pool.properties.role() == properties.role())?;
    }
    let mut chosen = lock(&CHOSEN);
    let pools = chosen.entry(properties.role()).or_default();
    if pools[0] == Handle::default() {
        pools[0] = create(properties, false)?;
    }
    pools[1] = change.or(Some(pools[1])).filter(|pool| POOLS.get(*pool).is_ok()).unwrap_or(pools[0]);
    Ok(*pools)
}

pub fn destroy(pool: Handle) -> Result<()> {
    ensure(lock(&CHOSEN).values().all(|[default, _]| *default != pool))?;
    POOLS.remove(pool).map(drop).map_err(|_| Status::InvalidValue)
}

pub fn allocate(handle: Handle, bytes: u64) -> Result<Address> {
    let pool = get(handle)?;
    let (kind, ordinal) = pool.properties.memory()?;
    let context = Context::of(ordinal)?;
    let attempt = || context.device.allocate_with(bytes, kind, pool.policy());
    let address = match attempt() {
        // Frees that are still in the streams may make room.
        Err(DeviceError::OutOfMemory) => context.synchronize().map(|()| attempt())??,
        address => address?,
    };
    if kind == MemoryKind::Managed {
        let preferred = pool.properties.location.checked().ok();
        lock(&ADVICE).entry(address).or_default().preferred.set(&(0..bytes), preferred);
    }
    adopt(handle, pool, address, bytes).inspect_err(|_| _ = context.device.free(address)).map(|()| address)
}

/// Enters an allocation in a pool's accounts, unless that would take the pool past its size.
pub fn adopt(handle: Handle, pool: Arc<Pool>, address: Address, bytes: u64) -> Result<()> {
    let mut accounts = lock(&pool.accounts);
    if accounts.limit.is_some_and(|limit| accounts.used[0] + bytes > limit) {
        return Err(Status::MemoryAllocation);
    }
    accounts.take(bytes);
    drop(accounts);
    lock(&ALLOCATED).insert(address, Share { handle, pool, bytes });
    Ok(())
}

/// For the address that an allocation starts at.
pub fn share_of(address: Address) -> Option<Share> {
    lock(&ALLOCATED).get(&address).cloned()
}

/// Memory that has been freed, and that its pool cannot release until this is dropped.
pub struct Freeing(Share);

/// For any allocation that is being freed.
pub fn begin_free(address: Address) -> Option<Freeing> {
    let share = lock(&ALLOCATED).remove(&address)?;
    let mut accounts = lock(&share.pool.accounts);
    accounts.used[0] -= share.bytes;
    accounts.freeing += share.bytes;
    drop(accounts);
    Some(Freeing(share))
}

impl Drop for Freeing {
    fn drop(&mut self) {
        lock(&self.0.pool.accounts).freeing -= self.0.bytes;
    }
}

/// When a stream, an event or a device has been synchronised, pools release what they hold above their thresholds.
pub fn release_above_thresholds() {
    for pool in POOLS.all() {
        let mut accounts = lock(&pool.accounts);
        let threshold = accounts.threshold;
        accounts.trim_to(threshold);
    }
}

/// What pools hold of a device's memory, beyond their allocations.
pub fn idle_bytes(ordinal: c_int) -> u64 {
    let is_there = |pool: &Arc<Pool>| pool.properties.role() == (PINNED, MemLocation::of_device(ordinal));
    POOLS.all().into_iter().filter(is_there).map(|pool| lock(&pool.accounts).idle()).sum()
}
