//! Products of matrices that have been gathered as plain singles, in strips of 16 rows.

use std::sync::LazyLock;

use fearless_simd::prelude::*;
use softwarp_ir::scalar::{dot, float_value, micro};
use softwarp_ir::tensor_memory::Scale;
use softwarp_ir::{Accumulator, FloatType, MatrixStorage, Mma, Multiplicand, Summation};

use super::factors::Factors;
use super::floats::Floats;
use super::integers::Integers;
use super::{Arithmetic, COLUMNS};
use crate::vector::unit::{SimdUnit, vectorize_as};
use crate::vector::{F, U, float, half};

pub const ROWS: usize = 16;
const PAIRS: usize = 32;

/// Adds a strip of A times B to as many columns of sums as there are. Sums of `F16` have one in each word.
pub type Multiply = fn(&Right, &Strip, &mut [[u32; ROWS]]);

/// B, and how the product is summed.
pub struct Right {
    /// By k, and then by column.
    pub values: Vec<f32>,
    pub columns: usize,
    pub factors: [Multiplicand; 2],
    pub accumulator: Accumulator,
    pub summation: Summation,
    pub sparse: bool,
    /// The sums are first divided by 2 to this power.
    pub addend_shift: u8,
}

/// Sixteen rows of A.
pub struct Strip {
    /// By k.
    pub left: Vec<[f32; ROWS]>,
    /// For each k, a bit for each row that holds it.
    holders: Vec<u16>,
    /// The column of B that goes with the first sums.
    first_column: usize,
    pub scales: Option<Scales>,
}

/// A block-scaled product's factors, by the strip's row and by the column of its sums. Each uses its first `count`.
pub struct Scales {
    pub count: usize,
    pub left: Vec<[f64; 4]>,
    pub right: Vec<[f64; 4]>,
}

impl Scales {
    pub fn unpack(scale: Scale, words: impl Iterator<Item = u32>) -> Vec<[f64; 4]> {
        static VALUES: LazyLock<[[f64; 256]; 2]> =
            LazyLock::new(|| [Scale::Ue8m0, Scale::Ue4m3].map(|it| std::array::from_fn(|byte| it.value(byte as u8))));
        let values = &VALUES[scale as usize];
        words.map(|word| word.to_le_bytes().map(|byte| values[usize::from(byte)])).collect()
    }
}

impl Strip {
    pub fn new(depth: usize, first_column: usize) -> Self {
        Self { left: vec![[0.0; ROWS]; depth], holders: vec![u16::MAX; depth], first_column, scales: None }
    }

    /// Moves the elements of a sparse A to their places. Each two bits of a row's metadata choose among four *units*:
    /// halves where elements have 16 bits or more, and bytes otherwise.
    pub fn spread_out(&mut self, element_bits: u32, metadata: [u64; ROWS]) {
        let (bits, stored) = (element_bits as usize, std::mem::take(&mut self.left));
        let unit_bits = bits.clamp(8, 16);
        (self.left, self.holders) = (vec![[0.0; ROWS]; 2 * stored.len()], vec![0; 2 * stored.len()]);
        for (k, stored) in stored.iter().enumerate() {
            let (unit, within) = (k * bits / unit_bits, k * bits % unit_bits);
            for (row, value) in stored.iter().enumerate() {
                let choice = (metadata[row] >> (2 * unit) & 3) as usize;
                let to = ((unit / 2 * 4 + choice) * unit_bits + within) / bits;
                self.left[to][row] = *value;
                self.holders[to] |= 1 << row;
            }
        }
    }
}

/// The values of a type's elements.
#[derive(Clone, Copy)]
pub struct Values {
    bits: u32,
    /// By an element's bits. It is empty for whole words.
    table: &'static [f32],
    /// The bits of a whole word that count.
    kept: u32,
}

impl Values {
    pub fn of(factor: Multiplicand) -> Self {
        macro_rules! table {
            ($value:expr) => {{
                static TABLE: std::sync::OnceLock<Vec<f32>> = std::sync::OnceLock::new();
                TABLE.get_or_init(|| (0..1u64 << factor.bits()).map($value).map(|value: f64| value as f32).collect())
            }};
        }
        let table: &[f32] = match factor {
            Multiplicand::F16 => table!(|bits| float_value(FloatType::F16, false, bits)),
            Multiplicand::Bf16 => table!(|bits| f32::from_bits((bits as u32) << 16).into()),
            Multiplicand::E4m3 => table!(|bits| float_value(FloatType::E4m3, false, bits)),
            Multiplicand::E5m2 => table!(|bits| float_value(FloatType::E5m2, false, bits)),
            Multiplicand::E2m3 => table!(|bits| micro::value(FloatType::E2m3, bits)),
            Multiplicand::E3m2 => table!(|bits| micro::value(FloatType::E3m2, bits)),
            Multiplicand::PaddedE2m1 => table!(|bits| micro::value(FloatType::E2m1, bits >> 2)),
            Multiplicand::E2m1 => table!(|bits| micro::value(FloatType::E2m1, bits)),
            Multiplicand::U8 => table!(|bits| bits as f64),
            Multiplicand::S8 => table!(|bits| (bits as i8).into()),
            Multiplicand::U4 => table!(|bits| bits as f64),
            Multiplicand::S4 => table!(|bits| ((bits << 4) as i8 >> 4).into()),
            Multiplicand::E4m3Fnuz => table!(|bits| without_negative_zero(3, bits)),
            Multiplicand::E5m2Fnuz => table!(|bits| without_negative_zero(2, bits)),
            Multiplicand::Tf32 | Multiplicand::F32 => &[],
            Multiplicand::F64 | Multiplicand::Bit | Multiplicand::XorBit => {
                unreachable!("no product that is gathered has these")
            }
        };
        Self { bits: factor.bits(), table, kept: if factor == Multiplicand::Tf32 { !0 << 13 } else { !0 } }
    }

    /// Gives `put` each element of some bytes, with its number.
    #[inline(always)]
    pub fn each(self, bytes: &[u8], mut put: impl FnMut(usize, f32)) {
        match self.bits {
            32 => {
                let words = bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word) & self.kept);
                words.enumerate().for_each(|(index, word)| put(index, f32::from_bits(word)));
            }
            16 => {
                let halves = bytes.as_chunks().0.iter().map(|half| usize::from(u16::from_le_bytes(*half)));
                halves.enumerate().for_each(|(index, half)| put(index, self.table[half]));
            }
            8 => bytes.iter().enumerate().for_each(|(index, byte)| put(index, self.table[usize::from(*byte)])),
            _ => {
                for (index, byte) in bytes.iter().map(|byte| usize::from(*byte)).enumerate() {
                    put(2 * index, self.table[byte & 15]);
                    put(2 * index + 1, self.table[byte >> 4]);
                }
            }
        }
    }
}

fn without_negative_zero(fraction_bits: u32, byte: u64) -> f64 {
    let magnitude = f64::from_bits((byte & 0x7f) << (52 - fraction_bits)) * 2f64.powi(1023 - (64 >> fraction_bits));
    if byte == 0x80 {
        f64::NAN
    } else if byte > 0x80 {
        -magnitude
    } else {
        magnitude
    }
}

pub fn multiply<S: SimdUnit>(right: &Right, strip: &Strip, sums: &mut [[u32; ROWS]]) {
    let simd = S::assume();
    vectorize_as!(
        dense,
        #[inline(always)]
        || match (&strip.scales, right.accumulator) {
            (Some(scales), _) => scaled(right, strip, scales, sums),
            (None, Accumulator::S32 { .. }) => by_tiles::<S, Integers>(simd, right, strip, sums),
            (None, _) => by_tiles::<S, Floats<S, PAIRS>>(simd, right, strip, sums),
        }
    )
}

#[inline(always)]
fn by_tiles<S: Simd, A: Arithmetic<S, PAIRS>>(simd: S, b: &Right, strip: &Strip, sums: &mut [[u32; ROWS]]) {
    let Right { factors, accumulator: sum, summation, .. } = *b;
    let (held, sparse, depth) = ([MatrixStorage::Registers; 2], b.sparse.then_some(0), strip.left.len());
    let product = Mma {
        factors,
        held,
        addend: sum,
        result: sum,
        rows: 2,
        columns: 1,
        depth: 2,
        sparse,
        negated: false,
        summation,
    };
    let (mut left, mut right, mut arithmetic) = (Factors::new(simd), Factors::new(simd), A::new(simd, &product));
    for (vector, rows) in left.0.as_flattened_mut().iter_mut().zip(&strip.left) {
        *vector = F::from_slice(simd, rows);
    }
    arithmetic.prepare(&left);
    for (tile, words) in sums.as_chunks_mut::<COLUMNS>().0.iter_mut().enumerate() {
        let columns = |k: usize| &b.values[k * b.columns + strip.first_column + tile * COLUMNS..][..COLUMNS];
        for (k, vector) in right.0.as_flattened_mut()[..depth / 2].iter_mut().enumerate() {
            let mut halves = [0.0; 2 * COLUMNS];
            halves[..COLUMNS].copy_from_slice(columns(k));
            halves[COLUMNS..].copy_from_slice(columns(k + depth / 2));
            *vector = F::from_slice(simd, &halves);
        }
        let mut vectors = [U::splat(simd, 0); COLUMNS];
        for (vector, words) in vectors.iter_mut().zip(&*words) {
            *vector = U::from_slice(simd, words);
            if sum == Accumulator::F16 {
                *vector = half::widen(*vector, false).bitcast();
            }
            if b.addend_shift > 0 {
                *vector = (float(*vector) * (1.0 / (1u32 << b.addend_shift) as f32)).bitcast();
            }
        }
        arithmetic.accumulate(simd, [&left, &right], &strip.holders, &mut vectors);
        for (vector, words) in vectors.into_iter().zip(words) {
            let vector = if sum == Accumulator::F16 { half::narrow(float(vector), false) } else { vector };
            words.copy_from_slice(vector.as_slice());
        }
    }
}

#[inline(always)]
fn scaled(b: &Right, strip: &Strip, scales: &Scales, sums: &mut [[u32; ROWS]]) {
    let span = strip.left.len() / scales.count;
    let mut left = Vec::with_capacity(strip.left.len());
    for (k, rows) in strip.left.iter().enumerate() {
        left.push(std::array::from_fn::<_, ROWS, _>(|row| f64::from(rows[row]) * scales.left[row][k / span]));
    }
    for (column, words) in sums.iter_mut().enumerate() {
        let mut totals = words.map(|word| f64::from(f32::from_bits(word)));
        for (block, scale) in scales.right[column][..scales.count].iter().enumerate() {
            for k in block * span..(block + 1) * span {
                let factor = f64::from(b.values[k * b.columns + strip.first_column + column]) * scale;
                // A row that does not hold this k never multiplies it, which matters only if it is not finite.
                let rows = if factor.is_finite() { u16::MAX } else { strip.holders[k] };
                if rows == u16::MAX {
                    (0..ROWS).for_each(|row| totals[row] += left[k][row] * factor);
                } else {
                    (0..ROWS).filter(|row| rows >> row & 1 == 1).for_each(|row| totals[row] += left[k][row] * factor);
                }
            }
        }
        *words = totals.map(dot::truncate);
    }
}
