//! From PROGRAM on the command line to a command that can start.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use softwarp_arch::Gpu;

use super::dependencies::Dependencies;
use super::recipe::{WithHipcc, WithNvcc};
use super::source;
use crate::args::Program;
use crate::cache::Cache;
use crate::error::{CANNOT_RUN, Error, NO_SUCH_PROGRAM, Result, USAGE};
use crate::named_files::NamedFiles;
use crate::toolkit::{Hipcc, Toolkit, locate};

const NVCC_FLAGS: &str = "--nvcc-flags";
const HIPCC_FLAGS: &str = "--hipcc-flags";

impl Program {
    pub fn new(command: Vec<OsString>) -> Self {
        Self { nvcc_flags: Vec::new(), hipcc_flags: Vec::new(), command }
    }

    fn path(&self) -> &Path {
        Path::new(self.command.first().expect("the parser requires PROGRAM"))
    }

    pub fn is_hip_source(&self) -> bool {
        self.path().extension() == Some(OsStr::new("hip"))
    }

    pub fn is_source(&self) -> bool {
        self.is_hip_source() || self.path().extension() == Some(OsStr::new("cu"))
    }

    /// The source file, or the program as it is found on the PATH.
    pub fn file(&self) -> Option<PathBuf> {
        if self.is_source() { self.path().is_file().then(|| self.path().to_owned()) } else { locate(self.path()) }
    }

    /// Its own file, and all that its arguments and its compiler's flags may name.
    pub fn named_files(&self) -> Vec<PathBuf> {
        let flags = self.nvcc_flags.iter().chain(&self.hipcc_flags).filter_map(|flags| shlex::split(flags));
        let flags = NamedFiles::in_flags(&Vec::from_iter(flags.flatten().map(OsString::from)));
        self.file().into_iter().chain(NamedFiles::in_arguments(&self.command[1..]).all).chain(flags.all).collect()
    }

    /// Reads the whole file.
    pub(super) fn has_hip_code(&self) -> bool {
        const SECTION: &[u8] = b".hip_fatbin\0";
        self.path().is_file()
            && fs::read(self.path()).is_ok_and(|bytes| bytes.windows(SECTION.len()).any(|name| name == SECTION))
    }

    /// The words of one of the options that pass flags on. Any other that is given is an error.
    fn flags(&self, option: Option<&str>) -> Result<Vec<OsString>> {
        let all = [
            (NVCC_FLAGS, &self.nvcc_flags, "a .cu file on an NVIDIA GPU"),
            (HIPCC_FLAGS, &self.hipcc_flags, "a .hip or .cu file on an AMD GPU"),
        ];
        let mut words = Vec::new();
        for (name, flags, purpose) in all {
            if option != Some(name) && !flags.is_empty() {
                return Err(Error::new(
                    USAGE,
                    format!("{name} is for {purpose}, and {} is none", self.path().display()),
                ));
            }
            for flags in flags {
                let unclosed = || Error::new(USAGE, format!("{name} has an unclosed quote: {flags}"));
                words.extend(shlex::split(flags).ok_or_else(unclosed)?.into_iter().map(OsString::from));
            }
        }
        Ok(words)
    }
}

/// With what its build depends on, if the program is a source file.
pub fn command(
    cache: &Cache,
    toolkit: &Result<Toolkit>,
    gpu: &Gpu,
    program: &Program,
) -> Result<(Command, Dependencies)> {
    let (path, dependencies) = if program.is_source() {
        compiled(cache, toolkit, gpu, program)?
    } else {
        program.flags(None)?;
        (program.path().to_owned(), Dependencies::default())
    };
    let mut command = Command::new(path);
    // A program that is already built needs no compiler.
    if let Ok(toolkit) = toolkit {
        toolkit.offer_to(&mut command);
    }
    if let Some(target) = gpu.design().amd_target {
        Hipcc::aim(&mut command, target);
    }
    command.args(&program.command[1..]);
    Ok((command, dependencies))
}

fn compiled(cache: &Cache, toolkit: &Result<Toolkit>, gpu: &Gpu, program: &Program) -> Result<(PathBuf, Dependencies)> {
    let path = program.path();
    if !path.is_file() {
        return Err(Error::new(NO_SUCH_PROGRAM, format!("there is no source file {}", path.display())));
    }
    if let Some(target) = gpu.design().amd_target {
        let flags = program.flags(Some(HIPCC_FLAGS))?;
        return source::compiled(cache, &WithHipcc { hipcc: Hipcc::find()?, target }, path, &flags);
    }
    if program.is_hip_source() {
        let (file, gpu) = (path.display(), &gpu.name);
        let message = format!(
            "unsupported: {file} is HIP, and {gpu} runs only CUDA programs\n  \
             choose an AMD GPU with --gpu (`softwarp gpus` lists them), or name no GPU"
        );
        return Err(Error::new(CANNOT_RUN, message));
    }
    let toolkit = toolkit.as_ref().map_err(|error| Error::new(USAGE, &error.message))?;
    source::compiled(cache, &WithNvcc { toolkit, gpu }, path, &program.flags(Some(NVCC_FLAGS))?)
}

pub fn cannot_start(command: &Command, error: &io::Error) -> Error {
    let path = Path::new(command.get_program());
    let (name, is_bare) = (path.display(), path.parent() == Some(Path::new("")));
    let message = match error.kind() {
        io::ErrorKind::NotFound if is_bare && path.is_file() => format!("{name} is not on the PATH; try ./{name}"),
        io::ErrorKind::NotFound if path.is_file() => format!("cannot start {name}: its interpreter is missing"),
        io::ErrorKind::NotFound => format!("there is no program {name}"),
        io::ErrorKind::PermissionDenied if path.is_dir() => format!("{name} is a folder, not a program"),
        io::ErrorKind::PermissionDenied if path.is_file() => format!("{name} is neither executable nor a .cu file"),
        _ => format!("cannot start {name}: {error}"),
    };
    Error::new(NO_SUCH_PROGRAM, message)
}
