//! A pool of descriptor sets or of command buffers. It only frees them together.

use std::collections::HashMap;
use std::ffi::c_void;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::device::Device;
use crate::error::Result;
use crate::ffi::{self, Allocator, Handle, Out};

/// By their addresses.
pub struct Pool<T>(Mutex<HashMap<usize, Handle<T>>>);

impl<T> Pool<T> {
    pub fn add(&self, object: T) -> Handle<T> {
        let handle = Handle::new(object);
        self.0.lock().insert(Arc::as_ptr(&handle).addr(), handle);
        handle
    }

    pub fn for_each(&self, visit: impl Fn(&T)) {
        self.0.lock().values().for_each(|handle| visit(handle));
    }

    pub fn clear(&self) {
        self.0.lock().drain().for_each(|(_, handle)| drop(handle.destroy()));
    }
}

impl<T> Drop for Pool<T> {
    fn drop(&mut self) {
        self.clear();
    }
}

pub fn create<T>(_: Handle<Device>, _: *const c_void, _: Allocator, out: Out<Handle<Pool<T>>>) -> Result<()> {
    ffi::create(out, Pool(Mutex::default()))
}

pub fn free<T>(_: Handle<Device>, pool: Handle<Pool<T>>, count: u32, handles: *const Handle<T>) {
    for object in ffi::slice(handles, count).iter().filter_map(|handle| handle.destroy()) {
        pool.0.lock().remove(&Arc::as_ptr(&object).addr());
    }
}
