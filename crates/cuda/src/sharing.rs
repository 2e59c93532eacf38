//! Memory and events that processes share, as files in memory.

use std::ffi::c_int;
use std::fs::{File, OpenOptions};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, IntoRawFd, RawFd};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use std::{io, process, thread};

use crate::context::Context;
use crate::status::{Result, Status, ensure};
use crate::{current, visible};

/// `cudaMemHandleTypePosixFileDescriptor`.
pub const DESCRIPTOR: u32 = 1;
const MAGIC: u64 = u64::from_le_bytes(*b"softwarp");
const POLL_INTERVAL: Duration = Duration::from_micros(100);

pub fn new_file(bytes: u64) -> Result<File> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"softwarp".as_ptr(), libc::MFD_CLOEXEC) };
    // SAFETY: nothing else has the new descriptor.
    let file = (descriptor >= 0).then(|| unsafe { File::from_raw_fd(descriptor) }).ok_or(Status::OperatingSystem)?;
    file.set_len(bytes).map(|()| file).map_err(|_| Status::MemoryAllocation)
}

/// A new file, whose contents `read` gives by offset. Zeros are not written, so that they take no memory.
pub fn file_with(bytes: u64, read: impl Fn(u64, &mut [u8]) -> io::Result<()>) -> Result<File> {
    const PART: usize = 64 << 10;
    let (file, mut buffer, zeros) = (new_file(bytes)?, vec![0; PART], vec![0; PART]);
    let copied = (0..bytes).step_by(PART).try_for_each(|offset| {
        let part = &mut buffer[..PART.min((bytes - offset) as usize)];
        read(offset, part)?;
        if zeros.starts_with(part) { Ok(()) } else { file.write_all_at(part, offset) }
    });
    copied.map(|()| file).map_err(|_| Status::MemoryAllocation)
}

/// Appends which device an exported pool or piece of memory is on. Processes may number the devices differently.
pub fn append_device(file: &File, offset: u64, ordinal: c_int) -> Result<()> {
    let physical = visible::physical(&Context::of(ordinal)?.device);
    file.write_all_at(&physical.to_le_bytes(), offset).map_err(|_| Status::OperatingSystem)
}

/// Gives the offset and the ordinal back. The current device stands in for one that this process cannot see.
pub fn appended_device(file: &File) -> Result<(u64, c_int)> {
    let (mut physical, length) = ([0; size_of::<u32>()], file.metadata().map_err(|_| Status::OperatingSystem)?.len());
    let offset = length.saturating_sub(physical.len() as u64);
    file.read_exact_at(&mut physical, offset).map_err(|_| Status::InvalidValue)?;
    Ok((offset, visible::ordinal_of(u32::from_le_bytes(physical)).unwrap_or_else(current::ordinal)))
}

/// A descriptor of the program's own for the file.
pub fn give_out(file: &File) -> Result<RawFd> {
    file.try_clone().map(File::into_raw_fd).map_err(|_| Status::OperatingSystem)
}

/// Our own copy of the program's descriptor, which it passes in place of a pointer.
pub fn take_in(descriptor: usize, handle_type: u32) -> Result<File> {
    ensure(handle_type == DESCRIPTOR && descriptor as RawFd >= 0)?;
    // SAFETY: it is only duplicated, which fails if it is not open.
    let copy = unsafe { BorrowedFd::borrow_raw(descriptor as RawFd) }.try_clone_to_owned();
    copy.map(File::from).map_err(|_| Status::InvalidValue)
}

/// Host storage that is zero, but where files have been put.
pub struct Mapping {
    start: usize,
    bytes: usize,
}

impl Mapping {
    pub fn new(bytes: u64) -> Result<Self> {
        // SAFETY: the kernel chooses the address.
        Ok(Self { start: unsafe { map(0, bytes, None) }?, bytes: bytes as usize })
    }

    pub fn bytes(&self) -> u64 {
        self.bytes as u64
    }

    pub fn at(&self, offset: u64) -> *mut u8 {
        (self.start + offset as usize) as *mut u8
    }

    /// Replaces a part with a file from an offset on, or with zeros.
    pub fn put(&self, offset: u64, bytes: u64, file: Option<(&File, u64)>) -> Result<()> {
        ensure(offset.checked_add(bytes).is_some_and(|end| end <= self.bytes as u64))?;
        // SAFETY: the range is inside our own mapping, and stays accessible.
        unsafe { map(self.at(offset).addr(), bytes, file) }.map(drop)
    }
}

/// # Safety
///
/// What is at the address, unless that is 0, must be ours to replace.
unsafe fn map(address: usize, bytes: u64, file: Option<(&File, u64)>) -> Result<usize> {
    let (flags, descriptor, offset) = match file {
        Some((file, offset)) => (libc::MAP_SHARED, file.as_raw_fd(), offset as i64),
        None => (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE, -1, 0),
    };
    let (flags, access) = (flags | if address == 0 { 0 } else { libc::MAP_FIXED }, libc::PROT_READ | libc::PROT_WRITE);
    // SAFETY: the caller's promise.
    let start = unsafe { libc::mmap(address as *mut _, bytes as usize, access, flags, descriptor, offset) };
    if start == libc::MAP_FAILED { Err(Status::MemoryAllocation) } else { Ok(start.expose_provenance()) }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: `new` mapped exactly this range.
        unsafe { libc::munmap(self.at(0).cast(), self.bytes) };
    }
}

/// What a program passes on for memory or an event: where the file is open.
#[repr(C)]
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket {
    magic: u64,
    process: u64,
    descriptor: u64,
    inode: u64,
    /// The physical device that memory is on.
    pub device: u32,
    unused: [u32; 7],
}

impl Ticket {
    /// As on a card, a process cannot open a handle of its own.
    pub fn check_is_foreign(self) -> Result<Self> {
        if self.process == u64::from(process::id()) { Err(Status::DeviceUninitialized) } else { Ok(self) }
    }
}

/// A file, and all of it mapped.
pub struct Shared {
    file: File,
    pub mapping: Mapping,
}

impl Shared {
    pub fn of(file: File) -> Result<Self> {
        let bytes = file.metadata().map_err(|_| Status::OperatingSystem)?.len();
        let mapping = Mapping::new(bytes)?;
        mapping.put(0, bytes, Some((&file, 0))).map(|()| Self { file, mapping })
    }

    pub fn ticket(&self) -> Ticket {
        let (process, descriptor) = (process::id().into(), self.file.as_raw_fd() as u64);
        Ticket { magic: MAGIC, process, descriptor, inode: inode(&self.file), ..Ticket::default() }
    }

    pub fn open(ticket: Ticket) -> Result<Self> {
        ensure(ticket.magic == MAGIC)?;
        let path = format!("/proc/{}/fd/{}", ticket.process, ticket.descriptor);
        let file = OpenOptions::new().read(true).write(true).open(path).ok();
        Self::of(file.filter(|file| inode(file) == ticket.inode).ok_or(Status::InvalidResourceHandle)?)
    }
}

fn inode(file: &File) -> u64 {
    file.metadata().map_or(0, |found| std::os::unix::fs::MetadataExt::ino(&found))
}

/// Two counts: how often it has been recorded, and the last of those that its stream has reached.
pub struct SharedEvent(Shared);

impl SharedEvent {
    pub fn new() -> Result<Self> {
        Shared::of(new_file(size_of::<[u64; 2]>() as u64)?).map(Self)
    }

    pub fn open(ticket: Ticket) -> Result<Self> {
        let shared = Shared::open(ticket)?;
        ensure(shared.mapping.bytes == size_of::<[u64; 2]>()).map(|()| Self(shared))
    }

    pub fn ticket(&self) -> Ticket {
        self.0.ticket()
    }

    fn counts(&self) -> &[AtomicU64; 2] {
        // SAFETY: the mapping holds them, and all processes use them atomically.
        unsafe { &*self.0.mapping.at(0).cast() }
    }

    pub fn record(self: &Arc<Self>, stream: &softwarp_runtime::device::Queue) -> Result<()> {
        let (event, number) = (self.clone(), self.counts()[0].fetch_add(1, Ordering::SeqCst) + 1);
        Ok(stream.call(move |_| _ = event.counts()[1].fetch_max(number, Ordering::SeqCst))?)
    }

    /// Gives the test of whether its last recording so far is complete.
    pub fn completion(self: &Arc<Self>) -> impl Fn() -> bool + use<> {
        let (event, number) = (self.clone(), self.counts()[0].load(Ordering::SeqCst));
        move || event.counts()[1].load(Ordering::SeqCst) >= number
    }

    pub fn hold(self: &Arc<Self>, stream: &softwarp_runtime::device::Queue) -> Result<()> {
        let is_complete = self.completion();
        Ok(stream.call(move |_| poll(is_complete))?)
    }
}

pub fn poll(done: impl Fn() -> bool) {
    while !done() && softwarp_runtime::process::available().is_ok() {
        thread::sleep(POLL_INTERVAL);
    }
}
