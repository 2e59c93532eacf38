//! Which unit is the busiest, and which lines keep it so.

use softwarp_report::{Accesses, Action, Line, Pipe, Space, metrics};

use super::Ledger;
use crate::diagnosis::Cause;
use crate::diagnosis::waste::{cost, lds_cost, outer_cost};
use crate::numbers::share;

/// A pipe that is this close to the issue slots' load says more about the kernel than they do.
const NEAR_ISSUE: f64 = 0.8;
const AT_PEAK: f64 = 0.9;
/// Slow arithmetic that takes this much of a vector ALU's time says more about the kernel than the ALU does.
const MOST_OF_THE_ALU: f64 = 0.5;

impl Ledger<'_> {
    pub(super) fn busiest_outside_the_sms(&self, body: f64) -> (Cause, f64) {
        let Self { totals, gpu, .. } = *self;
        let over_link = totals.get(metrics::LINK_READ_BYTES).max(totals.get(metrics::LINK_WRITE_BYTES));
        // Unlike the others, the hand-out of blocks slows nothing until it is at its peak, up to the last block's trips.
        let dispatch = self.time_at_rate(totals.shape.blocks() as f64, gpu.launch.blocks_per_microsecond);
        let sets_the_pace = dispatch + self.of_duration(2.0 * self.trip_ns()) >= AT_PEAK * body;
        busiest([
            self.busiest_level(),
            (Cause::MappedMemory, self.time_at_rate(over_link, gpu.link.megabytes_per_second)),
            (Cause::ShortBlocks, if sets_the_pace { dispatch } else { 0.0 }),
        ])
    }

    pub(super) fn busiest_level(&self) -> (Cause, f64) {
        let levels = [
            (Cause::DramBandwidth, metrics::DRAM_SHARE),
            (Cause::InfinityCacheBandwidth, metrics::INFINITY_CACHE_SHARE),
            (Cause::L2Bandwidth, metrics::L2_SHARE),
        ];
        busiest(levels.map(|(level, metric)| (level, self.totals.share(metric))))
    }

    pub(super) fn time_at_rate(&self, count: f64, per_microsecond: u32) -> f64 {
        self.of_duration(1000.0 * count / f64::from(per_microsecond))
    }

    pub(super) fn busiest_within_an_sm(&self, used_sms: f64) -> (Cause, f64) {
        let load = |metric: &str| share(self.totals.share(metric), used_sms);
        let (pipe, pipe_load) = busiest_pipe(|pipe| load(&metrics::pipe_share(pipe)));
        // AMD's SIMDs issue to several units in one turn, so a turn that is taken is no limit.
        let issue = if self.gpu.amd.is_some() { 0.0 } else { load(metrics::ISSUE_SHARE) };
        let arithmetic =
            if pipe_load >= NEAR_ISSUE * issue { (pipe, pipe_load) } else { (Cause::InstructionIssue, issue) };
        busiest([
            arithmetic,
            (Cause::LdsBandwidth, load(metrics::LDS_SHARE)),
            (Cause::L1Bandwidth, load(metrics::L1_SHARE)),
        ])
    }

    /// Atomics on a few addresses fill a few of L2's slices, which its average load does not show. They get the blame
    /// if they could fill one for long enough, and requests stand in queues or outlive their warps.
    pub(super) fn queueing_of_atomics(&self, body: f64, resident: f64) -> f64 {
        let Self { totals, gpu, .. } = *self;
        let turns: f64 = totals.accesses().map(|(_, each)| atomic_turns(each)).sum();
        let turn_ns = f64::from(gpu.l2.integer_atomic_ps.max(gpu.l2.float_atomic_ps)) / 1000.0;
        let one_by_one = self.of_duration(turn_ns * turns / totals.launches as f64);

        let waiting = resident * self.of_warp_cycles(totals.lines.iter().map(|line| self.queueing(line)).sum());
        let held_up = one_by_one.min(body - resident + waiting);
        if held_up >= super::SATURATED * body { held_up } else { 0.0 }
    }

    pub(super) fn saturated(&mut self, unit: Cause, load: f64) {
        match unit {
            Cause::DramBandwidth | Cause::InfinityCacheBandwidth | Cause::L2Bandwidth => {
                self.accesses(None, load, unit, self.needless_traffic(unit), outer_cost);
            }
            Cause::AtomicContention => self.accesses(None, load, unit, 0.0, atomic_turns),
            Cause::LdsBandwidth => self.accesses(None, load, unit, 1.0, lds_cost),
            Cause::L1Bandwidth => {
                let holds_shared = self.gpu.amd.is_none();
                let sectors_at_once = f64::from(self.gpu.l1.line_bytes / self.gpu.l1.sector_bytes);
                self.accesses(None, load, unit, 1.0, |each| match each.space {
                    Space::Global | Space::Local => (cost(each) / sectors_at_once).max(each.requests as f64),
                    Space::Shared if holds_shared => cost(each),
                    Space::Shared | Space::Constant => 0.0,
                });
            }
            Cause::Pipe(pipe) => self.issuing(unit, load, |line| line.pipe_cycles.get(&pipe).copied().unwrap_or(0)),
            Cause::InstructionIssue => self.issuing(unit, load, |line| line.instructions),
            _ => self.add(unit, None, load),
        }
    }

    fn issuing(&mut self, unit: Cause, load: f64, work: impl Fn(&Line) -> u64) {
        let all = self.totals.lines.iter().map(&work).sum::<u64>() as f64;
        for (at, line) in self.totals.lines.iter().enumerate() {
            self.issued(unit, at, load * share(work(line) as f64, all));
        }
    }
}

/// A vector ALU's load includes that of the arithmetic pipes, which are only its rates.
pub fn busiest_pipe(load: impl Fn(Pipe) -> f64) -> (Cause, f64) {
    let among = |pipes: &[Pipe]| busiest(pipes.iter().map(|&pipe| (Cause::Pipe(pipe), load(pipe))));
    let (all, slow) = (among(&Pipe::ALL), among(&[Pipe::Fp64, Pipe::Special, Pipe::IntegerMultiply, Pipe::Tensor]));
    let is_alu = all.1 > 0.0 && load(Pipe::Vector) >= all.1;
    match (is_alu, slow.1 >= MOST_OF_THE_ALU * all.1) {
        (true, true) => (slow.0, all.1),
        (true, false) => (Cause::Pipe(Pipe::Vector), all.1),
        (false, _) => all,
    }
}

/// The first, of equals.
pub fn busiest(units: impl IntoIterator<Item = (Cause, f64)>) -> (Cause, f64) {
    units.into_iter().reduce(|most, unit| if unit.1 > most.1 { unit } else { most }).expect("there are units")
}

/// L2 updates a sector's words together, and one word's lanes in turn.
fn atomic_turns(accesses: &Accesses) -> f64 {
    let is_in_l2 = (accesses.space, accesses.action) == (Space::Global, Action::Atomic);
    if is_in_l2 { (accesses.transactions + accesses.collisions) as f64 } else { 0.0 }
}
