//! Sets the profiles of a slow kernel and a fast one side by side.

use softwarp_explain::Kernel;
use softwarp_explain::numbers::{duration, ratio, share};
use softwarp_explain::terminal::{Layout, screen};

use super::catalogue::{Contrast, Demo};
use crate::execution::Outcome;

pub fn tour(layout: &mut Layout, demos: &[&Demo], outcome: &Outcome) {
    layout.paragraph(0, "Each pair of kernels does one job in two ways. The times are those of a simulated GPU.");
    demos.iter().for_each(|demo| in_brief(layout, demo, outcome));
    layout.blank();
    layout.paragraph(0, "`softwarp demo NAME` gives a pair's full reports, and `softwarp profile app.cu` gives yours.");
    layout.paragraph(0, "`softwarp demo generations` sets seven generations of GPUs side by side.");
    layout.paragraph(0, "`softwarp demo shaders` draws a frame on the same units.");
}

/// Adds nothing for a demo without a pair of kernels.
pub fn in_full(layout: &mut Layout, demo: &Demo, outcome: &Outcome) {
    let Some((_, kernels)) = timed(demo, outcome) else { return };
    let mut sources = super::sources();
    for kernel in kernels {
        layout.blank();
        screen(layout, kernel, &outcome.gpu, &mut sources);
    }
    in_brief(layout, demo, outcome);
}

fn in_brief(layout: &mut Layout, demo: &Demo, outcome: &Outcome) {
    let Some((pair, kernels)) = timed(demo, outcome) else { return };
    let [slow, fast] = kernels.map(|kernel| kernel.duration_ns() as f64);
    layout.blank();
    layout.paragraph(0, &format!("{}: {}", layout.bold(demo.name), demo.about));
    for (kernel, gain) in kernels.into_iter().zip([String::new(), format!("{}x", ratio(share(slow, fast)))]) {
        let time = kernel.duration_ns() as f64;
        let (bar, measure) =
            (layout.bar(share(time, slow.max(fast))), (pair.measure)(kernel.shapes()[0], &outcome.gpu));
        layout.line(&format!("  {:15} {bar} {:>8} {gain:>7}   {measure}", kernel.name, duration(time)));
    }
    layout.paragraph(2, pair.lesson);
}

fn timed<'a>(demo: &'a Demo, outcome: &'a Outcome) -> Option<(&'a Contrast, [&'a Kernel; 2])> {
    let pair = demo.pair.as_ref()?;
    let [slow, fast] = pair.kernels.map(|name| outcome.kernels.timed().into_iter().find(|kernel| kernel.name == name));
    Some((pair, [slow?, fast?]))
}
