//! How L1 is divided, and the size of a bank of shared memory.

use std::ffi::c_int;

use softwarp_runtime::platform::code::CacheConfig;
use softwarp_runtime::platform::{Address, Result, ensure};

use crate::Call;
use crate::abi::{Out, number_of, numbered};
use crate::export::share;

const CACHE_CONFIGS: [CacheConfig; 4] =
    [CacheConfig::NoPreference, CacheConfig::SharedMemory, CacheConfig::L1, CacheConfig::Equal];
const LAST_BANK_SIZE: u32 = 2;
const FOUR_BYTE_BANKS: u32 = 1;

const MAX_DYNAMIC_SHARED: u32 = 8;
const PREFERRED_CARVEOUT: u32 = 9;
pub const NO_CARVEOUT: c_int = -1;

share!(
    fn device_get_cache_config(call: Call, config: Out<u32>) -> Result<()> {
        config.set(number_of(&CACHE_CONFIGS, call.active()?.preferences.lock().cache))
    }

    fn device_set_cache_config(call: Call, config: u32) -> Result<()> {
        let config = numbered(&CACHE_CONFIGS, config)?;
        call.active()?.preferences.lock().cache = config;
        Ok(())
    }

    fn device_get_shared_mem_config(call: Call, config: Out<u32>) -> Result<()> {
        call.active()?;
        config.set(FOUR_BYTE_BANKS)
    }

    /// The size of a bank is fixed, so the request changes nothing.
    fn device_set_shared_mem_config(call: Call, config: u32) -> Result<()> {
        call.active()?;
        ensure(config <= LAST_BANK_SIZE)
    }

    fn func_set_cache_config(call: Call, function: Address, config: u32) -> Result<()> {
        let function = call.active()?.function(function)?;
        function.settings.lock().cache = numbered(&CACHE_CONFIGS, config)?;
        Ok(())
    }

    /// The size of a bank is fixed, so the request changes nothing.
    fn func_set_shared_mem_config(call: Call, function: Address, config: u32) -> Result<()> {
        call.active()?.function(function)?;
        ensure(config <= LAST_BANK_SIZE)
    }

    /// The two attributes of a kernel that every API has.
    fn func_set_attribute(call: Call, function: Address, attribute: u32, value: c_int) -> Result<()> {
        ensure(matches!(attribute, MAX_DYNAMIC_SHARED | PREFERRED_CARVEOUT))?;
        let function = call.active()?.function(function)?;
        if attribute == MAX_DYNAMIC_SHARED {
            ensure(value >= 0)?;
            return Ok(function.kernel.set_max_dynamic_shared_bytes(value as u32)?);
        }
        read_carveout(value).map(|carveout| function.settings.lock().carveout = carveout)
    }
);

/// In per cent.
pub fn read_carveout(value: c_int) -> Result<Option<u32>> {
    ensure((NO_CARVEOUT..=100).contains(&value)).map(|()| value.try_into().ok())
}
