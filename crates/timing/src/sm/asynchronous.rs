//! Work that a warp starts and does not wait for: asynchronous copies, `wgmma` and `tcgen05`. A warp sees it end at a wait for
//! its group, or at a test of the `mbarrier` that counts it.

use std::collections::VecDeque;

use softwarp_exec::Bits;
use softwarp_ir::{AsyncGroup, Completion};
use softwarp_memory::event::RangeAccess;

use super::{ActiveSm, Sm, WarpSlot};
use crate::family::Family;
use crate::kernel::{AsyncAccess, Asynchronous, TimedOp};
use crate::launch::TimedLaunch;
use crate::lsu::{Lsu, LsuPath};
use crate::time::{Cycle, TICKS};

/// A warp that never waits keeps no more groups than a wait can tell apart.
const MAX_GROUPS: usize = 256;

/// Some work ends at `ready`, or when the last of its requests to L2 is answered, if that is later.
#[derive(Clone, Default)]
pub struct InFlight {
    ready: Cycle,
    requests: Vec<u64>,
    /// The last op that started any of it. A wait for it is attributed to that.
    op: u32,
}

impl InFlight {
    fn add(&mut self, ready: Cycle, requests: &[u64], op: u32, lsu: &Lsu) {
        self.op = if ready > 0 { op } else { self.op };
        self.requests.extend(requests);
        self.ready = self.ready.max(ready);
        self.take_answers(lsu);
    }

    fn take_answers(&mut self, lsu: &Lsu) {
        self.requests.retain(|request| {
            lsu.misses.answer(*request).inspect(|answer| self.ready = self.ready.max(*answer)).is_none()
        });
    }

    fn join(&mut self, other: &Self, lsu: &Lsu) {
        self.add(other.ready, &other.requests, other.op, lsu);
    }
}

/// A warp's groups, by their queues.
#[derive(Default)]
pub struct AsyncGroups(Vec<QueueGroups>);

#[derive(Default)]
struct QueueGroups {
    open: InFlight,
    /// The oldest first.
    committed: VecDeque<InFlight>,
}

impl AsyncGroups {
    fn of(&mut self, queue: AsyncGroup) -> &mut QueueGroups {
        self.0.resize_with(self.0.len().max(queue as usize + 1), QueueGroups::default);
        &mut self.0[queue as usize]
    }
}

impl QueueGroups {
    /// Takes all but the `kept` newest.
    fn take_oldest(&mut self, kept: usize, lsu: &Lsu) -> InFlight {
        let mut all = InFlight::default();
        self.committed.drain(..self.committed.len().saturating_sub(kept)).for_each(|group| all.join(&group, lsu));
        all
    }
}

impl<F: Family> ActiveSm<'_, F> {
    /// Gives the time for the scoreboard.
    #[inline(never)]
    pub(super) fn asynchronous(
        &mut self,
        slot: WarpSlot,
        now: Cycle,
        launch: &TimedLaunch,
        op: &TimedOp,
        work: Asynchronous,
    ) -> Cycle {
        let (gpu, sm) = (self.window.gpu, &mut *self.sm);
        match work {
            Asynchronous::Access(access) => return self.asynchronous_access(slot, now, launch, op, access),
            Asynchronous::Mma { queue, shared_bytes } => {
                let read = sm.lsu.stream_shared(gpu, 0, now, shared_bytes.into(), &mut self.tallies[launch.slot].sm);
                let end = read.max(now + u64::from(op.cost.busy[0].1) / TICKS);
                sm.add_to_group(slot, queue, end + Cycle::from(gpu.pipes.warpgroup.latency_cycles), &[]);
            }
            Asynchronous::Commit(queue) => {
                let groups = sm.warps.at(slot).groups.of(queue);
                groups.committed.push_back(std::mem::take(&mut groups.open));
                groups.take_oldest(MAX_GROUPS, &sm.lsu);
            }
            Asynchronous::Wait { queue, kept } => {
                let InFlight { ready, requests, op } =
                    sm.warps.at(slot).groups.of(queue).take_oldest(kept.into(), &sm.lsu);
                sm.stall_until(slot, ready, &requests, op);
            }
        }
        now + 1
    }

    fn asynchronous_access(
        &mut self,
        slot: WarpSlot,
        now: Cycle,
        launch: &TimedLaunch,
        op: &TimedOp,
        access: AsyncAccess,
    ) -> Cycle {
        let event = &self.sm.port.event;
        let by_lane = Bits(event.lanes.shared).first().map(|lane| event.lanes.physical[lane] as u32 & !7);
        let mbarrier = if event.kind.is_by_lane() { by_lane } else { event.ranges.own_barrier };
        let mbarrier = mbarrier.filter(|_| !op.kind.is_logged());
        let (mut ready, requests) = match access {
            AsyncAccess::TensorCore => return self.start_tensor_core_work(slot, now, launch),
            AsyncAccess::ArriveAfterTensorCore => (now + 1, Default::default()),
            _ => self.access(slot, now, launch, op, LsuPath::default()),
        };
        let (warp, lsu) = (self.sm.warps.at(slot), &self.sm.lsu);
        let (block, number) = (warp.block, warp.op);
        let counted = mbarrier.map(|address| self.sm.blocks.at(block).mbarriers.entry(address).or_default());
        match (access, counted) {
            (AsyncAccess::Copy(Completion::Group(queue)), _) => self.sm.add_to_group(slot, queue, ready, &requests),
            (AsyncAccess::Copy(Completion::Mbarrier), Some(counted)) => counted.add(ready, &requests, number, lsu),
            // The `mbarrier` is another block's, which the model does not follow.
            (AsyncAccess::Copy(Completion::Mbarrier), None) => {
                self.sm.add_to_group(slot, AsyncGroup::Bulk, ready, &requests)
            }
            (AsyncAccess::Copy(Completion::ProgramOrder), _) => self.sm.stall_until(slot, ready, &requests, number),
            (AsyncAccess::ArriveAfter(queue), Some(counted)) => {
                let QueueGroups { open, committed } = &*warp.groups.of(queue);
                committed.iter().chain([open]).for_each(|group| counted.join(group, lsu));
            }
            (AsyncAccess::Test, counted) => {
                warp.suspended_until = None;
                ready += Cycle::from(self.window.gpu.asynchronous.test_cycles);
                if let Some(counted) = counted {
                    counted.take_answers(lsu);
                    let InFlight { ready, requests, op } = counted.clone();
                    self.sm.stall_until(slot, ready, &requests, op);
                }
                return ready;
            }
            (AsyncAccess::ArriveAfterTensorCore, Some(counted)) => {
                counted.join(&warp.groups.of(AsyncGroup::TensorCore).open, lsu)
            }
            (AsyncAccess::ArriveAfter(_) | AsyncAccess::Arrive, _) => {}
            (AsyncAccess::TensorCore | AsyncAccess::ArriveAfterTensorCore, _) => {}
        }
        self.wake(block, now + 1);
        ready
    }

    /// It takes as long as its products or its reads of shared memory. A pair's is timed in the SM that issues it.
    fn start_tensor_core_work(&mut self, slot: WarpSlot, now: Cycle, launch: &TimedLaunch) -> Cycle {
        let (gpu, sm, tally) = (self.window.gpu, &mut *self.sm, &mut self.tallies[launch.slot]);
        let RangeAccess { shared_bytes, pipe_products, flops, sms, .. } = sm.port.event.ranges;
        if sms == 0 {
            return now + 1;
        }
        let (busy, reading) =
            (pipe_products.div_ceil(gpu.pipes.warpgroup.lanes), shared_bytes / (4 * gpu.shared.banks));
        // The reads are spread over the product, so they do not hold up the SM's other accesses.
        tally.sm.shared_cycles += u64::from(reading * sms);
        sm.tensor_cores_free = sm.tensor_cores_free.max(now) + Cycle::from(busy.max(reading).max(1));
        let counts = &mut tally.ops[sm.warps.at(slot).op as usize].counts;
        counts.tensor_cycles += u64::from(busy * sms * gpu.sm.sub_cores);
        counts.tensor_operations += flops;
        let end = sm.tensor_cores_free + Cycle::from(gpu.pipes.warpgroup.latency_cycles);
        sm.add_to_group(slot, AsyncGroup::TensorCore, end, &[]);
        now + 1
    }
}

impl Sm {
    fn add_to_group(&mut self, slot: WarpSlot, queue: AsyncGroup, ready: Cycle, requests: &[u64]) {
        let warp = self.warps.at(slot);
        warp.groups.of(queue).open.add(ready, requests, warp.op, &self.lsu);
    }
}
