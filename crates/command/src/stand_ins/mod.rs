//! NVIDIA's tools that scripts call, and that softwarp answers in their place.

mod arguments;
mod ncu;
mod nsys;
mod record_file;
mod sanitizer;

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;
use std::process::Command;

use softwarp_arch::Gpu;
use softwarp_report::channel::Settings;

use crate::args::ModeOptions;
use crate::cache::Cache;
use crate::cache::tree::{self, Content, Tree, quoted};
use crate::error::{IoContext, Result, tell};
use crate::execution::{Execution, enclosing};
use crate::libraries::{current, join};
use crate::toolkit::DEFAULT_PATH;

type Main = fn(&[OsString]) -> Result<u8>;

const TOOLS: [(&str, Main); 4] =
    [("nvidia-smi", nvidia_smi), (ncu::NAME, ncu::main), (nsys::NAME, nsys::main), (sanitizer::NAME, sanitizer::main)];

pub fn find(name: &OsStr) -> Option<Main> {
    TOOLS.into_iter().find(|(own, _)| name == *own).map(|(_, main)| main)
}

/// A script for each, in `bin`, which runs that `softwarp`.
pub fn scripts(softwarp: &Path) -> io::Result<Tree> {
    let softwarp = quoted(softwarp)?;
    let script = |name: &str| Content::script(&[b"exec ", &softwarp[..], b" ", name.as_bytes()].concat());
    Ok(Tree::from(TOOLS.map(|(name, _)| (Path::new("bin").join(name), script(name)))))
}

/// Puts them first on the PATH of `command`, whether or not there is a toolkit.
pub fn offer_to(command: &mut Command, cache: &Cache) -> Result<()> {
    let softwarp = std::env::current_exe().cannot("find softwarp itself")?;
    let folder = cache.entry("tools", (TOOLS.map(|(name, _)| name), &softwarp));
    tree::ensure(&folder, || scripts(&softwarp)).cannot_write(&folder)?;
    let former = current(command, "PATH").unwrap_or_else(|| DEFAULT_PATH.into());
    command.env("PATH", join([folder.join("bin").into(), former].into_iter()));
    Ok(())
}

/// The library answers, as it does for NVML.
fn nvidia_smi(arguments: &[OsString]) -> Result<u8> {
    let arguments = serde_json::json!(Vec::from_iter(arguments.iter().map(|word| word.to_string_lossy())));
    Cache::open()?.libraries.call(c"softwarp_nvidia_smi", &arguments.to_string())
}

/// The GPU and the limits that a tool's program gets: those of the enclosing command, if there is one.
struct Setting {
    options: ModeOptions,
    outer: Option<Settings>,
}

impl Setting {
    fn find() -> Result<Self> {
        let outer = enclosing::settings()?;
        Ok(Self { options: ModeOptions::inherited(outer.as_ref()), outer })
    }

    fn execution(&self) -> Result<Execution<'_>> {
        Ok(Execution::prepare(&self.options)?.within(self.outer.as_ref()))
    }
}

fn own_up(tool: &str, gpu: &Gpu, is_timed: bool) {
    let accuracy = if is_timed { format!("\n  {}", gpu.validation) } else { String::new() };
    tell_of_stand_in(tool, format_args!("the program ran on a simulated {}{accuracy}", gpu.name));
}

fn own_up_to_stored(tool: &str, gpu: &str) {
    tell_of_stand_in(tool, format_args!("these results are of a simulated {gpu}"));
}

/// On standard error, since scripts parse the rest.
fn tell_of_stand_in(tool: &str, source: std::fmt::Arguments) {
    tell(format_args!("note: this {tool} is a stand-in, not NVIDIA's: {source}"));
}
