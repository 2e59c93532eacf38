//! The wavefronts and sectors of an access's last pattern of addresses. Most instructions keep one pattern.

use softwarp_memory::event::MAX_LANES;

use super::banks::Wavefronts;
use super::coalescer::LineSectors;

#[derive(Clone)]
pub struct AccessPattern {
    /// From the first lane's address to each lane's.
    distances: [u64; MAX_LANES],
    /// The first address's offset in its line, the space, and the lanes. `None` if the rest means nothing.
    key: Option<(u64, bool, u8)>,
    pub wavefronts: Wavefronts,
    /// With lines counted from the first lane's.
    pub lines: Vec<LineSectors>,
}

impl Default for AccessPattern {
    fn default() -> Self {
        Self { distances: [0; _], key: None, wavefronts: Wavefronts::default(), lines: Vec::new() }
    }
}

impl AccessPattern {
    /// Says whether this is the last pattern again. If not, it becomes that, and the caller has to put its results in.
    #[inline(always)]
    pub fn repeats(&mut self, addresses: &[u64], lanes: u64, line_bytes: u64, shared: bool) -> bool {
        match (lanes, addresses.first_chunk::<32>(), addresses.first_chunk::<MAX_LANES>()) {
            (0xffff_ffff, Some(addresses), _) => self.repeats_in_whole_warp(addresses, line_bytes, shared),
            (u64::MAX, _, Some(addresses)) => self.repeats_in_whole_warp(addresses, line_bytes, shared),
            _ => {
                self.key = None;
                false
            }
        }
    }

    #[inline(always)]
    fn repeats_in_whole_warp<const LANES: usize>(
        &mut self,
        addresses: &[u64; LANES],
        line_bytes: u64,
        shared: bool,
    ) -> bool {
        let (key, mut differences) = (Some((addresses[0] & (line_bytes - 1), shared, LANES as u8)), 0);
        for (known, address) in self.distances.iter_mut().zip(addresses) {
            let distance = address.wrapping_sub(addresses[0]);
            differences |= distance ^ std::mem::replace(known, distance);
        }
        std::mem::replace(&mut self.key, key) == key && differences == 0
    }
}
