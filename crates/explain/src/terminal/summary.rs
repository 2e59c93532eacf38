//! The table of kernels.

use softwarp_arch::Gpu;

use super::layout::column_widths;
use super::{Layout, chevrons};
use crate::diagnosis::{bottlenecks, headline};
use crate::numbers::{counted, duration, percent, share, whole};
use crate::{Kernel, short_name};

const LEAST_NAME_COLUMNS: usize = 16;

/// A row for each shape of each kernel in `shown`, and a line for the `others`.
pub fn table(layout: &mut Layout, shown: &[&Kernel], others: &[&Kernel], gpu: &Gpu) {
    let time = |kernels: &[&Kernel]| kernels.iter().map(|kernel| kernel.duration_ns() as f64).sum::<f64>();
    let total = time(shown) + time(others);
    let mut rows = vec![["Share", "Time", "Launches", "Each", "Bottleneck", ""].map(str::to_owned).to_vec()];
    let mut names = vec![("Kernel", String::new())];
    for kernel in shown {
        let shapes = kernel.shapes();
        for totals in &shapes {
            let time = totals.duration_ns as f64;
            rows.push(vec![
                percent(share(time, total)),
                duration(time),
                whole(totals.launches as f64),
                duration(totals.mean_ns()),
                headline(&bottlenecks(totals, gpu), gpu),
                String::new(),
            ]);
            let shape = if shapes.len() > 1 { format!(" {}", chevrons(&totals.shape)) } else { String::new() };
            names.push((&kernel.name, shape));
        }
    }
    let room = layout.columns.saturating_sub(column_widths(&rows).iter().map(|width| width + 2).sum());
    for (row, (name, shape)) in rows.iter_mut().zip(names) {
        row[5] = short_name(name, room.saturating_sub(shape.len()).max(LEAST_NAME_COLUMNS)) + &shape;
    }
    layout.table(2, &rows, &[4, 5]);
    if !others.is_empty() {
        let (count, part) = (counted(others.len() as u64, "more kernel"), percent(share(time(others), total)));
        layout.paragraph(2, &format!("and {count}, with {part} of the time: choose with --kernel, or see --csv"));
    }
}
