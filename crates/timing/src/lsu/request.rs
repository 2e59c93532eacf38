//! One warp's instruction in the memory pipeline.

use smallvec::SmallVec;
use softwarp_arch::Gpu;
use softwarp_ir::Action;
use softwarp_report::{self as report, Space};

use super::AccessPattern;
use crate::kernel::TimedOp;
use crate::launch::TimedLaunch;
use crate::tally::{AccessTally, SPACES, SmCounts, Tally};
use crate::time::Cycle;
use crate::trace::Recording;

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
    /// Where the warp's local memory starts.
    pub local_memory: u64,
    pub counts: &'a mut SmCounts,
    pub accesses: &'a mut [AccessTally; SPACES.len()],
    pub pattern: &'a mut AccessPattern,
    pub recording: &'a mut Recording,
    /// When its result is ready, once the requests in `awaited` have been answered too.
    pub ready: Cycle,
    pub awaited: Awaited,
    /// Its wavefronts, which its sub-core takes at a pace of its own, and what its result takes after the last.
    pub wavefronts: u32,
    pub latency: Cycle,
}

impl<'a> LsuRequest<'a> {
    /// `warp_slot` is the warp's number among all the GPU's slots.
    #[inline(always)]
    pub fn new(
        gpu: &'a Gpu,
        launch: &'a TimedLaunch,
        path: LsuPath,
        warp_slot: u64,
        op: &TimedOp,
        now: Cycle,
        tally: &'a mut Tally,
    ) -> Self {
        Self {
            gpu,
            launch,
            now,
            path,
            local_memory: launch.local_memory(warp_slot),
            counts: &mut tally.sm,
            accesses: &mut tally.accesses[op.access as usize],
            pattern: &mut tally.patterns[op.access as usize],
            recording: &mut tally.recording,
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

    /// `stride` is called only for a request that wastes at least as many transactions as any before.
    #[inline(always)]
    pub fn count(
        &mut self,
        space: Space,
        kind: (Action, u32),
        (transactions, ideal): (u32, u32),
        stride: impl FnOnce() -> Option<i64>,
    ) {
        let (tally, waste) = (&mut self.accesses[space as usize], transactions.saturating_sub(ideal));
        let action = match kind.0 {
            Action::Read => report::Action::Load,
            Action::Write => report::Action::Store,
            Action::Atomic => report::Action::Atomic,
        };
        tally.kind = Some((action, kind.1));
        tally.counts.requests += 1;
        tally.counts.transactions += u64::from(transactions);
        tally.counts.ideal_transactions += u64::from(transactions - waste);
        if waste > 0 && waste >= tally.worst.0 {
            tally.worst = tally.worst.max((waste, stride()));
        }
    }
}
