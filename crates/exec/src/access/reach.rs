//! The addresses of a whole gang's access, as distances from its first lane's.

use std::ops::Range;

use softwarp_ir::Space;

use super::{Addressing, narrow};
use crate::lanes::{Active, CHUNK, Lanes, MAX_CHUNKS};
use crate::registers::{Row, Rows};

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

impl Addressing {
    /// Gives `None` unless each address is a multiple of the size, and all are near each other and not in local memory.
    #[inline(always)]
    pub fn reach(&self, rows: &Rows, lanes: Lanes, distances: &mut Distances) -> Option<Reach> {
        let chunks = Active::new(lanes).chunks();
        let chunk = chunks.first().filter(|_| self.keyed)?;
        let lane = lanes.0[chunk].trailing_zeros() as usize % CHUNK;
        let (space, first) = narrow(self.space, self.of(rows, chunk, lane));
        if space == Space::Local {
            return None;
        }
        let (rank, high) = (rows.get(self.key, chunk).0[lane] ^ self.sign, rows.get(self.high, chunk).0[lane]);
        let (mut least, mut most, mut any, mut other_high) = (rank, rank, 0, 0);
        for chunk in chunks {
            let (bits, mut keys) = (lanes.0[chunk], *rows.get(self.key, chunk));
            let is_active = |lane: usize| (bits >> lane & 1).wrapping_neg();
            if bits != u32::MAX {
                (0..CHUNK).for_each(|lane| keys.0[lane] ^= (keys.0[lane] ^ rank ^ self.sign) & !is_active(lane));
            }
            for (key, distance) in keys.0.into_iter().zip(&mut distances[chunk].0) {
                let own = key ^ self.sign;
                *distance = own.wrapping_sub(rank) << self.shift;
                (least, most, any) = (least.min(own), most.max(own), any | *distance);
            }
            if !self.high.is_uniform() {
                let highs = rows.get(self.high, chunk);
                (0..CHUNK).for_each(|lane| other_high |= (highs.0[lane] ^ high) & is_active(lane));
            }
        }
        let (before, after) = (u64::from(rank - least) << self.shift, u64::from(most - rank) << self.shift);
        let bytes = first.checked_sub(before)?..first.checked_add(after + u64::from(self.bytes))?;
        let is_aligned = (first as u32 | any) & (self.bytes - 1) == 0;
        (is_aligned && other_high == 0 && bytes.end - bytes.start < 1 << 31).then_some(Reach { space, first, bytes })
    }
}
