//! HIP programs. Each build is shared by many tests, since hipcc is slow.

mod choice;
mod cuda_cases;
mod generated;
mod kernels;
mod library;
mod semantics;
mod sources;

use std::process::Command;

use crate::support::{Build, Compiler, under};

const CANNOT_RUN: i32 = 125;

/// One of each wave size.
const TWO_TARGETS: [&str; 2] = ["--offload-arch=gfx906", "--offload-arch=gfx1030"];
const TWO_GPUS: [&str; 2] = ["mi50", "rx-6900-xt"];

const RECENT_GPUS: [&str; 3] = ["mi250x", "mi300x", "rx-7900-xtx"];

fn for_recent_gpus(source: &str) -> Build {
    let targets = ["--offload-arch=gfx90a", "--offload-arch=gfx942", "--offload-arch=gfx1100"];
    Build::new(source).compiler(Compiler::Rocm6).flags(&targets)
}

fn hipcc(source: &str) -> Build {
    Build::new(format!("hip/{source}")).compiler(Compiler::Hipcc)
}

/// The runtime's cases, for `libamdhip64.so.5` and in code object 4.
fn version_5() -> Build {
    hipcc("runtime.hip").flags(&["-DLIBRARY=5", "-gline-tables-only", "-pthread"]).flags(&TWO_TARGETS)
}

/// The same for `libamdhip64.so.6`, in a compressed bundle of code object 5 for gfx1010 alone.
fn version_6() -> Build {
    let flags = ["-DLIBRARY=6", "-gline-tables-only", "--offload-arch=gfx1010", "--offload-compress"];
    Build::new("hip/runtime.hip").compiler(Compiler::Rocm6).flags(&flags)
}

/// `softwarp MODE OPTIONS PROGRAM NAME`.
fn case(mode: &str, options: &[&str], build: &Build, name: &str) -> Command {
    let mut command = under(mode, options, build.program());
    if name.contains("module") || name.contains("damaged") {
        let module = hipcc("runtime_module.hip").flags(&["--genco", "--offload-arch=gfx1010"]).flags(&TWO_TARGETS);
        command.env("MODULE", module.program());
    }
    command.arg(name);
    command
}
