//! Loads, stores and atomics.
//!
//! A step first tries a [`plan::Plan`], which checks a whole chunk with a few vector operations.
//! A chunk that does not fit it goes lane by lane, and only that path reports faults.

#![allow(unsafe_code)]

mod atomic;
mod by_lane;
mod load;
mod local;
mod plan;
mod spaces;
mod store;

use softwarp_ir::{Access, Op, Order, Space};

pub use by_lane::read_generic;
pub use local::Local;
pub use spaces::{Bytes, Span, Windows};

use crate::registers::Slot;
use crate::step::{Handler, Step};
use crate::vector::handler;
use crate::vector::unit::Unit;

/// `base` is the slots of the first source.
pub fn select<S: Unit>(op: &Op, access: &Access, base: &[Slot]) -> Handler {
    let plannable =
        access.index.is_none_or(|index| index.scale.is_power_of_two() && base.iter().all(|slot| slot.is_uniform()));
    // Vector code may split a wide access, which another host thread could notice.
    let indivisible = access.order != Order::Weak && access.bytes > 4 && access.space != Space::Shared;
    macro_rules! by_size {
        ($module:ident) => {
            match access.bytes {
                1 => handler!(|simd, context, step| $module::run::<S, 1, 1>(simd, context, step)),
                2 => handler!(|simd, context, step| $module::run::<S, 2, 1>(simd, context, step)),
                4 => handler!(|simd, context, step| $module::run::<S, 4, 1>(simd, context, step)),
                8 => handler!(|simd, context, step| $module::run::<S, 8, 2>(simd, context, step)),
                16 => handler!(|simd, context, step| $module::run::<S, 16, 4>(simd, context, step)),
                _ => by_lane::run,
            }
        };
    }
    match op {
        _ if !plannable => by_lane::run,
        Op::Atomic(..) if matches!(access.bytes, 4 | 8) => {
            handler!(|simd, context, step| atomic::run(simd, context, step))
        }
        Op::Load { .. } | Op::Store(_) if access.space == Space::Local => {
            handler!(|simd, context, step| local::run(simd, context, step))
        }
        Op::Load { .. } if !indivisible => by_size!(load),
        Op::Store(_) if !indivisible => by_size!(store),
        _ => by_lane::run,
    }
}

/// The parts of a memory step.
#[derive(Clone, Copy)]
struct Parts<'a> {
    access: &'a Access,
    low: Slot,
    high: Option<Slot>,
    index: Option<Slot>,
    /// The sources that are no part of the address.
    data: &'a [Slot],
}

impl<'a> Parts<'a> {
    #[inline(always)]
    fn of(step: &'a Step) -> Self {
        let (Some(access), [low, rest @ ..]) = (step.op.access(), step.sources()) else { step.misshapen() };
        let (high, rest) = match rest {
            [high, rest @ ..] if high.high => (Some(*high), rest),
            _ => (None, rest),
        };
        let (index, data) = match rest {
            [data @ .., index] if access.index.is_some() => (Some(*index), data),
            _ => (None, rest),
        };
        Self { access, low: *low, high, index, data }
    }

    #[inline(always)]
    fn address(&self, rows: &crate::registers::Rows, chunk: usize, lane: usize) -> u64 {
        let word = |slot| rows.get(slot, chunk).0[lane % crate::lanes::CHUNK];
        let mut address = u64::from(word(self.low)) | self.high.map_or(0, |high| u64::from(word(high)) << 32);
        if let (Some(slot), Some(index)) = (self.index, self.access.index) {
            let value = if index.signed { word(slot) as i32 as u64 } else { word(slot).into() };
            address = address.wrapping_add(value.wrapping_mul(index.scale.into()));
        }
        address = address.wrapping_add_signed(self.access.offset);
        if self.high.is_some() { address } else { address & u64::from(u32::MAX) }
    }
}
