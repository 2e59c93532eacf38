//! A pool that processes share. Its file only says where the pool is, and each allocation is shared by itself.

use std::fs::File;

use softwarp_memory::Owner;

use super::memory::import;
use super::{Ticket, append_device, appended_device, new_file};
use crate::device::MemoryKind;
use crate::platform::memory::PoolKind;
use crate::platform::{Address, Caller, Error, Handle, Result, ensure, unsupported};

impl Caller {
    pub fn export_pool(&self, pool: Handle) -> Result<File> {
        let properties = self.platform.pools.get(pool)?.properties;
        ensure(properties.is_shareable)?;
        if properties.kind.memory() != MemoryKind::Device {
            return Err(unsupported("sharing a pool of host memory"));
        }
        let file = new_file(0)?;
        append_device(&file, 0, &*properties.kind.context(self)?).map(|()| file)
    }

    pub fn import_pool(&self, file: &File) -> Result<Handle> {
        let (offset, ordinal) = appended_device(self, file)?;
        ensure(offset == 0)?;
        self.add_pool(PoolKind::of_device(ordinal).into(), true)
    }

    pub fn export_pool_memory(&self, address: Address) -> Result<Ticket> {
        let properties = self.platform.pools.share_of(address).ok_or(Error::InvalidValue)?.pool.properties;
        ensure(properties.is_shareable && properties.kind.memory() == MemoryKind::Device)?;
        self.export(properties.kind.context(self)?.allocation_at(address)?)
    }

    pub fn import_pool_memory(&self, handle: Handle, ticket: Ticket) -> Result<Address> {
        let pool = self.platform.pools.get(handle)?;
        ensure(pool.is_imported)?;
        let allocation = import(&pool.properties.kind.context(self)?.device, ticket, Owner::Program, pool.policy())?;
        self.platform.pools.adopt(handle, pool, allocation.address, allocation.bytes).map(|()| allocation.address)
    }
}
