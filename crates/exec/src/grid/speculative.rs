//! Blocks that run before their turn, for an observer that commits their effects in the grid's order.

use std::ops::Range;
use std::sync::Arc;

use softwarp_ir::scalar::DefaultFloats;

use super::{Grid, Stop};
use crate::access::PostponedWrites;
use crate::engine::{Block, Counts, Turn};
use crate::observe::Observer;

/// Storage for such blocks. Its observer must keep them from changing anything outside it.
pub struct SpeculativeBlock {
    grid: Arc<Grid>,
    block: Block,
    /// Its registers take the operands of postponed writes.
    writer: Option<Block>,
    observer: Arc<dyn Observer>,
}

impl SpeculativeBlock {
    /// For a grid without clusters.
    pub fn new(grid: Arc<Grid>, observer: Arc<dyn Observer>) -> Self {
        Self { block: grid.storage_for(&observer), grid, writer: None, observer }
    }

    /// Runs the block at this place in the grid's order. Gives `None` if it waits, faults or is abandoned, or if
    /// `goes_on` says no between two of its turns.
    pub fn run(&mut self, _: &DefaultFloats, place: u64, goes_on: impl Fn() -> bool) -> Option<Counts> {
        let ((code, setup), mut unstarted) = (self.grid.parts(), place..place + 1);
        loop {
            match (code.runner)(&mut self.block, code, setup, &mut unstarted) {
                Turn::Finished => return Some(self.block.take_counts()),
                Turn::Working if goes_on() && !self.grid.is_stopping() => {}
                _ => break,
            }
        }
        self.block = self.grid.storage_for(&self.observer);
        None
    }

    /// Takes a block that has run for the grid's next one, and executes its writes.
    pub fn commit(&mut self, _: &DefaultFloats, counts: Counts, (writes, numbers): (&PostponedWrites, Range<usize>)) {
        let (code, setup) = self.grid.parts();
        let Block { gangs, state, .. } = self.writer.get_or_insert_with(|| Block::new(code, setup, None));
        if self.grid.claim_block().is_some() {
            let outcome = gangs[0].with_context(setup, state, |_, context| writes.execute(context, numbers));
            outcome.unwrap_or_else(|fault| self.grid.stop(Stop::Fault(fault)));
            self.grid.retire(counts);
        }
    }
}

impl Grid {
    fn storage_for(&self, observer: &Arc<dyn Observer>) -> Block {
        Block::new(&self.code, &self.setup, Some(observer.clone().new_block(&self.setup)))
    }

    /// The places of the blocks that have not started. `None` unless they start in order, each after the last has ended.
    pub fn unstarted_in_order(&self) -> Option<Range<u64>> {
        let queue = self.queue.lock();
        let places = *queue.unstarted.first_key_value()?.0..*queue.unstarted.last_key_value()?.1;
        Some(places).filter(|_| !queue.ordered && queue.stop.is_none() && !self.setup.uses_clusters)
    }

    /// Whether a block has started and not ended, for a grid that no thread is working on.
    pub fn has_resident_block(&self) -> bool {
        !self.queue.lock().set_aside.is_empty()
    }
}
