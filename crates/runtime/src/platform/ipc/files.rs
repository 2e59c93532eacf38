//! Files in memory, and how another process finds one.

use std::fs::{File, OpenOptions};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::FileExt;
use std::{io, process};

use crate::platform::{Caller, Context, Error, Result, ensure};

const MAGIC: u64 = u64::from_le_bytes(*b"softwarp");

pub(crate) fn new_file(bytes: u64) -> Result<File> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"softwarp".as_ptr(), libc::MFD_CLOEXEC) };
    // SAFETY: nothing else has the new descriptor.
    let file = (descriptor >= 0).then(|| unsafe { File::from_raw_fd(descriptor) }).ok_or(Error::OperatingSystem)?;
    file.set_len(bytes).map(|()| file).map_err(|_| Error::OutOfMemory)
}

/// A new file, whose contents `read` gives by offset. Zeros are not written, so that they take no memory.
pub(crate) fn file_with(bytes: u64, read: impl Fn(u64, &mut [u8]) -> io::Result<()>) -> Result<File> {
    const PART: usize = 64 << 10;
    let (file, mut buffer, zeros) = (new_file(bytes)?, vec![0; PART], vec![0; PART]);
    let copied = (0..bytes).step_by(PART).try_for_each(|offset| {
        let part = &mut buffer[..PART.min((bytes - offset) as usize)];
        read(offset, part)?;
        if zeros.starts_with(part) { Ok(()) } else { file.write_all_at(part, offset) }
    });
    copied.map(|()| file).map_err(|_| Error::OutOfMemory)
}

/// Appends which device an exported pool or piece of memory is on. Processes may number the devices differently.
pub(crate) fn append_device(file: &File, offset: u64, owner: &Context) -> Result<()> {
    Ok(file.write_all_at(&owner.physical().to_le_bytes(), offset)?)
}

/// Gives the offset and the ordinal back. The current device stands in for one that this process cannot see.
pub(crate) fn appended_device(caller: &Caller, file: &File) -> Result<(u64, u32)> {
    let (mut physical, length) = ([0; size_of::<u32>()], file.metadata()?.len());
    let offset = length.saturating_sub(physical.len() as u64);
    file.read_exact_at(&mut physical, offset).map_err(|_| Error::InvalidValue)?;
    Ok((offset, caller.platform.ordinal_of(u32::from_le_bytes(physical)).unwrap_or_else(|| caller.ordinal())))
}

/// Host storage that is zero, but where files have been put.
pub(crate) struct HostMapping {
    start: usize,
    bytes: usize,
}

impl HostMapping {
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
    if start == libc::MAP_FAILED { Err(Error::OutOfMemory) } else { Ok(start.expose_provenance()) }
}

impl Drop for HostMapping {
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
    pub(super) device: u32,
    unused: [u32; 7],
}

impl Ticket {
    /// As on a card, a process cannot open a handle of its own.
    pub(super) fn check_is_foreign(self) -> Result<Self> {
        if self.process == u64::from(process::id()) { Err(Error::InvalidContext) } else { Ok(self) }
    }
}

/// A file, and all of it mapped.
pub(crate) struct SharedFile {
    file: File,
    pub mapping: HostMapping,
}

impl SharedFile {
    pub fn of(file: File) -> Result<Self> {
        let bytes = file.metadata()?.len();
        let mapping = HostMapping::new(bytes)?;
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
        Self::of(file.filter(|file| inode(file) == ticket.inode).ok_or(Error::InvalidHandle)?)
    }
}

fn inode(file: &File) -> u64 {
    file.metadata().map_or(0, |found| std::os::unix::fs::MetadataExt::ino(&found))
}
