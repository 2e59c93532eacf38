//! Removes what simplification leaves unused.

use rustc_hash::FxHashSet;
use softwarp_ir::flow::{Liveness, single_definitions};
use softwarp_ir::*;

use crate::Varies;

/// Each round follows dead values back through one more loop or join. Stopping early is harmless.
const MAX_ROUNDS: usize = 4;
/// How far apart a value and its copy may be, which keeps the search linear.
const COALESCING_REACH: usize = 64;

pub fn remove_dead_code(function: &mut Function, hoisted: &mut Vec<(Inst, Varies)>) {
    for _ in 0..MAX_ROUNDS {
        let (mut live, mut changed) = (Liveness::of(function), false);
        for index in (0..function.blocks.len()).rev() {
            let block = &function.blocks[index];
            let after = block.end.successors().flat_map(|next| &live.live_in[next.index()]).copied();
            let mut needed: FxHashSet<Reg> = after.chain(function.end_reads(block)).collect();
            let insts = &mut function.blocks[index].insts;
            insts.reverse();
            insts.retain_mut(|inst| {
                let kept = keep(inst, &mut needed);
                changed |= !kept;
                kept
            });
            insts.reverse();
            live.live_in[index] = needed.into_iter().collect();
        }
        if !changed {
            break;
        }
    }
    let ends = function.blocks.iter().flat_map(|block| function.end_reads(block));
    let mut needed: FxHashSet<Reg> = function.insts().flat_map(Inst::reads).chain(ends).collect();
    hoisted.reverse();
    hoisted.retain(|(inst, _)| {
        let used = inst.writes().any(|reg| needed.contains(&reg));
        needed.extend(inst.reads().filter(|_| used));
        used
    });
    hoisted.reverse();
}

/// Moves `needed` from after an instruction to before it, and trims the instruction to fit.
fn keep(inst: &mut Inst, needed: &mut FxHashSet<Reg>) -> bool {
    let unused = inst.writes().all(|reg| !needed.contains(&reg));
    let copies_itself = inst.op == Op::Alu(Alu::Copy) && inst.sources[0] == inst.dests[0].into();
    if unused && inst.op.is_pure() || copies_itself {
        return false;
    }
    if unused && matches!(inst.op, Op::Atomic(..)) {
        inst.dests.clear();
    }
    if matches!(inst.dests[..], [Dest { hi: Some(hi), .. }] if !needed.contains(&hi)) {
        drop_high_word(inst);
    }
    inst.kills().for_each(|reg| _ = needed.remove(&reg));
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

/// Turns `t = ...; r = t` into `r = ...`, where nothing else needs `t`.
pub fn coalesce_copies(function: &mut Function) {
    let single = single_definitions(function, &Liveness::of(function));
    let mut reads = vec![0u32; function.regs.len()];
    let ends = function.blocks.iter().flat_map(|block| function.end_reads(block));
    function.insts().flat_map(Inst::reads).chain(ends).for_each(|reg| reads[reg.index()] += 1);
    for block in &mut function.blocks {
        let mut kept: Vec<Inst> = Vec::new();
        for inst in std::mem::take(&mut block.insts) {
            let merged = match (inst.op, inst.guard, inst.reads().next()) {
                (Op::Alu(Alu::Copy), None, Some(value)) if single[value.index()] => {
                    rename(&mut kept, value, inst.dests[0].lo, reads[value.index()] - 1)
                }
                _ => false,
            };
            kept.extend((!merged).then_some(inst));
        }
        block.insts = kept;
    }
}

/// Renames `value` in the last of `insts`, if they hold its definition and all of its `reads`.
fn rename(insts: &mut [Inst], value: Reg, new: Reg, reads: u32) -> bool {
    let defines = |inst: &Inst| inst.writes().any(|reg| reg == value);
    let Some(back) = insts.iter().rev().take(COALESCING_REACH).position(defines) else { return false };
    let start = insts.len() - 1 - back;
    let insts = &mut insts[start..];
    let later_reads = || insts[1..].iter().flat_map(Inst::reads);
    if later_reads().filter(|reg| *reg == value).count() != reads as usize
        || later_reads().chain(insts.iter().flat_map(Inst::writes)).any(|reg| reg == new)
    {
        return false;
    }
    for inst in insts {
        let sources = inst.sources.iter_mut().flat_map(Source::words_mut).filter_map(|word| match word {
            Word::Reg(reg) => Some(reg),
            Word::Imm(_) => None,
        });
        let guard = inst.guard.as_mut().map(|guard| &mut guard.mask);
        inst.dests
            .iter_mut()
            .flat_map(Dest::words_mut)
            .chain(sources)
            .chain(guard)
            .filter(|reg| **reg == value)
            .for_each(|reg| *reg = new);
    }
    true
}

/// AMD's compiler uses a wide multiply-add for a plain one, and then reuses the high word under a mask, which makes it look
/// needed. Computed apart, the low word can still have a form.
pub fn free_low_words(function: &mut Function) {
    let single = single_definitions(function, &Liveness::of(function));
    for index in 0..function.blocks.len() {
        let mut insts = Vec::new();
        for mut inst in std::mem::take(&mut function.blocks[index].insts) {
            if let (Op::Alu(Alu::Int(IntOp::MadWide, _)), [Dest { lo, hi: Some(hi) }]) = (inst.op, &inst.dests[..])
                && single[lo.index()]
                && !single[hi.index()]
            {
                let mut low = inst.clone();
                drop_high_word(&mut low);
                insts.push(low);
                inst.dests[0].lo = function.new_reg(RegClass::Vector);
            }
            insts.push(inst);
        }
        function.blocks[index].insts = insts;
    }
}
