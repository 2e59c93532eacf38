//! Machine code gives the interpreter's bits, counts and faults, even where lanes race and addresses change their ways.

use fastrand::Rng;
use softwarp_exec::{CompilePolicy, Program, Stop, VectorUnit};
use softwarp_ir::*;

use crate::builder::{Builder, Ran, run};

/// The words of shared memory, of global memory after the threads' records, and of local memory.
const WORDS: [(Space, u32); 3] = [(Space::Shared, 4096), (Space::Global, 4096), (Space::Local, 16)];
const BLOCKS: u32 = 3;
const VARIABLES: usize = 8;
const RECORDS: usize = 256 * BLOCKS as usize * VARIABLES;

struct Generator {
    random: Rng,
    builder: Builder,
    variables: Vec<Reg>,
    thread: Source,
    trip: Source,
    /// The indices made so far, which later accesses may use again.
    indices: Vec<Source>,
    may_fault: bool,
}

impl Generator {
    fn variable(&mut self) -> Reg {
        self.variables[self.random.usize(..VARIABLES)]
    }

    fn with(&mut self, op: IntOp, source: Source, constant: u32) -> Source {
        self.builder.int(op, &[source, Source::imm32(constant)])
    }

    /// It is under 400.
    fn index(&mut self) -> Source {
        let (thread, amount) = (self.thread, self.random.u32(..7));
        let index = match self.random.u8(..12) {
            0..=3 if !self.indices.is_empty() => return self.indices[self.random.usize(..self.indices.len())],
            0..=4 => thread,
            5 => self.with(IntOp::Shr, thread, amount),
            6 => self.with(IntOp::And, thread, (1 << amount) - 1),
            7 => self.with(IntOp::Xor, thread, amount * 5),
            8 => self.builder.int(IntOp::Min, &[thread, self.trip]),
            9 => self.with(IntOp::Rem, thread, 20 + amount),
            10 => self.with(IntOp::And, self.trip, 0),
            _ => {
                let variable = self.variable().into();
                self.with(IntOp::And, variable, 255)
            }
        };
        let moving = self.with(IntOp::And, self.trip, 127);
        let index = if self.random.bool() { self.builder.int(IntOp::Add, &[index, moving]) } else { index };
        self.indices.push(index);
        index
    }

    fn guard(&mut self) -> Guard {
        let (limit, variable) = (Source::imm32(self.random.u32(..260)), self.variable().into());
        let mask = match self.random.u8(..3) {
            0 => self.builder.is_odd(variable),
            1 => self.builder.compare(Relation::LT, self.thread, limit),
            _ => self.builder.compare(Relation::LT, self.trip, limit),
        };
        Guard { mask, negated: self.random.u8(..4) == 0 }
    }

    fn access(&mut self) {
        let (space, words) = WORDS[self.random.usize(..3)];
        let bytes: u32 = [1, 2, 4, 4, 4, 8, 16][self.random.usize(..7)];
        let (mut index, scale) = (self.index(), bytes << self.random.u32(..2));
        if space == Space::Local {
            index = self.with(IntOp::And, index, 1);
        }
        let far =
            if self.may_fault && self.random.u8(..4) == 0 { 4 * words / bytes - self.random.u32(..3) * 128 } else { 0 };
        let offset = (far.wrapping_add(self.random.u32(..2)) as i32 * bytes as i32).into();
        let base = match space {
            Space::Global => self.builder.buffer(),
            Space::Shared => Source::imm64(u64::from(window::SHARED) << 32),
            _ => Source::imm64(u64::from(window::LOCAL) << 32),
        };
        let (mut address, is_generic) = (self.builder.pair(), self.random.bool());
        let ty = [IntType::U32, IntType::S32][self.random.usize(..2)];
        self.builder.push(Op::Alu(Alu::Int(IntOp::MadWide, ty)), &[address], &[index, Source::imm32(scale), base]);
        address.hi = address.hi.filter(|_| is_generic || space == Space::Global);
        let offset = if space == Space::Global { offset + 4 * RECORDS as i64 } else { offset };
        let access = Access { offset, ..Access::plain(if is_generic { Space::Generic } else { space }, bytes as u8) };

        let first = self.random.usize(..VARIABLES);
        let data = Vec::from_iter((first..).take(bytes.div_ceil(4) as usize).map(|at| self.variables[at % VARIABLES]));
        let dests = Vec::from_iter(data.iter().copied().map(Dest::from));
        let sources = Vec::from_iter([address.into()].into_iter().chain(data.into_iter().map(Source::from)));
        let guard = (self.random.u8(..3) == 0).then(|| self.guard());
        match self.random.u8(..9) {
            0 if bytes == 4 && space != Space::Local => {
                self.builder.push(Op::Atomic(access, AtomicOp::Exchange), &dests, &sources)
            }
            0..=4 => self.builder.push(Op::Load { access, signed: self.random.bool() }, &dests, &sources[..1]),
            _ => self.builder.push(Op::Store(access), &[], &sources),
        }
        .guard = guard;
    }

    fn statements(&mut self, may_branch: bool) {
        let visible = self.indices.len();
        for _ in 0..self.random.u8(2..10) {
            match self.random.u8(..10) {
                0 if may_branch => {
                    let (condition, [taken, otherwise]) = (self.guard(), [0; 2].map(|_| self.builder.new_block()));
                    self.builder.end(Terminator::Branch { condition, taken, otherwise }, taken);
                    self.statements(false);
                    self.builder.end(Terminator::Jump(otherwise), otherwise);
                }
                0..=2 => {
                    let [dest, a, b] = [0; 3].map(|_| self.variable());
                    let op = Op::Alu(Alu::Int(IntOp::MadLow, IntType::U32));
                    self.builder.push(op, &[dest.into()], &[a.into(), Source::imm32(77), b.into()]);
                }
                _ => self.access(),
            }
        }
        self.indices.truncate(visible);
    }
}

fn generate(seed: u64, trips: u32) -> Kernel {
    let mut builder = Builder::new();
    let (record, thread) = (builder.record(VARIABLES), builder.compute(Op::Special(Special::ThreadId(Axis::X)), &[]));
    let variables = Vec::from_iter((0..VARIABLES).map(|word| builder.load(record, word).lo.reg().unwrap()));
    let (trip, [body, after]) =
        (builder.compute(Op::Alu(Alu::Copy), &[Source::imm32(0)]), [0; 2].map(|_| builder.new_block()));
    builder.end(Terminator::Jump(body), body);
    let (random, may_fault) = (Rng::with_seed(seed), seed.is_multiple_of(5));
    let mut generator = Generator { random, builder, variables, thread, trip, indices: Vec::new(), may_fault };
    generator.statements(true);
    let Generator { mut builder, variables, .. } = generator;
    builder.push(
        Op::Alu(Alu::Int(IntOp::Add, IntType::U32)),
        &[trip.lo.reg().unwrap().into()],
        &[trip, Source::imm32(1)],
    );
    let condition = Guard { mask: builder.compare(Relation::LT, trip, Source::imm32(trips)), negated: false };
    builder.end(Terminator::Branch { condition, taken: body, otherwise: after }, after);
    variables.iter().enumerate().for_each(|(word, variable)| builder.store(record, word, (*variable).into()));
    Kernel { shared_bytes: 4 * WORDS[0].1, local_bytes: 4 * WORDS[2].1, ..builder.finish() }
}

#[test]
fn racing_programs_have_the_interpreters_results_counts_and_faults() {
    let (mut faults, mut compiled_runs) = (0, [0; 2]);
    for seed in 0..600 {
        // The longer ones get hot by themselves, and are compiled again when their guards and addresses change.
        let (policy, trips) = if seed % 8 == 0 { (CompilePolicy::Hot, 300) } else { (CompilePolicy::Always, 6) };
        let (kernel, mut random, threads) =
            (generate(seed, trips), Rng::with_seed(seed), [256, 96, 150][seed as usize % 3]);
        let input = Vec::from_iter((0..RECORDS + WORDS[1].1 as usize).map(|_| random.u32(..)));
        let outcome = |unit, policy| {
            let Ran { buffer, address, counts, stop, compiled_runs } =
                run(Program::compile(kernel.clone(), unit).with_policy(policy), BLOCKS, threads, &input);
            let fault = stop.map(|stop| {
                let Stop::Fault(fault) = stop else { panic!("seed {seed}: {stop:?}") };
                let softwarp_exec::FaultKind::Access(access) = fault.kind else { panic!("seed {seed}: {fault:?}") };
                let start = if access.address.abs_diff(address) < 1 << 36 { address } else { 0 };
                (fault.block, fault.thread, fault.trace, access.address.wrapping_sub(start))
            });
            (fault.map_or(Ok((buffer, counts)), Err), compiled_runs)
        };
        let wanted = outcome(VectorUnit::available()[0], CompilePolicy::Never).0;
        faults += u32::from(wanted.is_err());
        for unit in VectorUnit::available().into_iter().filter(|unit| unit.can_compile()) {
            let (got, runs) = outcome(unit, policy);
            assert!(got == wanted, "seed {seed} on {}: {:?}, not {:?}", unit.name(), got.err(), wanted.err());
            compiled_runs[usize::from(policy == CompilePolicy::Hot)] += runs;
        }
    }
    assert!(faults > 20 && compiled_runs.iter().all(|runs| *runs > 5000), "{faults} faults, {compiled_runs:?} runs");
}
