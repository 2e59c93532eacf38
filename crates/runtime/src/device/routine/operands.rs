//! How a routine reaches device memory.

use std::sync::Arc;

use softwarp_check::Finiteness;
use softwarp_exec::{BadAccess, Problem};
use softwarp_ir::{Action, FloatType, Space};
use softwarp_memory::event::AccessRange;
use softwarp_memory::{Allocation, Memory, Permission, Storage};
use softwarp_timing::{Arithmetic, RoutineTransfer, RoutineWork};

use super::nans::finiteness;
use crate::process::Loan;

/// The routine cannot go on. If the cause is a bad operand, [`Operands`] knows which.
#[derive(Debug)]
pub struct Stopped;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    Read,
    /// Every byte is written, and none is read.
    Write,
    /// Any byte may be read, and any may be written.
    Update,
    /// A read of only the elements that an index selects.
    Gather,
    /// An update of only those.
    Scatter,
}

impl Usage {
    pub(super) fn reads(self) -> bool {
        self != Self::Write
    }

    pub(super) fn writes(self) -> bool {
        !matches!(self, Self::Read | Self::Gather)
    }

    fn is_indexed(self) -> bool {
        matches!(self, Self::Gather | Self::Scatter)
    }
}

/// The elements of an array in any number of dimensions, as rows of consecutive bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Strided {
    address: u64,
    alignment: u64,
    row_bytes: u64,
    /// How many there are, and the bytes from one to the next. The closest come first.
    repeats: Vec<(u64, u64)>,
    pub(super) floats: Option<FloatType>,
}

impl Strided {
    /// `dimensions` have a count and a stride in elements, in any order. The address is the lowest.
    pub fn new(address: u64, element_bytes: u64, dimensions: impl IntoIterator<Item = (u64, u64)>) -> Self {
        let mut dimensions = Vec::from_iter(dimensions);
        let is_empty = dimensions.iter().any(|(count, _)| *count == 0);
        dimensions.retain(|&(count, stride)| !is_empty && count > 1 && stride > 0);
        dimensions.sort_unstable_by_key(|(_, stride)| *stride);
        let (mut row_bytes, mut repeats) = (if is_empty { 0 } else { element_bytes }, Vec::<(u64, u64)>::new());
        for (count, stride) in dimensions {
            let pitch = stride.saturating_mul(element_bytes);
            match repeats.last_mut() {
                None if pitch <= row_bytes => row_bytes = row_bytes.saturating_add(pitch.saturating_mul(count - 1)),
                Some((inner, step)) if inner.checked_mul(*step) == Some(pitch) => *inner = inner.saturating_mul(count),
                _ => repeats.push((count, pitch)),
            }
        }
        Self { address, alignment: element_bytes, row_bytes, repeats, floats: None }
    }

    /// For elements that need less than their size.
    pub fn aligned_to(self, alignment: u64) -> Self {
        Self { alignment, ..self }
    }

    /// The type of the elements, or of their complex parts, for `--first-nan`.
    pub fn of_floats(self, floats: Option<FloatType>) -> Self {
        Self { floats, ..self }
    }

    /// From its first byte to its last.
    fn span(&self) -> u64 {
        self.repeats
            .iter()
            .fold(self.row_bytes, |span, (count, pitch)| span.saturating_add(pitch.saturating_mul(count - 1)))
    }

    fn bytes(&self) -> u64 {
        self.repeats.iter().fold(self.row_bytes, |bytes, (count, _)| bytes.saturating_mul(*count)).min(self.span())
    }
}

#[derive(Clone)]
pub(super) struct Operand {
    pub allocation: Arc<Allocation>,
    pub usage: Usage,
    pub elements: Strided,
}

impl Operand {
    fn physical(&self, address: u64) -> u64 {
        self.allocation.physical + (address - self.allocation.address)
    }

    pub fn ranges(&self) -> Vec<AccessRange> {
        let Strided { address, row_bytes, ref repeats, .. } = self.elements;
        let [(rows, row_pitch), (slices, slice_pitch)] = [0, 1].map(|at| repeats.get(at).copied().unwrap_or((1, 0)));
        let starts = repeats.iter().skip(2).fold(vec![address], |starts, &(count, pitch)| {
            (0..count).flat_map(|index| starts.iter().map(move |start| start + index * pitch)).collect()
        });
        let action = if self.usage.writes() { Action::Write } else { Action::Read };
        let range = |start| AccessRange {
            action,
            ..AccessRange::pitched(start, self.physical(start), [row_bytes, rows, slices], [row_pitch, slice_pitch])
        };
        starts.into_iter().map(range).collect()
    }
}

/// One run of a routine. It keeps the operands' storage alive.
pub struct Operands<'a> {
    memory: &'a Memory,
    /// The most host threads that the routine should use.
    pub threads: usize,
    pub(super) list: Vec<Operand>,
    pub(super) bad_access: Option<(BadAccess, u64)>,
    /// In a repeated run: those of the first, the only ones that it may write.
    pub(super) first: Option<&'a [Operand]>,
    /// Waits for work that another thread has put ahead of the routine, which may still use memory that is now its.
    pub(super) before_write: &'a dyn Fn(),
    /// Under `--first-nan`: the worst of what it has read.
    pub(super) finiteness: Option<Finiteness>,
    /// Under `check`, of the operands in host memory.
    loans: Vec<Loan>,
    arithmetic: Arithmetic,
    operations: u64,
}

impl<'a> Operands<'a> {
    pub(super) fn new(memory: &'a Memory, threads: usize) -> Self {
        let (list, bad_access, first, finiteness, loans, arithmetic, operations) = Default::default();
        Self {
            memory,
            threads,
            list,
            bad_access,
            first,
            before_write: &|| (),
            finiteness,
            loans,
            arithmetic,
            operations,
        }
    }

    /// Where the host finds the first of the elements, until the routine returns.
    pub fn get(&mut self, usage: Usage, elements: Strided) -> Result<*mut u8, Stopped> {
        let (address, span) = (elements.address, elements.span());
        if span == 0 {
            return Ok(std::ptr::dangling_mut::<u128>().cast());
        }
        let is_known = |known: &Operand| known.usage.writes() && known.elements == elements;
        if usage.writes() && self.first.is_some_and(|first| !first.iter().any(is_known)) {
            return Err(Stopped);
        }
        let allocation = self.reach(usage, &elements).map_err(|(address, problem)| {
            let action = if usage.writes() { Action::Write } else { Action::Read };
            let bytes = elements.alignment as _;
            self.bad_access = Some((BadAccess { action, space: Space::Global, address, bytes, problem }, span));
            Stopped
        })?;
        if usage.writes() {
            (self.before_write)();
        }
        let host = allocation.kernel_view().0.wrapping_add((address - allocation.address) as usize);
        self.loans
            .extend((allocation.storage != Storage::Device).then(|| Loan::new(address..address + span)).flatten());
        let operand = Operand { allocation, usage, elements };
        self.finiteness
            .iter_mut()
            .filter(|_| usage.reads())
            .for_each(|worst| *worst = finiteness(&operand).max(*worst));
        self.list.push(operand);
        Ok(host)
    }

    /// Or else the first address that is wrong.
    fn reach(&self, usage: Usage, elements: &Strided) -> Result<Arc<Allocation>, (u64, Problem)> {
        let (start, end) = (elements.address, elements.address.saturating_add(elements.span()));
        let (mut at, outside) = (start, Problem::OutOfBounds(None));
        let allocation = self.memory.find(start, 1).ok_or((start, outside))?;
        // Virtual memory has a permission for each mapping.
        while at < end {
            let reached = self.memory.reachable_at_or_before(at).filter(|_| at < allocation.end());
            let (_, range, permission) = reached.ok_or((at, outside))?;
            if usage.writes() && (permission != Permission::ReadWrite || allocation.kernel_view().2 == 0) {
                return Err((at, Problem::Forbidden));
            }
            at = range.end.min(allocation.end());
        }
        if start.is_multiple_of(elements.alignment) { Ok(allocation) } else { Err((start, Problem::Misaligned)) }
    }

    /// Counts arithmetic, in which a multiply-add is two operations. The last type counts for all of it.
    pub fn count(&mut self, arithmetic: Arithmetic, operations: u64) {
        (self.arithmetic, self.operations) = (arithmetic, self.operations.saturating_add(operations));
    }

    /// Whether this run only repeats the first, whose results will be put back.
    pub fn is_repeat(&self) -> bool {
        self.first.is_some()
    }

    /// Under `--first-nan`, once it has run: the worst of what it has read, and of what it has written.
    pub(super) fn change_of_finiteness(&self) -> Option<[Finiteness; 2]> {
        let written = self.list.iter().filter(|operand| operand.usage.writes());
        Some([self.finiteness?, written.map(finiteness).max()?])
    }

    pub(super) fn work(&self) -> RoutineWork {
        let whole = self.list.iter().filter(|operand| !operand.usage.is_indexed());
        let largest = whole.map(|operand| operand.elements.bytes()).max().unwrap_or(0);
        let transfer = |operand: &Operand| {
            let (physical, span) = (operand.physical(operand.elements.address), operand.elements.span());
            // An index selects about as much as the other operands hold.
            let bytes = operand.elements.bytes().min(if operand.usage.is_indexed() { largest } else { u64::MAX });
            let sides = [(operand.usage.reads(), false), (operand.usage.writes(), true)];
            let sides = sides.into_iter().filter(|(is_used, _)| *is_used);
            sides.map(move |(_, is_write)| RoutineTransfer { physical, span, bytes, is_write })
        };
        // An operand that is given twice, or to each product of a batch, is fetched once.
        let mut seen = std::collections::HashSet::new();
        let is_new = |each: &RoutineTransfer| seen.insert((each.physical, each.bytes, each.is_write));
        let transfers = self.list.iter().flat_map(transfer).filter(is_new).collect();
        RoutineWork { arithmetic: self.arithmetic, operations: self.operations, transfers }
    }
}

#[test]
fn dimensions_with_no_gap_between_them_are_one_row() {
    let rows = |dimensions: &[(u64, u64)]| {
        let strided = Strided::new(0, 4, dimensions.iter().copied());
        (strided.row_bytes, strided.span(), strided.repeats)
    };
    assert_eq!(rows(&[(5, 1), (3, 5)]), (60, 60, vec![]));
    assert_eq!(rows(&[(3, 8), (7, 0), (5, 1), (2, 24)]), (20, 180, vec![(6, 32)]));
    assert_eq!(rows(&[(4, 2), (3, 1)]), (36, 36, vec![]));
    assert_eq!(rows(&[(0, 1), (3, 9)]), (0, 0, vec![]));
    assert_eq!(rows(&[(u64::MAX, 1), (u64::MAX, u64::MAX)]).1, u64::MAX);
}
