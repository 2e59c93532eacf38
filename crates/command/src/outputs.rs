//! Refuses an output that would replace one of the command's inputs, or another of its outputs.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use softwarp_files::{Destination, FileIdentity, follow_links};

use crate::error::{Error, Result, USAGE};
use crate::report_file::ReportFile;

/// A program can load or run code that no argument names, so a report replaces no file of these kinds.
const CODE_EXTENSIONS: [&str; 15] =
    ["c", "cc", "cpp", "cu", "cuh", "cxx", "h", "hh", "hip", "hpp", "inc", "inl", "ptx", "py", "sh"];
const CODE_STARTS: [&[u8]; 3] = [b"\x7fELF", b"!<arch>\n", b"#!"];

/// Outputs and inputs may be added in any order.
#[derive(Default)]
pub struct Outputs {
    outputs: Vec<Output>,
    inputs: HashMap<FileIdentity, PathBuf>,
}

struct Output {
    option: &'static str,
    destination: Destination,
    identity: Option<FileIdentity>,
}

impl Outputs {
    pub fn add(&mut self, option: &'static str, path: &Path) -> Result<ReportFile> {
        let file = ReportFile::check(path)?;
        let output = Output { option, identity: FileIdentity::of(file.0.path()), destination: file.0.clone() };
        if let Some(other) = self.outputs.iter().find(|other| other.clashes_with(&output)) {
            return Err(Error::new(USAGE, format!("{} and {option} need different files", other.option)));
        } else if matches!(&file.0, Destination::Regular(path) if is_code(path)) {
            let message = format!("{option} would replace {}, which is a program or source code", path.display());
            return Err(Error::new(USAGE, message + "; give it another file"));
        }
        self.outputs.push(output);
        self.refuse_inputs().map(|()| file)
    }

    pub fn add_optional(&mut self, option: &'static str, path: Option<&Path>) -> Result<Option<ReportFile>> {
        path.map(|path| self.add(option, path)).transpose()
    }

    /// Adds inputs. They need not exist yet.
    pub fn protect<P: AsRef<Path>>(&mut self, inputs: impl IntoIterator<Item = P>) -> Result<()> {
        let identified = |path: P| Some((FileIdentity::of(path.as_ref())?, path.as_ref().to_owned()));
        self.inputs.extend(inputs.into_iter().filter_map(identified));
        self.refuse_inputs()
    }

    pub fn is_empty(&self) -> bool {
        self.outputs.is_empty()
    }

    fn refuse_inputs(&self) -> Result<()> {
        // Writing to a pipe replaces nothing, even if the program has it too.
        let files = self
            .outputs
            .iter()
            .filter(|output| output.destination.path().is_file() || !output.destination.path().exists());
        let mut clashes = files.filter_map(|output| Some((output, self.inputs.get(output.identity.as_ref()?)?)));
        match clashes.find(|(output, input)| !output.is_shared_stream(input)) {
            Some((Output { option, .. }, input)) => {
                let message = format!("{option} would replace {}, which is an input of this command", input.display());
                Err(Error::new(USAGE, message + "; give it another file"))
            }
            None => Ok(()),
        }
    }
}

impl Output {
    fn clashes_with(&self, other: &Self) -> bool {
        use Destination::{StandardError, StandardOutput};
        match (&self.destination, &other.destination) {
            (StandardOutput, StandardOutput) | (StandardError, StandardError) => true,
            (StandardOutput, StandardError) | (StandardError, StandardOutput) => false,
            _ => self.identity.is_some() && self.identity == other.identity,
        }
    }

    /// As in `--json - ./app /dev/stdout`, where the report only follows what the program writes.
    fn is_shared_stream(&self, input: &Path) -> bool {
        !matches!(self.destination, Destination::Regular(_))
            && ["/dev", "/proc"].iter().any(|folder| input.starts_with(folder))
    }
}

fn is_code(path: &Path) -> bool {
    let mut start = Vec::new();
    let is_read = File::open(path).and_then(|file| file.take(8).read_to_end(&mut start)).is_ok_and(|count| count > 0);
    let has_extension = |own: &std::ffi::OsStr| CODE_EXTENSIONS.iter().any(|known| own == *known);
    is_read
        && (follow_links(path).extension().is_some_and(has_extension)
            || CODE_STARTS.iter().any(|known| start.starts_with(known)))
}
