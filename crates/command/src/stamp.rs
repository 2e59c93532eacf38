//! Tells whether a file has changed, without reading it.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// A file's current metadata. Every write updates its ctime, even one that resets its mtime.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    pub path: PathBuf,
    inode: u64,
    pub bytes: u64,
    changed: ChangeTime,
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().map(|file| Self::new(path, &file))
    }

    /// Of a symbolic link itself, and not of its target.
    pub fn of_link(path: &Path) -> Option<Self> {
        fs::symlink_metadata(path).ok().map(|file| Self::new(path, &file))
    }

    fn new(path: &Path, file: &Metadata) -> Self {
        Self { path: path.to_owned(), inode: file.ino(), bytes: file.len(), changed: ChangeTime::of(file) }
    }

    pub fn is_current(&self) -> bool {
        Self::of(&self.path).as_ref() == Some(self)
    }
}

/// A time on the clock of the file system, which is coarser than the process's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ChangeTime(i64, i64);

impl ChangeTime {
    fn of(file: &Metadata) -> Self {
        Self(file.ctime(), file.ctime_nsec())
    }

    /// The present time, as a new file in `folder` gets it.
    pub fn now_in(folder: &Path) -> io::Result<Self> {
        Ok(Self::of(&tempfile::tempfile_in(folder)?.metadata()?))
    }

    /// Whether the file, or the link that leads to it, has changed since this time.
    pub fn precedes_change_of(self, path: &Path) -> bool {
        [fs::metadata(path), fs::symlink_metadata(path)].iter().flatten().any(|file| Self::of(file) > self)
    }
}
