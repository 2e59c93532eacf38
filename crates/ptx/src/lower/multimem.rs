//! `multimem`: each instruction is a loop over the [copies](softwarp_ir::multicast) that its address stands for.

use softwarp_ir::multicast::{GRANULE, LAST, SCRAMBLE};
use softwarp_ir::{
    Access, Alu, AtomicOp, Clamp, Conversion, FloatMode, FloatOp, FloatType, IntOp, IntType, Op, Order, Relation,
    Scope, Source, Space, Type,
};

use super::function::Lowering;
use super::memory::SCOPES;
use super::operand::Fit;
use crate::error::Result;
use crate::syntax::Ty::{self, *};
use softwarp_ir::build::{Builder, high, imm, low, pair};

const SINGLE: Type = Type::Float(FloatType::F32);
const TYPES: [Ty; 12] = [B32, B64, U32, U64, S32, S64, F16, F16x2, Bf16, Bf16x2, F32, F64];
/// Each with its element, and the type of the registers that hold it.
const BYTE_TYPES: [(&str, (FloatType, Ty)); 6] = [
    (".e5m2", (FloatType::E5m2, B8)),
    (".e5m2x2", (FloatType::E5m2, B16)),
    (".e5m2x4", (FloatType::E5m2, B32)),
    (".e4m3", (FloatType::E4m3, B8)),
    (".e4m3x2", (FloatType::E4m3, B16)),
    (".e4m3x4", (FloatType::E4m3, B32)),
];

pub(super) struct Member {
    pub address: Source,
    is_first: Source,
}

impl Lowering<'_, '_> {
    pub fn multimem(&mut self) -> Result<()> {
        if self.has(".cp") {
            return self.copy();
        }
        let verb = self.must_choose(&[".ld_reduce", ".st", ".red"].map(|verb| (verb, verb)))?;
        let (space, lanes) = (self.space(), self.lanes());
        let (element, ty) = match self.choose(&BYTE_TYPES) {
            Some((element, ty)) => (Type::Float(element), ty),
            None => self.ty(&TYPES).map(|ty| (ty.half().unwrap_or(ty.ir()), ty))?,
        };
        let bytes = lanes * ty.bytes();
        let ordered = if verb == ".ld_reduce" { (".acquire", Order::Acquire) } else { (".release", Order::Release) };
        let order = self.choose(&[(".weak", Order::Weak), (".relaxed", Order::Relaxed), ordered]);
        let order = order.unwrap_or(if verb == ".red" { Order::Relaxed } else { Order::Weak });
        let scope = self.choose(&SCOPES).unwrap_or(if order == Order::Weak { Scope::default() } else { Scope::System });
        let access = Access { order, scope, ..Access::plain(Space::Global, bytes as u8) };
        let op = if verb == ".st" { None } else { self.reduction(ty) };
        let sums = self.choose(&[(".acc::f32", SINGLE), (".acc::f16", F16.ir())]).unwrap_or(element);
        let is_known = match op {
            Some(AtomicOp::Add(_) | AtomicOp::Min(_) | AtomicOp::Max(_)) => true,
            Some(AtomicOp::And | AtomicOp::Or | AtomicOp::Xor) => matches!(element, Type::Int(_)),
            _ => false,
        };
        self.allow(
            matches!(bytes, 4 | 8 | 16) && (is_known || verb == ".st") && (verb != ".red" || element.bits() > 8),
        )?;

        let [first, second] = self.operands()?;
        let (address, data) = if verb == ".ld_reduce" { (second, first) } else { (first, second) };
        let (address, elements) = (self.whole_address(address, space)?, self.vector(data, lanes)?);
        match op {
            None => {
                let words = self.gather(&elements, ty, Fit::OrWider)?;
                self.for_each_member(address, |code, member| {
                    code.effect(Op::Store(access), &[], &[&[member.address], &words[..]].concat());
                });
            }
            Some(op) if verb == ".red" => {
                let values: Vec<_> = elements.iter().map(|element| self.source(*element, ty)).collect::<Result<_>>()?;
                self.for_each_member(address, |code, member| {
                    for (offset, value) in (0..).step_by(ty.bytes() as usize).zip(values) {
                        let access = Access { offset, bytes: ty.bytes() as u8, ..access };
                        code.effect(Op::Atomic(access, op), &[], &[member.address, value]);
                    }
                });
            }
            Some(op) => {
                let words = self.load_and_reduce(address, access, op, element, sums);
                self.scatter(&elements, ty, Fit::OrWider, &words)?;
            }
        }
        Ok(())
    }

    /// Narrow floats are held as singles, and rounded to `sums` after each step.
    fn load_and_reduce(
        &mut self,
        address: Source,
        access: Access,
        op: AtomicOp,
        element: Type,
        sums: Type,
    ) -> Vec<Source> {
        let (bits, words) = (element.bits(), u32::from(access.bytes) / 4);
        let held = if bits < 32 { SINGLE } else { element };
        let totals = Vec::from_iter((0..32 * words / bits).map(|_| self.code.temp(held.bits())));
        totals
            .iter()
            .flat_map(|total| total.words())
            .for_each(|word| _ = self.code.compute_into(word.into(), Alu::Copy, &[imm(0)]));
        self.for_each_member(address, |code, member| {
            let loaded = code.effect_into_words(Op::Load { access, signed: false }, words, &[member.address]);
            for (position, &total) in (0..).step_by(bits as usize).zip(&totals) {
                let word = position as usize / 32;
                let value = if bits == 64 {
                    pair(loaded[word], loaded[word + 1])
                } else {
                    code.extract(loaded[word], position % 32, bits, false)
                };
                let value = converted(code, value, element, held);
                let combined = code.compute(combination(op, held), held.bits(), &[total.into(), value]);
                let rounded = converted(code, combined, held, sums);
                let rounded = converted(code, rounded, sums, held);
                let next = code.select(member.is_first, value, rounded);
                code.assign(total, next);
            }
        });
        let results =
            Vec::from_iter(totals.into_iter().map(|total| converted(&mut self.code, total.into(), held, element)));
        match bits {
            64 => vec![low(results[0]), high(results[0])],
            _ => results.chunks(32 / bits as usize).map(|parts| self.code.pack(parts, bits)).collect(),
        }
    }

    pub fn for_each_member(&mut self, address: Source, body: impl FnOnce(&mut Builder, Member)) {
        let cursor = self.code.temp(32);
        let offset = self.code.word(IntOp::And, &[low(address), imm(GRANULE as u32 - 1)]);
        let list = self.code.word(IntOp::Xor, &[low(address), offset]);
        self.code.compute_into(cursor, Alu::Copy, &[list]);
        self.repeat(|code| {
            let load = Op::Load { access: Access::plain(Space::Global, 8), signed: false };
            let entry = code.effect_into_words(load, 2, &[pair(cursor.into(), high(address))]);
            let start = code.word(IntOp::And, &[entry[0], imm(!(LAST as u32))]);
            let lower = code.word(IntOp::Or, &[start, offset]);
            let upper = code.word(IntOp::Xor, &[entry[1], imm((SCRAMBLE >> 32) as u32)]);
            let is_first = code.compare(Relation::EQ, IntType::U32, cursor.into(), list);
            body(code, Member { address: pair(lower, upper), is_first });
            code.compute_into(cursor, Alu::Int(IntOp::Add, IntType::U32), &[cursor.into(), imm(8)]);
            code.compare(Relation::EQ, IntType::U32, start, entry[0])
        });
    }
}

/// Floats of one byte saturate, as in `cvt`.
fn converted(code: &mut Builder, value: Source, from: Type, to: Type) -> Source {
    let mode =
        FloatMode { clamp: if to.bits() == 8 { Clamp::Finite } else { Clamp::default() }, ..FloatMode::default() };
    let conversion = Alu::Convert(Conversion { from, to, mode, whole: false });
    if from == to { value } else { code.compute(conversion, to.bits(), &[value]) }
}

fn combination(op: AtomicOp, ty: Type) -> Alu {
    let (float, keep_nan, xor_sign) = (|op, ty| Alu::Float(op, ty, FloatMode::default()), false, false);
    match (op, ty) {
        (AtomicOp::Min(_), Type::Float(ty)) => float(FloatOp::Min { keep_nan, xor_sign }, ty),
        (AtomicOp::Max(_), Type::Float(ty)) => float(FloatOp::Max { keep_nan, xor_sign }, ty),
        (_, Type::Float(ty)) => float(FloatOp::Add, ty),
        (AtomicOp::Min(_), Type::Int(ty)) => Alu::Int(IntOp::Min, ty),
        (AtomicOp::Max(_), Type::Int(ty)) => Alu::Int(IntOp::Max, ty),
        (AtomicOp::And, Type::Int(ty)) => Alu::Int(IntOp::And, ty),
        (AtomicOp::Or, Type::Int(ty)) => Alu::Int(IntOp::Or, ty),
        (AtomicOp::Xor, Type::Int(ty)) => Alu::Int(IntOp::Xor, ty),
        (_, Type::Int(ty)) => Alu::Int(IntOp::Add, ty),
    }
}
