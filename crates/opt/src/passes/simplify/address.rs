//! Folds address arithmetic into accesses: `base + scale * index + offset`, with a base that all
//! lanes share. Such an access needs no 64-bit arithmetic in any lane.

use softwarp_ir::*;

use super::Simplifier;
use crate::passes::hoist::fits_prologue;

const MAX_DEPTH: u32 = 4;

/// An address as a sum.
#[derive(Default)]
struct Terms {
    constant: u64,
    uniform: Vec<Source>,
    index: Option<(Word, Index)>,
}

impl Simplifier<'_> {
    pub(super) fn fold_address(&mut self, inst: &mut Inst) {
        let Some(mut access) = inst.op.access().copied().filter(|access| access.index.is_none()) else { return };
        let mut base = inst.sources[0];
        while let Some(Inst { op: Op::Alu(Alu::Int(IntOp::Add, ty)), sources, .. }) = self.definitions.of(base)
            && ty.bits() >= 32
            && let Some(constant) = sources[1].constant()
        {
            access.offset =
                access.offset.wrapping_add(if ty.bits() == 32 { (constant as i32).into() } else { constant as i64 });
            base = sources[0];
        }
        // Far offsets could leave the window.
        if access.space == Space::Generic && access.offset.unsigned_abs() < 1 << 24 {
            (access.space, base) = match base.hi {
                Some(Word::Imm(window::SHARED)) => (Space::Shared, base.lo.into()),
                Some(Word::Imm(window::LOCAL)) => (Space::Local, base.lo.into()),
                Some(Word::Imm(window::PARAM)) => (Space::Param, base.lo.into()),
                _ => (Space::Generic, base),
            };
        }
        let mut terms = Terms::default();
        // An address that is hoisted whole costs nothing as it is.
        if self.hoister.is_some()
            && (base.hi.is_some() || !fits_prologue(self.varies(base)))
            && self.collect(base, MAX_DEPTH, &mut terms).is_some()
            && let Some((word, index)) = terms.index
            && let Some(sum) = self.sum(&terms.uniform, base, inst.origin)
        {
            (base, access.index) = (sum, Some(index));
            access.offset = access.offset.wrapping_add(terms.constant as i64);
            inst.sources.push(word.into());
        }
        inst.sources[0] = base;
        inst.op.access_mut().into_iter().for_each(|old| *old = access);
    }

    /// Gives `None` if the value is no such sum.
    fn collect(&self, value: Source, depth: u32, terms: &mut Terms) -> Option<()> {
        if let Some(constant) = value.constant() {
            terms.constant = terms.constant.wrapping_add(constant);
            return Some(());
        }
        if !self.varies(value).by_thread() {
            terms.uniform.push(value);
            return Some(());
        }
        let is_pair = value.hi.is_some();
        let whole = |ty: IntType| ty.bits() == if is_pair { 64 } else { 32 };
        let wide = |ty: IntType| is_pair && ty.bits() == 32;
        let scale = |factor: Source| factor.constant().filter(|factor| factor.is_power_of_two() && *factor < 1 << 16);
        let definition = self.definitions.of(value).filter(|_| depth > 0).map(|inst| (inst.op, &inst.sources[..]));
        let (word, scale, signed) = match definition {
            Some((Op::Alu(Alu::Int(IntOp::Add, ty)), &[a, b])) if whole(ty) => {
                return self.collect(a, depth - 1, terms).and_then(|()| self.collect(b, depth - 1, terms));
            }
            Some((Op::Alu(Alu::Int(IntOp::MulWide, ty)), &[a, b])) if wide(ty) => (a.lo, scale(b)?, ty.signed()),
            Some((Op::Alu(Alu::Int(IntOp::MadWide, ty)), &[a, b, c])) if wide(ty) => {
                self.collect(c, depth - 1, terms)?;
                (a.lo, scale(b)?, ty.signed())
            }
            Some((Op::Alu(Alu::Int(IntOp::Shl, ty)), &[a, b]))
                if !is_pair && whole(ty) && b.constant().is_some_and(|by| by < 16) =>
            {
                (a.lo, 1 << b.constant()?, true)
            }
            _ if is_pair => self.extended_word(value).map(|(word, signed)| (word, 1, signed))?,
            _ => (value.lo, 1, true),
        };
        terms.index.replace((word, Index { scale: scale as u32, signed })).is_none().then_some(())
    }

    /// Hoists a sum of uniform values that have the width of `like`.
    fn sum(&mut self, values: &[Source], like: Source, origin: Origin) -> Option<Source> {
        let Some((first, rest)) = values.split_first() else { return Some(like.map(|_| Word::Imm(0))) };
        let add = Op::Alu(Alu::Int(IntOp::Add, if like.hi.is_some() { IntType::U64 } else { IntType::U32 }));
        // Hoisting replaces the results' registers, so any word register serves to give their shape.
        let any = like.words().find_map(Word::reg)?;
        rest.iter().try_fold(*first, |sum, value| {
            Some(self.hoist(&Inst::new(add, &[like.map(|_| any)], &[sum, *value], origin))?[0])
        })
    }
}
