//! Holds the timing model to theory, through the programs in `tests/programs/timing`.
//!
//! What is expected comes from the GPU's description, so that calibrating a preset breaks no test.

mod clocks;
mod compute_unit;
mod estimates;
mod historical;
mod memory;
mod sm;
mod streams;
mod units;

use std::collections::BTreeMap;

use crate::support::{Build, Finish, Outcome, profile};
use serde_json::Value;
use softwarp_arch::{Description, Gpu};
use softwarp_report::Metric;

/// One case, profiled.
struct Probe {
    gpu: Gpu,
    told: BTreeMap<String, f64>,
    launches: Vec<Value>,
    outcome: Outcome,
}

impl Probe {
    /// `case` is `FILE:CASE`, and `changes` are to an H100.
    fn of(case: &str, changes: &[&str]) -> Self {
        Self::with(case, changes, &[], &[])
    }

    fn with(case: &str, changes: &[&str], options: &[&str], variables: &[(&str, &str)]) -> Self {
        Self::run("h100", in_cuda(case), changes, options, variables)
    }

    /// On another preset.
    fn on(preset: &str, case: &str, changes: &[&str]) -> Self {
        Self::run(preset, in_cuda(case), changes, &[], &[])
    }

    fn run(
        preset: &str,
        (build, case): (Build, &str),
        changes: &[&str],
        options: &[&str],
        variables: &[(&str, &str)],
    ) -> Self {
        let mut description = Description::load(preset.as_ref()).unwrap();
        let mut options = [options, &["--gpu", preset, "--json", "-"]].concat();
        for change in changes {
            let (key, value) = change.split_once('=').unwrap();
            description.set(key, value, (*change).to_owned()).unwrap();
            options.extend(["--set", change]);
        }
        let program = build.program();
        let outcome = profile(&options, program).arg(case).envs(variables.iter().copied()).finish().expect_status(0);
        let (own, _) = outcome.stdout.split_once("PASS\n").unwrap_or_else(|| panic!("{outcome}"));
        let told = figures(own);
        let launches = outcome.report()["launches"].as_array().unwrap().clone();
        Self { gpu: description.finish().unwrap(), told, launches, outcome }
    }

    #[track_caller]
    fn metric(&self, launch: usize, metric: Metric) -> f64 {
        self.launches[launch]["metrics"][metric.name()].as_f64().unwrap_or_else(|| panic!("no {metric:?}"))
    }

    fn cycles(&self, launch: usize) -> f64 {
        self.launches[launch]["cycles"].as_f64().unwrap()
    }

    /// A figure that the program told is within `share` of what is expected.
    #[track_caller]
    fn expect(&self, name: &str, expected: impl Into<f64>, share: f64) {
        assert_near(name, self.told[name], expected.into(), share);
    }
}

/// From lines of `name=value`.
fn figures(text: &str) -> BTreeMap<String, f64> {
    let pairs = text.lines().map(|line| line.split_once('=').unwrap());
    pairs.map(|(name, value)| (name.to_owned(), value.parse().unwrap())).collect()
}

fn in_cuda(case: &str) -> (Build, &str) {
    let (file, case) = case.split_once(':').unwrap();
    (Build::new(format!("timing/{file}.cu")).flags(&["-lineinfo"]), case)
}

#[track_caller]
fn assert_near(what: &str, got: f64, expected: f64, share: f64) {
    assert!((got - expected).abs() <= share * expected, "{what} is {got}, and not within {share} of {expected}");
}
