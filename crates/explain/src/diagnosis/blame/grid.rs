//! The time that is lost because the grid does not keep the SMs full.

use super::Ledger;
use crate::diagnosis::Cause;
use crate::numbers::share;

/// The waits that other warps could fill.
const LATENCIES: [Cause; 5] =
    [Cause::MemoryLatency, Cause::SharedLatency, Cause::ScalarLatency, Cause::DependentChain, Cause::Branches];

/// In a small grid, a chain with this much of the waiting keeps the blame, as each thread can cure it by itself.
const MOSTLY: f64 = 2.0 / 3.0;

impl Ledger<'_> {
    /// Time for which an SM that had blocks has none.
    pub(super) fn idle(&mut self, time: f64, body: f64) {
        let (shape, gpu) = (&self.totals.shape, self.gpu);
        let (blocks, waves) = (shape.blocks() as f64, shape.waves(gpu));
        // The first blocks are handed out one by one, and the last stores have to arrive.
        let ramps = self.time_at_rate(blocks / waves.max(1.0), gpu.launch.blocks_per_microsecond) / 2.0;
        let ramps = time.min(ramps + self.of_duration(self.trip_ns()));
        let unused = |rounds: f64| if rounds > 1.0 { 1.0 - rounds / rounds.ceil() } else { 0.0 };
        let tail = (time - ramps).min(body * unused(waves).max(unused(blocks / f64::from(gpu.sm.count))));
        self.add(Cause::LaunchOverhead, None, ramps);
        self.add(Cause::TailWave, None, tail);
        self.add(Cause::UnevenBlocks, None, time - ramps - tail);
    }

    /// Latency is the fault of the missing warps, as far as they are missing.
    pub(super) fn unhidden_latency(&mut self, headroom: f64) {
        let (shape, gpu) = (&self.totals.shape, self.gpu);
        let offered = shape.blocks().div_ceil(gpu.sm.count.into());
        let is_full = offered >= shape.blocks_per_sm(gpu);
        let warps = offered.min(shape.blocks_per_sm(gpu)) * u64::from(shape.warps(gpu));
        let waiting: f64 = LATENCIES.iter().map(|&cause| self.blame(cause).share).sum();
        if !is_full && self.blame(Cause::DependentChain).share >= MOSTLY * waiting {
            return;
        }
        let missing = (1.0 - warps as f64 / f64::from(gpu.sm.max_warps)).min(share(headroom, waiting));
        for cause in LATENCIES {
            for (line, time) in self.shares.remove(&cause).unwrap_or_default() {
                self.add(cause, line, time * (1.0 - missing));
                self.add(Cause::LowOccupancy, line, time * missing);
            }
        }
        if !is_full {
            // Idle SMs and thinly filled ones have one cause, and one cure.
            let (thin, idle) = (self.blame(Cause::LowOccupancy).share, self.blame(Cause::TooFewBlocks).share);
            self.shares.remove(&Cause::LowOccupancy);
            self.add(Cause::TooFewBlocks, None, thin * share(headroom - idle, headroom));
        }
    }
}
