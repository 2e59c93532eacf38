//! The calls that wait until a time. The program reads that time from its own clock, and the system needs a real one.

use std::ffi::{c_char, c_int, c_long, c_uint, c_void};

use libc::{CLOCK_MONOTONIC, CLOCK_REALTIME, ETIMEDOUT, clockid_t, itimerspec, pthread_t, timespec};
use softwarp_interpose::{error_of, stand_in, with_errno};

use crate::program::{Deadline, to_nanoseconds};

type Object = *mut c_void;
type Time = *const timespec;

/// C11's `thrd_timedout`.
const THREAD_TIMED_OUT: c_int = 4;
const FUTEX_LOCK_PI2: c_int = 13;

/// For calls that give an error number, and can begin again with no harm.
unsafe fn retried(id: clockid_t, time: Time, timed_out: c_int, mut wait: impl FnMut(Time) -> c_int) -> c_int {
    // SAFETY: the caller has the C library's promise that it is null or valid.
    match Deadline::new(id, unsafe { time.as_ref() }) {
        Some(deadline) => deadline.wait(timed_out, |until| wait(until)),
        None => wait(time),
    }
}

/// A condition variable could miss its signal if its wait began again, so it wakes spuriously instead.
fn once(deadline: Option<Deadline>, time: Time, timed_out: c_int, wait: impl FnOnce(Time) -> c_int) -> c_int {
    let Some(deadline) = deadline else { return wait(time) };
    let result = wait(&deadline.real());
    if result == timed_out && deadline.left() > 0 { 0 } else { result }
}

/// A timer is set once, so it fires early if the program then waits for the device.
fn in_real_time(flags: c_int, setting: Option<&itimerspec>) -> Option<itimerspec> {
    let setting =
        setting.filter(|setting| flags & libc::TIMER_ABSTIME != 0 && to_nanoseconds(&setting.it_value) != 0)?;
    Some(itimerspec { it_value: Deadline::on_nearest_clock(Some(&setting.it_value))?.real(), ..*setting })
}

/// A futex operation's deadline, and the operation that waits until such a time.
fn futex_deadline(operation: c_int, time: impl FnOnce() -> Option<timespec>) -> Option<(Deadline, c_int)> {
    let id = if operation & libc::FUTEX_CLOCK_REALTIME == 0 { CLOCK_MONOTONIC } else { CLOCK_REALTIME };
    match operation & libc::FUTEX_CMD_MASK {
        libc::FUTEX_WAIT if id == CLOCK_MONOTONIC => {
            Deadline::after(time().as_ref()).zip(Some(operation | libc::FUTEX_WAIT_BITSET))
        }
        libc::FUTEX_LOCK_PI => Deadline::new(CLOCK_REALTIME, time().as_ref()).zip(Some(operation)),
        libc::FUTEX_WAIT_BITSET | libc::FUTEX_WAIT_REQUEUE_PI | FUTEX_LOCK_PI2 => {
            Deadline::new(id, time().as_ref()).zip(Some(operation))
        }
        _ => None,
    }
}

macro_rules! locks {
    ($($on_wall_clock:ident, $on_any_clock:ident;)*) => {
        stand_in! {$(
            fn $on_wall_clock(lock: Object, time: Time) -> c_int =
                |real| retried(CLOCK_REALTIME, time, ETIMEDOUT, |until| real(lock, until));
            fn $on_any_clock(lock: Object, id: clockid_t, time: Time) -> c_int =
                |real| retried(id, time, ETIMEDOUT, |until| real(lock, id, until));
        )*}
    };
}

locks! {
    pthread_mutex_timedlock, pthread_mutex_clocklock;
    pthread_rwlock_timedrdlock, pthread_rwlock_clockrdlock;
    pthread_rwlock_timedwrlock, pthread_rwlock_clockwrlock;
}

stand_in! {
    fn pthread_cond_timedwait(condition: Object, mutex: Object, time: Time) -> c_int =
        |real| once(Deadline::on_nearest_clock(time.as_ref()), time, ETIMEDOUT, |until| real(condition, mutex, until));
    fn pthread_cond_clockwait(condition: Object, mutex: Object, id: clockid_t, time: Time) -> c_int =
        |real| once(Deadline::new(id, time.as_ref()), time, ETIMEDOUT, |until| real(condition, mutex, id, until));
    fn cnd_timedwait(condition: Object, mutex: Object, time: Time) -> c_int = |real| {
        let deadline = Deadline::new(CLOCK_REALTIME, time.as_ref());
        once(deadline, time, THREAD_TIMED_OUT, |until| real(condition, mutex, until))
    };
    fn mtx_timedlock(mutex: Object, time: Time) -> c_int =
        |real| retried(CLOCK_REALTIME, time, THREAD_TIMED_OUT, |until| real(mutex, until));

    fn pthread_timedjoin_np(thread: pthread_t, result: Object, time: Time) -> c_int =
        |real| retried(CLOCK_REALTIME, time, ETIMEDOUT, |until| real(thread, result, until));
    fn pthread_clockjoin_np(thread: pthread_t, result: Object, id: clockid_t, time: Time) -> c_int =
        |real| retried(id, time, ETIMEDOUT, |until| real(thread, result, id, until));

    fn sem_timedwait(semaphore: Object, time: Time) -> c_int =
        |real| with_errno(retried(CLOCK_REALTIME, time, ETIMEDOUT, |until| error_of(real(semaphore, until))));
    fn sem_clockwait(semaphore: Object, id: clockid_t, time: Time) -> c_int =
        |real| with_errno(retried(id, time, ETIMEDOUT, |until| error_of(real(semaphore, id, until))));

    fn mq_timedsend(queue: c_int, message: *const c_char, bytes: usize, priority: c_uint, time: Time) -> c_int = |real| {
        let send = |until| error_of(real(queue, message, bytes, priority, until));
        with_errno(retried(CLOCK_REALTIME, time, ETIMEDOUT, send))
    };
    fn mq_timedreceive(queue: c_int, into: *mut c_char, bytes: usize, priority: *mut c_uint, time: Time) -> c_long =
        |real| {
            let mut received = 0;
            with_errno(retried(CLOCK_REALTIME, time, ETIMEDOUT, |until| {
                received = real(queue, into, bytes, priority, until);
                error_of(received)
            }));
            received
        };

    fn timerfd_settime(timer: c_int, flags: c_int, new: *const itimerspec, old: *mut itimerspec) -> c_int =
        |real| real(timer, flags, in_real_time(flags, new.as_ref()).as_ref().map_or(new, |new| new), old);
    fn timer_settime(timer: Object, flags: c_int, new: *const itimerspec, old: *mut itimerspec) -> c_int =
        |real| real(timer, flags, in_real_time(flags, new.as_ref()).as_ref().map_or(new, |new| new), old);

    // Rust's locks and C++'s futures wait this way. On x86-64 and AArch64, its variadic arguments are passed as these are.
    fn syscall(number: c_long, a: c_long, b: c_long, c: c_long, time: Time, e: c_long, f: c_long) -> c_long = |real| {
        let timed = (number == libc::SYS_futex).then(|| futex_deadline(b as c_int, || time.as_ref().copied()));
        let Some((deadline, operation)) = timed.flatten() else { return real(number, a, b, c, time, e, f) };
        let bits = if operation == b as c_int { f } else { libc::FUTEX_BITSET_MATCH_ANY.into() };
        let wait = |until: &timespec| error_of(real(number, a, operation.into(), c, until, e, bits));
        with_errno(deadline.wait(ETIMEDOUT, wait)).into()
    };
}
