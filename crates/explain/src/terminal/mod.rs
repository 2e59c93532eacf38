//! The report for a terminal: a table of the kernels, and a screen for each.

mod graphics;
mod layout;
mod lines;
mod measures;
mod memory;
mod summary;
mod waits;

use softwarp_arch::Gpu;
use softwarp_report::Stage;

use super::diagnosis::{Cause, bottlenecks};
use super::numbers::{counted, duration, percent, whole};
use super::{Kernel, Kernels, LaunchShape, Nouns, Sources, printable, short_name};
pub use layout::{Layout, column_widths};
pub use measures::{Measure, all as measures};
pub use waits::waits;

/// Only this many kernels are shown, the costliest first.
const MOST_KERNELS: usize = 20;
const MOST_LINES: usize = 4;
/// The second cause is explained too if it has this much of the first one's share.
const CLOSE_SECOND: f64 = 0.6;

/// Adds nothing if no launch was timed.
pub fn report(layout: &mut Layout, kernels: &Kernels, gpu: &Gpu, sources: &mut Sources) {
    let timed = kernels.timed();
    if timed.is_empty() {
        return;
    }
    let (modelled, simulated): (Vec<&Kernel>, Vec<_>) = timed.iter().partition(|kernel| kernel.is_modelled);
    let (shown, others) = simulated.split_at(simulated.len().min(MOST_KERNELS));
    let launches = counted(timed.iter().map(|kernel| kernel.launches()).sum(), "launch");
    let total = timed.iter().map(|kernel| kernel.duration_ns() as f64).sum();
    let untimed = match kernels.all().map(|kernel| kernel.untimed).sum() {
        0 => String::new(),
        count => format!("; {} not timed", counted(count, "launch")),
    };
    layout.blank();
    layout.paragraph(0, &format!("softwarp: {launches} took {} on a simulated {}{untimed}", duration(total), gpu.name));
    layout.paragraph(2, &format!("Timing accuracy: {}", printable(&kernels.accuracy(gpu))));
    if shown.first().is_some_and(|first| timed.len() > 1 || first.shapes().len() > 1) {
        layout.blank();
        summary::table(layout, shown, others, total, gpu);
    }
    if !modelled.is_empty() {
        layout.blank();
        summary::library_calls(layout, &modelled, total);
    }
    for kernel in shown {
        layout.blank();
        screen(layout, kernel, gpu, sources);
    }
}

/// The details of one kernel, for its costliest shape.
pub fn screen(layout: &mut Layout, kernel: &Kernel, gpu: &Gpu, sources: &mut Sources) {
    let shapes = kernel.shapes();
    let Some(totals) = shapes.first() else { return };
    let aside = match shapes.len() {
        _ if kernel.has_many_shapes => ", the longest of many shapes".to_owned(),
        1 => String::new(),
        count => format!(", the costliest of {count} shapes"),
    };
    let shape = format!(" {}{aside}", chevrons(&totals.shape));
    let name = short_name(&kernel.name, layout.columns.saturating_sub(shape.len()).max(layout.columns / 2));
    layout.paragraph(0, &(layout.bold(&name) + &shape));
    if kernel.was_stopped {
        layout.paragraph(
            2,
            &layout.alarming("An error stopped a launch of this kernel, so the figures may be of part of its work."),
        );
        layout.paragraph(2, "If that was a harmless stray access, --keep-going leaves it out.");
    }
    measures::rows(layout, totals, gpu);
    let (bottlenecks, nouns) = (bottlenecks(totals, gpu), Nouns::of(gpu));
    let [first, others @ ..] = &bottlenecks[..] else { return };
    let second = match first.cause {
        // It says nothing of the code.
        Cause::LaunchOverhead => others.iter().find(|other| other.location.is_some()),
        _ => others.first().filter(|second| second.share >= CLOSE_SECOND * first.share),
    };
    lines::costliest(layout, totals, nouns, MOST_LINES - usize::from(second.is_some()), sources);

    let mut heading =
        format!("{}, about {} of the time", layout.alarming(&first.cause.label(nouns)), percent(first.share));
    for (other, lead) in others.iter().zip(["; then", " and"]) {
        heading += &format!("{lead} {} ({})", other.cause.label(nouns), percent(other.share));
    }
    layout.blank();
    layout.row("Bottleneck", &heading);
    layout.row("", &first.text);
    if !first.at_floor {
        layout.row("Try", &first.advice);
    }
    if let Some(second) = second {
        layout.row("Also", &format!("{} {}", second.text, second.advice));
    }
}

/// The launch configuration, as in `<<<grid, block>>>`, or what a shader runs for.
pub fn chevrons(shape: &LaunchShape) -> String {
    let size = |size: [u32; 3]| match size {
        [x, 1, 1] => format!("{x}"),
        [x, y, 1] => format!("({x},{y})"),
        [x, y, z] => format!("({x},{y},{z})"),
    };
    let (grid, block, shaded) = (size(shape.grid), size(shape.block), shape.shaded.unwrap_or_default());
    match shape.stage {
        None => format!("<<<{grid}, {block}>>>"),
        Some(Stage::Compute) => format!("[workgroups: {grid} of {block}]"),
        Some(Stage::Vertex) => format!("[vertices: {}]", whole(shaded.into())),
        Some(Stage::Fragment) => format!("[fragments: {}]", whole(shaded.into())),
    }
}
