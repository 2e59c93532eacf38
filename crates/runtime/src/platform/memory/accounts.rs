//! How much memory a pool has reserved, and how much of that is in use.

use crate::platform::{Error, Result};

/// What a pool reserves at a time.
const CHUNK: u64 = 32 << 20;

#[derive(Default)]
pub struct Accounts {
    /// Which of the API's policies of reuse are turned off. They change nothing.
    pub refused_reuse: [bool; 3],
    /// What it keeps reserved when the program synchronises.
    pub threshold: u64,
    pub reserved: Gauge,
    pub used: Gauge,
    /// Freed, but in streams that have not got that far. A later allocation may reuse it, but it cannot be released.
    pub(super) freeing: u64,
}

/// Bytes.
#[derive(Clone, Copy, Default)]
pub struct Gauge {
    pub current: u64,
    pub highest: u64,
}

impl Gauge {
    fn raise_to(&mut self, bytes: u64) {
        self.current = self.current.max(bytes);
        self.highest = self.highest.max(bytes);
    }

    pub fn reset_highest(&mut self) {
        self.highest = self.current;
    }
}

impl Accounts {
    /// Fails if that would use more than `limit`, rounded up to whole chunks.
    pub(crate) fn take(&mut self, bytes: u64, limit: Option<u64>) -> Result<()> {
        let used = self.used.current + bytes;
        if limit.is_some_and(|limit| used.div_ceil(CHUNK) > limit.div_ceil(CHUNK)) {
            return Err(Error::OutOfMemory);
        }
        self.used.raise_to(used);
        self.reserved.raise_to(used.next_multiple_of(CHUNK));
        Ok(())
    }

    pub fn trim_to(&mut self, bytes: u64) {
        let kept = bytes.max(self.used.current + self.freeing).checked_next_multiple_of(CHUNK);
        self.reserved.current = self.reserved.current.min(kept.unwrap_or(u64::MAX));
    }

    pub(super) fn idle(&self) -> u64 {
        self.reserved.current.saturating_sub(self.used.current + self.freeing)
    }
}
