//! Handles are numbers that are never used twice, so that a stale or wild one is an error and no crash.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use softwarp_runtime::process::{available, lock};

use crate::status::{Result, Status};

#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Handle(pub usize);

impl Handle {
    /// It looks like an aligned pointer, as programs may keep tags in the low bits of one.
    pub fn fresh() -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(0x1000);
        Self(NEXT.fetch_add(16, Ordering::Relaxed))
    }

    /// A number that no other handle has.
    pub fn id(self) -> u32 {
        (self.0 / 16) as u32
    }
}

pub struct Table<T>(Mutex<BTreeMap<Handle, Arc<T>>>);

impl<T> Table<T> {
    pub(crate) const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    pub fn any(&self, chosen: impl Fn(&T) -> bool) -> bool {
        lock(&self.0).values().any(|value| chosen(value))
    }

    pub fn all(&self) -> Vec<Arc<T>> {
        lock(&self.0).values().cloned().collect()
    }

    pub fn remove_all(&self, chosen: impl Fn(&T) -> bool) {
        lock(&self.0).retain(|_, value| !chosen(value));
    }

    pub fn insert(&self, value: T) -> Handle {
        self.insert_as(Handle::fresh(), value)
    }

    /// For a handle that has to be the address of something.
    pub fn insert_as(&self, handle: Handle, value: T) -> Handle {
        lock(&self.0).insert(handle, Arc::new(value));
        handle
    }

    pub fn get(&self, handle: Handle) -> Result<Arc<T>> {
        available()?;
        lock(&self.0).get(&handle).cloned().ok_or(Status::InvalidResourceHandle)
    }

    pub fn remove(&self, handle: Handle) -> Result<Arc<T>> {
        available()?;
        lock(&self.0).remove(&handle).ok_or(Status::InvalidResourceHandle)
    }
}
