//! What `softwarp doctor` asks of the front ends: whether the device code in a program or library would load.

use std::collections::BTreeSet;

use object::{Object, ObjectSection};
use softwarp_amdgpu::bundle;
use softwarp_report::examination::{Examination, Request};
use softwarp_runtime::device::{Config, Device, DeviceError, Module};

const FATBIN_ALIGNMENT: usize = 8;
const BUNDLE_ALIGNMENT: usize = 4096;
/// Of any GPU, and newer.
const MAJOR_CAPABILITIES: std::ops::RangeInclusive<u32> = 3..=15;

pub fn examine(request: Request) -> Examination {
    let mut found = Examination { gpu: request.gpu.name.clone(), ..Examination::default() };
    if let Err(problem) = read(request, &mut found) {
        found.problems.insert(problem);
    }
    found
}

fn read(Request { file, mut gpu, may_choose_gpu }: Request, found: &mut Examination) -> Result<(), String> {
    let refusal = softwarp_cuda::refusal(&[file.display().to_string()]);
    let bytes = std::fs::read(&file).map_err(|error| refusal.clone().unwrap_or(format!("cannot read it: {error}")))?;
    let elf = object::File::parse(&*bytes).map_err(|error| format!("it is damaged: {error}"))?;
    if let Some(why) = refusal {
        let exports = elf.exports().unwrap_or_default();
        found.closed =
            Some((why, exports.iter().map(|export| String::from_utf8_lossy(export.name()).into_owned()).collect()));
        return Ok(());
    }
    let imports = elf.imports().unwrap_or_default();
    found.imports = imports.iter().map(|import| String::from_utf8_lossy(import.name()).into_owned()).collect();
    let has = |text: &[u8]| bytes.windows(text.len()).any(|window| window == text);
    // Only NVIDIA's runtime has both the names of its errors and that of the driver.
    if has(b"cudaErrorMissingConfiguration\0") && has(b"libcuda.so.1\0") {
        found.problems.insert(
            "it has NVIDIA's static CUDA runtime linked into it, which is nvcc's default\n  \
             build it again with `nvcc -cudart shared` or `softwarp nvcc`, or under `softwarp run make`"
                .to_owned(),
        );
    }
    let section = |name| elf.section_by_name(name).and_then(|section| section.data().ok()).unwrap_or_default();
    let names = section(".dynstr").split(|byte| *byte == 0).map(String::from_utf8_lossy);
    found.needed = names.filter(|name| name.starts_with("lib") && name.contains(".so")).map(String::from).collect();
    let fatbins = |name| {
        images(section(name), FATBIN_ALIGNMENT, |rest| {
            softwarp_runtime::device::fatbin_length(rest.first_chunk()?).ok()
        })
    };
    let bundles =
        images(section(".hip_fatbin"), BUNDLE_ALIGNMENT, |rest| bundle::length(|count| rest.get(..count)).ok());

    let targets = bundles.first().and_then(|image| bundle::targets(image).ok()).filter(|_| may_choose_gpu);
    if let Some(suited) =
        targets.and_then(|targets| softwarp_hip::preset_for(&targets).or(softwarp_hip::default_preset()))
    {
        (found.gpu, gpu) = (suited.name.clone(), suited);
    }
    let device = Device::new(Config::new(gpu));
    let parts = fatbins("__nv_relfatbin");
    if !parts.is_empty() {
        note(device.load_images(&parts, &Default::default()), found);
    }
    for image in fatbins(".nv_fatbin") {
        match device.load_fatbin(image) {
            // The device linker leaves one with no PTX: of those parts, or with no kernel at all.
            Err(DeviceError::NoPtx(_)) if !parts.is_empty() || lacks_kernels(image) => {}
            loaded => note(loaded, found),
        }
    }
    bundles.into_iter().for_each(|image| note(device.load_code_object(image), found));
    Ok(())
}

/// A linker puts each file's image after the last, with padding between.
fn images(section: &[u8], alignment: usize, length: impl Fn(&[u8]) -> Option<usize>) -> Vec<&[u8]> {
    let (mut images, mut at) = (Vec::new(), 0);
    while let Some(rest) = section.get(at..).filter(|rest| !rest.is_empty()) {
        let image = length(rest).map(|length| &rest[..length.min(rest.len())]);
        images.extend(image);
        at += image.map_or(1, <[u8]>::len).max(1).next_multiple_of(alignment);
    }
    images
}

fn lacks_kernels(fatbin: &[u8]) -> bool {
    let is_machine_code =
        matches!(softwarp_ptx::fatbin::extract_ptx(fatbin, (99, 9)), Err(softwarp_ptx::fatbin::Error::NoPtx { .. }));
    is_machine_code
        && MAJOR_CAPABILITIES
            .into_iter()
            .all(|major| softwarp_ptx::fatbin::register_counts(fatbin, (major, 9)).is_empty())
}

fn note(loaded: softwarp_runtime::device::Result<Module>, found: &mut Examination) {
    let Ok(module) = loaded.map_err(|error| found.problems.insert(error.to_string())) else { return };
    for name in BTreeSet::from_iter(module.kernel_names()) {
        match module.kernel(&name).map(|kernel| kernel.refusal()) {
            Ok(None) => found.kernels += 1,
            Ok(Some(why)) => _ = found.problems.insert(format!("kernel `{name}`: {why}")),
            Err(error) => _ = found.problems.insert(format!("kernel `{name}`: {error}")),
        }
    }
}
