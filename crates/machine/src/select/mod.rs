//! Instruction selection: chooses the machine instructions for each IR instruction.
//!
//! An instruction is folded into a user by letting the user read its sources. Its own machine
//! instruction is removed at the end, if nothing reads the result any more.

mod control;
mod division;
mod float;
mod integer;
mod matrix;
mod memory;
mod operands;
mod operation;
mod recipes;
mod slow_paths;

pub use matrix::TILE_PRODUCTS;
use operands::Constants;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use softwarp_ir::*;
use softwarp_opt::analysis::{Cfg, Definitions, Idioms, Uniformity, use_counts};

use crate::selection::{Node, Selection};
use crate::target::Target;
use crate::{Class, Issue};

/// What selection knows of a register.
#[derive(Clone, Default)]
struct RegState {
    uses: u32,
    single: bool,
    written: bool,
    /// The last block seen to write it.
    block: usize,
    /// Its machine instruction has absorbed another, and has room for no more.
    compound: bool,
    /// A load has extended it from this type.
    loaded_as: Option<IntType>,
    /// An earlier instruction has needed its sign as a word.
    is_sign_extended: bool,
}

struct Selector<'a> {
    target: Target<'a>,
    function: &'a Function,
    idioms: &'a Idioms,
    cfg: &'a Cfg,
    uniformity: &'a Uniformity,
    definitions: Definitions,
    values: Vec<RegState>,
    constants: Constants,
    /// Values that no machine instruction computes, and those that stand for them.
    aliases: FxHashMap<Reg, SmallVec<[Reg; 2]>>,
    reciprocals: FxHashMap<(Source, IntType), (Reg, usize)>,
    /// The blocks that a reciprocal has been hoisted to.
    reciprocals_before: FxHashSet<usize>,
    /// The member mask of the last operation across lanes, and its block.
    gathered: Option<(Source, usize)>,
    undefined: FxHashSet<Reg>,
    /// The mask of the lanes that call a slow path.
    slow_lanes: Reg,
    /// The matrix registers that the next `stmatrix` stores.
    tiles: Vec<Source>,
    code: Selection,
    block: usize,
    /// Of the instruction at hand.
    origin: Origin,
    guard: Option<Reg>,
    /// It runs in the uniform datapath.
    scalar: bool,
}

pub fn instructions(
    target: Target,
    function: &Function,
    idioms: &Idioms,
    cfg: &Cfg,
    uniformity: &Uniformity,
    slow_lanes: Reg,
) -> Selection {
    let definitions = Definitions::new(function);
    let state = |(uses, reg)| RegState { uses, single: definitions.is_single(Reg(reg)), ..RegState::default() };
    let in_vector = |(class, reg): (&RegClass, u32)| {
        *class != RegClass::Mask && (!target.has_uniform_registers() || uniformity.varies(Reg(reg)).needs_vector_unit)
    };
    let widths = function.regs.iter().zip(0..).map(in_vector).map(u8::from).collect();
    let mut selector = Selector {
        target,
        function,
        idioms,
        cfg,
        uniformity,
        values: use_counts(function).into_iter().zip(0..).map(state).collect(),
        definitions,
        constants: Constants::default(),
        aliases: FxHashMap::default(),
        reciprocals: FxHashMap::default(),
        reciprocals_before: FxHashSet::default(),
        gathered: None,
        undefined: FxHashSet::default(),
        slow_lanes,
        tiles: Vec::new(),
        code: Selection { blocks: vec![Vec::new(); function.blocks.len()], widths },
        block: 0,
        origin: function.insts().map(|inst| inst.origin).min().unwrap_or(Origin(0)),
        guard: None,
        scalar: false,
    };
    selector.prologue();
    let mut ends = Vec::new();
    for (index, block) in function.blocks.iter().enumerate() {
        selector.block = index;
        selector.definitions.enter(index);
        selector.constants.forget_moves();
        block.insts.iter().for_each(|inst| selector.visit(inst));
        (selector.guard, selector.scalar) = (None, false);
        ends.push(selector.end(block));
    }
    selector.reconvergence();
    let mut code = selector.code;
    code.blocks.iter_mut().zip(ends).for_each(|(nodes, end)| nodes.extend(end));
    code.remove_unread();
    code.blocks.iter_mut().for_each(|nodes| integer::pair_zeros(nodes));
    code
}

/// A literal operand is part of the instruction's encoding.
fn variable_sources(sources: &[Source]) -> Vec<Source> {
    sources.iter().copied().filter(|source| source.constant().is_none()).collect()
}

impl Selector<'_> {
    fn visit(&mut self, inst: &Inst) {
        (self.origin, self.guard) = (inst.origin, inst.guard.and_then(|guard| self.standing_for(guard.mask).pop()));
        self.scalar = self.target.has_uniform_registers()
            && inst.writes().next().is_some_and(|reg| !self.uniformity.varies(reg).needs_vector_unit)
            && inst.writes().all(|reg| self.function.regs[reg.index()] != RegClass::Mask);
        inst.writes().for_each(|reg| self.values[reg.index()].compound = false);
        let first = self.code.blocks[self.block].len();
        self.select(inst);
        let nodes = &mut self.code.blocks[self.block];
        let own = &mut nodes[first..];
        if own.iter().all(|node| node.inst.is_none()) {
            let gives_result = |node: &&mut Node| node.writes().any(|reg| inst.writes().any(|own| own == reg));
            match own.iter_mut().rfind(gives_result) {
                Some(node) => node.inst = Some(inst.clone()),
                None => nodes.push(Node { inst: Some(inst.clone()), ..Node::default() }),
            }
        }
        for reg in inst.writes() {
            (self.values[reg.index()].written, self.values[reg.index()].block) = (true, self.block);
            self.constants.forget_move(reg);
        }
        if let Some(reg) = integer::sign_extended(inst) {
            self.values[reg.index()].is_sign_extended = true;
        }
        self.definitions.record(inst);
    }

    /// One machine instruction with the operands of the IR's.
    fn plain(&mut self, class: Class, inst: &Inst) {
        let issue = self.issue(class, &inst.sources);
        self.push(issue, inst.writes());
    }

    fn op(&mut self, class: Class, dest: impl Into<Dest>, sources: &[Source]) -> &mut Node {
        let issue = self.issue(class, sources);
        self.push(issue, dest.into().words())
    }

    /// An instruction that may go to either pipe for integers.
    fn either(&mut self, dest: impl Into<Dest>, sources: &[Source]) {
        let node = self.op(Class::Integer, dest, sources);
        node.flexible = node.class() == Some(Class::Integer);
    }

    /// An instruction whose result only timing sees.
    fn step(&mut self, class: Class, sources: &[Source]) -> Source {
        let dest = self.code.new_value(u8::from(!self.scalar));
        self.op(class, dest, sources);
        dest.into()
    }

    /// An instruction that is kept even if nothing reads its results.
    fn effect(&mut self, class: Class) -> &mut Node {
        let node = self.push(Issue::new(class, self.origin), []);
        node.has_effect = true;
        node
    }

    /// R2UR for each word that an instruction needs in a uniform register, and that is not in one.
    fn in_uniform_registers(&mut self, sources: &[Source]) -> Vec<Source> {
        let words = sources.iter().flat_map(|source| source.words());
        let moved = |word: Word| match word.reg() {
            Some(reg) if self.code.widths[reg.index()] == 0 => word.into(),
            _ => {
                let dest = self.code.new_value(0);
                self.op(Class::Uniform, dest, &[word.into()]);
                dest.into()
            }
        };
        words.map(moved).collect()
    }

    fn push(&mut self, mut issue: Issue, writes: impl IntoIterator<Item = Reg>) -> &mut Node {
        issue.writes.extend(writes);
        issue.guard = self.guard;
        let in_loop = self.cfg.loops.innermost(self.block).is_some();
        let has_value = |reg: &Reg| self.values.get(reg.index()).is_some_and(|value| value.written || in_loop);
        let existed = issue.writes.iter().filter(|reg| !self.undefined.remove(reg) && has_value(reg));
        issue.partial = existed.count() > 0 && self.guard.is_some();
        let nodes = &mut self.code.blocks[self.block];
        nodes.push(Node { issue: Some(issue), ..Node::default() });
        nodes.last_mut().expect("it has just been added")
    }

    /// The operation that gave a value, and its sources, if those are still as they were.
    fn definition(&self, value: Source) -> Option<(Alu, SmallVec<[Source; 3]>)> {
        let known = value.words().filter_map(Word::reg).all(|reg| reg.index() < self.values.len());
        match known.then(|| self.definitions.of(value))?? {
            Inst { op: Op::Alu(alu), sources, dests, .. } if dests.len() == 1 => Some((*alu, sources.clone())),
            _ => None,
        }
    }

    /// Likewise, if the instruction at hand is its only user, and could fold it in.
    fn absorbable(&self, value: Source) -> Option<(Alu, SmallVec<[Source; 3]>)> {
        let reg = value.lo.reg()?;
        let RegState { uses, block, compound, .. } = *self.values.get(reg.index())?;
        // What is in a uniform register is already as cheap as it can be.
        let same_registers =
            self.scalar || self.code.widths[reg.index()] > 0 || self.function.regs[reg.index()] == RegClass::Mask;
        (uses == 1 && block == self.block && !compound && same_registers).then(|| self.definition(value))?
    }

    /// Whether the block at hand has computed a value.
    fn is_near(&self, value: Source) -> bool {
        value.lo.reg().is_some_and(|reg| self.values[reg.index()].block == self.block)
    }

    fn note_compound(&mut self, dest: Dest) {
        self.values[dest.lo.index()].compound = true;
    }

    /// Lets the registers among `sources` stand for `dest`, if none of them ever changes.
    fn alias(&mut self, dest: Dest, sources: &[Source]) -> bool {
        let regs: SmallVec<[Reg; 2]> = sources.iter().flat_map(|source| source.words()).filter_map(Word::reg).collect();
        let lasting = regs
            .iter()
            .copied()
            .chain(dest.words())
            .all(|reg| self.values[reg.index()].single && !self.constants.holds(reg));
        if lasting {
            let regs: SmallVec<[Reg; 2]> = regs.iter().flat_map(|reg| self.standing_for(*reg)).collect();
            self.aliases.extend(dest.words().map(|reg| (reg, regs.clone())));
        }
        lasting
    }

    fn standing_for(&self, reg: Reg) -> SmallVec<[Reg; 2]> {
        self.aliases.get(&reg).cloned().unwrap_or_else(|| [reg][..].into())
    }
}
