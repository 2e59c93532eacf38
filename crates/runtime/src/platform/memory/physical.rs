//! The physical memory behind virtual memory: a part of a file, so that it can be mapped at several addresses.
//!
//! A process may have few files open, so all such memory is in one file until it is exported.

use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use rangemap::RangeSet;
use softwarp_memory::{Charge, fresh_id};

use super::GRANULE;
use super::multicast::Team;
use crate::platform::ipc::{HostMapping, append_device, appended_device, file_with, new_file};
use crate::platform::{Caller, Context, Error, Handle, Original, Result, ensure};

static COMMON: LazyLock<Mutex<Common>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Common {
    file: Option<Arc<File>>,
    taken: RangeSet<u64>,
}

pub struct PhysicalProperties {
    pub device: u32,
    /// It can be exported as a file descriptor.
    pub is_shareable: bool,
    /// Memory that only backs sparse arrays cannot.
    pub can_be_mapped: bool,
    /// Imported memory has none.
    pub original: Original,
}

pub struct PhysicalMemory {
    pub handle: Handle,
    pub id: u64,
    pub bytes: u64,
    pub properties: PhysicalProperties,
    /// A multicast object has one.
    pub(super) team: Option<Mutex<Team>>,
    storage: Mutex<PhysicalStorage>,
    /// Imported memory is counted by the process that made it.
    _charge: Option<Charge>,
}

enum PhysicalStorage {
    Common(FilePart),
    Own(File),
}

/// A part of the common file, which is zeroed and given back when dropped.
struct FilePart {
    file: Arc<File>,
    range: Range<u64>,
}

impl PhysicalMemory {
    pub fn create(caller: &Caller, bytes: u64, properties: PhysicalProperties) -> Result<Self> {
        ensure(bytes != 0 && bytes.is_multiple_of(GRANULE))?;
        let charge = caller.primary(properties.device)?.device.memory().charge(bytes).ok_or(Error::OutOfMemory)?;
        Ok(Self::new(bytes, properties, PhysicalStorage::Common(FilePart::new(bytes)?), Some(charge)))
    }

    /// A multicast object for so many devices. Its bytes only say where its copies are, and count against no device.
    pub fn multicast(bytes: u64, devices: u32) -> Result<Self> {
        ensure(bytes != 0 && bytes.is_multiple_of(GRANULE) && devices != 0)?;
        let properties =
            PhysicalProperties { device: 0, is_shareable: false, can_be_mapped: true, original: Original::default() };
        let memory = Self::new(bytes, properties, PhysicalStorage::Common(FilePart::new(bytes)?), None);
        Ok(Self { team: Some(Mutex::new(Team::of(devices))), ..memory })
    }

    pub(super) fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        match &*self.storage.lock() {
            PhysicalStorage::Common(part) => Ok(part.file.write_all_at(bytes, part.range.start + offset)?),
            PhysicalStorage::Own(file) => Ok(file.write_all_at(bytes, offset)?),
        }
    }

    pub fn import(caller: &Caller, file: File) -> Result<Self> {
        let (bytes, device) = appended_device(caller, &file)?;
        ensure(bytes != 0 && bytes.is_multiple_of(GRANULE))?;
        let properties =
            PhysicalProperties { device, is_shareable: true, can_be_mapped: true, original: Original::default() };
        Ok(Self::new(bytes, properties, PhysicalStorage::Own(file), None))
    }

    fn new(bytes: u64, properties: PhysicalProperties, storage: PhysicalStorage, _charge: Option<Charge>) -> Self {
        Self {
            handle: Handle::fresh(),
            id: fresh_id(),
            bytes,
            properties,
            team: None,
            storage: Mutex::new(storage),
            _charge,
        }
    }

    /// Puts its first bytes at an offset in a mapping.
    pub(super) fn map_into(&self, mapping: &HostMapping, offset: u64, bytes: u64) -> Result<()> {
        match &*self.storage.lock() {
            PhysicalStorage::Common(part) => mapping.put(offset, bytes, Some((&part.file, part.range.start))),
            PhysicalStorage::Own(file) => mapping.put(offset, bytes, Some((file, 0))),
        }
    }

    pub(super) fn has_own_file(&self) -> bool {
        matches!(*self.storage.lock(), PhysicalStorage::Own(_))
    }

    /// `owner` is a context of its device. If that moves the memory, `remap` is called before the old storage goes.
    pub(super) fn export(&self, owner: &Context, remap: impl FnOnce() -> Result<()>) -> Result<File> {
        let mut storage = self.storage.lock();
        let file = match &*storage {
            PhysicalStorage::Own(file) => return Ok(file.try_clone()?),
            PhysicalStorage::Common(FilePart { file, range }) => {
                file_with(self.bytes, |offset, part| file.read_exact_at(part, range.start + offset))?
            }
        };
        append_device(&file, self.bytes, owner)?;
        let exported = file.try_clone()?;
        let _old = std::mem::replace(&mut *storage, PhysicalStorage::Own(file));
        drop(storage);
        remap().map(|()| exported)
    }
}

impl FilePart {
    fn new(bytes: u64) -> Result<Self> {
        let mut common = COMMON.lock();
        let file = match &common.file {
            Some(file) => file.clone(),
            None => common.file.insert(Arc::new(new_file(0)?)).clone(),
        };
        let gap = common.taken.gaps(&(0..u64::MAX)).find(|gap| gap.end - gap.start >= bytes);
        let range = gap.map(|gap| gap.start..gap.start + bytes).ok_or(Error::OutOfMemory)?;
        if common.taken.last().is_none_or(|last| last.end < range.end) {
            file.set_len(range.end).map_err(|_| Error::OutOfMemory)?;
        }
        common.taken.insert(range.clone());
        Ok(Self { file, range })
    }
}

impl Drop for FilePart {
    #[allow(unsafe_code)]
    fn drop(&mut self) {
        const PUNCH: i32 = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
        let Range { start, end } = self.range;
        // SAFETY: the file is open, and this part of it is no longer mapped.
        unsafe { libc::fallocate(self.file.as_raw_fd(), PUNCH, start as i64, (end - start) as i64) };
        COMMON.lock().taken.remove(start..end);
    }
}
