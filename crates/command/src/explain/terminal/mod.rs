//! The report for a terminal: a table of the kernels, and a screen for each.

mod lines;
mod measures;
mod memory;
mod page;
mod summary;
mod waits;

use softwarp_arch::Gpu;

use super::diagnosis::bottlenecks;
use super::numbers::{counted, duration, percent};
use super::{Kernel, Kernels, Nouns, Shape, Sources, printable, short_name};
pub use measures::{Measure, all as measures};
pub use page::{Page, has_colour};
pub use waits::waits;

/// The costliest this many kernels are shown.
const MOST_KERNELS: usize = 20;
const MOST_LINES: usize = 4;
/// The second cause is explained too if it has this much of the first one's share.
const CLOSE_SECOND: f64 = 0.6;

/// Adds nothing if no launch was timed.
pub fn report(page: &mut Page, kernels: &Kernels, gpu: &Gpu, sources: &mut Sources) {
    let timed = kernels.timed();
    let (shown, others) = timed.split_at(timed.len().min(MOST_KERNELS));
    let Some(first) = shown.first() else { return };
    let launches = counted(timed.iter().map(|kernel| kernel.launches()).sum(), "launch");
    let total = duration(timed.iter().map(|kernel| kernel.duration_ns() as f64).sum());
    let untimed = match kernels.all().map(|kernel| kernel.untimed).sum() {
        0 => String::new(),
        count => format!("; {} not timed", counted(count, "launch")),
    };
    page.blank();
    page.paragraph(0, &format!("softwarp: {launches} took {total} on a simulated {}{untimed}", gpu.name));
    page.paragraph(2, &format!("Its timing: {}", printable(&gpu.validation)));
    if shown.len() > 1 || first.shapes().len() > 1 {
        page.blank();
        summary::table(page, shown, others, gpu);
    }
    for kernel in shown {
        page.blank();
        screen(page, kernel, gpu, sources);
    }
}

/// Of the kernel's costliest shape.
pub fn screen(page: &mut Page, kernel: &Kernel, gpu: &Gpu, sources: &mut Sources) {
    let shapes = kernel.shapes();
    let Some(totals) = shapes.first() else { return };
    let aside = match shapes.len() {
        _ if kernel.has_many_shapes => ", the longest of many shapes".to_owned(),
        1 => String::new(),
        count => format!(", the costliest of {count} shapes"),
    };
    let shape = format!(" {}{aside}", chevrons(&totals.shape));
    let name = short_name(&kernel.name, page.columns.saturating_sub(shape.len()).max(page.columns / 2));
    page.paragraph(0, &(page.bold(&name) + &shape));
    if kernel.was_stopped {
        page.paragraph(
            2,
            &page.alarming("An error stopped a launch of this kernel, so the figures may be of part of its work."),
        );
        page.paragraph(2, "If that was a harmless stray access, --keep-going leaves it out.");
    }
    measures::rows(page, totals, gpu);
    let (bottlenecks, nouns) = (bottlenecks(totals, gpu), Nouns::of(gpu));
    let [first, others @ ..] = &bottlenecks[..] else { return };
    let second = others.first().filter(|second| second.share >= CLOSE_SECOND * first.share);
    lines::costliest(page, totals, nouns, MOST_LINES - usize::from(second.is_some()), sources);

    let mut heading =
        format!("{}, about {} of the time", page.alarming(&first.cause.label(nouns)), percent(first.share));
    for (other, lead) in others.iter().zip(["; then", " and"]) {
        heading += &format!("{lead} {} ({})", other.cause.label(nouns), percent(other.share));
    }
    page.blank();
    page.row("Bottleneck", &heading);
    page.row("", &first.text);
    page.row("Try", &first.advice);
    if let Some(second) = second {
        page.row("Also", &format!("{} {}", second.text, second.advice));
    }
}

/// As the launch is written in CUDA and HIP.
pub fn chevrons(shape: &Shape) -> String {
    let size = |size: [u32; 3]| match size {
        [x, 1, 1] => format!("{x}"),
        [x, y, 1] => format!("({x},{y})"),
        [x, y, z] => format!("({x},{y},{z})"),
    };
    format!("<<<{}, {}>>>", size(shape.grid), size(shape.block))
}
