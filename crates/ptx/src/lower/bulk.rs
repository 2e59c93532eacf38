//! Bulk copies, and changes to the maps of tensors.

use softwarp_ir::tensor_map::{self as map, Field};
use softwarp_ir::{Access, BulkCopy, IntOp, Op, ProxyFence, Route, Source, Space, Special, TensorMode, WarpOp};

use super::function::Lowering;
use super::mbarrier::COUNTS_BYTES;
use super::memory::SCOPES;
use crate::error::{Result, malformed, unsupported};
use crate::syntax::Ty::{self, *};
use crate::syntax::{Operand, OperandKind};
use softwarp_ir::build::{high, imm, low};

const DIMENSIONS: [(&str, u8); 5] = [(".1d", 1), (".2d", 2), (".3d", 3), (".4d", 4), (".5d", 5)];
const MODES: [(&str, TensorMode); 7] = [
    (".tile", TensorMode::Tile),
    (".tile::gather4", TensorMode::FourRows),
    (".tile::scatter4", TensorMode::FourRows),
    (".im2col", TensorMode::Im2col),
    (".im2col_no_offs", TensorMode::Im2col),
    (".im2col::w", TensorMode::Im2colWide { fixed: false }),
    (".im2col::w::128", TensorMode::Im2colWide { fixed: true }),
];

/// Each with its number of entries.
const FIELDS: [(&str, (Field, usize)); 11] = [
    (".global_address", (map::ADDRESS, 1)),
    (".rank", (map::RANK, 1)),
    (".box_dim", (map::BOX, map::MAX_RANK)),
    (".global_dim", (map::SIZES, map::MAX_RANK)),
    (".global_stride", (map::STRIDES, map::MAX_RANK - 1)),
    (".element_stride", (map::STEPS, map::MAX_RANK)),
    (".elemtype", (map::ELEMENT, 1)),
    (".interleave_layout", (map::INTERLEAVE, 1)),
    (".swizzle_mode", (map::SWIZZLE, 1)),
    (".swizzle_atomicity", (map::ATOMICITY, 1)),
    (".fill_mode", (map::FILL, 1)),
];

impl<'a> Lowering<'a, '_> {
    pub fn bulk_copy(&mut self) -> Result<()> {
        let dimensions = if self.has(".tensor") { self.must_choose(&DIMENSIONS)? } else { 0 };
        let mode = self.choose(&MODES).unwrap_or(TensorMode::Tile);
        self.allow(match mode {
            TensorMode::Tile => true,
            TensorMode::FourRows => dimensions == 2,
            TensorMode::Im2col | TensorMode::Im2colWide { .. } => dimensions > 2,
        })?;
        let pair = self.choose(&[(".cta_group::1", false), (".cta_group::2", true)]).unwrap_or(false);
        if self.has(".prefetch") {
            self.must_have(".L2")?;
            self.space();
            self.has(".L2::cache_hint");
            return self.all_operands().map(drop);
        }
        let route = match [self.space(), self.space()] {
            [Space::Shared, Space::Global] => Route::Load,
            [Space::Global, Space::Shared] => Route::Store,
            spaces => self.allow(spaces == [Space::Shared; 2] && dimensions == 0).map(|()| Route::Peer)?,
        };
        self.must_have(if route == Route::Store { ".bulk_group" } else { COUNTS_BYTES })?;
        let (multicast, mut reduction) = (route == Route::Load && self.has(".multicast::cluster"), None);
        if route != Route::Load && self.has(".reduce") {
            let ty = if dimensions > 0 { U32 } else { self.ty(&[F16, Bf16, B32, U32, S32, B64, U64, S64, F32, F64])? };
            self.has(".noftz");
            reduction = self.reduction(ty).map(|op| (op, ty.bytes() as u8));
            self.allow(reduction.is_some())?;
        }

        let masked = route == Route::Store && dimensions == 0 && reduction.is_none() && self.has(".cp_mask");
        let copy = BulkCopy { route, dimensions, mode, multicast, pair, masked, reduction };
        let listed = if mode == TensorMode::FourRows { copy.coordinates() } else { dimensions };
        let (signals, offsets) = (route != Route::Store, copy.coordinates() - listed);
        let optional = [dimensions == 0, signals, offsets > 0, multicast];
        // A mask comes after the cache policy.
        let mask = if masked { self.operand_list.split_off_last() } else { None };
        let mut operands = self.access_operands(2 + optional.into_iter().filter(|present| *present).count())?;
        let [to, from] = [self.next_operand(&mut operands)?, self.next_operand(&mut operands)?];
        let (shared, other) = if route == Route::Store { (from, to) } else { (to, from) };
        let mut sources = vec![self.whole_address(shared, Space::Shared)?, imm(0), imm(0), imm(0), imm(0)];
        if dimensions == 0 {
            sources[1] = self.whole_address(other, if route == Route::Peer { Space::Shared } else { Space::Global })?;
            sources[2] = self.source(self.next_operand(&mut operands)?, U32)?;
        } else {
            let (handle, coordinates) = self.indexed(other)?;
            sources[1] = handle;
            sources.extend(self.values(coordinates, listed.into(), S32)?);
        }
        if signals {
            sources[3] = self.whole_address(self.next_operand(&mut operands)?, Space::Shared)?;
        }
        if offsets > 0 {
            sources.extend(self.values(self.next_operand(&mut operands)?, offsets.into(), U16)?);
        }
        if multicast {
            sources[4] = self.source(self.next_operand(&mut operands)?, U16)?;
        }
        if let Some(mask) = mask {
            sources[4] = self.source(mask, U16)?;
        }
        if self.opcode.text == "multimem" {
            self.allow(route == Route::Store && dimensions == 0)?;
            self.for_each_member(sources[1], |code, member| {
                sources[1] = member.address;
                code.effect(Op::BulkCopy(copy), &[], &sources);
            });
        } else {
            self.code.effect(Op::BulkCopy(copy), &[], &sources);
        }
        Ok(())
    }

    pub fn whole_address(&mut self, operand: &'a Operand<'a>, space: Space) -> Result<Source> {
        self.address(operand, space).map(|address| self.whole(address))
    }

    pub fn values(&mut self, operand: &'a Operand<'a>, count: u32, ty: Ty) -> Result<Vec<Source>> {
        self.vector(operand, count)?.into_iter().map(|element| self.source(element, ty)).collect()
    }

    /// Of `[a, {b, c}]`: `a` as a generic address, and the list.
    pub fn indexed(&mut self, operand: &'a Operand<'a>) -> Result<(Source, &'a Operand<'a>)> {
        let OperandKind::Indexed(parts) = &operand.kind else {
            return malformed(operand.at, "expected `[a, {coordinates}]`");
        };
        let [handle, coordinates] = &parts[..] else {
            return unsupported(operand.at, "a sampler apart from its texture is not supported");
        };
        if self.named_register(handle)?.is_some() {
            return Ok((self.source(handle, B64)?, coordinates));
        }
        let address = self.variable_address(handle)?;
        Ok((self.generic(address), coordinates))
    }

    pub fn tensor_map(&mut self) -> Result<()> {
        if self.must_choose(&[(".replace", false), (".cp_fenceproxy", true)])? {
            return self.publish_tensor_map();
        }
        self.must_have(".tile")?;
        self.must_have(".b1024")?;
        let ((field, entries), space, ty) = (self.must_choose(&FIELDS)?, self.space(), self.ty(&[B32, B64])?);
        self.allow((ty == B64) == (field.bytes == 8))?;
        let operands = self.counted_operands(if entries > 1 { 3 } else { 2 })?;
        let index = if entries > 1 { self.literal(&operands[1])? } else { 0 };
        if index >= entries as u64 {
            return malformed(operands[1].at, format!("this field has {entries} entries"));
        }
        let (address, value) = (self.address(&operands[0], space)?, self.source(&operands[operands.len() - 1], ty)?);
        if address.space == Space::Shared {
            // A card allocates at least a map's size, and code counts on that. This much keeps the dynamic part aligned.
            self.undeclared_shared(1024, false);
        }
        let offset = address.offset.wrapping_add((field.offset + index as usize * field.bytes) as i64);
        let access = Access { offset, ..Access::plain(address.space, field.bytes as u8) };
        self.code.effect(Op::Store(access), &[], &[address.base, low(value), high(value)][..1 + ty.words() as usize]);
        Ok(())
    }

    /// Each lane copies one word.
    fn publish_tensor_map(&mut self) -> Result<()> {
        let spaces = [self.space(), self.space()];
        self.allow(spaces == [Space::Global, Space::Shared])?;
        [".tensormap::generic", ".release"].into_iter().try_for_each(|modifier| self.must_have(modifier))?;
        self.must_choose(&SCOPES)?;
        self.sync_aligned()?;
        let [to, from, _bytes] = self.operands()?;
        let (to, from) = (self.address(to, Space::Global)?, self.address(from, Space::Shared)?);
        let (code, word) = (&mut self.code, Access::plain(Space::Global, 4));
        code.effect(Op::Warp(WarpOp::Sync), &[], &[imm(!0)]);
        let lane = code.special(Special::LaneId);
        let source = code.word(IntOp::MadLow, &[lane, imm(4), from.base]);
        let target = code.word(IntOp::MadWide, &[lane, imm(4), to.base]);
        let value = code.effect_into_words(Op::Load { access: from.access(word), signed: false }, 1, &[source]);
        code.effect(Op::Store(to.access(word)), &[], &[target, value[0]]);
        code.effect(Op::ProxyFence(ProxyFence::ReleaseMaps), &[], &[]);
        // The instruction is the whole warp's, so any lane may go on to use the map.
        code.effect(Op::Warp(WarpOp::Sync), &[], &[imm(!0)]);
        Ok(())
    }
}
