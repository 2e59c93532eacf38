//! Bulk copies, of ranges of bytes and of boxes in tensors.

mod tensor;

use smallvec::SmallVec;
use softwarp_ir::tensor_map::{MAX_RANK, Swizzle};
use softwarp_ir::{Action, AtomicOp, BulkCopy, Op, Route, Space, window};
use softwarp_memory::event::AccessRange;

use crate::access::range::{Accessor, CheckedRange};
use crate::fault::{Fault, FaultKind};
use crate::lanes::Bits;
use crate::step::{Context, Outcome, Step};
use tensor::Tensor;

const GRANULE: u32 = 16;
const BOX_ALIGNMENT: u32 = 128;
const MAP_ALIGNMENT: u32 = 64;
const FIXED_SOURCES: usize = 5;

pub fn run(context: &mut Context, step: &Step) -> Outcome {
    let Op::BulkCopy(bulk) = step.op else { step.misshapen() };
    context.block.watch.note_change();
    context.active.lanes.iter().try_for_each(|lane| {
        let sources: [u64; FIXED_SOURCES + 2 * MAX_RANK] = context.registers.values(step.sources(), lane);
        let Some((&[shared, other, bytes, barrier, blocks], coordinates)) = sources.split_first_chunk() else {
            step.misshapen()
        };
        let mut copy = BulkCopier { context, accessor: Accessor { step, lane, site: 0 }, bulk, tensor: None };
        if bulk.dimensions > 0 {
            copy.tensor = Some(copy.read_map(other, coordinates)?);
        } else if !bytes.is_multiple_of(GRANULE.into()) {
            return Err(copy.context.fault(
                FaultKind::BadCopy("its size is not a multiple of 16 bytes"),
                lane,
                step.origin,
            ));
        }
        let bytes = copy.tensor.as_ref().map_or(bytes, Tensor::box_bytes);
        copy.context.block.bulk_copy_bytes = copy.context.block.bulk_copy_bytes.saturating_add(bytes);
        if let Some(ranges) = &mut copy.context.block.ranges {
            ranges.shared_bytes += bytes as u32;
            (ranges.has_tensor_map, ranges.reduction) = (bulk.dimensions > 0, bulk.reduction.map(|(op, _)| op));
        }
        match bulk.route {
            _ if bytes == 0 => Ok(()),
            Route::Store => copy.store(shared, other, bytes, if bulk.masked { blocks as u16 } else { u16::MAX }),
            _ => copy.load([shared, other, barrier], blocks, bytes),
        }
    })
}

/// Whether the step is a bulk copy that writes only its own block's shared memory.
pub fn stays_in_block(context: &mut Context, step: &Step, lanes: u64) -> bool {
    let Op::BulkCopy(bulk) = step.op else { return false };
    let is_remote = |lane| context.registers.get(step.sources()[0], lane) >> window::RANK_SHIFT != 0;
    matches!(bulk.route, Route::Load | Route::Peer) && !bulk.multicast && !bulk.pair && !Bits(lanes).any(is_remote)
}

/// The address of each granule of some rows, before any swizzle.
fn granules(start: u32, row_bytes: u32, pitch: u32) -> impl Iterator<Item = u32> {
    let mut column = 0;
    std::iter::successors(Some(start), move |address| {
        column = if column + GRANULE < row_bytes { column + GRANULE } else { 0 };
        Some(address.wrapping_add(if column == 0 { GRANULE + pitch - row_bytes } else { GRANULE }))
    })
}

struct BulkCopier<'a, 'b> {
    context: &'a mut Context<'b>,
    accessor: Accessor<'a>,
    bulk: BulkCopy,
    tensor: Option<Tensor>,
}

impl BulkCopier<'_, '_> {
    fn read_map(&mut self, address: u64, coordinates: &[u64]) -> Result<Tensor, Box<Fault>> {
        let (mut map, accessor) = ([0; softwarp_ir::tensor_map::BYTES], Accessor { site: 1, ..self.accessor });
        CheckedRange::find(
            self.context,
            accessor,
            Action::Read,
            (Space::Generic, address),
            (map.len() as u64, MAP_ALIGNMENT),
        )?
        .read(0, &mut map);
        Tensor::new(map, self.bulk, coordinates)
            .map_err(|kind| self.context.fault(kind, self.accessor.lane, self.accessor.step.origin))
    }

    fn shared(&mut self, action: Action, address: u64, bytes: u64) -> Result<CheckedRange, Box<Fault>> {
        let alignment = if self.tensor.is_some() { BOX_ALIGNMENT } else { GRANULE };
        let span = (self.tensor.as_ref().map_or(bytes, Tensor::spanned_bytes), alignment);
        let range = CheckedRange::find(self.context, self.accessor, action, (Space::Shared, address), span)?;
        if action == Action::Read {
            self.note_box(range, address, bytes, action, None);
        }
        Ok(range)
    }

    fn note_box(&mut self, range: CheckedRange, address: u64, bytes: u64, action: Action, barrier: Option<u32>) {
        let (lane, swizzle) = (self.accessor.lane, self.swizzle());
        let part = |offset, bytes| AccessRange { action, barrier, ..range.describe(lane, offset, bytes) };
        if self.tensor.as_ref().is_none_or(|tensor| tensor.spanned_bytes() == bytes) {
            return self.context.note_range(|| AccessRange { swizzle, ..part(0, bytes) });
        }
        // The gaps between its rows are not touched.
        for (within_copy, offset) in (0..bytes as u32).step_by(GRANULE as usize).zip(self.granules(address)) {
            self.context.note_range(|| AccessRange { within_copy, ..part(offset as u64, GRANULE.into()) });
        }
    }

    fn swizzle(&self) -> Swizzle {
        self.tensor.as_ref().map_or(Swizzle::default(), |tensor| tensor.swizzle)
    }

    /// For one of [`Self::parts`].
    fn global(
        &mut self,
        action: Action,
        (offset, address, bytes): (usize, u64, usize),
        alignment: u32,
    ) -> Result<CheckedRange, Box<Fault>> {
        let within_copy = self.tensor.as_ref().map_or(offset, |tensor| tensor.shared_offset(offset)) as u32;
        let bytes = bytes as u64;
        let range =
            CheckedRange::find(self.context, self.accessor, action, (Space::Global, address), (bytes, alignment))?;
        let action = if action == Action::Write && self.bulk.reduction.is_some() { Action::Atomic } else { action };
        self.context.note_range(|| AccessRange { action, within_copy, ..range.describe(self.accessor.lane, 0, bytes) });
        Ok(range)
    }

    /// The offsets, from a box at `address`, at which its granules lie.
    fn granules(&self, address: u64) -> impl Iterator<Item = usize> + use<> {
        let (swizzle, start) = (self.swizzle(), address as u32);
        let (row_bytes, pitch) = self.tensor.as_ref().map_or((GRANULE, GRANULE), Tensor::row_and_pitch);
        granules(start, row_bytes, pitch).map(move |plain| swizzle.apply(plain).wrapping_sub(start) as usize)
    }

    /// Each part of the box or range that is in global memory: its offset, its address and its bytes.
    fn parts(&self, address: u64, bytes: u64) -> Vec<(usize, u64, usize)> {
        self.tensor.as_ref().map_or_else(|| vec![(0, address, bytes as usize)], Tensor::parts)
    }

    fn load(&mut self, [to, from, barrier]: [u64; 3], blocks: u64, bytes: u64) -> Outcome {
        let in_block = |address: u64, rank: usize| (rank as u64 + 1) << window::RANK_SHIFT | address & 0xff_ffff;
        let (cluster_blocks, own) = (self.context.setup.shape.cluster_blocks(), self.context.block.number);
        let named = (barrier >> window::RANK_SHIFT).checked_sub(1).unwrap_or(own % u64::from(cluster_blocks)) as usize;
        let signalled = |rank: usize| if self.bulk.pair { rank & !1 | named & 1 } else { rank };
        let blocks = if self.bulk.route == Route::Cancel { (1 << cluster_blocks) - 1 } else { blocks & 0xffff };
        let targets: SmallVec<[_; 4]> = match self.bulk.multicast && cluster_blocks > 1 {
            true => Bits(blocks).map(|rank| (in_block(to, rank), in_block(barrier, signalled(rank)))).collect(),
            false => [(to, barrier)][..].into(),
        };
        // This also bounds the size of the buffer.
        self.shared(Action::Write, to, bytes)?;
        let counted = self.tensor.as_ref().map_or(bytes, Tensor::packed_bytes);
        let mut data = self.tensor.as_ref().map_or([0; 2], |tensor| tensor.filler).repeat(counted as usize / 2);
        match self.bulk.route {
            Route::Peer => self.shared(Action::Read, from, bytes)?.read(0, &mut data),
            Route::Cancel => {
                let response = self.context.setup.cancel_cluster().map_or([0; 4], |[x, y, z]| [x, y, z, 1]);
                data = response.map(u32::to_le_bytes).concat();
            }
            Route::Load | Route::Store => {
                let alignment = if self.tensor.is_some() { 1 } else { GRANULE };
                for part @ (offset, _, bytes) in self.parts(from, bytes) {
                    self.global(Action::Read, part, alignment)?.read(0, &mut data[offset..][..bytes]);
                }
            }
        }
        self.tensor.iter().for_each(|tensor| tensor.unpack(&mut data, to as u32));
        for (to, barrier) in targets {
            let range = self.shared(Action::Write, to, bytes)?;
            match self.bulk.reduction {
                Some((op, element_bytes)) => range.reduce(op, element_bytes.into(), &data),
                None => self.granules(to).zip(data.as_chunks::<16>().0).for_each(|(at, data)| range.write(at, data)),
            }
            let counter =
                CheckedRange::find(self.context, self.accessor, Action::Atomic, (Space::Shared, barrier), (8, 8))?;
            let action = self.bulk.reduction.map_or(Action::Write, |_| Action::Atomic);
            self.note_box(range, to, bytes, action, Some(barrier as u32));
            counter.reduce(AtomicOp::Arrive { drops: false }, 8, &(counted.wrapping_neg() << 32).to_le_bytes());
        }
        let own = self.bulk.multicast && !self.bulk.pair || barrier >> window::RANK_SHIFT == 0;
        self.context
            .block
            .ranges
            .iter_mut()
            .for_each(|ranges| ranges.own_barrier = own.then_some(barrier as u32 & 0xff_ffff));
        Ok(())
    }

    /// `mask` has a bit for each byte of a granule that is written.
    fn store(&mut self, from: u64, to: u64, bytes: u64, mask: u16) -> Outcome {
        let range = self.shared(Action::Read, from, bytes)?;
        let mut data = vec![0; bytes as usize];
        self.granules(from).zip(data.as_chunks_mut::<16>().0).for_each(|(at, data)| range.read(at, data));
        self.tensor.iter().for_each(|tensor| tensor.pack(&mut data, from as u32));
        if mask != u16::MAX {
            CheckedRange::find(self.context, self.accessor, Action::Write, (Space::Global, to), (bytes, GRANULE))?;
            for offset in (0..data.len()).filter(|offset| mask >> (offset % GRANULE as usize) & 1 == 1) {
                self.global(Action::Write, (offset, to + offset as u64, 1), 1)?.write(0, &data[offset..][..1]);
            }
            return Ok(());
        }
        let (reduction, alignment) = match &self.tensor {
            Some(tensor) => (self.bulk.reduction.map(|(op, _)| tensor.reduction(op)), tensor.element_bytes() as u32),
            None => (self.bulk.reduction, GRANULE),
        };
        for part @ (offset, _, bytes) in self.parts(to, bytes) {
            let range = self.global(Action::Write, part, alignment)?;
            match reduction {
                Some((op, element_bytes)) => range.reduce(op, element_bytes.into(), &data[offset..][..bytes]),
                None => range.write(0, &data[offset..][..bytes]),
            }
        }
        Ok(())
    }
}
