//! Which registers are live where.

use softwarp_ir::{Function, Reg};

use super::Graph;
use super::dataflow::{self, Lattice};

/// The registers that some path reads before it writes them, at each block's start and end. The lists are sorted. Few
/// of a function's registers are live at once, so lists stay linear in its size where bit sets would be quadratic.
pub struct Liveness {
    pub live_in: Vec<Vec<Reg>>,
    pub live_out: Vec<Vec<Reg>>,
}

/// The reads and writes of any kind of code. They are recorded block after block, in the order of execution.
pub struct Mentions {
    /// For each block, the registers that it reads before it kills them, and those that it kills.
    exposed: Vec<Vec<Reg>>,
    killed: Vec<Vec<Reg>>,
    /// For each register, the last block that has mentioned it.
    seen_in: Vec<usize>,
    /// For each register, whether it is exposed in any block. No other can be live between blocks.
    is_exposed: Vec<bool>,
}

impl Mentions {
    pub fn new(blocks: usize, registers: usize) -> Self {
        let (exposed, killed) = (vec![Vec::new(); blocks], vec![Vec::new(); blocks]);
        Self { exposed, killed, seen_in: vec![usize::MAX; registers], is_exposed: vec![false; registers] }
    }

    pub fn read(&mut self, block: usize, reg: Reg) {
        if std::mem::replace(&mut self.seen_in[reg.index()], block) != block {
            self.exposed[block].push(reg);
            self.is_exposed[reg.index()] = true;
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

    pub fn solve(Mentions { exposed: mut live_in, mut killed, is_exposed, .. }: Mentions, graph: &Graph) -> Self {
        killed.iter_mut().for_each(|regs| regs.retain(|reg| is_exposed[reg.index()]));
        live_in.iter_mut().chain(&mut killed).for_each(|regs| regs.sort_unstable());
        let (empty, mut passing) = (vec![Vec::new(); live_in.len()], Vec::new());
        let live_out = dataflow::solve(empty, graph.postorder(graph.nodes()), Some, |block, live_out| {
            passing.clone_from(&live_out[block]);
            passing.retain(|reg| killed[block].binary_search(reg).is_err());
            live_in[block].join(&passing);
            graph.predecessors(block).iter().for_each(|before| live_out.join(*before, &live_in[block]));
        });
        Self { live_in, live_out }
    }

    /// For each register, whether it has one unguarded definition, which comes before every use, as in SSA form.
    /// Such a register can stand in for a copy of itself anywhere that the copy is used.
    pub fn single_definitions(&self, function: &Function) -> Vec<bool> {
        let mut definitions = vec![0u32; function.regs.len()];
        function.params.iter().for_each(|reg| definitions[reg.index()] += 1);
        for inst in function.insts() {
            inst.writes().for_each(|reg| definitions[reg.index()] += if inst.is_partial() { 2 } else { 1 });
        }
        for reg in self.live_in[0].iter().filter(|reg| !function.params.contains(reg)) {
            definitions[reg.index()] = 0;
        }
        definitions.into_iter().map(|count| count == 1).collect()
    }
}

/// The union of two sorted sets.
impl Lattice for Vec<Reg> {
    fn join(&mut self, other: &Self) -> bool {
        let (before, mut at) = (self.len(), 0);
        for &reg in other {
            at += self[at..before].iter().take_while(|own| **own < reg).count();
            if at == before || self[at] != reg {
                self.push(reg);
            }
        }
        let grown = self.len() > before;
        if grown {
            // The stable sort finds the two sorted halves, and merges them.
            self.sort();
        }
        grown
    }
}
