//! The report as one page. `web/src` has its code, and `web/src/data.ts` describes what it is given.

mod detail;
mod memory;
mod roofline;
mod summary;

use std::cmp::Reverse;
use std::collections::HashMap;
use std::io::{self, Write};

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use softwarp_arch::Gpu;
use softwarp_report::Launch;

use crate::explain::diagnosis::bottlenecks;
use crate::explain::numbers::{counted, whole};
use crate::explain::{Nouns, Sources, Totals, short_name};
use crate::run::{Outcome, PictureAt, Stored};

/// With the page's own code, these keep it under 10 MB.
const MOST_LAUNCHES: usize = 30_000;
const MOST_KERNELS: usize = 1_000;
const SUMMARY_BYTES: usize = 2_000_000;
const DETAIL_BYTES: usize = 4_000_000;
const MOST_MESSAGES: usize = 20;
const NAME_COLUMNS: usize = 72;
const WHOLE_NAME_COLUMNS: usize = 400;

/// Values that are written once, however many launches have them.
#[derive(Default)]
struct Table {
    places: HashMap<String, usize>,
    values: Vec<Box<RawValue>>,
    bytes: usize,
}

impl Table {
    /// `None` if it is new, and the table already has `room` bytes.
    fn add(&mut self, value: &Value, room: usize) -> Option<usize> {
        let text = encoded(value);
        if let Some(place) = self.places.get(text.get()) {
            return Some(*place);
        }
        (self.bytes < room).then(|| {
            self.bytes += text.get().len();
            self.places.insert(text.get().to_owned(), self.values.len());
            self.values.push(text);
            self.values.len() - 1
        })
    }
}

/// With no `<`, which could end the element that holds it.
fn encoded(value: &impl Serialize) -> Box<RawValue> {
    let text = to_raw_value(value).expect("the page's data is plain").get().replace('<', "\\u003c");
    RawValue::from_string(text).expect("JSON has that character only in strings")
}

/// Its number, kernel, stream, start, time, bottleneck and summary.
type Row = (usize, usize, u64, u64, u64, Option<usize>, Option<usize>);

#[derive(Default, Serialize)]
struct Data {
    command: String,
    gpu: Value,
    messages: Vec<String>,
    omitted: Vec<String>,
    kernels: Vec<Value>,
    launches: Vec<Row>,
    labels: Vec<Box<RawValue>>,
    summaries: Vec<Box<RawValue>>,
    curves: Vec<Box<RawValue>>,
    details: Vec<Box<RawValue>>,
}

#[derive(Default)]
struct Summaries {
    labels: Table,
    summaries: Table,
    curves: Table,
}

impl Summaries {
    /// Gives the places of its bottleneck and its summary.
    fn add(&mut self, launch: &Launch, gpu: &Gpu, room: usize) -> (Option<usize>, Option<usize>) {
        let Some(totals) = Totals::of(launch) else { return (None, None) };
        let causes = bottlenecks(&totals, gpu);
        let label = self.labels.add(&json!(causes[0].cause.label(Nouns::of(gpu))), usize::MAX);
        let curves = self.curves.add(&summary::curves(&totals.shape, gpu), room / 4);
        (label, curves.and_then(|curves| self.summaries.add(&summary::of(&totals, &causes, gpu, curves), room)))
    }
}

/// A launch that has a whole picture.
struct Candidate {
    row: usize,
    connection: usize,
    launch: Launch,
    picture: PictureAt,
}

pub fn write(output: &mut dyn Write, outcome: &mut Outcome, command: &str, sources: &mut Sources) -> io::Result<()> {
    let data = encoded(&gather(outcome, command, sources)?);
    let (style, script) = (include_str!("../../../page/page.css"), include_str!("../../../page/page.js"));
    write!(
        output,
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; script-src 'unsafe-inline'; \
         style-src 'unsafe-inline'; img-src data:\">\n\
         <title>softwarp</title>\n<link rel=\"icon\" href=\"data:,\">\n<style>{style}</style>\n\
         <body>\n<noscript>This report needs JavaScript.</noscript>\n\
         <script type=\"application/json\" id=\"data\">{data}</script>\n<script>{script}</script>\n</body>\n</html>\n"
    )
}

fn describe(gpu: &Gpu) -> Value {
    let Nouns { sm, block, warp, shared, sector, .. } = Nouns::of(gpu);
    json!({
        "product": gpu.product, "validation": gpu.validation, "sms": gpu.sm.count, "banks": gpu.shared.banks,
        "sector_bytes": gpu.l1.sector_bytes, "line_bytes": gpu.l1.line_bytes,
        "nouns": { "sm": sm, "block": block, "warp": warp, "shared": shared, "sector": sector },
    })
}

fn gather(outcome: &mut Outcome, command: &str, sources: &mut Sources) -> io::Result<Data> {
    let Outcome { gpu, gpus, kernels, report, spool: Some(spool), .. } = outcome else {
        unreachable!("a page keeps its launches")
    };
    let messages = report
        .failures
        .iter()
        .map(|failure| &failure.message)
        .chain(report.findings.iter().map(|finding| &finding.message));
    let messages =
        messages.chain(&report.notes).take(MOST_MESSAGES).map(|text| text.chars().take(4000).collect()).collect();
    let mut data =
        Data { command: short_name(command, WHOLE_NAME_COLUMNS), gpu: describe(gpu), messages, ..Data::default() };
    let timed = kernels.timed();
    let places: HashMap<&str, usize> = timed.iter().take(MOST_KERNELS).map(|kernel| &*kernel.name).zip(0..).collect();
    data.kernels.extend(timed.iter().take(MOST_KERNELS).map(|kernel| {
        let [name, short_name] = [WHOLE_NAME_COLUMNS, NAME_COLUMNS].map(|columns| short_name(&kernel.name, columns));
        json!({ "name": name, "short_name": short_name, "launches": kernel.launches(), "duration_ns": kernel.duration_ns() })
    }));

    let (mut tables, mut candidates, mut unlisted) = (Summaries::default(), Vec::new(), 0);
    for (number, stored) in spool.stored().enumerate() {
        let Stored { connection, launch, picture } = stored?;
        let (Some(profile), picture) = (&launch.profile, picture.filter(|picture| picture.is_whole)) else { continue };
        let Some(&kernel) =
            places.get(&*launch.kernel).filter(|_| data.launches.len() < MOST_LAUNCHES || picture.is_some())
        else {
            unlisted += 1;
            continue;
        };
        let (label, summary) = tables.add(&launch, gpus.of(connection), SUMMARY_BYTES);
        data.launches.push((number, kernel, launch.stream, profile.start_ns, profile.duration_ns, label, summary));
        candidates.extend(picture.map(|picture| Candidate {
            row: data.launches.len() - 1,
            connection,
            launch,
            picture,
        }));
    }

    // Each kernel's best comes before any kernel's second: its costliest shape, and of that the later launch.
    let cost = |launch: &Launch| {
        let shapes = timed[places[&*launch.kernel]].shapes();
        shapes
            .iter()
            .position(|totals| (totals.shape.grid, totals.shape.block) == (launch.grid, launch.block))
            .unwrap_or(usize::MAX)
    };
    candidates.sort_by_cached_key(|candidate| {
        (data.launches[candidate.row].1, cost(&candidate.launch), Reverse(candidate.row))
    });
    let mut ranked: Vec<_> =
        candidates.chunk_by(|a, b| a.launch.kernel == b.launch.kernel).flat_map(|own| own.iter().enumerate()).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    let mut room = DETAIL_BYTES;
    for (rank, Candidate { row, connection, launch, picture }) in ranked {
        // So that many kernels each get their lines, if not their timelines.
        let others = if rank == 0 { places.len() - data.launches[*row].1 } else { 1 };
        let (gpu, own_room) = (gpus.of(*connection), (room / others).max(room / 4));
        let Some(detail) = detail::of(*row, launch, spool.picture(picture)?, (gpu, sources), own_room) else {
            continue;
        };
        let before = tables.summaries.bytes + tables.curves.bytes;
        data.launches[*row].6 = tables.add(launch, gpu, usize::MAX).1;
        room = room.saturating_sub(detail.get().len() + tables.summaries.bytes + tables.curves.bytes - before);
        data.details.push(detail);
    }

    let brief = data.launches.iter().filter(|row| row.6.is_none()).count() as u64;
    let untimed = kernels.all().map(|kernel| kernel.untimed).sum();
    let omitted = [
        (data.launches.len() > data.details.len()).then(|| {
            let (shown, all) = (whole(data.details.len() as f64), counted(data.launches.len() as u64, "launch"));
            format!("Lines and timelines are kept for {shown} of {all}, and left out for the others. --launch-skip and --launch-count choose any.")
        }),
        (brief > 0).then(|| format!("All but the time and the bottleneck is left out for {}.", counted(brief, "launch"))),
        (unlisted > 0).then(|| format!("The list leaves out {}. --json and --csv have all.", counted(unlisted, "launch"))),
        (untimed > 0).then(|| format!("The options left out {} from the timing.", counted(untimed, "launch"))),
    ];
    data.omitted.extend(omitted.into_iter().flatten());
    Ok(Data { labels: tables.labels.values, summaries: tables.summaries.values, curves: tables.curves.values, ..data })
}
