//! Where a report goes, and how it is written there.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::Access;
use serde::Serialize;

use crate::error::{Context, Result, USAGE, printed};
use crate::replace::{self, folder_of};

const BUFFER_BYTES: usize = 1 << 16;
/// Linux follows no more.
const MOST_LINKS: usize = 40;

#[derive(Clone)]
pub enum ReportFile {
    StandardOutput,
    StandardError,
    /// A device, a pipe, or a descriptor such as `/dev/fd/3`.
    Stream(PathBuf),
    Regular(PathBuf),
}

impl ReportFile {
    /// Refuses a path that cannot be written, and leaves it as it is. Commands get theirs from `Outputs::add`.
    pub fn check(path: &Path) -> Result<Self> {
        if path == Path::new("-") { Ok(Self::StandardOutput) } else { as_usage(Self::probe(path), path) }
    }

    fn probe(path: &Path) -> io::Result<Self> {
        let target = follow_links(path);
        let file = match fs::metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && !names_a_folder(&target) => {
                return replace::draft_in(folder_of(&target), replace::PLAIN).map(|_| Self::Regular(path.to_owned()));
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

    pub fn write(&self, report: &impl Serialize) -> Result<()> {
        self.write_with(|output| {
            serde_json::to_writer_pretty(&mut *output, report)?;
            writeln!(output)
        })
    }

    pub fn write_with(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let buffered = |output: &mut dyn Write| {
            let mut output = BufWriter::with_capacity(BUFFER_BYTES, output);
            write(&mut output).and_then(|()| output.flush())
        };
        let written = match self {
            Self::StandardOutput => return printed(buffered(&mut io::stdout().lock())),
            Self::StandardError => buffered(&mut io::stderr().lock()),
            Self::Stream(path) => File::options().append(true).open(path).and_then(|mut file| buffered(&mut file)),
            Self::Regular(path) => replace::replace(&follow_links(path), |file| buffered(file)),
        };
        as_usage(written, self.path())
    }
}

/// Where a chain of symbolic links ends, whether or not a file is there. It stops at a descriptor.
pub fn follow_links(path: &Path) -> PathBuf {
    let next = |link: &PathBuf| {
        fs::read_link(link).ok().filter(|_| descriptor(link).is_none()).map(|target| folder_of(link).join(target))
    };
    std::iter::successors(Some(path.to_owned()), next).take(MOST_LINKS + 1).last().unwrap_or_default()
}

/// The number of the descriptor that a path such as `/dev/fd/3` names.
fn descriptor(path: &Path) -> Option<u32> {
    let number = path.file_name()?.to_str()?.parse().ok()?;
    (folder_of(path).canonicalize().ok()? == Path::new("/proc/self/fd").canonicalize().ok()?).then_some(number)
}

fn names_a_folder(path: &Path) -> bool {
    let text = path.as_os_str().as_encoded_bytes();
    path.file_name().is_none_or(|name| !text.ends_with(name.as_encoded_bytes()))
}

fn as_usage<T>(result: io::Result<T>, path: &Path) -> Result<T> {
    result.cannot(format_args!("write the report to {}", path.display())).map_err(|error| error.with_status(USAGE))
}
