//! Nsight Compute's sections and sets, with those of their rows that softwarp has.

use std::collections::BTreeSet;

use regex_lite::{Regex, escape};
use serde::{Deserialize, Serialize};
use softwarp_explain::Quantity;
use softwarp_report::Metric;

use super::NAME;
use super::options::Collection;
use crate::error::{Error, Result, USAGE};
use crate::stand_ins::arguments::unsupported;

pub struct Section {
    pub identifier: &'static str,
    pub title: &'static str,
    /// Each label with its metric. A section that is only a chart has none.
    pub rows: &'static [(&'static str, &'static str)],
    sets: &'static str,
}

const fn section(
    (identifier, title, sets): (&'static str, &'static str, &'static str),
    rows: &'static [(&'static str, &'static str)],
) -> Section {
    Section { identifier, title, rows, sets }
}

pub const SETS: [&str; 4] = ["basic", "detailed", "full", "roofline"];

#[rustfmt::skip]
pub static SECTIONS: [Section; 13] = [
    section(("SpeedOfLight", "GPU Speed Of Light Throughput", "basic detailed full roofline"), &[
        ("DRAM Frequency", "dram__cycles_elapsed.avg.per_second"),
        ("SM Frequency", "gpc__cycles_elapsed.avg.per_second"),
        ("Elapsed Cycles", "gpc__cycles_elapsed.max"),
        ("Memory Throughput", "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed"),
        ("DRAM Throughput", "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed"),
        ("Duration", "gpu__time_duration.sum"),
        ("L1/TEX Cache Throughput", "l1tex__throughput.avg.pct_of_peak_sustained_active"),
        ("L2 Cache Throughput", "lts__throughput.avg.pct_of_peak_sustained_elapsed"),
        ("SM Active Cycles", "sm__cycles_active.avg"),
        ("Compute (SM) Throughput", "sm__throughput.avg.pct_of_peak_sustained_elapsed"),
    ]),
    section(("SpeedOfLight_RooflineChart", "GPU Speed Of Light Roofline Chart", "detailed full roofline"), &[]),
    section(("ComputeWorkloadAnalysis", "Compute Workload Analysis", "detailed full"), &[
        ("Executed Ipc Active", "sm__inst_executed.avg.per_cycle_active"),
        ("Executed Ipc Elapsed", "sm__inst_executed.avg.per_cycle_elapsed"),
        ("Issue Slots Busy", "sm__inst_issued.avg.pct_of_peak_sustained_elapsed"),
        ("Issued Ipc Active", "sm__inst_issued.avg.per_cycle_active"),
    ]),
    section(("MemoryWorkloadAnalysis", "Memory Workload Analysis", "detailed full"), &[
        ("Memory Throughput", "dram__bytes.sum.per_second"),
        ("L1/TEX Hit Rate", "l1tex__t_sector_hit_rate.pct"),
        ("L2 Hit Rate", "lts__t_sector_hit_rate.pct"),
    ]),
    section(("MemoryWorkloadAnalysis_Chart", "Memory Workload Analysis Chart", "detailed full"), &[]),
    section(("MemoryWorkloadAnalysis_Tables", "Memory Workload Analysis Tables", "full"), &[]),
    section(("SchedulerStats", "Scheduler Statistics", "full"), &[
        ("One or More Eligible", "smsp__issue_active.avg.pct_of_peak_sustained_active"),
        ("Issued Warp Per Scheduler", "smsp__issue_active.avg.per_cycle_active"),
        ("Active Warps Per Scheduler", "smsp__warps_active.avg.per_cycle_active"),
        ("Eligible Warps Per Scheduler", "smsp__warps_eligible.avg.per_cycle_active"),
    ]),
    section(("WarpStateStats", "Warp State Statistics", "full"), &[
        ("Warp Cycles Per Issued Instruction", "smsp__average_warp_latency_per_inst_issued.ratio"),
        ("Warp Cycles Per Executed Instruction", "smsp__average_warps_active_per_inst_executed.ratio"),
        ("Avg. Active Threads Per Warp", "smsp__thread_inst_executed_per_inst_executed.ratio"),
        ("Avg. Not Predicated Off Threads Per Warp", "smsp__thread_inst_executed_pred_on_per_inst_executed.ratio"),
    ]),
    section(("InstructionStats", "Instruction Statistics", "full"), &[
        ("Avg. Executed Instructions Per Scheduler", "smsp__inst_executed.avg"),
        ("Executed Instructions", "smsp__inst_executed.sum"),
        ("Avg. Issued Instructions Per Scheduler", "smsp__inst_issued.avg"),
        ("Issued Instructions", "smsp__inst_issued.sum"),
    ]),
    section(("LaunchStats", "Launch Statistics", "basic detailed full"), &[
        ("Block Size", "launch__block_size"),
        ("Grid Size", "launch__grid_size"),
        ("Registers Per Thread", "launch__registers_per_thread"),
        ("Shared Memory Configuration Size", "launch__shared_mem_config_size"),
        ("Driver Shared Memory Per Block", "launch__shared_mem_per_block_driver"),
        ("Dynamic Shared Memory Per Block", "launch__shared_mem_per_block_dynamic"),
        ("Static Shared Memory Per Block", "launch__shared_mem_per_block_static"),
        ("# SMs", "launch__sm_count"),
        ("Threads", "launch__thread_count"),
        ("Waves Per SM", "launch__waves_per_multiprocessor"),
    ]),
    section(("Occupancy", "Occupancy", "basic detailed full"), &[
        ("Block Limit SM", "launch__occupancy_limit_blocks"),
        ("Block Limit Registers", "launch__occupancy_limit_registers"),
        ("Block Limit Shared Mem", "launch__occupancy_limit_shared_mem"),
        ("Block Limit Warps", "launch__occupancy_limit_warps"),
        ("Theoretical Active Warps per SM", "sm__maximum_warps_avg_per_active_cycle"),
        ("Theoretical Occupancy", "sm__maximum_warps_per_active_cycle_pct"),
        ("Achieved Occupancy", "sm__warps_active.avg.pct_of_peak_sustained_active"),
        ("Achieved Active Warps Per SM", "sm__warps_active.avg.per_cycle_active"),
    ]),
    section(("WorkloadDistribution", "GPU and Memory Workload Distribution", "basic detailed full roofline"), &[
        ("Average SM Active Cycles", "sm__cycles_active.avg"),
        ("Total SM Elapsed Cycles", "sm__cycles_elapsed.sum"),
    ]),
    section(("SourceCounters", "Source Counters", "detailed full"), &[
        ("Branch Instructions", "smsp__inst_executed_op_branch.sum"),
        ("Branch Efficiency", "smsp__sass_average_branch_targets_threads_uniform.pct"),
        ("Avg. Divergent Branches", "smsp__sass_branch_targets_threads_divergent.avg"),
    ]),
];

impl Section {
    pub fn is_in(&self, set: &str) -> bool {
        self.sets.split(' ').any(|own| own == set)
    }
}

/// What is collected of each launch, or printed of it.
#[derive(Serialize, Deserialize)]
pub struct Choice {
    pub sections: BTreeSet<String>,
    pub metrics: BTreeSet<String>,
}

impl Choice {
    pub fn basic() -> Self {
        let basic = SECTIONS.iter().filter(|section| section.is_in("basic"));
        Self { sections: basic.map(|section| section.identifier.to_owned()).collect(), metrics: BTreeSet::new() }
    }

    /// `None` if the options name nothing.
    pub fn of(Collection { metrics, set, section, .. }: &Collection) -> Result<Option<Self>> {
        let mut sections = BTreeSet::new();
        let mut add = |request: String, is_meant: &dyn Fn(&Section) -> bool| {
            sections.extend(SECTIONS.iter().filter(|each| is_meant(each)).map(|each| each.identifier.to_owned()));
            if SECTIONS.iter().any(is_meant) { Ok(()) } else { Err(unsupported(NAME, &request)) }
        };
        for name in set {
            add(format!("--set {name}"), &|section| section.is_in(if name == "default" { "basic" } else { name }))?;
        }
        for name in section {
            let pattern = name.strip_prefix("regex:").map_or_else(|| format!("^{}$", escape(name)), str::to_owned);
            let pattern =
                Regex::new(&pattern).map_err(|error| Error::new(USAGE, format!("--section {name}: {error}")))?;
            add(format!("--section {name}"), &|section| pattern.is_match(section.identifier))?;
        }
        let found = if metrics.is_empty() { Ok(Vec::new()) } else { Quantity::find_each(metrics) };
        let metrics =
            BTreeSet::from_iter(found.map_err(|why| Error::new(USAGE, why))?.iter().map(|each| each.name.clone()));
        Ok((!sections.is_empty() || !metrics.is_empty()).then_some(Self { sections, metrics }))
    }

    pub fn sections(&self) -> impl Iterator<Item = &'static Section> {
        SECTIONS.iter().filter(|section| self.sections.contains(section.identifier))
    }

    /// The names on the raw page. Charts have their data there: all of a profile's own metrics.
    pub fn all_metrics(&self) -> BTreeSet<&str> {
        let has_chart = self.sections().any(|section| section.rows.is_empty());
        let own = Metric::all().map(Metric::name).filter(|name| has_chart && !name.starts_with("softwarp__"));
        let in_rows = self.sections().flat_map(|section| section.rows).map(|(_, metric)| *metric);
        self.metrics.iter().map(String::as_str).chain(own.chain(in_rows).map(|name| -> &str { name })).collect()
    }
}

#[test]
fn every_row_is_a_metric() {
    for (label, metric) in SECTIONS.iter().flat_map(|section| section.rows) {
        assert!(Quantity::named(metric).is_some(), "{label}");
    }
}
