//! Reaching definitions: the instruction that gave each register its value, while a pass walks the blocks in order.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use softwarp_ir::{Dest, Function, Inst, Op, Reg, Source, Word};

use super::dataflow::{self, Recomputed};
use super::{Graph, Liveness, PersistentArray};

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
    inherited: Vec<Option<Reaching>>,
    last_definitions: FxHashMap<(usize, Reg), Rc<Definition>>,
    block: usize,
    block_started: usize,
    time: usize,
}

impl Definitions {
    pub fn new(function: &Function) -> Self {
        let single = Liveness::of(function).single_definitions(function);
        let inherited = unique_definitions(function, &single);
        let registers = single.into_iter().map(|single| Register { single, ..Register::default() }).collect();
        Self { registers, inherited, last_definitions: FxHashMap::default(), block: 0, block_started: 0, time: 0 }
    }

    pub fn enter(&mut self, block: usize) {
        (self.block, self.block_started) = (block, self.time);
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
            let (reg, register) = word.reg().map(|reg| (reg, &self.registers[reg.index()]))?;
            if register.single || register.defined_in == self.block + 1 {
                return register.definition.as_ref();
            }
            self.last_definitions.get(&(self.inherited[self.block].as_ref()?.get(reg.index())? as usize, reg))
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

/// For each register that has several definitions: the block from which all paths bring it, if there is one.
type Reaching = PersistentArray<Option<u32>>;

/// At the start of each block that the entry reaches.
fn unique_definitions(function: &Function, single: &[bool]) -> Vec<Option<Reaching>> {
    let (graph, mut entering) = (Graph::of(function), vec![None; function.blocks.len()]);
    let predecessors = |block| graph.predecessors(block).iter().copied();
    let unreached = vec![Recomputed(None::<Reaching>); entering.len()];
    dataflow::solve(unreached, graph.reverse_postorder(), predecessors, |block, leaving| {
        let arriving = predecessors(block).filter_map(|before| leaving[before].0.clone());
        let arriving = arriving.chain((block == 0).then(|| Reaching::new(single.len())));
        entering[block] = arriving.reduce(|a, b| a.merge(&b, |_, _| None));
        let mut reaching = entering[block].clone();
        for reg in function.blocks[block].insts.iter().flat_map(Inst::writes).filter(|reg| !single[reg.index()]) {
            reaching.iter_mut().for_each(|reaching| reaching.set(reg.index(), Some(block as u32)));
        }
        leaving.join(block, &Recomputed(reaching));
    });
    entering
}
