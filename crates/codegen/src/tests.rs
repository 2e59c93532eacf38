//! Random stretches against the same operations on arrays, with more live values than there are registers.

#![allow(unsafe_code)]

use fastrand::Rng;
use softwarp_ir::{Relation, Rounding};

use crate::*;

const LANES: usize = 64;
const ROWS: usize = 48;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Row([u32; LANES]);

fn targets() -> Vec<Target> {
    #[cfg(target_arch = "x86_64")]
    let targets = [
        (is_x86_feature_detected!("avx512dq") && is_x86_feature_detected!("avx512bw")).then_some(Target::Avx512),
        (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi2")).then_some(Target::Avx2),
    ];
    #[cfg(target_arch = "aarch64")]
    let targets = [Some(Target::Neon)];
    let targets = Vec::from_iter(targets.into_iter().flatten());
    assert!(!targets.is_empty(), "this host has no target");
    targets
}

fn home(row: usize) -> Home {
    Home { area: Area::StripRows, offset: (row * size_of::<Row>()) as i32 }
}

fn run(routine: Routine, rows: &mut [Row], strips: u32) -> Option<Exit> {
    let code = Code::new(vec![routine]).unwrap();
    // SAFETY: the tests use only these rows, and the host has the target.
    unsafe { code.entry(0).call([rows.as_mut_ptr().cast(); 3], strips) }
}

/// A value, and what each lane should have.
type Known<'a> = (Vector<'a>, [u32; LANES]);

fn random_operation<'a>(random: &mut Rng, routine: &'a Routine, [(a, x), (b, y), (c, z)]: [Known<'a>; 3]) -> Known<'a> {
    let each =
        |function: &dyn Fn(u32, u32, u32) -> u32| std::array::from_fn(|lane| function(x[lane], y[lane], z[lane]));
    let (width, signed) = (routine.width(), random.bool());
    let value = move |word: u32| if signed { i64::from(word as i32) } else { word.into() };
    let first_of = |lane: usize| lane / width * width;
    match random.u8(..14) {
        0 => (a + b, each(&|x, y, _| x.wrapping_add(y))),
        1 => (a - b, each(&|x, y, _| x.wrapping_sub(y))),
        2 => (a * b, each(&|x, y, _| x.wrapping_mul(y))),
        3 => (a & b ^ c, each(&|x, y, z| x & y ^ z)),
        4 => (a.integer(IntegerOp::AndNot, b) | c, each(&|x, y, z| !x & y | z)),
        5 => (a.integer(IntegerOp::Min { signed }, b), each(&|x, y, _| value(x).min(value(y)) as u32)),
        6 => (
            a.integer(IntegerOp::MulHigh { signed }, b),
            each(&|x, y, _| (value(x).wrapping_mul(value(y)) >> 32) as u32),
        ),
        7 => (a << (b & 63), each(&|x, y, _| x.unbounded_shl(y & 63))),
        8 => (a.shift_right(b & 63, signed), each(&|x, y, _| (value(x) >> (y & 63)) as u32)),
        9 => {
            let (relation, lanes) = (Relation(random.u8(1..7)), if signed { Lanes::Signed } else { Lanes::Unsigned });
            let holds = |x, y| relation.0 >> (value(x).cmp(&value(y)) as i32 + 1) & 1 == 1;
            let mask = a.compare(relation, lanes, b) & !b.compare(relation, lanes, c);
            (mask.select(c, a), each(&|x, y, z| if holds(x, y) && !holds(y, z) { z } else { x }))
        }
        10 => {
            let [a, b, c] = [a, b, c].map(|word| word.convert(Convert::IntToSingle));
            let sum = a.float(FloatOp::Fma, Precision::Single, Rounding::NearestEven, &[b, c]);
            (sum, each(&|x, y, z| (x as i32 as f32).mul_add(y as i32 as f32, z as i32 as f32).to_bits()))
        }
        11 => {
            let keeps_lanes = random.bool();
            let index =
                |lane: usize| if keeps_lanes { lane + random.usize(..2) * width } else { random.usize(..2 * width) };
            let indices = Vec::from_iter((0..width).map(index));
            let pick = |lane: usize, index: usize| [x, y][index / width][first_of(lane) + index % width];
            (a.shuffle(b, |lane| indices[lane]), std::array::from_fn(|lane| pick(lane, indices[lane % width])))
        }
        12 => {
            let scalar = (a.lane(b.first_lane()).extend(signed) * 3 - c.pair(1)) >> 7;
            let wanted = |first: usize| {
                let pair = u64::from(z[first + 3]) << 32 | u64::from(z[first + 2]);
                (((value(x[first + y[first] as usize % width]) * 3) as u64).wrapping_sub(pair) >> 7) as u32
            };
            (scalar.splat(), std::array::from_fn(|lane| wanted(first_of(lane))))
        }
        _ => {
            let word = [0, 1, 4, 31, 32, 1 << 31, u32::MAX, random.u32(..)][random.usize(..8)];
            (routine.splat(word), [word; LANES])
        }
    }
}

#[test]
fn random_stretches_give_what_arrays_do() {
    for (target, seed) in targets().into_iter().flat_map(|target| (0..300).map(move |seed| (target, seed))) {
        let mut random = Rng::with_seed(seed);
        let mut rows = [Row([0; _]); ROWS].map(|_| Row(std::array::from_fn(|_| random.u32(..) >> random.u32(..32))));
        let (mut routine, mut wanted, width) = (Routine::new(target), rows, target.strip_width());
        let strips = random.u32(1..1 << (LANES / width));
        for _ in 0..2 {
            routine.add_stretch(Repeat::Every(1), |routine| {
                let mut values = Vec::from_iter((0..ROWS).map(|row| (routine.read_vector(home(row)), wanted[row].0)));
                for _ in 0..random.usize(..200) {
                    let sources = [0; 3].map(|_| values[random.usize(..values.len())]);
                    values.push(random_operation(&mut random, routine, sources));
                }
                for (row, wanted) in wanted.iter_mut().enumerate() {
                    let (value, words) = values[random.usize(..values.len())];
                    value.write(home(row));
                    (0..LANES)
                        .filter(|lane| strips >> (lane / width) & 1 == 1)
                        .for_each(|lane| wanted.0[lane] = words[lane]);
                }
                Some(())
            });
        }
        assert_eq!(run(routine, &mut rows, strips), None);
        assert!(rows.iter().zip(&wanted).all(|(got, wanted)| got.0 == wanted.0), "{target:?}, seed {seed}");
    }
}

#[test]
fn a_strip_that_exits_has_had_no_effect() {
    for target in targets() {
        let (mut routine, width) = (Routine::new(target), target.strip_width());
        for limit in [u32::MAX, 41] {
            routine.add_stretch(Repeat::Every(1), |routine| {
                let word = routine.read_vector(home(0));
                (word + 1).write(home(0));
                word.compare(Relation::GT, Lanes::Unsigned, routine.splat(limit)).exit_if_any();
                Some(())
            });
        }
        let (mut rows, all) = ([Row(std::array::from_fn(|lane| lane as u32))], (1 << (LANES / width)) - 1);
        let done = 41 / width;
        assert_eq!(run(routine, &mut rows, all), Some(Exit { stretch: 1, strips: all >> done << done }));
        assert_eq!(rows[0].0, std::array::from_fn(|lane| lane as u32 + if lane < done * width { 2 } else { 1 }));
    }
}
