//! Integer arithmetic, comparisons, and logic on masks.

use softwarp_ir::IntOp::*;
use softwarp_ir::*;

use super::{Selector, recipes};
use crate::Class::{Fp16, Fp64, Integer, IntegerMultiply, Special, WideMultiply};
use crate::selection::Node;

pub fn low(value: Source) -> Source {
    value.lo.into()
}

pub fn high(value: Source) -> Source {
    value.hi.unwrap_or(Word::Imm(0)).into()
}

fn is_small_shift(amount: Source) -> bool {
    amount.constant().is_some_and(|by| by < 32)
}

/// The word that an instruction extends to 64 bits, or whose sign it gives for that.
pub fn sign_extended(inst: &Inst) -> Option<Reg> {
    let extends = match inst.op {
        Op::Alu(Alu::Int(Shr, IntType::S32)) => inst.sources[1].constant() == Some(31),
        Op::Alu(Alu::Convert(Conversion { from: Type::Int(IntType::S32), to: Type::Int(to), .. })) => to.bits() == 64,
        _ => false,
    };
    inst.sources.first()?.lo.reg().filter(|_| extends)
}

/// One CS2R clears two registers.
pub fn pair_zeros(nodes: &mut [Node]) {
    let clears = |node: &Node| {
        let is_zero = |inst: &Inst| {
            inst.op == Op::Alu(Alu::Copy) && inst.guard.is_none() && inst.sources[0].constant() == Some(0)
        };
        node.flexible && node.inst.as_ref().is_some_and(is_zero)
    };
    for series in nodes.chunk_by_mut(|a, b| clears(a) && clears(b)) {
        for pair in series.chunks_exact_mut(2) {
            let writes = pair[0].issue.take().map(|issue| issue.writes).unwrap_or_default();
            pair[1].issue.iter_mut().for_each(|issue| issue.writes.extend(writes.iter().copied()));
            pair[1].flexible = false;
        }
    }
}

impl Selector<'_> {
    /// Operands can be negated or inverted at no cost.
    pub(super) fn unnegated(&self, value: Source) -> Source {
        match self.definition(value) {
            Some((Alu::Mask(MaskOp::Not) | Alu::Int(Neg | Not, _), sources)) => sources[0],
            _ => value,
        }
    }

    pub(super) fn integer(&mut self, op: IntOp, ty: IntType, inst: &Inst) {
        let (dest, sources) = (inst.dests[0], &inst.sources[..]);
        let constant = sources.get(1).and_then(|source| source.constant());
        match op {
            Add | Sub => self.sum(dest, sources),
            And if self.keeps_loaded_bits(sources[0], constant) && self.alias(dest, &sources[..1]) => {}
            And | Or | Xor => self.logic(dest, sources),
            Shl | MulLow if constant.is_some_and(|factor| op == Shl || factor.is_power_of_two()) => {
                self.either(dest, sources)
            }
            MadLow if constant.is_some_and(u64::is_power_of_two) => self.either(dest, &[sources[0], sources[2]]),
            Neg => self.either(dest, sources),
            MulLow | MadLow | MulWide | MadWide | Dot4 { .. } | Dot2 { .. } => self.plain(IntegerMultiply, inst),
            MulHigh => self.plain(WideMultiply, inst),
            Div | Rem => self.divide(op, ty, inst),
            // The second of two narrow loads costs what the card's MOVM does.
            Insert if self.idioms.fragments.contains(&self.origin) && self.alias(dest, &sources[..2]) => {}
            Insert | Extract
                if sources[sources.len() - 2..]
                    .iter()
                    .all(|field| field.constant().is_some_and(|bits| bits % 8 == 0)) =>
            {
                self.op(Integer, dest, &sources[..sources.len() - 2]);
            }
            Insert | Extract if sources[sources.len() - 2..].iter().all(|field| field.constant().is_some()) => {
                let shifted = self.step(Integer, &sources[..1]);
                self.op(Integer, dest, &[&[shifted], &sources[1..sources.len() - 2]].concat());
            }
            Insert | Extract | AddSaturate | SubSaturate | FindNthSet => self.expand(recipes::BIT_FIELD, inst, sources),
            Min | Max => match self.absorbable(sources[0]).filter(|_| self.target.fuses_add_with_min_max()) {
                Some((Alu::Int(Add, _), parts)) => _ = self.op(Integer, dest, &[parts[0], parts[1], sources[1]]),
                _ => self.plain(Integer, inst),
            },
            LeadingZeros => self.expand(recipes::LEADING_ZEROS, inst, sources),
            PopCount | FindHighest { .. } | Reverse if !self.scalar => self.plain(Special, inst),
            _ => self.plain(Integer, inst),
        }
    }

    fn keeps_loaded_bits(&self, value: Source, mask: Option<u64>) -> bool {
        let loaded = value.lo.reg().and_then(|reg| self.values[reg.index()].loaded_as).filter(|ty| !ty.signed());
        loaded.zip(mask).is_some_and(|(ty, mask)| mask.trailing_ones() >= ty.bits())
    }

    /// IADD3, or LEA or IMAD if one term is a shift or a product.
    fn sum(&mut self, dest: Dest, terms: &[Source]) {
        let (a, b) = (self.unnegated(terms[0]), self.unnegated(terms[1]));
        for (term, other) in [(a, b), (b, a)] {
            let shared = self
                .definition(term)
                .filter(|_| self.scalar || term.lo.reg().is_some_and(|reg| self.code.widths[reg.index()] > 0));
            match (self.absorbable(term), shared) {
                (_, Some((Alu::Int(Shl, ty), parts))) if ty.bits() == 32 && is_small_shift(parts[1]) => {
                    self.either(dest, &[parts[0], other])
                }
                (Some((Alu::Int(Shr, _), parts)), _) if is_small_shift(parts[1]) => {
                    _ = self.op(Integer, dest, &[parts[0], other])
                }
                (_, Some((Alu::Int(MulLow, _), parts))) if self.is_near(term) => {
                    _ = self.op(IntegerMultiply, dest, &[parts[0], parts[1], other])
                }
                _ => continue,
            }
            return self.note_compound(dest);
        }
        for (term, other) in [(a, b), (b, a)] {
            if let Some((Alu::Int(Add | Sub, _), parts)) = self.absorbable(term) {
                self.op(Integer, dest, &[self.unnegated(parts[0]), self.unnegated(parts[1]), other]);
                return self.note_compound(dest);
            }
        }
        self.either(dest, &[a, b]);
    }

    /// LOP3.
    fn logic(&mut self, dest: Dest, terms: &[Source]) {
        let (a, b) = (self.unnegated(terms[0]), self.unnegated(terms[1]));
        for (term, other) in [(a, b), (b, a)] {
            if let Some((Alu::Int(And | Or | Xor, _), parts)) = self.absorbable(term) {
                let both_literal = other.constant().is_some() && parts[1].constant().is_some();
                let sources = [self.unnegated(parts[0]), self.unnegated(parts[1]), other];
                self.op(Integer, dest, &sources[..if both_literal { 2 } else { 3 }]);
                return self.note_compound(dest);
            }
        }
        self.op(Integer, dest, &[a, b]);
    }

    /// A comparison can fold in one logic operation on its result, and PLOP3 two.
    pub(super) fn mask_logic(&mut self, dest: Dest, masks: &[Source]) {
        let masks: Vec<Source> = masks.iter().map(|mask| self.unnegated(*mask)).collect();
        if let [a, b] = masks[..] {
            for (term, other) in [(b, a), (a, b)] {
                match self.absorbable(term) {
                    Some((Alu::Compare { ty, .. }, sources)) => self.compare(ty, dest, &sources, Some(other)),
                    Some((Alu::Mask(_), sources)) => _ = self.op(Integer, dest, &[&sources[..], &[other]].concat()),
                    _ => continue,
                }
                return self.note_compound(dest);
            }
        }
        self.op(Integer, dest, &masks);
    }

    /// The mask behind a comparison of a constant with a choice between two constants.
    pub(super) fn tested_mask(&self, compared: &[Source]) -> Option<Source> {
        let (Alu::Select, parts) = self.definition(compared[0])? else { return None };
        [compared[1], parts[0], parts[1]].iter().all(|value| value.constant().is_some()).then(|| parts[2])
    }

    pub(super) fn compare(&mut self, ty: Type, dest: Dest, sources: &[Source], with: Option<Source>) {
        let (a, b) = (sources[0], sources[1]);
        let (class, mut sources) = match (ty, self.absorbable(a)) {
            (Type::Float(FloatType::F32), _) => (Integer, vec![self.magnitude(a), self.magnitude(b)]),
            (Type::Float(ty), _) => {
                (if ty == FloatType::F64 { Fp64 } else { Fp16 }, vec![self.magnitude(a), self.magnitude(b)])
            }
            _ if ty.bits() == 64 => {
                let lower = self.code.new_value(0);
                self.op(Integer, lower, &[low(a), low(b)]);
                (Integer, vec![high(a), high(b), lower.into()])
            }
            (_, Some((Alu::Int(And | Or | Xor, _), parts))) if b.constant() == Some(0) && with.is_none() => {
                self.note_compound(dest);
                (Integer, parts.to_vec())
            }
            _ => (Integer, vec![a, b]),
        };
        sources.extend(with.filter(|mask| mask.constant().is_none()));
        self.op(class, dest, &sources);
    }

    /// An operation with a 64-bit source or result.
    pub(super) fn long_integer(&mut self, op: IntOp, ty: IntType, inst: &Inst) {
        let (dest, sources) = (inst.dests[0], &inst.sources[..]);
        let word = |index: usize| sources.get(index).copied().unwrap_or(Source::imm32(0));
        let (a, b) = (word(0), word(1));
        let Some(hi) = dest.hi else { return self.expand(recipes::LONG_BIT_COUNT, inst, &[low(a), high(a)]) };
        match op {
            MulWide | MadWide => self.plain(WideMultiply, inst),
            Add | Sub | Neg => self.long_sum(dest.lo, hi, a, b),
            Shl | Shr => self.long_shift(op, dest.lo, hi, a, b),
            MulLow if b.constant().is_some_and(u64::is_power_of_two) => {
                self.long_shift(Shl, dest.lo, hi, a, Source::imm32(1))
            }
            MulLow | MadLow => {
                let mut upper = self.code.new_value(1);
                self.op(WideMultiply, Dest::pair(dest.lo, upper), &[low(a), low(b), word(2)]);
                let crossed: Vec<_> = [[high(a), low(b)], [low(a), high(b)]]
                    .into_iter()
                    .filter(|factors| !factors.contains(&Source::imm32(0)))
                    .collect();
                for [x, y] in &crossed {
                    upper = self.step(IntegerMultiply, &[*x, *y, upper.into()]).lo.reg().unwrap_or(upper);
                }
                self.either(hi, &[upper.into()]);
            }
            And | Or | Xor | Not => {
                for (dest, half) in [(dest.lo, low as fn(Source) -> Source), (hi, high)] {
                    let untouched =
                        half(b).constant() == Some(if op == And { u32::MAX.into() } else { 0 }) && op != Not;
                    let cleared = op == And && [half(a), half(b)].contains(&Source::imm32(0));
                    if !(cleared && self.alias(dest.into(), &[]) || untouched && self.alias(dest.into(), &[half(a)])) {
                        self.op(Integer, dest, &[half(a), half(b)]);
                    }
                }
            }
            MulHigh => self.expand(recipes::LONG_HIGH_PRODUCT, inst, &[low(a), low(b), high(a), high(b)]),
            Div | Rem => self.divide(op, ty, inst),
            AddCarry | SubBorrow => {
                let carry = self.step(Integer, &[low(a), low(b), word(2)]);
                let issue = self.issue(Integer, &[high(a), high(b), carry]);
                self.push(issue, inst.writes());
            }
            _ => self.expand(recipes::LONG_CHOICE, inst, &[low(a), low(b), high(a), high(b)]),
        }
    }

    fn long_shift(&mut self, op: IntOp, lo: Reg, hi: Reg, value: Source, by: Source) {
        // The half that needs both words comes first, as the results may replace them.
        let (both, one, own) = if op == Shl { (hi, lo, low(value)) } else { (lo, hi, high(value)) };
        self.op(Integer, both, &[low(value), high(value), by]);
        self.op(Integer, one, &[own, by]).flexible = op == Shl && !self.scalar;
    }

    /// IMAD.WIDE, or a pair of LEA or of IADD3.
    fn long_sum(&mut self, lo: Reg, hi: Reg, a: Source, b: Source) {
        let (a, b, dest) = (self.unnegated(a), self.unnegated(b), Dest::pair(lo, hi));
        let (mut lows, mut highs, mut flexible) = (vec![low(a), low(b)], vec![high(a), high(b)], !self.scalar);
        for (term, other) in [(b, a), (a, b)] {
            (lows, highs) = match (self.absorbable(term), self.definition(term)) {
                // Where the index is at hand as a pair, `ptxas` shifts that.
                (_, Some((Alu::Int(MulWide, _), parts)))
                    if parts[1].constant().is_some_and(u64::is_power_of_two)
                        && parts[0].lo.reg().is_some_and(|index| self.values[index.index()].is_sign_extended) =>
                {
                    (vec![parts[0], low(other)], vec![parts[0], high(other)])
                }
                (_, Some((Alu::Int(MulWide, _), parts))) if other.constant().is_none() => {
                    self.op(WideMultiply, dest, &[parts[0], parts[1], other]);
                    return self.note_compound(dest);
                }
                (
                    _,
                    Some((Alu::Convert(Conversion { from: Type::Int(IntType::S32), to: Type::Int(_), .. }), parts)),
                ) => (vec![parts[0], low(other)], vec![parts[0], high(other)]),
                (Some((Alu::Int(Shl, _), parts)), _) if is_small_shift(parts[1]) => {
                    (vec![low(parts[0]), low(other)], vec![low(parts[0]), high(parts[0]), high(other)])
                }
                (Some((Alu::Int(Add, _), parts)), _) => {
                    (vec![low(parts[0]), low(parts[1]), low(other)], vec![high(parts[0]), high(parts[1]), high(other)])
                }
                _ => continue,
            };
            flexible = false;
            self.note_compound(dest);
            break;
        }
        let carry = self.code.new_value(0);
        self.op(Integer, Dest::pair(lo, carry), &lows);
        highs.push(carry.into());
        self.op(Integer, hi, &highs).flexible = flexible;
    }
}
