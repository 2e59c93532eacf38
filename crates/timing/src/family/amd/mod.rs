//! AMD's compute unit, which runs machine code as it is written.
//!
//! A SIMD issues to several units in one turn. The scoreboard holds only arithmetic: a wave counts its accesses, and
//! waits for them at `s_waitcnt`.

mod counters;
mod instructions;
mod metrics;
mod scalar_cache;
mod shaders;

use softwarp_arch::{self as arch, Gpu};
use softwarp_exec::Bits;
use softwarp_exec::stepping::SteppedBlock;
use softwarp_ir::{Action, NativeCache, NativeClass};
use softwarp_machine::MachineFunction;
use softwarp_memory::event::{AccessEvent, LaneAccess};

pub use instructions::NativeOp;
pub use shaders::AmdShaders;

use super::Family;
use crate::kernel::{FENCE_ENTRY, KernelBuilder, OpKind, TimedKernel, TimedOp};
use crate::launch::TimedLaunch;
use crate::lsu::{Awaited, Broadcast, Footprint, LsuPath, LsuRequest};
use crate::sm::{ActiveSm, ScoreboardEntry, Warp, WarpSlot, slots_per_sm};
use crate::summary::Sheet;
use crate::tally::Tally;
use crate::time::Cycle;
use counters::WaitCounters;
use instructions::Addressing;
use scalar_cache::ScalarCache;

pub struct Amd {
    table: arch::Amd,
    simds_per_compute_unit: u8,
    /// By wave slot.
    counters: Vec<WaitCounters>,
    scalar_cache: ScalarCache,
}

impl Amd {
    pub fn new(gpu: &Gpu, table: &arch::Amd) -> Self {
        Self {
            table: table.clone(),
            simds_per_compute_unit: (gpu.sm.sub_cores / table.compute_units) as u8,
            counters: (0..slots_per_sm(gpu)).map(|_| WaitCounters::default()).collect(),
            scalar_cache: ScalarCache::new(gpu),
        }
    }

    #[inline(always)]
    fn compute_unit(&self, slot: WarpSlot) -> usize {
        usize::from(slot.sub_core / self.simds_per_compute_unit)
    }
}

impl Family for Amd {
    const HAS_EXEC: bool = true;

    fn adjust_ops(&self, kernel: &mut KernelBuilder, functions: &[MachineFunction]) {
        instructions::describe(kernel, functions, &self.table);
    }

    fn add_metrics(&self, sheet: &mut Sheet, launch: &TimedLaunch, tally: &Tally) {
        metrics::add(sheet, launch, tally);
    }

    fn clear_caches(&mut self) {
        self.scalar_cache.clear();
    }

    fn start_warp(&mut self, warp: &Warp, _: &SteppedBlock) {
        self.counters[warp.number].clear();
    }

    #[inline(always)]
    fn last_dependency(&mut self, warp: &Warp, kernel: &TimedKernel, operands: ScoreboardEntry) -> ScoreboardEntry {
        let limits = kernel.natives[warp.op as usize].wait_limits;
        if limits == counters::NO_WAIT {
            return operands;
        }
        std::cmp::max_by_key(operands, self.counters[warp.number].wait(limits), |entry| entry.time)
    }

    #[inline(always)]
    fn complete_load(&mut self, warp: &Warp, pending: Cycle, time: Cycle) {
        self.counters[warp.number].complete(pending, time);
    }

    #[inline(always)]
    fn take_turn(active: &mut ActiveSm<Self>, sub_core: usize, now: Cycle) {
        take_turn(active, sub_core, now);
    }

    /// An instruction may be several accesses in the IR, or a scalar one.
    #[inline(always)]
    fn log_access(&self, footprint: &mut Footprint, kernel: &TimedKernel, op: u32, event: &mut AccessEvent) {
        let native = &kernel.natives[op as usize];
        if native.counted == [false; _] {
            return;
        }
        if let Addressing::Wider(bytes) = native.addressing {
            widen(&mut event.lanes, bytes);
        }
        if native.work == NativeClass::ScalarMemory {
            return scalar_cache::log(footprint, event);
        }
        for _ in 0..if matches!(native.addressing, Addressing::Twice) { 2 } else { 1 } {
            footprint.add(event, self);
        }
    }

    #[inline(always)]
    fn dispatch(active: &mut ActiveSm<Self>, slot: WarpSlot, now: Cycle, launch: &TimedLaunch, op: &TimedOp) -> Cycle {
        let Warp { number, op: op_number, .. } = *active.sm.warps.at(slot);
        let (native, fixed) = (&launch.kernel.natives[op_number as usize], now + Cycle::from(op.cost.latency));
        if native.counted == [false; _] {
            if let NativeClass::Invalidate(cache) = native.work {
                active.invalidate(slot, now, launch, cache);
            }
            return fixed;
        }
        let (ready, awaited) = match op.kind {
            OpKind::Access | OpKind::Shuffle => active.access_memory(slot, now, launch, op, native),
            _ => (fixed, Awaited::new()),
        };
        // That entry is never pending in machine code, so only the counters get the answer.
        let time = active.sm.loads.add(slot, &[FENCE_ENTRY], ready, &awaited);
        active.family.counters[number].add(native.counted, ScoreboardEntry { time, op: op_number });
        now
    }

    #[inline(always)]
    fn broadcast(&self, action: Action) -> Broadcast {
        broadcast(action)
    }
}

#[inline(always)]
fn take_turn<F: Family>(active: &mut ActiveSm<F>, sub_core: usize, now: Cycle) {
    let mut turns = 1;
    while active.sm.sub_cores[sub_core].next <= now
        && let Some(slot) = active.pick(sub_core, now)
    {
        active.tallies[active.sm.warps.at(slot).launch].sm.turns += std::mem::take(&mut turns);
        match active.issue(slot, now) {
            Some(op) => active.sm.sub_cores[sub_core].allow_another(&op.claims, now),
            None => active.sm.sub_cores[sub_core].settle(now + 1),
        }
    }
}

#[inline(always)]
fn broadcast(action: Action) -> Broadcast {
    if action == Action::Read { Broadcast::AcrossQuads } else { Broadcast::Words }
}

impl ActiveSm<'_, Amd> {
    /// As [`ActiveSm::access`], for an instruction that may be several accesses in the IR, or a scalar one.
    #[inline(always)]
    fn access_memory(
        &mut self,
        slot: WarpSlot,
        now: Cycle,
        launch: &TimedLaunch,
        op: &TimedOp,
        native: &NativeOp,
    ) -> (Cycle, Awaited) {
        let sm = &mut *self.sm;
        if native.work == NativeClass::ScalarMemory {
            let tally = &mut self.tallies[launch.slot];
            let mut request = LsuRequest::new(self.window.gpu, launch, LsuPath::default(), op, now, tally);
            self.family.scalar_cache.load(&mut sm.lsu, &mut request, sm.warps.at(slot).log.take());
            sm.lsu.misses.depart(self.window.end);
            return (request.ready, request.awaited);
        }
        let to_lds = matches!(native.work, NativeClass::Lds | NativeClass::LdsPermute);
        let path = LsuPath { compute_unit: self.family.compute_unit(slot), to_lds, awaits_writes: true };
        // A loop, so that `access` is inlined once.
        let mut is_last = !matches!(native.addressing, Addressing::Twice);
        loop {
            let result = self.access(slot, now, launch, op, path);
            if std::mem::replace(&mut is_last, true) {
                return result;
            }
        }
    }

    #[inline(never)]
    fn invalidate(&mut self, slot: WarpSlot, now: Cycle, launch: &TimedLaunch, cache: NativeCache) {
        let (lsu, compute_unit) = (&mut self.sm.lsu, self.family.compute_unit(slot));
        match cache {
            NativeCache::Scalar => self.family.scalar_cache.clear(),
            NativeCache::Vector => lsu.clear_l1(compute_unit),
            // A fence empties the array's cache as it passes, and nothing waits for its answer.
            NativeCache::ShaderArray => _ = lsu.fence(compute_unit, now, launch.slot),
        }
        lsu.misses.depart(self.window.end);
    }
}

/// Makes the access of an instruction's last part stand for all its `bytes`.
fn widen(lanes: &mut LaneAccess, bytes: u8) {
    let before = u64::from(bytes - std::mem::replace(&mut lanes.access.bytes, bytes));
    for lane in Bits(lanes.global | lanes.shared | lanes.local | lanes.constant) {
        lanes.physical[lane] = lanes.physical[lane].saturating_sub(before);
    }
}
