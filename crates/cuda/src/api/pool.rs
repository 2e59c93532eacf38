//! Stream-ordered allocation, and its pools.

use std::ffi::c_int;

use softwarp_memory::Owner;
use softwarp_runtime::device::MemoryKind;
use softwarp_runtime::process::lock;

use super::allocation::Free;
use super::stream::named;
use crate::abi::{Access, Address, In, MemLocation, Out};
use crate::context::Context;
use crate::export::export;
use crate::graph::memory::GraphMemory;
use crate::handles::Handle;
use crate::ipc_memory;
use crate::pools::{self, PINNED, Properties, get};
use crate::sharing::{self, Ticket};
use crate::status::{Result, Status, ensure, unsupported};
use crate::streams::in_context_of;
use crate::work::Work;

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

export!(
    #[driver(cuMemAllocAsync)]
    fn cudaMallocAsync(pointer: Out<Address>, bytes: u64, stream: Handle) -> Result<()> {
        let [_, current] = pools::chosen(PINNED, MemLocation::of_device(named(stream)?.ordinal()), None)?;
        cudaMallocFromPoolAsync(pointer, bytes, current, stream)
    }

    #[driver(cuMemAllocFromPoolAsync)]
    fn cudaMallocFromPoolAsync(pointer: Out<Address>, bytes: u64, pool: Handle, stream: Handle) -> Result<()> {
        let stream = named(stream)?;
        pointer.set(0)?;
        let source = get(pool)?;
        ensure(!source.is_imported)?;
        if bytes == 0 {
            return Ok(());
        }
        if stream.capture()?.is_none() {
            return pointer.set(pools::allocate(pool, bytes)?);
        }
        let memory = GraphMemory::new(source.properties, bytes, source.grants())?;
        pointer.set(memory.address)?;
        stream.add_node(Work::Allocate(memory))
    }

    #[driver(cuMemFreeAsync)]
    fn cudaFreeAsync(address: Address, stream: Handle) -> Result<()> {
        let context = in_context_of(stream, Context::active)?;
        if address == 0 {
            return context.streams.get(stream).map(drop);
        }
        if let Some(memory) = GraphMemory::at(address) {
            return Work::Free(memory).submit(&context, stream);
        }
        // A capture can free only a graph's memory.
        ensure(context.streams.get(stream)?.capture()?.is_none())?;
        let stream = context.streams.queue(stream)?;
        let free =
            Free::begin(&context, address, |kind| kind == MemoryKind::Device || pools::share_of(address).is_some())?;
        Ok(stream.then(move || drop(free))?)
    }

    #[driver(cuDeviceGetDefaultMemPool)]
    fn cudaDeviceGetDefaultMemPool(pool: Out<Handle>, device: c_int) -> Result<()> {
        pool.set(pools::chosen(PINNED, MemLocation::of_device(device), None)?[0])
    }

    #[driver(cuDeviceGetMemPool)]
    fn cudaDeviceGetMemPool(pool: Out<Handle>, device: c_int) -> Result<()> {
        pool.set(pools::chosen(PINNED, MemLocation::of_device(device), None)?[1])
    }

    #[driver(cuDeviceSetMemPool)]
    fn cudaDeviceSetMemPool(device: c_int, pool: Handle) -> Result<()> {
        pools::chosen(PINNED, MemLocation::of_device(device), Some(pool)).map(drop)
    }

    #[driver(cuMemGetDefaultMemPool)]
    fn cudaMemGetDefaultMemPool(pool: Out<Handle>, location: In<MemLocation>, kind: u32) -> Result<()> {
        pool.set(pools::chosen(kind, location.get()?, None)?[0])
    }

    #[driver(cuMemGetMemPool)]
    fn cudaMemGetMemPool(pool: Out<Handle>, location: In<MemLocation>, kind: u32) -> Result<()> {
        pool.set(pools::chosen(kind, location.get()?, None)?[1])
    }

    #[driver(cuMemSetMemPool)]
    fn cudaMemSetMemPool(location: In<MemLocation>, kind: u32, pool: Handle) -> Result<()> {
        pools::chosen(kind, location.get()?, Some(pool)).map(drop)
    }

    #[driver(cuMemPoolCreate)]
    fn cudaMemPoolCreate(pool: Out<Handle>, properties: In<Properties>) -> Result<()> {
        pool.require()?;
        pool.set(pools::create(properties.get()?, false)?)
    }

    #[driver(cuMemPoolDestroy)]
    fn cudaMemPoolDestroy(pool: Handle) -> Result<()> {
        pools::destroy(pool)
    }

    #[driver(cuMemPoolTrimTo)]
    fn cudaMemPoolTrimTo(pool: Handle, bytes: u64) -> Result<()> {
        get(pool).map(|pool| lock(&pool.accounts).trim_to(bytes))
    }

    #[driver(cuMemPoolGetAttribute)]
    fn cudaMemPoolGetAttribute(pool: Handle, attribute: u32, value: Out<u64>) -> Result<()> {
        let pool = get(pool)?;
        let (accounts, properties, word) = (lock(&pool.accounts), pool.properties, value.cast::<u32>());
        match attribute {
            FIRST_OF_REUSE..=LAST_OF_REUSE => word.set((!accounts.refused_reuse[attribute as usize - 1]).into()),
            THRESHOLD => value.set(accounts.threshold),
            RESERVED | RESERVED_HIGH => value.set(accounts.reserved[(attribute - RESERVED) as usize]),
            USED | USED_HIGH => value.set(accounts.used[(attribute - USED) as usize]),
            ALLOCATION_TYPE => word.set(properties.kind),
            HANDLE_TYPES => word.set(properties.handle_types),
            LOCATION_ID => word.set(properties.location.id as u32),
            LOCATION_TYPE => word.set(properties.location.kind as u32),
            MAX_SIZE => value.set(properties.max_bytes),
            DECOMPRESSES => word.set(0),
            LOCALITY_DOMAIN => word.cast().set(-1),
            _ => Err(Status::InvalidValue),
        }
    }

    #[driver(cuMemPoolSetAttribute)]
    fn cudaMemPoolSetAttribute(pool: Handle, attribute: u32, value: In<u64>) -> Result<()> {
        let pool = get(pool)?;
        let mut accounts = lock(&pool.accounts);
        match attribute {
            FIRST_OF_REUSE..=LAST_OF_REUSE => {
                accounts.refused_reuse[attribute as usize - 1] = value.cast::<u32>().get()? == 0
            }
            THRESHOLD => accounts.threshold = value.get()?,
            RESERVED_HIGH if value.get()? == 0 => accounts.reserved[1] = accounts.reserved[0],
            USED_HIGH if value.get()? == 0 => accounts.used[1] = accounts.used[0],
            _ => return Err(Status::InvalidValue),
        }
        Ok(())
    }

    #[driver(cuMemPoolSetAccess)]
    fn cudaMemPoolSetAccess(pool: Handle, list: In<Access>, count: usize) -> Result<()> {
        get(pool)?.set_access(&list.all(count)?)
    }

    #[driver(cuMemPoolGetAccess)]
    fn cudaMemPoolGetAccess(flags: Out<u32>, pool: Handle, location: In<MemLocation>) -> Result<()> {
        let (pool, location) = (get(pool)?, location.get()?);
        flags.set(match location.is_host() {
            true if pool.properties.memory()?.0 == MemoryKind::Device => Access::NONE,
            true => Access::READ_WRITE,
            false => Access::flags_of(pool.grants().of(location.device()? as u32)),
        })
    }

    /// The file says where the pool is. Each allocation is shared by itself.
    #[driver(cuMemPoolExportToShareableHandle)]
    fn cudaMemPoolExportToShareableHandle(out: Out<c_int>, pool: Handle, handle_type: u32, flags: u32) -> Result<()> {
        let properties = get(pool)?.properties;
        ensure(
            !out.is_null()
                && handle_type == sharing::DESCRIPTOR
                && properties.handle_types == handle_type
                && flags == 0,
        )?;
        if properties.location.is_host() {
            return Err(unsupported("sharing a pool of host memory"));
        }
        let file = sharing::new_file(0)?;
        sharing::append_device(&file, 0, properties.location.device()?)?;
        out.set(sharing::give_out(&file)?)
    }

    #[driver(cuMemPoolImportFromShareableHandle)]
    fn cudaMemPoolImportFromShareableHandle(
        pool: Out<Handle>,
        descriptor: usize,
        handle_type: u32,
        flags: u32,
    ) -> Result<()> {
        let (offset, ordinal) = sharing::appended_device(&sharing::take_in(descriptor, handle_type)?)?;
        ensure(!pool.is_null() && flags == 0 && offset == 0)?;
        pool.set(pools::create(Properties::new(PINNED, MemLocation::of_device(ordinal)), true)?)
    }

    #[driver(cuMemPoolExportPointer)]
    fn cudaMemPoolExportPointer(ticket: Out<Ticket>, address: Address) -> Result<()> {
        let properties = pools::share_of(address).ok_or(Status::InvalidValue)?.pool.properties;
        ensure(!ticket.is_null() && properties.handle_types != 0)?;
        ticket.set(ipc_memory::export(Context::of(properties.location.device()?)?.allocation_at(address)?)?)
    }

    #[driver(cuMemPoolImportPointer)]
    fn cudaMemPoolImportPointer(pointer: Out<Address>, handle: Handle, ticket: In<Ticket>) -> Result<()> {
        let pool = get(handle)?;
        ensure(!pointer.is_null() && pool.is_imported)?;
        let context = Context::of(pool.properties.location.device()?)?;
        let allocation = ipc_memory::import(&context.device, ticket.get()?, Owner::Program, pool.policy())?;
        pools::adopt(handle, pool, allocation.address, allocation.bytes)?;
        pointer.set(allocation.address)
    }
);
