//! The banks that shared memory and L1's data lie in. Each gives one word in a *wavefront*.

use softwarp_exec::Bits;

use crate::hash::spread;

pub const WORD_BYTES: u32 = 4;
const MAX_BANKS: usize = 64;
const HASH_BITS: u32 = 9;
const PARTNER_QUAD: u32 = 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wavefronts {
    pub taken: u32,
    /// Without conflicts.
    pub ideal: u32,
}

/// Which lanes one wavefront can serve together.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Broadcast {
    /// Lanes that want the same word get it together.
    Words,
    /// Also, a wide access goes in half as many groups if its lanes pair up on addresses.
    Pairs,
    /// Also, a group of 16-byte accesses is not of neighbours: lanes 0 to 3 go with 20 to 23, and so on, as in LDS.
    AcrossQuads,
    /// Each lane has a turn of its own, as for atomics.
    None,
}

/// Lanes go in groups that would fill the banks once. A group takes as many wavefronts as its busiest bank has words.
#[inline(always)]
pub fn wavefronts(addresses: &[u64], lanes: u64, bytes: u32, banks: u32, broadcast: Broadcast) -> Wavefronts {
    let unit_bits = bytes.max(WORD_BYTES).next_power_of_two().trailing_zeros();
    let wide_banks = ((banks * WORD_BYTES) >> unit_bits).max(1);
    let paired = broadcast == Broadcast::Pairs && bytes > WORD_BYTES && pair_up(addresses, lanes);
    let group_size = (wide_banks << u32::from(paired)).min(u64::BITS);
    let across_quads = broadcast == Broadcast::AcrossQuads && (unit_bits, group_size) == (4, 8);
    let (mut wavefronts, mut left) = (Wavefronts::default(), lanes);
    while left != 0 {
        let members = match left.trailing_zeros() {
            first if across_quads => 0xf << (first & !3) | 0xf << (first & !3 ^ PARTNER_QUAD),
            first => (u64::MAX >> (u64::BITS - group_size)) << (first & !(group_size - 1)),
        };
        let group = left & members;
        left ^= group;
        wavefronts.ideal += 1;
        wavefronts.taken += busiest(addresses, group, unit_bits, wide_banks, broadcast != Broadcast::None);
    }
    wavefronts
}

fn pair_up(addresses: &[u64], lanes: u64) -> bool {
    [1, 2].into_iter().any(|step| {
        Bits(lanes).all(|lane| lanes >> (lane ^ step) & 1 == 0 || addresses[lane] == addresses[lane ^ step])
    })
}

#[inline(always)]
fn busiest(addresses: &[u64], group: u64, unit_bits: u32, banks: u32, broadcast: bool) -> u32 {
    let unit = |lane: usize| addresses[lane] >> unit_bits;
    let bank = |lane: usize| (unit(lane) & u64::from(banks - 1)) as usize % MAX_BANKS;
    if broadcast {
        // Where all lanes on a bank want the same word as its last, there is no conflict.
        let mut last = [0; MAX_BANKS];
        Bits(group).for_each(|lane| last[bank(lane)] = unit(lane));
        if Bits(group).fold(0, |any, lane| any | last[bank(lane)] ^ unit(lane)) == 0 {
            return 1;
        }
    }
    let mut counts = [0u8; MAX_BANKS];
    Bits(if broadcast { distinct(unit, group) } else { group }).for_each(|lane| counts[bank(lane)] += 1);
    counts.into_iter().fold(0, u8::max).into()
}

/// The first lane with each value.
#[inline(always)]
pub fn distinct(value: impl Fn(usize) -> u64, lanes: u64) -> u64 {
    // By hash, its first lane. Only where different values share one does it take a search.
    let (mut owners, mut left) = ([0u8; 1 << HASH_BITS], lanes);
    let hash = |lane: usize| spread(value(lane), 1 << HASH_BITS);
    while let Some(lane) = left.checked_ilog2() {
        (owners[hash(lane as usize)], left) = (lane as u8, left ^ 1 << lane);
    }
    let (mut firsts, mut unsure) = (0, 0);
    for lane in Bits(lanes) {
        let owner = usize::from(owners[hash(lane)]);
        firsts |= u64::from(owner == lane) << lane;
        unsure |= u64::from(value(owner) != value(lane)) << lane;
    }
    let is_first = |lane: &usize| Bits(unsure).find(|other| value(*other) == value(*lane)) == Some(*lane);
    Bits(unsure).filter(is_first).fold(firsts, |firsts, lane| firsts | 1 << lane)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn strided(stride: u64, bytes: u32, broadcast: Broadcast) -> Wavefronts {
        let addresses: Vec<_> = (0..32).map(|lane| 64 + lane * stride * u64::from(bytes)).collect();
        wavefronts(&addresses, u32::MAX.into(), bytes, 32, broadcast)
    }

    fn gcd(a: u64, b: u64) -> u64 {
        if b == 0 { a } else { gcd(b, a % b) }
    }

    #[test]
    fn a_stride_conflicts_by_what_it_has_in_common_with_the_banks() {
        for (stride, words) in (1..70).flat_map(|stride| [1, 2, 4].map(|words| (stride, words))) {
            let expected = Wavefronts { taken: words * gcd(stride, (32 / words).into()) as u32, ideal: words };
            assert_eq!(strided(stride, 4 * words, Broadcast::Pairs), expected, "{stride} {words}");
        }
    }

    #[test]
    fn wide_reads_of_lds_conflict_only_within_their_quads() {
        let in_rows = |rows: u64| {
            let addresses: Vec<_> = (0..64).map(|lane| 16 * (32 * (lane % rows) + lane / rows)).collect();
            wavefronts(&addresses, u64::MAX, 16, 32, Broadcast::AcrossQuads).taken
        };
        assert_eq!([1, 2, 4, 8, 16].map(in_rows), [8, 16, 32, 32, 32]);
    }

    #[test]
    fn one_address_is_broadcast_but_not_to_atomics() {
        assert_eq!(strided(0, 4, Broadcast::Words).taken, 1);
        assert_eq!(strided(1, 1, Broadcast::Words).taken, 1);
        assert_eq!(strided(0, 16, Broadcast::Words).taken, 4);
        assert_eq!(strided(0, 16, Broadcast::Pairs).taken, 2);
        assert_eq!(strided(0, 4, Broadcast::None).taken, 32);
    }
}
