//! Reaching definitions: the instruction that gave each register its value, while a pass walks the blocks in order.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use softwarp_ir::{Dest, Function, Inst, Op, Reg, Source, Word};

use super::Liveness;
use super::dataflow::{self, Lattice};

struct Definition {
    inst: Inst,
    time: usize,
}

#[derive(Clone, Default)]
struct Register {
    single: bool,
    definition: Option<Rc<Definition>>,
    written_at: usize,
    is_narrow: bool,
    /// The block whose walk set `definition`, plus one.
    defined_in: usize,
}

pub struct Definitions {
    registers: Vec<Register>,
    /// For each block, the live registers that all paths bring from the same other block.
    inherited: Vec<Vec<(Reg, usize)>>,
    last_definitions: FxHashMap<(usize, Reg), Rc<Definition>>,
    block: usize,
    block_started: usize,
    time: usize,
}

impl Definitions {
    pub fn new(function: &Function) -> Self {
        let live = Liveness::of(function);
        let single = live.single_definitions(function);
        let inherited = unique_definitions(function, live, &single);
        let registers = single.into_iter().map(|single| Register { single, ..Register::default() }).collect();
        Self { registers, inherited, last_definitions: FxHashMap::default(), block: 0, block_started: 0, time: 0 }
    }

    pub fn enter(&mut self, block: usize) {
        (self.block, self.block_started) = (block, self.time);
        for &(reg, source) in &self.inherited[block] {
            let register = &mut self.registers[reg.index()];
            (register.definition, register.defined_in) =
                (self.last_definitions.get(&(source, reg)).cloned(), block + 1);
        }
    }

    /// Moves past an instruction.
    pub fn record(&mut self, inst: &Inst) {
        self.time += 1;
        let definition = (inst.guard.is_none() && inst.op.is_pure())
            .then(|| Rc::new(Definition { inst: inst.clone(), time: self.time }));
        for reg in inst.writes() {
            let register = &mut self.registers[reg.index()];
            (register.definition, register.written_at, register.defined_in) =
                (definition.clone(), self.time, self.block + 1);
            register.is_narrow =
                register.single && matches!(inst.op, Op::Load { access, signed: false } if access.bytes <= 2);
            match &definition {
                _ if register.single => {}
                Some(definition) => _ = self.last_definitions.insert((self.block, reg), definition.clone()),
                None => _ = self.last_definitions.remove(&(self.block, reg)),
            }
        }
    }

    /// Records an instruction that the pass has added, whose results are the newest registers.
    pub fn add(&mut self, inst: &Inst) {
        self.registers.extend(inst.writes().map(|_| Register { single: true, ..Register::default() }));
        self.record(inst);
    }

    /// See [`Liveness::single_definitions`].
    pub fn is_single(&self, reg: Reg) -> bool {
        self.registers[reg.index()].single
    }

    /// Whether the upper half of a word is known to be zero.
    pub fn is_narrow(&self, word: Word) -> bool {
        word.reg().is_some_and(|reg| self.registers[reg.index()].is_narrow)
    }

    /// The pure instruction whose first result is exactly this value, if its sources still hold
    /// what they held then.
    pub fn of(&self, source: Source) -> Option<&Inst> {
        let of_word = |word: Word| {
            let register = &self.registers[word.reg()?.index()];
            register.definition.as_ref().filter(|_| register.single || register.defined_in == self.block + 1)
        };
        let definition = of_word(source.lo)?;
        let whole = source.hi.is_none_or(|hi| of_word(hi).is_some_and(|other| Rc::ptr_eq(definition, other)));
        let intact = |reg: Reg| {
            let register = &self.registers[reg.index()];
            register.single || definition.time > self.block_started && register.written_at < definition.time
        };
        let first: Dest = *definition.inst.dests.first()?;
        (whole && Source::from(first) == source && definition.inst.reads().all(intact)).then_some(&definition.inst)
    }
}

/// For each register, how many operands read it.
pub fn use_counts(function: &Function) -> Vec<u32> {
    let mut uses = vec![0; function.regs.len()];
    let ends = function.blocks.iter().flat_map(|block| function.end_reads(block));
    function.insts().flat_map(Inst::reads).chain(ends).for_each(|reg| uses[reg.index()] += 1);
    uses
}

/// Where the definitions that reach a point are.
#[derive(Clone, Copy, PartialEq)]
enum Reaching {
    Nothing,
    Block(usize),
    Several,
}

/// For each of the registers that are followed into a block.
impl Lattice for Vec<Reaching> {
    fn join(&mut self, other: &Self) -> bool {
        let mut changed = false;
        for (own, &other) in self.iter_mut().zip(other).filter(|(_, other)| **other != Reaching::Nothing) {
            let joined = if *own == Reaching::Nothing || *own == other { other } else { Reaching::Several };
            changed |= dataflow::raise(own, joined);
        }
        changed
    }
}

/// For each block, the live registers that have several definitions, of which only one block's reach it.
fn unique_definitions(function: &Function, live: Liveness, single: &[bool]) -> Vec<Vec<(Reg, usize)>> {
    let mut followed = live.live_in;
    followed.iter_mut().for_each(|regs| regs.retain(|reg| !single[reg.index()]));
    let mut initial: Vec<_> = followed.iter().map(|regs| vec![Reaching::Nothing; regs.len()]).collect();
    initial[0].fill(Reaching::Several);
    // By register. Whatever is live after the block at hand has been set for it.
    let mut leaving = vec![Reaching::Nothing; single.len()];
    let entering = dataflow::solve(initial, 0..followed.len(), Some, |index, entering| {
        let block = &function.blocks[index];
        followed[index].iter().zip(&entering[index]).for_each(|(reg, reaching)| leaving[reg.index()] = *reaching);
        block.insts.iter().flat_map(Inst::writes).for_each(|reg| leaving[reg.index()] = Reaching::Block(index));
        for next in block.end.successors().map(|next| next.index()) {
            entering.join(next, &followed[next].iter().map(|reg| leaving[reg.index()]).collect());
        }
    });
    let unique = |(reg, reaching)| if let Reaching::Block(block) = reaching { Some((reg, block)) } else { None };
    let of_block = |(regs, reaching)| std::iter::zip(regs, reaching).filter_map(unique).collect();
    followed.into_iter().zip(entering).map(of_block).collect()
}
