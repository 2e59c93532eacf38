//! Sets of lanes.

use std::ops::{BitAnd, BitOr, BitXor, Not, Range};

use fearless_simd::prelude::*;
use fearless_simd::u32x8;

/// Lanes are stored and computed in chunks of this many: a warp of 32, or half a wave of 64.
pub const CHUNK: usize = 32;
/// The most chunks that one dispatch covers.
pub const MAX_CHUNKS: usize = 8;

/// One bit for each lane of a gang.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(align(32))]
pub struct Lanes(pub [u32; MAX_CHUNKS]);

macro_rules! operator {
    ($name:ident, $method:ident) => {
        impl $name for Lanes {
            type Output = Self;

            #[inline(always)]
            fn $method(mut self, other: Self) -> Self {
                for chunk in 0..MAX_CHUNKS {
                    self.0[chunk] = self.0[chunk].$method(other.0[chunk]);
                }
                self
            }
        }
    };
}
operator!(BitAnd, bitand);
operator!(BitOr, bitor);
operator!(BitXor, bitxor);

impl Not for Lanes {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        self ^ Self::ALL
    }
}

impl Lanes {
    pub const NONE: Self = Self([0; MAX_CHUNKS]);
    pub const ALL: Self = Self([u32::MAX; MAX_CHUNKS]);

    pub fn first(count: usize) -> Self {
        Self(std::array::from_fn(|chunk| !u32::MAX.unbounded_shl(count.saturating_sub(chunk * CHUNK) as u32)))
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        (0..MAX_CHUNKS / 2).fold(0, |any, pair| any | self.of_warp(pair, 2 * CHUNK)) == 0
    }

    /// Left to itself, the compiler may take a dozen instructions for this.
    #[inline(always)]
    pub fn is_empty_by<S: Simd>(self, simd: S) -> bool {
        u32x8::from_slice(simd, &self.0).simd_eq(0).all_true()
    }

    #[inline(always)]
    pub fn count(self) -> u32 {
        (0..MAX_CHUNKS / 2).map(|pair| self.of_warp(pair, 2 * CHUNK).count_ones()).sum()
    }

    #[inline(always)]
    pub fn contains(&self, lane: usize) -> bool {
        self.0[lane / CHUNK] >> (lane % CHUNK) & 1 == 1
    }

    #[inline(always)]
    pub fn set(&mut self, lane: usize, value: bool) {
        let chunk = &mut self.0[lane / CHUNK];
        *chunk = *chunk & !(1 << (lane % CHUNK)) | u32::from(value) << (lane % CHUNK);
    }

    pub fn iter(self) -> impl Iterator<Item = usize> {
        (0..MAX_CHUNKS).flat_map(move |chunk| Bits(self.0[chunk].into()).map(move |lane| chunk * CHUNK + lane))
    }

    /// The lanes that pass a test.
    pub fn filter(self, mut test: impl FnMut(usize) -> bool) -> Self {
        let mut passed = self;
        self.iter().for_each(|lane| passed.set(lane, test(lane)));
        passed
    }

    /// The lanes of one warp.
    #[inline(always)]
    pub fn of_warp(&self, warp: usize, warp_size: usize) -> u64 {
        if warp_size == CHUNK {
            self.0[warp].into()
        } else {
            u64::from(self.0[2 * warp + 1]) << 32 | u64::from(self.0[2 * warp])
        }
    }

    /// The lanes of a gang that is one warp.
    #[inline(always)]
    pub fn of_single_warp(lanes: u64) -> Self {
        Self([lanes as u32, (lanes >> CHUNK) as u32, 0, 0, 0, 0, 0, 0])
    }

    /// Every lane of each warp that has a lane here.
    #[inline(always)]
    pub fn whole_warps(self, warp_size: usize) -> Self {
        let mut warps = self;
        if warp_size > CHUNK {
            (0..MAX_CHUNKS).for_each(|chunk| warps.0[chunk] |= self.0[chunk ^ 1]);
        }
        for chunk in &mut warps.0 {
            *chunk = if *chunk == 0 { 0 } else { u32::MAX };
        }
        warps
    }

    pub fn warps(self, warp_size: usize) -> u32 {
        Active::new(self).warps(warp_size)
    }
}

/// The positions of the set bits, from the lowest.
#[derive(Clone, Copy)]
pub struct Bits(pub u64);

impl Bits {
    #[inline(always)]
    pub fn first(mut self) -> Option<usize> {
        self.next()
    }
}

impl Iterator for Bits {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let position = std::num::NonZeroU64::new(self.0)?.trailing_zeros();
        self.0 &= self.0 - 1;
        Some(position as usize)
    }
}

/// Runs a statement for each lane of a chunk's mask, in a plain loop if that is full.
macro_rules! for_each_lane {
    ($lane:ident in $lanes:expr => $body:expr) => {
        if $lanes == u32::MAX {
            for $lane in 0..$crate::lanes::CHUNK {
                $body;
            }
        } else {
            for $lane in $crate::lanes::Bits($lanes.into()) {
                let $lane = $lane % $crate::lanes::CHUNK;
                $body;
            }
        }
    };
}
pub(crate) use for_each_lane;

/// The lanes that execute an instruction, with what its handler asks about them.
#[derive(Clone, Copy)]
pub struct Active {
    pub lanes: Lanes,
    /// One bit for each chunk with an active lane.
    pub occupied: u8,
    /// One bit for each chunk with no inactive lane.
    pub full: u8,
    /// Where [`Self::span`] starts, and its length for each argument.
    first: u8,
    spans: [u8; 2],
}

impl Active {
    pub const FIRST_CHUNK: Self = Self::with(Lanes([u32::MAX, 0, 0, 0, 0, 0, 0, 0]), 1, 1);

    #[inline(always)]
    const fn with(lanes: Lanes, occupied: u8, full: u8) -> Self {
        /// For each set of chunks, how many there are from its first to its last: if all those are in it, and if most are.
        const REACHES: [[u8; 2]; 256] = {
            let (mut table, mut set) = ([[0; 2]; 256], u8::MAX);
            while set > 0 {
                let length = 8 - set.leading_zeros() - set.trailing_zeros();
                let (if_all, if_most) = (set.count_ones() == length, 2 * set.count_ones() >= length);
                table[set as usize] = [length as u8 * if_all as u8, length as u8 * if_most as u8];
                set -= 1;
            }
            table
        };
        let [if_all, if_most] = REACHES[occupied as usize];
        let spans = [if_all * (full == occupied) as u8, if_most];
        Self { lanes, occupied, full, first: (occupied.trailing_zeros() % 8) as u8, spans }
    }

    #[inline(always)]
    pub fn new(lanes: Lanes) -> Self {
        let (mut occupied, mut full) = (0, 0);
        for (chunk, bits) in lanes.0.into_iter().enumerate() {
            occupied |= u32::from(bits != 0) << chunk;
            full |= u32::from(bits == u32::MAX) << chunk;
        }
        Self::with(lanes, occupied as u8, full as u8)
    }

    #[inline(always)]
    pub fn by_vector<S: Simd>(simd: S, lanes: Lanes) -> Self {
        let chunks = u32x8::from_slice(simd, &lanes.0);
        Self::with(lanes, !chunks.simd_eq(0).to_bitmask() as u8, chunks.simd_eq(u32::MAX).to_bitmask() as u8)
    }

    /// For a gang that is one warp.
    #[inline(always)]
    pub fn of_single_warp(lanes: u64) -> Self {
        let (low, high) = (lanes as u32, (lanes >> CHUNK) as u32);
        let both = |test: fn(u32) -> bool| u8::from(test(low)) | u8::from(test(high)) << 1;
        Self::with(Lanes::of_single_warp(lanes), both(|bits| bits != 0), both(|bits| bits == u32::MAX))
    }

    #[inline(always)]
    pub fn warps(&self, warp_size: usize) -> u32 {
        if warp_size == CHUNK { self.occupied } else { (self.occupied | self.occupied >> 1) & 0x55 }.count_ones()
    }

    #[inline(always)]
    pub fn chunks(&self) -> Bits {
        Bits(self.occupied.into())
    }

    /// The chunks from the first active one to the last, if all are full or `any_will_do`.
    #[inline(always)]
    pub fn span(&self, any_will_do: bool) -> Option<Range<usize>> {
        let (first, length) = (usize::from(self.first), usize::from(self.spans[usize::from(any_will_do)]));
        (length > 0).then_some(first..first + length)
    }

    #[inline(always)]
    pub fn in_chunk(&self, chunk: usize) -> u32 {
        self.lanes.0[chunk % MAX_CHUNKS]
    }
}
