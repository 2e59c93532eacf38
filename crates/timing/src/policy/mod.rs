//! Warp schedulers: each cycle, one chooses which of a sub-core's warps issues.

mod greedy_then_oldest;
mod round_robin;
mod two_level;

use std::sync::Arc;

use softwarp_arch::timing::{Scheduler, SchedulerPolicy};
use softwarp_exec::Bits;

use crate::sm::Slots;
use crate::time::Cycle;

/// A sub-core's warps in one cycle, by their slots.
pub struct Warps<'a> {
    /// A bit for each slot.
    pub(crate) eligible: u64,
    pub(crate) now: Cycle,
    pub(crate) slots: &'a Slots,
}

impl Warps<'_> {
    /// Those that can issue in this cycle, from the lowest slot. There is at least one.
    pub fn eligible(&self) -> impl Iterator<Item = usize> + use<> {
        Bits(self.eligible)
    }

    /// Whether a warp is there that waits for nothing longer than a pipe or its result.
    pub fn is_busy(&self, slot: usize) -> bool {
        let has = |slots: u64| slots.unbounded_shr(slot.try_into().unwrap_or(u32::MAX)) & 1 == 1;
        has(self.slots.queued) && (!has(self.slots.waiting_long) || self.slots.ready_at[slot] <= self.now)
    }

    /// An older warp has a lower number.
    pub fn birth(&self, slot: usize) -> u64 {
        self.slots.births[slot]
    }
}

/// Makes the scheduler of one sub-core.
pub type SchedulerMaker = Arc<dyn Fn() -> Box<dyn WarpScheduler> + Send + Sync>;

/// Chooses which of a sub-core's warps issues. Each sub-core gets a fresh one for each launch that finds it idle.
pub trait WarpScheduler: Send {
    /// Gives the slot of an eligible warp, or lets the cycle pass. It is asked again when a warp or
    /// a pipe has become ready. A warp that it passes over for very long issues without it, so
    /// that a warp that spins cannot starve the one that it waits for.
    fn pick(&mut self, warps: &Warps) -> Option<usize>;
}

pub fn create(scheduler: &Scheduler) -> Box<dyn WarpScheduler> {
    match scheduler.policy {
        SchedulerPolicy::RoundRobin => Box::<round_robin::RoundRobin>::default(),
        SchedulerPolicy::GreedyThenOldest => Box::<greedy_then_oldest::GreedyThenOldest>::default(),
        SchedulerPolicy::TwoLevel => Box::new(two_level::TwoLevel::new(scheduler.active_warps)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn picks(policy: SchedulerPolicy, cycles: &[(u64, u64)]) -> Vec<Option<usize>> {
        let mut scheduler = create(&Scheduler { policy, active_warps: 2 });
        let mut slots = Slots::new(4);
        [1, 2, 0, 3].into_iter().for_each(|slot| slots.add_warp(slot));
        let pick = |&(eligible, queued): &(u64, u64)| {
            slots.queued = queued;
            scheduler.pick(&Warps { eligible, now: 0, slots: &slots })
        };
        cycles.iter().map(pick).collect()
    }

    #[test]
    fn round_robin_takes_turns_and_passes_over_stalled_warps() {
        let cycles = [0b1111, 0b1111, 0b1011, 0b1111].map(|eligible| (eligible, 0b1111));
        assert_eq!(picks(SchedulerPolicy::RoundRobin, &cycles), [0, 1, 3, 0].map(Some));
    }

    #[test]
    fn greedy_keeps_a_warp_until_it_stalls_and_then_takes_the_oldest() {
        let cycles = [0b1000, 0b1111, 0b0111, 0b0101, 0b1111].map(|eligible| (eligible, 0b1111));
        assert_eq!(picks(SchedulerPolicy::GreedyThenOldest, &cycles), [3, 3, 1, 2, 2].map(Some));
    }

    #[test]
    fn two_level_replaces_a_warp_only_when_it_waits_for_long() {
        let cycles = [(0b1111, 0b1111), (0b1111, 0b1111), (0b1111, 0b1111), (0b1100, 0b1111), (0b1100, 0b1110)];
        assert_eq!(picks(SchedulerPolicy::TwoLevel, &cycles), [Some(0), Some(1), Some(0), None, Some(2)]);
    }
}
