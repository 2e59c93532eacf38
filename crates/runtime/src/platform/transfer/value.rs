//! Words of memory that streams write and wait for.

use crate::device::Queue;
use crate::platform::{Address, Error, Result, Stream, ensure, unsupported};

/// What a stream waits for a word to be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    /// The difference, as a signed number, is not negative.
    AtLeast,
    UnsignedAtLeast,
    Equal,
    /// Of the value's set bits.
    AnySet,
    /// Of the value's clear bits.
    AnyClear,
}

impl Stream {
    pub fn write_value(&self, address: Address, value: &[u8]) -> Result<()> {
        ensure(address.is_multiple_of(value.len() as u64))?;
        Ok(self.uncaptured()?.write_value(address, value)?)
    }

    /// The word has 4 or 8 `bytes`, and only the bits of `mask` count.
    pub fn wait_for_value(
        &self,
        address: Address,
        bytes: usize,
        comparison: Comparison,
        value: u64,
        mask: u64,
    ) -> Result<()> {
        ensure(matches!(bytes, 4 | 8) && address.is_multiple_of(bytes as u64))?;
        let (queue, device, unused_bits) = (self.uncaptured()?, self.device().clone(), 64 - 8 * bytes);
        let allocation = device.memory().find(address, bytes as u64).ok_or(Error::InvalidValue)?;
        let holds = move || {
            let found = allocation.load(address, bytes) & mask;
            device.status().is_err()
                || match comparison {
                    Comparison::AtLeast => (found.wrapping_sub(value) << unused_bits) as i64 >= 0,
                    Comparison::UnsignedAtLeast => found >= value,
                    Comparison::Equal => found == value,
                    Comparison::AnySet => found & value != 0,
                    Comparison::AnyClear => (!(found | value) & mask) << unused_bits != 0,
                }
        };
        Ok(queue.wait_until(holds, Some((address, bytes as u64)))?)
    }

    fn uncaptured(&self) -> Result<&Queue> {
        match self.capture()? {
            Some(point) => Err(point.invalidate(unsupported("capturing a stream's write of a value or wait for one"))),
            None => self.outside_capture(),
        }
    }
}
