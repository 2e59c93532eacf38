//! The page's occupancy charts: occupancy as the block size, the registers or the shared memory changes alone.

use serde_json::{Value, json};
use softwarp_arch::{Demand, Gpu, Resource, Terms};

use super::rounded;
use crate::numbers::percent;
use crate::occupancy::steps;
use crate::{LaunchShape, capitalized};

/// `None` if the profile lacks the kernel's registers, shared memory or occupancy.
pub fn of(shape: &LaunchShape, gpu: &Gpu) -> Option<Value> {
    let Terms { block, thread, registers, shared, .. } = gpu.design().terms;
    let own_occupancy = rounded(shape.residency(gpu)?.theoretical_occupancy);
    let own = shape.demand(gpu)?;
    let curve = |title: String, unit: f64, value: u32, values: Vec<u32>, demand: &dyn Fn(u32) -> Demand| {
        let point = |value: u32| [f64::from(value) / unit, gpu.occupancy(demand(value)).occupancy].map(rounded);
        let points = Vec::from_iter(values.into_iter().map(point));
        json!({ "title": capitalized(&title), "own": [rounded(f64::from(value) / unit), own_occupancy], "points": points })
    };
    let staircase = |title: String, unit: f64, value: u32, most: u32, demand: &dyn Fn(u32) -> Demand| {
        let corners = steps(gpu, most, demand).into_iter().flat_map(|last| [last, most.min(last + 1)]);
        curve(title, unit, value, [0].into_iter().chain(corners).collect(), demand)
    };
    let with_threads = |threads| Demand { threads, ..own };
    let with_registers = |registers_per_thread| Demand { registers_per_thread, ..own };
    let with_shared = |shared_bytes| Demand { shared_bytes, ..own };
    let sizes = (1..=gpu.block.max_threads / shape.lanes(gpu)).map(|warps| warps * shape.lanes(gpu)).collect();
    let (most_registers, most_shared) = (gpu.block.max_registers_per_thread, gpu.block.max_shared_bytes_opt_in);
    let mut curves = [
        curve(format!("{thread}s per {block}"), 1.0, own.threads, sizes, &with_threads),
        staircase(format!("{registers} per {thread}"), 1.0, own.registers_per_thread, most_registers, &with_registers),
        staircase(format!("{shared} per {block}, KiB"), 1024.0, own.shared_bytes, most_shared, &with_shared),
    ];
    let varied = [&[Resource::Warps, Resource::Blocks][..], &[Resource::Registers], &[Resource::Shared]];
    let is_full = own_occupancy >= 1.0;
    for (curve, resources) in curves.iter_mut().zip(varied) {
        curve["is_limiter"] = (!is_full && resources.iter().any(|each| shape.limited_by.contains(each))).into();
    }
    let limiter = match is_full {
        true => "Theoretical occupancy is 100%, so nothing limits it.".to_owned(),
        false => {
            let resources = gpu.design().terms.resources(&shape.limited_by);
            format!("Theoretical occupancy is {}, limited by {resources}.", percent(own_occupancy))
        }
    };
    Some(json!({ "limiter": limiter, "curves": curves }))
}
