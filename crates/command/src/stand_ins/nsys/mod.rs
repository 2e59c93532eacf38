//! `nsys profile` and `nsys stats`, on `profile`.

mod options;
mod reports;

use std::ffi::OsString;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};
use softwarp_explain::LaunchShape;
use softwarp_report::NameForm;
use softwarp_report::channel::Profiling;
use softwarp_report::filter::{Capture, LaunchFilter};
use softwarp_report::trace::{Span, SpanTrack};

use super::{Setting, arguments, own_up, own_up_to_stored, record_file};
use crate::args::{HostClock, Program};
use crate::error::{Error, IoContext, Result, USAGE, print, tell};
use crate::execution::Outcome;
use crate::outputs::Outputs;
use crate::profile::trace;
use crate::text::escaped;
use options::{Command, Format, ProfileOptions, StatsOptions};
use reports::Report;

pub const NAME: &str = "nsys";
const EXTENSION: &str = ".nsys-rep";

/// Something that took simulated time. It is stored, so its fields may only be added to.
#[derive(Serialize, Deserialize)]
struct Event {
    name: String,
    start_ns: u64,
    duration_ns: u64,
    kind: Kind,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    Kernel { device: u32, stream: u64, grid: [u32; 3], block: [u32; 3], registers: Option<u32> },
    Transfer { device: u32, stream: u64, bytes: u64 },
    Range { is_pushed: bool },
}

#[derive(Serialize, Deserialize)]
struct Heading {
    gpu: String,
}

pub fn main(words: &[OsString]) -> Result<u8> {
    match options::parse(words)? {
        Command::Profile(options) => profile(&options),
        Command::Stats(options) => stats(&options).map(|()| 0),
    }
}

fn profile(options: &ProfileOptions) -> Result<u8> {
    let setting = Setting::find()?;
    let mut execution = setting.execution()?;
    let path = arguments::file_name(&options.output, EXTENSION)?;
    let trace_path = path.with_extension("pftrace");
    let stored = record_file::claim(&mut execution.outputs, "--output", &path, options.force_overwrite)?;
    let trace_file = record_file::claim(&mut execution.outputs, "--output", &trace_path, options.force_overwrite)?;
    execution.keep_launches();
    execution.host_clock = HostClock::Simulated;
    let mut command = execution.command(&Program::new(options.command.clone()))?;
    command.envs(options.env_var.iter().cloned());
    let capture = match (&*options.capture_range, &*options.capture_range_end) {
        ("none", _) => Capture::Always,
        (_, "repeat") => Capture::OnRequest,
        _ => Capture::OnceOnRequest,
    };
    let profiling =
        Profiling { filter: LaunchFilter { capture, ..LaunchFilter::default() }, traces: true, ..Profiling::default() };
    let mut outcome = execution.execute(command, Some(profiling))?;

    own_up(NAME, &outcome.gpu, true);
    let events = events(&mut outcome).cannot("read the launches back")?;
    let heading = Heading { gpu: outcome.gpu.name.clone() };
    record_file::write(&stored, NAME, &heading, events.iter().map(Ok))?;
    trace_file.write_with(|output| trace::write(output, &mut outcome))?;
    let mut text = String::new();
    for report in Report::DEFAULT.into_iter().filter(|_| options.stats) {
        text += &report.in_columns(&events, &heading.gpu);
    }
    let [path, trace_path] =
        [path, trace_path].map(|path| std::path::absolute(&path).unwrap_or(path).display().to_string());
    print(text + &escaped(&format!("Generated:\n    {path}\n    {trace_path}\n"))).map(|()| outcome.status)
}

/// In the order of their starts.
fn events(outcome: &mut Outcome) -> io::Result<Vec<Event>> {
    let Some(spool) = &mut outcome.spool else { unreachable!("nsys keeps its launches") };
    let mut events = Vec::new();
    for launch in spool.launches() {
        let launch = launch?;
        let Some(profile) = &launch.profile else { continue };
        let (LaunchShape { grid, block, registers, .. }, device, stream) =
            (LaunchShape::of(&launch, profile), launch.device, launch.stream);
        let name = launch.name(NameForm::Signature) + if launch.modelled { " (modelled)" } else { "" };
        let kind = Kind::Kernel { device, stream, grid, block, registers };
        events.push(Event { name, start_ns: profile.start_ns, duration_ns: profile.duration_ns, kind });
    }
    for (_, Span { name, track, start_ns, end_ns, bytes }) in &spool.spans {
        let (name, kind) = match (*track, *bytes) {
            (SpanTrack::Stream { device, stream }, Some(bytes)) => {
                (transfer_name(name), Kind::Transfer { device, stream, bytes })
            }
            (SpanTrack::Stream { .. }, None) => continue,
            (track, _) => (name.clone(), Kind::Range { is_pushed: track != SpanTrack::Ranges }),
        };
        events.push(Event { name, start_ns: *start_ns, duration_ns: end_ns - start_ns, kind });
    }
    if spool.lost_spans > 0 {
        tell(format_args!("note: the tables leave out the last {} copies and ranges", spool.lost_spans));
    }
    events.sort_by_key(|event| event.start_ns);
    Ok(events)
}

/// From our trace's name to Nsight Systems'.
fn transfer_name(name: &str) -> String {
    let way = match name {
        "copy to device" => "Host-to-Device",
        "copy to host" => "Device-to-Host",
        "copy within device" => "Device-to-Device",
        "copy between devices" => "Peer-to-Peer",
        "copy within host" => "Host-to-Host",
        _ => return format!("[CUDA {name}]"),
    };
    format!("[CUDA memcpy {way}]")
}

fn stats(StatsOptions { report, format, output, force_overwrite, file, .. }: &StatsOptions) -> Result<()> {
    let (Heading { gpu }, events) = record_file::read::<_, Event>(NAME, file)?;
    own_up_to_stored(NAME, &gpu);
    let mut outputs = Outputs::default();
    outputs.protect([file])?;
    let reports = if report.is_empty() { &Report::DEFAULT[..] } else { report };
    for (index, report) in reports.iter().enumerate() {
        // As in Nsight Systems, the last format and the last output serve the remaining reports.
        let output = output.get(index).or(output.last()).map_or("-", String::as_str);
        let format = format.get(index).or(format.last()).copied().unwrap_or(if output == "-" {
            Format::Column
        } else {
            Format::Csv
        });
        let (text, extension) = match format {
            Format::Column => (report.in_columns(&events, &gpu), "txt"),
            Format::Csv => (report.separated(&events, &gpu, b','), "csv"),
            Format::Tsv => (report.separated(&events, &gpu, b'\t'), "tsv"),
        };
        let stem = match output {
            "-" => {
                print(text)?;
                continue;
            }
            "." => file.with_extension("").display().to_string(),
            _ if output.starts_with('@') => {
                return Err(Error::new(USAGE, "unsupported: `--output @COMMAND`; use a pipe"));
            }
            _ => output.to_owned(),
        };
        let path = format!("{stem}_{}.{extension}", report.name());
        let file = record_file::claim(&mut outputs, "--output", Path::new(&path), *force_overwrite)?;
        file.write_with(|file| file.write_all(text.as_bytes()))?;
    }
    Ok(())
}
