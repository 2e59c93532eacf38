//! Time, and parts that serve one request after another.

use std::time::Duration;

use softwarp_arch::Gpu;

/// Of the SM's clock, from the device's creation.
pub type Cycle = u64;
pub const NEVER: Cycle = Cycle::MAX;

/// A fraction of a cycle, for rates that are no whole number of cycles.
pub type Ticks = u64;
pub const TICKS: Ticks = 4096;

/// The time for `amount` at a rate for each cycle.
pub fn ticks_for(amount: u32, per_cycle: u32) -> Ticks {
    (u64::from(amount) * TICKS).div_ceil(per_cycle.into())
}

#[derive(Clone, Copy, Debug)]
pub struct Clock {
    pub mhz: u32,
}

impl Clock {
    /// That of the SMs.
    pub fn of(gpu: &Gpu) -> Self {
        Self { mhz: gpu.sm.clock_mhz }
    }

    pub fn cycles(self, nanoseconds: u32) -> Cycle {
        (u64::from(nanoseconds) * u64::from(self.mhz) + 500) / 1000
    }

    pub fn nanoseconds(self, cycles: Cycle) -> u64 {
        ((u128::from(cycles) * 1000 + u128::from(self.mhz / 2)) / u128::from(self.mhz)) as u64
    }

    pub fn cycles_in(self, duration: Duration) -> Cycle {
        (duration.as_nanos() * u128::from(self.mhz) / 1000) as Cycle
    }

    pub fn duration(self, cycles: Cycle) -> Duration {
        Duration::from_nanos(self.nanoseconds(cycles))
    }

    /// The time for `amount` at a rate for each microsecond. Megabytes a second are bytes a microsecond.
    pub(crate) fn ticks_for(self, amount: u64, per_microsecond: u64) -> Ticks {
        (u128::from(amount) * u128::from(self.mhz) * u128::from(TICKS)).div_ceil(per_microsecond.into()) as Ticks
    }

    pub(crate) fn picoseconds(self, picoseconds: u32) -> Ticks {
        self.ticks_for(picoseconds.into(), 1_000_000)
    }
}

/// A resource with a limited rate. Requests have to come in the order of their times.
#[derive(Clone, Copy, Default)]
pub struct Server {
    pub free: Ticks,
}

impl Server {
    /// Gives how long the request waits for those before it.
    #[inline(always)]
    pub fn serve(&mut self, arrival: Ticks, service: Ticks) -> Ticks {
        let start = self.free.max(arrival);
        self.free = start + service;
        start - arrival
    }
}
