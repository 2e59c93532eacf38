//! A resident warp, and when its next instruction has its operands.

use softwarp_memory::event::AccessEvent;
use softwarp_report::Stall;

use super::asynchronous::AsyncGroups;
use super::run_ahead::Frontier;
use crate::kernel::{EntryId, FENCE_ENTRY, TimedKernel, TimedOp};
use crate::log::{Log, Record};
use crate::tally::Tally;
use crate::time::Cycle;
use crate::trace::Watched;

/// Marks a time that is not known yet. The other bits are the number of the load.
pub const PENDING: Cycle = 1 << 63;

/// What every issue uses comes first, and takes two lines of the host's cache.
#[derive(Default)]
#[repr(C, align(64))]
pub struct Warp {
    pub op: u32,
    /// It waits for a pending entry of its scoreboard.
    pub awaiting: bool,
    /// Its next instruction waits for [`FENCE_ENTRY`].
    pub fenced: bool,
    pub launch: usize,
    pub lanes: u64,
    /// It cannot issue before this cycle, and its stalls until then have been counted.
    pub ready: Cycle,
    /// When its last instruction issued.
    pub issued: Cycle,
    /// How many it has issued.
    pub instructions: u32,
    /// The line of code that it has fetched.
    pub line: u64,
    pub scoreboard: Box<[ScoreboardEntry]>,
    /// Present while its phases are traced.
    pub watched: Option<Box<Watched>>,
    /// Of the ops between `op` and the frontier.
    pub log: Log,
    pub frontier: Frontier,
    /// On AMD, the lanes that are active.
    pub exec: u64,
    /// That of its slot, among all the SM's.
    pub number: usize,
    /// Its block's number in the SM, and its own in the block.
    pub block: usize,
    pub index: usize,
    pub started: Cycle,
    /// Present while some of its lanes wait at a barrier and the others run: the barrier's op, and those lanes.
    pub left_at_barrier: Option<(u32, u64)>,
    /// The access of its next instruction, if that has taken effect between windows.
    pub held_access: Option<Box<AccessEvent>>,
    pub groups: AsyncGroups,
    /// Present while `mbarrier.try_wait` suspends it: when it gives up.
    pub suspended_until: Option<Cycle>,
}

#[derive(Clone, Copy, Default)]
pub struct ScoreboardEntry {
    /// When the value is ready.
    pub time: Cycle,
    /// The op that gives it.
    pub op: u32,
}

impl Warp {
    #[inline(always)]
    pub fn preload(&self) {
        softwarp_exec::preload(std::slice::from_ref(self));
    }

    /// Whether its next op, which is not lazy, has yet to execute.
    #[inline(always)]
    pub fn is_at_frontier(&self) -> bool {
        self.log.is_empty() && self.op >= self.frontier.op
    }

    /// For an op that [sets it](crate::kernel::TimedOp::sets_exec).
    #[inline(always)]
    pub fn take_exec(&mut self) {
        let Record::Exec(lanes) = self.log.take() else { unreachable!("the op has logged its lanes") };
        self.exec = lanes;
    }

    /// Stalls it until then, and attributes that to `op`.
    #[inline(always)]
    pub fn delay(&mut self, until: Cycle, reason: Stall, op: u32, tally: &mut Tally) {
        let until = until.max(self.ready);
        tally.stall(op, reason, until - self.ready);
        if let Some(watched) = &self.watched {
            tally.recording.phase(**watched, self.ready..until, Some(reason), op, self.lanes);
        }
        self.ready = until;
    }

    #[inline(always)]
    pub fn write(&mut self, entries: &[EntryId], time: Cycle) {
        entries.iter().for_each(|id| self.scoreboard[*id as usize] = ScoreboardEntry { time, op: self.op });
    }

    /// The last of the values that its next instruction needs. A guard is needed earlier.
    #[inline(always)]
    pub fn last_operand(&self, kernel: &TimedKernel, op: &TimedOp) -> ScoreboardEntry {
        let (mut latest, mut producer) = (0, 0);
        let mut need = |id: EntryId, lead: Cycle| {
            let ScoreboardEntry { time, op } = self.scoreboard[id as usize];
            producer = std::hint::select_unpredictable(time + lead > latest, op, producer);
            latest = latest.max(time + lead);
        };
        op.first_waits.into_iter().for_each(|id| need(id, 0));
        if op.has_more_waits() || self.fenced {
            kernel.waits(op).iter().for_each(|id| need(*id, 0));
            op.guard.into_iter().for_each(|id| need(id, kernel.guard_lead));
            self.fenced.then(|| need(FENCE_ENTRY, 0));
        }
        ScoreboardEntry { time: latest, op: producer }
    }
}
