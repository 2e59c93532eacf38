//! A kernel's measures, a row for each topic.

use softwarp_arch::Gpu;
use softwarp_report::{Metric, Pipe, RegisterSource, Space};

use super::waits::waits;
use super::{Layout, graphics, memory};
use crate::arithmetic::Arithmetic;
use crate::numbers::{MISSING, bytes, counted, duration, flops, or_missing, percent, ratio, share, whole};
use crate::{Nouns, Residency, Totals};

/// Stall reasons and pipes below this share are left out.
const LEAST_SHARE: f64 = 0.05;

pub struct Measure {
    pub label: &'static str,
    /// The share of the peak, for a row with a bar.
    pub share: Option<f64>,
    pub text: String,
}

pub fn rows(layout: &mut Layout, totals: &Totals, gpu: &Gpu) {
    for Measure { label, share, text } in all(totals, gpu) {
        layout.row(
            label,
            &share.map(|share| format!("{} {:>4} {text}", layout.bar(share), percent(share))).unwrap_or(text),
        );
    }
}

pub fn all(totals: &Totals, gpu: &Gpu) -> Vec<Measure> {
    let gauge = |label, metric, text: String| match totals.share(metric) {
        None if !text.is_empty() => Measure { label, share: None, text: format!("{MISSING} {text}") },
        share => Measure { label, share, text },
    };
    let plain = |label, text| Measure { label, share: None, text };
    let nouns = Nouns::of(gpu);
    let rows = [
        plain("Code", code(totals, nouns)),
        plain("Time", time(totals)),
        plain("Estimated", estimate(totals)),
        plain("Sampled", samples(totals)),
        gauge("Compute", Metric::ComputeThroughput, compute(totals, nouns)),
        plain("Arithmetic", arithmetic(totals, gpu)),
        gauge("VLIW slots", Metric::SlotUtilisation, bundles(totals, gpu).unwrap_or_default()),
        gauge("Memory", Metric::MemoryThroughput, memory::levels(totals, gpu)),
        gauge("Textures", Metric::TextureThroughput, graphics::textures(totals).unwrap_or_default()),
        gauge("Setup", Metric::SetupThroughput, graphics::primitives(totals).unwrap_or_default()),
        plain("Fragments", graphics::fragments(totals).unwrap_or_default()),
        plain("Pixels", graphics::fixed_stages(totals).unwrap_or_default()),
        gauge("Occupancy", Metric::AchievedOccupancy, occupancy(totals, gpu)),
        plain("Resources", resources(totals, gpu)),
        plain("Lanes", lanes(totals, gpu)),
        plain("Issued", amd_instructions(totals)),
        plain("Global", memory::sectors(totals, gpu, Space::Global)),
        plain(if nouns.is_amd { "Scratch" } else { "Local" }, memory::sectors(totals, gpu, Space::Local)),
        plain(if nouns.is_amd { "LDS" } else { "Shared" }, memory::shared(totals, nouns)),
        plain("Bulk copies", memory::bulk_copies(totals, gpu)),
        plain("Caches", memory::caches(totals, gpu)),
        plain("Stalled on", stalls(totals, nouns)),
    ];
    rows.into_iter().filter(|measure| !measure.text.is_empty()).collect()
}

/// Warns if the real card would not run the code that was timed.
fn code(totals: &Totals, nouns: Nouns) -> String {
    if nouns.is_amd && totals.shape.stage.is_some() {
        return "SPIR-V, timed roughly on AMD's compute unit, whose real instructions would differ".to_owned();
    }
    if nouns.is_amd && !totals.shape.is_amd_code() {
        return "PTX, timed roughly on AMD's compute unit; a HIP build runs its real instructions".to_owned();
    }
    if !nouns.is_historical {
        return String::new();
    }
    let features: Vec<_> = totals.emulated.iter().map(|feature| feature.in_words()).collect();
    let emulated = if features.is_empty() { "nothing".to_owned() } else { features.join(", ") };
    format!("current {} on a historical GPU; emulated: {emulated}", totals.shape.language())
}

fn samples(Totals { launches, repeats, .. }: &Totals) -> String {
    if *repeats == 0 {
        return String::new();
    }
    let [timed, all] = [launches - repeats, *launches].map(|count| whole(count as f64));
    format!("{timed} of {all} launches were timed; the others repeat them, and ran untimed")
}

fn estimate(totals: &Totals) -> String {
    let Some((estimate, blocks)) = totals.estimate else { return String::new() };
    let others = match estimate.skipped_blocks {
        0 if estimate.timed_blocks == blocks => ", in another order",
        0 => "; the others ran untimed",
        _ => "; the others never ran, so results are wrong",
    };
    let doubt = if estimate.steady { "" } else { ". Their rate varied, so the time is rough" };
    format!("from {} of {} blocks{others}{doubt}", whole(estimate.timed_blocks as f64), whole(blocks as f64))
}

fn time(totals: &Totals) -> String {
    let each = format!("{}, {} cycles", duration(totals.mean_ns()), totals.show(Metric::Cycles));
    let [all, shortest, longest] =
        [totals.duration_ns, totals.shortest_ns, totals.longest_ns].map(|ns| duration(ns as f64));
    let launches = counted(totals.launches, "launch");
    match totals.launches {
        1 => each,
        _ if shortest == longest => format!("{each} each; {all} in {launches}"),
        _ => format!("{each} on average ({shortest} to {longest}); {all} in {launches}"),
    }
}

/// Lists the greatest share, and the others of at least `LEAST_SHARE`, up to `most` in all.
fn greatest(shares: impl Iterator<Item = (&'static str, Option<f64>)>, most: usize) -> String {
    let mut shares: Vec<_> =
        shares.filter_map(|(name, share)| Some((name, share.filter(|share| *share > 0.0)?))).collect();
    shares.sort_by(|a, b| b.1.total_cmp(&a.1));
    let shown = shares.iter().enumerate().take(most).filter(|(rank, (_, share))| *rank == 0 || *share >= LEAST_SHARE);
    shown.map(|(_, (name, share))| format!("{name} {}", percent(*share))).collect::<Vec<_>>().join(", ")
}

fn compute(totals: &Totals, nouns: Nouns) -> String {
    let pipes = Pipe::ALL.into_iter().map(|pipe| (nouns.pipe(pipe), totals.share(Metric::PipeUtilisation(pipe))));
    let issue = (!nouns.is_amd).then(|| ("issue slots", totals.share(Metric::IssueUtilisation)));
    let units = greatest(pipes.chain(issue), 3);
    if units.is_empty() { "of peak".to_owned() } else { format!("of peak: {units}") }
}

fn arithmetic(totals: &Totals, gpu: &Gpu) -> String {
    let rate =
        |work: Arithmetic| format!("{} {} ({} of peak)", work.name(), flops(work.rate), percent(work.share_of_peak()));
    Vec::from_iter(Arithmetic::of(totals, gpu).into_iter().flatten().map(rate)).join(", ")
}

fn bundles(totals: &Totals, gpu: &Gpu) -> Option<String> {
    let (slots, bundles) = (gpu.design().vliw_slots?, totals.get(Metric::Bundles)?);
    let operations = ratio(totals.share(Metric::SlotUtilisation)? * f64::from(slots));
    Some(format!("in use: {operations} of {slots} in {}", counted(bundles.round() as u64, "bundle")))
}

fn occupancy(totals: &Totals, gpu: &Gpu) -> String {
    let theory = or_missing(totals.shape.residency(gpu), |Residency { theoretical_occupancy: theory, .. }| {
        let waves = ratio(theory * f64::from(gpu.sm.max_warps) / f64::from(gpu.sm.sub_cores));
        let aside = if Nouns::of(gpu).is_amd { format!(" ({waves} per SIMD)") } else { String::new() };
        format!("{} theoretical{aside}", percent(theory))
    });
    format!("achieved; {theory}, limited by {}", gpu.design().terms.resources(&totals.shape.limited_by))
}

fn resources(totals: &Totals, gpu: &Gpu) -> String {
    let shape = &totals.shape;
    let Nouns { short_sm, block, registers, round, is_amd, .. } = Nouns::of(gpu);
    let count = |registers: Option<u32>| or_missing(registers, |count| count.to_string());
    let aside = match shape.registers_from {
        RegisterSource::Cubin => " (from the cubin)",
        RegisterSource::CodeObject => &format!(", {} SGPRs", count(shape.scalar_registers)),
        RegisterSource::Ptxas => " (from ptxas)",
        RegisterSource::Estimate => " (estimated)",
        RegisterSource::None => "",
    };
    let shared = or_missing(shape.shared_bytes.map(f64::from), bytes) + if is_amd { " LDS" } else { " shared" };
    let room = or_missing(shape.residency(gpu), |Residency { blocks_per_sm, waves, .. }| {
        let waves = if waves < 0.01 { "<0.01".to_owned() } else { format!("{waves:.2}") };
        format!("{} per {short_sm}, {waves} {round}s", counted(blocks_per_sm, block))
    });
    format!("{} {registers}{aside}, {shared}; room for {room}", count(shape.registers))
}

fn lanes(totals: &Totals, gpu: &Gpu) -> String {
    let lanes = totals.shape.lanes(gpu);
    let instructions = totals.instructions(gpu);
    let active = format!("{} of {lanes} active", or_missing(totals.active_lanes(), ratio));
    if totals.shape.is_amd_code() {
        return format!("{active} in the VALU; {instructions} in all");
    }
    let diverging = match totals.ratio(Metric::DivergentBranches, Metric::Branches) {
        Some(0.0) => "no branch diverges".to_owned(),
        part => format!("{} of branches diverge", or_missing(part, percent)),
    };
    let predicated_off = totals.over_lines(|line| line.predicated_off);
    let switched_off = match share(predicated_off, totals.over_lines(|line| line.thread_instructions)) {
        part @ LEAST_SHARE.. => format!(", but {} of those are predicated off", percent(part)),
        _ => String::new(),
    };
    format!("{active} in {instructions}{switched_off}; {diverging}")
}

/// The instruction mix, by the unit that executes them.
fn amd_instructions(totals: &Totals) -> String {
    let kinds = [
        ("VALU", Metric::ValuInstructions),
        ("SALU", Metric::SaluInstructions),
        ("VMEM", Metric::VmemInstructions),
        ("SMEM", Metric::SmemInstructions),
        ("LDS", Metric::LdsInstructions),
        ("branches", Metric::Branches),
        ("s_waitcnt", Metric::WaitInstructions),
    ];
    let shares = kinds.map(|(name, metric)| (name, totals.ratio(metric, Metric::Instructions)));
    if totals.shape.is_amd_code() { greatest(shares.into_iter(), kinds.len()) } else { String::new() }
}

fn stalls(totals: &Totals, nouns: Nouns) -> String {
    let all = totals.stall_cycles();
    let waits = waits(&totals.lines, nouns).into_iter().map(|(name, cycles)| (name, Some(share(cycles as f64, all))));
    greatest(waits, 4)
}
