//! How a program says what share of an SM's L1 should be shared memory.

use std::ffi::c_int;

use softwarp_runtime::process::lock;

use crate::context::Context;
use crate::modules::Function;
use crate::status::{Result, ensure};

/// `cudaSharedmemCarveoutDefault`.
pub const NO_PREFERENCE: c_int = -1;

/// The per cent that each `cudaFuncCache` stands for: none, shared memory, L1, equal.
const CACHE_CONFIGS: [Option<u32>; 4] = [None, Some(100), Some(0), Some(50)];

/// A `cudaFuncCache`.
#[derive(Clone, Copy, Default)]
pub struct CacheConfig(u32);

/// What has been set for one kernel.
#[derive(Clone, Copy, Default)]
pub struct Preference {
    pub percent: Option<u32>,
    pub cache: CacheConfig,
    /// In blocks. All 0 unless it has been set.
    pub cluster: [u32; 3],
    pub allows_large_clusters: bool,
    pub cluster_policy: c_int,
}

impl CacheConfig {
    pub fn checked(number: u32) -> Result<Self> {
        ensure((number as usize) < CACHE_CONFIGS.len()).map(|()| Self(number))
    }

    pub fn number(self) -> u32 {
        self.0
    }

    fn percent(self) -> Option<u32> {
        CACHE_CONFIGS[self.0 as usize]
    }
}

/// Reads the value of a kernel's or a launch's attribute.
pub fn percent(value: c_int) -> Result<Option<u32>> {
    ensure((NO_PREFERENCE..=100).contains(&value)).map(|()| value.try_into().ok())
}

impl Context {
    /// The kernel's attribute goes before its cache configuration, and that before the device's.
    pub fn preferred_carveout(&self, function: &Function) -> Option<u32> {
        let Preference { percent, cache, .. } = *lock(&function.preference);
        percent.or(cache.percent()).or_else(|| lock(&self.preferences).cache.percent())
    }
}
