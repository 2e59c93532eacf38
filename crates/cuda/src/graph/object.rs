//! User objects: the program's own resources, which graphs keep alive.

use std::sync::{Arc, Mutex};
use std::thread;

use crate::abi::Address;
use crate::context::in_callback;
use crate::handles::Table;

pub static OBJECTS: Table<Object> = Table::new();

pub struct Object {
    /// The program's. Graphs hold the destructor itself.
    pub references: Mutex<u32>,
    pub destructor: Arc<Destructor>,
}

pub struct Destructor(pub extern "C" fn(Address), pub Address);

impl Drop for Destructor {
    /// On a thread of its own, as in CUDA, so that no lock of ours is held.
    fn drop(&mut self) {
        let Self(function, data) = *self;
        if softwarp_runtime::process::available().is_ok() {
            // With no thread the resource leaks, which harms nothing.
            drop(thread::Builder::new().spawn(move || in_callback(|| function(data))));
        }
    }
}
