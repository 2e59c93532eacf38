//! The pipeline of a shader's front end. SPIR-V comes much as it was written, so this does what nvcc has done to PTX.
//!
//! The instructions that it leaves are the shader's instructions as written, which are then counted.

use softwarp_ir::*;

use super::Pipeline;
use super::ptxas::SpareRegisters;
use crate::analysis::{Cfg, Idioms, Uniformity};
use crate::passes::unroll::{self, Counter, SelfLoop, Simulator, Trips, UnrollPlan};
use crate::passes::{self, LocalArrays, hoist};

/// Each unrolls one more level of nested loops.
const ROUNDS: usize = 4;
/// Of a loop that is unrolled whole: its trips, and the instructions of all of them.
const MAX_TRIPS: usize = 64;
const MAX_WHOLE: usize = 2048;
/// The copies of any other loop whose lanes stay in step, and its largest size.
const FACTOR: usize = 4;
const MAX_BODY: usize = 48;
const MAX_GROWTH: usize = 20_000;

/// For a kernel of one function.
pub fn optimize(kernel: &mut Kernel, arrays: &LocalArrays) {
    let mut function = Function { variables: Vec::new(), ..kernel.functions.remove(0) };
    function.blocks.iter_mut().for_each(|block| block.written = 0..0);
    let (mut pipeline, idioms, mut allowance) = (Pipeline::new(kernel, &function), Idioms::of(&function), MAX_GROWTH);
    tidy(&mut pipeline);
    for round in 0..=ROUNDS {
        pipeline.run("if_convert", |it| {
            passes::if_convert_without_loads(kernel, it, &idioms);
            define_guarded_results(it);
        });
        tidy(&mut pipeline);
        pipeline.run("short_circuits", passes::join_short_circuits);
        if round == 0 {
            pipeline.run("rotate_loops", passes::rotate_loops);
        }
        tidy(&mut pipeline);
        pipeline.run("hoist", |it| hoist::hoist(kernel, it, &mut SpareRegisters::new(kernel, it, &idioms)));
        let mut whole = WholeLoops { simulator: Simulator::new(pipeline.function()), allowance: &mut allowance };
        if !pipeline.run("unroll", |it| unroll::unroll(it, &mut whole)) {
            break;
        }
        tidy(&mut pipeline);
    }
    let is_promoted = pipeline.run("promote_arrays", |it| passes::promote_arrays(it, arrays));
    let uniformity = Uniformity::of(kernel, pipeline.function(), &Cfg::of(pipeline.function()));
    if pipeline.run("unroll", |it| unroll::unroll(it, &mut LoopsInStep { uniformity, allowance })) || is_promoted {
        tidy(&mut pipeline);
    }
    let mut function = pipeline.finish();
    if function.insts().filter_map(|inst| inst.op.access()).all(|access| access.space != Space::Local) {
        kernel.local_bytes = 0;
    }
    kernel.written = rewrite(&mut function, &kernel.written);
    kernel.functions.push(function);
}

/// Twice, since a branch that becomes a jump lets more blocks merge.
fn tidy(pipeline: &mut Pipeline) {
    for _ in 0..2 {
        pipeline.run("lay_out", passes::lay_out);
        pipeline.run("thread_jumps", passes::thread_jumps);
        pipeline.run("lay_out", passes::lay_out);
        pipeline.run("merge_blocks", passes::merge_blocks);
        pipeline.run("rename_webs", passes::rename_webs);
        pipeline.clean_up();
        pipeline.run("lay_out", passes::lay_out);
        pipeline.run("number_values", passes::number_values);
    }
    pipeline.clean_up();
}

/// No front end gives a pseudo-operation.
fn define_guarded_results(function: &mut Function) {
    for block in &mut function.blocks {
        for inst in std::mem::take(&mut block.insts) {
            let zero = |reg: Reg| Inst::new(Op::Alu(Alu::Copy), &[reg.into()], &[Source::imm32(0)], inst.origin);
            if inst.op == Op::Pseudo(Pseudo::Undefined) {
                block.insts.extend(inst.writes().map(zero))
            } else {
                block.insts.push(inst)
            }
        }
    }
}

/// Gives each instruction, and each end but a jump to the next block, an origin of its own.
fn rewrite(function: &mut Function, old: &[Written]) -> Vec<Written> {
    let (mut written, mut last) = (Vec::new(), Origin(0));
    for (index, block) in function.blocks.iter_mut().enumerate() {
        let start = written.len() as u32;
        for inst in &mut block.insts {
            last = std::mem::replace(&mut inst.origin, Origin(written.len() as u32));
            written.push(old[last.0 as usize].clone());
        }
        if block.end != Terminator::Jump(BlockId(index as u32 + 1)) {
            let text = if block.end == Terminator::Exit { "OpReturn" } else { "OpBranch" }.into();
            written.push(Written { text, ..old[last.0 as usize].clone() });
        }
        block.written = start..written.len() as u32;
    }
    written
}

struct WholeLoops<'a> {
    simulator: Simulator,
    allowance: &'a mut usize,
}

impl unroll::Policy for WholeLoops<'_> {
    fn plan(&mut self, function: &Function, candidate: SelfLoop) -> Option<UnrollPlan> {
        let size = function.blocks[candidate.block].insts.len().max(1);
        let copies = self.simulator.trips(function, candidate, MAX_TRIPS.min(MAX_WHOLE.min(*self.allowance) / size))?;
        *self.allowance -= copies * size;
        Some(UnrollPlan { copies, trips: Trips::Equal })
    }
}

struct LoopsInStep {
    uniformity: Uniformity,
    allowance: usize,
}

impl unroll::Policy for LoopsInStep {
    fn plan(&mut self, function: &Function, candidate: SelfLoop) -> Option<UnrollPlan> {
        let insts = &function.blocks[candidate.block].insts;
        let is_short = insts.len() <= MAX_BODY && insts.iter().all(|inst| !inst.op.ends_segment());
        let counter = Counter::find(function, candidate).filter(|_| is_short)?;
        let is_in_step = counter.compare.reads().all(|reg| !self.uniformity.varies(reg).by_lane);
        self.allowance = self.allowance.checked_sub(FACTOR * insts.len()).filter(|_| is_in_step)?;
        Some(UnrollPlan { copies: FACTOR, trips: Trips::Any { counter, divergent: false } })
    }
}
