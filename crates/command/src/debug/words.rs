//! A stopped launch in words, for a script and for the screen alike.

use std::path::Path as FilePath;

use softwarp_explain::{Sources, printable, short_name};
use softwarp_report::Location;
use softwarp_report::debug::{Address, Breakpoint, ListedInstruction, Path, PathState, Register, Trigger, Warp};

use super::command::Format;
use super::session::Stop;

pub const NAME_COLUMNS: usize = 60;

/// A line of a listing, and whether the selected warp is there.
pub type Marked = (bool, String);

impl Stop {
    pub fn warp(&self) -> &Warp {
        &self.view.warps[self.view.selected]
    }

    fn instruction(&self, path: &Path) -> Option<&ListedInstruction> {
        self.listing.instructions.get(path.instruction as usize)
    }

    /// The source file of the selected warp's line, or else the kernel's first file.
    pub fn file(&self) -> Option<&str> {
        let own = self.warp().paths.iter().filter_map(|path| self.instruction(path));
        own.chain(&self.listing.instructions).find_map(|listed| Some(&*listed.location.as_ref()?.file))
    }

    pub fn has(&self, trigger: &Trigger) -> bool {
        let mut instructions = self.listing.instructions.iter();
        match trigger {
            Trigger::Line(file, line) => instructions
                .filter_map(|listed| listed.location.as_ref())
                .any(|at| at.line == *line && FilePath::new(&at.file).ends_with(file)),
            Trigger::Instruction(line) => instructions.any(|listed| listed.line == *line),
            Trigger::Kernel(name) => {
                self.listing.kernel.contains(name)
                    || self.listing.functions.iter().any(|own| name.rsplit("::").next() == Some(own))
            }
            Trigger::Write(..) => true,
        }
    }

    fn number(&self, listed: &ListedInstruction) -> String {
        if self.listing.is_machine_code { format!("{:#x}", listed.line) } else { listed.line.to_string() }
    }

    pub fn instruction_place(&self, instruction: u32) -> String {
        match self.listing.instructions.get(instruction as usize) {
            Some(ListedInstruction { location: Some(at), .. }) => file_and_line(at),
            Some(listed) => format!("*{}", self.number(listed)),
            None => "the end".to_owned(),
        }
    }

    pub fn state(&self, path: &Path) -> String {
        let state = match path.state {
            PathState::Running => "running",
            PathState::Waiting => "waiting",
            PathState::Meeting => "waiting for other lanes",
            PathState::AtBarrier(number) => &format!("at barrier {number}"),
            PathState::Masked => return "left out by EXEC".to_owned(),
        };
        format!("{state} at {}", self.instruction_place(path.instruction))
    }

    pub fn mask(&self, lanes: u64) -> String {
        format!("{lanes:#0width$x}", width = 2 + self.listing.warp_size as usize / 4)
    }

    pub fn title(&self) -> String {
        let Warp { block, number, .. } = self.warp();
        format!("`{}`, block {block}, warp {number}", short_name(&self.listing.kernel, NAME_COLUMNS - 10))
    }

    pub fn describe(&self, sources: &mut Sources) -> Vec<String> {
        let mut lines = vec![format!("  in {}", self.title())];
        if let Some(listed) = self.warp().paths.first().and_then(|path| self.instruction(path)) {
            let source = listed
                .location
                .as_ref()
                .and_then(|at| Some(format!("  {:>6}  {}", at.line, printable(sources.line(&at.file, at.line)?))));
            lines.extend(source.into_iter().chain([format!(
                "  {:>6}  {}",
                format!("*{}", self.number(listed)),
                printable(&listed.text)
            )]));
        }
        lines.extend(
            self.warp().paths.iter().map(|path| format!("  lanes {} {}", self.mask(path.lanes), self.state(path))),
        );
        lines
    }

    pub fn warps(&self) -> Vec<String> {
        let row = |(index, Warp { block, number, paths }): (usize, &Warp)| {
            let state = paths
                .first()
                .map_or("exited".to_owned(), |path| format!("{} {}", self.mask(path.lanes), self.state(path)));
            let more = if paths.len() > 1 { format!(" +{}", paths.len() - 1) } else { String::new() };
            format!(
                "{} block {block} warp {number:<2} {state}{more}",
                if index == self.view.selected { '>' } else { ' ' }
            )
        };
        self.view.warps.iter().enumerate().map(row).collect()
    }

    /// `>` marks the path that runs, and `+` one that waits.
    fn mark(&self, is_there: impl Fn(&Path) -> bool) -> char {
        self.warp().paths.iter().position(is_there).map_or(' ', |index| if index == 0 { '>' } else { '+' })
    }

    /// `count` lines around the selected warp's, moved by `scroll`.
    pub fn source(&self, sources: &mut Sources, scroll: i64, count: usize) -> Vec<Marked> {
        let next =
            self.warp().paths.first().map_or(0, |path| path.instruction as usize).min(self.listing.instructions.len());
        let (before, after) = self.listing.instructions.split_at(next);
        let caller = self
            .view
            .frames
            .get(self.view.frame)
            .filter(|_| self.view.frame > 0)
            .and_then(|frame| frame.location.as_ref());
        let Some(at) =
            caller.or_else(|| after.iter().chain(before.iter().rev()).find_map(|listed| listed.location.as_ref()))
        else {
            return vec![(false, "This kernel has no line information.".to_owned())];
        };
        if sources.line(&at.file, 1).is_none() {
            return vec![(false, printable(&format!("{} cannot be read.", at.file)))];
        }
        let line = |number: u32| {
            let is_there = |path: &Path| {
                self.instruction(path)
                    .and_then(|listed| listed.location.as_ref())
                    .is_some_and(|own| own.line == number && own.file == at.file)
            };
            let text: String = sources
                .line(&at.file, number)?
                .replace('\t', "    ")
                .chars()
                .filter(|character| !character.is_control())
                .collect();
            let is_current = caller.map_or(self.mark(is_there) == '>', |call| call.line == number);
            Some((is_current, format!("{} {number:>4}  {text}", self.mark(is_there))))
        };
        ((i64::from(at.line) + scroll - count as i64 / 2).max(1) as u32..).take(count).map_while(line).collect()
    }

    pub fn instructions(&self, scroll: i64, count: usize) -> Vec<Marked> {
        let first =
            self.warp().paths.first().map_or(0, |path| i64::from(path.instruction) + scroll - count as i64 / 3).max(0);
        let line = |(index, listed): (u32, &ListedInstruction)| {
            let mark = self.mark(|path| path.instruction == index);
            (mark == '>', format!("{mark} {:>6}  {}", self.number(listed), printable(&listed.text)))
        };
        (0..).zip(&self.listing.instructions).skip(first as usize).take(count).map(line).collect()
    }
}

pub fn file_and_line(at: &Location) -> String {
    printable(&format!("{}:{}", FilePath::new(&at.file).file_name().unwrap_or_default().display(), at.line))
}

pub fn address(at: Address) -> String {
    match at {
        Address::Global(address) => format!("{address:#x}"),
        Address::Shared(offset) => format!("shared {offset:#x}"),
    }
}

pub fn breakpoint(Breakpoint { number, trigger, block, thread, condition }: &Breakpoint) -> String {
    let place = match trigger {
        Trigger::Kernel(name) if name.is_empty() => "any kernel".to_owned(),
        Trigger::Kernel(name) => format!("`{name}`"),
        Trigger::Line(file, line) => format!("{file}:{line}"),
        Trigger::Instruction(line) => format!("*{line}"),
        Trigger::Write(at, bytes) => format!("a write to {bytes} bytes at {}", address(*at)),
    };
    let filter =
        block.iter().map(|block| format!(", block {block}")).chain(thread.map(|thread| format!(", thread {thread}")));
    let filter = filter.chain(condition.iter().map(|(text, _)| format!(", if {text}")));
    printable(&format!("breakpoint {number} is on {place}{}", String::from_iter(filter)))
}

pub fn is_uniform(register: &Register) -> bool {
    register.values.iter().all(|(_, bits)| *bits == register.values[0].1)
}

pub fn register(register @ Register { name, values }: &Register, lane: Option<usize>) -> String {
    match lane {
        Some(lane) => format!("{name} = {}", values[lane].0),
        None if is_uniform(register) => format!("{name} = {} in all lanes", values[0].0),
        None => format!("{name} = {}", values.iter().map(|(text, _)| &**text).collect::<Vec<_>>().join(" ")),
    }
}

pub fn size_of(format: Format) -> usize {
    match format {
        Format::Byte => 1,
        Format::Double => 8,
        _ => 4,
    }
}

/// A memory dump, with `columns` values in each row.
pub fn memory(at: Address, bytes: &[u8], format: Format, columns: usize) -> Vec<String> {
    let value = |bytes: &[u8]| {
        let bits = bytes.iter().rev().fold(0, |bits, byte| bits << 8 | u64::from(*byte));
        match format {
            Format::Hex => format!(" {bits:08x}"),
            Format::Byte => format!(" {bits:02x}"),
            Format::Int => format!(" {:>8}", bits as i32),
            Format::Float => format!(" {:>8?}", f32::from_bits(bits as u32)),
            Format::Double => format!(" {:>8?}", f64::from_bits(bits)),
        }
    };
    let (Address::Global(start) | Address::Shared(start), step) = (at, columns * size_of(format));
    let row = |(row, offset): (&[u8], u64)| {
        format!("{:#06x}:{}", start + offset, String::from_iter(row.chunks(size_of(format)).map(value)))
    };
    bytes.chunks(step).zip((0..).step_by(step)).map(row).collect()
}
