//! Choosing, naming and waiting for devices.

use std::ffi::{c_char, c_int};

use softwarp_runtime::platform::{Address, Error, Result, ensure, set_default_device};

use crate::Call;
use crate::abi::{In, Out};
use crate::export::share;

share!(
    /// Programs read the count even after an error.
    fn get_device_count(call: Call, count: Out<u32>) -> Result<()> {
        count.set(0)?;
        call.primary(0)?;
        count.set(call.platform.device_count())
    }

    /// It makes no context current.
    fn get_device(call: Call, device: Out<u32>) -> Result<()> {
        device.set(call.primary(call.ordinal())?.ordinal())
    }

    fn set_device(call: Call, device: u32) -> Result<()> {
        call.primary(0)?;
        call.platform.primary_binding(device)?.make_current();
        call.context().map(drop)
    }

    /// They are all alike.
    fn choose_device(call: Call, device: Out<u32>, wanted: Address) -> Result<()> {
        ensure(wanted != 0)?;
        get_device(call, device)
    }

    /// No device is ever busy, so the first of the list is the one that works.
    fn set_valid_devices(call: Call, devices: In<u32>, count: u32) -> Result<()> {
        call.platform.check_device(0)?;
        ensure(count <= call.platform.device_count())?;
        let devices = devices.all(count as usize)?;
        devices.iter().try_for_each(|device| call.platform.check_device(*device))?;
        set_default_device(devices.first().copied().unwrap_or(0));
        Ok(())
    }

    fn device_get(call: Call, device: Out<u32>, ordinal: u32) -> Result<()> {
        device.set(call.primary(ordinal)?.ordinal())
    }

    fn device_get_name(call: Call, name: Out<u8>, capacity: c_int, device: u32) -> Result<()> {
        ensure(capacity > 0)?;
        name.set_all(call.primary(device)?.gpu().product.bytes().take(capacity as usize - 1).chain([0]))
    }

    fn device_total_mem(call: Call, bytes: Out<u64>, device: u32) -> Result<()> {
        bytes.set(call.primary(device)?.device.total_memory())
    }

    fn device_compute_capability(call: Call, major: Out<u32>, minor: Out<u32>, device: u32) -> Result<()> {
        let capability = call.primary(device)?.gpu().compute_capability;
        major.set(capability.0)?;
        minor.set(capability.1)
    }

    fn device_get_pci_bus_id(call: Call, text: Out<u8>, capacity: c_int, device: u32) -> Result<()> {
        let bus = call.primary(device)?.pci_bus();
        ensure(capacity > 0)?;
        let id = format!("0000:{bus:02X}:00.0");
        text.set_all(id.bytes().take(capacity as usize - 1).chain([0]))?;
        ensure(id.len() < capacity as usize)
    }

    fn device_get_by_pci_bus_id(call: Call, device: Out<u32>, text: In<c_char>) -> Result<()> {
        let address = parse_pci_address(&text.text()?.to_string_lossy()).ok_or(Error::InvalidValue)?;
        let is_there =
            |ordinal: &u32| call.primary(*ordinal).is_ok_and(|context| [0, context.pci_bus().into(), 0] == address);
        device.set((0..call.platform.device_count()).find(is_there).ok_or(Error::InvalidDevice)?)
    }

    fn device_synchronize(call: Call) -> Result<()> {
        call.synchronize()
    }

    fn profiler_start(call: Call) -> Result<()> {
        call.active().map(|_| softwarp_runtime::process::pause_profiler(false))
    }

    fn profiler_stop(call: Call) -> Result<()> {
        call.active().map(|_| softwarp_runtime::process::pause_profiler(true))
    }
);

/// `[domain:]bus:device[.function]`, in hexadecimal.
fn parse_pci_address(text: &str) -> Option<[i64; 3]> {
    let numbers = text.split('.').next()?.split(':').map(|part| i64::from_str_radix(part, 16).ok());
    match numbers.collect::<Option<Vec<_>>>()?[..] {
        [bus, slot] => Some([0, bus, slot]),
        [domain, bus, slot] => Some([domain, bus, slot]),
        _ => None,
    }
}
