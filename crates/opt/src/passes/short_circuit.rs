//! Makes `&&` and `||` one operation on masks, once if-conversion has removed their branch.

use rustc_hash::FxHashMap;
use softwarp_ir::*;

/// Its guard and its mask, if it only computes one mask for some lanes.
fn half_of_a_choice(inst: &Inst) -> Option<(Guard, Reg)> {
    let is_plain = matches!(inst.op, Op::Alu(Alu::Compare { .. } | Alu::Mask(_) | Alu::Copy));
    let (guard, [dest]) = (inst.guard.filter(|_| is_plain)?, &inst.dests[..]) else { return None };
    (dest.lo != guard.mask && inst.sources.iter().all(|source| source.lo.reg() != Some(dest.lo)))
        .then_some((guard, dest.lo))
}

fn copies_its_guard(inst: &Inst) -> bool {
    inst.op == Op::Alu(Alu::Copy) && inst.guard.is_some_and(|guard| inst.sources[0] == guard.mask.into())
}

/// From `@g d = copy g; @!g d = x` to `d = or g, x`, and likewise for `and`. The two may come in either order.
pub fn join_short_circuits(function: &mut Function) {
    for block in 0..function.blocks.len() {
        let (old, mut insts) = (std::mem::take(&mut function.blocks[block].insts), Vec::<Inst>::new());
        // Where each register was last written, and last read or written.
        let (mut written, mut used) = (FxHashMap::<Reg, usize>::default(), FxHashMap::<Reg, usize>::default());
        for inst in old {
            let pair = half_of_a_choice(&inst).and_then(|(guard, dest)| {
                let first = *used.get(&dest).filter(|first| written.get(&guard.mask).is_none_or(|at| at < first))?;
                let is_pair = half_of_a_choice(&insts[first]) == Some((guard.inverse(), dest));
                (is_pair && (copies_its_guard(&inst) || copies_its_guard(&insts[first])))
                    .then_some((first, guard, dest))
            });
            let start = insts.len();
            insts.push(inst);
            if let Some((first, guard, dest)) = pair {
                let (other, is_or) =
                    if copies_its_guard(&insts[start]) { (first, !guard.negated) } else { (start, guard.negated) };
                let spares = [(); 2].map(|()| function.new_reg(RegClass::Mask));
                for (at, spare) in [first, start].into_iter().zip(spares) {
                    (insts[at].guard, insts[at].dests[0]) = (None, spare.into());
                }
                let (logic, sources) = (
                    if is_or { MaskOp::Or } else { MaskOp::And },
                    [guard.mask, insts[other].dests[0].lo].map(Source::from),
                );
                insts.push(Inst::new(Op::Alu(Alu::Mask(logic)), &[dest.into()], &sources, insts[other].origin));
            }
            for (at, inst) in insts.iter().enumerate().skip(start) {
                written.extend(inst.writes().map(|reg| (reg, at)));
                used.extend(inst.reads().chain(inst.writes()).map(|reg| (reg, at)));
            }
        }
        function.blocks[block].insts = insts;
    }
}
