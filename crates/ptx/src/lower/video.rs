//! The video instructions, in integers wide enough for every result.

use softwarp_ir::{IntOp, IntType, Relation, Source, Type};

use super::compare::ORDERED;
use super::function::Lowering;
use crate::error::{Result, malformed};
use crate::syntax::Ty::{self, *};
use crate::syntax::{Operand, OperandKind};
use softwarp_ir::build::{constant, high, imm, low, pair};

/// The position and the bits of a part of a word.
type Part = (u32, u32);

const WHOLE: Part = (0, 32);
const SECONDARY: [(&str, IntOp); 3] = [(".add", IntOp::Add), (".min", IntOp::Min), (".max", IntOp::Max)];

struct Selected<'a> {
    value: Source,
    selector: Option<&'a str>,
    at: usize,
}

/// The digits of `.b3210` or `.h10`, from the lowest part's, and the bits of a part.
fn digits(selector: &str) -> Option<(Vec<u32>, u32)> {
    let (kind, digits) = selector.split_at_checked(2)?;
    let bits = [(".b", 8), (".h", 16)].into_iter().find(|(name, _)| *name == kind)?.1;
    Some((digits.chars().rev().map(|digit| digit.to_digit(64 / bits)).collect::<Option<_>>()?, bits))
}

impl Selected<'_> {
    fn part(&self) -> Result<Part> {
        match self.selector.map(digits) {
            None => Ok(WHOLE),
            Some(Some((digits, bits))) if digits.len() == 1 && digits[0] * bits < 32 => Ok((digits[0] * bits, bits)),
            _ => malformed(self.at, "expected a byte or a half, such as `.b2` or `.h1`"),
        }
    }

    fn parts(&self, bits: u32, default: impl Iterator<Item = u32>) -> Result<Vec<u32>> {
        match self.selector.map(digits) {
            None => Ok(default.collect()),
            Some(Some((digits, own))) if own == bits => Ok(digits),
            _ => malformed(self.at, "these parts do not fit the instruction"),
        }
    }
}

impl<'a> Lowering<'a, '_> {
    fn selected(&mut self, operand: &'a Operand<'a>) -> Result<Selected<'a>> {
        let OperandKind::Symbol { name, component: selector @ Some(_), offset: 0 } = operand.kind else {
            return Ok(Selected { value: self.source(operand, B32)?, selector: None, at: operand.at });
        };
        match self.lookup(name, operand.at)? {
            super::scope::Symbol::Register(register) if register.ty.bits() == 32 && register.lanes == 1 => {
                Ok(Selected { value: register.value().into(), selector, at: operand.at })
            }
            _ => malformed(operand.at, "expected a register of 32 bits"),
        }
    }

    fn write_selected(&mut self, dest: &Selected, value: Source) -> Result<()> {
        let Some(reg) = dest.value.lo.reg() else { return malformed(dest.at, "expected a register to write") };
        self.code.assign(reg.into(), low(value));
        Ok(())
    }

    fn widened(&mut self, operand: &'a Operand<'a>, ty: Ty) -> Result<Source> {
        let selected = self.selected(operand)?;
        let (position, bits) = selected.part()?;
        let word = self.code.extract(selected.value, position, bits, ty.signed());
        Ok(self.code.convert(word, ty.ir(), Type::Int(IntType::S64)))
    }

    /// Takes the types of the result and of the two sources, and the relation of a `vset`.
    fn video_types(&mut self) -> Result<([Ty; 3], Option<Relation>)> {
        let compares = self.opcode.text.starts_with("vset");
        let result = if compares { U32 } else { self.ty(&[U32, S32])? };
        let types = [result, self.ty(&[U32, S32])?, self.ty(&[U32, S32])?];
        Ok((types, compares.then(|| self.must_choose(&ORDERED)).transpose()?))
    }

    fn video_operation(&mut self, ty: IntType, relation: Option<Relation>, [a, b]: [Source; 2]) -> Source {
        let (code, number) = (&mut self.code, |value| constant(value, ty.bits()));
        if let Some(relation) = relation {
            let holds = code.compare(relation, ty, a, b);
            return code.select(holds, number(1), number(0));
        }
        match self.opcode.text.trim_end_matches(['2', '4']) {
            "vadd" => code.int(IntOp::Add, ty, &[a, b]),
            "vsub" => code.int(IntOp::Sub, ty, &[a, b]),
            "vmin" => code.int(IntOp::Min, ty, &[a, b]),
            "vmax" => code.int(IntOp::Max, ty, &[a, b]),
            "vshl" => code.int(IntOp::Shl, ty, &[a, low(b)]),
            "vshr" => code.int(IntOp::Shr, ty, &[a, low(b)]),
            "vabsdiff" => {
                let difference = code.int(IntOp::Sub, ty, &[a, b]);
                code.int(IntOp::Abs, ty, &[difference])
            }
            _ => {
                // The average rounds away from zero.
                let sum = code.int(IntOp::Add, ty, &[a, b]);
                let (negative, more) = (code.compare(Relation::LT, ty, sum, number(0)), code.offset(sum, 1));
                let rounded = code.select(negative, sum, more);
                code.int(IntOp::Shr, ty, &[rounded, imm(1)])
            }
        }
    }

    fn clamp_wide(&mut self, value: Source, bits: u32, signed: bool) -> Source {
        let most = (1 << (bits - u32::from(signed))) - 1;
        let raised = self.code.int(IntOp::Max, IntType::S64, &[value, Source::imm64(if signed { !most } else { 0 })]);
        self.code.int(IntOp::Min, IntType::S64, &[raised, Source::imm64(most)])
    }

    pub fn video(&mut self) -> Result<()> {
        let ([result, a_type, b_type], relation) = self.video_types()?;
        let limits = [(".clamp", (IntOp::Min, 32)), (".wrap", (IntOp::And, 31))];
        let limit = self.opcode.text.starts_with("vsh").then(|| self.must_choose(&limits)).transpose()?;
        let (saturates, secondary) = (relation.is_none() && self.has(".sat"), self.choose(&SECONDARY));
        let ([dest, a, b], c) = self.operands_and_optional()?;
        let (dest, a, mut b) = (self.selected(dest)?, self.widened(a, a_type)?, self.widened(b, b_type)?);
        if let Some((op, most)) = limit {
            b = self.code.word(op, &[low(b), imm(most)]);
        }
        let (mut value, part @ (position, bits)) = (self.video_operation(IntType::S64, relation, [a, b]), dest.part()?);
        if self.opcode.text == "vshl" {
            // The result has 34 bits.
            value = pair(value, self.code.extract(high(value), 0, 2, true));
        }
        if saturates {
            value = self.clamp_wide(value, bits, result.signed());
        }
        value = match (secondary, c) {
            (None, None) if part == WHOLE => value,
            (Some(op), Some(c)) if part == WHOLE => {
                let c = self.widened(c, result)?;
                self.code.int(op, IntType::S64, &[value, c])
            }
            (None, Some(c)) if part != WHOLE => {
                let c = self.source(c, B32)?;
                self.code.word(IntOp::Insert, &[low(value), c, imm(position), imm(bits)])
            }
            _ => return malformed(dest.at, "a fourth operand goes with either a second operation or a part to write"),
        };
        self.write_selected(&dest, value)
    }

    pub fn video_multiply_add(&mut self) -> Result<()> {
        let ([_, a_type, b_type], _) = self.video_types()?;
        let (plus_one, saturates) = (self.has(".po"), self.has(".sat"));
        let shift = self.choose(&[(".shr7", 7), (".shr15", 15)]).unwrap_or(0);
        let [dest, rest @ ..] = self.operands::<4>()?;
        let [(a, minus_a), (b, minus_b), (c, minus_c)] = rest.each_ref().map(|operand| {
            if let OperandKind::Negated(inner) = &operand.kind { (&**inner, true) } else { (operand, false) }
        });
        let signed = a_type.signed() || b_type.signed() || minus_a != minus_b || minus_c;
        let (dest, factors) = (self.selected(dest)?, [self.widened(a, a_type)?, self.widened(b, b_type)?]);
        let mut terms =
            [self.code.int(IntOp::MulLow, IntType::S64, &factors), self.widened(c, if signed { S32 } else { U32 })?];
        let is_huge = self.code.compare(Relation::LT, IntType::S32, high(terms[0]), imm(0));
        if let Some(negated) = [minus_a != minus_b, minus_c].into_iter().position(|minus| minus) {
            terms[negated] = self.code.int(IntOp::Neg, IntType::S64, &[terms[negated]]);
        }
        let sum = self.code.int(IntOp::Add, IntType::S64, &terms);
        let sum = self.code.offset(sum, plus_one.into());
        let mut value = self.code.int(IntOp::Shr, if signed { IntType::S64 } else { IntType::U64 }, &[sum, imm(shift)]);
        if saturates {
            value = self.clamp_wide(value, 32, signed);
        }
        if saturates && !a_type.signed() && !b_type.signed() {
            // A product of two unsigned words can pass the largest signed pair.
            let bound = if minus_a != minus_b { 1 << 31 } else { u32::MAX >> u32::from(signed) };
            value = self.code.select(is_huge, imm(bound), low(value));
        }
        self.write_selected(&dest, value)
    }

    pub fn packed_video(&mut self, count: u32) -> Result<()> {
        let (([result, a_type, b_type], relation), bits) = (self.video_types()?, 32 / count);
        let adds = self.has(".add");
        let saturates = !adds && relation.is_none() && self.has(".sat");
        let [dest, a, b, c] = self.operands()?;
        let (dest, a, b, mut value) =
            (self.selected(dest)?, self.selected(a)?, self.selected(b)?, self.source(c, B32)?);
        let (written, chosen) =
            (dest.parts(bits, 0..count)?, [a.parts(bits, 0..count)?, b.parts(bits, count..2 * count)?]);
        if chosen.iter().any(|parts| parts.len() != count as usize) || written.iter().any(|part| *part >= count) {
            return malformed(dest.at, format!("a word has {count} parts here"));
        }
        for place in written {
            let sources = [(&chosen[0], a_type), (&chosen[1], b_type)].map(|(parts, ty)| {
                let part = parts[place as usize];
                self.code.extract(if part < count { a.value } else { b.value }, part % count * bits, bits, ty.signed())
            });
            let mut part = self.video_operation(IntType::S32, relation, sources);
            if saturates {
                part = self.code.saturate(part, bits, result.signed());
            }
            value = match adds {
                true => self.code.word(IntOp::Add, &[value, part]),
                false => self.code.word(IntOp::Insert, &[part, value, imm(place * bits), imm(bits)]),
            };
        }
        self.write_selected(&dest, value)
    }
}
