//! Textures and surfaces.

use softwarp_ir::{
    Access, Axis, BoundaryMode, Caching, Dest, Geometry, LevelFrom, Op, Order, Sample, Source, Space, TextureAttribute,
    TextureOp,
};

use super::builder::imm;
use super::function::Lowering;
use super::operand::Fit;
use crate::error::{Result, malformed};
use crate::syntax::Ty::{self, *};
use crate::syntax::{Operand, OperandKind};

/// Each with whether it is layered.
const GEOMETRIES: [(&str, (Geometry, bool)); 7] = [
    (".1d", (Geometry::Plain(1), false)),
    (".2d", (Geometry::Plain(2), false)),
    (".3d", (Geometry::Plain(3), false)),
    (".a1d", (Geometry::Plain(1), true)),
    (".a2d", (Geometry::Plain(2), true)),
    (".cube", (Geometry::Cube, false)),
    (".acube", (Geometry::Cube, true)),
];
const ATTRIBUTES: [(&str, TextureAttribute); 10] = [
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
];

impl<'a> Lowering<'a, '_> {
    /// Three coordinates and then the layer. Those that the geometry lacks are zero, and further ones are ignored.
    fn coordinates(
        &mut self,
        operand: &'a Operand<'a>,
        (geometry, layered): (Geometry, bool),
        ty: Ty,
    ) -> Result<[Source; 4]> {
        let dimensions = if let Geometry::Plain(dimensions) = geometry { dimensions.into() } else { 3 };
        let (elements, mut values) = (self.elements(operand)?, [imm(0); 4]);
        let Some(given) = elements.get(usize::from(layered)..).and_then(|rest| rest.get(..dimensions)) else {
            return malformed(operand.at, "too few coordinates");
        };
        for (value, element) in values.iter_mut().zip(given) {
            *value = self.source(*element, ty)?;
        }
        if layered {
            values[3] = self.source(elements[0], U32)?;
        }
        Ok(values)
    }

    pub fn sample(&mut self) -> Result<()> {
        let channels = [(".r", 0), (".g", 1), (".b", 2), (".a", 3)];
        let gather = (self.opcode.text == "tld4").then(|| self.must_choose(&channels)).transpose()?;
        let levels = [(".base", LevelFrom::Base), (".level", LevelFrom::Operand), (".grad", LevelFrom::Gradients)];
        let (level, shape @ (geometry, _)) =
            (self.choose(&levels).unwrap_or(LevelFrom::Base), self.must_choose(&GEOMETRIES)?);
        let (lanes, result, ty) = (self.lanes(), self.ty(&[U32, S32, F32, F16, F16x2])?, self.ty(&[S32, F32])?);
        self.allow(lanes == (if result == F16x2 { 2 } else { 4 }) && (ty == F32 || geometry != Geometry::Cube))?;

        let mut operands = self.all_operands()?;
        let (dest, place) = (self.next_operand(&mut operands)?, self.next_operand(&mut operands)?);
        let (handle, coordinates) = self.indexed(place)?;
        let mut sources = [&[handle][..], &self.coordinates(coordinates, shape, ty)?, &[imm(0); 3]].concat();
        match level {
            LevelFrom::Base => {}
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
        // What is left would be a depth to compare with.
        self.allow(operands.is_empty())?;

        let op = Op::Texture(TextureOp::Sample(Sample { geometry, integer: ty == S32, level, gather }));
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

    pub fn surface(&mut self) -> Result<()> {
        self.must_have(".b")?;
        let (shape, lanes) = (self.must_choose(&GEOMETRIES[..5])?, self.lanes());
        let edge = self.must_choose(&[
            (".trap", BoundaryMode::Trap),
            (".clamp", BoundaryMode::Clamp),
            (".zero", BoundaryMode::Zero),
        ])?;
        self.has_any(&[".ca", ".cg", ".cs", ".cv", ".wb", ".wt"]);
        let (loads, reduces) = (self.opcode.text == "suld", self.opcode.text == "sured");
        let ty = self.ty(if reduces { &[U32, U64, S32, S64, B32] } else { &[B8, B16, B32, B64] })?;
        let (reduction, bytes) = (reduces.then(|| self.reduction(ty)).flatten(), lanes * ty.bytes());
        self.allow(bytes <= 16 && reduces == (reduction.is_some() && lanes == 1))?;
        let [first, second] = self.operands()?;
        let (place, data) = if loads { (second, first) } else { (first, second) };
        let ((handle, coordinates), elements) = (self.indexed(place)?, self.vector(data, lanes)?);
        let sources = [&[handle][..], &self.coordinates(coordinates, shape, S32)?].concat();

        let (address, inside): (Dest, Dest) = (self.code.temp(64), self.code.mask());
        self.code.effect(
            Op::Texture(TextureOp::SurfaceAddress { bytes: bytes as u8, edge }),
            &[address, inside],
            &sources,
        );
        let (access, address) =
            (Access { caching: Caching::SkipL1, ..Access::plain(Space::Global, bytes as u8) }, address.into());
        if loads {
            let load = Op::Load { access, signed: false };
            let words = self.code.effect_where(inside.into(), load, bytes.div_ceil(4), &[address]);
            return self.scatter(&elements, ty, Fit::OrWider, &words);
        }
        let (op, values) = match reduction {
            Some(op) => {
                (Op::Atomic(Access { order: Order::Relaxed, ..access }, op), vec![self.source(elements[0], ty)?])
            }
            None => (Op::Store(access), self.gather(&elements, ty, Fit::OrWider)?.into_vec()),
        };
        self.code.effect_where(inside.into(), op, 0, &[vec![address], values].concat());
        Ok(())
    }

    pub fn query_texture(&mut self) -> Result<()> {
        let (has_level, attribute, ty) = (self.has(".level"), self.must_choose(&ATTRIBUTES)?, self.ty(&[B32])?);
        let operands = self.counted_operands(if has_level { 3 } else { 2 })?;
        let (dest, handle) = (self.dest(&operands[0], ty)?, self.address(&operands[1], Space::Global)?);
        let sources = [self.whole(handle), operands.get(2).map_or(Ok(imm(0)), |level| self.source(level, S32))?];
        self.code.effect(Op::Texture(TextureOp::Query(attribute)), &[dest], &sources);
        Ok(())
    }
}
