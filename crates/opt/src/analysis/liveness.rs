//! Which registers are live where.

use smallvec::SmallVec;
use softwarp_ir::{Function, Reg};

use super::Graph;
use super::dataflow::{self, Lattice};

/// The registers that some path reads before it writes them, at each block's start and end. The lists are sorted.
pub struct Liveness {
    pub live_in: Vec<Vec<Reg>>,
    pub live_out: Vec<Vec<Reg>>,
}

/// The reads and writes of any kind of code. They are recorded block after block, in the order of execution.
pub struct Mentions {
    /// For each block, the registers that it reads before it kills them, and those that it kills.
    exposed: Vec<RegSet>,
    killed: Vec<RegSet>,
    /// For each register, the last block that has mentioned it.
    seen_in: Vec<usize>,
}

impl Mentions {
    pub fn new(blocks: usize, registers: usize) -> Self {
        let empty = vec![RegSet::default(); blocks];
        Self { exposed: empty.clone(), killed: empty, seen_in: vec![usize::MAX; registers] }
    }

    pub fn read(&mut self, block: usize, reg: Reg) {
        if std::mem::replace(&mut self.seen_in[reg.index()], block) != block {
            self.exposed[block].insert(reg);
        }
    }

    /// A write after which no lane has the old value.
    pub fn kill(&mut self, block: usize, reg: Reg) {
        if std::mem::replace(&mut self.seen_in[reg.index()], block) != block {
            self.killed[block].insert(reg);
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

    pub fn solve(Mentions { exposed: mut live_in, killed, .. }: Mentions, graph: &Graph) -> Self {
        let empty = vec![RegSet::default(); live_in.len()];
        let live_out = dataflow::solve(empty, graph.postorder(graph.nodes()), Some, |block, live_out| {
            live_in[block].add(live_out[block].without(&killed[block]));
            graph.predecessors(block).iter().for_each(|before| live_out.join(*before, &live_in[block]));
        });
        let lists = |sets: Vec<RegSet>| sets.iter().map(RegSet::to_vec).collect();
        Self { live_in: lists(live_in), live_out: lists(live_out) }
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

/// A sparse bit set: its words that are not zero, sorted by their indices. Few of a function's registers are live at
/// once, so this stays linear in the function's size where a dense one would be quadratic.
#[derive(Clone, Default)]
struct RegSet(SmallVec<[(u32, u64); 2]>);

impl RegSet {
    fn position(&self, index: u32) -> Result<usize, usize> {
        self.0.binary_search_by_key(&index, |(index, _)| *index)
    }

    fn insert(&mut self, reg: Reg) {
        self.add([(reg.0 / u64::BITS, 1 << (reg.0 % u64::BITS))]);
    }

    /// Says whether any of the bits is new.
    fn add(&mut self, words: impl IntoIterator<Item = (u32, u64)>) -> bool {
        let mut grown = false;
        for (index, bits) in words.into_iter().filter(|(_, bits)| *bits != 0) {
            let at = self.position(index).unwrap_or_else(|at| (self.0.insert(at, (index, 0)), at).1);
            grown |= bits & !self.0[at].1 != 0;
            self.0[at].1 |= bits;
        }
        grown
    }

    fn without(&self, other: &Self) -> impl Iterator<Item = (u32, u64)> {
        self.0.iter().map(|&(index, bits)| (index, other.position(index).map_or(bits, |at| bits & !other.0[at].1)))
    }

    fn to_vec(&self) -> Vec<Reg> {
        let mut regs = Vec::with_capacity(self.0.iter().map(|(_, bits)| bits.count_ones() as usize).sum());
        for &(index, mut bits) in &self.0 {
            while bits != 0 {
                regs.push(Reg(index * u64::BITS + bits.trailing_zeros()));
                bits &= bits - 1;
            }
        }
        regs
    }
}

impl Lattice for RegSet {
    fn join(&mut self, other: &Self) -> bool {
        self.add(other.0.iter().copied())
    }
}
