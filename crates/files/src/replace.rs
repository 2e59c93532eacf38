//! Replaces a file in one step, so that a reader, a crash or a full disk finds either the old file or the new.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::Path;

use tempfile::NamedTempFile;

use crate::folder_of;

/// The umask applies to both.
pub const PLAIN: u32 = 0o666;
pub const EXECUTABLE: u32 = 0o777;

/// An empty file in `folder`, which is removed unless it is persisted.
pub fn draft_in(folder: &Path, mode: u32) -> io::Result<NamedTempFile> {
    let create = |path: &Path| File::options().write(true).create_new(true).mode(mode).open(path);
    // Unlike `tempfile_in`, this keeps the draft's name out of the error.
    tempfile::Builder::new().prefix(".softwarp-").make_in(folder, create)
}

/// The new file keeps the old one's permissions and owner. `path` must not be a symbolic link.
pub fn replace(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    put(path, write, |_| Ok(()))
}

/// Like [`replace`], but it waits for the disk even if there is no old file to lose.
pub fn replace_durably(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    put(path, write, File::sync_all)
}

fn put(
    path: &Path,
    write: impl FnOnce(&mut File) -> io::Result<()>,
    finish_new_file: fn(&File) -> io::Result<()>,
) -> io::Result<()> {
    let Some(old) = fs::metadata(path).ok().filter(|old| old.is_file()) else {
        let mut draft = draft_in(folder_of(path), PLAIN)?;
        write(draft.as_file_mut())?;
        finish_new_file(draft.as_file())?;
        return Ok(draft.persist(path).map(drop)?);
    };
    let mut draft = match draft_in(folder_of(path), 0o600) {
        Err(error) if forbids_renaming(&error) => NamedTempFile::new()?,
        draft => draft?,
    };
    write(draft.as_file_mut())?;
    // Only root may give a file away, and some file systems have neither owners nor permissions.
    let file = draft.as_file();
    let _ = fchown(file, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(file, None, Some(old.gid())));
    let _ = file.set_permissions(Permissions::from_mode(old.mode() & 0o777));
    file.sync_all()?;
    match draft.persist(path) {
        Err(failure) if forbids_renaming(&failure.error) => {
            io::copy(&mut failure.file.reopen()?, &mut File::create(path)?).map(drop)
        }
        result => Ok(result.map(drop)?),
    }
}

/// A file in a read-only folder, or one that is mounted into a container, can only be written in place.
fn forbids_renaming(error: &io::Error) -> bool {
    use ErrorKind::{CrossesDevices, PermissionDenied, ReadOnlyFilesystem, ResourceBusy};
    matches!(error.kind(), CrossesDevices | PermissionDenied | ReadOnlyFilesystem | ResourceBusy)
}
