//! Barriers in shared memory, and the stores that signal one.

use softwarp_ir::mbarrier::{COUNT_BITS, EXPECTED, PENDING};
use softwarp_ir::{Access, AtomicOp, IntOp, IntType, Op, Order, Relation, Role, Scope, Source, Space};

use super::address::Address;
use super::function::Lowering;
use super::memory::SCOPES;
use super::operand::Fit;
use crate::error::Result;
use crate::syntax::Ty::*;
use softwarp_ir::build::{high, imm, low, pair};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verb {
    Init,
    Invalidate,
    Arrive { drops: bool },
    ExpectBytes,
    CompleteBytes,
    Test { suspends: bool },
    PendingCount,
}

const VERBS: [(&str, Verb); 9] = [
    (".init", Verb::Init),
    (".inval", Verb::Invalidate),
    (".arrive", Verb::Arrive { drops: false }),
    (".arrive_drop", Verb::Arrive { drops: true }),
    (".expect_tx", Verb::ExpectBytes),
    (".complete_tx", Verb::CompleteBytes),
    (".test_wait", Verb::Test { suspends: false }),
    (".try_wait", Verb::Test { suspends: true }),
    (".pending_count", Verb::PendingCount),
];
pub(super) const COUNTS_BYTES: &str = ".mbarrier::complete_tx::bytes";

fn barrier_access(barrier: Address, order: Order, scope: Scope) -> Access {
    barrier.access(Access { order, scope, role: Role::Mbarrier, ..Access::plain(Space::Shared, 8) })
}

impl Lowering<'_, '_> {
    pub fn mbarrier(&mut self) -> Result<()> {
        let (verb, space) = (self.must_choose(&VERBS)?, self.space());
        let (ordered, name) =
            if matches!(verb, Verb::Test { .. }) { (Order::Acquire, ".acquire") } else { (Order::Release, ".release") };
        let order = self.choose(&[(".relaxed", Order::Relaxed), (name, ordered)]).unwrap_or(ordered);
        let scope = self.choose(&SCOPES[..2]).unwrap_or(Scope::Block);
        self.ty(&[B64])?;
        match verb {
            Verb::PendingCount => {
                let (dest, [state]) = self.typed_operands(U32, [B64])?;
                let count = self.code.extract(low(state), PENDING, COUNT_BITS, false);
                self.code.assign(dest, count);
            }
            Verb::Invalidate => _ = self.shared_operand(&self.operands::<1>()?[0], space)?,
            Verb::Test { suspends } => self.test_barrier(space, order, scope, suspends)?,
            Verb::Arrive { drops } => {
                let expects = self.has(".expect_tx");
                self.has(".noComplete");
                let ([state, barrier], count) = self.operands_and_optional()?;
                let (state, barrier) = (self.dest(state, B64)?, self.shared_operand(barrier, space)?);
                let count = count.map_or(Ok(imm(1)), |count| self.source(count, U32))?;
                let value = if expects { pair(imm(1), count) } else { pair(count, imm(0)) };
                let op = Op::Atomic(barrier_access(barrier, order, scope), AtomicOp::Arrive { drops });
                self.code.effect(op, &[state], &[barrier.base, value]);
            }
            Verb::Init | Verb::ExpectBytes | Verb::CompleteBytes => {
                let [barrier, count] = self.operands()?;
                let (barrier, count) = (self.shared_operand(barrier, space)?, self.source(count, U32)?);
                if verb == Verb::Init {
                    let state = self.code.word(IntOp::MulWide, &[count, imm(1 << EXPECTED | 1 << PENDING)]);
                    let access = barrier.access(Access { role: Role::MbarrierInit, ..Access::plain(Space::Shared, 8) });
                    self.code.effect(Op::Store(access), &[], &[barrier.base, low(state), high(state)]);
                } else {
                    let bytes =
                        if verb == Verb::ExpectBytes { count } else { self.code.word(IntOp::Sub, &[imm(0), count]) };
                    self.update_barrier(barrier_access(barrier, Order::Relaxed, scope), barrier, pair(imm(0), bytes));
                }
            }
        }
        Ok(())
    }

    fn update_barrier(&mut self, access: Access, barrier: Address, value: Source) {
        self.code.effect(Op::Atomic(access, AtomicOp::Arrive { drops: false }), &[], &[barrier.base, value]);
    }

    /// A phase is complete once the barrier's top bit differs from its parity.
    fn test_barrier(&mut self, space: Space, order: Order, scope: Scope, suspends: bool) -> Result<()> {
        let by_parity = self.has(".parity");
        let ([dest, barrier, phase], _time_limit) = self.operands_and_optional()?;
        let (dest, barrier) = (self.dest(dest, Pred)?, self.shared_operand(barrier, space)?);
        let phase = self.source(phase, if by_parity { U32 } else { B64 })?;
        let phase = if by_parity { self.code.word(IntOp::Shl, &[phase, imm(31)]) } else { high(phase) };
        let access = Access {
            bytes: 4,
            offset: barrier.offset.wrapping_add(4),
            suspends,
            ..barrier_access(barrier, order, scope)
        };
        let sources = &[barrier.base, phase][..1 + usize::from(suspends)];
        let state = self.code.effect_into_words(Op::Load { access, signed: false }, 1, sources)[0];
        let difference = self.code.word(IntOp::Xor, &[state, phase]);
        let complete = self.code.compare(Relation::LT, IntType::S32, difference, imm(0));
        self.code.assign(dest, complete);
        Ok(())
    }

    /// `cp.async.mbarrier.arrive`. Without `.noinc`, it awaits one more arrival as well.
    pub fn arrive_after_copies(&mut self) -> Result<()> {
        self.must_have(".arrive")?;
        let (counts, space) = (self.has(".noinc"), self.space());
        self.ty(&[B64])?;
        let barrier = self.shared_operand(&self.operands::<1>()?[0], space)?;
        let access =
            Access { role: Role::MbarrierAfterCopies, ..barrier_access(barrier, Order::Release, Scope::Block) };
        self.update_barrier(access, barrier, Source::imm64(counts.into()));
        Ok(())
    }

    /// `st.async` and `red.async`.
    pub fn store_and_signal(&mut self) -> Result<()> {
        self.must_have(COUNTS_BYTES)?;
        self.has_any(&[".weak", ".relaxed"]);
        self.has(".cluster");
        let (space, lanes, ty) = (self.space(), self.lanes(), self.ty(&[B32, B64, U32, U64, S32, S64, F32, F64])?);
        let op = (self.opcode.text == "red").then(|| self.atomic_op(ty, lanes)).transpose()?;
        let ([to, value, barrier], bytes) = (self.operands()?, lanes * ty.bytes());
        self.allow(bytes <= 16 && !matches!(op, Some(AtomicOp::Exchange | AtomicOp::CompareSwap)))?;
        let (to, barrier) = (self.shared_operand(to, space)?, self.shared_operand(barrier, space)?);
        let access = to.access(Access::plain(Space::Shared, bytes as u8));
        if let Some(op) = op {
            let value = self.source(value, ty)?;
            self.code.effect(
                Op::Atomic(Access { order: Order::Relaxed, scope: Scope::Cluster, ..access }, op),
                &[],
                &[to.base, value],
            );
        } else {
            let elements = self.vector(value, lanes)?;
            let words = self.gather(&elements, ty, Fit::Exact)?;
            self.code.effect(Op::Store(access), &[], &[&[to.base], &words[..]].concat());
        }
        let signal = barrier_access(barrier, Order::Release, Scope::Cluster);
        self.update_barrier(signal, barrier, pair(imm(0), imm(bytes.wrapping_neg())));
        Ok(())
    }
}
