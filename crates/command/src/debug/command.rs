//! The debugger's commands.

use std::str::FromStr;

use softwarp_report::debug::Goal;

pub const HELP: &str = "\
step [N], s          run the warp's next instructions
next, n              run it to another line, or another path
barrier              run it up to its next barrier
continue, c          run everything to the next stop
break WHERE [block B] [thread T], b
                     WHERE is LINE, FILE:LINE, *PTX-LINE, *ADDRESS or KERNEL, and may be left out
watch ADDRESS [BYTES] [block B] [thread T]
                     stop after a write there
breakpoints          list them;  delete [N] removes one, or all
warps                list them;  warp N [block B] chooses one
where                the warp's line, instruction and paths;  list shows the source
registers [LANE], r  the latest registers;  print REGISTER, p shows any
memory ADDRESS [COUNT] [hex|int|float|double|byte], x
                     ADDRESS is [shared] and a number, a register or argN, with any +OFFSET
arguments            the kernel's
quit, q              end the program";

#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    Resume(Goal),
    Break(BreakTarget, Filter),
    Watch(Expression, u32, Filter),
    Breakpoints,
    Delete(Option<u32>),
    Warps,
    Warp(u32, Filter),
    Where,
    List,
    Registers(Option<u32>),
    Print(String),
    Memory(Expression, u32, Format),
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
pub struct Expression {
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
fn expression(words: &mut Vec<&str>) -> Result<Expression, String> {
    let is_shared = words.first() == Some(&"shared");
    let text = words
        .drain(..words.len().min(1 + usize::from(is_shared)))
        .nth(is_shared.into())
        .ok_or("an address is needed")?;
    let (base, offset) = text.split_once('+').unwrap_or((text, "0"));
    Ok(Expression { is_shared, base: base.to_owned(), offset: number(offset)? })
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
            "barrier" => (Self::Resume(Goal::Barrier), 0),
            "continue" | "c" => (Self::Resume(Goal::Continue), 0),
            "break" | "b" => {
                let filter = filter(&mut words)?;
                (Self::Break(target(&words.join(" "))?, filter), words.len())
            }
            "watch" => {
                let (filter, address) = (filter(&mut words)?, expression(&mut words)?);
                (Self::Watch(address, count(words.first(), 4)?, filter), 1)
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
            "print" | "p" => (Self::Print(words.first().ok_or("`print` needs a register")?.to_string()), 1),
            "memory" | "x" => {
                let address = expression(&mut words)?;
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
