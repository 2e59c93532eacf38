//! Reading textures, and asking about textures and surfaces.

use softwarp_ir::{
    Axis, Geometry, IntType, LevelFrom, Op, Relation, Sample, Source, Space, TextureAttribute, TextureOp,
};

use super::function::Lowering;
use super::operand::Fit;
use crate::error::{Result, malformed};
use crate::syntax::Ty::{self, *};
use crate::syntax::{Operand, OperandKind};
use softwarp_ir::build::imm;

/// Each with whether it is layered.
pub(super) const GEOMETRIES: [(&str, (Geometry, bool)); 7] = [
    (".1d", (Geometry::Plain(1), false)),
    (".2d", (Geometry::Plain(2), false)),
    (".3d", (Geometry::Plain(3), false)),
    (".a1d", (Geometry::Plain(1), true)),
    (".a2d", (Geometry::Plain(2), true)),
    (".cube", (Geometry::Cube, false)),
    (".acube", (Geometry::Cube, true)),
];
const ATTRIBUTES: [(&str, TextureAttribute); 13] = [
    (".width", TextureAttribute::Size(Axis::X)),
    (".height", TextureAttribute::Size(Axis::Y)),
    (".depth", TextureAttribute::Size(Axis::Z)),
    (".array_size", TextureAttribute::Layers),
    (".num_mipmap_levels", TextureAttribute::Levels),
    (".normalized_coords", TextureAttribute::Normalized),
    (".filter_mode", TextureAttribute::Filter),
    (".addr_mode_0", TextureAttribute::AddressMode(Axis::X)),
    (".addr_mode_1", TextureAttribute::AddressMode(Axis::Y)),
    (".addr_mode_2", TextureAttribute::AddressMode(Axis::Z)),
    (".channel_data_type", TextureAttribute::ChannelType),
    (".channel_order", TextureAttribute::ChannelOrder),
    (".memory_layout", TextureAttribute::Linear),
];
/// CUDA makes no multisample texture and no sampler, so these are 0.
const ABSENT_ATTRIBUTES: [&str; 2] = [".num_samples", ".force_unnormalized_coords"];
/// Each with whether it is layered.
const MULTISAMPLE: [(&str, bool); 2] = [(".2dms", false), (".a2dms", true)];

impl<'a> Lowering<'a, '_> {
    /// Three coordinates and then the layer. Those that the geometry lacks are zero, and further ones are ignored.
    pub fn coordinates(&mut self, operand: &'a Operand<'a>, shape: (Geometry, bool), ty: Ty) -> Result<[Source; 4]> {
        self.coordinates_after(0, operand, shape, ty)
    }

    fn coordinates_after(
        &mut self,
        skipped: usize,
        operand: &'a Operand<'a>,
        (geometry, layered): (Geometry, bool),
        ty: Ty,
    ) -> Result<[Source; 4]> {
        let dimensions = if let Geometry::Plain(dimensions) = geometry { dimensions.into() } else { 3 };
        let (elements, mut values) = (self.elements(operand)?, [imm(0); 4]);
        let Some(given) = elements.get(skipped + usize::from(layered)..).and_then(|rest| rest.get(..dimensions)) else {
            return malformed(operand.at, "too few coordinates");
        };
        for (value, element) in values.iter_mut().zip(given) {
            *value = self.source(*element, ty)?;
        }
        if layered {
            values[3] = self.source(elements[skipped], U32)?;
        }
        Ok(values)
    }

    pub fn sample(&mut self) -> Result<()> {
        let channels = [(".r", 0), (".g", 1), (".b", 2), (".a", 3)];
        let gather = (self.opcode.text == "tld4").then(|| self.must_choose(&channels)).transpose()?;
        let levels = [(".base", LevelFrom::Base), (".level", LevelFrom::Operand), (".grad", LevelFrom::Gradients)];
        let (level, multisample) = (self.choose(&levels).unwrap_or(LevelFrom::Base), self.choose(&MULTISAMPLE));
        let shape @ (geometry, _) = match multisample {
            Some(layered) => (Geometry::Plain(2), layered),
            None => self.must_choose(&GEOMETRIES)?,
        };
        let (lanes, result, ty) = (self.lanes(), self.ty(&[U32, S32, F32, F16, F16x2])?, self.ty(&[S32, F32])?);
        self.allow(lanes == (if result == F16x2 { 2 } else { 4 }) && (ty == F32 || geometry != Geometry::Cube))?;

        let mut operands = self.all_operands()?;
        let (dest, place) = (self.next_operand(&mut operands)?, self.next_operand(&mut operands)?);
        let (handle, coordinates) = self.indexed(place)?;
        // The number of the sample comes first, and every texture has only one.
        let coordinates = self.coordinates_after(multisample.iter().len(), coordinates, shape, ty)?;
        let mut sources = [&[handle][..], &coordinates, &[imm(0); 3]].concat();
        match level {
            LevelFrom::Base => {}
            LevelFrom::Quad => unreachable!("no modifier asks for it"),
            LevelFrom::Operand => sources.push(self.source(self.next_operand(&mut operands)?, ty)?),
            LevelFrom::Gradients => {
                for _axis in 0..2 {
                    sources.extend(&self.coordinates(self.next_operand(&mut operands)?, (geometry, false), F32)?[..3]);
                }
            }
        }
        if let [offsets @ Operand { kind: OperandKind::Vector(_), .. }, rest @ ..] = operands {
            sources[5..8].copy_from_slice(&self.coordinates(offsets, (geometry, false), S32)?[..3]);
            operands = rest;
        }
        let compares = !operands.is_empty();
        if compares {
            sources.push(self.source(self.next_operand(&mut operands)?, F32)?);
        }
        self.allow(operands.is_empty() && (!compares || ty == F32 && result.float().is_some()))?;

        let op = Op::Texture(TextureOp::Sample(Sample {
            integer: ty == S32,
            level,
            gather,
            compares,
            ..Sample::of(geometry)
        }));
        let (dest, resident) =
            if let OperandKind::Both(both) = &dest.kind { (&both[0], Some(&both[1])) } else { (dest, None) };
        if let Some(resident) = resident {
            let resident = self.dest(resident, Pred)?;
            self.code.assign(resident, imm(1));
        }
        let (elements, mut words) = (self.vector(dest, lanes)?, self.code.effect_into_words(op, 4, &sources));
        if matches!(result, F16 | F16x2) {
            let halves: Vec<_> = words.iter().map(|word| self.code.convert(*word, F32.ir(), F16.ir())).collect();
            words = halves.chunks(2).map(|halves| self.code.pack(halves, 16)).collect();
        }
        self.scatter(&elements, result, Fit::Exact, &words)
    }

    pub fn test_handle(&mut self) -> Result<()> {
        let kinds = [(".texref", Some(false)), (".surfref", Some(true)), (".samplerref", None)];
        let (surface, [dest, handle]) = (self.must_choose(&kinds)?, self.operands()?);
        let is_register = self.named_register(handle)?.is_some();
        let handle = if is_register { self.source(handle, B64)? } else { self.address_of(handle)? };
        let answer = surface.map_or(imm(0), |surface| {
            self.code.effect_into_words(Op::Texture(TextureOp::Is { surface }), 1, &[handle])[0]
        });
        let (dest, answer) = (self.dest(dest, Pred)?, self.code.compare(Relation::NE, IntType::U32, answer, imm(0)));
        self.code.assign(dest, answer);
        Ok(())
    }

    pub fn query_texture(&mut self) -> Result<()> {
        if self.has_any(&ABSENT_ATTRIBUTES) {
            let (ty, [dest, _]) = (self.ty(&[B32])?, self.operands()?);
            return self.dest(dest, ty).map(|dest| self.code.assign(dest, imm(0)));
        }
        let (has_level, attribute, ty) = (self.has(".level"), self.must_choose(&ATTRIBUTES)?, self.ty(&[B32])?);
        let operands = self.counted_operands(if has_level { 3 } else { 2 })?;
        let (dest, handle) = (self.dest(&operands[0], ty)?, self.address(&operands[1], Space::Global)?);
        let sources = [self.whole(handle), operands.get(2).map_or(Ok(imm(0)), |level| self.source(level, S32))?];
        self.code.effect(Op::Texture(TextureOp::Query(attribute)), &[dest], &sources);
        Ok(())
    }
}
