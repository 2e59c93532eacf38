//! Loads, stores and atomics.
//!
//! An address that has a form is checked once for the gang. Any other step first tries a [`plan::Plan`], which checks a
//! whole chunk with a few vector operations.
//! A chunk that does not fit it goes lane by lane, and only that path reports faults.

#![allow(unsafe_code)]

mod addressing;
mod alignment;
mod atomic;
mod by_lane;
mod deferred;
mod footprint;
mod formed;
mod load;
mod local;
mod plan;
mod scattered;
mod spaces;
mod store;
pub mod stretch;
mod subword;

use softwarp_ir::{Access, Op, Order, Space};

pub use addressing::Addressing;
pub use alignment::check_alignment;
pub use by_lane::{check, outside_shared_memory, read_generic};
pub use deferred::{Deferred, Ticket};
pub use footprint::{Footprint, MAX_LANES, Trail};
pub use formed::KeptPlan;
pub use local::Local;
pub use spaces::{Bytes, Span, Windows, narrow};
pub use subword::Word;

use crate::step::Handler;
use crate::vector::handler;
use crate::vector::unit::Unit;

macro_rules! by_size {
    ($access:expr, $($function:ident)::+) => {
        match $access.bytes {
            1 => handler!(|simd, context, step| $($function)::+::<S, 1, 1>(simd, context, step)),
            2 => handler!(|simd, context, step| $($function)::+::<S, 2, 1>(simd, context, step)),
            4 => handler!(|simd, context, step| $($function)::+::<S, 4, 1>(simd, context, step)),
            8 => handler!(|simd, context, step| $($function)::+::<S, 8, 2>(simd, context, step)),
            _ => handler!(|simd, context, step| $($function)::+::<S, 16, 4>(simd, context, step)),
        }
    };
}

pub fn select<S: Unit>(op: &Op, access: &Access, addressing: &Addressing) -> Handler {
    match op {
        _ if !addressing.keyed => by_lane::run,
        Op::Atomic(..) if matches!(access.bytes, 4 | 8) => {
            handler!(|simd, context, step| atomic::run(simd, context, step))
        }
        Op::Load { .. } | Op::Store(_) if access.space == Space::Local => {
            handler!(|simd, context, step| local::run(simd, context, step))
        }
        Op::Load { .. } if has_shortcut(access) => by_size!(access, load::run),
        Op::Store(_) if has_shortcut(access) => by_size!(access, store::run),
        _ => by_lane::run,
    }
}

/// Whether a load or a store can move several lanes' data at once.
pub fn has_shortcut(access: &Access) -> bool {
    // Vector code may split a wide access, which another host thread could notice.
    let indivisible = access.order != Order::Weak && access.bytes > 4 && access.space != Space::Shared;
    !indivisible && access.space != Space::Local && matches!(access.bytes, 1 | 2 | 4 | 8 | 16)
}

/// For an address that may have a form.
pub fn shortcut<S: Unit>(op: &Op) -> Handler {
    match op {
        Op::Load { access, .. } => by_size!(access, formed::load),
        Op::Store(access) => by_size!(access, formed::store),
        _ => unreachable!("only loads and stores have shortcuts"),
    }
}
