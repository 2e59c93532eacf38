//! A kernel's theoretical occupancy in words, and what would change it.

use std::fmt::Write;

use softwarp_arch::{Demand, Gpu, Occupancy, Terms};

use crate::{Nouns, capitalized};

const BAR_WIDTH: f64 = 20.0;
/// GCN's 102, with VCC, FLAT_SCRATCH and XNACK_MASK.
const MAX_SCALAR_REGISTERS: u32 = 108;

/// The text of `softwarp occupancy`.
pub fn report(gpu: &Gpu, demand: Demand) -> String {
    summary(gpu, demand) + &alternatives(gpu, demand)
}

fn summary(gpu: &Gpu, demand: Demand) -> String {
    let Occupancy { blocks_per_sm, warps_per_sm, occupancy, limited_by, carveout_bytes } = gpu.occupancy(demand);
    let terms @ Terms { article, sm, block, warp, .. } = gpu.design().terms;
    let limiters = terms.resources(&limited_by);
    let mut text = match blocks_per_sm {
        0 => format!("On {}, this {block} cannot launch: it is limited by {limiters}.\n", gpu.name),
        _ => format!(
            "On {}, occupancy is {:.1}%, limited by {limiters}: {article} {sm} holds {blocks_per_sm} of these {block}s, and {warps_per_sm} of its {} {warp}s.\n",
            gpu.name,
            100.0 * occupancy,
            gpu.sm.max_warps
        ),
    };
    if blocks_per_sm > 0 && Nouns::of(gpu).is_amd {
        let (waves, lanes) = (f64::from(warps_per_sm) / f64::from(gpu.sm.sub_cores), gpu.wave_size(demand));
        _ = writeln!(text, "That is {waves} waves of {lanes} per SIMD.");
    } else if blocks_per_sm > 0 && gpu.design().memory.carves_out_l1 {
        _ = writeln!(text, "Its shared memory is set to {carveout_bytes} of {} bytes.", gpu.sm.shared_bytes);
    }
    _ = writeln!(text, "\n{}s that fit, by", capitalized(block));
    for (resource, limit) in gpu.block_limits(demand) {
        let limit = limit.map_or("any".to_owned(), |limit| limit.to_string());
        _ = writeln!(text, "  {:<15}{limit:>5}", terms.resources(&[resource]));
    }
    text
}

/// Occupancy as each part of the demand changes alone.
fn alternatives(gpu: &Gpu, demand: Demand) -> String {
    let Terms { block, thread, registers, shared, .. } = gpu.design().terms;
    let sizes =
        [32, 64, 96, 128, 192, 256, 384, 512, 768, 1024].into_iter().filter(|size| *size <= gpu.block.max_threads);
    let with_threads = |threads| Demand { threads, ..demand };
    let with_registers = |registers_per_thread| Demand { registers_per_thread, ..demand };
    let with_scalars = |scalar_registers| Demand { scalar_registers, ..demand };
    let with_shared = |shared_bytes| Demand { shared_bytes, ..demand };
    let title = format!("{}s per {block}", capitalized(thread));
    let mut text = table(gpu, &title, sizes.collect(), demand.threads, with_threads);
    let title = format!("{} per {thread}, up to", capitalized(registers));
    let counts = steps(gpu, gpu.block.max_registers_per_thread, with_registers);
    text += &table(gpu, &title, counts, demand.registers_per_thread, with_registers);
    if gpu.design().scalar_registers > 0 {
        let counts = steps(gpu, MAX_SCALAR_REGISTERS, with_scalars);
        text += &table(gpu, "SGPRs per wave, up to", counts, demand.scalar_registers, with_scalars);
    }
    if demand.barriers > 0 && gpu.design().barriers.is_some() {
        let with_barriers = |barriers| Demand { barriers, ..demand };
        let counts = steps(gpu, Demand::MAX_BARRIERS, with_barriers);
        text += &table(gpu, "Named barriers, up to", counts, demand.barriers, with_barriers);
    }
    let sizes = steps(gpu, gpu.block.max_shared_bytes_opt_in, with_shared);
    text + &table(gpu, &format!("Bytes of {shared}, up to"), sizes, demand.shared_bytes, with_shared)
}

/// The largest value that gives each number of blocks. More of a resource never fits more blocks.
pub(crate) fn steps(gpu: &Gpu, most: u32, demand: impl Fn(u32) -> Demand) -> Vec<u32> {
    let blocks = |value| gpu.occupancy(demand(value)).blocks_per_sm;
    let last_alike = |first: u32| {
        let alike = |value: &u32| *value <= most && blocks(*value) == blocks(first);
        (0..=most.max(1).ilog2()).rev().fold(first, |last, bit| Some(last + (1 << bit)).filter(alike).unwrap_or(last))
    };
    std::iter::successors(Some(last_alike(0)), |last| (*last < most).then(|| last_alike(last + 1))).collect()
}

fn table(gpu: &Gpu, title: &str, mut values: Vec<u32>, own: u32, demand: impl Fn(u32) -> Demand) -> String {
    values.push(own);
    values.sort_unstable();
    values.dedup();
    let mut text = format!("\n{title}\n");
    for value in values {
        let (occupancy, marker) = (gpu.occupancy(demand(value)).occupancy, if value == own { '>' } else { ' ' });
        let row = format!(
            "{marker} {value:>7} {:>6.1}% {}",
            100.0 * occupancy,
            "#".repeat((BAR_WIDTH * occupancy).round() as usize)
        );
        _ = writeln!(text, "{}", row.trim_end());
    }
    text
}
