//! What the page shows of any launch.

use serde_json::{Value, json};
use softwarp_arch::{Demand, Gpu, Terms};

use super::{memory, roofline};
use crate::diagnosis::Bottleneck;
use crate::occupancy::steps;
use crate::terminal::{Measure, chevrons, measures};
use crate::{Nouns, Shape, Totals, capitalized};

/// To four figures.
pub fn rounded(value: f64) -> f64 {
    format!("{value:.3e}").parse().unwrap_or(value)
}

pub fn of(totals: &Totals, causes: &[Bottleneck], gpu: &Gpu, curves: usize) -> Value {
    let cause = |Bottleneck { cause, share, text, advice, location }: &Bottleneck| json!({ "label": cause.label(Nouns::of(gpu)), "share": share, "text": text, "advice": advice, "location": location });
    let measure = |Measure { label, share, text }| json!({ "label": label, "share": share.map(rounded), "text": text });
    json!({
        "shape": chevrons(&totals.shape),
        "bottlenecks": Vec::from_iter(causes.iter().map(cause)),
        "measures": Vec::from_iter(measures(totals, gpu).into_iter().map(measure)),
        "roofline": roofline::of(totals, gpu),
        "levels": memory::levels(totals, gpu),
        "sides": memory::sides(totals, gpu),
        "curves": curves,
    })
}

/// Occupancy as each part of the demand changes alone.
pub fn curves(shape: &Shape, gpu: &Gpu) -> Value {
    let Terms { block, thread, registers, shared, .. } = gpu.terms();
    let own = Demand {
        threads: shape.threads(),
        registers_per_thread: shape.registers,
        shared_bytes: shape.shared_bytes,
        barriers: shape.barriers,
        scalar_registers: shape.scalar_registers,
        wave_size: shape.wave_size.filter(|_| shape.is_amd_code()),
        ..Demand::default()
    };
    let curve = |title: String, unit: f64, value: u32, values: Vec<u32>, demand: &dyn Fn(u32) -> Demand| {
        let point = |value: u32| [f64::from(value) / unit, gpu.occupancy(demand(value)).occupancy].map(rounded);
        json!({ "title": capitalized(&title), "own": [rounded(f64::from(value) / unit), rounded(shape.theoretical_occupancy)], "points": Vec::from_iter(values.into_iter().map(point)) })
    };
    let stairs = |most: u32, demand: &dyn Fn(u32) -> Demand| {
        [0].into_iter()
            .chain(steps(gpu, most, demand).into_iter().flat_map(|last| [last, most.min(last + 1)]))
            .collect()
    };
    let (with_registers, with_shared) =
        (|registers_per_thread| Demand { registers_per_thread, ..own }, |shared_bytes| Demand { shared_bytes, ..own });
    let sizes = (1..=gpu.block.max_threads / shape.lanes(gpu)).map(|warps| warps * shape.lanes(gpu)).collect();
    json!([
        curve(format!("{thread}s in a {block}"), 1.0, own.threads, sizes, &|threads| Demand { threads, ..own }),
        curve(
            format!("{registers} for a {thread}"),
            1.0,
            shape.registers,
            stairs(gpu.block.max_registers_per_thread, &with_registers),
            &with_registers
        ),
        curve(
            format!("{shared} for a {block}, KiB"),
            1024.0,
            shape.shared_bytes,
            stairs(gpu.block.max_shared_bytes_opt_in, &with_shared),
            &with_shared
        ),
    ])
}
