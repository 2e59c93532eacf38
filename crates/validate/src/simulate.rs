//! Measures a figure under `softwarp profile`.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use softwarp_report::{Action, Metric, Report};

use crate::figure::{self, Figure};

/// Ends the parameters of a figure that is a profiler's counter, per global load request.
const COUNTER: &str = ";counter=";

/// Each figure has a process of its own, so that it does not depend on which others were chosen.
/// `profile` is `softwarp profile` with any options.
pub fn simulate(mut profile: Command, figure: &Figure) -> Result<f64> {
    let (parameters, counter) = match figure.parameters.split_once(COUNTER) {
        Some((parameters, counter)) => (parameters, Some(counter)),
        None => (figure.parameters.as_str(), None),
    };
    let folder = tempfile::tempdir()?;
    let report = folder.path().join("report.json");
    profile.args(["--threads", "1", "--gpu", &figure.gpu, "--json"]).arg(&report);
    if let Some(mhz) = figure.clock_mhz {
        profile.args(["--clock", &mhz.to_string()]);
    }
    profile.args(figure.set.split_whitespace().flat_map(|change| ["--set", change]));
    if crate::plan::kind(&figure.benchmark).is_some() {
        profile.args(["--estimate", "--skip-blocks"]);
    }
    profile.arg(figure.source()?).arg(parameters);

    let output = profile.output().with_context(|| format!("cannot start {profile:?}"))?;
    ensure!(output.status.success(), "{profile:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    if let Some(counter) = counter {
        return per_load(&serde_json::from_slice(&fs::read(report)?)?, counter);
    }
    let printed = String::from_utf8_lossy(&output.stdout);
    if let Some((_, seconds)) = printed.rsplit_once("kernel_seconds=") {
        return Ok(1e6 * seconds.trim().parse::<f64>()?);
    }
    match &figure::parse(&printed).with_context(|| format!("{profile:?} printed\n{printed}"))?[..] {
        [simulated] if simulated.unit == figure.unit => Ok(simulated.value),
        _ => bail!("{profile:?} did not print one figure in {}:\n{printed}", figure.unit),
    }
}

/// The counter per global load request, in the program's last launch.
fn per_load(report: &Report, counter: &str) -> Result<f64> {
    let profile = report.launches.last().and_then(|launch| launch.profile.as_ref()).context("nothing was launched")?;
    let value = |metric: Metric| profile.metrics.get(metric).with_context(|| format!("no metric `{}`", metric.name()));
    let name = format!("{counter}.sum");
    let counter = Metric::parse(&name).with_context(|| format!("no metric `{name}`"))?;
    Ok(value(counter)? / value(Metric::GlobalRequests(Action::Load))?)
}
