//! The alignment of an instruction that was lowered to narrower accesses.

use softwarp_ir::Op;

use super::by_lane::leave_out;
use super::narrow;
use crate::fault::{BadAccess, FaultKind, Problem};
use crate::lanes::Lanes;
use crate::step::{Context, Outcome, Step};

pub fn check_alignment(context: &mut Context, step: &Step) -> Outcome {
    let lanes = context.active.lanes;
    misaligned_lanes(context, step, lanes).into_iter().try_for_each(|(lane, access)| {
        leave_out(context, step, lane, context.fault(FaultKind::Access(access), lane, step.origin))
    })
}

/// Those of `lanes` that fail the check, with their accesses.
pub fn misaligned_lanes(context: &mut Context, step: &Step, lanes: Lanes) -> Vec<(usize, BadAccess)> {
    let Op::CheckAlignment(access, action) = step.op else { step.misshapen() };
    let (bytes, offset) = (u32::from(access.bytes), access.offset as u32);
    let is_misaligned = |low_word: u32| low_word.wrapping_add(offset) & (bytes - 1) != 0;
    let rows = context.registers.rows();
    let any_in =
        |chunk| rows.get(step.sources()[0], chunk).0.iter().fold(false, |any, word| any | is_misaligned(*word));
    if !context.active.chunks().any(any_in) {
        return Vec::new();
    }
    let bad_access = |lane| {
        let [base] = context.registers.values(step.sources(), lane);
        let (space, address) = narrow(access.space, base.wrapping_add_signed(access.offset));
        is_misaligned(base as u32)
            .then_some((lane, BadAccess { action, space, address, bytes, problem: Problem::Misaligned }))
    };
    lanes.iter().filter_map(bad_access).collect()
}
