//! Brings in the pseudo-operations that the machine form's passes work with.

use std::ops::Range;

use softwarp_ir::*;

/// Turns each block's count into an instruction, which follows the code wherever it is merged, guarded or copied.
pub fn add_tallies(function: &mut Function) {
    for block in function.blocks.iter_mut().filter(|block| !block.written.is_empty()) {
        let Range { start, end } = std::mem::take(&mut block.written);
        block.insts.insert(0, Inst::new(Op::Pseudo(Pseudo::Tally { start, end }), &[], &[], Origin(end - 1)));
    }
}

/// Lets each permute read the operands of the shuffle that it was lowered from, since a card's SHFL takes those.
pub fn keep_shuffle_operands(function: &mut Function) {
    for parts in function.blocks.iter_mut().flat_map(|block| block.insts.chunk_by_mut(|a, b| a.origin == b.origin)) {
        let Some(at) = parts.iter().position(|inst| inst.op == Op::Warp(WarpOp::Permute)) else { continue };
        let inner: Vec<Reg> = parts[..at].iter().flat_map(Inst::writes).collect();
        let outer: Vec<Reg> = parts[..at].iter().flat_map(Inst::reads).filter(|reg| !inner.contains(reg)).collect();
        parts[at].op = Op::Pseudo(Pseudo::Shuffle);
        parts[at].sources.extend(outer.into_iter().map(Source::from));
    }
}
