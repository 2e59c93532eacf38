//! Which devices may read and write memory whose access the program sets itself: a pool's, a mapping's, or host memory
//! that is registered read-only. Peer access does not apply to such memory.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::RwLock;
use rangemap::RangeMap;

pub(super) const EVERYWHERE: Range<u64> = 0..u64::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Permission {
    None,
    Read,
    ReadWrite,
}

/// A permission for each device, as one bit in each mask. The default gives none.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Grants {
    readers: u128,
    writers: u128,
}

impl Grants {
    pub const ALL: Self = Self { readers: u128::MAX, writers: u128::MAX };
    pub const READ_ONLY: Self = Self { readers: u128::MAX, writers: 0 };
    /// The host has the top bit, which lets copies through and no kernel.
    pub const HOST_ONLY: Self = Self { readers: 1 << 127, writers: 1 << 127 };

    pub fn without_writers(self) -> Self {
        Self { writers: 0, ..self }
    }

    pub fn with(self, device: u32, permission: Permission) -> Self {
        let set = |mask: u128, needed| mask & !(1 << device) | u128::from(permission >= needed) << device;
        Self { readers: set(self.readers, Permission::Read), writers: set(self.writers, Permission::ReadWrite) }
    }

    pub fn of(self, device: u32) -> Permission {
        self.best_of(1 << device)
    }

    /// Whether it allows all that `other` does.
    pub fn includes(self, other: Self) -> bool {
        other.readers & !self.readers | other.writers & !self.writers == 0
    }

    fn best_of(self, devices: u128) -> Permission {
        match (self.readers & devices, self.writers & devices) {
            (0, _) => Permission::None,
            (_, 0) => Permission::Read,
            _ => Permission::ReadWrite,
        }
    }
}

/// Grants by address. An address that has no entry is not mapped. Clones share the entries.
#[derive(Clone, Default)]
pub struct Permissions(Arc<RwLock<RangeMap<u64, Grants>>>);

impl Permissions {
    /// The same at every address.
    pub fn uniform(grants: Grants) -> Self {
        Self(Arc::new(RwLock::new(RangeMap::from_iter([(EVERYWHERE, grants)]))))
    }

    pub fn set_everywhere(&self, grants: Grants) {
        self.set(EVERYWHERE, grants);
    }

    /// The range must not be empty. A kernel that is running may keep the permissions that it has used.
    pub fn set(&self, range: Range<u64>, grants: Grants) {
        self.0.write().insert(range, grants);
    }

    pub fn unmap(&self, range: Range<u64>) {
        self.0.write().remove(range);
    }

    /// The grants at an address, and the range around it that has the same.
    pub fn at(&self, address: u64) -> Option<(Range<u64>, Grants)> {
        self.0.read().get_key_value(&address).map(|(range, grants)| (range.clone(), *grants))
    }

    /// A copy is made by whichever device has access.
    pub(super) fn allow_copy(&self, range: &Range<u64>, needed: Permission) -> bool {
        let entries = self.0.read();
        entries.gaps(range).next().is_none()
            && entries.overlapping(range).all(|(_, grants)| grants.best_of(u128::MAX) >= needed)
    }
}
