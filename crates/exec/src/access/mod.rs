//! Loads, stores and atomics.
//!
//! A step first tries a [`plan::AccessPlan`], which checks a whole chunk with a few vector operations. A chunk that does not
//! fit goes lane by lane, and only that path reports faults.
//!
//! # Safety
//!
//! Every host pointer here comes from a [`Span`], which only this module can make or change. Each path checks an address
//! against its span, and keeps the proof in a type: a `AccessPlan`, a `Cell`, a `CheckedRange` or a `Translation`.
//! [Machine code](crate::compile) reads the spans too, and checks its own addresses.
//!
//! # Memory that host threads share
//!
//! Shared and local memory belong to one host thread at a time. Global memory is shared with other host threads and with
//! the program's own code, so no reference to it is ever made.
//!
//! - Atomics, and volatile or ordered accesses of over four bytes, use host atomics of the instruction's size.
//! - Other accesses need none. Two that conflict are a data race in the kernel, or are volatile or ordered ones of up to
//!   four aligned bytes. x86-64 and AArch64 do not tear those, the decoder puts host fences around them, and the compiler
//!   cannot merge or hoist them, since each step is a call through a pointer. A loaded value only goes into a register,
//!   and is checked like any other before it serves as an address, so a race cannot reach other host memory.
//! - A kernel may mix sizes on one address, as a card allows, so no single size would do. Rust's memory model leaves that
//!   undefined, but both hosts keep aligned atomics of different sizes indivisible.

#![allow(unsafe_code)]

mod addressing;
mod alignment;
mod atomic;
mod by_lane;
mod cell;
mod deferred;
mod events;
mod load;
mod local;
mod plan;
mod postponed;
pub mod range;
mod reach;
mod reduction;
mod scattered;
mod spaces;
mod store;
mod subword;
mod translation;

use softwarp_ir::{Access, Op, Order, Space};

pub use addressing::Addressing;
pub use alignment::{check_alignment, misaligned_lanes};
pub use by_lane::{outside_shared_memory, read_generic};
pub use deferred::{Deferred, Ticket};
pub use local::Local;
pub use plan::{prefetch, preload};
pub use postponed::PostponedWrites;
pub(crate) use reach::FindReach;
pub use reach::{Distances, Reach};
pub use spaces::{AlignedBytes, Span, Windows, aim, narrow};
pub use subword::PartialWord;

use crate::step::Handler;
use crate::vector::handler;
use crate::vector::unit::SimdUnit;

macro_rules! by_size {
    ($name:ident, $access:expr, $($function:ident)::+) => {
        match $access.bytes {
            1 => handler!($name, |simd, context, step| $($function)::+::<S, 1, 1>(simd, context, step)),
            2 => handler!($name, |simd, context, step| $($function)::+::<S, 2, 1>(simd, context, step)),
            4 => handler!($name, |simd, context, step| $($function)::+::<S, 4, 1>(simd, context, step)),
            8 => handler!($name, |simd, context, step| $($function)::+::<S, 8, 2>(simd, context, step)),
            _ => handler!($name, |simd, context, step| $($function)::+::<S, 16, 4>(simd, context, step)),
        }
    };
}

pub fn select<S: SimdUnit>(op: &Op, access: &Access, addressing: &Addressing) -> Handler {
    match op {
        _ if !addressing.keyed => by_lane::run,
        Op::Atomic(..) if matches!(access.bytes, 4 | 8) => {
            handler!(atomic, |simd, context, step| atomic::run(simd, context, step))
        }
        Op::Load { .. } | Op::Store(_) if access.space == Space::Local => {
            handler!(local, |simd, context, step| local::run(simd, context, step))
        }
        Op::Load { .. } if is_divisible(access) && access.bytes <= 16 => by_size!(load, access, load::run),
        Op::Store(_) if is_divisible(access) && access.bytes <= 16 => by_size!(store, access, store::run),
        _ => by_lane::run,
    }
}

/// Whether vector code can make a load or a store. It may split a wide one, which another host thread could notice.
pub fn is_divisible(access: &Access) -> bool {
    access.order == Order::Weak || access.bytes <= 4 || matches!(access.space, Space::Shared | Space::Local)
}
