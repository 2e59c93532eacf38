//! The induction variable of a counted loop.

use softwarp_ir::*;

use super::{InstBuilder, SelfLoop};

/// Each trip does `reg += step`, and the loop goes on while `reg relation bound`.
pub struct Counter {
    reg: Reg,
    step: i64,
    relation: Relation,
    bound: Source,
    signed: bool,
    /// Of the addition.
    pub step_origin: Origin,
    pub compare: Inst,
}

impl Counter {
    /// It has 32 bits, and moves towards its bound.
    pub fn find(function: &Function, SelfLoop { block, repeats, .. }: SelfLoop) -> Option<Self> {
        let insts = &function.blocks[block].insts;
        let writers = |reg: Reg| insts.iter().enumerate().filter(move |(_, inst)| inst.writes().any(|own| own == reg));
        let (compared_at, compare) = writers(repeats.mask).next_back()?;
        let (Op::Alu(Alu::Compare { relation, ty: Type::Int(ty), .. }), None) = (compare.op, compare.guard) else {
            return None;
        };
        let is_invariant = |source: Source| source.lo.reg().is_none_or(|reg| writers(reg).next().is_none());
        let relation = Relation(if repeats.negated { relation.inverse() } else { relation }.0 & Relation::ORDERED.0);
        let (counter, bound, relation) = match compare.sources[..] {
            [a, b] if is_invariant(b) => (a, b, relation),
            // Less and greater change places.
            [a, b] if is_invariant(a) => (b, a, Relation(relation.0.reverse_bits() >> 5)),
            _ => return None,
        };
        let reg = counter.lo.reg().filter(|_| ty.bits() == 32)?;
        let [(stepped_at, stepping)] = writers(reg).collect::<Vec<_>>()[..] else { return None };
        let step = match (stepping.op, &stepping.sources[..], stepping.guard) {
            (Op::Alu(Alu::Int(IntOp::Add, IntType::U32 | IntType::S32)), &[from, by], None) if from == counter => {
                i64::from(by.constant()? as i32)
            }
            _ => return None,
        };
        let (before, past) = if step > 0 { (Relation::LT, Relation::GT) } else { (Relation::GT, Relation::LT) };
        let approaches = relation.includes(before) && (relation == Relation::NE || !relation.includes(past));
        let signed = ty.signed() || relation == Relation::NE;
        (approaches && (1..1 << 20).contains(&step.abs()) && stepped_at < compared_at).then(|| Self {
            reg,
            step,
            relation,
            bound,
            signed,
            step_origin: stepping.origin,
            compare: compare.clone(),
        })
    }

    /// The least and the greatest value that it can be compared as.
    fn range(&self) -> (i64, i64) {
        if self.signed { (i32::MIN.into(), i32::MAX.into()) } else { (0, u32::MAX.into()) }
    }

    /// If the bound is constant, the block before the loop sets the counter to a constant, and it never wraps.
    pub fn trips(&self, before: &Block) -> Option<usize> {
        let start = before.insts.iter().rfind(|inst| inst.writes().any(|reg| reg == self.reg))?;
        let first =
            start.sources.first().filter(|_| start.op == Op::Alu(Alu::Copy) && start.guard.is_none())?.constant()?;
        let [first, bound] =
            [first, self.bound.constant()?].map(|bits| if self.signed { (bits as i32).into() } else { bits as i64 });
        let distance = (bound - first) * self.step.signum() + i64::from(self.relation.includes(Relation::EQ));
        let trips = u64::try_from(distance).ok().filter(|distance| *distance > 0)?.div_ceil(self.step.unsigned_abs());
        let (last, (least, most)) = (first + trips as i64 * self.step, self.range());
        ((least..=most).contains(&last) && (self.relation != Relation::NE || last == bound)).then_some(trips as usize)
    }

    fn ty(&self) -> IntType {
        if self.signed { IntType::S32 } else { IntType::U32 }
    }

    /// A value before which so many trips are left: the bound less the steps of all but one, clamped so as not to wrap.
    pub(super) fn limit(&self, builder: &mut InstBuilder, trips: usize) -> Source {
        let (span, (least, most)) = (self.step * (trips as i64 - 1), self.range());
        let (clamp, edge) = if self.step > 0 { (IntOp::Max, least) } else { (IntOp::Min, most) };
        let bound =
            builder.word(Op::Alu(Alu::Int(clamp, self.ty())), &[self.bound, Source::imm32((edge + span) as u32)]);
        builder.int(IntOp::Add, &[bound, Source::imm32(-span as u32)])
    }

    pub(super) fn is_before(&self, builder: &mut InstBuilder, limit: Source) -> Reg {
        builder.compare(if self.step > 0 { Relation::LT } else { Relation::GT }, self.ty(), self.reg.into(), limit)
    }
}
