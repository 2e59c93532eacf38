//! A module's instructions, as `rspirv` parses them.

use std::hash::BuildHasher;
use std::ops::Range;

use rspirv::binary::{Consumer, Disassemble, ParseAction};
use rspirv::dr::{self, Operand};
use rspirv::grammar::INSTRUCTION_TABLE;
use rspirv::spirv::{MAGIC_NUMBER, Op};
use rustc_hash::FxBuildHasher;

use crate::error::{Error, OrDamaged, Result, damaged, ensure};
use crate::limits;

const HEADER_WORDS: usize = 5;
/// Of an instruction's text.
const MOST_CHARACTERS: usize = 160;

pub struct Module {
    pub(crate) instructions: Vec<Instruction>,
    /// Of its words, to tell it from other modules.
    pub hash: u64,
}

pub(crate) struct Instruction {
    /// From 1.
    pub number: u32,
    pub op: Op,
    parsed: dr::Instruction,
    /// After its type and its result.
    pub words: Box<[u32]>,
}

#[derive(Default)]
struct Collector(Vec<dr::Instruction>);

impl Consumer for Collector {
    fn initialize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn finalize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_header(&mut self, _: dr::ModuleHeader) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_instruction(&mut self, instruction: dr::Instruction) -> ParseAction {
        self.0.push(instruction);
        ParseAction::Continue
    }
}

fn name_of(number: usize, first_word: u32) -> String {
    let opcode = first_word & 0xffff;
    let name =
        INSTRUCTION_TABLE.lookup_opcode(opcode).map_or(format!("opcode {opcode}"), |it| format!("Op{}", it.opname));
    format!("SPIR-V instruction {number} ({name})")
}

/// Gives the words for the parser, and each instruction's place in them.
///
/// `OpSpecConstantOp` becomes the operation that it names, since the parser cannot read those that have a list.
fn frame(words: &[u32]) -> Result<(Vec<u32>, Vec<Range<usize>>)> {
    let (header, mut rest) = words.split_at_checked(HEADER_WORDS).or_damaged("it is shorter than SPIR-V's header")?;
    ensure(header[0] == MAGIC_NUMBER, "it does not start with SPIR-V's magic number")?;
    let (mut framed, mut places) = (header.to_vec(), Vec::new());
    while let Some(&first) = rest.first() {
        let (count, start) = ((first >> 16) as usize, framed.len());
        let own =
            rest.get(..count).filter(|_| count > 0).or_damaged("its length is 0, or reaches past the module's end");
        match own.map_err(|error| error.at(|| name_of(places.len() + 1, first)))? {
            &[_, ty, result, opcode, ref operands @ ..] if first & 0xffff == Op::SpecConstantOp as u32 => {
                let is_nested = opcode & 0xffff == Op::SpecConstantOp as u32;
                let opcode = if is_nested { u16::MAX } else { opcode as u16 };
                framed.extend([(count as u32 - 1) << 16 | u32::from(opcode), ty, result].iter().chain(operands));
            }
            own => framed.extend(own),
        }
        places.push(start..framed.len());
        rest = &rest[count..];
    }
    Ok((framed, places))
}

impl Module {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        limits::check(bytes.len() as u64, limits::MODULE_BYTES as u64, "bytes in a module")?;
        let (words, rest) = bytes.as_chunks();
        ensure(rest.is_empty(), "its size is no multiple of four bytes")?;
        let (words, places) = frame(&Vec::from_iter(words.iter().copied().map(u32::from_le_bytes)))?;
        let mut collector = Collector::default();
        if let Err(state) = rspirv::binary::parse_words(&words, &mut collector) {
            let (done, error) = (collector.0.len(), damaged::<()>(state.to_string()).unwrap_err());
            return Err(places
                .get(done)
                .into_iter()
                .fold(error, |error, at| error.at(|| name_of(done + 1, words[at.start]))));
        }
        let instruction = |((parsed, place), number): ((dr::Instruction, Range<usize>), u32)| {
            let skipped = 1 + parsed.result_type.iter().len() + parsed.result_id.iter().len();
            Instruction { number, op: parsed.class.opcode, words: words[place][skipped..].into(), parsed }
        };
        Ok(Self {
            instructions: collector.0.into_iter().zip(places).zip(1..).map(instruction).collect(),
            hash: FxBuildHasher.hash_one(&words),
        })
    }
}

impl Instruction {
    pub fn word(&self, index: usize) -> Result<u32> {
        self.words.get(index).copied().or_damaged("an operand is missing")
    }

    pub fn words_from(&self, index: usize) -> &[u32] {
        self.words.get(index..).unwrap_or_default()
    }

    /// A word that is one of an enumeration's values.
    pub fn choice<T>(&self, index: usize, from_u32: fn(u32) -> Option<T>) -> Result<T> {
        from_u32(self.word(index)?).or_damaged("an operand has no meaning")
    }

    /// Its first.
    pub fn string(&self) -> Option<&str> {
        self.parsed.operands.iter().find_map(|operand| match operand {
            Operand::LiteralString(text) => Some(text.as_str()),
            _ => None,
        })
    }

    pub fn result(&self) -> Result<u32> {
        self.parsed.result_id.or_damaged("it has no result")
    }

    pub fn result_type(&self) -> Result<u32> {
        self.parsed.result_type.or_damaged("it has no type")
    }

    pub fn text(&self) -> String {
        let text = self.parsed.disassemble();
        let words = Vec::from_iter(text.split_whitespace()).join(" ");
        words.chars().filter(|character| !character.is_control()).take(MOST_CHARACTERS).collect()
    }

    pub fn blame(&self, error: Error, location: Option<&softwarp_ir::SourceLocation>) -> Error {
        let line = location.map(|at| format!(" at {}:{}", at.file, at.line)).unwrap_or_default();
        error.at(|| format!("SPIR-V instruction {} ({}){line}", self.number, self.text()))
    }
}
