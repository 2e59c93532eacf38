//! Tensor-core products.
//!
//! All factors but doubles become singles. A vector holds the 16 rows of a column, and elements of B are broadcast.

pub mod dense;
mod factors;
mod floats;
mod integers;
pub mod regroup;
mod scalar;
mod scaled;
pub mod shared;
pub mod wave;

use fearless_simd::prelude::*;
use smallvec::SmallVec;
use softwarp_ir::{Accumulator, MatrixStorage, Mma, Multiplicand, Op, Summation, WarpOp};

use super::unit::SimdUnit;
use super::{U, float, half, handler, rows};
use crate::lanes::CHUNK;
use crate::registers::{Row, Slot};
use crate::step::{Context, Handler, Outcome, Step};
use factors::{Factors, TilePair, by_word, into_tiles};
use floats::Floats;
use integers::Integers;
use shared::Described;

pub use scalar::quad_product;

/// Of a tile of sums.
const COLUMNS: usize = 8;
/// About as many as fit in the host's registers.
const COLUMNS_AT_ONCE: usize = 4;

/// By column: integers, or the bits of singles.
type Sums<S> = [U<S>; COLUMNS];

/// `m16n8k16` from halves to singles. Code that knows the shape has no loops over tiles.
const COMMONEST: Mma = Mma {
    factors: [Multiplicand::F16; 2],
    held: [MatrixStorage::Registers; 2],
    addend: Accumulator::F32,
    result: Accumulator::F32,
    rows: 2,
    columns: 1,
    depth: 2,
    sparse: None,
    negated: false,
    summation: Summation::ONE_GROUP,
};

pub fn select<S: SimdUnit>(product: Mma) -> Handler {
    // The greatest depth in pairs of elements sizes the buffers.
    macro_rules! with {
        ($name:ident, $arithmetic:ty, $pairs:literal, $product_of:ident) => {
            handler!($name, |simd, context, step| run::<S, $arithmetic, $pairs>(simd, context, step, $product_of(step)))
        };
    }
    match product.result {
        Accumulator::F64(_) => handler!(doubles, |_simd, context, step| scalar::doubles(context, step)),
        Accumulator::S32 { .. } if product.factors[0].bits() == 8 => with!(bytes, Integers, 32, product_of),
        Accumulator::S32 { .. } => with!(narrow_integers, Integers, 128, product_of),
        _ if product == (Mma { summation: product.summation, ..COMMONEST }) => {
            with!(commonest, Floats<S, 8>, 8, commonest)
        }
        _ => with!(floats, Floats<S, 32>, 32, product_of),
    }
}

pub fn select_scaled<S: SimdUnit>() -> Handler {
    |context, step| scaled::run(context, step, dense::multiply::<S>)
}

/// How products are added up, with room for `PAIRS` pairs of k.
trait Arithmetic<S: Simd, const PAIRS: usize> {
    fn new(simd: S, product: &Mma) -> Self;

    /// Takes the A that the following tiles of B multiply.
    fn prepare(&mut self, left: &Factors<S, PAIRS>);

    /// Adds A times one tile of B's columns. `holders` has a bit for each row of A that holds each k.
    fn accumulate(&mut self, simd: S, factors: [&Factors<S, PAIRS>; 2], holders: &[u16], sums: &mut Sums<S>);
}

/// The extent of a product along k.
#[derive(Clone, Copy)]
struct Depth {
    /// Of B.
    tiles: usize,
    pairs: usize,
    /// The pairs in each half of B's lanes.
    right_pairs: usize,
}

impl Depth {
    #[inline(always)]
    fn of(product: &Mma) -> Self {
        let tiles = usize::from(product.depth) << usize::from(product.sparse.is_some());
        let pairs_in_tile = 2 * product.factors[0].per_lane() as usize;
        Self { tiles, pairs: tiles * pairs_in_tile, right_pairs: tiles.div_ceil(2) * pairs_in_tile }
    }
}

#[inline(always)]
fn commonest(step: &Step) -> Mma {
    Mma { summation: Summation { as_halves: false, ..product_of(step).summation }, ..COMMONEST }
}

#[inline(always)]
fn product_of(step: &Step) -> Mma {
    let Op::Warp(WarpOp::Mma(product)) = step.op else { step.misshapen() };
    product
}

struct Operands<'a> {
    factors: [&'a [Slot]; 2],
    metadata: Option<Slot>,
    adds: Option<Slot>,
    addends: &'a [Slot],
}

impl<'a> Operands<'a> {
    #[inline(always)]
    fn of(product: &Mma, step: &'a Step) -> Self {
        let mut rest = &step.sources()[1..];
        let mut take = |count: usize| rest.split_off(..count).unwrap_or_else(|| step.misshapen());
        let (words, depth) = (product.factors[0].bits().div_ceil(32) as usize, usize::from(product.depth));
        let tiles = [usize::from(product.rows) * depth, depth << usize::from(product.sparse.is_some())];
        let factors = [0, 1]
            .map(|side| take(if product.held[side] == MatrixStorage::Registers { words * tiles[side] } else { 2 }));
        let metadata = product.sparse.map(|_| take(1)[0]);
        let adds = product.is_asynchronous().then(|| take(1)[0]);
        Self { factors, metadata, adds, addends: rest }
    }
}

#[inline(always)]
fn run<S: Simd, A: Arithmetic<S, PAIRS>, const PAIRS: usize>(
    simd: S,
    context: &mut Context,
    step: &Step,
    product: Mma,
) -> Outcome {
    let (operands, row_tiles) = (Operands::of(&product, step), usize::from(product.rows));
    let (left_depth, right_tiles) = (usize::from(product.depth), Depth::of(&product).tiles);
    let right_depth = right_tiles.div_ceil(2);
    let (mut left, mut right, mut arithmetic) = (Factors::new(simd), Factors::new(simd), A::new(simd, &product));
    let mut holders = [[u16::MAX; 2]; PAIRS];
    let mut tiles: [TilePair; 2] = [[Row::ZERO; 2]; 2];
    // A result may have the row of any source.
    let mut results = SmallVec::<[Row; 4]>::with_capacity(step.dest_count);
    for chunk in context.active.chunks() {
        let lanes = context.active.in_chunk(chunk);
        let lane = chunk * CHUNK + lanes.trailing_zeros() as usize;
        let described = [
            Described::new(context, product.held[0], operands.factors[0], lane),
            Described::new(context, product.held[1], operands.factors[1], lane),
        ];
        let first_row = (context.first_thread as usize / CHUNK + chunk) % 4 * row_tiles;
        for (along, pair) in tiles[..left_depth].iter_mut().enumerate() {
            for (row, tile) in pair[..row_tiles].iter_mut().enumerate() {
                match &described[0] {
                    Some(matrix) => matrix.read(context, step, (first_row + row, along), tile)?,
                    None => *tile = *context.registers.rows().get(operands.factors[0][along * row_tiles + row], chunk),
                }
            }
        }
        left.fill(simd, product.factors[0], &tiles[..left_depth]);
        if product.negated {
            left.negate();
        }
        if let Some(metadata) = operands.metadata {
            left.spread_out(simd, &product, context.registers.rows().get(metadata, chunk), holders.as_flattened_mut());
        }
        arithmetic.prepare(&left);
        let adds = operands.adds.is_none_or(|mask| context.registers.get(mask, lane) == 1);

        results.clear();
        for (column, addends) in operands.addends.chunks(row_tiles * product.addend.per_tile()).enumerate() {
            for along in 0..right_tiles {
                let half = usize::from(along >= right_depth);
                let tile = &mut tiles[along - half * right_depth][half];
                match &described[1] {
                    Some(matrix) => matrix.read(context, step, (column, along), tile)?,
                    None => *tile = *context.registers.rows().get(operands.factors[1][along], chunk),
                }
            }
            right.fill(simd, product.factors[1], &tiles[..right_depth]);
            let (registers, mut words) = (context.registers.rows(), [&Row::ZERO; 4]);
            for (row, slot) in words.iter_mut().zip(addends).filter(|_| adds) {
                *row = registers.get(*slot, chunk);
            }
            let mut sums = by_column(simd, product.addend, words);
            arithmetic.accumulate(simd, [&left, &right], holders.as_flattened(), &mut sums);
            results.extend_from_slice(&into_words(product.result, &sums)[..row_tiles * product.result.per_tile()]);
        }
        let mut registers = context.registers.rows();
        for (slot, row) in step.dests().iter().zip(&results) {
            rows::write(registers.get_mut(*slot, chunk), lanes, rows::load(simd, row));
        }
    }
    Ok(())
}

/// From the operands of two tiles of sums.
#[inline(always)]
fn by_column<S: Simd>(simd: S, sum: Accumulator, words: [&Row; 4]) -> Sums<S> {
    let mut sums = [U::splat(simd, 0); COLUMNS];
    if sum == Accumulator::F16 {
        for (t, halves) in by_word(simd, words[0], words[1]).into_iter().enumerate() {
            sums[2 * t] = half::widen(halves, false).bitcast();
            sums[2 * t + 1] = half::widen(halves >> 16, false).bitcast();
        }
    } else {
        [sums[0], sums[2], sums[4], sums[6]] = by_word(simd, words[0], words[2]);
        [sums[1], sums[3], sums[5], sums[7]] = by_word(simd, words[1], words[3]);
    }
    sums
}

/// The inverse of [`by_column`].
#[inline(always)]
fn into_words<S: Simd>(sum: Accumulator, sums: &Sums<S>) -> [Row; 4] {
    let (mut even, odd) = ([sums[0], sums[2], sums[4], sums[6]], [sums[1], sums[3], sums[5], sums[7]]);
    if sum == Accumulator::F16 {
        for (even, odd) in even.iter_mut().zip(odd) {
            *even = half::narrow(float(*even), false) | half::narrow(float(odd), false) << 16;
        }
        let [upper, lower] = into_tiles(even);
        return [upper, lower, Row::ZERO, Row::ZERO];
    }
    let ([upper_even, lower_even], [upper_odd, lower_odd]) = (into_tiles(even), into_tiles(odd));
    [upper_even, upper_odd, lower_even, lower_odd]
}
