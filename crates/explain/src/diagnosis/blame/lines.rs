//! Splits a line's time between avoidable causes and the work that it has to do.

use softwarp_report::{Accesses, Action, Line, Metric, Pipe, Space, Stall};

use super::units::busiest_pipe;
use super::{Attribution, nanoseconds};
use crate::diagnosis::Cause;
use crate::diagnosis::waste::{
    FOR_MEMORY, active_lanes, cost, enabled_lanes, goes_past_l1, lds_cost, outer_cost, waste,
};
use crate::numbers::share;
use crate::totals::{copies_in_bulk, stalled, traffic};

/// A request that takes longer than this many latencies has waited in a queue.
const UNQUEUED_TRIPS: f64 = 1.5;
/// If this share of L2's sectors goes to or from DRAM, nearly every warp waits for one.
const ALL_WAIT_FOR_DRAM: f64 = 0.25;

/// The time in the queues to memory, and in those within an SM. A queue fills because of all that is in it, not because of
/// the instruction that finds it full, so this is split among all lines.
#[derive(Default)]
struct Queued {
    outer: Option<f64>,
    inner: Option<f64>,
}

fn inner_cost(accesses: &Accesses) -> f64 {
    cost(accesses) - outer_cost(accesses)
}

impl Attribution<'_> {
    /// The share of the excess sectors that reaches a level. A cache absorbs those whose other bytes are used later.
    pub(super) fn unabsorbed_waste(&self, level: Cause) -> f64 {
        let Self { totals, evidence, gpu, .. } = *self;
        let sum = |count: fn(&Accesses) -> u64| {
            let outer = totals.accesses().filter(|(_, each)| goes_past_l1(each));
            outer.map(|(_, each)| count(each) as f64).sum::<f64>() / totals.launches as f64
        };
        let (asked, ideal) = (sum(|each| each.transactions), sum(|each| each.ideal_transactions));
        let moved = match (level, totals.get(Metric::InfinityCacheSectors)) {
            (Cause::DramBandwidth, _) => evidence.dram_bytes / f64::from(gpu.l1.sector_bytes),
            (Cause::InfinityCacheBandwidth, Some(sectors)) => sectors,
            _ => evidence.l2_sectors,
        };
        share(share(moved - ideal, moved), share(asked - ideal, asked)).clamp(0.0, 1.0)
    }

    /// Splits `time` by `weight` among the accesses of one line, or of all. What is not waste goes to `rest`.
    pub(super) fn accesses(
        &mut self,
        only: Option<usize>,
        time: f64,
        rest: Cause,
        unabsorbed: f64,
        weight: impl Fn(&Accesses) -> f64,
    ) {
        let lines = &self.totals.lines;
        let chosen = only.map_or(0..lines.len(), |at| at..at + 1);
        let all: f64 = lines[chosen.clone()].iter().flat_map(|line| &line.accesses).map(&weight).sum();
        if all == 0.0 {
            return self.add(rest, only, time);
        }
        for (at, each) in chosen.flat_map(|at| lines[at].accesses.iter().map(move |each| (at, each))) {
            let (time, (fault, wasted)) = (time * weight(each) / all, waste(&lines[at], each));
            let wasted = if fault == Cause::Uncoalesced { wasted * unabsorbed } else { wasted };
            self.add(fault, Some(at), time * wasted);
            self.add(rest, Some(at), time * (1.0 - wasted));
        }
    }

    /// Attributes time that grows with the instructions issued. The idle lanes' part goes to divergence, and that of
    /// integer divisions to them.
    pub(super) fn issued(&mut self, cause: Cause, at: usize, time: f64) {
        let line = &self.totals.lines[at];
        // AMD's profiles count no divergent branches, since waves mask lanes with EXEC.
        let diverges = self.totals.shape.is_amd_code() || self.evidence.divergent_branches > 0.0;
        let used = share(enabled_lanes(line), if diverges { self.lanes() } else { active_lanes(line) }).min(1.0);
        let used = if line.instructions == 0 { 1.0 } else { used };
        let dividing = match share(line.division_instructions as f64, line.instructions as f64) {
            // The reciprocal and its conversions are then most of what that pipe does.
            part if part > 0.0 && cause == Cause::Pipe(Pipe::Special) => used,
            part => part.min(used),
        };
        self.add(Cause::Divergence, Some(at), time * (1.0 - used));
        self.add(Cause::IntegerDivision, Some(at), time * dividing);
        self.add(cause, Some(at), time * (used - dividing));
    }

    /// Whether this stall is for instructions, parameters or constants, whose caches are cold when a launch starts.
    fn is_fetch(&self, line: &Line, reason: Stall) -> bool {
        matches!(reason, Stall::NoInstruction | Stall::ImcMiss) || self.is_scalar_load(line, reason)
    }

    fn is_scalar_load(&self, line: &Line, reason: Stall) -> bool {
        let is_scalar = || traffic(line, Space::Constant) > traffic(line, Space::Shared);
        reason == Stall::ShortScoreboard && self.totals.shape.is_amd_code() && is_scalar()
    }

    /// The cycles of all stalls for instructions, parameters and constants.
    pub(super) fn fetching(&self) -> f64 {
        let stalls = self.totals.lines.iter().flat_map(|line| line.stalls.iter().map(move |stall| (line, stall)));
        stalls.filter(|(line, (reason, _))| self.is_fetch(line, **reason)).map(|(_, (_, &cycles))| cycles as f64).sum()
    }

    /// `warm` is the share of instruction and constant misses that the launch's overhead does not cover.
    pub(super) fn stalls(&mut self, time: f64, warm: f64) {
        let lines = &self.totals.lines;
        // In a pipeline of bulk copies, warps wait at barriers by design: for a copy, or for the warps that compute.
        let is_pipeline = self.evidence.bulk_load_sectors > 0.0;
        let counted = |attribution: &Self, line, reason, cycles: u64| match reason {
            Stall::Barrier | Stall::Sleeping if is_pipeline => 0.0,
            _ if attribution.is_fetch(line, reason) => warm * cycles as f64,
            Stall::NotSelected => 0.0,
            _ => cycles as f64,
        };
        let stalls = lines.iter().flat_map(|line| line.stalls.iter().map(move |stall| (line, stall)));
        let stalls = stalls.map(|(line, (&reason, &cycles))| counted(self, line, reason, cycles));
        let per_cycle = share(time, stalls.chain(lines.iter().map(|line| line.instructions as f64)).sum());
        let unabsorbed = self.unabsorbed_waste(Cause::L2Bandwidth);
        let mut queued = Queued::default();
        for (at, line) in lines.iter().enumerate() {
            self.issued(Cause::InstructionIssue, at, per_cycle * line.instructions as f64);
            for (&reason, &cycles) in &line.stalls {
                self.stall(at, reason, per_cycle * counted(self, line, reason, cycles), unabsorbed, &mut queued);
            }
        }
        let l1 = (Cause::L1Bandwidth, self.evidence.l1_throughput);
        if let Some(time) = queued.outer {
            let level = self.if_busy(self.busiest_level(), self.if_busy(l1, Cause::MemoryLatency));
            self.accesses(None, time, level, 1.0, outer_cost);
        }
        match queued.inner {
            Some(time) if self.gpu.design().memory.has_lds => {
                self.accesses(None, time, Cause::LdsBandwidth, 1.0, lds_cost)
            }
            Some(time) => self.accesses(None, time, self.if_busy(l1, Cause::SharedLatency), 1.0, inner_cost),
            None => {}
        }
    }

    fn stall(&mut self, at: usize, reason: Stall, time: f64, unabsorbed: f64, all: &mut Queued) {
        let line = &self.totals.lines[at];
        let pipe = busiest_pipe(|pipe| Some(*line.pipe_cycles.get(&pipe)? as f64)).filter(|pipe| pipe.1 > 0.0);
        let pipe = pipe.map_or(Cause::InstructionIssue, |(pipe, _)| pipe);
        match reason {
            Stall::LongScoreboard if copies_in_bulk(line) => {
                let time = self.without_remote_memory(at, time);
                self.add(Cause::CopyLatency, Some(at), time);
            }
            Stall::LongScoreboard | Stall::LgThrottle => {
                let time = self.without_remote_memory(at, time);
                let queued =
                    time * share(self.queueing(line), FOR_MEMORY.iter().map(|&reason| stalled(line, reason)).sum());
                self.accesses(Some(at), time - queued, Cause::MemoryLatency, unabsorbed, outer_cost);
                *all.outer.get_or_insert(0.0) += queued;
            }
            Stall::MioThrottle => *all.inner.get_or_insert(0.0) += time,
            Stall::ShortScoreboard if self.is_scalar_load(line, reason) => {
                self.add(Cause::ScalarLatency, Some(at), time)
            }
            Stall::ShortScoreboard if line.accesses.iter().any(|each| each.space == Space::Shared) => {
                self.accesses(Some(at), time, Cause::SharedLatency, 1.0, inner_cost);
            }
            Stall::ShortScoreboard => self.accesses(Some(at), time, Cause::DependentChain, 1.0, inner_cost),
            Stall::Wait | Stall::MathPipeThrottle if pipe == Cause::Pipe(Pipe::Tensor) => {
                self.add(Cause::TensorLatency, Some(at), time)
            }
            Stall::Wait => self.issued(Cause::DependentChain, at, time),
            Stall::BranchResolving => self.issued(Cause::Branches, at, time),
            Stall::MathPipeThrottle => self.issued(pipe, at, time),
            Stall::Barrier => self.add(Cause::Barriers, Some(at), time),
            Stall::Membar => self.add(Cause::Fences, Some(at), time),
            Stall::NoInstruction => self.add(Cause::InstructionMisses, Some(at), time),
            Stall::ImcMiss => self.add(Cause::ConstantMisses, Some(at), time),
            Stall::Sleeping => self.add(Cause::Sleeping, Some(at), time),
            Stall::Misc => self.add(Cause::Services, Some(at), time),
            Stall::NotSelected => {}
        }
    }

    /// A line's memory stall cycles beyond what latency alone explains.
    pub(super) fn queueing(&self, line: &Line) -> f64 {
        let awaited = line.accesses.iter().filter(|each| goes_past_l1(each) && each.action != Action::Store);
        let from_dram = share(self.evidence.dram_bytes / f64::from(self.gpu.l1.sector_bytes), self.evidence.l2_sectors);
        let spared_ns = f64::from(self.gpu.dram.latency_ns) * (1.0 - from_dram / ALL_WAIT_FOR_DRAM).max(0.0);
        let trip_cycles = (self.dram_latency_ns() - spared_ns) / nanoseconds(self.gpu, 1.0);
        let unqueued = UNQUEUED_TRIPS * trip_cycles * awaited.map(|each| each.requests as f64).sum::<f64>();
        stalled(line, Stall::LgThrottle) + (stalled(line, Stall::LongScoreboard) - unqueued).max(0.0)
    }

    /// Attributes the part of a memory stall that is due to page migration and to the links, and gives the rest.
    fn without_remote_memory(&mut self, at: usize, time: f64) -> f64 {
        let Self { evidence, gpu, .. } = *self;
        let (link, migrated) = (&gpu.link, evidence.migrated_bytes);
        let faults = (migrated / f64::from(link.page_bytes)).ceil() * f64::from(link.fault_ns);
        let paging = (self.of_duration(faults) + self.time_at_rate(migrated, link.megabytes_per_second)).min(1.0);

        let [host, peer] = [
            evidence.link_read_bytes + evidence.link_write_bytes,
            evidence.peer_read_bytes + evidence.peer_write_bytes,
        ]
        .map(|bytes| bytes / f64::from(gpu.l1.sector_bytes));
        let own = (evidence.l1_sectors + evidence.bulk_load_sectors - host - peer).max(0.0);
        let waits = [(host, link.latency_ns), (peer, link.peer_latency_ns), (own, gpu.dram.latency_ns)]
            .map(|(sectors, ns)| sectors * f64::from(ns));
        let [mapped, peer, _] = waits.map(|wait| (1.0 - paging) * share(wait, waits.iter().sum()));
        self.add(Cause::PageMigration, Some(at), time * paging);
        self.add(Cause::MappedMemory, Some(at), time * mapped);
        self.add(Cause::PeerMemory, Some(at), time * peer);
        time * (1.0 - paging - mapped - peer)
    }
}
