//! Explains why a kernel stopped.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt::Write;

use cpp_demangle::{DemangleOptions, Symbol};
use softwarp_exec::{self as exec, Action, BadAccess, Fault, Grid, LeftOut, Problem, Stop, Wait, Waiter};
use softwarp_ir::source::own_line;
use softwarp_ir::{Origin, Space};
use softwarp_memory::{Permission, Vicinity};
use softwarp_report::channel::Record;
use softwarp_report::{Finding, FindingKind, Location, Severity};

use crate::{Error, FaultKind};

/// How many places, and how many warps at each, a message lists.
const MAX_PLACES: usize = 12;
const MAX_EXAMPLES: usize = 4;

/// Demangled, without its return type and parameters.
pub fn display_name(symbol: &str) -> String {
    let options = DemangleOptions::new().no_params().no_return_type();
    let mangled = Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"));
    let name = mangled.and_then(|symbol| symbol.demangle_with_options(&options).ok());
    // Numba ends a name with tags that encode its compiler's options.
    name.as_deref().and_then(|name| name.split("[abi:v").next()).unwrap_or(symbol).to_owned()
}

pub fn panic_message(panic: &(dyn Any + Send)) -> &str {
    panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str)).unwrap_or("a panic")
}

/// The error for the program and the finding for the user, unless the kernel was only cancelled.
pub fn explain(kernel: &str, grid: &Grid, stop: &Stop) -> Option<(Error, Record)> {
    let (error, finding) = finding(kernel, grid, stop)?;
    Some(match stop {
        Stop::Fault(fault) if matches!(fault.kind, exec::FaultKind::Unsupported(_)) => {
            (Error::Unsupported(finding.message.clone()), Record::Unsupported(finding.message))
        }
        _ => (Error::Fault(error, finding.message.clone()), Record::Finding(finding)),
    })
}

/// What makes two bad accesses one finding: the source line, or else the instruction, and the kind of access.
pub type Site = (Result<Location, Origin>, FindingKind, Action);

pub fn explain_left_out(kernel: &str, grid: &Grid, LeftOut { first, count, action }: LeftOut) -> (Site, Record) {
    let origin = first.trace[0];
    let (_, mut finding) = finding(kernel, grid, &Stop::Fault(first)).expect("a fault has a finding");
    let result = if action == Action::Write { "" } else { " and gave zero" };
    _ = write!(finding.message, "\n  it was left out{result}; bad accesses by this instruction in the launch: {count}");
    (
        (finding.locations.first().cloned().ok_or(origin), finding.kind, action),
        Record::Finding(Finding { left_out: true, ..finding }),
    )
}

fn finding(kernel: &str, grid: &Grid, stop: &Stop) -> Option<(FaultKind, Finding)> {
    let mut places = Places { grid, found: Vec::new(), missing: false };
    let (error, kind, mut message) = match stop {
        Stop::Fault(fault) => {
            let (error, kind, what) = describe(fault, grid);
            let (block, thread) = (triple(fault.block), triple(grid.shape().thread_id(fault.thread)));
            (
                error,
                kind,
                format!(
                    "kernel `{kernel}` {what}\n  in block {block}, thread {thread}\n  at {}",
                    places.name(&fault.trace)
                ),
            )
        }
        Stop::Deadlock => {
            let waiters = list_waiters(grid, "looping", &mut places);
            (
                FaultKind::Timeout,
                FindingKind::Deadlock,
                format!("kernel `{kernel}` is in a deadlock: nothing can release its threads{waiters}"),
            )
        }
        Stop::Timeout(limit) => {
            let (seconds, waiters) = (limit.as_secs_f64(), list_waiters(grid, "running", &mut places));
            (
                FaultKind::Timeout,
                FindingKind::Timeout,
                format!("kernel `{kernel}` ran past the timeout of {seconds} s{waiters}"),
            )
        }
        Stop::Cancelled => return None,
    };
    if places.missing {
        _ = write!(message, "\n  build with {} to see source lines", grid.program().kernel().line_flag());
    }
    let finding = Finding {
        kind,
        severity: Severity::Error,
        kernel: Some(kernel.to_owned()),
        message,
        locations: places.found,
        left_out: false,
        detail: None,
    };
    Some((error, finding))
}

fn is_machine_code(grid: &Grid) -> bool {
    !grid.program().kernel().native.is_empty()
}

fn triple([x, y, z]: [u32; 3]) -> String {
    format!("({x},{y},{z})")
}

pub fn describe(fault: &Fault, grid: &Grid) -> (FaultKind, FindingKind, String) {
    use exec::FaultKind::*;
    match &fault.kind {
        Access(access) => describe_access(access, grid),
        Assert(assertion) => (FaultKind::Assert, FindingKind::Assertion, format!("failed the assertion `{assertion}`")),
        Trap => (FaultKind::Trap, FindingKind::Trap, "executed a trap".to_owned()),
        BadCall(address) => (
            FaultKind::InvalidPc,
            FindingKind::Trap,
            format!("called {address:#x}, which is no function that fits the call"),
        ),
        BadBranch(index) => {
            (FaultKind::InvalidPc, FindingKind::Trap, format!("branched by index {index}, which is past its table"))
        }
        BadBarrier { id, threads } => {
            let what = format!("used barrier {id} for {threads} threads; barriers are 0 to 15, and count whole warps");
            (FaultKind::IllegalInstruction, FindingKind::InvalidSync, what)
        }
        StackOverflow { limit } => {
            let runtime = if is_machine_code(grid) { "hip" } else { "cuda" };
            let what = format!("overflowed its stack of {limit} bytes; {runtime}LimitStackSize sets the size");
            (FaultKind::StackOverflow, FindingKind::StackOverflow, what)
        }
        BadHostCall(service) => (
            FaultKind::Trap,
            FindingKind::Trap,
            format!("made a hostcall for service {service} that softwarp cannot serve: it serves printf and malloc"),
        ),
        BadDescriptor(why) => {
            (FaultKind::IllegalInstruction, FindingKind::Trap, format!("could not use a descriptor: {why}"))
        }
        BadCopy(rule) => {
            (FaultKind::IllegalInstruction, FindingKind::Trap, format!("made an illegal bulk copy: {rule}"))
        }
        Unsupported(what) => {
            (FaultKind::IllegalInstruction, FindingKind::Trap, format!("uses {what}, which softwarp does not support"))
        }
        OutsideSurface([bytes, row, slice, layer]) => (
            FaultKind::IllegalAddress,
            FindingKind::OutOfBounds,
            format!("reached outside a surface, at byte {bytes} of row {row}, slice {slice}, layer {layer}"),
        ),
        InvalidFree(address) => (
            FaultKind::Trap,
            FindingKind::InvalidFree,
            format!("freed {address:#x}, which device malloc has not given out"),
        ),
    }
}

fn describe_access(
    &BadAccess { action, space, address, bytes, problem }: &BadAccess,
    grid: &Grid,
) -> (FaultKind, FindingKind, String) {
    let memory = &grid.environment().memory;
    let vicinity =
        || memory.vicinity(address, if action == Action::Read { Permission::Read } else { Permission::ReadWrite });
    let problem = match problem {
        Problem::Forbidden if space == Space::Global && vicinity() == Vicinity::ReadOnly => Problem::OutOfBounds(None),
        _ => problem,
    };
    let action = match action {
        Action::Read => "read",
        Action::Write => "write",
        Action::Atomic => "atomic",
    };
    let space = match space {
        Space::Global | Space::Generic => "global",
        Space::Shared => "shared",
        Space::Local => "local",
        Space::Constant => "constant",
        Space::Param => "parameter",
    };
    let (mut error, mut kind, mut adjective) =
        (FaultKind::IllegalAddress, FindingKind::OutOfBounds, "an out-of-bounds");
    let detail = match problem {
        Problem::Misaligned => {
            (error, kind, adjective) = (FaultKind::MisalignedAddress, FindingKind::Misaligned, "a misaligned");
            format!("the address is not a multiple of {bytes}")
        }
        Problem::Forbidden => {
            (error, adjective) = (FaultKind::InvalidAddressSpace, "an illegal");
            format!("that memory allows no {action}")
        }
        Problem::ExitedBlock => {
            adjective = "an illegal";
            "the block of the cluster that had that memory has exited".to_owned()
        }
        Problem::OutOfBounds(Some(size)) => format!("there are {size} bytes of {space} memory"),
        Problem::OutOfBounds(None) => match vicinity() {
            Vicinity::Freed(range) => {
                (kind, adjective) = (FindingKind::UseAfterFree, "an illegal");
                format!(
                    "the address is in a freed allocation of {} bytes at {:#x}",
                    range.end - range.start,
                    range.start
                )
            }
            Vicinity::Foreign(device) => {
                adjective = "an illegal";
                format!("the address is in the memory of device {device}, and peer access to that is not enabled")
            }
            Vicinity::NoAccess => {
                adjective = "an illegal";
                let calls = if is_machine_code(grid) {
                    "hipMemPoolSetAccess"
                } else {
                    "cudaMemPoolSetAccess or cuMemSetAccess"
                };
                format!(
                    "device {} has no access to that memory; {calls} gives it, and peer access does not",
                    memory.device
                )
            }
            Vicinity::ReadOnly => {
                adjective = "an illegal";
                format!("that memory is read-only for device {}", memory.device)
            }
            Vicinity::Unmapped => "the address is reserved, but no memory is mapped there".to_owned(),
            Vicinity::Live(range) => {
                let side = match address {
                    _ if address < range.start => format!("is {} bytes before", range.start - address),
                    _ if address < range.end => "reaches past the end of".to_owned(),
                    _ if address == range.end => "is just past the end of".to_owned(),
                    _ => format!("is {} bytes after", address - range.end),
                };
                format!("the access {side} an allocation of {} bytes at {:#x}", range.end - range.start, range.start)
            }
            Vicinity::Nothing if address < 1 << 20 => "the pointer is null, or near it".to_owned(),
            Vicinity::Nothing if softwarp_memory::is_reserved_address(address) => {
                "no allocation is near the address".to_owned()
            }
            Vicinity::Nothing => {
                "no allocation is near the address; host memory must be pinned, registered or managed".to_owned()
            }
        },
    };
    (error, kind, format!("made {adjective} {space} {action} of {bytes} bytes at address {address:#x}: {detail}"))
}

/// One line for each place where warps are, with the first few warps.
fn list_waiters(grid: &Grid, running: &str, places: &mut Places) -> String {
    let (waiters, unstarted) = grid.waiters();
    let mut groups: BTreeMap<(Wait, &[Origin]), Vec<&Waiter>> = BTreeMap::new();
    waiters.iter().for_each(|waiter| groups.entry((waiter.wait, &waiter.trace)).or_default().push(waiter));
    let mut text = String::new();
    for ((wait, trace), warps) in groups.iter().take(MAX_PLACES) {
        let state = match wait {
            Wait::Running => running.to_owned(),
            Wait::Warp => "waiting for other lanes of the warp".to_owned(),
            Wait::Barrier(id) => format!("waiting at barrier {id}"),
        };
        let name = |waiter: &&Waiter| {
            format!("block {} warp {} lanes {:#010x}", triple(waiter.block), waiter.warp, waiter.lanes)
        };
        _ = write!(text, "\n  {state} at {}", places.name(trace));
        warps.iter().take(MAX_EXAMPLES).for_each(|waiter| _ = write!(text, "\n    {}", name(waiter)));
        if warps.len() > MAX_EXAMPLES {
            _ = write!(text, "\n    and {} more warps", warps.len() - MAX_EXAMPLES);
        }
    }
    if groups.len() > MAX_PLACES {
        _ = write!(text, "\n  and warps at {} more places", groups.len() - MAX_PLACES);
    }
    if unstarted > 0 {
        _ = write!(text, "\n  {unstarted} blocks have not started");
    }
    text
}

/// Names instructions, and collects the source lines that it has named.
struct Places<'a> {
    grid: &'a Grid,
    found: Vec<Location>,
    missing: bool,
}

impl Places<'_> {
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
