//! `cp.async`, and the groups in which asynchronous work is awaited.

use softwarp_ir::{
    Access, AsyncGroup, AsyncOp, BarrierOp, Caching, IntOp, IntType, MaskOp, Op, Relation, Role, Source, Space,
};

use super::function::Lowering;
use super::memory::PREFETCH_SIZES;
use crate::error::{Result, malformed};
use crate::syntax::Ty::*;
use crate::syntax::{Operand, OperandKind};
use softwarp_ir::build::imm;

const WARPGROUP_THREADS: u32 = 128;

impl<'a> Lowering<'a, '_> {
    pub fn copy(&mut self) -> Result<()> {
        self.must_have(".async")?;
        let bulk = self.has(".bulk");
        if bulk && self.spelling().contains(".wait_group") {
            self.has(".read");
        }
        if self.group(if bulk { AsyncGroup::Bulk } else { AsyncGroup::Copies })? {
            Ok(())
        } else if bulk {
            self.bulk_copy()
        } else if self.has(".mbarrier") {
            self.arrive_after_copies()
        } else {
            self.copy_to_shared()
        }
    }

    /// Lowers an instruction that closes or awaits groups, and says whether it is one.
    pub fn group(&mut self, queue: AsyncGroup) -> Result<bool> {
        let ops = if self.has(".commit_group") {
            self.operands::<0>().map(|_| vec![AsyncOp::Commit(queue)])?
        } else if queue == AsyncGroup::Copies && self.has(".wait_all") {
            self.operands::<0>().map(|_| vec![AsyncOp::Commit(queue), AsyncOp::Wait(queue, 0)])?
        } else if self.has(".wait_group") {
            vec![AsyncOp::Wait(queue, self.literal(&self.operands::<1>()?[0])?.try_into().unwrap_or(u8::MAX))]
        } else {
            return Ok(false);
        };
        // Each warp computes its part as it issues it, and a product has ended only once all four have.
        if matches!(ops[..], [AsyncOp::Wait(AsyncGroup::Wgmma, _)]) {
            self.code.effect(Op::Barrier(BarrierOp::Warpgroup), &[], &[imm(0), imm(WARPGROUP_THREADS)]);
        }
        ops.into_iter().for_each(|op| self.code.effect(Op::Async(op), &[], &[]));
        Ok(true)
    }

    fn copy_to_shared(&mut self) -> Result<()> {
        let caching = self.must_choose(&[(".ca", Caching::Default), (".cg", Caching::SkipL1)])?;
        let spaces = [self.space(), self.space()];
        self.allow(spaces == [Space::Shared, Space::Global])?;
        self.has_any(&PREFETCH_SIZES);
        let hinted = self.spelling().contains("::cache_hint");
        let operands = self.access_operands(self.operand_list.len().saturating_sub(hinted.into()).clamp(3, 4))?;
        let (to, from) = (self.address(&operands[0], Space::Shared)?, self.address(&operands[1], Space::Global)?);
        let bytes @ (4 | 8 | 16) = self.literal(&operands[2])? else {
            return malformed(operands[2].at, "`cp.async` copies 4, 8 or 16 bytes");
        };
        let like = Access { role: Role::AsyncCopy, caching, ..Access::plain(Space::Global, bytes as u8) };
        let access = from.access(like);
        let words = match operands.get(3) {
            None => self.code.effect_into_words(Op::Load { access, signed: false }, bytes as u32 / 4, &[from.base]),
            Some(limit) => self.load_part(access, from.base, limit)?,
        };
        self.code.effect(Op::Store(to.access(like)), &[], &[&[to.base], &words[..]].concat());
        Ok(())
    }

    /// `limit` is the bytes to read, or a predicate that says to read none. The rest are zero.
    fn load_part(&mut self, access: Access, base: Source, limit: &'a Operand<'a>) -> Result<Vec<Source>> {
        let (load, count) = (Op::Load { access, signed: false }, u32::from(access.bytes) / 4);
        if matches!(limit.kind, OperandKind::Not(_))
            || self.named_register(limit)?.is_some_and(|register| register.ty == Pred)
        {
            let ignores = self.source(limit, Pred)?;
            let reads = self.code.logic(MaskOp::Not, &[ignores]);
            return Ok(self.code.effect_where(reads, load, count, &[base]));
        }
        let (bytes, code) = (self.source(limit, U32)?, &mut self.code);
        if bytes.constant() == Some(4 * u64::from(count)) {
            return Ok(code.effect_into_words(load, count, &[base]));
        }
        let (reads, bits) =
            (code.compare(Relation::NE, IntType::U32, bytes, imm(0)), code.word(IntOp::Shl, &[bytes, imm(3)]));
        let load = Op::Load { access: Access { partial: true, ..access }, signed: false };
        let words = code.effect_where(reads, load, count, &[base]);
        let cut = |(word, index): (Source, u32)| {
            let past = code.word(IntOp::Max, &[bits, imm(32 * index)]);
            let kept = code.offset(past, -32 * i64::from(index));
            let dropped = code.word(IntOp::Shl, &[imm(!0), kept]);
            code.word(IntOp::Logic3(0xf0 & !0xcc), &[word, dropped, imm(0)])
        };
        Ok(words.into_iter().zip(0..).map(cut).collect())
    }
}
