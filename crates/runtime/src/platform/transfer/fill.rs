//! Fills.

use super::area::{Area, Residence};
use super::ordering::{always_waits, among_devices};
use super::{Extent, Pitched, TransferMode};
use crate::device::{Device, Queue};
use crate::platform::stream::wait;
use crate::platform::{Address, Caller, Error, Result, Work, ensure};

/// Its width is in elements.
#[derive(Clone, Copy)]
pub struct Fill {
    pub address: Address,
    pub pitch: u64,
    pub value: u32,
    pub element_bytes: u32,
    pub width: u64,
    pub height: u64,
}

impl Fill {
    /// `None` if there is nothing to fill.
    fn area(&self, device: &Device) -> Result<Option<Area>> {
        let element = u64::from(self.element_bytes);
        ensure(matches!(element, 1 | 2 | 4) && self.address.is_multiple_of(element))?;
        let extent = Extent::flat(self.width.checked_mul(element).ok_or(Error::InvalidValue)?, self.height);
        if extent.is_empty() {
            return Ok(None);
        }
        let area = Area::new(device, Pitched::flat(self.address, self.pitch), extent)?;
        ensure(area.residence != Residence::Pageable).map(|()| Some(area))
    }

    pub fn node(self, device: &Device) -> Result<Work> {
        Ok(Work::Fill(self, self.area(device)?.map(|area| area.residency())))
    }

    pub(crate) fn start(&self, queue: &Queue) -> Result<()> {
        let Some(area) = self.area(queue.device())? else { return Ok(()) };
        Ok(queue.fill(area.region(), &self.value.to_le_bytes()[..self.element_bytes as usize])?)
    }

    pub fn submit(self, caller: &Caller, mode: TransferMode) -> Result<()> {
        let context = caller.active()?;
        let (area, stream) = (self.area(&context.device)?, caller.stream_in(&context, mode.stream())?);
        if mode.can_be_captured() && stream.capture()?.is_some() {
            return stream.add_node(self.node(&context.device)?);
        }
        let queue = stream.outside_capture()?;
        let Some(area) = area else { return Ok(()) };
        among_devices(&stream, mode, area.device_memory().as_slice(), || self.start(queue))?;
        let waits =
            mode.is_synchronous() && (area.residence != Residence::Device || always_waits(&context, &[area.address]));
        if waits { wait(queue) } else { Ok(()) }
    }
}

/// Sets every byte of a volume.
pub fn fill_bytes(caller: &Caller, end: Pitched, extent: Extent, byte: u8, mode: TransferMode) -> Result<()> {
    let (Extent { width, height, depth }, Pitched { address, row_pitch: pitch, rows_per_slice }) = (extent, end);
    let rows = |address, height| Fill { address, pitch, value: byte.into(), element_bytes: 1, width, height };
    if depth <= 1 || extent.is_empty() {
        return rows(address, height * depth.min(1)).submit(caller, mode);
    }
    let whole = Area::new(&caller.active()?.device, end, extent)?;
    if rows_per_slice == height {
        return rows(address, height * depth).submit(caller, mode);
    }
    (0..depth).try_for_each(|slice| rows(address + slice * whole.slice_pitch, height).submit(caller, mode))
}
