//! Which bits of a page nothing has defined.

use std::ops::Range;

use crate::races::{Hit, Run, extent_of};
use crate::taint::{Cause, Taint};

#[derive(Clone, Default)]
pub struct Definedness {
    /// How many bytes have an undefined bit.
    pub undefined: u16,
    page_bytes: u16,
    /// Empty while all the bytes are alike.
    bits: Vec<u8>,
    /// For each four bytes. Empty while all that is undefined has never been written.
    causes: Vec<Cause>,
}

impl Definedness {
    pub fn new(page_bytes: u16, is_defined: bool) -> Self {
        Self { undefined: if is_defined { 0 } else { page_bytes }, page_bytes, ..Self::default() }
    }

    fn spell_out(&mut self) {
        if self.bits.is_empty() {
            self.bits.resize(self.page_bytes.into(), if self.undefined == 0 { 0 } else { u8::MAX });
        }
    }

    pub fn define(&mut self, range: Range<usize>) {
        if self.undefined == 0 {
            return;
        }
        if range.len() < usize::from(self.page_bytes) {
            self.spell_out();
            self.undefined -= self.bits[range.clone()].iter().map(|bits| u16::from(*bits != 0)).sum::<u16>();
            self.bits[range.clone()].fill(0);
        }
        if self.undefined == 0 || range.len() == usize::from(self.page_bytes) {
            *self = Self::new(self.page_bytes, true);
        }
    }

    #[inline(always)]
    pub fn is_defined(&self, offset: u16, bytes: u16) -> bool {
        match self.bits.get(offset.into()..usize::from(offset + bytes)) {
            None => self.undefined == 0,
            Some(&[a, b, c, d]) => u32::from_ne_bytes([a, b, c, d]) == 0,
            Some(bits) => bits.iter().fold(0, |any, bits| any | bits) == 0,
        }
    }

    pub fn define_run(&mut self, run: Run, bytes: u16) {
        run.ranges(bytes).for_each(|range| self.define(range.start.into()..range.end.into()));
    }

    pub fn are_defined(&self, hits: &[Hit], bytes: u16) -> bool {
        let has_no_gap = || {
            let extent = extent_of(hits, bytes);
            extent.len() <= 4 * hits.len() * usize::from(bytes) && self.is_defined(extent.start, extent.len() as u16)
        };
        self.undefined == 0 || has_no_gap() || hits.iter().all(|hit| self.is_defined(hit.offset(), bytes))
    }

    /// Gives `found` the offsets of the bytes that have an undefined bit, in order.
    pub fn undefined_in(&self, offset: u16, bytes: u16, mut found: impl FnMut(Range<usize>)) {
        let range = offset.into()..usize::from(offset + bytes);
        match self.bits.is_empty() {
            _ if self.is_defined(offset, bytes) => {}
            true => found(range),
            false => range.filter(|at| self.bits[*at] != 0).for_each(|at| found(at..at + 1)),
        }
    }

    pub fn byte(&self, offset: usize) -> Taint {
        let bits = self.bits.get(offset).copied().unwrap_or(if self.undefined == 0 { 0 } else { u8::MAX });
        Taint { bits: bits.into(), cause: self.causes.get(offset / 4).copied().unwrap_or_default() }
    }

    pub fn set_byte(&mut self, offset: usize, Taint { bits, cause }: Taint) {
        let bits = bits as u8;
        if bits == 0 {
            return self.define(offset..offset + 1);
        }
        self.spell_out();
        self.undefined += u16::from(std::mem::replace(&mut self.bits[offset], bits) == 0);
        if cause != Cause::NEVER_WRITTEN || !self.causes.is_empty() {
            self.causes.resize(self.bits.len().div_ceil(4), Cause::NEVER_WRITTEN);
            self.causes[offset / 4] = cause;
        }
    }

    /// Why the bytes that kernels stored are undefined.
    pub fn causes(&self) -> impl Iterator<Item = Cause> {
        let words = self.causes.iter().zip(self.bits.chunks(4));
        words.filter(|(_, bits)| bits.iter().any(|bits| *bits != 0)).map(|(cause, _)| *cause)
    }
}
