//! How each operation of the IR is selected.

use softwarp_ir::*;

use super::{Selector, variable_sources};
use crate::Class;

impl Selector<'_> {
    pub(super) fn select(&mut self, inst: &Inst) {
        let variable_sources = || variable_sources(&inst.sources);
        match inst.op {
            Op::Alu(Alu::Compare { .. }) if self.idioms.is_lane_arithmetic(inst) => {}
            Op::Alu(Alu::Compare { .. } | Alu::Int(IntOp::Xor, _))
                if self.idioms.phase_tests.contains(&inst.origin) && self.alias(inst.dests[0], &inst.sources[..1]) => {}
            Op::Alu(alu) => self.alu(alu, inst),
            Op::Special(special) => self.special(special, inst),
            Op::ActiveMask => self.plain(Class::Integer, inst),
            Op::Load { access, .. } | Op::Store(access) | Op::Atomic(access, _) => self.access(access, inst),
            // The card checks as part of the instruction's own access.
            Op::CheckAlignment(..) => {}
            Op::ProxyFence(ProxyFence::Async(_)) => self.proxy_fence(),
            // No card's cost for these is known.
            Op::ProxyFence(_) | Op::GridDependency(_) => {}
            Op::Fence(_, scope) => {
                let first = self.code.blocks[self.block].len();
                self.fence(scope);
                self.code.blocks[self.block][first].inst = Some(inst.clone());
            }
            Op::Warp(op) => self.warp(op, inst),
            Op::Async(op) => _ = self.act(Class::Group(op), inst, &[]),
            Op::BulkCopy(copy) => self.bulk_copy(copy.route, inst),
            Op::TensorMemory(op) => self.tensor_memory(op.verb, inst),
            Op::Texture(_) if inst.op.uses_memory_pipeline() => _ = self.act(Class::Access, inst, &variable_sources()),
            Op::Texture(_) => _ = self.act(Class::Integer, inst, &variable_sources()),
            Op::Stage(op) => self.stage(op, inst),
            Op::ClusterArrive | Op::ClusterTest => self.act(Class::SpecialRegister, inst, &[]).is_boundary = true,
            // It is part of the wait that follows.
            Op::Barrier(BarrierOp::Warpgroup) => {}
            Op::Barrier(_) => {
                if self.target.pads_convergence() {
                    self.effect(Class::Converge);
                }
                self.act(Class::Barrier, inst, &variable_sources());
            }
            Op::Sleep => self.act(Class::Sleep, inst, &inst.sources).is_boundary = true,
            Op::Service(Service::Runtime(call)) if !call.starts_work() => {
                self.act(Class::SpecialRegister, inst, &[]).is_boundary = true
            }
            Op::Service(_) => self.act(Class::Service, inst, &inst.sources).is_boundary = true,
            Op::Call(_) | Op::CallIndirect => self.call(inst),
            Op::Pseudo(Pseudo::Tally { .. } | Pseudo::Use) => {}
            Op::Pseudo(Pseudo::Undefined) => self.undefined.extend(inst.writes()),
            Op::Pseudo(Pseudo::Shuffle) => self.warp(WarpOp::Permute, inst),
            Op::Pseudo(Pseudo::FreeVote) if self.alias(inst.dests[0], &inst.sources[1..]) => {}
            Op::Pseudo(Pseudo::FreeVote) => self.warp(WarpOp::VoteAll, inst),
            Op::Wave(_) | Op::CountThreads(_) => unreachable!("only machine code has these, and that is not selected"),
        }
    }

    /// These follow the instructions that NVIDIA's disassembler lists: IPA for each word that is interpolated, and a
    /// shuffle and an addition for a derivative.
    fn stage(&mut self, op: StageOp, inst: &Inst) {
        match op {
            StageOp::Input(Input::Flat(_) | Input::Interpolated { .. } | Input::FragCoord | Input::PointCoord, _) => {
                let mut sources = variable_sources(&inst.sources);
                sources.extend(Vec::from_iter(inst.dests[1..].iter().map(|_| self.step(Class::Special, &[]))));
                let issue = self.issue(Class::Special, &sources);
                self.push(issue, inst.writes());
            }
            StageOp::Input(..) => self.plain(Class::SpecialRegister, inst),
            StageOp::Output { .. } => _ = self.act(Class::Integer, inst, &variable_sources(&inst.sources)),
            StageOp::Derivative { .. } => {
                let neighbour = self.step(Class::Shuffle, &inst.sources);
                self.op(Class::Fp32, inst.dests[0], &[inst.sources[0], neighbour]);
            }
        }
    }

    fn alu(&mut self, alu: Alu, inst: &Inst) {
        let (dest, sources) = (inst.dests[0], &inst.sources[..]);
        match alu {
            Alu::Copy if self.function.regs[dest.lo.index()] == RegClass::Mask => self.plain(Class::Integer, inst),
            Alu::Copy => self.copy(dest.lo, sources[0]),
            Alu::Select => _ = self.op(Class::Integer, dest, &[sources[0], sources[1], self.unnegated(sources[2])]),
            Alu::Mask(_) => self.mask_logic(dest, sources),
            Alu::Int(op, ty) if dest.hi.is_some() || ty.bits() == 64 => self.long_integer(op, ty, inst),
            Alu::Int(op, ty) => self.integer(op, ty, inst),
            Alu::Compare { .. } if self.tested_mask(sources).is_some_and(|mask| self.alias(dest, &[mask])) => {}
            Alu::Compare { ty, .. } => self.compare(ty, dest, sources, None),
            Alu::Float(op, ty, mode) => self.float(op, ty, mode, inst),
            Alu::Classify(..) | Alu::Math(..) => self.plain(Class::Integer, inst),
            Alu::Convert(conversion) => self.convert(conversion, inst),
        }
    }
}
