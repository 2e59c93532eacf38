//! The control-flow graph of a function that has been [laid out](crate::passes::lay_out).

use softwarp_ir::{Block, Function, Inst, Op, Pseudo, Terminator};

use super::{Dominators, Graph, LoopTree};

pub struct Cfg {
    pub graph: Graph,
    pub dominators: Dominators,
    pub loops: LoopTree,
}

impl Cfg {
    pub fn of(function: &Function) -> Self {
        let graph = Graph::of(function);
        Self { dominators: Dominators::of(&graph), loops: LoopTree::of(&graph), graph }
    }

    pub fn dominates(&self, above: usize, below: usize) -> bool {
        self.dominators.dominates(above, below)
    }

    /// Where a loop's invariants go: the last block that dominates the loop, and is in no loop that ends before it.
    pub fn preheader(&self, header: usize) -> usize {
        let mut block = self.dominators.immediate(header);
        while let Some(earlier) = self.loops.innermost(block).filter(|it| it.latch < header && block > 0) {
            block = self.dominators.immediate(earlier.header);
        }
        block
    }
}

/// Whether a block does nothing but end its threads.
pub fn only_exits(block: &Block) -> bool {
    block.end == Terminator::Exit && block.insts.iter().all(is_tally)
}

pub fn is_tally(inst: &Inst) -> bool {
    matches!(inst.op, Op::Pseudo(Pseudo::Tally { .. }))
}
