//! The same warp until it stalls, and then the oldest that is eligible.

use softwarp_exec::Bits;

use super::{WarpScheduler, Warps};

#[derive(Default)]
pub struct GreedyThenOldest {
    /// The warp that issued last, as a set.
    last: u64,
}

impl WarpScheduler for GreedyThenOldest {
    fn pick(&mut self, warps: &Warps) -> Option<usize> {
        if warps.eligible & self.last == 0 {
            self.last = 1 << warps.slots.candidates.oldest(warps.eligible);
        }
        Bits(self.last).first()
    }
}
