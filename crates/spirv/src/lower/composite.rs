//! Making composites and taking them apart. Little of it is any code.

use std::ops::Range;

use rspirv::spirv::Op;
use softwarp_ir::build::{constant, high, imm, low, pair};
use softwarp_ir::{IntType, MaskOp, Relation, Source};

use super::{Lowering, Value};
use crate::error::{OrDamaged, Result, ensure};
use crate::module::Instruction;
use crate::types::Scalar;

/// The scalars of a part.
fn part_of(value: &Value, indices: &[u32]) -> Result<Range<usize>> {
    let (mut ty, mut first) = (&value.ty, 0);
    for &index in indices {
        ensure(ty.count().is_some_and(|count| index < count), "an index is out of range")?;
        let part = ty.part(index, None)?;
        (ty, first) = (part.ty, first + part.first);
    }
    Ok(first as usize..(first + ty.scalars) as usize)
}

impl Lowering<'_> {
    /// `None` if it is no such instruction.
    pub(super) fn composite(&mut self, instruction: &Instruction) -> Result<Option<Vec<Source>>> {
        let operand = |index| self.operand(instruction, index);
        Ok(Some(match instruction.op {
            Op::Undef | Op::ConstantNull => self
                .result_type(instruction)?
                .leaves(None)?
                .iter()
                .map(|(scalar, _)| constant(0, scalar.bits()))
                .collect(),
            Op::ConstantComposite | Op::SpecConstantComposite | Op::CompositeConstruct => {
                let mut parts = Vec::new();
                for id in &instruction.words {
                    let value = self.value(*id)?;
                    self.grow(value.parts.len())?;
                    parts.extend(&*value.parts);
                }
                parts
            }
            Op::CopyLogical => operand(0)?.parts.to_vec(),
            Op::CompositeExtract => {
                operand(0).and_then(|value| Ok(value.parts[part_of(&value, instruction.words_from(1))?].to_vec()))?
            }
            Op::CompositeInsert => {
                let (part, whole) = (operand(0)?, operand(1)?);
                let Range { start, end } = part_of(&whole, instruction.words_from(2))?;
                [&whole.parts[..start], &part.parts, &whole.parts[end..]].concat()
            }
            Op::VectorShuffle => {
                let both = [operand(0)?.parts, operand(1)?.parts].concat();
                // The largest index leaves the component undefined.
                let chosen = |&index: &u32| both.get(if index == u32::MAX { 0 } else { index as usize }).copied();
                instruction
                    .words_from(2)
                    .iter()
                    .map(chosen)
                    .collect::<Option<_>>()
                    .or_damaged("an index is out of range")?
            }
            Op::VectorExtractDynamic => {
                let (vector, index) = (operand(0)?, self.index(instruction.word(1)?)?);
                let (scalar, mut chosen) = (vector.ty.scalar()?, vector.component(0)?);
                for (part, number) in vector.parts.iter().zip(0..).skip(1) {
                    let is_chosen = self.code.compare(Relation::EQ, IntType::U32, index, imm(number));
                    chosen = self.select(scalar, is_chosen, *part, chosen);
                }
                vec![chosen]
            }
            Op::VectorInsertDynamic => {
                let (vector, new) = (operand(0)?, operand(1)?.single()?);
                let (scalar, index) = (vector.ty.scalar()?, self.index(instruction.word(2)?)?);
                let replace = |(part, number): (&Source, u32)| {
                    let is_chosen = self.code.compare(Relation::EQ, IntType::U32, index, imm(number));
                    self.select(scalar, is_chosen, new, *part)
                };
                vector.parts.iter().zip(0..).map(replace).collect()
            }
            Op::Transpose => {
                let matrix = operand(0)?;
                matrix.ty.scalar()?;
                let rows = matrix.ty.rows();
                (0..rows).flat_map(|row| matrix.parts.iter().skip(row).step_by(rows).copied()).collect()
            }
            Op::Select => {
                let (condition, yes, no) = (operand(0)?, operand(1)?, operand(2)?);
                let select = |(at, (scalar, _))| {
                    Ok(self.select(scalar, condition.component(at)?, yes.component(at)?, no.component(at)?))
                };
                yes.ty.leaves(None)?.into_iter().enumerate().map(select).collect::<Result<_>>()?
            }
            Op::Bitcast => {
                let (value, to) = (operand(0)?, self.result_type(instruction)?.scalar()?);
                self.regroup(&value.parts, value.ty.scalar()?.bits(), to.bits())?
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn select(&mut self, scalar: Scalar, condition: Source, yes: Source, no: Source) -> Source {
        match condition.constant() {
            Some(0) => no,
            Some(_) => yes,
            None if scalar == Scalar::Bool => {
                let opposite = self.code.logic(MaskOp::Not, &[condition]);
                let sides = [[condition, yes], [opposite, no]].map(|both| self.code.logic(MaskOp::And, &both));
                self.code.logic(MaskOp::Or, &sides)
            }
            None => self.code.select(condition, yes, no),
        }
    }

    /// The same bits, in scalars of another size.
    pub(super) fn regroup(&mut self, parts: &[Source], from: u32, to: u32) -> Result<Vec<Source>> {
        ensure(
            from > 1 && to > 1 && (parts.len() as u32 * from).is_multiple_of(to),
            "its operand has another size than its result",
        )?;
        Ok(match (from, to) {
            _ if from == to => parts.to_vec(),
            (64, _) => {
                self.regroup(&Vec::from_iter(parts.iter().flat_map(|part| [low(*part), high(*part)])), 32, to)?
            }
            (_, 64) => self.regroup(parts, from, 32)?.chunks(2).map(|words| pair(words[0], words[1])).collect(),
            _ if from < to => parts.chunks((to / from) as usize).map(|parts| self.code.pack(parts, from)).collect(),
            _ => {
                let fields = parts.iter().flat_map(|part| (0..from / to).map(move |at| (*part, at * to)));
                fields.map(|(part, first)| self.code.extract(part, first, to, false)).collect()
            }
        })
    }
}
