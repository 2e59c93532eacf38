//! Machine code that is not what a compiler made is refused, faults or runs, and never panics.

use std::time::Duration;

use crate::support::device_code;
use fastrand::Rng;
use softwarp::{Config, Device, Error, Launch, MemoryKind};
use softwarp_amdgpu::CodeObject;

/// A code object, with each kernel's name and the place of its code in the file.
fn workloads(target: &str) -> (Vec<u8>, Vec<(String, std::ops::Range<usize>)>) {
    let bytes = std::fs::read(device_code("workloads.hip", target, &["-O3"])).unwrap();
    let object = CodeObject::parse(&bytes).unwrap();
    let place = |code: &[u8]| {
        let start = code.as_ptr().addr() - bytes.as_ptr().addr();
        start..start + code.len()
    };
    let kernels = object.kernels.iter().map(|each| (each.code.name.clone(), place(object.code(&each.code).unwrap())));
    let kernels = kernels.collect();
    (bytes, kernels)
}

fn run(gpu: &str, image: &[u8], name: &str) -> Result<(), Error> {
    let device = Device::new(Config::new().gpu(gpu)?.timeout(Duration::from_millis(5)));
    let kernel = device.load_code_object(image)?.kernel(name)?;
    let (memory, count) = (device.allocate(1 << 16, MemoryKind::Device)?.to_le_bytes(), 8u32.to_le_bytes());
    let arguments: Vec<&[u8]> =
        kernel.parameter_sizes().iter().map(|bytes| if *bytes == 8 { &memory[..] } else { &count }).collect();
    device.default_stream().launch(&kernel, Launch::new([1, 1, 1], [96, 1, 1]), &arguments)?;
    device.default_stream().synchronize()
}

/// `ROUNDS=N` tries more.
#[test]
fn hipcc_damaged_instructions_never_panic() {
    let rounds = std::env::var("ROUNDS").map_or(400, |rounds| rounds.parse().unwrap());
    for (gpu, target) in [("mi50", "gfx906"), ("rx-6900-xt", "gfx1030")] {
        let (original, kernels) = workloads(target);
        let refused = (0..rounds).filter(|&seed| {
            let (mut rng, mut image) = (Rng::with_seed(seed), original.clone());
            let (name, code) = &kernels[rng.usize(..kernels.len())];
            for _ in 0..rng.usize(1..4) {
                image[rng.usize(code.clone())] ^= if rng.bool() { 1 << rng.u8(..8) } else { rng.u8(1..) };
            }
            match std::panic::catch_unwind(|| run(gpu, &image, name)) {
                Err(_) | Ok(Err(Error::Internal(_))) => panic!("seed {seed} on {gpu} panicked"),
                Ok(outcome) => matches!(outcome, Err(Error::Unsupported(_))),
            }
        });
        let refused = refused.count() as u64;
        assert!((rounds / 20..rounds * 3 / 4).contains(&refused), "{refused} of {rounds} refused");
    }
}

#[test]
fn hipcc_an_unknown_opcode_fails_its_kernel_alone() {
    const UNKNOWN_SOPP: u32 = 0xbfff_0000;
    let (mut image, kernels) = workloads("gfx906");
    let [(damaged, code), (sound, _)] =
        ["reduce", "saxpy"].map(|part| kernels.iter().find(|(name, _)| name.contains(part)).unwrap());
    image[code.start..][..4].copy_from_slice(&UNKNOWN_SOPP.to_le_bytes());
    let Err(Error::Unsupported(message)) = run("mi50", &image, damaged) else { panic!("it is not refused") };
    for part in ["gfx906", "gfx1030", "--offload-arch", damaged] {
        assert!(message.contains(part), "no `{part}` in {message}");
    }
    run("mi50", &image, sound).unwrap();
}
