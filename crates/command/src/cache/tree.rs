//! A folder of the cache whose content is known. A file there that is missing or damaged is replaced.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use softwarp_files::{EXECUTABLE, PLAIN, draft_in, folder_of};

use crate::stamp::Stamp;

/// Holds the files' stamps from when they were last verified. While those match, no file has to be read.
const VERIFIED: &str = ".verified";

/// By relative path.
pub type Tree = BTreeMap<PathBuf, Content>;

pub enum Content {
    Bytes(Cow<'static, [u8]>),
    Script(Vec<u8>),
    Link(PathBuf),
}

/// Creates or repairs `folder`. Several processes may do so at once, and an intact folder may be read-only.
pub fn ensure(folder: &Path, tree: impl FnOnce() -> io::Result<Tree>) -> io::Result<()> {
    let holds = |stamp: &Stamp| stamp.path.starts_with(folder) && Stamp::of_link(&stamp.path).as_ref() == Some(stamp);
    if super::load::<Vec<Stamp>>(&folder.join(VERIFIED)).is_some_and(|stamps| stamps.iter().all(holds)) {
        return Ok(());
    }
    let (mut lock, mut stamps) = (None, Vec::new());
    for (name, content) in tree()? {
        let path = folder.join(name);
        if lock.is_none() && !content.is_at(&path) {
            make_folder(folder, folder)?;
            lock = Some(super::lock(folder)?);
        }
        // Another process may have repaired it meanwhile, and be using it.
        if lock.is_some() && !content.is_at(&path) {
            content.put_at(&path, folder)?;
        }
        stamps.extend(Stamp::of_link(&path));
    }
    // Without the stamps the files are read again next time.
    let _ = super::store(&folder.join(VERIFIED), &stamps);
    Ok(())
}

/// As one word for the shell.
pub fn quoted(word: impl AsRef<OsStr>) -> io::Result<Vec<u8>> {
    Ok(shlex::bytes::try_quote(word.as_ref().as_encoded_bytes()).map_err(io::Error::other)?.into_owned())
}

impl Content {
    /// A shell script that gives its own arguments to the command.
    pub fn script(command: &[u8]) -> Self {
        Self::Script([b"#!/bin/sh\n", command, b" \"$@\"\n"].concat())
    }

    fn is_at(&self, path: &Path) -> bool {
        let has = |bytes: &[u8], mode: u32| {
            let file = fs::symlink_metadata(path);
            file.is_ok_and(|file| file.is_file() && file.len() == bytes.len() as u64 && file.mode() & mode == mode)
                && fs::read(path).is_ok_and(|own| own == bytes)
        };
        match self {
            Self::Bytes(bytes) => has(bytes, 0o400),
            Self::Script(bytes) => has(bytes, 0o500),
            Self::Link(target) => fs::read_link(path).is_ok_and(|own| own == *target),
        }
    }

    /// Replaces the file atomically.
    fn put_at(&self, path: &Path, root: &Path) -> io::Result<()> {
        let file = |bytes: &[u8], mode| {
            let mut draft = draft_in(root, mode)?;
            draft.write_all(bytes).map(|()| draft.into_temp_path())
        };
        let draft = match self {
            Self::Bytes(bytes) => file(bytes, PLAIN)?,
            Self::Script(bytes) => file(bytes, EXECUTABLE)?,
            Self::Link(target) => {
                tempfile::Builder::new().make_in(root, |link| symlink(target, link))?.into_temp_path()
            }
        };
        make_folder(folder_of(path), root)?;
        if path.is_dir() && !path.is_symlink() {
            fs::remove_dir_all(path)?;
        }
        Ok(draft.persist(path)?)
    }
}

/// Removes any file within `root` that has the name of a folder on the way.
fn make_folder(folder: &Path, root: &Path) -> io::Result<()> {
    for part in folder.ancestors().take_while(|part| part.starts_with(root)).filter(|part| !part.is_dir()) {
        // Usually there is no such file. Any other failure is reported below.
        let _ = fs::remove_file(part);
    }
    fs::create_dir_all(folder)
}
