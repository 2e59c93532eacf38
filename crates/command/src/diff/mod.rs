//! `softwarp diff`.

mod pairs;

use std::fs::File;
use std::io;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use softwarp_explain::numbers::{bytes, counted, duration, percent, ratio, whole};
use softwarp_explain::{Kernels, Totals, printable, short_name};
use softwarp_report::{Action, Launch, Profile, Report, Space, metrics};

use crate::args::DiffOptions;
use crate::error::{Error, FAILED, Result, USAGE, print, tell};
use crate::terminal::layout_for;
use crate::text;
use pairs::{Names, Pair};

const NAME_COLUMNS: usize = 80;

struct Side {
    gpu: String,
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
            // The gate goes by this field.
            launch
                .profile
                .iter_mut()
                .for_each(|profile| _ = profile.metrics.insert(metrics::CYCLES.to_owned(), profile.cycles.into()));
            kernels.add(&launch);
        }
        if kernels.timed().is_empty() {
            return Err(refuse("has no timed launch; `softwarp profile --json` writes those".to_owned()));
        }
        Ok(Self { gpu: report.gpu, kernels })
    }

    fn names(&self) -> Names<'_> {
        self.kernels.timed().into_iter().map(|kernel| &*kernel.name).collect()
    }

    fn totals(&self, name: &str) -> Totals {
        let shapes = self.kernels.find(name).into_iter().flat_map(|kernel| kernel.shapes()).cloned();
        shapes.reduce(|mut all, more| (all.add(more), all).1).expect("a timed kernel has a shape")
    }
}

/// A launch whose profile cannot be read must not pass for one that was not timed.
fn launch_in(json: &str) -> serde_json::Result<Launch> {
    // Read as a value, its errors have no position, which would not be that in the file.
    let value: Value = serde_json::from_str(json)?;
    let launch = Launch::deserialize(&value)?;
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
    let cost = |totals: &Totals| if is_one_gpu { totals.get(metrics::CYCLES) } else { totals.mean_ns() };
    let (mut changed, mut same) = (Vec::new(), 0);
    for pair @ (old_name, new_name) in pairs {
        only_old.remove(old_name);
        only_new.remove(new_name);
        let (before, after) = (old.totals(old_name), new.totals(new_name));
        match rows(&before, &after) {
            rows if rows.is_empty() && cost(&before) == cost(&after) => same += 1,
            rows => changed.push((100.0 * (cost(&after) / cost(&before) - 1.0), label(pair), rows)),
        }
    }
    changed.sort_by(|a, b| b.0.total_cmp(&a.0));

    let [old_gpu, new_gpu] = [&old.gpu, &new.gpu].map(|name| printable(name));
    let sides = format!("A is {old_path} on {old_gpu}, and B is {new_path} on {new_gpu}");
    layout.paragraph(0, &format!("{sides}. Figures are of the average launch."));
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
    // A has a kernel, so a gate with no pair at all fails here too.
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

/// The measures that read differently.
fn rows(before: &Totals, after: &Totals) -> Vec<Vec<String>> {
    let shown = |totals: &Totals| {
        let each =
            |space, action| totals.transactions(space, action).map_or("-".to_owned(), |(actual, _)| ratio(actual));
        let conflicts =
            [Action::Load, Action::Store, Action::Atomic].map(|action| totals.get(&metrics::bank_conflicts(action)));
        [
            ("launches", whole(totals.launches as f64)),
            ("cycles", whole(totals.get(metrics::CYCLES))),
            ("time", duration(totals.mean_ns())),
            ("blocks", whole(totals.shape.blocks() as f64)),
            ("threads in a block", whole(totals.shape.threads().into())),
            ("registers", whole(totals.shape.registers.into())),
            ("shared memory", bytes(totals.shape.shared_bytes.into())),
            ("occupancy", percent(totals.share(metrics::ACHIEVED_OCCUPANCY))),
            ("instructions", whole(totals.get(metrics::INSTRUCTIONS))),
            ("active lanes", ratio(totals.active_lanes())),
            ("sectors for each load", each(Space::Global, Action::Load)),
            ("sectors for each store", each(Space::Global, Action::Store)),
            (
                "local requests",
                whole(
                    [Action::Load, Action::Store]
                        .map(|action| totals.get(&metrics::requests(Space::Local, action)))
                        .iter()
                        .sum(),
                ),
            ),
            ("bank conflicts", whole(conflicts.iter().sum())),
            ("L1 hit rate", percent(totals.share(metrics::L1_HIT_RATE))),
            ("L2 hit rate", percent(totals.share(metrics::L2_HIT_RATE))),
            ("DRAM traffic", bytes(totals.dram_bytes())),
        ]
    };
    let differing = shown(before).into_iter().zip(shown(after)).filter(|(before, after)| before != after);
    differing.map(|((label, before), (_, after))| vec![label.to_owned(), before, after]).collect()
}
