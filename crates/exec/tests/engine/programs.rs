//! Random programs give what each thread would compute by itself. This covers the optimiser, the
//! register allocator and divergence together.

use fastrand::Rng;
use softwarp_exec::{Program, VectorUnit};
use softwarp_ir::*;

use crate::builder::{Builder, on_each_unit, run};

const VARIABLES: usize = 6;
const BLOCKS: u32 = 3;
/// A block that ends in part of a warp, and one that fills a gang.
const THREADS: [u32; 2] = [150, 256];

struct Generator {
    random: Rng,
    builder: Builder,
    /// Written anywhere, any number of times.
    variables: Vec<Reg>,
    flags: Vec<Reg>,
    /// Written once, before the current point on every path.
    values: Vec<Source>,
    /// For each loop around the current point, where `continue` and `break` go.
    loops: Vec<[BlockId; 2]>,
    record: Source,
    /// Every value comes from the thread's number, by the operations that addresses are made with.
    affine: bool,
}

impl Generator {
    fn variable(&mut self) -> Reg {
        self.variables[self.random.usize(..VARIABLES)]
    }

    fn source(&mut self) -> Source {
        match self.random.u8(..8) {
            0 | 1 => Source::imm32([0, 1, 2, 4, 7, 32, u32::MAX][self.random.usize(..7)]),
            2..=4 => self.variable().into(),
            _ => self.values[self.values.len() - 1 - self.random.usize(..self.values.len().min(8))],
        }
    }

    fn guard(&mut self) -> Guard {
        Guard { mask: self.flags[self.random.usize(..self.flags.len())], negated: self.random.bool() }
    }

    fn condition(&mut self) -> Guard {
        let source = self.source();
        if self.random.bool() {
            self.guard()
        } else {
            Guard { mask: self.builder.is_odd(source), negated: self.random.bool() }
        }
    }

    fn instruction(&mut self) {
        use IntOp::*;
        let [a, b, c] = [0; 3].map(|_| self.source());
        let (flag, other_flag) = (self.guard().mask, self.guard().mask);
        let fresh = self.random.bool();
        let first = self.random.usize(..VARIABLES);
        let [lo, hi] = [first, (first + 1) % VARIABLES]
            .map(|index| if fresh { self.builder.word() } else { self.variables[index] });
        let ty = [IntType::U32, IntType::S32][self.random.usize(..2)];
        let convert = |from, to| {
            Alu::Convert(Conversion {
                from: Type::Int(from),
                to: Type::Int(to),
                mode: FloatMode::default(),
                whole: false,
            })
        };
        let (word, pair, wide) = (Dest::one(lo), Dest::pair(lo, hi), Source::pair(a.lo, b.lo));
        let relation = Relation(self.random.u8(1..7));
        let constant = Source::imm32(
            [0, 1, 3, 5, 31, 32, 255, 256, 1 << 31, i32::MAX as u32 - 99, !99, !0][self.random.usize(..12)],
        );
        let (alu, dest, sources) = match self.random.u8(..17) {
            3 | 4 if self.affine => (Alu::Int([Add, Sub][self.random.usize(..2)], ty), word, vec![a, b]),
            5..=7 if self.affine => {
                (Alu::Int([Add, MulLow, Shl, Shr, Or][self.random.usize(..5)], ty), word, vec![a, constant])
            }
            8 if self.affine => (Alu::Int(MadWide, ty), pair, vec![c, constant, wide]),
            9 if self.affine => (
                Alu::Int([Add, Sub][self.random.usize(..2)], IntType::U64),
                pair,
                vec![wide, Source::pair(c.lo, constant.lo)],
            ),
            11 if self.affine => (Alu::Int(Shl, IntType::U64), pair, vec![wide, constant]),
            14 if self.affine => (Alu::Int(And, ty), word, vec![a, Source::imm32(u32::MAX >> self.random.u32(..32))]),
            15 if self.affine => (Alu::Int(MadLow, ty), word, vec![a, constant, b]),
            16 if self.affine => {
                let ty = Type::Int(if ty.signed() { IntType::S64 } else { IntType::U64 });
                (Alu::Compare { relation, ty, flush: false }, flag.into(), vec![wide, Source::pair(c.lo, constant.lo)])
            }
            0..=2 => (Alu::Copy, word, vec![a]),
            3..=6 => (
                Alu::Int([Add, Sub, Xor, MulLow, Shl, Shr, Div, Rem, Or][self.random.usize(..9)], ty),
                word,
                vec![a, b],
            ),
            7 => (Alu::Select, word, vec![a, b, flag.into()]),
            8 => (Alu::Int(MulWide, ty), pair, vec![a, b]),
            9 => (
                Alu::Int([Add, Sub, MulLow][self.random.usize(..3)], IntType::U64),
                pair,
                vec![wide, Source::pair(c.lo, Word::Imm(0))],
            ),
            10 => (convert(ty, IntType::S64), pair, vec![a]),
            11 => (Alu::Int(Shl, IntType::U64), pair, vec![wide, c]),
            14 | 15 => {
                let op = [FloatOp::Add, FloatOp::Sub, FloatOp::Mul, FloatOp::CopySign][self.random.usize(..4)];
                (Alu::Float(op, FloatType::F32, FloatMode::default()), word, vec![a, b])
            }
            16 => (Alu::Float(FloatOp::Fma, FloatType::F32, FloatMode::default()), word, vec![a, b, c]),
            12 => (Alu::Compare { relation, ty: Type::Int(ty), flush: false }, flag.into(), vec![a, b]),
            _ => ([Alu::Mask(MaskOp::Not), Alu::Copy][self.random.usize(..2)], flag.into(), vec![other_flag.into()]),
        };
        let guard = (!fresh && self.random.u8(..4) == 0).then(|| self.guard());
        self.builder.push(Op::Alu(alu), &[dest], &sources).guard = guard;
        if fresh && dest.lo == lo {
            self.values.extend(dest.words().map(Source::from));
        }
    }

    fn nested(&mut self, depth: u32) {
        let visible = self.values.len();
        for _ in 0..self.random.u8(1..7) {
            self.statement(depth);
        }
        self.values.truncate(visible);
    }

    fn statement(&mut self, depth: u32) {
        let kind = self.random.u8(..if depth == 0 { 13 } else { 18 });
        if kind < 11 {
            return self.instruction();
        }
        let [first, second, after] = [0; 3].map(|_| self.builder.new_block());
        let condition = self.condition();
        match kind {
            11 => {
                let (value, word) = (self.source(), self.random.usize(..VARIABLES));
                self.builder.store(self.record, VARIABLES + word, value);
                self.builder.end(Terminator::Jump(after), after);
            }
            12 => {
                let taken = self.random.choice(&self.loops).map_or(first, |targets| targets[self.random.usize(..2)]);
                self.builder.end(Terminator::Branch { condition, taken, otherwise: after }, first);
                self.builder.end(Terminator::Exit, after);
            }
            13..=15 => {
                let source = self.source();
                let index = self.builder.int(IntOp::Rem, &[source, Source::imm32(3)]).lo;
                let end = if kind == 13 {
                    Terminator::Switch { index, targets: vec![second, after, first] }
                } else {
                    Terminator::Branch { condition, taken: second, otherwise: first }
                };
                self.builder.end(end, first);
                self.nested(depth - 1);
                self.builder.end(Terminator::Jump([second, after][self.random.usize(..2)]), second);
                self.nested(depth - 1);
                self.builder.end(Terminator::Jump(after), after);
            }
            _ => {
                let (source, left) = (self.source(), self.builder.word());
                self.builder.push(
                    Op::Alu(Alu::Int(IntOp::And, IntType::U32)),
                    &[left.into()],
                    &[source, Source::imm32(3)],
                );
                // A way into the middle makes the loop irreducible.
                let enters_twice = self.random.u8(..4) == 0;
                self.builder.end(
                    if enters_twice {
                        Terminator::Branch { condition, taken: second, otherwise: first }
                    } else {
                        Terminator::Jump(first)
                    },
                    first,
                );
                self.builder.push(
                    Op::Alu(Alu::Int(IntOp::Sub, IntType::U32)),
                    &[left.into()],
                    &[left.into(), Source::imm32(1)],
                );
                let mask = self.builder.compare(Relation::GT, left.into(), Source::imm32(3));
                self.builder.end(
                    Terminator::Branch { condition: Guard { mask, negated: false }, taken: after, otherwise: second },
                    second,
                );
                self.loops.push([first, after]);
                self.nested(depth - 1);
                self.loops.pop();
                self.builder.end(Terminator::Jump(first), after);
            }
        }
    }
}

fn generate(seed: u64) -> Kernel {
    let mut builder = Builder::new();
    let record = builder.record(3 * VARIABLES);
    let mut variables: Vec<Reg> = (0..VARIABLES).map(|word| builder.load(record, word).lo.reg().unwrap()).collect();
    let mut flags: Vec<Reg> = variables[..2].iter().map(|variable| builder.is_odd((*variable).into())).collect();
    let values: Vec<Source> = [Special::BlockSize, Special::BlockId, Special::ThreadId]
        .map(|special| builder.compute(Op::Special(special(Axis::X)), &[]))
        .into();
    let affine = seed % 4 >= 2;
    if affine {
        variables = (0..VARIABLES)
            .map(|word| builder.compute(Op::Alu(Alu::Copy), &[values[word % 3]]).lo.reg().unwrap())
            .collect();
        flags[0] = builder.is_odd(values[1]);
    }
    let mut generator = Generator {
        random: Rng::with_seed(seed),
        builder,
        variables,
        flags,
        values,
        loops: Vec::new(),
        record,
        affine,
    };
    (0..16).for_each(|_| generator.statement(3));
    for (word, variable) in generator.variables.iter().enumerate() {
        generator.builder.store(record, word, (*variable).into());
        let guard = generator.builder.compare(Relation::GT, (*variable).into(), Source::imm32(200));
        let outcome = generator.builder.as_word(guard);
        generator.builder.store(record, 2 * VARIABLES + word, outcome);
    }
    generator.builder.finish()
}

/// Runs one thread, with the buffer at address 0, and gives its count of instructions.
fn interpret(function: &Function, threads: u32, number: u32, buffer: &mut [u32]) -> u64 {
    let (mut registers, mut at, mut count) = (vec![0u32; function.regs.len()], BlockId(0), 0);
    let read = |registers: &[u32], word| match word {
        Word::Reg(reg) => registers[reg.index()],
        Word::Imm(value) => value,
    };
    let holds = |registers: &[u32], guard: Guard| (registers[guard.mask.index()] != 0) != guard.negated;
    loop {
        let Block { insts, end, written } = &function.blocks[at.index()];
        count += written.len() as u64;
        for inst in insts {
            if inst.guard.is_some_and(|guard| !holds(&registers, guard)) {
                continue;
            }
            let mut sources = [0; 4];
            for (value, source) in sources.iter_mut().zip(&inst.sources) {
                *value = u64::from(read(&registers, source.lo))
                    | source.hi.map_or(0, |hi| u64::from(read(&registers, hi)) << 32);
            }
            let word = |access: Access| (sources[0] as usize + access.offset as usize) / 4;
            let result = match inst.op {
                Op::Alu(alu) => scalar::evaluate(alu, sources)[0],
                Op::Special(Special::BlockId(_)) => (number / threads).into(),
                Op::Special(Special::ThreadId(_)) => (number % threads).into(),
                Op::Special(_) => threads.into(),
                Op::Load { access, .. } if access.space == Space::Global => buffer[word(access)].into(),
                Op::Store(access) => std::mem::replace(&mut buffer[word(access)], sources[1] as u32).into(),
                _ => 0,
            };
            inst.writes()
                .zip([result as u32, (result >> 32) as u32])
                .for_each(|(reg, value)| registers[reg.index()] = value);
        }
        at = match *end {
            Terminator::Jump(target) => target,
            Terminator::Branch { condition, taken, otherwise } => {
                [otherwise, taken][usize::from(holds(&registers, condition))]
            }
            Terminator::Switch { index, ref targets } => targets[read(&registers, index) as usize],
            _ => return count,
        };
    }
}

#[test]
fn random_programs_match_a_plain_interpreter() {
    for seed in 0..1500 {
        let (kernel, mut random, threads) = (generate(seed), Rng::with_seed(seed), THREADS[seed as usize % 2]);
        let input: Vec<u32> =
            (0..(BLOCKS * threads) as usize * 3 * VARIABLES).map(|_| random.u32(..) >> random.u32(..32)).collect();
        let mut wanted = input.clone();
        let executed: u64 =
            (0..BLOCKS * threads).map(|thread| interpret(&kernel.functions[0], threads, thread, &mut wanted)).sum();

        let single = run(
            Program::compile(kernel.clone(), VectorUnit::available()[0]).with_single_warps(),
            BLOCKS,
            threads,
            &input,
        );
        assert!(single.buffer == wanted, "seed {seed}, one warp at a time");
        assert_eq!(single.counts.thread_instructions, executed, "seed {seed}");
        for (unit, program) in on_each_unit(&kernel) {
            let ran = run(program, BLOCKS, threads, &input);
            assert!(ran.buffer == wanted, "seed {seed} on {unit}");
            assert_eq!(ran.counts, single.counts, "seed {seed} on {unit}");
        }
    }
}
