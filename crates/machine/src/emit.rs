//! From scheduled nodes to the machine form: blocks are split into segments again, and pseudo-operations are replaced.

use std::ops::Range;

use softwarp_ir::*;
use softwarp_opt::passes::{Replacements, replace_blocks};

use crate::Issue;
use crate::selection::Node;

struct Emitter<'a> {
    blocks: &'a mut Replacements,
    issues: &'a mut Vec<Vec<Issue>>,
    segment: Segment,
}

/// The block that is being written.
#[derive(Default)]
struct Segment {
    insts: Vec<Inst>,
    issues: Vec<Issue>,
    written: Range<u32>,
    /// How many of `insts` no issue executes yet.
    pending: u32,
}

/// Puts the nodes' instructions in the place of the function's, and gives each new block's issues.
pub fn function(function: &mut Function, mut nodes: Vec<Vec<Node>>) -> Vec<Vec<Issue>> {
    let mut issues = Vec::new();
    replace_blocks(function, |_, index, block, blocks| {
        let mut emitter = Emitter { blocks, issues: &mut issues, segment: Segment::default() };
        nodes[index].drain(..).for_each(|node| emitter.add(node));
        emitter.close(block.end);
    });
    issues
}

impl Emitter<'_> {
    fn close(&mut self, end: Terminator) {
        let Segment { insts, issues, written, .. } = std::mem::take(&mut self.segment);
        self.blocks.push(Block { insts, end, written });
        self.issues.push(issues);
    }

    fn fall_through(&mut self) {
        self.close(Terminator::Jump(self.blocks.ahead(1)));
    }

    fn add(&mut self, Node { inst, issue, slow_path, .. }: Node) {
        let slow_lanes = inst.as_ref().filter(|_| !slow_path.is_empty()).map(|test| test.dests[0].lo);
        let ends_segment = inst.as_ref().is_some_and(|inst| inst.op.ends_segment());
        match inst {
            Some(inst @ Inst { op: Op::Pseudo(pseudo), .. }) => self.replace(pseudo, inst),
            Some(inst) => self.push(inst),
            None => {}
        }
        let Segment { issues, pending, .. } = &mut self.segment;
        issues.extend(issue.map(|issue| Issue { executes: std::mem::take(pending), ..issue }));
        if let Some(mask) = slow_lanes {
            self.skip_unless(Guard { mask, negated: false });
            self.segment.issues = slow_path;
        }
        if ends_segment || slow_lanes.is_some() {
            self.fall_through();
        }
    }

    /// Ends the block with a branch around the next.
    fn skip_unless(&mut self, condition: Guard) {
        self.close(Terminator::Branch { condition, taken: self.blocks.ahead(1), otherwise: self.blocks.ahead(2) });
    }

    fn push(&mut self, inst: Inst) {
        self.segment.pending += u32::from(!inst.op.ends_segment());
        self.segment.insts.push(inst);
    }

    fn replace(&mut self, pseudo: Pseudo, inst: Inst) {
        match pseudo {
            Pseudo::Tally { start, end } => self.tally(start..end, inst.guard),
            // Without a first value, the register would be live from the function's start.
            Pseudo::Undefined => {
                let clear = |dest: &Dest| Inst::new(Op::Alu(Alu::Copy), &[*dest], &[Source::imm32(0)], inst.origin);
                inst.dests.iter().map(clear).for_each(|inst| self.push(inst));
            }
            Pseudo::Use => {}
            Pseudo::Shuffle => {
                self.push(Inst { op: Op::Warp(WarpOp::Permute), sources: inst.sources[..3].into(), ..inst });
            }
            Pseudo::FreeVote => self.push(Inst { op: Op::Warp(WarpOp::VoteAll), ..inst }),
        }
    }

    /// A guarded tally is an empty block behind a branch that has no issue.
    fn tally(&mut self, written: Range<u32>, guard: Option<Guard>) {
        if let Some(condition) = guard {
            self.skip_unless(condition);
            self.segment.written = written;
            return self.fall_through();
        }
        if !self.segment.written.is_empty() && self.segment.written.end != written.start {
            self.fall_through();
        }
        let own = &mut self.segment.written;
        *own = if own.start == own.end { written.start } else { own.start }..written.end;
    }
}
