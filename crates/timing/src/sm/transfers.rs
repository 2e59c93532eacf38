//! Work that a warp starts and does not wait for: asynchronous copies and `wgmma`. It ends for a warp at a wait for
//! its group, or at a test of the barrier that counts it.

use std::collections::VecDeque;

use softwarp_ir::{AsyncOp, Queue};
use softwarp_machine::{Class, Transfer};

use super::{Pass, Seat};
use crate::code::Op;
use crate::launch::TimedLaunch;
use crate::lsu::Lsu;
use crate::time::{Cycle, TICKS};

/// A warp that never waits keeps no more groups than a wait can tell apart.
const MAX_GROUPS: usize = 256;

/// When some work ends, once some requests have been answered too.
#[derive(Clone, Default)]
pub struct Unfinished {
    ready: Cycle,
    requests: Vec<u64>,
}

impl Unfinished {
    fn add(&mut self, ready: Cycle, requests: &[u64], lsu: &Lsu) {
        self.requests.extend(requests);
        self.ready = self.ready.max(ready);
        self.requests.retain(|request| {
            lsu.misses.answer(*request).inspect(|answer| self.ready = self.ready.max(*answer)).is_none()
        });
    }
}

#[derive(Default)]
pub struct Groups {
    open: Unfinished,
    /// The oldest first.
    closed: VecDeque<Unfinished>,
}

impl Groups {
    /// Takes all but the newest few.
    fn take_oldest(&mut self, kept: usize, lsu: &Lsu) -> Unfinished {
        let mut all = Unfinished::default();
        self.closed
            .drain(..self.closed.len().saturating_sub(kept))
            .for_each(|group| all.add(group.ready, &group.requests, lsu));
        all
    }
}

impl Pass<'_> {
    /// Gives the time for the scoreboard.
    #[inline(never)]
    pub(super) fn asynchronous(&mut self, seat: Seat, now: Cycle, launch: &TimedLaunch, op: &Op) -> Cycle {
        match op.class {
            Some(Class::Transfer(transfer)) => self.transfer(seat, now, launch, op, transfer),
            Some(Class::Warpgroup { shared_bytes, .. }) => {
                let (gpu, counts) = (self.window.gpu, &mut self.tallies[launch.slot].sm);
                let read = self.sm.lsu.stream_shared(gpu, 0, now, shared_bytes.into(), counts);
                let end = read.max(now + u64::from(op.cost.busy[0].1) / TICKS);
                self.start(seat, Queue::Products, end + Cycle::from(gpu.pipes.warpgroup.latency_cycles), &[]);
                now + 1
            }
            Some(Class::Group(op)) => self.group(seat, now, op),
            _ => unreachable!("no other class is asynchronous"),
        }
    }

    fn start(&mut self, seat: Seat, queue: Queue, ready: Cycle, requests: &[u64]) {
        self.sm.warps.at(seat).groups.get_or_insert_default()[queue as usize].open.add(ready, requests, &self.sm.lsu);
    }

    fn group(&mut self, seat: Seat, now: Cycle, op: AsyncOp) -> Cycle {
        let (AsyncOp::Commit(queue) | AsyncOp::Wait(queue, _)) = op;
        let groups = &mut self.sm.warps.at(seat).groups.get_or_insert_default()[queue as usize];
        if let AsyncOp::Wait(_, kept) = op {
            let Unfinished { ready, requests } = groups.take_oldest(kept.into(), &self.sm.lsu);
            self.sm.stall_until(seat, ready, &requests);
        } else {
            groups.closed.push_back(std::mem::take(&mut groups.open));
            groups.take_oldest(MAX_GROUPS, &self.sm.lsu);
        }
        now + 1
    }

    fn transfer(&mut self, seat: Seat, now: Cycle, launch: &TimedLaunch, op: &Op, transfer: Transfer) -> Cycle {
        let footprint = self.sm.warps.at(seat).footprint.as_deref().unwrap_or(&self.sm.port.footprint);
        let barrier = match &footprint.trail {
            Some(trail) => trail.barrier,
            None => softwarp_exec::Bits(footprint.shared).first().map(|lane| footprint.addresses[lane] as u32 & !7),
        };
        let (ready, requests) = self.access::<false>(seat, now, launch, op);
        let (warp, lsu) = (self.sm.warps.at(seat), &self.sm.lsu);
        let counted = barrier.map(|barrier| self.sm.blocks.at(warp.block).counted.entry(barrier).or_default());
        match (transfer, counted) {
            (Transfer::Test, Some(counted)) => {
                counted.add(0, &[], lsu);
                return self.sm.loads.add(seat, launch.kernel.writes(op), ready.max(counted.ready), &counted.requests);
            }
            (Transfer::ArriveAfterCopies, Some(counted)) => {
                let copies = &warp.groups.get_or_insert_default()[Queue::Copies as usize];
                copies
                    .closed
                    .iter()
                    .chain([&copies.open])
                    .for_each(|group| counted.add(group.ready, &group.requests, lsu));
            }
            (Transfer::Bulk, Some(counted)) => counted.add(ready, &requests, lsu),
            (Transfer::Bulk, None) => self.start(seat, Queue::Bulk, ready, &requests),
            (Transfer::Copy, _) => self.start(seat, Queue::Copies, ready, &requests),
            (_, None) => {}
        }
        ready
    }
}
