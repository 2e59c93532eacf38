//! The tags of a set-associative cache of sectored lines, which replaces the least recently used.

use crate::hash::scatter;

#[derive(Clone, Copy, Default)]
pub struct CacheLine {
    /// The line's number, of up to 48 bits, above two bytes, `marked` and `valid`. With no valid sector it is free.
    key: u64,
    /// When its data arrives: a time, or in L1 the number of the request.
    pub stamp: u64,
}

impl CacheLine {
    #[inline(always)]
    pub fn number(&self) -> u64 {
        self.key >> 16
    }

    /// One bit for each sector.
    #[inline(always)]
    pub fn valid(&self) -> u8 {
        self.key as u8
    }

    /// The dirty sectors in L2, and those on their way in L1.
    #[inline(always)]
    pub fn marked(&self) -> u8 {
        (self.key >> 8) as u8
    }

    #[inline(always)]
    pub fn add(&mut self, valid: u8, marked: u8) {
        self.key |= u64::from(marked) << 8 | u64::from(valid);
    }

    #[inline(always)]
    pub fn unmark(&mut self) {
        self.key &= !0xff00;
    }
}

#[derive(Default)]
pub struct Cache {
    /// Each set has its most recently used line first. It is allocated at the first access.
    lines: Vec<CacheLine>,
    sets: u64,
    /// How many consecutive lines go to consecutive sets.
    round: u64,
    ways: usize,
    /// The line that a cache too small for one set gives, and never hits in.
    dummy: CacheLine,
}

impl Cache {
    pub fn new(bytes: u32, line_bytes: u32, ways: u32) -> Self {
        let mut cache = Self { ways: ways as usize, ..Self::default() };
        cache.resize(bytes, line_bytes);
        cache
    }

    /// Also empties it.
    pub fn resize(&mut self, bytes: u32, line_bytes: u32) {
        self.sets = u64::from(bytes / line_bytes) / self.ways as u64;
        self.round = self.sets;
        self.clear();
    }

    pub fn clear(&mut self) {
        self.lines.clear();
    }

    /// Uses the sets unevenly, so that conflict misses begin before it is full, as with scattered physical pages.
    pub fn uneven(self) -> Self {
        Self { round: self.sets - self.sets / 8, ..self }
    }

    /// The lines of a round have a set each, and strides do not crowd a few sets.
    #[inline(always)]
    pub fn set_of(&self, number: u64) -> usize {
        let Some(round) = number.checked_div(self.round) else { return number as usize };
        let set = (number - round * self.round) as usize + scatter(round, self.sets as usize);
        set.min(set.wrapping_sub(self.sets as usize))
    }

    /// Makes the line the most recently used of its set. If it was absent it has no valid sector, and
    /// the line that it replaced comes with it.
    #[inline(always)]
    pub fn touch(&mut self, set: usize, number: u64) -> (&mut CacheLine, Option<CacheLine>) {
        let fresh = CacheLine { key: number << 16, stamp: 0 };
        if self.sets == 0 {
            let replaced = std::mem::replace(&mut self.dummy, fresh);
            return (&mut self.dummy, Some(replaced));
        }
        if self.lines.is_empty() {
            self.lines.resize(self.sets as usize * self.ways, CacheLine::default());
        }
        let lines = &mut self.lines[set * self.ways..][..self.ways];
        let mut carried = fresh;
        for way in 0..lines.len() {
            std::mem::swap(&mut carried, &mut lines[way]);
            if carried.valid() == 0 {
                return (&mut lines[0], None);
            } else if carried.number() == number {
                lines[0] = carried;
                return (&mut lines[0], None);
            }
        }
        (&mut lines[0], Some(carried))
    }

    /// If more than `most` of a set's lines are marked, unmarks the least recently used of them, and gives it as it was.
    #[inline(always)]
    pub fn unmark_beyond(&mut self, set: usize, most: usize) -> Option<CacheLine> {
        let lines = self.lines.get_mut(set.wrapping_mul(self.ways)..)?.get_mut(..self.ways)?;
        let line = lines.iter_mut().filter(|line| line.marked() != 0).nth(most)?;
        let old = *line;
        line.unmark();
        Some(old)
    }

    /// Starts to bring a line's set into the host's cache.
    #[inline(always)]
    pub fn preload(&self, number: u64) {
        softwarp_exec::preload(self.set(number));
    }

    pub fn holds(&self, number: u64) -> bool {
        self.set(number).iter().any(|line| line.valid() != 0 && line.number() == number)
    }

    #[inline(always)]
    fn set(&self, number: u64) -> &[CacheLine] {
        let rest = self.lines.get(self.set_of(number).wrapping_mul(self.ways)..);
        rest.and_then(|rest| rest.get(..self.ways)).unwrap_or_default()
    }

    #[inline(always)]
    pub fn line(&mut self, number: u64) -> &mut CacheLine {
        self.touch(self.set_of(number), number).0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hits(cache: &mut Cache, lines: impl Iterator<Item = u64>) -> usize {
        let hit = |number| {
            let line = cache.line(number);
            let hit = line.valid() != 0;
            line.add(1, 0);
            hit
        };
        lines.map(hit).filter(|hit| *hit).count()
    }

    #[test]
    fn holds_what_fits_and_nothing_of_a_loop_over_twice_as_much() {
        let mut cache = Cache::new(29 * 4 * 128, 128, 4);
        assert_eq!([0, 1].map(|_| hits(&mut cache, 29..5 * 29)), [0, 4 * 29]);
        cache.clear();
        assert_eq!([0, 1].map(|_| hits(&mut cache, 0..8 * 29)), [0, 0]);
    }

    #[test]
    fn one_set_agrees_with_a_list_in_order_of_use() {
        let (mut cache, mut list, mut random) = (Cache::new(8, 1, 8), Vec::new(), fastrand::Rng::with_seed(1));
        for _ in 0..2000 {
            let number = random.u64(0..14);
            let found = list.iter().position(|other| *other == number).map(|at| list.remove(at));
            list.insert(0, number);
            list.truncate(8);
            assert_eq!(hits(&mut cache, [number].into_iter()) == 1, found.is_some());
        }
    }

    #[test]
    fn a_cache_without_a_set_never_hits() {
        assert_eq!(hits(&mut Cache::new(100, 128, 4), [7, 7, 7].into_iter()), 0);
    }
}
