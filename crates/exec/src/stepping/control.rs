//! From one segment to the next: branches, barriers, and the choice among a warp's paths.

use super::{Hold, Position, SteppedBlock, Warp};
use crate::engine::{Flow, PathStop, with_callers};
use crate::fault::Fault;
use crate::grid::Grid;
use crate::lanes::CHUNK;
use crate::program::{Control, DecodedKernel};
use crate::step::Context;

/// The longest sleep that the ISA has.
const MAX_SLEEP_NANOSECONDS: u32 = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    At(Position),
    /// Its lanes wait for other warps, or in vain.
    Blocked,
    Exited,
}

/// What happened at the end of a segment.
#[derive(Clone, Copy, Debug)]
pub struct SegmentEnd {
    pub next: Next,
    /// The lanes went different ways.
    pub diverged: bool,
    pub sleep_nanoseconds: u32,
}

impl SteppedBlock {
    /// Takes a warp that has executed its whole segment through that segment's end.
    #[inline(always)]
    pub fn end_segment(&mut self, grid: &Grid, index: usize) -> Result<SegmentEnd, Hold> {
        let (code, mut partial_barrier) = (grid.parts().0, false);
        let transfer = self.with_warp(
            grid,
            index,
            #[inline(always)]
            |warp, flow, context| {
                let path = warp.path.as_mut().expect("only a running warp ends a segment");
                let (from, segment) = (path.pc, &code.segments[path.pc as usize]);
                let mut sleep_nanoseconds = 0;
                match &segment.control {
                    Control::Jump(_) | Control::Branch { .. } => {}
                    Control::Barrier(barrier) if barrier.plain => {}
                    _ if !warp.awaited.is_empty() => return Err(Hold::Commit),
                    Control::Barrier(_) => partial_barrier = true,
                    Control::Sleep(slot) => sleep_nanoseconds = context.registers.get(*slot, path.first_lane()),
                    _ => {}
                }
                flow.counts.warp_instructions += u64::from(segment.written);
                flow.counts.thread_instructions += u64::from(segment.written) * u64::from(warp.lanes.count_ones());
                flow.parked.spend(segment.cost);
                let exit = match segment.control {
                    Control::Sleep(_) => Some(PathStop::To(from + 1)),
                    _ => flow
                        .end_segment(context, segment, path, warp.limit, |lanes| lanes.of_warp(0, 2 * CHUNK) == 0)
                        .map_err(|fault| with_callers(fault, path, code))?,
                };
                let diverged = matches!(exit, Some(PathStop::Diverged { .. }));
                warp.step = 0;
                if let Some(exit) = exit {
                    flow.leave(context, code, path, exit)?;
                    warp.choose_path(flow, context, code)?;
                }
                let sleep_nanoseconds = sleep_nanoseconds.min(MAX_SLEEP_NANOSECONDS);
                Ok((from, SegmentEnd { next: warp.next(flow), diverged, sleep_nanoseconds }))
            },
        );
        let (from, transfer) = transfer?;
        self.partial_barriers |= partial_barrier;
        match transfer.next {
            Next::At(Position { segment, .. }) if segment <= from => self.note_repeat(index),
            Next::At(_) => {}
            Next::Blocked | Next::Exited => self.running -= 1,
        }
        self.warps[index].repetition.iter_mut().for_each(|repetition| repetition.moved = true);
        if transfer.next == Next::Exited
            && let Some(membership) = self.block.state.cluster.as_ref().filter(|_| self.block.is_finished())
            && let Some(fault) = membership.exit_fault()
        {
            return Err(Hold::Fault(fault));
        }
        Ok(transfer)
    }

    /// To be called when a warp has blocked or exited. If it says so, blocked warps may resume.
    pub fn release_barriers(&mut self, grid: &Grid) -> bool {
        let ((code, setup), mut released) = (self.parts_of(grid), false);
        while (self.running == 0 || self.partial_barriers) && self.block.release_barriers(code, setup) {
            released = true;
        }
        released
    }

    /// Gives where a warp goes on that has not been running, if it can.
    pub fn resume(&mut self, grid: &Grid, index: usize) -> Result<Option<Position>, Box<Fault>> {
        if self.warps[index].path.is_some() || self.block.gangs[index].flow.ready.paths().is_empty() {
            return Ok(None);
        }
        self.with_warp(grid, index, |warp, flow, context| warp.choose_path(flow, context, grid.parts().0))?;
        let position = self.warps[index].position();
        self.running += usize::from(position.is_some());
        Ok(position)
    }

    /// If not, the block has finished or is in a deadlock.
    pub fn is_running(&self) -> bool {
        self.running > 0
    }
}

impl Warp {
    #[inline(always)]
    fn choose_path(&mut self, flow: &mut Flow, context: &mut Context, code: &DecodedKernel) -> Result<(), Box<Fault>> {
        loop {
            let path = self.path.get_or_insert_default();
            if flow.ready.take_earliest(path) {
                flow.parked.note_running(path.lanes);
                (self.lanes, self.limit) = (path.lanes.of_warp(0, 2 * CHUNK), flow.limit_for(path));
                return Ok(());
            }
            self.path = None;
            if flow.release_collectives(context, code)? {
                continue;
            }
            if flow.parked.paths().next().is_none() {
                return Ok(());
            }
            flow.parked.begin_turn(&context.block.watch, &mut flow.ready);
        }
    }

    #[inline(always)]
    fn position(&self) -> Option<Position> {
        self.path.as_ref().map(|path| Position { segment: path.pc, lanes: self.lanes })
    }

    #[inline(always)]
    fn next(&self, flow: &Flow) -> Next {
        match self.position() {
            Some(position) => Next::At(position),
            None if flow.live.is_empty() => Next::Exited,
            None => Next::Blocked,
        }
    }
}
