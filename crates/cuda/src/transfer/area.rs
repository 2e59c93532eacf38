//! One end of a transfer, checked against the memory that it is in.

use std::ptr;

use softwarp_runtime::device::{Allocation, Device, MemoryKind, Region};

use super::Place;
use crate::abi::{Address, Extent};
use crate::status::{Result, Status, ensure};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Residence {
    Device,
    Managed,
    Pinned,
    Pageable,
}

impl Residence {
    fn is_on_host(self) -> bool {
        matches!(self, Self::Pinned | Self::Pageable)
    }
}

/// The kind of memory that an operand is in, and whose it is. An update of a graph cannot change that.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Mapping {
    residence: Residence,
    context: Option<u32>,
}

impl Mapping {
    /// As in "HtoD".
    pub fn letter(self) -> char {
        if self.residence.is_on_host() { 'H' } else { 'D' }
    }
}

/// A place with an extent, checked.
#[derive(Clone, Copy)]
pub struct Area {
    pub address: Address,
    extent: Extent,
    row_pitch: u64,
    pub slice_pitch: u64,
    pub residence: Residence,
    allocation: Option<Allocation>,
}

impl Area {
    pub fn new(device: &Device, place: Place, extent: Extent) -> Result<Self> {
        let Place { address, row_pitch, rows_per_slice } = place;
        let row_pitch = if extent.height == 1 && extent.depth == 1 { extent.width } else { row_pitch };
        let rows_per_slice = if extent.depth == 1 { extent.height } else { rows_per_slice };
        ensure(address != 0 && extent.width <= row_pitch && extent.height <= rows_per_slice)?;
        let slice_pitch = row_pitch.checked_mul(rows_per_slice).ok_or(Status::InvalidValue)?;
        let end = u128::from(address)
            + u128::from(extent.depth - 1) * u128::from(slice_pitch)
            + u128::from((extent.height - 1) * row_pitch + extent.width);

        let allocation = device.allocation_at(address);
        let residence = match allocation {
            Some(allocation) => {
                ensure(end <= u128::from(allocation.address + allocation.bytes))?;
                match allocation.kind {
                    MemoryKind::Pinned | MemoryKind::Registered => Residence::Pinned,
                    MemoryKind::Managed | MemoryKind::ManagedVariable => Residence::Managed,
                    _ => Residence::Device,
                }
            }
            None => {
                ensure(!softwarp_memory::is_reserved_address(address) && end <= isize::MAX as u128)?;
                Residence::Pageable
            }
        };
        Ok(Self { address, extent, row_pitch, slice_pitch, residence, allocation })
    }

    pub fn mapping(&self) -> Mapping {
        Mapping { residence: self.residence, context: self.allocation.map(|allocation| allocation.context) }
    }

    pub fn device_memory(&self) -> Option<Allocation> {
        self.allocation.filter(|_| self.residence == Residence::Device)
    }

    pub fn region(&self) -> Region {
        let Extent { width, height, depth } = self.extent;
        Region::pitched(self.address, [width, height, depth], [self.row_pitch, self.slice_pitch])
    }

    pub fn is_on_host(&self) -> bool {
        self.residence.is_on_host()
    }

    pub fn bytes(&self) -> usize {
        (self.extent.width * self.extent.height * self.extent.depth) as usize
    }

    pub fn is_dense(&self) -> bool {
        self.row_pitch == self.extent.width && self.slice_pitch == self.extent.width * self.extent.height
    }

    fn rows(&self) -> impl Iterator<Item = *mut u8> {
        let slices = (0..self.extent.depth).map(|slice| self.address + slice * self.slice_pitch);
        slices.flat_map(move |slice| (0..self.extent.height).map(move |row| (slice + row * self.row_pitch) as *mut u8))
    }

    /// Memory of the same extent, with no gaps.
    pub fn dense_in(&self, buffer: &mut [u8]) -> Self {
        let Extent { width, height, .. } = self.extent;
        Self { address: buffer.as_mut_ptr() as Address, row_pitch: width, slice_pitch: width * height, ..*self }
    }
}

/// # Safety
///
/// Both areas must be host memory of the same extent.
pub unsafe fn copy_rows(to: &Area, from: &Area) {
    for (to_row, from_row) in to.rows().zip(from.rows()) {
        // SAFETY: the caller's promise.
        unsafe { ptr::copy(from_row, to_row, to.extent.width as usize) };
    }
}
