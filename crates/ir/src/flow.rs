//! Which registers are live where.

use crate::{Function, Reg};

/// A sorted set. Few of a function's registers are live at once, so sparse sets stay linear in
/// its size where bit sets would be quadratic.
pub type RegList = Vec<Reg>;

/// The registers that some path reads before it writes them, at each block's start and end.
pub struct Liveness {
    pub live_in: Vec<RegList>,
    pub live_out: Vec<RegList>,
}

impl Function {
    pub fn predecessors(&self) -> Vec<Vec<usize>> {
        let mut predecessors = vec![Vec::new(); self.blocks.len()];
        for (index, block) in self.blocks.iter().enumerate() {
            block.end.successors().for_each(|next| predecessors[next.index()].push(index));
        }
        predecessors
    }
}

/// What a walk through the blocks, in order, has seen of each register.
pub struct Mentions {
    exposed_in: Vec<Vec<usize>>,
    killed_in: Vec<Vec<usize>>,
}

impl Mentions {
    pub fn new(registers: usize) -> Self {
        Self { exposed_in: vec![Vec::new(); registers], killed_in: vec![Vec::new(); registers] }
    }

    pub fn read(&mut self, block: usize, reg: Reg) {
        if self.killed_in[reg.index()].last() != Some(&block) {
            self.exposed_in[reg.index()].push(block);
        }
    }

    pub fn kill(&mut self, block: usize, reg: Reg) {
        self.killed_in[reg.index()].push(block);
    }
}

impl Liveness {
    pub fn of(function: &Function) -> Self {
        let mut mentions = Mentions::new(function.regs.len());
        for (index, block) in function.blocks.iter().enumerate() {
            for inst in &block.insts {
                inst.reads().for_each(|reg| mentions.read(index, reg));
                inst.kills().for_each(|reg| mentions.kill(index, reg));
            }
            function.end_reads(block).for_each(|reg| mentions.read(index, reg));
        }
        Self::solve(mentions, &function.predecessors())
    }

    pub fn solve(Mentions { exposed_in, killed_in }: Mentions, predecessors: &[Vec<usize>]) -> Self {
        let empty = vec![RegList::new(); predecessors.len()];
        let mut live = Self { live_in: empty.clone(), live_out: empty };
        let add = |list: &mut RegList, reg| list.last() != Some(&reg) && (list.push(reg), true).1;
        for (index, mut pending) in exposed_in.into_iter().enumerate() {
            let reg = Reg(index as u32);
            while let Some(block) = pending.pop() {
                if !add(&mut live.live_in[block], reg) {
                    continue;
                }
                for &before in &predecessors[block] {
                    if add(&mut live.live_out[before], reg) && killed_in[index].binary_search(&before).is_err() {
                        pending.push(before);
                    }
                }
            }
        }
        live
    }
}

/// For each register, whether it has one unguarded definition, which comes before every use.
/// Such a register can stand in for a copy of itself anywhere that the copy is used.
pub fn single_definitions(function: &Function, live: &Liveness) -> Vec<bool> {
    let mut definitions = vec![0u32; function.regs.len()];
    function.params.iter().for_each(|reg| definitions[reg.index()] += 1);
    for inst in function.insts() {
        inst.writes().for_each(|reg| definitions[reg.index()] += if inst.is_partial() { 2 } else { 1 });
    }
    for reg in live.live_in[0].iter().filter(|reg| !function.params.contains(reg)) {
        definitions[reg.index()] = 0;
    }
    definitions.into_iter().map(|count| count == 1).collect()
}
