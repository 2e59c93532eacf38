//! What AMD's waves do in place of a scoreboard for memory: they count their accesses, and wait only at `s_waitcnt`.

use softwarp_exec::Bits;
use softwarp_exec::stepping::Footprint;
use softwarp_ir::{NativeCache, Work};
use softwarp_machine::Class;

use super::warp::{Entry, PENDING};
use super::{Pass, Seat};
use crate::code::{COUNTERS, FENCE_SLOT, LDS_AND_SCALAR, NativeOp, Op, Reach};
use crate::launch::TimedLaunch;
use crate::lsu::{Awaited, Job};
use crate::time::Cycle;

/// For each counter, the instructions that the wave has not waited for yet, oldest first.
#[derive(Default)]
pub struct Counters([Vec<Entry>; COUNTERS]);

impl Counters {
    pub fn clear(&mut self) {
        self.0.iter_mut().for_each(Vec::clear);
    }

    /// Gives the last instruction that has to be done before the counters are down to `most`. Unless that is still
    /// pending, it forgets them all.
    #[inline(never)]
    pub fn wait(&mut self, most: [u8; COUNTERS]) -> Entry {
        let mut last = Entry::default();
        for (counter, (entries, most)) in self.0.iter_mut().zip(most).enumerate() {
            let excess = entries.len().saturating_sub(most.into());
            // Vector memory answers in order, and a scalar load may pass anything.
            if excess > 0 && counter == LDS_AND_SCALAR {
                entries.sort_by_key(|entry| entry.time);
            }
            last =
                entries[..excess].iter().fold(last, |last, entry| if entry.time > last.time { *entry } else { last });
        }
        if (1..PENDING).contains(&last.time) {
            for (entries, most) in self.0.iter_mut().zip(most) {
                entries.drain(..entries.len().saturating_sub(most.into()));
            }
        }
        last
    }

    pub fn answer(&mut self, pending: Cycle, time: Cycle) {
        self.0.iter_mut().flatten().filter(|entry| entry.time == pending).for_each(|entry| entry.time = time);
    }
}

impl Pass<'_> {
    /// Gives the time for the scoreboard, which holds only arithmetic.
    #[inline(always)]
    pub(super) fn issue_native(
        &mut self,
        seat: Seat,
        now: Cycle,
        launch: &TimedLaunch,
        op: &Op,
        native: &NativeOp,
    ) -> Cycle {
        let fixed = now + Cycle::from(op.cost.latency);
        if native.counted == [false; _] {
            if let Work::Invalidate(cache) = native.work {
                self.invalidate(seat, now, launch, cache);
            }
            return fixed;
        }
        let (ready, awaited) = match op.class {
            Some(Class::Access | Class::Shuffle) => self.native_access(seat, now, launch, op, native),
            _ => (fixed, Awaited::new()),
        };
        // The slot is never pending in machine code, so only the counters get the answer.
        let time = self.sm.loads.add(seat, &[FENCE_SLOT], ready, &awaited);
        let warp = self.sm.warps.at(seat);
        let counters = warp.counters.0.iter_mut().zip(native.counted).filter(|(_, counted)| *counted);
        counters.for_each(|(entries, _)| entries.push(Entry { time, op: warp.op }));
        now
    }

    #[inline(always)]
    fn native_access(
        &mut self,
        seat: Seat,
        now: Cycle,
        launch: &TimedLaunch,
        op: &Op,
        native: &NativeOp,
    ) -> (Cycle, Awaited) {
        let sm = &mut *self.sm;
        if let Some(held) = sm.warps.at(seat).footprint.take() {
            sm.port.footprint = *held;
        }
        if let Reach::Wider(bytes) = native.reach {
            widen(&mut sm.port.footprint, bytes);
        }
        if native.work == Work::ScalarMemory {
            let mut job = Job::new(self.window.gpu, launch, (0, 0), op, now, &mut self.tallies[launch.slot]);
            sm.lsu.scalar(&mut job, &sm.port.footprint);
            sm.lsu.misses.depart(self.window.end);
            return (job.ready, job.awaited);
        }
        let mut rounds = if matches!(native.reach, Reach::Twice) { 2 } else { 1 };
        loop {
            let result = self.access::<false>(seat, now, launch, op);
            rounds -= 1;
            if rounds == 0 {
                return result;
            }
        }
    }

    #[inline(never)]
    fn invalidate(&mut self, seat: Seat, now: Cycle, launch: &TimedLaunch, cache: NativeCache) {
        let unit = self.sm.unit_of(seat);
        match cache {
            NativeCache::Scalar => self.sm.lsu.clear_scalar_cache(),
            NativeCache::Vector => self.sm.lsu.clear_l1(unit),
            // A fence empties the array's cache on its way, and nothing waits for its answer.
            NativeCache::ShaderArray => _ = self.sm.lsu.fence(unit, now, launch.slot),
        }
        self.sm.lsu.misses.depart(self.window.end);
    }
}

fn widen(footprint: &mut Footprint, bytes: u8) {
    let before = u64::from(bytes - std::mem::replace(&mut footprint.access.bytes, bytes));
    for lane in Bits(footprint.global | footprint.shared | footprint.local | footprint.constant) {
        footprint.addresses[lane] = footprint.addresses[lane].saturating_sub(before);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vector_memory_counts_down_in_order_and_scalar_loads_in_any() {
        let wait = |counter: usize, left: u8| {
            let (mut counters, mut most) = (Counters::default(), [u8::MAX; COUNTERS]);
            counters.0[counter].extend([900, 50, 70].map(|time| Entry { time, op: 0 }));
            most[counter] = left;
            counters.wait(most).time
        };
        assert_eq!([3, 2, 1, 0].map(|left| wait(0, left)), [0, 900, 900, 900]);
        assert_eq!([3, 2, 1, 0].map(|left| wait(LDS_AND_SCALAR, left)), [0, 50, 70, 900]);
    }
}
