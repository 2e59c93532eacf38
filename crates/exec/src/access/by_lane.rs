//! Any access, one lane at a time: the reference for the fast paths, and the source of all faults.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use portable_atomic::AtomicU128;
use softwarp_ir::{AtomicOp, Op, Space};

use super::{Addressing, Span, Word, atomic, local, spaces};
use crate::fault::{Action, BadAccess, Fault, FaultKind, Problem};
use crate::lanes::{Bits, CHUNK};
use crate::registers::Slot;
use crate::step::{Context, Outcome, Step};

pub fn run(context: &mut Context, step: &Step) -> Outcome {
    context.active.chunks().try_for_each(|chunk| run_chunk(context, step, chunk))
}

pub fn run_chunk(context: &mut Context, step: &Step, chunk: usize) -> Outcome {
    let addressing = step.addressing();
    Bits(context.active.in_chunk(chunk).into())
        .try_for_each(|lane| run_lane(context, step, addressing, chunk * CHUNK + lane))
}

/// A checked access's place.
enum Place {
    Host(Cell, Space),
    Local(u32),
    /// The bytes that exist of a partial load.
    Part(Cell),
}

/// As [`spaces::span`], and also in the other blocks of a cluster.
pub(super) fn span(
    context: &mut Context,
    step: &Step,
    (lane, site): (usize, u32),
    (action, space, address, bytes): (Action, Space, u64, u32),
) -> Result<Span, Box<Fault>> {
    let cluster = context.block.cluster.as_ref().filter(|_| space == Space::Shared);
    match cluster.and_then(|membership| membership.span_at(address)) {
        None => Ok(spaces::span(context, site, space, address)),
        Some(Some(span)) => Ok(span),
        Some(None) => {
            let access = BadAccess { action, space, address, bytes, problem: Problem::ExitedBlock };
            Err(context.fault(FaultKind::Access(access), lane, step.origin))
        }
    }
}

#[cold]
pub fn outside_shared_memory(context: &Context, step: &Step, lane: usize, address: u32, bytes: u32) -> Box<Fault> {
    let problem = Problem::OutOfBounds(Some(context.block.shared.len as u64));
    let access = BadAccess { action: Action::Read, space: Space::Shared, address: address.into(), bytes, problem };
    context.fault(FaultKind::Access(access), lane, step.origin)
}

fn locate(
    context: &mut Context,
    step: &Step,
    lane: usize,
    action: Action,
    (space, address): (Space, u64),
    bytes: u32,
) -> Result<Place, Box<Fault>> {
    let (space, address) = spaces::narrow(space, address);
    let span = span(context, step, (lane, step.site), (action, space, address, bytes))?;
    let fits =
        |limit: u64| limit.checked_sub(bytes.into()).is_some_and(|last| address.wrapping_sub(span.start) <= last);
    let problem = match space {
        Space::Global
            if !fits(span.readable)
                && let Some(left @ 1..) = span.readable.checked_sub(address.wrapping_sub(span.start))
                && address.is_multiple_of(bytes.into())
                && step.op.access().is_some_and(|access| access.partial) =>
        {
            let host = span.host.wrapping_add((address - span.start) as usize);
            return Ok(Place::Part(Cell { host, bytes: left as u32 }));
        }
        Space::Local if action == Action::Atomic => Problem::Forbidden,
        Space::Local
            if !fits(context.local.limit.into())
                && context.setup.program.kernel().dynamic_stack
                && address < 1 << 31 =>
        {
            return Err(context.fault(FaultKind::StackOverflow { limit: context.local.limit }, lane, step.origin));
        }
        Space::Local if !fits(context.local.limit.into()) => Problem::OutOfBounds(Some(context.local.limit.into())),
        _ if space != Space::Local && !fits(if action == Action::Read { span.readable } else { span.writable }) => {
            match space {
                _ if span.writable == 0 && fits(span.readable) => Problem::Forbidden,
                Space::Shared => Problem::OutOfBounds(Some(span.writable)),
                Space::Param => Problem::OutOfBounds(Some(context.setup.params.len as u64)),
                Space::Constant => {
                    Problem::OutOfBounds(Some(context.setup.program.kernel().constant_bank.clone().count() as u64))
                }
                _ => Problem::OutOfBounds(None),
            }
        }
        _ if address % u64::from(bytes) != 0 && !step.op.access().is_some_and(|access| access.unaligned) => {
            Problem::Misaligned
        }
        Space::Local => return Ok(Place::Local(address as u32)),
        _ => {
            return Ok(Place::Host(
                Cell { host: span.host.wrapping_add((address - span.start) as usize), bytes },
                space,
            ));
        }
    };
    if step.op.access().is_some_and(|access| u32::from(access.bytes) == bytes)
        && let Some(word) = Word::find(context, step, lane, (space, address))
        && word.is_valid(context, step, lane)
    {
        return Ok(Place::Host(word.cell, space));
    }
    Err(context.fault(FaultKind::Access(BadAccess { action, space, address, bytes, problem }), lane, step.origin))
}

fn run_lane(context: &mut Context, step: &Step, addressing: &Addressing, lane: usize) -> Outcome {
    let action = Action::of(&step.op);
    let address = (addressing.space, addressing.of(&context.registers.rows(), lane / CHUNK, lane));
    let is_aligned = address.1.is_multiple_of(addressing.bytes.into());
    let (cell, space) = match locate(context, step, lane, action, address, addressing.bytes) {
        Ok(Place::Host(cell, space)) if is_aligned => (cell, space),
        Ok(Place::Local(address)) if is_aligned => {
            local::access_lane(context, step, addressing, lane, address);
            return Ok(());
        }
        Ok(place) => {
            run_bytes(context, step, lane, place);
            return Ok(());
        }
        Err(fault) => return leave_out(context, step, lane, fault),
    };
    let mut results = [0; 2];
    let changed = match step.op {
        Op::Load { signed, .. } => {
            let sign = if signed && cell.bytes < 4 { 1 << (8 * cell.bytes - 1) } else { 0 };
            cell.pieces()
                .zip(&mut results)
                .for_each(|(piece, result)| *result = (piece.load() ^ sign).wrapping_sub(sign));
            false
        }
        Op::Atomic(_, op) => {
            let (old, new) = cell.apply(op, space, atomic_operands(context, addressing, op, lane));
            results[0] = old;
            new != old
        }
        _ => cell.pieces().zip(addressing.data.chunks(4)).fold(false, |changed, (piece, slots)| {
            let (old, new) = (piece.load(), piece.truncate(join(context, slots, lane)));
            piece.store(new);
            changed | (old != new)
        }),
    };
    if changed {
        context.block.watch.note_change();
    }
    for (index, dest) in step.dests().iter().enumerate() {
        context.registers.set(*dest, lane, (results[index / 4] >> (index % 4 * 32)) as u32);
    }
    Ok(())
}

#[cold]
pub(super) fn leave_out(context: &mut Context, step: &Step, lane: usize, fault: Box<Fault>) -> Outcome {
    let Some(bad_accesses) = &context.setup.bad_accesses else { return Err(fault) };
    step.dests().iter().for_each(|dest| context.registers.set(*dest, lane, 0));
    bad_accesses.leave_out(fault)
}

/// A load or a store that is not aligned, or not whole.
fn run_bytes(context: &mut Context, step: &Step, lane: usize, place: Place) {
    let (addressing, mut bytes) = (step.addressing(), [0; 32]);
    let size = addressing.bytes as usize;
    let cell = |start: Cell, at: u32| Cell { host: start.host.wrapping_add(at as usize), bytes: 1 };
    let Op::Load { signed, .. } = step.op else {
        for (word, slot) in bytes.as_chunks_mut().0.iter_mut().zip(&addressing.data) {
            *word = context.registers.get(*slot, lane).to_le_bytes();
        }
        for (&byte, at) in bytes[..size].iter().zip(0..) {
            match place {
                Place::Host(start, _) | Place::Part(start) => cell(start, at).store(byte.into()),
                Place::Local(start) => context.local.set_byte(start + at, lane, byte),
            }
        }
        return context.block.watch.note_change();
    };
    for (byte, at) in bytes[..size].iter_mut().zip(0..) {
        *byte = match place {
            Place::Part(part) if at >= part.bytes => 0,
            Place::Host(start, _) | Place::Part(start) => cell(start, at).load() as u8,
            Place::Local(start) => context.local.byte(start + at, lane),
        };
    }
    let extension = if signed && bytes[size - 1] >= 0x80 { 0xff } else { 0 };
    bytes[size..].fill(extension);
    for (dest, word) in step.dests().iter().zip(bytes.as_chunks().0) {
        context.registers.set(*dest, lane, u32::from_le_bytes(*word));
    }
}

#[inline(always)]
fn join(context: &mut Context, slots: &[Slot], lane: usize) -> u128 {
    slots.iter().rev().fold(0, |value, slot| value << 32 | u128::from(context.registers.get(*slot, lane)))
}

#[inline(always)]
pub(super) fn atomic_operands(context: &mut Context, addressing: &Addressing, op: AtomicOp, lane: usize) -> [u128; 2] {
    let words = addressing.data.len();
    let (a, b) = addressing.data.split_at(if op == AtomicOp::CompareSwap { words / 2 } else { words });
    [join(context, a, lane), join(context, b, lane)]
}

/// Gives the fault of a lane's access, if it has one.
pub fn check(context: &mut Context, step: &Step, lane: usize, address: (Space, u64)) -> Outcome {
    locate(context, step, lane, Action::of(&step.op), address, step.addressing().bytes).map(drop)
}

/// Reads up to eight bytes on a lane's behalf.
pub fn read_generic(
    context: &mut Context,
    step: &Step,
    lane: usize,
    address: u64,
    bytes: u32,
) -> Result<u64, Box<Fault>> {
    Ok(match locate(context, step, lane, Action::Read, (Space::Generic, address), bytes)? {
        Place::Host(cell, _) => cell.load() as u64,
        Place::Part(_) => unreachable!("only a partial load reads part of its bytes"),
        Place::Local(address) => {
            (address..address + bytes).rev().fold(0, |value, at| value << 8 | u64::from(context.local.byte(at, lane)))
        }
    })
}

/// Host memory that `locate` has found valid and aligned. Up to 16 bytes are accessed as a whole.
#[derive(Clone, Copy)]
pub(super) struct Cell {
    pub host: *mut u8,
    pub bytes: u32,
}

macro_rules! as_atomic {
    ($cell:expr, |$atomic:ident| $body:expr) => {
        as_atomic!($cell, $atomic, $body, 1 AtomicU8, 2 AtomicU16, 4 AtomicU32, 8 AtomicU64, _ AtomicU128)
    };
    ($cell:expr, $atomic:ident, $body:expr, $($bytes:tt $type:ident),*) => {
        match $cell.bytes {
            $($bytes => {
                // SAFETY: see `Cell`.
                let $atomic = unsafe { $type::from_ptr($cell.host.cast()) };
                $body
            })*
        }
    };
}

// The casts and conversions do something at all sizes but the largest.
#[allow(clippy::useless_conversion, clippy::unnecessary_cast)]
impl Cell {
    fn pieces(self) -> impl Iterator<Item = Self> {
        (0..self.bytes as usize)
            .step_by(16)
            .map(move |offset| Self { host: self.host.wrapping_add(offset), bytes: self.bytes.min(16) })
    }

    fn truncate(self, value: u128) -> u128 {
        value & u128::MAX >> (128 - 8 * self.bytes)
    }

    pub fn load(self) -> u128 {
        as_atomic!(self, |atomic| atomic.load(Acquire).into())
    }

    fn store(self, value: u128) {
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
