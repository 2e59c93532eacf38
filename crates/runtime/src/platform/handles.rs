//! Handles are numbers that are never used twice, so that a stale or wild one is an error and no crash.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use super::{Error, Result};
use crate::process::available;

#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Handle(pub usize);

impl Handle {
    pub const NULL: Self = Self(0);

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

/// Settings that change no result. The runtime only keeps them, under their API's own numbers.
pub type Hints<T> = BTreeMap<u32, T>;

/// An object's description in its API's own terms. The runtime only keeps it, for the program's queries.
#[derive(Clone, Default)]
pub struct Original(Option<Arc<dyn Any + Send + Sync>>);

impl Original {
    pub fn new(description: impl Any + Send + Sync) -> Self {
        Self(Some(Arc::new(description)))
    }

    pub fn get<T: Any>(&self) -> Option<&T> {
        self.0.as_ref()?.downcast_ref()
    }

    /// Its address, for an API whose handles point to public structures.
    pub(super) fn handle(&self) -> Option<Handle> {
        self.0.as_ref().map(|description| Handle(Arc::as_ptr(description).expose_provenance()))
    }
}

pub struct Table<T>(Mutex<BTreeMap<Handle, Arc<T>>>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Table<T> {
    pub fn all(&self) -> Vec<Arc<T>> {
        self.0.lock().values().cloned().collect()
    }

    pub fn remove_all(&self, chosen: impl Fn(&T) -> bool) {
        self.0.lock().retain(|_, value| !chosen(value));
    }

    pub fn insert(&self, value: T) -> Handle {
        self.insert_as(Handle::fresh(), value)
    }

    /// For a handle that has to be the address of something.
    pub fn insert_as(&self, handle: Handle, value: T) -> Handle {
        self.0.lock().insert(handle, Arc::new(value));
        handle
    }

    pub fn get(&self, handle: Handle) -> Result<Arc<T>> {
        available()?;
        self.0.lock().get(&handle).cloned().ok_or(Error::InvalidHandle)
    }

    pub fn remove(&self, handle: Handle) -> Result<Arc<T>> {
        available()?;
        self.0.lock().remove(&handle).ok_or(Error::InvalidHandle)
    }
}
