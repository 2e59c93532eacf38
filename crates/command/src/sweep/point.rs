//! Runs one point, and stores what came of it.

use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use rustix::process::Signal;
use softwarp_report::channel::LOADED_FILES_VARIABLE;
use softwarp_report::{Report, Severity};

use super::inputs::{ObservedInputs, Recorder, paths_listed_in};
use super::plan::Point;
use super::store::{FORMAT, PointResult, read_json};
use super::table;
use crate::check::diagnostic::code_of;
use crate::error::{IoContext, Result};
use crate::execution::{BUILD_FILES_VARIABLE, spawn_tied};
use crate::stamp::ChangeTime;

/// A signal that ends a point may be on its way to us too, and then the point was interrupted and has not failed.
const SIGNAL_GRACE: Duration = Duration::from_secs(1);
const SIGNALLED: i32 = 128;

/// A point that fails is no error.
pub fn run(recorder: &Recorder, point: &Point, threads: usize) -> Result<PointResult> {
    let store = recorder.store;
    let work = tempfile::tempdir_in(store.work()).cannot_write(&store.work())?;
    let [log, report, built_from, loaded] =
        ["log", "report.json", "built-from", "loaded"].map(|name| work.path().join(name));
    let started = File::create(&loaded).and_then(|_| ChangeTime::now_in(work.path())).cannot_write(&loaded)?;
    let output = File::create(&log).cannot_write(&log)?;
    let mut command = Command::new(env::current_exe().cannot("find softwarp itself")?);
    command.args(["profile", "--threads", &threads.to_string(), "--json"]).arg(&report);
    command.args(&point.options).arg("--").args(&point.command);
    command.env(BUILD_FILES_VARIABLE, &built_from).env(LOADED_FILES_VARIABLE, &loaded);
    command.stdin(Stdio::null()).stdout(output.try_clone().cannot_write(&log)?).stderr(output);
    let ending = spawn_tied(&mut command, Signal::TERM).and_then(|mut child| child.wait()).cannot("run a point")?;
    let status = ending.code().or(ending.signal().map(|signal| SIGNALLED + signal)).unwrap_or(SIGNALLED);
    if status > SIGNALLED {
        thread::sleep(SIGNAL_GRACE);
    }

    let observed = ObservedInputs {
        built_from: if point.is_source { paths_listed_in(&built_from) } else { Some(Vec::new()) },
        loaded: paths_listed_in(&loaded).unwrap_or_default(),
    };
    let parsed = read_json::<Report>(&report);
    let printed = String::from_utf8_lossy(&fs::read(&log).unwrap_or_default()).into_owned();
    let finished = PointResult {
        format: FORMAT,
        options: point.options.clone(),
        command: point.command.clone(),
        gpu: parsed.as_ref().map(|report| report.gpu.clone()),
        validation: parsed.as_ref().and_then(|report| report.validation.clone()),
        status,
        error: failure(status, parsed.as_ref(), &printed),
        kernels: parsed.as_ref().map(table::kernels).unwrap_or_default(),
        inputs: Some(recorder.record(&point.inputs, observed, started)?),
    };
    for (file, extension) in [(log, "log"), (report, "report.json")].into_iter().filter(|(file, _)| file.exists()) {
        fs::rename(&file, store.file(point, extension)).cannot_write(&store.folder)?;
    }
    store.save(point, &finished).map(|()| finished)
}

/// In words that are the same on every run, so they hold no address.
fn failure(status: i32, report: Option<&Report>, printed: &str) -> Option<String> {
    let first_line = |text: &str| text.lines().next().unwrap_or_default().to_owned();
    let Some(report) = report else {
        let told = printed.lines().rev().find_map(|line| line.strip_prefix("softwarp: "));
        return Some(told.map_or(format!("softwarp ended with status {status}"), first_line));
    };
    let fault = report
        .findings
        .iter()
        .find(|finding| finding.severity == Severity::Error && !finding.left_out)
        .map(|finding| format!("{} in {}", code_of(finding), finding.kernel.as_deref().unwrap_or("host code")));
    // A program that checks its results cannot pass once blocks have been skipped.
    let profiles = || report.launches.iter().filter_map(|launch| launch.profile.as_ref());
    let is_excused = status < SIGNALLED
        && profiles().any(|profile| profile.estimate.is_some_and(|estimate| estimate.skipped_blocks > 0));
    (report.failures.first().map(|failure| first_line(&failure.message)))
        .or(fault)
        .or((status != 0 && !is_excused).then(|| format!("the program ended with status {status}")))
        .or(profiles().next().is_none().then(|| "no launch was timed".to_owned()))
}
