//! The limits of the optional parts.

use super::timing::{MAX_LINES_IN_L2, MAX_LINES_IN_SM_CACHE, RATE, SM_CACHE, WAYS, at_most_times};
use super::{EXTRA, LATENCY, Violation, within};
use crate::Gpu;

pub fn check(gpu: &Gpu) -> Result<(), Violation> {
    if let Some(simd) = &gpu.simd {
        within("simd.issue_cycles", simd.issue_cycles, 1..=64)?;
    }
    let line = ("l1.line_bytes", gpu.l1.line_bytes);
    if let Some(cache) = &gpu.array_cache {
        within("array_cache.bytes", cache.bytes, SM_CACHE)?;
        within("array_cache.ways", cache.ways, WAYS)?;
        within("array_cache.latency_cycles", cache.latency_cycles, LATENCY)?;
        at_most_times(("array_cache.bytes", cache.bytes), MAX_LINES_IN_SM_CACHE, line)?;
    }
    if let Some(cache) = &gpu.infinity_cache {
        within("infinity_cache.bytes", cache.bytes, 0..=i32::MAX as u64)?;
        within("infinity_cache.ways", cache.ways, WAYS)?;
        within("infinity_cache.slices", cache.slices, 1..=1 << 12)?;
        within("infinity_cache.megabytes_per_second", cache.megabytes_per_second, RATE)?;
        within("infinity_cache.latency_ns", cache.latency_ns, EXTRA)?;
        at_most_times(("infinity_cache.bytes", cache.bytes), MAX_LINES_IN_L2, line)?;
    }
    Ok(())
}
