//! Atomics: what they compute, and their fast paths for four and eight bytes.

use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::atomic::{AtomicU32, AtomicU64};

use softwarp_ir::{Action, scalar};
use softwarp_ir::{Alu, AtomicOp, FloatMode, FloatOp, FloatType, IntOp, IntType, Op, Space, Type};

use super::scattered::Scattered;
use super::{plan, reduction};
use crate::registers::{Rows, Slot};
use crate::step::{Context, Outcome, Step};
use crate::vector::unit::SimdUnit;

pub(super) const ADD: AtomicOp = AtomicOp::Add(Type::Int(IntType::U32));
pub(super) const ADD_FLOAT: AtomicOp = AtomicOp::Add(Type::Float(FloatType::F32));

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
        AtomicOp::Arrive { drops } => arrive(old, a, drops),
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

fn arrive(old: u64, value: u64, drops: bool) -> u64 {
    use softwarp_ir::mbarrier::*;
    let (count, arrivals) = (|value: u64| value & scalar::low_bits(COUNT_BITS), value & scalar::low_bits(32));
    let pending = count((old >> PENDING).wrapping_sub(arrivals));
    let expected = count((old >> EXPECTED).wrapping_sub(if drops { arrivals } else { 0 }));
    let bytes = ((old >> BYTES) + (value >> 32)) & scalar::low_bits(PHASE - BYTES);
    let completes = value != 0 && pending == 0 && bytes == 0;
    let phase = old >> PHASE ^ u64::from(completes);
    phase << PHASE | bytes << BYTES | expected << EXPECTED | if completes { expected } else { pending } << PENDING
}

#[inline(always)]
pub fn run<S: SimdUnit>(simd: S, context: &mut Context, step: &Step) -> Outcome {
    let Op::Atomic(access, op) = step.op else { step.misshapen() };
    // The commonest operations get loops of their own.
    let apply: fn(AtomicOp, &AtomicBatch, Rows) -> bool = match (access.bytes, op) {
        (4, AtomicOp::Add(Type::Int(_))) => |_, batch, registers| batch.apply::<1>(|| ADD, registers),
        (4, ADD_FLOAT) => |_, batch, registers| batch.apply::<1>(|| ADD_FLOAT, registers),
        (4, AtomicOp::CompareSwap) => |_, batch, registers| batch.apply::<1>(|| AtomicOp::CompareSwap, registers),
        (4, AtomicOp::Or) => |_, batch, registers| batch.apply::<1>(|| AtomicOp::Or, registers),
        (4, _) => |op, batch, registers| batch.apply::<1>(|| op, registers),
        _ => |op, batch, registers| batch.apply::<2>(|| op, registers),
    };
    let (data, words) = (&step.addressing().data, usize::from(access.bytes / 4));
    plan::for_each_chunk(
        simd,
        context,
        step,
        Action::Atomic,
        #[inline(always)]
        |context, plan, pending| {
            let (registers, active) = (context.registers.rows(), &context.active);
            let mut changed =
                step.dest_count == 0 && reduction::take(simd, (op, data), &plan, (&registers, active), pending);
            if pending.first().is_some() {
                let mut elements = Scattered::new(&plan);
                elements.take(simd, &registers, active, pending);
                let (a, b) = ([data[0], data[words - 1]], [data[data.len() - words], data[data.len() - 1]]);
                let batch = AtomicBatch { elements: &elements, space: plan.space, a, b, dests: step.dests() };
                changed |= apply(op, &batch, registers);
            }
            if changed {
                context.block.watch.note_change();
            }
        },
    )
}

/// Atomics on elements that a plan vouches for.
#[derive(Clone, Copy)]
struct AtomicBatch<'a> {
    elements: &'a Scattered<'a>,
    space: Space,
    /// The low and high words of the operands.
    a: [Slot; 2],
    b: [Slot; 2],
    dests: &'a [Slot],
}

impl AtomicBatch<'_> {
    /// Says whether memory changed. An update that changes nothing is just a load. The operation comes as a function, so
    /// that a constant one is known in every loop.
    #[inline(always)]
    fn apply<const WORDS: usize>(self, op: impl Fn() -> AtomicOp, mut registers: Rows) -> bool {
        let (elements, dests, mut changes) = (self.elements, self.dests.first_chunk::<WORDS>().copied(), 0);
        macro_rules! update {
            ($lane:expr, $old:expr) => {{
                let [mut a, mut b] = [0; 2];
                for word in 0..WORDS {
                    a |= u64::from(registers.word(self.a[word], $lane)) << (32 * word);
                    b |= u64::from(registers.word(self.b[word], $lane)) << (32 * word);
                }
                let new = combine(op(), self.space, $old, a, b) & scalar::low_bits(32 * WORDS as u32);
                changes |= new ^ $old;
                new
            }};
        }
        macro_rules! give {
            ($lane:expr, $old:expr) => {
                if let Some(dests) = dests {
                    (0..WORDS).for_each(|word| registers.set_word(dests[word], $lane, ($old >> (32 * word)) as u32));
                }
            };
        }
        // SAFETY: the elements are writable and aligned, and only this thread has the block's shared memory.
        unsafe {
            if self.space == Space::Shared {
                for &lane in elements.lanes() {
                    let (element, old) = (elements.element(lane), load::<WORDS>(elements.element(lane)));
                    match (WORDS, update!(lane, old)) {
                        (1, new) => *element.cast::<u32>() = new as u32,
                        (_, new) => *element.cast::<u64>() = new,
                    }
                    give!(lane, old);
                }
                return changes != 0;
            }
            // Atomics branch on what they load, which keeps the host from overlapping their cache misses.
            if !elements.are_near() {
                elements.lanes().iter().for_each(|lane| plan::prefetch(elements.element(*lane)));
                for &lane in elements.lanes() {
                    let element = elements.element(lane);
                    let mut old = load::<WORDS>(element);
                    while !replace::<WORDS>(element, old, update!(lane, old)) {
                        old = load::<WORDS>(element);
                    }
                    give!(lane, old);
                }
                return changes != 0;
            }
            let mut left = elements.lanes();
            loop {
                // One host atomic serves two adjacent words. The module's comment says why sizes may mix.
                while let &[lane, next, ref rest @ ..] = left
                    && let element = elements.element(lane)
                    && WORDS == 1
                    && elements.element(next) == element.wrapping_add(4)
                    && element.addr().is_multiple_of(8)
                {
                    let old = load::<2>(element);
                    let (low, high) = (old & scalar::low_bits(32), old >> 32);
                    if replace::<2>(element, old, update!(lane, low) | update!(next, high) << 32) {
                        give!(lane, low);
                        give!(next, high);
                        left = rest;
                    }
                }
                let [lane, rest @ ..] = left else { break };
                let element = elements.element(*lane);
                let old = load::<WORDS>(element);
                if rest.first().is_none_or(|next| elements.element(*next) != element) {
                    if replace::<WORDS>(element, old, update!(*lane, old)) {
                        give!(*lane, old);
                        left = rest;
                    }
                    continue;
                }
                // Consecutive lanes with the same address are combined in order, into one host atomic.
                let (mut value, mut count) = (old, 0);
                for &lane in left.iter().take_while(|lane| elements.element(**lane) == element) {
                    (value, count) = (update!(lane, value), count + 1);
                }
                if replace::<WORDS>(element, old, value) {
                    value = old;
                    for &lane in &left[..if dests.is_some() { count } else { 0 }] {
                        let new = update!(lane, value);
                        give!(lane, value);
                        value = new;
                    }
                    left = &left[count..];
                }
            }
        }
        changes != 0
    }
}

/// # Safety
///
/// The element must be writable and aligned.
#[inline(always)]
pub(super) unsafe fn load<const WORDS: usize>(element: *mut u8) -> u64 {
    // SAFETY: the caller's promise.
    unsafe {
        match WORDS {
            1 => AtomicU32::from_ptr(element.cast()).load(Acquire).into(),
            _ => AtomicU64::from_ptr(element.cast()).load(Acquire),
        }
    }
}

/// Says whether nothing else had changed the element.
///
/// # Safety
///
/// As for [`load`].
#[inline(always)]
unsafe fn replace<const WORDS: usize>(element: *mut u8, old: u64, new: u64) -> bool {
    // SAFETY: the caller's promise.
    unsafe {
        match WORDS {
            _ if new == old => true,
            1 => AtomicU32::from_ptr(element.cast()).compare_exchange(old as u32, new as u32, AcqRel, Acquire).is_ok(),
            _ => AtomicU64::from_ptr(element.cast()).compare_exchange(old, new, AcqRel, Acquire).is_ok(),
        }
    }
}
