//! From lanes' addresses to lines and sectors.

use softwarp_exec::Bits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineSectors {
    pub line: u64,
    /// One bit for each.
    pub sectors: u8,
}

pub struct Coalescer {
    pub line_bits: u32,
    pub sector_bits: u32,
    /// Each line once, in the order of the lanes.
    pub lines: Vec<LineSectors>,
    highest: u64,
}

impl Coalescer {
    pub fn new(line_bytes: u32, sector_bytes: u32) -> Self {
        Self { line_bits: line_bytes.ilog2(), sector_bits: sector_bytes.ilog2(), lines: Vec::new(), highest: 0 }
    }

    pub fn clear(&mut self) {
        self.lines.clear();
        self.highest = 0;
    }

    /// Adds the accesses of `bytes` that some lanes make.
    #[inline(always)]
    pub fn add_lanes(&mut self, addresses: &[u64], lanes: u64, bytes: u32) {
        let mut last = (u64::MAX, 0);
        for lane in Bits(lanes) {
            let sectors =
                (addresses[lane] >> self.sector_bits, (addresses[lane] + u64::from(bytes - 1)) >> self.sector_bits);
            if sectors != last {
                self.add_range(addresses[lane], bytes);
                last = sectors;
            }
        }
    }

    #[inline(always)]
    pub fn add_range(&mut self, address: u64, bytes: u32) {
        let shift = self.line_bits - self.sector_bits;
        for sector in address >> self.sector_bits..((address + u64::from(bytes) - 1) >> self.sector_bits) + 1 {
            let (line, bit) = (sector >> shift, 1 << (sector & ((1 << shift) - 1)));
            let known =
                if line > self.highest { None } else { self.lines.iter_mut().rfind(|known| known.line == line) };
            match known {
                Some(known) => known.sectors |= bit,
                None => self.lines.push(LineSectors { line, sectors: bit }),
            }
            self.highest = self.highest.max(line);
        }
    }

    #[inline(always)]
    pub fn sectors(&self) -> u32 {
        self.lines.iter().map(|line| line.sectors.count_ones()).sum()
    }

    /// The cycles that the lookups take. Lines go to banks by the low bits of their numbers, or if `hashed` by all.
    #[inline(always)]
    pub fn tag_wavefronts(&self, banks: u32, hashed: bool) -> u32 {
        if self.lines.len() == 1 || banks == 1 {
            return self.lines.len() as u32;
        }
        let mut counts = [0; 16];
        for wanted in &self.lines {
            let (mut folded, mut width) = (wanted.line, banks.ilog2());
            while hashed && width < u64::BITS {
                folded ^= folded >> width;
                width *= 2;
            }
            counts[(folded & u64::from(banks - 1)) as usize % counts.len()] += 1;
        }
        counts.into_iter().max().unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn sectors_and_lines_are_those_of_the_bytes() {
        let (mut random, mut coalescer) = (fastrand::Rng::with_seed(2), Coalescer::new(128, 32));
        for _ in 0..500 {
            let (bytes, lanes, range) = (1 << random.u32(0..6), random.u64(1..1 << 32), 1 << random.u32(1..12));
            let addresses: Vec<_> = (0..32).map(|_| random.u64(0..range) * u64::from(bytes)).collect();
            coalescer.clear();
            coalescer.add_lanes(&addresses, lanes, bytes);
            let count = |size| Bits(lanes).map(|lane| addresses[lane] / size).collect::<BTreeSet<_>>().len();
            assert_eq!((coalescer.lines.len(), coalescer.sectors() as usize), (count(128), count(32)));
        }
    }
}
