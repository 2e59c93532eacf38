//! A wave's counters of outstanding accesses, which `s_waitcnt` waits on.

use crate::sm::{PENDING, ScoreboardEntry};
use crate::time::Cycle;

pub const COUNTERS: usize = 3;
pub const VMCNT: usize = 0;
pub const VSCNT: usize = 1;
pub const LGKMCNT: usize = 2;
/// Limits that no counter exceeds.
pub const NO_WAIT: [u8; COUNTERS] = [u8::MAX; _];

/// For each counter, the instructions that the wave has not waited for yet, oldest first.
#[derive(Default)]
pub struct WaitCounters([Vec<ScoreboardEntry>; COUNTERS]);

impl WaitCounters {
    pub fn clear(&mut self) {
        self.0.iter_mut().for_each(Vec::clear);
    }

    #[inline(always)]
    pub fn add(&mut self, counted: [bool; COUNTERS], entry: ScoreboardEntry) {
        self.0.iter_mut().zip(counted).filter(|(_, counted)| *counted).for_each(|(entries, _)| entries.push(entry));
    }

    /// Gives the last instruction that has to end before the counters are down to their `limits`. Unless its time is
    /// still pending, it drops those that are waited for.
    #[inline(never)]
    pub fn wait(&mut self, limits: [u8; COUNTERS]) -> ScoreboardEntry {
        let mut last = ScoreboardEntry::default();
        for (counter, (entries, limit)) in self.0.iter_mut().zip(limits).enumerate() {
            let excess = entries.len().saturating_sub(limit.into());
            // Vector memory returns in order, and scalar loads in any order.
            if excess > 0 && counter == LGKMCNT {
                entries.sort_by_key(|entry| entry.time);
            }
            last =
                entries[..excess].iter().fold(last, |last, entry| if entry.time > last.time { *entry } else { last });
        }
        if (1..PENDING).contains(&last.time) {
            for (entries, limit) in self.0.iter_mut().zip(limits) {
                entries.drain(..entries.len().saturating_sub(limit.into()));
            }
        }
        last
    }

    pub fn complete(&mut self, pending: Cycle, time: Cycle) {
        self.0.iter_mut().flatten().filter(|entry| entry.time == pending).for_each(|entry| entry.time = time);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vector_memory_counts_down_in_order_and_scalar_loads_in_any() {
        let wait = |counter: usize, left: u8| {
            let (mut counters, mut limits) = (WaitCounters::default(), NO_WAIT);
            counters.0[counter].extend([900, 50, 70].map(|time| ScoreboardEntry { time, op: 0 }));
            limits[counter] = left;
            counters.wait(limits).time
        };
        assert_eq!([3, 2, 1, 0].map(|left| wait(VMCNT, left)), [0, 900, 900, 900]);
        assert_eq!([3, 2, 1, 0].map(|left| wait(LGKMCNT, left)), [0, 50, 70, 900]);
    }
}
