//! Fills.

use softwarp_runtime::device::Device;

use super::area::{Area, Residence};
use super::ordering::{always_waits, among_devices};
use super::{Form, Place, wait};
use crate::abi::{Address, Extent};
use crate::context::Context;
use crate::status::{Result, Status, ensure};
use crate::work::Work;

/// A `cudaMemsetParams`. Its width is in elements.
#[repr(C)]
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
        let extent = Extent::flat(self.width.checked_mul(element).ok_or(Status::InvalidValue)?, self.height);
        if extent.is_empty() {
            return Ok(None);
        }
        let area = Area::new(device, Place::flat(self.address, self.pitch), extent)?;
        ensure(area.residence != Residence::Pageable).map(|()| Some(area))
    }

    pub(crate) fn node(self, device: &Device) -> Result<Work> {
        Ok(Work::Fill(self, self.area(device)?.map(|area| area.mapping())))
    }

    pub fn start(&self, stream: &softwarp_runtime::device::Queue) -> Result<()> {
        let Some(area) = self.area(stream.device())? else { return Ok(()) };
        Ok(stream.fill(area.region(), &self.value.to_le_bytes()[..self.element_bytes as usize])?)
    }

    pub fn submit(self, form: Form) -> Result<()> {
        let context = Context::active()?;
        let (area, stream) = (self.area(&context.device)?, context.streams.get(form.stream())?);
        if form.can_be_captured() && stream.capture()?.is_some() {
            return stream.add_node(self.node(&context.device)?);
        }
        let queue = stream.outside_capture()?;
        let Some(area) = area else { return Ok(()) };
        among_devices(&stream, form, area.device_memory().as_slice(), || self.start(&queue))?;
        let waits =
            form.is_synchronous() && (area.residence != Residence::Device || always_waits(&context, &[area.address]));
        if waits { wait(&queue) } else { Ok(()) }
    }
}

pub fn fill(place: Place, extent: Extent, byte: u8, form: Form) -> Result<()> {
    let (Extent { width, height, depth }, Place { address, row_pitch: pitch, rows_per_slice }) = (extent, place);
    let rows = |address, height| Fill { address, pitch, value: byte.into(), element_bytes: 1, width, height };
    if depth <= 1 || extent.is_empty() {
        return rows(address, height * depth.min(1)).submit(form);
    }
    let whole = Area::new(&Context::active()?.device, place, extent)?;
    if rows_per_slice == height {
        return rows(address, height * depth).submit(form);
    }
    (0..depth).try_for_each(|slice| rows(address + slice * whole.slice_pitch, height).submit(form))
}
