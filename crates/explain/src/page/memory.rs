//! The page's memory diagram: each level, and the traffic that reaches it.

use serde::Serialize;
use softwarp_arch::Gpu;
use softwarp_report::{Action, Metric, Space};

use super::rounded;
use crate::numbers::{bytes, counted, or_missing};
use crate::{Nouns, Totals, capitalized};

#[derive(Serialize)]
pub struct MemoryLevel {
    name: String,
    /// Labels the arrow that leads to it.
    traffic: Vec<String>,
    facts: Vec<String>,
    /// Its throughput, as a share of the peak.
    busy: Option<f64>,
}

impl MemoryLevel {
    fn new(name: &str, traffic: Vec<String>, facts: Vec<String>, busy: Option<f64>) -> Self {
        Self { name: capitalized(name), traffic, facts, busy: busy.map(rounded) }
    }
}

/// From the nearest cache to DRAM.
pub fn levels(totals: &Totals, gpu: &Gpu) -> Vec<MemoryLevel> {
    let moved = |sectors| or_missing(totals.get(sectors), |count| bytes(count * f64::from(gpu.l1.sector_bytes)));
    let cache = |name, traffic, lookups, hit_rate, throughput: Option<Metric>| {
        let is_unused = totals.get(lookups) == Some(0.0);
        let fact = if is_unused { "no lookups".to_owned() } else { format!("{} hit", totals.show(hit_rate)) };
        MemoryLevel::new(name, traffic, vec![fact], throughput.and_then(|metric| totals.share(metric)))
    };
    let traffic = vec![counted(requests(totals, &[Space::Global, Space::Local]), "request"), moved(Metric::L1Sectors)];
    let mut levels =
        vec![cache(Nouns::of(gpu).l1, traffic, Metric::L1Sectors, Metric::L1HitRate, Some(Metric::CacheThroughput))];
    if gpu.array_cache.is_some() {
        let traffic = vec![count(totals.get(Metric::ArrayCacheRequests), "read")];
        levels.push(cache("L1", traffic, Metric::ArrayCacheRequests, Metric::ArrayCacheHitRate, None));
    }
    if gpu.design().memory.has_data_cache {
        let traffic = vec![moved(Metric::L2Sectors)];
        levels.push(cache("L2", traffic, Metric::L2Sectors, Metric::L2HitRate, Some(Metric::L2Throughput)));
    }
    if gpu.infinity_cache.is_some() {
        let (sectors, hit_rate) = (Metric::InfinityCacheSectors, Metric::InfinityCacheHitRate);
        let traffic = vec![moved(sectors) + " read"];
        levels.push(cache("Infinity Cache", traffic, sectors, hit_rate, Some(Metric::InfinityCacheThroughput)));
    }
    let traffic = both_ways(totals, Metric::DramReadBytes, Metric::DramWriteBytes);
    levels.push(MemoryLevel::new("DRAM", traffic, vec![totals.dram_bandwidth()], totals.share(Metric::DramThroughput)));
    levels
}

/// Shared memory, the constant cache and host memory, where the launch used them.
pub fn sides(totals: &Totals, gpu: &Gpu) -> Vec<MemoryLevel> {
    let mut sides = Vec::new();
    if let shared @ 1.. = requests(totals, &[Space::Shared]) {
        let wavefronts = totals.sum(Action::ALL.map(Metric::SharedWavefronts));
        let facts = vec![count(wavefronts, Nouns::of(gpu).wavefront), count(totals.bank_conflicts(), "bank conflict")];
        let busy = totals.share(Metric::LdsThroughput).or(totals.share(Metric::SharedThroughput));
        sides.push(MemoryLevel::new(Nouns::of(gpu).shared, vec![counted(shared, "request")], facts, busy));
    }
    if let constant @ 1.. = requests(totals, &[Space::Constant]) {
        let name = if Nouns::of(gpu).is_amd { "scalar cache" } else { "constant cache" };
        let facts = vec![count(totals.get(Metric::ConstantMisses), "miss")];
        sides.push(MemoryLevel::new(name, vec![counted(constant, "request")], facts, None));
    }
    let host_traffic = [Metric::LinkReadBytes, Metric::LinkWriteBytes, Metric::MigratedBytes];
    if host_traffic.into_iter().any(|metric| totals.is_positive(metric)) {
        let traffic = both_ways(totals, Metric::LinkReadBytes, Metric::LinkWriteBytes);
        let facts = vec![format!("{} migrated", totals.show(Metric::MigratedBytes))];
        sides.push(MemoryLevel::new("host memory", traffic, facts, None));
    }
    sides
}

fn requests(totals: &Totals, spaces: &[Space]) -> u64 {
    totals.accesses().filter(|(_, each)| spaces.contains(&each.space)).map(|(_, each)| each.requests).sum()
}

fn count(value: Option<f64>, noun: &str) -> String {
    or_missing(value, |value| counted(value as u64, noun))
}

fn both_ways(totals: &Totals, read: Metric, written: Metric) -> Vec<String> {
    vec![format!("{} read", totals.show(read)), format!("{} written", totals.show(written))]
}
