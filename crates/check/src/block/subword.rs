//! Atomics on one or two bytes, which are made from a load of the aligned word and an atomic on it. The rest of the word
//! may lie out of bounds or be uninitialised, and goes back unchanged.

use std::ops::Range;

use rustc_hash::FxHashSet;
use softwarp_ir::{self as ir, Alu, AtomicOp, IntOp, Kernel, Op, Order, Origin, Space};

use super::StepCheck;
use super::batch::Batch;
use crate::State;
use crate::code::is_in_toolkit;
use crate::shadow::{PAGE, RegionId};
use crate::sites::AccessMode;

/// The signs of such atomics in a kernel.
pub struct SubwordAtomics {
    has_compare_swap: bool,
    /// The accesses whose address has been rounded down to a word.
    rounded: FxHashSet<Origin>,
}

impl SubwordAtomics {
    pub fn find(kernel: &Kernel) -> Self {
        let mut found = Self { has_compare_swap: false, rounded: FxHashSet::default() };
        let mut rounds_for_callee = false;
        for function in &kernel.functions {
            let mut is_rounded = vec![false; function.regs.len()];
            let is_leaf = !function.insts().any(|inst| matches!(inst.op, Op::Call(_)));
            for inst in function.insts() {
                let from_rounded = || inst.sources[0].lo.reg().is_some_and(|reg| is_rounded[reg.index()]);
                if inst.op.access().is_some() && from_rounded() {
                    found.rounded.insert(inst.origin);
                }
                found.has_compare_swap |= matches!(inst.op, Op::Atomic(_, AtomicOp::CompareSwap));
                let rounds = match inst.op {
                    Op::Alu(Alu::Int(IntOp::And, _)) => inst.sources.iter().any(|mask| mask.lo == ir::Word::Imm(!3)),
                    Op::Alu(Alu::Copy) => from_rounded(),
                    _ => false,
                };
                rounds_for_callee |= rounds && !is_leaf && is_in_toolkit(kernel, inst.origin);
                inst.writes().for_each(|reg| is_rounded[reg.index()] = rounds);
            }
        }
        // Without optimisation, the library rounds the address in one function and uses it in another.
        let accesses = kernel.functions.iter().flat_map(|it| it.insts()).filter(|inst| inst.op.access().is_some());
        found
            .rounded
            .extend(accesses.map(|inst| inst.origin).filter(|at| rounds_for_callee && is_in_toolkit(kernel, *at)));
        found
    }
}

impl StepCheck<'_, '_> {
    fn may_be_subword(&self) -> bool {
        match self.step.op {
            Op::Atomic(access, _) => access.bytes <= 4,
            Op::Load { access, .. } => {
                access.bytes <= 4 && (access.order != Order::Weak || self.launch.checked.subword.has_compare_swap)
            }
            _ => false,
        }
    }

    /// Whether to take all of a word for initialised. An atomic store of a byte reads even a word that has never been written.
    pub(super) fn passes_undefined_bytes(&self, is_partly_defined: bool) -> bool {
        self.may_be_subword() && (is_partly_defined || self.launch.checked.subword.rounded.contains(&self.step.origin))
    }

    /// If it is part of such an atomic: the bytes that it changes, since the others may be another thread's.
    #[inline]
    pub(super) fn changed_bytes(&mut self, mode: AccessMode, batch: &Batch) -> Option<Batch> {
        if mode.scope.is_none()
            || !self.may_be_subword()
            || !self.launch.checked.subword.rounded.contains(&self.step.origin)
        {
            return None;
        }
        let mut changed = Batch::default();
        for group in &batch.groups {
            for hit in &batch.hits[group.hits.clone()] {
                let (start, lane) = (u64::from(group.page) * PAGE + u64::from(hit.offset()), self.lane(hit.thread()));
                let bits = self.context.changed_bits(lane).unwrap_or(0);
                for byte in (0..u64::from(group.bytes)).filter(|byte| bits >> (8 * byte) & 0xff != 0) {
                    changed.add_element(group.region, start + byte..start + byte + 1, hit.thread());
                }
            }
        }
        Some(changed)
    }

    /// The bytes of a lane's access that are in bounds, in their region, if there are any and it changes no others.
    pub(super) fn subword_part(
        &mut self,
        state: &State,
        lane: usize,
        (space, address): (Space, u64),
    ) -> Option<(RegionId, Range<u64>)> {
        let end = address.checked_add(self.step.addressing().bytes.into()).filter(|_| self.may_be_subword())?;
        // Registered memory may also start within a word.
        let mut areas = (address..end).map(|byte| (byte, self.area(state, space, byte)));
        let (start, area) = areas.find(|(byte, area)| area.valid.contains(byte))?;
        let own = (start..end.min(area.valid.end)).fold(0, |bits, byte| bits | 0xff << (8 * (byte - address)));
        let changes = self.context.changed_bits(lane)?;
        area.within_region(start, end - start).filter(|_| changes & !own == 0)
    }
}
