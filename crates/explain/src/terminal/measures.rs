//! A kernel's measures, a row for each topic.

use softwarp_arch::Gpu;
use softwarp_report::{Pipe, RegisterSource, Space, metrics};

use super::waits::waits;
use super::{Layout, memory};
use crate::numbers::{bytes, counted, duration, percent, ratio, share, whole};
use crate::{Nouns, Totals};

/// Of the stall reasons and of the pipes, those below this share are left out.
const LEAST_SHARE: f64 = 0.05;

pub struct Measure {
    pub label: &'static str,
    /// Of the peak, if it has one.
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
    let gauge = |label, metric, text| Measure { label, share: Some(totals.share(metric)), text };
    let plain = |label, text| Measure { label, share: None, text };
    let nouns = Nouns::of(gpu);
    let rows = [
        plain("Code", code(totals, gpu)),
        plain("Time", time(totals)),
        plain("Estimated", estimate(totals)),
        gauge("Compute", metrics::COMPUTE_SHARE, compute(totals, nouns)),
        gauge(
            "VLIW slots",
            metrics::SLOT_USE,
            gpu.vliw_slots().map(|slots| bundles(totals, slots)).unwrap_or_default(),
        ),
        gauge("Memory", metrics::MEMORY_SHARE, memory::levels(totals, gpu)),
        gauge("Occupancy", metrics::ACHIEVED_OCCUPANCY, occupancy(totals, gpu)),
        plain("Resources", resources(totals, gpu)),
        plain("Lanes", lanes(totals, gpu)),
        plain("Issued", amd_instructions(totals)),
        plain("Global", memory::sectors(totals, gpu, Space::Global)),
        plain(if nouns.is_amd { "Scratch" } else { "Local" }, memory::sectors(totals, gpu, Space::Local)),
        plain(if nouns.is_amd { "LDS" } else { "Shared" }, memory::shared(totals)),
        plain("Caches", memory::caches(totals, gpu)),
        plain("Stalled on", stalls(totals, nouns)),
    ];
    rows.into_iter().filter(|measure| !measure.text.is_empty()).collect()
}

/// Says so where a card would not run what was timed.
fn code(totals: &Totals, gpu: &Gpu) -> String {
    if gpu.amd.is_some() && !totals.shape.is_amd_code() {
        return "PTX, timed roughly on AMD's compute unit; a HIP build runs its real instructions".to_owned();
    }
    if gpu.historical.is_none() {
        return String::new();
    }
    let features: Vec<_> = totals.emulated.iter().map(|feature| feature.in_words()).collect();
    let emulated = if features.is_empty() { "nothing".to_owned() } else { features.join(", ") };
    format!("today's PTX on yesterday's compute unit; emulated: {emulated}")
}

fn estimate(totals: &Totals) -> String {
    let Some((estimate, blocks)) = totals.estimate else { return String::new() };
    let others = match estimate.skipped_blocks {
        0 if estimate.timed_blocks == blocks => ", in another order",
        0 => "; the others ran untimed",
        _ => "; the others never ran, so results are wrong",
    };
    let doubt = if estimate.steady { "" } else { ". Their pace varied, so the time is rough" };
    format!("from {} of {} blocks{others}{doubt}", whole(estimate.timed_blocks as f64), whole(blocks as f64))
}

fn time(totals: &Totals) -> String {
    let each = format!("{}, {} cycles", duration(totals.mean_ns()), whole(totals.get(metrics::CYCLES)));
    let [all, shortest, longest] =
        [totals.duration_ns, totals.shortest_ns, totals.longest_ns].map(|ns| duration(ns as f64));
    let launches = counted(totals.launches, "launch");
    match totals.launches {
        1 => each,
        _ if shortest == longest => format!("{each} each; {all} in {launches}"),
        _ => format!("{each} on average ({shortest} to {longest}); {all} in {launches}"),
    }
}

/// The greatest always, and up to `most` if they are worth a mention.
fn greatest(shares: impl Iterator<Item = (&'static str, f64)>, most: usize) -> String {
    let mut shares: Vec<_> = shares.filter(|(_, share)| *share > 0.0).collect();
    shares.sort_by(|a, b| b.1.total_cmp(&a.1));
    let shown = shares.iter().enumerate().take(most).filter(|(rank, (_, share))| *rank == 0 || *share >= LEAST_SHARE);
    shown.map(|(_, (name, share))| format!("{name} {}", percent(*share))).collect::<Vec<_>>().join(", ")
}

fn compute(totals: &Totals, nouns: Nouns) -> String {
    let pipes = Pipe::ALL.into_iter().map(|pipe| (nouns.pipe(pipe), totals.share(&metrics::pipe_share(pipe))));
    let issue = (!nouns.is_amd).then(|| ("issue slots", totals.share(metrics::ISSUE_SHARE)));
    let units = greatest(pipes.chain(issue), 3);
    if units.is_empty() { "of peak".to_owned() } else { format!("of peak: {units}") }
}

fn bundles(totals: &Totals, slots: u32) -> String {
    let operations = ratio(totals.share(metrics::SLOT_USE) * f64::from(slots));
    format!("in use: {operations} of {slots} in {}", counted(totals.get(metrics::BUNDLES).round() as u64, "bundle"))
}

fn occupancy(totals: &Totals, gpu: &Gpu) -> String {
    let (theory, limiters) = (totals.shape.theoretical_occupancy, gpu.terms().resources(&totals.shape.limited_by));
    let waves = ratio(theory * f64::from(gpu.sm.max_warps) / f64::from(gpu.sm.sub_cores));
    let aside = if gpu.amd.is_some() { format!(" ({waves} a SIMD)") } else { String::new() };
    format!("achieved; {} in theory{aside}, limited by {limiters}", percent(theory))
}

fn resources(totals: &Totals, gpu: &Gpu) -> String {
    let shape = &totals.shape;
    let Nouns { article, short_sm, block, registers, round, is_amd, .. } = Nouns::of(gpu);
    let aside = match shape.registers_from {
        RegisterSource::Cubin => " (from the cubin)",
        RegisterSource::CodeObject => &format!(", {} SGPRs", shape.scalar_registers),
        RegisterSource::Ptxas => " (from ptxas)",
        RegisterSource::Estimate => " (estimated)",
    };
    let waves = if shape.waves(gpu) < 0.01 { "<0.01".to_owned() } else { format!("{:.2}", shape.waves(gpu)) };
    let shared = format!("{} {}", bytes(shape.shared_bytes.into()), if is_amd { "LDS" } else { "shared" });
    let room = format!("{} {article} {short_sm}", counted(shape.blocks_per_sm(gpu), block));
    format!("{} {registers}{aside}, {shared}; room for {room}, {waves} {round}s", shape.registers)
}

fn lanes(totals: &Totals, gpu: &Gpu) -> String {
    let lanes = totals.shape.lanes(gpu);
    let instructions = totals.instructions(gpu);
    if totals.shape.is_amd_code() {
        return format!("{} of {lanes} active in the VALU; {instructions} in all", ratio(totals.active_lanes()));
    }
    let active = format!("{} of {lanes} active", ratio(totals.active_lanes()));
    let diverging = match share(totals.get(metrics::DIVERGENT_BRANCHES), totals.get(metrics::BRANCHES)) {
        0.0 => "no branch diverges".to_owned(),
        part => format!("{} of branches diverge", percent(part)),
    };
    format!("{active} in {instructions}; {diverging}")
}

/// By the unit that takes them.
fn amd_instructions(totals: &Totals) -> String {
    let kinds = [
        ("VALU", metrics::VALU_INSTRUCTIONS),
        ("SALU", metrics::SALU_INSTRUCTIONS),
        ("VMEM", metrics::VMEM_INSTRUCTIONS),
        ("SMEM", metrics::SMEM_INSTRUCTIONS),
        ("LDS", metrics::LDS_INSTRUCTIONS),
        ("branches", metrics::BRANCHES),
        ("s_waitcnt", metrics::WAIT_INSTRUCTIONS),
    ];
    let shares = kinds.map(|(name, metric)| (name, share(totals.get(metric), totals.get(metrics::INSTRUCTIONS))));
    if totals.shape.is_amd_code() { greatest(shares.into_iter(), kinds.len()) } else { String::new() }
}

fn stalls(totals: &Totals, nouns: Nouns) -> String {
    let all = totals.stall_cycles();
    let waits = waits(&totals.lines, nouns).into_iter().map(|(name, cycles)| (name, share(cycles as f64, all)));
    greatest(waits, 4)
}
