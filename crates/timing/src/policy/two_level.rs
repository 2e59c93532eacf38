//! Round-robin among a few active warps. One that waits for long makes way for another.

use softwarp_exec::Bits;

use super::round_robin::RoundRobin;
use super::{WarpScheduler, Warps};

pub struct TwoLevel {
    size: u32,
    active: u64,
    issuing: RoundRobin,
    admitting: RoundRobin,
}

impl TwoLevel {
    pub fn new(size: u32) -> Self {
        Self { size, active: 0, issuing: RoundRobin::default(), admitting: RoundRobin::default() }
    }
}

impl WarpScheduler for TwoLevel {
    fn pick(&mut self, warps: &Warps) -> Option<usize> {
        self.active = Bits(self.active).filter(|slot| warps.is_busy(*slot)).fold(0, |active, slot| active | 1 << slot);
        while self.active.count_ones() < self.size
            && let Some(slot) = self.admitting.among(warps.eligible & !self.active)
        {
            self.active |= 1 << slot;
        }
        self.issuing.among(warps.eligible & self.active)
    }
}
