//! NVML's calls. A simulated GPU has no sensors, so those read zero.

use std::ffi::{c_char, c_int, c_uint};
use std::sync::atomic::{AtomicU32, Ordering};

use softwarp_capi::abi::{In, Out};
use softwarp_capi::{Call, Status, Value, export};
use softwarp_runtime::platform::{Error, Result, ensure, pci_bus_of};

use super::{Card, DRIVER_VERSION, status_name};

const NOT_FOUND: u32 = 6;
const INSUFFICIENT_SIZE: u32 = 7;
const DRIVER_NOT_LOADED: u32 = 9;
const NVIDIA_PCI_VENDOR: u32 = 0x10DE;
const MEMORY_CLOCK: u32 = 2;
/// A device's handle is its index above this.
const FIRST_HANDLE: usize = 0x100;

/// The calls of `nvmlInit` that no `nvmlShutdown` has ended.
static USERS: AtomicU32 = AtomicU32::new(0);

#[repr(C)]
#[derive(Clone, Copy)]
pub struct PciInfo {
    legacy_bus_id: [u8; 16],
    domain_bus_and_slot: [u32; 3],
    ids: [u32; 2],
    bus_id: [u8; 32],
}

/// A sample has a time and a value.
type Sample = [u64; 2];

fn cards() -> Result<Vec<Card>> {
    if USERS.load(Ordering::Relaxed) == 0 { Err(Error::InvalidHandle) } else { Ok(Card::all()) }
}

fn card(handle: usize) -> Result<Card> {
    cards()?.get(handle.wrapping_sub(FIRST_HANDLE)).copied().ok_or(Error::InvalidValue)
}

fn find(name: In<c_char>, out: Out<usize>, is_named: fn(Card, &str) -> bool) -> Result<()> {
    let name = name.text()?.to_string_lossy();
    let card = cards()?.into_iter().find(|card| is_named(*card, &name)).ok_or(Error::Library(NOT_FOUND))?;
    out.set(FIRST_HANDLE + card.index as usize)
}

unsafe fn give(text: &str, out: Out<u8>, room: c_uint) -> Result<()> {
    if text.len() < room as usize {
        out.set_all(text.bytes().chain([0]))
    } else {
        Err(Error::Library(INSUFFICIENT_SIZE))
    }
}

fn padded<const N: usize>(text: &str) -> [u8; N] {
    std::array::from_fn(|at| text.as_bytes().get(at).copied().unwrap_or(0))
}

/// Exports calls that give one value of a device.
macro_rules! queries {
    ($($name:ident $($alias:ident)*: $type:ty = |$card:pat_param| $value:expr;)*) => {
        export!($(
            #[also($($alias),*)]
            fn $name(_: Call, device: usize, out: Out<$type>) -> Result<()> {
                card(device).and_then(|$card| out.set($value))
            }
        )*);
    };
}

queries!(
    nvmlDeviceGetIndex nvmlDeviceGetMinorNumber: u32 = |card| card.index;
    nvmlDeviceGetMemoryBusWidth: u32 = |card| card.gpu.memory.bus_bits;
    nvmlDeviceGetNumGpuCores: u32 = |card| card.gpu.sm.count * card.gpu.pipes.fp32.lanes;
    nvmlDeviceGetMemoryInfo: [u64; 3] = |card| [card.gpu.memory.bytes, card.gpu.memory.bytes.saturating_sub(card.used_bytes()), card.used_bytes()];
    nvmlDeviceGetArchitecture: u32 = |card| match card.gpu.compute_capability {
        (7, ..5) => 5,
        (7, _) => 6,
        (8, ..9) => 7,
        (8, _) => 8,
        (9, _) => 9,
        (10.., _) => 10,
        _ => u32::MAX,
    };
    nvmlDeviceGetCurrPcieLinkWidth nvmlDeviceGetMaxPcieLinkWidth: u32 = |_| 16;
    // The first whose 16 lanes carry what the description's link does.
    nvmlDeviceGetCurrPcieLinkGeneration nvmlDeviceGetMaxPcieLinkGeneration: u32 =
        |card| (1..6).find(|generation| 2000 << generation >= card.gpu.link.megabytes_per_second).unwrap_or(6);
    nvmlDeviceGetPciInfo_v3 nvmlDeviceGetPciInfo_v2: PciInfo = |card| PciInfo {
        legacy_bus_id: padded(&card.bus_id()[4..]),
        domain_bus_and_slot: [0, pci_bus_of(card.index), 0],
        ids: [NVIDIA_PCI_VENDOR; 2],
        bus_id: padded(&card.bus_id()),
    };
    nvmlDeviceGetFanSpeed nvmlDeviceGetPowerUsage nvmlDeviceGetPowerManagementLimit nvmlDeviceGetEnforcedPowerLimit
        nvmlDeviceGetPerformanceState nvmlDeviceGetComputeMode nvmlDeviceGetPersistenceMode nvmlDeviceIsMigDeviceHandle: u32 = |_| 0;
    nvmlDeviceGetCurrentClocksThrottleReasons nvmlDeviceGetCurrentClocksEventReasons nvmlDeviceGetTotalEnergyConsumption: u64 = |_| 0;
    nvmlDeviceGetUtilizationRates: [u32; 2] = |_| [0; 2];
    // Only the count is written, since there is no process to list.
    nvmlDeviceGetComputeRunningProcesses_v3 nvmlDeviceGetComputeRunningProcesses_v2 nvmlDeviceGetComputeRunningProcesses
        nvmlDeviceGetGraphicsRunningProcesses_v3: u32 = |_| 0;
);

export!(
    #[also(nvmlInit, nvmlInitWithFlags)]
    fn nvmlInit_v2(_: Call) -> Result<()> {
        if Card::all().is_empty() {
            return Err(Error::Library(DRIVER_NOT_LOADED));
        }
        USERS.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }

    fn nvmlShutdown(_: Call) -> Result<()> {
        USERS
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |users| users.checked_sub(1))
            .map(drop)
            .or(Err(Error::InvalidHandle))
    }

    fn nvmlErrorString(_: Call, status: Status) -> Value<*const c_char> {
        Value(status_name(status).as_ptr())
    }

    fn nvmlSystemGetDriverVersion(_: Call, out: Out<u8>, room: c_uint) -> Result<()> {
        give(DRIVER_VERSION, out, room)
    }

    fn nvmlSystemGetNVMLVersion(_: Call, out: Out<u8>, room: c_uint) -> Result<()> {
        give(&format!("{}.{DRIVER_VERSION}", softwarp_cuda::VERSION_13 / 1000), out, room)
    }

    #[also(nvmlSystemGetCudaDriverVersion)]
    fn nvmlSystemGetCudaDriverVersion_v2(_: Call, out: Out<c_int>) -> Result<()> {
        out.set(softwarp_cuda::VERSION_13)
    }

    #[also(nvmlDeviceGetCount)]
    fn nvmlDeviceGetCount_v2(_: Call, out: Out<u32>) -> Result<()> {
        out.set(cards()?.len() as u32)
    }

    #[also(nvmlDeviceGetHandleByIndex)]
    fn nvmlDeviceGetHandleByIndex_v2(_: Call, index: u32, out: Out<usize>) -> Result<()> {
        let handle = FIRST_HANDLE + index as usize;
        card(handle).and_then(|_| out.set(handle))
    }

    fn nvmlDeviceGetHandleByUUID(_: Call, uuid: In<c_char>, out: Out<usize>) -> Result<()> {
        find(uuid, out, |card, uuid| card.uuid() == uuid)
    }

    /// The domain may have any number of zeros.
    #[also(nvmlDeviceGetHandleByPciBusId)]
    fn nvmlDeviceGetHandleByPciBusId_v2(_: Call, id: In<c_char>, out: Out<usize>) -> Result<()> {
        find(id, out, |card, id| card.bus_id().trim_start_matches('0').eq_ignore_ascii_case(id.trim_start_matches('0')))
    }

    fn nvmlDeviceGetName(_: Call, device: usize, out: Out<u8>, room: c_uint) -> Result<()> {
        give(&card(device)?.gpu.product, out, room)
    }

    fn nvmlDeviceGetUUID(_: Call, device: usize, out: Out<u8>, room: c_uint) -> Result<()> {
        give(&card(device)?.uuid(), out, room)
    }

    fn nvmlDeviceGetCudaComputeCapability(_: Call, device: usize, major: Out<u32>, minor: Out<u32>) -> Result<()> {
        let capability = card(device)?.gpu.compute_capability;
        major.set(capability.0).and(minor.set(capability.1))
    }

    /// After its version, the structure has the total, the reserved, the free and the used bytes.
    fn nvmlDeviceGetMemoryInfo_v2(_: Call, device: usize, out: Out<u64>) -> Result<()> {
        let (total, used) = card(device).map(|card| (card.gpu.memory.bytes, card.used_bytes()))?;
        out.skip(1).set_all([total, 0, total.saturating_sub(used), used])
    }

    #[also(nvmlDeviceGetMaxClockInfo, nvmlDeviceGetApplicationsClock)]
    fn nvmlDeviceGetClockInfo(_: Call, device: usize, clock: u32, out: Out<u32>) -> Result<()> {
        let gpu = card(device)?.gpu;
        ensure(clock <= 3)
            .and_then(|()| out.set(if clock == MEMORY_CLOCK { gpu.memory.clock_mhz } else { gpu.sm.clock_mhz }))
    }

    #[also(nvmlDeviceGetTemperatureThreshold)]
    fn nvmlDeviceGetTemperature(_: Call, device: usize, _sensor: u32, out: Out<u32>) -> Result<()> {
        card(device).and_then(|_| out.set(0))
    }

    fn nvmlDeviceGetSamples(
        _: Call,
        device: usize,
        _kind: u32,
        _since: u64,
        value_type: Out<u32>,
        count: Out<u32>,
        samples: Out<Sample>,
    ) -> Result<()> {
        const UNSIGNED_INT: u32 = 1;
        card(device)?;
        if count.given().get()? > 0 {
            samples.set_if_wanted([0; 2]);
        }
        value_type.set(UNSIGNED_INT).and(count.set(1))
    }

    /// A card with no NVLink answers so too, and frameworks always ask.
    #[also(nvmlDeviceGetGpuFabricInfo, nvmlDeviceGetGpuFabricInfoV)]
    fn nvmlDeviceGetNvLinkState(_: Call, device: usize) -> Result<()> {
        card(device).and(Err(Error::NotSupported))
    }

    fn nvmlDeviceGetMigMode(_: Call, device: usize, current: Out<u32>, pending: Out<u32>) -> Result<()> {
        card(device).and_then(|_| current.set(0).and(pending.set(0)))
    }
);
