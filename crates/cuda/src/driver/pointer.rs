//! What a pointer points to.

use softwarp_capi::abi::{AccessDesc, DESCRIPTOR, In, Out, flags_of};
use softwarp_capi::{Call, export};
use softwarp_runtime::platform::{Address, Context, Error, Result, ensure, unsupported};

use super::copy::{DEVICE, HOST};

const CONTEXT: u32 = 1;
const MEMORY_TYPE: u32 = 2;
const DEVICE_POINTER: u32 = 3;
const HOST_POINTER: u32 = 4;
const P2P_TOKENS: u32 = 5;
const SYNC_MEMOPS: u32 = 6;
const BUFFER_ID: u32 = 7;
const IS_MANAGED: u32 = 8;
const DEVICE_ORDINAL: u32 = 9;
const CAN_BE_SHARED: u32 = 10;
const RANGE_START: u32 = 11;
const RANGE_SIZE: u32 = 12;
const MAPPED: u32 = 13;
const HANDLE_TYPES: u32 = 14;
const DIRECT_RDMA: u32 = 15;
const ACCESS_FLAGS: u32 = 16;
const POOL: u32 = 17;
const MAPPING_SIZE: u32 = 18;
const MAPPING_BASE: u32 = 19;
const BLOCK_ID: u32 = 20;
const DECOMPRESSES: u32 = 21;
const LOCALITY_DOMAIN: u32 = 22;

export!(
    fn cuPointerGetAttribute(call: Call, out: Out<u64>, what: u32, address: Address) -> Result<()> {
        let context = if what == DEVICE_POINTER { call.context() } else { call.current_or_primary() }?;
        answer(out, what, value(call, &context, what, address)?.ok_or(Error::InvalidValue)?)
    }

    /// It gives a default for an attribute that the pointer does not have.
    fn cuPointerGetAttributes(
        call: Call,
        count: u32,
        kinds: In<u32>,
        outs: In<Out<u64>>,
        address: Address,
    ) -> Result<()> {
        const NO_DEVICE: u64 = -2i64 as u64;
        let context = call.current_or_primary()?;
        kinds.all(count as usize)?.into_iter().enumerate().try_for_each(|(index, what)| {
            let default = if what == DEVICE_ORDINAL { NO_DEVICE } else { 0 };
            answer(outs.at(index)?, what, value(call, &context, what, address)?.unwrap_or(default))
        })
    }

    fn cuPointerSetAttribute(call: Call, value: In<u32>, what: u32, address: Address) -> Result<()> {
        let found = call.current_or_primary()?.pointee(address).ok_or(Error::InvalidValue)?;
        ensure(what == SYNC_MEMOPS)?;
        call.set_transfers_wait(&found, value.get()? != 0)
    }

    fn cuMemGetAddressRange_v2(call: Call, base: Out<Address>, bytes: Out<u64>, address: Address) -> Result<()> {
        let mapping = call.context()?.pointee(address).ok_or(Error::NotFound)?.mapping;
        base.set_if_wanted(mapping.start);
        bytes.set_if_wanted(mapping.end - mapping.start);
        Ok(())
    }
);

/// `None` if the pointer does not have the attribute.
fn value(call: Call, context: &Context, what: u32, address: Address) -> Result<Option<u64>> {
    ensure((CONTEXT..=LOCALITY_DOMAIN).contains(&what))?;
    let device = &context.device;
    let Some(found) = context.pointee(address) else {
        return Ok(call.platform.virtual_memory.look_up(address).and_then(|(reserved, _)| match what {
            RANGE_START => Some(reserved.start),
            RANGE_SIZE => Some(reserved.end - reserved.start),
            MAPPED => Some(0),
            _ => None,
        }));
    };
    Ok(Some(match what {
        CONTEXT if found.has_context => {
            let owner = device.allocation_at(address).and_then(|found| call.platform.owner_of(found));
            owner.map_or(0, |owner| owner.binding.handle.0 as u64)
        }
        MEMORY_TYPE => if found.kind.is_pinned() { HOST } else { DEVICE }.into(),
        DEVICE_POINTER => return Ok(device.can_access(address).then_some(address)),
        HOST_POINTER => return Ok(found.is_host_visible().then_some(address)),
        P2P_TOKENS => return Err(unsupported("CU_POINTER_ATTRIBUTE_P2P_TOKENS")),
        BUFFER_ID => found.buffer_id,
        BLOCK_ID => found.block_id,
        IS_MANAGED => found.kind.is_managed().into(),
        DEVICE_ORDINAL => found.device.into(),
        CAN_BE_SHARED => found.has_ipc_handle.into(),
        RANGE_START => found.range.start,
        RANGE_SIZE => found.range.end - found.range.start,
        MAPPING_BASE => found.mapping.start,
        MAPPING_SIZE => found.mapping.end - found.mapping.start,
        MAPPED => 1,
        HANDLE_TYPES => flags_of([(found.is_shareable, DESCRIPTOR)]).into(),
        ACCESS_FLAGS => AccessDesc::flags_of(device.memory().permission_at(address)).into(),
        POOL => found.pool.unwrap_or_default().0 as u64,
        LOCALITY_DOMAIN => -1i64 as u64,
        SYNC_MEMOPS => found.transfers_wait.into(),
        CONTEXT | DIRECT_RDMA | DECOMPRESSES => 0,
        _ => return Err(Error::InvalidValue),
    }))
}

unsafe fn answer(out: Out<u64>, what: u32, value: u64) -> Result<()> {
    match what {
        MEMORY_TYPE | SYNC_MEMOPS | IS_MANAGED | DEVICE_ORDINAL | CAN_BE_SHARED | MAPPED | HANDLE_TYPES
        | DIRECT_RDMA | ACCESS_FLAGS | DECOMPRESSES | LOCALITY_DOMAIN => out.cast().set(value as u32),
        _ => out.set(value),
    }
}
