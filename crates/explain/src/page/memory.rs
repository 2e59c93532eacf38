//! The levels of memory, with what reaches each.

use serde_json::{Value, json};
use softwarp_arch::Gpu;
use softwarp_report::{Action, Space, metrics};

use super::summary::rounded;
use crate::numbers::{bandwidth, bytes, counted, percent, share};
use crate::{Nouns, Totals, capitalized};

fn level(totals: &Totals, name: &str, traffic: &[String], facts: &[String], busy: Option<&str>) -> Value {
    json!({ "name": capitalized(name), "traffic": traffic, "facts": facts, "busy": busy.map(|metric| rounded(totals.share(metric))) })
}

fn requests(totals: &Totals, spaces: &[Space]) -> u64 {
    totals
        .accesses()
        .filter(|(_, accesses)| spaces.contains(&accesses.space))
        .map(|(_, accesses)| accesses.requests)
        .sum()
}

fn both_ways(totals: &Totals, read: &str, written: &str) -> [String; 2] {
    [format!("{} read", bytes(totals.get(read))), format!("{} written", bytes(totals.get(written)))]
}

pub fn levels(totals: &Totals, gpu: &Gpu) -> Vec<Value> {
    let moved = |sectors: &str| bytes(totals.get(sectors) * f64::from(gpu.l1.sector_bytes));
    let cache = |name, traffic: &[String], sectors: &str, hits: &str, busy| {
        let fact = if totals.get(sectors) > 0.0 {
            format!("{} hit", percent(totals.share(hits)))
        } else {
            "not used".to_owned()
        };
        level(totals, name, traffic, &[fact], busy)
    };
    let first = [counted(requests(totals, &[Space::Global, Space::Local]), "request"), moved(metrics::L1_SECTORS)];
    let to_array = [counted(totals.get(metrics::ARRAY_CACHE_REQUESTS) as u64, "read")];
    let rate = [bandwidth(share(totals.dram_bytes(), totals.mean_ns()))];
    let levels = [
        Some(cache(Nouns::of(gpu).l1, &first, metrics::L1_SECTORS, metrics::L1_HIT_RATE, Some(metrics::L1_SHARE))),
        gpu.array_cache
            .as_ref()
            .map(|_| cache("L1", &to_array, metrics::ARRAY_CACHE_REQUESTS, metrics::ARRAY_CACHE_HIT_RATE, None)),
        gpu.historical.is_none().then(|| {
            cache(
                "L2",
                &[moved(metrics::L2_SECTORS)],
                metrics::L2_SECTORS,
                metrics::L2_HIT_RATE,
                Some(metrics::L2_SHARE),
            )
        }),
        gpu.infinity_cache.as_ref().map(|_| {
            let (sectors, hits) = (metrics::INFINITY_CACHE_SECTORS, metrics::INFINITY_CACHE_HIT_RATE);
            cache("Infinity Cache", &[moved(sectors) + " read"], sectors, hits, Some(metrics::INFINITY_CACHE_SHARE))
        }),
        Some(level(
            totals,
            "DRAM",
            &both_ways(totals, metrics::DRAM_READ_BYTES, metrics::DRAM_WRITE_BYTES),
            &rate,
            Some(metrics::DRAM_SHARE),
        )),
    ];
    levels.into_iter().flatten().collect()
}

/// Those that the launch used.
pub fn sides(totals: &Totals, gpu: &Gpu) -> Vec<Value> {
    let sum = |metric: fn(Action) -> String| {
        [Action::Load, Action::Store, Action::Atomic].map(|action| totals.get(&metric(action))).iter().sum::<f64>()
            as u64
    };
    let (shared, constant) = (requests(totals, &[Space::Shared]), requests(totals, &[Space::Constant]));
    let passes =
        [counted(sum(metrics::shared_wavefronts), "pass"), counted(sum(metrics::bank_conflicts), "bank conflict")];
    let host =
        [metrics::LINK_READ_BYTES, metrics::LINK_WRITE_BYTES, metrics::MIGRATED_BYTES].map(|metric| totals.get(metric));
    let sides = [
        (shared > 0).then(|| {
            level(
                totals,
                Nouns::of(gpu).shared,
                &[counted(shared, "request")],
                &passes,
                gpu.amd.as_ref().map(|_| metrics::LDS_SHARE),
            )
        }),
        (constant > 0).then(|| {
            level(
                totals,
                "constant cache",
                &[counted(constant, "request")],
                &[counted(totals.get(metrics::CONSTANT_MISSES) as u64, "miss")],
                None,
            )
        }),
        (host != [0.0; 3]).then(|| {
            let traffic = both_ways(totals, metrics::LINK_READ_BYTES, metrics::LINK_WRITE_BYTES);
            level(totals, "host memory", &traffic, &[format!("{} migrated", bytes(host[2]))], None)
        }),
    ];
    sides.into_iter().flatten().collect()
}
