//! The rows about a kernel's memory accesses and the memory hierarchy.

use softwarp_arch::{Gpu, MemoryDesign};
use softwarp_report::{Action, Metric, Space};

use crate::numbers::{MISSING, bytes, counted, ratio};
use crate::{Nouns, Totals};

const ACTIONS: [(Action, &str); 3] = [(Action::Load, "load"), (Action::Store, "store"), (Action::Atomic, "atomic")];

pub fn levels(totals: &Totals, gpu: &Gpu) -> String {
    let (nouns, uses_lds) = (Nouns::of(gpu), totals.is_positive(Metric::LdsThroughput));
    let MemoryDesign { has_lds, has_data_cache, .. } = gpu.design().memory;
    let nearest = match (has_lds, has_data_cache) {
        (false, true) => "L1 and shared",
        (false, false) => "shared and texture",
        _ => nouns.l1,
    };
    let levels = [
        (nearest, if has_lds { Metric::CacheThroughput } else { Metric::L1Throughput }, true),
        ("LDS", Metric::LdsThroughput, uses_lds),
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

pub fn shared(totals: &Totals, nouns: Nouns) -> String {
    let wavefronts = transactions(totals, Space::Shared, &format!("{}s", nouns.wavefront));
    match totals.bank_conflicts().map(|count| count.ceil() as u64) {
        _ if wavefronts.is_empty() => wavefronts,
        None => format!("{MISSING} bank conflicts; {wavefronts}"),
        Some(0) => format!("no bank conflicts; {wavefronts}"),
        Some(count) => format!("{}; {wavefronts}", counted(count, "bank conflict")),
    }
}

pub fn bulk_copies(totals: &Totals, gpu: &Gpu) -> String {
    let kinds = [(Action::Load, "loaded"), (Action::Store, "stored"), (Action::Atomic, "reduced")];
    let moved = kinds.map(|(action, verb)| (totals.bulk_sectors(action) * f64::from(gpu.l1.sector_bytes), verb));
    let parts = moved.iter().filter(|(count, _)| *count > 0.0).map(|(count, verb)| format!("{} {verb}", bytes(*count)));
    Vec::from_iter(parts).join(", ")
}

/// Whether what earlier work had left in L2 would have taken a noticeable time to come from DRAM.
fn was_warm(totals: &Totals, gpu: &Gpu) -> bool {
    const NOTICEABLE: f64 = 0.02;
    let bytes = totals.get(Metric::WarmL2Sectors).unwrap_or_default() * f64::from(gpu.l1.sector_bytes);
    let saved_ns = f64::from(gpu.dram.latency_ns) + 1000.0 * bytes / gpu.memory.megabytes_per_second() as f64;
    bytes > 0.0 && saved_ns >= NOTICEABLE * totals.mean_ns()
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
        (Metric::PeerReadBytes, "read from other GPUs"),
        (Metric::PeerWriteBytes, "written to other GPUs"),
        (Metric::MigratedBytes, "migrated"),
    ];
    let flows =
        flows.iter().filter(|flow| used(flow.0)).map(|(metric, what)| format!("{} {what}", totals.show(*metric)));
    let loads = used(Metric::GlobalSectors(Action::Load));
    let from_outside = totals.sum([Metric::DramReadBytes, Metric::LinkReadBytes, Metric::PeerReadBytes]);
    let hint = match (loads && from_outside == Some(0.0), was_warm(totals, gpu)) {
        (true, _) if gpu.infinity_cache.is_some() => "; all warm (see --flush-caches)",
        (_, false) => "",
        (_, true) if from_outside == Some(0.0) => "; L2 was warm (see --flush-caches)",
        (_, true) => "; L2 was warm in part (see --flush-caches)",
    };
    rates.chain(flows).collect::<Vec<_>>().join(", ") + hint
}
