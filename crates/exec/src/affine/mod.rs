//! Affine values, which are computed once for a whole gang.
//!
//! An index, a pointer or a loop's counter is mostly one number plus a [`Pattern`] over the lanes that the launch
//! fixes. A register that may hold such a value has an *affine form* beside its rows. A step with a [`Shortcut`] works on forms
//! alone while it can, and the rows are written out only when something needs them.

mod arithmetic;
mod pattern;

use std::hash::{Hash, Hasher};

use fearless_simd::prelude::*;

pub use arithmetic::select;
pub use pattern::{GROUP, Pattern};

use crate::registers::{Rows, Slot};
use crate::step::{Context, Handler, Outcome, Step};
use crate::vector::unit::SimdUnit;
use crate::vector::{handler, rows};
use pattern::{PatternId, Patterns};

/// In each lane, `base` plus the pattern's word. It wraps as its register does.
#[derive(Clone, Copy)]
pub struct Affine {
    pub base: u64,
    pub pattern: PatternId,
    /// The pattern's highest word.
    pub highest: u32,
}

impl Affine {
    const fn uniform(base: u64) -> Self {
        Self { base, pattern: PatternId::FLAT, highest: 0 }
    }

    #[inline(always)]
    fn is_uniform(self) -> bool {
        self.highest == 0
    }
}

#[derive(Clone, Copy, Default, Hash)]
#[repr(align(16))]
struct AffineForm {
    base: u32,
    highest: u32,
    pattern: PatternId,
    held: Held,
}

impl AffineForm {
    #[inline(always)]
    fn new(Affine { base, pattern, highest }: Affine, held: Held) -> Self {
        Self { base: base as u32, highest, pattern, held }
    }
}

/// Where a register's value is.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
enum Held {
    #[default]
    Rows,
    Form,
    Both,
}

/// What a step needs to work on forms, and to do without them.
#[derive(Clone)]
pub struct Shortcut {
    /// Works on rows.
    pub general: Handler,
    /// Writes out what `general` reads or partly overwrites.
    pub write_out: Step,
    /// No inactive lane needs another value than the active ones' form gives it.
    pub holds_for_all: bool,
    /// Where the gang keeps the pattern that the step last derived, or the plan that it last used.
    pub memo: usize,
}

/// One gang's forms, by the number of each register's first row.
pub struct AffineForms {
    forms: Box<[AffineForm]>,
    patterns: Patterns,
}

/// Patterns never change, so their numbers stand for them.
impl Hash for AffineForms {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.forms.hash(state);
    }
}

impl AffineForms {
    /// For a gang with this many threads. Code with no shortcuts needs no storage.
    pub fn new(rows: usize, shortcuts: usize, threads: usize) -> Self {
        let forms = vec![AffineForm::default(); if shortcuts == 0 { 0 } else { rows }].into();
        Self { forms, patterns: Patterns::new(shortcuts, threads) }
    }

    /// Gives forms to constants and hoisted values.
    pub fn adopt(&mut self, registers: &Rows, slots: &[Slot]) {
        for &slot in slots {
            let first = registers.word(slot, 0);
            let found = match slot.is_uniform() {
                true => Some(Affine::uniform(0)),
                false => self.patterns.find(|lane| (registers.word(slot, lane).wrapping_sub(first) as i32).into()),
            };
            let value = found.map(|found| Affine { base: found.base.wrapping_add(first.into()), ..found });
            self.forms[slot.row()] = value.map_or_else(AffineForm::default, |value| AffineForm::new(value, Held::Both));
        }
    }

    #[inline(always)]
    pub fn pattern(&self, value: Affine) -> &Pattern {
        self.patterns.get(value.pattern)
    }

    #[inline(always)]
    pub fn word(&self, slot: Slot) -> Option<Affine> {
        let AffineForm { base, highest, pattern, held } = self.forms[slot.row()];
        (held != Held::Rows).then_some(Affine { base: base.into(), pattern, highest })
    }

    #[inline(always)]
    pub fn uniform(&self, slot: Slot) -> Option<u32> {
        self.word(slot).filter(|value| value.is_uniform()).map(|value| value.base as u32)
    }

    /// A word in 64 bits, unless it wraps between two lanes.
    #[inline(always)]
    fn extended(&self, slot: Slot, signed: bool) -> Option<Affine> {
        let (value, sign) = (self.word(slot)?, u32::from(signed) << 31);
        let rank = value.base as u32 ^ sign;
        rank.checked_add(value.highest)?;
        Some(Affine { base: u64::from(rank).wrapping_sub(sign.into()), ..value })
    }

    #[inline(always)]
    fn pair(&self, low: Slot, high: Slot) -> Option<Affine> {
        let value = self.extended(low, false)?;
        Some(Affine { base: u64::from(self.uniform(high)?) << 32 | value.base, ..value })
    }

    /// Sets a word, or a pair whose lanes share their high word.
    #[inline(always)]
    fn set(&mut self, slots: &[Slot], value: Affine) -> Option<()> {
        if let [_, high] = slots {
            (value.base as u32).checked_add(value.highest)?;
            self.forms[high.row()] = AffineForm::new(Affine::uniform(value.base >> 32), Held::Form);
        }
        self.forms[slots[0].row()] = AffineForm::new(value, Held::Form);
        Some(())
    }
}

/// The handler of a step that brings the rows of its slots up to date.
pub fn write_out<S: SimdUnit>() -> Handler {
    handler!(rows, |simd, context, step| {
        let (AffineForms { forms, patterns }, mut registers) = (&mut *context.forms, context.registers.rows());
        for slot in &step.slots {
            let form = &mut forms[slot.row()];
            if form.held == Held::Form {
                form.held = Held::Both;
                let base = crate::vector::U::splat(simd, form.base);
                for (chunk, distances) in patterns.get(form.pattern).rows.iter().enumerate() {
                    let [low, high] = rows::load(simd, distances);
                    rows::store(registers.get_mut(*slot, chunk), [low + base, high + base]);
                }
            }
        }
        Ok(())
    })
}

/// Does a step whose shortcut has failed.
#[inline(never)]
pub fn on_rows(context: &mut Context, step: &Step) -> Outcome {
    let Shortcut { general, write_out, .. } = step.shortcut();
    if write_out.slots.iter().any(|slot| context.forms.forms[slot.row()].held == Held::Form) {
        (write_out.handler)(context, write_out)?;
    }
    general(context, step)
}
