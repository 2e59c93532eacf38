//! A shader's inputs, outputs and derivatives.

use softwarp_ir::{Input, Op, StageOp, derivative_lanes};

use crate::lanes::CHUNK;
use crate::registers::Row;
use crate::step::{Context, Outcome, Step};

/// A word for each of some consecutive invocations.
pub type Words = [u32; CHUNK];

/// The fixed stages on both sides of a shader. `first` is the number of an invocation, and a multiple of 32.
pub trait FixedStages: Send + Sync {
    /// `offsets` are the sources of an input that has any.
    fn input(&self, input: Input, first: u32, offsets: [&Words; 2], into: &mut [Words]);
    /// `lanes` has a bit for each invocation that gives these.
    fn output(&self, slot: u16, first: u32, lanes: u32, words: &[Words]);
    /// Whether it only runs for its neighbours' derivatives.
    fn is_helper(&self, invocation: u32) -> bool;
    /// For a message.
    fn name(&self, invocation: u32) -> String;
    /// Under `profile`, once a warp has ended: the machine instructions that it issued.
    fn note_instructions(&self, _invocations: std::ops::Range<u32>, _instructions: u32) {}
    /// The same once the launch has ended, without its overhead.
    fn note_cycles(&self, _cycles: u64) {}
}

impl Context<'_> {
    #[inline(always)]
    pub fn invocation(&self, lane: usize) -> u32 {
        self.block.number as u32 * self.setup.shape.block[0] + self.first_thread + lane as u32
    }

    pub fn is_helper(&self, lane: usize) -> bool {
        self.setup.fixed_stages.as_ref().is_some_and(|stages| stages.is_helper(self.invocation(lane)))
    }

    /// Whether a lane's access outside its binding is left out in silence.
    pub fn is_forgiven(&self, step: &Step, lane: usize) -> bool {
        let is_robust = self.setup.program.kernel().shader.is_some_and(|shader| shader.is_robust);
        is_robust && step.op.access().is_some_and(|access| access.binding.is_some()) || self.is_helper(lane)
    }
}

#[inline(always)]
pub fn run(context: &mut Context, step: &Step) -> Outcome {
    let (Op::Stage(op), Some(stages)) = (step.op, &context.setup.fixed_stages) else { step.misshapen() };
    for chunk in context.active.chunks() {
        let (first, lanes) = (context.invocation(chunk * CHUNK), context.active.in_chunk(chunk));
        let (mut sources, mut results) = ([[0; CHUNK]; 4], [[0; CHUNK]; 4]);
        sources
            .iter_mut()
            .zip(step.sources())
            .for_each(|(to, slot)| *to = context.registers.rows().get(*slot, chunk).0);
        match op {
            StageOp::Input(input, words) => {
                stages.input(input, first, [&sources[0], &sources[1]], &mut results[..words.into()])
            }
            StageOp::Output { slot, words } => stages.output(slot, first, lanes, &sources[..words.into()]),
            StageOp::Derivative { axis, is_fine } => {
                for lane in 0..CHUNK {
                    let (quad, own) = (lane & !3, if is_fine { lane & 3 } else { 0 });
                    let value = |lane: usize| f32::from_bits(sources[0][(quad + lane) % CHUNK]);
                    let pair = derivative_lanes(axis, own, lanes >> quad);
                    results[0][lane] = pair.map_or(0.0, |[first, second]| value(second) - value(first)).to_bits();
                }
            }
        }
        step.dests().iter().zip(results).for_each(|(slot, row)| context.registers.put(*slot, chunk, lanes, &Row(row)));
    }
    Ok(())
}
