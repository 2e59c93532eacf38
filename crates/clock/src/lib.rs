//! The library that `profile` preloads, so that a program's clocks show simulated time for its waits for the device.
//!
//! It stands in front of the C library's clocks, and of every call that sleeps or waits until a time on them. The preload
//! library drives it through the three `softwarp_clock_` functions. Until it first does, every call passes through.
//!
//! Its panic guard is the lints below, which refuse code that could panic. It cannot catch a panic: cancelling a thread
//! unwinds through its waits, and `catch_unwind` would turn that into an abort.
//!
//! Internal to softwarp: nothing here is a stable interface.
#![allow(unsafe_code, reason = "this is the C boundary")]
#![cfg_attr(
    not(test),
    deny(
        clippy::arithmetic_side_effects,
        clippy::expect_used,
        clippy::indexing_slicing,
        clippy::panic,
        clippy::unwrap_used
    )
)]

mod lagging;
mod program;
mod readings;
mod sleeps;
mod timed_waits;

use program::{CPU, ELAPSED};

/// The elapsed time and the CPU time that the program sees now, in nanoseconds.
#[unsafe(no_mangle)]
extern "C" fn softwarp_clock_read(times: &mut [i64; 2]) {
    program::start();
    *times = [ELAPSED.read(), CPU.read()];
}

/// Moves both on, unless they are later already.
#[unsafe(no_mangle)]
extern "C" fn softwarp_clock_advance(times: &[i64; 2]) {
    ELAPSED.advance_to(times[0]);
    CPU.advance_to(times[1]);
}

/// Lets both go on with real time, or stops them at their latest readings.
#[unsafe(no_mangle)]
extern "C" fn softwarp_clock_run(runs: bool) {
    [&ELAPSED, &CPU].into_iter().for_each(|clock| if runs { clock.run() } else { clock.stop() });
}
