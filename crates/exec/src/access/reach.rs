//! The addresses of a whole gang's access, as distances from its first lane's.

use std::ops::Range;

use fearless_simd::prelude::*;
use softwarp_ir::Space;

use super::{Addressing, narrow};
use crate::lanes::{Active, CHUNK, Lanes, MAX_CHUNKS};
use crate::registers::{Row, Rows};
use crate::vector::unit::{SimdUnit, WithUnit, vectorize_as};
use crate::vector::{M, U, rows};

/// Each lane's address, less the first lane's. That may wrap around.
pub type Distances = [Row; MAX_CHUNKS];

pub struct Reach {
    /// It is never generic.
    pub space: Space,
    /// The first lane's address.
    pub first: u64,
    /// From the lowest byte to the highest. That is less than 2 GiB.
    pub bytes: Range<u64>,
}

pub(crate) struct FindReach<'a, 'b> {
    pub addressing: &'a Addressing,
    pub rows: &'a Rows<'b>,
    pub lanes: Lanes,
    pub distances: &'a mut Distances,
}

impl WithUnit for FindReach<'_, '_> {
    type Output = Option<Reach>;

    fn run<S: SimdUnit>(self) -> Option<Reach> {
        let Self { addressing, rows, lanes, distances } = self;
        vectorize_as!(
            reach,
            #[inline(always)]
            move || addressing.reach(S::assume(), rows, lanes, distances)
        )
    }
}

impl Addressing {
    /// Gives `None` unless each address is a multiple of the size, and all are near each other and not in local memory.
    #[inline(always)]
    fn reach<S: Simd>(&self, simd: S, rows: &Rows, lanes: Lanes, distances: &mut Distances) -> Option<Reach> {
        let chunks = Active::new(lanes).chunks();
        let chunk = chunks.first().filter(|_| self.keyed)?;
        let lane = lanes.0[chunk].trailing_zeros() as usize % CHUNK;
        let (space, first) = narrow(self.space, self.of(rows, chunk, lane));
        if space == Space::Local {
            return None;
        }
        let (rank, high) = (rows.get(self.key, chunk).0[lane] ^ self.sign, rows.get(self.high, chunk).0[lane]);
        // By lane of a vector, so that they are reduced only once.
        let (mut least, mut most) = (U::splat(simd, rank), U::splat(simd, rank));
        let (mut any, mut other_high) = (U::splat(simd, 0), U::splat(simd, 0));
        for chunk in chunks {
            let (bits, mut keys) = (lanes.0[chunk], rows::load(simd, rows.get(self.key, chunk)));
            let mut highs = rows::load(simd, rows.get(self.high, chunk));
            for half in 0..2 {
                keys[half] ^= self.sign;
                if bits != u32::MAX {
                    let active = M::from_bitmask(simd, (bits >> (16 * half)).into());
                    keys[half] = active.select(keys[half], U::splat(simd, rank));
                    highs[half] = active.select(highs[half], U::splat(simd, high));
                }
                (least, most) = (least.min(keys[half]), most.max(keys[half]));
                keys[half] = (keys[half] - rank) << self.shift;
                (any, other_high) = (any | keys[half], other_high | highs[half] ^ high);
            }
            rows::write(&mut distances[chunk], u32::MAX, keys);
        }
        let (least, most) = (least.reduce_min(), most.reduce_max());
        let (before, after) = (u64::from(rank - least) << self.shift, u64::from(most - rank) << self.shift);
        let bytes = first.checked_sub(before)?..first.checked_add(after + u64::from(self.bytes))?;
        let is_aligned = ((any | first as u32) & (self.bytes - 1) | other_high).simd_eq(0).all_true();
        (is_aligned && bytes.end - bytes.start < 1 << 31).then_some(Reach { space, first, bytes })
    }
}
