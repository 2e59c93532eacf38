//! Executes a warp's ops, in a burst that runs ahead of their issue.
//!
//! A burst starts when a warp starts, leaves a barrier, or comes to an op that has not executed. It ends before an op
//! that [has to wait for its issue](Execution), at a barrier that some warp has yet to come to, or when the warp's log is full. A program without data
//! races gets the same results and cycles as if each op executed when it issued.

use softwarp_exec::Fault;
use softwarp_exec::stepping::{Hold, Next, Position};

use super::{ActiveSm, WarpSlot};
use crate::family::{BlockInGrid, Family};
use crate::kernel::{Execution, OpKind, TimedKernel, TimedOp};
use crate::launch::TimedLaunch;
use crate::log::Record;
use crate::lsu::Footprint;
use crate::time::Cycle;

/// A burst ends once it has logged this many records.
const BURST_RECORDS: usize = 96;
const WORD_BYTES: u32 = 4;

/// How far a warp has executed.
#[derive(Default)]
pub struct Frontier {
    /// The first op that has not, and the lanes that are there.
    pub op: u32,
    /// It has neither exited, nor come to a barrier that has yet to execute.
    pub is_running: bool,
    lanes: u64,
    /// Of that op, until it issues.
    fault: Option<Box<Fault>>,
}

impl Frontier {
    #[inline(always)]
    pub fn move_to(&mut self, kernel: &TimedKernel, Position { segment, lanes }: Position) {
        (self.op, self.lanes, self.is_running) = (kernel.segments[segment as usize], lanes, true);
    }
}

impl<F: Family> ActiveSm<'_, F> {
    /// Executes the op that a warp is about to issue, which has not executed yet, and then runs ahead.
    #[inline(always)]
    pub(super) fn catch_up(&mut self, slot: WarpSlot, now: Cycle) -> Result<(), Hold> {
        let warp = self.sm.warps.at(slot);
        if let Some(fault) = warp.frontier.fault.take() {
            return Err(Hold::Fault(fault));
        }
        warp.frontier.op = warp.op;
        warp.log.clear();
        self.burst(slot, now, true)
    }

    /// Starts those of a block's warps that have been at a barrier and can go on, and logs where they are. While all
    /// come to the next barrier in few records, it executes that too.
    pub(super) fn run_block_ahead(&mut self, number: usize, now: Cycle) {
        let launch = self.window.launch(self.sm.blocks.at(number).launch);
        self.sm.port.suspends = false;
        loop {
            let mut most_records = 0;
            for index in 0..self.sm.blocks.at(number).slots.len() {
                let block = self.sm.blocks.at(number);
                let (Some(stepped), slot) = (&mut block.stepped, block.slots[index]) else { return };
                let warp = self.sm.warps.at(slot);
                match self.family.resume(warp, BlockInGrid { stepped, grid: &launch.grid }) {
                    Ok(Some(position)) => {
                        if warp.log.is_empty() {
                            warp.log.clear();
                        }
                        warp.log.push(Record::Resumed { segment: position.segment, lanes: position.lanes });
                        warp.frontier.move_to(&launch.kernel, position);
                        warp.left_at_barrier = None;
                        self.burst(slot, now, false).expect("only an op that is due is held");
                        most_records = most_records.max(self.sm.warps.at(slot).log.len());
                    }
                    Ok(None) => {}
                    Err(fault) => return self.sm.fail(slot, now, Some(fault)),
                }
            }
            let block = self.sm.blocks.at(number);
            let may_go_on = (1..BURST_RECORDS).contains(&most_records)
                && self.family.runs_ahead()
                && launch.latest_ahead == Execution::EarlyStop;
            if !(may_go_on && block.stepped.as_mut().is_some_and(|stepped| stepped.release_barriers(&launch.grid))) {
                return;
            }
            block.early_barriers += 1;
        }
    }

    #[inline(never)]
    fn burst(&mut self, slot: WarpSlot, now: Cycle, mut is_due: bool) -> Result<(), Hold> {
        self.window.vector_unit.vectorize(
            #[inline(always)]
            || {
                let warp = self.sm.warps.at(slot);
                let launch = self.window.launch(warp.launch);
                // Lanes that go past a barrier may skip ops.
                let is_free = self.family.runs_ahead() && warp.left_at_barrier.is_none();
                let latest = if is_free { launch.latest_ahead } else { Execution::Lazy };
                let most_records = warp.log.len() + BURST_RECORDS;
                self.sm.port.clock = now;
                loop {
                    let warp = self.sm.warps.at(slot);
                    let number = launch.kernel.ops[warp.frontier.op as usize].next_executed;
                    let op = &launch.kernel.ops[number as usize];
                    if !is_due && (op.execution > latest || warp.log.len() >= most_records) {
                        return Ok(());
                    }
                    let outcome = match op.kind {
                        OpKind::End => self.execute_end(slot, launch, number),
                        _ => self.execute_op(slot, now, launch, number),
                    };
                    match outcome {
                        Ok(true) => (is_due, self.sm.port.suspends) = (false, false),
                        Ok(false) => return Ok(()),
                        Err(hold) if is_due => return Err(hold),
                        Err(Hold::Fault(fault)) => {
                            self.sm.warps.at(slot).frontier.fault = Some(fault);
                            return Ok(());
                        }
                        // It is tried again when it is due.
                        Err(_) => return Ok(()),
                    }
                }
            },
        )
    }

    /// Says whether the burst may go on.
    #[inline(always)]
    fn execute_op(&mut self, slot: WarpSlot, now: Cycle, launch: &TimedLaunch, number: u32) -> Result<bool, Hold> {
        let (sm, op, tally) = (&mut *self.sm, &launch.kernel.ops[number as usize], &mut self.tallies[launch.slot]);
        let warp_slot = u64::from(sm.index) * sm.warps.all.len() as u64 + sm.warps.number(slot) as u64;
        let warp = sm.warps.at(slot);
        let (stepped, grid) = (sm.blocks.at(warp.block).stepped(), &*launch.grid);
        self.family.execute(warp, op, BlockInGrid { stepped, grid }, &mut sm.port)?;
        warp.frontier.op = number + 1;
        if op.sets_exec {
            warp.log.push(Record::Exec(stepped.exec_lanes(warp.index)));
        }
        if op.counts_guard() {
            let lanes = if F::HAS_EXEC { stepped.exec_lanes(warp.index) } else { warp.frontier.lanes };
            let enabled = self.family.enabled_lanes(warp, BlockInGrid { stepped, grid });
            tally.ops[number as usize].counts.switched_off += u64::from((lanes & !enabled).count_ones());
        }
        let context = (self.window.gpu, launch);
        if let OpKind::Spill { word, action } = op.kind {
            let offset = u64::from(launch.spills + WORD_BYTES * word);
            let mut footprint = Footprint::new(context, &mut sm.lsu, (warp_slot, &mut warp.log), op, tally);
            footprint.local((action, WORD_BYTES), warp.frontier.lanes, |_| offset);
        }
        if !op.kind.is_access() {
            return Ok(true);
        }
        if let Some(held) = warp.held_access.take() {
            sm.port.event = *held;
        }
        if op.kind.is_for_tensor_cores() {
            return Ok(false);
        }
        let event = &mut sm.port.event;
        let before = launch.is_traced.then(|| transactions(&tally.accesses, op));
        let mut footprint = Footprint::new(context, &mut sm.lsu, (warp_slot, &mut warp.log), op, tally);
        self.family.log_access(&mut footprint, &launch.kernel, number, event);
        if let Some(before) = before {
            tally.recording.request(number, transactions(&tally.accesses, op) - before, (now, sm.index), event);
        }
        // Any other needs its event when it is dispatched.
        Ok(op.kind.is_logged() && event.kind.is_by_lane())
    }

    /// The same for the end of a segment.
    #[inline(always)]
    fn execute_end(&mut self, slot: WarpSlot, launch: &TimedLaunch, number: u32) -> Result<bool, Hold> {
        let (sm, ops) = (&mut *self.sm, &launch.kernel.ops);
        let warp = sm.warps.at(slot);
        let block = sm.blocks.at(warp.block);
        let ended = self.family.end_segment(
            warp,
            BlockInGrid { stepped: block.stepped(), grid: &launch.grid },
            &mut sm.port,
        )?;
        if ops[number as usize].sets_exec {
            warp.log.push(Record::Exec(block.stepped().exec_lanes(warp.index)));
        }
        if ended.sleep_nanoseconds > 0 {
            warp.log.push(Record::Sleep { nanoseconds: ended.sleep_nanoseconds });
        }
        let Next::At(position) = ended.next else {
            block.early_stops += 1;
            warp.frontier.is_running = false;
            warp.log.push(if ended.next == Next::Exited { Record::Exited } else { Record::Blocked });
            if ended.next == Next::Exited {
                // One thread may finish more blocks than it starts.
                let spare = &mut self.tallies[launch.slot].spare_blocks;
                spare.extend(block.note_exit(&mut sm.port).filter(|_| (spare.len() as u64) < launch.grid.capacity()));
            }
            return Ok(false);
        };
        warp.log.push(Record::at(position, ended.diverged));
        let leaves_lanes = warp.frontier.lanes & position.lanes == 0
            && ops[..number as usize].last().is_some_and(|op| op.kind == OpKind::Barrier);
        warp.frontier.move_to(&launch.kernel, position);
        Ok(!leaves_lanes)
    }
}

#[cold]
fn transactions(accesses: &[[crate::tally::AccessTally; crate::tally::SPACES.len()]], op: &TimedOp) -> u64 {
    accesses[op.access as usize].iter().map(|access| access.counts.transactions).sum()
}
