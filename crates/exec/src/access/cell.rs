//! Atomic access to a few bytes of host memory.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use portable_atomic::AtomicU128;
use softwarp_ir::{AtomicOp, Space};

use super::atomic;

/// Host memory that has been found valid for an access. Up to 16 bytes are accessed as a whole.
#[derive(Clone, Copy)]
pub(super) struct Cell {
    host: *mut u8,
    bytes: u32,
}

macro_rules! as_atomic {
    ($cell:expr, |$atomic:ident| $body:expr) => {
        as_atomic!($cell, $atomic, $body, 1 AtomicU8, 2 AtomicU16, 4 AtomicU32, 8 AtomicU64, 16 AtomicU128)
    };
    ($cell:expr, $atomic:ident, $body:expr, $($bytes:tt $type:ident),*) => {
        match $cell.bytes {
            $($bytes if $cell.host.addr().is_multiple_of($bytes) => {
                // SAFETY: `Cell::new` was promised that the bytes are valid, and they are aligned.
                let $atomic = unsafe { $type::from_ptr($cell.host.cast()) };
                $body
            })*
            _ => unreachable!("only an aligned power of two of bytes is accessed as a whole"),
        }
    };
}

// The casts and conversions do something at all sizes but the largest.
#[allow(clippy::useless_conversion, clippy::unnecessary_cast)]
impl Cell {
    /// # Safety
    ///
    /// The bytes must be readable for as long as the cell is used, and writable if they are changed through it.
    #[inline(always)]
    pub unsafe fn new(host: *mut u8, bytes: u32) -> Self {
        Self { host, bytes }
    }

    pub fn bytes(self) -> u32 {
        self.bytes
    }

    /// Its parts of at most `most` bytes.
    pub fn pieces(self, most: u32) -> impl Iterator<Item = Self> {
        let piece = move |offset: u32| Self {
            host: self.host.wrapping_add(offset as usize),
            bytes: most.min(self.bytes - offset),
        };
        (0..self.bytes).step_by(most as usize).map(piece)
    }

    pub fn truncate(self, value: u128) -> u128 {
        value & u128::MAX >> (128 - 8 * self.bytes)
    }

    pub fn load(self) -> u128 {
        as_atomic!(self, |atomic| atomic.load(Acquire).into())
    }

    pub fn store(self, value: u128) {
        as_atomic!(self, |atomic| atomic.store(value as _, Release))
    }

    /// Gives the old value and the new one.
    pub fn apply(self, op: AtomicOp, space: Space, operands: [u128; 2]) -> (u128, u128) {
        self.update(|old| self.combine(op, space, old, operands))
    }

    /// What an atomic would leave in place of `old`.
    pub fn combine(self, op: AtomicOp, space: Space, old: u128, operands: [u128; 2]) -> u128 {
        let [a, b] = operands.map(|operand| self.truncate(operand));
        self.truncate(match op {
            AtomicOp::Exchange => a,
            AtomicOp::CompareSwap => [old, b][usize::from(old == a)],
            _ => atomic::combine(op, space, old as u64, a as u64, 0).into(),
        })
    }

    fn update(self, mut function: impl FnMut(u128) -> u128) -> (u128, u128) {
        loop {
            let old = self.load();
            let new = function(old);
            if new == old
                || as_atomic!(self, |atomic| atomic.compare_exchange(old as _, new as _, AcqRel, Acquire).is_ok())
            {
                return (old, new);
            }
        }
    }
}
