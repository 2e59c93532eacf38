//! Explains why a kernel stopped.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt::Write;

use softwarp_exec::{self as exec, Grid, LeftOut, Stop, Wait, Waiter};
use softwarp_ir::source::own_line;
use softwarp_ir::{Action, Origin};
use softwarp_report::channel::Record;
use softwarp_report::{Finding, FindingKind, Location, Severity};

use super::fault::describe;
use crate::device::{ApiNames, DeviceError, FaultKind};

/// How many places, and how many warps at each, a message lists.
const MAX_GROUPS: usize = 12;
const MAX_EXAMPLES: usize = 4;

pub fn panic_message(panic: &(dyn Any + Send)) -> &str {
    panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str)).unwrap_or("a panic")
}

/// The error for the program and the finding for the user, unless the kernel was only cancelled.
pub fn explain(kernel: &str, grid: &Grid, names: &ApiNames, stop: &Stop) -> Option<(DeviceError, Record)> {
    let (error, finding) = finding(kernel, grid, names, stop)?;
    Some(match stop {
        Stop::Fault(fault) if matches!(fault.kind, exec::FaultKind::Unsupported(_)) => {
            (DeviceError::Unsupported(finding.message.clone()), Record::Unsupported(finding.message))
        }
        _ => (DeviceError::Fault(error, finding.message.clone()), Record::Finding(finding)),
    })
}

/// What makes two bad accesses one finding: the source line, or else the instruction, and the kind of access.
pub type Site = (Result<Location, Origin>, FindingKind, Action);

pub fn explain_left_out(
    kernel: &str,
    grid: &Grid,
    names: &ApiNames,
    LeftOut { first, count, action, .. }: LeftOut,
) -> (Site, Record) {
    let origin = first.trace[0];
    let (_, mut finding) = finding(kernel, grid, names, &Stop::Fault(first)).expect("a fault has a finding");
    let result = if action == Action::Write { "" } else { " and gave zero" };
    _ = write!(finding.message, "\n  it was left out{result}; bad accesses by this instruction in the launch: {count}");
    (
        (finding.locations.first().cloned().ok_or(origin), finding.kind, action),
        Record::Finding(Finding { left_out: true, ..finding }),
    )
}

fn finding(kernel: &str, grid: &Grid, names: &ApiNames, stop: &Stop) -> Option<(FaultKind, Finding)> {
    let noun = grid.program().kernel().noun();
    let mut lines = SourceLines { grid, found: Vec::new(), missing: false };
    let (error, kind, mut message) = match stop {
        Stop::Fault(fault) => {
            let (error, kind, what) = describe(fault, grid, names);
            let (block, thread) = (triple(fault.block), triple(grid.shape().thread_id(fault.thread)));
            let invocation = |stages: &std::sync::Arc<dyn exec::FixedStages>| {
                stages.name(fault.block[0] * grid.shape().block[0] + fault.thread)
            };
            let thread = grid.fixed_stages().map_or(format!("block {block}, thread {thread}"), invocation);
            (error, kind, format!("{noun} `{kernel}` {what}\n  in {thread}\n  at {}", lines.name(&fault.trace)))
        }
        Stop::Deadlock => {
            let waiters = list_waiters(grid, "looping", &mut lines);
            (
                FaultKind::Timeout,
                FindingKind::Deadlock,
                format!("{noun} `{kernel}` is in a deadlock: nothing can release its threads{waiters}"),
            )
        }
        Stop::Timeout(limit) => {
            let (seconds, waiters) = (limit.as_secs_f64(), list_waiters(grid, "running", &mut lines));
            (
                FaultKind::Timeout,
                FindingKind::Timeout,
                format!("{noun} `{kernel}` ran past the timeout of {seconds} s{waiters}"),
            )
        }
        Stop::Cancelled => return None,
    };
    if lines.missing {
        _ = write!(message, "\n  build with {} to see source lines", grid.program().kernel().line_flag());
    }
    let finding = Finding {
        kind,
        severity: Severity::Error,
        kernel: Some(kernel.to_owned()),
        message,
        locations: lines.found,
        left_out: false,
        detail: None,
    };
    Some((error, finding))
}

fn triple([x, y, z]: [u32; 3]) -> String {
    format!("({x},{y},{z})")
}

/// One line for each place where warps are, with the first few warps.
fn list_waiters(grid: &Grid, running: &str, lines: &mut SourceLines) -> String {
    let (waiters, unstarted) = grid.waiters();
    let mut groups: BTreeMap<(Wait, &[Origin]), Vec<&Waiter>> = BTreeMap::new();
    waiters.iter().for_each(|waiter| groups.entry((waiter.wait, &waiter.trace)).or_default().push(waiter));
    let mut text = String::new();
    for ((wait, trace), warps) in groups.iter().take(MAX_GROUPS) {
        let state = match wait {
            Wait::Running => running.to_owned(),
            Wait::Warp => "waiting for other lanes of the warp".to_owned(),
            Wait::Warpgroup => "waiting for the other warps of its warpgroup".to_owned(),
            Wait::Barrier(id) => format!("waiting at barrier {id}"),
        };
        let name = |waiter: &&Waiter| {
            format!("block {} warp {} lanes {:#010x}", triple(waiter.block), waiter.warp, waiter.lanes)
        };
        _ = write!(text, "\n  {state} at {}", lines.name(trace));
        warps.iter().take(MAX_EXAMPLES).for_each(|waiter| _ = write!(text, "\n    {}", name(waiter)));
        if warps.len() > MAX_EXAMPLES {
            _ = write!(text, "\n    and {} more warps", warps.len() - MAX_EXAMPLES);
        }
    }
    if groups.len() > MAX_GROUPS {
        _ = write!(text, "\n  and warps at {} more places", groups.len() - MAX_GROUPS);
    }
    if unstarted > 0 {
        _ = write!(text, "\n  {unstarted} blocks have not started");
    }
    text
}

/// Names instructions, and collects the source lines that it has named.
struct SourceLines<'a> {
    grid: &'a Grid,
    found: Vec<Location>,
    missing: bool,
}

impl SourceLines<'_> {
    /// The innermost line that is the user's own, and the instruction.
    fn name(&mut self, trace: &[Origin]) -> String {
        let written = &self.grid.program().kernel().written;
        let instructions = || trace.iter().filter_map(|origin| written.get(origin.0 as usize));
        let Some(instruction) = instructions().next() else { return "the kernel's end".to_owned() };
        let code = self.grid.program().kernel().quote(instruction);
        let Some(line) = own_line(instructions()) else {
            self.missing |= written.iter().all(|written| written.location.is_none());
            return code;
        };
        let location = Location { file: line.file.to_string(), line: line.line };
        if !self.found.contains(&location) {
            self.found.push(location);
        }
        format!("{}:{} ({code})", line.file, line.line)
    }
}
