//! AMD's compute unit, for a shader. That has no machine code, so its instructions are selected as for an SM, and a
//! scoreboard stands in for `s_waitcnt`.

use softwarp_arch::{self as arch, Gpu};
use softwarp_ir::Action;
use softwarp_machine::MachineFunction;

use super::{broadcast, take_turn};
use crate::family::Family;
use crate::kernel::{GLOBAL_QUEUE, KernelBuilder, LDS_QUEUE, OpKind, TimedOp};
use crate::launch::TimedLaunch;
use crate::lsu::{Broadcast, LsuPath};
use crate::sm::{ActiveSm, WarpSlot};
use crate::time::Cycle;

pub struct AmdShaders {
    simds_per_compute_unit: u8,
}

impl AmdShaders {
    pub fn new(gpu: &Gpu, table: &arch::Amd) -> Self {
        Self { simds_per_compute_unit: (gpu.sm.sub_cores / table.compute_units) as u8 }
    }
}

fn goes_down_the_pipeline(op: &TimedOp) -> bool {
    matches!(op.kind, OpKind::Access | OpKind::Spill { .. } | OpKind::Shuffle)
}

impl Family for AmdShaders {
    fn adjust_ops(&self, kernel: &mut KernelBuilder, _: &[MachineFunction]) {
        let in_lds = |op: &&mut TimedOp| goes_down_the_pipeline(op) && op.cost.ports & 1 << GLOBAL_QUEUE == 0;
        kernel.ops.iter_mut().filter(in_lds).for_each(|op| op.cost.ports = 1 << LDS_QUEUE);
    }

    #[inline(always)]
    fn take_turn(active: &mut ActiveSm<Self>, sub_core: usize, now: Cycle) {
        take_turn(active, sub_core, now);
    }

    #[inline(always)]
    fn dispatch(active: &mut ActiveSm<Self>, slot: WarpSlot, now: Cycle, launch: &TimedLaunch, op: &TimedOp) -> Cycle {
        let compute_unit = usize::from(slot.sub_core / active.family.simds_per_compute_unit);
        let path = LsuPath { compute_unit, to_lds: op.cost.ports == 1 << LDS_QUEUE, awaits_writes: false };
        active.dispatch(slot, now, launch, op, path)
    }

    #[inline(always)]
    fn broadcast(&self, action: Action) -> Broadcast {
        broadcast(action)
    }
}
