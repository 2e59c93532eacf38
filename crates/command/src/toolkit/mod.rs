//! NVIDIA's compiler: finding it, fetching it, and showing it to build systems. AMD's is in `hipcc`.

mod compiler;
pub mod hipcc;
pub mod install;
mod overlay;
mod ptxas;

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::fs::Access;

use crate::cache::{Cache, path_variable};
use crate::error::{Error, NO_SUCH_PROGRAM, Result, print};
pub use compiler::{Compiler, INSIDE_VARIABLE};
pub use hipcc::Hipcc;
pub use ptxas::Ptxas;

/// With no PATH, the C library looks in these.
pub const DEFAULT_PATH: &str = "/bin:/usr/bin";
const NVCC_VARIABLE: &str = "SOFTWARP_NVCC";
const ROOT_VARIABLES: [&str; 2] = ["CUDA_HOME", "CUDA_PATH"];

/// The prefixes of the environment variables that change what a compiler builds.
const COMPILER_VARIABLES: [&str; 21] = [
    "CCC_OVERRIDE_OPTIONS",
    "COMPILER_PATH",
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "C_INCLUDE_PATH",
    "CUDAFE_FLAGS",
    "DEVICE_LIB_PATH",
    "GCC_EXEC_PREFIX",
    "HCC_",
    "HIPCC_",
    "HIP_",
    "HSA_PATH",
    "INCLUDES",
    "LD_RUN_PATH",
    "LIBRARIES",
    "LIBRARY_PATH",
    "NVCC_",
    "PTXAS_FLAGS",
    "ROCM_PATH",
    "SOURCE_DATE_EPOCH",
    "SYSTEM_INCLUDES",
];

/// Those that are set, and any whose names start with one of `more`.
pub fn compiler_variables(more: &[&str]) -> BTreeMap<OsString, OsString> {
    let starts = || COMPILER_VARIABLES.iter().chain(more);
    env::vars_os().filter(|(name, _)| starts().any(|start| name.as_bytes().starts_with(start.as_bytes()))).collect()
}

/// The host's compiler and its helpers, as they are found on the PATH.
pub fn host_programs() -> Vec<PathBuf> {
    ["gcc", "g++", "as", "ld"].into_iter().filter_map(|name| on_path(name).next()).collect()
}

pub struct Toolkit {
    pub compiler: Compiler,
    /// A folder laid out like NVIDIA's toolkit, with our nvcc and our runtime in it.
    pub root: PathBuf,
}

pub fn print_path() -> Result<u8> {
    let toolkit = Toolkit::find(&Cache::open()?)?;
    print([toolkit.root.as_os_str().as_bytes(), b"\n"].concat())?;
    Ok(0)
}

impl Toolkit {
    pub fn find(cache: &Cache) -> Result<Self> {
        let compiler = find_compiler(cache)?;
        Ok(Self { root: overlay::make(cache, &compiler)?, compiler })
    }

    pub fn library_folder(&self) -> PathBuf {
        self.root.join(overlay::LIBRARY_FOLDER)
    }

    /// Puts a `g++` first on the PATH of `command` that gives what it links a run path to our runtime.
    pub fn link_with_run_path(&self, command: &mut Command) {
        let folders = [self.root.join(overlay::LINKER_FOLDER)].into_iter().chain(paths_in("PATH"));
        if let (Some(former), Ok(path)) = (env::var_os("PATH"), env::join_paths(folders)) {
            command.env(overlay::FORMER_PATH_VARIABLE, former).env("PATH", path);
        }
    }

    /// Makes any build that `command` starts use this toolkit, whichever way it looks for one.
    pub fn offer_to(&self, command: &mut Command) {
        command.env(NVCC_VARIABLE, &self.compiler.path).envs(ROOT_VARIABLES.map(|name| (name, &self.root)));
        // For a build that calls NVIDIA's nvcc by its full path. Its own flags come later, and win.
        let flags = env::var_os("NVCC_PREPEND_FLAGS").unwrap_or_default();
        command.env("NVCC_PREPEND_FLAGS", ["-cudart=shared".into(), flags].join(OsStr::new(" ")));
        let headers = [self.root.join("include")].into_iter().chain(self.compiler.other_include_folders());
        let lists = [
            ("PATH", [self.root.join("bin")].into_iter().chain(paths_in("PATH")).collect::<Vec<_>>()),
            ("LIBRARY_PATH", [self.library_folder()].into_iter().chain(paths_in("LIBRARY_PATH")).collect()),
            // For NVRTC.
            ("LD_LIBRARY_PATH", paths_in("LD_LIBRARY_PATH").into_iter().chain([self.library_folder()]).collect()),
            ("CPATH", paths_in("CPATH").into_iter().chain(headers).collect()),
        ];
        // A list cannot hold a folder with a colon in its name.
        command.envs(lists.into_iter().filter_map(|(name, folders)| Some((name, env::join_paths(folders).ok()?))));
    }
}

fn find_compiler(cache: &Cache) -> Result<Compiler> {
    if let Some(name) = path_variable(NVCC_VARIABLE) {
        let path = if name.components().count() == 1 { on_path(&name).next() } else { None };
        return Compiler::at(cache, &path.unwrap_or(name.clone())).map_err(|why| {
            Error::new(NO_SUCH_PROGRAM, format!("{NVCC_VARIABLE} names {}, which {why}", name.display()))
        });
    }
    let named = ROOT_VARIABLES.into_iter().filter_map(path_variable);
    let roots = named.chain(install::beside_command()).chain([install::root(cache), "/usr/local/cuda".into()]);
    let mut message = String::from("there is no nvcc; fetch NVIDIA's compiler with `softwarp toolkit install`");
    for path in on_path("nvcc").chain(roots.map(|root| root.join("bin/nvcc")).filter(|path| is_executable(path))) {
        match Compiler::at(cache, &path) {
            Ok(compiler) => return Ok(compiler),
            Err(why) => message += &format!("\n  passed over {}, which {why}", path.display()),
        }
    }
    Err(Error::new(NO_SUCH_PROGRAM, message))
}

/// Every program of that name on the PATH, in order.
pub fn on_path(name: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    let folders = paths_in("PATH").into_iter();
    // A relative entry of the list would mean something else after a change of folder.
    folders.filter_map(move |folder| std::path::absolute(folder.join(&name)).ok()).filter(|path| is_executable(path))
}

/// The file that starting `program` would run: a name with no slash is sought on the PATH.
pub fn locate(program: &Path) -> Option<PathBuf> {
    let is_bare = program.parent() == Some(Path::new(""));
    let on_the_path = if is_bare { on_path(program).next() } else { None };
    on_the_path.or_else(|| program.is_file().then(|| program.to_owned()))
}

pub fn paths_in(variable: &str) -> Vec<PathBuf> {
    let list = path_variable(variable).or((variable == "PATH").then(|| DEFAULT_PATH.into()));
    list.map(|list| env::split_paths(&list).collect()).unwrap_or_default()
}

fn is_executable(path: &Path) -> bool {
    path.is_file() && rustix::fs::access(path, Access::EXEC_OK).is_ok()
}
