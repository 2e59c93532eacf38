//! What one thread asks of the tensor cores: a copy, a shift, a product or a commit.
//!
//! It needs nothing of the thread once it is made, so a caller that steps blocks can run a pair's work while both pause.

use softwarp_ir::tensor_memory::{ProductOperands, Shape, TensorMemoryOp, Verb};
use softwarp_ir::{Action, Space, window};
use softwarp_memory::event::{AccessRange, RangeAccess, TensorMemoryRange};

use super::storage::{Column, locate};
use super::{Misuse, TensorMemory};
use crate::engine::cluster::{Members, Membership};
use crate::fault::{BadAccess, Fault, FaultKind, Problem};
use crate::lanes::Bits;
use crate::step::Outcome;
use crate::vector::matrix::dense::Multiply;
use crate::vector::matrix::shared::{Descriptor, LINE_BYTES};

const OFFSET: u32 = (1 << window::RANK_SHIFT) - 1;

pub struct Work {
    members: Members,
    rank: u32,
    op: TensorMemoryOp,
    operands: [u64; ProductOperands::COUNT],
    /// The thread's lane in its gang, and what a fault says of it.
    lane: usize,
    issuer: Box<Fault>,
    multiply: Multiply,
}

/// Work that is running, with the event that it adds to.
pub struct Running<'a> {
    work: &'a Work,
    ranges: Option<&'a mut RangeAccess>,
}

impl Work {
    pub fn new(
        own: &Membership,
        op: TensorMemoryOp,
        operands: [u64; ProductOperands::COUNT],
        (lane, issuer): (usize, Box<Fault>),
        multiply: Multiply,
    ) -> Self {
        Self { members: own.members().clone(), rank: own.rank(), op, operands, lane, issuer, multiply }
    }

    pub fn describe_cost(&self, ranges: &mut RangeAccess) {
        ranges.sms = 1 + u32::from(self.op.pair);
        match self.op.verb {
            Verb::Mma(product) => {
                let instruction = ProductOperands::new(self.operands).instruction;
                let Ok(shape) = Shape::decode(product, self.op.pair, instruction) else { return };
                let (rows, halves) = (if product.a_in_tensor_memory { 0 } else { shape.rows }, u32::from(self.op.pair));
                let lines = rows + ((shape.columns << u32::from(product.sparse)) >> halves);
                ranges.shared_bytes += 2 * LINE_BYTES * lines;
                ranges.pipe_products += shape.pipe_products();
                ranges.flops += u64::from((2 * shape.rows * shape.columns * shape.depth) << halves);
            }
            Verb::Copy(shape, _) => ranges.shared_bytes += shape.rows() * shape.lines() * LINE_BYTES,
            Verb::Commit { .. } if self.barriers().any(|rank| rank as u32 == self.rank) => {
                ranges.own_barrier = Some(self.operands[0] as u32 & OFFSET);
            }
            _ => {}
        }
    }

    pub fn run(&self, ranges: Option<&mut RangeAccess>) -> Outcome {
        let (mut running, [address, descriptor, ..]) = (Running { work: self, ranges }, self.operands);
        let outcome = match self.op.verb {
            Verb::Mma(product) => running.multiply(product, ProductOperands::new(self.operands)),
            Verb::Copy(shape, packing) => running.copy(address as u32, descriptor, shape, packing),
            Verb::Shift => running.shift(address as u32),
            _ => self.barriers().try_for_each(|rank| running.arrive(rank as u32, address as u32 & OFFSET)),
        };
        outcome.map_err(|kind| Box::new(Fault { kind, ..(*self.issuer).clone() }))
    }

    /// For work that was put off. Its block has any fault when it next frees tensor memory, or exits.
    pub fn run_late(&self) {
        if let Err(fault) = self.run(None) {
            self.members.tensor_memory(self.rank).late_fault.get_or_insert(fault);
        }
    }

    /// The blocks whose barriers a commit arrives at.
    fn barriers(&self) -> Bits {
        let [address, blocks, ..] = self.operands;
        let named = (address >> window::RANK_SHIFT).checked_sub(1).unwrap_or(self.rank.into());
        Bits(if self.op.verb == (Verb::Commit { multicast: true }) { blocks & 0xffff } else { 1 << named.min(63) })
    }
}

impl Running<'_> {
    /// The ranks of the blocks that it acts for, in order.
    pub fn blocks(&self) -> Result<std::ops::Range<u32>, FaultKind> {
        let Work { members, rank, op, .. } = self.work;
        let other = if op.pair { members.peer(*rank)? } else { *rank };
        Ok(other.min(*rank)..other.max(*rank) + 1)
    }

    pub fn is_pair(&self) -> bool {
        self.work.op.pair
    }

    pub fn multiplier(&self) -> Multiply {
        self.work.multiply
    }

    pub fn members(&self) -> Members {
        self.work.members.clone()
    }

    /// How the thread would name an address in a block's shared memory.
    fn shared_address(&self, rank: u32, offset: u32) -> u64 {
        u64::from(if rank == self.work.rank { offset } else { (rank + 1) << window::RANK_SHIFT | offset })
    }

    fn bad_access(&self, action: Action, (rank, offset): (u32, u32), bytes: u32, problem: Problem) -> FaultKind {
        let address = self.shared_address(rank, offset);
        FaultKind::Access(BadAccess { action, space: Space::Shared, address, bytes, problem })
    }

    /// Calls `take` with each of some lines of a block's shared memory, given by their offsets and their labels for the
    /// event. Only the first `used` bytes of a line count as read.
    pub fn read_lines<T>(
        &mut self,
        rank: u32,
        used: u32,
        lines: impl Iterator<Item = (u32, u32, T)>,
        mut take: impl FnMut(T, [u8; 16]),
    ) -> Result<(), FaultKind> {
        let shared = self.work.members.shared(rank).map_err(|it| self.bad_access(Action::Read, (rank, 0), used, it))?;
        for (offset, within_copy, place) in lines {
            take(place, shared.line(offset).map_err(|it| self.bad_access(Action::Read, (rank, offset), used, it))?);
            let address = self.shared_address(rank, offset);
            if let Some(ranges) = &mut self.ranges {
                let line = AccessRange::new(self.work.lane, (Space::Shared, address), used.into());
                ranges.list.push(AccessRange { within_copy, ..line });
            }
        }
        Ok(())
    }

    /// Some columns from an address's, of which the event gets these lanes, counted from the address's lane.
    pub fn access<'m>(
        &mut self,
        (rank, memory): (u32, &'m mut TensorMemory),
        (action, product): (Action, Option<Shape>),
        address: u32,
        (lanes, count): (u128, u32),
    ) -> Result<(usize, &'m mut [Column]), FaultKind> {
        let (first, column) = locate(address, u128::BITS - lanes.leading_zeros())?;
        if let Some(ranges) = &mut self.ranges {
            let (lane, lanes, columns) = (self.work.lane as u16, lanes << first, column..column + count);
            ranges.tensor_memory.push(TensorMemoryRange { action, lane, rank, lanes, columns, product });
        }
        Ok((first as usize, memory.columns(column..column + count)?))
    }

    fn arrive(&mut self, rank: u32, offset: u32) -> Result<(), FaultKind> {
        let arrived = self.work.members.shared(rank).and_then(|shared| shared.arrive(offset));
        arrived.map_err(|problem| self.bad_access(Action::Atomic, (rank, offset), 8, problem))?;
        let address = self.shared_address(rank, offset);
        if let Some(ranges) = &mut self.ranges {
            let word = AccessRange::new(self.work.lane, (Space::Shared, address), 8);
            ranges.list.push(AccessRange { action: Action::Atomic, barrier: Some(address as u32), ..word });
        }
        Ok(())
    }
}

pub fn descriptor(bits: u64) -> Result<Descriptor, FaultKind> {
    Descriptor::of_tcgen05(bits).map_err(illegal)
}

pub fn illegal(rule: &str) -> FaultKind {
    Misuse::Illegal.fault(format!("issued an illegal `tcgen05` instruction: {rule}"))
}
