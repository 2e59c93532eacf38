//! Loop rotation, and the threading of jumps. Structured control flow has a test at the top of each loop, and many
//! empty blocks. The blocks' counts must be empty.

use softwarp_ir::{BlockId, Continuation, Function, Terminator};

use crate::analysis::{Graph, LoopTree};

/// The most instructions that are copied for a loop.
const MAX_HEADER: usize = 48;

/// Sends each jump to an empty block on to where that leads.
pub fn thread_jumps(function: &mut Function) {
    let mut targets = Vec::from_iter((0..function.blocks.len() as u32).map(BlockId));
    // Only forward jumps are followed, so a loop keeps its one way back.
    for (index, block) in function.blocks.iter().enumerate().rev() {
        if let (Terminator::Jump(next), []) = (&block.end, &block.insts[..])
            && next.index() > index
        {
            targets[index] = targets[next.index()];
        }
    }
    function.blocks.iter_mut().for_each(|block| block.end.retarget(|target| targets[target.index()]));
}

/// Repeats each loop's test at its bottom, so that the test at its top runs once. The function must be laid out, and is
/// no longer afterwards.
pub fn rotate_loops(function: &mut Function) {
    let loops = LoopTree::of(&Graph::of(function));
    for it in
        (0..function.blocks.len()).filter(|block| loops.is_header(*block)).filter_map(|block| loops.innermost(block))
    {
        let header = &function.blocks[it.header];
        let is_plain = header.insts.iter().all(|inst| inst.op.effects().then == Continuation::Continues);
        let leaves = header.end.successors().any(|next| next.index() > it.latch);
        let jumps_back = matches!(function.blocks[it.latch].end, Terminator::Jump(_));
        if is_plain && leaves && jumps_back && header.insts.len() <= MAX_HEADER {
            let (header, latch) = (header.clone(), &mut function.blocks[it.latch]);
            latch.insts.extend(header.insts);
            latch.end = header.end;
        }
    }
}
