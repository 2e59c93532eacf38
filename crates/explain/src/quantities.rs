//! Everything that `--metrics` can name: a profile's own metrics, and those of Nsight Compute that follow from them.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use regex_lite::Regex;
use softwarp_arch::{Gpu, Resource};
use softwarp_report::metrics::Unit;
use softwarp_report::{Action, Metric, Pipe, Stall};

use crate::numbers::share;
use crate::{Totals, name_list};

type Formula = Arc<dyn Fn(&Totals, &Gpu) -> Option<f64> + Send + Sync>;

pub struct Quantity {
    pub name: String,
    /// As Nsight Compute writes it, unscaled.
    pub unit: String,
    formula: Formula,
}

static ALL: LazyLock<Table> = LazyLock::new(|| {
    let mut table = Table::default();
    table.add_stored();
    table.add_time();
    table.add_launch();
    table.add_instructions();
    table.add_memory();
    table
});

impl Quantity {
    pub fn all() -> impl Iterator<Item = &'static Self> {
        ALL.0.values()
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        ALL.0.get(name)
    }

    /// Each request is a name, a name without its last part, or `regex:` and a pattern for whole names.
    pub fn find_each(requests: &[String]) -> Result<Vec<&'static Self>, String> {
        let (mut found, mut unknown) = (Vec::<&Self>::new(), Vec::new());
        for request in requests.iter().map(|request| request.trim()).filter(|request| !request.is_empty()) {
            let pattern = match request.strip_prefix("regex:") {
                _ if Self::named(request).is_some() => regex_lite::escape(request),
                Some(pattern) => pattern.to_owned(),
                None => regex_lite::escape(request) + r"\.(sum|avg|max|pct|ratio)",
            };
            let pattern = Regex::new(&format!("^(?:{pattern})$")).map_err(|error| format!("{request}: {error}"))?;
            let mut matching = Self::all().filter(|each| pattern.is_match(&each.name)).peekable();
            unknown.extend(matching.peek().is_none().then(|| with_nearest(request)));
            let new = Vec::from_iter(matching.filter(|each| found.iter().all(|known| known.name != each.name)));
            found.extend(new);
        }
        match (unknown.is_empty(), found.is_empty()) {
            (true, false) => Ok(found),
            (true, true) => Err("--metrics names no metric".to_owned()),
            (false, _) => Err(format!(
                "softwarp does not have these metrics (`softwarp run ncu --query-metrics` lists those that it has):{}",
                name_list(unknown.into_iter())
            )),
        }
    }

    /// `None` if it does not apply to the launch.
    pub fn of(&self, totals: &Totals, gpu: &Gpu) -> Option<f64> {
        (self.formula)(totals, gpu)
    }
}

fn with_nearest(request: &str) -> String {
    let distance = |each: &&Quantity| strsim::levenshtein(request, &each.name);
    match Quantity::all().filter(|_| request.len() < 200).min_by_key(distance).filter(|each| distance(each) <= 4) {
        Some(nearest) => format!("{request} (did you mean {}?)", nearest.name),
        None => request.to_owned(),
    }
}

fn unit_of(metric: Metric) -> &'static str {
    match (metric, metric.definition().unit) {
        (Metric::Registers, _) => "register/thread",
        (Metric::StaticShared | Metric::DynamicShared, _) => "byte/block",
        (Metric::Stall(_), _) => "inst",
        (_, Unit::Count) if metric.name().contains("_sectors") => "sector",
        (_, Unit::Count) if metric.name().contains("inst_executed") => "inst",
        (_, Unit::Count | Unit::Ratio) => "",
        (_, Unit::Cycles) => "cycle",
        (_, Unit::Nanoseconds) => "ns",
        (_, Unit::Bytes) => "byte",
        (_, Unit::Percent) => "%",
    }
}

/// How many there are of the unit that a name starts with, if it is a part of an SM.
fn instances(name: &str) -> Option<fn(&Gpu) -> f64> {
    match name.split("__").next()? {
        "sm" | "l1tex" => Some(|gpu| gpu.sm.count.into()),
        "smsp" => Some(|gpu| (gpu.sm.count * gpu.sm.sub_cores).into()),
        _ => None,
    }
}

/// The cycles from one issue of a warp to its next.
fn warp_cycles(totals: &Totals) -> Option<f64> {
    Some(1.0 + totals.sum(Stall::ALL.map(Metric::Stall))?)
}

fn active_warps(totals: &Totals, gpu: &Gpu) -> Option<f64> {
    Some(totals.share(Metric::AchievedOccupancy)? * f64::from(gpu.sm.max_warps))
}

fn in_sectors(bytes: Option<f64>, gpu: &Gpu) -> Option<f64> {
    Some(bytes? / f64::from(gpu.l1.sector_bytes))
}

fn in_bytes(sectors: Option<f64>, gpu: &Gpu) -> Option<f64> {
    Some(sectors? * f64::from(gpu.l1.sector_bytes))
}

#[derive(Default)]
struct Table(BTreeMap<String, Quantity>);

impl Table {
    fn add(&mut self, name: &str, unit: &str, formula: impl Fn(&Totals, &Gpu) -> Option<f64> + Send + Sync + 'static) {
        let quantity = Quantity { name: name.to_owned(), unit: unit.to_owned(), formula: Arc::new(formula) };
        self.0.entry(name.to_owned()).or_insert(quantity);
    }

    /// With its roll-ups and rates.
    fn counter(
        &mut self,
        base: &str,
        unit: &str,
        sum: impl Fn(&Totals, &Gpu) -> Option<f64> + Copy + Send + Sync + 'static,
    ) {
        let one: fn(&Gpu) -> f64 = |_| 1.0;
        for (rollup, count) in [("sum", one)].into_iter().chain(instances(base).map(|count| ("avg", count))) {
            let value = move |totals: &Totals, gpu: &Gpu| Some(sum(totals, gpu)? / count(gpu));
            let per = |whole: Metric, scale: f64| {
                move |totals: &Totals, gpu: &Gpu| Some(scale * share(value(totals, gpu)?, totals.get(whole)?))
            };
            let (name, per_cycle) = (format!("{base}.{rollup}"), format!("{unit}/cycle"));
            self.add(&name, unit, value);
            self.add(&format!("{name}.per_second"), &format!("{unit}/s"), per(Metric::Duration, 1e9));
            self.add(&format!("{name}.per_cycle_elapsed"), &per_cycle, per(Metric::Cycles, 1.0));
            if instances(base).is_some() {
                self.add(&format!("{name}.per_cycle_active"), &per_cycle, per(Metric::ActiveCycles, 1.0));
            }
        }
    }

    /// For one that both an SM and each of its sub-cores have.
    fn sm_counter(&mut self, name: &str, unit: &str, metric: Metric) {
        for base in ["sm", "smsp"].map(|part| format!("{part}__{name}")) {
            self.counter(&base, unit, move |totals, _| totals.get(metric));
        }
    }

    /// A share of the peak, over the whole launch and, for a part of an SM, over the cycles in which that had work.
    fn utilisation(&mut self, base: &str, metric: Metric) {
        self.add(&format!("{base}.avg.pct_of_peak_sustained_elapsed"), "%", move |totals, _| totals.get(metric));
        if instances(base).is_some() {
            self.add(&format!("{base}.avg.pct_of_peak_sustained_active"), "%", move |totals, _| {
                Some((totals.get(metric)? * totals.ratio(Metric::Cycles, Metric::ActiveCycles)?).min(100.0))
            });
        }
    }

    fn add_stored(&mut self) {
        let absent = [Metric::LocalRequests(Action::Atomic), Metric::LocalSectors(Action::Atomic)];
        for metric in Metric::all().filter(|metric| !absent.contains(metric)) {
            let (name, unit) = (metric.name(), unit_of(metric));
            self.add(name, unit, move |totals, _| totals.get(metric));
            match (metric, name.split_once('.')) {
                _ if name.starts_with("softwarp__") => {}
                // Nsight Compute has these under other names.
                (Metric::DivergentBranches, _) => {
                    self.sm_counter("sass_branch_targets_threads_divergent", "branches", metric)
                }
                (Metric::PipeUtilisation(Pipe::Fp16 | Pipe::Special | Pipe::LoadStore), _) | (Metric::Duration, _) => {}
                (Metric::FloatInstructions(_) | Metric::Instructions | Metric::TensorInstructions, Some((base, _))) => {
                    self.sm_counter(base.split_once("__").map_or(base, |(_, name)| name), unit, metric);
                }
                (_, Some((base, "sum"))) => self.counter(base, unit, move |totals, _| totals.get(metric)),
                (_, Some((base, "avg.pct_of_peak_sustained_elapsed"))) => self.utilisation(base, metric),
                (_, Some((base, "pct"))) => {
                    self.add(&format!("{base}.ratio"), "", move |totals, _| totals.share(metric))
                }
                _ => {}
            }
        }
    }

    fn add_time(&mut self) {
        for rollup in ["avg", "min", "max"] {
            self.add(&format!("gpu__time_duration.{rollup}"), "ns", |totals, _| totals.get(Metric::Duration));
            for part in ["gpc", "sm", "smsp"] {
                let name = format!("{part}__cycles_elapsed.{rollup}");
                self.add(&name, "cycle", |totals, _| totals.get(Metric::Cycles));
                self.add(&(name + ".per_second"), "hz", |_, gpu| Some(1e6 * f64::from(gpu.sm.clock_mhz)));
            }
        }
        for (name, metric) in
            [("sm__cycles_elapsed.sum", Metric::Cycles), ("sm__cycles_active.sum", Metric::ActiveCycles)]
        {
            self.add(name, "cycle", move |totals, gpu| Some((totals.get(metric)? * f64::from(gpu.sm.count)).round()));
        }
        for part in ["sm", "smsp"] {
            self.add(&format!("{part}__cycles_active.avg"), "cycle", |totals, _| totals.get(Metric::ActiveCycles));
            self.add(&format!("{part}__cycles_active.avg.pct_of_peak_sustained_elapsed"), "%", |totals, _| {
                Some(100.0 * totals.ratio(Metric::ActiveCycles, Metric::Cycles)?)
            });
        }
        self.add("dram__cycles_elapsed.avg.per_second", "hz", |_, gpu| Some(1e6 * f64::from(gpu.memory.clock_mhz)));
    }

    fn add_launch(&mut self) {
        self.add("launch__grid_size", "", |totals, _| Some(totals.shape.blocks() as f64));
        self.add("launch__block_size", "", |totals, _| Some(totals.shape.threads().into()));
        self.add("launch__thread_count", "thread", |Totals { shape, .. }, _| {
            Some(shape.blocks() as f64 * f64::from(shape.threads()))
        });
        for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
            self.add(&format!("launch__grid_dim_{name}"), "", move |totals, _| Some(totals.shape.grid[axis].into()));
            self.add(&format!("launch__block_dim_{name}"), "", move |totals, _| Some(totals.shape.block[axis].into()));
        }
        self.add("launch__sm_count", "SM", |_, gpu| Some(gpu.sm.count.into()));
        self.add("device__attribute_multiprocessor_count", "", |_, gpu| Some(gpu.sm.count.into()));
        self.add("launch__shared_mem_per_block_driver", "byte/block", |_, gpu| {
            Some(gpu.block.reserved_shared_bytes.into())
        });
        self.add("launch__shared_mem_per_block", "byte/block", |totals, gpu| {
            Some((totals.shape.shared_bytes? + gpu.block.reserved_shared_bytes).into())
        });
        let resources = [Resource::Blocks, Resource::Registers, Resource::Shared, Resource::Warps, Resource::Barriers];
        for (resource, name) in resources.into_iter().zip(["blocks", "registers", "shared_mem", "warps", "barriers"]) {
            self.add(&format!("launch__occupancy_limit_{name}"), "block", move |totals, gpu| {
                let (_, limit) =
                    gpu.block_limits(totals.shape.demand(gpu)?).into_iter().find(|own| own.0 == resource)?;
                Some(limit.unwrap_or(gpu.sm.max_blocks).into())
            });
        }
        self.add("sm__maximum_warps_avg_per_active_cycle", "warp", |totals, gpu| {
            Some((totals.share(Metric::TheoreticalOccupancy)? * f64::from(gpu.sm.max_warps)).round())
        });
        self.add("sm__warps_active.avg.per_cycle_active", "warp", active_warps);
        self.add("smsp__warps_active.avg.per_cycle_active", "warp", |totals, gpu| {
            Some(active_warps(totals, gpu)? / f64::from(gpu.sm.sub_cores))
        });
    }

    fn add_instructions(&mut self) {
        // The model replays no instruction, so each is issued once.
        self.sm_counter("inst_issued", "inst", Metric::Instructions);
        self.utilisation("sm__inst_issued", Metric::IssueUtilisation);
        self.utilisation("sm__issue_active", Metric::IssueUtilisation);
        self.add("smsp__issue_active.avg.per_cycle_active", "", |totals, gpu| {
            Some(totals.ratio(Metric::Instructions, Metric::ActiveCycles)? / f64::from(gpu.sm.count * gpu.sm.sub_cores))
        });
        self.add("smsp__warps_eligible.avg.per_cycle_active", "warp", |totals, gpu| {
            let eligible = share(1.0 + totals.get(Metric::Stall(Stall::NotSelected))?, warp_cycles(totals)?);
            Some(eligible * active_warps(totals, gpu)? / f64::from(gpu.sm.sub_cores))
        });
        for pipe in [Pipe::Fp32, Pipe::Fp16, Pipe::Integer, Pipe::Fp64, Pipe::Special, Pipe::LoadStore] {
            self.utilisation(&format!("sm__inst_executed_pipe_{}", pipe.name()), Metric::PipeUtilisation(pipe));
        }
        for name in ["average_warp_latency_per_inst_issued", "average_warps_active_per_inst_executed"] {
            self.add(&format!("smsp__{name}.ratio"), "cycle", |totals, _| warp_cycles(totals));
        }
        for reason in Stall::ALL {
            self.add(
                &format!("smsp__warp_issue_stalled_{}_per_warp_active.pct", reason.name()),
                "%",
                move |totals, _| Some(100.0 * share(totals.get(Metric::Stall(reason))?, warp_cycles(totals)?)),
            );
        }
        for metric in [Metric::ActiveLanes, Metric::EnabledLanes] {
            self.add(&metric.name().replace(".ratio", ".pct"), "%", move |totals, gpu| {
                Some(100.0 * totals.get(metric)? / f64::from(totals.shape.lanes(gpu)))
            });
        }
        self.add("smsp__sass_average_branch_targets_threads_uniform.pct", "%", |totals, _| {
            let branches = totals.get(Metric::Branches)?;
            Some(100.0 * share(branches - totals.get(Metric::DivergentBranches)?, branches))
        });
    }

    fn add_memory(&mut self) {
        for (action, op) in [(Action::Load, "ld"), (Action::Store, "st")] {
            let (requests, sectors) = (Metric::GlobalRequests(action), Metric::GlobalSectors(action));
            let global = format!("mem_global_op_{op}");
            self.counter(&format!("l1tex__t_bytes_pipe_lsu_{global}"), "byte", move |totals, gpu| {
                in_bytes(totals.get(sectors), gpu)
            });
            self.add(
                &format!("l1tex__average_t_sectors_per_request_pipe_lsu_{global}.ratio"),
                "sector",
                move |totals, _| totals.ratio(sectors, requests),
            );
            let used = if action == Action::Load { Metric::UsedLoadBytes } else { Metric::UsedStoreBytes };
            let name = format!("smsp__sass_average_data_bytes_per_sector_{global}");
            self.add(&format!("{name}.ratio"), "byte/sector", move |totals, _| totals.ratio(used, sectors));
            self.add(&format!("{name}.pct"), "%", move |totals, gpu| {
                Some(100.0 * in_sectors(totals.ratio(used, sectors), gpu)?)
            });
            let spaces = [
                ("global", requests),
                ("local", Metric::LocalRequests(action)),
                ("shared", Metric::SharedRequests(action)),
            ];
            for (space, metric) in spaces {
                self.counter(&format!("smsp__inst_executed_op_{space}_{op}"), "inst", move |totals, _| {
                    totals.get(metric)
                });
                self.sm_counter(&format!("sass_inst_executed_op_{space}_{op}"), "inst", metric);
            }
        }
        self.counter("smsp__inst_executed_op_global_red", "inst", |totals, _| totals.get(Metric::ReductionRequests));
        self.counter("l1tex__data_bank_conflicts_pipe_lsu_mem_shared", "", |totals, _| totals.bank_conflicts());
        self.counter("l1tex__data_pipe_lsu_wavefronts_mem_shared", "", |totals, _| {
            totals.sum(Action::ALL.map(Metric::SharedWavefronts))
        });
        self.counter("l1tex__t_bytes", "byte", |totals, gpu| in_bytes(totals.get(Metric::L1Sectors), gpu));
        self.counter("lts__t_bytes", "byte", |totals, gpu| in_bytes(totals.get(Metric::L2Sectors), gpu));
        for (part, sectors, rate) in
            [("l1tex", Metric::L1Sectors, Metric::L1HitRate), ("lts", Metric::L2Sectors, Metric::L2HitRate)]
        {
            let hits = move |totals: &Totals| Some((totals.get(sectors)? * totals.share(rate)?).round());
            self.counter(&format!("{part}__t_sectors_lookup_hit"), "sector", move |totals, _| hits(totals));
            self.counter(&format!("{part}__t_sectors_lookup_miss"), "sector", move |totals, _| {
                Some(totals.get(sectors)? - hits(totals)?)
            });
        }
        self.counter("dram__bytes", "byte", |totals, _| totals.dram_bytes());
        self.counter("dram__sectors", "sector", |totals, gpu| in_sectors(totals.dram_bytes(), gpu));
        for (way, metric) in [("read", Metric::DramReadBytes), ("write", Metric::DramWriteBytes)] {
            self.counter(&format!("dram__sectors_{way}"), "sector", move |totals, gpu| {
                in_sectors(totals.get(metric), gpu)
            });
        }
        self.utilisation("gpu__dram_throughput", Metric::DramThroughput);
    }
}

#[test]
fn a_request_is_a_name_a_base_or_a_pattern() {
    let found = |requests: &[&str]| {
        let requests = Vec::from_iter(requests.iter().map(|&each| each.to_owned()));
        Quantity::find_each(&requests).map(|all| Vec::from_iter(all.iter().map(|each| each.name.as_str())).join(" "))
    };
    assert_eq!(found(&[" dram__bytes.sum", "dram__bytes", ""]).unwrap(), "dram__bytes.sum");
    assert_eq!(found(&["sm__inst_executed"]).unwrap(), "sm__inst_executed.avg sm__inst_executed.sum");
    assert_eq!(found(&["regex:launch__grid_dim_[xy]"]).unwrap(), "launch__grid_dim_x launch__grid_dim_y");
    assert!(found(&["dram__byte.sum", "x"]).unwrap_err().ends_with("(did you mean dram__bytes.sum?)\n  x"));
}
