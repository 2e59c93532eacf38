//! AMD's compiler: finding it, and pointing it at the simulated GPU.

use std::path::PathBuf;
use std::process::Command;

use super::{is_executable, on_path};
use crate::cache::path_variable;
use crate::error::{Error, Result, USAGE};

const HIPCC_VARIABLE: &str = "SOFTWARP_HIPCC";
const ROOT_VARIABLES: [&str; 2] = ["HIP_PATH", "ROCM_PATH"];
/// Without it, hipcc hands over to any nvcc that it finds.
const PLATFORM: (&str, &str) = ("HIP_PLATFORM", "amd");
/// What hipcc builds for when it is given no `--offload-arch`.
const TARGET_VARIABLE: &str = "HCC_AMDGPU_TARGET";

pub struct Hipcc {
    pub path: PathBuf,
}

impl Hipcc {
    pub fn find() -> Result<Self> {
        let (path, complaint) = match path_variable(HIPCC_VARIABLE) {
            Some(name) => {
                let path = if name.components().count() == 1 { on_path(&name).next() } else { None };
                let path = path.or(std::path::absolute(&name).ok()).filter(|path| is_executable(path));
                (path, format!("{HIPCC_VARIABLE} names {}, which is no program", name.display()))
            }
            None => {
                let roots = ROOT_VARIABLES.into_iter().filter_map(path_variable).chain(["/opt/rocm".into()]);
                let installed = roots.map(|root| root.join("bin/hipcc")).filter(|path| is_executable(path));
                let complaint = format!(
                    "there is no hipcc to build for an AMD GPU; install your distribution's (`apt install hipcc`) \
                     or ROCm's, or set {HIPCC_VARIABLE}"
                );
                (on_path("hipcc").chain(installed).next(), complaint)
            }
        };
        path.map(|path| Self { path }).ok_or_else(|| Error::new(USAGE, complaint))
    }

    /// Itself, and the clang that it calls. Its release and its variables decide which of these that is.
    pub fn programs(&self) -> Vec<PathBuf> {
        let real = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        let beside = ["hipcc.pl", "hipcc.bin", "../llvm/bin/clang"].map(|name| real.with_file_name(name));
        let in_rocm = ROOT_VARIABLES.into_iter().filter_map(path_variable).map(|root| root.join("llvm/bin/clang"));
        let named = path_variable("HIP_CLANG_PATH").map(|folder| folder.join("clang"));
        [self.path.clone()].into_iter().chain(beside).chain(in_rocm).chain(named).collect()
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.envs([PLATFORM]);
        command
    }

    /// Makes any hipcc that `command` starts build for `target`, unless the user has said otherwise.
    pub fn aim(command: &mut Command, target: &str) {
        let settings = [PLATFORM, (TARGET_VARIABLE, processor(target))];
        command.envs(settings.into_iter().filter(|(name, _)| path_variable(name).is_none()));
    }
}

/// Code for the processor alone runs with any of a target's features.
pub fn processor(target: &str) -> &str {
    target.split(':').next().unwrap_or(target)
}
