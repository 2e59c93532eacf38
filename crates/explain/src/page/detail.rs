//! A launch's lines and timelines.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::value::RawValue;
use serde_json::{Value, json};
use softwarp_arch::Gpu;
use softwarp_report::picture::{Instruction, Picture, WarpTrack};
use softwarp_report::{Launch, Line};

use crate::numbers::{counted, whole};
use crate::terminal::waits;
use crate::{Nouns, Sources, Totals};

const MOST_INSTRUCTIONS: usize = 2_500;
/// Source lines around those that have instructions.
const CONTEXT: u32 = 4;
const LINE_CHARACTERS: usize = 200;

/// `None` if not even its lines fit in `room` bytes.
pub fn of(
    row: usize,
    launch: &Launch,
    picture: Picture,
    (gpu, sources): (&Gpu, &mut Sources),
    room: usize,
) -> Option<Box<RawValue>> {
    let (shape, nouns) = (Totals::of(launch)?.shape, Nouns::of(gpu));
    let mut kept: Vec<_> = picture.instructions.iter().enumerate().collect();
    kept.sort_by_key(|(_, instruction)| Reverse(instruction.issued + instruction.stalls.values().sum::<u64>()));
    kept.truncate(MOST_INSTRUCTIONS);
    kept.sort_by_key(|(id, _)| *id);
    let mut wanted: BTreeMap<&str, BTreeSet<u32>> = BTreeMap::new();
    for at in kept.iter().filter_map(|(_, instruction)| instruction.location.as_ref()) {
        wanted
            .entry(&at.file)
            .or_default()
            .extend(at.line.saturating_sub(CONTEXT)..=at.line.saturating_add(CONTEXT / 2));
    }
    let file = |(path, numbers): (&&str, &BTreeSet<u32>)| {
        let lines = numbers.iter().filter_map(|number| Some((number, cut(sources.line(path, *number)?))));
        json!({ "path": path, "lines": Vec::from_iter(lines) })
    };
    let files: Vec<_> = wanted.iter().map(file).collect();
    let missing = files
        .iter()
        .filter(|file| file["lines"] == json!([]))
        .filter_map(|file| file["path"].as_str())
        .collect::<Vec<_>>();
    let flag = if shape.is_amd_code() { "-gline-tables-only" } else { "-lineinfo" };
    let about_source = [
        wanted.is_empty().then(|| format!("Build with {flag} to see the source.")),
        (!missing.is_empty())
            .then(|| format!("Only instructions are shown for {}, which cannot be read.", missing.join(", "))),
        (kept.len() < picture.instructions.len()).then(|| {
            format!(
                "The {} that cost least are left out.",
                counted((picture.instructions.len() - kept.len()) as u64, "instruction")
            )
        }),
    ];
    let mut detail = json!({
        "launch": row,
        "cycles": launch.profile.as_ref()?.cycles,
        "lanes": shape.lanes(gpu),
        "is_machine_code": shape.is_amd_code(),
        "instructions": Vec::from_iter(kept.iter().map(|(id, own)| instruction(*id, own, &wanted, nouns))),
        "files": files,
        "blocks": picture.blocks,
        "warps": Vec::from_iter(picture.warps.iter().map(track)),
        "omitted": {},
    });
    let Nouns { sm, block, .. } = nouns;
    let omitted = [
        ("source", about_source.into_iter().flatten().reduce(|text, more| text + " " + &more)),
        (
            "blocks",
            ((picture.blocks.len() as u64) < shape.blocks()).then(|| {
                let (shown, all) = (whole(picture.blocks.len() as f64), counted(shape.blocks(), block));
                format!(
                    "These are {shown} of the {all}, from the first {}. The others are left out.",
                    counted(picture.sms.into(), sm)
                )
            }),
        ),
        (
            "warps",
            picture.warps_are_cut.then(|| "This is the start of the launch. Its later cycles are left out.".to_owned()),
        ),
    ];
    omitted
        .into_iter()
        .filter_map(|(part, text)| Some((part, text?)))
        .for_each(|(part, text)| detail["omitted"][part] = text.into());
    for part in ["warps", "blocks"] {
        if super::encoded(&detail).get().len() > room {
            (detail[part], detail["omitted"][part]) =
                (json!([]), "This is left out, to keep the page small. Profile the kernel alone with --kernel.".into());
        }
    }
    Some(super::encoded(&detail)).filter(|text| text.get().len() <= room)
}

fn cut(text: &str) -> String {
    text.chars().take(LINE_CHARACTERS).collect()
}

fn instruction(id: usize, own: &Instruction, files: &BTreeMap<&str, BTreeSet<u32>>, nouns: Nouns) -> Value {
    let line = Line {
        stalls: own.stalls.clone(),
        accesses: own.accesses.clone(),
        pipe_cycles: own.pipe_cycles.clone(),
        ..Line::default()
    };
    let at = own.location.as_ref().map(|at| (files.keys().position(|path| **path == at.file), at.line));
    let mut value = json!({
        "id": id, "text": cut(&own.text), "line": own.line, "at": at, "issued": own.issued, "lanes": own.lanes, "stalls": waits([&line], nouns),
    });
    if !own.accesses.is_empty() {
        value["accesses"] = json!(own.accesses);
    }
    if !own.addresses.is_empty() {
        (value["addresses"], value["transactions"]) = (json!(own.addresses), own.transactions.into());
    }
    value
}

fn track(WarpTrack { block, warp, sub_core, slot, phases }: &WarpTrack) -> Value {
    let start = phases.first().map_or(0, |phase| phase.start);
    let (mut masks, mut numbers, mut end) = (Vec::new(), Vec::new(), start);
    for phase in phases {
        let mask = masks
            .iter()
            .position(|known| *known == phase.lanes)
            .unwrap_or_else(|| (masks.len(), masks.push(phase.lanes)).0);
        let (state, from) = (phase.stall.map_or(0, |stall| 1 + stall as u64), phase.start.max(end));
        numbers.extend([from - end, phase.end.saturating_sub(from), state, phase.instruction.into(), mask as u64]);
        end = phase.end.max(from);
    }
    let masks = Vec::from_iter(masks.into_iter().map(|lanes| format!("{lanes:x}")));
    json!({ "block": block, "warp": warp, "sub_core": sub_core, "slot": slot, "start": start, "masks": masks, "phases": numbers })
}
