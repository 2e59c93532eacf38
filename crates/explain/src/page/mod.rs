//! The data of the HTML page. `web/src/data.ts` describes it, and the rest of `web/src` draws it.

mod curves;
mod detail;
mod memory;
mod pool;
mod roofline;
mod summary;

use std::cmp::Reverse;
use std::collections::HashMap;
use std::io;

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use softwarp_arch::Gpu;
use softwarp_report::trace::{Frame, LaunchTrace};
use softwarp_report::{LaunchReport, Report};

use crate::diagnosis::{bottlenecks, headline};
use crate::numbers::{counted, whole};
use crate::{Kernel, Kernels, Nouns, SHADER_ACCURACY, Sources, Totals, short_name};
use pool::InternTable;

/// With the page's own code, these limits keep it under 10 MB, but for any frames.
const MOST_LAUNCHES: usize = 30_000;
const MOST_KERNELS: usize = 1_000;
const SUMMARY_BYTES: usize = 2_000_000;
const DETAIL_BYTES: usize = 4_000_000;
const FRAME_BYTES: usize = 2 * Frame::MOST_BYTES;
const MOST_MESSAGES: usize = 20;
const MESSAGE_CHARACTERS: usize = 4000;
const NAME_COLUMNS: usize = 72;
const WHOLE_NAME_COLUMNS: usize = 400;

/// Takes the launches one at a time. Traces are large, so it holds a `Handle` for each, and loads them at the end.
pub struct PageData<'a, Handle> {
    json: Json,
    /// The kernels that the page lists, by name, each with its index in the list.
    listed: HashMap<&'a str, (usize, &'a Kernel)>,
    candidates: Vec<Candidate<'a, Handle>>,
    /// Launches that the list has no room for, and launches that were not timed.
    unlisted: u64,
    untimed: u64,
}

/// A launch whose lines and timelines the page shows, if they fit.
struct Candidate<'a, Handle> {
    row: usize,
    launch: LaunchReport,
    gpu: &'a Gpu,
    trace: Handle,
}

#[derive(Default, Serialize)]
struct Json {
    command: String,
    gpu: Value,
    messages: Vec<String>,
    omitted: Vec<String>,
    kernels: Vec<Value>,
    launches: Vec<Row>,
    labels: InternTable,
    summaries: InternTable,
    curves: InternTable,
    details: Vec<Box<RawValue>>,
    frames: Vec<Frame>,
}

/// A launch in the list. `kernel`, `label` and `summary` are indices.
#[derive(Clone, Copy, Serialize)]
#[serde(into = "Value")]
struct Row {
    number: usize,
    kernel: usize,
    stream: u64,
    start_ns: u64,
    duration_ns: u64,
    label: Option<usize>,
    summary: Option<usize>,
}

/// An array, which is smaller than an object.
impl From<Row> for Value {
    fn from(Row { number, kernel, stream, start_ns, duration_ns, label, summary }: Row) -> Self {
        json!([number, kernel, stream, start_ns, duration_ns, label, summary])
    }
}

impl<'a, Handle> PageData<'a, Handle> {
    /// `kernels` has all the launches that will be added.
    pub fn new(command: &str, report: &Report, gpu: &Gpu, kernels: &'a Kernels) -> Self {
        let failures = report.failures.iter().map(|failure| &failure.message);
        let messages = failures
            .chain(report.findings.iter().map(|finding| &finding.message))
            .chain(report.notes.iter().filter(|note| *note != SHADER_ACCURACY));
        let mut listed = kernels.timed();
        // The program's own kernels come first, since only they have anything to show.
        listed.sort_by_key(|kernel| kernel.is_modelled);
        listed.truncate(MOST_KERNELS);
        let json = Json {
            command: short_name(command, WHOLE_NAME_COLUMNS),
            gpu: describe_gpu(gpu, &kernels.accuracy(gpu)),
            messages: messages
                .take(MOST_MESSAGES)
                .map(|text| text.chars().take(MESSAGE_CHARACTERS).collect())
                .collect(),
            kernels: listed.iter().copied().map(describe_kernel).collect(),
            ..Json::default()
        };
        let listed = listed.into_iter().enumerate().map(|(index, kernel)| (&*kernel.name, (index, kernel))).collect();
        let untimed = kernels.all().map(|kernel| kernel.untimed).sum();
        Self { json, listed, candidates: Vec::new(), unlisted: 0, untimed }
    }

    /// `trace` is present if the launch has one with instructions.
    pub fn add(&mut self, number: usize, launch: LaunchReport, gpu: &'a Gpu, trace: Option<Handle>) {
        let Some(profile) = &launch.profile else { return };
        let row = self.json.launches.len();
        let Some(&(kernel, _)) = self.listed.get(&*launch.kernel).filter(|_| row < MOST_LAUNCHES || trace.is_some())
        else {
            self.unlisted += 1;
            return;
        };
        let (label, summary) = self.json.summarise(&launch, gpu, SUMMARY_BYTES);
        let (stream, start_ns, duration_ns) = (launch.stream, profile.start_ns, profile.duration_ns);
        self.json.launches.push(Row { number, kernel, stream, start_ns, duration_ns, label, summary });
        self.candidates.extend(trace.map(|trace| Candidate { row, launch, gpu, trace }));
    }

    /// The last ones are kept, if not all fit.
    pub fn add_frames(&mut self, frames: impl DoubleEndedIterator<Item = Frame>) {
        let mut bytes = 0;
        self.json.frames.extend(frames.rev().take_while(|frame| {
            bytes += frame.bytes();
            bytes <= FRAME_BYTES
        }));
        self.json.frames.reverse();
    }

    /// Gives JSON that is safe within a `<script>` element.
    pub fn finish(
        mut self,
        load: impl FnMut(&Handle) -> io::Result<LaunchTrace>,
        sources: &mut Sources,
    ) -> io::Result<Box<RawValue>> {
        self.add_details(load, sources)?;
        self.json.omitted = self.omissions();
        Ok(encoded(&self.json))
    }

    /// Each kernel's best candidate comes before any kernel's second: a kernel's slowest launch is its best.
    fn add_details(
        &mut self,
        mut load: impl FnMut(&Handle) -> io::Result<LaunchTrace>,
        sources: &mut Sources,
    ) -> io::Result<()> {
        let Self { json, listed, candidates, .. } = self;
        candidates.sort_by_cached_key(|Candidate { row, launch, .. }| {
            (listed[&*launch.kernel].0, Reverse(json.launches[*row].duration_ns), *row)
        });
        let by_kernel = candidates.chunk_by(|a, b| a.launch.kernel == b.launch.kernel);
        let mut ranked = Vec::from_iter(by_kernel.flat_map(|own| own.iter().enumerate()));
        ranked.sort_by_key(|(rank, _)| *rank);
        let mut room = DETAIL_BYTES;
        for (rank, Candidate { row, launch, gpu, trace }) in ranked {
            // Leaves room for the later kernels, so that each gets its lines, if not its timelines.
            let sharers = if rank == 0 { listed.len() - json.launches[*row].kernel } else { 1 };
            let own_room = (room / sharers).max(room / 4);
            let Some(detail) = detail::of(*row, launch, &load(trace)?, gpu, sources, own_room) else { continue };
            let before = json.summaries.bytes + json.curves.bytes;
            json.launches[*row].summary = json.summarise(launch, gpu, usize::MAX).1;
            room = room.saturating_sub(detail.get().len() + json.summaries.bytes + json.curves.bytes - before);
            json.details.push(detail);
        }
        Ok(())
    }

    /// Tells the reader what the limits left out.
    fn omissions(&self) -> Vec<String> {
        let Self { json: Json { kernels, launches, details, .. }, unlisted, untimed, .. } = self;
        let launches = Vec::from_iter(launches.iter().filter(|row| kernels[row.kernel]["modelled"].is_null()));
        let without_summary = launches.iter().filter(|row| row.summary.is_none()).count() as u64;
        let some = |count: u64| (count > 0).then(|| counted(count, "launch"));
        let omissions = [
            (launches.len() > details.len()).then(|| {
                let (shown, all) = (whole(details.len() as f64), counted(launches.len() as u64, "launch"));
                format!(
                    "Source lines and timelines are kept for {shown} of {all}, each kernel's slowest first, and left out for \
                     the others. --launch-skip and --launch-count choose any."
                )
            }),
            some(without_summary).map(|count| format!("All but the time and the bottleneck is left out for {count}.")),
            some(*unlisted).map(|count| format!("The list leaves out {count}. --json and --csv have all.")),
            some(*untimed).map(|count| format!("The options left out {count} from the timing.")),
        ];
        omissions.into_iter().flatten().collect()
    }
}

impl Json {
    /// Gives the indices of the launch's bottleneck label and of its summary.
    fn summarise(&mut self, launch: &LaunchReport, gpu: &Gpu, most_bytes: usize) -> (Option<usize>, Option<usize>) {
        let Some(totals) = Totals::of(launch) else { return (None, None) };
        let causes = bottlenecks(&totals, gpu);
        let label = self.labels.add(&json!(headline(&totals, &causes, gpu)), usize::MAX);
        let curves = curves::of(&totals.shape, gpu).and_then(|curves| self.curves.add(&curves, most_bytes / 4));
        let summary = curves.and_then(|curves| summary::of(&totals, &causes, gpu, curves));
        (label, summary.and_then(|summary| self.summaries.add(&summary, most_bytes)))
    }
}

/// Escapes `<`, which could end the `<script>` element that holds the data.
fn encoded(value: &impl Serialize) -> Box<RawValue> {
    let text = to_raw_value(value).expect("the page's data is plain").get().replace('<', "\\u003c");
    RawValue::from_string(text).expect("JSON has that character only in strings")
}

/// To four significant figures.
fn rounded(value: f64) -> f64 {
    format!("{value:.3e}").parse().unwrap_or(value)
}

fn describe_gpu(gpu: &Gpu, accuracy: &str) -> Value {
    let Nouns { sm, block, warp, shared, sector, wavefront, .. } = Nouns::of(gpu);
    json!({
        "product": gpu.product, "validation": accuracy, "sms": gpu.sm.count, "banks": gpu.shared.banks,
        "sector_bytes": gpu.l1.sector_bytes, "line_bytes": gpu.l1.line_bytes,
        "nouns": { "sm": sm, "block": block, "warp": warp, "shared": shared, "sector": sector, "wavefront": wavefront },
    })
}

fn describe_kernel(kernel: &Kernel) -> Value {
    let [name, short_name] = [WHOLE_NAME_COLUMNS, NAME_COLUMNS].map(|columns| short_name(&kernel.name, columns));
    let modelled = kernel.shapes().first().and_then(|totals| {
        let place = totals.shape.call.as_ref()?.location.as_ref().map(|at| format!(", at {at},")).unwrap_or_default();
        Some(format!("Its costliest use{place} reaches {}.", totals.library_rate()))
    });
    json!({
        "name": name, "short_name": short_name, "launches": kernel.launches(), "duration_ns": kernel.duration_ns(),
        "modelled": modelled,
    })
}
