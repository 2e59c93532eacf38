//! The machine's registers in the IR, where each scalar register exists twice: as a word, and as a lane mask.

use std::sync::LazyLock;

use softwarp_ir::{Named, Op, Reg, RegClass, RegisterFormat, Source, WaveOp, Word};

use super::emit::{Emitter, Mask};
use crate::Processor;
use crate::isa::{FIRST_AGPR, Special, Value};

pub const VCC: u8 = 106;
pub const M0: u8 = 124;
pub const EXEC: u8 = 126;
const FIRST_TTMP: u8 = 108;

// A function's first registers are the vector ones, then the scalar ones as words and as masks, then SCC.
const WORDS: u32 = 2 * FIRST_AGPR as u32;
const MASKS: u32 = WORDS + 128;
pub const SCC: Reg = Reg(MASKS + 128);

pub fn classes() -> Vec<RegClass> {
    (0..=SCC.0).map(|reg| if reg < MASKS { RegClass::Vector } else { RegClass::Mask }).collect()
}

pub fn names(processor: Processor) -> Vec<Named> {
    static NAMES: LazyLock<Vec<Named>> = LazyLock::new(|| {
        let named = |name: String, reg: Reg| {
            let reading = if is_word(reg) { RegisterFormat::Integer(32) } else { RegisterFormat::Mask };
            Named { name: name.into(), value: reg.into(), reading }
        };
        let special = [("exec", mask(EXEC)), ("vcc", mask(VCC)), ("scc", SCC), ("m0", scalar(M0))];
        (0..FIRST_AGPR)
            .map(|number| named(format!("v{number}"), vector(number)))
            .chain((0..VCC).map(|code| named(format!("s{code}"), scalar(code))))
            .chain(special.map(|(name, reg)| named(name.to_owned(), reg)))
            .chain((0..FIRST_AGPR).map(|number| named(format!("a{number}"), vector(FIRST_AGPR + number))))
            .collect()
    });
    NAMES[..NAMES.len() - if processor.is_cdna() { 0 } else { FIRST_AGPR.into() }].to_vec()
}

pub fn vector(number: u16) -> Reg {
    Reg(number.into())
}

pub fn scalar(code: u8) -> Reg {
    Reg(WORDS + u32::from(code))
}

/// In a wave of 64, only even codes have one.
pub fn mask(code: u8) -> Reg {
    Reg(MASKS + u32::from(code))
}

pub fn is_word(reg: Reg) -> bool {
    reg.0 < MASKS
}

pub fn is_temporary(reg: Reg) -> bool {
    reg > SCC
}

/// The code of the scalar register whose word or mask this is.
pub fn code_of(reg: Reg) -> Option<u8> {
    (WORDS..SCC.0).contains(&reg.0).then(|| ((reg.0 - WORDS) % 128) as u8)
}

/// The scalar words that may hold the same bits as a mask register.
pub fn words_behind(reg: Reg) -> impl Iterator<Item = Reg> {
    code_of(reg).filter(|_| !is_word(reg)).into_iter().flat_map(|code| [scalar(code), scalar(code | 1)])
}

/// The code of a scalar register, or `None` for a constant, a vector register or a read-only value.
pub fn scalar_code(value: Value) -> Option<u8> {
    Some(match value {
        Value::Sgpr(number) => number,
        Value::Ttmp(number) => FIRST_TTMP + number,
        Value::Special(Special::FlatScratchLow) => 102,
        Value::Special(Special::FlatScratchHigh) => 103,
        Value::Special(Special::XnackMaskLow) => 104,
        Value::Special(Special::XnackMaskHigh) => 105,
        Value::Special(Special::VccLow) => VCC,
        Value::Special(Special::VccHigh) => VCC + 1,
        Value::Special(Special::M0) => M0,
        Value::Special(Special::ExecLow) => EXEC,
        Value::Special(Special::ExecHigh) => EXEC + 1,
        _ => return None,
    })
}

impl Emitter {
    pub fn mask_words(&self) -> u8 {
        (self.lanes / 32) as u8
    }

    fn words_of_mask(&self, code: u8) -> softwarp_ir::Dest {
        softwarp_ir::Dest { lo: scalar(code), hi: (self.mask_words() == 2).then(|| scalar(code + 1)) }
    }

    pub fn spread(&mut self, words: Source) -> Mask {
        match words.constant() {
            Some(0) => false.into(),
            Some(bits) if bits == u64::MAX >> (64 - self.lanes) => true.into(),
            _ => self.test(Op::Wave(WaveOp::Spread), &[words]),
        }
    }

    /// Updates the mask of a register whose word has changed.
    pub fn derive_mask(&mut self, code: u8) {
        let code = code - code % self.mask_words();
        let words = self.words_of_mask(code);
        self.push(Op::Wave(WaveOp::Spread), &[mask(code).into()], &[words.into()]);
        self.holds_mask &= !(1 << code);
    }

    pub fn set_word(&mut self, code: u8, word: Word) {
        self.copy(scalar(code), word);
        self.derive_mask(code);
    }

    pub fn set_mask(&mut self, code: u8, lanes: Mask) {
        self.copy(mask(code), lanes.0);
        let words = self.words_of_mask(code);
        self.push(Op::Wave(WaveOp::Ballot), &[words], &[mask(code).into()]);
        self.holds_mask |= 1 << code;
    }

    /// Sets a register from a value that has been computed both as words and as a mask.
    pub fn set_both(&mut self, code: u8, words: Source, lanes: Mask, is_mask: bool) {
        words.words().zip(code..).for_each(|(word, code)| _ = self.copy(scalar(code), word));
        self.copy(mask(code), lanes.0);
        self.holds_mask = self.holds_mask & !(1 << code) | u128::from(is_mask) << code;
    }

    pub fn set_condition(&mut self, value: Mask) {
        self.copy(SCC, value.0);
    }

    /// The lanes outside `enabled` keep their values.
    pub fn set_vector(&mut self, first: u16, value: Source, enabled: Mask) {
        let value = if value.words().filter_map(Word::reg).all(is_temporary) { value } else { self.keep(value) };
        let guard = Some(self.condition(enabled));
        for (word, number) in value.words().zip(first..) {
            self.copy(vector(number), word).guard = guard;
            if enabled == mask(EXEC).into() {
                self.latest.insert(vector(number), word);
            }
        }
    }

    /// A word that equals the vector register in EXEC's lanes.
    pub fn latest_in(&self, number: u16) -> Word {
        self.latest.get(&vector(number)).copied().unwrap_or(Word::Reg(vector(number)))
    }
}
