//! One warp's instruction in the memory pipeline.

use smallvec::SmallVec;
use softwarp_arch::Gpu;

use crate::kernel::TimedOp;
use crate::launch::TimedLaunch;
use crate::tally::{AccessTally, SPACES, SmCounts, Tally};
use crate::time::Cycle;

/// The numbers of requests to L2.
pub type Awaited = SmallVec<[u64; 8]>;

/// How a warp's instruction goes through the pipeline. The default is for an SM of one compute unit, without LDS.
#[derive(Clone, Copy, Default)]
pub struct LsuPath {
    pub compute_unit: usize,
    /// It waits in the queue to LDS, and not in that to L1.
    pub to_lds: bool,
    /// A write ends for its warp only when L2 has answered.
    pub awaits_writes: bool,
}

pub struct LsuRequest<'a> {
    pub gpu: &'a Gpu,
    pub launch: &'a TimedLaunch,
    pub now: Cycle,
    pub path: LsuPath,
    pub counts: &'a mut SmCounts,
    pub accesses: &'a mut [AccessTally; SPACES.len()],
    /// When its result is ready, once the requests in `awaited` have been answered too.
    pub ready: Cycle,
    pub awaited: Awaited,
    /// Its wavefronts, which its sub-core takes at a pace of its own, and what its result takes after the last.
    pub wavefronts: u32,
    pub latency: Cycle,
}

impl<'a> LsuRequest<'a> {
    #[inline(always)]
    pub fn new(
        gpu: &'a Gpu,
        launch: &'a TimedLaunch,
        path: LsuPath,
        op: &TimedOp,
        now: Cycle,
        tally: &'a mut Tally,
    ) -> Self {
        Self {
            gpu,
            launch,
            now,
            path,
            counts: &mut tally.sm,
            accesses: &mut tally.accesses[op.access as usize],
            ready: now + 1,
            awaited: Awaited::new(),
            wavefronts: 0,
            latency: 0,
        }
    }

    /// For wavefronts of which the banks serve the `last` in that cycle.
    #[inline(always)]
    pub fn end_after(&mut self, wavefronts: u32, last: Cycle, latency: u32) {
        (self.wavefronts, self.latency) = (self.wavefronts + wavefronts, latency.into());
        self.ready = self.ready.max(last + self.latency);
    }
}
