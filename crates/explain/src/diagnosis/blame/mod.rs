//! Attributes a kernel's time to causes. Every time here is a share of the kernel's duration.
//!
//! First come the fixed cost of a launch and the time in which SMs are idle. If a unit is then close to its peak, its
//! busy time is attributed to the lines that keep it busy. The rest is latency, which is split in proportion to the
//! warps' stalls. At each step, work that a better access pattern or converged lanes would save is attributed to that.

mod grid;
mod lines;
mod units;

use std::collections::BTreeMap;

use softwarp_arch::Gpu;
use softwarp_report::{Line, Metric, Stall};

use super::{Cause, Evidence};
use crate::Totals;
use crate::numbers::share;
use crate::totals::stall_cycles;

/// A unit below this share of its peak is not the limiter. Nsight Compute uses the same threshold.
const SATURATED: f64 = 0.6;
/// Every launch misses on its first instructions and its parameters. This many trips to DRAM count as its overhead.
const COLD_TRIPS: f64 = 3.0;

pub struct Blame<'a> {
    pub cause: Cause,
    pub share: f64,
    pub line: Option<&'a Line>,
}

/// The greatest first.
pub fn ranked<'a>(totals: &'a Totals, evidence: &'a Evidence, gpu: &'a Gpu) -> Vec<Blame<'a>> {
    let mut attribution = Attribution { totals, evidence, gpu, shares: BTreeMap::new() };
    attribution.attribute();
    let mut ranked: Vec<_> = attribution.shares.keys().map(|&cause| attribution.blame(cause)).collect();
    ranked.retain(|blame| blame.share > 0.0 || blame.cause == Cause::LaunchOverhead);
    ranked.sort_by(|a, b| b.share.total_cmp(&a.share));
    ranked
}

/// What every launch takes before its first warp issues, and after its last has ended.
pub fn fixed_ns(gpu: &Gpu) -> f64 {
    f64::from(gpu.launch.start_ns + gpu.launch.end_ns)
        + nanoseconds(gpu, (gpu.launch.start_cycles + gpu.launch.block_cycles).into())
}

fn nanoseconds(gpu: &Gpu, cycles: f64) -> f64 {
    1000.0 * cycles / f64::from(gpu.sm.clock_mhz)
}

struct Attribution<'a> {
    totals: &'a Totals,
    evidence: &'a Evidence,
    gpu: &'a Gpu,
    /// By cause, and then by the index of the line.
    shares: BTreeMap<Cause, BTreeMap<Option<usize>, f64>>,
}

impl<'a> Attribution<'a> {
    fn add(&mut self, cause: Cause, line: Option<usize>, share: f64) {
        *self.shares.entry(cause).or_default().entry(line).or_default() += share.max(0.0);
    }

    fn blame(&self, cause: Cause) -> Blame<'a> {
        let by_line = || self.shares.get(&cause).into_iter().flatten();
        let worst = by_line().filter_map(|(&line, share)| Some((line?, share))).max_by(|a, b| a.1.total_cmp(b.1));
        let line = worst.map(|(at, _)| &self.totals.lines[at]);
        Blame { cause, share: by_line().map(|(_, share)| share).sum(), line }
    }

    fn attribute(&mut self) {
        let Self { totals, gpu, .. } = *self;
        let used_sms = totals.shape.share_of_sms(gpu);
        let body = (1.0 - self.of_duration(fixed_ns(gpu))).max(0.0);
        // The time in which an SM that is used has resident blocks.
        let resident = share(self.evidence.active_share, used_sms).min(body);
        let fetching = resident * self.of_warp_cycles(self.fetching());
        let cold = fetching.min(self.of_duration(COLD_TRIPS * self.dram_latency_ns()));
        let (body, resident) = (body - cold, resident - cold);
        self.add(Cause::LaunchOverhead, None, 1.0 - body);

        let (mut outer, inner) = (self.busiest_outside_the_sms(body), self.busiest_within_an_sm(used_sms));
        if outer.1.max(inner.1) < SATURATED * body {
            outer = units::busier(outer, (Cause::AtomicContention, self.queueing_of_atomics(body, resident)));
        }
        let ((unit, load), window) = if outer.1 > inner.1 { (outer, body) } else { (inner, resident) };
        let load = if load >= SATURATED * window { load.min(window) } else { 0.0 };
        self.saturated(unit, load);
        self.stalls((resident - load).max(0.0), 1.0 - share(cold, fetching));

        // More SMs or warps cannot save the time that a shared unit, such as DRAM, is busy.
        let headroom = (body - outer.1.max(self.blame(Cause::PageMigration).share)).max(0.0);
        self.add(Cause::TooFewBlocks, None, (body * (1.0 - used_sms)).min(headroom));
        self.idle((body - resident).min(headroom), body);
        self.unhidden_latency(headroom);
        let unused_lanes = 1.0 - self.lanes() / f64::from(totals.shape.lanes(gpu));
        self.add(Cause::PartialWarps, None, (resident * unused_lanes).min(headroom));
        self.add(Cause::HelperLanes, None, body * totals.share(Metric::HelperLanes).unwrap_or_default());
    }

    fn of_duration(&self, nanoseconds: f64) -> f64 {
        share(nanoseconds, self.totals.mean_ns())
    }

    /// `cycles` as a share of the cycles in which warps issued or stalled.
    fn of_warp_cycles(&self, cycles: f64) -> f64 {
        let all: f64 = self.totals.lines.iter().map(|line| line.instructions as f64 + stall_cycles(line)).sum();
        share(cycles, all - self.totals.stalled(Stall::NotSelected))
    }

    /// The latency of a DRAM access that meets no queue.
    fn dram_latency_ns(&self) -> f64 {
        let l2 = &self.gpu.l2;
        let beyond_l2 = self.gpu.dram.latency_ns + self.gpu.infinity_cache.as_ref().map_or(0, |cache| cache.latency_ns);
        f64::from(beyond_l2) + nanoseconds(self.gpu, (l2.latency_cycles + l2.far_latency_cycles).into())
    }

    /// The threads in the average warp of a block.
    fn lanes(&self) -> f64 {
        share(self.totals.shape.threads().into(), self.totals.shape.warps(self.gpu).into())
    }
}
