//! The program's time on each of the system's clocks.

use std::sync::OnceLock;

use libc::{clockid_t, timespec};
use softwarp_interpose::next;

use crate::lagging::Lagging;

pub const SECOND: i64 = 1_000_000_000;

pub static ELAPSED: Lagging = Lagging::new(|| real(libc::CLOCK_MONOTONIC));
/// A thread that waits for a card spins, so programs time kernels with `clock()` too.
pub static CPU: Lagging = Lagging::new(|| real(libc::CLOCK_PROCESS_CPUTIME_ID));

/// The clocks that go with elapsed time, each with its fine-grained form.
const CLOCKS: [(clockid_t, clockid_t); 7] = [
    (libc::CLOCK_MONOTONIC, libc::CLOCK_MONOTONIC),
    (libc::CLOCK_REALTIME, libc::CLOCK_REALTIME),
    (libc::CLOCK_MONOTONIC_RAW, libc::CLOCK_MONOTONIC_RAW),
    (libc::CLOCK_BOOTTIME, libc::CLOCK_BOOTTIME),
    (libc::CLOCK_TAI, libc::CLOCK_TAI),
    (libc::CLOCK_MONOTONIC_COARSE, libc::CLOCK_MONOTONIC),
    (libc::CLOCK_REALTIME_COARSE, libc::CLOCK_REALTIME),
];

/// How far each is ahead of the monotonic clock. They are fixed, so that all stop and go on together.
static OFFSETS: OnceLock<[i64; CLOCKS.len()]> = OnceLock::new();

pub fn start() {
    OFFSETS.get_or_init(|| {
        // Read last, each clock errs toward the future, so that it cannot step back.
        let offset = |(_, id)| {
            let monotonic = real(libc::CLOCK_MONOTONIC);
            if id == libc::CLOCK_MONOTONIC { 0 } else { real(id).saturating_sub(monotonic) }
        };
        CLOCKS.map(offset)
    });
}

pub fn real(id: clockid_t) -> i64 {
    let mut time = to_timespec(0);
    // SAFETY: the signature is the C library's, and `time` is valid for the write.
    unsafe { next!(clock_gettime(clockid_t, *mut timespec) -> i32)(id, &mut time) };
    to_nanoseconds(&time)
}

/// `None` if that clock shows real time.
pub fn elapsed(id: clockid_t) -> Option<i64> {
    let (_, offset) = CLOCKS.iter().zip(OFFSETS.get()?).find(|((known, _), _)| *known == id)?;
    Some(ELAPSED.read().saturating_add(*offset))
}

pub fn now(id: clockid_t) -> Option<i64> {
    if id == libc::CLOCK_PROCESS_CPUTIME_ID { OFFSETS.get().map(|_| CPU.read()) } else { elapsed(id) }
}

pub fn to_nanoseconds(time: &timespec) -> i64 {
    time.tv_sec.saturating_mul(SECOND).saturating_add(time.tv_nsec)
}

pub fn to_timespec(nanoseconds: i64) -> timespec {
    timespec { tv_sec: nanoseconds / SECOND, tv_nsec: nanoseconds % SECOND }
}

/// A time on one of the program's clocks.
#[derive(Clone, Copy)]
pub struct Deadline {
    id: clockid_t,
    time: i64,
}

impl Deadline {
    /// While the clocks stand still, a thread looks at them no more often than this.
    const LEAST_RETRY: i64 = SECOND / 1000;

    /// `None` if the C library can be given the time as it is: it is absent or invalid, or its clock is real.
    pub fn new(id: clockid_t, time: Option<&timespec>) -> Option<Self> {
        let time = time.filter(|time| time.tv_sec >= 0 && (0..SECOND).contains(&time.tv_nsec))?;
        elapsed(id).map(|_| Self { id, time: to_nanoseconds(time) })
    }

    /// For a condition variable or a timer, which does not tell its clock. Only the wall clock counts from 1970.
    pub fn on_nearest_clock(time: Option<&timespec>) -> Option<Self> {
        let is_wall = to_nanoseconds(time?) > elapsed(libc::CLOCK_REALTIME)? / 2;
        Self::new(if is_wall { libc::CLOCK_REALTIME } else { libc::CLOCK_MONOTONIC }, time)
    }

    pub fn after(duration: Option<&timespec>) -> Option<Self> {
        let Self { id, time } = Self::new(libc::CLOCK_MONOTONIC, duration)?;
        Some(Self { id, time: time.saturating_add(elapsed(id)?) })
    }

    pub fn left(self) -> i64 {
        self.time.saturating_sub(elapsed(self.id).unwrap_or(0)).max(0)
    }

    /// When it comes on the real clock, unless the program waits for the device before then.
    pub fn real(self) -> timespec {
        self.real_in(self.left())
    }

    fn real_in(self, nanoseconds: i64) -> timespec {
        to_timespec(real(self.id).saturating_add(nanoseconds))
    }

    /// Calls `wait` with real times, until it gives anything but `timed_out` or the program's clock is there.
    pub fn wait(self, timed_out: i32, mut wait: impl FnMut(&timespec) -> i32) -> i32 {
        let mut until = self.real();
        loop {
            let (result, left) = (wait(&until), self.left());
            if result != timed_out || left == 0 {
                return result;
            }
            until = self.real_in(left.max(Self::LEAST_RETRY));
        }
    }
}
