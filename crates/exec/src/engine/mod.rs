//! Divergence, synchronisation and forward progress within one cluster of blocks.

mod barrier;
mod block;
mod call;
pub mod cluster;
mod collective;
mod gang;
mod path;
mod stall;
mod team;
mod yielding;

pub use barrier::BARRIERS;
pub(crate) use block::runner;
pub use block::{Block, Runner, Turn, Wait, Waiter};
pub use collective::by_lane as collective_by_lane;
pub use gang::{Flow, PathStop, with_callers};
pub use path::Path;
pub use stall::Stall;
pub use team::Team;

/// Instructions as written, executed by a warp with any active lane, and by each active lane.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub warp_instructions: u64,
    pub thread_instructions: u64,
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.warp_instructions += other.warp_instructions;
        self.thread_instructions += other.thread_instructions;
    }
}
