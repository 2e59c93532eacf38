//! The time that is lost because the grid does not keep the SMs full.

use super::Attribution;
use crate::diagnosis::Cause;
use crate::numbers::share;

/// The latencies that more warps could hide.
const LATENCIES: [Cause; 5] =
    [Cause::MemoryLatency, Cause::SharedLatency, Cause::ScalarLatency, Cause::DependentChain, Cause::Branches];

/// In a small grid, a dependent chain with this share of the latency stays the cause: it can be fixed without more warps.
const MOSTLY: f64 = 2.0 / 3.0;

impl Attribution<'_> {
    /// Attributes the time in which an SM that is used has no resident block.
    pub(super) fn idle(&mut self, time: f64, body: f64) {
        let (shape, gpu) = (&self.totals.shape, self.gpu);
        let (blocks, waves) = (shape.blocks() as f64, self.evidence.residency.waves);
        // Ramp-up and ramp-down: the first blocks are dispatched one by one, and the last stores have to complete.
        let ramps = self.feed().1 / waves.max(1.0) / 2.0;
        let ramps = time.min(ramps + self.of_duration(self.dram_latency_ns()));
        let unused = |rounds: f64| if rounds > 1.0 { 1.0 - rounds / rounds.ceil() } else { 0.0 };
        let tail = (time - ramps).min(body * unused(waves).max(unused(blocks / f64::from(gpu.sm.count))));
        self.add(Cause::LaunchOverhead, None, ramps);
        self.add(Cause::TailWave, None, tail);
        self.add(Cause::UnevenBlocks, None, time - ramps - tail);
    }

    /// If occupancy is low, part of the latency is attributed to low occupancy.
    pub(super) fn unhidden_latency(&mut self, headroom: f64) {
        let (shape, gpu) = (&self.totals.shape, self.gpu);
        let blocks_per_sm = self.evidence.residency.blocks_per_sm;
        let offered = shape.blocks().div_ceil(gpu.sm.count.into());
        let is_full = offered >= blocks_per_sm;
        let warps = offered.min(blocks_per_sm) * u64::from(shape.warps(gpu));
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
            // Here the small grid causes both the idle SMs and the low occupancy.
            let (thin, idle) = (self.blame(Cause::LowOccupancy).share, self.blame(Cause::TooFewBlocks).share);
            self.shares.remove(&Cause::LowOccupancy);
            self.add(Cause::TooFewBlocks, None, thin * share(headroom - idle, headroom));
        }
    }
}
