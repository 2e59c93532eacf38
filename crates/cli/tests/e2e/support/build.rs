//! Builds test programs as a user with no softwarp would, and keeps them by their content.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Finish, programs, softwarp, tool};

#[derive(Clone, Copy, Debug, Hash)]
pub enum Compiler {
    Cuda13,
    /// Optional: a test that uses it has `cuda12` in its name.
    Cuda12,
    /// Optional, and needs CUDA 12's headers: a test that uses it has `clang` in its name.
    Clang,
    /// Debian's, for HIP 5 and code object 4. Optional: a test that uses it has `hipcc` in its name.
    Hipcc,
    /// Clang with ROCm 6's libraries and `Hipcc`'s headers, for code object 5: its tests have `hipcc_rocm6` in their names.
    Rocm6,
    /// The system's C compiler, with Vulkan's loader. Optional: its tests have `vulkan` in their names.
    Vulkan,
}

impl Compiler {
    pub fn path(self) -> PathBuf {
        let path = match self {
            Self::Cuda13 => "cuda13/bin/nvcc",
            Self::Cuda12 => "cuda12/bin/nvcc",
            Self::Clang | Self::Rocm6 => "clang/bin/clang++",
            Self::Vulkan => return "/usr/bin/cc".into(),
            Self::Hipcc => return tool("hip/hipcc").canonicalize().unwrap(),
        };
        // The folder alone is resolved, since clang++ is a link that means something.
        let path = tool(path);
        path.parent().unwrap().canonicalize().unwrap().join(path.file_name().unwrap())
    }

    fn command(self) -> Command {
        let mut command = Command::new(self.path());
        command.env_remove("NVCC_PREPEND_FLAGS").env_remove("NVCC_APPEND_FLAGS");
        command.env_remove("HIPCC_COMPILE_FLAGS_APPEND").env_remove("HIPCC_LINK_FLAGS_APPEND");
        match self {
            Self::Cuda13 | Self::Cuda12 => command.args(["-std=c++17", "-cudart=shared", "-arch=sm_90", "-w"]),
            Self::Clang => {
                let cuda = tool("cuda12").join(format!("targets/{}", conda_target()));
                command.args([
                    "-std=c++17",
                    "-O2",
                    "-w",
                    "--cuda-gpu-arch=sm_90",
                    "--cuda-include-ptx=all",
                    "--no-offload-new-driver",
                ]);
                command.arg(format!("--cuda-path={}", cuda.display())).arg("-B").arg(tool("cuda12/bin"));
                command.arg("-I").arg(programs("for-clang")).arg("-L").arg(cuda.join("lib"));
                command.args(["-Wl,--no-as-needed", "-lcudart"])
            }
            Self::Vulkan => command.args(["-g", "-w", "-Wl,--no-as-needed", "-lvulkan", "-lm"]),
            // Without HIP_PLATFORM, hipcc hands over to any nvcc that it finds.
            Self::Hipcc => command.env("HIP_PLATFORM", "amd").args(["-std=c++17", "-w"]),
            Self::Rocm6 => {
                command.args(["-std=c++17", "-O2", "-w", "-mcode-object-version=5", "--no-offload-new-driver"]);
                command.args(["--rocm-path=/usr", "-idirafter", "/usr/include", "-no-hip-rt", "-pthread"]);
                command.arg("-include").arg(programs("for-clang/rocm6.h"));
                // Its linker and bundler share clang's LLVM.
                command.arg("-B").arg(tool("rocm6/bin")).env("LD_LIBRARY_PATH", tool("clang/lib"));
                command.arg(format!("--rocm-device-lib-path={}", tool("rocm6/lib/amdgcn/bitcode").display()));
                command.arg("-L").arg(tool("rocm6/lib"));
                command.args(["-Wl,--no-as-needed,--allow-shlib-undefined", "-l:libamdhip64.so.6"])
            }
        };
        command
    }
}

fn conda_target() -> &'static str {
    if cfg!(target_arch = "aarch64") { "sbsa-linux" } else { "x86_64-linux" }
}

/// A program to build: by default with `nvcc -cudart shared -arch=sm_90` of CUDA 13.
#[derive(Clone, Debug)]
pub struct Build {
    source: PathBuf,
    compiler: Compiler,
    flags: Vec<String>,
}

impl Build {
    /// `source` is under `tests/programs`, unless it is absolute.
    pub fn new(source: impl AsRef<Path>) -> Self {
        Self { source: programs("").join(source), compiler: Compiler::Cuda13, flags: Vec::new() }
    }

    pub fn compiler(self, compiler: Compiler) -> Self {
        Self { compiler, ..self }
    }

    /// They come last, so they override the defaults.
    pub fn flags(mut self, flags: &[&str]) -> Self {
        self.flags.extend(flags.iter().map(|&flag| flag.to_owned()));
        self
    }

    /// Lets it link cuBLAS and the others.
    pub fn with_libraries(self) -> Self {
        let toolkit = softwarp().args(["toolkit", "path"]).finish().expect_status(0).stdout;
        self.flags(&["-L", &format!("{}/lib64", toolkit.trim_end())])
    }

    pub fn program(&self) -> PathBuf {
        let mut command = self.compiler.command();
        command.arg(&self.source).args(&self.flags);

        let mut texts = BTreeMap::new();
        read_with_headers(&self.source, &mut texts);
        let mut hasher = DefaultHasher::new();
        (format!("{command:?}"), fs::metadata(self.compiler.path()).unwrap().len(), texts).hash(&mut hasher);
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("programs/{:016x}", hasher.finish()));
        let program = folder.join(self.source.file_stem().unwrap());

        fs::create_dir_all(&folder).unwrap();
        let lock = File::create(folder.join(".lock")).unwrap();
        lock.lock().unwrap();
        if !program.exists() {
            let unfinished = folder.join(".unfinished");
            command.arg("-o").arg(&unfinished).finish().expect_status(0);
            fs::rename(unfinished, &program).unwrap();
        }
        program
    }
}

/// Follows each `#include "..."` that names a file beside its includer.
fn read_with_headers(path: &Path, texts: &mut BTreeMap<PathBuf, String>) {
    let path = path.canonicalize().unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let text = fs::read_to_string(&path).unwrap();
    if texts.insert(path.clone(), text.clone()).is_none() {
        let names = text.lines().filter_map(|line| line.trim().strip_prefix("#include \"")?.split('"').next());
        for header in names.map(|name| path.with_file_name(name)).filter(|header| header.exists()) {
            read_with_headers(&header, texts);
        }
    }
}
