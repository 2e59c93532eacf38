//! A shader's outputs, which it hands on as it ends.

use std::collections::BTreeMap;

use rspirv::spirv::{BuiltIn, Decoration};
use rustc_hash::FxHashSet;
use softwarp_ir::build::imm;
use softwarp_ir::{FloatType, Op, Source, Stage, StageOp};

use super::inputs::{HALF, Port, SINGLE};
use super::pointer::Pointer;
use super::{Lowering, integers};
use crate::error::{Result, damaged, ensure, unsupported};
use crate::types::Scalar;
use crate::{Output, Outputs, limits};

#[derive(Default)]
pub struct Pending {
    pub variables: Vec<Pointer>,
    /// Each of their scalars that some instruction may write.
    stored: FxHashSet<(u32, u64)>,
    pub slots: Outputs,
}

impl Pending {
    pub fn note_store(&mut self, pointer: &Pointer) {
        let Some(whole) = self.variables.iter().find(|whole| whole.variable == pointer.variable) else { return };
        let scalars = pointer
            .first
            .map_or(0..whole.pointee.scalars, |first| first..first.saturating_add(pointer.pointee.scalars));
        self.stored.extend(scalars.take(4 * limits::LOCATIONS as usize).map(|scalar| (pointer.variable, scalar)));
    }
}

impl Lowering<'_> {
    pub(super) fn write_outputs(&mut self) -> Result<()> {
        let (stage, mut outputs) = (self.request.shader.stage, BTreeMap::<Output, Vec<Source>>::new());
        for pointer in std::mem::take(&mut self.outputs.variables) {
            ensure(stage != Stage::Compute, "a compute shader has no outputs")?;
            let is_initialised =
                self.declared.globals.get(&pointer.variable).is_some_and(|variable| variable.words.len() > 1);
            let is_second = self.declared.decoration((pointer.variable, None), Decoration::Index) == Some(1);
            for ((port, part), at) in
                self.ports(pointer.variable, &pointer.pointee)?.into_iter().zip(self.load(&pointer)?).zip(0..)
            {
                let is_stored = self.outputs.stored.contains(&(pointer.variable, at));
                let (output, component, part) = match (stage, port) {
                    _ if !is_stored && !is_initialised => continue,
                    (_, Port::Location(varying)) => {
                        let output = if is_second { Output::SecondSource } else { Output::Location(varying.location) };
                        (output, varying.component as usize, self.widened(varying.scalar, part)?)
                    }
                    (Stage::Vertex, Port::BuiltIn(BuiltIn::Position, at @ 0..4)) => (Output::Position, at, part),
                    (Stage::Vertex, Port::BuiltIn(BuiltIn::PointSize, 0)) => (Output::PointSize, 0, part),
                    (Stage::Fragment, Port::BuiltIn(BuiltIn::FragDepth, 0)) => (Output::Depth, 0, part),
                    (Stage::Fragment, Port::BuiltIn(BuiltIn::SampleMask, 0)) => (Output::SampleMask, 0, part),
                    (_, Port::BuiltIn(..)) if !is_stored => continue,
                    (_, Port::BuiltIn(other, _)) => {
                        return unsupported(format_args!("the built-in {other:?} as an output of this stage"));
                    }
                };
                let words = outputs.entry(output).or_default();
                for (word, at) in part.words().zip(component..4) {
                    words.resize(words.len().max(at + 1), imm(0));
                    words[at] = word.into();
                }
            }
        }
        for (output, words) in outputs {
            let op = StageOp::Output { slot: self.outputs.slots.add(output), words: words.len() as u8 };
            self.in_lanes(self.live.map_or(imm(1), Source::from), Op::Stage(op), 0, &words);
        }
        Ok(())
    }

    /// The fixed stages know no scalar of under 32 bits.
    fn widened(&mut self, scalar: Scalar, part: Source) -> Result<Source> {
        Ok(match scalar {
            Scalar::Float(FloatType::F16) => self.code.convert(part, HALF, SINGLE),
            Scalar::Float(_) => part,
            Scalar::Int { is_signed, .. } => integers::widen(&mut self.code, part, scalar.int(is_signed)?).0,
            Scalar::Bool | Scalar::Handle => return damaged("an output is no number"),
        })
    }
}
