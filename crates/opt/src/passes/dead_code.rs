//! Dead-code elimination, of whole instructions and of the high words of 64-bit ones.

use rustc_hash::FxHashSet;
use softwarp_ir::*;

use super::hoist::Prologue;
use crate::analysis::{Liveness, RegSet};

/// Each round follows dead values back through one more loop or join. Stopping early is harmless.
const MAX_ROUNDS: usize = 4;

pub fn remove_dead_code(function: &mut Function, prologue: &mut Prologue) {
    for _ in 0..MAX_ROUNDS {
        let (mut live, mut changed) = (Liveness::of(function), false);
        for index in (0..function.blocks.len()).rev() {
            let block = &function.blocks[index];
            let after = block.end.successors().map(|next| live.live_in[next.index()].clone());
            let mut needed = after.reduce(|a, b| a.union(&b)).unwrap_or_else(|| RegSet::new(function.regs.len()));
            needed.extend(function.end_reads(block));
            let insts = &mut function.blocks[index].insts;
            insts.reverse();
            insts.retain_mut(|inst| {
                let kept = keep(inst, &mut needed);
                changed |= !kept;
                kept
            });
            insts.reverse();
            live.live_in[index] = needed;
        }
        if !changed {
            break;
        }
    }
    if !prologue.is_empty() {
        trim_prologue(function, prologue);
    }
}

fn trim_prologue(function: &Function, prologue: &mut Prologue) {
    let ends = function.blocks.iter().flat_map(|block| function.end_reads(block));
    let mut needed: FxHashSet<Reg> = function.insts().flat_map(Inst::reads).chain(ends).collect();
    prologue.reverse();
    prologue.retain(|(inst, _)| {
        let used = inst.writes().any(|reg| needed.contains(&reg));
        needed.extend(inst.reads().filter(|_| used));
        used
    });
    prologue.reverse();
}

/// Moves `needed` from after an instruction to before it, and trims the instruction to fit.
fn keep(inst: &mut Inst, needed: &mut RegSet) -> bool {
    let unused = inst.writes().all(|reg| !needed.contains(reg));
    let copies_itself = inst.op == Op::Alu(Alu::Copy) && inst.sources[0] == inst.dests[0].into();
    if unused && inst.op.is_pure() || copies_itself {
        return false;
    }
    if unused && matches!(inst.op, Op::Atomic(..)) {
        inst.dests.clear();
    }
    if matches!(inst.dests[..], [Dest { hi: Some(hi), .. }] if !needed.contains(hi)) {
        drop_high_word(inst);
    }
    inst.kills().for_each(|reg| needed.remove(reg));
    needed.extend(inst.reads());
    true
}

/// Shared and local addresses are often computed in 64 bits, of which only the low word is used.
pub(crate) fn drop_high_word(inst: &mut Inst) {
    use IntOp::*;
    let narrow = match inst.op {
        Op::Alu(Alu::Int(op @ (Add | Sub | MulLow | MadLow | Neg | And | Or | Xor | Not | Shl), _)) => {
            Alu::Int(op, IntType::U32)
        }
        Op::Alu(Alu::Int(MulWide, _)) => Alu::Int(MulLow, IntType::U32),
        Op::Alu(Alu::Int(MadWide, _)) => Alu::Int(MadLow, IntType::U32),
        _ => return,
    };
    inst.op = Op::Alu(narrow);
    inst.dests[0].hi = None;
    inst.sources.iter_mut().for_each(|source| source.hi = None);
}
