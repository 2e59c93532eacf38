//! Sets the profiles of a slow kernel and a fast one side by side.

use super::catalogue::{Demo, Pair};
use crate::explain::Kernel;
use crate::explain::numbers::{duration, ratio, share};
use crate::explain::terminal::{Page, screen};
use crate::run::Outcome;

pub fn tour(page: &mut Page, demos: &[&Demo], outcome: &Outcome) {
    page.paragraph(0, "Each pair of kernels does one job in two ways. The times are those of a simulated GPU.");
    demos.iter().for_each(|demo| in_brief(page, demo, outcome));
    page.blank();
    page.paragraph(0, "`softwarp demo NAME` gives a pair's full reports, and `softwarp profile app.cu` gives yours.");
    page.paragraph(0, "`softwarp demo generations` sets seven generations of GPUs side by side.");
}

/// Adds nothing for a demo that is no pair.
pub fn in_full(page: &mut Page, demo: &Demo, outcome: &Outcome) {
    let Some((_, kernels)) = timed(demo, outcome) else { return };
    let mut sources = super::sources();
    for kernel in kernels {
        page.blank();
        screen(page, kernel, &outcome.gpu, &mut sources);
    }
    in_brief(page, demo, outcome);
}

fn in_brief(page: &mut Page, demo: &Demo, outcome: &Outcome) {
    let Some((pair, kernels)) = timed(demo, outcome) else { return };
    let [slow, fast] = kernels.map(|kernel| kernel.duration_ns() as f64);
    page.blank();
    page.paragraph(0, &format!("{}: {}", page.bold(demo.name), demo.about));
    for (kernel, gain) in kernels.into_iter().zip([String::new(), format!("{}x", ratio(share(slow, fast)))]) {
        let time = kernel.duration_ns() as f64;
        let (bar, measure) = (page.bar(share(time, slow.max(fast))), (pair.measure)(kernel.shapes()[0], &outcome.gpu));
        page.line(&format!("  {:15} {bar} {:>8} {gain:>7}   {measure}", kernel.name, duration(time)));
    }
    page.paragraph(2, pair.lesson);
}

fn timed<'a>(demo: &'a Demo, outcome: &'a Outcome) -> Option<(&'a Pair, [&'a Kernel; 2])> {
    let pair = demo.pair.as_ref()?;
    let [slow, fast] = pair.kernels.map(|name| outcome.kernels.timed().into_iter().find(|kernel| kernel.name == name));
    Some((pair, [slow?, fast?]))
}
