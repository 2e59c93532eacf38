//! Compiles a source file, unless the cache has a build whose dependencies are all unchanged.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Output;
use std::{env, fs};

use serde::{Deserialize, Serialize};

use super::dependencies::{Dependencies, diagnostics};
use super::recipe::Recipe;
use crate::cache::{self, Cache};
use crate::error::{Error, IoContext, Result, USAGE};
use crate::named_files::NamedFiles;
use crate::stamp::{ChangeTime, Stamp};
use crate::text::escaped;
use crate::toolkit::{compiler_variables, host_programs, install, on_path};

/// A build, and its dependencies as they were.
#[derive(Serialize, Deserialize)]
struct CachedBuild {
    program: Stamp,
    read: Vec<Stamp>,
    absent: Vec<PathBuf>,
    /// What the flags may name. Unlike the others, these may be files that the compiler or the program writes.
    named: Vec<Option<Stamp>>,
}

/// Gives the executable, and what it was built from.
pub fn compiled<R: Recipe>(
    cache: &Cache,
    recipe: &R,
    source: &Path,
    flags: &[OsString],
) -> Result<(PathBuf, Dependencies)> {
    let in_variables = R::FLAG_VARIABLES.iter().filter_map(|name| shlex::split(&env::var(name).ok()?));
    let all_flags = Vec::from_iter(flags.iter().cloned().chain(in_variables.flatten().map(OsString::from)));
    let named = NamedFiles::in_flags(&all_flags);
    let programs = programs(recipe, &named)?;
    let compilers = (R::COMPILER, recipe.key(), &programs, compiler_variables(&[]));
    let folder = cache.entry("programs", (env::current_dir().ok(), source, flags, compilers));
    let program = folder.join("bin").join(source.file_stem().unwrap_or_default());
    let build_file = folder.join("record");

    let _lock = cache::lock(&folder).cannot_write(&folder)?;
    if let Some(build) = cache::load::<CachedBuild>(&build_file).filter(|build| build.holds(&program, &named)) {
        let read = build.read.into_iter().map(|stamp| stamp.path).collect();
        return Ok((program, Dependencies { read, absent: build.absent.into_iter().collect() }));
    }

    let work = cache::workspace(&folder)?;
    let started = ChangeTime::now_in(work.path()).cannot_write(&folder)?;
    // An options file may have changed while we waited for the lock.
    let named = NamedFiles::in_flags(&all_flags);
    let (built, output) = compile(cache, recipe, source, flags, work.path())?;
    fs::create_dir_all(folder.join("bin")).and_then(|()| fs::rename(built, &program)).cannot_write(&program)?;

    let mut headers = R::headers(work.path()).cannot("read the list of headers")?;
    headers.push(source.to_owned());
    let mut dependencies = Dependencies::of_build(headers, &named, &output, work.path(), started);
    dependencies.read.extend(programs);
    if let Some(build) = CachedBuild::of(&program, &dependencies, &named, started) {
        // Without the record it is built again next time.
        let _ = cache::store(&build_file, &build);
    }
    Ok((program, dependencies))
}

/// All that may take part in the build: softwarp, the compilers, and any that a flag such as `-ccbin` names.
fn programs(recipe: &impl Recipe, named: &NamedFiles) -> Result<Vec<PathBuf>> {
    let mut programs = [recipe.programs(), host_programs()].concat();
    programs.push(env::current_exe().cannot("find softwarp itself")?);
    programs.extend(named.all.iter().flat_map(|name| on_path(name).take(1).chain([name.join("gcc")])));
    programs.retain(|program| program.is_file());
    Ok(programs)
}

impl CachedBuild {
    /// A file that was saved during the build may have been read before that, so then the build is not cached.
    fn of(program: &Path, dependencies: &Dependencies, named: &NamedFiles, started: ChangeTime) -> Option<Self> {
        let build = Self {
            program: Stamp::of(program)?,
            read: dependencies.read.iter().map(|path| Stamp::of(path)).collect::<Option<_>>()?,
            absent: dependencies.absent.iter().cloned().collect(),
            named: stamps_of(named),
        };
        let mut files = build.read.iter().chain(build.named.iter().flatten());
        (!files.any(|file| started.precedes_change_of(&file.path))).then_some(build)
    }

    fn holds(&self, program: &Path, named: &NamedFiles) -> bool {
        Stamp::of(program).as_ref() == Some(&self.program)
            && self.named == stamps_of(named)
            && self.read.iter().all(Stamp::is_current)
            && !self.absent.iter().any(|path| path.exists())
    }
}

fn stamps_of(named: &NamedFiles) -> Vec<Option<Stamp>> {
    named.all.iter().map(|path| Stamp::of(path).filter(|_| path.is_file())).collect()
}

fn compile<R: Recipe>(
    cache: &Cache,
    recipe: &R,
    source: &Path,
    flags: &[OsString],
    work: &Path,
) -> Result<(PathBuf, Output)> {
    let built = work.join("program");
    let mut command = recipe.command(source, flags, work, &built)?;
    // gcc would translate the lines around its search path.
    let output = command.env("LANGUAGE", "en").output().cannot(format_args!("start {}", R::COMPILER))?;
    if output.status.success() && built.is_file() {
        return Ok((built, output));
    }
    let _ = io::stderr().write_all(escaped(&diagnostics(&output)).as_bytes());
    let damage = install::damage(cache).map(|damage| format!("\n  {damage}")).unwrap_or_default();
    Err(Error::new(USAGE, format!("{} does not compile{damage}", source.display())))
}
