//! Which registers are live where.

use softwarp_ir::{Function, Reg};

use super::dataflow::{self, Recomputed};
use super::{Graph, RegSet};

/// The registers that some path reads before it writes them, at each block's start and end.
pub struct Liveness {
    pub live_in: Vec<RegSet>,
    pub live_out: Vec<RegSet>,
}

/// The reads and writes of any kind of code. They are recorded block after block, in the order of execution.
pub struct Mentions {
    /// For each block, the registers that it reads before it kills them, and those that it kills.
    exposed: Vec<Vec<Reg>>,
    killed: Vec<Vec<Reg>>,
    /// For each register, the last block that has mentioned it.
    seen_in: Vec<usize>,
}

impl Mentions {
    pub fn new(blocks: usize, registers: usize) -> Self {
        let empty = vec![Vec::new(); blocks];
        Self { exposed: empty.clone(), killed: empty, seen_in: vec![usize::MAX; registers] }
    }

    pub fn read(&mut self, block: usize, reg: Reg) {
        if std::mem::replace(&mut self.seen_in[reg.index()], block) != block {
            self.exposed[block].push(reg);
        }
    }

    /// A write after which no lane has the old value.
    pub fn kill(&mut self, block: usize, reg: Reg) {
        if std::mem::replace(&mut self.seen_in[reg.index()], block) != block {
            self.killed[block].push(reg);
        }
    }
}

impl Liveness {
    pub fn of(function: &Function) -> Self {
        let mut mentions = Mentions::new(function.blocks.len(), function.regs.len());
        for (index, block) in function.blocks.iter().enumerate() {
            for inst in &block.insts {
                inst.reads().for_each(|reg| mentions.read(index, reg));
                inst.kills().for_each(|reg| mentions.kill(index, reg));
            }
            function.end_reads(block).for_each(|reg| mentions.read(index, reg));
        }
        Self::solve(mentions, &Graph::of(function))
    }

    pub fn solve(Mentions { exposed, killed, seen_in }: Mentions, graph: &Graph) -> Self {
        let mut live_out = vec![RegSet::new(seen_in.len()); exposed.len()];
        let (empty, order) = (live_out.iter().cloned().map(Recomputed).collect(), graph.postorder(graph.nodes()));
        let successors = |block| graph.successors(block).iter().copied();
        let live_in = dataflow::solve(empty, order, successors, |block, live_in| {
            let after = successors(block).map(|next| live_in[next].0.clone());
            let mut live = after.reduce(|a, b| a.union(&b)).unwrap_or_else(|| live_out[block].clone());
            live_out[block] = live.clone();
            killed[block].iter().for_each(|reg| live.remove(*reg));
            live.extend(exposed[block].iter().copied());
            live_in.join(block, &Recomputed(live));
        });
        Self { live_in: live_in.into_iter().map(|live| live.0).collect(), live_out }
    }

    /// For each block's start and end: the registers that are live there, and nowhere earlier or nowhere later in the
    /// order of the blocks. That is all that live intervals need.
    pub fn interval_ends(&self) -> Vec<[Vec<Reg>; 2]> {
        let points = Vec::from_iter(self.live_in.iter().zip(&self.live_out).flat_map(|(start, end)| [start, end]));
        let mut ends = vec![[Vec::new(), Vec::new()]; self.live_in.len()];
        for is_backward in [false, true] {
            let mut seen = self.live_in[0].emptied();
            for at in (0..points.len()).map(|at| if is_backward { points.len() - 1 - at } else { at }) {
                ends[at / 2][at % 2].extend(points[at].without(&seen));
                seen = points[at].union(&seen);
            }
        }
        ends
    }

    /// For each register, whether it has one unguarded definition, which comes before every use, as in SSA form.
    /// Such a register can stand in for a copy of itself anywhere that the copy is used.
    pub fn single_definitions(&self, function: &Function) -> Vec<bool> {
        let mut definitions = vec![0u32; function.regs.len()];
        function.params.iter().for_each(|reg| definitions[reg.index()] += 1);
        for inst in function.insts() {
            inst.writes().for_each(|reg| definitions[reg.index()] += if inst.is_partial() { 2 } else { 1 });
        }
        for reg in self.live_in[0].to_vec().iter().filter(|reg| !function.params.contains(reg)) {
            definitions[reg.index()] = 0;
        }
        definitions.into_iter().map(|count| count == 1).collect()
    }
}
