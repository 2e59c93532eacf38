//! What the scheduler needs from the operating system.

#![allow(unsafe_code)]

use std::fs;

pub type ThreadId = libc::pid_t;

pub fn current() -> ThreadId {
    // SAFETY: the call has no arguments and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as ThreadId }
}

/// A clock that all processes share.
pub fn monotonic_nanoseconds() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for the write.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Leaves the program's signal handlers to its own threads.
pub fn become_worker() {
    // SAFETY: the set is filled before it is read, and only this thread's mask changes.
    unsafe {
        let mut signals = std::mem::zeroed();
        libc::sigfillset(&mut signals);
        for synchronous in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGPROF] {
            libc::sigdelset(&mut signals, synchronous);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &signals, std::ptr::null_mut());
    }
}

/// Whether every thread of the process but the `passive` ones waits for another thread with no
/// time limit. Where the system does not tell, a thread counts as running.
pub fn all_blocked(passive: &[ThreadId]) -> bool {
    let Ok(mut tasks) = fs::read_dir("/proc/self/task") else { return false };
    tasks.all(|task| {
        let Ok(task) = task else { return false };
        let id = task.file_name().to_str().and_then(|name| name.parse().ok());
        id.is_some_and(|id| passive.contains(&id))
            || fs::read_to_string(task.path().join("syscall")).is_ok_and(|call| is_endless_wait(&call))
    })
}

/// Reads a line of `/proc/PID/syscall`: the call's number, then its arguments.
fn is_endless_wait(call: &str) -> bool {
    let fields: Vec<&str> = call.split_whitespace().collect();
    matches!(fields[..], [number, _, _, _, "0x0", ..] if number.parse() == Ok(libc::SYS_futex))
}
