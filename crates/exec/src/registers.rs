//! A gang's register file, laid out as `[register][chunk][lane]`.

#![allow(unsafe_code)]

use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::ops::Range;

use crate::lanes::{Bits, CHUNK, Lanes, MAX_CHUNKS};

const PRELOADED_ROWS: usize = 96;

/// One word for each lane of a chunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C, align(64))]
pub struct Row(pub [u32; CHUNK]);

impl Row {
    pub const ZERO: Self = Self([0; CHUNK]);

    /// Copies some lanes from another row.
    #[inline(always)]
    pub fn take(&mut self, lanes: u32, other: &Row) {
        if lanes == u32::MAX {
            *self = *other;
        } else {
            Bits(lanes.into()).for_each(|lane| self.0[lane % CHUNK] = other.0[lane % CHUNK]);
        }
    }
}

/// Where an operand's word or mask is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slot {
    /// In bytes, of the first row.
    offset: u32,
    /// All ones if each chunk has a row of its own, and zero if they share one.
    spread: u16,
    /// The high word of a pair, whose low word is the slot before it.
    pub high: bool,
    mask: u32,
}

const NOT_A_MASK: u32 = u32::MAX;

impl Slot {
    pub fn is_mask(self) -> bool {
        self.mask != NOT_A_MASK
    }

    /// A slot that has this one's row and another's mask. The constants 0 and 1 serve as both.
    pub fn with_mask_of(self, other: Self) -> Self {
        Self { mask: other.mask, ..self }
    }

    pub fn marked_high(self, high: bool) -> Self {
        Self { high, ..self }
    }

    /// A small number that no other register of the file has.
    #[inline(always)]
    pub fn number(self) -> usize {
        if self.is_mask() { 2 * self.mask as usize + 1 } else { 2 * self.row() }
    }

    /// In bytes, of its first row and of its mask.
    pub fn offsets(self) -> [usize; 2] {
        [self.offset as usize, self.mask as usize * size_of::<Lanes>()]
    }

    /// The number of its first row.
    #[inline(always)]
    pub fn row(self) -> usize {
        self.offset as usize / size_of::<Row>()
    }

    /// Whether both are the same row of words.
    pub fn shares_row(self, other: Self) -> bool {
        self.offset == other.offset
    }

    /// Whether all lanes hold the same word.
    #[inline(always)]
    pub fn is_uniform(self) -> bool {
        self.spread == 0
    }
}

/// How many of each kind of storage a register file has. It is the only source of slots.
#[derive(Clone, Copy, Debug)]
pub struct RegisterLayout {
    pub chunks: usize,
    pub scalars: u32,
    pub vectors: u32,
    pub masks: u32,
}

impl RegisterLayout {
    pub fn rows(&self) -> usize {
        // With these spare rows, any chunk number stays inside the file.
        self.scalars as usize + self.vectors as usize * self.chunks + MAX_CHUNKS
    }

    fn row(row: usize, spread: u16) -> Slot {
        let offset = (row * size_of::<Row>()).try_into().expect("a register file is under 4 GiB");
        Slot { offset, spread, high: false, mask: NOT_A_MASK }
    }

    pub fn scalar(&self, index: u32) -> Slot {
        assert!(index < self.scalars);
        Self::row(index as usize, 0)
    }

    pub fn vector(&self, index: u32) -> Slot {
        assert!(index < self.vectors);
        Self::row(self.scalars as usize + index as usize * self.chunks, u16::MAX)
    }

    pub const fn mask(index: u32) -> Slot {
        Slot { offset: 0, spread: 0, high: false, mask: index }
    }
}

#[derive(Clone)]
pub struct Registers {
    rows: Box<[Row]>,
    masks: Box<[Lanes]>,
}

impl Hash for Registers {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.rows, &self.masks).hash(state);
    }
}

impl Registers {
    /// # Safety
    ///
    /// Rows are not bounds-checked, so it must only be given slots from that layout, or slots that it [has](Self::has).
    pub unsafe fn new(layout: &RegisterLayout) -> Self {
        Self { rows: vec![Row::ZERO; layout.rows()].into(), masks: vec![Lanes::NONE; layout.masks as usize].into() }
    }

    /// Whether a slot's rows lie in the file, whatever the chunk.
    #[inline(always)]
    pub fn has(&self, slot: Slot) -> bool {
        slot.row() + MAX_CHUNKS <= self.rows.len()
    }

    #[inline(always)]
    pub fn rows(&mut self) -> Rows<'_> {
        Rows { start: self.rows.as_mut_ptr(), count: self.rows.len(), registers: PhantomData }
    }

    #[inline(always)]
    pub fn clear_from(&mut self, row: usize, mask: usize) {
        let used = self.rows.len() - MAX_CHUNKS;
        self.rows[row..used].fill(Row::ZERO);
        self.masks[mask..].fill(Lanes::NONE);
    }

    /// Starts to bring it into the host's cache, unless it is so large that most would go unused.
    #[inline(always)]
    pub fn preload(&self) {
        crate::access::preload(&self.rows[..(self.rows.len() - MAX_CHUNKS).min(PRELOADED_ROWS)]);
        crate::access::preload(&self.masks);
    }

    /// For machine code: the first row and the first mask.
    #[inline(always)]
    pub fn storage(&mut self) -> [*mut u8; 2] {
        [self.rows.as_mut_ptr().cast(), self.masks.as_mut_ptr().cast()]
    }

    /// The rows, together with one mask.
    #[inline(always)]
    pub fn rows_and_mask(&mut self, slot: Slot) -> (Rows<'_>, &mut Lanes) {
        let rows = Rows { start: self.rows.as_mut_ptr(), count: self.rows.len(), registers: PhantomData };
        (rows, &mut self.masks[slot.mask as usize])
    }

    #[inline(always)]
    pub fn mask(&self, slot: Slot) -> Lanes {
        self.masks[slot.mask as usize]
    }

    /// Changes only `lanes`.
    #[inline(always)]
    pub fn set_mask(&mut self, slot: Slot, lanes: Lanes, value: Lanes) {
        let mask = &mut self.masks[slot.mask as usize];
        *mask = *mask & !lanes | value & lanes;
    }

    /// One lane's word or mask bit.
    #[inline(always)]
    pub fn get(&mut self, slot: Slot, lane: usize) -> u32 {
        if slot.is_mask() {
            self.masks[slot.mask as usize].contains(lane).into()
        } else {
            self.rows().get(slot, lane / CHUNK).0[lane % CHUNK]
        }
    }

    #[inline(always)]
    pub fn set(&mut self, slot: Slot, lane: usize, value: u32) {
        if slot.is_mask() {
            self.masks[slot.mask as usize].set(lane, value & 1 == 1);
        } else {
            self.rows().get_mut(slot, lane / CHUNK).0[lane % CHUNK] = value;
        }
    }

    /// A chunk of a word, or of a mask as zeros and ones.
    #[inline]
    pub fn fetch(&mut self, slot: Slot, chunk: usize) -> Row {
        if !slot.is_mask() {
            return *self.rows().get(slot, chunk);
        }
        let bits = self.mask(slot).0[chunk];
        Row(std::array::from_fn(|lane| bits >> lane & 1))
    }

    /// The inverse of `fetch`, for some of the chunk's lanes.
    #[inline]
    pub fn put(&mut self, slot: Slot, chunk: usize, lanes: u32, row: &Row) {
        if slot.is_mask() {
            Bits(lanes.into()).for_each(|lane| self.set(slot, chunk * CHUNK + lane, row.0[lane]));
        }
        // A slot that is only a mask shares the row of the constant 0.
        if slot.offset != 0 {
            self.rows().get_mut(slot, chunk).take(lanes, row);
        }
    }

    /// One lane's operands, with pairs joined. Those past the last are zero.
    #[inline(always)]
    pub fn values<const N: usize>(&mut self, slots: &[Slot], lane: usize) -> [u64; N] {
        let mut values = [0; N];
        for (slot, (operand, shift)) in slots.iter().zip(positions(slots)) {
            values[operand] |= u64::from(self.get(*slot, lane)) << shift;
        }
        values
    }

    #[inline(always)]
    pub fn set_values(&mut self, slots: &[Slot], lane: usize, values: &[u64]) {
        for (slot, (operand, shift)) in slots.iter().zip(positions(slots)) {
            self.set(*slot, lane, (values[operand] >> shift) as u32);
        }
    }
}

/// For each slot, the operand that it is part of, and its lowest bit there.
#[inline(always)]
pub fn positions(slots: &[Slot]) -> impl Iterator<Item = (usize, u32)> {
    slots.iter().scan(0, |operands, slot| {
        *operands += usize::from(!slot.high);
        Some((*operands - 1, if slot.high { 32 } else { 0 }))
    })
}

/// The rows of a file, with no bounds checks: they would cost as much as a simple instruction.
pub struct Rows<'a> {
    start: *mut Row,
    count: usize,
    registers: PhantomData<&'a mut Row>,
}

impl Rows<'_> {
    #[inline(always)]
    fn at(&self, slot: Slot, chunk: usize) -> *mut Row {
        let offset = slot.offset as usize + ((chunk % MAX_CHUNKS * size_of::<Row>()) & usize::from(slot.spread));
        debug_assert!(offset / size_of::<Row>() < self.count);
        self.start.wrapping_byte_add(offset)
    }

    /// Computes the rows of consecutive chunks, with less work for each than `get` takes.
    #[inline(always)]
    pub fn sweep<const N: usize>(
        &mut self,
        chunks: Range<usize>,
        dest: Slot,
        sources: [Slot; N],
        function: impl Fn([&Row; N]) -> Row,
    ) {
        let stride = |slot: Slot| size_of::<Row>() & usize::from(slot.spread);
        let (mut to, mut from) = (self.at(dest, chunks.start), [self.start; N]);
        for index in 0..N {
            from[index] = self.at(sources[index], chunks.start);
        }
        for _ in chunks.start..chunks.end.min(MAX_CHUNKS) {
            let mut rows = [&Row::ZERO; N];
            for index in 0..N {
                // SAFETY: this is the row that `get` would give.
                rows[index] = unsafe { &*from[index] };
                from[index] = from[index].wrapping_byte_add(stride(sources[index]));
            }
            let result = function(rows);
            // SAFETY: as for `get_mut`. The sources are no longer borrowed.
            unsafe { *to = result };
            to = to.wrapping_byte_add(stride(dest));
        }
    }

    #[inline(always)]
    pub fn get(&self, slot: Slot, chunk: usize) -> &Row {
        // SAFETY: by the promise of `Registers::new`, the file has the slot's first row and room for any chunk after it.
        unsafe { &*self.at(slot, chunk) }
    }

    #[inline(always)]
    pub fn get_mut(&mut self, slot: Slot, chunk: usize) -> &mut Row {
        // SAFETY: as in `get`, and `self` is the file's only borrow.
        unsafe { &mut *self.at(slot, chunk) }
    }

    /// For a slot that is not uniform: the halves of its rows, from one chunk to the gang's last.
    #[inline(always)]
    pub fn halves_from(&mut self, slot: Slot, chunk: usize) -> *mut [u32; CHUNK / 2] {
        self.at(slot, chunk).cast()
    }

    #[inline(always)]
    fn word_at(&self, slot: Slot, lane: u8) -> *mut u32 {
        let within = (usize::from(lane) * size_of::<u32>()) & usize::from(slot.spread);
        self.start.wrapping_byte_add(slot.offset as usize + within).cast()
    }

    /// By the lane's number in the gang.
    #[inline(always)]
    pub fn word(&self, slot: Slot, lane: u8) -> u32 {
        // SAFETY: it is in a row that `get` would give.
        unsafe { *self.word_at(slot, lane) }
    }

    /// For a slot that is not uniform.
    #[inline(always)]
    pub fn set_word(&mut self, slot: Slot, lane: u8, word: u32) {
        // SAFETY: it is in a row that `get_mut` would give.
        unsafe { *self.word_at(slot, lane) = word }
    }
}
