//! Blackwell's tensor memory and its products.

use softwarp_ir::tensor_memory::{CopyShape, Fragment, FragmentShape, Kind, Packing, Product, TensorMemoryOp, Verb};
use softwarp_ir::{AsyncGroup, AsyncOp, Dest, Op, Source, Space, Summation, WarpOp};

use super::function::Lowering;
use crate::error::{Result, malformed};
use crate::syntax::Ty::*;
use crate::syntax::{Operand, OperandKind};
use softwarp_ir::build::{imm, pair};

type Handler<'a, 'b> = fn(&mut Lowering<'a, 'b>) -> Result<()>;

const KINDS: [(&str, Kind); 7] = [
    (".kind::f16", Kind::F16),
    (".kind::tf32", Kind::Tf32),
    (".kind::f8f6f4", Kind::F8f6f4),
    (".kind::i8", Kind::I8),
    (".kind::mxf8f6f4", Kind::Mxf8f6f4),
    (".kind::mxf4", Kind::Mxf4),
    (".kind::mxf4nvf4", Kind::Mxf4nvf4),
];
pub(super) const PACKINGS: [(&str, Packing); 2] = [(".b6x16_p32", Packing(6)), (".b4x16_p64", Packing(4))];

impl<'a, 'b> Lowering<'a, 'b> {
    pub fn tcgen05(&mut self) -> Result<()> {
        let handlers: [(&str, Handler<'a, 'b>); 13] = [
            (".alloc", Self::allocate_columns),
            (".dealloc", Self::free_columns),
            (".relinquish_alloc_permit", Self::relinquish),
            (".ld", Self::load_from_tensor_memory),
            (".st", Self::store_to_tensor_memory),
            (".wait::ld", |this| this.wait_for(AsyncGroup::TensorLoads)),
            (".wait::st", |this| this.wait_for(AsyncGroup::TensorStores)),
            (".cp", Self::copy_to_tensor_memory),
            (".shift", Self::shift_lanes),
            (".mma", Self::tensor_product),
            (".commit", Self::commit_work),
            // Nothing here is ever moved across a barrier.
            (".fence::before_thread_sync", |this| this.operands::<0>().map(drop)),
            (".fence::after_thread_sync", |this| this.operands::<0>().map(drop)),
        ];
        self.must_choose(&handlers)?(self)
    }

    fn cta_group(&mut self) -> Result<bool> {
        self.must_choose(&[(".cta_group::1", false), (".cta_group::2", true)])
    }

    fn on_tensor_memory(&mut self, (verb, pair): (Verb, bool), dests: &[Dest], sources: &[Source]) {
        self.code.effect(Op::TensorMemory(TensorMemoryOp { verb, pair }), dests, sources);
    }

    fn meet_warp(&mut self) {
        self.code.effect(Op::Warp(WarpOp::Sync), &[], &[imm(!0)]);
    }

    /// A register and a constant in brackets.
    fn tensor_address(&mut self, operand: &'a Operand<'a>) -> Result<Source> {
        self.whole_address(operand, Space::Local)
    }

    fn allocate_columns(&mut self) -> Result<()> {
        let (pair, space, _) = (self.cta_group()?, self.space(), self.ty(&[B32])?);
        self.sync_aligned()?;
        let [to, columns] = self.operands()?;
        let to = self.shared_operand(to, space)?;
        let sources = [self.whole(to), self.source(columns, U32)?];
        self.meet_warp();
        self.repeat_until(Op::TensorMemory(TensorMemoryOp { verb: Verb::Allocate, pair }), &sources);
        // Any lane may go on to read the address.
        self.meet_warp();
        Ok(())
    }

    fn free_columns(&mut self) -> Result<()> {
        let (pair, _) = (self.cta_group()?, self.ty(&[B32])?);
        self.sync_aligned()?;
        let [address, columns] = self.operands()?;
        let sources = [self.source(address, B32)?, self.source(columns, U32)?];
        self.meet_warp();
        self.on_tensor_memory((Verb::Free, pair), &[], &sources);
        Ok(())
    }

    fn relinquish(&mut self) -> Result<()> {
        self.cta_group()?;
        self.sync_aligned()?;
        self.operands::<0>()?;
        self.on_tensor_memory((Verb::Relinquish, false), &[], &[]);
        Ok(())
    }

    /// Takes the modifiers. Gives the fragment, and the operands other than the distance of a split one.
    fn fragment(&mut self, packing: &str, split_at: usize) -> Result<(Fragment, [&'a Operand<'a>; 2])> {
        self.sync_aligned()?;
        let (mut shape, each) = self.must_choose(&[
            (".32x32b", (FragmentShape::Words, 1)),
            (".16x64b", (FragmentShape::Doubles, 1)),
            (".16x128b", (FragmentShape::Quads, 2)),
            (".16x256b", (FragmentShape::Octets, 4)),
            (".16x32bx2", (FragmentShape::Split(0), 1)),
        ])?;
        let repeats = self.take(|text| text.strip_prefix(".x")?.parse::<u8>().ok()).unwrap_or(0);
        let (words, packed, _) = (u32::from(repeats) * each, self.has(packing), self.ty(&[B32])?);
        self.allow(words.is_power_of_two() && words <= 128)?;
        let mut operands = Vec::from_iter(self.counted_operands(2 + usize::from(shape == FragmentShape::Split(0)))?);
        if operands.len() == 3 {
            shape = FragmentShape::Split(self.literal(operands.remove(split_at))? as u16);
        }
        Ok((Fragment { shape, words: words as u8, packed }, [operands[0], operands[1]]))
    }

    fn load_from_tensor_memory(&mut self) -> Result<()> {
        let (fragment, [registers, address]) = self.fragment(".pack::16b", 2)?;
        let (dests, address) = (self.dests(registers, fragment.words.into(), B32)?, self.tensor_address(address)?);
        self.on_tensor_memory((Verb::Load(fragment), false), &dests, &[address]);
        Ok(())
    }

    fn store_to_tensor_memory(&mut self) -> Result<()> {
        let (fragment, [address, registers]) = self.fragment(".unpack::16b", 1)?;
        let sources = [vec![self.tensor_address(address)?], self.values(registers, fragment.words.into(), B32)?];
        self.on_tensor_memory((Verb::Store(fragment), false), &[], &sources.concat());
        Ok(())
    }

    fn wait_for(&mut self, group: AsyncGroup) -> Result<()> {
        self.sync_aligned()?;
        self.operands::<0>()?;
        self.meet_warp();
        self.code.effect(Op::Async(AsyncOp::Wait(group, 0)), &[], &[]);
        Ok(())
    }

    fn copy_to_tensor_memory(&mut self) -> Result<()> {
        let pair = self.cta_group()?;
        let mut shape = self.must_choose(&[
            (".128x256b", CopyShape::AllLanes(2)),
            (".128x128b", CopyShape::AllLanes(1)),
            (".4x256b", CopyShape::OnePerQuarter),
            (".64x128b", CopyShape::Twice { neighbours: false }),
            (".32x128b", CopyShape::FourTimes),
        ])?;
        match &mut shape {
            CopyShape::Twice { neighbours } => {
                *neighbours = self.must_choose(&[(".warpx2::02_13", false), (".warpx2::01_23", true)])?
            }
            CopyShape::FourTimes => self.must_have(".warpx4")?,
            CopyShape::AllLanes(_) | CopyShape::OnePerQuarter => {}
        }
        let packing = if self.has(".b8x16") { self.must_choose(&PACKINGS)? } else { Packing::BYTES };
        let [address, descriptor] = self.operands()?;
        let sources = [self.tensor_address(address)?, self.source(descriptor, B64)?];
        self.on_tensor_memory((Verb::Copy(shape, packing), pair), &[], &sources);
        Ok(())
    }

    fn shift_lanes(&mut self) -> Result<()> {
        let pair = self.cta_group()?;
        self.must_have(".down")?;
        let address = self.tensor_address(&self.operands::<1>()?[0])?;
        self.on_tensor_memory((Verb::Shift, pair), &[], &[address]);
        Ok(())
    }

    fn commit_work(&mut self) -> Result<()> {
        let (pair, space, multicast) = (self.cta_group()?, self.space(), self.has(".multicast::cluster"));
        self.must_have(".mbarrier::arrive::one")?;
        self.ty(&[B64])?;
        let operands = self.counted_operands(1 + usize::from(multicast))?;
        let barrier = self.shared_operand(&operands[0], space)?;
        let sources = [self.whole(barrier), operands.get(1).map_or(Ok(imm(0)), |blocks| self.source(blocks, U16))?];
        self.on_tensor_memory((Verb::Commit { multicast }, pair), &[], &sources);
        Ok(())
    }

    /// Takes the kind, and `.block_scale` with its size. Gives the scale factors of each row too.
    pub fn scaled_kind(&mut self) -> Result<(Kind, u8)> {
        let kind = self.must_choose(&KINDS)?;
        let (usual, most) = match kind {
            Kind::Mxf8f6f4 => (1, 1),
            Kind::Mxf4 => (2, 2),
            Kind::Mxf4nvf4 => (2, 4),
            Kind::F16 | Kind::Tf32 | Kind::F8f6f4 | Kind::I8 => return Ok((kind, 0)),
        };
        self.must_have(".block_scale")?;
        let sizes =
            [(".scale_vec::1X", 1), (".scale_vec::2X", 2), (".scale_vec::4X", 4), (".block16", 4), (".block32", usual)];
        let count = self.choose(&sizes).unwrap_or(usual);
        self.allow((usual..=most).contains(&count)).map(|()| (kind, count))
    }

    fn tensor_product(&mut self) -> Result<()> {
        let (is_pair, (kind, scales)) = (self.cta_group()?, self.scaled_kind()?);
        let [weight_stationary, sparse, shifts_a] = [".ws", ".sp", ".ashift"].map(|modifier| self.has(modifier));
        // The tensor cores may read a matrix again whatever this says.
        self.take(|text| text.starts_with(".collector::").then_some(()));
        let mut operands = self.all_operands()?;
        let Some([d, a, b]) = operands.split_off(..3) else { return self.wrong_count("more") };
        let a_in_tensor_memory = matches!(a.kind, OperandKind::Address(_));
        self.allow(!(weight_stationary && (is_pair || scales > 0)) && (a_in_tensor_memory || !shifts_a))?;
        let a = if a_in_tensor_memory { pair(self.tensor_address(a)?, imm(0)) } else { self.source(a, B64)? };
        let (d, b) = (self.tensor_address(d)?, self.source(b, B64)?);
        let next_address = |this: &mut Self, operands: &mut _, is_there: bool| match is_there {
            true => this.tensor_address(this.next_operand(operands)?),
            false => Ok(imm(0)),
        };
        let metadata = next_address(self, &mut operands, sparse)?;
        let instruction = self.source(self.next_operand(&mut operands)?, B32)?;
        let [scale_a, scale_b] =
            [next_address(self, &mut operands, scales > 0)?, next_address(self, &mut operands, scales > 0)?];
        let (mut disabled, mut zero_columns, mut addend_shift) = (Vec::new(), Source::imm64(0), 0);
        if let [lanes @ Operand { kind: OperandKind::Vector(_), .. }, rest @ ..] = operands {
            (disabled, operands) = (self.values(lanes, 4 << u32::from(is_pair), B32)?, rest);
        }
        disabled.resize(8, imm(0));
        let adds = self.source(self.next_operand(&mut operands)?, Pred)?;
        match operands.split_off_first() {
            Some(mask) if weight_stationary => zero_columns = self.source(mask, B64)?,
            Some(shift) => match self.literal(shift)? {
                bits @ 0..16 if matches!(kind, Kind::F16 | Kind::Tf32) => addend_shift = bits as u8,
                _ => return malformed(shift.at, "`scale-input-d` is 0 to 15, and only for `f16` and `tf32`"),
            },
            None => {}
        }
        self.no_more_operands(operands)?;
        let product = Product {
            kind,
            weight_stationary,
            sparse,
            a_in_tensor_memory,
            shifts_a,
            scales,
            addend_shift,
            summation: Summation::ONE_GROUP,
            f16_min_exponent: Summation::ONE_GROUP.min_exponent,
        };
        let sources = [&[d, a, b, instruction, adds, metadata, scale_a, scale_b, zero_columns], &disabled[..]].concat();
        self.on_tensor_memory((Verb::Mma(product), is_pair), &[], &sources);
        Ok(())
    }
}
