//! Which unit is the busiest, and which lines keep it so.

use softwarp_report::{Accesses, Action, Line, Metric, Pipe, Space};

use super::Attribution;
use crate::diagnosis::Cause;
use crate::diagnosis::waste::{cost, lds_cost, outer_cost};
use crate::numbers::share;

/// A pipe with this share of the issue slots' utilisation is named in their place, since it is more specific.
const NEAR_ISSUE: f64 = 0.8;
/// A unit that works for less of the SMs' time than this is not what requests queue for.
const BUSY: f64 = 0.3;
const AT_PEAK: f64 = 0.9;
/// A slow pipe with this share of a vector ALU's time is named in place of the ALU.
const MOST_OF_THE_ALU: f64 = 0.5;

/// A unit, and the share of the time in which it is busy.
pub(super) type Load = (Cause, f64);

impl Attribution<'_> {
    pub(super) fn busiest_outside_the_sms(&self, body: f64) -> Load {
        let Self { evidence, gpu, .. } = *self;
        let link_bytes = evidence.link_read_bytes.max(evidence.link_write_bytes);
        let link = (Cause::MappedMemory, self.time_at_rate(link_bytes, gpu.link.megabytes_per_second));
        // Block dispatch limits the kernel only if it takes all of the time but for the last block's memory latency.
        let feed = Some(self.feed()).filter(|(cause, time)| {
            *cause != Cause::ShortBlocks || time + self.of_duration(2.0 * self.dram_latency_ns()) >= AT_PEAK * body
        });
        let peer_bytes = evidence.peer_read_bytes.max(evidence.peer_write_bytes);
        let peer = (Cause::PeerMemory, self.time_at_rate(peer_bytes, gpu.link.peer_megabytes_per_second));
        busiest(self.busiest_level(), [Some(link), Some(peer), feed])
    }

    /// What hands the SMs their work: a draw's slowest fixed stage, or else the block scheduler.
    pub(super) fn feed(&self) -> Load {
        let fixed = [
            (Cause::PrimitiveSetup, Metric::SetupThroughput),
            (Cause::Rasteriser, Metric::RasterThroughput),
            (Cause::Blending, Metric::BlendThroughput),
        ];
        let fixed = fixed.into_iter().filter_map(|(stage, metric)| Some((stage, self.totals.share(metric)?)));
        let dispatch = self.time_at_rate(self.totals.shape.blocks() as f64, self.gpu.launch.blocks_per_microsecond);
        fixed.reduce(busier).unwrap_or((Cause::ShortBlocks, dispatch))
    }

    pub(super) fn busiest_level(&self) -> Load {
        let infinity_cache = self.totals.share(Metric::InfinityCacheThroughput);
        let others = [
            infinity_cache.map(|load| (Cause::InfinityCacheBandwidth, load)),
            Some((Cause::L2Bandwidth, self.evidence.l2_throughput)),
        ];
        busiest((Cause::DramBandwidth, self.evidence.dram_throughput), others)
    }

    /// The unit to blame for a queue, or `otherwise` if it is too idle to be the cause.
    pub(super) fn if_busy(&self, (unit, load): Load, otherwise: Cause) -> Cause {
        if load >= BUSY * self.evidence.active_share.min(1.0) && load > 0.0 { unit } else { otherwise }
    }

    pub(super) fn time_at_rate(&self, count: f64, per_microsecond: u32) -> f64 {
        self.of_duration(1000.0 * count / f64::from(per_microsecond))
    }

    pub(super) fn busiest_within_an_sm(&self, used_sms: f64) -> Load {
        let load = |metric| Some(share(self.totals.share(metric)?, used_sms));
        // AMD's SIMDs can issue to several units in one cycle, so a used issue slot does not limit them.
        let issue =
            if self.gpu.design().is_multi_issue { 0.0 } else { share(self.evidence.issue_utilisation, used_sms) };
        let pipe = busiest_pipe(|pipe| load(Metric::PipeUtilisation(pipe))).filter(|pipe| pipe.1 >= NEAR_ISSUE * issue);
        let others = [
            load(Metric::LdsThroughput).map(|load| (Cause::LdsBandwidth, load)),
            load(Metric::TextureThroughput)
                .filter(|_| self.totals.shape.stage.is_some())
                .map(|load| (Cause::TextureFiltering, load)),
            Some((Cause::L1Bandwidth, share(self.evidence.l1_throughput, used_sms))),
        ];
        busiest(pipe.unwrap_or((Cause::InstructionIssue, issue)), others)
    }

    /// Atomics on a few addresses saturate a few L2 slices, which L2's average throughput does not show. They are a
    /// cause if, serialised, they would take most of the time, and requests do queue or outlive their warps.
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
                self.accesses(None, load, unit, self.unabsorbed_waste(unit), outer_cost);
            }
            Cause::AtomicContention => self.accesses(None, load, unit, 0.0, atomic_turns),
            Cause::LdsBandwidth => self.accesses(None, load, unit, 1.0, lds_cost),
            Cause::L1Bandwidth => {
                let holds_shared = !self.gpu.design().memory.has_lds;
                let sectors_at_once = f64::from(self.gpu.l1.line_bytes / self.gpu.l1.sector_bytes);
                let wavefronts = |each: &Accesses| match each.space {
                    Space::Global | Space::Local => (cost(each) / sectors_at_once).max(each.requests as f64),
                    Space::Shared if holds_shared => cost(each),
                    Space::Shared | Space::Constant => 0.0,
                };
                // `wgmma` reads its operands with no access of its own.
                let tensor_cycles = |line: &Line| line.pipe_cycles.get(&Pipe::Tensor).copied().unwrap_or(0);
                let all = self.totals.get(Metric::L1DataWavefronts).unwrap_or_default() * self.totals.launches as f64;
                let unexplained = all - self.totals.accesses().map(|(_, each)| wavefronts(each)).sum::<f64>();
                let multiplies = self.totals.lines.iter().any(|line| tensor_cycles(line) > 0);
                let operands = if multiplies { share(unexplained, all).max(0.0) } else { 0.0 };
                self.issuing(unit, load * operands, tensor_cycles);
                self.accesses(None, load * (1.0 - operands), unit, 1.0, wavefronts);
            }
            Cause::TextureFiltering => self.accesses(None, load, unit, 0.0, outer_cost),
            Cause::Pipe(pipe) => self.issuing(unit, load, |line| line.pipe_cycles.get(&pipe).copied().unwrap_or(0)),
            Cause::InstructionIssue => self.issuing(unit, load, |line| line.instructions),
            _ => self.add(unit, None, load),
        }
    }

    fn issuing(&mut self, unit: Cause, load: f64, work: impl Fn(&Line) -> u64) {
        let all = self.totals.over_lines(&work);
        for (at, line) in self.totals.lines.iter().enumerate() {
            self.issued(unit, at, load * share(work(line) as f64, all));
        }
    }
}

/// `load` is `None` for a pipe that is not there. A vector ALU's load includes that of the arithmetic pipes.
pub fn busiest_pipe(load: impl Fn(Pipe) -> Option<f64>) -> Option<Load> {
    let among = |pipes: &[Pipe]| pipes.iter().filter_map(|&pipe| Some((Cause::Pipe(pipe), load(pipe)?))).reduce(busier);
    let (pipe, highest) = among(&Pipe::ALL)?;
    if highest == 0.0 || load(Pipe::Vector) != Some(highest) {
        return Some((pipe, highest));
    }
    let slow = among(&[Pipe::Fp64, Pipe::Special, Pipe::IntegerMultiply, Pipe::Tensor]);
    let slow = slow.filter(|slow| slow.1 >= MOST_OF_THE_ALU * highest);
    Some((slow.map_or(Cause::Pipe(Pipe::Vector), |(pipe, _)| pipe), highest))
}

/// The first wins a tie.
pub fn busier(first: Load, second: Load) -> Load {
    if second.1 > first.1 { second } else { first }
}

fn busiest(first: Load, others: impl IntoIterator<Item = Option<Load>>) -> Load {
    others.into_iter().flatten().fold(first, busier)
}

/// The serial steps of atomics in L2, which updates a sector's words together and one word's lanes in turn.
fn atomic_turns(accesses: &Accesses) -> f64 {
    let is_in_l2 = (accesses.space, accesses.action) == (Space::Global, Action::Atomic);
    if is_in_l2 { (accesses.transactions + accesses.collisions) as f64 } else { 0.0 }
}
