//! `softwarp nvcc`: NVIDIA's compiler, made to keep PTX and to link our runtime.

pub mod cmake;
mod options;
mod targets;
pub mod words;

use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;

use softwarp_arch::Gpu;
use softwarp_report::channel::{SETTINGS_VARIABLE, Settings};

use crate::args::default_gpu;
use crate::cache::Cache;
use crate::error::{Error, IoContext, NO_SUCH_PROGRAM, Result, tell};
use crate::toolkit::{INSIDE_VARIABLE, Toolkit};
use options::NvccOptions;
pub use targets::{Architectures, OWN_ARCHITECTURE};

pub fn main(arguments: &[OsString]) -> Result<u8> {
    if env::var_os(INSIDE_VARIABLE).is_some() {
        let message = "the nvcc that softwarp called is softwarp again; set SOFTWARP_NVCC to NVIDIA's";
        return Err(Error::new(NO_SUCH_PROGRAM, message));
    }
    let toolkit = Toolkit::find(&Cache::open()?)?;
    let mut command = command(&toolkit, &simulated_gpu()?, arguments)?;
    cmake::present(&toolkit, arguments, &mut command);
    Err(command.exec()).cannot(format_args!("start {}", toolkit.compiler.path.display()))
}

/// Under `softwarp run`, that run's GPU.
fn simulated_gpu() -> Result<Gpu> {
    match env::var(SETTINGS_VARIABLE).ok().and_then(|json| serde_json::from_str::<Settings>(&json).ok()) {
        Some(settings) => Ok(settings.gpu),
        None => Ok(Gpu::load(default_gpu())?),
    }
}

/// The call to NVIDIA's nvcc that stands for `softwarp nvcc ARGUMENTS`.
pub fn command(toolkit: &Toolkit, gpu: &Gpu, arguments: &[OsString]) -> Result<Command> {
    let flags_in = |variable| {
        words::in_variable(env::var_os(variable).unwrap_or_default().as_encoded_bytes())
            .ok_or_else(|| options::unclosed_quote(variable))
    };
    let words = [flags_in("NVCC_PREPEND_FLAGS")?, arguments.to_vec(), flags_in("NVCC_APPEND_FLAGS")?].concat();
    let options = NvccOptions::parse(words)?;

    let (major, minor) = gpu.compute_capability;
    let architectures = Architectures { known: &toolkit.compiler.architectures, simulated: 10 * major + minor };
    let rewritten = options.targets.rewrite(&architectures, options.embeds_code());
    if !rewritten.dropped.is_empty() && !options.has_any(&["-w", "--disable-warnings", "-Wno-deprecated-gpu-targets"]) {
        let dropped: Vec<_> = rewritten.dropped.iter().map(|number| format!("sm_{number}")).collect();
        let (dropped, oldest) = (dropped.join(", "), architectures.known[0]);
        tell(format_args!("note: this nvcc no longer builds for {dropped}; building for sm_{oldest} instead"));
    }

    // Our folder comes first, before any -L that leads to NVIDIA's runtime. nvcc splits at commas outside quotes.
    let libraries = format!("\"{}\"", toolkit.library_folder().display());
    let mut command = toolkit.compiler.command();
    command.args(["-L", &libraries, &format!("-Xlinker=-rpath,{libraries}")]);
    for folder in toolkit.compiler.other_include_folders() {
        command.args(["-isystem", &format!("\"{}\"", folder.display())]);
    }
    command.arg(if options.links_runtime { "-cudart=shared" } else { "-cudart=none" });
    if options.has_any(&["-cubin", "--cubin"]) && !options.has_any(&["-G", "--device-debug"]) {
        // Only then does a cubin keep its PTX.
        command.arg("-lineinfo");
    }
    command.args(rewritten.flags).args(options.rest);
    Ok(command)
}
