//! Any access, one lane at a time: the reference for the fast paths, and the source of all faults.

use softwarp_ir::{Action, AtomicOp, Op, Space};

use super::cell::Cell;
use super::{Addressing, PartialWord, Span, local, spaces};
use crate::fault::{BadAccess, Fault, FaultKind, Problem};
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

/// Where a checked access is made.
enum Located {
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
    let problem = Problem::OutOfBounds(Some(context.block.shared.size() as u64));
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
) -> Result<Located, Box<Fault>> {
    let (space, address) = spaces::narrow(space, address);
    let span = span(context, step, (lane, step.site), (action, space, address, bytes))?;
    let fits =
        |limit: u64| limit.checked_sub(bytes.into()).is_some_and(|last| address.wrapping_sub(span.start) <= last);
    let problem = match space {
        Space::Global
            if !fits(span.readable)
                && address.wrapping_sub(span.start) < span.readable
                && address.is_multiple_of(bytes.into())
                && action == Action::Read
                && step.op.access().is_some_and(|access| access.partial) =>
        {
            let (host, left) =
                (span.host.wrapping_add((address - span.start) as usize), span.readable - (address - span.start));
            // SAFETY: these are the span's last readable bytes, and only a load is partial.
            return Ok(Located::Part(unsafe { Cell::new(host, left as u32) }));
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
                Space::Param => Problem::OutOfBounds(Some(context.setup.params.size() as u64)),
                Space::Constant => {
                    Problem::OutOfBounds(Some(context.setup.program.kernel().constant_bank.clone().count() as u64))
                }
                _ => Problem::OutOfBounds(None),
            }
        }
        _ if address % u64::from(bytes) != 0 && !step.op.access().is_some_and(|access| access.unaligned) => {
            Problem::Misaligned
        }
        Space::Local => return Ok(Located::Local(address as u32)),
        _ => {
            // SAFETY: the bytes fit in the part of the span that allows the action.
            let cell = unsafe { Cell::new(span.host.wrapping_add((address - span.start) as usize), bytes) };
            return Ok(Located::Host(cell, space));
        }
    };
    if step.op.access().is_some_and(|access| u32::from(access.bytes) == bytes)
        && let Some(word) = PartialWord::find(context, step, lane, (space, address))
        && word.is_valid(context, step, lane)
    {
        return Ok(Located::Host(word.cell, space));
    }
    Err(context.fault(FaultKind::Access(BadAccess { action, space, address, bytes, problem }), lane, step.origin))
}

fn run_lane(context: &mut Context, step: &Step, addressing: &Addressing, lane: usize) -> Outcome {
    let action = step.action();
    let address = (addressing.space, addressing.of(&context.registers.rows(), lane / CHUNK, lane));
    let is_aligned = address.1.is_multiple_of(addressing.bytes.into());
    let (cell, space) = match locate(context, step, lane, action, address, addressing.bytes) {
        Ok(Located::Host(cell, space)) if is_aligned => (cell, space),
        Ok(Located::Local(address)) if is_aligned => {
            local::access_lane(context, step, addressing, lane, address);
            return Ok(());
        }
        Ok(located) => {
            run_bytes(context, step, lane, located);
            return Ok(());
        }
        Err(fault) => return leave_out(context, step, lane, fault),
    };
    let mut results = [0; 2];
    let changed = match step.op {
        Op::Load { signed, .. } => {
            let sign = if signed && cell.bytes() < 4 { 1 << (8 * cell.bytes() - 1) } else { 0 };
            cell.pieces(16)
                .zip(&mut results)
                .for_each(|(piece, result)| *result = (piece.load() ^ sign).wrapping_sub(sign));
            false
        }
        Op::Atomic(_, op) => {
            let (old, new) = cell.apply(op, space, atomic_operands(context, addressing, op, lane));
            results[0] = old;
            new != old
        }
        _ => cell.pieces(16).zip(addressing.data.chunks(4)).fold(false, |changed, (piece, slots)| {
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
    let may_go_on = context.setup.observer.is_none() || context.block.reported.contains(lane);
    let bad_accesses = context.setup.bad_accesses.as_ref().filter(|_| may_go_on);
    let outcome = match bad_accesses {
        _ if context.is_forgiven(step, lane) => Ok(()),
        Some(bad_accesses) => bad_accesses.leave_out(fault),
        None => return Err(fault),
    };
    step.dests().iter().for_each(|dest| context.registers.set(*dest, lane, 0));
    outcome
}

/// A load or a store that is not aligned, or not whole.
fn run_bytes(context: &mut Context, step: &Step, lane: usize, located: Located) {
    let (addressing, mut bytes) = (step.addressing(), [0; 32]);
    let size = addressing.bytes as usize;
    let Op::Load { signed, .. } = step.op else {
        for (word, slot) in bytes.as_chunks_mut().0.iter_mut().zip(&addressing.data) {
            *word = context.registers.get(*slot, lane).to_le_bytes();
        }
        let bytes = bytes[..size].iter().copied();
        match located {
            Located::Host(cell, _) | Located::Part(cell) => {
                cell.pieces(1).zip(bytes).for_each(|(piece, byte)| piece.store(byte.into()))
            }
            Located::Local(start) => bytes.zip(start..).for_each(|(byte, at)| context.local.set_byte(at, lane, byte)),
        }
        return context.block.watch.note_change();
    };
    let own = bytes[..size].iter_mut();
    match located {
        Located::Host(cell, _) | Located::Part(cell) => {
            own.zip(cell.pieces(1)).for_each(|(byte, piece)| *byte = piece.load() as u8)
        }
        Located::Local(start) => own.zip(start..).for_each(|(byte, at)| *byte = context.local.byte(at, lane)),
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
pub(super) fn check(context: &mut Context, step: &Step, lane: usize, address: (Space, u64)) -> Outcome {
    locate(context, step, lane, step.action(), address, step.addressing().bytes).map(drop)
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
        Located::Host(cell, _) => cell.load() as u64,
        Located::Part(_) => unreachable!("only a partial load reads part of its bytes"),
        Located::Local(address) => {
            (address..address + bytes).rev().fold(0, |value, at| value << 8 | u64::from(context.local.byte(at, lane)))
        }
    })
}
