//! The debugger's commands.

use std::str::FromStr;

use softwarp_report::debug::Goal;
use softwarp_report::expression::Expression;

use super::expression;

/// It fits a terminal of 80 by 24.
pub const HELP: &str = "\
continue, c     F5   run everything to the next stop
next, n         F10  run the warp to another line or path, into calls
over, o         F8   the same, over calls;  finish  runs out of this function
step [N], s     F11  run its next instructions;  barrier (F6)  up to a barrier
break [WHERE] [block B] [thread T] [if CONDITION], b
                WHERE is LINE, FILE:LINE, FUNCTION, KERNEL, *PTX-LINE or *ADDR
watch ADDRESS [BYTES] [block B] [thread T]    stop after a write there
breakpoints     list them;  delete [N]  removes one, or all
print EXPRESSION [lane L], p    across the lanes: sum, a[i].x, *p@8, %r1
locals [lane L] the variables in scope, of a kernel that is built with -G
bt              the call stack;  frame N, up, down  choose a frame
where           the warp's line, instruction and paths;  list  shows the source
warps           list them;  warp N [block B]  or Tab chooses one
registers [LANE], r    the latest registers;  arguments  the kernel's
memory ADDRESS [COUNT] [hex|int|float|double|byte], x
                ADDRESS is a variable, or [shared] and a number, a register
                or argN, with any +OFFSET
quit, q         end the program.  Enter repeats a step.  F2 changes the pane.
PgUp and PgDn scroll the code, and the arrows the lanes and their rows.";

#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    Resume(Goal),
    /// With any condition, and its text.
    Break(BreakTarget, Filter, Option<(String, Expression)>),
    Watch(AddressText, Option<u32>, Filter),
    Breakpoints,
    Delete(Option<u32>),
    Warps,
    Warp(u32, Filter),
    Where,
    List,
    Registers(Option<u32>),
    /// With its text, and any lane.
    Print(String, Expression, Option<usize>),
    Locals(Option<usize>),
    Backtrace,
    Frame(usize),
    /// To the caller's frame, or with -1 to the callee's.
    Up(isize),
    Memory(AddressText, u32, Format),
    Arguments,
    Help,
    Quit,
}

#[derive(Clone, Debug, PartialEq)]
pub enum BreakTarget {
    /// With no name, any kernel.
    Kernel(String),
    /// With no file, the current one.
    Line(Option<String>, u32),
    Instruction(u32),
}

/// Limits a command to a block or a thread. Each is a linear index, or up to three coordinates.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filter {
    pub block: Option<Vec<u64>>,
    pub thread: Option<Vec<u64>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AddressText {
    pub is_shared: bool,
    pub base: String,
    pub offset: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Hex,
    Int,
    Float,
    Double,
    Byte,
}

pub fn number<T: TryFrom<u64>>(word: &str) -> Result<T, String> {
    let value = word.strip_prefix("0x").map_or_else(|| word.parse(), |digits| u64::from_str_radix(digits, 16));
    value.ok().and_then(|value| value.try_into().ok()).ok_or_else(|| format!("`{word}` is not a number that fits here"))
}

fn count(word: Option<&&str>, default: u32) -> Result<u32, String> {
    match word.map_or(Ok(default), |word| number(word))? {
        0 => Err("the count must be at least 1".to_owned()),
        count => Ok(count),
    }
}

/// Parses and removes `block B` and `thread T` at the end of `words`.
fn filter(words: &mut Vec<&str>) -> Result<Filter, String> {
    let mut filter = Filter::default();
    while let [.., key @ ("block" | "thread"), value] = words[..] {
        let numbers = value.trim_matches(['(', ')']).split(',').map(number).collect::<Result<Vec<u64>, _>>()?;
        if numbers.len() > 3 {
            return Err(format!("`{value}` has more than three numbers"));
        }
        *if key == "block" { &mut filter.block } else { &mut filter.thread } = Some(numbers);
        words.truncate(words.len() - 2);
    }
    Ok(filter)
}

/// Parses and removes an address at the start of `words`.
fn address(words: &mut Vec<&str>) -> Result<AddressText, String> {
    let is_shared = words.first() == Some(&"shared");
    let text = words
        .drain(..words.len().min(1 + usize::from(is_shared)))
        .nth(is_shared.into())
        .ok_or("an address is needed")?;
    let is_offset = |(_, last): &(&str, &str)| {
        last.starts_with(|first: char| first.is_ascii_digit()) && !last.ends_with([']', ')'])
    };
    let (base, offset) = text.rsplit_once('+').filter(is_offset).unwrap_or((text, "0"));
    Ok(AddressText { is_shared, base: base.to_owned(), offset: number(offset)? })
}

/// Parses and removes `lane L` at the end of `words`.
fn lane(words: &mut Vec<&str>) -> Result<Option<usize>, String> {
    let [.., "lane", value] = words[..] else { return Ok(None) };
    // `print lane +1` is about a variable.
    let lane = value.starts_with(|first: char| first.is_ascii_digit()).then(|| number(value)).transpose()?;
    words.truncate(words.len() - if lane.is_some() { 2 } else { 0 });
    Ok(lane)
}

fn with_text(words: &[&str]) -> Result<(String, Expression), String> {
    let text = words.join(" ");
    expression::parse(&text).map(|parsed| (text, parsed))
}

fn target(text: &str) -> Result<BreakTarget, String> {
    let is_number = |text: &str| text.starts_with(|first: char| first.is_ascii_digit());
    Ok(match (text.strip_prefix('*'), text.rsplit_once(':')) {
        (Some(line), _) => BreakTarget::Instruction(number(line)?),
        (_, Some((file, line))) if is_number(line) => BreakTarget::Line(Some(file.to_owned()), number(line)?),
        _ if is_number(text) => BreakTarget::Line(None, number(text)?),
        _ if ["block", "thread"].contains(&text) => return Err(format!("`{text}` needs a number")),
        _ => BreakTarget::Kernel(text.to_owned()),
    })
}

impl FromStr for Command {
    type Err = String;

    fn from_str(line: &str) -> Result<Self, String> {
        let mut words: Vec<&str> = line.split_whitespace().collect();
        let verb = if words.is_empty() { "" } else { words.remove(0) };
        let optional = |words: &[&str]| words.first().map(|word| number(word)).transpose();
        let (command, used) = match verb {
            "step" | "s" => (Self::Resume(Goal::Instructions(count(words.first(), 1)?)), 1),
            "next" | "n" => (Self::Resume(Goal::Line), 0),
            "over" | "o" => (Self::Resume(Goal::LineOverCalls), 0),
            "finish" | "fin" => (Self::Resume(Goal::Finish), 0),
            "barrier" => (Self::Resume(Goal::Barrier), 0),
            "continue" | "c" => (Self::Resume(Goal::Continue), 0),
            "break" | "b" => {
                let condition = words
                    .iter()
                    .position(|word| *word == "if" || word.starts_with("if("))
                    .map(|at| words.split_off(at));
                let condition =
                    condition.map(|words| with_text(&[words.join(" ")["if".len()..].trim()])).transpose()?;
                let filter = filter(&mut words)?;
                (Self::Break(target(&words.join(" "))?, filter, condition), words.len())
            }
            "watch" => {
                let (filter, address) = (filter(&mut words)?, address(&mut words)?);
                (Self::Watch(address, words.first().map(|word| count(Some(word), 1)).transpose()?, filter), 1)
            }
            "breakpoints" => (Self::Breakpoints, 0),
            "delete" => (Self::Delete(optional(&words)?), 1),
            "warps" => (Self::Warps, 0),
            "warp" => {
                let filter = filter(&mut words)?;
                (
                    Self::Warp(
                        optional(&words)?
                            .filter(|_| filter.thread.is_none())
                            .ok_or("`warp` takes a number, and may take a block")?,
                        filter,
                    ),
                    1,
                )
            }
            "where" => (Self::Where, 0),
            "list" => (Self::List, 0),
            "registers" | "r" => (Self::Registers(optional(&words)?), 1),
            "print" | "p" if words.is_empty() => {
                return Err("`print` needs a variable, a register or an expression".to_owned());
            }
            "print" | "p" => {
                let (lane, (text, parsed)) = (lane(&mut words)?, with_text(&words)?);
                (Self::Print(text, parsed, lane), words.len())
            }
            "locals" => (Self::Locals(lane(&mut words)?), 0),
            "info" if words.first() == Some(&"locals") => (Self::Locals(lane(&mut words)?), 1),
            "bt" | "backtrace" => (Self::Backtrace, 0),
            "frame" | "f" => (words.first().map(|word| number(word)).transpose()?.map_or(Self::Up(0), Self::Frame), 1),
            "up" => (Self::Up(1), 0),
            "down" => (Self::Up(-1), 0),
            "memory" | "x" => {
                let address = address(&mut words)?;
                let formats = [
                    ("hex", Format::Hex),
                    ("int", Format::Int),
                    ("float", Format::Float),
                    ("double", Format::Double),
                    ("byte", Format::Byte),
                ];
                let format = formats.into_iter().find(|(name, _)| words.pop_if(|last| last == name).is_some());
                (Self::Memory(address, count(words.first(), 32)?, format.map_or(Format::Hex, |(_, format)| format)), 1)
            }
            "arguments" => (Self::Arguments, 0),
            "help" | "h" | "?" => (Self::Help, 0),
            "quit" | "q" => (Self::Quit, 0),
            _ => return Err(format!("there is no command `{verb}`; `help` lists them")),
        };
        words.get(used).map_or(Ok(command), |extra| Err(format!("`{verb}` has no use for `{extra}`")))
    }
}
