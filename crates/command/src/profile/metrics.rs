//! What `profile --metrics` prints in place of the report.

use softwarp_arch::Gpu;
use softwarp_explain::numbers::{counted, or_missing};
use softwarp_explain::terminal::chevrons;
use softwarp_explain::{Kernels, Quantity, printable, short_name};

use super::NAME_COLUMNS;

/// With two decimals, unless it is whole.
pub fn number(value: Option<f64>) -> String {
    or_missing(value, |value| if value.fract() == 0.0 { format!("{value:.0}") } else { format!("{value:.2}") })
}

/// A table for each kernel and shape. No name is cut, whatever the terminal's width.
pub fn tables(kernels: &Kernels, gpu: &Gpu, metrics: &[&Quantity]) -> String {
    let (mut text, width) = (String::new(), metrics.iter().map(|each| each.name.len()).max().unwrap_or(0));
    for kernel in kernels.timed() {
        if text.is_empty() {
            text = format!("\nsoftwarp: on a simulated {}\n  {}\n", printable(&gpu.name), printable(&gpu.validation));
        }
        for totals in kernel.shapes() {
            let shape = if kernel.is_modelled { "(modelled)".to_owned() } else { chevrons(&totals.shape) };
            let launches = counted(totals.launches, "launch");
            text += &format!("\n{} {shape}, mean of {launches}\n", short_name(&kernel.name, NAME_COLUMNS));
            for metric @ Quantity { name, unit, .. } in metrics {
                text += format!("  {name:width$} {:>16} {unit}", number(metric.of(totals, gpu))).trim_end();
                text.push('\n');
            }
        }
    }
    text
}
