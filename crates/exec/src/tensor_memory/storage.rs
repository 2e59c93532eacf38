//! One block's tensor memory, and its allocations.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use softwarp_ir::tensor_memory::{COLUMNS, LANES};

use crate::fault::{Fault, FaultKind};

/// Columns are allocated in multiples of this.
const UNIT: u32 = 32;

pub type Column = [u32; LANES as usize];

/// The columns that the blocks on one SM hold between them.
pub type SmColumns = Arc<AtomicU32>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Misuse {
    OutOfBounds,
    UseAfterFree,
    InvalidFree,
    Leak,
    Illegal,
}

impl Misuse {
    /// `what` continues "the thread".
    pub(crate) fn fault(self, what: impl Into<String>) -> FaultKind {
        FaultKind::TensorMemory(self, what.into())
    }
}

#[derive(Default)]
pub struct TensorMemory {
    /// Up to the last that has been allocated.
    columns: Vec<Column>,
    /// For each unit that is allocated: the thread and the instruction that did that.
    owners: [Option<Box<Fault>>; (COLUMNS / UNIT) as usize],
    relinquished: bool,
    /// The allocations for a pair that it has asked for, and the first column of one that waits for the other block.
    requests: u32,
    waiting: Option<u32>,
    /// Present if it shares an SM with other blocks.
    pub sm: Option<SmColumns>,
    /// Of work that ran after its thread had gone on.
    pub late_fault: Option<Box<Fault>>,
}

impl TensorMemory {
    pub fn requests(&self) -> u32 {
        self.requests
    }

    /// Gives the first column, or `None` while it has to wait: for room, or for a peer that has made fewer requests.
    pub fn allocate(&mut self, columns: u32, peer_requests: Option<u32>, by: &Fault) -> Result<Option<u32>, FaultKind> {
        if self.waiting.is_none() {
            let count = units(columns)?;
            if self.relinquished {
                return Err(
                    Misuse::Illegal.fault("allocated tensor memory after its block had relinquished the permit")
                );
            }
            let is_full = self.sm.as_ref().is_some_and(|sm| sm.load(Ordering::Relaxed) + columns > COLUMNS);
            let room = self.owners.chunks(count).position(|units| units.iter().all(Option::is_none));
            let Some(index) = room.filter(|_| !is_full) else { return Ok(None) };
            self.owners[index * count..][..count].fill(Some(Box::new(by.clone())));
            self.sm.iter().for_each(|sm| _ = sm.fetch_add(columns, Ordering::Relaxed));
            let first = index as u32 * columns;
            self.columns.resize(self.columns.len().max((first + columns) as usize), [0; _]);
            (self.waiting, self.requests) = (Some(first), self.requests + 1);
        }
        Ok(self.waiting.take_if(|_| peer_requests.is_none_or(|peer| peer >= self.requests)))
    }

    pub fn free(&mut self, address: u32, columns: u32) -> Result<(), FaultKind> {
        let (first, count) = ((address / UNIT) as usize, units(columns)?);
        match self.owners.get_mut(first..first + count).filter(|_| address.is_multiple_of(UNIT)) {
            Some(units) if units.iter().all(Option::is_some) => units.fill(None),
            _ => {
                let what = format!("freed {columns} columns of tensor memory at {address:#x}, which are not allocated");
                return Err(Misuse::InvalidFree.fault(what));
            }
        }
        self.sm.iter().for_each(|sm| _ = sm.fetch_sub(columns, Ordering::Relaxed));
        Ok(())
    }

    pub fn relinquish(&mut self) {
        self.relinquished = true;
    }

    /// Those columns, if they are allocated.
    pub fn columns(&mut self, Range { start, end }: Range<u32>) -> Result<&mut [Column], FaultKind> {
        let is_missing = |unit: &u32| self.owners.get(*unit as usize).is_none_or(Option::is_none);
        let Some(unit) = (start / UNIT..end.div_ceil(UNIT)).find(is_missing) else {
            return Ok(&mut self.columns[start as usize..end as usize]);
        };
        let (misuse, state) = match ((unit * UNIT) as usize) < self.columns.len() {
            true => (Misuse::UseAfterFree, "has been freed"),
            false => (Misuse::OutOfBounds, "is not allocated"),
        };
        let (last, column) = (end - 1, start.max(unit * UNIT));
        Err(misuse.fault(match start == last {
            true => format!("accessed column {column} of tensor memory, which {state}"),
            false => format!("accessed columns {start} to {last} of tensor memory, and column {column} {state}"),
        }))
    }

    /// Freed ones too.
    pub fn all_columns(&mut self) -> &mut [Column] {
        &mut self.columns
    }

    /// For a block that has finished.
    pub fn unfinished(&mut self) -> Option<Box<Fault>> {
        let held = self.held();
        self.late_fault.take().or_else(|| {
            let what = format!("allocated tensor memory, and its block exited with {held} columns not freed");
            let owner = self.owners.iter().flatten().next()?;
            Some(Box::new(Fault { kind: Misuse::Leak.fault(what), ..(**owner).clone() }))
        })
    }

    fn held(&self) -> u32 {
        self.owners.iter().flatten().count() as u32 * UNIT
    }
}

impl Drop for TensorMemory {
    fn drop(&mut self) {
        self.sm.iter().for_each(|sm| _ = sm.fetch_sub(self.held(), Ordering::Relaxed));
    }
}

fn units(columns: u32) -> Result<usize, FaultKind> {
    if columns.is_power_of_two() && (UNIT..=COLUMNS).contains(&columns) {
        return Ok((columns / UNIT) as usize);
    }
    Err(Misuse::Illegal
        .fault(format!("named {columns} columns of tensor memory, which is no power of two from 32 to 512")))
}

/// The lane and the column of an address, if so many lanes from there exist.
pub fn locate(address: u32, lanes: u32) -> Result<(u32, u32), FaultKind> {
    let (lane, column) = (address >> 16, address & 0xffff);
    if lane + lanes <= LANES {
        return Ok((lane, column));
    }
    let what = format!("accessed lanes {lane} to {} of tensor memory, which has {LANES}", lane + lanes - 1);
    Err(Misuse::OutOfBounds.fault(what))
}
