//! What a launch has executed, in enough detail to estimate its time without simulating it.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use softwarp_ir::Op;

use super::Grid;
use crate::program::{Control, Segment};
use crate::registers::Slot;

#[derive(Default)]
pub struct Census {
    /// For each basic block: how many times a warp executed it, and its operations.
    pub basic_blocks: Vec<(u64, Vec<Executed>)>,
    pub bulk_copy_bytes: u64,
    /// The size of all the allocations that it used.
    pub allocation_bytes: u64,
}

pub struct Executed {
    pub op: Op,
    /// The earlier operations of its basic block whose results it reads.
    pub reads: SmallVec<[usize; 4]>,
}

impl Grid {
    /// Call it before the grid starts.
    pub fn keep_census(&mut self) {
        self.setup.keeps_census = true;
    }

    /// For a grid that is over and that all threads have left.
    pub fn census(&self) -> Census {
        let (queue, mut census) = (self.queue.lock(), Census::default());
        let (mut visits, mut allocations) = (vec![0; self.code.segments.len()], BTreeMap::new());
        for block in queue.spare.iter().chain(&queue.set_aside).flat_map(|team| &team.0) {
            census.bulk_copy_bytes += block.state.bulk_copy_bytes;
            allocations.extend(
                block.state.windows.held().lock().iter().map(|allocation| (allocation.address, allocation.bytes)),
            );
            for gang in &block.gangs {
                visits.iter_mut().zip(&gang.flow.visits).for_each(|(all, own)| *all += own);
            }
        }
        census.allocation_bytes = allocations.values().sum();
        let visited = visits.into_iter().zip(&self.code.segments).filter(|(warps, _)| *warps > 0);
        census.basic_blocks = visited.map(|(warps, segment)| (warps, operations(segment))).collect();
        census
    }
}

fn operations(segment: &Segment) -> Vec<Executed> {
    let collective = if let Control::Warp(collective) = &segment.control { Some(&collective.step) } else { None };
    let (mut writers, mut all) = (FxHashMap::default(), Vec::new());
    let word = |slot: &Slot| {
        let mut word = *slot;
        word.high = false;
        word
    };
    for step in segment.steps.iter().chain(collective).filter(|step| !matches!(step.op, Op::Pseudo(_))) {
        let reads = step.sources().iter().filter_map(|slot| writers.get(&word(slot)).copied()).collect();
        writers.extend(step.dests().iter().map(|slot| (word(slot), all.len())));
        all.push(Executed { op: step.op, reads });
    }
    if let Control::Barrier(barrier) = &segment.control {
        all.push(Executed { op: Op::Barrier(barrier.op), reads: (0..all.len()).collect() });
    }
    all
}
