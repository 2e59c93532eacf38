//! Managed memory. Both sides share its pages, so advice is only checked and remembered, and a
//! prefetch only takes simulated time.

use std::ffi::c_int;
use std::iter::repeat;
use std::ops::Range;

use softwarp_runtime::device::{Allocation, MemoryKind};
use softwarp_runtime::process::lock;

use super::allocation::allocate;
use crate::abi::{Address, In, MemLocation, Out, check_device};
use crate::advice::{Location, Pages};
use crate::context::{ADVICE, Context};
use crate::export::export;
use crate::handles::Handle;
use crate::status::{Result, Status, ensure};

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

impl MemLocation {
    fn of_ordinal(id: c_int) -> Self {
        Self { kind: if id == CPU { Self::HOST } else { Self::DEVICE }, id }
    }

    fn of(location: Option<Location>) -> Self {
        match location {
            None => Self { kind: Self::NOWHERE, id: NO_DEVICE },
            Some(Location::Device(id)) => Self { kind: Self::DEVICE, id },
            Some(Location::Host) => Self { kind: Self::HOST, id: CPU },
            Some(Location::NumaNode(id)) => Self { kind: Self::NUMA_NODE, id },
        }
    }

    fn ordinal(self) -> c_int {
        if self.kind == Self::NUMA_NODE { CPU } else { self.id }
    }

    pub(crate) fn checked(self) -> Result<Location> {
        match self.kind {
            Self::DEVICE => check_device(self.id).map(|()| Location::Device(self.id)),
            Self::HOST => Ok(Location::Host),
            Self::NUMA_NODE if self.id >= 0 => Ok(Location::NumaNode(self.id)),
            Self::CURRENT_NUMA_NODE => Ok(Location::NumaNode(0)),
            _ => Err(Status::InvalidValue),
        }
    }
}

export!(
    #[driver(cuMemAllocManaged)]
    fn cudaMallocManaged(pointer: Out<Address>, bytes: u64, flags: u32) -> Result<()> {
        ensure(bytes != 0 && matches!(flags, ATTACH_GLOBAL | ATTACH_HOST))?;
        allocate(pointer, bytes, MemoryKind::Managed).map(drop)
    }

    #[driver(cuStreamAttachMemAsync)]
    fn cudaStreamAttachMemAsync(stream: Handle, address: Address, bytes: u64, flags: u32) -> Result<()> {
        let context = Context::active()?;
        let stream = context.streams.get(stream)?;
        let allocation = managed(&context, address)?;
        ensure(address == allocation.address && (bytes == 0 || bytes == allocation.bytes))?;
        ensure(match flags {
            ATTACH_GLOBAL | ATTACH_HOST => true,
            ATTACH_SINGLE => !stream.is_legacy(),
            _ => false,
        })
    }

    #[driver(cuMemAdvise_v2)]
    fn cudaMemAdvise(address: Address, bytes: u64, advice: u32, location: MemLocation) -> Result<()> {
        let context = Context::active()?;
        let (base, range) = managed_range(&context, address, bytes)?;
        let mut all = lock(&ADVICE);
        let state = all.entry(base).or_default();
        match advice {
            SET_READ_MOSTLY => state.read_mostly.set(&range, Some(())),
            UNSET_READ_MOSTLY => state.read_mostly.set(&range, None),
            SET_PREFERRED_LOCATION => state.preferred.set(&range, Some(location.checked()?)),
            UNSET_PREFERRED_LOCATION => state.preferred.set(&range, None),
            SET_ACCESSED_BY | UNSET_ACCESSED_BY => {
                ensure(!matches!(location.checked()?, Location::NumaNode(_)))?;
                let pages = state.accessed_by.entry(MemLocation::of(Some(location.checked()?)).id).or_default();
                pages.set(&range, (advice == SET_ACCESSED_BY).then_some(()));
            }
            _ => return Err(Status::InvalidValue),
        }
        Ok(())
    }

    fn cudaMemAdvise_v2(address: Address, bytes: u64, advice: u32, location: MemLocation) -> Result<()> {
        cudaMemAdvise(address, bytes, advice, location)
    }

    #[driver(cuMemAdvise)]
    fn cudaMemAdvise_in12(address: Address, bytes: u64, advice: u32, device: c_int) -> Result<()> {
        cudaMemAdvise(address, bytes, advice, MemLocation::of_ordinal(device))
    }

    #[driver(cuMemPrefetchAsync_v2)]
    fn cudaMemPrefetchAsync(address: Address, bytes: u64, to: MemLocation, flags: u32, stream: Handle) -> Result<()> {
        let context = Context::active()?;
        let stream = context.streams.queue(stream)?;
        ensure(flags == 0)?;
        let (base, range) = managed_range(&context, address, bytes)?;
        let to = to.checked()?;
        lock(&ADVICE).entry(base).or_default().prefetched.set(&range, Some(to));
        Ok(stream.prefetch(address, bytes, to == Location::Device(stream.device().ordinal() as c_int))?)
    }

    fn cudaMemPrefetchAsync_v2(
        address: Address,
        bytes: u64,
        to: MemLocation,
        flags: u32,
        stream: Handle,
    ) -> Result<()> {
        cudaMemPrefetchAsync(address, bytes, to, flags, stream)
    }

    #[driver(cuMemPrefetchAsync)]
    fn cudaMemPrefetchAsync_in12(address: Address, bytes: u64, device: c_int, stream: Handle) -> Result<()> {
        cudaMemPrefetchAsync(address, bytes, MemLocation::of_ordinal(device), 0, stream)
    }

    #[driver(cuMemRangeGetAttribute)]
    fn cudaMemRangeGetAttribute(out: Out<c_int>, size: usize, what: u32, address: Address, bytes: u64) -> Result<()> {
        let context = Context::active()?;
        let (base, range) = managed_range(&context, address, bytes)?;
        let mut all = lock(&ADVICE);
        let state = all.entry(base).or_default();
        let count = size / size_of::<c_int>();
        ensure(count * size_of::<c_int>() == size && (count == 1 || (count > 1 && what == ACCESSED_BY)))?;
        let preferred = MemLocation::of(state.preferred.common(&range));
        let prefetched = MemLocation::of(state.prefetched.common(&range));
        match what {
            READ_MOSTLY => out.set(state.read_mostly.common(&range).is_some().into()),
            PREFERRED_LOCATION => out.set(preferred.ordinal()),
            PREFERRED_LOCATION_TYPE => out.set(preferred.kind),
            PREFERRED_LOCATION_ID => out.set(preferred.id),
            LAST_PREFETCH_LOCATION => out.set(prefetched.ordinal()),
            LAST_PREFETCH_LOCATION_TYPE => out.set(prefetched.kind),
            LAST_PREFETCH_LOCATION_ID => out.set(prefetched.id),
            ACCESSED_BY => {
                let covers = |(id, pages): (&c_int, &Pages<()>)| pages.common(&range).map(|()| *id);
                let ids = state.accessed_by.range(0..).chain(state.accessed_by.range(..0)).filter_map(covers);
                out.set_all(ids.chain(repeat(NO_DEVICE)).take(count))
            }
            _ => Err(Status::InvalidValue),
        }
    }

    #[driver(cuMemRangeGetAttributes)]
    fn cudaMemRangeGetAttributes(
        outs: In<Out<c_int>>,
        sizes: In<usize>,
        attributes: In<u32>,
        count: usize,
        address: Address,
        bytes: u64,
    ) -> Result<()> {
        ensure(count != 0)?;
        (0..count)
            .try_for_each(|i| cudaMemRangeGetAttribute(outs.at(i)?, sizes.at(i)?, attributes.at(i)?, address, bytes))
    }
);

fn managed(context: &Context, address: Address) -> Result<Allocation> {
    let allocation = context.allocation_at(address)?;
    ensure(matches!(allocation.kind, MemoryKind::Managed | MemoryKind::ManagedVariable))?;
    Ok(allocation)
}

/// The first address of the allocation, and the range within it.
pub fn managed_range(context: &Context, address: Address, bytes: u64) -> Result<(Address, Range<u64>)> {
    let allocation = managed(context, address)?;
    let offset = address - allocation.address;
    ensure(bytes != 0 && bytes <= allocation.bytes - offset)?;
    Ok((allocation.address, offset..offset + bytes))
}
