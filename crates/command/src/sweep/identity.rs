//! A point's name, and the inputs that are known before it runs. Each description, program and file is read once.

use std::collections::HashMap;
use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use softwarp_arch::Description;

use super::digests::digest;
use super::inputs::ExpectedInputs;
use super::snapshot::Snapshot;
use crate::args::Program;
use crate::error::{Error, IoContext, NO_SUCH_PROGRAM, Result};
use crate::toolkit::{Hipcc, Toolkit, compiler_variables, host_programs, on_path};

/// The prefixes of the environment variables that change what a program loads or finds, beside the compilers' own.
const VARIABLES: [&str; 10] = [
    "CUDA_",
    "HSA_",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "NUMBA_",
    "PYTHONHOME",
    "PYTHONPATH",
    "ROCR_",
    "SOFTWARP_GPU",
    "TRITON_",
];

/// A digest, and the files that it follows from.
type DigestedFiles = (String, Vec<PathBuf>);

pub struct PointNamer<'a, 'b> {
    snapshot: &'a mut Snapshot<'b>,
    folder: String,
    /// softwarp's own build, the compilers and the variables.
    setting: DigestedFiles,
    gpus: HashMap<PathBuf, DigestedFiles>,
    programs: HashMap<PathBuf, DigestedFiles>,
    on_path: HashMap<PathBuf, Option<PathBuf>>,
}

impl<'a, 'b> PointNamer<'a, 'b> {
    pub fn new(snapshot: &'a mut Snapshot<'b>) -> Result<Self> {
        let softwarp = env::current_exe().cannot("find softwarp itself")?;
        let nvcc = Toolkit::find(&snapshot.digests.cache).ok().map(|toolkit| toolkit.compiler.path);
        let compilers = (nvcc, Hipcc::find().ok().map(|hipcc| hipcc.path), host_programs());
        let setting =
            digest(format!("{:?}", (snapshot.digest_of(&softwarp), compilers, compiler_variables(&VARIABLES))));
        let folder = digest(env::current_dir().cannot("find the working folder")?.as_os_str().as_encoded_bytes());
        let (gpus, programs, on_path) = Default::default();
        Ok(Self { snapshot, folder, setting: (setting, vec![softwarp]), gpus, programs, on_path })
    }

    /// `options` are the point's for `softwarp profile`.
    pub fn identify(
        &mut self,
        gpu: PathBuf,
        options: &[String],
        program: &Program,
    ) -> Result<(String, ExpectedInputs)> {
        let missing_program =
            || Error::new(NO_SUCH_PROGRAM, format!("there is no program {}", program.command[0].display()));
        let file = program.file().ok_or_else(missing_program)?;
        if !self.gpus.contains_key(&gpu) {
            let description = Description::load(&gpu)?;
            let files = description.files().to_vec();
            self.gpus.insert(gpu.clone(), (digest(description.finish()?.to_toml()), files));
        }
        let own = self.programs.entry(file).or_insert_with_key(|file| {
            let files = [vec![file.clone()], linked_libraries(file, &self.snapshot.digests.cache.folder)].concat();
            (digest(format!("{:?}", (self.snapshot.digest_of(file), &files))), files)
        });
        let parts = [&self.setting, &self.gpus[&gpu], own];
        let code = Vec::from_iter(parts.iter().flat_map(|(_, files)| files).cloned());

        // A wrapper such as `env` or `sh -c` may find the real program on the PATH.
        let paths = program.named_files();
        let mut locate =
            |name: &PathBuf| self.on_path.entry(name.clone()).or_insert_with(|| on_path(name).next()).clone();
        let found =
            Vec::from_iter(paths.iter().filter(|name| name.parent() == Some(Path::new(""))).filter_map(&mut locate));
        let name = digest(format!("{:?}", (parts.map(|(digest, _)| digest), options, &program.command, &found)));

        let paths = paths.into_iter().filter(|path| !is_virtual(path));
        let (mut named, missing): (Vec<_>, Vec<_>) = paths.chain(found).partition(|path| path.exists());
        named.retain(|path| path.is_file());
        code.iter().chain(&named).for_each(|path| _ = self.snapshot.digest_of(path));
        Ok((name, ExpectedInputs { folder: self.folder.clone(), code, named, missing }))
    }
}

/// Linux generates such a file as it is read, and differently for each process.
fn is_virtual(path: &Path) -> bool {
    ["/dev", "/proc", "/sys"].iter().any(|top| path.starts_with(top)) && !path.starts_with("/dev/shm")
}

/// Those that the loader finds for it now, but for our own. A script or a source file has none.
fn linked_libraries(program: &Path, cache: &Path) -> Vec<PathBuf> {
    let listing = Command::new("ldd").arg(Path::new(".").join(program)).stdin(Stdio::null()).output();
    let listing = listing.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default();
    let paths = listing.lines().filter_map(|line| line.split_once(" => ")?.1.rsplit_once(" (0x"));
    paths.map(|(path, _)| PathBuf::from(path)).filter(|path| !path.starts_with(cache)).collect()
}
