//! The wavefronts and sectors of an access's last pattern of addresses. Most instructions keep one pattern.

use softwarp_memory::event::MAX_LANES;

use super::banks::Wavefronts;
use super::coalescer::LineSectors;

/// A loop moves a pattern through a line, mostly in steps of a quarter or more.
const OFFSETS: usize = 4;

#[derive(Clone)]
pub struct AccessPattern {
    /// From the first lane's address to each lane's.
    distances: [u64; MAX_LANES],
    /// The space, and the lanes. `None` if the rest means nothing.
    key: Option<(bool, u8)>,
    /// For each of the costs, the first address's offset in its line.
    offsets: [Option<u16>; OFFSETS],
    costs: [PatternCost; OFFSETS],
}

#[derive(Clone, Default)]
pub struct PatternCost {
    pub wavefronts: Wavefronts,
    /// How many different addresses it has.
    pub addresses: u32,
    /// With lines counted from the first lane's.
    pub lines: Vec<LineSectors>,
}

impl Default for AccessPattern {
    fn default() -> Self {
        Self { distances: [0; _], key: None, offsets: [None; _], costs: Default::default() }
    }
}

impl AccessPattern {
    /// Says whether its cost is known. If not, the caller has to put that in.
    #[inline(always)]
    pub fn find(&mut self, addresses: &[u64], lanes: u64, line_bytes: u64, shared: bool) -> (bool, &mut PatternCost) {
        let (key, differences) = match (lanes, addresses.first_chunk::<32>(), addresses.first_chunk::<MAX_LANES>()) {
            (0xffff_ffff, Some(addresses), _) => (Some((shared, 32)), self.replace_distances(addresses)),
            (u64::MAX, _, Some(addresses)) => (Some((shared, 64)), self.replace_distances(addresses)),
            _ => (None, 1),
        };
        if std::mem::replace(&mut self.key, key) != key || differences != 0 {
            self.offsets = [None; _];
        }
        let offset = addresses[0] & (line_bytes - 1);
        let at = ((offset as usize * OFFSETS) >> line_bytes.trailing_zeros()) % OFFSETS;
        (self.offsets[at].replace(offset as u16) == Some(offset as u16), &mut self.costs[at])
    }

    /// Gives the bits that have changed.
    #[inline(always)]
    fn replace_distances<const LANES: usize>(&mut self, addresses: &[u64; LANES]) -> u64 {
        let mut differences = 0;
        for (known, address) in self.distances.iter_mut().zip(addresses) {
            let distance = address.wrapping_sub(addresses[0]);
            differences |= distance ^ std::mem::replace(known, distance);
        }
        differences
    }
}
