//! The user's cache, which several processes may share.

pub mod tree;

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, io};

use serde::Serialize;
use serde::de::DeserializeOwned;
use softwarp_files::{PLAIN, draft_in, folder_of};

use crate::error::{CANNOT_RUN, Error, IoContext, Result};
use crate::libraries::Libraries;

const VARIABLE: &str = "SOFTWARP_CACHE";

#[derive(Clone)]
pub struct Cache {
    pub folder: PathBuf,
    pub libraries: Libraries,
}

impl Cache {
    /// Finds the cache, and unpacks the libraries into it if they are missing.
    pub fn open() -> Result<Self> {
        let folder = path_variable(VARIABLE)
            .or_else(|| {
                path_variable("XDG_CACHE_HOME").filter(|path| path.is_absolute()).map(|path| path.join("softwarp"))
            })
            .or_else(|| env::home_dir().map(|home| home.join(".cache/softwarp")))
            .ok_or_else(|| Error::new(CANNOT_RUN, format!("there is no home folder for the cache; set {VARIABLE}")))?;
        let unusable = |error| {
            let message =
                format!("cannot use the cache {}: {error}; set {VARIABLE} to another folder", folder.display());
            Error::new(CANNOT_RUN, message)
        };
        let folder = std::path::absolute(&folder).map_err(unusable)?;
        Ok(Self { libraries: Libraries::unpack(&folder).map_err(unusable)?, folder })
    }

    /// The path of the entry of that kind for `key`.
    pub fn entry(&self, kind: &str, key: impl Hash) -> PathBuf {
        self.folder.join(kind).join(hash_of(key))
    }
}

fn hash_of(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// An empty variable counts as unset.
pub fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Makes `folder`, and waits until no other process holds it. Dropping the result releases the lock.
pub fn lock(folder: &Path) -> io::Result<File> {
    fs::create_dir_all(folder)?;
    let file = lock_file(folder)?;
    file.lock().map(|()| file)
}

/// The lock file is never written, so an existing file of that name is not harmed.
pub fn lock_file(folder: &Path) -> io::Result<File> {
    File::options().append(true).create(true).open(folder.join(".lock"))
}

/// An empty scratch folder for the holder of the lock on `folder`. It removes what a killed process left.
pub fn workspace(folder: &Path) -> Result<tempfile::TempDir> {
    const NAME: &str = ".softwarp-work";
    let _ = fs::remove_dir_all(folder.join(NAME));
    tempfile::Builder::new().prefix(NAME).rand_bytes(0).tempdir_in(folder).cannot_write(folder)
}

/// What `store` left, unless it is missing or damaged.
pub fn load<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let text = fs::read_to_string(path).ok()?;
    let (_, json) = text.split_once('\n').filter(|(checksum, json)| *checksum == hash_of(json))?;
    serde_json::from_str(json).ok()
}

/// Replaces the file in one step. It gets a checksum, since a number that is cut short is still valid JSON.
pub fn store(path: &Path, value: &impl Serialize) -> io::Result<()> {
    let json = serde_json::to_string(value)?;
    fs::create_dir_all(folder_of(path))?;
    let mut draft = draft_in(folder_of(path), PLAIN)?;
    draft.write_all(format!("{}\n{json}", hash_of(&json)).as_bytes())?;
    Ok(draft.persist(path).map(drop)?)
}
