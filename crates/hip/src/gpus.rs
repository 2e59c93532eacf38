//! Finds an AMD GPU for the program's code, or says why the one that the user chose cannot run it.

use std::any::Any;
use std::collections::BTreeSet;

use softwarp_amdgpu::{Processor, Target};
use softwarp_arch::Gpu;
use softwarp_runtime::platform::{Error, Platform, Result};
use softwarp_runtime::process;
use softwarp_runtime::process::program;

use crate::image::DeviceCode;

const OVERRIDE: &str = "HSA_OVERRIDE_GFX_VERSION";

pub fn choose_gpu(platform: &Platform) -> Result<&'static Gpu> {
    let overridden = overridden()?;
    let images =
        || overridden.map_or_else(|| registered_targets(platform), |processor| vec![vec![processor.to_string()]]);
    let gpu = process::gpu(|| best_preset(&images()).map(|gpu| gpu.name))?;
    if let Some(target) = gpu.design().amd_target {
        if let Some(processor) = overridden.filter(|processor| generation(gpu) != Some(*processor)) {
            let name = &gpu.name;
            process::unsupported(format!(
                "{OVERRIDE} asks for {processor}, and {name} is {target}\n  unset the variable, or change --gpu"
            ));
            return Err(Error::NoDevice);
        }
        return Ok(gpu);
    }
    let images = registered_targets(platform);
    let found: BTreeSet<_> = images.iter().flatten().map(String::as_str).collect();
    let code = if found.is_empty() { String::new() } else { format!(" with code for {}", list(found)) };
    let advice = match best_preset(&images) {
        Some(best) if images.iter().all(|targets| fits(targets, &best)) => {
            format!("run it with --gpu {}, or with no GPU named", best.name)
        }
        _ => "rebuild it with --offload-arch set to one of those, and name no GPU".to_owned(),
    };
    process::unsupported(format!(
        "{} is a HIP program{code}, and {} runs only CUDA programs\n  softwarp supports {}: {advice}",
        program(),
        gpu.name,
        list(Processor::ALL.map(Processor::name)),
    ));
    Err(Error::NoDevice)
}

/// The processor that ROCm is told to take the GPU for, as in 10.3.0 for gfx1030.
fn overridden() -> Result<Option<Processor>> {
    let value = std::env::var_os(OVERRIDE).unwrap_or_default();
    let value = value.to_string_lossy();
    if value.trim().is_empty() {
        return Ok(None);
    }
    let numbers: Option<Vec<u32>> = value.trim().split('.').map(|number| number.parse().ok()).collect();
    if let Some(&[major, minor, stepping]) = numbers.as_deref()
        && let Some(target) = Target::parse(&format!("gfx{major}{minor:x}{stepping:x}"))
    {
        return Ok(Some(target.processor));
    }
    process::unsupported(format!(
        "{OVERRIDE} is {value:?}, which is none of {}\n  unset the variable, or write it as in 10.3.0 for gfx1030",
        list(Processor::ALL.map(Processor::name)),
    ));
    Err(Error::NoDevice)
}

/// The preferred preset that runs code for one of these targets.
pub fn preset_for(targets: &[String]) -> Option<Gpu> {
    presets().filter(|gpu| fits(targets, gpu)).max_by_key(preference)
}

pub fn default_preset() -> Option<Gpu> {
    best_preset(&[])
}

/// The preset that runs the most images, and the preferred one of those.
fn best_preset(images: &[Vec<String>]) -> Option<Gpu> {
    presets().max_by_key(|gpu| (images.iter().filter(|targets| fits(targets, gpu)).count(), preference(gpu)))
}

fn presets() -> impl Iterator<Item = Gpu> {
    Gpu::preset_names().filter_map(|name| Gpu::load(name).ok()).filter(|gpu| gpu.design().amd_target.is_some())
}

/// Processors without matrix cores come first: the most code runs on them, textures included. Then the newest does.
fn preference(gpu: &Gpu) -> Option<(bool, Processor)> {
    generation(gpu).map(|processor| (!processor.is_cdna() && !processor.is_rdna3(), processor))
}

fn generation(gpu: &Gpu) -> Option<Processor> {
    target_of(gpu).map(|target| target.processor)
}

pub fn target_of(gpu: &Gpu) -> Option<Target> {
    Target::parse(gpu.design().amd_target?)
}

fn fits(targets: &[String], gpu: &Gpu) -> bool {
    target_of(gpu).is_some_and(|gpu| targets.iter().filter_map(|id| Target::parse(id)).any(|code| code.runs_on(gpu)))
}

/// For each image.
fn registered_targets(platform: &Platform) -> Vec<Vec<String>> {
    let Ok(registry) = platform.registry() else { return Vec::new() };
    let images = registry.images.values().filter_map(|image| (&**image as &dyn Any).downcast_ref::<DeviceCode>());
    images.map(DeviceCode::targets).collect()
}

fn list<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    names.into_iter().collect::<Vec<_>>().join(", ")
}
