//! Atomics and barriers.

use rspirv::spirv::{self, MemorySemantics, Op::*};
use softwarp_ir::build::{constant, imm};
use softwarp_ir::{Access, AtomicOp, BarrierOp, Dest, Guard, IntOp, Op, Order, Scope, Source, Space, WarpOp};

use super::pointer::Place;
use super::{Lowering, integers};
use crate::error::{Result, damaged, ensure, unsupported};
use crate::module::Instruction;

impl Lowering<'_> {
    /// From the operands that give a scope and semantics, in that order.
    fn ordering(&self, instruction: &Instruction, at: usize) -> Result<(Order, Scope, MemorySemantics)> {
        let [scope, semantics] = [at, at + 1].map(|index| self.constant(instruction.word(index)?));
        let semantics = MemorySemantics::from_bits_truncate(semantics? as u32);
        let order = match [MemorySemantics::ACQUIRE, MemorySemantics::RELEASE].map(|side| semantics.contains(side)) {
            _ if semantics.intersects(MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::SEQUENTIALLY_CONSISTENT) => {
                Order::AcquireRelease
            }
            [true, true] => Order::AcquireRelease,
            [true, false] => Order::Acquire,
            [false, true] => Order::Release,
            [false, false] => Order::Relaxed,
        };
        let is_narrow = matches!(
            spirv::Scope::from_u32(scope? as u32),
            Some(spirv::Scope::Workgroup | spirv::Scope::Subgroup | spirv::Scope::Invocation)
        );
        Ok((order, if is_narrow { Scope::Block } else { Scope::Device }, semantics))
    }

    pub(super) fn barrier(&mut self, instruction: &Instruction) -> Result<()> {
        let waits = instruction.op == ControlBarrier;
        let (order, scope, semantics) = self.ordering(instruction, waits.into())?;
        let is_outside = semantics.intersects(MemorySemantics::UNIFORM_MEMORY | MemorySemantics::IMAGE_MEMORY);
        let scope = if is_outside { scope } else { Scope::Block };
        // Waiting orders all that the invocations which wait can see.
        let fence = (order != Order::Relaxed && (!waits || scope == Scope::Device)).then_some(Op::Fence(order, scope));
        fence.into_iter().for_each(|fence| self.code.effect(fence, &[], &[]));
        match waits
            .then(|| self.constant(instruction.word(0)?))
            .transpose()?
            .map(|scope| spirv::Scope::from_u32(scope as u32))
        {
            None => {}
            Some(Some(spirv::Scope::Workgroup)) if self.request.shader.stage == softwarp_ir::Stage::Compute => {
                self.code.effect(Op::Barrier(BarrierOp::Sync), &[], &[imm(0), imm(0)])
            }
            Some(Some(spirv::Scope::Subgroup)) => {
                let members = self.active_lanes();
                self.code.effect(Op::Warp(WarpOp::Sync), &[], &[members]);
            }
            Some(_) => return damaged("a barrier is for a subgroup, or for a compute shader's workgroup"),
        }
        Ok(())
    }

    pub(super) fn atomic(&mut self, instruction: &Instruction) -> Result<()> {
        let (pointer, (order, scope, _)) = (self.pointer(instruction.word(0)?)?, self.ordering(instruction, 1)?);
        let (Place::Memory(address), scalar) = (&pointer.place, pointer.pointee.scalar()?) else {
            return damaged("it needs memory that invocations share");
        };
        ensure(
            matches!(address.space, Space::Global | Space::Shared) && address.uniform.is_none(),
            "it needs memory that invocations share",
        )?;
        if scalar.bits() < 32 || pointer.pointee.scalars > 1 {
            return unsupported("an atomic on this type");
        }
        let access = Access { order, scope, ..address.access(address.offset, scalar.bytes()) };
        let (op, result) = (instruction.op, self.code.temp(scalar.bits()));
        let value = |index| self.operand(instruction, index)?.single();
        let (unsigned, signed) = (scalar.number(false)?, scalar.number(true)?);
        let (op, mut sources) = match op {
            AtomicLoad => (Op::Load { access, signed: false }, vec![]),
            AtomicStore => (Op::Store(access), value(3)?.words().map(Source::from).collect()),
            AtomicCompareExchange => (Op::Atomic(access, AtomicOp::CompareSwap), vec![value(5)?, value(4)?]),
            AtomicIIncrement | AtomicIDecrement => (
                Op::Atomic(access, AtomicOp::Add(unsigned)),
                vec![constant(if op == AtomicIIncrement { 1 } else { u64::MAX }, scalar.bits())],
            ),
            AtomicISub => {
                let value = value(3)?;
                (
                    Op::Atomic(access, AtomicOp::Add(unsigned)),
                    vec![integers::apply(&mut self.code, IntOp::Neg, scalar.int(true)?, &[value])],
                )
            }
            _ => {
                let op = match op {
                    AtomicExchange => AtomicOp::Exchange,
                    AtomicIAdd | AtomicFAddEXT => AtomicOp::Add(unsigned),
                    AtomicSMin => AtomicOp::Min(signed),
                    AtomicUMin => AtomicOp::Min(unsigned),
                    AtomicSMax => AtomicOp::Max(signed),
                    AtomicUMax => AtomicOp::Max(unsigned),
                    AtomicAnd => AtomicOp::And,
                    AtomicOr => AtomicOp::Or,
                    AtomicXor => AtomicOp::Xor,
                    _ => return unsupported("this instruction"),
                };
                (Op::Atomic(access, op), vec![value(3)?])
            }
        };
        let (lanes, dests) = match op {
            Op::Load { .. } => (address.lanes, result.words().map(Dest::from).collect()),
            Op::Store(_) => (self.writers(address), Vec::new()),
            _ => (self.writers(address), vec![result]),
        };
        sources.insert(0, address.base);
        let guard = lanes.lo.reg().map(|mask| Guard { mask, negated: false });
        guard.inspect(|_| self.code.assign(result, constant(0, scalar.bits())));
        self.code.emit(op, &dests, &sources, guard);
        if dests.is_empty() { Ok(()) } else { self.define(instruction, vec![result.into()]) }
    }
}
