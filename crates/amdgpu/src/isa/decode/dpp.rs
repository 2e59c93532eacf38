//! The word of DPP, which takes the first source from another lane.

use super::reader::{FIRST_VGPR, Reader, lanes};
use super::{Problem, Result};
use crate::isa::{Dpp, DppPattern, Extension, Operand, Type};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum DppKind {
    Rows,
    Eights { fetch_inactive: bool },
}

impl Reader<'_> {
    /// In place of the first source, some codes say that such a word follows.
    pub(super) fn dpp_kind(&self, code: u32) -> Option<DppKind> {
        match code {
            0xfa => Some(DppKind::Rows),
            0xe9 | 0xea if self.rdna => Some(DppKind::Eights { fetch_inactive: code == 0xea }),
            _ => None,
        }
    }

    /// For VOP3 and VOP3P, whose third word it is.
    pub(super) fn long_dpp(&mut self, is_allowed: bool) -> Result<Option<DppKind>> {
        let code = if is_allowed { self.field(32, 9) } else { 0 };
        self.dpp_kind(code).map(|kind| self.extend().map(|()| kind)).transpose()
    }

    pub(super) fn long_source(&mut self, index: u32, ty: Type, dpp: Option<DppKind>) -> Result<Operand> {
        let code =
            if index == 0 && dpp.is_some() { FIRST_VGPR + self.field(64, 8) } else { self.field(32 + 9 * index, 9) };
        if dpp.is_some() && index == 1 && code < FIRST_VGPR {
            return Err(Problem::Invalid("source"));
        }
        self.source(code, ty)
    }

    /// Of the word that starts at the bit `first`.
    pub(super) fn lane_controls(&mut self, kind: Option<DppKind>, first: u32) -> Result<Extension> {
        Ok(match kind {
            None => Extension::None,
            Some(DppKind::Eights { fetch_inactive }) => {
                Extension::Dpp8 { lanes: lanes(self.field(first + 8, 24), 3), fetch_inactive }
            }
            Some(DppKind::Rows) => Extension::Dpp(Dpp {
                pattern: self.dpp_pattern(first + 8)?,
                row_mask: self.field(first + 28, 4) as u8,
                bank_mask: self.field(first + 24, 4) as u8,
                zero_if_missing: self.flag(first + 19),
                fetch_inactive: self.rdna && self.flag(first + 18),
            }),
        })
    }

    fn dpp_pattern(&mut self, field: u32) -> Result<DppPattern> {
        use DppPattern::*;
        let control = self.field(field, 9);
        let count = control as u8 & 15;
        let pattern = match (control, self.rdna) {
            (..=0xff, _) => Quad(lanes(control, 2)),
            (0x101..=0x10f, _) => RowShiftLeft(count),
            (0x111..=0x11f, _) => RowShiftRight(count),
            (0x121..=0x12f, _) => RowRotateRight(count),
            (0x130, false) => WaveShiftLeft,
            (0x134, false) => WaveRotateLeft,
            (0x138, false) => WaveShiftRight,
            (0x13c, false) => WaveRotateRight,
            (0x140, _) => RowMirror,
            (0x141, _) => HalfRowMirror,
            (0x142, false) => Broadcast15,
            (0x143, false) => Broadcast31,
            (0x150..=0x15f, _) if self.rdna || self.cdna => RowShare(count),
            (0x160..=0x16f, true) => RowXor(count),
            _ => return Err(Problem::Invalid("DPP pattern")),
        };
        Ok(pattern)
    }
}
