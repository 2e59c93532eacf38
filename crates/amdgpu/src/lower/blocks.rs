//! A function's basic blocks in the IR. Most are those of the machine code, but an instruction that waits, or that
//! branches on a descriptor, splits its block and adds others.

use softwarp_ir::{Block, BlockId, Inst, Origin, Relation, Source, Terminator};

use super::emit::Mask;
use super::function::Lowering;

pub struct Blocks {
    pub all: Vec<Block>,
    /// The one that is being filled.
    pub open: BlockId,
}

impl Blocks {
    /// The entry, which only jumps to the next block, and `count` more to fill.
    pub fn new(Origin(first): Origin, count: usize) -> Self {
        let entry = Block { insts: Vec::new(), end: Terminator::Jump(BlockId(1)), written: first..first };
        Self { all: vec![entry; 1 + count], open: BlockId(0) }
    }

    fn add(&mut self) -> BlockId {
        self.all.push(self.all[0].clone());
        BlockId(self.all.len() as u32 - 1)
    }

    /// Opens a block that starts with the machine instruction `first`.
    pub fn begin(&mut self, block: BlockId, Origin(first): Origin) {
        self.open = block;
        self.all[block.index()].written.start = first;
    }

    /// Ends the open block before the machine instruction `next`.
    pub fn finish(&mut self, insts: Vec<Inst>, end: Terminator, Origin(next): Origin) {
        let block = &mut self.all[self.open.index()];
        *block = Block { insts, end, written: block.written.start..next };
    }
}

impl Lowering<'_> {
    /// Emits `poll` in a loop, which repeats while it gives any lane. Each pass counts as the instruction once more.
    pub fn wait_while(&mut self, poll: impl FnOnce(&mut Self) -> Mask) {
        let (this, next) = (self.origin, Origin(self.origin.0 + 1));
        let (body, after) = (self.blocks.add(), self.blocks.add());
        self.finish_block(Terminator::Jump(body), next);
        self.blocks.begin(body, this);
        let waiting = poll(self);
        let waiting = self.any(waiting);
        let condition = self.condition(waiting);
        self.finish_block(Terminator::Branch { condition, taken: body, otherwise: after }, next);
        self.blocks.begin(after, next);
    }

    /// Emits `case` for each of `values`. A wave executes the one that equals the scalar `selector`, if any does.
    pub fn switch(&mut self, selector: Source, values: &[u8], mut case: impl FnMut(&mut Self, u8)) {
        let (this, next, after) = (self.origin, Origin(self.origin.0 + 1), self.blocks.add());
        for &value in values {
            let (taken, otherwise) = (self.blocks.add(), self.blocks.add());
            let matches = self.is(selector, Relation::EQ, value.into());
            let condition = self.condition(matches);
            self.finish_block(Terminator::Branch { condition, taken, otherwise }, this);
            self.blocks.begin(taken, this);
            case(self, value);
            self.finish_block(Terminator::Jump(after), next);
            self.blocks.begin(otherwise, this);
        }
        self.finish_block(Terminator::Jump(after), next);
        self.blocks.begin(after, next);
    }

    fn finish_block(&mut self, end: Terminator, next: Origin) {
        let insts = self.end_block();
        self.blocks.finish(insts, end, next);
    }
}
