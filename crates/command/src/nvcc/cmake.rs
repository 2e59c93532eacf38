//! What CMake needs beyond a compiler that works. It learns about CUDA by reading nvcc's verbose output.

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::process::Command;

use crate::toolkit::Toolkit;

const TOOLKIT_QUESTION: [&str; 2] = ["-v", "__cmake_determine_cuda"];

/// Whether CMake means nvcc by these arguments. Given `CUDACXX="softwarp nvcc"`, it drops the second word.
pub fn is_call(arguments: &[OsString]) -> bool {
    arguments == TOOLKIT_QUESTION
        || (arguments == ["--version"] && is_identifying())
        || arguments.first().is_some_and(|first| first == "-forward-unknown-to-host-compiler")
}

fn is_identifying() -> bool {
    env::current_dir().is_ok_and(|folder| folder.ends_with("CompilerIdCUDA"))
}

/// Shows CMake our toolkit in place of NVIDIA's.
pub fn present(toolkit: &Toolkit, arguments: &[OsString], nvcc: &mut Command) {
    if arguments == TOOLKIT_QUESTION {
        // It takes the first such line.
        let _ = writeln!(io::stderr(), "#$ TOP={}", toolkit.root.display());
    }
    if is_identifying() {
        // To learn what `native` is, it links a program with the g++ that nvcc used here, and runs that directly.
        toolkit.link_with_run_path(nvcc);
    }
}
