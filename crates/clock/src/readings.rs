//! The calls that read a clock.

use std::ffi::{c_int, c_void};

use libc::{CLOCK_PROCESS_CPUTIME_ID, CLOCK_REALTIME, clock_t, clockid_t, time_t, timespec, timeval};
use softwarp_interpose::stand_in;

use crate::program::{SECOND, now, to_timespec};

const TIME_UTC: c_int = 1;
const MICROSECOND: i64 = 1000;

stand_in! {
    fn clock_gettime(id: clockid_t, time: *mut timespec) -> c_int = |real| match now(id).zip(time.as_mut()) {
        Some((now, time)) => {
            *time = to_timespec(now);
            0
        }
        None => real(id, time),
    };

    fn timespec_get(time: *mut timespec, base: c_int) -> c_int = |real| match base {
        TIME_UTC if clock_gettime(CLOCK_REALTIME, time) == 0 => base,
        _ => real(time, base),
    };

    fn gettimeofday(time: *mut timeval, zone: *mut c_void) -> c_int = |real| {
        let result = real(time, zone);
        if let Some((now, time)) = now(CLOCK_REALTIME).zip(time.as_mut()) {
            *time = timeval { tv_sec: now / SECOND, tv_usec: now % SECOND / MICROSECOND };
        }
        result
    };

    fn time(copy: *mut time_t) -> time_t = |real| {
        let Some(now) = now(CLOCK_REALTIME) else { return real(copy) };
        copy.as_mut().into_iter().for_each(|copy| *copy = now / SECOND);
        now / SECOND
    };

    fn clock() -> clock_t = |real| now(CLOCK_PROCESS_CPUTIME_ID).map_or_else(|| real(), |now| now / MICROSECOND);
}
