//! For each cause: what was measured, in a sentence or two, and what to try.

mod accesses;
mod instructions;
mod launch;
mod memory;
mod shaders;

use std::path::Path;

use softwarp_arch::{Feature, Gpu};
use softwarp_report::{Line, Metric, Stall};

use super::blame::fixed_ns;
use super::{Cause, Evidence};
use crate::numbers::{MISSING, percent, share};
use crate::totals::stall_cycles;
use crate::{Nouns, Totals};

const NOTABLE_GAP: f64 = 0.08;

/// What was measured, and the advice.
type Words = (String, String);

/// A kernel whose bottleneck is being described.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub totals: &'a Totals,
    pub evidence: &'a Evidence,
    pub gpu: &'a Gpu,
    pub nouns: Nouns,
    /// The line that is most to blame.
    pub line: Option<&'a Line>,
}

impl Case<'_> {
    pub fn words(self, cause: Cause) -> Words {
        let words = match cause {
            Cause::LaunchOverhead => self.launch_overhead(),
            Cause::TooFewBlocks => self.too_few_blocks(),
            Cause::TailWave => self.tail_wave(),
            Cause::UnevenBlocks => self.uneven_blocks(),
            Cause::ShortBlocks => self.short_blocks(),
            Cause::LowOccupancy => self.low_occupancy(),
            Cause::PartialWarps => self.partial_warps(),
            Cause::HelperLanes => self.helper_lanes(),
            Cause::PrimitiveSetup => self.primitive_setup(),
            Cause::Rasteriser => self.rasteriser(),
            Cause::Blending => self.blending(),
            Cause::TextureFiltering => self.texture_filtering(),
            Cause::Divergence => self.divergence(),
            Cause::IntegerDivision => self.integer_division(),
            Cause::Uncoalesced => self.uncoalesced(),
            Cause::BankConflicts => self.bank_conflicts(),
            Cause::AtomicContention => self.atomic_contention(),
            Cause::LocalMemory => self.local_memory(),
            Cause::DivergentConstants => self.divergent_constants(),
            Cause::MappedMemory => self.mapped_memory(),
            Cause::PeerMemory => self.peer_memory(),
            Cause::PageMigration => self.page_migration(),
            Cause::DramBandwidth => self.dram_bandwidth(),
            Cause::InfinityCacheBandwidth => self.infinity_cache_bandwidth(),
            Cause::L2Bandwidth => self.l2_bandwidth(),
            Cause::L1Bandwidth => self.l1_bandwidth(),
            Cause::LdsBandwidth => self.lds_bandwidth(),
            Cause::MemoryLatency => self.memory_latency(),
            Cause::CopyLatency => self.copy_latency(),
            Cause::TensorLatency => self.tensor_latency(),
            Cause::SharedLatency => self.shared_latency(),
            Cause::ScalarLatency => self.scalar_latency(),
            Cause::ConstantMisses => self.constant_misses(),
            Cause::Pipe(pipe) => self.pipe(pipe),
            Cause::InstructionIssue => self.instruction_issue(),
            Cause::DependentChain => self.dependent_chain(),
            Cause::InstructionMisses => self.instruction_misses(),
            Cause::Branches => self.branches(),
            Cause::Barriers => self.barriers(),
            Cause::Fences => self.fences(),
            Cause::Sleeping => self.sleeping(),
            Cause::Services => self.services(),
        };
        let (mut text, advice) =
            self.totals.shape.stage.into_iter().fold(words, |words, stage| self.for_shader(stage, cause, words));
        if let Some(first) = text.get_mut(..1) {
            first.make_ascii_uppercase();
        }
        (text, advice)
    }

    /// Where the blame lies, as "line 42".
    fn place(self) -> String {
        let Some(line) = self.line else { return "the kernel".to_owned() };
        let call =
            line.callers.last().map(|call| format!(" (as called from {})", self.source_line(&call.file, call.line)));
        match &line.file {
            None if self.totals.shape.is_amd_code() => format!("the instruction at {:#x}", line.line),
            None if self.totals.shape.stage.is_some() => format!("SPIR-V instruction {}", line.line),
            None => format!("PTX line {}", line.line),
            Some(file) => self.source_line(file, line.line) + &call.unwrap_or_default(),
        }
    }

    fn source_line(self, file: &str, line: u32) -> String {
        let is_elsewhere = |other: &Line| other.file.as_ref().is_some_and(|other| other != file);
        match Path::new(file).file_name().filter(|_| self.totals.lines.iter().any(is_elsewhere)) {
            Some(name) => format!("line {line} of {}", crate::printable(&name.to_string_lossy())),
            None => format!("line {line}"),
        }
    }

    /// The blamed line's part of all stalls, as "61% of stall cycles".
    fn line_stalls(self) -> String {
        self.of_stalls(self.line.map_or(0.0, stall_cycles))
    }

    fn stalls_for(self, reasons: &[Stall]) -> String {
        self.of_stalls(reasons.iter().map(|&reason| self.totals.stalled(reason)).sum())
    }

    fn of_stalls(self, cycles: f64) -> String {
        format!("{} of stall cycles", percent(share(cycles, self.totals.stall_cycles())))
    }

    /// "Warps wait for X in 61% of stall cycles, mostly on line 42."
    fn waits(self, what: &str, reasons: &[Stall]) -> String {
        format!("{}s wait {what} in {}, mostly on {}.", self.nouns.warp, self.stalls_for(reasons), self.place())
    }

    /// "85% of the time", for a unit that all SMs share.
    fn load(self, metric: Metric) -> String {
        self.of_the_time(metric, self.under_way(), "excluding launch overhead")
    }

    fn load_in_an_sm(self, metric: Metric) -> String {
        let Nouns { article, short_sm, block, .. } = self.nouns;
        self.of_the_time(
            metric,
            self.evidence.active_share,
            &format!("while {article} {short_sm} has resident {block}s"),
        )
    }

    /// Also gives the utilisation within the `part` of the time in which the unit can work, if that is much higher.
    fn of_the_time(self, metric: Metric, part: f64, when: &str) -> String {
        let Some(load) = self.totals.share(metric) else { return format!("{MISSING} of the time") };
        let within = share(load, part).min(1.0);
        let aside = if within - load >= NOTABLE_GAP { format!(" ({} {when})", percent(within)) } else { String::new() };
        format!("{} of the time{aside}", percent(load))
    }

    /// The share of the duration that is not the launch's fixed cost.
    fn under_way(self) -> f64 {
        1.0 - share(fixed_ns(self.gpu), self.totals.mean_ns())
    }

    fn has_shuffles(self) -> bool {
        !self.gpu.design().emulated.contains(&Feature::Shuffles)
    }
}
