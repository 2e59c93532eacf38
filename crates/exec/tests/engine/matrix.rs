//! Tensor-core products on each vector unit, against the scalar definition and the PTX ISA's layouts.

use fastrand::Rng;
use softwarp_ir::scalar::dot::{Dot, Term};
use softwarp_ir::scalar::soft::Format;
use softwarp_ir::*;

use crate::builder::{Builder, on_each_unit, run};

const WARPS: usize = 24;
/// Where a thread's record has each operand.
const A: usize = 0;
const B: usize = 4;
const METADATA: usize = 8;
const C: usize = 9;
const D: usize = 13;
const RECORD: usize = 17;

fn right_tiles(product: &Mma) -> usize {
    usize::from(product.depth) << usize::from(product.sparse.is_some())
}

fn kernel(product: Mma) -> Kernel {
    let mut builder = Builder::new();
    let (record, rows) = (builder.record(RECORD), usize::from(product.rows));
    let words = (A..A + rows * usize::from(product.depth))
        .chain(B..B + right_tiles(&product))
        .chain(product.sparse.map(|_| METADATA))
        .chain(C..C + rows * product.addend.per_tile());
    let sources: Vec<_> = [Source::imm32(!0)].into_iter().chain(words.map(|word| builder.load(record, word))).collect();
    let results: Vec<_> = (0..rows * product.result.per_tile()).map(|_| builder.word()).collect();
    builder.push(Op::Warp(WarpOp::Mma(product)), &Vec::from_iter(results.iter().map(|&reg| reg.into())), &sources);
    (D..).zip(results).for_each(|(word, reg)| builder.store(record, word, reg.into()));
    builder.finish()
}

fn float_type(factor: Multiplicand) -> Option<FloatType> {
    match factor {
        Multiplicand::F16 => Some(FloatType::F16),
        Multiplicand::Bf16 => Some(FloatType::Bf16),
        Multiplicand::Tf32 => Some(FloatType::Tf32),
        Multiplicand::E4m3 => Some(FloatType::E4m3),
        Multiplicand::E5m2 => Some(FloatType::E5m2),
        _ => None,
    }
}

fn sum_type(sum: Accumulator) -> FloatType {
    if sum == Accumulator::F16 { FloatType::F16 } else { FloatType::F32 }
}

fn convert(from: FloatType, to: FloatType, bits: u32) -> u32 {
    Format::of(to).pack(Format::of(from).unpack(bits.into()), Rounding::NearestEven) as u32
}

fn value(factor: Multiplicand, bits: u32) -> f32 {
    let unused = 32 - factor.bits();
    match factor {
        Multiplicand::Tf32 => f32::from_bits(bits >> 13 << 13),
        Multiplicand::S8 | Multiplicand::S4 => ((bits << unused) as i32 >> unused) as f32,
        _ => float_type(factor).map_or(bits as f32, |ty| f32::from_bits(convert(ty, FloatType::F32, bits))),
    }
}

/// Words whose elements are of one kind, so that a warp's sums cancel, overflow or are subnormal often enough.
fn words(random: &mut Rng, ty: Option<FloatType>, bits: u32, kind: usize) -> impl FnMut() -> u32 + use<> {
    let (mut random, format) = (random.fork(), Format::of(ty.unwrap_or(FloatType::F32)));
    let (binade, largest, one) = (format.smallest_normal(), format.largest(), format.one());
    let centre = random.u64(..=largest);
    let mut element = move || {
        let sign = if random.bool() { format.sign() } else { 0 };
        match kind {
            _ if ty.is_none() && kind < 2 => (i32::MAX as u64).wrapping_add_signed(random.i64(-999..999)),
            _ if ty.is_none() => random.u64(..),
            0 => sign | random.u64(one - 4 * binade..one + 2 * binade),
            1 => sign | random.u64(centre.saturating_sub(2 * binade)..=centre),
            2 => sign | random.u64(..3 * binade) >> random.u32(..12),
            3 => one + binade - 1,
            4 if random.u8(..40) == 0 => sign | [format.overflow(), format.nan(), largest][random.usize(..3)],
            4 | 5 if random.bool() => sign,
            _ => sign | random.u64(..=largest),
        }
    };
    move || (0..32 / bits).fold(0, |word, index| word | (element() as u32 & !0 >> (32 - bits)) << (index * bits))
}

fn input(random: &mut Rng, product: &Mma) -> Vec<u32> {
    let mut input = vec![0; WARPS * 32 * RECORD];
    for (number, warp) in input.chunks_mut(32 * RECORD).enumerate() {
        let [mut a, mut b] = product.factors.map(|factor| words(random, float_type(factor), factor.bits(), number % 7));
        let sum = matches!(product.addend, Accumulator::F16 | Accumulator::F32).then(|| sum_type(product.addend));
        let kind = if random.bool() { number % 7 } else { random.usize(..7) };
        let mut c = words(random, sum, 16 * product.addend.per_tile() as u32, kind);
        let places: &[u32] = if product.factors[0] == Multiplicand::Tf32 { &[4, 14] } else { &[4, 8, 9, 12, 13, 14] };
        for record in warp.chunks_mut(RECORD) {
            record[A..B].fill_with(&mut a);
            record[B..METADATA].fill_with(&mut b);
            record[METADATA] = (0..8).fold(0, |word, _| word << 4 | places[random.usize(..places.len())]);
            record[C..D].fill_with(&mut c);
        }
    }
    input
}

/// One warp's records.
struct Warp<'a>(&'a Mma, &'a [u32]);

impl Warp<'_> {
    fn word(&self, line: usize, t: usize, operand: usize) -> u32 {
        self.1[(4 * (line % 8) + t) * RECORD + operand]
    }

    /// `stride` operands lie between the tiles of one line.
    fn factor(&self, side: usize, line: usize, k: usize, first: usize, stride: usize) -> f32 {
        let factor = self.0.factors[side];
        let (bits, bit) = (factor.bits() as usize, k * factor.bits() as usize);
        value(factor, self.word(line, bit / 32 % 4, first + bit / 128 * stride) >> (bit % 32) & !0 >> (32 - bits))
    }

    /// The k of a row's element, among those that it holds.
    fn place(&self, row: usize, held: usize) -> usize {
        let (Some(selector), bits) = (self.0.sparse.map(usize::from), self.0.factors[0].bits() as usize) else {
            return held;
        };
        let unit_bits = bits.clamp(8, 16);
        let unit = held * bits / unit_bits;
        let field = match unit_bits {
            16 => {
                self.word(row, selector * usize::from(self.0.depth) + unit / 8, METADATA)
                    >> (row / 8 * 16 + unit % 8 * 2)
            }
            _ => self.word(row, 2 * (selector + unit / 16) + row / 8, METADATA) >> (unit % 16 * 2),
        };
        ((unit / 2 * 4 + field as usize % 4) * unit_bits + held * bits % unit_bits) / bits
    }

    fn sum(&self, sum: Accumulator, first: usize, row: usize, column: usize) -> u32 {
        match sum {
            Accumulator::F16 => self.word(row, column / 2, first + row / 8) >> (column % 2 * 16) & 0xffff,
            _ => self.word(row, column / 2, first + row / 8 * 2 + column % 2),
        }
    }

    fn expected(&self, row: usize, column: usize) -> u32 {
        let product @ &Mma { factors, addend, result, summation, .. } = self.0;
        let sign = if product.negated { -1.0 } else { 1.0 };
        let term = |held| {
            let a = self.factor(0, row, held, A + row / 8, product.rows.into());
            [sign * a, self.factor(1, column, self.place(row, held), B, 1)]
        };
        let terms: Vec<Term> = (0..usize::from(product.depth) * 4 * factors[0].per_lane() as usize).map(term).collect();
        let c = self.sum(addend, C, row, column);
        if let Accumulator::S32 { saturate } = result {
            let multiply =
                |&[a, b]: &Term| if factors[0] == Multiplicand::XorBit { (a != b).into() } else { (a * b) as i32 };
            let products: i32 = terms.iter().map(multiply).sum();
            return if saturate { products.saturating_add(c as i32) } else { products.wrapping_add(c as i32) } as u32;
        }
        let c = f32::from_bits(convert(sum_type(addend), FloatType::F32, c));
        let sum = Dot { factors, accumulator: product.accumulator(), summation }.evaluate(&terms, c);
        convert(FloatType::F32, sum_type(result), sum.to_bits())
    }
}

fn check(random: &mut Rng, factors: [Multiplicand; 2], [addend, result]: [Accumulator; 2], summation: Summation) {
    let is_float = float_type(factors[0]).is_some();
    for (depth, sparse) in [(1, false), (2, false), (1, true), (2, true)] {
        let selectors = if factors[0].bits() >= 16 { 4 } else { 2 } / depth;
        let sparse = (sparse && factors[0].bits() > 1).then(|| random.u8(..selectors));
        let rows = if is_float || sparse.is_some() { 2 } else { random.u8(1..=2) };
        let (held, negated) = ([MatrixStorage::Registers; 2], is_float && random.u8(..4) == 0);
        let product = Mma { factors, held, addend, result, rows, columns: 1, depth, sparse, negated, summation };
        let input = input(random, &product);
        let places = || (0..usize::from(rows) * 64).map(|at| (at / 8, at % 8));
        let of_warp = |warp| places().map(move |(row, column)| Warp(&product, warp).expected(row, column));
        let expected: Vec<u32> = input.chunks(32 * RECORD).flat_map(of_warp).collect();
        for (unit, program) in on_each_unit(&kernel(product)) {
            let output = run(program, WARPS as u32 / 4, 128, &input).buffer;
            let of_warp = |warp| places().map(move |(row, column)| Warp(&product, warp).sum(result, D, row, column));
            for (at, (got, expected)) in output.chunks(32 * RECORD).flat_map(of_warp).zip(&expected).enumerate() {
                assert_eq!(got, *expected, "{unit}: element {at} of {product:?}");
            }
        }
    }
}

#[test]
fn float_products_have_the_bits_of_the_scalar_definition() {
    use Multiplicand::*;
    let mut random = Rng::with_seed(1);
    let (singles, halves) = ([Accumulator::F32; 2], [Accumulator::F16; 2]);
    let types = [
        ([F16; 2], singles),
        ([F16; 2], halves),
        ([F16; 2], [Accumulator::F16, Accumulator::F32]),
        ([F16; 2], [Accumulator::F32, Accumulator::F16]),
        ([Bf16; 2], singles),
        ([Tf32; 2], singles),
        ([E4m3; 2], singles),
        ([E5m2, E4m3], singles),
        ([E4m3, E5m2], halves),
    ];
    for (factors, sums) in types {
        for (halves_in_group, kept_bits) in [(4, 23), (8, 24), (16, 25), (8, 13), (16, 10)] {
            let (group, bits) = (halves_in_group as u8, factors[0].bits());
            let min_exponent = if sums == halves { -20 } else { -132 };
            let summation =
                Summation { group: (halves_in_group * 16 / bits) as u8, kept_bits, min_exponent, as_halves: false };
            check(&mut random, factors, sums, summation);
            if bits == 8 {
                check(&mut random, factors, sums, Summation { group, as_halves: true, ..summation });
            }
        }
    }
}

#[test]
fn integer_products_are_exact() {
    use Multiplicand::*;
    let mut random = Rng::with_seed(2);
    for factors in [[U8; 2], [S8, U8], [S8; 2], [U4, S4], [S4; 2], [Bit; 2], [XorBit; 2]] {
        for saturate in [false, true] {
            check(&mut random, factors, [Accumulator::S32 { saturate }; 2], Summation::ONE_GROUP);
        }
    }
}
