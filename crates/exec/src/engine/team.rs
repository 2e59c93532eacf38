//! The blocks of one cluster, which one host thread runs in turn. Most clusters are one block.

use std::ops::Range;
use std::time::Instant;

use super::{Block, Counts, Stall, Turn};
use crate::grid::Setup;
use crate::program::DecodedKernel;

/// It serves one cluster of a launch after another.
pub struct Team(pub Box<[Block]>);

impl Team {
    pub fn new(code: &DecodedKernel, setup: &Setup) -> Self {
        let observer = || setup.observer.clone().map(|observer| observer.new_block(setup));
        Self((0..setup.shape.cluster_blocks()).map(|_| Block::new(code, setup, observer())).collect())
    }

    /// Runs a batch of clusters until one does not finish. If there are none, it gives a turn to the one that is there.
    pub fn run(&mut self, code: &DecodedKernel, setup: &Setup, batch: &mut Range<u64>) -> Turn {
        if let [block] = &mut *self.0 {
            return (code.runner)(block, code, setup, batch);
        }
        loop {
            if let Some(place) = batch.next() {
                let first = setup.shuffle.block_at(place) * self.0.len() as u64;
                self.0.iter_mut().zip(first..).for_each(|(block, number)| block.start(setup, number));
            }
            let turn = self.turn(code, setup);
            if batch.is_empty() || !matches!(turn, Turn::Finished) {
                return turn;
            }
        }
    }

    /// Of its first block.
    pub fn number(&self) -> u64 {
        self.0[0].number()
    }

    fn unfinished(&self) -> impl Iterator<Item = &Block> {
        self.0.iter().filter(|block| !block.is_finished())
    }

    pub fn turn(&mut self, code: &DecodedKernel, setup: &Setup) -> Turn {
        let mut together = Turn::Finished;
        for block in self.0.iter_mut().filter(|block| !block.is_finished()) {
            match (block.turn(code, setup), &together) {
                (turn @ (Turn::Failed(_) | Turn::Deadlocked), _) => return turn,
                (turn @ Turn::Working, _) | (turn, Turn::Finished) => together = turn,
                _ => {}
            }
        }
        together
    }

    /// When its sleep ends, if all its blocks are sleeping.
    pub fn wakes_at(&self) -> Option<Instant> {
        self.unfinished().map(|block| block.wakes_at).min()?
    }

    pub fn is_deadlocked(&self) -> bool {
        self.0.iter().any(|block| block.deadlocked)
    }

    pub fn take_counts(&mut self) -> Counts {
        let mut total = Counts::default();
        self.0.iter_mut().for_each(|block| total += block.take_counts());
        total
    }

    pub fn stall(&self) -> Option<Stall> {
        Stall::of_all(self.unfinished().map(Block::stall))
    }

    pub fn turns_to_confirm(&self) -> u64 {
        self.unfinished().map(Block::turns_to_confirm).max().unwrap_or(0)
    }
}
