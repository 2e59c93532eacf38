//! `softwarp gpus`, and the GPU that a command line describes.

use std::path::Path;

use softwarp_arch::{Family, Gpu};

use crate::args::GpuChanges;
use crate::error::{Error, Result, USAGE, print};

pub fn main(gpu: Option<&Path>, changes: &GpuChanges) -> Result<u8> {
    match gpu {
        Some(gpu) => print(describe(gpu, changes)?.to_toml())?,
        None if changes.set.is_empty() && changes.clock.is_none() => print(table()?)?,
        None => return Err(Error::new(USAGE, "--set and --clock need a GPU to change: softwarp gpus h100 --set ...")),
    }
    Ok(0)
}

pub fn describe(gpu: &Path, changes: &GpuChanges) -> Result<Gpu> {
    Ok(softwarp_report::channel::describe(gpu, &changes.list())?)
}

fn table() -> Result<String> {
    let row = |[name, capability, sms, clock, memory, product]: [&str; 6]| {
        format!("{name:<12} {capability:>7} {sms:>4} {clock:>5} {memory:>5}  {product}\n")
    };
    let mut table = row(["NAME", "CC", "SMS", "MHZ", "GIB", "PRODUCT"]);
    for name in Gpu::preset_names() {
        let gpu = Gpu::load(name)?;
        let Gpu { product, compute_capability: (major, minor), sm, memory, .. } = &gpu;
        let processor = gpu.design().amd_target.and_then(|target| target.split(':').next());
        let capability = processor.map_or_else(|| format!("{major}.{minor}"), str::to_owned);
        let gib = format!("{:.1}", memory.bytes as f64 / f64::from(1 << 30));
        let product = if matches!(gpu.family(), Family::Historical(_)) {
            &format!("{product}, running today's PTX")
        } else {
            product
        };
        table += &row([name, &capability, &sm.count.to_string(), &sm.clock_mhz.to_string(), &gib, product]);
    }
    Ok(table)
}
