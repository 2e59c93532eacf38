//! What is counted during a launch. Each host thread has a tally of its own, and sums do not depend
//! on which thread had which SM.

use std::collections::BTreeMap;

use softwarp_exec::stepping::SteppedBlock;
use softwarp_report::{Action, Space, Stall};

use crate::kernel::{GuardedArm, OpKind, TimedKernel};
use crate::lsu::AccessPattern;
use crate::trace::Recording;

pub const SPACES: [Space; 4] = [Space::Global, Space::Local, Space::Shared, Space::Constant];

fn times(count: u64, factor: f64) -> u64 {
    (count as f64 * factor).round() as u64
}

macro_rules! counters {
    ($($(#[$about:meta])* $name:ident { $($(#[$doc:meta])* $field:ident,)* })*) => {$(
        $(#[$about])*
        #[derive(Clone, Copy, Default)]
        pub struct $name {
            $($(#[$doc])* pub $field: u64,)*
        }

        #[allow(dead_code, reason = "not every kind is extrapolated in both ways")]
        impl $name {
            pub fn times(self, factor: f64) -> Self {
                Self { $($field: times(self.$field, factor),)* }
            }

            pub fn since(self, earlier: Self) -> Self {
                Self { $($field: self.$field - earlier.$field,)* }
            }
        }

        impl std::ops::AddAssign for $name {
            fn add_assign(&mut self, other: Self) {
                $(self.$field += other.$field;)*
            }
        }
    )*};
}

counters! {
    SmCounts {
        /// Those in which a block of the launch is resident.
        active_cycles,
        /// The sum of its warps' lifetimes.
        warp_cycles,
        /// The cycles in which a sub-core issued. Only a multi-issue family counts them.
        turns,
        l1_sectors,
        l1_hits,
        used_load_bytes,
        used_store_bytes,
        data_wavefronts,
        /// The busy cycles of shared memory's banks. `data_wavefronts` leaves them out.
        shared_cycles,
        tag_wavefronts,
        load_tag_wavefronts,
        instruction_misses,
        constant_misses,
        host_polls,
        texture_requests,
        texture_sectors,
        texture_hits,
        filter_cycles,
    }

    MemoryCounts {
        l2_sectors,
        l2_hits,
        warm_l2_sectors,
        /// For all slices together.
        l2_busy_ticks,
        array_requests,
        array_hits,
        infinity_sectors,
        infinity_hits,
        infinity_busy_ticks,
        dram_read_bytes,
        dram_reread_bytes,
        dram_write_bytes,
        link_read_bytes,
        link_write_bytes,
        peer_read_bytes,
        peer_write_bytes,
        migrated_bytes,
    }

    IssueCounts {
        instructions,
        lanes,
        /// Among `lanes`, those that its guard switched off. For a branch, those that did not take it.
        switched_off,
        /// For the end of a segment, which has no other lanes: those that came to it.
        arrived,
        /// Of `tcgen05.mma`, whose shape is known only as it executes. The cycles are those of all sub-cores.
        tensor_cycles,
        tensor_operations,
        divergent,
    }

    AccessCounts {
        requests,
        transactions,
        ideal_transactions,
        collisions,
    }
}

#[derive(Clone, Copy, Default)]
pub struct OpTally {
    pub counts: IssueCounts,
    pub stalls: [u64; Stall::ALL.len()],
}

#[derive(Clone, Copy, Default)]
pub struct AccessTally {
    pub counts: AccessCounts,
    /// The action, and the bytes of each lane. Those are 0 for a bulk copy or a texture.
    pub kind: Option<(Action, u32)>,
    /// It is an atomic for which a card has a `RED` instruction.
    pub is_reduction: bool,
    /// The most transactions that a request wasted, and that request's stride.
    pub worst: (u32, Option<i64>),
}

impl AccessTally {
    /// `stride` is called only for a request that wastes at least as many transactions as any before.
    #[inline(always)]
    pub fn count(
        &mut self,
        (action, bytes): (softwarp_ir::Action, u32),
        (transactions, ideal): (u32, u32),
        stride: impl FnOnce() -> Option<i64>,
    ) {
        let action = match action {
            softwarp_ir::Action::Read => Action::Load,
            softwarp_ir::Action::Write => Action::Store,
            softwarp_ir::Action::Atomic => Action::Atomic,
        };
        let waste = transactions.saturating_sub(ideal);
        self.kind = Some((action, bytes));
        self.counts.requests += 1;
        self.counts.transactions += u64::from(transactions);
        self.counts.ideal_transactions += u64::from(transactions - waste);
        if waste > 0 && waste >= self.worst.0 {
            self.worst = self.worst.max((waste, stride()));
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.counts += other.counts;
        self.is_reduction |= other.is_reduction;
        (self.kind, self.worst) = (self.kind.or(other.kind), self.worst.max(other.worst));
    }
}

#[derive(Default)]
pub struct Tally {
    pub sm: SmCounts,
    pub ops: Vec<OpTally>,
    /// For each access, in each of `SPACES`.
    pub accesses: Vec<[AccessTally; SPACES.len()]>,
    /// Each access's last pattern. They are here because each host thread needs its own.
    pub patterns: Vec<AccessPattern>,
    /// The storage of blocks that have finished. A thread reuses what it has in its cache.
    pub spare_blocks: Vec<SteppedBlock>,
    pub recording: Recording,
}

impl Tally {
    pub fn new(kernel: &TimedKernel) -> Self {
        let (ops, accesses) = (vec![OpTally::default(); kernel.ops.len()], kernel.accesses.len());
        Self {
            sm: SmCounts::default(),
            ops,
            accesses: vec![Default::default(); accesses],
            patterns: vec![AccessPattern::default(); accesses],
            spare_blocks: Vec::new(),
            recording: Recording::default(),
        }
    }

    #[inline(always)]
    pub fn stall(&mut self, op: u32, reason: Stall, cycles: u64) {
        self.ops[op as usize].stalls[reason as usize] += cycles;
    }

    pub fn issued(&self) -> u64 {
        self.ops.iter().map(|op| op.counts.instructions).sum()
    }

    /// The machine form computes in all lanes what only a guarded arm reads. `ptxas` guards that as well.
    pub fn switch_off_arms(&mut self, kernel: &TimedKernel) {
        // By each arm's first instruction: its end, the lanes that came to its guard, and those that passed.
        let mut arms = BTreeMap::<u32, (u32, u64, u64)>::new();
        for GuardedArm { written, all_lanes, own_lanes } in &kernel.guarded_arms {
            let [all, own] = [all_lanes, own_lanes].map(|end| self.ops[*end as usize].counts.arrived);
            let sums = arms.entry(written.start).or_default();
            *sums = (written.end, sums.1 + all, sums.2 + own);
        }
        let unguarded = kernel
            .ops
            .iter()
            .zip(&mut self.ops)
            .filter(|(op, _)| op.kind == OpKind::FixedLatency && op.guard.is_none());
        for (op, OpTally { counts, .. }) in unguarded {
            let arm =
                arms.range(..=op.origin.0).next_back().filter(|(_, (end, all, _))| op.origin.0 < *end && *all > 0);
            if let Some((_, (_, all, own))) = arm {
                counts.switched_off = times(counts.lanes, all.saturating_sub(*own) as f64 / *all as f64);
            }
        }
    }

    /// The bytes in the lines of code that have issued.
    pub fn code_bytes(&self, kernel: &TimedKernel, line_bytes: u32) -> u64 {
        let issued = kernel.ops.iter().zip(&self.ops).filter(|(_, counted)| counted.counts.instructions > 0);
        let mut lines: Vec<u32> = issued.map(|(op, _)| op.address / line_bytes).collect();
        lines.dedup();
        lines.len() as u64 * u64::from(line_bytes)
    }

    /// Scales the counts up, as if the SMs had issued that many more instructions in that many more active cycles.
    pub fn extend(&mut self, issued: f64, active_cycles: u64) {
        let work = 1.0 + issued / self.issued().max(1) as f64;
        let time = 1.0 + active_cycles as f64 / self.sm.active_cycles.max(1) as f64;
        let SmCounts { active_cycles, warp_cycles, .. } = self.sm.times(time);
        self.sm = SmCounts { active_cycles, warp_cycles, ..self.sm.times(work) };
        for op in &mut self.ops {
            (op.counts, op.stalls) = (op.counts.times(work), op.stalls.map(|cycles| times(cycles, time)));
        }
        self.accesses.as_flattened_mut().iter_mut().for_each(|access| access.counts = access.counts.times(work));
    }

    pub fn add(&mut self, other: &Self) {
        self.sm += other.sm;
        self.recording.add(&other.recording);
        for (op, other) in self.ops.iter_mut().zip(&other.ops) {
            op.counts += other.counts;
            op.stalls.iter_mut().zip(other.stalls).for_each(|(cycles, more)| *cycles += more);
        }
        let accesses = self.accesses.as_flattened_mut().iter_mut();
        accesses.zip(other.accesses.as_flattened()).for_each(|(access, other)| access.add(other));
    }
}
