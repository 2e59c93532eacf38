//! Chooses the machine instructions for each IR instruction.
//!
//! To fold an instruction into a user is only to let the user read its sources. Its own machine
//! instruction goes when nothing reads that any more.

mod control;
mod float;
mod integer;
mod matrix;
mod memory;
mod operands;
mod recipes;

use operands::Constants;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use softwarp_ir::*;
use softwarp_opt::Facts;

use crate::analysis::{Shape, Spread, Uniformity, singles, use_counts};
use crate::code::{Code, Node};
use crate::marks::{Notes, TALLY, UNDEFINED};
use crate::target::Target;
use crate::{Class, Issue};

/// What selection has learnt of a register.
#[derive(Clone, Default)]
struct Value {
    uses: u32,
    single: bool,
    written: bool,
    /// The last block seen to write it.
    block: usize,
    /// Its machine instruction has absorbed another, and has room for no more.
    compound: bool,
    /// A load has extended it from this type.
    loaded_as: Option<IntType>,
}

struct Selector<'a> {
    target: Target<'a>,
    function: &'a Function,
    notes: &'a Notes,
    shape: &'a Shape,
    uniformity: &'a Uniformity,
    facts: Facts,
    values: Vec<Value>,
    constants: Constants,
    /// Values that no machine instruction computes, and those that stand for them.
    aliases: FxHashMap<Reg, SmallVec<[Reg; 2]>>,
    reciprocals: FxHashMap<(Source, IntType), (Reg, usize)>,
    /// The blocks that a reciprocal has been hoisted to.
    reciprocals_before: FxHashSet<usize>,
    /// The lanes that were last brought together, and in which block.
    gathered: Option<(Source, usize)>,
    undefined: FxHashSet<Reg>,
    /// What the next store of lines has been regrouped from.
    tiles: Vec<Source>,
    code: Code,
    block: usize,
    /// Of the instruction at hand.
    origin: Origin,
    guard: Option<Reg>,
    scalar: bool,
}

pub fn instructions(
    target: Target,
    function: &Function,
    notes: &Notes,
    shape: &Shape,
    uniformity: &Uniformity,
) -> Code {
    let value = |(uses, single)| Value { uses, single, ..Value::default() };
    let in_vector = |(class, reg): (&RegClass, u32)| {
        *class != RegClass::Mask && !(target.has_uniform_registers() && uniformity.spread(Reg(reg)) == Spread::Scalar)
    };
    let widths = function.regs.iter().zip(0..).map(in_vector).map(u8::from).collect();
    let mut selector = Selector {
        target,
        function,
        notes,
        shape,
        uniformity,
        facts: Facts::new(function),
        values: use_counts(function).into_iter().zip(singles(function)).map(value).collect(),
        constants: Constants::default(),
        aliases: FxHashMap::default(),
        reciprocals: FxHashMap::default(),
        reciprocals_before: FxHashSet::default(),
        gathered: None,
        undefined: FxHashSet::default(),
        tiles: Vec::new(),
        code: Code { blocks: vec![Vec::new(); function.blocks.len()], widths },
        block: 0,
        origin: function.insts().map(|inst| inst.origin).min().unwrap_or(Origin(0)),
        guard: None,
        scalar: false,
    };
    selector.prologue();
    let mut ends = Vec::new();
    for (index, block) in function.blocks.iter().enumerate() {
        selector.block = index;
        selector.facts.enter(index);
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

impl Selector<'_> {
    fn visit(&mut self, inst: &Inst) {
        (self.origin, self.guard) = (inst.origin, inst.guard.map(|guard| guard.mask));
        self.scalar = self.target.has_uniform_registers()
            && inst.writes().next().is_some_and(|reg| self.uniformity.spread(reg) == Spread::Scalar)
            && inst.writes().all(|reg| self.function.regs[reg.index()] != RegClass::Mask);
        inst.writes().for_each(|reg| self.values[reg.index()].compound = false);
        let first = self.code.blocks[self.block].len();
        match inst.op {
            TALLY => {}
            UNDEFINED => self.undefined.extend(inst.writes()),
            Op::Alu(Alu::Compare { .. }) if self.notes.is_lane_arithmetic(inst) => {}
            Op::Alu(alu) => self.alu(alu, inst),
            Op::Load { .. } | Op::Store(_) | Op::Atomic(..) => self.access(inst),
            _ => self.other(inst),
        }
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
        }
        self.facts.pass(inst);
    }

    fn alu(&mut self, alu: Alu, inst: &Inst) {
        let (dest, sources) = (inst.dests[0], &inst.sources[..]);
        match alu {
            Alu::Copy if self.function.regs[dest.lo.index()] == RegClass::Mask => self.plain(Class::Integer, inst),
            Alu::Copy => self.copy(dest.lo, sources[0]),
            Alu::Select => _ = self.op(Class::Integer, dest, &[sources[0], sources[1], self.unnegated(sources[2])]),
            Alu::Mask(_) => self.mask_logic(dest, sources),
            Alu::Int(op, ty) if dest.hi.is_some() || ty.bits() == 64 => self.long_integer(op, ty, inst),
            Alu::Int(op, ty) => self.integer(op, ty, inst),
            Alu::Compare { ty, .. } => self.compare(ty, dest, sources, None),
            Alu::Float(op, ty, mode) => self.float(op, ty, mode, inst),
            Alu::Classify(..) | Alu::Math(..) => self.plain(Class::Integer, inst),
            Alu::Convert(conversion) => self.convert(conversion, inst),
        }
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

    /// An instruction that stays whatever becomes of its results.
    fn effect(&mut self, class: Class) -> &mut Node {
        let node = self.push(Issue::new(class, self.origin), []);
        node.kept = true;
        node
    }

    fn push(&mut self, mut issue: Issue, writes: impl IntoIterator<Item = Reg>) -> &mut Node {
        issue.writes.extend(writes);
        issue.guard = self.guard;
        let in_loop = self.shape.head[self.block].is_some();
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
        match known.then(|| self.facts.definition(value))?? {
            Inst { op: Op::Alu(alu), sources, dests, .. } if dests.len() == 1 => Some((*alu, sources.clone())),
            _ => None,
        }
    }

    /// Likewise, if the instruction at hand is its only user, and could take it in.
    fn absorbable(&self, value: Source) -> Option<(Alu, SmallVec<[Source; 3]>)> {
        let reg = value.lo.reg()?;
        let Value { uses, block, compound, .. } = *self.values.get(reg.index())?;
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
