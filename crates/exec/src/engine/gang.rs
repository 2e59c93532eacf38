//! The interpreter's main loop, over the warps that are dispatched together.
//!
//! Whatever the gang's width, each warp sees its own paths run in the same order.

use std::hash::{Hash, Hasher};

use super::Wait;
use super::barrier::Arrival;
use super::path::{Path, Ready};
use super::yielding::Parked;
use super::{Counts, call, collective};
use crate::access::Local;
use crate::compile::Strips;
use crate::fault::{Fault, FaultKind};
use crate::grid::Setup;
use crate::lanes::{Active, CHUNK, Lanes};
use crate::program::{Control, DecodedKernel, FIXED_MASKS, Pc, Segment};
use crate::registers::{RegisterLayout, Registers, Row};
use crate::step::{BlockState, Context, Outcome, Step};
use crate::vector::unit::SimdUnit;

pub struct Gang {
    pub registers: Registers,
    pub local: Local,
    chunks: usize,
    pub first_thread: u32,
    /// The lanes that have a thread.
    present: Lanes,
    /// It has not run since its block started.
    is_new: bool,
    pub flow: Flow,
}

/// Where a gang's lanes are. Each live lane is in exactly one path.
pub struct Flow {
    pub live: Lanes,
    pub ready: Ready,
    pub at_barriers: Vec<Arrival>,
    pub at_collectives: Vec<Path>,
    pub parked: Parked,
    pub stack: call::Stack,
    pub counts: Counts,
    /// By segment, how many times a warp went through it. Empty unless the launch keeps a census.
    pub visits: Box<[u64]>,
    pub warp_size: usize,
    /// The block has no other gang.
    alone: bool,
}

impl Gang {
    pub fn new(code: &DecodedKernel, setup: &Setup, block: &mut BlockState, first_thread: u32) -> Self {
        let (chunks, threads) = (code.layout.chunks, setup.lanes() as usize);
        #[allow(unsafe_code)]
        // SAFETY: a gang only executes its own grid's code, which a `SteppedBlock` checks of its callers.
        let mut registers = unsafe { Registers::new(&code.layout) };
        for (value, index) in code.constants.iter().zip(0..) {
            *registers.rows().get_mut(code.layout.scalar(index), 0) = Row([*value; CHUNK]);
        }
        registers.set_mask(RegisterLayout::mask(1), Lanes::ALL, Lanes::ALL);
        let flow = Flow {
            live: Lanes::NONE,
            ready: Ready::default(),
            at_barriers: Vec::new(),
            at_collectives: Vec::new(),
            parked: Parked::new(code.loops),
            stack: call::Stack::new(chunks, setup.stack_limit()),
            counts: Counts::default(),
            visits: vec![0; if setup.keeps_census { code.segments.len() } else { 0 }].into(),
            warp_size: setup.program.kernel().warp_size as usize,
            alone: threads <= chunks * CHUNK,
        };
        let own_threads = (threads - first_thread as usize).min(chunks * CHUNK);
        let (present, local) = (Lanes::first(own_threads), Local::new(chunks, setup.local_limit()));
        let mut gang = Self { registers, local, chunks, first_thread, present, is_new: false, flow };
        gang.with_context(setup, block, |_, context| run_hoisted(context, &code.per_launch, present));
        gang
    }

    /// The context is lent and not returned, since a copy of it would stall the host.
    #[inline(always)]
    pub fn with_context<T>(
        &mut self,
        setup: &Setup,
        block: &mut BlockState,
        work: impl FnOnce(&mut Flow, &mut Context) -> T,
    ) -> T {
        let Self { registers, local, chunks, first_thread, flow, .. } = self;
        let (active, live, first_thread, chunks) = (Active::FIRST_CHUNK, flow.live, *first_thread, *chunks);
        work(flow, &mut Context { active, live, registers, local, block, setup, first_thread, chunks })
    }

    /// Starts its part of a block. The block before must have finished.
    #[inline(always)]
    pub fn start(&mut self) {
        (self.flow.live, self.is_new) = (self.present, true);
        self.flow.ready.add_lanes(self.present, 0, &[]);
    }

    /// Forgets the block before. It is for code without hoisted steps.
    #[inline(always)]
    pub fn wipe(&mut self, code: &DecodedKernel) {
        self.registers.clear_from(code.layout.scalars as usize, FIXED_MASKS as usize);
        self.forget_local_memory_and_loops();
    }

    #[inline(always)]
    pub fn forget_local_memory_and_loops(&mut self) {
        self.local.clear();
        self.flow.parked.forget_loops();
    }

    /// Runs until none of its lanes is ready.
    #[inline(always)]
    pub(crate) fn run<S: SimdUnit>(
        &mut self,
        simd: S,
        code: &DecodedKernel,
        setup: &Setup,
        block: &mut BlockState,
    ) -> Outcome {
        let is_new = std::mem::take(&mut self.is_new);
        self.with_context(
            setup,
            block,
            #[inline(always)]
            |flow, context| {
                if is_new {
                    for (slot, axis) in &code.per_block.ids {
                        *context.registers.rows().get_mut(*slot, 0) = Row([context.block.id[*axis as usize]; CHUNK]);
                    }
                    if let Some(pc) = code.per_block.scalars {
                        let (segment, mut strips) = (&code.segments[pc as usize], Strips::new(simd, context, code));
                        segment.tier.run(context, code, (pc, segment), &mut strips)?;
                    }
                    run_hoisted(context, &code.per_block.rest, flow.live);
                }
                flow.run(simd, context, code)
            },
        )
    }
}

#[inline(always)]
fn run_hoisted(context: &mut Context, steps: &[Step], present: Lanes) {
    for step in steps {
        let scalar = step.slots[0].is_uniform() && !step.slots[0].is_mask();
        context.active = if scalar { Active::FIRST_CHUNK } else { Active::new(present) };
        (step.handler)(context, step).expect("hoisted steps cannot fault");
    }
}

/// Covers everything that decides what the lanes do next.
impl Hash for Gang {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let Flow { ready, at_barriers, at_collectives, parked, stack, .. } = &self.flow;
        (&self.registers, &self.local, ready.paths(), at_barriers, at_collectives, stack).hash(state);
        parked.paths().for_each(|path| path.hash(state));
    }
}

/// Why a path stopped going from one segment to the next.
pub enum PathStop {
    /// It has to go through the scheduler on its way to this segment.
    To(Pc),
    Diverged {
        set: Lanes,
        if_set: Pc,
        if_clear: Pc,
    },
    Control,
}

impl Flow {
    pub fn paths(&self) -> impl Iterator<Item = (&Path, Wait)> {
        let running = self.ready.paths().iter().rev().chain(self.parked.paths()).map(|path| (path, Wait::Running));
        let at_barriers = self.at_barriers.iter().map(|arrival| (&arrival.path, arrival.wait()));
        running.chain(at_barriers).chain(self.at_collectives.iter().map(|path| (path, Wait::Warp)))
    }

    #[inline(always)]
    fn run<S: SimdUnit>(&mut self, simd: S, context: &mut Context, code: &DecodedKernel) -> Outcome {
        let mut path = Path::default();
        loop {
            while self.ready.take_earliest(&mut path) {
                (context.active, context.live) = (Active::by_vector(simd, path.lanes), self.live);
                self.parked.note_running(path.lanes);
                let mut written = 0;
                let exit = self.follow(simd, context, code, &mut path, &mut written);
                self.counts.warp_instructions += written * u64::from(context.active.warps(self.warp_size));
                self.counts.thread_instructions += written * u64::from(path.lanes.count());
                let exit = exit.map_err(|fault| with_callers(fault, &path, code))?;
                self.leave(context, code, &path, exit)?;
            }
            if !self.release_collectives(context, code)? {
                return Ok(());
            }
        }
    }

    /// Hands a path that has come to the end of its segment back to the scheduler.
    #[inline(always)]
    pub fn leave(&mut self, context: &mut Context, code: &DecodedKernel, path: &Path, exit: PathStop) -> Outcome {
        match exit {
            PathStop::To(next) => self.go(context, code, path, path.lanes, next),
            PathStop::Diverged { set, if_set, if_clear } => {
                // A jump back may park the other side too, so that goes in first.
                let (lanes, later) = if if_set > if_clear { (set, if_set) } else { (path.lanes ^ set, if_clear) };
                self.go(context, code, path, lanes, later);
                self.go(context, code, path, path.lanes ^ lanes, if_set.min(if_clear));
            }
            PathStop::Control if matches!(code.segments[path.pc as usize].control, Control::Exit) => {
                self.live = self.live ^ path.lanes
            }
            PathStop::Control => self.control(context, code, path)?,
        }
        self.parked.wake_on_change(&context.block.watch, &mut self.ready);
        Ok(())
    }

    /// The first segment at which the path has to go through the scheduler again.
    #[inline(always)]
    pub fn limit_for(&self, path: &Path) -> Pc {
        if self.parked.has_spinners() { 0 } else { self.ready.limit_for(path) }
    }

    /// Runs a path for as long as it does not diverge and stays the earliest.
    #[inline(always)]
    fn follow<S: SimdUnit>(
        &mut self,
        simd: S,
        context: &mut Context,
        code: &DecodedKernel,
        path: &mut Path,
        written: &mut u64,
    ) -> Result<PathStop, Box<Fault>> {
        let (limit, mut strips) = (self.limit_for(path), Strips::new(simd, context, code));
        loop {
            let segment = &code.segments[path.pc as usize];
            *written += u64::from(segment.written);
            if let Some(visits) = self.visits.get_mut(path.pc as usize) {
                *visits += u64::from(context.active.warps(self.warp_size));
            }
            self.parked.spend(segment.cost);
            segment.tier.run(context, code, (path.pc, segment), &mut strips)?;
            if let Some(exit) = self.end_segment(context, segment, path, limit, |lanes| lanes.is_empty_by(simd))? {
                return Ok(exit);
            }
        }
    }

    /// Moves a path on to its next segment, unless it has to go through the scheduler.
    #[inline(always)]
    pub fn end_segment(
        &mut self,
        context: &mut Context,
        segment: &Segment,
        path: &mut Path,
        limit: Pc,
        is_empty: impl Fn(Lanes) -> bool,
    ) -> Result<Option<PathStop>, Box<Fault>> {
        let next = match segment.control {
            Control::Jump(target) => target,
            Control::Branch { mask, if_set, if_clear } => match context.registers.mask(mask) & path.lanes {
                set if is_empty(set) => if_clear,
                set if is_empty(set ^ path.lanes) => if_set,
                set => return Ok(Some(PathStop::Diverged { set, if_set, if_clear })),
            },
            Control::Warp(ref op)
                if is_empty(path.lanes ^ self.live) || collective::complete(self, context, &op.step) =>
            {
                (op.step.handler)(context, &op.step)?;
                path.pc + 1
            }
            Control::Barrier(ref barrier) if barrier.plain && self.alone && is_empty(path.lanes ^ self.live) => {
                path.pc + 1
            }
            _ => return Ok(Some(PathStop::Control)),
        };
        if next >= limit || next <= path.pc && self.parked.may_yield(&context.block.watch) {
            return Ok(Some(PathStop::To(next)));
        }
        path.pc = next;
        Ok(None)
    }

    /// Completes the operations across a warp whose members have all come or exited, and says whether there were any.
    #[inline(always)]
    pub fn release_collectives(&mut self, context: &mut Context, code: &DecodedKernel) -> Result<bool, Box<Fault>> {
        Ok(!self.at_collectives.is_empty() && collective::release(self, context, code)?)
    }

    /// Sends some of a path's lanes on.
    #[inline(always)]
    fn go(&mut self, context: &Context, code: &DecodedKernel, path: &Path, lanes: Lanes, next: Pc) {
        if next <= path.pc && self.parked.may_yield(&context.block.watch) {
            self.repeat(context, code.segments[next as usize].loop_number, path.with(lanes, next));
        } else {
            self.ready.add_lanes(lanes, next, &path.calls);
        }
    }

    /// Takes a path through the end of its segment.
    #[inline(never)]
    fn control(&mut self, context: &mut Context, code: &DecodedKernel, path: &Path) -> Outcome {
        let mut path = path.with(path.lanes, path.pc);
        match &code.segments[path.pc as usize].control {
            Control::Switch { index, targets } => {
                while let Some((part, index)) = path.split_by(|lane| context.registers.get(*index, lane)) {
                    let Some(&target) = targets.get(index as usize) else {
                        return Err(part.fault(context, code, FaultKind::BadBranch(index)));
                    };
                    self.go(context, code, &part, part.lanes, target);
                }
            }
            Control::Warp(_) => {
                self.at_collectives.push(path);
                collective::release(self, context, code)?;
            }
            Control::Barrier(barrier) => self.arrive(context, code, barrier, path)?,
            Control::Call(site) => call::call(self, context, code, site, path)?,
            Control::Return(function) => call::leave(self, context, code, *function, path),
            Control::Sleep(nanoseconds) => {
                let nanoseconds = context.registers.get(*nanoseconds, path.first_lane());
                self.sleep(context, path.with(path.lanes, path.pc + 1), nanoseconds);
            }
            Control::Trap => {
                let assertion = context.setup.environment.host_calls.failed_assertion();
                return Err(path.fault(context, code, assertion.map_or(FaultKind::Trap, FaultKind::Assert)));
            }
            Control::Jump(_) | Control::Branch { .. } | Control::Exit => unreachable!("the main loop takes these"),
        }
        Ok(())
    }
}

#[cold]
pub fn with_callers(mut fault: Box<Fault>, path: &Path, code: &DecodedKernel) -> Box<Fault> {
    fault.trace.extend(&path.trace(code)[1..]);
    fault
}
