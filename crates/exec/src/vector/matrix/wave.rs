//! MFMA and WMMA. A and B are gathered as plain numbers, and each row of D is then a run of lanes in one register.

use softwarp_ir::scalar::{self, float_value};
use softwarp_ir::wave_product::{Adding, Element, WaveProduct};
use softwarp_ir::{Alu, Conversion, FloatType, Multiplicand, Type};

use super::dense::Values;
use crate::lanes::CHUNK;
use crate::registers::{Rows, Slot};

/// The elements of the largest A or B.
const MOST: usize = 1024;
const MOST_DEPTH: usize = 64;

/// One wave's registers.
pub struct Wave<'a, 'r> {
    pub registers: &'a mut Rows<'r>,
    pub first_lane: usize,
    pub lanes: usize,
}

impl Wave<'_, '_> {
    #[inline(always)]
    fn words<const N: usize>(&self, slot: Slot, lane: usize) -> [u32; N] {
        let lane = self.first_lane + lane;
        *self.registers.get(slot, lane / CHUNK).0[lane % CHUNK..].first_chunk().expect("a row lies in one chunk")
    }

    #[inline(always)]
    fn double(&self, slots: &[Slot], lane: usize) -> f64 {
        let [[low], [high]] = [0, 1].map(|word| self.words(slots[word], lane));
        f64::from_bits(u64::from(high) << 32 | u64::from(low))
    }

    /// Gives `put` each k and value of a row of A, or of a column of B.
    #[inline(always)]
    fn line(
        &self,
        product: &WaveProduct,
        (block, line): (usize, usize),
        factor: &Factor,
        mut put: impl FnMut(usize, f64),
    ) {
        for (lane, first) in product.factor_lanes(block, line) {
            let Some(values) = factor.values else {
                put(first, self.double(factor.slots, lane));
                continue;
            };
            let mut bytes = [[0; 4]; 8];
            bytes
                .iter_mut()
                .zip(factor.slots)
                .for_each(|(to, slot)| *to = self.words::<1>(*slot, lane)[0].to_le_bytes());
            let indices = factor.indices.map(|slot| self.words::<1>(slot, lane)[0] as usize);
            values.each(bytes[..factor.slots.len()].as_flattened(), |item, value| {
                let k = indices.map_or(item, |indices| item / 2 * 4 + (indices >> (2 * item) & 3));
                let is_flushed = product.adding == Adding::Pairwise && value.abs() < factor.least_normal;
                put(first + k, if is_flushed { 0.0 } else { value.into() });
            });
        }
    }
}

struct Factor<'a> {
    slots: &'a [Slot],
    /// Doubles have none.
    values: Option<Values>,
    least_normal: f32,
    indices: Option<Slot>,
}

impl<'a> Factor<'a> {
    fn new(of: Multiplicand, slots: &'a [Slot], indices: Option<Slot>) -> Self {
        let least_normal = if of == Multiplicand::F16 { 1.0 / 16384.0 } else { f32::MIN_POSITIVE };
        Self { slots, values: (of != Multiplicand::F64).then(|| Values::of(of)), least_normal, indices }
    }
}

#[inline(always)]
pub fn multiply(wave: Wave, product: &WaveProduct, dests: &[Slot], sources: &[Slot]) {
    match product.side {
        4 => of_side::<4>(wave, product, dests, sources),
        16 => of_side::<16>(wave, product, dests, sources),
        _ => of_side::<32>(wave, product, dests, sources),
    }
}

#[inline(always)]
fn of_side<const SIDE: usize>(wave: Wave, product: &WaveProduct, dests: &[Slot], sources: &[Slot]) {
    let [left_words, right_words, sum_words] = product.words(wave.lanes as u32);
    let (left, rest) = sources.split_at(left_words);
    let (right, rest) = rest.split_at(right_words);
    let (addends, indices) = rest.split_at(sum_words);
    let (left, right) =
        (Factor::new(product.factors[0], left, indices.first().copied()), Factor::new(product.factors[1], right, None));
    let (depth, words) = (usize::from(product.depth), 1 + usize::from(product.sum == Element::Double));
    // A result may have the slot of a source.
    let (mut columns, mut results) = ([0.0; MOST], [[0; 2 * CHUNK]; 32]);
    let columns = &mut columns.as_chunks_mut::<SIDE>().0[..depth];
    for block in 0..product.blocks.into() {
        (0..SIDE).for_each(|column| wave.line(product, (block, column), &right, |k, value| columns[k][column] = value));
        for row in 0..SIDE {
            let (mut terms, mut count) = ([(0.0, &columns[0]); MOST_DEPTH / 2], 0);
            wave.line(product, (block, row), &left, |k, value| {
                (terms[count], count) = ((value, &columns[k]), count + 1)
            });
            let place = product.row_place(block, row, wave.lanes);
            let (item, terms) = (place.item * words, &terms[..count]);
            if product.sum == Element::Double {
                for column in 0..SIDE {
                    let addend = wave.double(&addends[item..], place.lane + column);
                    let sum =
                        terms.iter().fold(addend, |sum, (value, others)| value.mul_add(others[column], sum)).to_bits();
                    (results[item][place.lane + column], results[item + 1][place.lane + column]) =
                        (sum as u32, (sum >> 32) as u32);
                }
            } else {
                results[item][place.lane..][..SIDE].copy_from_slice(&add(
                    product,
                    terms,
                    wave.words(addends[item], place.lane),
                ));
            }
        }
    }
    for (dest, words) in dests.iter().zip(&results) {
        for (chunk, words) in (wave.first_lane / CHUNK..).zip(words[..wave.lanes].as_chunks().0) {
            wave.registers.get_mut(*dest, chunk).0 = *words;
        }
    }
}

/// An element of A, and the row of B that it multiplies.
type Term<'a, const SIDE: usize> = (f64, &'a [f64; SIDE]);

#[inline(always)]
fn add<const SIDE: usize>(product: &WaveProduct, terms: &[Term<SIDE>], mut words: [u32; SIDE]) -> [u32; SIDE] {
    let narrow = match product.sum {
        Element::Half => Some(FloatType::F16),
        Element::Bfloat => Some(FloatType::Bf16),
        _ => None,
    };
    let mut sums = [0.0; SIDE];
    match (product.sum, product.adding, narrow) {
        (Element::Integer | Element::SaturatedInteger, ..) => {
            add_exactly(terms, &mut sums);
            for (word, sum) in words.iter_mut().zip(sums) {
                let (addend, sum) = (*word as i32, sum as i32);
                *word =
                    if product.sum == Element::Integer { addend.wrapping_add(sum) } else { addend.saturating_add(sum) }
                        as u32;
            }
        }
        (_, Adding::Fused(group), Some(ty)) => {
            let (from, to) = (Type::Float(FloatType::F64), Type::Float(ty));
            let rounding = Alu::Convert(Conversion { from, to, mode: Default::default(), whole: false });
            for terms in terms.chunks(group.into()) {
                sums.iter_mut().zip(words).for_each(|(sum, word)| *sum = float_value(ty, false, (word as u16).into()));
                add_exactly(terms, &mut sums);
                words
                    .iter_mut()
                    .zip(sums)
                    .for_each(|(word, sum)| *word = scalar::evaluate(rounding, [sum.to_bits(), 0, 0, 0])[0] as u32);
            }
        }
        (_, Adding::Fused(1), None) => {
            for (value, others) in terms {
                for (word, other) in words.iter_mut().zip(*others) {
                    *word = (*value as f32).mul_add(*other as f32, f32::from_bits(*word)).to_bits();
                }
            }
        }
        (_, Adding::Fused(group), None) => {
            for terms in terms.chunks(group.into()) {
                sums.iter_mut().zip(words).for_each(|(sum, word)| *sum = f32::from_bits(word).into());
                add_exactly(terms, &mut sums);
                words.iter_mut().zip(sums).for_each(|(word, sum)| *word = (sum as f32).to_bits());
            }
        }
        (_, Adding::Pairwise, _) => {
            let flush = |value: f32| if value.abs() < f32::MIN_POSITIVE { 0f32.copysign(value) } else { value };
            for terms in terms.chunks(4) {
                let mut products = [[0.0; SIDE]; 4];
                for (products, (value, others)) in products.iter_mut().zip(terms) {
                    products
                        .iter_mut()
                        .zip(*others)
                        .for_each(|(product, other)| *product = flush((value * other) as f32));
                }
                for (column, word) in words.iter_mut().enumerate() {
                    let pair = |first: usize| flush(products[first][column] + products[first + 1][column]);
                    *word = flush(flush(f32::from_bits(*word)) + flush(pair(0) + pair(2))).to_bits();
                }
            }
        }
    }
    words
}

/// A double has room for products of narrow factors, and nearly always for their sum.
#[inline(always)]
fn add_exactly<const SIDE: usize>(terms: &[Term<SIDE>], sums: &mut [f64; SIDE]) {
    for (value, others) in terms {
        sums.iter_mut().zip(*others).for_each(|(sum, other)| *sum += value * other);
    }
}
