//! A warp together with what its every issue uses, so that the host looks each up once.

use softwarp_report::Stall;

use super::fetch::{Fetch, InstructionCache};
use super::sub_core::SubCore;
use super::{ActiveSm, PENDING, Warp, WarpSlot};
use crate::family::Family;
use crate::kernel::{GLOBAL_QUEUE, TimedKernel, TimedOp};
use crate::launch::TimedLaunch;
use crate::lsu::Lsu;
use crate::tally::Tally;
use crate::time::Cycle;

pub struct SeatedWarp<'s, 'a, F> {
    slot: WarpSlot,
    pub warp: &'s mut Warp,
    pub sub_core: &'s mut SubCore,
    pub tally: &'s mut Tally,
    pub launch: &'a TimedLaunch,
    kernel: &'a TimedKernel,
    pub ops: &'a [TimedOp],
    instructions: &'s mut InstructionCache,
    lsu: &'s Lsu,
    family: &'s mut F,
}

/// The launch of the last warp, which is nearly always the next one's too.
#[derive(Clone, Copy)]
pub struct CurrentLaunch<'a> {
    slot: usize,
    launch: &'a TimedLaunch,
    kernel: &'a TimedKernel,
    ops: &'a [TimedOp],
}

impl<'a> CurrentLaunch<'a> {
    #[cold]
    fn of(launch: &'a TimedLaunch) -> Self {
        Self { slot: launch.slot, launch, kernel: &launch.kernel, ops: &launch.kernel.ops }
    }
}

impl<'a, F: Family> ActiveSm<'a, F> {
    #[inline(always)]
    pub(super) fn seated(&mut self, slot: WarpSlot) -> SeatedWarp<'_, 'a, F> {
        let (sm, family) = (&mut *self.sm, &mut *self.family);
        let (warp, sub_core) = (sm.warps.at(slot), &mut sm.sub_cores[usize::from(slot.sub_core)]);
        let current = match self.current {
            Some(current) if current.slot == warp.launch => current,
            _ => *self.current.insert(CurrentLaunch::of(self.window.launch(warp.launch))),
        };
        let CurrentLaunch { launch, kernel, ops, .. } = current;
        let (tally, instructions, lsu) = (&mut self.tallies[current.slot], &mut sm.instructions, &sm.lsu);
        SeatedWarp { slot, warp, sub_core, tally, launch, kernel, ops, instructions, lsu, family }
    }

    #[inline(never)]
    pub(super) fn prepare(&mut self, slot: WarpSlot, jumped: bool) {
        self.seated(slot).prepare(jumped);
    }
}

impl<F: Family> SeatedWarp<'_, '_, F> {
    /// Takes an op's pipes, and counts it and the stalls since its warp was ready. It gives those that were throttled.
    #[inline(always)]
    pub fn count_issue(&mut self, op: &TimedOp, now: Cycle) -> Cycle {
        let (pipes_free, ready) = (self.sub_core.occupy(op, now), self.warp.ready);
        let throttled = op.claims.throttled(pipes_free.min(now).saturating_sub(ready));
        let lanes = if F::HAS_EXEC { self.warp.exec } else { self.warp.lanes };
        let counted = &mut self.tally.ops[self.warp.op as usize];
        counted.stalls[op.cost.throttled_as as usize] += throttled;
        counted.stalls[Stall::NotSelected as usize] += now.saturating_sub(ready) - throttled;
        counted.counts.instructions += 1;
        self.warp.instructions = self.warp.instructions.wrapping_add(1);
        counted.counts.lanes += u64::from(lanes.count_ones());
        (self.warp.issued, self.warp.ready) = (now, now + 1);
        throttled
    }

    /// Hands the warp to its scheduler for its next instruction, unless that waits for an answer from L2.
    #[inline(always)]
    pub fn prepare(&mut self, jumped: bool) {
        let Self { slot, launch, kernel, ops, .. } = *self;
        let (warp, tally) = (&mut *self.warp, &mut *self.tally);
        let op = &ops[warp.op as usize];
        let line = self.instructions.line_of(launch, op);
        if line != warp.line {
            warp.line = line;
            let wanted = Fetch { has_jumped: jumped, miss_cycles: launch.fetch_cycles };
            let fetched = self.instructions.fetch(slot.sub_core.into(), line, warp.ready, wanted, &mut tally.sm);
            warp.delay(fetched, Stall::NoInstruction, warp.op, tally);
        }
        let last = self.family.last_dependency(warp, kernel, warp.last_operand(kernel, op));
        warp.awaiting = last.time >= PENDING;
        if warp.awaiting {
            return;
        }
        warp.delay(last.time, ops[last.op as usize].cost.awaited_as, last.op, tally);
        warp.fenced = false;
        self.sub_core.enqueue(slot.index.into(), warp.ready, &op.claims, warp.ready > warp.issued + kernel.long_wait);
        if op.claims.others & 1 << GLOBAL_QUEUE != 0 {
            warp.log.next_line().into_iter().for_each(|line| self.lsu.preload(line));
        }
    }
}
