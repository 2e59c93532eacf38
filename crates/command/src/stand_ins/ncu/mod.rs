//! `ncu`, on `profile`.

mod options;
mod pages;
mod sections;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};
use softwarp_explain::diagnosis::bottlenecks;
use softwarp_explain::numbers::percent;
use softwarp_explain::{Nouns, Quantity, Totals, capitalized, printable};
use softwarp_report::NameForm;
use softwarp_report::channel::Process;

use super::{Setting, arguments, own_up, own_up_to_stored, record_file};
use crate::args::{HostClock, Program};
use crate::error::{IoContext, Result, print};
use crate::execution::{Outcome, SpooledLaunch};
use crate::outputs::Outputs;
use options::{Collection, Options, Output};
use sections::{Choice, SECTIONS, SETS};

pub const NAME: &str = "ncu";
const EXTENSION: &str = ".ncu-rep";

/// A profiled launch. It is stored, so its fields may only be added to.
#[derive(Serialize, Deserialize)]
struct Profiled {
    process: Process,
    symbol: String,
    grid: [u32; 3],
    block: [u32; 3],
    device: u32,
    stream: u64,
    compute_capability: (u32, u32),
    metrics: BTreeMap<String, f64>,
    rules: Vec<Rule>,
}

#[derive(Serialize, Deserialize)]
struct Rule {
    name: String,
    /// `OPT` for advice, and `INF` for a fact.
    kind: String,
    text: String,
}

#[derive(Serialize, Deserialize)]
struct Heading {
    gpu: String,
    choice: Choice,
}

pub fn main(words: &[OsString]) -> Result<u8> {
    let options: Options = arguments::parse(NAME, words)?;
    if let Some(listing) = listing(&options.collection) {
        return print(listing).map(|()| 0);
    }
    let choice = Choice::of(&options.collection)?;
    match &options.output.import {
        Some(path) => import(path, choice, &options.output).map(|()| 0),
        None => profile(&options, choice.unwrap_or_else(Choice::basic)),
    }
}

fn listing(options: &Collection) -> Option<String> {
    let lines: Vec<_> = if options.query_metrics {
        Quantity::all().map(|each| format!("{:96} {}", each.name, each.unit)).collect()
    } else if options.list_sets {
        let members = |set| Vec::from_iter(SECTIONS.iter().filter(|each| each.is_in(set)).map(|each| each.identifier));
        SETS.map(|set| format!("{set:10} {}", members(set).join(", "))).into()
    } else if options.list_sections {
        SECTIONS.iter().map(|each| format!("{:32} {}", each.identifier, each.title)).collect()
    } else {
        return None;
    };
    Some(lines.iter().flat_map(|line| [line.trim_end(), "\n"]).collect())
}

fn import(path: &Path, choice: Option<Choice>, output: &Output) -> Result<()> {
    let (Heading { gpu, choice: stored }, launches) = record_file::read(NAME, path)?;
    let mut outputs = Outputs::default();
    outputs.protect([path])?;
    let log = outputs.add("--log-file", &arguments::log_file(output.log_file.as_deref())?)?;
    own_up_to_stored(NAME, &gpu);
    log.write_with(|file| pages::write(file, &launches, &choice.unwrap_or(stored), output))
}

fn profile(Options { launches, output, command, .. }: &Options, choice: Choice) -> Result<u8> {
    let setting = Setting::find()?;
    let mut execution = setting.execution()?;
    let log = execution.outputs.add("--log-file", &arguments::log_file(output.log_file.as_deref())?)?;
    let path = output.export.as_deref().map(|name| arguments::file_name(name, EXTENSION)).transpose()?;
    let claim = |path: &Path| record_file::claim(&mut execution.outputs, "--export", path, output.force_overwrite);
    let stored = path.as_deref().map(claim).transpose()?;
    execution.keep_launches();
    execution.host_clock = HostClock::Simulated;
    let command = execution.command(&Program::new(command.clone()))?;
    let mut outcome = execution.execute(command, Some(launches.profiling()))?;

    own_up(NAME, &outcome.gpu, true);
    let profiled = collect(&mut outcome, &choice, launches.launch_count).cannot("read the launches back")?;
    let mut lines = messages(&outcome, profiled.is_empty());
    let heading = Heading { gpu: outcome.gpu.name.clone(), choice };
    if let Some((file, path)) = stored.zip(path).filter(|_| !profiled.is_empty()) {
        record_file::write(&file, NAME, &heading, profiled.iter().map(Ok))?;
        lines.push(format!("==PROF== Report: {}", std::path::absolute(&path).unwrap_or(path).display()));
    }
    log.write_with(|file| {
        let mut lines = lines.iter().filter(|line| !output.quiet || !line.starts_with("==PROF=="));
        lines.try_for_each(|line| writeln!(file, "{}", printable(line)))?;
        let is_printed = output.export.is_none() || output.page.is_some() || output.csv;
        if is_printed { pages::write(file, &profiled, &heading.choice, output) } else { Ok(()) }
    })?;
    Ok(outcome.status)
}

fn messages(outcome: &Outcome, is_empty: bool) -> Vec<String> {
    let mut lines = Vec::new();
    for Process { id, executable } in outcome.processes.values() {
        lines.push(format!("==PROF== Connected to process {id} ({executable})"));
        lines.push(format!("==PROF== Disconnected from process {id}"));
    }
    if outcome.own_status != 0 {
        lines.push(format!("==ERROR== The application returned an error code ({}).", outcome.own_status));
    }
    if is_empty {
        lines.push("==WARNING== No kernels were profiled.".to_owned());
        lines.extend(outcome.kernels.all().next().map(|_| "Available Kernels:".to_owned()));
        let names = outcome.kernels.all().map(|kernel| NameForm::Function.of(&kernel.name));
        lines.extend(names.zip(1..).map(|(name, number)| format!("{number}. {name}")));
    }
    lines
}

/// Each process has counted its own launches, and `most` is for all of them.
fn collect(outcome: &mut Outcome, choice: &Choice, most: Option<u64>) -> io::Result<Vec<Profiled>> {
    let Outcome { gpus, processes, spool: Some(spool), .. } = outcome else { unreachable!("ncu keeps its launches") };
    let (metrics, mut all) = (Vec::from_iter(choice.all_metrics().into_iter().filter_map(Quantity::named)), Vec::new());
    for stored in spool.stored() {
        let SpooledLaunch { connection, launch, .. } = stored?;
        let has_room = most.is_none_or(|most| (all.len() as u64) < most);
        let (gpu, Some(totals)) = (gpus.of(connection), Totals::of(&launch).filter(|_| has_room)) else { continue };
        let rule = |name: &str, kind: &str, text| Rule { name: name.to_owned(), kind: kind.to_owned(), text };
        let mut rules = Vec::from_iter(bottlenecks(&totals, gpu).into_iter().map(|each| {
            let (label, share) = (capitalized(&each.cause.label(Nouns::of(gpu))), percent(each.share));
            let text = format!("{label}, about {share} of the time. {} {}", each.text, each.advice);
            rule(&each.cause.name(), if each.at_floor { "INF" } else { "OPT" }, text.trim_end().to_owned())
        }));
        if launch.modelled {
            rules.push(rule("modelled", "INF", "A library call: its time is modelled, not simulated.".to_owned()));
        }
        all.push(Profiled {
            process: processes.get(&connection).cloned().unwrap_or_default(),
            symbol: launch.name(NameForm::Mangled),
            grid: launch.grid,
            block: launch.block,
            device: launch.device,
            stream: launch.stream,
            compute_capability: gpu.compute_capability,
            metrics: metrics.iter().filter_map(|each| Some((each.name.clone(), each.of(&totals, gpu)?))).collect(),
            rules,
        });
    }
    Ok(all)
}
