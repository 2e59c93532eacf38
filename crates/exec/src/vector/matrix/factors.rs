//! From tiles of any narrow type to singles, with one line in each lane.

use fearless_simd::prelude::*;
use softwarp_ir::{Mma, Multiplicand};

use crate::registers::Row;
use crate::vector::{F, U, extend, float, half, int, rows};

/// Two tiles that share vectors: the lines of the first are in the low eight lanes.
pub type TilePair = [Row; 2];

/// By k, in pairs. A has its 16 rows in the lanes. B has its 8 columns in the low lanes for the first half of its tiles,
/// and in the high lanes for the rest.
pub struct Factors<S: Simd, const PAIRS: usize>(pub [[F<S>; 2]; PAIRS]);

/// For each `t`, word `t` of each line.
#[inline(always)]
pub fn by_word<S: Simd>(simd: S, first: &Row, second: &Row) -> [U<S>; 4] {
    let ([a, b], [c, d]) = (rows::load(simd, first), rows::load(simd, second));
    let ((first_even, first_odd), (second_even, second_odd)) = (a.deinterleave(b), c.deinterleave(d));
    let ((t0, t2), (t1, t3)) = (first_even.deinterleave(second_even), first_odd.deinterleave(second_odd));
    [t0, t1, t2, t3]
}

/// The inverse of [`by_word`].
#[inline(always)]
pub fn into_tiles<S: Simd>([t0, t1, t2, t3]: [U<S>; 4]) -> TilePair {
    let ((first_even, second_even), (first_odd, second_odd)) = (t0.interleave(t2), t1.interleave(t3));
    let mut tiles = [Row::ZERO; 2];
    rows::store(&mut tiles[0], first_even.interleave(first_odd).into());
    rows::store(&mut tiles[1], second_even.interleave(second_odd).into());
    tiles
}

impl<S: Simd, const PAIRS: usize> Factors<S, PAIRS> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self([[F::splat(simd, 0.0); 2]; PAIRS])
    }

    #[inline(always)]
    pub fn fill(&mut self, simd: S, factor: Multiplicand, tiles: &[TilePair]) {
        match factor {
            Multiplicand::F16 => fill_as(simd, Multiplicand::F16, tiles, self.0.as_flattened_mut()),
            _ => fill_with_rarer(simd, factor, tiles, self.0.as_flattened_mut()),
        }
    }

    #[inline(always)]
    pub fn negate(&mut self) {
        for values in self.0.as_flattened_mut() {
            *values = -*values;
        }
    }

    /// Moves the elements of a sparse A to their places, with zeros between, and marks the rows that hold each k. Two
    /// bits of metadata choose among four *units*: halves where elements have 16 bits or more, and bytes otherwise.
    #[inline(always)]
    pub fn spread_out(&mut self, simd: S, product: &Mma, metadata: &Row, holders: &mut [u16]) {
        let (bits, depth) = (product.factors[0].bits() as usize, usize::from(product.depth));
        let (selector, unit_bits) = (usize::from(product.sparse.unwrap_or(0)), if bits >= 16 { 16 } else { 8 });
        // The lower eight rows have their bits in the high half of the same word, or in the next word.
        let lower = Row(match unit_bits {
            16 => metadata.0.map(|word| word >> 16),
            _ => std::array::from_fn(|lane| metadata.0[lane | 1]),
        });
        let (metadata, stored, held) = (by_word(simd, metadata, &lower), self.0, depth * 128 / bits);
        let by_k = &mut self.0.as_flattened_mut()[..2 * held];
        by_k.fill(F::splat(simd, 0.0));
        holders.fill(0);
        for (k, stored) in stored.as_flattened()[..held].iter().enumerate() {
            let (unit, within) = (k * bits / unit_bits, k * bits % unit_bits);
            let (block, place) = (unit * unit_bits / 128, unit % (128 / unit_bits));
            let t = if unit_bits == 16 { selector * depth + block } else { 2 * (selector + block) };
            let chosen = metadata[t] >> (2 * place as u32) & 3;
            for choice in 0..4 {
                let (to, rows) = (((unit / 2 * 4 + choice) * unit_bits + within) / bits, chosen.simd_eq(choice as u32));
                by_k[to] = rows.select(*stored, by_k[to]);
                holders[to] |= rows.to_bitmask() as u16;
            }
        }
    }
}

/// All handlers share it, which shortens the build.
#[inline(never)]
fn fill_with_rarer<S: Simd>(simd: S, factor: Multiplicand, tiles: &[TilePair], by_k: &mut [F<S>]) {
    simd.vectorize(
        #[inline(always)]
        || match factor {
            // A constant type lets the loops unroll.
            Multiplicand::Bf16 => fill_as(simd, Multiplicand::Bf16, tiles, by_k),
            Multiplicand::E4m3 => fill_as(simd, Multiplicand::E4m3, tiles, by_k),
            _ => fill_as(simd, factor, tiles, by_k),
        },
    )
}

#[inline(always)]
fn fill_as<S: Simd>(simd: S, factor: Multiplicand, tiles: &[TilePair], by_k: &mut [F<S>]) {
    let count = factor.per_lane() as usize;
    for (index, [first, second]) in tiles.iter().enumerate() {
        for (t, words) in by_word(simd, first, second).into_iter().enumerate() {
            for element in 0..count {
                by_k[(4 * index + t) * count + element] = widen(words, factor, element as u32);
            }
        }
    }
}

/// One of the elements in each word.
#[inline(always)]
fn widen<S: Simd>(words: U<S>, factor: Multiplicand, element: u32) -> F<S> {
    const TF32_BITS: u32 = !0 << 13;
    let low = words >> (element * factor.bits());
    match factor {
        Multiplicand::F16 => half::widen_to_any_nan(low),
        Multiplicand::Bf16 => half::widen(low, true),
        Multiplicand::Tf32
        | Multiplicand::E4m3Fnuz
        | Multiplicand::E5m2Fnuz
        | Multiplicand::F32
        | Multiplicand::F64 => float(low & TF32_BITS),
        Multiplicand::E5m2 => half::widen_e5m2(low),
        Multiplicand::E4m3 => half::widen_e4m3(low),
        Multiplicand::E2m3 => widen_micro(low, 2, 3),
        Multiplicand::E3m2 => widen_micro(low, 3, 2),
        Multiplicand::PaddedE2m1 => widen_micro(low >> 2, 2, 1),
        Multiplicand::E2m1 => widen_micro(low, 2, 1),
        Multiplicand::S8 | Multiplicand::S4 => int(extend(low, factor.bits(), true)).to_float(),
        Multiplicand::U8 | Multiplicand::U4 | Multiplicand::Bit => int(extend(low, factor.bits(), false)).to_float(),
        Multiplicand::XorBit => int(low & 1).to_float::<F<S>>() * -2.0 + 1.0,
    }
}

/// As a half with a smaller bias.
#[inline(always)]
fn widen_micro<S: Simd>(low: U<S>, exponent_bits: u32, fraction_bits: u32) -> F<S> {
    let (magnitude, sign) =
        (low & ((1 << (exponent_bits + fraction_bits)) - 1), low >> (exponent_bits + fraction_bits) & 1);
    half::widen_to_any_nan(magnitude << (10 - fraction_bits) | sign << 15)
        * (1 << (16 - (1 << (exponent_bits - 1)))) as f32
}
