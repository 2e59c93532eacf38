//! The banks that shared memory and L1's data lie in. Each gives one word in a *wavefront*.

use softwarp_exec::Bits;

pub const WORD_BYTES: u32 = 4;
const MAX_BANKS: usize = 64;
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
    let (mut low, mut high) = (u64::MAX, 0);
    Bits(group).for_each(|lane| (low, high) = (low.min(unit(lane)), high.max(unit(lane))));
    if broadcast && high - low < banks.into() {
        return 1;
    }
    // For each bank, one lane for each of its words.
    let (mut holders, mut counts, mut most) = ([0u64; MAX_BANKS], [0u8; MAX_BANKS], 0);
    for lane in Bits(group) {
        let bank = (unit(lane) & u64::from(banks - 1)) as usize % MAX_BANKS;
        if !broadcast || Bits(holders[bank]).all(|holder| unit(holder) != unit(lane)) {
            holders[bank] |= 1 << lane;
            counts[bank] += 1;
            most = most.max(counts[bank]);
        }
    }
    most.into()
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
