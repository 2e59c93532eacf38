//! Unrolls short loops around shuffles. Compilers keep those that start from `warpSize`, whose value they do not know.
//! Unrolled, each trip's choice of lanes can be hoisted.

use rustc_hash::FxHashMap;
use softwarp_ir::flow::Liveness;
use softwarp_ir::scalar;
use softwarp_ir::*;

const MAX_TRIPS: usize = 8;
const MAX_INSTS: usize = 128;
/// How many definitions deep a constant is looked for.
const MAX_DEPTH: u32 = 4;

/// Each copy of a loop's block stands for the same instructions as written, so counts stay the same.
pub fn unroll_shuffles(function: &mut Function) {
    let loops = function.blocks.iter().enumerate().filter_map(|(index, block)| Loop::of(index, block));
    let loops: Vec<Loop> = loops.collect();
    if loops.is_empty() {
        return;
    }
    let (live, mut definitions) = (Liveness::of(function), Definitions(vec![Vec::new(); function.regs.len()]));
    for (index, block) in function.blocks.iter().enumerate() {
        block
            .insts
            .iter()
            .for_each(|inst| inst.writes().for_each(|reg| definitions.0[reg.index()].push((index, inst))));
    }
    function.params.iter().for_each(|reg| definitions.0[reg.index()].clear());
    let counted: Vec<_> =
        loops.into_iter().filter_map(|found| Some((found.trips(function, &live, &definitions)?, found))).collect();
    for (trips, Loop { block, exit, .. }) in counted {
        function.blocks[block].end = End::Jump(exit);
        for _ in 1..trips {
            function.blocks.push(function.blocks[block].clone());
            function.blocks[block].end = End::Jump(BlockId(function.blocks.len() as u32 - 1));
        }
    }
}

/// A block that branches to itself.
struct Loop {
    block: usize,
    repeats: Guard,
    exit: BlockId,
}

impl Loop {
    fn of(index: usize, Block { insts, end, .. }: &Block) -> Option<Self> {
        let (repeats, exit) = match *end {
            End::Branch { condition, taken, otherwise } if taken.index() == index => (condition, otherwise),
            End::Branch { condition, taken, otherwise } if otherwise.index() == index => (condition.inverse(), taken),
            _ => return None,
        };
        let mut impure = insts.iter().filter(|inst| !inst.op.is_pure()).peekable();
        let only_shuffles = impure.peek().is_some() && impure.all(|inst| inst.op == Op::Warp(WarpOp::Permute));
        (only_shuffles && insts.len() <= MAX_INSTS && exit.index() != index).then_some(Self {
            block: index,
            repeats,
            exit,
        })
    }

    fn trips(&self, function: &Function, live: &Liveness, definitions: &Definitions) -> Option<usize> {
        // What the loop leaves in a register could reach its next start, unless that is dead.
        let changes = |reg: Reg| definitions.0[reg.index()].iter().any(|(block, _)| *block == self.block);
        let fresh = live.live_in[self.block]
            .iter()
            .filter(|reg| !changes(**reg) || !live.live_in[self.exit.index()].contains(reg));
        let mut known: FxHashMap<Reg, u32> =
            fresh.filter_map(|reg| Some((*reg, definitions.constant(*reg, Some(self.block), MAX_DEPTH)?))).collect();
        for trip in 1..=MAX_TRIPS {
            for inst in &function.blocks[self.block].insts {
                let result = evaluate(inst, |reg| known.get(&reg).copied());
                inst.writes().for_each(|reg| _ = known.remove(&reg));
                known.extend(inst.writes().next().zip(result));
            }
            if (*known.get(&self.repeats.mask)? != 0) == self.repeats.negated {
                return Some(trip);
            }
        }
        None
    }
}

/// For each register but the parameters, the instructions that write it and their blocks.
struct Definitions<'a>(Vec<Vec<(usize, &'a Inst)>>);

impl Definitions<'_> {
    /// The value from a register's only definition, apart from those in one block.
    fn constant(&self, reg: Reg, apart_from: Option<usize>, depth: u32) -> Option<u32> {
        let mut others = self.0[reg.index()].iter().filter(|(block, _)| Some(*block) != apart_from);
        let (Some((_, inst)), None, 1..) = (others.next(), others.next(), depth) else { return None };
        evaluate(inst, |reg| self.constant(reg, None, depth - 1))
    }
}

/// The result of an unguarded operation from words to one word or mask.
fn evaluate(inst: &Inst, value: impl Fn(Reg) -> Option<u32>) -> Option<u32> {
    let (Op::Alu(alu), None, 1) = (inst.op, inst.guard, inst.writes().count()) else { return None };
    let mut values = [0; 4];
    for (own, source) in values.iter_mut().zip(&inst.sources) {
        *own = match (source.lo, source.hi) {
            (Word::Imm(word), None) => word.into(),
            (Word::Reg(reg), None) => value(reg)?.into(),
            _ => return None,
        };
    }
    Some(scalar::evaluate(alu, values)[0] as u32)
}
