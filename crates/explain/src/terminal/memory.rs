//! The rows about a kernel's accesses, and the levels that they pass.

use softwarp_arch::Gpu;
use softwarp_report::{Action, Space, metrics};

use crate::numbers::{bandwidth, bytes, counted, percent, ratio, share};
use crate::{Nouns, Totals};

const ACTIONS: [(Action, &str); 3] = [(Action::Load, "load"), (Action::Store, "store"), (Action::Atomic, "atomic")];

pub fn levels(totals: &Totals, gpu: &Gpu) -> String {
    let nouns = Nouns::of(gpu);
    let nearest = match (&gpu.amd, &gpu.historical) {
        (None, None) => "L1 and shared",
        (None, _) => "shared and texture",
        // The metric is that of the busier of the two.
        _ if totals.get(metrics::LDS_SHARE) >= totals.get(metrics::L1_SHARE).max(f64::MIN_POSITIVE) => "LDS",
        _ => nouns.l1,
    };
    let levels = [
        (nearest, metrics::L1_SHARE, true),
        ("LDS", metrics::LDS_SHARE, nearest != "LDS" && totals.get(metrics::LDS_SHARE) > 0.0),
        ("L2", metrics::L2_SHARE, gpu.historical.is_none()),
        ("Infinity Cache", metrics::INFINITY_CACHE_SHARE, gpu.infinity_cache.is_some()),
        ("DRAM", metrics::DRAM_SHARE, true),
    ];
    let shown = levels.iter().filter(|(.., is_shown)| *is_shown);
    let shares: Vec<_> = shown.map(|(name, metric, _)| format!("{name} {}", percent(totals.share(metric)))).collect();
    format!("of peak: {} ({})", shares.join(", "), bandwidth(share(totals.dram_bytes(), totals.mean_ns())))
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
    let conflicts: f64 = ACTIONS.iter().map(|&(action, _)| totals.get(&metrics::bank_conflicts(action))).sum();
    match conflicts.ceil() as u64 {
        _ if passes.is_empty() => passes,
        0 => format!("no bank conflicts; {passes}"),
        count => format!("{}; {passes}", counted(count, "bank conflict")),
    }
}

pub fn caches(totals: &Totals, gpu: &Gpu) -> String {
    let levels = [
        (Nouns::of(gpu).l1, metrics::L1_SECTORS, metrics::L1_HIT_RATE),
        ("L1", metrics::ARRAY_CACHE_REQUESTS, metrics::ARRAY_CACHE_HIT_RATE),
        ("L2", metrics::L2_SECTORS, metrics::L2_HIT_RATE),
        ("Infinity Cache", metrics::INFINITY_CACHE_SECTORS, metrics::INFINITY_CACHE_HIT_RATE),
    ];
    let used = |metric: &str| totals.get(metric) > 0.0;
    // On a historical GPU most accesses pass the caches by, so a level with no hits says nothing.
    let shown = levels.iter().filter(|level| used(if gpu.historical.is_some() { level.2 } else { level.1 }));
    let rates = shown.enumerate().map(|(place, (level, _, rate))| {
        let what = if place == 0 || gpu.array_cache.is_none() { " hit rate" } else { "" };
        format!("{level}{what} {}", percent(totals.share(rate)))
    });
    let flows = [
        (metrics::DRAM_READ_BYTES, "read from DRAM"),
        (metrics::DRAM_WRITE_BYTES, "written to DRAM"),
        (metrics::LINK_READ_BYTES, "read from the host"),
        (metrics::LINK_WRITE_BYTES, "written to the host"),
        (metrics::MIGRATED_BYTES, "migrated"),
    ];
    let flows =
        flows.iter().filter(|flow| used(flow.0)).map(|(name, what)| format!("{} {what}", bytes(totals.get(name))));
    let loads = used(&metrics::sectors(Space::Global, Action::Load));
    let was_warm = loads && !used(metrics::DRAM_READ_BYTES) && !used(metrics::LINK_READ_BYTES);
    let hint = match (was_warm, &gpu.infinity_cache) {
        (false, _) => "",
        (true, None) => "; L2 was warm (see --flush-caches)",
        (true, Some(_)) => "; all warm (see --flush-caches)",
    };
    rates.chain(flows).collect::<Vec<_>>().join(", ") + hint
}
