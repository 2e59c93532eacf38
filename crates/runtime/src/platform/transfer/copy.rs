//! Copies.

#![allow(unsafe_code, reason = "it copies the program's memory")]

use std::slice;

use super::area::Residence::{self, Pageable};
use super::area::{Area, copy_rows};
use super::ordering::{always_waits, among_devices};
use super::{Direction, Extent, Pitched, Residency, TransferMode};
use crate::device::{Device, DeviceError, Queue};
use crate::platform::context::after_waiting;
use crate::platform::stream::wait;
use crate::platform::{Caller, Original, Result, Work, ensure};
use crate::process::{available, checker};

#[derive(Clone, Copy)]
pub struct Memcpy {
    /// The destination and the source.
    ends: [Pitched; 2],
    extent: Extent,
    direction: Direction,
}

/// A copy in a graph.
#[derive(Clone)]
pub struct CopyNode {
    pub copy: Memcpy,
    /// Where its ends were when the node was made, unless it is empty.
    pub(crate) residencies: Option<[Residency; 2]>,
    /// Which of its ends are arrays.
    pub(crate) arrays: [bool; 2],
    /// A captured copy has none.
    pub original: Original,
}

impl Memcpy {
    /// # Safety
    ///
    /// An end that no device knows is taken for host memory. It must then be valid for the extent while the copy runs,
    /// each time that it does.
    pub unsafe fn new(to: Pitched, from: Pitched, extent: Extent, direction: Direction) -> Self {
        Self { ends: [to, from], extent, direction }
    }

    /// The destination and the source, and the rest as it was given.
    pub fn parts(&self) -> ([Pitched; 2], Extent, Direction) {
        (self.ends, self.extent, self.direction)
    }

    /// `None` if there is nothing to copy.
    fn locate(&self, device: &Device) -> Result<Option<Located>> {
        use Direction::*;

        if self.extent.is_empty() {
            return Ok(None);
        }
        let [to, from] = self.ends.map(|end| Area::new(device, end, self.extent));
        let (to, from) = (to?, from?);
        ensure(to.residence != Pageable || !matches!(self.direction, HostToDevice | DeviceToDevice))?;
        ensure(from.residence != Pageable || !matches!(self.direction, DeviceToHost | DeviceToDevice))?;
        Ok(Some(Located { to, from }))
    }

    /// `arrays` says which of its ends are arrays.
    pub fn node(self, device: &Device, arrays: [bool; 2], original: Original) -> Result<Work> {
        let residencies = self.locate(device)?.map(|Located { to, from }| [to.residency(), from.residency()]);
        Ok(Work::Copy(CopyNode { copy: self, residencies, arrays, original }))
    }

    pub fn submit(self, caller: &Caller, mode: TransferMode) -> Result<()> {
        let context = caller.active()?;
        let stream = caller.stream_in(&context, mode.stream())?;
        if mode.can_be_captured() && stream.capture()?.is_some() {
            return stream.add_node(self.node(&context.device, [false; 2], Original::default())?);
        }
        let queue = stream.outside_capture()?;
        let Some(located @ Located { to, from }) = self.locate(queue.device())? else { return Ok(()) };
        let touched = Vec::from_iter(to.device_memory().into_iter().chain(from.device_memory()));
        among_devices(&stream, mode, &touched, || located.start(queue, mode))?;
        let within_device = to.residence == Residence::Device && from.residence == Residence::Device;
        let waits = match mode {
            TransferMode::Synchronous | TransferMode::Peer(_) => {
                !within_device || always_waits(&context, &[to.address, from.address])
            }
            TransferMode::Finished(_) => true,
            TransferMode::Async(_) | TransferMode::InStreamOrder(_) | TransferMode::PeerAsync(_) => {
                to.is_on_host() && from.is_on_host()
            }
        };
        // A pageable destination has its bytes already.
        let is_done = to.residence == Pageable && !matches!(mode, TransferMode::InStreamOrder(_));
        // A card's call returns once it has staged the bytes, so `check` must not count on their having landed.
        let is_staged = mode == TransferMode::Synchronous
            && (to.residence, from.residence) == (Residence::Device, Pageable)
            && stream.platform.interface.stages_uploads
            && !always_waits(&context, &[to.address]);
        match waits && !is_done {
            true if is_staged => after_waiting(queue.device(), queue.wait_unobserved()),
            true => wait(queue),
            false => Ok(()),
        }
    }
}

impl CopyNode {
    /// The host does not wait, even for pageable memory.
    pub(crate) fn start(&self, queue: &Queue) -> Result<()> {
        let Some(located @ Located { to, from }) = self.copy.locate(queue.device())? else { return Ok(()) };
        // Registered memory is pageable once it has been unregistered.
        for (end, before) in [to, from].iter().zip(self.residencies.into_iter().flatten()) {
            checker()
                .filter(|_| end.residence == Pageable && end.residency() != before)
                .inspect(|it| it.copy_of_nothing(end.address));
        }
        located.enqueue(queue)
    }
}

/// The ends of a [`Memcpy`]. One that is pageable is valid, by the promise that the copy was made with.
#[derive(Clone, Copy)]
struct Located {
    to: Area,
    from: Area,
}

impl Located {
    /// Unless the mode says otherwise, pageable memory is accessed before this returns.
    fn start(self, queue: &Queue, mode: TransferMode) -> Result<()> {
        let Self { to, from } = self;
        match (to.residence, from.residence) {
            _ if matches!(mode, TransferMode::InStreamOrder(_)) => self.enqueue(queue),
            // SAFETY: both are pageable.
            (Pageable, Pageable) => wait(queue).map(|()| unsafe { copy_rows(&to, &from) }),
            // SAFETY: `to` is pageable.
            (Pageable, _) => after_waiting(queue.device(), unsafe { read(queue, &to, &from) }),
            (_, Pageable) => {
                if mode.is_synchronous() {
                    wait(queue)?;
                }
                // SAFETY: `from` is pageable.
                Ok(unsafe { write(queue, &to, &from) }?)
            }
            _ => self.enqueue(queue),
        }
    }

    /// Both ends are accessed at the copy's turn in the queue.
    fn enqueue(self, queue: &Queue) -> Result<()> {
        let Self { to, from } = self;
        let copy_on_host = |to: Area, from: Area| {
            // A program that is exiting may have freed its memory.
            if available().is_ok() {
                // SAFETY: each is staging memory, or host memory that the program lends until the copy has ended.
                unsafe { copy_rows(&to, &from) };
            }
        };
        Ok(match (to.residence, from.residence) {
            (Pageable, Pageable) => queue.then(move || copy_on_host(to, from)),
            (Pageable, _) => {
                queue.read_later(from.region(), move |mut bytes| copy_on_host(to, to.dense_in(&mut bytes)))
            }
            (_, Pageable) => queue.write_later(to.region(), move || {
                let mut bytes = vec![0; from.bytes()];
                copy_on_host(from.dense_in(&mut bytes), from);
                bytes
            }),
            _ => queue.copy(to.region(), from.region()),
        }?)
    }
}

/// # Safety
///
/// `pageable` must be valid host memory.
unsafe fn read(queue: &Queue, pageable: &Area, from: &Area) -> Result<(), DeviceError> {
    if pageable.is_dense() {
        // SAFETY: the caller's promise.
        let bytes = unsafe { slice::from_raw_parts_mut(pageable.address as *mut u8, pageable.bytes()) };
        return queue.read(from.region(), bytes);
    }
    let mut staging = vec![0; pageable.bytes()];
    queue.read(from.region(), &mut staging)?;
    // SAFETY: as above, and the staging memory has the same extent.
    unsafe { copy_rows(pageable, &pageable.dense_in(&mut staging)) };
    Ok(())
}

/// # Safety
///
/// `pageable` must be valid host memory.
unsafe fn write(queue: &Queue, to: &Area, pageable: &Area) -> Result<(), DeviceError> {
    if pageable.is_dense() {
        // SAFETY: the caller's promise.
        let bytes = unsafe { slice::from_raw_parts(pageable.address as *const u8, pageable.bytes()) };
        return queue.write(to.region(), bytes);
    }
    let mut staging = vec![0; pageable.bytes()];
    // SAFETY: as above, and the staging memory has the same extent.
    unsafe { copy_rows(&pageable.dense_in(&mut staging), pageable) };
    queue.write(to.region(), &staging)
}
