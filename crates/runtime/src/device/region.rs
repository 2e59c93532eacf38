//! Copying and filling regions of memory.

use std::sync::Arc;

use softwarp_memory::event::{AccessEvent, AccessObserver, AccessRange};
use softwarp_memory::{Allocation, Permission};
use softwarp_timing::Endpoint;

use crate::device::scheduler::commands::Traffic;
use crate::device::{Device, DeviceError, Result};

/// Bytes inside one allocation: slices of rows, each possibly followed by a gap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    address: u64,
    extent: [u64; 3],
    pitches: [u64; 2],
}

impl Region {
    /// Bytes with no gaps.
    pub fn linear(address: u64, bytes: u64) -> Self {
        Self::pitched(address, [bytes, 1, 1], [bytes, bytes])
    }

    /// `extent` is the bytes in a row, the rows in a slice, and the slices. `pitches` are the bytes
    /// from one row to the next, and from one slice to the next.
    pub fn pitched(address: u64, extent: [u64; 3], pitches: [u64; 2]) -> Self {
        Self { address, extent, pitches }
    }

    /// The bytes from the first to the last, unless rows overlap or the sum overflows.
    fn span(&self) -> Option<u64> {
        let [width, rows, slices] = self.extent;
        let repeat = |bytes: u64, count: u64, pitch: u64| {
            (count == 1 || pitch >= bytes).then(|| (count - 1).checked_mul(pitch)?.checked_add(bytes))?
        };
        repeat(repeat(width, rows, self.pitches[0])?, slices, self.pitches[1])
    }
}

/// A region that is known to lie in an allocation, which it keeps alive.
pub(crate) struct BoundRegion {
    allocation: Arc<Allocation>,
    region: Region,
    observer: Option<Arc<dyn AccessObserver>>,
}

impl BoundRegion {
    /// Gives `None` for a region with no bytes.
    pub fn new(device: &Device, region: Region, needed: Permission) -> Result<Option<Self>> {
        if region.extent.contains(&0) {
            return Ok(None);
        }
        let span =
            region.span().ok_or_else(|| DeviceError::InvalidValue("a pitch is less than what it spaces".to_owned()))?;
        let allocation = device.memory().find(region.address, span).ok_or_else(|| {
            DeviceError::InvalidValue(format!(
                "the {span} bytes at {:#x} are not inside one allocation",
                region.address
            ))
        })?;
        if !allocation.allows_copy(region.address, span, needed) {
            let denied = if needed == Permission::Read { "readable" } else { "writable" };
            return Err(DeviceError::InvalidValue(format!(
                "the {span} bytes at {:#x} are not all {denied}",
                region.address
            )));
        }
        Ok(Some(Self { allocation, region, observer: None }))
    }

    pub fn holding(device: &Device, region: Region, bytes: usize, needed: Permission) -> Result<Option<Self>> {
        let checked = Self::new(device, region, needed)?;
        let held = checked.as_ref().map_or(0, Self::bytes);
        if held != bytes as u64 {
            return Err(DeviceError::InvalidValue(format!("the region has {held} bytes and the slice {bytes}")));
        }
        Ok(checked)
    }

    pub fn pair(device: &Device, to: Region, from: Region) -> Result<Option<(Self, Self)>> {
        if to.extent != from.extent {
            return Err(DeviceError::InvalidValue("the regions of a copy differ in extent".to_owned()));
        }
        Ok(Self::new(device, to, Permission::ReadWrite)?.zip(Self::new(device, from, Permission::Read)?))
    }

    pub fn observed(self, observer: Option<Arc<dyn AccessObserver>>) -> Self {
        Self { observer, ..self }
    }

    fn range(&self) -> AccessRange {
        AccessRange::pitched(self.region.address, self.physical(), self.region.extent, self.region.pitches)
    }

    pub fn range_for(&self, permission: Permission) -> AccessRange {
        let action =
            if permission == Permission::Read { softwarp_ir::Action::Read } else { softwarp_ir::Action::Write };
        AccessRange { action, ..self.range() }
    }

    fn report(&self, to: Option<&Self>, from: Option<&Self>) {
        if let Some(observer) = &self.observer {
            observer.observe(&AccessEvent::copy(to.map(Self::range), from.map(Self::range)));
        }
    }

    pub fn physical(&self) -> u64 {
        self.allocation.physical + (self.region.address - self.allocation.address)
    }

    pub fn place(&self) -> Endpoint {
        Endpoint::Physical(self.physical())
    }

    /// For a copy or a fill of this extent.
    pub fn traffic(&self, to: Endpoint, from: Option<Endpoint>) -> Traffic {
        Traffic::Copy { to, from, bytes: self.bytes() }
    }

    pub fn bytes(&self) -> u64 {
        self.region.extent.iter().product()
    }

    fn width(&self) -> usize {
        self.region.extent[0] as usize
    }

    fn rows(&self) -> impl Iterator<Item = u64> {
        self.range().rows()
    }

    pub fn write(&self, bytes: &[u8]) {
        self.report(Some(self), None);
        self.rows().zip(bytes.chunks(self.width())).for_each(|(row, bytes)| self.allocation.write(row, bytes));
    }

    pub fn read(&self, bytes: &mut [u8]) {
        self.report(None, Some(self));
        self.rows().zip(bytes.chunks_mut(self.width())).for_each(|(row, bytes)| self.allocation.read(row, bytes));
    }

    pub fn fill(&self, pattern: &[u8]) {
        const REPEATS: usize = 4096;
        self.report(Some(self), None);
        if pattern.iter().all(|byte| *byte == pattern[0]) {
            return self.rows().for_each(|row| self.allocation.fill(row, self.width(), pattern[0]));
        }
        let run = pattern.repeat(REPEATS);
        for (row, at) in self.rows().flat_map(|row| (0..self.width()).step_by(run.len()).map(move |at| (row, at))) {
            self.allocation.write(row + at as u64, &run[..run.len().min(self.width() - at)]);
        }
    }

    pub fn copy_from(&self, source: &Self) {
        self.report(Some(self), Some(source));
        for (to, from) in self.rows().zip(source.rows()) {
            self.allocation.copy_from(to, &source.allocation, from, self.width());
        }
    }
}
