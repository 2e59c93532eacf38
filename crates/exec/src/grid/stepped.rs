//! A grid whose blocks the caller places and steps.

use std::sync::Arc;

use super::{Grid, Setup};
use crate::engine::{Counts, Team, Turn};
use crate::fault::Fault;
use crate::program::{DecodedKernel, Program};
use crate::stepping::SteppedBlock;

impl Grid {
    #[inline(always)]
    pub(crate) fn parts(&self) -> (&Arc<DecodedKernel>, &Setup) {
        (&self.code, &self.setup)
    }

    pub fn uses_clusters(&self) -> bool {
        self.setup.uses_clusters
    }

    /// The number of the next block to start, if any is left. It must come back through [`Grid::retire`].
    pub fn claim_block(&self) -> Option<u64> {
        let mut queue = self.queue.lock();
        let (start, end) = queue.unstarted.pop_first()?;
        queue.unstarted.extend((start + 1 < end).then_some((start + 1, end)));
        queue.running += 1;
        Some(start)
    }

    pub fn first_unstarted(&self) -> Option<u64> {
        self.queue.lock().unstarted.first_key_value().map(|(start, _)| *start)
    }

    /// The same for a block that the caller has chosen, and that has not started.
    pub fn claim(&self, number: u64) {
        let mut queue = self.queue.lock();
        let Some((&start, &end)) = queue.unstarted.range(..=number).next_back().filter(|(_, end)| number < **end)
        else {
            // A failed assertion has ended the grid before it.
            queue.running += 1;
            return;
        };
        queue.unstarted.remove(&start);
        queue.unstarted.extend([(start, number), (number + 1, end)].into_iter().filter(|(start, end)| start < end));
        queue.running += 1;
    }

    /// Counts a block that has finished, with [its counts](SteppedBlock::take_counts).
    pub fn retire(&self, counts: Counts) {
        let mut queue = self.queue.lock();
        queue.running -= 1;
        queue.counts += counts;
    }

    /// The same launch with only the blocks that were never claimed, for the kernel's plain program to run.
    pub fn rest(&self, program: Arc<Program>) -> Self {
        let Setup { environment, limits, shape, grid_id, .. } = &self.setup;
        let mut rest = Self::new(program, environment.clone(), *limits, *shape, self.parameters().to_vec());
        let (own, mut queue) = (self.queue.lock(), rest.queue.lock());
        queue.unstarted = own.unstarted.iter().map(|(start, end)| (start / rest.team, end / rest.team)).collect();
        (queue.counts, rest.setup.grid_id) = (own.counts, *grid_id);
        drop(queue);
        rest.setup.fixed_stages = self.setup.fixed_stages.clone();
        rest.setup.runtime = self.setup.runtime.clone();
        rest.setup.bad_accesses = self.setup.bad_accesses.clone();
        rest
    }

    /// Takes back a block that cannot go on: it has this fault, or else its lanes all wait for each other.
    pub fn fail(&self, stepped: SteppedBlock, fault: Option<Box<Fault>>) {
        let mut block = stepped.into_block(self);
        block.deadlocked = fault.is_none();
        self.give_back(Team([block].into()), 0..0, fault.map_or(Turn::Deadlocked, Turn::Failed), true);
    }

    /// Takes back an unfinished block of a grid that has stopped, to show where its warps are.
    pub fn abandon(&self, stepped: SteppedBlock) {
        self.give_back(Team([stepped.into_block(self)].into()), 0..0, Turn::Working, true);
    }

    /// Whether all work on it has to end at once. After a failed assertion the resident blocks go on.
    pub fn is_stopping(&self) -> bool {
        self.stopping.load(std::sync::atomic::Ordering::Relaxed)
    }
}
