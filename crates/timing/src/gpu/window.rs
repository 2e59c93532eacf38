//! One window: the SMs run alone, and then what they have done meets in a fixed order.

use super::Model;
use super::sample::{Checkpoint, Sampler};
use crate::sm::{Sm, Window};
use crate::time::Cycle;
use crate::trace;

/// How long the other blocks get to report their own failed assertions, as they would on a card.
const ASSERTION_GRACE_CYCLES: Cycle = 100_000;

/// How many requests ahead L2's tags are preloaded.
const PRELOAD_DISTANCE: usize = 8;

/// An event's place in the order: its cycle within the window, its SM, and its number there.
fn key(window: Window, time: Cycle, sm: usize, number: usize) -> u64 {
    time.saturating_sub(window.start) << 44 | (sm as u64) << 26 | number as u64
}

fn sm_and_number(key: u64) -> (usize, usize) {
    ((key >> 26) as usize % (1 << 18), key as usize % (1 << 26))
}

impl Model {
    pub(super) fn run_window(&mut self, start: Cycle) {
        let end = start + self.window_cycles;
        let window = Window { gpu: &self.gpu, launches: &self.launches, vector_unit: self.vector_unit, start, end };
        let indices: Vec<usize> = (0..self.next_work.len()).filter(|sm| self.next_work[*sm] < end).collect();
        let mut active: Vec<&mut Sm> =
            self.sms.iter_mut().zip(&self.next_work).filter(|(_, next)| **next < end).map(|(sm, _)| sm).collect();
        self.workers.run(window, &mut active);

        // The first to commit wins a race, so the SMs take turns at being first.
        self.windows += 1;
        let (first, mut changed) = (self.windows % active.len().max(1), false);
        (first..active.len()).chain(0..first).for_each(|at| changed |= active[at].commit(window));
        active.iter_mut().for_each(|sm| changed |= sm.run_held(window));

        if self.launches.iter().flatten().any(|launch| launch.grid.uses_clusters()) {
            active.iter_mut().for_each(|sm| sm.publish());
        }

        self.order.clear();
        for (at, sm) in active.iter().enumerate() {
            let requests = sm.lsu.misses.departed.iter().enumerate();
            self.order.extend(requests.map(|(number, request)| key(window, request.time, at, number)));
        }
        self.order.sort_unstable();
        for (served, (at, number)) in self.order.iter().copied().map(sm_and_number).enumerate() {
            if let Some((at, number)) = self.order.get(served + PRELOAD_DISTANCE).copied().map(sm_and_number) {
                self.memory.preload(indices[at], &active[at].lsu.misses.departed[number]);
            }
            let request = &mut active[at].lsu.misses.departed[number];
            let progress = &mut self.progress[usize::from(request.launch)];
            request.time = self.memory.serve(indices[at], request, &mut progress.memory);
            progress.last = progress.last.max(request.time);
        }

        for failure in active.iter_mut().flat_map(|sm| sm.failures.drain(..)) {
            let progress = &mut self.progress[failure.launch];
            let deadline = failure.time + if failure.is_assertion { ASSERTION_GRACE_CYCLES } else { 0 };
            progress.deadline = Some(progress.deadline.map_or(deadline, |earlier| earlier.min(deadline)));
            self.dispatcher.withdraw(failure.launch);
        }
        indices.iter().for_each(|&sm| self.next_work[sm] = self.sms[sm].next(end));
        self.now = end;
        if self.replace_blocks(start, &indices) {
            self.search.restart(&mut self.sms, end);
        } else {
            self.search.after_window(&mut self.sms, end, changed);
        }
        for slot in 0..self.launches.len() {
            if self.launches[slot].is_some() && self.is_over(slot) {
                self.end_launch(slot);
            }
        }
    }

    /// Gives the resources of the blocks that have retired to new ones, and says whether any has come or gone.
    fn replace_blocks(&mut self, start: Cycle, active: &[usize]) -> bool {
        let window =
            Window { gpu: &self.gpu, launches: &self.launches, vector_unit: self.vector_unit, start, end: self.now };
        let mut retirements: Vec<_> = Vec::new();
        for &sm in active {
            retirements.extend(self.sms[sm].retirements.drain(..).map(|retirement| (sm, retirement)));
        }
        retirements.sort_by_key(|(_, retirement)| retirement.time);
        for (slot, sampler) in self.dispatcher.samplers.iter_mut().enumerate().filter(|_| !retirements.is_empty()) {
            if let Some(sampler) = sampler {
                let (issued, memory) = (self.workers.issued_by(slot), self.progress[slot].memory);
                sampler.reached = Checkpoint { time: self.now, issued, memory };
            }
        }
        let (mut from, mut arrived) = (start, false);
        let mut send = |sm: usize, arrival: crate::sm::Arrival| {
            (self.next_work[sm], arrived) = (self.next_work[sm].min(arrival.time), true);
            self.sms[sm].arrivals.push_back(arrival);
        };
        for (sm, retirement) in &retirements {
            self.dispatcher.dispatch(window, from..retirement.time, &mut send);
            self.dispatcher.release(window.launch(retirement.launch), *sm, retirement);
            let progress = &mut self.progress[retirement.launch];
            (progress.finished_blocks, progress.last) =
                (progress.finished_blocks + 1, progress.last.max(retirement.time));
            if (*sm as u32) < progress.sms_shown && trace::has_room(&progress.blocks_shown) {
                let (number, began) = retirement.began;
                progress.blocks_shown.push((
                    number,
                    *sm as u32,
                    began - progress.start,
                    retirement.time - progress.start,
                ));
            }
            from = retirement.time;
        }
        self.dispatcher.dispatch(window, from..window.end, &mut send);
        self.finished_blocks += retirements.len() as u64;
        arrived || !retirements.is_empty()
    }

    fn is_over(&self, slot: usize) -> bool {
        let progress = &self.progress[slot];
        progress.deadline.is_some_and(|deadline| deadline < self.now)
            || self.has_finished(slot) && !self.sms.iter().any(|sm| sm.lsu.misses.holds(slot))
    }

    pub(super) fn has_finished(&self, slot: usize) -> bool {
        let left_out = self.dispatcher.samplers[slot].as_ref().map_or(0, Sampler::left_out);
        let grid = self.launches[slot].as_ref().map(|launch| &launch.grid).filter(|grid| grid.program().cancels());
        let cancelled = grid.map_or(0, |grid| grid.cancelled());
        self.progress[slot].finished_blocks + left_out + cancelled == self.progress[slot].blocks
    }
}
