//! Counts a short loop's trips by executing it on constants. That works for any step, such as `offset /= 2`.

use rustc_hash::FxHashMap;
use softwarp_ir::*;

use super::SelfLoop;
use crate::analysis::{Graph, Liveness};

/// How many definitions deep a constant is looked for.
const MAX_DEPTH: u32 = 4;

pub struct Simulator {
    live: Liveness,
    graph: Graph,
    /// For each register but the parameters, the instructions that write it, as a block and an index into that.
    writers: Vec<Vec<(usize, usize)>>,
}

impl Simulator {
    pub fn new(function: &Function) -> Self {
        let mut writers = vec![Vec::new(); function.regs.len()];
        for (block, Block { insts, .. }) in function.blocks.iter().enumerate() {
            for (index, inst) in insts.iter().enumerate() {
                inst.writes().for_each(|reg| writers[reg.index()].push((block, index)));
            }
        }
        function.params.iter().for_each(|reg| writers[reg.index()].clear());
        Self { live: Liveness::of(function), graph: Graph::of(function), writers }
    }

    /// `None` if they are not known, or more than `most`.
    pub fn trips(
        &self,
        function: &Function,
        SelfLoop { block, repeats, exit }: SelfLoop,
        most: usize,
    ) -> Option<usize> {
        // What the loop leaves in a register could reach its next start, unless that is dead.
        let changes = |reg: Reg| self.writers[reg.index()].iter().any(|(writer, _)| *writer == block);
        let read = function.blocks[block].insts.iter().flat_map(Inst::reads).chain([repeats.mask]);
        let fresh = read.filter(|reg| self.live.live_in[block].contains(*reg));
        let fresh = fresh.filter(|reg| !changes(*reg) || !self.live.live_in[exit.index()].contains(*reg));
        let mut known: FxHashMap<Reg, u32> =
            fresh.filter_map(|reg| Some((reg, self.constant(function, reg, Some(block), MAX_DEPTH)?))).collect();
        for trip in 1..=most {
            for inst in &function.blocks[block].insts {
                let result = evaluate(inst, |reg| known.get(&reg).copied());
                inst.writes().for_each(|reg| _ = known.remove(&reg));
                known.extend(inst.writes().next().zip(result));
            }
            if (*known.get(&repeats.mask)? != 0) == repeats.negated {
                return Some(trip);
            }
        }
        None
    }

    /// The value from a register's only definition, apart from those in one block.
    fn constant(&self, function: &Function, reg: Reg, apart_from: Option<usize>, depth: u32) -> Option<u32> {
        let mut others = self.writers[reg.index()].iter().filter(|(block, _)| Some(*block) != apart_from);
        let (Some(&at), None) = (others.next(), others.next()) else { return None };
        self.result(function, at, depth)
    }

    fn result(&self, function: &Function, (block, index): (usize, usize), depth: u32) -> Option<u32> {
        let depth = depth.checked_sub(1)?;
        evaluate(&function.blocks[block].insts[index], |reg| {
            // A compiler may use the register again for a later loop, so the definition just before comes first.
            let last_before = |at: (usize, usize)| {
                let writers = &self.writers[reg.index()];
                writers[..writers.partition_point(|writer| *writer < at)].last().copied().filter(|it| it.0 == at.0)
            };
            let in_predecessor = || match self.graph.predecessors(block) {
                [only] if block != 0 => last_before((*only, usize::MAX)),
                _ => None,
            };
            match last_before((block, index)).or_else(in_predecessor) {
                Some(at) => self.result(function, at, depth),
                None => self.constant(function, reg, None, depth),
            }
        })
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
