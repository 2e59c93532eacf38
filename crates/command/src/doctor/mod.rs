//! `softwarp doctor`: whether a program would run, without running it.

mod binary;
mod python;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;
use softwarp_explain::numbers::counted;

use crate::args::{GpuChoice, Program};
use crate::cache::Cache;
use crate::error::{Error, FAILED, NO_SUCH_PROGRAM, Result, print};
use crate::execution::program;
use crate::text::escaped;
use crate::toolkit::{self, Hipcc, Toolkit, on_path};

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Ok,
    /// A problem only if the program reaches that code.
    Note,
    Problem,
}

type Remark = (Verdict, String);

pub fn main(choice: &GpuChoice, program: &Program) -> Result<u8> {
    let cache = Cache::open()?;
    let toolkit = Toolkit::find(&cache);
    let (remarks, is_judged) = match program.command.is_empty() {
        true => (setup(&cache, &toolkit), false),
        false => examine(&cache, &toolkit, choice, program)?,
    };
    for (level, text) in &remarks {
        let label = match level {
            Verdict::Ok => "ok",
            Verdict::Note => "note",
            Verdict::Problem => "problem",
        };
        print(format!("{label:8} {}\n", escaped(text).replace('\n', "\n         ")))?;
    }
    match remarks.iter().filter(|(level, _)| *level == Verdict::Problem).count() {
        0 if is_judged => print("Nothing stands in its way.\n").map(|()| 0),
        0 => Ok(0),
        count => print(format!("It will not run as it is: {}.\n", counted(count as u64, "problem"))).map(|()| FAILED),
    }
}

fn setup(cache: &Cache, toolkit: &Result<Toolkit>) -> Vec<Remark> {
    let nvcc = match toolkit {
        Ok(Toolkit { compiler, .. }) => {
            (Verdict::Ok, format!("nvcc of CUDA {} is {}", compiler.major, compiler.path.display()))
        }
        Err(error) => (Verdict::Note, error.message.clone()),
    };
    let host = match on_path("g++").next() {
        Some(path) => (Verdict::Ok, format!("nvcc's host compiler is {}", path.display())),
        None => (Verdict::Note, "there is no g++ on the PATH, which nvcc needs".to_owned()),
    };
    let hipcc = match Hipcc::find() {
        Ok(_) => (Verdict::Ok, "hipcc is there, for .hip files".to_owned()),
        Err(error) => (Verdict::Note, error.message),
    };
    let damage = toolkit::install::damage(cache).map(|damage| (Verdict::Problem, damage));
    let remarks = [(Verdict::Ok, format!("the cache is {}", cache.folder.display())), nvcc, host, hipcc];
    remarks.into_iter().chain(damage).collect()
}

/// Also says whether the program is of a kind that can be judged.
fn examine(
    cache: &Cache,
    toolkit: &Result<Toolkit>,
    choice: &GpuChoice,
    program: &Program,
) -> Result<(Vec<Remark>, bool)> {
    let may_choose_gpu = choice.changes_to_default().is_some();
    let gpu = if may_choose_gpu && program.is_hip_source() { choice.describe_for_hip()? } else { choice.describe()? };
    let mut command = match program::command(cache, toolkit, &gpu, program) {
        Err(error) if error.status != NO_SUCH_PROGRAM => return Ok((vec![(Verdict::Problem, error.message)], true)),
        prepared => prepared?.0,
    };
    cache.libraries.inject(&mut command);
    let path = locate(Path::new(command.get_program()))?;
    let is_python = |path: &Path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("python"));
    let is_script = |path: &Path| path.extension().is_some_and(|extension| extension == "py");
    let mut start = Vec::new();
    // A file that cannot be read is treated as not a binary.
    let _ = File::open(&path).and_then(|file| file.take(4).read_to_end(&mut start));
    if is_python(&path) {
        let script = command.get_args().map(Path::new).find(|path| is_script(path));
        Ok((python::examine(cache, &path, script, toolkit.is_ok())?, true))
    } else if is_script(&path) {
        Ok((python::examine(cache, Path::new("python3"), Some(&path), toolkit.is_ok())?, true))
    } else if start == b"\x7fELF" {
        binary::examine(cache, &path, with_environment_of(&command, "ldd"), (gpu, may_choose_gpu))
    } else {
        let text =
            format!("{} is no binary, source file or Python script: name the program that it starts", path.display());
        Ok((vec![(Verdict::Note, text)], false))
    }
}

fn locate(name: &Path) -> Result<PathBuf> {
    let found = toolkit::locate(name).and_then(|path| std::path::absolute(path).ok());
    found.ok_or_else(|| Error::new(NO_SUCH_PROGRAM, format!("there is no program {}", name.display())))
}

fn with_environment_of(model: &Command, program: &str) -> Command {
    let mut command = Command::new(program);
    command.envs(model.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command
}
