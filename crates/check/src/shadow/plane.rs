//! One epoch for each cell of a page. Cells are as large as the accesses so far allow (dynamic granularity), and idle
//! planes are compressed into arithmetic progressions.

use std::iter::repeat_n;
use std::ops::RangeInclusive;

use crate::clock::Tick;
use crate::history::Stamp;

/// Cells whose stamps are evenly spaced, as those of neighbouring threads are.
#[derive(Clone, Copy)]
struct Progression {
    first: u64,
    step: i32,
    count: u32,
}

#[derive(Clone, Default)]
pub struct Plane {
    pub cells: Vec<Stamp>,
    /// In place of the cells, while it is not in use.
    frozen: Box<[Progression]>,
    /// No stamp is later. 0 while it has none.
    pub newest: Tick,
    /// The base-2 logarithm of a cell's bytes.
    pub shift: u8,
    /// It has had a strong access that another can still race with: a volatile one, or one of a narrow scope.
    pub is_contestable: bool,
}

impl Plane {
    pub fn uniform(stamp: Stamp) -> Self {
        let cells = Vec::from_iter((stamp != Stamp::default()).then_some(stamp));
        Self { cells, newest: stamp.tick(), shift: super::PAGE_SHIFT, ..Self::default() }
    }

    #[inline(always)]
    pub fn covering(&self, offset: u16, bytes: u16) -> RangeInclusive<usize> {
        usize::from(offset) >> self.shift..=usize::from(offset + bytes - 1) >> self.shift
    }

    #[inline(always)]
    pub fn has_cells_of(&self, shift: u8) -> bool {
        !self.cells.is_empty() && self.shift == shift
    }

    pub fn at(&self, offset: u16) -> Stamp {
        let mut cell = usize::from(offset) >> self.shift;
        for &Progression { first, step, count } in &self.frozen {
            match cell.checked_sub(count as usize) {
                Some(rest) => cell = rest,
                None => return Stamp(first.wrapping_add_signed(i64::from(step) * cell as i64)),
            }
        }
        self.cells.get(cell).copied().unwrap_or_default()
    }

    /// Makes its cells usable and no larger than `1 << shift`, and adds what that takes to `grown`.
    #[inline(always)]
    pub fn open(&mut self, page_bytes: u16, shift: u8, grown: &mut usize) {
        if self.cells.is_empty() || shift < self.shift {
            self.rebuild(page_bytes, shift, grown);
        }
    }

    #[cold]
    fn rebuild(&mut self, page_bytes: u16, shift: u8, grown: &mut usize) {
        let before = self.cells.len();
        for Progression { first, step, count } in std::mem::take(&mut self.frozen) {
            self.cells
                .extend((0..count).map(|index| Stamp(first.wrapping_add_signed(i64::from(step) * i64::from(index)))));
        }
        let count = usize::from(page_bytes).div_ceil(1 << shift);
        if self.cells.is_empty() {
            (self.cells, self.shift) = (vec![Stamp::default(); count], shift);
        } else if shift < self.shift {
            let mut finer = Vec::with_capacity(count);
            for stamp in &self.cells {
                finer.extend(repeat_n(*stamp, (count - finer.len()).min(1 << (self.shift - shift))));
            }
            (self.cells, self.shift) = (finer, shift);
        }
        self.cells.shrink_to_fit();
        *grown += (self.cells.len() - before) * size_of::<Stamp>();
    }

    /// Does nothing unless that saves memory.
    pub fn freeze(&mut self) {
        let mut frozen: Vec<Progression> = Vec::new();
        for Stamp(stamp) in &self.cells {
            let extends = |last: &mut Progression| {
                let distance = stamp.wrapping_sub(last.first) as i64;
                let step = if last.count == 1 { distance as i32 } else { last.step };
                let fits = i64::from(step) * i64::from(last.count) == distance;
                if fits {
                    (last.step, last.count) = (step, last.count + 1);
                }
                fits
            };
            if !frozen.last_mut().is_some_and(extends) {
                frozen.push(Progression { first: *stamp, step: 0, count: 1 });
            }
        }
        if size_of_val(&frozen[..]) < size_of_val(&self.cells[..]) {
            (self.frozen, self.cells) = (frozen.into(), Vec::new());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_byte_keeps_its_stamp_through_freezing_and_refining() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..200 {
            let page_bytes = random.u16(64..=4096);
            let (mut plane, mut plain) = (Plane::default(), vec![Stamp::default(); page_bytes.into()]);
            for shift in (0..6).rev() {
                plane.open(page_bytes, shift, &mut 0);
                let (first, step) = (random.u64(..), random.u64(..3) << random.u32(..40));
                for cell in (random.usize(..plane.cells.len())..plane.cells.len()).take(100) {
                    plane.cells[cell] = Stamp(first.wrapping_add(step * cell as u64));
                    plain.iter_mut().skip(cell << shift).take(1 << shift).for_each(|byte| *byte = plane.cells[cell]);
                }
                plane.freeze();
            }
            assert_eq!(Vec::from_iter((0..page_bytes).map(|offset| plane.at(offset))), plain);
            plane.open(page_bytes, 12, &mut 0);
            assert_eq!(plane.cells, plain);
        }
    }
}
