//! The end of a run: branches, divergence, barriers and exits.

use softwarp_exec::stepping::{Next, Position};
use softwarp_machine::Class;
use softwarp_report::Stall;

use super::{Pass, Seat};
use crate::time::{Clock, Cycle};

impl Pass<'_> {
    /// Takes a warp to its next machine instruction. `last` is what it has just issued.
    #[inline(never)]
    pub(super) fn end_run(&mut self, seat: Seat, now: Cycle, last: Option<Class>) {
        self.window.unit.vectorize(
            #[inline(always)]
            || self.end_run_inlined(seat, now, last),
        );
        // While one half goes on, the other may have completed a barrier.
        if self.sm.warps.at(seat).pair.as_mut().is_some_and(|pair| std::mem::take(&mut pair.stopped)) {
            self.release_barriers(seat, now);
        }
    }

    #[inline(always)]
    fn end_run_inlined(&mut self, seat: Seat, now: Cycle, mut last: Option<Class>) {
        let (control, mut jumped) = (&self.window.gpu.control, false);
        loop {
            let warp = self.sm.warps.at(seat);
            let (launch, tally) = (self.window.launch(warp.launch), &mut self.tallies[warp.launch]);
            let (block, ops) = (self.sm.blocks.at(warp.block), &launch.kernel.ops);
            self.sm.port.clock = now;
            let (resident, port) = (&mut block.resident, &mut self.sm.port);
            let transfer = match &mut warp.pair {
                Some(pair) => pair.end_run((resident, &launch.grid), port),
                None => resident
                    .execute(&launch.grid, warp.index, usize::MAX, port)
                    .and_then(|()| resident.end_run(&launch.grid, warp.index)),
            };
            let transfer = match transfer {
                Ok(transfer) => transfer,
                Err(hold) => return self.hold(seat, now, hold),
            };
            let end = warp.op;
            if last == Some(Class::Barrier) {
                block.barrier_free = block.barrier_free.max(now) + Cycle::from(control.barrier_warp_cycles);
                warp.delay(block.barrier_release(control), Stall::Barrier, end, tally);
            }
            if transfer.sleep_nanoseconds > 0 {
                let sleep = Clock::of(self.window.gpu).cycles(transfer.sleep_nanoseconds);
                warp.delay(now + sleep, Stall::Sleeping, end, tally);
            }
            let Position { run, lanes } = match transfer.next {
                Next::At(position) => position,
                Next::Blocked => return self.release_barriers(seat, now),
                Next::Exited => return self.exit(seat, now),
            };
            warp.op = launch.kernel.runs[run as usize];
            let taken = ops[warp.op as usize].address != ops[end as usize].address;
            // Without a branch, the machine code has guards there, and its warp never splits.
            if last == Some(Class::Branch) {
                let switches = transfer.diverged || warp.lanes & lanes == 0;
                let jump = if taken { control.taken_branch_cycles } else { control.untaken_branch_cycles };
                let cycles = jump + if switches { control.divergence_cycles } else { 0 };
                warp.delay(now + Cycle::from(cycles), Stall::BranchResolving, end, tally);
                tally.ops[end as usize].counts.divergent += u64::from(transfer.diverged);
            }
            (warp.lanes, jumped, last) = (lanes, jumped || taken, None);
            // Even a loop of no instructions takes time.
            if ops[warp.op as usize].class.is_some() || warp.op <= end {
                warp.delay(now + 1, Stall::BranchResolving, end, tally);
                return self.prepare(seat, jumped);
            }
        }
    }

    fn exit(&mut self, seat: Seat, now: Cycle) {
        let warp = self.sm.warps.at(seat);
        self.tallies[warp.launch].sm.warp_cycles += now + 1 - warp.started;
        let number = warp.block;
        self.sm.blocks.at(number).live -= 1;
        if self.sm.blocks.at(number).live == 0 {
            self.retire(number, now + 1)
        } else {
            self.release_barriers(seat, now)
        }
    }

    /// For when the warp in `seat` has stopped running.
    fn release_barriers(&mut self, seat: Seat, now: Cycle) {
        let number = self.sm.warps.at(seat).block;
        let block = self.sm.blocks.at(number);
        if block.resident.release_barriers(&self.window.launch(block.launch).grid) {
            let control = &self.window.gpu.control;
            let time = block.barrier_release(control).max(now + Cycle::from(control.barrier_cycles));
            self.resume_warps(number, now, time);
        }
        if !self.sm.blocks.at(number).resident.is_running() {
            self.sm.fail(seat, now, None);
        }
    }

    /// Lets those of a block's warps go on that can. Until `time`, they count as waiting at a barrier.
    pub(super) fn resume_warps(&mut self, number: usize, now: Cycle, time: Cycle) {
        for index in 0..self.sm.blocks.at(number).seats.len() {
            let block = self.sm.blocks.at(number);
            let (launch, seat) = (self.window.launch(block.launch), block.seats[index]);
            let warp = self.sm.warps.at(seat);
            let resumed = match &mut warp.pair {
                Some(pair) => pair.resume(&mut block.resident, &launch.grid),
                None => block.resident.resume(&launch.grid, index),
            };
            match resumed {
                Ok(Some(Position { run, lanes })) => {
                    warp.delay(time, Stall::Barrier, warp.op, &mut self.tallies[launch.slot]);
                    (warp.op, warp.lanes) = (launch.kernel.runs[run as usize], lanes);
                    self.prepare(seat, false);
                }
                Ok(None) => {}
                Err(fault) => self.sm.fail(seat, now, Some(fault)),
            }
        }
    }
}
