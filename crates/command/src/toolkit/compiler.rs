//! What one nvcc is and can do. It is asked once, and its answers are cached.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};

use crate::cache::{self, Cache};
use crate::error::NO_SUCH_PROGRAM;
use crate::stamp::Stamp;

/// Set for whatever we start as NVIDIA's nvcc. If that is a link or a script that leads back to us, we refuse.
pub const INSIDE_VARIABLE: &str = "SOFTWARP_INSIDE_NVCC";

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct Compiler {
    pub path: PathBuf,
    /// The real program, where `path` is a script around it.
    pub binary: Stamp,
    pub major: u32,
    /// In rising order, with 90 for `compute_90`. Never empty.
    pub architectures: Vec<u32>,
    pub include_folder: PathBuf,
    pub library_folders: Vec<PathBuf>,
    pub nvvm_folder: Option<PathBuf>,
}

impl Compiler {
    /// The error completes the sentence "It ...".
    pub fn at(cache: &Cache, path: &Path) -> Result<Self, String> {
        // nvcc looks for its other parts beside the path that it was called by.
        let resolved = fs::canonicalize(path).ok().filter(|target| target.ends_with("nvcc"));
        let path = resolved.or_else(|| std::path::absolute(path).ok()).unwrap_or_default();
        let entry = cache.entry("compilers", (env!("CARGO_PKG_VERSION"), Stamp::of(&path).ok_or("does not exist")?));
        if let Some(known) = cache::load::<Self>(&entry).filter(|known| known.binary.is_current()) {
            return Ok(known);
        }
        let compiler = Self::ask(path)?;
        // Without the entry it is asked again next time.
        let _ = cache::store(&entry, &compiler);
        Ok(compiler)
    }

    /// nvcc, and the programs of its toolkit that it calls.
    pub fn programs(&self) -> Vec<PathBuf> {
        let beside = ["nvcc", "nvcc.profile", "cudafe++", "fatbinary", "nvlink", "ptxas"];
        let beside = beside.map(|name| self.binary.path.with_file_name(name));
        let nvvm = ["bin/cicc", "libdevice/libdevice.10.bc"].map(|name| Some(self.nvvm_folder.as_ref()?.join(name)));
        beside.into_iter().chain(nvvm.into_iter().flatten()).chain([self.path.clone()]).collect()
    }

    /// pip puts the headers of cuDNN and NCCL beside the toolkit.
    pub fn other_include_folders(&self) -> impl Iterator<Item = PathBuf> {
        let wheels = self.include_folder.ancestors().nth(2).filter(|folder| folder.ends_with("nvidia"));
        let folders =
            wheels.into_iter().flat_map(|wheels| ["cudnn/include", "nccl/include"].map(|name| wheels.join(name)));
        folders.filter(|folder| folder.is_dir())
    }

    pub fn command(&self) -> Command {
        command(&self.path)
    }

    fn ask(path: PathBuf) -> Result<Self, String> {
        let version = answer(&path, &["--version"])?;
        let release = version.split_once("release ").and_then(|(_, rest)| rest.split('.').next()?.parse().ok());
        let major = release.ok_or("does not answer --version as nvcc does")?;
        if !(12..=13).contains(&major) {
            return Err(format!("is of CUDA {major}, and softwarp supports 12 and 13"));
        }

        let list = answer(&path, &["--list-gpu-arch"])?;
        let numbers = list.split_whitespace().filter_map(|name| name.strip_prefix("compute_")?.parse().ok());
        let mut architectures: Vec<u32> = numbers.collect();
        architectures.sort_unstable();
        architectures.first().ok_or("lists no architectures")?;

        // It prints its settings before it objects to the file.
        let settings = answer(&path, &["--verbose", "no-such-file"])?;
        let setting = |name: &str| settings.lines().find_map(|line| line.strip_prefix(&format!("#$ {name}=")));
        let folders = |name, flag| {
            let words = setting(name).and_then(shlex::split).unwrap_or_default().into_iter();
            words.filter_map(move |word: String| fs::canonicalize(word.strip_prefix::<&str>(flag)?).ok())
        };
        let binary = setting("_HERE_").and_then(|here| Stamp::of(&Path::new(here).join("nvcc")));
        Ok(Self {
            binary: binary.ok_or("does not say where it is installed")?,
            // Debian's package keeps the headers with the system's.
            include_folder: folders("INCLUDES", "-I").next().unwrap_or("/usr/include".into()),
            library_folders: folders("LIBRARIES", "-L").filter(|folder| !folder.ends_with("stubs")).collect(),
            nvvm_folder: setting("NVVMIR_LIBRARY_DIR")
                .and_then(|folder| fs::canonicalize(Path::new(folder).parent()?).ok()),
            path,
            major,
            architectures,
        })
    }
}

fn command(path: &Path) -> Command {
    let mut command = Command::new(path);
    // `softwarp nvcc` reads these two itself.
    command.env(INSIDE_VARIABLE, "1").env_remove("NVCC_PREPEND_FLAGS").env_remove("NVCC_APPEND_FLAGS");
    command
}

/// Runs nvcc, and gives its standard output and standard error.
fn answer(path: &Path, arguments: &[&str]) -> Result<String, String> {
    let mut command = command(path);
    command.args(arguments).env_remove("INCLUDES").env_remove("LIBRARIES");
    let output = command.output().map_err(|error| format!("cannot start: {error}"))?;
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if output.status.code() == Some(NO_SUCH_PROGRAM.into()) && text.starts_with("softwarp:") {
        return Err("is softwarp itself".to_owned());
    }
    Ok(text)
}
