//! The state of a debugging session, and what each command does to it.

use softwarp_explain::{Sources, printable};
use softwarp_report::debug::{Address, Breakpoint, DebugEvent, DebugRequest, Goal, Listing, Trigger, View};
use softwarp_report::expression::Expression;

use super::command::{AddressText, BreakTarget, Command, Filter, Format, HELP, number};
use super::connections::{Connection, Connections};
use super::{expression, values, words};
use crate::check::{Suppressions, diagnostic};

const MOST_BYTES: u32 = 1 << 16;
const GONE: &str = "the process has gone";

pub struct Session {
    connections: Connections,
    pub stop: Option<Stop>,
    pub breakpoints: Vec<Breakpoint>,
    last_number: u32,
    /// The next launch that starts or continues will stop.
    pub pauses: bool,
    /// What to tell the user.
    pub log: Vec<String>,
    pub sources: Sources,
    /// What the last `memory` showed. It is read again at each stop.
    pub shown_memory: Option<(Address, u32, Format)>,
    /// The screen shows where a warp has stopped, so the log need not.
    pub is_on_screen: bool,
    suppressions: Suppressions,
}

pub struct Stop {
    connection: Connection,
    pub listing: Listing,
    pub view: View,
}

/// The linear index of these coordinates, with x varying fastest.
fn linear(numbers: &[u64], sizes: [u32; 3]) -> u64 {
    numbers
        .iter()
        .zip(sizes)
        .rev()
        .fold(0, |number: u64, (index, size)| number.saturating_mul(size.into()).saturating_add(*index))
}

impl Stop {
    /// With the bytes of the variable that it names, if any. A register's value is that of the first active lane.
    fn evaluate(
        &mut self,
        AddressText { is_shared, base, offset }: &AddressText,
    ) -> Result<(Address, Option<u64>), String> {
        let argument = base.strip_prefix("arg").and_then(|index| index.parse::<usize>().ok());
        let is_variable = self.view.locals.iter().any(|local| local.name == *base);
        let start: u64 = match argument.filter(|_| !is_variable) {
            Some(index) => *self.listing.arguments.get(index).ok_or(format!("the kernel has no {base}"))?,
            None if base.starts_with(|first: char| first.is_ascii_digit()) => number(base)?,
            None => match self.connection.ask(&DebugRequest::Fetch(base.to_owned())).ok_or(GONE)? {
                DebugEvent::Register(Some(register)) if !is_variable => register.values[self.view.lane].1,
                _ => {
                    let Some(DebugEvent::Extent(found)) =
                        self.connection.ask(&DebugRequest::Locate(expression::parse(base)?))
                    else {
                        return Err(GONE.to_owned());
                    };
                    return found.map(|(at, bytes)| match at {
                        Address::Global(start) => (Address::Global(start.wrapping_add(*offset)), Some(bytes)),
                        Address::Shared(start) => (Address::Shared(start.wrapping_add(*offset)), Some(bytes)),
                    });
                }
            },
        };
        Ok((if *is_shared { Address::Shared } else { Address::Global }(start.wrapping_add(*offset)), None))
    }

    fn check_lane(&self, lane: Option<usize>) -> Result<(), String> {
        let size = self.listing.warp_size;
        if lane.is_some_and(|lane| lane >= size as usize) { Err(format!("a warp has {size} lanes")) } else { Ok(()) }
    }

    fn print(&mut self, text: String, expression: Expression, lane: Option<usize>) -> Result<Vec<String>, String> {
        self.check_lane(lane)?;
        match (self.connection.ask(&DebugRequest::Evaluate(text, expression)), lane) {
            (Some(DebugEvent::Register(Some(register))), _) => Ok(vec![words::register(&register, lane)]),
            (Some(DebugEvent::Values(found)), Some(lane)) => Ok(vec![values::in_lane(&found?, lane)?]),
            (Some(DebugEvent::Values(found)), None) => Ok(values::across_lanes(&found?, None)),
            _ => Err(GONE.to_owned()),
        }
    }

    fn locals(&self, lane: Option<usize>) -> Result<Vec<String>, String> {
        self.check_lane(lane)?;
        match (&self.listing.lacks_variables, &self.view.locals[..], lane) {
            (Some(why), ..) => Err(format!("the kernel has no variables: {why}")),
            (_, [], _) => Ok(vec!["there are none here".to_owned()]),
            (_, all, Some(lane)) => all.iter().map(|each| values::in_lane(each, lane)).collect(),
            (_, all, None) => {
                Ok(all.iter().flat_map(|each| values::across_lanes(each, Some(self.view.lane))).collect())
            }
        }
    }

    fn choose_frame(&mut self, frame: Option<usize>) -> Result<Vec<String>, String> {
        let frame =
            frame.filter(|frame| *frame < self.view.frames.len()).ok_or("there is no such frame; `bt` lists them")?;
        let Some(DebugEvent::View(Some(view))) = self.connection.ask(&DebugRequest::SelectFrame(frame)) else {
            return Err(GONE.to_owned());
        };
        self.view = view;
        Ok(vec![self.backtrace().swap_remove(frame)])
    }

    pub fn memory(
        &mut self,
        (at, count, format): (Address, u32, Format),
        columns: usize,
    ) -> Result<Vec<String>, String> {
        match self
            .connection
            .ask(&DebugRequest::Read { at, bytes: count.saturating_mul(words::size_of(format) as u32).min(MOST_BYTES) })
        {
            Some(DebugEvent::Bytes(Some(bytes))) => Ok(words::memory(at, &bytes, format, columns)),
            Some(_) => Err(format!("there is no memory at {}", words::address(at))),
            None => Err(GONE.to_owned()),
        }
    }
}

impl Session {
    pub fn new(connections: Connections, sources: Sources, suppressions: Suppressions) -> Self {
        let (stop, breakpoints, last_number, log, shown_memory, is_on_screen) = Default::default();
        Self {
            connections,
            stop,
            breakpoints,
            last_number,
            pauses: true,
            log,
            sources,
            shown_memory,
            is_on_screen,
            suppressions,
        }
    }

    /// Serves the program for a moment, while nothing is stopped.
    pub fn wait(&mut self) {
        match self.connections.next() {
            Some((mut connection, DebugEvent::Ready { .. })) => {
                connection.send(&DebugRequest::Proceed { breakpoints: self.breakpoints.clone(), pause: self.pauses });
                self.connections.give_back(connection);
            }
            Some((mut connection, DebugEvent::Found(finding))) => {
                let pause = !self.suppressions.cover(&finding);
                let text = diagnostic::render(&finding, &mut self.sources, false);
                self.log.extend(text.lines().filter(|_| pause).map(str::to_owned));
                connection.send(&DebugRequest::Proceed { breakpoints: Vec::new(), pause });
                self.connections.give_back(connection);
            }
            Some((connection, DebugEvent::Stopped { reason, listing, view, result })) => {
                let stop = self.stop.insert(Stop { connection, listing, view });
                self.pauses = false;
                self.log.push(printable(&reason));
                self.log.extend(stop.describe(&mut self.sources).into_iter().filter(|_| !self.is_on_screen));
                self.log.extend(result.iter().flat_map(|result| values::across_lanes(result, None)));
            }
            _ => {}
        }
    }

    pub fn obey(&mut self, command: Command) {
        match self.answer(command) {
            Ok(lines) => self.log.extend(lines),
            Err(why) => self.log.push(format!("error: {}", printable(&why))),
        }
    }

    fn answer(&mut self, command: Command) -> Result<Vec<String>, String> {
        let stop = self.stop.as_mut().ok_or("no kernel is stopped");
        Ok(match command {
            Command::Help => HELP.lines().map(str::to_owned).collect(),
            Command::Breakpoints if self.breakpoints.is_empty() => vec!["there are no breakpoints".to_owned()],
            Command::Breakpoints => self.breakpoints.iter().map(words::breakpoint).collect(),
            Command::Delete(number) => {
                let deleted = self
                    .breakpoints
                    .extract_if(.., |breakpoint| number.is_none_or(|number| number == breakpoint.number))
                    .count();
                return if deleted > 0 { Ok(Vec::new()) } else { Err("there is no such breakpoint".to_owned()) };
            }
            Command::Resume(Goal::Finish)
                if stop.as_ref().is_ok_and(|stop| stop.view.frame + 1 >= stop.view.frames.len()) =>
            {
                return Err("this is the kernel itself, which returns to nothing; `continue` runs on".to_owned());
            }
            Command::Resume(goal) => {
                stop?.connection.send(&DebugRequest::Resume { breakpoints: self.breakpoints.clone(), goal });
                self.stop.take().into_iter().for_each(|stop| self.connections.give_back(stop.connection));
                Vec::new()
            }
            Command::Break(target, filter, condition) => {
                let stop = stop?;
                let trigger = match target {
                    BreakTarget::Kernel(name) => Trigger::Kernel(name),
                    BreakTarget::Instruction(line) => Trigger::Instruction(line),
                    BreakTarget::Line(file, line) => Trigger::Line(
                        file.or_else(|| stop.file().map(str::to_owned))
                            .ok_or("this kernel has no lines; build it with -lineinfo")?,
                        line,
                    ),
                };
                let note = (!stop.has(&trigger)).then(|| "  this kernel has nothing there; a later one may".to_owned());
                self.add(trigger, filter, condition).into_iter().chain(note).collect()
            }
            Command::Watch(address, bytes, filter) => {
                let stop = stop?;
                let (at, own_bytes) = stop.evaluate(&address)?;
                let bytes =
                    bytes.or(own_bytes.and_then(|bytes| bytes.try_into().ok()).filter(|bytes| *bytes > 0)).unwrap_or(4);
                stop.memory((at, 1, Format::Byte), 1)?;
                Vec::from_iter(self.add(Trigger::Write(at, bytes), filter, None))
            }
            Command::Warps => stop?.warps(),
            Command::Warp(warp, Filter { block, .. }) => {
                let stop = stop?;
                let block = block.map(|block| linear(&block, stop.listing.grid));
                let Some(DebugEvent::View(Some(view))) = stop.connection.ask(&DebugRequest::Select { block, warp })
                else {
                    return Err("no such warp is running; `warps` lists those that are, and `break block B` goes to another block".to_owned());
                };
                stop.view = view;
                if self.is_on_screen { Vec::new() } else { stop.describe(&mut self.sources) }
            }
            Command::Where => stop?.describe(&mut self.sources),
            Command::List => stop?.source(&mut self.sources, 0, 11).into_iter().map(|(_, line)| line).collect(),
            Command::Registers(lane) => {
                let stop = stop?;
                let lane = lane.map(|lane| lane as usize);
                stop.check_lane(lane)?;
                stop.view.registers.iter().map(|register| words::register(register, lane)).collect()
            }
            Command::Print(text, expression, lane) => stop?.print(text, expression, lane)?,
            Command::Locals(lane) => stop?.locals(lane)?,
            Command::Backtrace => stop?.backtrace(),
            Command::Frame(frame) => stop?.choose_frame(Some(frame))?,
            Command::Up(count) => stop
                .map_err(str::to_owned)
                .and_then(|stop| stop.choose_frame(stop.view.frame.checked_add_signed(count)))?,
            Command::Memory(address, count, format) => {
                let stop = stop?;
                let shown = (stop.evaluate(&address)?.0, count, format);
                stop.memory(shown, 8).inspect(|_| self.shown_memory = Some(shown))?
            }
            Command::Arguments if stop.as_ref().is_ok_and(|stop| stop.listing.arguments.is_empty()) => {
                vec!["the kernel has none".to_owned()]
            }
            Command::Arguments => stop?
                .listing
                .arguments
                .iter()
                .enumerate()
                .map(|(index, value)| format!("arg{index} = {value:#x} ({value})"))
                .collect(),
            Command::Quit => Vec::new(),
        })
    }

    fn add(
        &mut self,
        trigger: Trigger,
        Filter { block, thread }: Filter,
        condition: Option<(String, Expression)>,
    ) -> Option<String> {
        let listing = &self.stop.as_ref()?.listing;
        let thread = thread.map(|thread| linear(&thread, listing.block).try_into().unwrap_or(u32::MAX));
        self.last_number += 1;
        self.breakpoints.push(Breakpoint {
            number: self.last_number,
            trigger,
            block: block.map(|block| linear(&block, listing.grid)),
            thread,
            condition,
        });
        self.breakpoints.last().map(words::breakpoint)
    }
}
