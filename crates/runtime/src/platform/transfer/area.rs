//! One end of a transfer, checked against the memory that it is in.

#![allow(unsafe_code, reason = "it copies the program's memory")]

use std::ptr;

use super::{Extent, Pitched};
use crate::device::{Allocation, Device, Region};
use crate::platform::{Address, Error, Result, ensure};
use crate::process::checker;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Residence {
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
pub struct Residency {
    residence: Residence,
    context: Option<u32>,
}

impl Residency {
    /// As in "HtoD".
    pub(crate) fn letter(self) -> char {
        if self.residence.is_on_host() { 'H' } else { 'D' }
    }
}

/// A [`Pitched`] address with an extent, checked.
#[derive(Clone, Copy)]
pub(super) struct Area {
    pub address: Address,
    extent: Extent,
    row_pitch: u64,
    pub slice_pitch: u64,
    pub residence: Residence,
    allocation: Option<Allocation>,
}

impl Area {
    pub fn new(device: &Device, end: Pitched, extent: Extent) -> Result<Self> {
        let Pitched { address, row_pitch, rows_per_slice } = end;
        let row_pitch = if extent.height == 1 && extent.depth == 1 { extent.width } else { row_pitch };
        let rows_per_slice = if extent.depth == 1 { extent.height } else { rows_per_slice };
        ensure(address != 0 && extent.width <= row_pitch && extent.height <= rows_per_slice)?;
        let slice_pitch = row_pitch.checked_mul(rows_per_slice).ok_or(Error::InvalidValue)?;
        let limit = u128::from(address)
            + u128::from(extent.depth - 1) * u128::from(slice_pitch)
            + u128::from((extent.height - 1) * row_pitch + extent.width);

        let allocation = device.allocation_at(address);
        let residence = match allocation {
            Some(allocation) => {
                ensure(limit <= u128::from(allocation.address + allocation.bytes))?;
                match allocation.kind {
                    kind if kind.is_pinned() => Residence::Pinned,
                    kind if kind.is_managed() => Residence::Managed,
                    _ => Residence::Device,
                }
            }
            None => {
                let is_reserved = softwarp_memory::is_reserved_address(address);
                checker().filter(|_| is_reserved).inspect(|checker| checker.copy_of_nothing(address));
                ensure(!is_reserved && limit <= isize::MAX as u128)?;
                Residence::Pageable
            }
        };
        Ok(Self { address, extent, row_pitch, slice_pitch, residence, allocation })
    }

    pub fn residency(&self) -> Residency {
        Residency { residence: self.residence, context: self.allocation.map(|allocation| allocation.context) }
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
pub(super) unsafe fn copy_rows(to: &Area, from: &Area) {
    for (to_row, from_row) in to.rows().zip(from.rows()) {
        // SAFETY: the caller's promise.
        unsafe { ptr::copy(from_row, to_row, to.extent.width as usize) };
    }
}
