//! Managed memory. Both sides share its pages, so advice is only checked and remembered.

use std::ffi::c_int;
use std::iter::repeat;

use softwarp_runtime::device::MemoryKind;
use softwarp_runtime::platform::memory::MemoryLocation;
use softwarp_runtime::platform::{Address, Error, Handle, Result, ensure};

use super::allocate;
use crate::Call;
use crate::abi::{In, MemLocation, Out};
use crate::export::share;

const ATTACH_GLOBAL: u32 = 1;
const ATTACH_HOST: u32 = 2;
const ATTACH_SINGLE: u32 = 4;

const CPU: c_int = -1;
const NO_DEVICE: c_int = -2;

const SET_READ_MOSTLY: u32 = 1;
const UNSET_READ_MOSTLY: u32 = 2;
const SET_PREFERRED_LOCATION: u32 = 3;
const UNSET_PREFERRED_LOCATION: u32 = 4;
const SET_ACCESSED_BY: u32 = 5;
const UNSET_ACCESSED_BY: u32 = 6;

const READ_MOSTLY: u32 = 1;
const PREFERRED_LOCATION: u32 = 2;
const ACCESSED_BY: u32 = 3;
pub const LAST_PREFETCH_LOCATION: u32 = 4;
const PREFERRED_LOCATION_TYPE: u32 = 5;
const PREFERRED_LOCATION_ID: u32 = 6;
const LAST_PREFETCH_LOCATION_TYPE: u32 = 7;
const LAST_PREFETCH_LOCATION_ID: u32 = 8;

share!(
    fn malloc_managed(call: Call, pointer: Out<Address>, bytes: u64, flags: u32) -> Result<()> {
        ensure(bytes != 0 && matches!(flags, ATTACH_GLOBAL | ATTACH_HOST))?;
        allocate(call, pointer, bytes, MemoryKind::Managed).map(drop)
    }

    fn stream_attach_mem_async(call: Call, stream: Handle, address: Address, bytes: u64, flags: u32) -> Result<()> {
        let context = call.active()?;
        call.stream_in(&context, stream)?;
        let allocation = context.managed_at(address)?;
        ensure(address == allocation.address && (bytes == 0 || bytes == allocation.bytes))?;
        ensure(matches!(flags, ATTACH_GLOBAL | ATTACH_HOST | ATTACH_SINGLE))
    }

    fn mem_advise_with_location(
        call: Call,
        address: Address,
        bytes: u64,
        advice: u32,
        location: MemLocation,
    ) -> Result<()> {
        call.active()?.with_advice(address, bytes, |state, range| {
            match advice {
                SET_READ_MOSTLY => state.read_mostly.set(range, Some(())),
                UNSET_READ_MOSTLY => state.read_mostly.set(range, None),
                SET_PREFERRED_LOCATION => state.preferred.set(range, Some(checked(call, location)?)),
                UNSET_PREFERRED_LOCATION => state.preferred.set(range, None),
                SET_ACCESSED_BY | UNSET_ACCESSED_BY => {
                    let location = checked(call, location)?;
                    ensure(!matches!(location, MemoryLocation::NumaNode(_)))?;
                    state
                        .accessed_by
                        .entry(location)
                        .or_default()
                        .set(range, (advice == SET_ACCESSED_BY).then_some(()));
                }
                _ => return Err(Error::InvalidValue),
            }
            Ok(())
        })
    }

    fn mem_advise(call: Call, address: Address, bytes: u64, advice: u32, device: i32) -> Result<()> {
        mem_advise_with_location(call, address, bytes, advice, device_or_host(device))
    }

    fn mem_prefetch_async_with_location(
        call: Call,
        address: Address,
        bytes: u64,
        to: MemLocation,
        flags: u32,
        stream: Handle,
    ) -> Result<()> {
        let context = call.active()?;
        let stream = call.stream_in(&context, stream)?;
        ensure(flags == 0)?;
        context.prefetch(&stream, address, bytes, checked(call, to)?)
    }

    fn mem_prefetch_async(call: Call, address: Address, bytes: u64, device: i32, stream: Handle) -> Result<()> {
        mem_prefetch_async_with_location(call, address, bytes, device_or_host(device), 0, stream)
    }

    fn mem_range_get_attribute(
        call: Call,
        out: Out<c_int>,
        size: usize,
        what: u32,
        address: Address,
        bytes: u64,
    ) -> Result<()> {
        call.active()?.with_advice(address, bytes, |state, range| {
            let count = size / size_of::<c_int>();
            ensure(count * size_of::<c_int>() == size && (count == 1 || (count > 1 && what == ACCESSED_BY)))?;
            let (preferred, prefetched) = (state.preferred.common(range), state.prefetched.common(range));
            let ordinal =
                |location| if let Some(MemoryLocation::NumaNode(_)) = location { CPU } else { id_of(location) };
            match what {
                READ_MOSTLY => out.set(state.read_mostly.common(range).is_some().into()),
                PREFERRED_LOCATION => out.set(ordinal(preferred)),
                PREFERRED_LOCATION_TYPE => out.set(MemLocation::of(preferred).kind),
                PREFERRED_LOCATION_ID => out.set(id_of(preferred)),
                LAST_PREFETCH_LOCATION => out.set(ordinal(prefetched)),
                LAST_PREFETCH_LOCATION_TYPE => out.set(MemLocation::of(prefetched).kind),
                LAST_PREFETCH_LOCATION_ID => out.set(id_of(prefetched)),
                ACCESSED_BY => {
                    let users = state.accessed_by.iter().filter(|(_, pages)| pages.common(range).is_some());
                    out.set_all(users.map(|(user, _)| Some(*user)).chain(repeat(None)).take(count).map(id_of))
                }
                _ => Err(Error::InvalidValue),
            }
        })
    }

    fn mem_range_get_attributes(
        call: Call,
        outs: In<Out<c_int>>,
        sizes: In<usize>,
        attributes: In<u32>,
        count: usize,
        address: Address,
        bytes: u64,
    ) -> Result<()> {
        ensure(count != 0)?;
        (0..count).try_for_each(|i| {
            mem_range_get_attribute(call, outs.at(i)?, sizes.at(i)?, attributes.at(i)?, address, bytes)
        })
    }
);

fn device_or_host(id: c_int) -> MemLocation {
    MemLocation { kind: if id == CPU { MemLocation::HOST } else { MemLocation::DEVICE }, id }
}

fn id_of(location: Option<MemoryLocation>) -> c_int {
    match location {
        None => NO_DEVICE,
        Some(MemoryLocation::Host) => CPU,
        Some(MemoryLocation::Device(id) | MemoryLocation::NumaNode(id)) => id as c_int,
    }
}

fn checked(call: Call, location: MemLocation) -> Result<MemoryLocation> {
    let location = location.read()?;
    if let MemoryLocation::Device(ordinal) = location {
        call.platform.check_device(ordinal)?;
    }
    Ok(location)
}
