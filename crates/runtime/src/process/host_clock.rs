//! Drives the program's clocks, where `profile` has preloaded the library that stands in front of them.
//!
//! They stand still while any thread is in a call of ours, and move on by the simulated time that the call takes. So
//! neither the simulation nor the compiling of a kernel shows on them.

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::available;
use crate::device::HostWait;

/// A call that takes no simulated time counts in real time up to this. Any more is mostly our own compiling.
const LONGEST_HOST_CALL: Duration = Duration::from_micros(100);

/// Elapsed time and CPU time, in nanoseconds.
type Times = [i64; 2];

struct Library {
    read: extern "C" fn(&mut Times),
    advance: extern "C" fn(&Times),
    run: extern "C" fn(bool),
}

struct Threads {
    in_calls: usize,
    /// Those in the program's host functions, and those whose device waits for the host. Either needs time to pass.
    in_real_time: usize,
}

static THREADS: Mutex<Threads> = Mutex::new(Threads { in_calls: 0, in_real_time: 0 });
static LIBRARY: LazyLock<Option<Library>> = LazyLock::new(|| {
    // SAFETY: the names are C strings, and `softwarp-clock` defines them with these types.
    unsafe {
        unsafe fn find<F: Copy>(name: &CStr) -> Option<F> {
            // SAFETY: the caller's promise that `F` is the symbol's type of function.
            unsafe {
                std::mem::transmute_copy::<*mut c_void, Option<F>>(&libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()))
            }
        }
        let (read, advance) = (find(c"softwarp_clock_read")?, find(c"softwarp_clock_advance")?);
        Some(Library { read, advance, run: find(c"softwarp_clock_run")? })
    }
});

thread_local! {
    /// In a call: the times at which it would return now.
    static REACHED: Cell<Option<Times>> = const { Cell::new(None) };
    static IS_AWAITED: Cell<bool> = const { Cell::new(false) };
}

fn library() -> Option<&'static Library> {
    available().ok().and_then(|()| LIBRARY.as_ref())
}

impl Library {
    fn now(&self) -> Times {
        let mut times = [0; 2];
        (self.read)(&mut times);
        times
    }

    fn update(&self, change: impl FnOnce(&mut Threads)) {
        let mut threads = THREADS.lock();
        change(&mut threads);
        (self.run)(threads.in_calls == 0 || threads.in_real_time > 0);
    }
}

/// Runs the body of a call that the program has made.
pub fn in_simulated_time<T>(body: impl FnOnce() -> T) -> T {
    let _call = library().filter(|_| REACHED.get().is_none()).map(TimedCall::begin);
    body()
}

/// It ends when it is dropped, so that a panic does not leave the clocks stopped.
struct TimedCall {
    library: &'static Library,
    entered: Option<Times>,
    began: Instant,
}

impl TimedCall {
    fn begin(library: &'static Library) -> Self {
        library.update(|threads| {
            REACHED.set(Some(library.now()));
            threads.in_calls += 1;
        });
        Self { library, entered: REACHED.get(), began: Instant::now() }
    }
}

impl Drop for TimedCall {
    fn drop(&mut self) {
        if REACHED.get() == self.entered {
            on_wait(HostWait::Passed(self.began.elapsed().min(LONGEST_HOST_CALL).as_nanos() as u64));
        }
        REACHED.set(None);
        self.library.update(|threads| threads.in_calls -= 1);
    }
}

/// Runs the program's own host function, for which another thread may be waiting.
pub fn in_real_time(function: impl FnOnce()) {
    let Some(library) = library() else { return function() };
    library.update(|threads| threads.in_real_time += 1);
    function();
    library.update(|threads| {
        // Time that nothing has read would be forgotten.
        library.now();
        threads.in_real_time -= 1;
    });
}

pub(crate) fn on_wait(wait: HostWait) {
    let Some(library) = library() else { return };
    match wait {
        HostWait::Passed(nanoseconds) => {
            // A thread of ours that waits for another device passes its time on through its stream.
            let Some(reached) = REACHED.get() else { return };
            let reached = reached.map(|time| time.saturating_add_unsigned(nanoseconds));
            REACHED.set(Some(reached));
            (library.advance)(&reached);
        }
        HostWait::ForHost(is_awaited) if IS_AWAITED.replace(is_awaited) == is_awaited => {}
        HostWait::ForHost(true) => library.update(|threads| threads.in_real_time += 1),
        HostWait::ForHost(false) => library.update(|threads| threads.in_real_time -= 1),
    }
}

/// The threads that were in calls have not come along.
pub(crate) fn in_forked_child() {
    LIBRARY.iter().for_each(|library| (library.run)(true));
}
