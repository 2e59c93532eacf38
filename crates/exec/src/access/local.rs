//! Local memory. As on a card, the lanes' words are interleaved, so the same address in every lane
//! is one row.

use fearless_simd::prelude::*;
use softwarp_ir::{Op, Space};

use super::plan::all_zero;
use super::{Addressing, by_lane, spaces};
use crate::lanes::{CHUNK, for_each_lane};
use crate::registers::Row;
use crate::step::{Context, Outcome, Step};
use crate::vector::rows;

/// One gang's local memory, which grows as it is used.
#[derive(Hash)]
pub struct Local {
    rows: Vec<Row>,
    chunks: usize,
    /// The bytes that each lane has, and that it may use.
    bytes: u32,
    pub limit: u32,
}

impl Local {
    pub fn new(chunks: usize, limit: u32) -> Self {
        Self { rows: Vec::new(), chunks, bytes: 0, limit }
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.rows.clear();
        self.bytes = 0;
    }

    #[inline(always)]
    pub fn row(&mut self, word: usize, chunk: usize) -> &mut Row {
        let index = word * self.chunks + chunk;
        if index >= self.rows.len() {
            self.grow(word);
        }
        &mut self.rows[index]
    }

    /// For machine code: its first row, and the bytes that each lane has so far.
    #[inline(always)]
    pub fn storage(&mut self) -> (*mut Row, u32) {
        (self.rows.as_mut_ptr(), self.bytes)
    }

    /// Grows to so many bytes for each lane, if it may, and gives how many it has.
    pub fn reach(&mut self, bytes: u64) -> u32 {
        if (u64::from(self.bytes) + 1..=self.limit.into()).contains(&bytes) {
            self.grow((bytes as usize - 1) / 4);
        }
        self.bytes
    }

    pub fn byte(&mut self, address: u32, lane: usize) -> u8 {
        self.row(address as usize / 4, lane / CHUNK).0[lane % CHUNK].to_le_bytes()[address as usize % 4]
    }

    pub(super) fn set_byte(&mut self, address: u32, lane: usize, byte: u8) {
        let (word, shift) = (&mut self.row(address as usize / 4, lane / CHUNK).0[lane % CHUNK], address % 4 * 8);
        *word = *word & !(0xff << shift) | u32::from(byte) << shift;
    }

    #[cold]
    fn grow(&mut self, word: usize) {
        self.rows.resize((word + 1) * self.chunks, Row::ZERO);
        self.bytes = self.limit.min(4 * (word as u32 + 1));
    }
}

#[inline(always)]
pub(super) fn run<S: Simd>(simd: S, context: &mut Context, step: &Step) -> Outcome {
    let addressing = step.addressing();
    for chunk in context.active.chunks() {
        if !try_chunk(simd, context, step, addressing, chunk) {
            by_lane::run_chunk(context, step, chunk)?;
        }
    }
    Ok(())
}

/// Does a load or store if every lane's is a valid one of local memory, and says whether it did.
#[inline(always)]
pub(super) fn try_chunk<S: Simd>(
    simd: S,
    context: &mut Context,
    step: &Step,
    addressing: &Addressing,
    chunk: usize,
) -> bool {
    let (mut registers, lanes) = (context.registers.rows(), context.active.in_chunk(chunk));
    let (bytes, limit) = (u64::from(addressing.bytes), u64::from(context.local.limit));
    let locate = |lane| match spaces::narrow(addressing.space, addressing.of(&registers, chunk, lane)) {
        (Space::Local, address) if address & addressing.misaligned == 0 && address + bytes <= limit => {
            Some(address as u32)
        }
        _ => None,
    };
    let first = lanes.trailing_zeros() as usize % CHUNK;
    let Some(address) = locate(first).filter(|_| !matches!(step.op, Op::Atomic(..))) else { return false };
    let mut uniform = true;
    for slot in [addressing.key, addressing.high] {
        if !slot.is_uniform() {
            let row = registers.get(slot, chunk);
            let [low, high] = rows::load(simd, row);
            uniform &= all_zero([low ^ row.0[first], high ^ row.0[first]], lanes);
        }
    }
    let field = Field::new(step, addressing);
    if uniform {
        let (word, shift) = (address as usize / 4, address % 4 * 8);
        for (index, dest) in step.dests().iter().enumerate() {
            let [low, high] = rows::load(simd, context.local.row(word + index, chunk));
            let value = [
                (low >> shift & field.mask ^ field.sign) - field.sign,
                (high >> shift & field.mask ^ field.sign) - field.sign,
            ];
            rows::write(registers.get_mut(*dest, chunk), lanes | rows::spare_lanes(step), value);
        }
        for (index, source) in addressing.data.iter().enumerate() {
            let row = context.local.row(word + index, chunk);
            let (old, new, kept) =
                (rows::load(simd, row), rows::load(simd, registers.get(*source, chunk)), !(field.mask << shift));
            rows::write(row, lanes, [old[0] & kept | new[0] << shift & !kept, old[1] & kept | new[1] << shift & !kept]);
        }
        return true;
    }
    let (mut addresses, mut wrong, mut highest) = ([0; CHUNK], 0, 0);
    addressing.of_chunk(&registers, chunk, &mut addresses);
    let window = addresses[first] - u64::from(address);
    let offsets = Row(std::array::from_fn(|lane| {
        let offset = if lanes >> lane & 1 == 1 { addresses[lane].wrapping_sub(window) } else { 0 };
        (wrong, highest) = (wrong | offset & addressing.misaligned, offset.max(highest));
        offset as u32
    }));
    if wrong != 0 || highest > limit - bytes {
        return false;
    }
    context.local.reach(highest + bytes);
    let (local, Field { mask, sign }) = (&mut *context.local, field);
    let place = |lane: usize, word: usize| {
        ((offsets.0[lane] as usize / 4 + word) * local.chunks + chunk, offsets.0[lane] % 4 * 8)
    };
    for (word, dest) in step.dests().iter().enumerate() {
        let loaded = Row(std::array::from_fn(|lane| {
            let (row, shift) = place(lane, word);
            (local.rows[row].0[lane] >> shift & mask ^ sign).wrapping_sub(sign)
        }));
        rows::write(registers.get_mut(*dest, chunk), lanes, rows::load(simd, &loaded));
    }
    for (word, source) in addressing.data.iter().enumerate() {
        let values = registers.get(*source, chunk);
        for_each_lane!(lane in lanes => {
            let (row, shift) = place(lane, word);
            let old = &mut local.rows[row].0[lane];
            *old ^= (*old ^ values.0[lane] << shift) & mask << shift;
        });
    }
    true
}

/// The part of a word that an access covers, shifted down.
struct Field {
    mask: u32,
    /// Its top bit, if a load extends that.
    sign: u32,
}

impl Field {
    #[inline(always)]
    fn new(step: &Step, addressing: &Addressing) -> Self {
        let mask = u32::MAX >> (32 - 8 * addressing.bytes.min(4));
        Self { mask, sign: if matches!(step.op, Op::Load { signed: true, .. }) { mask ^ mask >> 1 } else { 0 } }
    }
}

/// The address has been checked.
#[inline(always)]
pub(super) fn access_lane(context: &mut Context, step: &Step, addressing: &Addressing, lane: usize, address: u32) {
    let (Field { mask, sign }, mut registers) = (Field::new(step, addressing), context.registers.rows());
    let (word, shift, chunk, lane) = (address as usize / 4, address % 4 * 8, lane / CHUNK, lane % CHUNK);
    for (index, dest) in step.dests().iter().enumerate() {
        let value = context.local.row(word + index, chunk).0[lane] >> shift & mask;
        registers.get_mut(*dest, chunk).0[lane] = (value ^ sign).wrapping_sub(sign);
    }
    for (index, source) in addressing.data.iter().enumerate() {
        let old = &mut context.local.row(word + index, chunk).0[lane];
        *old ^= (*old ^ registers.get(*source, chunk).0[lane] << shift) & mask << shift;
    }
}
