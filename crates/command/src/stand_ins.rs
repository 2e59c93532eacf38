//! NVIDIA's tools that scripts call, and that softwarp answers in their place.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::Command;

use crate::cache::Cache;
use crate::cache::tree::{self, Content, Tree, quoted};
use crate::error::{IoContext, Result};
use crate::libraries::{current, join};
use crate::toolkit::DEFAULT_PATH;

pub const NVIDIA_SMI: &str = "nvidia-smi";

/// A script for each, in `bin`, which runs that `softwarp`.
pub fn scripts(softwarp: &Path) -> io::Result<Tree> {
    let command = [b"exec ", &quoted(softwarp)?[..], b" ", NVIDIA_SMI.as_bytes()].concat();
    Ok(Tree::from([(Path::new("bin").join(NVIDIA_SMI), Content::script(&command))]))
}

/// Puts them first on the PATH of `command`, whether or not there is a toolkit.
pub fn offer_to(command: &mut Command, cache: &Cache) -> Result<()> {
    let softwarp = std::env::current_exe().cannot("find softwarp itself")?;
    let folder = cache.entry("tools", (NVIDIA_SMI, &softwarp));
    tree::ensure(&folder, || scripts(&softwarp)).cannot_write(&folder)?;
    let former = current(command, "PATH").unwrap_or_else(|| DEFAULT_PATH.into());
    command.env("PATH", join([folder.join("bin").into(), former].into_iter()));
    Ok(())
}

/// The library answers, as it does for NVML.
pub fn nvidia_smi(arguments: &[OsString]) -> Result<u8> {
    let arguments = serde_json::json!(Vec::from_iter(arguments.iter().map(|word| word.to_string_lossy())));
    Cache::open()?.libraries.call(c"softwarp_nvidia_smi", &arguments.to_string())
}
