//! A report's destination, whose failures are the command's errors.

use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;
use softwarp_files::Destination;

use crate::error::{IoContext, Result, USAGE, printed};

#[derive(Clone)]
pub struct ReportFile(pub Destination);

impl ReportFile {
    /// Commands get theirs from `Outputs::add`, which also protects their inputs.
    pub fn check(path: &Path) -> Result<Self> {
        as_usage(Destination::check(path).map(Self), path)
    }

    pub fn write(&self, report: &impl Serialize) -> Result<()> {
        self.write_with(|output| {
            serde_json::to_writer_pretty(&mut *output, report)?;
            writeln!(output)
        })
    }

    pub fn write_with(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        match (&self.0, self.0.write(write)) {
            (Destination::StandardOutput, written) => printed(written),
            (destination, written) => as_usage(written, destination.path()),
        }
    }
}

fn as_usage<T>(result: io::Result<T>, path: &Path) -> Result<T> {
    result.cannot(format_args!("write the report to {}", path.display())).map_err(|error| error.with_status(USAGE))
}
