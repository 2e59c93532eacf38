//! The reports that `ncu -o` and `nsys profile` store: lines of JSON, with a heading and then one for each record.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result, USAGE};
use crate::outputs::Outputs;
use crate::report_file::ReportFile;

const VERSION: u32 = 1;

fn first_line(tool: &str) -> String {
    format!("{{\"format\":\"softwarp-{tool}\",\"version\":{VERSION}}}\n")
}

/// As NVIDIA's tools do, it replaces a file only if it `may_replace`.
pub fn claim(outputs: &mut Outputs, option: &'static str, path: &Path, may_replace: bool) -> Result<ReportFile> {
    if !may_replace && path.symlink_metadata().is_ok() {
        return Err(Error::new(USAGE, format!("{} exists; give --force-overwrite to replace it", path.display())));
    }
    outputs.add(option, path)
}

pub fn write<Record: Serialize>(
    file: &ReportFile,
    tool: &str,
    heading: &impl Serialize,
    records: impl Iterator<Item = io::Result<Record>>,
) -> Result<()> {
    file.write_with(|output| {
        writeln!(output, "{}{}", first_line(tool), serde_json::to_string(heading)?)?;
        records.into_iter().try_for_each(|record| writeln!(output, "{}", serde_json::to_string(&record?)?))
    })
}

pub fn read<Heading: DeserializeOwned, Record: DeserializeOwned>(
    tool: &str,
    path: &Path,
) -> Result<(Heading, Vec<Record>)> {
    let read = || {
        let (mut file, expected, mut start) = (BufReader::new(File::open(path)?), first_line(tool), Vec::new());
        file.by_ref().take(expected.len() as u64).read_to_end(&mut start)?;
        if start != expected.as_bytes() {
            return Err(io::Error::other(format!("softwarp's {tool} reads only the reports that it has written")));
        }
        let mut lines = file.lines();
        let heading = serde_json::from_str(&lines.next().unwrap_or_else(|| Ok(String::new()))?)?;
        Ok((heading, lines.map(|line| Ok(serde_json::from_str(&line?)?)).collect::<io::Result<_>>()?))
    };
    read().map_err(|error| Error::new(USAGE, format!("cannot read {}: {error}", path.display())))
}
