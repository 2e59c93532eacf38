//! A decoded instruction.

use std::fmt;

use smallvec::SmallVec;

use super::tables::Row;
use super::{Fields, Opcode, Operand, Type};
use crate::Processor;

pub type Operands = SmallVec<[Operand; 3]>;

/// Its `Display` is the text that `llvm-objdump` shows.
///
/// SCC, EXEC, M0 and VCC are operands only where the text names them. Otherwise the opcode implies them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub address: u64,
    pub bytes: u8,
    pub encoding: Encoding,
    pub opcode: Opcode,
    pub results: Operands,
    /// For a memory instruction, the data alone: the address is in `fields`.
    pub sources: Operands,
    pub fields: Fields,
    /// The second half of a VOPD. Both read their sources before either writes.
    pub paired: Option<Box<Self>>,
    pub(super) processor: Processor,
    pub(super) row: &'static Row,
}

impl Instruction {
    /// The name, without a suffix for the encoding. For people: what it does is in `opcode` and the operands.
    pub fn mnemonic(&self) -> &'static str {
        self.row.mnemonic(self.processor)
    }

    /// Of a load, even one that has no result because it goes to LDS.
    pub fn loaded_type(&self) -> Option<Type> {
        self.row.results.first().copied()
    }

    /// Itself, and what is paired with it.
    pub fn halves(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(self.paired.as_deref())
    }

    pub fn next_address(&self) -> u64 {
        self.address.wrapping_add(self.bytes.into())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Encoding {
    Sop1,
    Sop2,
    Sopc,
    Sopk,
    Sopp,
    Smem,
    Vop1,
    Vop2,
    Vopc,
    Vop3,
    Vop3p,
    Vopd,
    Ds,
    Flat,
    Global,
    Scratch,
    Mubuf,
    Mimg,
    /// This and the next two serve graphics, and have no opcodes here.
    Mtbuf,
    Vintrp,
    Exp,
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_uppercase())
    }
}
