//! How the debugger's screen is laid out. A large terminal shows most panes at once, and a small one the source and one other.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::Line;
use ratatui::widgets::{Block, Borders, Paragraph};
use softwarp_explain::Sources;
use softwarp_report::debug::Address;

use super::command::Format;
use super::lane_table;
use super::session::{Session, Stop};
use super::words::{self, Marked};

const KEYS: &str = " F5 continue  F10 line  F11 instruction  Tab warp  F2 pane  ^C pause  help";
const MORE_KEYS: &str = "  F8 over calls  F6 barrier  PgUp/PgDn code  arrows lanes";
const LARGE: (u16, u16) = (110, 36);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Pane {
    Variables,
    Registers,
    Instructions,
    Warps,
    Memory,
    Output,
}

/// What the user has done to the screen.
#[derive(Default)]
pub struct Controls {
    pub input: String,
    /// Of the code, or of an answer that fills the screen.
    pub scroll: i64,
    pub first_lane: usize,
    pub first_row: usize,
    /// How often F2 has been pressed.
    pub pane: usize,
    /// How many of the log's lines came before the last command's answer.
    pub seen: usize,
}

struct Painter<'a, 'b> {
    frame: &'a mut Frame<'b>,
    controls: &'a mut Controls,
    output: &'a [String],
    is_large: bool,
}

fn marked((is_current, text): Marked) -> Line<'static> {
    if is_current { Line::from(text).reversed() } else { Line::from(text) }
}

fn wrapped(lines: &[String], columns: u16) -> Vec<Line<'static>> {
    let rows = lines.iter().flat_map(|line| textwrap::wrap(line, usize::from(columns).max(1)));
    rows.map(|row| Line::from(row.into_owned())).collect()
}

fn last(lines: &[String], area: Rect) -> Vec<Line<'static>> {
    let mut rows = wrapped(&lines[lines.len().saturating_sub(area.height.into())..], area.width);
    rows.split_off(rows.len().saturating_sub(area.height.into()))
}

pub fn draw(frame: &mut Frame, session: &mut Session, controls: &mut Controls, output: &[String], has_ended: bool) {
    let whole = frame.area();
    let [heading, body, prompt] = Layout::vertical([Length(1), Fill(1), Length(1)]).areas(whole);
    let typed = Line::from(format!("(softwarp) {}", controls.input));
    let hidden = (typed.width() as u16 + 1).saturating_sub(prompt.width);
    frame.set_cursor_position((prompt.x + typed.width() as u16 - hidden, prompt.y));
    frame.render_widget(Paragraph::new(typed).scroll((0, hidden)), prompt);
    let has_room = usize::from(whole.width) >= KEYS.len() + MORE_KEYS.len();
    frame.render_widget(Line::from(KEYS.to_owned() + if has_room { MORE_KEYS } else { "" }).reversed(), heading);

    let is_large = whole.width >= LARGE.0 && whole.height >= LARGE.1;
    let mut painter = Painter { frame, controls, output, is_large };
    let Some(top) = painter.log(body, &session.log) else { return };
    match session {
        Session { stop: Some(stop), sources, shown_memory, .. } => painter.stop(top, stop, sources, *shown_memory),
        _ => {
            let state = if has_ended {
                "The program has ended. `quit` leaves."
            } else {
                "The program is running. Ctrl-C stops its next kernel."
            };
            painter.pane(top, state, |area| if is_large { Vec::new() } else { last(output, area) });
        }
    }
}

impl Painter<'_, '_> {
    fn block(&self) -> Block<'static> {
        Block::new().borders(if self.is_large { Borders::ALL } else { Borders::TOP })
    }

    fn pane(&mut self, area: Rect, title: &str, lines: impl FnOnce(Rect) -> Vec<Line<'static>>) {
        let block = self.block().title(format!(" {title} ").bold());
        self.frame.render_widget(Paragraph::new(lines(block.inner(area))).block(block), area);
    }

    /// Gives the room that is left above it. A long answer, such as the help, takes the whole body until the next key.
    fn log(&mut self, body: Rect, log: &[String]) -> Option<Rect> {
        let width = if self.is_large { body.width * 2 / 3 } else { body.width };
        let (inner, answer) = (self.block().inner(Rect { width, ..body }), &log[self.controls.seen.min(log.len())..]);
        let needed = wrapped(answer, inner.width).len() + usize::from(body.height - inner.height);
        if needed > usize::from(body.height / 2) {
            let rows = wrapped(answer, self.block().inner(body).width);
            let most = rows.len().saturating_sub(inner.height.into());
            self.controls.scroll = self.controls.scroll.clamp(0, most as i64);
            let first = self.controls.scroll as usize;
            let title = if most > 0 { "Debugger: PgUp/PgDn scroll, Esc goes back" } else { "Debugger: Esc goes back" };
            self.pane(body, title, |_| rows[first..].to_vec());
            return None;
        }
        let [top, talk] = Layout::vertical([Fill(1), Length((needed as u16).max(body.height / 5))]).areas(body);
        let [said, printed] = Layout::horizontal([Length(width), Fill(1)]).areas(talk);
        self.pane(said, "Debugger", |area| last(log, area));
        let output = self.output;
        self.pane(printed, "Program output", |area| last(output, area));
        Some(top)
    }

    fn stop(&mut self, area: Rect, stop: &mut Stop, sources: &mut Sources, memory: Option<(Address, u32, Format)>) {
        use Pane::*;
        let scroll = self.controls.scroll;
        let all = [Variables, Registers, Instructions, Warps, Memory, Output];
        let choices =
            &all[usize::from(stop.listing.lacks_variables.is_some())..if self.is_large { 2 } else { all.len() }];
        let chosen = choices[self.controls.pane % choices.len()];
        let tab = |pane: &Pane| {
            if *pane == chosen && choices.len() > 1 { format!("[{pane:?}]") } else { format!("{pane:?}") }
        };
        let tabs = Vec::from_iter(choices.iter().map(tab)).join(" ");
        let path_rows = stop.warp().paths.len().min(4) as u16;
        let (source, paths, mut others) = if self.is_large {
            let [code, data] = Layout::vertical([Fill(2), Fill(1)]).areas(area);
            let [left, right] = Layout::horizontal([Fill(1); 2]).areas(code);
            let [source, instructions] = Layout::vertical([Fill(1); 2]).areas(left);
            let [warps, paths] = Layout::vertical([Fill(1), Length((2 * path_rows).max(4) + 2)]).areas(right);
            let [values, bytes] = Layout::horizontal([Fill(3), Fill(2)]).areas(data);
            (source, paths, vec![(Instructions, instructions), (Warps, warps), (Memory, bytes), (chosen, values)])
        } else {
            let [source, paths, data] = Layout::vertical([Fill(1), Length(path_rows + 1), Fill(1)]).areas(area);
            (source, paths, vec![(chosen, data)])
        };
        self.pane(source, &stop.title(), |area| {
            stop.source(sources, scroll, area.height.into()).into_iter().map(marked).collect()
        });
        self.pane(paths, "Paths, with lane 0 on the left", |area| path_lines(stop, area));
        let (first_lane, first_row, output) = (self.controls.first_lane, self.controls.first_row, self.output);
        for (pane, area) in others.drain(..) {
            let title = if pane == chosen { tabs.clone() } else { format!("{pane:?}") };
            self.pane(area, &title, |area| match pane {
                Variables => lane_table::variables(stop, (first_lane, first_row), area.width),
                Registers => lane_table::registers(stop, (first_lane, first_row), area.width),
                Instructions => stop.instructions(scroll, area.height.into()).into_iter().map(marked).collect(),
                Warps => {
                    let listed =
                        stop.warps().into_iter().skip((stop.view.selected + 1).saturating_sub(area.height.into()));
                    listed.map(|line| marked((line.starts_with('>'), line))).collect()
                }
                Memory => memory_lines(stop, memory, area),
                Output => last(output, area),
            });
        }
    }
}

/// Until the first `memory` command, it shows shared memory, or else what an argument points to.
fn memory_lines(stop: &mut Stop, shown: Option<(Address, u32, Format)>, area: Rect) -> Vec<Line<'static>> {
    let pointers = stop.listing.arguments.clone().into_iter().map(Address::Global);
    let mut choices =
        shown.into_iter().chain([Address::Shared(0)].into_iter().chain(pointers).map(|at| (at, 128, Format::Hex)));
    let columns = (usize::from(area.width).saturating_sub(15) / 9).max(1);
    let rows =
        choices.find_map(|shown| Some((words::address(shown.0), stop.memory(shown, 1 << columns.ilog2()).ok()?)));
    rows.into_iter()
        .flat_map(|(title, rows)| [Line::from(title).bold()].into_iter().chain(rows.into_iter().map(Line::from)))
        .collect()
}

fn path_lines(stop: &Stop, area: Rect) -> Vec<Line<'static>> {
    let (paths, size) = (&stop.warp().paths, stop.listing.warp_size);
    let picture = |lanes: u64| String::from_iter((0..size).map(|lane| if lanes >> lane & 1 == 1 { '■' } else { '·' }));
    let lines = paths.iter().enumerate().flat_map(|(index, path)| {
        let (mark, state) = (if index == 0 { '>' } else { '+' }, stop.state(path));
        // A wave of 64 has two lanes in each character where it would not fit.
        let halved = || {
            String::from_iter((0..size / 2).map(|pair| ['·', '▌', '▐', '■'][(path.lanes >> (2 * pair) & 3) as usize]))
        };
        let lanes = |room: usize| if size as usize <= room { picture(path.lanes) } else { halved() };
        match usize::from(area.width).saturating_sub(2) {
            room if usize::from(area.height) >= 2 * paths.len() => {
                vec![format!("{mark} {state}"), format!("  {}", lanes(room))]
            }
            room => vec![format!("{mark} {} {state}", lanes(room.saturating_sub(state.len() + 1).max(32)))],
        }
    });
    lines.map(Line::from).collect()
}
