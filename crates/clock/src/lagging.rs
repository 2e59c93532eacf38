//! A clock that follows a real one, but can be stopped and moved on. It takes no lock, so signal handlers can read it.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::SeqCst;

const STOPPED: i64 = i64::MAX;

pub struct Lagging {
    real: fn() -> i64,
    /// How far it is behind the real clock.
    lag: AtomicI64,
    /// No reading is earlier than this, whatever races with it.
    latest: AtomicI64,
}

impl Lagging {
    pub const fn new(real: fn() -> i64) -> Self {
        Self { real, lag: AtomicI64::new(0), latest: AtomicI64::new(0) }
    }

    pub fn read(&self) -> i64 {
        // In this order, a thread that is interrupted in between gets a time that is too early, and never too late.
        let time = (self.real)().saturating_sub(self.lag.load(SeqCst));
        self.latest.fetch_max(time, SeqCst).max(time)
    }

    /// Real time that nothing has read is forgotten.
    pub fn stop(&self) {
        self.lag.store(STOPPED, SeqCst);
    }

    pub fn run(&self) {
        let latest = self.latest.load(SeqCst);
        self.lag.fetch_min((self.real)().saturating_sub(latest), SeqCst);
    }

    pub fn advance_to(&self, time: i64) {
        self.latest.fetch_max(time, SeqCst);
    }
}

#[test]
fn it_follows_real_time_only_while_it_runs_and_never_goes_back() {
    static REAL: AtomicI64 = AtomicI64::new(100);
    let clock = Lagging::new(|| REAL.load(SeqCst));
    let after = |time: i64| {
        REAL.fetch_add(time, SeqCst);
        clock.read()
    };
    assert_eq!(after(10), 110);
    clock.stop();
    assert_eq!(after(1000), 110);
    clock.advance_to(115);
    clock.advance_to(112);
    clock.run();
    assert_eq!(after(7), 122);
    clock.advance_to(5000);
    clock.run();
    assert_eq!(after(1), 5001);
}
