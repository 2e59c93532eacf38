//! If-conversion, which replaces a branch around short arms by guards, and the merging of consecutive blocks.

use softwarp_ir::*;

use super::edit::{InstBuilder, reorder_blocks};
use super::may_load_global;
use crate::analysis::{Cfg, Graph, Idioms, Liveness, Uniformity, is_tally, only_exits};

/// The most instructions in an arm that `ptxas` guards, if the branch is divergent and if not.
const DIVERGENT_ARM: usize = 8;
const UNIFORM_ARM: usize = 6;
/// The most in both arms together, if guards let a load from global memory start earlier.
const LOADING_ARMS: usize = 21;
/// Each round converts one more level of nesting.
const ROUNDS: usize = 2;

struct BlockMerger<'a> {
    function: &'a mut Function,
    /// For each block, how many edges lead to it. One that is gone has none.
    entries: Vec<usize>,
}

struct Predication<'a> {
    kernel: &'a Kernel,
    idioms: &'a Idioms,
    uniformity: Uniformity,
    single: Vec<bool>,
    compares_floats: Vec<bool>,
    guards_global_loads: bool,
}

/// Also drops the blocks that nothing reaches.
pub fn merge_blocks(function: &mut Function) {
    merge(function, None);
}

pub fn if_convert(kernel: &Kernel, function: &mut Function, idioms: &Idioms) {
    convert(kernel, function, idioms, true);
}

/// It keeps the branches around loads from global memory, as nvcc does in PTX.
pub fn if_convert_without_loads(kernel: &Kernel, function: &mut Function, idioms: &Idioms) {
    convert(kernel, function, idioms, false);
}

fn convert(kernel: &Kernel, function: &mut Function, idioms: &Idioms, guards_global_loads: bool) {
    for _ in 0..ROUNDS {
        let mut compares_floats = vec![false; function.regs.len()];
        for inst in function.insts().filter(|inst| matches!(inst.op, Op::Alu(Alu::Compare { ty: Type::Float(_), .. })))
        {
            compares_floats[inst.dests[0].lo.index()] = true;
        }
        let (uniformity, blocks) = (Uniformity::of(kernel, function, &Cfg::of(function)), function.blocks.len());
        let single = Liveness::of(function).single_definitions(function);
        merge(
            function,
            Some(&Predication { kernel, idioms, uniformity, single, compares_floats, guards_global_loads }),
        );
        if function.blocks.len() == blocks {
            break;
        }
    }
}

fn merge(function: &mut Function, predication: Option<&Predication>) {
    let (graph, mut entries) = (Graph::of(function), vec![0; function.blocks.len()]);
    for block in graph.reverse_postorder() {
        graph.successors(block).iter().for_each(|next| entries[*next] += 1);
    }
    entries[0] += 1;
    let (mut merger, mut index) = (BlockMerger { function, entries }, 0);
    while let Some(mut next) = merger.after(index) {
        while merger.append(index, next)
            || predication.is_some_and(|rules| merger.guard_arms(index, next, rules).is_some())
        {
            next = merger.after(next).unwrap_or(next);
        }
        index = next;
    }
    let kept: Vec<usize> = graph.nodes().filter(|block| merger.entries[*block] > 0).collect();
    reorder_blocks(function, &kept);
}

impl BlockMerger<'_> {
    fn after(&self, index: usize) -> Option<usize> {
        (index + 1..self.entries.len()).find(|next| self.entries[*next] > 0)
    }

    fn append(&mut self, index: usize, next: usize) -> bool {
        let blocks = &mut self.function.blocks;
        let follows = self.entries[next] == 1 && blocks[index].end == Terminator::Jump(BlockId(next as u32));
        if follows {
            let insts = std::mem::take(&mut blocks[next].insts);
            blocks[index].insts.extend(insts);
            (blocks[index].end, self.entries[next]) = (blocks[next].end.clone(), 0);
        }
        follows
    }

    /// Where a block goes on, if it has one way in and one way out.
    fn arm_end(&self, arm: usize) -> Option<BlockId> {
        match self.function.blocks[arm].end {
            Terminator::Jump(target) if self.entries[arm] == 1 => Some(target),
            _ => None,
        }
    }

    fn guard_arms(&mut self, index: usize, first: usize, rules: &Predication) -> Option<()> {
        let blocks = &self.function.blocks;
        let Terminator::Branch { condition, taken, otherwise } = blocks[index].end else { return None };
        let (guard, other) = match first {
            _ if first == taken.index() => (condition, otherwise),
            _ if first == otherwise.index() => (condition.inverse(), taken),
            _ => return None,
        };
        let target = self.arm_end(first)?;
        let only_jumps = blocks[first].insts.iter().all(|inst| is_tally(inst) && inst.guard.is_none());
        let second = Some(other.index())
            .filter(|other| self.after(first) == Some(*other) && self.arm_end(*other) == Some(target));
        let arms: Vec<&[Inst]> = [first].into_iter().chain(second).map(|arm| &blocks[arm].insts[..]).collect();
        let rejoins = target == other || second.is_some();
        if rejoins && !only_exits(&blocks[target.index()]) && rules.allow(guard.mask, &arms) {
            self.take_arm(index, first, guard, &rules.single);
            second.into_iter().for_each(|second| self.take_arm(index, second, guard.inverse(), &rules.single));
            self.entries[target.index()] -= 1;
            self.function.blocks[index].end = Terminator::Jump(target);
        } else if only_jumps && target != other && other.index() > index {
            // Not after a loop, where lanes that leave in different trips are counted together.
            self.take_arm(index, first, guard, &rules.single);
            self.function.blocks[index].end = Terminator::Branch { condition: guard, taken: target, otherwise: other };
        } else {
            return None;
        }
        Some(())
    }

    fn take_arm(&mut self, index: usize, arm: usize, guard: Guard, single: &[bool]) {
        let arm_insts = std::mem::take(&mut self.function.blocks[arm].insts);
        let (mut insts, mut combined) = (std::mem::take(&mut self.function.blocks[index].insts), None);
        let undefined = Op::Pseudo(Pseudo::Undefined);
        let is_own = |reg: Reg| single.get(reg.index()) == Some(&true);
        for mut inst in arm_insts {
            if let Some(inner) = inst.guard {
                let both = combined.filter(|(known, _)| *known == inner && is_own(inner.mask)).map(|(_, both)| both);
                let builder = InstBuilder { function: self.function, insts: &mut insts, origin: inst.origin };
                let both = both.unwrap_or_else(|| conjunction(builder, [guard, inner]));
                (inst.guard, combined) = (Some(both), Some((inner, both)));
            } else if inst.op == undefined
                || inst.op.is_pure()
                    && inst.op.effects().depends_on != Dependence::ActiveLanes
                    && inst.writes().all(is_own)
            {
                // Lanes that skip the arm never read this, so they may as well compute it.
            } else {
                let own: Vec<Dest> = inst.writes().filter(|reg| is_own(*reg)).map(Dest::from).collect();
                insts.extend((!own.is_empty()).then(|| Inst::new(undefined, &own, &[], inst.origin)));
                inst.guard = Some(guard);
            }
            insts.push(inst);
        }
        (self.function.blocks[index].insts, self.entries[arm]) = (insts, 0);
    }
}

fn conjunction(mut builder: InstBuilder, guards: [Guard; 2]) -> Guard {
    let mut logic = |op, sources: &[Source]| builder.push(RegClass::Mask, Op::Alu(Alu::Mask(op)), sources);
    let masks = guards.map(|Guard { mask, negated }| if negated { logic(MaskOp::Not, &[mask.into()]) } else { mask });
    Guard { mask: logic(MaskOp::And, &masks.map(Source::from)), negated: false }
}

impl Predication<'_> {
    fn allow(&self, mask: Reg, arms: &[&[Inst]]) -> bool {
        let insts = || arms.iter().copied().flatten();
        let guardable = |inst: &Inst| {
            // An alignment check counts as an access that has a guard, which picks the misaligned lanes.
            let is_guarded_access =
                inst.op.access().is_some() && inst.guard.is_some() || matches!(inst.op, Op::CheckAlignment(..));
            inst.op.effects().then == Continuation::Continues
                && !is_guarded_access
                && !matches!(inst.op, Op::BulkCopy(_) | Op::ProxyFence(_))
                && inst.writes().all(|reg| reg != mask)
        };
        let mut sizes = arms.iter().map(|arm| self.idioms.size(self.kernel, arm));
        let short = if insts().any(may_load_global) {
            // `ptxas` assumes that a comparison of floats guards a rare case, which is not worth a load's issue slot.
            self.guards_global_loads
                && self.compares_floats.get(mask.index()) != Some(&true)
                && sizes.sum::<usize>() <= LOADING_ARMS
        } else {
            sizes.all(|size| size <= if self.uniformity.varies(mask).by_lane { DIVERGENT_ARM } else { UNIFORM_ARM })
        };
        short && insts().all(guardable)
    }
}
