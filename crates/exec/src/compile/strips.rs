//! The active lanes, in the groups that machine code takes at once.

use fearless_simd::prelude::*;
use fearless_simd::{u8x32, u16x16, u32x8};
use softwarp_codegen::Target;

use super::ACTIVE;
use super::plan::Frame;
use crate::lanes::{Bits, CHUNK, Lanes};
use crate::program::DecodedKernel;
use crate::step::Context;
use crate::vector::unit::SimdUnit;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Version {
    /// No chunk has both an active lane and an inactive one.
    Whole,
    Partial,
    /// The interpreter has to run.
    None,
}

pub struct Strips {
    /// A bit for each that has an active lane.
    pub(super) occupied: u32,
    pub(super) version: Version,
    pub(super) frame: Frame,
}

impl Strips {
    /// It also puts the active lanes where machine code reads them.
    #[inline(always)]
    pub(crate) fn new<S: SimdUnit>(simd: S, context: &mut Context, code: &DecodedKernel) -> Self {
        let lanes = u32x8::from_slice(simd, &context.active.lanes.0);
        lanes.store_slice(&mut context.registers.rows_and_mask(ACTIVE).1.0);
        let occupied = match S::TARGET {
            Some(Target::Avx512) => lanes.bitcast::<u16x16<S>>().simd_ne(0).to_bitmask(),
            _ => lanes.bitcast::<u8x32<S>>().simd_ne(0).to_bitmask(),
        };
        let version = match context.active.occupied == context.active.full {
            _ if code.target.is_none() => Version::None,
            true => Version::Whole,
            false => Version::Partial,
        };
        Self { occupied: occupied as u32, version, frame: Frame::new(context.block) }
    }

    /// All the lanes of some strips.
    pub(super) fn lanes(strips: u32, width: usize) -> Lanes {
        let mut lanes = Lanes::NONE;
        for first in Bits(strips.into()).map(|strip| strip * width) {
            lanes.0[first / CHUNK] |= ((1 << width) - 1) << (first % CHUNK);
        }
        lanes
    }
}
