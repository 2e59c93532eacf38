//! The vector unit: operands and modifiers, around the arithmetic.

use softwarp_ir::{Alu, IntOp, MaskOp, MathStep, Op, Relation, Source, Type as IrType};

use super::emit::{Mask, imm};
use super::function::Lowering;
use super::operands::{half, int_type};
use super::registers::{self, EXEC};
use super::{Attempt, UNSUPPORTED};
use crate::isa::{Extension, Fields, Instruction, Opcode, Operand, Part, Rest, Type, Value, VectorModifiers, VectorOp};

/// The values of an operation's sources, with zeros after the last.
pub type Values = [Source; 3];

impl Lowering<'_> {
    pub fn modifiers(&self) -> VectorModifiers {
        if let Fields::Vector(modifiers) = self.instruction.fields { modifiers } else { VectorModifiers::default() }
    }

    pub fn vector(&mut self, op: VectorOp) -> Attempt {
        use VectorOp::*;
        self.relate_by_mode()?;
        match op {
            Nop | ClearExceptions | FlushPipeline => return Ok(()),
            ReadFirstLane | ReadLane | WriteLane | PermuteRow | PermuteAcrossRows | PermuteHalves => {
                return self.across_lanes(op);
            }
            MoveRelative(relative) => self.relate(relative),
            _ => {}
        }
        let (first, raw) = (self.instruction, self.fetch()?);
        let Some(second @ Instruction { opcode: Opcode::Vector(second_op), .. }) = first.paired.as_deref() else {
            return self.operate(op, raw);
        };
        self.instruction = second;
        let second_raw = self.fetch()?.map(|value| self.keep(value));
        self.instruction = first;
        self.operate(op, raw)?;
        self.instruction = second;
        self.operate(*second_op, second_raw)
    }

    fn operate(&mut self, op: VectorOp, raw: Values) -> Attempt {
        use VectorOp::*;
        let (results, sources) = (&self.instruction.results, &self.instruction.sources);
        let values = |lowering: &mut Self, operands: &[Operand]| -> Values {
            std::array::from_fn(|index| {
                operands.get(index).map_or(imm(0), |operand| lowering.modify(operand, raw[index]))
            })
        };
        let value = match (op, results.first()) {
            (Compare(_) | CompareToExec(_) | Classify | ClassifyToExec, _) => {
                let values = values(self, sources);
                return self.comparison(op, values);
            }
            (_, None) => return Err(UNSUPPORTED),
            (AddCarry | SubBorrow | SubBorrowReversed, _) => {
                let values = values(self, sources);
                return self.with_carry(op, values);
            }
            (Swap, Some(result)) => {
                let (old, [new, ..]) = (self.value(result)?, values(self, sources));
                let (new, part) = (self.keep(new), if sources[0].part == Part::Whole { Part::Low } else { Part::High });
                let part = if result.ty.is_half() { part } else { Part::Whole };
                self.write(&Operand { part, ..sources[0] }, old, Rest::Keep)?;
                new
            }
            (Select, _) => {
                let ([clear, set, _], mask) = (values(self, &sources[..2]), self.mask_of(&sources[2])?);
                self.select(mask, set, clear)
            }
            (Dot, Some(result)) => self.dot(raw, result.ty)?,
            (_, Some(result)) if result.ty.is_float_byte() || sources[0].ty.is_float_byte() => {
                let values = values(self, sources);
                self.convert_float_bytes(op, values)?
            }
            (Pack, Some(Operand { ty: Type::F32x2, .. })) => {
                let [low, high] = [0, 1].map(|index| self.modify(&half(&sources[index], false), raw[index]));
                Source::pair(low.lo, high.lo)
            }
            (_, Some(result))
                if result.ty.is_pair_of_halves() && sources[0].ty.is_pair_of_halves() || result.ty == Type::F32x2 =>
            {
                let mut halves = [imm(0); 2];
                for (value, high) in halves.iter_mut().zip([false, true]) {
                    let operands: Vec<Operand> = sources.iter().map(|source| half(source, high)).collect();
                    let values = values(self, &operands);
                    *value = self.arithmetic(op, half(result, high).ty, &operands, values)?;
                }
                if result.words == 2 {
                    Source::pair(halves[0].lo, halves[1].lo)
                } else {
                    self.insert(halves[0], halves[1], 16, 16)
                }
            }
            (_, Some(result)) => {
                let values = values(self, sources);
                let value = self.arithmetic(op, result.ty, sources, values)?;
                if let Some(second) = results.get(1) {
                    let flag = self.second_result(op, values, value)?;
                    let flag = self.only_enabled(flag);
                    self.write_mask(second, flag)?;
                }
                value
            }
        };
        self.write(&results[0], value, self.modifiers().rest)
    }

    /// The sources' registers, from wherever M0 and DPP take them.
    fn fetch(&mut self) -> Attempt<Values> {
        let mut raw = [imm(0); 3];
        for (index, source) in self.instruction.sources.iter().enumerate() {
            raw[index] = match (self.relative[index], source.value) {
                (Some(offset), Value::Vgpr(_)) => self.read_relative(source, offset)?,
                _ => self.raw(source)?,
            };
        }
        raw[0] = self.through_dpp(raw[0])?;
        Ok(raw)
    }

    fn only_enabled(&mut self, mask: Mask) -> Mask {
        let enabled = self.enabled;
        self.masks(MaskOp::And, enabled, mask)
    }

    fn arithmetic(&mut self, op: VectorOp, ty: Type, operands: &[Operand], values: Values) -> Attempt<Source> {
        let from = operands[0].ty;
        let value = match self.conversion(op, from, ty, values)? {
            Some(value) => value,
            None if ty.is_float() => self.float_arithmetic(op, ty, operands, values)?,
            None => self.integer_arithmetic(op, ty, from, values)?,
        };
        if ty.is_float() { self.scale_and_clamp(ty, value) } else { Ok(value) }
    }

    fn second_result(&mut self, op: VectorOp, [a, b, c]: Values, value: Source) -> Attempt<Mask> {
        let ty = self.instruction.results[0].ty;
        if op == VectorOp::DivScale {
            let flag = self.math(MathStep::DivRescales, ty, &[b, c])?;
            return Ok(self.is(flag, Relation::NE, 0));
        }
        // The 65th bit of a multiply-add.
        let mut carry = self.compare(Relation::LT, softwarp_ir::IntType::U64, value, c);
        if ty == Type::I64 {
            let product = self.int(IntOp::MulWide, softwarp_ir::IntType::S32, &[a, b]);
            let signs = self.bits(IntOp::Xor, product, c);
            let differ = self.compare(Relation::LT, int_type(ty), signs, Source::imm64(0));
            carry = self.masks(MaskOp::Xor, carry, differ);
        }
        Ok(carry)
    }

    fn comparison(&mut self, op: VectorOp, [a, b, _]: Values) -> Attempt {
        let ty = self.instruction.sources[0].ty;
        let outcome = match op {
            VectorOp::Compare(relation) | VectorOp::CompareToExec(relation) if ty.is_float() => {
                self.compare_floats(relation, ty, a, b)?
            }
            VectorOp::Compare(relation) | VectorOp::CompareToExec(relation) => {
                self.compare(relation, int_type(ty), a, b)
            }
            _ => {
                let class = self.math(MathStep::Class, ty, &[a])?;
                let chosen = self.bits(IntOp::And, class, b);
                self.is(chosen, Relation::NE, 0)
            }
        };
        let outcome = self.only_enabled(outcome);
        self.instruction.results.iter().try_for_each(|result| self.write_mask(result, outcome))?;
        if matches!(op, VectorOp::CompareToExec(_) | VectorOp::ClassifyToExec) {
            self.set_mask(EXEC, outcome);
        }
        Ok(())
    }

    pub fn compare_floats(&mut self, relation: Relation, ty: Type, a: Source, b: Source) -> Attempt<Mask> {
        let (ty, mode) = self.float_type(ty)?;
        Ok(match relation {
            Relation(0) => false.into(),
            _ if relation.inverse() == Relation(0) => true.into(),
            _ => self.test(Op::Alu(Alu::Compare { relation, ty: IrType::Float(ty), flush: mode.flush }), &[a, b]),
        })
    }

    fn with_carry(&mut self, op: VectorOp, [a, b, _]: Values) -> Attempt {
        let (results, modifiers) = (&self.instruction.results, self.modifiers());
        let carry_in = self.instruction.sources.get(2).map(|source| self.mask_of(source)).transpose()?;
        let plain = modifiers.extension == Extension::None && !modifiers.clamp && self.relative[3].is_none();
        let (a, b) = if op == VectorOp::SubBorrowReversed { (b, a) } else { (a, b) };
        let sum = self.sum(if op == VectorOp::AddCarry { IntOp::Add } else { IntOp::Sub }, a, b, carry_in);
        let carry = self.only_enabled(sum.carry);
        self.write_mask(&results[1], carry)?;
        if plain {
            let mask = self.mask_code(&results[1]).map(registers::mask);
            return self.write_sum(&results[0], sum, mask);
        }
        let limit = imm(if op == VectorOp::AddCarry { u32::MAX } else { 0 });
        let value = if modifiers.clamp { self.select(sum.carry, limit, sum.value) } else { sum.value };
        self.write(&results[0], value, if modifiers.extension == Extension::Sdwa { modifiers.rest } else { Rest::Zero })
    }
}
