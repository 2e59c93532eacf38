//! The timing fields that the model can run with: no division by zero, no endless wait, no absurd memory.
//!
//! A description may inherit these fields and change any other, so no rule here may refuse a valid value of another.

use std::ops::RangeInclusive;

use super::{CLOCKS, COUNT, EXTRA, LATENCY, Violation, at_most, power_of_two, require, within};
use crate::Gpu;

pub const RATE: RangeInclusive<u64> = 1..=1 << 24;
pub const SM_CACHE: RangeInclusive<u64> = 0..=1 << 24;
pub const WAYS: RangeInclusive<u64> = 1..=64;
const STRETCH: RangeInclusive<u64> = 16..=1 << 30;

/// The model keeps a tag for each line of each cache.
pub const MAX_LINES_IN_SM_CACHE: u32 = 1 << 17;
pub const MAX_LINES_IN_L2: u32 = 1 << 24;

/// Applies a rule to fields, and names each by its path.
macro_rules! each {
    ($gpu:ident, $rule:ident, $($($path:ident).+ in $range:expr),* $(,)?) => {
        $($rule(concat!($(".", stringify!($path)),+).split_at(1).1, $gpu.$($path).+, $range)?;)*
    };
}

pub fn check(gpu: &Gpu) -> Result<(), Violation> {
    [cores, instruction_and_constant_caches, l1, l2, dram, host].into_iter().try_for_each(|rules| rules(gpu))
}

fn cores(gpu: &Gpu) -> Result<(), Violation> {
    macro_rules! pipes {
        ($($pipe:ident),*) => {
            each!(gpu, within, $(pipes.$pipe.lanes in COUNT, pipes.$pipe.latency_cycles in LATENCY),*)
        };
    }
    pipes!(fp32, fp16, integer, integer_multiply, fp64, special, tensor, warpgroup, tensor_memory, texture, load_store);
    each! { gpu, within,
        scheduler.active_warps in 1..=1 << 10,
        control.taken_branch_cycles in LATENCY,
        control.untaken_branch_cycles in LATENCY,
        control.predicate_cycles in LATENCY,
        control.divergence_cycles in EXTRA,
        control.barrier_cycles in LATENCY,
        control.barrier_warp_cycles in EXTRA,
        control.special_register_cycles in LATENCY,
        control.service_cycles in LATENCY,
    }
    Ok(())
}

fn instruction_and_constant_caches(gpu: &Gpu) -> Result<(), Violation> {
    each! { gpu, power_of_two,
        instruction_cache.instruction_bytes in 1..=64,
        instruction_cache.line_bytes in 16..=1 << 12,
        constant_cache.line_bytes in 16..=1 << 12,
    }
    each! { gpu, within,
        instruction_cache.l0_bytes in SM_CACHE,
        instruction_cache.bytes in SM_CACHE,
        instruction_cache.latency_cycles in EXTRA,
        instruction_cache.miss_cycles in EXTRA,
        instruction_cache.prefetch_lines in 1..=256,
        constant_cache.bytes in SM_CACHE,
        constant_cache.latency_cycles in LATENCY,
        constant_cache.outer_bytes in SM_CACHE,
        constant_cache.outer_latency_cycles in LATENCY,
    }
    let (code, constants) = (&gpu.instruction_cache, &gpu.constant_cache);
    let line = ("instruction_cache.line_bytes", code.line_bytes);
    at_most(("instruction_cache.instruction_bytes", code.instruction_bytes), line)?;
    at_most_times(("instruction_cache.l0_bytes", code.l0_bytes), MAX_LINES_IN_SM_CACHE, line)?;
    at_most_times(("instruction_cache.bytes", code.bytes), MAX_LINES_IN_SM_CACHE, line)?;
    let line = ("constant_cache.line_bytes", constants.line_bytes);
    at_most_times(("constant_cache.bytes", constants.bytes), MAX_LINES_IN_SM_CACHE, line)?;
    at_most_times(("constant_cache.outer_bytes", constants.outer_bytes), MAX_LINES_IN_SM_CACHE, line)
}

fn l1(gpu: &Gpu) -> Result<(), Violation> {
    each! { gpu, power_of_two,
        shared.banks in 4..=64,
        // These two keep a line to eight sectors, whose state the model holds in a byte.
        l1.line_bytes in 16..=128,
        l1.sector_bytes in 16..=128,
        l1.tag_banks in 1..=16,
    }
    each! { gpu, within,
        shared.latency_cycles in LATENCY,
        shared.atomic_cycles in EXTRA,
        shared.wavefront_cycles in 0..=64,
        asynchronous.bulk_copy_cycles in EXTRA,
        asynchronous.tensor_map_cycles in EXTRA,
        asynchronous.test_cycles in EXTRA,
        asynchronous.suspend_ns in 0..=10_000,
        l1.address_lanes in COUNT,
        l1.address_cycles in EXTRA,
        l1.operand_cycles in EXTRA,
        l1.bytes in SM_CACHE,
        l1.reserved_bytes in SM_CACHE,
        l1.ways in WAYS,
        l1.latency_cycles in LATENCY,
        l1.queue_instructions in 1..=1 << 10,
        l1.misses_in_flight in 1..=1 << 14,
    }
    let (line, sector) = (("l1.line_bytes", gpu.l1.line_bytes), ("l1.sector_bytes", gpu.l1.sector_bytes));
    at_most(sector, line)?;
    at_most_times(("l1.bytes", gpu.l1.bytes), MAX_LINES_IN_SM_CACHE, line)
}

fn l2(gpu: &Gpu) -> Result<(), Violation> {
    each! { gpu, within,
        interconnect.sm_read_bytes_per_cycle in RATE,
        interconnect.sm_write_bytes_per_cycle in RATE,
        interconnect.clusters in COUNT,
        interconnect.cluster_bytes_per_cycle in RATE,
        l2.clock_mhz in CLOCKS,
        l2.slices in 1..=1 << 12,
        l2.ways in WAYS,
        l2.slice_bytes_per_cycle in RATE,
        l2.slice_write_bytes_per_cycle in RATE,
        l2.dirty_percent in 1..=100,
        l2.latency_cycles in LATENCY,
        l2.partitions in 1..=8,
        l2.far_latency_cycles in EXTRA,
        l2.far_bytes_per_cycle in RATE,
        l2.atomic_latency_cycles in EXTRA,
        l2.integer_atomic_ps in EXTRA,
        l2.float_atomic_ps in EXTRA,
    }
    each!(gpu, power_of_two, l2.partition_stretch_bytes in STRETCH, l2.fetch_bytes in 16..=128);
    let line = ("l1.line_bytes", gpu.l1.line_bytes);
    at_most(line, ("l2.partition_stretch_bytes", gpu.l2.partition_stretch_bytes))?;
    at_most_times(("memory.l2_bytes", gpu.memory.l2_bytes), MAX_LINES_IN_L2, line)
}

fn dram(gpu: &Gpu) -> Result<(), Violation> {
    each!(gpu, power_of_two, dram.channel_stretch_bytes in STRETCH, dram.burst_bytes in 1..=1 << 12);
    each! { gpu, within,
        dram.channels in 1..=1 << 12,
        graphics.primitives_per_cycle in 1..=1 << 16,
        graphics.raster_pixels_per_cycle in 1..=1 << 16,
        graphics.blend_pixels_per_cycle in 1..=1 << 16,
        dram.latency_ns in EXTRA,
        dram.spread_percent in 0..=200,
        dram.refresh_interval_ns in LATENCY,
        dram.refresh_ns in EXTRA,
        dram.write_batch_bytes in 0..=1 << 24,
        dram.turnaround_ps in 0..=10_000_000,
    }
    at_most(("l1.line_bytes", gpu.l1.line_bytes), ("dram.channel_stretch_bytes", gpu.dram.channel_stretch_bytes))?;
    let (refresh, interval) = (gpu.dram.refresh_ns, gpu.dram.refresh_interval_ns);
    require(&["dram.refresh_ns", "dram.refresh_interval_ns"], refresh < interval, || {
        format!("`dram.refresh_ns` = {refresh} must be less than `dram.refresh_interval_ns` = {interval}")
    })
}

fn host(gpu: &Gpu) -> Result<(), Violation> {
    each!(gpu, power_of_two, link.page_bytes in 1 << 12..=1 << 30);
    each! { gpu, within,
        link.megabytes_per_second in RATE,
        link.pageable_megabytes_per_second in RATE,
        link.latency_ns in EXTRA,
        link.peer_megabytes_per_second in RATE,
        link.peer_latency_ns in EXTRA,
        link.copy_ns in EXTRA,
        link.fault_ns in EXTRA,
        // At 0, a host that polls would never see time advance.
        launch.host_call_ns in LATENCY,
        launch.gap_ns in EXTRA,
        registers.conflict_percent in 0..=100,
        launch.start_ns in EXTRA,
        launch.start_cycles in EXTRA,
        launch.graph_start_ns in EXTRA,
        launch.end_ns in EXTRA,
        launch.event_ns in EXTRA,
        launch.blocks_per_microsecond in 1..=1_000_000,
        launch.block_cycles in EXTRA,
        launch.warp_cycles in EXTRA,
    }
    Ok(())
}

pub fn at_most_times(
    (key, value): (&'static str, u32),
    times: u32,
    (unit_key, unit): (&'static str, u32),
) -> Result<(), Violation> {
    require(&[key, unit_key], u64::from(value) <= u64::from(times) * u64::from(unit), || {
        format!("`{key}` = {value} is more than {times} times `{unit_key}` = {unit}")
    })
}
