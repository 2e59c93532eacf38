//! Searches for a device on which every warp loops or waits, and nothing changes.
//!
//! When no block has come or gone for a while, a *look* checks whether every block repeats its state: see
//! [`softwarp_exec::stepping::SteppedBlock::look`]. Each look that finds work doubles the pause before
//! the next, and its length.

use softwarp_exec::Stall;
use softwarp_exec::stepping::Verdict;

use crate::sm::Sm;
use crate::time::Cycle;

const FIRST_PAUSE: Cycle = 1 << 15;
/// A warp may hash its state once for this many cycles of the pause.
const CYCLES_PER_JUMP: Cycle = 512;

pub struct DeadlockSearch {
    pause: Cycle,
    /// When the next look begins, or the one under way gives up.
    until: Cycle,
    looking: bool,
    /// What the last look has found, unless something has happened since.
    pub stall: Option<Stall>,
    /// How many looks have ended.
    pub looks: u64,
}

impl DeadlockSearch {
    pub fn new() -> Self {
        Self { pause: FIRST_PAUSE, until: 0, looking: false, stall: None, looks: 0 }
    }

    /// For when a block or a launch has come or gone.
    pub fn restart(&mut self, sms: &mut [Sm], now: Cycle) {
        self.end_look(sms, None);
        (self.pause, self.until) = (FIRST_PAUSE, now + FIRST_PAUSE);
    }

    /// `changed` says whether global memory has changed in the window that ends `now`.
    pub fn after_window(&mut self, sms: &mut [Sm], now: Cycle, changed: bool) {
        if !self.looking {
            if now >= self.until {
                self.begin_look(sms, now);
            }
            return;
        }
        let blocks = sms.iter_mut().flat_map(|sm| sm.blocks.iter_mut());
        match blocks
            .fold(if changed { Verdict::Working } else { Verdict::EMPTY }, |all, block| all.and(block.verdict()))
        {
            Verdict::Stalled(stall) => {
                self.end_look(sms, Some(stall));
                self.begin_look(sms, now);
            }
            Verdict::Undecided if now < self.until => {}
            _ => {
                self.end_look(sms, None);
                self.pause = self.pause.saturating_mul(2);
                self.until = now.saturating_add(self.pause);
            }
        }
    }

    pub fn begin_look(&mut self, sms: &mut [Sm], now: Cycle) {
        (self.looking, self.until) = (true, now.saturating_add(4 * self.pause));
        look(sms, Some(self.pause / CYCLES_PER_JUMP));
    }

    fn end_look(&mut self, sms: &mut [Sm], stall: Option<Stall>) {
        self.stall = stall;
        if std::mem::take(&mut self.looking) {
            self.looks += 1;
            look(sms, None);
        }
    }
}

fn look(sms: &mut [Sm], jumps: Option<u64>) {
    sms.iter_mut()
        .flat_map(|sm| sm.blocks.iter_mut())
        .flat_map(|block| &mut block.stepped)
        .for_each(|stepped| stepped.look(jumps));
}
