//! `ds_gws_barrier`, the barrier of the global wave sync unit. ROCm's device library builds `this_grid().sync()` from
//! it: one wave of each work-group waits there.
//!
//! Here the barrier is a word of the grid's workspace. Its low half counts the waves that have arrived, and the last
//! of them carries that count into the high half, which the others poll. Only a cooperative launch has a workspace, and
//! it holds one barrier, so any other use faults.

use softwarp_ir::{
    Access, AtomicOp, IntOp, IntType, MaskOp, Op, Order, Relation, Source, Space, Special, Type, WaveOp,
};

use super::Attempt;
use super::emit::{Mask, imm};
use super::function::Lowering;
use super::registers::{self, M0};

const BARRIER_BYTES: u32 = 8;
const ARRIVALS: u32 = 0xffff;

impl Lowering<'_> {
    /// The instruction's source is the number of other waves to wait for.
    pub fn grid_barrier(&mut self, offset: u16) -> Attempt {
        let others = self.raw(&self.instruction.sources[0])?;
        let (barrier, leader) = (self.barrier_address(offset), self.first_enabled_lane());
        let access = |order| Access { order, ..Access::plain(Space::Global, 4) };
        let add = Op::Atomic(access(Order::AcquireRelease), AtomicOp::Add(Type::Int(IntType::U32)));

        let before = self.word_where(leader, add, &[barrier, imm(1)]);
        let arrived = self.word(IntOp::And, before, ARRIVALS);
        let is_last = self.compare(Relation::EQ, IntType::U32, arrived, others);
        let (is_last, carry) = (self.masks(MaskOp::And, leader, is_last), self.bits(IntOp::Sub, imm(ARRIVALS), others));
        self.push_where(is_last, add, &[], &[barrier, carry]);

        self.wait_while(|this| {
            let now = this.word_where(leader, Op::Load { access: access(Order::Acquire), signed: false }, &[barrier]);
            let changes = this.bits(IntOp::Xor, now, before);
            let is_closed = this.is(changes, Relation::LE, ARRIVALS);
            this.masks(MaskOp::And, leader, is_closed)
        });
        Ok(())
    }

    /// The barrier's number is six bits of M0 plus the instruction's offset.
    fn barrier_address(&mut self, offset: u16) -> Source {
        let base = self.field(registers::scalar(M0).into(), 16, 6, false);
        let (number, workspace) = (self.word(IntOp::Add, base, offset.into()), self.special(Special::GridWorkspace));
        self.int(IntOp::MadWide, IntType::U32, &[number, imm(BARRIER_BYTES), workspace])
    }

    fn first_enabled_lane(&mut self) -> Mask {
        let (lane, enabled) = (self.special(Special::LaneId), self.enabled);
        let first = self.compute(Op::Wave(WaveOp::First), false, &[lane, enabled.into()]);
        let is_first = self.compare(Relation::EQ, IntType::U32, lane, first);
        self.masks(MaskOp::And, enabled, is_first)
    }

    /// The result is 0 in the other lanes.
    fn word_where(&mut self, lanes: Mask, op: Op, sources: &[Source]) -> Source {
        let word = self.zeroed();
        self.push_where(lanes, op, &[word], sources);
        word.into()
    }
}
