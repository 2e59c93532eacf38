//! Comparison and selection.

use softwarp_ir::{Alu, Dest, MaskOp, Relation, Source};

use super::function::Lowering;
use crate::error::{Result, malformed};
use crate::syntax::Operand;
use crate::syntax::Ty::{self, *};
use softwarp_ir::build::{high, imm, low};

const SELECTABLE: [Ty; 11] = [B16, B32, B64, U16, U32, U64, S16, S32, S64, F32, F64];
const COMPARABLE: [Ty; 15] = [B16, B32, B64, U16, U32, U64, S16, S32, S64, F32, F64, F16, Bf16, F16x2, Bf16x2];

pub(super) const ORDERED: [(&str, Relation); 6] = [
    (".eq", Relation::EQ),
    (".ne", Relation::NE),
    (".lt", Relation::LT),
    (".le", Relation::LE),
    (".gt", Relation::GT),
    (".ge", Relation::GE),
];
const UNSIGNED: [(&str, Relation); 4] =
    [(".lo", Relation::LT), (".ls", Relation::LE), (".hi", Relation::GT), (".hs", Relation::GE)];
const UNORDERED: [(&str, Relation); 8] = [
    (".equ", Relation::EQ.or(Relation::UNORDERED)),
    (".neu", Relation::NE.or(Relation::UNORDERED)),
    (".ltu", Relation::LT.or(Relation::UNORDERED)),
    (".leu", Relation::LE.or(Relation::UNORDERED)),
    (".gtu", Relation::GT.or(Relation::UNORDERED)),
    (".geu", Relation::GE.or(Relation::UNORDERED)),
    (".num", Relation::ORDERED),
    (".nan", Relation::UNORDERED),
];

/// What `set` and `setp` share.
struct Comparison<'a> {
    dest: &'a Operand<'a>,
    /// One outcome, or for a packed pair the low half's and the high half's.
    outcomes: (Source, Option<Source>),
    combine: Option<(MaskOp, Source)>,
}

impl<'a> Lowering<'a, '_> {
    fn comparison(&mut self, ty: Ty, flush: bool) -> Result<Comparison<'a>> {
        let special = match ty {
            U16 | U32 | U64 => self.choose(&UNSIGNED),
            _ if ty.float().is_some() => self.choose(&UNORDERED),
            _ => None,
        };
        let ordered = if matches!(ty, B16 | B32 | B64) { &ORDERED[..2] } else { &ORDERED };
        let relation = special.map_or_else(|| self.must_choose(ordered), Ok)?;
        let combine = self.choose(&[(".and", MaskOp::And), (".or", MaskOp::Or), (".xor", MaskOp::Xor)]);
        let operands = self.counted_operands(if combine.is_some() { 4 } else { 3 })?;
        let (a, b) = (self.source(&operands[1], ty)?, self.source(&operands[2], ty)?);
        let combine = combine.map(|op| self.source(&operands[3], Pred).map(|mask| (op, mask))).transpose()?;

        let compare = Alu::Compare { relation, ty: ty.half().unwrap_or(ty.ir()), flush };
        let first = self.code.compute(compare, 1, &[a, b]);
        let second = ty.half().map(|_| {
            let upper = [a, b].map(|word| self.code.halves(word, 16)[1]);
            self.code.compute(compare, 1, &upper)
        });
        Ok(Comparison { dest: &operands[0], outcomes: (first, second), combine })
    }

    fn combined(&mut self, outcome: Source, combine: Option<(MaskOp, Source)>) -> Source {
        combine.map_or(outcome, |(op, other)| self.code.logic(op, &[outcome, other]))
    }

    pub fn set_predicate(&mut self) -> Result<()> {
        let ty = self.ty(&COMPARABLE)?;
        let flush = self.flushes(ty);
        let Comparison { dest, outcomes: (outcome, upper), combine } = self.comparison(ty, flush)?;
        let (first, second) = self.dest_and_predicate(dest, Pred)?;
        if upper.is_some() && second.is_none() {
            return malformed(dest.at, "a comparison of pairs writes two predicates, as in `p|q`");
        }
        let first_value = self.combined(outcome, combine);
        let second = second.map(|second| {
            let outcome = upper.unwrap_or_else(|| self.code.logic(MaskOp::Not, &[outcome]));
            (second, self.combined(outcome, combine))
        });
        std::iter::once((first, first_value)).chain(second).for_each(|(dest, value)| self.code.assign(dest, value));
        Ok(())
    }

    pub fn set(&mut self) -> Result<()> {
        let (result, ty) = (self.ty(&[U16, U32, S16, S32, F32, F16, Bf16, F16x2, Bf16x2])?, self.ty(&COMPARABLE)?);
        let packed = ty.half().is_some();
        self.allow(if packed { result == ty || matches!(result, U32 | S32) } else { result.half().is_none() })?;
        let flush = self.flushes(ty);
        let truth = match result {
            F32 => 1f32.to_bits(),
            F16 | F16x2 => 0x3c00,
            Bf16 | Bf16x2 => 0x3f80,
            _ => u32::MAX,
        };
        let Comparison { dest, outcomes: (outcome, upper), combine } = self.comparison(ty, flush)?;
        let dest = self.dest(dest, result)?;
        let mut parts = Vec::new();
        for outcome in std::iter::once(outcome).chain(upper) {
            let holds = self.combined(outcome, combine);
            parts.push(self.code.select(holds, imm(truth), imm(0)));
        }
        let value = self.code.pack(&parts, 16);
        self.code.assign(dest, value);
        Ok(())
    }

    fn put_selection(&mut self, dest: Dest, [yes, no, mask]: [Source; 3]) {
        for (word, part) in dest.words().zip([low, high]) {
            self.code.put(word.into(), Alu::Select, &[part(yes), part(no), mask]);
        }
    }

    pub fn select(&mut self) -> Result<()> {
        let ty = self.ty(&SELECTABLE)?;
        let (dest, sources) = self.typed_operands(ty, [ty, ty, Pred])?;
        self.put_selection(dest, sources);
        Ok(())
    }

    pub fn select_by_sign(&mut self) -> Result<()> {
        let (ty, tested) = (self.ty(&SELECTABLE)?, self.ty(&[S32, F32])?);
        let compare = Alu::Compare { relation: Relation::GE, ty: tested.ir(), flush: self.flushes(tested) };
        let (dest, [a, b, c]) = self.typed_operands(ty, [ty, ty, tested])?;
        let not_negative = self.code.compute(compare, 1, &[c, imm(0)]);
        self.put_selection(dest, [a, b, not_negative]);
        Ok(())
    }
}
