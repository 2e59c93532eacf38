//! The debugger on a terminal: its keys, and the program's output.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::process::{self, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};
use softwarp_report::debug::Goal;

use super::command::Command;
use super::connections::MOMENT;
use super::panes::{self, Controls};
use super::session::Session;

const MOST_OUTPUT_BYTES: usize = 1 << 20;
/// Longer than a step takes, so that stepping does not flash "running" on the screen.
const REDRAW: Duration = Duration::from_millis(150);

/// While it is open, our own messages and the program's output go to a terminal of their own, so that they come line by line.
pub struct Screen {
    pane: File,
    own_stderr: OwnedFd,
    output: Vec<u8>,
    controls: Controls,
    repeated: Option<Command>,
}

impl Screen {
    pub fn open(command: &mut process::Command) -> io::Result<Self> {
        let pane = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)?;
        pty::unlockpt(&pane)?;
        let inner =
            rustix::fs::open(pty::ptsname(&pane, [])?, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?;
        rustix::fs::fcntl_setfl(&pane, OFlags::NONBLOCK)?;
        let own_stderr = io::stderr().as_fd().try_clone_to_owned()?;
        rustix::stdio::dup2_stderr(&inner)?;
        command.stdin(Stdio::null()).stdout(inner);
        Ok(Self { pane: pane.into(), own_stderr, output: Vec::new(), controls: Controls::default(), repeated: None })
    }

    /// Until the user quits.
    pub fn interact(mut self, session: &mut Session, has_ended: &AtomicBool) -> io::Result<bool> {
        session.is_on_screen = true;
        let outcome = ratatui::try_init().and_then(|mut terminal| {
            let mut due = Some(Instant::now());
            loop {
                let (said, was_running) = (session.log.len(), session.stop.is_none());
                if was_running {
                    session.wait();
                }
                let has_key = event::poll(if was_running { Duration::ZERO } else { MOMENT })?;
                if has_key
                    && let Event::Key(key) = event::read()?
                    && self.press(key, session)
                {
                    return Ok(true);
                }
                let has_changed = self.read_output() || has_key || session.log.len() != said;
                if session.stop.is_none() {
                    due = due.or(Some(Instant::now() + REDRAW));
                } else if has_changed {
                    due = Some(Instant::now());
                }
                if due.take_if(|due| *due <= Instant::now()).is_some() {
                    let (output, has_ended) = (self.lines(), has_ended.load(Ordering::Relaxed));
                    terminal.draw(|frame| panes::draw(frame, session, &mut self.controls, &output, has_ended))?;
                }
            }
        });
        ratatui::restore();
        outcome
    }

    fn read_output(&mut self) -> bool {
        let before = self.output.len();
        // The read does not block, so it ends with an error once the output is drained.
        _ = Read::by_ref(&mut self.pane).take(MOST_OUTPUT_BYTES as u64).read_to_end(&mut self.output);
        let has_grown = self.output.len() > before;
        self.output.drain(..self.output.len().saturating_sub(MOST_OUTPUT_BYTES));
        has_grown
    }

    fn lines(&self) -> Vec<String> {
        let text = String::from_utf8_lossy(&self.output[self.output.len().saturating_sub(1 << 14)..]);
        console::strip_ansi_codes(&text)
            .lines()
            .map(|line| line.replace('\t', " ").replace(char::is_control, ""))
            .collect()
    }

    /// Gives true if the key quits.
    fn press(&mut self, key: KeyEvent, session: &mut Session) -> bool {
        let (controls, has_control) = (&mut self.controls, key.modifiers.contains(KeyModifiers::CONTROL));
        let (lanes, rows) = session.stop.as_ref().map_or((1, 1), |stop| {
            (stop.listing.warp_size as usize, stop.view.registers.len().max(stop.view.locals.len()).max(1))
        });
        let mut command = None;
        match key.code {
            KeyCode::Char('d') if has_control => return true,
            KeyCode::Char('c') if has_control => {
                (session.pauses, controls.input) = (session.stop.is_none(), String::new())
            }
            KeyCode::Char(character) if !has_control => controls.input.push(character),
            KeyCode::Backspace => _ = controls.input.pop(),
            KeyCode::Enter if controls.input.trim().is_empty() => command = self.repeated.clone(),
            KeyCode::Enter => {
                let line = std::mem::take(&mut controls.input);
                session.log.push(format!("(softwarp) {line}"));
                controls.seen = session.log.len();
                command = line.parse().map_err(|why| session.log.push(format!("error: {why}"))).ok();
            }
            KeyCode::Esc => (controls.seen, controls.scroll) = (session.log.len(), 0),
            KeyCode::F(2) => {
                (controls.pane, controls.first_row, controls.seen) = (controls.pane + 1, 0, session.log.len())
            }
            KeyCode::F(number) => {
                let goals = [
                    (5, Goal::Continue),
                    (6, Goal::Barrier),
                    (8, Goal::LineOverCalls),
                    (10, Goal::Line),
                    (11, Goal::Instructions(1)),
                ];
                command = goals.into_iter().find(|(own, _)| *own == number).map(|(_, goal)| Command::Resume(goal));
            }
            KeyCode::Tab | KeyCode::BackTab => {
                command = session.stop.as_ref().map(|stop| {
                    let warps = &stop.view.warps;
                    let next = &warps[(stop.view.selected
                        + if key.code == KeyCode::Tab { 1 } else { warps.len() - 1 })
                        % warps.len()];
                    Command::Warp(next.number, super::command::Filter { block: Some(vec![next.block]), thread: None })
                });
            }
            KeyCode::PageUp => controls.scroll -= 5,
            KeyCode::PageDown => controls.scroll += 5,
            KeyCode::Left => controls.first_lane = controls.first_lane.saturating_sub(4),
            KeyCode::Right => controls.first_lane = (controls.first_lane + 4).min(lanes.saturating_sub(4)),
            KeyCode::Up => controls.first_row = controls.first_row.saturating_sub(1),
            KeyCode::Down => controls.first_row = (controls.first_row + 1).min(rows - 1),
            _ => {}
        }
        let Some(command) = command else { return false };
        (controls.scroll, controls.first_row, controls.seen) = (0, 0, session.log.len());
        self.repeated = Some(command.clone()).filter(|command| matches!(command, Command::Resume(_)));
        command == Command::Quit || (session.obey(command), false).1
    }
}

/// What the pane showed stays on the terminal.
impl Drop for Screen {
    fn drop(&mut self) {
        self.read_output();
        _ = rustix::stdio::dup2_stderr(&self.own_stderr);
        _ = io::stdout().write_all(&self.output);
    }
}
