//! What the host does: its allocations and frees, its pools, and its own accesses to memory that it shares with a device.

mod accesses;
mod allocations;
mod lifetimes;
mod pools;
mod watch;

use softwarp_ir::source;
use softwarp_report::Location;

pub use lifetimes::Resource;
pub use pools::PoolChange;
pub use watch::{OpenedPages, PageGuard, Protection, Watch};

/// The program's own lines among those of a call. Both go from the innermost.
pub fn calling_lines(lines: Vec<Location>) -> Vec<Location> {
    // nvcc's stub for a launch is called by a function that has the kernel's own line.
    let generated = lines.iter().rposition(|at| at.file.contains(".cudafe1.stub")).map_or(0, |stub| stub + 2);
    lines.into_iter().skip(generated).filter(|at| at.line > 0 && !source::is_toolkit_header(&at.file)).collect()
}
