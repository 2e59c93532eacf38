//! Chooses how each instruction is lowered.

use rspirv::spirv::Op::{self, *};
use softwarp_ir::{self as ir, Axis, MaskOp, StageOp};

use super::Lowering;
use super::floats::Floats;
use crate::error::{OrDamaged, Result, unsupported};
use crate::module::Instruction;

impl Lowering<'_> {
    /// For one that may only be in a function.
    pub(super) fn execute(&mut self, instruction: &Instruction) -> Result<()> {
        let is_between = |first: Op, last: Op| (first as u32..=last as u32).contains(&(instruction.op as u32));
        match instruction.op {
            AccessChain | InBoundsAccessChain => self.access_chain(instruction),
            ArrayLength => self.array_length(instruction),
            Load => {
                let pointer = self.pointer(instruction.word(0)?)?;
                let parts = self.load(&pointer)?;
                self.define(instruction, parts)
            }
            Store => {
                let pointer = self.pointer(instruction.word(0)?)?;
                self.store(&pointer, &self.operand(instruction, 1)?.parts)
            }
            CopyMemory => {
                let (to, from) = (self.pointer(instruction.word(0)?)?, self.pointer(instruction.word(1)?)?);
                let parts = self.load(&from)?;
                self.store(&to, &parts)
            }
            CopyObject => self.alias(instruction, instruction.word(0)?),
            ControlBarrier | MemoryBarrier => self.barrier(instruction),
            AtomicFAddEXT => self.atomic(instruction),
            ExtInst => self.extended(instruction),
            DemoteToHelperInvocation => self.demote(),
            IsHelperInvocationEXT => {
                let is_helper = self.code.logic(MaskOp::Not, &[self.live()?.into()]);
                self.define(instruction, vec![is_helper])
            }
            ImageTexelPointer => self.texel_pointer(instruction),
            _ if is_between(AtomicLoad, AtomicXor) => self.atomic(instruction),
            _ if is_between(SampledImage, ImageQuerySamples) => self.image(instruction),
            _ if is_between(DPdx, FwidthCoarse) => self.derivative(instruction),
            _ if is_between(GroupNonUniformElect, GroupNonUniformQuadSwap) => self.subgroup(instruction),
            _ => self.compute(instruction),
        }
    }

    /// For one that a specialisation constant may be made with too.
    pub(super) fn compute(&mut self, instruction: &Instruction) -> Result<()> {
        let parts = match self.composite(instruction)? {
            Some(parts) => Some(parts),
            None => self.arithmetic(instruction)?,
        };
        parts.map_or_else(|| unsupported("this instruction"), |parts| self.define(instruction, parts))
    }

    pub(super) fn live(&self) -> Result<ir::Reg> {
        self.live.or_damaged("only a fragment shader may have it")
    }

    fn derivative(&mut self, instruction: &Instruction) -> Result<()> {
        self.note_derivative()?;
        let (axes, is_fine): (&[Axis], bool) = match instruction.op {
            op @ (DPdx | DPdxFine | DPdxCoarse) => (&[Axis::X], op != DPdxCoarse),
            op @ (DPdy | DPdyFine | DPdyCoarse) => (&[Axis::Y], op != DPdyCoarse),
            op => (&[Axis::X, Axis::Y], op != FwidthCoarse),
        };
        let parts = self.each(instruction, 0, |code, _, [value]| {
            let along = |axis: &Axis| {
                code.effect_into_words(ir::Op::Stage(StageOp::Derivative { axis: *axis, is_fine }), 1, &[value])[0]
            };
            Ok(match Vec::from_iter(axes.iter().map(along))[..] {
                [across, down] => {
                    let floats = &mut Floats::single(code);
                    let [across, down] = [across, down].map(|change| floats.abs(change));
                    floats.add(across, down)
                }
                ref one => one[0],
            })
        })?;
        self.define(instruction, parts)
    }
}
