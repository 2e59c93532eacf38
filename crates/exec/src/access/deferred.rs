//! Global stores and atomics that wait for a commit.
//!
//! Between commits memory does not change, so what a warp reads does not depend on how far other
//! host threads have got. Warps that share a [`Deferred`] see its stores at once.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};

use rustc_hash::FxHashMap;
use softwarp_ir::{Action, AtomicOp, Op, Space};
use softwarp_memory::event::{AccessEvent, LaneAccess};

use super::by_lane::atomic_operands;
use super::cell::Cell;
use super::spaces::HeldAllocations;
use super::translation::{NOWHERE, Translation, widen};
use crate::fault::Fault;
use crate::lanes::{Bits, CHUNK};
use crate::program::Pc;
use crate::step::{Context, Step};

const LINE: usize = 128;

pub struct Deferred {
    /// By physical address over `LINE`.
    numbers: FxHashMap<u64, usize>,
    lines: Vec<DeferredLine>,
    /// By the same number: one bit for each byte under an atomic. They are entered only when an access asks.
    under_atomics: FxHashMap<u64, u128>,
    entered_atomics: usize,
    atomics: Vec<Atomic>,
    lanes: Vec<AtomicLane>,
    /// These cover the allocations that the lines and the atomics are in.
    stored_reach: Range<u64>,
    atomic_reach: Range<u64>,
    /// Keeps those allocations alive.
    held: Vec<HeldAllocations>,
    /// Of the access that is being made. The methods that take lanes must be given that access's.
    translation: Translation,
}

impl Default for Deferred {
    fn default() -> Self {
        let (numbers, lines, under_atomics, entered_atomics, atomics, lanes, held, translation) = Default::default();
        let (stored_reach, atomic_reach) = (NOWHERE, NOWHERE);
        Self {
            numbers,
            lines,
            under_atomics,
            entered_atomics,
            atomics,
            lanes,
            stored_reach,
            atomic_reach,
            held,
            translation,
        }
    }
}

struct DeferredLine {
    host: usize,
    /// One bit for each byte.
    stored: u128,
    bytes: [u8; LINE],
}

/// Names the step that waits for an atomic's results.
#[derive(Clone, Copy)]
pub struct Ticket {
    pub block: usize,
    pub warp: usize,
    pub pc: Pc,
    pub step: usize,
}

struct Atomic {
    op: AtomicOp,
    bytes: u32,
    ticket: Option<Ticket>,
    lanes: Range<usize>,
}

pub struct AtomicLane {
    host: usize,
    physical: u64,
    pub lane: usize,
    /// The operands, and after the commit the old value and the new one.
    pub values: [u128; 2],
}

/// An access's line, its offset there, and its bytes there as bits.
#[inline(always)]
fn locate(address: u64, bytes: u8) -> (u64, usize, u128) {
    let offset = address as usize % LINE;
    (address / LINE as u64, offset, u128::from(u32::MAX >> (32 - bytes)) << offset)
}

/// The lanes whose bytes go on in the next line.
#[inline(always)]
fn straddling(lanes: &LaneAccess) -> u64 {
    let straddles = |lane: &usize| lanes.physical[*lane] as usize % LINE + usize::from(lanes.access.bytes) > LINE;
    let candidates = if lanes.access.unaligned { lanes.global } else { 0 };
    Bits(candidates).filter(straddles).fold(0, |lanes, lane| lanes | 1 << lane)
}

impl Deferred {
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty() && self.atomics.is_empty()
    }

    /// Checks and translates the global addresses of the next access. Says whether any word overhangs its allocation.
    #[inline(always)]
    pub(crate) fn begin(
        &mut self,
        context: &mut Context,
        step: &Step,
        event: &mut AccessEvent,
    ) -> Result<bool, Box<Fault>> {
        self.translation.translate(context, step, event).map(|()| self.translation.overhangs)
    }

    #[inline(always)]
    fn hold(&mut self, context: &Context) {
        let held = context.block.windows.held();
        if self.held.last().is_none_or(|last| !Arc::ptr_eq(last, held)) {
            self.held.push(held.clone());
        }
    }

    /// The global lanes that touch stored bytes, unless only a commit can tell what they find.
    #[inline(always)]
    pub(crate) fn overlap(&mut self, action: Action, lanes: &LaneAccess) -> Option<u64> {
        let meets =
            |other: &Range<u64>| self.translation.reach.end > other.start && other.end > self.translation.reach.start;
        let is_near = meets(&self.atomic_reach) || action == Action::Read && meets(&self.stored_reach);
        if is_near { self.find_overlap(lanes) } else { Some(0) }
    }

    #[inline(never)]
    fn find_overlap(&mut self, lanes: &LaneAccess) -> Option<u64> {
        for atomic in &self.atomics[std::mem::replace(&mut self.entered_atomics, self.atomics.len())..] {
            for lane in &self.lanes[atomic.lanes.clone()] {
                let (number, _, bytes) = locate(lane.physical, atomic.bytes as u8);
                *self.under_atomics.entry(number).or_default() |= bytes;
            }
        }
        let held = |number: u64| self.numbers.contains_key(&number) || self.under_atomics.contains_key(&number);
        let mut straddled = Bits(straddling(lanes)).map(|lane| lanes.physical[lane] / LINE as u64);
        if straddled.any(|number| held(number) || held(number + 1)) {
            return None;
        }
        let (mut overlapping, mut last) = (0, (u64::MAX, 0, 0));
        for lane in Bits(lanes.global) {
            let (number, _, bytes) = locate(lanes.physical[lane], lanes.access.bytes);
            if last.0 != number {
                let stored = self.numbers.get(&number).map_or(0, |index| self.lines[*index].stored);
                last = (number, stored, self.under_atomics.get(&number).copied().unwrap_or(0));
            }
            if last.2 & bytes != 0 {
                return None;
            }
            overlapping |= u64::from(last.1 & bytes != 0) << lane;
        }
        Some(overlapping)
    }

    /// Puts stored bytes over what the `overlapping` lanes have just loaded from memory.
    pub(crate) fn forward(&self, context: &mut Context, step: &Step, lanes: &LaneAccess, overlapping: u64) {
        let size = usize::from(lanes.access.bytes).min(4);
        let signed = matches!(step.op, Op::Load { signed: true, .. });
        for lane in Bits(overlapping) {
            let (number, offset, _) = locate(lanes.physical[lane], lanes.access.bytes);
            let line = &self.lines[self.numbers[&number]];
            for (dest, start) in step.dests().iter().zip((offset..).step_by(4)) {
                let mut word = context.registers.get(*dest, lane).to_le_bytes();
                for byte in (0..size).filter(|byte| line.stored >> (start + byte) & 1 == 1) {
                    word[byte] = line.bytes[start + byte];
                }
                let extension = if signed && word[size - 1] >= 0x80 { 0xff } else { 0 };
                word[size..].fill(extension);
                context.registers.set(*dest, lane, u32::from_le_bytes(word));
            }
        }
    }

    #[inline(always)]
    fn line_index(&mut self, lane: usize, number: u64) -> usize {
        *self.numbers.entry(number).or_insert_with(|| {
            widen(&mut self.stored_reach, &self.translation.reach);
            let host = self.translation.host(lane, number * LINE as u64);
            super::prefetch(self.lines.as_ptr().wrapping_add(self.lines.len() + 2).cast());
            self.lines.push(DeferredLine { host, stored: 0, bytes: [0; _] });
            self.lines.len() - 1
        })
    }

    /// Calls `visit` with each global lane's line, offset and bytes.
    #[inline(always)]
    fn for_each_lane(&mut self, lanes: &LaneAccess, mut visit: impl FnMut(usize, &mut DeferredLine, usize, u128)) {
        let mut last = (u64::MAX, 0);
        for lane in Bits(lanes.global) {
            let (number, offset, bytes) = locate(lanes.physical[lane], lanes.access.bytes);
            if last.0 != number {
                last = (number, self.line_index(lane, number));
            }
            visit(lane, &mut self.lines[last.1], offset, bytes);
        }
    }

    #[inline(always)]
    pub(crate) fn store(&mut self, context: &mut Context, step: &Step, lanes: &LaneAccess) {
        self.hold(context);
        let (rows, data, size) = (context.registers.rows(), &step.addressing().data, usize::from(lanes.access.bytes));
        let first = lanes.physical[0];
        let misplaced =
            |any, (lane, address): (usize, &u64)| any | (address ^ ((first & !(LINE as u64 - 1)) + 4 * lane as u64));
        if size == 4
            && lanes.global == u32::MAX.into()
            && lanes.physical[..CHUNK].iter().enumerate().fold(0, misplaced) == 0
        {
            let index = self.line_index(0, first / LINE as u64);
            let line = &mut self.lines[index];
            line.stored = u128::MAX;
            line.bytes
                .as_chunks_mut()
                .0
                .iter_mut()
                .zip(rows.get(data[0], 0).0)
                .for_each(|(to, word)| *to = word.to_le_bytes());
            return;
        }
        if straddling(lanes) != 0 {
            for (lane, byte) in Bits(lanes.global).flat_map(|lane| (0..size).map(move |byte| (lane, byte))) {
                let address = lanes.physical[lane] + byte as u64;
                let (index, offset) = (self.line_index(lane, address / LINE as u64), address as usize % LINE);
                self.lines[index].stored |= 1 << offset;
                self.lines[index].bytes[offset] =
                    rows.get(data[byte / 4], lane / CHUNK).0[lane % CHUNK].to_le_bytes()[byte % 4];
            }
            return;
        }
        self.for_each_lane(lanes, |lane, line, offset, bytes| {
            line.stored |= bytes;
            for (slot, start) in data.iter().zip((offset..).step_by(4)) {
                let word = rows.get(*slot, lane / CHUNK).0[lane % CHUNK].to_le_bytes();
                match size {
                    4.. => line.bytes[start..start + 4].copy_from_slice(&word),
                    _ => line.bytes[start..start + size].copy_from_slice(&word[..size]),
                }
            }
        });
    }

    pub(crate) fn atomic(
        &mut self,
        context: &mut Context,
        step: &Step,
        lanes: &LaneAccess,
        op: AtomicOp,
        ticket: Option<Ticket>,
    ) {
        self.hold(context);
        widen(&mut self.atomic_reach, &self.translation.reach);
        let start = self.lanes.len();
        self.lanes.extend(Bits(lanes.global).map(|lane| AtomicLane {
            host: self.translation.host(lane, lanes.physical[lane]),
            physical: lanes.physical[lane],
            lane,
            values: atomic_operands(context, step.addressing(), op, lane),
        }));
        self.atomics.push(Atomic { op, bytes: lanes.access.bytes.into(), ticket, lanes: start..self.lanes.len() });
    }

    /// Applies the stores and then the atomics, and says whether memory changed.
    pub(crate) fn commit(&mut self, mut deliver: impl FnMut(Ticket, &[AtomicLane])) -> bool {
        let mut changed = false;
        fence(Ordering::SeqCst);
        let hosts = self.lines.iter().flat_map(|line| [line.host, line.host.wrapping_add(LINE - 1)]);
        hosts
            .chain(self.lanes.iter().map(|lane| lane.host))
            .for_each(|host| super::prefetch(std::ptr::without_provenance(host)));
        for line in &self.lines {
            let mut left = line.stored;
            while left != 0 {
                let start = left.trailing_zeros();
                let length = (left >> start).trailing_ones();
                left &= u128::MAX.unbounded_shl(start + length);
                let new = &line.bytes[start as usize..][..length as usize];
                let host = std::ptr::with_exposed_provenance_mut::<u8>(line.host.wrapping_add(start as usize));
                // SAFETY: the translation found each of these bytes writable, and their allocation is held. They are plain
                // stores, as under `run`: see the comment of `access`.
                unsafe {
                    changed = changed || libc::memcmp(host.cast(), new.as_ptr().cast(), new.len()) != 0;
                    host.copy_from_nonoverlapping(new.as_ptr(), new.len());
                }
            }
        }
        for Atomic { op, bytes, ticket, lanes } in self.atomics.drain(..) {
            let lanes = &mut self.lanes[lanes];
            for lane in lanes.iter_mut() {
                // SAFETY: as for the stores.
                let cell = unsafe { Cell::new(std::ptr::with_exposed_provenance_mut(lane.host), bytes) };
                let (old, new) = cell.apply(op, Space::Global, lane.values);
                (lane.values, changed) = ([old, new], changed || old != new);
            }
            ticket.into_iter().for_each(|ticket| deliver(ticket, lanes));
        }
        self.numbers.clear();
        self.lines.clear();
        self.under_atomics.clear();
        (self.stored_reach, self.atomic_reach, self.entered_atomics) = (NOWHERE, NOWHERE, 0);
        self.lanes.clear();
        self.held.clear();
        changed
    }
}
