//! `softwarp diff`.

mod pairs;

use std::fs::File;
use std::io;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use softwarp_arch::NOT_VALIDATED;
use softwarp_explain::comparison::differences;
use softwarp_explain::numbers::counted;
use softwarp_explain::{Kernels, Totals, printable, short_name};
use softwarp_report::{LaunchReport, Metric, Profile, Report};

use crate::args::DiffOptions;
use crate::error::{Error, FAILED, Result, USAGE, print, tell};
use crate::terminal::layout_for;
use crate::text;
use pairs::{Names, Pair};

const NAME_COLUMNS: usize = 80;

struct Side {
    gpu: String,
    is_unvalidated: bool,
    kernels: Kernels,
}

impl Side {
    fn load(path: &Path) -> Result<Self> {
        let refuse = |why: String| Error::new(USAGE, format!("{} {why}", path.display()));
        let json = File::open(path).and_then(text::read).map_err(|error| refuse(format!("cannot be read: {error}")))?;
        let malformed = |error| refuse(format!("is not a report of `softwarp profile --json`: {error}"));
        let report: Report<Vec<&RawValue>> = serde_json::from_str(&json).map_err(malformed)?;
        if report.schema > <Report>::SCHEMA {
            return Err(refuse(format!("has schema {}, which is of a later softwarp", report.schema)));
        }
        let mut kernels = Kernels::default();
        for (text, number) in report.launches.iter().zip(1..) {
            let mut launch = launch_in(text.get())
                .map_err(|error| refuse(format!("has a wrong launch, number {number}: {error}")))?;
            // `--fail-above` goes by the launch's `cycles` field, whatever its metrics say.
            if let Some(profile) = &mut launch.profile {
                profile.metrics.set(Metric::Cycles, profile.cycles);
            }
            kernels.add(&launch);
        }
        if kernels.timed().is_empty() {
            return Err(refuse("has no timed launch; `softwarp profile --json` writes those".to_owned()));
        }
        Ok(Self { gpu: report.gpu, is_unvalidated: report.validation.as_deref() == Some(NOT_VALIDATED), kernels })
    }

    fn names(&self) -> Names<'_> {
        self.kernels.timed().into_iter().map(|kernel| &*kernel.name).collect()
    }

    fn totals(&self, name: &str) -> Totals {
        let shapes = self.kernels.find(name).into_iter().flat_map(|kernel| kernel.shapes()).cloned();
        shapes.reduce(|mut all, more| (all.add(more), all).1).expect("a timed kernel has a shape")
    }
}

/// Refuses a launch whose profile is malformed, which serde would read as a launch that was not timed.
fn launch_in(json: &str) -> serde_json::Result<LaunchReport> {
    // Errors from a `Value` have no position. One within the launch's text would mislead.
    let value: Value = serde_json::from_str(json)?;
    let launch = LaunchReport::deserialize(&value)?;
    if launch.profile.is_none() && value.get("cycles").is_some() {
        Profile::deserialize(&value)?;
    }
    Ok(launch)
}

pub fn main(options: &DiffOptions) -> Result<u8> {
    let (paths, mut layout) = ([&options.before, &options.after], layout_for(io::stdout()));
    let [old, new] = [Side::load(paths[0])?, Side::load(paths[1])?];
    let [old_path, new_path] = paths.map(|path| printable(&path.to_string_lossy()));
    let (mut only_old, mut only_new) = (old.names(), new.names());
    let pairs = pairs::pairs(&options.pair, &only_old, &only_new)?;
    // Cycles of different GPUs do not compare.
    let is_one_gpu = old.gpu == new.gpu;
    let cost = |totals: &Totals| totals.get(Metric::Cycles).filter(|_| is_one_gpu).unwrap_or(totals.mean_ns());
    let (mut changed, mut same) = (Vec::new(), 0);
    for pair @ (old_name, new_name) in pairs {
        only_old.remove(old_name);
        only_new.remove(new_name);
        let (before, after) = (old.totals(old_name), new.totals(new_name));
        match differences(&before, &after) {
            rows if rows.is_empty() && cost(&before) == cost(&after) => same += 1,
            rows => {
                let mark = if before.shape.call.is_some() || after.shape.call.is_some() { " (modelled)" } else { "" };
                changed.push((100.0 * (cost(&after) / cost(&before) - 1.0), label(pair) + mark, rows));
            }
        }
    }
    changed.sort_by(|a, b| b.0.total_cmp(&a.0));

    let [old_gpu, new_gpu] = [&old.gpu, &new.gpu].map(|name| printable(name));
    let sides = format!("A is {old_path} on {old_gpu}, and B is {new_path} on {new_gpu}");
    layout.paragraph(0, &format!("{sides}. Figures are of the average launch."));
    let unvalidated = [("A", &old), ("B", &new)].into_iter().filter(|(_, side)| side.is_unvalidated);
    unvalidated.for_each(|(name, _)| layout.paragraph(0, &format!("The timing of {name} is {NOT_VALIDATED}.")));
    for (growth, label, rows) in &changed {
        layout.blank();
        let unit = if is_one_gpu { "cycles" } else { "time" };
        layout.paragraph(0, &format!("{}: {growth:+.1}% {unit}", layout.bold(label)));
        layout.table(2, &[&[["", "A", "B"].map(str::to_owned).to_vec()], &rows[..]].concat(), &[0]);
    }
    layout.blank();
    for (path, names) in [(&old_path, &only_old), (&new_path, &only_new)] {
        names
            .iter()
            .for_each(|name| layout.paragraph(0, &format!("Only in {path}: {}", short_name(name, NAME_COLUMNS))));
    }
    layout.paragraph(0, &format!("{} changed, and {same} did not.", counted(changed.len() as u64, "kernel")));
    print(layout.finish())?;

    let Some(limit) = options.fail_above else { return Ok(0) };
    // A growth of just the limit must not fail by rounding.
    let slower = changed.iter().filter(|(growth, ..)| *growth > limit + 1e-9);
    let slower =
        slower.map(|(growth, label, _)| format!("`{label}` is {growth:.2}% slower, which is more than {limit}%"));
    // A has at least one kernel, so `--fail-above` also fails if no kernels were paired.
    let missing = only_old
        .iter()
        .map(|name| format!("`{name}` has no timed launch in {new_path}; if it has a new name, give --pair OLD=NEW"));
    let failures = Vec::from_iter(slower.chain(missing));
    failures.iter().for_each(|failure| tell(format_args!("error: {failure}")));
    Ok(if failures.is_empty() { 0 } else { FAILED })
}

fn label((old, new): Pair) -> String {
    let [old_name, new_name] = [old, new].map(|name| short_name(name, NAME_COLUMNS));
    if old == new { old_name } else { format!("{old_name} -> {new_name}") }
}
