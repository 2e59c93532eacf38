//! Which descriptions are possible, and within what the engine can run.

mod optional;
mod timing;

use std::ops::RangeInclusive;

use crate::{Gpu, TensorCores, family};

const CLOCKS: RangeInclusive<u64> = 1..=1_000_000;
pub const COUNT: RangeInclusive<u64> = 1..=1 << 16;
pub const LATENCY: RangeInclusive<u64> = 1..=1_000_000;
/// A time that adds to another, and so may be 0.
pub const EXTRA: RangeInclusive<u64> = 0..=1_000_000;

pub struct Violation {
    pub keys: Vec<&'static str>,
    pub problem: String,
}

pub fn check(gpu: &Gpu) -> Result<(), Violation> {
    let Gpu { name, product, compute_capability: (major, minor), sm, block, memory, .. } = gpu;
    text("name", name)?;
    text("product", product)?;
    require(&["compute_capability"], (1..100).contains(major) && *minor < 10, || {
        format!("`compute_capability` = [{major}, {minor}] must be from [1, 0] to [99, 9]")
    })?;

    // The upper bounds keep CUDA's `int` properties, clocks in kHz among them, from overflowing.
    within("sm.count", sm.count, 1..=1 << 16)?;
    within("sm.clock_mhz", sm.clock_mhz, CLOCKS)?;
    power_of_two("sm.warp_size", sm.warp_size, 32..=gpu.design().max_warp_size.into())?;
    within("sm.max_warps", sm.max_warps, 1..=1 << 10)?;
    within("sm.max_blocks", sm.max_blocks, 1..=1 << 10)?;
    within("sm.registers", sm.registers, 1 << 8..=1 << 24)?;
    within("sm.sub_cores", sm.sub_cores, 1..=64)?;
    within("sm.register_granule", sm.register_granule, 1..=1 << 16)?;
    within("sm.shared_granule_bytes", sm.shared_granule_bytes, 1..=1 << 16)?;
    within("block.max_registers_per_thread", block.max_registers_per_thread, 1..=1 << 16)?;
    within("sm.shared_bytes", sm.shared_bytes, 0..=1 << 24)?;
    within("block.max_threads", block.max_threads, 1..=1024)?;
    within("memory.bytes", memory.bytes, 1 << 20..=1 << 42)?;
    within("memory.clock_mhz", memory.clock_mhz, CLOCKS)?;
    within("memory.bus_bits", memory.bus_bits, 8..=1 << 20)?;
    within("memory.l2_bytes", memory.l2_bytes, 0..=i32::MAX as u64)?;

    let (threads, warps) = (block.max_threads, sm.max_warps);
    require(&["block.max_threads", "sm.max_warps"], threads <= warps * sm.warp_size, || {
        format!("a block of `block.max_threads` = {threads} does not fit in `sm.max_warps` = {warps}")
    })?;
    require(&["sm.carveout_bytes"], sm.carveout_bytes.len() <= 256, || {
        "`sm.carveout_bytes` may list 256 sizes at most".to_owned()
    })?;
    let opt_in = block.max_shared_bytes_opt_in;
    at_most(("block.max_shared_bytes", block.max_shared_bytes), ("block.max_shared_bytes_opt_in", opt_in))?;
    let (reserved, total) = (block.reserved_shared_bytes, sm.shared_bytes);
    let keys = ["block.max_shared_bytes_opt_in", "block.reserved_shared_bytes", "sm.shared_bytes"];
    require(&keys, opt_in.saturating_add(reserved) <= total, || {
        format!("`{}` = {opt_in} and `{}` = {reserved} do not fit in `{}` = {total}", keys[0], keys[1], keys[2])
    })?;
    tensor_cores(&gpu.tensor_cores)?;
    timing::check(gpu)?;
    family::check(gpu)?;
    optional::check(gpu)
}

fn tensor_cores(cores: &TensorCores) -> Result<(), Violation> {
    power_of_two("tensor_cores.group_products", cores.group_products, 4..=16)?;
    within("tensor_cores.kept_bits", cores.kept_bits, 10..=25)?;
    within("tensor_cores.fp8_kept_bits", cores.fp8_kept_bits, 10..=25)?;
    let floors =
        [("tensor_cores.min_exponent", cores.min_exponent), ("tensor_cores.f16_min_exponent", cores.f16_min_exponent)];
    floors.into_iter().try_for_each(|(key, value)| {
        require(&[key], (-252..=0).contains(&value), || format!("`{key}` = {value} must be from -252 to 0"))
    })
}

pub fn require(keys: &[&'static str], holds: bool, problem: impl FnOnce() -> String) -> Result<(), Violation> {
    if holds { Ok(()) } else { Err(Violation { keys: keys.to_vec(), problem: problem() }) }
}

pub fn within(key: &'static str, value: impl Into<u64>, range: RangeInclusive<u64>) -> Result<(), Violation> {
    let value = value.into();
    require(&[key], range.contains(&value), || match range.into_inner() {
        (low, high) if low == high => format!("`{key}` = {value} must be {low}"),
        (low, high) => format!("`{key}` = {value} must be from {low} to {high}"),
    })
}

pub fn power_of_two(key: &'static str, value: u32, range: RangeInclusive<u64>) -> Result<(), Violation> {
    if range.start() == range.end() {
        return within(key, value, range);
    }
    require(&[key], value.is_power_of_two() && range.contains(&value.into()), || {
        format!("`{key}` = {value} must be a power of two from {} to {}", range.start(), range.end())
    })
}

fn at_most((key, value): (&'static str, u32), (bound_key, bound): (&'static str, u32)) -> Result<(), Violation> {
    require(&[key, bound_key], value <= bound, || format!("`{key}` = {value} is more than `{bound_key}` = {bound}"))
}

/// CUDA gives a device's name 256 bytes, with its terminator.
fn text(key: &'static str, value: &str) -> Result<(), Violation> {
    require(&[key], (1..256).contains(&value.len()) && !value.contains(char::is_control), || {
        format!("`{key}` must be one line of 1 to 255 bytes")
    })
}
