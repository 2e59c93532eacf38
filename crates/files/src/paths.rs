//! Which file a path leads to.

use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

/// Linux's own limit on a chain of symbolic links.
const MOST_LINKS: usize = 40;

/// Equal for all paths that lead to one file, through symbolic and hard links too.
#[derive(PartialEq, Eq, Hash)]
pub enum FileIdentity {
    File { device: u64, inode: u64 },
    Missing(PathBuf),
}

impl FileIdentity {
    /// A terminal and `/dev/null` have none, since a write replaces nothing there.
    pub fn of(path: &Path) -> Option<Self> {
        match fs::metadata(path) {
            Ok(file) if file.file_type().is_char_device() || file.file_type().is_socket() => None,
            Ok(file) => Some(Self::File { device: file.dev(), inode: file.ino() }),
            Err(_) => {
                let target = follow_links(path);
                Some(Self::Missing(folder_of(&target).canonicalize().ok()?.join(target.file_name()?)))
            }
        }
    }
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Where a chain of symbolic links ends, whether or not a file is there. It stops at a descriptor.
pub fn follow_links(path: &Path) -> PathBuf {
    let next = |link: &PathBuf| {
        fs::read_link(link).ok().filter(|_| descriptor(link).is_none()).map(|target| folder_of(link).join(target))
    };
    std::iter::successors(Some(path.to_owned()), next).take(MOST_LINKS + 1).last().unwrap_or_default()
}

/// The number of the descriptor that a path such as `/dev/fd/3` names.
pub fn descriptor(path: &Path) -> Option<u32> {
    let number = path.file_name()?.to_str()?.parse().ok()?;
    (folder_of(path).canonicalize().ok()? == Path::new("/proc/self/fd").canonicalize().ok()?).then_some(number)
}
