//! Integer operations and comparisons on forms.

use softwarp_ir::scalar;
use softwarp_ir::{Alu, IntOp, IntType, Op, Relation, Type};

use super::pattern::PatternId;
use super::{Affine, AffineForms, Held, on_rows};
use crate::lanes::Lanes;
use crate::registers::{Slot, positions};
use crate::step::{Context, Handler, Outcome, Step};
use crate::vector::handler;
use crate::vector::unit::SimdUnit;

const ZERO: Affine = Affine::uniform(0);

/// The shortcut of an operation that [`crate::program`] has found fit for one.
pub fn select<S: SimdUnit>(alu: Alu) -> Handler {
    let Alu::Compare { ty: Type::Int(ty), .. } = alu else { return formula(alu) };
    macro_rules! words {
        ($signed:literal) => {
            handler!(compare_words, |_simd, context, step| {
                let (([_], [a, b]), forms) = (step.operands(), &context.forms);
                compare(context, step, forms.extended(a, $signed).zip(forms.extended(b, $signed)), true)
            })
        };
    }
    match ty {
        IntType::S32 => words!(true),
        IntType::U32 => words!(false),
        _ => handler!(compare_pairs, |_simd, context, step| {
            let (([_], [a, a_high, b, b_high]), forms) = (step.operands(), &context.forms);
            compare(context, step, forms.pair(a, a_high).zip(forms.pair(b, b_high)), comparison(step).1.signed())
        }),
    }
}

fn formula(alu: Alu) -> Handler {
    macro_rules! formula {
        ($dests:literal, |$calculator:ident, $($source:ident),*| $body:expr) => {
            |context, step| {
                let (dests, [$($source),*]) = step.operands::<$dests, _>();
                calculate(context, step, &dests, #[inline(always)] |$calculator| $body)
            }
        };
    }
    let (op, ty) = match alu {
        Alu::Int(op, ty) => (op, ty),
        Alu::Copy => return formula!(1, |on, a| on.forms.word(a)),
        // From `S32` to 64 bits.
        _ => return formula!(2, |on, a| on.forms.extended(a, true)),
    };
    macro_rules! wide {
        ($signed:literal) => {
            match op {
                IntOp::MulWide => {
                    formula!(2, |on, a, b| on.product(
                        on.forms.extended(a, $signed)?,
                        on.forms.extended(b, $signed)?,
                        ZERO
                    ))
                }
                _ => formula!(2, |on, a, b, c, high| {
                    on.product(on.forms.extended(a, $signed)?, on.forms.extended(b, $signed)?, on.forms.pair(c, high)?)
                }),
            }
        };
    }
    match (op, ty.bits()) {
        (IntOp::Add, 32) => formula!(1, |on, a, b| on.sum(on.word(a)?, 1, on.word(b)?)),
        (IntOp::Sub, 32) => formula!(1, |on, a, b| on.sum(on.word(b)?, u64::MAX, on.word(a)?)),
        (IntOp::MulLow, 32) => formula!(1, |on, a, b| on.product(on.word(a)?, on.word(b)?, ZERO)),
        (IntOp::MadLow, 32) => formula!(1, |on, a, b, c| on.product(on.word(a)?, on.word(b)?, on.word(c)?)),
        (IntOp::Shl, 32) => formula!(1, |on, a, by| on.shift_left(on.word(a)?, by)),
        (IntOp::Shr, 32) if ty.signed() => formula!(1, |on, a, by| on.shift_right(on.forms.extended(a, true)?, by)),
        (IntOp::Shr, 32) => formula!(1, |on, a, by| on.shift_right(on.forms.extended(a, false)?, by)),
        (IntOp::And, 32) => formula!(1, |on, a, b| on.low_bits(on.forms.word(a)?, on.forms.uniform(b)?)),
        (IntOp::Or, 32) => formula!(1, |on, a, b| on.union(on.forms.extended(a, false)?, on.forms.extended(b, false)?)),
        (IntOp::MulWide | IntOp::MadWide, 32) if ty.signed() => wide!(true),
        (IntOp::MulWide | IntOp::MadWide, 32) => wide!(false),
        (IntOp::Add, 64) => formula!(2, |on, a, a1, b, b1| on.sum(on.forms.pair(a, a1)?, 1, on.forms.pair(b, b1)?)),
        (IntOp::Sub, 64) => {
            formula!(2, |on, a, a1, b, b1| on.sum(on.forms.pair(b, b1)?, u64::MAX, on.forms.pair(a, a1)?))
        }
        (IntOp::MulLow, 64) => {
            formula!(2, |on, a, a1, b, b1| on.product(on.forms.pair(a, a1)?, on.forms.pair(b, b1)?, ZERO))
        }
        (IntOp::Shl, 64) => formula!(2, |on, a, high, by| on.shift_left(on.forms.pair(a, high)?, by)),
        _ => |context, step| calculate(context, step, step.dests(), |on| on.uniform_result(step)),
    }
}

#[inline(always)]
fn calculate(
    context: &mut Context,
    step: &Step,
    dests: &[Slot],
    formula: impl FnOnce(&mut Calculator) -> Option<Affine>,
) -> Outcome {
    let shortcut = step.shortcut();
    if (shortcut.holds_for_all || (context.live ^ context.active.lanes).is_empty())
        && let Some(result) = formula(&mut Calculator { forms: context.forms, memo: shortcut.memo })
        && context.forms.set(dests, result).is_some()
    {
        return Ok(());
    }
    on_rows(context, step)?;
    dests.iter().for_each(|dest| context.forms.forms[dest.row()].held = Held::Rows);
    Ok(())
}

/// Its operations give `None` where the result has no form.
struct Calculator<'a> {
    forms: &'a mut AffineForms,
    memo: usize,
}

impl Calculator<'_> {
    /// With its sign extended, so that a negative factor is a small one. Only the result's low word counts.
    #[inline(always)]
    fn word(&self, slot: Slot) -> Option<Affine> {
        self.forms.word(slot).map(|value| Affine { base: value.base as i32 as u64, ..value })
    }

    /// `a * factor + b`.
    #[inline(always)]
    fn sum(&mut self, a: Affine, factor: u64, b: Affine) -> Option<Affine> {
        let varying = match (a.pattern, b.pattern) {
            (PatternId::FLAT, _) => Affine { base: 0, ..b },
            (_, PatternId::FLAT) if factor == 1 => Affine { base: 0, ..a },
            (a, b) => {
                let rule = |a: i64, b, factor| a.checked_mul(factor as i64)?.checked_add(b);
                self.forms.patterns.derive(self.memo, ([a, b], factor), rule)?
            }
        };
        Some(Affine { base: a.base.wrapping_mul(factor).wrapping_add(b.base).wrapping_add(varying.base), ..varying })
    }

    /// `a * b + c`.
    #[inline(always)]
    fn product(&mut self, a: Affine, b: Affine, c: Affine) -> Option<Affine> {
        let (value, factor) = uniform_last(a, b)?;
        self.sum(value, factor, c)
    }

    #[inline(always)]
    fn shift_left(&mut self, a: Affine, by: Slot) -> Option<Affine> {
        self.sum(a, 1u64.checked_shl(self.forms.uniform(by)?)?, ZERO)
    }

    #[inline(always)]
    fn shift_right(&mut self, a: Affine, by: Slot) -> Option<Affine> {
        let by = self.forms.uniform(by).filter(|by| *by < 32)?;
        let (lowest, highest) = (a.base as i64 >> by, (a.base as i64 + i64::from(a.highest)) >> by);
        // Machine code takes an index's sign this way, and that must not need a pattern for each base.
        if lowest == highest {
            return Some(Affine::uniform(lowest as u64));
        }
        let rule = |a, _, both: u64| Some((a + i64::from(both as u32)) >> (both >> 32));
        self.part(a, lowest as u64, u64::from(by) << 32 | a.base & scalar::low_bits(by), rule)
    }

    #[inline(always)]
    fn low_bits(&mut self, a: Affine, mask: u32) -> Option<Affine> {
        let kept = a.base & u64::from(mask);
        if a.is_uniform() {
            return Some(Affine::uniform(kept));
        }
        let rule = |a, _, both: u64| Some((a + i64::from(both as u32)) & (both >> 32) as i64);
        (mask.wrapping_add(1) & mask == 0).then(|| self.part(a, 0, u64::from(mask) << 32 | kept, rule))?
    }

    /// `base` plus what a rule makes of a pattern that is not flat.
    #[inline(always)]
    fn part(&mut self, a: Affine, base: u64, number: u64, rule: fn(i64, i64, u64) -> Option<i64>) -> Option<Affine> {
        let varying = self.forms.patterns.derive(self.memo, ([a.pattern; 2], number), rule)?;
        Some(Affine { base: base.wrapping_add(varying.base), ..varying })
    }

    /// Compilers write a sum this way where its terms share no bit.
    #[inline(always)]
    fn union(&self, a: Affine, b: Affine) -> Option<Affine> {
        let (value, bits) = uniform_last(a, b)?;
        let pattern = self.forms.pattern(value);
        let up_to_highest =
            u64::MAX.unbounded_shr((value.base ^ (value.base + u64::from(value.highest))).leading_zeros());
        let varying = up_to_highest & u64::MAX.unbounded_shl(pattern.bits.trailing_zeros());
        (bits & varying == 0).then_some(Affine { base: value.base | bits, ..value })
    }

    /// Any operation, where no source differs between lanes.
    fn uniform_result(&self, step: &Step) -> Option<Affine> {
        let (Op::Alu(alu), mut values) = (step.op, [0; 4]) else { step.misshapen() };
        for (slot, (operand, shift)) in step.sources().iter().zip(positions(step.sources())) {
            values[operand] |= u64::from(self.forms.uniform(*slot)?) << shift;
        }
        Some(Affine::uniform(scalar::evaluate(alu, values)[0]))
    }
}

#[inline(always)]
fn uniform_last(a: Affine, b: Affine) -> Option<(Affine, u64)> {
    match (a.pattern, b.pattern) {
        (_, PatternId::FLAT) => Some((a, b.base)),
        (PatternId::FLAT, _) => Some((b, a.base)),
        _ => None,
    }
}

#[inline(always)]
fn comparison(step: &Step) -> (Relation, IntType) {
    match step.op {
        Op::Alu(Alu::Compare { relation, ty: Type::Int(ty), .. }) => (relation, ty),
        _ => step.misshapen(),
    }
}

/// Decides for all lanes at once, if the ranges of the two values allow that.
#[inline(always)]
fn compare(context: &mut Context, step: &Step, values: Option<(Affine, Affine)>, signed: bool) -> Outcome {
    let Some((a, b)) = values else { return on_rows(context, step) };
    let range = |value: Affine| {
        let lowest = (value.base ^ u64::from(!signed) << 63) as i64;
        (lowest, lowest + i64::from(value.highest))
    };
    let ((a_low, a_high), (b_low, b_high), (relation, _)) = (range(a), range(b), comparison(step));
    let possible = match () {
        () if a_high < b_low => Relation::LT,
        () if a_low > b_high => Relation::GT,
        () => match (a_low < b_high, a_high > b_low) {
            (false, false) => Relation::EQ,
            (true, false) => Relation::LE,
            (false, true) => Relation::GE,
            (true, true) => Relation::ORDERED,
        },
    };
    match (relation.includes(possible), relation.inverse().includes(possible)) {
        (true, true) => return on_rows(context, step),
        (true, false) => context.registers.set_mask(step.slots[0], context.active.lanes, Lanes::ALL),
        (false, _) => context.registers.set_mask(step.slots[0], context.active.lanes, Lanes::NONE),
    }
    Ok(())
}
