//! The three files that a sweep ends with: its table as CSV and as JSON, and its plot.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::options::SweepOptions;
use super::plan::Plan;
use super::plot;
use super::store::{PointResult, Store};
use super::table::Table;
use crate::error::{Error, Result, USAGE};
use crate::outputs::Outputs;
use crate::report_file::ReportFile;

/// Each file that a sweep writes has a recognisable text within this many bytes of its start.
const MARKED_BYTES: u64 = 1 << 16;

pub struct ResultFiles {
    pub outputs: Outputs,
    pub csv: (PathBuf, ReportFile),
    json: (PathBuf, ReportFile),
    pub plot: (PathBuf, ReportFile),
}

impl ResultFiles {
    /// A file that the user has not named is replaced only if a sweep made it.
    pub fn check(options: &SweepOptions, store: &Store) -> Result<Self> {
        let mut outputs = Outputs::default();
        let mut add = |option, given: &Option<PathBuf>, name, mark| {
            let path = given.clone().unwrap_or_else(|| options.out.join(name));
            let refuse = |message| Err(Error::new(USAGE, message));
            if given.is_none() && !is_free_or_marked(&path, mark) {
                let path = path.display();
                return refuse(format!("{path} is not from a sweep; move it, or give {option} or --out another place"));
            } else if store.holds(&path) {
                return refuse(format!("{option} names {}, which is among the sweep's own files", path.display()));
            }
            outputs.add(option, &path).map(|file| (path, file))
        };
        let csv = add("--csv", &options.csv, "table.csv", ",point,status,error,kernel,grid,block,launches,")?;
        let json = add("--json", &options.json, "table.json", "\n  \"columns\": [\n    \"gpu\",\n")?;
        let plot = add("--plot", &options.plot, "plot.svg", plot::TITLE)?;
        Ok(Self { outputs, csv, json, plot })
    }

    /// Writes all three files, even if one fails.
    pub fn write(&self, plan: &Plan, results: &[Option<PointResult>]) -> Result<()> {
        let table = Table::new(plan, results);
        let draw = || plot::draw(plan, results).map_err(|error| io::Error::other(error.to_string()));
        let written = [
            self.csv.1.write_with(|output| table.write_csv(output)),
            self.json.1.write(&table),
            self.plot.1.write_with(|output| output.write_all(draw()?.as_bytes())),
        ];
        written.into_iter().collect()
    }
}

fn is_free_or_marked(path: &Path, mark: &str) -> bool {
    let mut start = Vec::new();
    !path.is_file()
        || File::open(path)
            .and_then(|file| file.take(MARKED_BYTES).read_to_end(&mut start))
            .is_ok_and(|count| count == 0 || String::from_utf8_lossy(&start).contains(mark))
}
