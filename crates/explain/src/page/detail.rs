//! A launch's lines and timelines.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use softwarp_arch::Gpu;
use softwarp_report::trace::{Instruction, LaunchTrace, Phase, WarpTrack};
use softwarp_report::{LaunchReport, Line, Space, Stall};

use crate::diagnosis::bottlenecks;
use crate::numbers::{counted, whole};
use crate::terminal::waits;
use crate::{LaunchShape, Nouns, Sources, Totals};

const MOST_INSTRUCTIONS: usize = 2_500;
/// How many source lines are shown before a line that has instructions. Half as many are shown after it.
const CONTEXT: u32 = 4;
const LINE_CHARACTERS: usize = 200;
const LATER_CYCLES_OMITTED: &str = "This is the start of the launch. Its later cycles are left out.";
const TIMELINE_OMITTED: &str = "This is left out, to keep the page small. Profile the kernel alone with --kernel.";

/// The numbers of the source lines that the page shows, by file.
type Excerpts<'a> = BTreeMap<&'a str, BTreeSet<u32>>;

/// Leaves timelines out until it fits in `room` bytes. `None` if not even its lines fit.
pub fn of(
    row: usize,
    launch: &LaunchReport,
    trace: &LaunchTrace,
    gpu: &Gpu,
    sources: &mut Sources,
    room: usize,
) -> Option<Box<RawValue>> {
    let profile = launch.profile.as_ref()?;
    let (shape, nouns) = (LaunchShape::of(launch, profile), Nouns::of(gpu));
    let kept = costliest(&trace.instructions);
    let mut excerpts = Excerpts::new();
    for at in kept.iter().filter_map(|(_, instruction)| instruction.location.as_ref()) {
        let around = at.line.saturating_sub(CONTEXT)..=at.line.saturating_add(CONTEXT / 2);
        excerpts.entry(&at.file).or_default().extend(around);
    }
    let files = Vec::from_iter(excerpts.iter().map(|(path, numbers)| SourceFile::read(path, numbers, sources)));
    let omitted = [
        ("source", omitted_source(&shape, &files, trace.instructions.len() - kept.len())),
        ("blocks", omitted_blocks(&shape, trace, nouns)),
        ("warps", trace.warps_are_cut.then(|| LATER_CYCLES_OMITTED.to_owned())),
    ];
    let causes = bottlenecks(&Totals::of(launch)?, gpu);
    let mut detail = json!({
        "launch": row,
        "cycles": profile.cycles,
        "lanes": shape.lanes(gpu),
        "is_machine_code": shape.is_amd_code(), "language": shape.language(),
        "instructions": Vec::from_iter(kept.iter().map(|(id, own)| instruction(*id, own, &excerpts, nouns))),
        "blamed": Vec::from_iter(causes.iter().map(|cause| cause.culprit(&trace.instructions))),
        "ops": trace.ops,
        "files": files,
        "blocks": trace.blocks,
        "warps": Vec::from_iter(trace.warps.iter().map(|warp| track(warp, trace, nouns))),
        "omitted": Value::from_iter(omitted.into_iter().filter_map(|(part, text)| Some((part, text?)))),
    });
    let mut timelines = ["warps", "blocks"].into_iter();
    loop {
        let text = super::encoded(&detail);
        if text.get().len() <= room {
            return Some(text);
        }
        let part = timelines.next()?;
        (detail[part], detail["omitted"][part]) = (json!([]), TIMELINE_OMITTED.into());
    }
}

/// In program order, each with its index.
fn costliest(instructions: &[Instruction]) -> Vec<(usize, &Instruction)> {
    let mut kept = Vec::from_iter(instructions.iter().enumerate());
    kept.sort_by_key(|(_, instruction)| Reverse(instruction.issued + instruction.stalls.values().sum::<u64>()));
    kept.truncate(MOST_INSTRUCTIONS);
    kept.sort_by_key(|(id, _)| *id);
    kept
}

#[derive(Serialize)]
struct SourceFile<'a> {
    path: &'a str,
    /// Empty if the file cannot be read.
    lines: Vec<(u32, String)>,
}

impl<'a> SourceFile<'a> {
    fn read(path: &'a str, numbers: &BTreeSet<u32>, sources: &mut Sources) -> Self {
        let lines = numbers.iter().filter_map(|&number| Some((number, cut(sources.line(path, number)?))));
        Self { path, lines: lines.collect() }
    }
}

fn omitted_source(shape: &LaunchShape, files: &[SourceFile], instructions: usize) -> Option<String> {
    let unreadable = Vec::from_iter(files.iter().filter(|file| file.lines.is_empty()).map(|file| file.path));
    let flag = if shape.is_amd_code() { "-gline-tables-only" } else { "-lineinfo" };
    let sentences = [
        files.is_empty().then(|| format!("Build with {flag} to see the source.")),
        (!unreadable.is_empty())
            .then(|| format!("Only instructions are shown for {}, which cannot be read.", unreadable.join(", "))),
        (instructions > 0)
            .then(|| format!("The {} that cost least are left out.", counted(instructions as u64, "instruction"))),
    ];
    sentences.into_iter().flatten().reduce(|text, more| text + " " + &more)
}

fn omitted_blocks(shape: &LaunchShape, trace: &LaunchTrace, Nouns { sm, block, .. }: Nouns) -> Option<String> {
    ((trace.blocks.len() as u64) < shape.blocks()).then(|| {
        let (shown, all) = (whole(trace.blocks.len() as f64), counted(shape.blocks(), block));
        let sms = counted(trace.sms.into(), sm);
        format!("These are {shown} of the {all}, from the first {sms}. The others are left out.")
    })
}

fn cut(text: &str) -> String {
    text.chars().take(LINE_CHARACTERS).collect()
}

fn instruction(id: usize, own: &Instruction, files: &Excerpts, nouns: Nouns) -> Value {
    let line = Line {
        stalls: own.stalls.clone(),
        accesses: own.accesses.clone(),
        pipe_cycles: own.pipe_cycles.clone(),
        ..Line::default()
    };
    let at = own.location.as_ref().map(|at| (files.keys().position(|path| **path == at.file), at.line));
    let mut value = json!({
        "id": id, "text": cut(&own.text), "line": own.line, "at": at, "issued": own.issued, "lanes": own.lanes,
        "stalls": waits([&line], nouns),
    });
    if own.accesses.iter().any(|each| each.through.is_none()) {
        value["accesses"] = json!(own.accesses);
    }
    if !own.addresses.is_empty() {
        (value["addresses"], value["transactions"]) = (json!(own.addresses), own.transactions.into());
    }
    value
}

/// 0 for an issue, and then the stalls in their order. After those comes AMD's wait for a scalar load, which the
/// hardware counts together with LDS.
fn state(phase: &Phase, trace: &LaunchTrace, nouns: Nouns) -> u64 {
    let instruction = || trace.instructions.get(trace.ops[phase.op as usize].0? as usize);
    let is_scalar_load = |own: &Instruction| own.accesses.iter().any(|each| each.space == Space::Constant);
    match phase.stall {
        None => 0,
        Some(Stall::ShortScoreboard) if nouns.is_amd && instruction().is_some_and(is_scalar_load) => {
            1 + Stall::ALL.len() as u64
        }
        Some(stall) => 1 + stall as u64,
    }
}

fn track(WarpTrack { block, warp, sub_core, slot, phases }: &WarpTrack, trace: &LaunchTrace, nouns: Nouns) -> Value {
    let start = phases.first().map_or(0, |phase| phase.start);
    let (mut masks, mut numbers, mut end) = (Vec::new(), Vec::new(), start);
    for phase in phases {
        let mask = masks
            .iter()
            .position(|known| *known == phase.lanes)
            .unwrap_or_else(|| (masks.len(), masks.push(phase.lanes)).0);
        let (state, from) = (state(phase, trace, nouns), phase.start.max(end));
        numbers.extend([from - end, phase.end.saturating_sub(from), state, phase.op.into(), mask as u64]);
        end = phase.end.max(from);
    }
    let masks = Vec::from_iter(masks.into_iter().map(|lanes| format!("{lanes:x}")));
    json!({ "block": block, "warp": warp, "sub_core": sub_core, "slot": slot, "start": start, "masks": masks, "phases": numbers })
}
