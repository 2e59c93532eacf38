//! The decoder against `llvm-objdump`, on every instruction that hipcc makes of real kernels.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use crate::support::{Listed, device_code, disassemble, disassemble_with_llvm_22, expect_none};
use softwarp_amdgpu::{CodeObject, Processor, WaveSize};

const WORKLOADS: &[&str] =
    &["bfs", "histogram", "mandelbrot", "nbody", "reduce", "saxpy", "sgemm_tiled", "softmax", "stencil"];
const VARIETY: &[&str] = &["libm", "integers", "atomics", "shuffles", "half_precision", "calls", "scratch", "prints"];

/// Gives the mnemonics seen. Each of `names` must be part of a kernel's.
fn compare(source: &str, names: &[&str], processor: Processor, flags: &[&str]) -> BTreeSet<&'static str> {
    compare_file(&device_code(source, processor.name(), flags), names, disassemble)
}

type Disassembler = fn(&Path, Processor, WaveSize) -> BTreeMap<u64, Listed>;

fn compare_file(path: &Path, names: &[&str], disassemble: Disassembler) -> BTreeSet<&'static str> {
    let (bytes, source) = (fs::read(path).unwrap(), path.display());
    let object = CodeObject::parse(&bytes).unwrap();
    let processor = object.target.processor;
    for name in names {
        assert!(object.kernels.iter().any(|kernel| kernel.code.name.contains(name)), "{source} has no {name}");
    }
    let first = &object.kernels[0];
    let mut listing = disassemble(path, processor, first.descriptor.wave);

    let (mut complaints, mut mnemonics, mut count) = (Vec::new(), BTreeSet::new(), 0);
    for function in object.kernels.iter().map(|kernel| &kernel.code).chain(&object.functions) {
        for ours in first.decoder.decode_all(object.code(function).unwrap(), function.address) {
            let ours = ours.unwrap_or_else(|error| panic!("{error}"));
            let theirs = listing.remove(&ours.address).map(|listed| listed.text);
            if theirs != Some(ours.to_string()) {
                complaints.push(format!("{:#x}: `{ours}`, not {theirs:?}", ours.address));
            }
            mnemonics.insert(ours.mnemonic());
            count += 1;
        }
    }
    let missed =
        listing.iter().filter(|(_, listed)| listed.words != [0] && !["s_nop 0", "s_code_end"].contains(&&*listed.text));
    complaints.extend(missed.map(|(address, listed)| format!("{address:#x}: `{}` is in no function", listed.text)));
    println!("{source}, {processor}: {count} instructions");
    assert!(count > 0, "{source} has no instructions");
    expect_none(&complaints);
    mnemonics
}

fn compare_all(processor: Processor, flags: &[&str]) {
    compare("workloads.hip", WORKLOADS, processor, flags);
    let seen = compare("variety.hip", VARIETY, processor, flags);
    let (swap, store) = match processor {
        Processor::Gfx942 => ("atomic_cmpswap_x2", "store_dword"),
        Processor::Gfx1100 => ("atomic_cmpswap_b64", "store_b32"),
        _ => ("atomic_cmpswap", "buffer_store_dword"),
    };
    for expected in ["v_fma_f64", "v_pk_fma_f16", "ds_bpermute_b32", swap, "s_swappc_b64", store] {
        assert!(seen.contains(expected), "variety.hip no longer yields {expected}: {seen:?}");
    }
    if matches!(processor, Processor::Gfx942 | Processor::Gfx1100) {
        let seen = compare("matrix_cores.hip", &["gemm"], processor, flags);
        assert!(seen.iter().any(|name| name.contains("ma_f32_16x16x16_f16")), "{seen:?}");
    }
}

#[test]
#[ignore = "scripts/test-clients runs it"]
fn tritons_kernels() {
    let folders = fs::read_dir(Path::new(env!("CARGO_TARGET_TMPDIR")).join("triton-for-amd")).unwrap();
    let files =
        folders.flat_map(|folder| fs::read_dir(folder.unwrap().path()).unwrap()).map(|file| file.unwrap().path());
    let objects = files.filter(|path| path.extension().is_some_and(|it| it == "hsaco"));
    let seen: BTreeSet<_> = objects.flat_map(|path| compare_file(&path, &[], disassemble_with_llvm_22)).collect();
    assert!(seen.contains("v_mfma_f32_32x32x8_f16") && seen.contains("v_wmma_f32_16x16x16_f16"), "{seen:?}");
}

macro_rules! builds {
    ($($name:ident: $processor:ident $($flag:literal)*;)*) => {$(
        #[test]
        fn $name() {
            compare_all(Processor::$processor, &[$($flag),*]);
        }
    )*};
}

builds! {
    hipcc_gfx900_unoptimised: Gfx900 "-O0";
    hipcc_gfx900_optimised: Gfx900 "-O3";
    hipcc_gfx906_unoptimised: Gfx906 "-O0";
    hipcc_gfx906_optimised: Gfx906 "-O3";
    hipcc_gfx1010_unoptimised: Gfx1010 "-O0";
    hipcc_gfx1010_optimised: Gfx1010 "-O3";
    hipcc_gfx1030_unoptimised: Gfx1030 "-O0";
    hipcc_gfx1030_optimised: Gfx1030 "-O3";
    hipcc_rocm6_gfx90a_optimised: Gfx90a "-O3";
    hipcc_rocm6_gfx942_optimised: Gfx942 "-O3";
    hipcc_rocm6_gfx1100_optimised: Gfx1100 "-O3";
    // HIP's headers refuse a wave of 64 on RDNA, unless they are told that it is 32.
    hipcc_gfx1030_wave64_version5: Gfx1030 "-O3" "-mwavefrontsize64"
        "-D__AMDGCN_WAVEFRONT_SIZE=32" "-mcode-object-version=5";
}
