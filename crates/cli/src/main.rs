//! The `softwarp` executable: the command's code, and the shared libraries that it gives to programs.
//!
//! Only this file is compiled again when those libraries change.

#[cfg(not(target_os = "linux"))]
compile_error!("softwarp runs on Linux only (WSL 2 included)");

#[cfg(panic = "abort")]
compile_error!("softwarp needs `panic = \"unwind\"`, because its libraries turn panics into error reports");

fn main() -> std::process::ExitCode {
    let (files, hash) = softwarp_embed::libraries!();
    softwarp_command::main(softwarp_command::Embedded { files, hash })
}
