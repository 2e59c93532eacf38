//! What the passes add to the IR for their own use. None of it is left in the machine form.
//!
//! Counts become instructions, *tallies*, so that they follow the code wherever it is merged, guarded
//! or copied.

use std::ops::Range;

use rustc_hash::FxHashSet;
use softwarp_ir::*;
use softwarp_opt::ends_run;

/// Its lanes pass the instructions as written between its two sources.
pub const TALLY: Op = Op::Call(FunctionId(u32::MAX));
/// Its results hold nothing that matters, until a guarded instruction writes them.
pub const UNDEFINED: Op = Op::Call(FunctionId(u32::MAX - 1));

pub fn is_mark(op: &Op) -> bool {
    *op == TALLY || *op == UNDEFINED
}

/// Whether it will end a run.
pub fn waits(op: &Op) -> bool {
    ends_run(op) && !is_mark(op)
}

pub fn add_tallies(function: &mut Function) {
    for block in function.blocks.iter_mut().filter(|block| !block.written.is_empty()) {
        let Range { start, end } = std::mem::take(&mut block.written);
        block.insts.insert(0, Inst::new(TALLY, &[], &[Source::imm32(start), Source::imm32(end)], Origin(end - 1)));
    }
}

pub fn tallied(inst: &Inst) -> Option<Range<u32>> {
    let bound = |index: usize| Some(inst.sources[index].constant()? as u32);
    (inst.op == TALLY).then(|| Some(bound(0)?..bound(1)?))?
}

pub fn undefined(dests: &[Dest], origin: Origin) -> Inst {
    Inst::new(UNDEFINED, dests, &[], origin)
}

/// How many sources an operation across lanes really has, if the passes add to them: a permute's
/// further ones are the operands of its shuffle, and a vote with one more is none that a card takes.
pub fn own_sources(op: &Op) -> Option<usize> {
    match op {
        Op::Warp(WarpOp::Permute) => Some(3),
        Op::Warp(WarpOp::VoteAll) => Some(2),
        _ => None,
    }
}

pub fn hidden_vote(dest: Reg, members: Reg, mask: Reg, origin: Origin) -> Inst {
    Inst::new(Op::Warp(WarpOp::VoteAll), &[dest.into()], &[members.into(), mask.into(), Source::imm32(0)], origin)
}

pub fn is_hidden_vote(inst: &Inst) -> bool {
    inst.op == Op::Warp(WarpOp::VoteAll) && inst.sources.len() > 2
}

/// What only the front end's own output shows of the instructions as written.
#[derive(Default)]
pub struct Notes {
    /// Shuffles, whose arithmetic on lanes a card does by itself.
    pub shuffles: FxHashSet<Origin>,
    /// Those that make several accesses, whose addresses are `ptxas`'s own work.
    pub fragments: FxHashSet<Origin>,
    /// Sums with a literal, the only steps with which `ptxas` unrolls a loop.
    pub literal_steps: FxHashSet<Origin>,
}

impl Notes {
    /// Also gives each permute the operands of its shuffle.
    pub fn take(function: &mut Function) -> Self {
        let mut notes = Self::default();
        for parts in function.blocks.iter_mut().flat_map(|block| block.insts.chunk_by_mut(|a, b| a.origin == b.origin))
        {
            let origin = parts[0].origin;
            if parts.iter().filter(|inst| inst.op.access().is_some()).count() > 1 {
                notes.fragments.insert(origin);
            }
            if let [Inst { op: Op::Alu(Alu::Int(IntOp::Add | IntOp::Sub, _)), sources, .. }] = parts
                && sources.iter().any(|source| source.constant().is_some())
            {
                notes.literal_steps.insert(origin);
            }
            if let Some(at) = parts.iter().position(|inst| inst.op == Op::Warp(WarpOp::Permute)) {
                let inner: Vec<Reg> = parts[..at].iter().flat_map(Inst::writes).collect();
                let outer: Vec<Reg> =
                    parts[..at].iter().flat_map(Inst::reads).filter(|reg| !inner.contains(reg)).collect();
                parts[at].sources.extend(outer.into_iter().map(Source::from));
                notes.shuffles.insert(origin);
            }
        }
        notes
    }

    pub fn is_lane_arithmetic(&self, inst: &Inst) -> bool {
        inst.op.is_pure() && inst.op != Op::Alu(Alu::Copy) && self.shuffles.contains(&inst.origin)
    }
}
