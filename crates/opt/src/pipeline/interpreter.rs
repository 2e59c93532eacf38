//! The pipelines whose functions are interpreted. Each leaves the blocks laid out and split into segments.

use softwarp_ir::{Divergence, Function, Inst, Kernel, Op, WarpOp};

use super::Pipeline;
use crate::passes;
use crate::passes::hoist::{self, Move, Prologue};
use crate::passes::unroll::{self, SelfLoop, Simulator, Trips, UnrollPlan};

/// At most this many rows of a kernel hold values that are computed once for each thread number.
const MAX_PROLOGUE_ROWS: usize = 192;
/// The most trips and instructions of a loop that is unrolled.
const MAX_TRIPS: usize = 8;
const MAX_INSTS: usize = 128;

pub struct Optimized {
    pub function: Function,
    pub hoisted: Prologue,
}

/// Makes a kernel's functions as cheap to interpret as it can.
pub fn optimize(kernel: &Kernel) -> Vec<Optimized> {
    let mut rows = PrologueRows::default();
    let optimize = |function| {
        let mut pipeline = Pipeline::new(kernel, function);
        pipeline.run("unroll", |function| unroll::unroll(function, &mut ShuffleLoops::default()));
        prepare(&mut pipeline);
        let mut hoisted = pipeline.run("simplify", |function| passes::simplify(kernel, function, Some(&mut rows)));
        pipeline.run("remove_dead_code", |function| passes::remove_dead_code(function, &mut hoisted));
        pipeline.run("coalesce_copies", passes::coalesce_copies);
        if kernel.divergence == Divergence::Explicit {
            pipeline.run("sink_mask_logic", passes::sink_mask_logic);
        }
        pipeline.run("split_segments", passes::split_segments);
        Optimized { function: pipeline.finish(), hoisted }
    };
    kernel.functions.iter().map(optimize).collect()
}

/// For timing a function that came as machine code. Every access stays, and instructions keep the order of their
/// origins.
pub fn for_timing(kernel: &Kernel, function: &Function) -> Function {
    let mut pipeline = Pipeline::new(kernel, function);
    prepare(&mut pipeline);
    pipeline.clean_up();
    pipeline.run("split_segments", passes::split_segments);
    pipeline.finish()
}

/// Every instruction and every register stays.
pub fn for_debugging(kernel: &Kernel, function: &Function) -> Function {
    let mut pipeline = Pipeline::new(kernel, function);
    pipeline.run("lay_out", passes::lay_out);
    pipeline.run("split_segments", passes::split_segments);
    pipeline.finish()
}

fn prepare(pipeline: &mut Pipeline) {
    pipeline.run("lay_out", passes::lay_out);
    // Machine code guards everything and reuses its registers, which would hide every value from the other passes.
    if pipeline.kernel.divergence == Divergence::Explicit {
        pipeline.run("unguard", passes::unguard);
        pipeline.run("coalesce_guarded_copies", passes::coalesce_guarded_copies);
        pipeline.run("rename_webs", passes::rename_webs);
    }
}

/// Hoists into the prologue only, as long as the rows that this takes fit the host's cache.
#[derive(Default)]
pub struct PrologueRows {
    taken: usize,
}

impl hoist::Policy for PrologueRows {
    fn allows(&mut self, inst: &Inst, step: Move) -> bool {
        let Move::ToPrologue { varies, words } = step else { return false };
        // Special registers are few, and all else is computed from them.
        let rows = if varies.by_thread() && !matches!(inst.op, Op::Special(_)) { words } else { 0 };
        let fits = self.taken + rows <= MAX_PROLOGUE_ROWS;
        if fits {
            self.taken += rows;
        }
        fits
    }
}

/// Unrolls short loops around shuffles, so that each trip's choice of lanes can be hoisted. Compilers keep those that
/// start from `warpSize`, whose value they do not know.
#[derive(Default)]
pub struct ShuffleLoops {
    /// Most functions never need it.
    simulator: Option<Simulator>,
}

impl unroll::Policy for ShuffleLoops {
    fn plan(&mut self, function: &Function, candidate: SelfLoop) -> Option<UnrollPlan> {
        let insts = &function.blocks[candidate.block].insts;
        let mut impure = insts.iter().filter(|inst| !inst.op.is_pure()).peekable();
        let only_shuffles = impure.peek().is_some() && impure.all(|inst| inst.op == Op::Warp(WarpOp::Permute));
        if !only_shuffles || insts.len() > MAX_INSTS {
            return None;
        }
        let simulator = self.simulator.get_or_insert_with(|| Simulator::new(function));
        Some(UnrollPlan { copies: simulator.trips(function, candidate, MAX_TRIPS)?, trips: Trips::Equal })
    }
}
