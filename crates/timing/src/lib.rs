//! The cycle-level model. It decides when each instruction issues, and `exec` computes its result.
//!
//! Internal to softwarp: nothing here is a stable interface.
//!
//! SMs meet only through L2, so each runs alone for a *window* that is shorter than a hit in L2
//! takes. Between windows, one thread applies their stores, atomics and requests in a fixed
//! order. Nothing therefore depends on the number of host threads. Idle parts are not ticked: each
//! keeps the cycle at which it next has work.
//!
//! A warp's instructions execute in bursts, ahead of their issue, as far as no other warp could tell: see
//! `sm::run_ahead`. That keeps its registers out of the host's cache for most of its life.

mod cache;
mod family;
mod fixed;
mod gpu;
mod hash;
mod kernel;
mod launch;
mod log;
mod lsu;
mod memory;
mod policy;
pub mod roofline;
mod routine;
mod sm;
mod summary;
mod tally;
mod time;
mod trace;

pub use fixed::{FixedWork, FragmentCounts};
pub use gpu::{Ended, Model, Progress, unsupported};
pub use kernel::TimedKernel;
pub use launch::{Submission, launch_overhead};
pub use memory::Endpoint;
pub use policy::{SchedulerMaker, WarpScheduler, Warps};
pub use routine::{Arithmetic, RoutineTransfer, RoutineWork};
pub use time::{Clock, Cycle, NEVER};
