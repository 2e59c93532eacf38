//! Errors, exit statuses, and writing to the user.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use crate::text::escaped;

/// `check` found an error, a kernel deadlocked or timed out, or the toolkit could not be installed.
pub const FAILED: u8 = 1;
/// Wrong arguments, a bad description, or a source file that does not compile.
pub const USAGE: u8 = 2;
/// A kernel could not run, or softwarp could not set itself up.
pub const CANNOT_RUN: u8 = 125;
pub const NO_SUCH_PROGRAM: u8 = 127;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug)]
pub struct Error {
    pub status: u8,
    pub message: String,
}

impl Error {
    pub fn new(status: u8, message: impl Display) -> Self {
        Self { status, message: message.to_string() }
    }

    pub fn with_status(self, status: u8) -> Self {
        Self { status, ..self }
    }
}

impl From<softwarp_arch::Error> for Error {
    fn from(error: softwarp_arch::Error) -> Self {
        match error {
            softwarp_arch::Error::Unknown { .. } | softwarp_arch::Error::NoPreset { .. } => {
                Self::new(USAGE, format!("{error} (`softwarp gpus` lists them)"))
            }
            softwarp_arch::Error::Invalid { .. } => Self::new(USAGE, error),
        }
    }
}

/// Says what was being done when the system refused.
pub trait IoContext<T>: Sized {
    fn cannot(self, action: impl Display) -> Result<T>;

    fn cannot_write(self, path: &Path) -> Result<T> {
        self.cannot(format_args!("write {}", path.display()))
    }
}

impl<T, E: Display> IoContext<T> for std::result::Result<T, E> {
    fn cannot(self, action: impl Display) -> Result<T> {
        self.map_err(|error| Error::new(CANNOT_RUN, format!("cannot {action}: {error}")))
    }
}

/// Writes to standard error in one piece, so that the program's output does not cut in. Control characters are
/// spelled out, since messages quote users' text.
pub fn tell(message: impl Display) {
    // With standard error closed there is nobody to tell, and the report and the status still count.
    let _ = io::stderr().write_all(escaped(&format!("softwarp: {message}\n")).as_bytes());
}

pub fn print(text: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = io::stdout();
    printed(stdout.write_all(text.as_ref()).and_then(|()| stdout.flush()))
}

/// Judges a write to standard output. A reader that has seen enough, as `head` does, is no error.
pub fn printed(result: io::Result<()>) -> Result<()> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.cannot("write to standard output"),
    }
}
