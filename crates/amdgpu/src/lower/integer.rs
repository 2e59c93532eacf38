//! Vector arithmetic on integers and bits. Narrow sources come extended to words.

use softwarp_ir::{FloatType, IntOp, IntType, Relation, Source, Special, Type as IrType};

use super::emit::{SINGLE, bits_of, imm};
use super::function::Lowering;
use super::operands::{half, int_type, is_signed, narrow_bits};
use super::scalar::parts;
use super::vector::Values;
use super::{Attempt, UNSUPPORTED};
use crate::isa::{Logic, Type, VectorOp};

/// `b` where `a` has ones, else `c`.
const CHOOSE: IntOp = IntOp::Logic3(0xca);

impl Lowering<'_> {
    /// The amount is taken modulo `width`.
    pub fn shift(&mut self, op: IntOp, ty: IntType, value: Source, amount: Source, width: u32) -> Source {
        let amount = self.word(IntOp::And, amount.lo.into(), width - 1);
        self.int(op, ty, &[value, amount])
    }

    pub fn bit_mask(&mut self, ty: IntType, length: Source, position: Source) -> Source {
        let ones = if ty.bits() == 64 { Source::imm64(u64::MAX) } else { imm(u32::MAX) };
        let above = self.shift(IntOp::Shl, ty, ones, length, ty.bits());
        let field = self.not(above);
        self.shift(IntOp::Shl, ty, field, position, ty.bits())
    }

    pub fn find_lowest(&mut self, value: Source) -> Source {
        let reversed = self.int(IntOp::Reverse, bits_of(value), &[value]);
        self.int(IntOp::FindHighest { as_shift: true }, bits_of(value), &[reversed])
    }

    pub fn logic_of(&mut self, logic: Logic, a: Source, b: Source) -> Source {
        let (op, inverts) = parts(logic);
        let [a, b] =
            [(a, inverts[0]), (b, inverts[1])].map(|(value, inverts)| if inverts { self.not(value) } else { value });
        let value = self.bits(op, a, b);
        if inverts[2] { self.not(value) } else { value }
    }

    /// `(a first b) second c`.
    fn chain(&mut self, [first, second]: [IntOp; 2], ty: IntType, [a, b, c]: Values) -> Source {
        let mut apply =
            |op, a, b| if op == IntOp::Shl { self.shift(op, ty, a, b, 32) } else { self.int(op, ty, &[a, b]) };
        let partial = apply(first, a, b);
        apply(second, partial, c)
    }

    pub fn integer_arithmetic(&mut self, op: VectorOp, result: Type, from: Type, values: Values) -> Attempt<Source> {
        use VectorOp::*;
        let ([a, b, c], ty) = (values, int_type(result));
        if self.modifiers().clamp && !matches!(op, Min3 | Max3 | Median) {
            return self.saturating(op, result, from, values);
        }
        let width = narrow_bits(result).unwrap_or(ty.bits());
        Ok(match op {
            Move | MoveRelative(_) => a,
            Add => self.bits(IntOp::Add, a, b),
            Sub => self.bits(IntOp::Sub, a, b),
            SubReversed => self.bits(IntOp::Sub, b, a),
            Mul => self.bits(IntOp::MulLow, a, b),
            MulHigh => self.int(IntOp::MulHigh, ty, &[a, b]),
            Mad if ty.bits() == 64 => self.int(IntOp::MadWide, int_type(from), &values),
            Mad => self.int(IntOp::MadLow, ty, &values),
            Min => self.int(IntOp::Min, ty, &[a, b]),
            Max => self.int(IntOp::Max, ty, &[a, b]),
            Min3 => self.chain([IntOp::Min; 2], ty, values),
            Max3 => self.chain([IntOp::Max; 2], ty, values),
            MinMax => self.chain([IntOp::Min, IntOp::Max], ty, values),
            MaxMin => self.chain([IntOp::Max, IntOp::Min], ty, values),
            Median => {
                let (least, other) =
                    (self.int(IntOp::Min, ty, &[a, b]), self.chain([IntOp::Max, IntOp::Min], ty, values));
                self.int(IntOp::Max, ty, &[least, other])
            }
            Logic(logic) => self.logic_of(logic, a, b),
            Not => self.not(a),
            Add3 => self.chain([IntOp::Add; 2], ty, values),
            Or3 => self.chain([IntOp::Or; 2], ty, values),
            Xor3 => self.chain([IntOp::Xor; 2], ty, values),
            AndOr => self.chain([IntOp::And, IntOp::Or], ty, values),
            XorAdd => self.chain([IntOp::Xor, IntOp::Add], ty, values),
            AddShl => self.chain([IntOp::Add, IntOp::Shl], ty, values),
            ShlAdd if ty.bits() == 64 => {
                let shifted = if b.constant() == Some(0) { a } else { self.shift(IntOp::Shl, ty, a, b, 8) };
                self.bits(IntOp::Add, shifted, c)
            }
            ShlAdd => self.chain([IntOp::Shl, IntOp::Add], ty, values),
            ShlOr => self.chain([IntOp::Shl, IntOp::Or], ty, values),
            ShlReversed => self.shift(IntOp::Shl, ty, b, a, width),
            ShrReversed => self.shift(IntOp::Shr, ty, b, a, width),
            Extract => {
                let [position, length] = [b, c].map(|amount| self.word(IntOp::And, amount, 31));
                self.int(IntOp::Extract, ty, &[a, position, length])
            }
            Insert => self.int(CHOOSE, ty, &values),
            BitMask => self.bit_mask(ty, a, b),
            AlignBits | AlignBytes => {
                let amount = if op == AlignBytes { self.word(IntOp::Shl, c, 3) } else { c };
                self.int(IntOp::Funnel { left: false, clamp: false }, ty, &[b, a, amount])
            }
            PermuteBytes => self.permute_bytes(values),
            Reverse => self.int(IntOp::Reverse, ty, &[a]),
            PopCount => self.count_and_add(a, b),
            CountLeading => self.int(IntOp::FindHighest { as_shift: true }, ty, &[a]),
            FindLowest => self.find_lowest(a),
            CountLowerLanesLow | CountLowerLanesHigh => {
                let (lane, first) = (self.special(Special::LaneId), imm(32 * u32::from(op == CountLowerLanesHigh)));
                let within = self.chain([IntOp::Max, IntOp::Sub], ty, [lane, first, first]);
                let others = self.bits(IntOp::Shl, imm(u32::MAX), within);
                let lower = self.logic_of(crate::isa::Logic::AndNotSecond, a, others);
                self.count_and_add(lower, b)
            }
            AverageBytes => (0..32).step_by(8).fold(imm(0), |word, at| {
                let terms = [(a, 8), (b, 8), (c, 1)].map(|(source, length)| self.field(source, at, length, false));
                let sum = self.chain([IntOp::Add; 2], ty, terms);
                let mean = self.word(IntOp::Shr, sum, 1);
                self.insert(word, mean, at, 8)
            }),
            SumDifferences | SumDifferencesHigh | SumDifferencesMasked => {
                let sum = self.differences(op, from, a, b);
                self.bits(IntOp::Add, sum, c)
            }
            _ => return Err(UNSUPPORTED),
        })
    }

    fn count_and_add(&mut self, bits: Source, addend: Source) -> Source {
        let count = self.int(IntOp::PopCount, IntType::U32, &[bits]);
        self.bits(IntOp::Add, count, addend)
    }

    fn differences(&mut self, op: VectorOp, ty: Type, a: Source, b: Source) -> Source {
        let length = narrow_bits(ty).unwrap_or(32);
        let sum = (0..32).step_by(length as usize).fold(imm(0), |sum, at| {
            let [a, b] = [a, b].map(|source| self.field(source, at, length, false));
            let (more, less) = (self.bits(IntOp::Max, a, b), self.bits(IntOp::Min, a, b));
            let counts = if op == VectorOp::SumDifferencesMasked { self.is(b, Relation::NE, 0) } else { true.into() };
            let total = self.chain([IntOp::Sub, IntOp::Add], IntType::U32, [more, less, sum]);
            self.select(counts, total, sum)
        });
        self.word(IntOp::Shl, sum, 16 * u32::from(op == VectorOp::SumDifferencesHigh))
    }

    /// A selector takes a byte up to 7, the sign of an odd byte up to 11, zero at 12, and ones from there on.
    fn permute_bytes(&mut self, [high, low, selectors]: Values) -> Source {
        let (mut nibbles, mut fixed, mut ones) = (imm(0), imm(0), imm(0));
        for byte in 0..4 {
            let selector = self.field(selectors, 8 * byte, 8, false);
            let (plain, sign) = (self.is(selector, Relation::LT, 8), self.insert(imm(9), selector, 1, 2));
            let nibble = self.select(plain, selector, sign);
            nibbles = self.insert(nibbles, nibble, 4 * byte, 4);
            for (word, from) in [(&mut fixed, 12), (&mut ones, 13)] {
                let (reached, set) =
                    (self.is(selector, Relation::GE, from), self.word(IntOp::Or, *word, 0xff << (8 * byte)));
                *word = self.select(reached, set, *word);
            }
        }
        let picked = self.int(IntOp::PermuteBytes, IntType::U32, &[low, high, nibbles]);
        self.int(CHOOSE, IntType::U32, &[fixed, ones, picked])
    }

    fn widen(&mut self, value: Source, like: Type) -> Source {
        self.change_type(value, IrType::Int(int_type(like)), IrType::Int(IntType::S64), Default::default())
    }

    fn saturating(&mut self, op: VectorOp, result: Type, from: Type, values: Values) -> Attempt<Source> {
        if int_type(result).bits() == 64 {
            return Err(UNSUPPORTED);
        }
        let [a, b, c] = values.map(|value| self.widen(value, result));
        let exact = match op {
            VectorOp::Add => self.bits(IntOp::Add, a, b),
            VectorOp::Sub => self.bits(IntOp::Sub, a, b),
            VectorOp::SubReversed => self.bits(IntOp::Sub, b, a),
            VectorOp::Mul | VectorOp::Mad => self.int(IntOp::MadLow, IntType::S64, &[a, b, c]),
            VectorOp::Min => self.int(IntOp::Min, IntType::S64, &[a, b]),
            VectorOp::Max => self.int(IntOp::Max, IntType::S64, &[a, b]),
            VectorOp::SumDifferences | VectorOp::SumDifferencesHigh | VectorOp::SumDifferencesMasked => {
                let sum = self.differences(op, from, values[0], values[1]);
                let sum = self.widen(sum, result);
                self.bits(IntOp::Add, sum, c)
            }
            _ => return Err(UNSUPPORTED),
        };
        Ok(self.saturate(exact, IntType::S64, result))
    }

    pub fn dot(&mut self, raw: Values, result: Type) -> Attempt<Source> {
        let (sources, clamp) = (&self.instruction.sources, self.modifiers().clamp);
        let (from, mut sum) = (sources[0].ty, self.modify(&sources[2], raw[2]));
        let length = narrow_bits(from).ok_or(UNSUPPORTED)?;
        if length == 8 && !clamp {
            let op = IntOp::Dot4 { b_signed: is_signed(sources[1].ty) };
            return Ok(self.int(op, int_type(from), &[raw[0], raw[1], sum]));
        }
        if !result.is_float() {
            sum = self.widen(sum, result);
        }
        for at in (0..32).step_by(length as usize) {
            let [a, b] = [0, 1].map(|index| match length {
                16 => self.modify(&half(&sources[index], at > 0), raw[index]),
                _ => self.field(raw[index], at, length, is_signed(sources[index].ty)),
            });
            let (factor, addend) = (half(&sources[0], false).ty, if at == 0 { result } else { Type::F32 });
            sum = match result.is_float() {
                true => self.mixed_fma([a, b, sum], [factor, factor, addend])?,
                false => self.int(IntOp::MadWide, int_type(result), &[a, b, sum]),
            };
        }
        match result {
            Type::F32 => self.scale_and_clamp(result, sum),
            Type::F16 => self.convert(sum, Type::F32, result, None),
            Type::Bf16 => Ok(self.change_type(sum, SINGLE, IrType::Float(FloatType::Bf16), Default::default())),
            _ if clamp => Ok(self.saturate(sum, IntType::S64, result)),
            _ => Ok(sum.lo.into()),
        }
    }
}
