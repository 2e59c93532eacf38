//! Host routines: library calls that run on the host, over the device's own storage, as commands in a stream.
//!
//! A routine gets the host's address of each operand from [`Operands`], and so tells what it reads and writes. That
//! gives its bounds, its access event and, with its arithmetic, its time.

mod job;
mod nans;
mod operands;
mod probe;

use std::sync::Arc;

use softwarp_check::HostCall;
use softwarp_report::Location;

pub(super) use self::job::RoutineJob;
pub use self::operands::{Operands, Stopped, Strided, Usage};

/// Under `check` it may be run again, with other values in the undefined bytes of its operands.
pub type Body = dyn Fn(&mut Operands) -> Result<(), Stopped> + Send + Sync;

#[derive(Clone)]
pub struct Routine {
    pub name: Arc<str>,
    pub body: Arc<Body>,
    pub executor: Executor,
    /// Under `check`.
    pub call: Option<HostCall>,
    /// Under `check` and `profile`.
    pub location: Option<Location>,
}

/// The thread that runs a routine.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Executor {
    /// One of the device's, at the routine's turn.
    Device,
    /// The one that submits it, once the work ahead has had its effects. No command is open meanwhile, so the body may
    /// take an interpreter's lock and wait for the device. For `check`, the host learns nothing from that wait.
    Caller,
}
