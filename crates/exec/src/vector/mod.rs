//! Handlers that run on the host's vector units.
//!
//! They are written once, over vectors of 16 lanes, and compiled for each kind of unit. Each must
//! give the same bits as [`softwarp_ir::scalar`].

mod compare;
mod convert;
mod double;
pub mod float;
mod half;
mod int;
mod int64;
mod math;
pub mod matrix;
mod narrowing;
pub mod rows;
pub mod unit;
pub mod warp;
pub mod wave;

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, f64x8, i32x16, mask32x16, u32x16, u64x8};
use softwarp_ir::{Alu, FloatType, MaskOp};
use unit::SimdUnit;

use crate::lanes::Lanes;
use crate::step::Handler;

pub type U<S> = u32x16<S>;
pub type I<S> = i32x16<S>;
pub type F<S> = f32x16<S>;
pub type M<S> = mask32x16<S>;
/// The even lanes of a vector of pairs, and then the odd ones.
type Wide<S> = [u64x8<S>; 2];
type D<S> = f64x8<S>;

/// A [`Handler`] whose body is compiled for the unit `S`. A profiler shows it by `$name`, under the function that makes it.
macro_rules! handler {
    ($name:ident, |$simd:ident, $context:ident, $step:ident| $body:expr) => {
        |$context, $step| {
            let $simd = S::assume();
            $crate::vector::unit::vectorize_as!(
                $name,
                #[inline(always)]
                move || $body
            )
        }
    };
}

/// A handler that computes its results' words from its sources' words. `with` binds whatever is
/// the same for all lanes.
macro_rules! words {
    ($name:ident, $(with $pattern:pat = $value:expr, in $step:ident,)? |$($source:ident),*| $body:expr) => {
        $crate::vector::handler!($name, |simd, context, step| {
            $(let $step = step; let $pattern = $value;)?
            $crate::vector::rows::compute(simd, context, step, #[inline(always)] |[$($source),*]: [$crate::vector::U<S>; _]| $body)
        })
    };
}

/// As `words!`, for the common operations of one or two host instructions.
macro_rules! short {
    ($name:ident, |$($source:ident),*| $body:expr) => {
        $crate::vector::handler!($name, |simd, context, step| {
            $crate::vector::rows::compute_short(simd, context, step, $crate::vector::words!($name, |$($source),*| [$body]), #[inline(always)] |[$($source),*]: [$crate::vector::U<S>; _]| [$body])
        })
    };
}

pub(crate) use {handler, short, words};

/// What a step's result has to be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gives {
    Words,
    /// A single-precision word in which one NaN is as good as another.
    AnyNan,
    /// The same, but the NaN can be seen. AMD's GPUs pass one on as the host does.
    HostNan,
    Mask,
}

/// The vector path of an operation, if it has one.
pub fn select<S: SimdUnit>(alu: Alu, gives: Gives) -> Option<Handler> {
    match alu {
        Alu::Copy if gives == Gives::Mask => Some(masks::<S>(None)),
        Alu::Copy => Some(short!(copy, |a| a)),
        Alu::Select => Some(handler!(select, |simd, context, step| rows::choose(simd, context, step))),
        Alu::Mask(op) => Some(masks::<S>(Some(op))),
        Alu::Int(op, ty) if ty.bits() == 64 => int64::select::<S>(op, ty.signed()),
        Alu::Int(op, ty) => int::select::<S>(op, ty),
        Alu::Float(op, FloatType::F32, mode) => float::select::<S>(op, mode, gives),
        Alu::Float(op, FloatType::F64, mode) => double::select::<S>(op, mode),
        Alu::Float(op, ty, mode) => half::select::<S>(op, ty, mode),
        Alu::Compare { relation, ty, flush } => compare::select::<S>(relation, ty, flush),
        Alu::Classify(..) => None,
        Alu::Math(step, ty, mode) => math::select::<S>(step, ty, mode),
        Alu::Convert(conversion) => convert::select::<S>(conversion).or_else(|| narrowing::select::<S>(conversion)),
    }
}

fn masks<S: SimdUnit>(op: Option<MaskOp>) -> Handler {
    macro_rules! logic {
        ($name:ident, |$($source:ident),*| $body:expr) => {
            handler!($name, |_simd, context, step| {
                let ([dest], [$($source),*]) = step.operands();
                $(let $source: Lanes = context.registers.mask($source);)*
                context.registers.set_mask(dest, context.active.lanes, $body);
                Ok(())
            })
        };
    }
    match op {
        None => logic!(copy, |a| a),
        Some(MaskOp::And) => logic!(and, |a, b| a & b),
        Some(MaskOp::Or) => logic!(or, |a, b| a | b),
        Some(MaskOp::Xor) => logic!(xor, |a, b| a ^ b),
        Some(MaskOp::Not) => logic!(not, |a| !a),
    }
}

#[inline(always)]
pub fn splat<S: Simd>(like: U<S>, value: u32) -> U<S> {
    U::splat(like.simd, value)
}

#[inline(always)]
fn int<S: Simd>(words: U<S>) -> I<S> {
    words.bitcast()
}

#[inline(always)]
fn float<S: Simd>(words: U<S>) -> F<S> {
    words.bitcast()
}

/// All ones where the mask is set.
#[inline(always)]
fn ones<S: Simd>(mask: M<S>) -> U<S> {
    mask.to_vector().bitcast()
}

/// All ones where the top bit is set.
#[inline(always)]
fn signs<S: Simd>(words: U<S>) -> U<S> {
    (int(words) >> 31).bitcast()
}

/// Extends the low `bits` to the whole word.
#[inline(always)]
fn extend<S: Simd>(words: U<S>, bits: u32, signed: bool) -> U<S> {
    let unused = 32 - bits;
    if signed { (int(words << unused) >> unused).bitcast() } else { words & (u32::MAX >> unused) }
}

const LOW_WORD: u64 = u32::MAX as u64;

/// Joins pairs without moving any word across lanes.
#[inline(always)]
fn join<S: Simd>(lo: U<S>, hi: U<S>) -> Wide<S> {
    let (lo, hi): (u64x8<S>, u64x8<S>) = (lo.bitcast(), hi.bitcast());
    [lo & LOW_WORD | hi << 32, lo >> 32 | hi & !LOW_WORD]
}

/// The low words and the high words.
#[inline(always)]
fn split<S: Simd>([even, odd]: Wide<S>) -> [U<S>; 2] {
    [(even & LOW_WORD | odd << 32).bitcast(), (even >> 32 | odd & !LOW_WORD).bitcast()]
}

/// Applies scalar code to each lane, and leaves it to the compiler to vectorise.
#[inline(always)]
fn each<S: Simd, const SOURCES: usize, const DESTS: usize>(
    sources: [U<S>; SOURCES],
    lane_function: impl Fn([u32; SOURCES]) -> [u32; DESTS],
) -> [U<S>; DESTS] {
    let mut results = [[0; 16]; DESTS];
    for lane in 0..16 {
        let mut words = [0; SOURCES];
        for (word, source) in words.iter_mut().zip(&sources) {
            *word = source[lane];
        }
        for (result, word) in results.iter_mut().zip(lane_function(words)) {
            result[lane] = word;
        }
    }
    let mut vectors = [sources[0]; DESTS];
    for (vector, result) in vectors.iter_mut().zip(results) {
        *vector = U::simd_from(sources[0].simd, result);
    }
    vectors
}

#[inline(always)]
fn pair(lo: u32, hi: u32) -> u64 {
    u64::from(hi) << 32 | u64::from(lo)
}

#[inline(always)]
fn unpair(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}
