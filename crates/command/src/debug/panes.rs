//! How the debugger's screen is laid out.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::Line;
use ratatui::widgets::{Block, Paragraph};
use softwarp_report::debug::{Address, Register};

use super::command::Format;
use super::session::{Session, Stop};
use super::words::{self, Marked};

const KEYS: &str =
    " F5 continue  F10 line  F11 instruction  F6 barrier  Tab warp  PgUp/PgDn code  arrows registers  ^C pause  help ";
const NAME_COLUMNS: usize = 8;
const VALUE_COLUMNS: usize = 10;

/// What the user has done to the screen.
#[derive(Default)]
pub struct Controls {
    pub input: String,
    pub code_scroll: i64,
    pub first_lane: usize,
    pub first_register: usize,
    /// How many of the log's lines came before the last command.
    pub seen: usize,
}

fn pane<'a>(frame: &mut Frame, area: Rect, title: &str, lines: impl IntoIterator<Item = Line<'a>>) {
    frame.render_widget(
        Paragraph::new(Vec::from_iter(lines)).block(Block::bordered().title(format!(" {title} ").bold())),
        area,
    );
}

fn height(area: Rect) -> usize {
    area.height.saturating_sub(2).into()
}

fn marked((is_current, text): Marked) -> Line<'static> {
    if is_current { Line::from(text).reversed() } else { Line::from(text) }
}

fn last(lines: &[String], area: Rect) -> Vec<Line<'static>> {
    let columns = usize::from(area.width.saturating_sub(2)).max(1);
    let recent = &lines[lines.len().saturating_sub(height(area))..];
    let wrapped: Vec<_> = recent
        .iter()
        .flat_map(|line| textwrap::wrap(line, columns))
        .map(|line| Line::from(line.into_owned()))
        .collect();
    wrapped[wrapped.len().saturating_sub(height(area))..].to_vec()
}

pub fn draw(frame: &mut Frame, session: &mut Session, controls: &Controls, output: &[String], has_ended: bool) {
    // A long answer, such as the help, gets the room that it needs.
    let answer = (session.log.len().saturating_sub(controls.seen) as u16).saturating_add(2);
    let said = answer.clamp(frame.area().height / 5, frame.area().height * 2 / 3);
    let [heading, code, data, talk, prompt] =
        Layout::vertical([Length(1), Fill(2), Fill(1), Length(said), Length(1)]).areas(frame.area());
    let [log, printed] = Layout::horizontal([Fill(2), Fill(1)]).areas(talk);
    pane(frame, log, "Debugger", last(&session.log, log));
    pane(frame, printed, "Program output", last(output, printed));
    let typed = Line::from(format!("(softwarp) {}", controls.input));
    frame.set_cursor_position((prompt.x + typed.width() as u16, prompt.y));
    frame.render_widget(typed, prompt);
    frame.render_widget(Line::from(KEYS).reversed(), heading);
    let Session { stop: Some(stop), sources, shown_memory, .. } = session else {
        let state = if has_ended {
            "The program has ended. `quit` leaves."
        } else {
            "The program is running. Ctrl-C stops its next kernel."
        };
        return pane(frame, code.union(data), "softwarp", [state.into()]);
    };
    let [left, right] = Layout::horizontal([Fill(1), Fill(1)]).areas(code);
    let [source, instructions] = Layout::vertical([Fill(1), Fill(1)]).areas(left);
    let [warps, paths] =
        Layout::vertical([Fill(1), Length((2 * stop.warp().paths.len() as u16).clamp(4, 8) + 2)]).areas(right);
    let [registers, memory] = Layout::horizontal([Fill(3), Fill(2)]).areas(data);
    pane(frame, source, "Source", stop.source(sources, controls.code_scroll, height(source)).into_iter().map(marked));
    pane(
        frame,
        instructions,
        "Instructions",
        stop.instructions(controls.code_scroll, height(instructions)).into_iter().map(marked),
    );
    let listed = stop.warps().into_iter().skip((stop.view.selected + 1).saturating_sub(height(warps)));
    pane(
        frame,
        warps,
        &format!("Warps: in {}", stop.title()),
        listed.map(|line| marked((line.starts_with('>'), line))),
    );
    pane(frame, paths, "Paths, with lane 0 on the left", path_lines(stop));
    pane(frame, registers, "Registers", register_lines(stop, controls, registers));
    // Until the first `memory` command, the pane shows shared memory, or else what an argument points to.
    let pointers = stop.listing.arguments.clone().into_iter().map(Address::Global);
    let choices = shown_memory
        .iter()
        .copied()
        .chain([Address::Shared(0)].into_iter().chain(pointers).map(|at| (at, 128, Format::Hex)));
    let columns = (usize::from(memory.width).saturating_sub(17) / 9).max(1);
    let (title, rows) = choices
        .into_iter()
        .find_map(|shown| Some((words::address(shown.0), stop.memory(shown, 1 << columns.ilog2()).ok()?)))
        .unwrap_or_default();
    pane(frame, memory, &format!("Memory {title}"), rows.into_iter().map(Line::from));
}

fn path_lines(stop: &Stop) -> Vec<Line<'static>> {
    let lanes = |lanes: u64| {
        String::from_iter((0..stop.listing.warp_size).map(|lane| if lanes >> lane & 1 == 1 { '■' } else { '·' }))
    };
    let paths = stop.warp().paths.iter().enumerate();
    paths
        .flat_map(|(index, path)| {
            [
                Line::from(format!("{} {}", if index == 0 { '>' } else { '+' }, stop.state(path))),
                Line::from(format!("  {}", lanes(path.lanes))),
            ]
        })
        .collect()
}

/// Lanes that are not active are dim, and their numbers are in brackets.
fn register_lines(stop: &Stop, controls: &Controls, area: Rect) -> Vec<Line<'static>> {
    let active = stop.warp().paths.first().map_or(0, |path| path.lanes);
    let lanes = (controls.first_lane..stop.listing.warp_size as usize)
        .take(usize::from(area.width).saturating_sub(2 + NAME_COLUMNS) / VALUE_COLUMNS);
    let row = |name: &str, text: &dyn Fn(usize) -> String| {
        let cell = |lane: usize| {
            let cell = format!("{:>VALUE_COLUMNS$}", text(lane));
            if active >> lane & 1 == 1 { cell.into() } else { cell.dim() }
        };
        Line::from_iter([format!("{name:NAME_COLUMNS$}").bold()].into_iter().chain(lanes.clone().map(cell)))
    };
    let values = |register @ Register { name, values }: &Register| match words::is_uniform(register) {
        true => Line::from_iter([
            format!("{name:NAME_COLUMNS$}").bold(),
            format!("{:>VALUE_COLUMNS$} in all lanes", values[0].0).into(),
        ]),
        false => row(name, &|lane| shortened(&values[lane].0)),
    };
    let heading =
        row("lane", &|lane| if active >> lane & 1 == 1 { lane.to_string() } else { format!("({lane})") }).underlined();
    [heading].into_iter().chain(stop.view.registers.iter().skip(controls.first_register).map(values)).collect()
}

/// Fits a value in a column. A long address keeps its end, since addresses differ in their last digits.
fn shortened(value: &str) -> String {
    match value.parse::<f64>() {
        _ if value.len() < VALUE_COLUMNS => value.to_owned(),
        Ok(number) if (0.01..1e4).contains(&number.abs()) => value[..VALUE_COLUMNS - 1].to_owned(),
        Ok(number) => format!("{number:.2e}"),
        Err(_) => format!("…{}", &value[value.len() + 2 - VALUE_COLUMNS..]),
    }
}
