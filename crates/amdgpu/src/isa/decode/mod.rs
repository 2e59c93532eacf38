//! From bits to instructions.

mod dpp;
mod dual;
mod image;
mod matrix;
mod memory;
mod packed;
mod reader;
mod scalar;
mod vector;

use std::fmt;

use self::reader::Reader;
use super::tables::Row;
use super::{Encoding, Fields, Instruction, Operands};
use crate::error::list;
use crate::{Processor, WaveSize};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Problem {
    UnknownEncoding,
    UnknownOpcode(u32),
    CutShort,
    /// No assembler writes this.
    Invalid(&'static str),
    /// An assembler may, but it serves graphics or has no settled meaning.
    Unsupported(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub struct DecodeError {
    pub problem: Problem,
    pub encoding: Option<Encoding>,
    pub address: u64,
    pub processor: Processor,
    /// The first word, or zero if there is none.
    pub word: u32,
}

impl fmt::Display for DecodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { problem, encoding, address, processor, word } = self;
        let kind = encoding.map_or(String::new(), |encoding| format!("{encoding} "));
        match problem {
            Problem::UnknownEncoding => write!(f, "unknown encoding"),
            Problem::UnknownOpcode(code) => write!(f, "unknown {kind}opcode {code:#x}"),
            Problem::CutShort => write!(f, "the code ends within the {kind}instruction"),
            Problem::Invalid(what) => write!(f, "invalid {what} in the {kind}instruction"),
            Problem::Unsupported(what) => write!(f, "{what} is not supported, in the {kind}instruction"),
        }?;
        write!(f, " at {address:#x} ({word:#010x}) of the code for {processor}")?;
        if matches!(problem, Problem::UnknownEncoding | Problem::UnknownOpcode(_)) {
            let known = list(&Processor::ALL);
            write!(f, ". softwarp knows the compute instructions of {known}; --offload-arch chooses among them")?;
        }
        Ok(())
    }
}

type Result<T> = std::result::Result<T, Problem>;

struct Decoded {
    row: &'static Row,
    results: Operands,
    sources: Operands,
    fields: Fields,
}

/// The wave's size decides how wide masks are. A kernel's descriptor gives it, for all that the kernel calls too.
#[derive(Clone, Copy, Debug)]
pub struct Decoder {
    processor: Processor,
    wave: WaveSize,
}

impl Decoder {
    /// `None` for a wave of 32 on GCN, which has none.
    pub fn new(processor: Processor, wave: WaveSize) -> Option<Self> {
        (processor.is_rdna() || wave == WaveSize::Wave64).then_some(Self { processor, wave })
    }

    /// The instruction at the start of `code`, which lies at `address`.
    pub fn decode(self, code: &[u8], address: u64) -> std::result::Result<Instruction, DecodeError> {
        let word = code.first_chunk().map(|&bytes| u32::from_le_bytes(bytes));
        let error = |encoding, problem| DecodeError {
            problem,
            encoding,
            address,
            processor: self.processor,
            word: word.unwrap_or(0),
        };
        let word = word.ok_or(error(None, Problem::CutShort))?;
        let (encoding, prefix_bits) = self.classify(word).ok_or(error(None, Problem::UnknownEncoding))?;
        let reader = Reader::new(self, code, address, word, prefix_bits);
        reader.instruction(encoding).map_err(|problem| error(Some(encoding), problem))
    }

    /// Every instruction in turn, up to the first error.
    pub fn decode_all(
        self,
        mut code: &[u8],
        mut address: u64,
    ) -> impl Iterator<Item = std::result::Result<Instruction, DecodeError>> {
        std::iter::from_fn(move || {
            let next = (!code.is_empty()).then(|| self.decode(code, address))?;
            (code, address) = match &next {
                Ok(instruction) => (&code[instruction.bytes.into()..], instruction.next_address()),
                Err(_) => (&[][..], address),
            };
            Some(next)
        })
    }

    /// The encoding, and how many of the word's leading bits say so.
    fn classify(self, word: u32) -> Option<(Encoding, u32)> {
        let (rdna, rdna3) = (self.processor.is_rdna(), self.processor.is_rdna3());
        let segment = word as usize >> if rdna3 { 16 } else { 14 } & 3;
        Some(match (word >> 26, word >> 23) {
            (_, 0x17d) => (Encoding::Sop1, 9),
            (_, 0x17e) => (Encoding::Sopc, 9),
            (_, 0x17f) => (Encoding::Sopp, 9),
            (0x2c..=0x2f, _) => (Encoding::Sopk, 4),
            (0x20..=0x2b, _) => (Encoding::Sop2, 2),
            (_, 0xfc..=0xff) => (Encoding::Vop1, 7),
            (_, 0xf8..=0xfb) => (Encoding::Vopc, 7),
            (0..=0x1f, _) => (Encoding::Vop2, 1),
            (_, 0x1a7) if !rdna => (Encoding::Vop3p, 9),
            (_, 0x198) if rdna => (Encoding::Vop3p, 9),
            (0x32, _) if rdna3 => (Encoding::Vopd, 6),
            (_, 0x19a..=0x19d) if rdna3 => (Encoding::Vintrp, 8),
            (top, _) => match (top, rdna) {
                (0x30, false) | (0x3d, true) => (Encoding::Smem, 6),
                (0x31, false) | (0x3e, true) => (Encoding::Exp, 6),
                (0x34, false) | (0x35, true) => (Encoding::Vop3, 6),
                (0x35, false) | (0x32, true) => (Encoding::Vintrp, 6),
                (0x36, _) => (Encoding::Ds, 6),
                (0x37, _) => (*[Encoding::Flat, Encoding::Scratch, Encoding::Global].get(segment)?, 6),
                (0x38, _) => (Encoding::Mubuf, 6),
                (0x3a, _) => (Encoding::Mtbuf, 6),
                (0x3c, _) => (Encoding::Mimg, 6),
                _ => return None,
            },
        })
    }
}

impl Reader<'_> {
    fn instruction(mut self, encoding: Encoding) -> Result<Instruction> {
        use Encoding::*;
        let mut second = None;
        let first = match encoding {
            Vopd => self.dual().map(|[x, y]| {
                second = Some(y);
                x
            }),
            Sop1 | Sop2 | Sopc | Sopk | Sopp => self.scalar(encoding),
            Vop1 | Vop2 | Vopc => self.short_vector(encoding),
            Vop3 => self.long_vector(),
            Vop3p => self.packed(),
            Smem => self.scalar_memory(),
            Ds => self.data_share(),
            Flat | Global | Scratch => self.flat(encoding),
            Mubuf => self.buffer(),
            Mimg => self.image(),
            Mtbuf | Vintrp | Exp => Err(Problem::Unsupported("graphics")),
        }?;
        let (address, bytes, processor) = (self.address, self.finish()?, self.processor);
        let whole = |Decoded { row, results, sources, fields }, paired| Instruction {
            address,
            bytes,
            encoding,
            opcode: row.opcode,
            results,
            sources,
            fields,
            paired,
            processor,
            row,
        };
        Ok(whole(first, second.map(|second| Box::new(whole(second, None)))))
    }
}
