//! What a program costs under softwarp, from its report and from the system.

use std::ffi::OsString;
use std::fs::{self, File};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

use crate::{Bench, Mode};

#[derive(Clone, Copy)]
pub struct Cost {
    pub instructions: f64,
    pub kernel_seconds: f64,
    /// From the command's start to its end.
    pub wall_seconds: f64,
    pub megabytes: f64,
}

impl Cost {
    /// On one thread. The words are further options, the program and its arguments.
    pub fn of(bench: &Bench, mode: Mode, words: &[OsString]) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let [report, log] = ["report.json", "log"].map(|name| folder.path().join(name));
        let (mut command, output, start) = (bench.under(mode), File::create(&log)?, Instant::now());
        command.args(["--threads", "1", "--json"]).arg(&report).args(words);
        let ended = command.stdout(output.try_clone()?).stderr(output).spawn()?.wait4()?;
        let (wall_seconds, megabytes) = (start.elapsed().as_secs_f64(), ended.rusage.maxrss as f64 / 1e6);
        ensure!(ended.status.success(), "{command:?} failed:\n{}", fs::read_to_string(&log)?);
        let report: serde_json::Value = serde_json::from_slice(&fs::read(report)?)?;
        let launches = report["launches"].as_array().context("the report has no launches")?;
        let sum = |field: &str| launches.iter().filter_map(|launch| launch[field].as_f64()).sum();
        Ok(Self {
            instructions: sum("warp_instructions"),
            kernel_seconds: sum("host_seconds"),
            wall_seconds,
            megabytes,
        })
    }
}
