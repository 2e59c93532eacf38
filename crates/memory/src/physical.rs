//! Simulated physical addresses. They are given out in the order of allocation, and again only after terabytes. So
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

/// The device whose own memory has the address, if one's does.
#[inline(always)]
pub fn device_of(physical: u64) -> Option<u32> {
    (PhysicalRegion::of(physical) == PhysicalRegion::Device).then_some((physical >> DEVICE_BITS) as u32)
}

pub(super) struct Allocator {
    /// Where the device's part of each region starts, and how much of each it has used.
    base: u64,
    used: [u64; 4],
}

impl Allocator {
    pub fn of_device(device: u32) -> Self {
        Self { base: u64::from(device) << DEVICE_BITS, used: [0; 4] }
    }

    pub fn place(&mut self, allocation: &Allocation) -> u64 {
        let region = match allocation.storage {
            Storage::Device => PhysicalRegion::Device,
            Storage::Managed => PhysicalRegion::Managed,
            Storage::Pinned | Storage::Registered => PhysicalRegion::Host,
        };
        let paged = allocation.bytes >= PAGE || region == PhysicalRegion::Managed;
        let used = &mut self.used[region as usize];
        if *used + allocation.bytes + 2 * PAGE > 1 << DEVICE_BITS {
            *used = 0;
        }
        let start = used.next_multiple_of(if paged { PAGE } else { ALIGNMENT }) + allocation.address % (ALIGNMENT / 2);
        *used = start + allocation.bytes;
        region.start() + self.base + start
    }
}
