//! The pipeline of the machine form, which does to the IR what `ptxas` does. Sizes are in machine instructions.

use softwarp_ir::*;

use super::Pipeline;
use crate::analysis::{Cfg, Idioms, Liveness, RegSet, Uniformity};
use crate::passes::hoist::{self, Move};
use crate::passes::unroll::{self, Counter, SelfLoop, Trips, UnrollPlan};
use crate::passes::{self, may_load_global};

/// A loop into which fewer values are live has registers to spare.
const SPARE_REGISTERS: u32 = 40;
/// The copies of a loop whose trips are not known, and its largest size with and without accesses.
const FACTOR: usize = 4;
const MAX_ACCESSING_BODY: usize = 52;
const MAX_COMPUTING_BODY: usize = 24;
/// With known trips: the largest body, and the size of all its copies if they do and do not replace the loop.
const MAX_COUNTED_BODY: usize = 74;
const MAX_WHOLE: usize = 700;
const MAX_PARTIAL: usize = 360;
/// The size of all copies of a loop within another, with [`Features::unrolls_inner_loops`].
const MAX_INNER_WHOLE: usize = 3000;
/// A function grows by no more than this many IR instructions, and its own size.
const MAX_GROWTH: usize = 20_000;

/// What differs between the architectures that `ptxas` compiles for.
#[derive(Clone, Copy)]
pub struct Features {
    /// Even a large loop with known trips is unrolled whole, if it is within another.
    pub unrolls_inner_loops: bool,
    /// It has REDUX.
    pub reduces_across_lanes: bool,
}

/// Leaves the function with the basic blocks of the machine code, and with pseudo-operations.
pub fn optimize(pipeline: &mut Pipeline, idioms: &Idioms, features: Features) {
    let kernel = pipeline.kernel;
    pipeline.run("keep_shuffle_operands", passes::keep_shuffle_operands);
    // The counts must be those of the interpreter's segments.
    pipeline.run("lay_out", passes::lay_out);
    pipeline.simplify();
    pipeline.run("split_segments", passes::split_segments);
    pipeline.run("add_tallies", passes::add_tallies);

    pipeline.run("merge_blocks", passes::merge_blocks);
    optimize_blocks(pipeline);
    pipeline.run("aggregate_atomics", |it| passes::aggregate_atomics(kernel, it, features.reduces_across_lanes));
    pipeline.run("hoist", |it| hoist::hoist(kernel, it, &mut SpareRegisters::new(kernel, it, idioms)));
    pipeline.run("if_convert", |it| passes::if_convert(kernel, it, idioms));
    if pipeline.run("unroll", |it| unroll::unroll(it, &mut CountedLoops::new(kernel, it, idioms, features))) {
        pipeline.simplify();
        pipeline.run("merge_blocks", passes::merge_blocks);
    }
    optimize_blocks(pipeline);
    pipeline.run("advance_loads", |it| passes::advance_loads(kernel, it));
}

/// The work that is worth repeating when blocks have grown.
fn optimize_blocks(pipeline: &mut Pipeline) {
    pipeline.run("rename_webs", passes::rename_webs);
    pipeline.clean_up();
    pipeline.run("number_values", passes::number_values);
    pipeline.clean_up();
    if pipeline.run("vectorize_accesses", passes::vectorize_accesses) {
        pipeline.clean_up();
    }
}

/// Hoists out of loops that have registers to spare. What the compiler left in a loop, it mostly left to save
/// registers, and then so does `ptxas`.
pub struct SpareRegisters<'a> {
    kernel: &'a Kernel,
    idioms: &'a Idioms,
    /// For each block, the registers that a thread holds on entering it.
    held: Vec<u32>,
}

impl<'a> SpareRegisters<'a> {
    pub fn new(kernel: &'a Kernel, function: &Function, idioms: &'a Idioms) -> Self {
        let uniformity = Uniformity::of(kernel, function, &Cfg::of(function));
        let takes_register =
            |reg: Reg| uniformity.varies(reg).needs_vector_unit && function.regs[reg.index()] != RegClass::Mask;
        let held = RegSet::weigh(&Liveness::of(function).live_in, |reg| takes_register(reg).into());
        Self { kernel, idioms, held }
    }
}

impl hoist::Policy for SpareRegisters<'_> {
    fn allows(&mut self, inst: &Inst, step: Move) -> bool {
        let Move::OutOfLoop { header, in_every_trip } = step else { return false };
        // The compiler never saw these, or they take no register.
        let Idioms { shuffles, fragments, .. } = self.idioms;
        if shuffles.contains(&inst.origin)
            || fragments.contains(&inst.origin)
            || self.kernel.fixed_offset(inst).is_some()
        {
            return true;
        }
        let worthwhile = in_every_trip && self.held[header] < SPARE_REGISTERS;
        self.held[header] += u32::from(worthwhile);
        worthwhile
    }
}

/// Unrolls small loops that have a counter.
pub struct CountedLoops<'a> {
    kernel: &'a Kernel,
    idioms: &'a Idioms,
    features: Features,
    cfg: Cfg,
    uniformity: Uniformity,
    /// How many IR instructions the function may still grow by.
    allowance: usize,
}

impl<'a> CountedLoops<'a> {
    pub fn new(kernel: &'a Kernel, function: &Function, idioms: &'a Idioms, features: Features) -> Self {
        let (cfg, allowance) = (Cfg::of(function), MAX_GROWTH + function.insts().count());
        Self { kernel, idioms, features, uniformity: Uniformity::of(kernel, function, &cfg), cfg, allowance }
    }

    fn copies(&self, block: usize, insts: &[Inst], trips: Option<usize>) -> Option<(usize, Option<Trips>)> {
        let size = self.idioms.size(self.kernel, insts) + 1;
        let eager = self.features.unrolls_inner_loops && self.cfg.loops.around(block).count() > 1;
        match trips {
            Some(trips) if eager && trips.saturating_mul(size) <= MAX_INNER_WHOLE => Some((trips, Some(Trips::Equal))),
            Some(trips) if size <= MAX_COUNTED_BODY => Some(copies_for_known_trips(trips, size)),
            _ if size + insts.iter().filter(|inst| may_load_global(inst)).count() > MAX_ACCESSING_BODY => None,
            _ if size > MAX_COMPUTING_BODY && insts.iter().all(|inst| inst.op.access().is_none()) => None,
            _ => Some((FACTOR, None)),
        }
    }
}

/// Also says how they divide the trips, if they do.
fn copies_for_known_trips(trips: usize, size: usize) -> (usize, Option<Trips>) {
    // The copies of a loop that is gone need no addition, comparison or branch.
    if trips.saturating_mul(size.saturating_sub(3).max(1)) <= MAX_WHOLE {
        return (trips, Some(Trips::Equal));
    }
    let most = MAX_PARTIAL / size;
    let divisor = (most.div_ceil(2)..=most).rev().find(|copies| trips.is_multiple_of(*copies));
    (divisor.unwrap_or(most), divisor.map(|_| Trips::Multiple))
}

impl unroll::Policy for CountedLoops<'_> {
    fn plan(&mut self, function: &Function, candidate: SelfLoop) -> Option<UnrollPlan> {
        let (insts, rolled) = (&function.blocks[candidate.block].insts, &function.rolled);
        let forbids = |inst: &Inst| match inst.op {
            Op::Pseudo(Pseudo::Tally { start, end }) => {
                rolled.get(rolled.partition_point(|at| at.0 < start)).is_some_and(|at| at.0 < end)
            }
            op => matches!(op.effects().then, Continuation::Calls | Continuation::CallsService | Continuation::Sleeps),
        };
        if self.allowance == 0 || insts.iter().any(forbids) {
            return None;
        }
        let counter =
            Counter::find(function, candidate).filter(|it| self.idioms.literal_steps.contains(&it.step_origin))?;
        let trips = match *self.cfg.graph.predecessors(candidate.block) {
            [before, _] => counter.trips(&function.blocks[before]),
            _ => None,
        };
        let (copies, trips) = self.copies(candidate.block, insts, trips)?;
        let divergent = counter.compare.reads().any(|reg| self.uniformity.varies(reg).by_lane);
        // The vote on whether all lanes have enough trips left takes them as one word.
        let trips = trips
            .or_else(|| (!divergent || self.kernel.warp_size == 32).then_some(Trips::Any { counter, divergent }))?;
        self.allowance = self.allowance.saturating_sub(copies * insts.len());
        Some(UnrollPlan { copies, trips })
    }
}
