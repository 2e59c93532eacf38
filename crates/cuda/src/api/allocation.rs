//! Device memory, and what a pointer points to.

use std::collections::BTreeSet;
use std::ffi::{c_int, c_long};
use std::sync::Mutex;

use softwarp_runtime::device::{Device, MemoryKind};
use softwarp_runtime::process::lock;

use crate::abi::{Address, Extent, Out, PitchedPointer};
use crate::access::wait_for_devices;
use crate::context::{ADVICE, Context, HOST_FLAGS};
use crate::export::export;
use crate::graph::memory::GraphMemory;
use crate::pointers::{Pointee, SYNC_MEMOPS};
use crate::pools;
use crate::status::{Result, Status, ensure};

const PITCH_ALIGNMENT: u64 = 512;

/// The ids of allocations that the program has freed, and that are still there for earlier work.
static FREEING: Mutex<BTreeSet<u64>> = Mutex::new(BTreeSet::new());

#[repr(C)]
#[derive(Clone, Copy)]
pub struct PointerAttributes {
    kind: PointerKind,
    device: c_int,
    on_device: Address,
    on_host: Address,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct PointerAttributes13 {
    common: PointerAttributes,
    locality_domain: c_int,
    reserved: [c_long; 7],
}

#[repr(C)]
#[derive(Clone, Copy)]
enum PointerKind {
    Unregistered,
    Host,
    Device,
    Managed,
}

export!(
    fn cudaMalloc(pointer: Out<Address>, bytes: u64) -> Result<()> {
        allocate(pointer, bytes, MemoryKind::Device).map(drop)
    }

    fn cudaMallocPitch(pointer: Out<Address>, pitch: Out<u64>, width: u64, height: u64) -> Result<()> {
        let (row_pitch, bytes) = padded(Extent::flat(width, height))?;
        pitch.set(row_pitch)?;
        cudaMalloc(pointer, bytes)
    }

    fn cudaMalloc3D(pointer: Out<PitchedPointer>, extent: Extent) -> Result<()> {
        pointer.require()?;
        let (pitch, bytes) = padded(extent)?;
        let address = allocate_or_null(bytes, MemoryKind::Device)?;
        pointer.set(PitchedPointer { address, pitch, width: extent.width, height: extent.height })
    }

    /// It does not wait for the work that uses stream-ordered memory.
    fn cudaFree(address: Address) -> Result<()> {
        let context = Context::outside_capture()?;
        match GraphMemory::at(address) {
            Some(memory) => memory.free(),
            None if pools::share_of(address).is_some() => Free::begin(&context, address, |_| true).map(drop),
            None => free(address, &[MemoryKind::Device, MemoryKind::Managed]),
        }
    }

    #[driver(cuMemGetInfo_v2)]
    fn cudaMemGetInfo(free: Out<u64>, total: Out<u64>) -> Result<()> {
        let context = Context::active()?;
        free.set_if_wanted(context.device.free_memory().saturating_sub(pools::idle_bytes(context.ordinal())));
        total.set_if_wanted(context.device.total_memory());
        Ok(())
    }

    fn cudaPointerGetAttributes(out: Out<PointerAttributes13>, address: Address) -> Result<()> {
        out.set(PointerAttributes13 { common: attributes(address)?, locality_domain: -1, reserved: [0; 7] })
    }

    fn cudaPointerGetAttributes_in12(out: Out<PointerAttributes>, address: Address) -> Result<()> {
        out.set(attributes(address)?)
    }
);

/// Leaves null in `pointer` if it fails.
pub fn allocate(pointer: Out<Address>, bytes: u64, kind: MemoryKind) -> Result<Address> {
    pointer.set(0)?;
    let address = allocate_or_null(bytes, kind)?;
    pointer.set(address)?;
    Ok(address)
}

fn allocate_or_null(bytes: u64, kind: MemoryKind) -> Result<Address> {
    let context = Context::outside_capture()?;
    if bytes == 0 { Ok(0) } else { Ok(context.device.allocate(bytes, kind)?) }
}

/// Waits first for the devices that can access the memory, as CUDA does: programs count on that when they free what a
/// kernel still uses.
pub fn free(address: Address, kinds: &[MemoryKind]) -> Result<()> {
    let context = Context::outside_capture()?;
    if address == 0 {
        return Ok(());
    }
    let is_freed_so = |kind| kinds.contains(&kind) && !lock(&context.managed_variables).contains(&address);
    let allocation = freeable(&context, address, is_freed_so)?;
    context.synchronize()?;
    let may_use = |device: &Device| match device.ordinal() == allocation.device {
        true => device.context() == allocation.context,
        false => device.can_access(address),
    };
    wait_for_devices(|device| !device.is(&context.device) && may_use(device));
    match GraphMemory::at(address) {
        Some(memory) => memory.free(),
        None => Free::of(&context, allocation).map(drop),
    }
}

/// The allocation that starts at an address, if it is of a kind that the call frees.
fn freeable(
    context: &Context,
    address: Address,
    is_freed_so: impl FnOnce(MemoryKind) -> bool,
) -> Result<softwarp_runtime::device::Allocation> {
    let found = context.allocation_at(address).and_then(|found| {
        ensure(found.address == address && !found.is_mapping && is_freed_so(found.kind)).map(|()| found)
    });
    found.map_err(|status| crate::checking::invalid_free(address, status))
}

/// An allocation that the program has freed. Its memory goes when this is dropped, even by a stream that has faulted.
pub(super) struct Free {
    device: Device,
    allocation: softwarp_runtime::device::Allocation,
    _in_pool: Option<pools::Freeing>,
}

impl Free {
    pub fn begin(context: &Context, address: Address, is_freed_so: impl FnOnce(MemoryKind) -> bool) -> Result<Self> {
        Self::of(context, freeable(context, address, is_freed_so)?)
    }

    fn of(context: &Context, allocation: softwarp_runtime::device::Allocation) -> Result<Self> {
        let address = allocation.address;
        if !lock(&FREEING).insert(allocation.id) {
            return Err(crate::checking::invalid_free(address, Status::InvalidValue));
        }
        lock(&HOST_FLAGS).remove(&address);
        lock(&ADVICE).remove(&address);
        lock(&SYNC_MEMOPS).remove(&allocation.id);
        Ok(Self { device: context.device.clone(), allocation, _in_pool: pools::begin_free(address) })
    }
}

impl Drop for Free {
    fn drop(&mut self) {
        // A reset may have freed it already.
        drop(self.device.free(self.allocation.address));
        lock(&FREEING).remove(&self.allocation.id);
    }
}

/// The pitch of a row, and the size of the whole.
fn padded(extent: Extent) -> Result<(u64, u64)> {
    let pitch = extent.width.checked_next_multiple_of(PITCH_ALIGNMENT);
    let bytes = pitch.and_then(|pitch| pitch.checked_mul(extent.height)?.checked_mul(extent.depth));
    pitch.zip(bytes).ok_or(Status::MemoryAllocation)
}

fn attributes(address: Address) -> Result<PointerAttributes> {
    const NO_DEVICE: c_int = -2;
    let device = &Context::get()?.device;
    let Some(found) = Pointee::at(device, address) else {
        return Ok(PointerAttributes {
            kind: PointerKind::Unregistered,
            device: NO_DEVICE,
            on_device: 0,
            on_host: address,
        });
    };
    let kind = match () {
        () if found.is_pinned() => PointerKind::Host,
        () if found.is_managed() => PointerKind::Managed,
        () => PointerKind::Device,
    };
    let address_if = |is_accessible| if is_accessible { address } else { 0 };
    let (on_device, on_host) = (address_if(device.can_access(address)), address_if(found.is_host_visible()));
    Ok(PointerAttributes { kind, device: found.device, on_device, on_host })
}
