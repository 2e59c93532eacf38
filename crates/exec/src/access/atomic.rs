//! Atomics: what they compute, and their fast paths for four and eight bytes.

use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::atomic::{AtomicU32, AtomicU64};

use fearless_simd::prelude::*;
use softwarp_ir::{Alu, AtomicOp, FloatMode, FloatOp, FloatType, IntOp, IntType, Op, Space, Type};

use super::Parts;
use super::plan::{self, Plan};
use crate::fault::Action;
use crate::lanes::{Bits, CHUNK};
use crate::registers::{Row, Rows, Slot};
use crate::scalar;
use crate::step::{Context, Outcome, Step};

/// The new value, of which the access's size is kept. `b` is for `CompareSwap`.
#[inline(always)]
pub fn combine(op: AtomicOp, space: Space, old: u64, a: u64, b: u64) -> u64 {
    let flush = space == Space::Global;
    let (single, double) =
        (f32::from_bits(old as u32) + f32::from_bits(a as u32), f64::from_bits(old) + f64::from_bits(a));
    let ordinary = |value: u64| !(1..f32::MIN_POSITIVE.to_bits()).contains(&(value as u32 & !(1 << 31)));
    let float = |op, ty| {
        let mode = FloatMode { flush: flush && ty == FloatType::F32, ..FloatMode::default() };
        scalar::evaluate_float(op, ty, mode, [old, a, 0])
    };
    match op {
        AtomicOp::Exchange => a,
        AtomicOp::CompareSwap if old == a => b,
        AtomicOp::CompareSwap => old,
        AtomicOp::And => old & a,
        AtomicOp::Or => old | a,
        AtomicOp::Xor => old ^ a,
        AtomicOp::Increment if old >= a => 0,
        AtomicOp::Increment => old + 1,
        AtomicOp::Decrement => old.wrapping_sub(1).min(a),
        AtomicOp::Add(Type::Int(_)) => old.wrapping_add(a),
        // The host's sum is right unless subnormals or NaN come into it.
        AtomicOp::Add(Type::Float(FloatType::F32))
            if (single.is_normal() || single == 0.0) && ordinary(old) && ordinary(a) =>
        {
            single.to_bits().into()
        }
        AtomicOp::Add(Type::Float(FloatType::F64)) if !double.is_nan() => double.to_bits(),
        AtomicOp::Add(Type::Float(ty)) => float(FloatOp::Add, ty),
        AtomicOp::Min(Type::Int(IntType::S32)) => (old as i32).min(a as i32) as u64,
        AtomicOp::Max(Type::Int(IntType::S32)) => (old as i32).max(a as i32) as u64,
        AtomicOp::Min(Type::Int(IntType::U32 | IntType::U64)) => old.min(a),
        AtomicOp::Max(Type::Int(IntType::U32 | IntType::U64)) => old.max(a),
        AtomicOp::Min(Type::Int(ty)) => scalar::evaluate(Alu::Int(IntOp::Min, ty), [old, a, 0, 0])[0],
        AtomicOp::Max(Type::Int(ty)) => scalar::evaluate(Alu::Int(IntOp::Max, ty), [old, a, 0, 0])[0],
        AtomicOp::Min(Type::Float(ty)) => float(FloatOp::Min { keep_nan: false, xor_sign: false }, ty),
        AtomicOp::Max(Type::Float(ty)) => float(FloatOp::Max { keep_nan: false, xor_sign: false }, ty),
    }
}

#[inline(always)]
pub fn run<S: Simd>(simd: S, context: &mut Context, step: &Step) -> Outcome {
    let (parts, Op::Atomic(_, op)) = (Parts::of(step), step.op) else { step.misshapen() };
    const ADD: AtomicOp = AtomicOp::Add(Type::Int(IntType::U32));
    const ADD_FLOAT: AtomicOp = AtomicOp::Add(Type::Float(FloatType::F32));
    // The commonest operations get loops of their own.
    let apply: fn(AtomicOp, &mut Batch) -> bool = match (parts.access.bytes, op) {
        (4, AtomicOp::Add(Type::Int(_))) => |_, batch| batch.apply::<1>(ADD),
        (4, ADD_FLOAT) => |_, batch| batch.apply::<1>(ADD_FLOAT),
        (4, AtomicOp::CompareSwap) => |_, batch| batch.apply::<1>(AtomicOp::CompareSwap),
        (4, _) => |op, batch| batch.apply::<1>(op),
        _ => |op, batch| batch.apply::<2>(op),
    };
    plan::for_each_chunk(
        simd,
        context,
        step,
        &parts,
        Action::Atomic,
        #[inline(always)]
        |context, plan, chunk| {
            let (registers, lanes) = (context.registers.rows(), context.active.in_chunk(chunk));
            let Some(positions) = plan.positions(simd, &registers, chunk, lanes) else { return false };
            let same_place = positions.strided(0);
            let Some(positions) = positions.checked() else { return false };
            let (dests, data) = (step.dests(), parts.data);
            if apply(op, &mut Batch { plan, positions: &positions, same_place, registers, chunk, lanes, dests, data }) {
                context.block.watch.note_change();
            }
            true
        },
    )
}

/// One chunk's atomics, at positions that the plan allows.
struct Batch<'a> {
    plan: &'a Plan,
    positions: &'a Row,
    same_place: Option<u32>,
    registers: Rows<'a>,
    chunk: usize,
    lanes: u32,
    dests: &'a [Slot],
    data: &'a [Slot],
}

impl Batch<'_> {
    /// Says whether memory changed.
    #[inline(always)]
    fn apply<const WORDS: usize>(&mut self, op: AtomicOp) -> bool {
        let (plan, lanes) = (self.plan, Bits(self.lanes.into()));
        let rows = |slots: &[Slot]| -> [&Row; WORDS] {
            std::array::from_fn(|word| self.registers.get(slots[word], self.chunk))
        };
        let (a, b) = (rows(self.data), rows(&self.data[self.data.len() - WORDS..]));
        let join = |rows: [&Row; WORDS], lane: usize| {
            rows.iter().rev().fold(0, |value, row| value << 32 | u64::from(row.0[lane % CHUNK]))
        };
        let mut olds = [Row::ZERO; WORDS];
        let mut next = |lane: usize, old: u64| {
            olds.iter_mut().enumerate().for_each(|(word, row)| row.0[lane % CHUNK] = (old >> (32 * word)) as u32);
            combine(op, plan.space, old, join(a, lane), join(b, lane)) & scalar::low_bits(32 * WORDS as u32)
        };
        let (mut changed, host) = (false, |lane: usize| plan.host(self.positions.0[lane % CHUNK]));
        // SAFETY: the plan allows each position, and only this thread has the block's shared memory.
        unsafe {
            if let Some(position) = self.same_place {
                // The lanes go in order, and the host pays for one atomic.
                update::<WORDS>(plan.host(position), |first| {
                    lanes.fold(first, |old, lane| {
                        let new = next(lane, old);
                        changed |= new != old;
                        new
                    })
                });
            } else if plan.space == Space::Shared {
                let mut each = |lane| changed |= update_alone::<WORDS>(host(lane), |old| next(lane, old));
                if self.lanes == u32::MAX { (0..CHUNK).for_each(&mut each) } else { lanes.for_each(each) }
            } else {
                lanes.for_each(|lane| changed |= update::<WORDS>(host(lane), |old| next(lane, old)));
            }
        }
        for (dest, olds) in self.dests.iter().zip(&olds) {
            self.registers.get_mut(*dest, self.chunk).take(self.lanes, olds);
        }
        changed
    }
}

/// Says whether the value changed. An update that changes nothing is just a load.
///
/// # Safety
///
/// The words must be writable and aligned.
#[inline(always)]
unsafe fn update<const WORDS: usize>(host: *mut u8, mut function: impl FnMut(u64) -> u64) -> bool {
    loop {
        // SAFETY: the caller's promise.
        unsafe {
            let old = if WORDS == 1 {
                AtomicU32::from_ptr(host.cast()).load(Acquire).into()
            } else {
                AtomicU64::from_ptr(host.cast()).load(Acquire)
            };
            let new = function(old);
            let done = new == old
                || match WORDS {
                    1 => AtomicU32::from_ptr(host.cast())
                        .compare_exchange(old as u32, new as u32, AcqRel, Acquire)
                        .is_ok(),
                    _ => AtomicU64::from_ptr(host.cast()).compare_exchange(old, new, AcqRel, Acquire).is_ok(),
                };
            if done {
                return new != old;
            }
        }
    }
}

/// # Safety
///
/// As for [`update`], and no other thread may use the words.
#[inline(always)]
unsafe fn update_alone<const WORDS: usize>(host: *mut u8, function: impl FnOnce(u64) -> u64) -> bool {
    // SAFETY: the caller's promise.
    unsafe {
        let old = if WORDS == 1 { host.cast::<u32>().read().into() } else { host.cast::<u64>().read() };
        let new = function(old);
        if WORDS == 1 {
            host.cast::<u32>().write(new as u32)
        } else {
            host.cast::<u64>().write(new)
        }
        new != old
    }
}
