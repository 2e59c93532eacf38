//! `softwarp debug`. The program runs as under `run`, while another thread talks to its launches and to the user.

mod command;
mod connections;
mod expression;
mod lane_table;
mod panes;
mod screen;
mod session;
mod values;
mod words;

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use rustix::process::{Signal, getpid, kill_process};
use softwarp_explain::Sources;
use softwarp_report::channel::Checking;

use crate::args::{DebugOptions, ModeOptions, Program};
use crate::check::{self, Merger, Suppressions};
use crate::error::{Error, IoContext, Result, USAGE, print};
use crate::execution::Execution;
use crate::{demo, execution, text};
use command::Command;
use connections::Connections;
use screen::Screen;
use session::Session;

pub fn main(options: &ModeOptions, debug: &DebugOptions, program: &Program) -> Result<u8> {
    let mut execution = Execution::prepare(options)?;
    execution.outputs.protect(&debug.script)?;
    execution.outputs.protect(&debug.suppressions)?;
    let (is_checked, suppressions) = (debug.check || debug.first_nan, || Suppressions::load(&debug.suppressions, true));
    if is_checked {
        execution.check(Checking { seed: None, first_nan: debug.first_nan }, Merger::new(suppressions()?));
    }
    let is_interactive = debug.script.is_none() && io::stdin().is_terminal() && io::stdout().is_terminal();
    let script = (!is_interactive).then(|| read_script(debug.script.as_deref())).transpose()?;
    let (mut command, sources) = match &debug.demo {
        Some(name) => demo::for_debugging(name)?,
        None => (execution.command(program)?, Sources::default()),
    };
    let folder = execution::private_folder().cannot("make a socket in the temporary folder")?;
    let socket = folder.path().join("debug");
    let mut session = Session::new(
        Connections::bind(&socket).cannot("make a socket in the temporary folder")?,
        sources,
        suppressions()?,
    );
    execution.debug(socket);
    let screen = is_interactive.then(|| Screen::open(&mut command)).transpose().cannot("use the terminal")?;

    let has_ended = &AtomicBool::new(false);
    let (outcome, has_quit) = thread::scope(|scope| {
        let talk = scope.spawn(move || {
            let has_quit = match screen {
                Some(screen) => screen.interact(&mut session, has_ended).cannot("use the terminal"),
                None => follow(script.unwrap_or_default(), &mut session, has_ended),
            };
            let has_quit = has_quit.map(|has_quit| has_quit && !has_ended.load(Ordering::Relaxed));
            if !matches!(has_quit, Ok(false)) {
                // The supervisor forwards the signal to the program. Until then the launch stays stopped.
                _ = kill_process(getpid(), Signal::TERM);
                thread::park_timeout(connections::MOMENT * 10);
            }
            has_quit
        });
        let outcome = execution.execute(command, None);
        has_ended.store(true, Ordering::Relaxed);
        talk.thread().unpark();
        (outcome, talk.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    let (mut outcome, has_quit) = (outcome?, has_quit?);
    if is_checked && !has_quit {
        check::tell_findings(&outcome, None);
    }
    outcome.write_json().map(|()| if has_quit { 0 } else { outcome.status })
}

/// Refuses a wrong line before the program starts.
fn read_script(path: Option<&Path>) -> Result<Vec<(String, Command)>> {
    let path = path.filter(|path| *path != Path::new("-"));
    let name = path.map_or("standard input".to_owned(), |path| path.display().to_string());
    let text = path.map_or_else(|| text::read_typed(io::stdin()), |path| File::open(path).and_then(text::read_typed));
    let text = text.map_err(|error| Error::new(USAGE, format!("cannot read {name}: {error}")))?;
    let lines = text.lines().map(|line| line.split('#').next().unwrap_or_default().trim()).zip(1..);
    let parse = |(line, number): (&str, u32)| {
        Ok((line.to_owned(), line.parse().map_err(|why| Error::new(USAGE, format!("{name}, line {number}: {why}")))?))
    };
    lines.filter(|(line, _)| !line.is_empty()).map(parse).collect()
}

/// Gives true if the script quits. Otherwise the program continues after the script's end.
fn follow(script: Vec<(String, Command)>, session: &mut Session, has_ended: &AtomicBool) -> Result<bool> {
    let settle = |session: &mut Session| {
        while session.stop.is_none() && !has_ended.load(Ordering::Relaxed) {
            session.wait();
        }
        print_log(session)
    };
    settle(session)?;
    for (line, command) in script {
        print(text::escaped(&format!("(softwarp) {line}\n")))?;
        if command == Command::Quit {
            return Ok(true);
        } else if session.stop.is_none() {
            print("the program has ended\n")?;
            break;
        }
        session.obey(command);
        print_log(session)?;
        settle(session)?;
    }
    Ok(false)
}

fn print_log(session: &mut Session) -> Result<()> {
    print(session.log.drain(..).map(|line| text::escaped(&line) + "\n").collect::<String>())
}
