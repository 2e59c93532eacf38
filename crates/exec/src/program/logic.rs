//! Joins neighbouring steps on masks into one. Each is far cheaper than a dispatch, and machine code has long
//! series of them.

use softwarp_ir::{Alu, MaskOp, Op, WaveOp};

use super::handlers::count_threads;
use crate::lanes::{Lanes, MAX_CHUNKS};
use crate::registers::Slot;
use crate::step::{Context, Step};
use crate::vector::unit::SimdUnit;
use crate::vector::{handler, wave};

#[derive(Clone, Copy)]
pub enum Gate {
    /// Its sources and its result may be inverted.
    And {
        dest: Slot,
        sources: [Slot; 2],
        flips_sources: u32,
        flips_result: u32,
    },
    CountThreads(Slot, u32),
    Any {
        dest: Slot,
        source: Slot,
    },
}

impl Gate {
    fn of(step: &Step) -> Option<Self> {
        let (flips_sources, flips_result) = match step.op {
            _ if step.guarded.is_some() => return None,
            Op::CountThreads(instructions) => return Some(Self::CountThreads(step.slots[0], instructions)),
            Op::Wave(WaveOp::Any) => return Some(Self::Any { dest: step.slots[0], source: step.slots[1] }),
            Op::Alu(Alu::Copy) if step.slots[0].is_mask() => (0, 0),
            Op::Alu(Alu::Mask(MaskOp::And)) => (0, 0),
            Op::Alu(Alu::Mask(MaskOp::Or)) => (!0, !0),
            Op::Alu(Alu::Mask(MaskOp::Not)) => (0, !0),
            _ => return None,
        };
        let sources = [step.slots[1], *step.slots.last()?];
        Some(Self::And { dest: step.slots[0], sources, flips_sources, flips_result })
    }

    #[inline(always)]
    fn apply(&self, context: &mut Context) {
        match *self {
            Self::And { dest, sources: [a, b], flips_sources, flips_result } => {
                let (flip, registers) = (|mask: Lanes, by| mask ^ Lanes([by; MAX_CHUNKS]), &mut context.registers);
                let both = flip(registers.mask(a), flips_sources) & flip(registers.mask(b), flips_sources);
                registers.set_mask(dest, context.active.lanes, flip(both, flips_result));
            }
            Self::Any { dest, source } => wave::any(context, dest, source),
            Self::CountThreads(mask, instructions) => count_threads(context, mask, instructions),
        }
    }
}

pub fn join<S: SimdUnit>(steps: Vec<Step>) -> Vec<Step> {
    let series = steps.chunk_by(|a, b| Gate::of(a).and(Gate::of(b)).is_some());
    let joined = series.map(|series| match series {
        [only] => only.clone(),
        _ => Step {
            handler: handler!(gates, |_simd, context, step| {
                for gate in &step.gates {
                    gate.apply(context);
                }
                Ok(())
            }),
            gates: series.iter().filter_map(Gate::of).collect(),
            ..series[0].clone()
        },
    });
    joined.collect()
}
