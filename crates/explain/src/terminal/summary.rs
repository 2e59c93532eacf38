//! The tables of kernels and of library calls.

use std::cmp::Reverse;

use softwarp_arch::Gpu;
use softwarp_report::Location;

use super::layout::column_widths;
use super::{Layout, chevrons};
use crate::diagnosis::{bottlenecks, headline};
use crate::numbers::{counted, duration, percent, share, whole};
use crate::{Kernel, Totals, printable, short_name};

const LEAST_NAME_COLUMNS: usize = 16;
const MOST_CALLS: usize = 12;
/// About what the figures take of a library call's row.
const FIGURE_COLUMNS: usize = 48;

/// A row for each shape of each kernel in `shown`, and a line for the `others`. Shares are of `total` nanoseconds.
pub fn table(layout: &mut Layout, shown: &[&Kernel], others: &[&Kernel], total: f64, gpu: &Gpu) {
    let mut rows = vec![["Share", "Time", "Launches", "Each", "Bottleneck", ""].map(str::to_owned).to_vec()];
    let mut names = vec![("Kernel", String::new())];
    for kernel in shown {
        let shapes = kernel.shapes();
        for totals in &shapes {
            let bottleneck = headline(totals, &bottlenecks(totals, gpu), gpu);
            rows.push(times(totals, total).into_iter().chain([bottleneck, String::new()]).collect());
            let shape = if shapes.len() > 1 { format!(" {}", chevrons(&totals.shape)) } else { String::new() };
            names.push((&kernel.name, shape));
        }
    }
    let room = layout.columns.saturating_sub(column_widths(&rows).iter().map(|width| width + 2).sum());
    for (row, (name, shape)) in rows.iter_mut().zip(names) {
        row[5] = short_name(name, room.saturating_sub(shape.len()).max(LEAST_NAME_COLUMNS)) + &shape;
    }
    layout.table(2, &rows, &[4, 5]);
    left_out(layout, others.iter().map(|kernel| kernel.duration_ns()), "more kernel", total);
}

/// A row for each of the costliest library calls, by name, size and line.
pub fn library_calls(layout: &mut Layout, calls: &[&Kernel], total: f64) {
    let mut all =
        Vec::from_iter(calls.iter().flat_map(|call| call.shapes().into_iter().map(move |totals| (call, totals))));
    all.sort_by_key(|(_, totals)| Reverse(totals.duration_ns));
    let (shown, others) = all.split_at(all.len().min(MOST_CALLS));
    let mut rows = vec![["Share", "Time", "Calls", "Each", "Rate", "Call"].map(str::to_owned).to_vec()];
    for (call, totals) in shown {
        let location = totals.shape.call.as_ref().and_then(|call| call.location.as_ref());
        let file = |at: &Location| printable(at.file.rsplit('/').next().unwrap_or_default());
        let aside = if call.has_many_shapes { " and elsewhere" } else { "" };
        let place = location.map(|at| format!(" at {}:{}{aside}", file(at), at.line)).unwrap_or_default();
        let name =
            short_name(&call.name, layout.columns.saturating_sub(FIGURE_COLUMNS + place.len()).max(LEAST_NAME_COLUMNS));
        rows.push(times(totals, total).into_iter().chain([totals.library_rate(), name + &place]).collect());
    }
    layout.paragraph(2, "Library calls are modelled, not simulated: their time comes from their arithmetic and bytes.");
    layout.table(2, &rows, &[5]);
    left_out(layout, others.iter().map(|(_, totals)| totals.duration_ns), "more row", total);
}

fn times(totals: &Totals, total: f64) -> [String; 4] {
    let time = totals.duration_ns as f64;
    [percent(share(time, total)), duration(time), whole(totals.launches as f64), duration(totals.mean_ns())]
}

fn left_out(layout: &mut Layout, durations: impl ExactSizeIterator<Item = u64>, noun: &str, total: f64) {
    if durations.len() > 0 {
        let (count, part) =
            (counted(durations.len() as u64, noun), percent(share(durations.sum::<u64>() as f64, total)));
        layout.paragraph(2, &format!("and {count}, with {part} of the time: choose with --kernel, or see --csv"));
    }
}
