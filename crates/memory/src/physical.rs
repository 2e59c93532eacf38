//! Simulated physical addresses. They are given out in the order of allocation and never again, so
//! they are the same on every run, wherever the host puts the storage.

use crate::{Allocation, Storage};

/// Of a small allocation. An address has the same remainder by half of this as its physical one.
const ALIGNMENT: u64 = 512;
/// As on a card, an allocation of this size or more starts a page of its own.
const PAGE: u64 = 2 << 20;
const REGION_BITS: u32 = 48;
/// Each device starts this far into a region from the one before.
const DEVICE_BITS: u32 = 42;

/// The kinds of memory, each with a range of physical addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PhysicalRegion {
    Device,
    /// Device memory that is not allocated from here, such as local memory.
    Reserved,
    Host,
    Managed,
}

impl PhysicalRegion {
    #[inline(always)]
    pub fn of(physical: u64) -> Self {
        [Self::Device, Self::Reserved, Self::Host, Self::Managed][(physical >> REGION_BITS) as usize % 4]
    }

    pub const fn start(self) -> u64 {
        (self as u64) << REGION_BITS
    }
}

pub(super) struct Allocator {
    used: [u64; 4],
}

impl Allocator {
    pub fn of_device(device: u32) -> Self {
        Self { used: [u64::from(device) << DEVICE_BITS; 4] }
    }

    pub fn place(&mut self, allocation: &Allocation) -> u64 {
        let region = match allocation.storage {
            Storage::Device => PhysicalRegion::Device,
            Storage::Managed => PhysicalRegion::Managed,
            Storage::Pinned | Storage::Registered => PhysicalRegion::Host,
        };
        let paged = allocation.bytes >= PAGE || region == PhysicalRegion::Managed;
        let used = &mut self.used[region as usize];
        let start = used.next_multiple_of(if paged { PAGE } else { ALIGNMENT }) + allocation.address % (ALIGNMENT / 2);
        *used = (start + allocation.bytes) % (1 << REGION_BITS);
        region.start() + start
    }
}
