//! Where `--json` goes.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::Access;
use serde::Serialize;

use crate::error::{Context, Result, USAGE, print};

pub enum ReportFile {
    StandardOutput,
    Path(PathBuf),
}

impl ReportFile {
    /// Refuses a path that cannot be written, and leaves it as it is.
    pub fn check(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            return Ok(Self::StandardOutput);
        }
        as_usage(probe(path), path)?;
        Ok(Self::Path(path.to_owned()))
    }

    pub fn write(&self, report: &impl Serialize) -> Result<()> {
        let mut json = serde_json::to_vec_pretty(report).cannot("put the report in JSON")?;
        json.push(b'\n');
        match self {
            Self::StandardOutput => print(json),
            Self::Path(path) => as_usage(fs::write(path, json), path),
        }
    }
}

fn probe(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        Err(io::ErrorKind::IsADirectory.into())
    } else if path.exists() {
        // Opening would end the input of whoever reads a named pipe.
        Ok(rustix::fs::access(path, Access::WRITE_OK)?)
    } else {
        File::create(path)?;
        fs::remove_file(fs::canonicalize(path)?)
    }
}

fn as_usage(result: io::Result<()>, path: &Path) -> Result<()> {
    result.cannot(format_args!("write the report to {}", path.display())).map_err(|error| error.with_status(USAGE))
}
