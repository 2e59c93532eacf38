//! The rows about a kernel's memory accesses and the memory hierarchy.

use softwarp_arch::{Gpu, MemoryDesign};
use softwarp_report::{Action, Metric, Space};

use crate::numbers::{MISSING, counted, ratio};
use crate::{Nouns, Totals};

const ACTIONS: [(Action, &str); 3] = [(Action::Load, "load"), (Action::Store, "store"), (Action::Atomic, "atomic")];

pub fn levels(totals: &Totals, gpu: &Gpu) -> String {
    let (nouns, uses_lds) = (Nouns::of(gpu), totals.is_positive(Metric::LdsThroughput));
    let MemoryDesign { has_lds, has_data_cache, .. } = gpu.design().memory;
    let nearest = match (has_lds, has_data_cache) {
        (false, true) => "L1 and shared",
        (false, false) => "shared and texture",
        // On AMD's GPUs, L1's throughput is the higher of the vector cache's and LDS's.
        _ if uses_lds && totals.get(Metric::LdsThroughput) >= totals.get(Metric::L1Throughput) => "LDS",
        _ => nouns.l1,
    };
    let levels = [
        (nearest, Metric::L1Throughput, true),
        ("LDS", Metric::LdsThroughput, nearest != "LDS" && uses_lds),
        ("L2", Metric::L2Throughput, has_data_cache),
        ("Infinity Cache", Metric::InfinityCacheThroughput, gpu.infinity_cache.is_some()),
        ("DRAM", Metric::DramThroughput, true),
    ];
    let shown = levels.iter().filter(|(.., is_shown)| *is_shown);
    let shares: Vec<_> = shown.map(|(name, metric, _)| format!("{name} {}", totals.show(*metric))).collect();
    format!("of peak: {} ({})", shares.join(", "), totals.dram_bandwidth())
}

/// In global or local memory.
pub fn sectors(totals: &Totals, gpu: &Gpu, space: Space) -> String {
    let Nouns { sector, is_amd, .. } = Nouns::of(gpu);
    let size = if is_amd { format!("{}-byte ", gpu.l1.sector_bytes) } else { String::new() };
    transactions(totals, space, &format!("{size}{sector}s"))
}

/// As "sectors per request: load 32 (ideal 4), store 4".
fn transactions(totals: &Totals, space: Space, unit: &str) -> String {
    let used = ACTIONS.iter().filter_map(|&(action, name)| Some((totals.transactions(space, action)?, name)));
    let parts = used.map(|((actual, ideal), name)| match (ratio(actual), ratio(ideal)) {
        (actual, ideal) if actual == ideal => format!("{name} {actual}"),
        (actual, ideal) => format!("{name} {actual} (ideal {ideal})"),
    });
    let parts = parts.collect::<Vec<_>>().join(", ");
    if parts.is_empty() { parts } else { format!("{unit} per request: {parts}") }
}

pub fn shared(totals: &Totals) -> String {
    let passes = transactions(totals, Space::Shared, "passes");
    match totals.bank_conflicts().map(|count| count.ceil() as u64) {
        _ if passes.is_empty() => passes,
        None => format!("{MISSING} bank conflicts; {passes}"),
        Some(0) => format!("no bank conflicts; {passes}"),
        Some(count) => format!("{}; {passes}", counted(count, "bank conflict")),
    }
}

pub fn caches(totals: &Totals, gpu: &Gpu) -> String {
    let levels = [
        (Nouns::of(gpu).l1, Metric::L1Sectors, Metric::L1HitRate),
        ("L1", Metric::ArrayCacheRequests, Metric::ArrayCacheHitRate),
        ("L2", Metric::L2Sectors, Metric::L2HitRate),
        ("Infinity Cache", Metric::InfinityCacheSectors, Metric::InfinityCacheHitRate),
    ];
    let used = |metric| totals.is_positive(metric);
    // Where there are only texture caches, most accesses bypass them, so a level with no hits is left out.
    let shown = levels.iter().filter(|level| used(if gpu.design().memory.has_data_cache { level.1 } else { level.2 }));
    let rates = shown.enumerate().map(|(index, (level, _, rate))| {
        let what = if index == 0 || gpu.array_cache.is_none() { " hit rate" } else { "" };
        format!("{level}{what} {}", totals.show(*rate))
    });
    let flows = [
        (Metric::DramReadBytes, "read from DRAM"),
        (Metric::DramWriteBytes, "written to DRAM"),
        (Metric::LinkReadBytes, "read from the host"),
        (Metric::LinkWriteBytes, "written to the host"),
        (Metric::MigratedBytes, "migrated"),
    ];
    let flows =
        flows.iter().filter(|flow| used(flow.0)).map(|(metric, what)| format!("{} {what}", totals.show(*metric)));
    let loads = used(Metric::GlobalSectors(Action::Load));
    let was_warm = loads && totals.sum([Metric::DramReadBytes, Metric::LinkReadBytes]) == Some(0.0);
    let hint = match (was_warm, &gpu.infinity_cache) {
        (false, _) => "",
        (true, None) => "; L2 was warm (see --flush-caches)",
        (true, Some(_)) => "; all warm (see --flush-caches)",
    };
    rates.chain(flows).collect::<Vec<_>>().join(", ") + hint
}
