//! What the order of a function's segments tells about its control flow.

use std::collections::BTreeMap;
use std::ops::Range;

use softwarp_ir::Terminator;
use softwarp_machine::{Class, MachineFunction};

/// An arm of a branch that has become guards. The two ops are the ends of the segment before it, which all lanes
/// pass, and of its own empty one.
pub struct GuardedArm {
    /// Its instructions as written.
    pub written: Range<u32>,
    pub all_lanes: u32,
    pub own_lanes: u32,
}

/// `ends` has the op at the end of each block.
pub fn guarded_arms(machine: &MachineFunction, ends: &[u32]) -> impl Iterator<Item = GuardedArm> {
    let blocks = &machine.function.blocks;
    let is_arm = move |at: &usize| {
        matches!(blocks[at - 1].end, Terminator::Branch { taken, .. } if taken.index() == *at)
            && machine.issues[at - 1].last().is_none_or(|last| last.class != Class::Branch)
    };
    let arm = move |at: usize| GuardedArm {
        written: blocks[at].written.clone(),
        all_lanes: ends[at - 1],
        own_lanes: ends[at],
    };
    (1..blocks.len()).filter(is_arm).map(arm)
}

/// For each block, the ops around it from which no jump or exit leads past it.
pub fn unskipped_ranges(machine: &MachineFunction, ends: &[u32]) -> Vec<Range<u32>> {
    let blocks = &machine.function.blocks;
    // The jumps that may still pass over a block: in order with their targets, and by their targets.
    let (mut open, mut targets) = (Vec::<(usize, usize)>::new(), BTreeMap::new());
    let mut ranges = Vec::new();
    for (at, block) in blocks.iter().enumerate() {
        while open.pop_if(|(_, target)| *target <= at).is_some() {}
        targets.remove(&at);
        let start = open.last().map_or(0, |(from, _)| ends[*from] + 1);
        ranges.push(start..targets.first_key_value().map_or(u32::MAX, |(_, before)| *before));
        let farthest = block.end.successors().map(|next| next.index()).max().unwrap_or(blocks.len());
        if farthest > at + 1 {
            open.push((at, farthest));
            targets.insert(farthest, ends[farthest - 1] + 1);
        }
    }
    ranges
}
