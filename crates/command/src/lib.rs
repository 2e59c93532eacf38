//! The `softwarp` command: its arguments, child processes and output. Internal to softwarp.

mod args;
mod cache;
mod check;
mod clients;
mod debug;
mod demo;
mod diff;
mod doctor;
mod error;
mod execution;
mod gpus;
mod libraries;
mod named_files;
mod nvcc;
mod occupancy;
mod outputs;
mod profile;
mod report_file;
mod run;
mod stamp;
mod stand_ins;
mod sweep;
mod terminal;
mod text;
mod toolkit;

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use args::{Arguments, Subcommand, ToolkitCommand};
use error::{Error, Result, USAGE};
pub use libraries::Embedded;

pub fn main(embedded: Embedded) -> ExitCode {
    libraries::EMBEDDED.get_or_init(|| embedded);
    let words: Vec<OsString> = env::args_os().collect();
    let status = match (nvcc_arguments(&words), words.get(1).and_then(|name| stand_ins::find(name))) {
        (Some(arguments), _) => nvcc::main(arguments),
        (_, Some(tool)) => tool(&words[2..]),
        _ => parse(&words).and_then(|arguments| dispatch(arguments.command)),
    };
    ExitCode::from(status.unwrap_or_else(|error| {
        error::tell(&error.message);
        error.status
    }))
}

fn parse(words: &[OsString]) -> Result<Arguments> {
    Arguments::try_parse_from(words).map_err(|error| {
        // The parser's message quotes the argument as it is.
        if error.use_stderr() && words.iter().any(|word| word.to_string_lossy().contains(char::is_control)) {
            return Error::new(USAGE, error.render().to_string().trim_end());
        }
        error.exit()
    })
}

/// The arguments for nvcc, if that is what was called. They bypass our own parser, which would take `--help`.
fn nvcc_arguments(words: &[OsString]) -> Option<&[OsString]> {
    match words {
        [name, rest @ ..] if Path::new(name).ends_with("nvcc") => Some(rest),
        [_, command, rest @ ..] if command == "nvcc" => Some(rest),
        [_, rest @ ..] if nvcc::cmake::is_call(rest) => Some(rest),
        _ => None,
    }
}

fn dispatch(command: Subcommand) -> Result<u8> {
    match command {
        Subcommand::Run { options, keep_going, program } => run::main(&options, keep_going, &program),
        Subcommand::Profile { options, profile, program } => profile::main(&options, &profile, &program),
        Subcommand::Check { options, check, program } => check::main(&options, &check, &program),
        Subcommand::Debug { options, debug, program } => debug::main(&options, &debug, &program),
        Subcommand::Sweep(options) => sweep::main(&options),
        Subcommand::SweepTask { folder } => sweep::task(&folder),
        Subcommand::Doctor { gpu, program } => doctor::main(&gpu, &program),
        Subcommand::Completions { shell } => print_completions(shell),
        Subcommand::Diff(options) => diff::main(&options),
        Subcommand::Demo { options, html, name } => demo::main(&options, html.as_deref(), name),
        Subcommand::DemoProcess { names } => demo::in_this_process(&names),
        Subcommand::Occupancy(options) => occupancy::main(&options),
        Subcommand::Gpus { gpu, changes } => gpus::main(gpu.as_deref(), &changes),
        Subcommand::Nvcc { arguments } => nvcc::main(&arguments),
        Subcommand::Toolkit(ToolkitCommand::Install) => toolkit::install::main(),
        Subcommand::Toolkit(ToolkitCommand::Path) => toolkit::print_path(),
    }
}

fn print_completions(shell: clap_complete::Shell) -> Result<u8> {
    let whole = Arguments::command();
    let shown = whole.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let mut command = clap::Command::new("softwarp").version(env!("CARGO_PKG_VERSION")).subcommands(shown);
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "softwarp", &mut script);
    error::print(script).map(|()| 0)
}
