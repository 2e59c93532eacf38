//! A random order of a grid's blocks.

/// A block may wait for any with a lower number, as a look-back does. So blocks only move within windows that are
/// resident together.
#[derive(Default)]
pub struct Shuffle {
    whole: Vec<u64>,
    last_start: u64,
    last: Vec<u64>,
}

impl Shuffle {
    pub fn new(seed: u64, blocks: u64, resident: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let [whole, last] = [resident.min(blocks), blocks % resident].map(|count| {
            let mut order = Vec::from_iter(0..count);
            random.shuffle(&mut order);
            order
        });
        Self { whole, last_start: blocks - blocks % resident, last }
    }

    /// The block that starts in this place. The default is their own order.
    #[inline(always)]
    pub fn block_at(&self, place: u64) -> u64 {
        match place.checked_rem(self.whole.len() as u64) {
            None => place,
            Some(_) if place >= self.last_start => self.last_start + self.last[(place - self.last_start) as usize],
            Some(within) => place - within + self.whole[within as usize],
        }
    }
}
