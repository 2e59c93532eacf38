//! Copy coalescing.

use softwarp_ir::*;

use crate::analysis::{Liveness, use_counts};

/// How far apart a value and its copy may be, which keeps the search linear.
const MAX_DISTANCE: usize = 64;

/// Turns `t = ...; r = t` into `r = ...`, where nothing else needs `t`.
pub fn coalesce_copies(function: &mut Function) {
    let (single, reads) = (Liveness::of(function).single_definitions(function), use_counts(function));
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
    let Some(back) = insts.iter().rev().take(MAX_DISTANCE).position(defines) else { return false };
    let start = insts.len() - 1 - back;
    let insts = &mut insts[start..];
    let later_reads = || insts[1..].iter().flat_map(Inst::reads);
    if later_reads().filter(|reg| *reg == value).count() != reads as usize
        || later_reads().chain(insts.iter().flat_map(Inst::writes)).any(|reg| reg == new)
    {
        return false;
    }
    let renamed = |reg: Reg| if reg == value { new } else { reg };
    for inst in insts {
        inst.rename_reads(renamed);
        inst.writes_mut().for_each(|reg| *reg = renamed(*reg));
    }
    true
}

/// Turns `t = ...; guarded r = t` into `guarded r = ...`, where nothing else mentions `t`.
pub fn coalesce_guarded_copies(function: &mut Function) {
    let mut mentions = use_counts(function);
    function.insts().flat_map(Inst::writes).for_each(|reg| mentions[reg.index()] += 1);
    for block in &mut function.blocks {
        let old = std::mem::take(&mut block.insts);
        let mut rest = &old[..];
        while let Some(inst) = rest.split_off_first() {
            let (mut inst, guard) = (inst.clone(), rest.first().and_then(|copy| copy.guard));
            let only_copy = |(reg, copy): (Reg, &Inst)| {
                (copy.op, copy.guard) == (Op::Alu(Alu::Copy), guard)
                    && copy.sources[0] == reg.into()
                    && mentions[reg.index()] == 2
            };
            let can_guard = if inst.guard.is_some() { inst.guard == guard } else { matches!(inst.op, Op::Alu(_)) };
            if let Some((copies, after)) = rest.split_at_checked(inst.writes().count())
                && guard.is_some()
                && can_guard
                && !copies.is_empty()
                && inst.writes().zip(copies).all(only_copy)
            {
                inst.writes_mut().zip(copies).for_each(|(reg, copy)| *reg = copy.dests[0].lo);
                inst.op.access_mut().into_iter().for_each(|access| access.spoils = false);
                (inst.guard, rest) = (guard, after);
            }
            block.insts.push(inst);
        }
    }
}
