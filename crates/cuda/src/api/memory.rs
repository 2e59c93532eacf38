//! Freeing memory, and what a pointer points to.

use std::ffi::{c_int, c_long};

use softwarp_capi::abi::Out;
use softwarp_capi::calls::{MAPPED, pinned};
use softwarp_capi::{Call, export};
use softwarp_runtime::device::MemoryKind;
use softwarp_runtime::platform::memory::FreeWaits;
use softwarp_runtime::platform::{Address, Error, Result};

#[repr(C)]
#[derive(Clone, Copy)]
pub struct PointerAttributes {
    kind: PointerKind,
    device: i32,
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
    /// It does not wait for the work that uses stream-ordered memory.
    #[also(driver::cuMemFree_v2)]
    fn cudaFree(call: Call, address: Address) -> Result<()> {
        call.free(address, &[MemoryKind::Device, MemoryKind::Managed], FreeWaits::UnlessStreamOrdered)
    }

    #[also(driver::cuMemFreeHost)]
    fn cudaFreeHost(call: Call, address: Address) -> Result<()> {
        call.free(address, &[MemoryKind::Pinned], FreeWaits::Always)
    }

    #[also(driver::cuMemHostGetFlags)]
    fn cudaHostGetFlags(call: Call, flags: Out<u32>, address: Address) -> Result<()> {
        let allocation = pinned(call, address)?;
        flags.set(
            call.platform.allocations.host_flags.lock().get(&allocation.address).ok_or(Error::InvalidValue)? | MAPPED,
        )
    }

    fn cudaPointerGetAttributes(call: Call, out: Out<PointerAttributes13>, address: Address) -> Result<()> {
        out.set(PointerAttributes13 { common: attributes(call, address)?, locality_domain: -1, reserved: [0; 7] })
    }

    fn cudaPointerGetAttributes_in12(call: Call, out: Out<PointerAttributes>, address: Address) -> Result<()> {
        out.set(attributes(call, address)?)
    }
);

fn attributes(call: Call, address: Address) -> Result<PointerAttributes> {
    const NO_DEVICE: c_int = -2;
    let context = call.context()?;
    let Some(found) = context.pointee(address) else {
        return Ok(PointerAttributes {
            kind: PointerKind::Unregistered,
            device: NO_DEVICE,
            on_device: 0,
            on_host: address,
        });
    };
    let kind = match () {
        () if found.kind.is_pinned() => PointerKind::Host,
        () if found.kind.is_managed() => PointerKind::Managed,
        () => PointerKind::Device,
    };
    let address_if = |is_accessible| if is_accessible { address } else { 0 };
    let (on_device, on_host) = (address_if(context.device.can_access(address)), address_if(found.is_host_visible()));
    Ok(PointerAttributes { kind, device: found.device as c_int, on_device, on_host })
}
