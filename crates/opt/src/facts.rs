//! What is known about each register at a point, while a pass walks the blocks in order.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use softwarp_ir::flow::{Liveness, single_definitions};
use softwarp_ir::{Dest, Function, Inst, Op, Reg, Source, Word};

/// What a value can depend on within one launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Varies {
    pub by_block: bool,
    pub by_thread: bool,
}

impl Varies {
    /// Also stands for memory, time, and the path that a thread takes.
    pub const FREELY: Self = Self { by_block: true, by_thread: true };

    pub fn or(self, other: Self) -> Self {
        Self { by_block: self.by_block | other.by_block, by_thread: self.by_thread | other.by_thread }
    }
}

struct Definition {
    inst: Inst,
    time: usize,
}

#[derive(Clone, Default)]
struct Register {
    single: bool,
    hoisted: Option<Varies>,
    definition: Option<Rc<Definition>>,
    written_at: usize,
    /// Its upper half is zero.
    is_narrow: bool,
    /// The block whose walk set `definition`, plus one.
    defined_in: usize,
}

pub struct Facts {
    registers: Vec<Register>,
    /// For each block, the live registers that all paths bring from the same other block.
    inherited: Vec<Vec<(Reg, usize)>>,
    last_definitions: FxHashMap<(usize, Reg), Rc<Definition>>,
    block: usize,
    block_started: usize,
    time: usize,
}

impl Facts {
    pub fn new(function: &Function) -> Self {
        let live = Liveness::of(function);
        let single = single_definitions(function, &live);
        let inherited = unique_definitions(function, &live, &single);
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

    /// Records an instruction that has been passed.
    pub fn pass(&mut self, inst: &Inst) {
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

    /// Records a hoisted instruction, whose results are the newest registers.
    pub fn hoist(&mut self, inst: &Inst, varies: Varies) {
        self.registers.extend(inst.writes().map(|_| Register {
            single: true,
            hoisted: Some(varies),
            ..Register::default()
        }));
        self.pass(inst);
    }

    pub fn is_narrow(&self, word: Word) -> bool {
        word.reg().is_some_and(|reg| self.registers[reg.index()].is_narrow)
    }

    pub fn varies(&self, source: Source) -> Varies {
        let of = |reg: Reg| self.registers[reg.index()].hoisted.unwrap_or(Varies::FREELY);
        source.words().filter_map(Word::reg).map(of).fold(Varies::default(), Varies::or)
    }

    /// The pure instruction whose first result is exactly this value, if its sources still hold
    /// what they held then.
    pub fn definition(&self, source: Source) -> Option<&Inst> {
        let of = |word: Word| {
            let register = &self.registers[word.reg()?.index()];
            register.definition.as_ref().filter(|_| register.single || register.defined_in == self.block + 1)
        };
        let definition = of(source.lo)?;
        let whole = source.hi.is_none_or(|hi| of(hi).is_some_and(|other| Rc::ptr_eq(definition, other)));
        let intact = |reg: Reg| {
            let register = &self.registers[reg.index()];
            register.single || definition.time > self.block_started && register.written_at < definition.time
        };
        let first: Dest = *definition.inst.dests.first()?;
        (whole && Source::from(first) == source && definition.inst.reads().all(intact)).then_some(&definition.inst)
    }
}

/// Reaching definitions, for the registers that are written more than once.
fn unique_definitions(function: &Function, live: &Liveness, single: &[bool]) -> Vec<Vec<(Reg, usize)>> {
    const MANY: usize = usize::MAX;
    let mut reaching: Vec<FxHashMap<Reg, usize>> = vec![FxHashMap::default(); function.blocks.len()];
    reaching[0] = live.live_in[0].iter().map(|reg| (*reg, MANY)).collect();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (index, block) in function.blocks.iter().enumerate() {
            let mut leaving = reaching[index].clone();
            leaving.extend(
                block.insts.iter().flat_map(Inst::writes).filter(|reg| !single[reg.index()]).map(|reg| (reg, index)),
            );
            for next in block.end.successors().map(|next| next.index()) {
                for (reg, source) in live.live_in[next].iter().filter_map(|reg| Some((*reg, *leaving.get(reg)?))) {
                    let old = reaching[next].get(&reg).copied();
                    let new = if old.is_none_or(|old| old == source) { source } else { MANY };
                    reaching[next].insert(reg, new);
                    changed |= old != Some(new) && next <= index;
                }
            }
        }
    }
    reaching.into_iter().map(|map| map.into_iter().filter(|(_, source)| *source != MANY).collect()).collect()
}
