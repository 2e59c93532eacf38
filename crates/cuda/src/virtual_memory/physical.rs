//! The memory of `cuMemCreate`: a part of a file, so that it can be mapped at several addresses.
//!
//! A process may have few files open, so all such memory is in one file until it is exported.

use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, LazyLock, Mutex};

use rangemap::RangeSet;
use softwarp_memory::{Charge, fresh_id};
use softwarp_runtime::process::lock;

use crate::abi::{Address, MemLocation};
use crate::context::Context;
use crate::handles::Handle;
use crate::pools::{DECOMPRESSION, PINNED};
use crate::sharing::{self, Mapping};
use crate::status::{Result, Status, ensure, unsupported};

const TILE_POOL: u16 = 1;
const RDMA_OVER_PCIE: u16 = 4;

static COMMON: LazyLock<Mutex<Common>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Common {
    file: Option<Arc<File>>,
    taken: RangeSet<u64>,
}

/// A `CUmemAllocationProp`. Compression and RDMA are hints, and change no result.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Properties {
    kind: u32,
    pub handle_types: u32,
    pub location: MemLocation,
    windows: Address,
    compression: u8,
    is_for_rdma: u8,
    usage: u16,
    reserved: [u8; 4],
}

impl Properties {
    pub fn check(&self) -> Result<()> {
        ensure(
            self.kind == PINNED && self.windows == 0 && self.usage & !(TILE_POOL | DECOMPRESSION | RDMA_OVER_PCIE) == 0,
        )?;
        if matches!(self.location.kind, MemLocation::HOST | MemLocation::NUMA_NODE) {
            return Err(unsupported("virtual memory on the host"));
        }
        self.location.device()?;
        if self.handle_types & !sharing::DESCRIPTOR != 0 {
            return Err(unsupported("sharing memory by anything but a file descriptor"));
        }
        if self.usage & DECOMPRESSION == 0 { Ok(()) } else { Err(Status::NotSupported) }
    }

    /// A tile pool backs only sparse arrays.
    pub fn can_be_mapped(&self) -> bool {
        self.usage & TILE_POOL == 0
    }
}

pub struct Physical {
    pub handle: Handle,
    pub id: u64,
    pub bytes: u64,
    pub properties: Properties,
    storage: Mutex<Storage>,
    /// Imported memory is counted by the process that made it.
    _charge: Option<Charge>,
}

enum Storage {
    Common(Extent),
    Own(File),
}

/// A part of the common file, which is zeroed and given back when dropped.
struct Extent {
    file: Arc<File>,
    range: Range<u64>,
}

impl Physical {
    pub fn create(bytes: u64, properties: Properties) -> Result<Self> {
        let charge = Context::of(properties.location.id)?.device.memory().charge(bytes);
        let charge = charge.ok_or(Status::MemoryAllocation)?;
        Ok(Self::new(bytes, properties, Storage::Common(Extent::new(bytes)?), Some(charge)))
    }

    pub fn import(file: File) -> Result<Self> {
        let (bytes, ordinal) = sharing::appended_device(&file)?;
        let location = MemLocation::of_device(ordinal);
        ensure(bytes != 0 && bytes.is_multiple_of(super::GRANULE))?;
        let properties = Properties { kind: PINNED, handle_types: sharing::DESCRIPTOR, location, ..Default::default() };
        Ok(Self::new(bytes, properties, Storage::Own(file), None))
    }

    fn new(bytes: u64, properties: Properties, storage: Storage, _charge: Option<Charge>) -> Self {
        Self { handle: Handle::fresh(), id: fresh_id(), bytes, properties, storage: Mutex::new(storage), _charge }
    }

    /// Puts its first bytes at an offset in a mapping.
    pub fn map_into(&self, mapping: &Mapping, offset: u64, bytes: u64) -> Result<()> {
        match &*lock(&self.storage) {
            Storage::Common(extent) => mapping.put(offset, bytes, Some((&extent.file, extent.range.start))),
            Storage::Own(file) => mapping.put(offset, bytes, Some((file, 0))),
        }
    }

    pub fn has_own_file(&self) -> bool {
        matches!(*lock(&self.storage), Storage::Own(_))
    }

    /// Gives the program a descriptor. If that moves the memory, `remap` is called before the old storage goes.
    pub fn export(&self, remap: impl FnOnce() -> Result<()>) -> Result<i32> {
        let mut storage = lock(&self.storage);
        let file = match &*storage {
            Storage::Own(file) => return sharing::give_out(file),
            Storage::Common(Extent { file, range }) => {
                sharing::file_with(self.bytes, |offset, part| file.read_exact_at(part, range.start + offset))?
            }
        };
        sharing::append_device(&file, self.bytes, self.properties.location.id)?;
        let descriptor = sharing::give_out(&file)?;
        let _old = std::mem::replace(&mut *storage, Storage::Own(file));
        drop(storage);
        remap().map(|()| descriptor)
    }
}

impl Extent {
    fn new(bytes: u64) -> Result<Self> {
        let mut common = lock(&COMMON);
        let file = match &common.file {
            Some(file) => file.clone(),
            None => common.file.insert(Arc::new(sharing::new_file(0)?)).clone(),
        };
        let gap = common.taken.gaps(&(0..u64::MAX)).find(|gap| gap.end - gap.start >= bytes);
        let range = gap.map(|gap| gap.start..gap.start + bytes).ok_or(Status::MemoryAllocation)?;
        if common.taken.last().is_none_or(|last| last.end < range.end) {
            file.set_len(range.end).map_err(|_| Status::MemoryAllocation)?;
        }
        common.taken.insert(range.clone());
        Ok(Self { file, range })
    }
}

impl Drop for Extent {
    fn drop(&mut self) {
        const PUNCH: i32 = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
        let Range { start, end } = self.range;
        // SAFETY: the file is open, and this part of it is no longer mapped.
        unsafe { libc::fallocate(self.file.as_raw_fd(), PUNCH, start as i64, (end - start) as i64) };
        lock(&COMMON).taken.remove(start..end);
    }
}
