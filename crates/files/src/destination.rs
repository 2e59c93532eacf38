//! Where an output goes, and how it is written there.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::Access;

use crate::paths::{descriptor, folder_of, follow_links};
use crate::replace::{PLAIN, draft_in, replace};

const BUFFER_BYTES: usize = 1 << 16;

#[derive(Clone)]
pub enum Destination {
    StandardOutput,
    StandardError,
    /// A device, a pipe, or a descriptor such as `/dev/fd/3`.
    Stream(PathBuf),
    Regular(PathBuf),
}

impl Destination {
    /// Refuses a path that cannot be written, and changes no file. `-` is standard output.
    pub fn check(path: &Path) -> io::Result<Self> {
        if path == Path::new("-") {
            return Ok(Self::StandardOutput);
        }
        let target = follow_links(path);
        let file = match fs::metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && !names_a_folder(&target) => {
                return draft_in(folder_of(&target), PLAIN).map(|_| Self::Regular(path.to_owned()));
            }
            file => file?,
        };
        // The program writes to our own two streams as well, and replacing their file would lose that.
        let is_open_as = |stream: &dyn AsFd| {
            rustix::fs::fstat(stream).is_ok_and(|own| (own.st_dev, own.st_ino) == (file.dev(), file.ino()))
        };
        match descriptor(&target) {
            _ if file.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
            Some(1) => Ok(Self::StandardOutput),
            Some(2) => Ok(Self::StandardError),
            None if file.is_file() && is_open_as(&io::stdout()) => Ok(Self::StandardOutput),
            None if file.is_file() && is_open_as(&io::stderr()) => Ok(Self::StandardError),
            number => {
                // Opening would end the input of whoever reads a named pipe.
                rustix::fs::access(path, Access::WRITE_OK)?;
                Ok(if file.is_file() && number.is_none() { Self::Regular } else { Self::Stream }(path.to_owned()))
            }
        }
    }

    pub fn path(&self) -> &Path {
        match self {
            Self::StandardOutput => Path::new("/dev/stdout"),
            Self::StandardError => Path::new("/dev/stderr"),
            Self::Stream(path) | Self::Regular(path) => path,
        }
    }

    /// Replaces a regular file in one step, and appends to anything else.
    pub fn write(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        let buffered = |output: &mut dyn Write| {
            let mut output = BufWriter::with_capacity(BUFFER_BYTES, output);
            write(&mut output).and_then(|()| output.flush())
        };
        match self {
            Self::StandardOutput => buffered(&mut io::stdout().lock()),
            Self::StandardError => buffered(&mut io::stderr().lock()),
            Self::Stream(path) => buffered(&mut File::options().append(true).open(path)?),
            Self::Regular(path) => replace(&follow_links(path), |file| buffered(file)),
        }
    }
}

fn names_a_folder(path: &Path) -> bool {
    let text = path.as_os_str().as_encoded_bytes();
    path.file_name().is_none_or(|name| !text.ends_with(name.as_encoded_bytes()))
}
