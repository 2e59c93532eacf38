//! The files that a point's result depends on. Each point stores their digests as they were when it ran.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};

use serde::{Deserialize, Serialize};
use softwarp_report::channel::REPLACED_MARK;

use super::digests::Digests;
use super::store::Store;
use crate::error::Result;
use crate::stamp::ChangeTime;
use crate::toolkit::paths_in;

/// A placeholder for the digest of a file that changed while the point ran. It matches no real digest.
const CHANGED: &str = "changed";

/// Digests by absolute path.
pub type DigestList = BTreeMap<PathBuf, String>;

/// What is known of a point's inputs before it runs.
#[derive(Clone, Serialize, Deserialize)]
pub struct ExpectedInputs {
    /// A digest of the working folder's path, on which relative paths depend.
    pub folder: String,
    /// softwarp, the GPU's description, the program and the libraries that it links.
    pub code: Vec<PathBuf>,
    /// The files that the arguments name. The program may write some of them.
    pub named: Vec<PathBuf>,
    /// What the arguments would name, if it existed. The program may make some of them.
    pub missing: Vec<PathBuf>,
}

/// The paths that a point's processes have reported.
pub struct ObservedInputs {
    /// The dependencies of a source file's build. `None` if that failed.
    pub built_from: Option<Vec<PathBuf>>,
    /// Executables, shared libraries and Python's files, as `LOADED_FILES_VARIABLE` describes.
    pub loaded: Vec<PathBuf>,
}

/// What a finished point has stored of its inputs.
#[derive(Serialize, Deserialize)]
pub struct Inputs {
    pub folder: String,
    /// Their names in the store. Most points of a sweep share them.
    pub lists: Vec<String>,
    /// False if the program could not be built, which leaves its headers unknown.
    pub is_complete: bool,
    /// Files among the arguments that were written while the point ran. Nothing tells whether it also read them.
    pub written: Vec<String>,
    /// Files that it loaded after they were written during its run, as when a script builds the program. Their own
    /// sources are unknown.
    pub built: Vec<String>,
}

/// Of a file in which NUL ends each path.
pub fn paths_listed_in(file: &Path) -> Option<Vec<PathBuf>> {
    let bytes = fs::read(file).ok()?;
    let paths = BTreeSet::from_iter(bytes.split(|&byte| byte == 0).filter(|path| !path.is_empty()));
    Some(paths.into_iter().map(|path| OsStr::from_bytes(path).into()).collect())
}

pub struct Recorder<'a> {
    pub store: &'a Store,
    digests: &'a Digests,
    /// What is in the cache follows from softwarp's own build, and from the other inputs.
    untracked_folders: Vec<PathBuf>,
    untracked_devices: Vec<u64>,
}

impl<'a> Recorder<'a> {
    pub fn new(store: &'a Store, digests: &'a Digests) -> Self {
        let cache = &digests.cache.folder;
        let mut untracked_folders = Vec::from_iter(cache.canonicalize().into_iter().chain([cache.clone()]));
        untracked_folders.retain(|cache| !store.folder.starts_with(cache));
        Self { store, digests, untracked_folders, untracked_devices: Vec::new() }
    }

    /// A node of a cluster has system files of its own, which the sweep cannot compare with those that it sees.
    pub fn on_node(self) -> Self {
        let devices = ["/", "/usr", "/opt", "/var", "/tmp"].into_iter().filter_map(|top| device_of(Path::new(top)));
        let shared = device_of(&self.store.folder);
        Self { untracked_devices: devices.filter(|device| Some(*device) != shared).collect(), ..self }
    }

    pub fn record(&self, expected: &ExpectedInputs, observed: ObservedInputs, started: ChangeTime) -> Result<Inputs> {
        let is_complete = observed.built_from.is_some();
        let (mut code, mut loaded) = (observed.built_from.unwrap_or_default(), Vec::new());
        code.extend_from_slice(&expected.code);
        for entry in observed.loaded {
            match entry.as_os_str().as_bytes().strip_prefix(REPLACED_MARK.as_bytes()) {
                Some(path) => code.push(OsStr::from_bytes(path).into()),
                None => loaded.push(entry),
            }
        }
        loaded.extend(hiding_libraries(&loaded));
        let code = self.list(&code, started);
        loaded.retain(|path| !code.contains_key(path));
        let (loaded, built) = without_changed(self.list(&loaded, started));
        let (mut named, written) = without_changed(self.list(&expected.named, started));
        // A file that the point creates is not one of its inputs.
        let (missing, _made) = without_changed(self.list(&expected.missing, started));
        named.extend(missing.into_iter().filter(|(path, _)| !path.is_dir()));
        let lists = [code, loaded, named].iter().map(|list| self.store.save_list(list)).collect::<Result<_>>()?;
        Ok(Inputs { folder: expected.folder.clone(), lists, is_complete, written, built })
    }

    fn list(&self, paths: &[PathBuf], started: ChangeTime) -> DigestList {
        let entry = |path: PathBuf| {
            // The digest comes first, so that a change while the file is read is seen too.
            let digest = self.digests.of(&path);
            let digest = if started.precedes_change_of(&path) { CHANGED.to_owned() } else { digest };
            (path, digest)
        };
        paths.iter().filter_map(|path| path::absolute(path).ok()).filter(|path| self.tracks(path)).map(entry).collect()
    }

    fn tracks(&self, path: &Path) -> bool {
        !self.untracked_folders.iter().any(|folder| path.starts_with(folder))
            && !self.untracked_devices.iter().any(|device| device_of(path) == Some(*device))
    }
}

/// Also gives the paths of those that changed.
fn without_changed(list: DigestList) -> (DigestList, Vec<String>) {
    let (changed, rest): (DigestList, DigestList) = list.into_iter().partition(|(_, digest)| digest == CHANGED);
    (rest, changed.keys().map(|path| path.to_string_lossy().into_owned()).collect())
}

/// Of the file, or else of the nearest folder above it.
fn device_of(path: &Path) -> Option<u64> {
    path.ancestors().find_map(|path| fs::metadata(path).ok()).map(|file| file.dev())
}

/// The paths at which the loader would find a new library before one of these.
fn hiding_libraries(loaded: &[PathBuf]) -> Vec<PathBuf> {
    let folders = paths_in("LD_LIBRARY_PATH");
    let names = loaded.iter().filter_map(|path| path.file_name()).filter(|name| name.to_string_lossy().contains(".so"));
    names.flat_map(|name| folders.iter().map(move |folder| folder.join(name))).filter(|path| !path.exists()).collect()
}
