//! Atomics on one or two bytes, which compilers and libcu++ make from a load of the aligned word and an atomic on it.
//!
//! At an end of the memory, part of that word lies outside. The access is valid if it leaves that part as it is. The host
//! has the whole word, since an aligned word is within one page.

use softwarp_ir::{Action, Op, Space};

use super::by_lane::{self, atomic_operands};
use super::cell::Cell;
use super::spaces;
use crate::step::{Context, Step};

/// An aligned word or half-word, of which the access may use at least one byte.
pub struct PartialWord {
    pub(super) cell: Cell,
    space: Space,
    pub(super) physical: u64,
    /// The bits of the bytes that it may use.
    own: u32,
}

impl PartialWord {
    /// For a lane of a load or an atomic.
    #[cold]
    pub fn find(context: &mut Context, step: &Step, lane: usize, (space, address): (Space, u64)) -> Option<Self> {
        let ((space, address), bytes) = (spaces::narrow(space, address), step.addressing().bytes);
        let action = step.action();
        if action == Action::Write
            || context.setup.program.kernel().shader.is_some()
            || !matches!((space, bytes), (Space::Global | Space::Shared, 2 | 4))
            || !address.is_multiple_of(bytes.into())
        {
            return None;
        }
        let mut found: Option<Self> = None;
        for byte in 0..bytes {
            let at = address + u64::from(byte);
            let span = by_lane::span(context, step, (lane, step.site), (action, space, at, 1)).ok()?;
            if at.wrapping_sub(span.start) < if action == Action::Read { span.readable } else { span.writable } {
                let offset = address.wrapping_sub(span.start);
                // SAFETY: one of the bytes is in the span, and the host's pages hold whole aligned words.
                let cell = unsafe { Cell::new(span.host.wrapping_offset(offset as isize), bytes) };
                let word = Self { cell, space, physical: span.physical.wrapping_add(offset), own: 0 };
                found.get_or_insert(word).own |= 0xff << (8 * byte);
            }
        }
        found
    }

    /// The bits that the lane's access would change now.
    pub fn changes(&self, context: &mut Context, step: &Step, lane: usize) -> u32 {
        let Op::Atomic(_, op) = step.op else { return 0 };
        let (old, operands) = (self.cell.load(), atomic_operands(context, step.addressing(), op, lane));
        (old ^ self.cell.combine(op, self.space, old, operands)) as u32
    }

    pub(super) fn is_valid(&self, context: &mut Context, step: &Step, lane: usize) -> bool {
        self.changes(context, step, lane) & !self.own == 0
    }
}
