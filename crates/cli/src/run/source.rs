//! Compiles a `.cu` file, unless the cache has a build whose inputs are all unchanged.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use softwarp_arch::Gpu;

use crate::cache::{self, Cache, Stamp};
use crate::error::{Context, Error, Result, USAGE};
use crate::nvcc;
use crate::toolkit::{Toolkit, on_path};

/// The variables that change what nvcc and the host compiler build.
const VARIABLES: [&str; 6] =
    ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"];

pub fn compiled(cache: &Cache, toolkit: &Toolkit, gpu: &Gpu, source: &Path, flags: &[OsString]) -> Result<PathBuf> {
    let host_compiler = on_path("gcc").next().and_then(|path| Stamp::of(&path));
    let compilers = (&toolkit.root, Stamp::of(&toolkit.compiler.path), host_compiler, VARIABLES.map(env::var_os));
    let folder = cache.entry("programs", (env::current_dir().ok(), source, flags, compilers, gpu.compute_capability));
    let program = folder.join("bin").join(source.file_stem().unwrap_or_default());
    let record = folder.join("inputs.json");

    let _lock = cache::lock(&folder)?;
    if cache::load::<Vec<Stamp>>(&record).is_some_and(|files| files.iter().all(Stamp::is_current)) {
        return Ok(program);
    }

    let work = cache::workspace(&folder)?;
    let started = Stamp::of(work.path()).map(|stamp| stamp.changed);
    let built = compile(toolkit, gpu, source, flags, work.path())?;
    fs::create_dir_all(folder.join("bin")).and_then(|()| fs::rename(built, &program)).cannot_write(&program)?;

    // A file that was saved during the build may have been read before that, so then the build serves only once.
    let inputs = inputs(source, flags, work.path()).cannot("read the list of headers")?;
    let settled = |path: &PathBuf| Stamp::of(path).filter(|stamp| Some(stamp.changed) <= started);
    if let Some(stamps) = inputs.iter().map(settled).chain([Stamp::of(&program)]).collect::<Option<Vec<_>>>()
        && stamps.iter().all(|stamp| stamp.path.to_str().is_some())
    {
        cache::store(&record, &stamps)?;
    }
    Ok(program)
}

fn compile(toolkit: &Toolkit, gpu: &Gpu, source: &Path, flags: &[OsString], work: &Path) -> Result<PathBuf> {
    let built = work.join("program");
    // With -MD, each of the host compiler's passes lists its headers beside the file that --keep keeps.
    let mut arguments = ["-O2", "-lineinfo", "-arch=native", "-Xcompiler=-MD", "--keep"].map(OsString::from).to_vec();
    arguments.extend(["--keep-dir".into(), work.into(), source.into()]);
    arguments.extend_from_slice(flags);
    arguments.extend(["-o".into(), built.clone().into()]);

    let output = nvcc::command(toolkit, gpu, &arguments)?.output().cannot("start nvcc")?;
    if output.status.success() && built.is_file() {
        return Ok(built);
    }
    let _ = io::stderr().write_all(&[output.stdout, output.stderr].concat());
    Err(Error::new(USAGE, format!("{} does not compile", source.display())))
}

/// The source, the files that the flags name, and every header.
fn inputs(source: &Path, flags: &[OsString], work: &Path) -> io::Result<BTreeSet<PathBuf>> {
    let mut inputs: BTreeSet<_> = flags.iter().map(PathBuf::from).filter(|path| path.is_file()).collect();
    inputs.insert(source.to_owned());
    for entry in fs::read_dir(work)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "d") {
            inputs.extend(prerequisites(&fs::read(path)?).filter(|input| !input.starts_with(work)));
        }
    }
    Ok(inputs)
}

/// The files after the colon of a Make rule, as compilers write it.
fn prerequisites(rule: &[u8]) -> impl Iterator<Item = PathBuf> + use<> {
    let mut words = Vec::new();
    let (mut word, mut rest) = (Vec::new(), rule);
    while let [byte, tail @ ..] = rest {
        rest = match (byte, tail) {
            (b'\\', [escaped @ (b' ' | b'\t' | b'#'), tail @ ..]) | (b'$', [escaped @ b'$', tail @ ..]) => {
                word.push(*escaped);
                tail
            }
            (b'\\', [b'\n', tail @ ..]) | (b' ' | b'\t' | b'\n', tail) => {
                words.push(std::mem::take(&mut word));
                tail
            }
            _ => {
                word.push(*byte);
                tail
            }
        };
    }
    words.push(word);
    let files = words.into_iter().skip_while(|word| !word.ends_with(b":")).skip(1);
    files.filter(|word| !word.is_empty()).map(|word| OsString::from_vec(word).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prerequisites_are_unescaped() {
        let files: Vec<_> = prerequisites("my\\ app.o: my\\ app.cu \\\n /é/a\\#b.h c$$d.h\n".as_bytes()).collect();
        assert_eq!(files, ["my app.cu", "/é/a#b.h", "c$d.h"].map(PathBuf::from));
    }
}
