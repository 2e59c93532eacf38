//! Sleeps, which last until the program's clock has gone on by as much as they ask. The C library's own calls between
//! these do not come through here, so each needs a stand-in.

use std::ffi::{c_int, c_uint};

use libc::{CLOCK_MONOTONIC, CLOCK_PROCESS_CPUTIME_ID, EINTR, TIMER_ABSTIME, clockid_t, timespec};
use softwarp_interpose::{stand_in, with_errno};

use crate::program::{Deadline, SECOND, to_timespec};

stand_in! {
    fn clock_nanosleep(id: clockid_t, flags: c_int, time: *const timespec, left: *mut timespec) -> c_int = |real| {
        let (id_of_deadline, deadline) = match flags & TIMER_ABSTIME {
            // A negative number names a CPU clock too.
            0 if id < 0 || id == CLOCK_PROCESS_CPUTIME_ID => (id, None),
            0 => (CLOCK_MONOTONIC, Deadline::after(time.as_ref())),
            _ => (id, Deadline::new(id, time.as_ref())),
        };
        let Some(deadline) = deadline else { return real(id, flags, time, left) };
        let error = deadline.wait(0, |until| real(id_of_deadline, TIMER_ABSTIME, until, std::ptr::null_mut()));
        if let Some(left) = left.as_mut().filter(|_| error == EINTR && flags & TIMER_ABSTIME == 0) {
            *left = to_timespec(deadline.left());
        }
        error
    };

    fn nanosleep(time: *const timespec, left: *mut timespec) -> c_int =
        |_| with_errno(clock_nanosleep(CLOCK_MONOTONIC, 0, time, left));

    fn usleep(microseconds: c_uint) -> c_int =
        |_| nanosleep(&to_timespec(i64::from(microseconds).saturating_mul(1000)), std::ptr::null_mut());

    fn sleep(seconds: c_uint) -> c_uint = |_| {
        let mut left = to_timespec(0);
        nanosleep(&to_timespec(i64::from(seconds).saturating_mul(SECOND)), &mut left);
        left.tv_sec as c_uint
    };

    fn thrd_sleep(time: *const timespec, left: *mut timespec) -> c_int =
        |_| match clock_nanosleep(CLOCK_MONOTONIC, 0, time, left) {
            0 => 0,
            EINTR => -1,
            _ => -2,
        };
}
