//! The definedness of a gang's local memory.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Taint;

#[derive(Default)]
pub struct LocalMemory {
    /// For each lane, a bit for each byte that it has written.
    written: Vec<Vec<u64>>,
    /// By lane and address: those of them that got an undefined value.
    undefined: FxHashMap<(usize, u32), Taint>,
}

/// The words of a set of bits that a range is in, each with its bits there.
#[inline]
fn words(range: Range<u32>) -> impl Iterator<Item = (usize, u64)> {
    (range.start / 64..range.end.div_ceil(64)).map(move |word| {
        let (start, end) = (range.start.max(64 * word), range.end.min(64 * word + 64));
        (word as usize, u64::MAX >> (64 - (end - start)) << (start % 64))
    })
}

impl LocalMemory {
    #[inline]
    pub fn has_undefined(&self) -> bool {
        !self.undefined.is_empty()
    }

    #[inline]
    pub fn is_written(&self, lane: usize, range: Range<u32>) -> bool {
        let written = self.written.get(lane).map_or(&[][..], Vec::as_slice);
        words(range).all(|(word, bits)| written.get(word).is_some_and(|word| word & bits == bits))
    }

    #[inline]
    pub fn mark_written(&mut self, lane: usize, range: Range<u32>) {
        self.written.resize_with(self.written.len().max(lane + 1), Vec::new);
        let written = &mut self.written[lane];
        written.resize(written.len().max(range.end.div_ceil(64) as usize), 0);
        words(range).for_each(|(word, bits)| written[word] |= bits);
    }

    /// For a byte that has been written.
    pub fn get(&self, lane: usize, address: u32) -> Taint {
        self.undefined.get(&(lane, address)).copied().unwrap_or_default()
    }

    pub fn set(&mut self, lane: usize, address: u32, taint: Taint) {
        match taint.bits {
            0 => self.undefined.remove(&(lane, address)),
            _ => self.undefined.insert((lane, address), taint),
        };
    }
}

#[test]
fn a_range_is_written_only_if_each_of_its_bytes_is() {
    let (mut random, mut local, mut plain) = (fastrand::Rng::with_seed(3), LocalMemory::default(), [[false; 432]; 3]);
    for step in 0..2000 {
        let (lane, start) = (random.usize(..3), random.u32(..400));
        let range = start..start + random.u32(1..=32);
        let bytes = &mut plain[lane][range.start as usize..range.end as usize];
        assert_eq!(local.is_written(lane, range.clone()), bytes.iter().all(|byte| *byte));
        if step % 20 == 0 {
            local.mark_written(lane, range);
            bytes.fill(true);
        }
    }
}
