//! The report as a table, with a row for each launch.

use std::io::{self, Write};

use softwarp_arch::{Family, Gpu};
use softwarp_explain::diagnosis::bottlenecks;
use softwarp_explain::{Kernels, Nouns, Quantity, Totals};
use softwarp_report::{Estimate, LaunchReport, Metric, Stage};

use crate::execution::Spool;
use crate::text::escaped;

const LAUNCH_COLUMNS: [&str; 14] = [
    "launch",
    "kernel",
    "process",
    "device",
    "stream",
    "grid_x",
    "grid_y",
    "grid_z",
    "block_x",
    "block_y",
    "block_z",
    "warp_instructions",
    "thread_instructions",
    "host_seconds",
];
const PROFILE_COLUMNS: [&str; 7] =
    ["cycles", "start_ns", "duration_ns", "limited_by", "registers_from", "bottleneck", "bottleneck_share"];
/// After the metrics, for AMD's and historical GPUs.
const FAMILY_COLUMNS: [&str; 3] = ["limited_by_in_words", "bottleneck_in_words", "emulated"];
/// Under `--estimate`. They are empty for a launch that was timed whole.
const ESTIMATE_COLUMNS: [&str; 3] = ["timed_blocks", "skipped_blocks", "steady"];
/// After those, if the program made a library call.
const CALL_COLUMNS: [&str; 2] = ["modelled", "location"];

/// It has a column for each of the `chosen` metrics, or else for each that any launch of `kernels` has. A launch that lacks one gets an empty cell.
pub fn write(
    output: &mut dyn Write,
    spool: &mut Spool,
    kernels: &Kernels,
    gpu: &Gpu,
    (chosen, estimates): (&[&Quantity], bool),
) -> io::Result<()> {
    let mut own = Vec::from_iter(kernels.metrics().into_iter().filter_map(|metric| Quantity::named(metric.name())));
    own.sort_by_key(|metric| &metric.name);
    let metrics = if chosen.is_empty() { &own } else { chosen };
    let mut heading: Vec<_> =
        LAUNCH_COLUMNS.into_iter().chain(PROFILE_COLUMNS).chain(metrics.iter().map(|metric| &*metric.name)).collect();
    if gpu.family() != Family::Nvidia {
        heading.extend(FAMILY_COLUMNS);
    }
    if estimates {
        heading.extend(ESTIMATE_COLUMNS);
    }

    let (launch_columns, has_calls) = (heading.len(), kernels.all().any(|kernel| kernel.is_modelled));
    heading.extend(CALL_COLUMNS.iter().filter(|_| has_calls));
    heading.extend(kernels.has_shaders().then_some("stage"));

    let mut table = csv::Writer::from_writer(output);
    table.write_record(&heading).map_err(unwrapped)?;
    for (number, launch) in spool.launches().enumerate() {
        let launch = launch?;
        let mut row = launch_cells(number, &launch);
        row.extend(profile_cells(&launch, metrics, gpu).unwrap_or_default());
        row.resize(launch_columns, String::new());
        if has_calls {
            row.extend([launch.modelled.to_string(), cell(launch.location.map(|at| as_text(&at.to_string())))]);
        }
        row.extend(kernels.has_shaders().then(|| cell(launch.stage.map(Stage::name))));
        table.write_record(row).map_err(unwrapped)?;
    }
    table.flush()
}

/// Keeps the kind of an I/O error, so that a closed pipe is still recognised.
pub fn unwrapped(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    }
}

fn launch_cells(number: usize, launch: &LaunchReport) -> Vec<String> {
    let numbers = [launch.process.into(), launch.device.into(), launch.stream].into_iter();
    let numbers = numbers.chain(launch.grid.into_iter().chain(launch.block).map(u64::from));
    let numbers = numbers.chain([launch.warp_instructions, launch.thread_instructions]).map(|count| count.to_string());
    [number.to_string(), as_text(&launch.kernel)]
        .into_iter()
        .chain(numbers)
        .chain([launch.host_seconds.to_string()])
        .collect()
}

fn profile_cells(launch: &LaunchReport, metrics: &[&Quantity], gpu: &Gpu) -> Option<Vec<String>> {
    let (profile, totals) = (launch.profile.as_ref()?, Totals::of(launch)?);
    let bottlenecks = bottlenecks(&totals, gpu);
    let first = bottlenecks.first();
    let mut cells = [profile.cycles, profile.start_ns, profile.duration_ns].map(|count| count.to_string()).to_vec();
    cells.push(profile.limited_by.iter().map(as_in_json).collect::<Vec<_>>().join(" "));
    cells.push(as_in_json(&profile.registers_from));
    cells.extend([cell(first.map(|first| first.cause.name())), cell(first.map(|first| first.share))]);
    cells.extend(metrics.iter().map(|metric| match Metric::parse(&metric.name) {
        Some(own) => cell(profile.metrics.exact(own)),
        None => cell(metric.of(&totals, gpu)),
    }));
    if gpu.family() != Family::Nvidia {
        let label = cell(first.map(|first| first.cause.label(Nouns::of(gpu))));
        let emulated = profile.emulated.iter().map(as_in_json).collect::<Vec<_>>().join(" ");
        cells.extend([gpu.design().terms.resources(&profile.limited_by), label, emulated]);
    }
    if let Some(Estimate { timed_blocks, skipped_blocks, steady }) = profile.estimate {
        cells.extend([timed_blocks.to_string(), skipped_blocks.to_string(), steady.to_string()]);
    }
    Some(cells)
}

fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn as_in_json(name: &impl serde::Serialize) -> String {
    serde_json::to_value(name).ok().and_then(|name| name.as_str().map(str::to_owned)).unwrap_or_default()
}

/// An apostrophe goes before what a spreadsheet would take for a formula, a number or a truth value.
/// Control characters are spelled out, since the table may go to a terminal.
pub fn as_text(name: &str) -> String {
    let is_plain = name.starts_with(|first: char| first.is_alphabetic() || "_(/".contains(first))
        && !["true", "false"].iter().any(|word| name.eq_ignore_ascii_case(word));
    escaped(&if is_plain { name.to_owned() } else { format!("'{name}") })
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// Launches of two kernels, of which only the second has texture requests.
    pub fn plain_and_textured() -> Vec<LaunchReport> {
        let stored: Vec<LaunchReport> =
            serde_json::from_str(include_str!("../../../report/tests/frozen/launches-1.json")).unwrap();
        let mut textured = LaunchReport { kernel: "textured".into(), ..stored[0].clone() };
        textured.profile.as_mut().unwrap().metrics.set(Metric::TextureRequests, 8);
        vec![stored[0].clone(), textured]
    }

    /// The cells of a column, from the first row down.
    pub fn column(table: &[u8], name: &str) -> Vec<String> {
        let rows = csv::Reader::from_reader(table).into_deserialize::<std::collections::HashMap<String, String>>();
        rows.map(|row| row.unwrap()[name].clone()).collect()
    }

    #[test]
    fn a_metric_that_the_first_launch_lacks_has_a_column_with_an_empty_cell() {
        let (mut spool, mut kernels, mut table) = (Spool::new(&std::env::temp_dir()), Kernels::default(), Vec::new());
        for launch in plain_and_textured() {
            spool.push(0, 0, &launch);
            kernels.add(&launch);
        }
        write(&mut table, &mut spool, &kernels, &Gpu::load("h100").unwrap(), (&[], false)).unwrap();
        assert_eq!(column(&table, Metric::TextureRequests.name()), ["", "8"]);
    }

    #[test]
    fn a_name_stays_text_in_a_spreadsheet() {
        for name in ["saxpy", "_Z1fv", "(anonymous namespace)::f<1, -2>"] {
            assert_eq!(as_text(name), name);
        }
        for name in ["=1+1", "+a", "-a", "@a", "\t=a", "$1", "%1", "1e5", "True"] {
            assert_eq!(as_text(name), format!("'{name}"));
        }
    }
}
