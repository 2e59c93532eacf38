//! The opcodes of each encoding. A row has a mnemonic, what it does, the types of its results and sources, and its
//! traits. After `=>` come the sets of processors that have it, each with its number there, and its name if that differs.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use super::{Encoding, Opcode, Type};
use crate::Processor;

macro_rules! table {
    ($name:ident, $unit:ident:
        $($mnemonic:literal $op:expr, [$($result:ident)*] [$($source:ident)*] $($traits:ident)*
            => $($($set:ident)|+ $code:literal $($other:literal)?),+;)*
    ) => {
        pub(super) static $name: &[super::Row] = &[$(super::Row {
            codes: &[$(super::Code {
                processors: 0 $(| super::sets::$set)+,
                number: $code,
                mnemonic: [$($other,)? $mnemonic][0],
            }),+],
            opcode: crate::isa::Opcode::$unit($op),
            results: &[$(crate::isa::Type::$result),*],
            sources: &[$(crate::isa::Type::$source),*],
            traits: 0 $(| super::traits::$traits)*,
        }),*];
    };
}

/// A new processor joins its family's set, and then only its differences need rows.
mod sets {
    use crate::Processor::*;

    pub const GFX900: u32 = 1 << Gfx900 as u32;
    pub const GFX906: u32 = 1 << Gfx906 as u32;
    pub const GFX90A: u32 = 1 << Gfx90a as u32;
    pub const GFX942: u32 = 1 << Gfx942 as u32;
    pub const GFX1010: u32 = 1 << Gfx1010 as u32;
    pub const GFX1030: u32 = 1 << Gfx1030 as u32;
    pub const GFX11: u32 = 1 << Gfx1100 as u32;

    pub const GCN: u32 = GFX900 | GFX906;
    pub const CDNA: u32 = GFX90A | GFX942;
    pub const GFX9: u32 = GCN | CDNA;
    pub const GFX10: u32 = GFX1010 | GFX1030;
    pub const RDNA: u32 = GFX10 | GFX11;
    pub const ALL: u32 = GFX9 | RDNA;
}

mod control;
mod ds;
mod flat;
mod matrix;
mod mimg;
mod mubuf;
mod smem;
mod sop;
mod vop1;
mod vop2;
mod vop3;
mod vop3p;
mod vopc;

pub(super) mod traits {
    // The modifiers and encodings that a vector opcode allows.
    pub const CLAMP: u32 = 1;
    pub const OMOD: u32 = 1 << 1;
    pub const OP_SEL: u32 = 1 << 2;
    pub const SDWA: u32 = 1 << 3;
    pub const DPP: u32 = 1 << 4;
    pub const NO_VOP3: u32 = 1 << 5;
    /// The result's register is also a source, which the text leaves out.
    pub const TIED: u32 = 1 << 6;
    /// The second source, or the last, is always a literal.
    pub const LITERAL_SECOND: u32 = 1 << 7;
    pub const LITERAL_LAST: u32 = 1 << 8;
    /// Each source is `F32` or `F16`, as the instruction says.
    pub const MIX: u32 = 1 << 9;
    pub const HIGH_RESULT: u32 = 1 << 10;
    /// The text has no `_e32` or `_e64`.
    pub const NO_SUFFIX: u32 = 1 << 11;

    /// The text has the immediate in hexadecimal.
    pub const HEX: u32 = 1 << 12;
    /// The source cannot be a constant.
    pub const REGISTER: u32 = 1 << 13;

    pub const NO_ADDRESS: u32 = 1 << 14;
    /// The scalar base is a buffer's descriptor.
    pub const BUFFER: u32 = 1 << 15;
    /// The offsets of a pair count 64 elements at a time.
    pub const STRIDE_64: u32 = 1 << 16;
    pub const GDS_ONLY: u32 = 1 << 17;
    pub const GLOBAL_ONLY: u32 = 1 << 18;
    /// A load that can go to LDS.
    pub const TO_LDS: u32 = 1 << 19;
    pub const ALWAYS_TO_LDS: u32 = 1 << 20;

    /// The source, or the result, is an accumulation register.
    pub const FROM_AGPR: u32 = 1 << 21;
    pub const TO_AGPR: u32 = 1 << 22;
    /// A factor's `neg` makes it signed.
    pub const EITHER_SIGN: u32 = 1 << 23;
}

#[derive(Debug, PartialEq, Eq)]
struct Code {
    processors: u32,
    number: u16,
    mnemonic: &'static str,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Row {
    codes: &'static [Code],
    pub opcode: Opcode,
    pub results: &'static [Type],
    pub sources: &'static [Type],
    traits: u32,
}

impl Row {
    /// Any of them.
    pub fn has(&self, traits: u32) -> bool {
        self.traits & traits != 0
    }

    /// The short vector encodings have no room for such a code.
    pub fn is_long_only(&self) -> bool {
        self.codes.iter().any(|code| code.number > 0xff)
    }

    fn code(&self, processor: Processor) -> Option<&Code> {
        self.codes.iter().find(|code| code.processors >> processor as u32 & 1 == 1)
    }

    pub fn mnemonic(&self, processor: Processor) -> &'static str {
        self.code(processor).unwrap_or(&self.codes[0]).mnemonic
    }
}

/// GLOBAL and SCRATCH share FLAT's table.
static TABLES: [(Encoding, &[&[Row]]); 16] = [
    (Encoding::Sop1, &[sop::SOP1, control::SOP1]),
    (Encoding::Sop2, &[sop::SOP2, control::SOP2]),
    (Encoding::Sopc, &[sop::SOPC, control::SOPC]),
    (Encoding::Sopk, &[sop::SOPK, control::SOPK]),
    (Encoding::Sopp, &[control::SOPP]),
    (Encoding::Smem, &[smem::SMEM]),
    (Encoding::Vop1, &[vop1::VOP1]),
    (Encoding::Vop2, &[vop2::VOP2]),
    (Encoding::Vopc, &[vopc::VOPC]),
    (Encoding::Vop3, &[vop3::VOP3]),
    (Encoding::Vop3p, &[vop3p::VOP3P, matrix::VOP3P]),
    (Encoding::Vopd, &[vop2::VOPD]),
    (Encoding::Ds, &[ds::DS]),
    (Encoding::Flat, &[flat::FLAT]),
    (Encoding::Mubuf, &[mubuf::MUBUF]),
    (Encoding::Mimg, &[mimg::MIMG]),
];

/// For each processor and table, the rows by their codes.
static INDEX: LazyLock<[[Vec<Option<&Row>>; 16]; Processor::ALL.len()]> = LazyLock::new(|| {
    Processor::ALL.map(|processor| {
        TABLES.map(|(_, parts)| {
            let mut by_code = Vec::new();
            for row in parts.iter().copied().flatten() {
                if let Some(code) = row.code(processor).map(|code| usize::from(code.number)) {
                    by_code.resize(by_code.len().max(code + 1), None);
                    assert!(by_code[code].replace(row).is_none(), "{} shares its code", row.mnemonic(processor));
                }
            }
            by_code
        })
    })
});

pub(super) fn find(processor: Processor, encoding: Encoding, code: u32) -> Option<&'static Row> {
    let table = TABLES.iter().position(|(known, _)| *known == encoding)?;
    *INDEX[processor as usize][table].get(code as usize)?
}

/// Every [`super::Instruction::mnemonic`] of a processor.
pub fn mnemonics(processor: Processor) -> BTreeSet<&'static str> {
    INDEX[processor as usize].iter().flatten().flatten().map(|row| row.mnemonic(processor)).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::traits::*;
    use super::*;

    /// Lowering never reads a mnemonic, so two that differ must differ in something that it does read.
    #[test]
    fn opcodes_and_types_tell_a_processors_instructions_apart() {
        const MEANINGFUL: u32 = TIED | LITERAL_SECOND | LITERAL_LAST | OP_SEL | MIX | HIGH_RESULT | BUFFER | STRIDE_64;
        const PLACES: u32 = FROM_AGPR | TO_AGPR | ALWAYS_TO_LDS | EITHER_SIGN;
        for (processor, rows) in
            Processor::ALL.into_iter().flat_map(|it| INDEX[it as usize].iter().map(move |rows| (it, rows)))
        {
            let mut seen = HashMap::new();
            // On gfx1010 this is GCN's name for `buffer_gl0_inv`.
            for row in rows.iter().flatten().filter(|row| row.mnemonic(processor) != "buffer_wbinvl1") {
                let meaning = (row.opcode, row.results, row.sources, row.traits & (MEANINGFUL | PLACES));
                assert_eq!(seen.insert(meaning, row.mnemonic(processor)), None, "{}", row.mnemonic(processor));
            }
        }
    }
}
