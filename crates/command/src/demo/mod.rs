//! `softwarp demo`: the preload library's built-in kernels, run like any program in a second process of our own.

mod catalogue;
mod comparison;
mod generations;
mod shaders;

use std::io;
use std::path::Path;
use std::process::{Command, Stdio};

use softwarp_explain::Sources;
use softwarp_report::channel::Profiling;

use crate::args::{DEMO_PROCESS, ModeOptions};
use crate::cache::Cache;
use crate::error::{Error, FAILED, IoContext, Result, USAGE, print};
use crate::execution::{Execution, Outcome};
use crate::profile;
use crate::terminal::layout_for;
use catalogue::{DEMOS, Demo};

pub fn main(options: &ModeOptions, html: Option<&Path>, name: Option<String>) -> Result<u8> {
    if name.as_deref() == Some(generations::NAME) {
        if html.is_some() {
            return Err(Error::new(USAGE, format!("a page is of one GPU, so `{}` has none", generations::NAME)));
        }
        return generations::main(options);
    }
    let mut execution = Execution::prepare(options)?;
    let page_file = execution.outputs.add_optional("--html", html)?;
    let draws = name.as_deref() == Some(shaders::NAME);
    if draws {
        // One frame is too little for a whole GPU.
        let mut gpu = options.gpu.describe()?;
        gpu.sm.count = 1;
        execution = execution.on(gpu);
    }
    if page_file.is_some() || draws {
        execution.keep_launches();
    }
    let demos = choose(name.as_deref())?;
    let is_tour = name.is_none();
    let mut command = command(&demos.iter().map(|demo| demo.name).collect::<Vec<_>>())?;
    if is_tour {
        command.stdout(Stdio::null());
    }
    let profiling = Profiling { traces: page_file.is_some(), ..cold_profiling() };
    let mut outcome = execution.execute(
        command,
        (profiling.traces || draws || demos.iter().any(|demo| demo.pair.is_some())).then_some(profiling),
    )?;
    if let Some(file) = page_file {
        let command = format!("demo {}", name.as_deref().unwrap_or_default());
        file.write_with(|output| profile::html::write(output, &mut outcome, &command, &mut sources()))?;
    }

    let mut layout = layout_for(io::stdout());
    let examples = match demos[..] {
        [] => return print(list()).and_then(|()| outcome.write_json()).map(|()| outcome.status),
        [demo] => {
            comparison::in_full(&mut layout, demo, &outcome);
            if draws {
                shaders::table(&mut layout, &mut outcome)?;
            }
            Vec::from_iter(demo.sources.iter().map(|(path, _)| *path)).join(" and ")
        }
        _ => {
            comparison::tour(&mut layout, &demos, &outcome);
            format!("{} examples", demos.len())
        }
    };
    conclude(layout.finish(), &format!("{examples} on a simulated {}", outcome.gpu.product), &mut outcome)
}

pub fn for_debugging(name: &str) -> Result<(Command, Sources)> {
    choose(Some(name)).and_then(|demos| {
        if demos.is_empty() { Err(Error::new(USAGE, list().trim_end())) } else { Ok((command(&[name])?, sources())) }
    })
}

fn sources() -> Sources {
    Sources::built_in(DEMOS.iter().flat_map(|demo| demo.sources).map(|(path, text)| ((*path).to_owned(), *text)))
}

fn command(names: &[&str]) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe().cannot("find softwarp itself")?);
    command.args([DEMO_PROCESS, "--"]).args(names);
    Ok(command)
}

/// With empty caches, a launch gains nothing from the one before.
fn cold_profiling() -> Profiling {
    Profiling { flush_caches: true, ..Profiling::default() }
}

/// Prints `text` and the verdict on what `ran`, and gives the status.
fn conclude(text: String, ran: &str, outcome: &mut Outcome) -> Result<u8> {
    if let 0 | FAILED = outcome.status {
        let verdict = if outcome.status == 0 { "PASS" } else { "FAIL" };
        print(format!("{text}\n{verdict}: {ran}\n"))?;
    }
    outcome.write_json().map(|()| outcome.status)
}

fn choose(name: Option<&str>) -> Result<Vec<&'static Demo>> {
    let Some(name) = name else { return Ok(DEMOS.iter().filter(|demo| demo.pair.is_some()).collect()) };
    match DEMOS.iter().find(|demo| demo.name == name) {
        Some(demo) => Ok(vec![demo]),
        None if name == "list" => Ok(Vec::new()),
        None => Err(Error::new(USAGE, format!("error: no demo is called `{name}`; try:\n{}", list().trim_end()))),
    }
}

fn list() -> String {
    DEMOS.iter().map(|demo| format!("{:19}{}\n", demo.name, demo.about)).collect()
}

/// Stops at the first that fails.
pub fn in_this_process(names: &[String]) -> Result<u8> {
    let libraries = Cache::open()?.libraries;
    names
        .iter()
        .map(|name| libraries.call(c"softwarp_demo", name))
        .find(|status| !matches!(status, Ok(0)))
        .unwrap_or(Ok(0))
}
