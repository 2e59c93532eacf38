//! A stretch of operations on masks, in which one vector holds a whole gang's mask.

use std::mem::offset_of;

use softwarp_codegen::{Area, Lanes, Routine, Vector};
use softwarp_ir::{Alu, MaskOp, Op, Relation};

use super::{Part, Source, Written, constant_mask, home};
use crate::compile::ACTIVE;
use crate::compile::plan::Frame;
use crate::lanes::CHUNK;
use crate::registers::Slot;

/// Takes the steps from `start` on that it can, and gives the first that it leaves.
pub fn stretch(routine: &Routine, source: &Source, start: usize) -> Option<usize> {
    let stored = |slot: Slot| match constant_mask(slot) {
        Some(flag) => routine.splat(u32::from(flag).wrapping_neg()),
        None => routine.read_vector(home(Area::Masks, slot.offsets()[1])),
    };
    let (active, mut written, mut end) = (stored(ACTIVE), Written::<Vector>::new(), start);
    let mut counts = Vec::<(Vector, u64)>::new();
    while let Some(step) = source.steps.get(end).filter(|step| Part::of(step) != Part::Lanes) {
        let read = |slot: Slot| written.get(slot).unwrap_or_else(|| stored(slot));
        let guard = step.guarded.map(|guard| read(guard.mask) ^ u32::from(guard.negated).wrapping_neg());
        let (a, b) = (read(step.sources()[0]), read(step.slots[step.slots.len() - 1]));
        let value = match step.op {
            Op::CountThreads(instructions) => {
                let lanes = guard.map_or(a, |guard| a & guard);
                match counts.iter_mut().find(|(counted, _)| *counted == lanes) {
                    Some((_, sum)) => *sum += u64::from(instructions),
                    None => counts.push((lanes, instructions.into())),
                }
                end += 1;
                continue;
            }
            Op::Wave(_) => {
                let of_warp = if source.warp_size == CHUNK { a } else { a | a.shuffle(a, |chunk| chunk ^ 1) };
                of_warp.compare(Relation::NE, Lanes::Unsigned, a.splat(0)).ones()
            }
            Op::Alu(Alu::Mask(MaskOp::And)) => a & b,
            Op::Alu(Alu::Mask(MaskOp::Or)) => a | b,
            Op::Alu(Alu::Mask(MaskOp::Xor)) => a ^ b,
            Op::Alu(Alu::Mask(MaskOp::Not)) => !a,
            _ => a,
        };
        let value = guard.map_or(value, |guard| merge(guard, value, read(step.slots[0])));
        written.set(step.slots[0], value, end);
        end += 1;
    }
    for it in written.needed(source, end) {
        merge(active, it.value, stored(it.slot)).write(home(Area::Masks, it.slot.offsets()[1]));
    }
    let total = home(Area::Frame, offset_of!(Frame, counted_threads));
    let threads = counts.into_iter().map(|(lanes, instructions)| {
        let pairs = 0..source.code.layout.chunks.div_ceil(2) as u8;
        pairs.fold(routine.number(0), |sum, pair| sum + (lanes & active).pair(pair).count_ones()) * instructions
    });
    threads.fold(routine.read_scalar(total), |sum, threads| sum + threads).write(total, None);
    Some(end)
}

/// `new` in the bits of `lanes`, else `old`.
fn merge<'a>(lanes: Vector<'a>, new: Vector<'a>, old: Vector<'a>) -> Vector<'a> {
    old ^ (old ^ new) & lanes
}
