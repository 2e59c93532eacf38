//! The state of a debugging session, and what each command does to it.

use softwarp_explain::{Sources, printable};
use softwarp_report::debug::{Address, Breakpoint, DebugEvent, DebugRequest, Listing, Register, Trigger, View};

use super::command::{BreakTarget, Command, Expression, Filter, Format, HELP, number};
use super::connections::{Connection, Connections};
use super::words;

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
    fn register(&mut self, name: &str) -> Result<Register, String> {
        match self.connection.ask(&DebugRequest::Fetch(name.to_owned())) {
            Some(DebugEvent::Register(found)) => {
                found.ok_or_else(|| format!("this function uses no register `{name}`"))
            }
            _ => Err(GONE.to_owned()),
        }
    }

    /// A register's value is that of the first active lane.
    fn evaluate(&mut self, Expression { is_shared, base, offset }: &Expression) -> Result<Address, String> {
        let start: u64 = match base.strip_prefix("arg") {
            Some(index) => {
                *self.listing.arguments.get(number::<usize>(index)?).ok_or(format!("the kernel has no {base}"))?
            }
            None if base.starts_with(|first: char| first.is_ascii_digit()) => number(base)?,
            None => {
                let lane = self.warp().paths.first().map_or(0, |path| path.lanes.trailing_zeros() as usize);
                let values = self.register(base)?.values;
                values[lane % values.len()].1
            }
        };
        Ok(if *is_shared { Address::Shared } else { Address::Global }(start.wrapping_add(*offset)))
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
    pub fn new(connections: Connections, sources: Sources) -> Self {
        let (stop, breakpoints, last_number, log, shown_memory) = Default::default();
        Self { connections, stop, breakpoints, last_number, pauses: true, log, sources, shown_memory }
    }

    /// Serves the program for a moment, while nothing is stopped.
    pub fn wait(&mut self) {
        match self.connections.next() {
            Some((mut connection, DebugEvent::Ready { .. })) => {
                connection.send(&DebugRequest::Proceed { breakpoints: self.breakpoints.clone(), pause: self.pauses });
                self.connections.give_back(connection);
            }
            Some((connection, DebugEvent::Stopped { reason, listing, view })) => {
                let stop = self.stop.insert(Stop { connection, listing, view });
                self.pauses = false;
                self.log.push(printable(&reason));
                self.log.extend(stop.describe(&mut self.sources));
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
            Command::Resume(goal) => {
                stop?.connection.send(&DebugRequest::Resume { breakpoints: self.breakpoints.clone(), goal });
                self.stop.take().into_iter().for_each(|stop| self.connections.give_back(stop.connection));
                Vec::new()
            }
            Command::Break(target, filter) => {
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
                self.add(trigger, filter).into_iter().chain(note).collect()
            }
            Command::Watch(address, bytes, filter) => {
                let stop = stop?;
                let at = stop.evaluate(&address)?;
                stop.memory((at, 1, Format::Byte), 1)?;
                Vec::from_iter(self.add(Trigger::Write(at, bytes), filter))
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
                stop.describe(&mut self.sources)
            }
            Command::Where => stop?.describe(&mut self.sources),
            Command::List => stop?.source(&mut self.sources, 0, 11).into_iter().map(|(_, line)| line).collect(),
            Command::Registers(lane) => {
                let stop = stop?;
                if lane.is_some_and(|lane| lane >= stop.listing.warp_size) {
                    return Err(format!("a warp has {} lanes", stop.listing.warp_size));
                }
                stop.view.registers.iter().map(|register| words::register(register, lane)).collect()
            }
            Command::Print(name) => vec![words::register(&stop?.register(&name)?, None)],
            Command::Memory(address, count, format) => {
                let stop = stop?;
                let shown = (stop.evaluate(&address)?, count, format);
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

    fn add(&mut self, trigger: Trigger, Filter { block, thread }: Filter) -> Option<String> {
        let listing = &self.stop.as_ref()?.listing;
        let thread = thread.map(|thread| linear(&thread, listing.block).try_into().unwrap_or(u32::MAX));
        self.last_number += 1;
        self.breakpoints.push(Breakpoint {
            number: self.last_number,
            trigger,
            block: block.map(|block| linear(&block, listing.grid)),
            thread,
        });
        self.breakpoints.last().map(words::breakpoint)
    }
}
