//! `tcgen05.cp` and `tcgen05.shift`.

use softwarp_ir::Action;
use softwarp_ir::tensor_memory::{CopyShape, LANES, Packing, QUARTER};

use super::storage::Column;
use super::work::{Running, descriptor, illegal};
use crate::fault::FaultKind;

/// The columns that a shift moves.
pub const SHIFTED: u32 = 8;

impl Running<'_> {
    pub(super) fn copy(
        &mut self,
        address: u32,
        from: u64,
        shape: CopyShape,
        packing: Packing,
    ) -> Result<(), FaultKind> {
        let (members, from, lines) = (self.members(), descriptor(from)?, shape.lines());
        let lanes = (0..LANES).filter(|lane| shape.row(*lane).is_some()).fold(0, |lanes, lane| lanes | 1 << lane);
        let rows = shape.rows();
        for rank in self.blocks()? {
            let (mut data, memory) = (Vec::new(), &mut *members.tensor_memory(rank));
            let places = (0..rows * lines).map(|index| (from.k_major(index / lines, index % lines), 0, ()));
            self.read_lines(rank, 2 * u32::from(packing.0), places, |(), line| data.push(packing.unpack(line)))?;
            let (first, columns) = self.access((rank, memory), (Action::Write, None), address, (lanes, 4 * lines))?;
            for (lane, row) in (0..LANES).filter_map(|lane| Some((lane as usize, shape.row(lane)?))) {
                let words = data[(row * lines) as usize..][..lines as usize].as_flattened().as_chunks().0;
                for (column, word) in columns.iter_mut().zip(words) {
                    column[first + lane] = u32::from_le_bytes(*word);
                }
            }
        }
        Ok(())
    }

    pub(super) fn shift(&mut self, address: u32) -> Result<(), FaultKind> {
        let (members, lane) = (self.members(), address >> 16);
        if !lane.is_multiple_of(QUARTER) {
            return Err(illegal("a shift's lane is not a multiple of 32"));
        }
        for rank in self.blocks()? {
            let (memory, lanes) = (&mut *members.tensor_memory(rank), u128::MAX >> lane.min(LANES - 1));
            let (first, columns) = self.access((rank, memory), (Action::Write, None), address, (lanes, SHIFTED))?;
            shift(columns, first);
        }
        Ok(())
    }
}

/// Each lane from `first` on takes the next one's words, but for the last of each quarter.
pub fn shift(columns: &mut [Column], first: usize) {
    let quarters = columns.iter_mut().flat_map(|column| column[first..].chunks_mut(QUARTER as usize));
    quarters.for_each(|quarter| quarter.copy_within(1.., 0));
}
