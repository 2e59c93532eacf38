//! `softwarp profile`.

pub mod csv;
pub mod html;
pub mod metrics;
mod perfetto;
pub mod trace;

use std::io::{self, Write};

use softwarp_explain::numbers::{counted, duration};
use softwarp_explain::terminal;
use softwarp_explain::{Kernel, Kernels, Quantity, Sources, name_list, short_name};
use softwarp_report::channel::Profiling;
use softwarp_report::filter::LaunchFilter;

use crate::args::{ModeOptions, ProfileOptions, Program};
use crate::error::{CANNOT_RUN, Error, Result, USAGE, tell};
use crate::execution::Execution;
use crate::terminal::layout_for;

const NAME_COLUMNS: usize = 96;

pub fn main(options: &ModeOptions, profile: &ProfileOptions, program: &Program) -> Result<u8> {
    let chosen = if profile.metrics.is_empty() { Ok(Vec::new()) } else { Quantity::find_each(&profile.metrics) };
    let chosen = chosen.map_err(|why| Error::new(USAGE, why))?;
    let mut execution = Execution::prepare(options)?;
    (execution.keeps_going, execution.host_clock) = (profile.keep_going, profile.host_clock);
    let csv_file = execution.outputs.add_optional("--csv", profile.csv.as_deref())?;
    let page_file = execution.outputs.add_optional("--html", profile.html.as_deref())?;
    let trace_file = execution.outputs.add_optional("--trace", profile.trace.as_deref())?;
    let traces = page_file.is_some() || trace_file.is_some();
    if csv_file.is_some() || traces {
        execution.keep_launches();
    }
    let command = execution.command(program)?;
    let names = profile.kernel.iter().map(|pattern| pattern.as_str().to_owned()).collect();
    let profiling = Profiling {
        filter: LaunchFilter {
            names,
            skip: profile.launch_skip,
            count: profile.launch_count,
            ..LaunchFilter::default()
        },
        kills: profile.kill,
        serialises: false,
        flush_caches: profile.flush_caches,
        estimate: profile.estimate,
        skip_blocks: profile.skip_blocks,
        traces,
        ptxas_socket: None,
    };
    let mut outcome = execution.execute(command, Some(profiling))?;
    outcome.report.validation = Some(outcome.gpu.validation.clone());
    outcome.more_metrics = chosen.clone();

    let report = if chosen.is_empty() {
        let mut layout = layout_for(io::stderr());
        terminal::report(&mut layout, &outcome.kernels, &outcome.gpu, &mut Sources::default());
        layout.finish()
    } else {
        metrics::tables(&outcome.kernels, &outcome.gpu, &chosen)
    };
    // With standard error closed there is nobody to tell, and the files and the status still count.
    let _ = io::stderr().write_all(report.as_bytes());
    if outcome.kernels.timed().is_empty() && outcome.status != CANNOT_RUN {
        tell(format_args!("note: {}", why_nothing_was_timed(&outcome.kernels, profile)));
    }
    if let Some(note) = supplied_time(&outcome.kernels) {
        tell(format_args!("note: {note}"));
        outcome.report.notes.push(note);
    }

    let command = Vec::from_iter(program.command.iter().map(|word| word.to_string_lossy())).join(" ");
    // Every file is written, even if an earlier one fails.
    let written = [
        outcome.write_json(),
        csv_file.zip(outcome.spool.as_mut()).map_or(Ok(()), |(file, spool)| {
            file.write_with(|output| {
                csv::write(output, spool, &outcome.kernels, &outcome.gpu, (&chosen, profile.estimate))
            })
        }),
        page_file.map_or(Ok(()), |file| {
            file.write_with(|output| html::write(output, &mut outcome, &command, &mut Sources::default()))
        }),
        trace_file.map_or(Ok(()), |file| file.write_with(|output| trace::write(output, &mut outcome))),
    ];
    written.into_iter().collect::<Result<()>>().map(|()| outcome.status)
}

/// A note on how much of the time on the program's clocks and events was not simulated, if any.
fn supplied_time(kernels: &Kernels) -> Option<String> {
    let total = |part: fn(&Kernel) -> u64| kernels.all().map(part).sum::<u64>();
    let parts = [
        (total(|kernel| kernel.twin_ns), "taken from timed twins"),
        (total(|kernel| kernel.estimated_ns), "estimated from instructions and bytes"),
    ];
    let parts =
        parts.iter().filter(|(time, _)| *time > 0).map(|(time, how)| format!("{} {how}", duration(*time as f64)));
    let parts = parts.collect::<Vec<_>>().join(", and ");
    (!parts.is_empty()).then(|| format!("events and clocks include time for launches that were not timed:\n  {parts}"))
}

fn why_nothing_was_timed(kernels: &Kernels, profile: &ProfileOptions) -> String {
    let is_chosen = |name| profile.kernel.as_ref().is_none_or(|pattern| pattern.is_match(name));
    let chosen = kernels.all().filter(|kernel| is_chosen(&kernel.name)).map(|kernel| kernel.untimed).sum();
    match (&profile.kernel, kernels.all().count()) {
        (_, 0) => "there is nothing to report: the program launched no kernel, or ended before any did".to_owned(),
        (Some(pattern), _) if chosen == 0 => {
            let list = name_list(kernels.all().map(|kernel| short_name(&kernel.name, NAME_COLUMNS)));
            format!("no kernel matches --kernel `{pattern}`; the program launched:{list}")
        }
        _ if profile.launch_skip > 0 => {
            format!("--launch-skip {} passed over all of the {}", profile.launch_skip, counted(chosen, "launch"))
        }
        _ => format!("none of the {} was timed", counted(chosen, "launch")),
    }
}
