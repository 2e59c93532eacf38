//! Checked ranges of memory, for the instructions that move more than a lane's words.

use softwarp_ir::{Action, AtomicOp, Space};
use softwarp_memory::event::AccessRange;

use super::cell::Cell;
use super::{Span, by_lane, spaces};
use crate::fault::{BadAccess, Fault, FaultKind, Problem};
use crate::step::{Context, Step};

/// Bytes that may be accessed as [`CheckedRange::find`] was asked. It is used only within the step that found it.
#[derive(Clone, Copy)]
pub struct CheckedRange {
    host: *mut u8,
    bytes: usize,
    space: Space,
    writable: bool,
    address: u64,
    physical: u64,
}

/// The step and the lane that make an access, and which of the step's cached spans it uses.
#[derive(Clone, Copy)]
pub struct Accessor<'a> {
    pub step: &'a Step,
    pub lane: usize,
    pub site: u32,
}

impl CheckedRange {
    #[inline(always)]
    pub fn find(
        context: &mut Context,
        Accessor { step, lane, site }: Accessor,
        action: Action,
        (space, address): (Space, u64),
        (bytes, alignment): (u64, u32),
    ) -> Result<Self, Box<Fault>> {
        let ((space, address), shown) = (spaces::narrow(space, address), bytes.try_into().unwrap_or(u32::MAX));
        let span = by_lane::span(context, step, (lane, step.site + site), (action, space, address, shown))?;
        let (offset, writable) = (address.wrapping_sub(span.start), action != Action::Read);
        let limit = if writable { span.writable } else { span.readable };
        let (problem, bytes) = match limit.checked_sub(bytes).is_some_and(|last| offset <= last) {
            false => (Problem::OutOfBounds((space != Space::Global).then_some(span.writable.max(limit))), shown),
            true if !address.is_multiple_of(alignment.into()) => (Problem::Misaligned, alignment),
            true => {
                let (host, physical) = (span.host.wrapping_add(offset as usize), span.physical + offset);
                return Ok(Self { host, bytes: bytes as usize, space, writable, address, physical });
            }
        };
        Err(context.fault(FaultKind::Access(BadAccess { action, space, address, bytes, problem }), lane, step.origin))
    }

    /// The first of those bytes, and as many of the others as can be read.
    pub fn find_readable(
        context: &mut Context,
        accessor: Accessor,
        address: u64,
        bytes: u64,
    ) -> Result<Self, Box<Fault>> {
        let Accessor { step, lane, site } = accessor;
        let span = by_lane::span(context, step, (lane, step.site + site), (Action::Read, Space::Global, address, 1))?;
        let readable = span.readable.saturating_sub(address.wrapping_sub(span.start)).max(1);
        Self::find(context, accessor, Action::Read, (Space::Global, address), (bytes.min(readable), 1))
    }

    #[inline(always)]
    pub fn holds(&self, offset: u64, bytes: u64) -> bool {
        offset + bytes <= self.bytes as u64
    }

    /// For an event: a lane's read of some of its bytes.
    #[inline(always)]
    pub fn describe(&self, lane: usize, offset: u64, bytes: u64) -> AccessRange {
        AccessRange {
            physical: self.physical + offset,
            ..AccessRange::new(lane, (self.space, self.address + offset), bytes)
        }
    }

    #[inline(always)]
    fn at(&self, offset: usize, bytes: usize) -> *mut u8 {
        assert!(bytes <= self.bytes && offset <= self.bytes - bytes, "an access leaves its range");
        self.host.wrapping_add(offset)
    }

    #[inline(always)]
    pub fn read(&self, offset: usize, into: &mut [u8]) {
        // SAFETY: `at` checks the range.
        unsafe { self.at(offset, into.len()).copy_to_nonoverlapping(into.as_mut_ptr(), into.len()) };
    }

    /// The word at each offset.
    #[inline(always)]
    pub fn gather<const N: usize>(&self, offsets: &[u32; N]) -> [u32; N] {
        self.at(offsets.iter().copied().fold(0, u32::max) as usize, 4);
        let mut words = [0; N];
        for (word, offset) in words.iter_mut().zip(offsets) {
            // SAFETY: `at` has checked the highest offset.
            *word = unsafe { self.host.wrapping_add(*offset as usize).cast::<u32>().read_unaligned() };
        }
        words
    }

    #[inline(always)]
    pub fn write(&self, offset: usize, bytes: &[u8]) {
        assert!(self.writable);
        // SAFETY: `at` checks the range.
        unsafe { self.at(offset, bytes.len()).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
    }

    /// Combines each of its elements, atomically, with one of `values`.
    pub fn reduce(&self, op: AtomicOp, element_bytes: usize, values: &[u8]) {
        assert!(self.writable);
        for (value, offset) in values.chunks_exact(element_bytes).zip((0..).step_by(element_bytes)) {
            let value = value.iter().rev().fold(0, |value, &byte| value << 8 | u128::from(byte));
            // SAFETY: `at` checks the range, which is writable.
            let cell = unsafe { Cell::new(self.at(offset, element_bytes), element_bytes as u32) };
            cell.apply(op, self.space, [value, 0]);
        }
    }
}

impl Span {
    /// Of shared memory.
    pub fn line(self, offset: u32) -> Result<[u8; 16], Problem> {
        let mut line = [0; 16];
        self.part(offset, 16, self.readable)?.read(0, &mut line);
        Ok(line)
    }

    /// Arrives once at an `mbarrier` in shared memory.
    pub fn arrive(self, offset: u32) -> Result<(), Problem> {
        self.part(offset, 8, self.writable)?.reduce(AtomicOp::Arrive { drops: false }, 8, &1u64.to_le_bytes());
        Ok(())
    }

    #[inline(always)]
    fn part(self, offset: u32, bytes: u32, limit: u64) -> Result<CheckedRange, Problem> {
        let (address, writable) = (u64::from(offset), limit == self.writable);
        if address + u64::from(bytes) > limit {
            return Err(Problem::OutOfBounds(Some(self.writable)));
        } else if !offset.is_multiple_of(bytes) {
            return Err(Problem::Misaligned);
        }
        let (host, bytes) = (self.host.wrapping_add(offset as usize), bytes as usize);
        Ok(CheckedRange { host, bytes, space: Space::Shared, writable, address, physical: address })
    }
}
