//! `suld`, `sust` and `sured`. Each finds its address in the texture unit, and is then an access to global memory.

use softwarp_ir::{
    Access, AtomicOp, BoundaryMode, Caching, Geometry, IntOp, IntType, MaskOp, Op, Order, Relation, Source, Space,
    TextureAttribute, TextureOp,
};

use super::builder::imm;
use super::function::Lowering;
use super::operand::Fit;
use super::texture::GEOMETRIES;
use crate::error::Result;
use crate::syntax::Operand;
use crate::syntax::Ty::*;

const EDGES: [(&str, BoundaryMode); 3] =
    [(".trap", BoundaryMode::Trap), (".clamp", BoundaryMode::Clamp), (".zero", BoundaryMode::Zero)];
const TEXEL_SIZES: [u32; 5] = [1, 2, 4, 8, 16];
/// Past the end of any row, and small enough that its offset in bytes does not wrap.
const FARTHEST_COLUMN: u32 = 1 << 24;

fn access(bytes: u32) -> Access {
    Access { caching: Caching::SkipL1, ..Access::plain(Space::Global, bytes as u8) }
}

impl<'a> Lowering<'a, '_> {
    pub fn surface(&mut self) -> Result<()> {
        let by_texel = self.must_choose(&[(".b", false), (".p", true)])?;
        let (shape, lanes, edge) = (self.must_choose(&GEOMETRIES[..5])?, self.lanes(), self.must_choose(&EDGES)?);
        self.has_any(&[".ca", ".cg", ".cs", ".cv", ".wb", ".wt"]);
        let (loads, reduces) = (self.opcode.text == "suld", self.opcode.text == "sured");
        let ty = self.ty(match (reduces, by_texel) {
            (true, true) => &[B32, B64],
            (true, false) => &[U32, U64, S32, S64, B32],
            (false, true) => &[B32],
            (false, false) => &[B8, B16, B32, B64],
        })?;
        let (reduction, bytes) = (reduces.then(|| self.reduction(ty)).flatten(), lanes * ty.bytes());
        self.allow(bytes <= 16 && reduces == (reduction.is_some() && lanes == 1) && !(loads && by_texel))?;
        let [first, second] = self.operands()?;
        let (place, data) = if loads { (second, first) } else { (first, second) };
        let (mut place, elements) = (self.place(place, shape)?, self.vector(data, lanes)?);

        if loads {
            let ((address, inside), load) =
                (self.locate_texel(place, Some(bytes), edge), Op::Load { access: access(bytes), signed: false });
            let words = self.code.effect_where(inside, load, bytes.div_ceil(4), &[address]);
            return self.scatter(&elements, ty, Fit::OrWider, &words);
        }
        let Some(op) = reduction else {
            let words = self.gather(&elements, ty, Fit::OrWider)?;
            if by_texel {
                self.store_formatted(place, edge, &words);
            } else {
                let (address, inside) = self.locate_texel(place, Some(bytes), edge);
                self.code.effect_where(inside, Op::Store(access(bytes)), 0, &[&[address], &words[..]].concat());
            }
            return Ok(());
        };
        if by_texel {
            let column = self.code.int(IntOp::Min, IntType::S32, &[place[1], imm(FARTHEST_COLUMN)]);
            let column = self.code.int(IntOp::Max, IntType::S32, &[column, imm(!0)]);
            place[1] = self.code.word(IntOp::MulLow, &[column, imm(bytes)]);
        }
        let (value, (address, inside)) = (self.source(elements[0], ty)?, self.locate_texel(place, Some(bytes), edge));
        let signed = if ty == B64 { S64 } else { S32 }.ir();
        let choices = match op {
            AtomicOp::Min(_) if by_texel => self.by_sign(place[0], inside, [op, AtomicOp::Min(signed)]),
            AtomicOp::Max(_) if by_texel => self.by_sign(place[0], inside, [op, AtomicOp::Max(signed)]),
            _ => vec![(inside, op)],
        };
        for (lanes, op) in choices {
            let atomic = Op::Atomic(Access { order: Order::Relaxed, ..access(bytes) }, op);
            self.code.effect_where(lanes, atomic, 0, &[address, value]);
        }
        Ok(())
    }

    /// The handle, and then the coordinates.
    fn place(&mut self, operand: &'a Operand<'a>, shape: (Geometry, bool)) -> Result<[Source; 5]> {
        let (handle, coordinates) = self.indexed(operand)?;
        let [column, row, slice, layer] = self.coordinates(coordinates, shape, S32)?;
        Ok([handle, column, row, slice, layer])
    }

    /// The address, and the lanes that are inside the surface.
    fn locate_texel(&mut self, place: [Source; 5], bytes: Option<u32>, edge: BoundaryMode) -> (Source, Source) {
        let (address, inside) = (self.code.temp(64), self.code.mask());
        let op = TextureOp::SurfaceAddress { bytes: bytes.map(|bytes| bytes as u8), edge };
        self.code.effect(Op::Texture(op), &[address, inside], &place);
        (address.into(), inside.into())
    }

    fn attribute(&mut self, handle: Source, attribute: TextureAttribute) -> Source {
        self.code.effect_into_words(Op::Texture(TextureOp::Query(attribute)), 1, &[handle, imm(0)])[0]
    }

    fn lanes_with(&mut self, lanes: Source, attribute: Source, value: u32) -> Source {
        let matches = self.code.compare(Relation::EQ, IntType::U32, attribute, imm(value));
        self.code.logic(MaskOp::And, &[lanes, matches])
    }

    /// The operation for unsigned formats and the one for signed formats, each with its lanes.
    fn by_sign(&mut self, handle: Source, lanes: Source, ops: [AtomicOp; 2]) -> Vec<(Source, AtomicOp)> {
        let signed = self.attribute(handle, TextureAttribute::Signed);
        (0..).zip(ops).map(|(value, op)| (self.lanes_with(lanes, signed, value), op)).collect()
    }

    /// The format is known only at run time, so there is a store for each size of texel.
    fn store_formatted(&mut self, place: [Source; 5], edge: BoundaryMode, channels: &[Source]) {
        let mut sources = [&place[..1], channels].concat();
        sources.resize(5, imm(0));
        let words = self.code.effect_into_words(Op::Texture(TextureOp::Format), 4, &sources);
        let (address, inside) = self.locate_texel(place, None, edge);
        let texel_bytes = self.attribute(place[0], TextureAttribute::TexelBytes);
        for bytes in TEXEL_SIZES {
            let (lanes, words) = (self.lanes_with(inside, texel_bytes, bytes), &words[..bytes.div_ceil(4) as usize]);
            self.code.effect_where(lanes, Op::Store(access(bytes)), 0, &[&[address], words].concat());
        }
    }
}
