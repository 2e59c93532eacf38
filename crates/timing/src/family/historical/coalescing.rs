//! The strict coalescing of compute capability 1.0.

use softwarp_exec::Bits;

use crate::lsu::Coalescer;

const HALF_WARP: usize = 16;

/// A half-warp whose lanes take the words of an aligned segment in order moves that segment. In any other, each lane
/// has a transaction of its own, so a line may come more than once.
pub fn by_half_warps(coalescer: &mut Coalescer, addresses: &[u64], lanes: u64, bytes: u32) {
    let (mut transactions, segment_bytes) = (Vec::new(), HALF_WARP as u32 * bytes);
    coalescer.clear();
    for half in (0..u64::BITS).step_by(HALF_WARP).map(|first| lanes & 0xffff << first).filter(|half| *half != 0) {
        let start = addresses[half.trailing_zeros() as usize] & !u64::from(segment_bytes - 1);
        let in_order = |lane: usize| addresses[lane] == start + (lane % HALF_WARP) as u64 * u64::from(bytes);
        let mut transact = |address, bytes| {
            coalescer.add_range(address, bytes);
            transactions.append(&mut coalescer.lines);
        };
        if (4..=16).contains(&bytes) && Bits(half).all(in_order) {
            transact(start, segment_bytes);
        } else {
            Bits(half).for_each(|lane| transact(addresses[lane], bytes));
        }
    }
    coalescer.lines = transactions;
}
