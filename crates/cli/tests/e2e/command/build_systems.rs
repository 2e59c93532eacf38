//! Projects that know nothing of softwarp, built in each way that the manual offers.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::{names_in, path_with};
use crate::support::{Compiler, Finish, SOFTWARP, isolated, programs, run, softwarp, tool};

/// A copy of `tests/programs/project`, in which commands find `softwarp`, `cmake` and `ninja` on the PATH.
struct Project {
    folder: TempDir,
    compiler: Compiler,
}

impl Project {
    fn new(compiler: Compiler) -> Self {
        let folder = crate::support::scratch();
        for name in names_in(&programs("project")) {
            fs::copy(programs("project").join(&name), folder.path().join(name)).unwrap();
        }
        fs::create_dir(folder.path().join("bin")).unwrap();
        for program in [SOFTWARP.into(), tool("cmake/cmake/data/bin/cmake"), tool("cmake/bin/ninja")] {
            symlink(&program, folder.path().join("bin").join(program.file_name().unwrap())).unwrap();
        }
        Self { folder, compiler }
    }

    fn shell(&self, script: &str) -> Command {
        let mut command = isolated("sh");
        command.args(["-ec", script]).current_dir(&self.folder).env("SOFTWARP_NVCC", self.compiler.path());
        command.env("PATH", path_with(&[&self.folder.path().join("bin")]));
        command
    }

    fn build(&self, script: &str) -> &Self {
        self.shell(script).finish().expect_status(0);
        self
    }

    #[track_caller]
    fn expect(&self, program: impl AsRef<Path>, architecture: u32) {
        let outcome = run(&[], self.folder.path().join(program)).finish().expect_quiet_success();
        assert_eq!(outcome.stdout, format!("7 14 21 for {architecture}\n"));
    }

    #[track_caller]
    fn expect_every_runtime(&self, architecture: u32) {
        for runtime in ["default", "shared", "static"] {
            self.expect(format!("build/{runtime}_runtime"), architecture);
        }
    }
}

#[test]
fn a_makefile_takes_the_command_as_its_compiler() {
    Project::new(Compiler::Cuda13).build("make NVCC='softwarp nvcc' by_variable").expect("by_variable", 750);
}

#[test]
fn a_makefile_takes_the_toolkit_folder() {
    Project::new(Compiler::Cuda13)
        .build(r#"make CUDA_PATH="$(softwarp toolkit path)" by_folder"#)
        .expect("by_folder", 800);
}

#[test]
fn a_makefile_under_run_needs_no_settings() {
    let project = Project::new(Compiler::Cuda13);
    project.build("softwarp run --gpu l40 make by_name by_folder");
    project.expect("by_name", 890);
    project.expect("by_folder", 800);
}

#[test]
fn under_run_even_nvidias_own_nvcc_links_the_shared_runtime() {
    Project::new(Compiler::Cuda13).build(r#"softwarp run "$SOFTWARP_NVCC" main.cpp scale.cu"#).expect("a.out", 750);
}

#[test]
#[ignore = "slow"]
fn cmake_takes_the_command_as_cudacxx_and_writes_makefiles() {
    let script = "export SOFTWARP_GPU=a100
        CUDACXX='softwarp nvcc' cmake -B build -G 'Unix Makefiles' -DCMAKE_CUDA_ARCHITECTURES=native
        cmake --build build";
    Project::new(Compiler::Cuda13).build(script).expect_every_runtime(800);
}

#[test]
fn cmake_takes_the_toolkits_nvcc_of_cuda12() {
    let script = r#"nvcc=$(softwarp toolkit path)/bin/nvcc
        unset SOFTWARP_NVCC
        cmake -B build -G Ninja -DCMAKE_CUDA_COMPILER="$nvcc" -DCMAKE_CUDA_ARCHITECTURES='35;86-real;100-virtual'
        cmake --build build"#;
    Project::new(Compiler::Cuda12).build(script).expect_every_runtime(860);
}

#[test]
#[ignore = "slow"]
fn cmake_under_run_needs_no_settings() {
    let script = "softwarp run cmake -B build -G Ninja -DCMAKE_CUDA_ARCHITECTURES=90-real
        cmake --build build";
    Project::new(Compiler::Cuda13).build(script).expect_every_runtime(900);
}

#[test]
fn the_toolkit_folder_has_our_runtime_beside_nvidias_headers() {
    let root = PathBuf::from(softwarp().args(["toolkit", "path"]).finish().expect_quiet_success().stdout.trim_end());
    assert!(root.join("include/cuda_runtime.h").is_file() && root.join("lib64/libcudadevrt.a").is_file());
    assert!(fs::read_to_string(root.join("lib64/libcudart_static.a")).unwrap().contains("libcudart.so.13"));
}
