//! Instructions and their operands.

use smallvec::SmallVec;

use crate::{Op, Origin};

/// An index into [`crate::Function::regs`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Reg(pub u32);

impl Reg {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RegClass {
    /// A word for each lane.
    Vector,
    /// A word that all lanes share.
    Scalar,
    /// A bit for each lane.
    Mask,
}

/// A word or a mask. A constant mask is `Imm(0)` or `Imm(1)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Word {
    Reg(Reg),
    Imm(u32),
}

impl Word {
    pub fn reg(self) -> Option<Reg> {
        match self {
            Self::Reg(reg) => Some(reg),
            Self::Imm(_) => None,
        }
    }
}

/// One word or mask, or the two words of a 64-bit value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value<T> {
    pub lo: T,
    pub hi: Option<T>,
}

pub type Source = Value<Word>;
pub type Dest = Value<Reg>;

impl<T: Copy> Value<T> {
    pub fn one(lo: T) -> Self {
        Self { lo, hi: None }
    }

    pub fn pair(lo: T, hi: T) -> Self {
        Self { lo, hi: Some(hi) }
    }

    pub fn words(self) -> impl Iterator<Item = T> {
        std::iter::once(self.lo).chain(self.hi)
    }

    pub fn words_mut(&mut self) -> impl Iterator<Item = &mut T> {
        std::iter::once(&mut self.lo).chain(&mut self.hi)
    }

    pub fn map<U>(self, mut convert: impl FnMut(T) -> U) -> Value<U> {
        Value { lo: convert(self.lo), hi: self.hi.map(convert) }
    }
}

impl Source {
    pub fn imm32(value: u32) -> Self {
        Self::one(Word::Imm(value))
    }

    pub fn imm64(value: u64) -> Self {
        Self::pair(Word::Imm(value as u32), Word::Imm((value >> 32) as u32))
    }

    pub fn constant(self) -> Option<u64> {
        match (self.lo, self.hi.unwrap_or(Word::Imm(0))) {
            (Word::Imm(lo), Word::Imm(hi)) => Some(u64::from(hi) << 32 | u64::from(lo)),
            _ => None,
        }
    }
}

impl From<Word> for Source {
    fn from(word: Word) -> Self {
        Self::one(word)
    }
}

impl From<Reg> for Source {
    fn from(reg: Reg) -> Self {
        Self::one(Word::Reg(reg))
    }
}

impl From<Dest> for Source {
    fn from(dest: Dest) -> Self {
        dest.map(Word::Reg)
    }
}

impl From<Reg> for Dest {
    fn from(reg: Reg) -> Self {
        Self::one(reg)
    }
}

/// Limits an instruction to the lanes where a mask is set, or clear if `negated`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Guard {
    pub mask: Reg,
    pub negated: bool,
}

impl Guard {
    pub fn inverse(self) -> Self {
        Self { negated: !self.negated, ..self }
    }
}

/// An instruction reads its guard and all its sources before it writes any result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inst {
    pub op: Op,
    pub dests: SmallVec<[Dest; 1]>,
    pub sources: SmallVec<[Source; 3]>,
    pub guard: Option<Guard>,
    pub origin: Origin,
}

impl Inst {
    pub fn new(op: Op, dests: &[Dest], sources: &[Source], origin: Origin) -> Self {
        Self { op, dests: dests.into(), sources: sources.into(), guard: None, origin }
    }

    pub fn reads(&self) -> impl Iterator<Item = Reg> {
        let sources = self.sources.iter().flat_map(|source| source.words()).filter_map(Word::reg);
        sources.chain(self.guard.map(|guard| guard.mask))
    }

    /// Replaces each register that it reads.
    pub fn rename_reads(&mut self, mut new: impl FnMut(Reg) -> Reg) {
        for word in self.sources.iter_mut().flat_map(Source::words_mut) {
            *word = word.reg().map_or(*word, |reg| Word::Reg(new(reg)));
        }
        self.guard.iter_mut().for_each(|guard| guard.mask = new(guard.mask));
    }

    pub fn writes_mut(&mut self) -> impl Iterator<Item = &mut Reg> {
        self.dests.iter_mut().flat_map(Dest::words_mut)
    }

    pub fn writes(&self) -> impl Iterator<Item = Reg> {
        self.dests.iter().flat_map(|dest| dest.words())
    }

    /// The registers whose old values no lane keeps.
    pub fn kills(&self) -> impl Iterator<Item = Reg> {
        self.writes().filter(|_| !self.is_partial())
    }

    /// Whether some lanes may keep what its results' registers held.
    pub fn is_partial(&self) -> bool {
        self.guard.is_some() && !self.op.access().is_some_and(|access| access.spoils)
    }
}
