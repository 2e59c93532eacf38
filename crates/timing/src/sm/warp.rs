//! A resident warp, and when its next instruction has its operands.

use softwarp_memory::event::AccessEvent;
use softwarp_report::Stall;

use super::asynchronous::AsyncGroups;
use super::fetch::Fetch;
use super::{ActiveSm, WarpSlot};
use crate::family::Family;
use crate::kernel::{EntryId, FENCE_ENTRY, TimedKernel};
use crate::tally::Tally;
use crate::time::Cycle;
use crate::trace::Watched;

/// Marks a time that is not known yet. The other bits are the number of the load.
pub const PENDING: Cycle = 1 << 63;

#[derive(Default)]
pub struct Warp {
    /// That of its slot, among all the SM's.
    pub number: usize,
    pub launch: usize,
    /// Its block's number in the SM, and its own in the block.
    pub block: usize,
    pub index: usize,
    pub op: u32,
    pub lanes: u64,
    /// It cannot issue before this cycle, and its stalls until then have been counted.
    pub ready: Cycle,
    pub scoreboard: Vec<ScoreboardEntry>,
    pub groups: AsyncGroups,
    /// The line of code that it has fetched.
    pub line: u64,
    /// It waits for a pending entry of its scoreboard.
    pub awaiting: bool,
    /// Its next instruction waits for [`FENCE_ENTRY`].
    pub fenced: bool,
    /// The access of its next instruction, if that has taken effect between windows.
    pub held_access: Option<Box<AccessEvent>>,
    /// Present while `mbarrier.try_wait` suspends it: when it gives up.
    pub suspended_until: Option<Cycle>,
    /// Present while some of its lanes wait at a barrier and the others run: the barrier's op, and those lanes.
    pub left_at_barrier: Option<(u32, u64)>,
    /// Present while its phases are traced.
    pub watched: Option<Watched>,
    pub started: Cycle,
    /// When its last instruction issued.
    pub issued: Cycle,
}

#[derive(Clone, Copy, Default)]
pub struct ScoreboardEntry {
    /// When the value is ready.
    pub time: Cycle,
    /// The op that gives it.
    pub op: u32,
}

impl Warp {
    /// Stalls it until then, and attributes that to `op`.
    #[inline(always)]
    pub fn delay(&mut self, until: Cycle, reason: Stall, op: u32, tally: &mut Tally) {
        if until > self.ready {
            tally.stall(op, reason, until - self.ready);
            if let Some(watched) = self.watched {
                tally.recording.phase(watched, self.ready..until, Some(reason), op, self.lanes);
            }
            self.ready = until;
        }
    }

    #[inline(always)]
    pub fn write(&mut self, entries: &[EntryId], time: Cycle) {
        entries.iter().for_each(|id| self.scoreboard[*id as usize] = ScoreboardEntry { time, op: self.op });
    }

    /// The last of the values that its next instruction needs. A guard is needed `guard_lead` earlier.
    #[inline(always)]
    fn last_operand(&self, kernel: &TimedKernel, guard_lead: Cycle) -> ScoreboardEntry {
        let (op, mut last) = (&kernel.ops[self.op as usize], ScoreboardEntry::default());
        let mut need = |id: EntryId, lead: Cycle| {
            let ScoreboardEntry { time, op } = self.scoreboard[id as usize];
            if time + lead > last.time {
                last = ScoreboardEntry { time: time + lead, op };
            }
        };
        kernel.waits(op).iter().for_each(|id| need(*id, 0));
        op.guard.into_iter().for_each(|id| need(id, guard_lead));
        if self.fenced {
            need(FENCE_ENTRY, 0);
        }
        last
    }
}

impl<F: Family> ActiveSm<'_, F> {
    /// Hands a warp to its scheduler for its next instruction, unless that waits for an answer from L2.
    #[inline(always)]
    pub(super) fn prepare(&mut self, slot: WarpSlot, jumped: bool) {
        let (gpu, warp) = (self.window.gpu, self.sm.warps.at(slot));
        let (launch, tally) = (self.window.launch(warp.launch), &mut self.tallies[warp.launch]);
        let kernel = &*launch.kernel;
        let op = &kernel.ops[warp.op as usize];
        let line = self.sm.instructions.line_of(launch, op);
        if line != warp.line {
            warp.line = line;
            let wanted = Fetch { has_jumped: jumped, miss_cycles: launch.fetch_cycles };
            let fetched = self.sm.instructions.fetch(slot.sub_core.into(), line, warp.ready, wanted, &mut tally.sm);
            warp.delay(fetched, Stall::NoInstruction, warp.op, tally);
        }
        let guard_lead = gpu.control.predicate_cycles.saturating_sub(gpu.pipes.integer.latency_cycles);
        let last = self.family.last_dependency(warp, kernel, warp.last_operand(kernel, guard_lead.into()));
        warp.awaiting = last.time >= PENDING;
        if warp.awaiting {
            return;
        }
        if last.time > warp.ready {
            warp.delay(last.time, kernel.ops[last.op as usize].cost.awaited_as, last.op, tally);
        }
        warp.fenced = false;
        // Longer than any hit in L1 takes.
        let is_long_wait = warp.ready > warp.issued + 2 * Cycle::from(gpu.l1.latency_cycles);
        self.sm.sub_cores[usize::from(slot.sub_core)].enqueue(
            slot.index.into(),
            warp.ready,
            op.cost.ports,
            is_long_wait,
        );
    }
}
