//! Seconds for kernels from Triton, CUTLASS and CUB, on one thread.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::cost::Cost;
use crate::{Bench, Mode, median, output_of, programs};

/// `tools` is the folder that `scripts/bench` has installed Triton and CUTLASS in.
pub fn table(bench: &Bench, modes: &[Mode], tools: &Path) -> Result<()> {
    let (folder, clients) = (tempfile::tempdir()?, programs().join("clients"));
    let build = |name: &str, flags: &[&str]| -> Result<OsString> {
        let (mut nvcc, program) = (Command::new(&bench.softwarp), folder.path().join(name));
        nvcc.args(["nvcc", "-O2", "--expt-relaxed-constexpr"]).args(flags).arg(clients.join(name).with_extension("cu"));
        nvcc.arg("-I").arg(tools.join("cutlass/cutlass_library/source/include")).arg("-o").arg(&program);
        output_of(&mut nvcc).map(|_| program.into())
    };
    let triton = [tools.join("python/bin/python").into(), clients.join("triton_kernels.py").into()];
    let kernels = [
        ("Triton causal attention, 12 heads of 1024 tokens by 64", [&triton[..], &["gpt2_attention".into()]].concat()),
        (
            "CUTLASS GEMM for Hopper, fp16, 2048 cubed",
            vec![build("cutlass_gemm", &["-arch=compute_90a", "-DHOPPER"])?, "2048".into()],
        ),
        ("CUB radix sort, 4 million 32-bit keys", vec![build("cub_sort", &["-arch=compute_90"])?, "4000000".into()]),
    ];

    let headings = String::from_iter(modes.iter().map(|mode| format!(" `{}` |", mode.name())));
    println!("\n| Seconds | Warp instructions |{headings}");
    println!("|---|---:|{}", "---:|".repeat(modes.len()));
    for (name, words) in kernels {
        print!("| {name} | {:.1} M |", Cost::of(bench, Mode::Run, &words)?.instructions / 1e6);
        for &mode in modes {
            let seconds = |_| Ok(Cost::of(bench, mode, &words)?.kernel_seconds);
            print!(" {:.2} |", median((0..bench.repeats).map(seconds).collect::<Result<_>>()?));
        }
        println!();
    }
    Ok(())
}
