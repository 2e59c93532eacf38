//! The program's host functions, which must not use the device: it would wait for them.

use std::cell::Cell;

use super::host_clock::in_real_time;

thread_local! {
    static IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

pub fn in_callback(callback: impl FnOnce()) {
    IN_CALLBACK.set(true);
    in_real_time(callback);
    IN_CALLBACK.set(false);
}

pub fn is_in_callback() -> bool {
    IN_CALLBACK.get()
}
