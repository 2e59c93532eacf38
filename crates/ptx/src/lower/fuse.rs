//! Fuses multiplications with the additions that use them, by the rules that `ptxas` follows.
//!
//! `docs/differences.md` lists the rules. A fused multiplication is left for dead-code removal.

use rustc_hash::{FxHashMap, FxHashSet};
use softwarp_ir::{
    Alu, Clamp, Dest, FloatMode, FloatOp, FloatType, Function, Inst, Op, Origin, Reg, RegClass, Source, Terminator,
};
use softwarp_opt::analysis::{Graph, Liveness};

/// What the pass needs to know of the instructions as written.
#[derive(Default)]
pub(super) struct Hints {
    /// The `mul`, `add` and `sub` that name no rounding mode.
    pub contractible: FxHashSet<Origin>,
    /// Those that end a basic block of machine code, most because they become a branch or a call.
    pub splitting: FxHashSet<Origin>,
}

/// A block, and an instruction in it.
type Position = (usize, usize);

struct Product {
    at: Position,
    ty: FloatType,
    flush: bool,
    /// The number of the basic block of machine code that it would be in.
    machine_block: usize,
    /// The additions that could absorb it.
    uses: u32,
    /// Something needs its rounded value.
    needed: bool,
}

/// A product, perhaps negated.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Term {
    product: usize,
    negated: bool,
}

struct FusedSum {
    at: Position,
    terms: [Option<Term>; 2],
    /// The operand that is fused into it.
    absorbs: Option<usize>,
}

pub(super) fn multiply_adds(function: &mut Function, hints: &Hints) {
    let is_product = |inst: &Inst| matches!(inst.op, Op::Alu(Alu::Float(FloatOp::Mul, ..)));
    if !function.insts().any(|inst| is_product(inst) && hints.contractible.contains(&inst.origin)) {
        return;
    }
    let live = Liveness::of(function);
    let mut survey =
        Survey { hints, products: Vec::new(), sums: Vec::new(), held: FxHashMap::default(), machine_block: 0 };
    for chain in straight_chains(function) {
        for &block in &chain {
            (0..).zip(&function.blocks[block].insts).for_each(|(index, inst)| survey.visit((block, index), inst));
        }
        let last = chain[chain.len() - 1];
        let leaving = Vec::from_iter(survey.held.keys().copied().filter(|reg| live.live_out[last].contains(*reg)));
        let leaving = leaving.into_iter().chain(function.end_reads(&function.blocks[last]));
        leaving.for_each(|reg| survey.need(reg));
        survey.held = FxHashMap::default();
    }
    let Survey { mut products, mut sums, .. } = survey;
    choose(&mut products, &mut sums);
    rewrite(function, &products, &sums);
}

/// Sequences of blocks that are joined by jumps and have no other way in.
fn straight_chains(function: &Function) -> Vec<Vec<usize>> {
    let graph = Graph::of(function);
    let next = |&block: &usize| match function.blocks[block].end {
        Terminator::Jump(next) if graph.predecessors(next.index()).len() == 1 => Some(next.index()),
        _ => None,
    };
    let starts = graph.nodes().filter(|&block| graph.predecessors(block).first().and_then(next) != Some(block));
    starts.map(|start| std::iter::successors(Some(start), next).collect()).collect()
}

/// Follows each product to its uses.
struct Survey<'a> {
    hints: &'a Hints,
    products: Vec<Product>,
    sums: Vec<FusedSum>,
    /// The registers that now hold a product, and which word of it.
    held: FxHashMap<Reg, (Term, usize)>,
    machine_block: usize,
}

impl Survey<'_> {
    fn need(&mut self, reg: Reg) {
        if let Some((term, _)) = self.held.get(&reg) {
            self.products[term.product].needed = true;
        }
    }

    /// The product that a source holds whole, if it is of this type and within reach.
    fn term(&self, source: Source, ty: FloatType) -> Option<Term> {
        let &(term, _) = self.held.get(&source.lo.reg()?)?;
        let whole = (0..)
            .zip(source.words())
            .all(|(index, word)| word.reg().and_then(|reg| self.held.get(&reg)) == Some(&(term, index)));
        let product = &self.products[term.product];
        (whole && product.ty == ty && product.machine_block == self.machine_block).then_some(term)
    }

    fn visit(&mut self, at: Position, inst: &Inst) {
        let contractible = self.hints.contractible.contains(&inst.origin);
        let unguarded = inst.guard.is_none();
        // Sources that pass a product on or may absorb it, and what the result then holds.
        let (mut spared, mut result) = ([false; 2], None);
        match inst.op {
            Op::Alu(Alu::Copy) if unguarded => {
                result = inst.sources[0].lo.reg().and_then(|reg| self.held.get(&reg)).copied();
                spared[0] = true;
            }
            Op::Alu(Alu::Float(FloatOp::Neg, ty, mode)) if unguarded => {
                let term =
                    self.term(inst.sources[0], ty).filter(|term| !mode.flush || self.products[term.product].flush);
                result = term.map(|term| (Term { negated: !term.negated, ..term }, 0));
                spared[0] = term.is_some();
            }
            Op::Alu(Alu::Float(FloatOp::Mul, ty, FloatMode { flush, clamp: Clamp::None, .. }))
                if contractible && unguarded && inst.reads().next().is_some() =>
            {
                result = Some((Term { product: self.products.len(), negated: false }, 0));
                self.products.push(Product {
                    at,
                    ty,
                    flush,
                    machine_block: self.machine_block,
                    uses: 0,
                    needed: false,
                });
            }
            Op::Alu(Alu::Float(FloatOp::Add | FloatOp::Sub, ty, mode)) if contractible => {
                let flushes_alike = |term: &Term| self.products[term.product].flush == mode.flush;
                let terms = [0, 1].map(|index| self.term(inst.sources[index], ty).filter(flushes_alike));
                if terms[0].map(|term| term.product) != terms[1].map(|term| term.product) {
                    terms.iter().flatten().for_each(|term| self.products[term.product].uses += 1);
                    spared = terms.map(|term| term.is_some());
                    self.sums.push(FusedSum { at, terms, absorbs: None });
                }
            }
            _ => {}
        }

        let others = inst.sources.iter().enumerate().filter(|&(index, _)| spared.get(index) != Some(&true));
        others.flat_map(|(_, source)| source.words()).filter_map(|word| word.reg()).for_each(|reg| self.need(reg));
        for (index, reg) in inst.writes().enumerate() {
            if !unguarded {
                self.need(reg);
            }
            match result {
                Some((term, first)) => self.held.insert(reg, (term, first + index)),
                None => self.held.remove(&reg),
            };
        }
        self.machine_block += usize::from(self.hints.splitting.contains(&inst.origin));
    }
}

/// Products with one use go first. Then each sum in turn takes the product with fewer uses, and
/// the one that it passes over is needed as its addend.
fn choose(products: &mut [Product], sums: &mut [FusedSum]) {
    for most_uses in [1, u32::MAX] {
        for sum in sums.iter_mut().filter(|sum| sum.absorbs.is_none()) {
            let uses = |side: usize| {
                sum.terms[side]
                    .map(|term| &products[term.product])
                    .filter(|product| !product.needed)
                    .map(|product| (product.uses, side))
            };
            sum.absorbs =
                [0, 1].into_iter().filter_map(uses).min().filter(|&(uses, _)| uses <= most_uses).map(|(_, side)| side);
            if let Some(addend) = sum.absorbs.and_then(|side| sum.terms[1 - side]) {
                products[addend.product].needed = true;
            }
        }
    }
}

fn rewrite(function: &mut Function, products: &[Product], sums: &[FusedSum]) {
    let mut before: FxHashMap<Position, Vec<Inst>> = FxHashMap::default();
    let mut saved_factors: FxHashMap<usize, [Source; 2]> = FxHashMap::default();
    let temp_like = |function: &mut Function, value: Source| value.map(|_| function.new_reg(RegClass::Vector));
    for sum in sums {
        let Some((side, term)) = sum.absorbs.and_then(|side| Some((side, sum.terms[side]?))) else { continue };
        let product = &products[term.product];
        // The factors' registers may be written again before the sum.
        let [a, b] = *saved_factors.entry(term.product).or_insert_with(|| {
            let Inst { sources, origin, .. } = function.blocks[product.at.0].insts[product.at.1].clone();
            [sources[0], sources[1]].map(|factor| {
                let saved: Dest = temp_like(function, factor);
                let copy =
                    |(to, from): (Reg, _)| Inst::new(Op::Alu(Alu::Copy), &[to.into()], &[Source::one(from)], origin);
                before.entry(product.at).or_default().extend(saved.words().zip(factor.words()).map(copy));
                saved.into()
            })
        });
        let mut inst = function.blocks[sum.at.0].insts[sum.at.1].clone();
        let Op::Alu(Alu::Float(op, ty, mode)) = inst.op else { continue };
        let subtracted = |side| op == FloatOp::Sub && side == 1;
        let [a, c] = [(a, term.negated != subtracted(side)), (inst.sources[1 - side], subtracted(1 - side))].map(
            |(value, negate)| {
                if !negate {
                    return value;
                }
                let negated = temp_like(function, value);
                let op = Op::Alu(Alu::Float(FloatOp::Neg, ty, FloatMode::default()));
                before.entry(sum.at).or_default().push(Inst::new(op, &[negated], &[value], inst.origin));
                negated.into()
            },
        );
        (inst.op, inst.sources) = (Op::Alu(Alu::Float(FloatOp::Fma, ty, mode)), [a, b, c].into());
        function.blocks[sum.at.0].insts[sum.at.1] = inst;
    }
    for (number, block) in function.blocks.iter_mut().enumerate() {
        for (index, inst) in std::mem::take(&mut block.insts).into_iter().enumerate() {
            block.insts.extend(before.remove(&(number, index)).into_iter().flatten().chain([inst]));
        }
    }
}
