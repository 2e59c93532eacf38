//! Accesses of every size, space, address form and pattern, against a plain array of bytes.

use fastrand::Rng;
use softwarp_exec::{FaultKind, Problem, Stop};
use softwarp_ir::scalar::low_bits;
use softwarp_ir::*;

use crate::builder::{Builder, on_each_unit, random_lanes, run};

const THREADS: usize = 128;
/// A thread's record: its key, whether it takes part, and its data.
const DATA: usize = 2;
const RECORD: usize = 16;
/// The memory under test follows the records. Each thread's local memory is a copy of its start.
const ARENA: usize = 2048;
const LOCAL: usize = 256;
const ARENA_START: usize = THREADS * RECORD;

#[derive(Clone, Copy, Debug)]
struct Case {
    space: Space,
    generic: bool,
    op: Op,
    bytes: usize,
    /// The address is `scale * key + offset`.
    scale: u32,
    offset: i64,
    /// Whether the optimiser can see that.
    foldable: bool,
    /// Present if the kernel computes the key from the thread's number.
    tile: Option<Tile>,
}

/// Threads lie in rows of `1 << width`.
#[derive(Clone, Copy, Debug)]
struct Tile {
    first: u32,
    width: u32,
    steps: [u32; 2],
}

impl Tile {
    /// In keys, of which `unit` make an element.
    fn random(random: &mut Rng, unit: u32) -> Self {
        let (width, step) = (random.u32(2..8), [1, 1, 1, 0, 0, 2, u32::MAX][random.usize(..7)]);
        let row = [0, 1, 1 << width, 1 << width, (1 << width) + 1][random.usize(..5)];
        Self { first: random.u32(..12) * unit, width, steps: [step.wrapping_mul(unit), row * unit] }
    }

    fn key(&self, thread: u32) -> u32 {
        (thread % (1 << self.width))
            .wrapping_mul(self.steps[0])
            .wrapping_add((thread >> self.width) * self.steps[1] + self.first)
    }

    fn build(&self, builder: &mut Builder) -> Source {
        let thread = builder.thread();
        let column = builder.int(IntOp::And, &[thread, Source::imm32((1 << self.width) - 1)]);
        let row = builder.int(IntOp::Shr, &[thread, Source::imm32(self.width)]);
        let start = builder.int(IntOp::MadLow, &[row, Source::imm32(self.steps[1]), Source::imm32(self.first)]);
        builder.int(IntOp::MadLow, &[column, Source::imm32(self.steps[0]), start])
    }
}

impl Case {
    fn random(random: &mut Rng) -> Self {
        let (space, generic) = ([Space::Global, Space::Shared, Space::Local][random.usize(..3)], random.bool());
        let atomic = space != Space::Local && random.u8(..4) == 0;
        let bytes = if atomic { 2 << random.u32(..3) } else { [1, 2, 4, 4, 4, 8, 16, 32][random.usize(..8)] };
        let widest = if random.bool() { 64 } else { bytes };
        let scale = 1 << random.u32(..=usize::ilog2(widest));
        let offset = random.i64(-4..4) * bytes.max(scale as usize) as i64;
        let order = if random.u8(..8) == 0 { Order::Volatile } else { Order::Weak };
        let access =
            Access { offset, order, ..Access::plain(if generic { Space::Generic } else { space }, bytes as u8) };
        let atomics = [AtomicOp::Add(Type::Int(IntType::U64)), AtomicOp::Xor, AtomicOp::Exchange];
        let op = match random.bool() {
            _ if atomic => Op::Atomic(access, atomics[random.usize(..3)]),
            true => Op::Load { access, signed: random.bool() },
            false => Op::Store(access),
        };
        Self { space, generic, op, bytes, scale, offset, foldable: random.bool(), tile: None }
    }

    fn address(&self, key: u32) -> i64 {
        i64::from(key as i32) * i64::from(self.scale) + self.offset
    }

    fn is_valid(&self, key: u32) -> bool {
        (0..self.size() as i64).contains(&self.address(key)) && self.address(key) % self.bytes as i64 == 0
    }

    fn size(&self) -> usize {
        if self.space == Space::Local { LOCAL } else { ARENA }
    }

    /// Copies the arena into the space under test, or back.
    fn copy(&self, builder: &mut Builder, arena: Source, back: bool) {
        let thread = builder.compute(Op::Special(Special::ThreadId(Axis::X)), &[]);
        builder.push(Op::Barrier(BarrierOp::Sync), &[], &[Source::imm32(0); 2]);
        let (first, stride) = if self.space == Space::Shared {
            (builder.int(IntOp::Shl, &[thread, Source::imm32(2)]), THREADS)
        } else {
            (Source::imm32(0), 1)
        };
        let global = builder.pair();
        let own = if self.space == Space::Local && back { LOCAL } else { 4 * usize::from(self.space == Space::Shared) };
        builder.push(
            Op::Alu(Alu::Int(IntOp::MadWide, IntType::U32)),
            &[global],
            &[thread, Source::imm32(own as u32), arena],
        );
        for word in (0..self.size() / 4).step_by(stride).filter(|_| self.space != Space::Global) {
            let access = Access { offset: 4 * word as i64, ..Access::plain(self.space, 4) };
            if back {
                let value = builder.compute(Op::Load { access, signed: false }, &[first]);
                builder.store(global.into(), word, value);
            } else {
                let value = builder.load(global.into(), word);
                builder.push(Op::Store(access), &[], &[first, value]);
            }
        }
        builder.push(Op::Barrier(BarrierOp::Sync), &[], &[Source::imm32(0); 2]);
    }

    fn kernel(&self) -> Kernel {
        let mut builder = Builder::new();
        let (record, buffer, arena) = (builder.record(RECORD), builder.buffer(), builder.pair());
        builder.push(
            Op::Alu(Alu::Int(IntOp::Add, IntType::U64)),
            &[arena],
            &[buffer, Source::imm64(4 * ARENA_START as u64)],
        );
        self.copy(&mut builder, arena.into(), false);

        let base = match self.space {
            Space::Global => arena.into(),
            space => {
                Source::imm64(u64::from(if space == Space::Shared { window::SHARED } else { window::LOCAL }) << 32)
            }
        };
        let [key, active] = [0, 1].map(|word| builder.load(record, word));
        let key = self.tile.map_or(key, |tile| tile.build(&mut builder));
        let (mut address, scale) = (builder.pair(), Source::imm32(self.scale));
        let guard = Some(Guard { mask: builder.is_odd(active), negated: false });
        if self.generic || self.space == Space::Global {
            builder.push(Op::Alu(Alu::Int(IntOp::MadWide, IntType::S32)), &[address], &[key, scale, base])
        } else {
            address.hi = None;
            builder.push(
                Op::Alu(Alu::Int(IntOp::Shl, IntType::U32)),
                &[address],
                &[key, Source::imm32(self.scale.ilog2())],
            )
        }
        .guard = guard.filter(|_| !self.foldable);

        let words: Vec<Source> = (0..self.bytes.div_ceil(4)).map(|word| builder.load(record, DATA + word)).collect();
        let data = if matches!(self.op, Op::Atomic(..)) && self.bytes == 8 {
            vec![Source::pair(words[0].lo, words[1].lo)]
        } else {
            words.clone()
        };
        let dests: Vec<Dest> = data.iter().map(|value| value.map(|word| word.reg().unwrap())).collect();
        let sources = [&[address.into()], &data[..]].concat();
        match self.op {
            Op::Load { .. } => builder.push(self.op, &dests, &sources[..1]),
            Op::Store(_) => builder.push(self.op, &[], &sources),
            _ => builder.push(self.op, &dests, &sources),
        }
        .guard = guard;
        words.iter().enumerate().for_each(|(word, value)| builder.store(record, DATA + word, *value));
        self.copy(&mut builder, arena.into(), true);
        Kernel { shared_bytes: ARENA as u32, local_bytes: LOCAL as u32, ..builder.finish() }
    }

    fn input(&self, random: &mut Rng) -> Vec<u32> {
        let arena = if self.space == Space::Local { THREADS * LOCAL } else { ARENA };
        let mut input: Vec<u32> = (0..ARENA_START + arena / 4).map(|_| random.u32(..)).collect();
        let elements = self.size() / self.bytes;
        for warp in input[..ARENA_START].chunks_mut(32 * RECORD) {
            let (lanes, pattern) = (random_lanes(random), random.u8(..8));
            let start = [0, elements.saturating_sub(32), elements - 1, random.usize(..elements)][random.usize(..4)];
            for (lane, record) in warp.chunks_mut(RECORD).enumerate() {
                let distance = match pattern {
                    0 | 1 => lane,
                    2 => 0,
                    3 => lane / 8 * 17 + random.usize(..8) * usize::from(lane % 8 > 0),
                    4 => lane / 16 * 16,
                    5 => lane + usize::from(random.u8(..32) == 0),
                    6 => 2 * lane,
                    _ => random.usize(..elements),
                };
                record[1] = lanes >> lane & 1;
                if record[1] == 1 || random.bool() {
                    record[0] = ((((start + distance) % elements * self.bytes) as i64 - self.offset)
                        / i64::from(self.scale)) as u32;
                }
            }
        }
        input
    }

    /// Lanes go in order.
    fn expected(&self, input: &[u32]) -> Vec<u32> {
        let mut records = input[..ARENA_START].to_vec();
        let mut arena: Vec<u8> = input[ARENA_START..].iter().flat_map(|word| word.to_le_bytes()).collect();
        if self.space == Space::Local {
            arena = arena[..LOCAL].repeat(THREADS);
        }
        let number = |bytes: &[u8]| bytes.iter().rev().fold(0, |value, byte| value << 8 | u64::from(*byte));
        for (thread, record) in records.chunks_mut(RECORD).enumerate().filter(|(_, record)| record[1] == 1) {
            let at = self.address(record[0]) as usize;
            let cell = &mut arena[at + if self.space == Space::Local { thread * LOCAL } else { 0 }..][..self.bytes];
            let data: Vec<u8> = record[DATA..].iter().flat_map(|word| word.to_le_bytes()).take(self.bytes).collect();
            if !matches!(self.op, Op::Store(_)) {
                let negative = matches!(self.op, Op::Load { signed: true, .. }) && cell[self.bytes - 1] >= 0x80;
                let extension = if negative { !low_bits(8 * self.bytes as u32) } else { 0 };
                record[DATA..]
                    .iter_mut()
                    .zip(cell.chunks(4))
                    .for_each(|(word, bytes)| *word = (number(bytes) | extension) as u32);
            }
            let new = match self.op {
                Op::Load { .. } => continue,
                Op::Atomic(_, AtomicOp::Add(_)) => number(cell).wrapping_add(number(&data)).to_le_bytes().into(),
                Op::Atomic(_, AtomicOp::Xor) => (number(cell) ^ number(&data)).to_le_bytes().into(),
                _ => data,
            };
            cell.copy_from_slice(&new[..self.bytes]);
        }
        records.into_iter().chain(arena.chunks(4).map(|bytes| number(bytes) as u32)).collect()
    }
}

fn cases(seed: u64) -> impl Iterator<Item = (Case, Vec<u32>)> {
    let mut random = Rng::with_seed(seed);
    (0..3000).map(move |_| {
        let case = Case::random(&mut random);
        (case, case.input(&mut random))
    })
}

/// Only the threads whose accesses are valid take part. Some tiles have steps that misalign the others.
fn tiled_cases(seed: u64) -> impl Iterator<Item = (Case, Vec<u32>)> {
    let mut random = Rng::with_seed(seed);
    cases(seed).filter(|(case, _)| case.space != Space::Local).map(move |(case, mut input)| {
        let unit = if random.u8(..8) == 0 { 1 } else { (case.bytes as u32 / case.scale).max(1) };
        let (tile, all) = (Tile::random(&mut random, unit), random.u32(..2));
        for (record, thread) in input[..ARENA_START].chunks_mut(RECORD).zip(0..) {
            record[0] = tile.key(thread);
            record[1] = (record[1] | all) & u32::from(case.is_valid(record[0]));
        }
        (Case { tile: Some(tile), ..case }, input)
    })
}

#[test]
fn accesses_match_a_plain_array() {
    for (case, input) in cases(5).chain(tiled_cases(8)) {
        for (unit, program) in on_each_unit(&case.kernel()) {
            let ran = run(program, 1, THREADS as u32, &input);
            assert!(ran.stop.is_none(), "{unit}: {case:?} stopped: {:?}", ran.stop);
            let wrong = ran.buffer.iter().zip(case.expected(&input)).position(|(got, wanted)| *got != wanted);
            assert_eq!(wrong, None, "{unit}: {case:?}");
        }
    }
}

#[test]
fn one_bad_lane_among_good_ones_is_caught() {
    let mut random = Rng::with_seed(6);
    for (case, mut input) in cases(7) {
        let thread = random.usize(..THREADS);
        let before = if case.space == Space::Global { 4 * ARENA_START as i64 } else { 0 };
        let misaligned = case.scale < case.bytes as u32 && random.bool();
        let address = match random.u8(..4) {
            _ if misaligned => i64::from(case.scale),
            0 => -before - 64,
            1 => 1 << 30,
            _ if case.space == Space::Local => LOCAL as i64,
            _ => ARENA as i64,
        };
        input[thread * RECORD..][..2].copy_from_slice(&[((address - case.offset) / i64::from(case.scale)) as u32, 1]);
        for (unit, program) in on_each_unit(&case.kernel()) {
            let ran = run(program, 1, THREADS as u32, &input);
            let Some(Stop::Fault(fault)) = ran.stop else { panic!("{unit}: {case:?} allowed address {address}") };
            let FaultKind::Access(access) = fault.kind else { panic!("{fault:?}") };
            assert_eq!(
                (fault.thread as usize, access.problem == Problem::Misaligned),
                (thread, misaligned),
                "{unit}: {case:?}"
            );
            if case.space == Space::Global {
                assert_eq!(access.address, ran.address.wrapping_add_signed(before + address));
            }
        }
    }
}

#[test]
fn one_bad_lane_of_a_tile_is_caught() {
    let mut planted = 0;
    for (case, mut input) in tiled_cases(10) {
        // The records lie before the arena, and are valid memory.
        let is_bad = |key: u32| !case.is_valid(key) && (case.space == Space::Shared || case.address(key) >= 0);
        let Some(thread) = (0..THREADS).find(|thread| is_bad(input[thread * RECORD])) else { continue };
        (input[thread * RECORD + 1], planted) = (1, planted + 1);
        for (unit, program) in on_each_unit(&case.kernel()) {
            let Some(Stop::Fault(fault)) = run(program, 1, THREADS as u32, &input).stop else {
                panic!("{unit}: {case:?} allowed thread {thread}")
            };
            assert_eq!(fault.thread as usize, thread, "{unit}: {case:?}");
        }
    }
    assert!(planted > 300, "only {planted} tiles had a bad lane");
}

/// Each thread stores and loads at places that depend on its number alone, under random masks.
#[test]
fn tile_accesses_stay_right_from_block_to_block() {
    const BLOCKS: usize = 8;
    let mut random = Rng::with_seed(9);
    for _ in 0..300 {
        let (threads, words, repeated) = ([64, 100, 256, 384][random.usize(..4)], 1 << random.u32(..3), random.bool());
        let place = |thread: usize| if repeated { thread / 8 * 3 } else { thread ^ 24 };
        let mut builder = Builder::new();
        let (record, thread) = (builder.record(8), builder.compute(Op::Special(Special::ThreadId(Axis::X)), &[]));
        let [stores, loads, value] = [0, 1, 2].map(|word| builder.load(record, word));
        let [stores, loads] = [stores, loads].map(|flag| Some(Guard { mask: builder.is_odd(flag), negated: false }));
        let own = builder.int(IntOp::Shl, &[thread, Source::imm32(2)]);
        builder.push(Op::Store(Access::plain(Space::Shared, 4)), &[], &[own, value]).guard = stores;
        builder.push(Op::Barrier(BarrierOp::Sync), &[], &[Source::imm32(0); 2]);
        let (op, operand, factor) = if repeated { (IntOp::Shr, 3, 3) } else { (IntOp::Xor, 24, 1) };
        let element = builder.int(op, &[thread, Source::imm32(operand)]);
        let address = builder.int(IntOp::MulLow, &[element, Source::imm32(factor * 4 * words as u32)]);
        let dests: Vec<Dest> =
            (0..words).map(|word| builder.load(record, 4 + word).map(|word| word.reg().unwrap())).collect();
        builder
            .push(Op::Load { access: Access::plain(Space::Shared, 4 * words as u8), signed: false }, &dests, &[address])
            .guard = loads;
        dests.iter().enumerate().for_each(|(word, dest)| builder.store(record, 4 + word, (*dest).into()));

        let mut input: Vec<u32> = (0..BLOCKS * threads * 8).map(|_| random.u32(..)).collect();
        for block in input.chunks_mut(threads * 8).filter(|_| random.bool()) {
            block.chunks_mut(8).for_each(|record| record[..2].fill(1));
        }
        let mut wanted = input.clone();
        for block in wanted.chunks_mut(threads * 8) {
            let mut tile: Vec<u32> = block.chunks(8).map(|record| record[0] % 2 * record[2]).collect();
            tile.resize(2048, 0);
            for (thread, record) in block.chunks_mut(8).enumerate().filter(|(_, record)| record[1] % 2 == 1) {
                record[4..][..words].copy_from_slice(&tile[place(thread) * words..][..words]);
            }
        }
        for (unit, program) in on_each_unit(&Kernel { shared_bytes: 8192, ..builder.finish() }) {
            assert!(
                run(program, BLOCKS as u32, threads as u32, &input).buffer == wanted,
                "{unit}: {threads} threads, {words} words"
            );
        }
    }
}
