//! Describing and resetting the device, and its flags.

use std::ffi::{c_char, c_int};

use softwarp_capi::abi::{In, Out};
use softwarp_capi::{Call, export};
use softwarp_runtime::platform::{Address, Context, Error, Result, ensure, unsupported};

use crate::attributes::Attribute;
use crate::driver::entry_point::cuGetProcAddress_v2;
use crate::properties::{PropertiesLayout, properties};

pub const VERSION_12: c_int = 12090;
pub const VERSION_13: c_int = 13050;

const SCHEDULE_MASK: u32 = 0x07;
const MAP_HOST: u32 = 0x08;
const CORE_DUMPS: u32 = 0x60;
const SYNC_MEMOPS: u32 = 0x80;
const ALL_FLAGS: u32 = 0xFF;
const FLAGS_ARE_VALID: u32 = 0x01;

export!(
    #[also(driver::cuDriverGetVersion)]
    fn cudaDriverGetVersion(_: Call, version: Out<c_int>) -> Result<()> {
        version.set(VERSION_13)
    }

    fn cudaRuntimeGetVersion(_: Call, version: Out<c_int>) -> Result<()> {
        version.set(VERSION_13)
    }

    fn cudaRuntimeGetVersion_in12(_: Call, version: Out<c_int>) -> Result<()> {
        version.set(VERSION_12)
    }

    fn cudaInitDevice(call: Call, device: u32, device_flags: u32, flags: u32) -> Result<()> {
        call.primary(device)?;
        ensure(flags & !FLAGS_ARE_VALID == 0)?;
        let call = call.in_primary(device)?;
        if flags == FLAGS_ARE_VALID { cudaSetDeviceFlags(call, device_flags) } else { call.context().map(drop) }
    }

    #[also(driver::cuCtxSetFlags)]
    fn cudaSetDeviceFlags(call: Call, flags: u32) -> Result<()> {
        check_flags(flags)?;
        set_flags(&*call.context()?, flags);
        Ok(())
    }

    fn cudaGetDeviceFlags(call: Call, flags: Out<u32>) -> Result<()> {
        flags.set(call.context()?.preferences.lock().flags | MAP_HOST)
    }

    fn cudaGetDeviceProperties(call: Call, out: Out<u8>, device: u32) -> Result<()> {
        out.set_all(properties(&*call.primary(device)?, PropertiesLayout::Cuda13))
    }

    fn cudaGetDeviceProperties_v2(call: Call, out: Out<u8>, device: u32) -> Result<()> {
        out.set_all(properties(&*call.primary(device)?, PropertiesLayout::Cuda12))
    }

    fn cudaGetDeviceProperties_in12(call: Call, out: Out<u8>, device: u32) -> Result<()> {
        out.set_all(properties(&*call.primary(device)?, PropertiesLayout::Cuda11))
    }

    #[also(driver::cuDeviceGetAttribute)]
    fn cudaDeviceGetAttribute(call: Call, value: Out<c_int>, attribute: u32, device: u32) -> Result<()> {
        let context = call.primary(device)?;
        value.set(Attribute::numbered(attribute).ok_or(Error::InvalidValue)?.on(&context))
    }

    #[also(cudaThreadExit)]
    fn cudaDeviceReset(call: Call) -> Result<()> {
        match call.current() {
            // A context that the program created loses only the runtime's state, which is its variables.
            Some(context) if !context.is_primary() => call.reset_variables()?,
            _ => call.platform.destroy_context(call.platform.primary_binding(call.ordinal())?)?,
        }
        call.renew_host_pointers()
    }

    fn cudaGetDriverEntryPoint(
        call: Call,
        name: In<c_char>,
        out: Out<Address>,
        flags: u64,
        found: Out<u32>,
    ) -> Result<()> {
        cuGetProcAddress_v2(call, name, out, VERSION_13, flags, found)
    }

    fn cudaGetDriverEntryPoint_in12(
        call: Call,
        name: In<c_char>,
        out: Out<Address>,
        flags: u64,
        found: Out<u32>,
    ) -> Result<()> {
        cuGetProcAddress_v2(call, name, out, VERSION_12, flags, found)
    }
);

pub fn check_flags(flags: u32) -> Result<()> {
    ensure(flags & !ALL_FLAGS == 0 && (flags & SCHEDULE_MASK).count_ones() <= 1)?;
    if flags & CORE_DUMPS == 0 { Ok(()) } else { Err(unsupported("a context that writes core dumps")) }
}

pub fn set_flags(context: &Context, flags: u32) {
    let mut preferences = context.preferences.lock();
    (preferences.flags, preferences.transfers_wait) = (flags, flags & SYNC_MEMOPS != 0);
}
