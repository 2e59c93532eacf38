//! Stream-ordered allocation, and its pools.

use std::ffi::c_int;
use std::os::fd::IntoRawFd;

use softwarp_runtime::platform::ipc::Ticket;
use softwarp_runtime::platform::memory::{ChosenPools, PoolKind};
use softwarp_runtime::platform::{Address, Error, Handle, Result, ensure};

use crate::Call;
use crate::abi::{AccessDesc, DESCRIPTOR, In, MemLocation, Out, PoolProps, duplicate_descriptor};
use crate::export::share;

const FIRST_OF_REUSE: u32 = 1;
const LAST_OF_REUSE: u32 = 3;
const THRESHOLD: u32 = 4;
const RESERVED: u32 = 5;
const RESERVED_HIGH: u32 = 6;
const USED: u32 = 7;
const USED_HIGH: u32 = 8;
const ALLOCATION_TYPE: u32 = 9;
const HANDLE_TYPES: u32 = 10;
const LOCATION_ID: u32 = 11;
const LOCATION_TYPE: u32 = 12;
const MAX_SIZE: u32 = 13;
const DECOMPRESSES: u32 = 14;
const LOCALITY_DOMAIN: u32 = 15;

share!(
    fn malloc_async(call: Call, pointer: Out<Address>, bytes: u64, stream: Handle) -> Result<()> {
        let ChosenPools { current, .. } =
            call.chosen_pools(PoolKind::of_device(call.stream(stream)?.context.ordinal), None)?;
        malloc_from_pool_async(call, pointer, bytes, current, stream)
    }

    fn malloc_from_pool_async(
        call: Call,
        pointer: Out<Address>,
        bytes: u64,
        pool: Handle,
        stream: Handle,
    ) -> Result<()> {
        let stream = call.stream(stream)?;
        pointer.set(0)?;
        pointer.set(call.allocate_in_stream(pool, bytes, &stream)?)
    }

    fn free_async(call: Call, address: Address, stream: Handle) -> Result<()> {
        call.free_in_stream(address, stream)
    }

    fn device_get_default_mem_pool(call: Call, pool: Out<Handle>, device: u32) -> Result<()> {
        pool.set(call.chosen_pools(PoolKind::of_device(device), None)?.default)
    }

    fn device_get_mem_pool(call: Call, pool: Out<Handle>, device: u32) -> Result<()> {
        pool.set(call.chosen_pools(PoolKind::of_device(device), None)?.current)
    }

    fn device_set_mem_pool(call: Call, device: u32, pool: Handle) -> Result<()> {
        call.chosen_pools(PoolKind::of_device(device), Some(pool)).map(drop)
    }

    fn mem_get_default_mem_pool(call: Call, pool: Out<Handle>, location: In<MemLocation>, kind: u32) -> Result<()> {
        pool.set(call.chosen_pools(location.get()?.pool_kind(kind)?, None)?.default)
    }

    fn mem_get_mem_pool(call: Call, pool: Out<Handle>, location: In<MemLocation>, kind: u32) -> Result<()> {
        pool.set(call.chosen_pools(location.get()?.pool_kind(kind)?, None)?.current)
    }

    fn mem_set_mem_pool(call: Call, location: In<MemLocation>, kind: u32, pool: Handle) -> Result<()> {
        call.chosen_pools(location.get()?.pool_kind(kind)?, Some(pool)).map(drop)
    }

    fn mem_pool_create(call: Call, pool: Out<Handle>, properties: In<PoolProps>) -> Result<()> {
        pool.require()?;
        properties.get()?.check()?;
        pool.set(call.create_pool(properties.get()?.read()?)?)
    }

    fn mem_pool_destroy(call: Call, pool: Handle) -> Result<()> {
        call.platform.pools.destroy(pool)
    }

    fn mem_pool_trim_to(call: Call, pool: Handle, bytes: u64) -> Result<()> {
        call.platform.pools.get(pool).map(|pool| pool.accounts.lock().trim_to(bytes))
    }

    fn mem_pool_get_attribute(call: Call, pool: Handle, attribute: u32, value: Out<u64>) -> Result<()> {
        let pool = call.platform.pools.get(pool)?;
        let (accounts, properties, word) = (pool.accounts.lock(), PoolProps::of(pool.properties), value.cast::<u32>());
        match attribute {
            FIRST_OF_REUSE..=LAST_OF_REUSE => word.set((!accounts.refused_reuse[attribute as usize - 1]).into()),
            THRESHOLD => value.set(accounts.threshold),
            RESERVED => value.set(accounts.reserved.current),
            RESERVED_HIGH => value.set(accounts.reserved.highest),
            USED => value.set(accounts.used.current),
            USED_HIGH => value.set(accounts.used.highest),
            ALLOCATION_TYPE => word.set(properties.kind),
            HANDLE_TYPES => word.set(properties.handle_types),
            LOCATION_ID => word.set(properties.location.id as u32),
            LOCATION_TYPE => word.set(properties.location.kind as u32),
            MAX_SIZE => value.set(properties.max_bytes),
            DECOMPRESSES => word.set(0),
            LOCALITY_DOMAIN => word.cast().set(-1),
            _ => Err(Error::InvalidValue),
        }
    }

    fn mem_pool_set_attribute(call: Call, pool: Handle, attribute: u32, value: In<u64>) -> Result<()> {
        let pool = call.platform.pools.get(pool)?;
        let mut accounts = pool.accounts.lock();
        match attribute {
            FIRST_OF_REUSE..=LAST_OF_REUSE => {
                accounts.refused_reuse[attribute as usize - 1] = value.cast::<u32>().get()? == 0
            }
            THRESHOLD => accounts.threshold = value.get()?,
            RESERVED_HIGH if value.get()? == 0 => accounts.reserved.reset_highest(),
            USED_HIGH if value.get()? == 0 => accounts.used.reset_highest(),
            _ => return Err(Error::InvalidValue),
        }
        Ok(())
    }

    fn mem_pool_set_access(call: Call, pool: Handle, list: In<AccessDesc>, count: usize) -> Result<()> {
        call.platform.pools.get(pool)?.set_access(&AccessDesc::read_all(list, count)?)
    }

    fn mem_pool_get_access(call: Call, flags: Out<u32>, pool: Handle, location: In<MemLocation>) -> Result<()> {
        flags.set(AccessDesc::flags_of(call.platform.pools.get(pool)?.access(location.get()?.read()?)?))
    }

    fn mem_pool_export_to_shareable_handle(
        call: Call,
        out: Out<c_int>,
        pool: Handle,
        handle_type: u32,
        flags: u32,
    ) -> Result<()> {
        ensure(!out.is_null() && handle_type == DESCRIPTOR && flags == 0)?;
        out.set(call.export_pool(pool)?.into_raw_fd())
    }

    fn mem_pool_import_from_shareable_handle(
        call: Call,
        pool: Out<Handle>,
        descriptor: usize,
        handle_type: u32,
        flags: u32,
    ) -> Result<()> {
        ensure(!pool.is_null() && flags == 0)?;
        pool.set(call.import_pool(&duplicate_descriptor(descriptor, handle_type)?)?)
    }

    fn mem_pool_export_pointer(call: Call, ticket: Out<Ticket>, address: Address) -> Result<()> {
        ticket.require()?;
        ticket.set(call.export_pool_memory(address)?)
    }

    fn mem_pool_import_pointer(call: Call, pointer: Out<Address>, handle: Handle, ticket: In<Ticket>) -> Result<()> {
        pointer.require()?;
        pointer.set(call.import_pool_memory(handle, ticket.get()?)?)
    }
);
