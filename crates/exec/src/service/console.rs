//! What kernels have printed.

use std::collections::BTreeMap;

use parking_lot::Mutex;

/// The most output that waits for the host to take it.
pub const CAPACITY: usize = 256 << 20;

#[derive(Clone, Copy)]
pub enum StandardStream {
    Output,
    Error,
}

#[derive(Default)]
pub struct Console(Mutex<Printed>);

#[derive(Default)]
struct Printed {
    ready: [Vec<u8>; 2],
    /// By grid and block, until the grid ends.
    held: BTreeMap<(u64, u64), [Vec<u8>; 2]>,
    bytes: usize,
    overflowed: bool,
    /// The size that the program has given the `printf` buffer.
    limit: Option<usize>,
    is_used: bool,
}

impl Printed {
    /// The buffer is circular, as a card's is, so the oldest lines go.
    fn apply_limit(&mut self) {
        let text = &mut self.ready[StandardStream::Output as usize];
        let Some(last_lost) = self.limit.and_then(|limit| text.len().checked_sub(limit)?.checked_sub(1)) else {
            return;
        };
        let lost = last_lost + 1 + text[last_lost..].iter().position(|byte| *byte == b'\n').unwrap_or(0);
        text.drain(..lost);
        (self.bytes, self.overflowed) = (self.bytes - lost, true);
    }
}

impl Console {
    /// Standard output, and standard error.
    pub fn take(&self) -> [Vec<u8>; 2] {
        let mut printed = self.0.lock();
        printed.bytes -= printed.ready.iter().map(Vec::len).sum::<usize>();
        std::mem::take(&mut printed.ready)
    }

    /// Says whether it was in time: the limit cannot change once a kernel has printed.
    pub fn set_limit(&self, bytes: usize) -> bool {
        let mut printed = self.0.lock();
        if !printed.is_used {
            printed.limit = Some(bytes);
        }
        !printed.is_used
    }

    /// Whether output has been lost since the last call.
    pub fn take_overflow(&self) -> bool {
        std::mem::take(&mut self.0.lock().overflowed)
    }

    /// Text that is `held_for` a grid and block comes out in the order of the blocks, however many
    /// host threads ran them.
    pub(super) fn print(&self, stream: StandardStream, held_for: Option<(u64, u64)>, text: &[u8]) {
        let printed = &mut *self.0.lock();
        if printed.bytes + text.len() > CAPACITY {
            printed.overflowed = true;
            return;
        }
        (printed.bytes, printed.is_used) = (printed.bytes + text.len(), true);
        let streams = held_for.map_or(&mut printed.ready, |block| printed.held.entry(block).or_default());
        streams[stream as usize].extend_from_slice(text);
    }

    pub(crate) fn release(&self, grid: u64) {
        let mut printed = self.0.lock();
        let Printed { ready, held, .. } = &mut *printed;
        held.retain(|(owner, _), texts| {
            if *owner == grid {
                ready.iter_mut().zip(texts).for_each(|(ready, text)| ready.append(text));
            }
            *owner != grid
        });
        printed.apply_limit();
    }
}
