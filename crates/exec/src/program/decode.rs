//! From optimised IR to [`DecodedKernel`], for one width of gang and one vector unit.

use std::marker::PhantomData;

use rustc_hash::FxHashMap;
use softwarp_ir::*;
use softwarp_opt::analysis::{Graph, LoopTree};

use super::allocate::{Assignment, RegisterPool};
use super::code::*;
use super::{Program, Purpose, handlers, nans};
use crate::access::Addressing;
use crate::compile::{CompilePolicy, Tier};
use crate::engine;
use crate::registers::{RegisterLayout, Slot};
use crate::step::{Guarded, Handler, Step};
use crate::vector::Gives;
use crate::vector::unit::{SimdUnit, WithUnit};

/// A loop that polls is likely to be waiting, so its turn is shorter.
const POLL_COST: u32 = 64;

pub struct Decode<'a> {
    pub program: &'a Program,
    pub chunks: usize,
}

impl WithUnit for Decode<'_> {
    type Output = DecodedKernel;

    fn run<S: SimdUnit>(self) -> DecodedKernel {
        let Self { program, chunks } = self;
        let (constants, constant_numbers) = constants(program);
        let size = |pool| program.allocation.size(pool);
        let insts = program.functions.iter().flat_map(|optimized| optimized.function.insts());
        let operands =
            |inst: &Inst| inst.writes().count() + inst.sources.iter().flat_map(|source| source.words()).count();
        let scratch =
            insts.filter(|inst| inst.op.effects().then == Continuation::WaitsForWarp).map(operands).max().unwrap_or(0)
                as u32;
        let layout = RegisterLayout {
            chunks,
            scalars: constants.len() as u32 + size(RegisterPool::HoistedScalar),
            vectors: size(RegisterPool::Transient)
                + size(RegisterPool::Vector)
                + size(RegisterPool::HoistedVector)
                + scratch,
            masks: FIXED_MASKS + size(RegisterPool::Mask) + size(RegisterPool::HoistedMask) + scratch,
        };
        let may_compile = program.policy != CompilePolicy::Never && !program.is_stepped();
        let (segments, functions, per_launch, per_block) = Default::default();
        let code = DecodedKernel {
            segments,
            functions,
            layout,
            constants,
            per_launch,
            per_block,
            sites: 0,
            bindings: Vec::new(),
            loops: 0,
            runner: engine::runner::<S>(),
            poll: handlers::poll::<S>(),
            target: S::TARGET.filter(|_| may_compile),
            is_observed: program.observed,
        };
        let mut decoder =
            Decoder::<S> { program, code, constant_numbers, function: 0, payloads_seen: Vec::new(), unit: PhantomData };
        for function in 0..program.functions.len() {
            decoder.function = function;
            decoder.decode_function();
        }
        add_scalar_segment(&mut decoder.code);
        decoder.code
    }
}

/// Lets what each block computes first become machine code too.
fn add_scalar_segment(code: &mut DecodedKernel) {
    let rest = &mut code.per_block.rest;
    let scalars = rest.iter().take_while(|step| !step.slots[0].is_mask()).count();
    let steps: Box<[Step]> = rest.drain(..scalars).collect();
    let Some(origin) = steps.first().map(|step| step.origin) else { return };
    let (outputs, tier) = (steps.iter().flat_map(Step::dests).copied().collect(), Tier::default());
    code.per_block.scalars = Some(code.segments.len() as Pc);
    code.segments.push(Segment {
        steps,
        outputs,
        tier,
        control: Control::Exit,
        written: 0,
        cost: 0,
        loop_number: 0,
        origin,
    });
}

/// Every immediate word, with 0 and 1 first.
fn constants(program: &Program) -> (Vec<u32>, FxHashMap<u32, u32>) {
    let (mut values, mut numbers) = (vec![0, 1], FxHashMap::from_iter([(0, 0), (1, 1)]));
    for optimized in &program.functions {
        let insts = optimized.function.insts().chain(optimized.hoisted.iter().map(|(inst, _)| inst));
        let indices = optimized.function.blocks.iter().filter_map(|block| match block.end {
            Terminator::Switch { index, .. } => Some(index),
            _ => None,
        });
        for word in insts.flat_map(|inst| &inst.sources).flat_map(|source| source.words()).chain(indices) {
            if let Word::Imm(value) = word {
                numbers.entry(value).or_insert_with(|| {
                    values.push(value);
                    values.len() as u32 - 1
                });
            }
        }
    }
    (values, numbers)
}

pub(super) struct Decoder<'a, S> {
    pub program: &'a Program,
    pub code: DecodedKernel,
    constant_numbers: FxHashMap<u32, u32>,
    pub function: usize,
    payloads_seen: Vec<bool>,
    unit: PhantomData<S>,
}

impl<'a, S: SimdUnit> Decoder<'a, S> {
    pub fn assignment(&self) -> &'a Assignment {
        &self.program.allocation.functions[self.function]
    }

    pub fn location(&self, reg: Reg) -> (RegisterPool, u32) {
        self.assignment().places[reg.index()].expect("every register that is mentioned has a place")
    }

    pub fn register(&self, reg: Reg) -> Slot {
        let (layout, size) = (&self.code.layout, |pool| self.program.allocation.size(pool));
        match self.location(reg) {
            (RegisterPool::Transient, index) => layout.vector(index),
            (RegisterPool::Vector, index) => layout.vector(size(RegisterPool::Transient) + index),
            (RegisterPool::HoistedVector, index) => {
                layout.vector(size(RegisterPool::Transient) + size(RegisterPool::Vector) + index)
            }
            (RegisterPool::HoistedScalar, index) => layout.scalar(self.code.constants.len() as u32 + index),
            (RegisterPool::Mask, index) => RegisterLayout::mask(FIXED_MASKS + index),
            (RegisterPool::HoistedMask, index) => RegisterLayout::mask(FIXED_MASKS + size(RegisterPool::Mask) + index),
        }
    }

    pub fn word(&self, word: Word) -> Slot {
        match word {
            Word::Reg(reg) => self.register(reg),
            Word::Imm(value @ (0 | 1)) => self.code.layout.scalar(value).with_mask_of(RegisterLayout::mask(value)),
            Word::Imm(value) => self.code.layout.scalar(self.constant_numbers[&value]),
        }
    }

    pub fn slots(&self, values: impl IntoIterator<Item = Source>) -> Box<[Slot]> {
        let words = values.into_iter().flat_map(|value| value.words().zip([false, true]));
        words.map(|(word, high)| self.word(word).marked_high(high)).collect()
    }

    fn registers(&self, regs: &[Reg]) -> Box<[Slot]> {
        regs.iter().map(|reg| self.register(*reg)).collect()
    }

    pub fn step(&mut self, inst: &Inst) -> Step {
        let slots = self.slots(inst.dests.iter().map(|dest| Source::from(*dest)).chain(inst.sources.iter().copied()));
        let dest_count = inst.writes().count();
        let addressing = inst
            .op
            .access()
            .map(|access| Box::new(Addressing::new(access, &slots[dest_count..], self.word(Word::Imm(0)))));
        let gives = match inst.writes().next() {
            Some(_) if slots[0].is_mask() => Gives::Mask,
            Some(_) if self.program.kernel.divergence == Divergence::Explicit => Gives::HostNan,
            Some(reg) if !self.payloads_seen[reg.index()] => Gives::AnyNan,
            _ => Gives::Words,
        };
        let handler = handlers::select::<S>(&inst.op, gives, addressing.as_deref(), self.program.kernel.warp_size);
        let overwrites = !inst.is_partial() && inst.writes().all(|reg| self.location(reg).0 == RegisterPool::Transient);
        let site = self.code.sites as u32;
        self.code.bindings.extend(inst.op.access().and_then(|access| Some((site, access.binding?))));
        let Effects { reads_descriptor, memory, then, .. } = inst.op.effects();
        // A descriptor and the data have a site each.
        self.code.sites +=
            if reads_descriptor { 2 } else { usize::from(memory.is_some() || then == Continuation::CallsService) };
        let step =
            Step { dest_count, overwrites, site, addressing, gives, ..Step::new(handler, slots, inst.op, inst.origin) };
        self.with_handler(handler, inst, step)
    }

    pub fn with_handler(&self, handler: Handler, inst: &Inst, step: Step) -> Step {
        let guarded =
            inst.guard.map(|guard| Guarded { handler, mask: self.register(guard.mask), negated: guard.negated });
        let handler = match guarded {
            None => handler,
            Some(_) if inst.op == Op::Alu(Alu::Copy) && !step.slots[0].is_mask() => handlers::guarded_copy::<S>(),
            Some(_) => handlers::guarded::<S>(),
        };
        Step { handler, guarded, ..step }
    }

    /// Adds an instruction's steps, and gives their cost.
    fn push_steps(&mut self, inst: &Inst, may_repeat: bool, steps: &mut Vec<Step>) -> u32 {
        let polls = may_repeat && inst.polls();
        let cost = if polls { POLL_COST } else { 1 };
        if self.program.is_stepped() {
            let step = Step { polls, ..self.step(inst) };
            steps.push(if self.program.observed { step.observed() } else { step });
            return cost;
        }
        let across_threads = inst.op.access().filter(|access| access.space != Space::Shared);
        let order = across_threads.map_or(Order::Weak, |access| access.order);
        let fence = Inst::new(Op::Fence(order, Scope::System), &[], &[], inst.origin);
        if matches!(order, Order::Release | Order::AcquireRelease | Order::Sequential) {
            steps.push(self.step(&fence));
        }
        let step = self.step(inst);
        let hash = || Step { dest_count: 0, op: Op::Pseudo(Pseudo::Use), ..step.clone() };
        let poll = polls.then(|| self.with_handler(self.code.poll, inst, hash()));
        steps.push(if self.program.observed { step.observed() } else { step });
        steps.extend(poll);
        if matches!(order, Order::Acquire | Order::AcquireRelease | Order::Sequential) {
            steps.push(self.step(&fence));
        }
        cost
    }

    fn decode_function(&mut self) {
        let optimized = &self.program.functions[self.function];
        let (function, entry) = (&optimized.function, self.code.segments.len() as Pc);
        let (params, results) = (self.registers(&function.params), self.registers(&function.results));
        let named = function.names.iter().filter(|_| self.program.purpose == Purpose::Debugged).map(|named| {
            let has_place = |reg: &Reg| self.assignment().places[reg.index()].is_some();
            has_place(&named.value.lo)
                .then(|| self.slots([Dest { hi: named.value.hi.filter(has_place), ..named.value }.into()]))
        });
        let named = named.collect();
        self.code.functions.push(Callee { entry, address: function.address, params, results, named });
        self.payloads_seen = nans::payloads_seen(function);
        for (inst, varies) in &optimized.hoisted {
            inst.writes().for_each(|reg| self.payloads_seen[reg.index()] = true);
            let step = self.step(inst);
            match inst.op {
                Op::Special(Special::BlockId(axis)) => self.code.per_block.ids.push((step.slots[0], axis)),
                _ if varies.by_block => self.code.per_block.rest.push(step),
                _ => self.code.per_launch.push(step),
            }
        }

        let (loops, mut origin) = (LoopTree::of(&Graph::of(function)), Origin(0));
        for (index, block) in function.blocks.iter().enumerate() {
            let may_repeat = self.function != 0 || loops.innermost(index).is_some();
            let last = block.insts.last().filter(|inst| inst.op.ends_segment());
            let mut steps = Vec::from_iter(self.passing(function.blocks[..index].last()));
            let plain = &block.insts[..block.insts.len() - usize::from(last.is_some())];
            let cost = 1 + plain.iter().map(|inst| self.push_steps(inst, may_repeat, &mut steps)).sum::<u32>();
            let deciding: Vec<Reg> = last.into_iter().flat_map(Inst::reads).chain(function.end_reads(block)).collect();
            let live_out = &self.assignment().live.live_out[index];
            let outputs = plain.iter().flat_map(Inst::writes).filter(|reg| live_out.contains(*reg));
            let outputs = outputs.chain(deciding).map(|reg| self.register(reg)).collect();
            let control = match last {
                Some(inst) => self.control(inst, index),
                None => self.end(&block.end, entry),
            };
            origin = last.map(|inst| inst.origin).or(block.written.clone().last().map(Origin)).unwrap_or(origin);
            steps.extend(self.leaving(block, origin));
            let (written, loop_number) = (block.written.len() as u32, self.code.loops as u32);
            self.code.loops += usize::from(loops.is_header(index));
            let (steps, tier) = (steps.into(), Tier::default());
            self.code.segments.push(Segment { steps, outputs, tier, control, written, cost, loop_number, origin });
        }
    }
}
