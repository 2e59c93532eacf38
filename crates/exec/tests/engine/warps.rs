//! Operations across warps of both widths, and the two policies for divergence.

use fastrand::Rng;
use softwarp_ir::*;

use crate::builder::{Builder, on_each_unit, random_lanes, run};
use softwarp_exec::Stop;

const THREADS: usize = 256;
/// A thread's record: its members as a pair, a value, an index, its side of a branch, and a result.
const RECORD: usize = 7;

/// Lanes on side 0 exit. Those on sides 1 and 2 do the operation, in two different places.
fn kernel(op: WarpOp, warp_size: u32) -> Kernel {
    let mut builder = Builder::new();
    let record = builder.record(RECORD);
    let [lo, hi, value, index, side] = [0, 1, 2, 3, 4].map(|word| builder.load(record, word));
    let members = if warp_size == 64 { Source::pair(lo.lo, hi.lo) } else { lo };
    let vote = builder.is_odd(value).into();
    let targets = [0; 3].map(|_| builder.new_block());
    builder.end(Terminator::Switch { index: side.lo, targets: targets.into() }, targets[1]);
    for next in [targets[2], targets[0]] {
        let (word, mask) = (builder.word(), builder.mask());
        let set = if warp_size == 64 { builder.pair() } else { word.into() };
        let (dest, sources) = match op {
            WarpOp::Permute => (word.into(), vec![members, value, index]),
            WarpOp::Reduce(..) => (word.into(), vec![members, value]),
            WarpOp::MatchAny => (set, vec![members, value]),
            WarpOp::Ballot => (set, vec![members, vote]),
            _ => (mask.into(), vec![members, vote]),
        };
        builder.push(Op::Warp(op), &[dest], &sources);
        for (at, reg) in (5..).zip(dest.words()) {
            let result = if reg == mask { builder.as_word(mask) } else { reg.into() };
            builder.store(record, at, result);
        }
        builder.end(Terminator::Exit, next);
    }
    Kernel { warp_size, ..builder.finish() }
}

fn input(random: &mut Rng, size: usize) -> Vec<u32> {
    let mut input = vec![0; THREADS * RECORD];
    for warp in input.chunks_mut(size * RECORD) {
        let [group, alive, side] =
            [0; 3].map(|_| u64::from(random_lanes(random)) << 32 | u64::from(random_lanes(random)));
        let values = 1 << random.u32(..4);
        for (lane, record) in warp.chunks_mut(RECORD).enumerate() {
            let members = if group >> lane & 1 == 1 { group } else { !group };
            let source = (0..size).cycle().skip(random.usize(..size)).find(|other| members >> other & 1 == 1).unwrap();
            let side = (alive >> lane & 1) << (side >> lane & 1);
            record[..5].copy_from_slice(&[
                members as u32,
                (members >> 32) as u32,
                5 + random.u32(..values),
                source as u32,
                side as u32,
            ]);
        }
    }
    input
}

#[test]
fn warp_operations_wait_for_their_members_and_see_only_them() {
    use WarpOp::*;
    let mut random = Rng::with_seed(8);
    let ops = [
        Permute,
        Ballot,
        VoteAll,
        VoteAny,
        VoteUniform,
        MatchAny,
        Reduce(IntOp::Add, IntType::U32),
        Reduce(IntOp::Max, IntType::S32),
    ];
    for (op, size) in ops.into_iter().flat_map(|op| [(op, 32), (op, 64)]).flat_map(|case| [case; 40]) {
        let input = input(&mut random, size);
        for (unit, program) in on_each_unit(&kernel(op, size as u32)) {
            for warp in run(program, 1, THREADS as u32, &input).buffer.chunks(size * RECORD) {
                let lanes: Vec<&[u32]> = warp.chunks(RECORD).collect();
                for own in lanes.iter().filter(|own| own[4] != 0) {
                    let peers = || (0..size).filter(|other| lanes[*other][4] != 0 && lanes[*other][..2] == own[..2]);
                    let set = |test: &dyn Fn(u32) -> bool| {
                        peers().filter(|other| test(lanes[*other][2])).fold(0, |set, other| set | 1u64 << other)
                    };
                    let (odd, even) = (set(&|value| value % 2 == 1), set(&|value| value % 2 == 0));
                    let wanted = match op {
                        Permute => {
                            peers().find(|other| *other == own[3] as usize).map_or(0, |other| lanes[other][2].into())
                        }
                        Ballot => odd,
                        VoteAll => (even == 0).into(),
                        VoteAny => (odd != 0).into(),
                        VoteUniform => (odd == 0 || even == 0).into(),
                        MatchAny => set(&|value| value == own[2]),
                        Reduce(IntOp::Max, _) => peers().map(|other| lanes[other][2].into()).max().unwrap(),
                        _ => peers().map(|other| u64::from(lanes[other][2])).sum(),
                    };
                    assert_eq!(
                        u64::from(own[6]) << 32 | u64::from(own[5]),
                        wanted,
                        "{unit}: {op:?} in a warp of {size}"
                    );
                }
            }
        }
    }
}

/// All threads take a lock in turn, and count under it.
fn contended_lock(divergence: Divergence) -> Kernel {
    let mut builder = Builder::new();
    let (buffer, [attempt, locked]) = (builder.buffer(), [0; 2].map(|_| builder.new_block()));
    let atomic = |op| Op::Atomic(Access::plain(Space::Global, 4), op);
    builder.end(Terminator::Jump(attempt), attempt);
    let old = builder.compute(atomic(AtomicOp::CompareSwap), &[buffer, Source::imm32(0), Source::imm32(1)]);
    let condition = Guard { mask: builder.is_odd(old), negated: false };
    builder.end(Terminator::Branch { condition, taken: attempt, otherwise: locked }, locked);
    let count = builder.load(buffer, 1);
    let count = builder.int(IntOp::Add, &[count, Source::imm32(1)]);
    builder.store(buffer, 1, count);
    builder.compute(atomic(AtomicOp::Exchange), &[buffer, Source::imm32(0)]);
    Kernel { divergence, ..builder.finish() }
}

#[test]
fn a_lock_within_a_warp_needs_independent_threads() {
    for (_, program) in on_each_unit(&contended_lock(Divergence::Independent)) {
        assert_eq!(run(program, 9, 300, &[0, 0]).buffer, [0, 2700]);
    }
    for (_, program) in on_each_unit(&contended_lock(Divergence::Lockstep)) {
        assert!(matches!(run(program, 1, 32, &[0, 0]).stop, Some(Stop::Deadlock)));
    }
}

/// A butterfly sum whose distance halves, inside another loop. Only if the distance starts afresh are its trips known.
#[test]
fn loops_around_shuffles_keep_their_trips_and_counts() {
    for (start, afresh) in [(32, true), (32, false), (2, true), (1 << 12, true)] {
        let mut builder = Builder::new();
        let (record, lane) = (builder.record(1), builder.compute(Op::Special(Special::LaneId), &[]));
        let (sum, [distance, rounds]) = (builder.load(record, 0), [0; 2].map(|_| builder.word()));
        let [outer, inner, latch, after] = [0; 4].map(|_| builder.new_block());
        let set = |builder: &mut Builder, reg: Reg, op, sources: &[Source]| {
            builder.push(Op::Alu(op), &[reg.into()], sources);
        };
        set(&mut builder, rounds, Alu::Copy, &[Source::imm32(0)]);
        let unused = builder.word();
        set(&mut builder, if afresh { unused } else { distance }, Alu::Copy, &[Source::imm32(start)]);
        builder.end(Terminator::Jump(outer), outer);
        set(&mut builder, if afresh { distance } else { unused }, Alu::Copy, &[Source::imm32(start)]);
        builder.end(Terminator::Jump(inner), inner);
        set(&mut builder, distance, Alu::Int(IntOp::Shr, IntType::U32), &[distance.into(), Source::imm32(1)]);
        let from = builder.int(IntOp::Xor, &[lane, distance.into()]);
        let other = builder.compute(Op::Warp(WarpOp::Permute), &[Source::imm32(u32::MAX), sum, from]);
        set(&mut builder, sum.lo.reg().unwrap(), Alu::Int(IntOp::Add, IntType::U32), &[sum, other]);
        let mask = builder.compare(Relation::GT, distance.into(), Source::imm32(1));
        builder.end(
            Terminator::Branch { condition: Guard { mask, negated: false }, taken: inner, otherwise: latch },
            latch,
        );
        set(&mut builder, rounds, Alu::Int(IntOp::Add, IntType::U32), &[rounds.into(), Source::imm32(1)]);
        let mask = builder.compare(Relation::LT, rounds.into(), Source::imm32(2));
        builder.end(
            Terminator::Branch { condition: Guard { mask, negated: false }, taken: outer, otherwise: after },
            after,
        );
        builder.store(record, 0, sum);
        let kernel = builder.finish();

        let input: Vec<u32> = (0..64).map(|thread| thread * thread).collect();
        let (mut wanted, mut distance, mut trips) = (input.clone(), start as usize, 0);
        for _ in 0..2 {
            distance = if afresh { start as usize } else { distance };
            loop {
                (distance, trips) = (distance / 2, trips + 1);
                wanted = (0..64).map(|thread| wanted[thread].wrapping_add(wanted[thread ^ (distance % 32)])).collect();
                if distance <= 1 {
                    break;
                }
            }
        }
        let blocks = kernel.functions[0].blocks.iter().zip([1, 2, trips, 2, 1]);
        let executed: usize = blocks.map(|(block, times)| block.written.len() * times).sum();
        for (unit, program) in on_each_unit(&kernel) {
            let ran = run(program, 1, 64, &input);
            assert_eq!(
                (&ran.buffer, ran.counts.warp_instructions),
                (&wanted, 2 * executed as u64),
                "{unit}: from {start}"
            );
        }
    }
}
