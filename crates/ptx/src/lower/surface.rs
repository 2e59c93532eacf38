//! `suld`, `sust` and `sured`. Each finds its address in the texture unit, and is then an access to global memory.

use softwarp_ir::{Access, AtomicOp, BoundaryMode, Geometry, IntOp, IntType, Op, Order, Source, TextureAttribute};

use super::function::Lowering;
use super::operand::Fit;
use super::texture::GEOMETRIES;
use crate::error::Result;
use crate::syntax::Operand;
use crate::syntax::Ty::*;
use softwarp_ir::build::{imm, surface_access as access};

const EDGES: [(&str, BoundaryMode); 3] =
    [(".trap", BoundaryMode::Trap), (".clamp", BoundaryMode::Clamp), (".zero", BoundaryMode::Zero)];
/// Past the end of any row, and small enough that its offset in bytes does not wrap.
const FARTHEST_COLUMN: u32 = 1 << 24;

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
                (self.code.locate_texel(place, Some(bytes), edge), Op::Load { access: access(bytes), signed: false });
            let words = self.code.effect_where(inside, load, bytes.div_ceil(4), &[address]);
            return self.scatter(&elements, ty, Fit::OrWider, &words);
        }
        let Some(op) = reduction else {
            let words = self.gather(&elements, ty, Fit::OrWider)?;
            if by_texel {
                self.code.store_formatted((place, edge), (None, access), &words);
            } else {
                let (address, inside) = self.code.locate_texel(place, Some(bytes), edge);
                self.code.effect_where(inside, Op::Store(access(bytes)), 0, &[&[address], &words[..]].concat());
            }
            return Ok(());
        };
        if by_texel {
            let column = self.code.int(IntOp::Min, IntType::S32, &[place[1], imm(FARTHEST_COLUMN)]);
            let column = self.code.int(IntOp::Max, IntType::S32, &[column, imm(!0)]);
            place[1] = self.code.word(IntOp::MulLow, &[column, imm(bytes)]);
        }
        let (value, (address, inside)) =
            (self.source(elements[0], ty)?, self.code.locate_texel(place, Some(bytes), edge));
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

    /// The operation for unsigned formats and the one for signed formats, each with its lanes.
    fn by_sign(&mut self, handle: Source, lanes: Source, ops: [AtomicOp; 2]) -> Vec<(Source, AtomicOp)> {
        let signed = self.code.texture_attribute(handle, TextureAttribute::Signed, imm(0));
        (0..).zip(ops).map(|(value, op)| (self.code.lanes_with(lanes, signed, value), op)).collect()
    }
}
