//! Choosing, describing, waiting for and resetting the device.

use std::ffi::{c_char, c_int};

use softwarp_runtime::device::Device;
use softwarp_runtime::process::lock;

use crate::abi::{Address, In, Out, check_device};
use crate::attributes::Attribute;
use crate::context::Context;
use crate::current::{self, Binding};
use crate::export::export;
use crate::graph::capture;
use crate::properties::{Layout, properties};
use crate::registry::registry;
use crate::status::{Result, Status, ensure, unsupported};
use crate::visible;

pub const VERSION_12: c_int = 12090;
pub const VERSION_13: c_int = 13050;

const SCHEDULE_MASK: u32 = 0x07;
const MAP_HOST: u32 = 0x08;
const CORE_DUMPS: u32 = 0x60;
pub const SYNC_MEMOPS: u32 = 0x80;
const ALL_FLAGS: u32 = 0xFF;
const FLAGS_ARE_VALID: u32 = 0x01;

export!(
    #[driver(cuDriverGetVersion)]
    fn cudaDriverGetVersion(version: Out<c_int>) -> Result<()> {
        version.set(VERSION_13)
    }

    fn cudaRuntimeGetVersion(version: Out<c_int>) -> Result<()> {
        version.set(VERSION_13)
    }

    fn cudaRuntimeGetVersion_in12(version: Out<c_int>) -> Result<()> {
        version.set(VERSION_12)
    }

    /// Programs read the count even after an error.
    #[driver(cuDeviceGetCount)]
    fn cudaGetDeviceCount(count: Out<c_int>) -> Result<()> {
        count.set(0)?;
        Context::of(0)?;
        count.set(visible::count())
    }

    /// It makes no context current.
    fn cudaGetDevice(device: Out<c_int>) -> Result<()> {
        device.set(Context::of(current::ordinal())?.ordinal())
    }

    fn cudaSetDevice(device: c_int) -> Result<()> {
        Context::of(0)?;
        current::replace(Binding::primary(device)?);
        Context::get().map(drop)
    }

    fn cudaInitDevice(device: c_int, device_flags: u32, flags: u32) -> Result<()> {
        Context::of(device)?;
        ensure(flags & !FLAGS_ARE_VALID == 0)?;
        Binding::primary(device)?.during(|| match flags {
            FLAGS_ARE_VALID => cudaSetDeviceFlags(device_flags),
            _ => Context::get().map(drop),
        })
    }

    /// They are all alike.
    fn cudaChooseDevice(device: Out<c_int>, wanted: Address) -> Result<()> {
        ensure(wanted != 0)?;
        cudaGetDevice(device)
    }

    /// No device is ever busy, so the first of the list is the one that works.
    fn cudaSetValidDevices(devices: In<c_int>, count: c_int) -> Result<()> {
        check_device(0)?;
        ensure((0..=visible::count()).contains(&count))?;
        let devices = devices.all(count as usize)?;
        devices.iter().copied().try_for_each(check_device)?;
        current::set_default(devices.first().copied().unwrap_or(0));
        Ok(())
    }

    #[driver(cuCtxSetFlags)]
    fn cudaSetDeviceFlags(flags: u32) -> Result<()> {
        check_flags(flags)?;
        lock(&Context::get()?.preferences).flags = flags;
        Ok(())
    }

    fn cudaGetDeviceFlags(flags: Out<u32>) -> Result<()> {
        flags.set(lock(&Context::get()?.preferences).flags | MAP_HOST)
    }

    fn cudaGetDeviceProperties(out: Out<u8>, device: c_int) -> Result<()> {
        describe(out, device, Layout::Cuda13)
    }

    fn cudaGetDeviceProperties_v2(out: Out<u8>, device: c_int) -> Result<()> {
        describe(out, device, Layout::Cuda12)
    }

    fn cudaGetDeviceProperties_in12(out: Out<u8>, device: c_int) -> Result<()> {
        describe(out, device, Layout::Cuda11)
    }

    #[driver(cuDeviceGetAttribute)]
    fn cudaDeviceGetAttribute(value: Out<c_int>, attribute: u32, device: c_int) -> Result<()> {
        let context = Context::of(device)?;
        value.set(Attribute::numbered(attribute).ok_or(Status::InvalidValue)?.on(&context.device))
    }

    #[driver(cuDeviceGetPCIBusId)]
    fn cudaDeviceGetPCIBusId(text: Out<u8>, capacity: c_int, device: c_int) -> Result<()> {
        let [domain, bus, slot] = pci_address(&Context::of(device)?.device);
        ensure(capacity > 0)?;
        let id = format!("{domain:04X}:{bus:02X}:{slot:02X}.0");
        text.set_all(id.bytes().take(capacity as usize - 1).chain([0]))?;
        ensure(id.len() < capacity as usize)
    }

    #[driver(cuDeviceGetByPCIBusId)]
    fn cudaDeviceGetByPCIBusId(device: Out<c_int>, text: In<c_char>) -> Result<()> {
        let address = parse_pci_address(&text.text()?.to_string_lossy()).ok_or(Status::InvalidValue)?;
        let is_there =
            |ordinal: &c_int| Context::of(*ordinal).is_ok_and(|context| pci_address(&context.device) == address);
        device.set((0..visible::count()).find(is_there).ok_or(Status::InvalidDevice)?)
    }

    #[driver(cuCtxSynchronize)]
    fn cudaDeviceSynchronize() -> Result<()> {
        let context = Context::for_waiting()?;
        capture::refuse_wait(context.binding)?;
        context.synchronize().map(|()| crate::pools::release_above_thresholds())
    }

    fn cudaThreadSynchronize() -> Result<()> {
        cudaDeviceSynchronize()
    }

    fn cudaDeviceReset() -> Result<()> {
        if current::top().is_none_or(Binding::is_primary) {
            Context::reset(current::ordinal())?;
        } else {
            // A context that the program created loses only the runtime's state, which is its variables.
            let (context, registry) = (Context::for_waiting()?, registry());
            let images =
                Vec::from_iter(registry.variables.values().chain(registry.managed.values()).map(|it| it.image));
            drop(registry);
            // A fault stays for later calls to return.
            let _ = context.synchronize();
            images.into_iter().for_each(|image| context.modules.unload(image));
        }
        // Host code asks for its managed variables only once, so its pointers to them must be renewed now.
        let managed = registry().managed.clone();
        // SAFETY: the program registered each of these pointers, and it lasts as long as its image.
        let mut in_use = managed.iter().filter(|(pointer, _)| unsafe { (**pointer as *const Address).read() } != 0);
        in_use.try_for_each(|(_, symbol)| Context::get()?.module(symbol.image).map(drop))
    }

    fn cudaThreadExit() -> Result<()> {
        cudaDeviceReset()
    }

    /// No profiler collects anything, so there is nothing to start or stop, as on a card without one.
    #[driver(cuProfilerStart)]
    fn cudaProfilerStart() -> Result<()> {
        Context::active().map(drop)
    }

    #[driver(cuProfilerStop)]
    fn cudaProfilerStop() -> Result<()> {
        Context::active().map(drop)
    }
);

pub fn check_flags(flags: u32) -> Result<()> {
    ensure(flags & !ALL_FLAGS == 0 && (flags & SCHEDULE_MASK).count_ones() <= 1)?;
    if flags & CORE_DUMPS == 0 { Ok(()) } else { Err(unsupported("a context that writes core dumps")) }
}

fn describe(out: Out<u8>, device: c_int, layout: Layout) -> Result<()> {
    out.set_all(properties(&Context::of(device)?.device, layout))
}

fn pci_address(device: &Device) -> [c_int; 3] {
    [Attribute::PciDomainId, Attribute::PciBusId, Attribute::PciDeviceId].map(|attribute| attribute.on(device))
}

/// `[domain:]bus:device[.function]`, in hexadecimal.
fn parse_pci_address(text: &str) -> Option<[c_int; 3]> {
    let numbers = text.split('.').next()?.split(':').map(|part| c_int::from_str_radix(part, 16).ok());
    match numbers.collect::<Option<Vec<_>>>()?[..] {
        [bus, slot] => Some([0, bus, slot]),
        [domain, bus, slot] => Some([domain, bus, slot]),
        _ => None,
    }
}
