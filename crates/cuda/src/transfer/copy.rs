//! Copies.

use std::slice;

use softwarp_runtime::device::Device;
use softwarp_runtime::process::available;

use super::area::{Area, Mapping, Residence, copy_rows};
use super::ordering::{always_waits, among_devices};
use super::{Direction, Form, Place, wait};
use crate::abi::Extent;
use crate::api::copy::Copy3D;
use crate::context::{Context, after_waiting};
use crate::status::{Result, ensure};

/// An address that the device does not know is taken for host memory, on the program's word.
pub fn copy(to: Place, from: Place, extent: Extent, direction: Direction, form: Form) -> Result<()> {
    let context = Context::active()?;
    direction.device_ends()?;
    let stream = context.streams.get(form.stream())?;
    if form.can_be_captured() && stream.capture()?.is_some() {
        return stream.add_node(Copy3D::between(to, from, extent, direction).node(&context.device)?);
    }
    let queue = stream.outside_capture()?;
    let Some((to, from)) = areas(queue.device(), [to, from], extent, direction)? else { return Ok(()) };
    let touched = Vec::from_iter(to.device_memory().into_iter().chain(from.device_memory()));
    among_devices(&stream, form, &touched, || start_copy(&queue, to, from, form))?;
    let within_device = to.residence == Residence::Device && from.residence == Residence::Device;
    let waits = match form {
        Form::Plain | Form::Peer(_) => !within_device || always_waits(&context, &[to.address, from.address]),
        Form::Finished(_) => true,
        Form::Async(_) | Form::InStreamOrder(_) | Form::PeerAsync(_) => to.is_on_host() && from.is_on_host(),
    };
    // A pageable destination has its bytes already.
    let is_done = to.residence == Residence::Pageable && !matches!(form, Form::InStreamOrder(_));
    if waits && !is_done { wait(&queue) } else { Ok(()) }
}

/// For a graph. The host does not wait, even for pageable memory.
pub fn copy_in_order(
    stream: &softwarp_runtime::device::Queue,
    places: [Place; 2],
    extent: Extent,
    direction: Direction,
) -> Result<()> {
    areas(stream.device(), places, extent, direction)?.map_or(Ok(()), |(to, from)| queue_copy(stream, to, from))
}

/// Checks a copy, and gives the mappings of its destination and its source, unless it is empty.
pub fn mappings(
    device: &Device,
    places: [Place; 2],
    extent: Extent,
    direction: Direction,
) -> Result<Option<[Mapping; 2]>> {
    Ok(areas(device, places, extent, direction)?.map(|(to, from)| [to.mapping(), from.mapping()]))
}

/// The destination and the source, unless there is nothing to copy.
fn areas(
    device: &Device,
    [to, from]: [Place; 2],
    extent: Extent,
    direction: Direction,
) -> Result<Option<(Area, Area)>> {
    let (to_device, from_device) = direction.device_ends()?;
    if extent.is_empty() {
        return Ok(None);
    }
    let (to, from) = (Area::new(device, to, extent)?, Area::new(device, from, extent)?);
    let is_pageable = |area: &Area| area.residence == Residence::Pageable;
    ensure(!(to_device && is_pageable(&to) || from_device && is_pageable(&from))).map(|()| Some((to, from)))
}

/// Unless the form says otherwise, pageable memory is accessed before this returns.
fn start_copy(stream: &softwarp_runtime::device::Queue, to: Area, from: Area, form: Form) -> Result<()> {
    use Residence::Pageable;

    match (to.residence, from.residence) {
        _ if matches!(form, Form::InStreamOrder(_)) => queue_copy(stream, to, from),
        // SAFETY: both are the program's own host memory.
        (Pageable, Pageable) => wait(stream).map(|()| unsafe { copy_rows(&to, &from) }),
        (Pageable, _) => after_waiting(stream.device(), read(stream, &to, &from)),
        (_, Pageable) => {
            if form.is_synchronous() {
                wait(stream)?;
            }
            Ok(write(stream, &to, &from)?)
        }
        _ => queue_copy(stream, to, from),
    }
}

/// Both ends are accessed at the copy's turn in the stream.
fn queue_copy(stream: &softwarp_runtime::device::Queue, to: Area, from: Area) -> Result<()> {
    use Residence::Pageable;

    let copy_on_host = |to: Area, from: Area| {
        // A program that is exiting may have freed its memory.
        if available().is_ok() {
            // SAFETY: each is staging memory, or host memory that the program lends until the copy has ended.
            unsafe { copy_rows(&to, &from) };
        }
    };
    Ok(match (to.residence, from.residence) {
        (Pageable, Pageable) => stream.then(move || copy_on_host(to, from)),
        (Pageable, _) => stream.read_later(from.region(), move |mut bytes| copy_on_host(to, to.dense_in(&mut bytes))),
        (_, Pageable) => stream.write_later(to.region(), move || {
            let mut bytes = vec![0; from.bytes()];
            copy_on_host(from.dense_in(&mut bytes), from);
            bytes
        }),
        _ => stream.copy(to.region(), from.region()),
    }?)
}

fn read(
    stream: &softwarp_runtime::device::Queue,
    pageable: &Area,
    from: &Area,
) -> softwarp_runtime::device::Result<()> {
    if pageable.is_dense() {
        // SAFETY: this is the program's own host memory, which it lends for the call.
        let bytes = unsafe { slice::from_raw_parts_mut(pageable.address as *mut u8, pageable.bytes()) };
        return stream.read(from.region(), bytes);
    }
    let mut staging = vec![0; pageable.bytes()];
    stream.read(from.region(), &mut staging)?;
    // SAFETY: as above, and the staging memory has the same extent.
    unsafe { copy_rows(pageable, &pageable.dense_in(&mut staging)) };
    Ok(())
}

fn write(stream: &softwarp_runtime::device::Queue, to: &Area, pageable: &Area) -> softwarp_runtime::device::Result<()> {
    if pageable.is_dense() {
        // SAFETY: this is the program's own host memory, which it lends for the call.
        let bytes = unsafe { slice::from_raw_parts(pageable.address as *const u8, pageable.bytes()) };
        return stream.write(to.region(), bytes);
    }
    let mut staging = vec![0; pageable.bytes()];
    // SAFETY: as above, and the staging memory has the same extent.
    unsafe { copy_rows(&pageable.dense_in(&mut staging), pageable) };
    stream.write(to.region(), &staging)
}
