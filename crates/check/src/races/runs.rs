//! Plain accesses that have been compared, and are kept as runs in place of an epoch for each cell.
//!
//! Most accesses are by consecutive threads to evenly spaced addresses, and meet no other until their kernel has ended. A
//! page lists those, at a cost that does not grow with the lanes. They go into its cells only if one may be in a race, or
//! if an access of their class comes that is no run.

use std::ops::Range;

use smallvec::SmallVec;

use super::{Class, Conflicts, Hit, Trace, Visit, Witness};
use crate::clock::Tick;
use crate::history::{History, Stamp};
use crate::order::Snapshot;
use crate::shadow::{Commons, PAGE, Page, Plane};

/// These take about as much memory as the two planes of words that they stand for.
const MOST_LISTED: usize = 512;
/// A run of fewer lanes is quicker in cells.
const LEAST_LANES: usize = 8;
/// This many are listed even if they are short, so that the edges of a tile do not force all the rest into cells.
const FEW_RUNS: usize = 4;

/// The accesses of consecutive threads to evenly spaced offsets.
#[derive(Clone, Copy)]
pub struct Run {
    first: Hit,
    stride: u16,
    count: u16,
}

pub type Runs = SmallVec<[Run; 8]>;

impl Run {
    /// The longest that some hits start with.
    #[inline(always)]
    fn leading(hits: &[Hit]) -> Self {
        const NEXT_THREAD: u32 = 1 << 16;
        const STRIP: usize = 16;
        let (first, step) = (hits[0], hits.get(1).map_or(0, |second| second.0.wrapping_sub(hits[0].0)));
        if u64::from(step.wrapping_sub(NEXT_THREAD)) >= PAGE {
            return Self { first, stride: 0, count: 1 };
        }
        let misfit = |pair: (&Hit, &Hit)| pair.1.0.wrapping_sub(pair.0.0) ^ step;
        // Most often all of them fit.
        if hits[hits.len() - 1].0.wrapping_sub(first.0) == step.wrapping_mul(hits.len() as u32 - 1)
            && hits.iter().zip(&hits[1..]).fold(0, |any, pair| any | misfit(pair)) == 0
        {
            return Self { first, stride: step as u16, count: hits.len() as u16 };
        }
        let mut last = 1;
        while let Some(strip) = hits[last..].first_chunk::<{ STRIP + 1 }>()
            && (0..STRIP).fold(0, |any, at| any | misfit((&strip[at], &strip[at + 1]))) == 0
        {
            last += STRIP;
        }
        last += hits[last..].iter().zip(&hits[last + 1..]).take_while(|pair| misfit(*pair) == 0).count();
        Self { first, stride: step as u16, count: last as u16 + 1 }
    }

    #[inline(always)]
    pub fn all(mut hits: &[Hit]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let run = Self::leading(Some(hits).filter(|hits| !hits.is_empty())?);
            hits = &hits[run.count.into()..];
            Some(run)
        })
    }

    /// `None` if the hits make too many.
    #[inline(always)]
    pub fn split(hits: &[Hit]) -> Option<Runs> {
        let (mut runs, mut left) = (Runs::new(), hits);
        while !left.is_empty() && runs.len() < (hits.len() / LEAST_LANES).max(FEW_RUNS) {
            let run = Self::leading(left);
            left = &left[run.count.into()..];
            runs.push(run);
        }
        left.is_empty().then_some(runs)
    }

    pub fn hits(self) -> impl Iterator<Item = Hit> {
        let Self { first, stride, count } = self;
        (0..count).map(move |at| Hit::new(first.offset() + at * stride, first.thread() + at))
    }

    /// From its lowest byte to its highest.
    #[inline(always)]
    pub fn extent(self, bytes: u16) -> Range<u16> {
        self.first.offset()..self.first.offset() + (self.count - 1) * self.stride + bytes
    }

    /// The ranges that it accesses.
    #[inline(always)]
    pub fn ranges(self, bytes: u16) -> impl Iterator<Item = Range<u16>> {
        let (count, length) =
            if self.stride <= bytes { (1, self.extent(bytes).len() as u16) } else { (self.count, bytes) };
        (0..count).map(move |at| self.first.offset() + at * self.stride).map(move |start| start..start + length)
    }

    /// Whether the two can only have a byte in common where they have the thread in common.
    fn is_aligned_with(self, bytes: u16, (other, other_bytes): (Self, u16)) -> bool {
        let of_thread_zero =
            |run: Self| i32::from(run.first.offset()) - i32::from(run.first.thread()) * i32::from(run.stride);
        let (distance, stride) = (of_thread_zero(other) - of_thread_zero(self), i32::from(self.stride));
        self.stride == other.stride
            && i32::from(bytes) - stride <= distance
            && distance <= stride - i32::from(other_bytes)
    }
}

fn overlap(a: &Range<u16>, b: &Range<u16>) -> bool {
    a.start < b.end && b.start < a.end
}

/// From the lowest byte of some hits to the highest.
pub fn extent_of(hits: &[Hit], bytes: u16) -> Range<u16> {
    // Every host can compare signed halves in vectors.
    let offsets = hits.iter().map(|hit| hit.offset() as i16);
    let (least, most) = offsets.fold((i16::MAX, 0), |(least, most), offset| (least.min(offset), most.max(offset)));
    least as u16..most as u16 + bytes
}

#[derive(Clone, Copy)]
struct Listed {
    stamp: Stamp,
    run: Run,
    bytes: u16,
    /// How many ticks before it the floor of its witness was.
    floor_age: u32,
    snapshot: Snapshot,
}

impl Listed {
    #[inline(always)]
    fn extent(&self) -> Range<u16> {
        self.run.extent(self.bytes)
    }

    fn floor(&self) -> Tick {
        if self.floor_age == u32::MAX { 0 } else { self.stamp.tick() - Tick::from(self.floor_age) }
    }

    /// The epochs that it has for some bytes.
    fn stamps_in(&self, range: Range<u16>) -> impl Iterator<Item = Stamp> {
        let Run { first, stride, count } = self.run;
        let lanes_below = |end: u16| end.saturating_sub(first.offset()).div_ceil(stride).min(count);
        let lanes = match stride {
            _ if !overlap(&self.extent(), &range) => 0..0,
            0 => 0..count,
            _ => lanes_below((range.start + 1).saturating_sub(self.bytes))..lanes_below(range.end),
        };
        lanes.map(move |lane| self.stamp.by(first.thread() + lane))
    }
}

/// Those of one class in a page, the oldest first. They all came after the epochs in that class's cells.
#[derive(Clone, Default)]
pub struct RunList {
    listed: Vec<Listed>,
    newest: Tick,
}

impl RunList {
    #[inline(always)]
    pub(super) fn has_any_after(&self, floor: Tick) -> bool {
        self.newest > floor
    }

    /// Those after the floor that may have a byte in the extent.
    #[inline(always)]
    fn recent_in(&self, extent: Range<u16>, floor: Tick) -> impl Iterator<Item = &Listed> {
        let listed = if self.newest > floor { &self.listed[..] } else { &[] };
        let recent = listed.iter().rev().take_while(move |listed| listed.stamp.tick() > floor);
        recent.filter(move |listed| overlap(&listed.extent(), &extent))
    }

    /// Whether `knows` holds for each hit and each epoch that is here for its bytes.
    pub(super) fn all_known<W: Witness>(
        &self,
        (hits, bytes): (&[Hit], u16),
        witness: &mut W,
        knows: impl Fn(&mut W, u16, Stamp) -> bool,
    ) -> bool {
        self.newest <= witness.floor()
            || self.recent_in(extent_of(hits, bytes), witness.floor()).all(|listed| {
                let stamps = |hit: &Hit| listed.stamps_in(hit.offset()..hit.offset() + bytes);
                witness.knows_step(listed.stamp, false)
                    || hits.iter().all(|hit| stamps(hit).all(|stamp| knows(witness, hit.thread(), stamp)))
            })
    }

    /// Drops those that later ones have taken the place of, and says whether that has made room for more.
    #[cold]
    fn make_room(&mut self, forgotten: Tick) -> bool {
        let (mut is_covered, mut later) = ([false; PAGE as usize], self.listed.iter().rev().peekable());
        let mut kept = Vec::with_capacity(MOST_LISTED);
        for listed in self.listed.iter().rev().take_while(|listed| listed.stamp.tick() > forgotten) {
            let tick = listed.stamp.tick();
            while let Some(later) = later.next_if(|later| tick <= later.floor() && tick < later.stamp.tick()) {
                let cover = |range: Range<u16>| is_covered[range.start.into()..range.end.into()].fill(true);
                later.run.ranges(later.bytes).for_each(cover);
            }
            let is_whole = |range: Range<u16>| {
                is_covered[range.start.into()..range.end.into()].iter().fold(true, |all, it| all & it)
            };
            if !listed.run.ranges(listed.bytes).all(is_whole) {
                kept.push(*listed);
            }
        }
        kept.reverse();
        self.listed = kept;
        self.listed.len() <= MOST_LISTED * 3 / 4
    }
}

impl Page {
    /// Whether a few tests show that the runs are ordered after every access that they could race with.
    #[inline(always)]
    pub fn is_quiet_for(&self, class: Class, (runs, bytes): (&[Run], u16), witness: &mut impl Witness) -> bool {
        let floor = witness.floor();
        class.compared().iter().all(|&rival| {
            let mut is_known = |plane: &Plane| {
                plane.newest <= floor || matches!(plane.cells[..], [only] if witness.knows_step(only, false))
            };
            let has_displaced = self.displaced.as_ref().is_some_and(|lists| lists[rival as usize].newest > floor);
            let list = self.runs.get(rival as usize).filter(|list| list.newest > floor);
            (self.newest <= floor || self.planes[rival as usize].iter().all(&mut is_known) && !has_displaced)
                && list.is_none_or(|list| {
                    runs.iter().all(|run| {
                        list.recent_in(run.extent(bytes), floor).all(|listed| {
                            witness.knows_step(listed.stamp, run.is_aligned_with(bytes, (listed.run, listed.bytes)))
                        })
                    })
                })
        })
    }

    /// Lists the runs of a plain access, if they are surely in no race. Says whether it did.
    #[inline(always)]
    pub fn list_runs(&mut self, visit: Visit, (runs, bytes): (&[Run], u16), witness: &mut impl Witness) -> bool {
        let (class, tick, floor) = (visit.class as usize, visit.stamp.tick(), witness.floor());
        let is_short = || bytes < 64 && runs.iter().all(|run| usize::from(run.count) < LEAST_LANES);
        let are_apart = || {
            runs.iter().all(|run| run.count == 1 || run.stride >= bytes)
                && runs.is_sorted_by(|a, b| a.extent(bytes).end <= b.first.offset())
        };
        if self.runs[class].newest == 0 && self.planes[class][0].cells.len() > 1 && is_short()
            || visit.class == Class::Write && !are_apart()
            || !self.is_quiet_for(visit.class, (runs, bytes), witness)
        {
            return false;
        }
        let (list, forgotten) = (&mut self.runs[class], witness.history().forgotten);
        if list.newest <= forgotten {
            list.listed.clear();
        }
        if list.listed.len() + runs.len() > MOST_LISTED && !list.make_room(forgotten) {
            return false;
        }
        let (floor_age, snapshot) = (tick.saturating_sub(floor).try_into().unwrap_or(u32::MAX), witness.snapshot());
        list.listed.extend(runs.iter().map(|&run| Listed { stamp: visit.stamp, run, bytes, floor_age, snapshot }));
        list.newest = tick;
        true
    }

    /// Moves into cells the runs that an access has to be compared with one by one.
    #[inline(always)]
    pub(super) fn spell_out_rivals(
        &mut self,
        visit: Visit,
        hits: (&[Hit], u16),
        witness: &mut impl Witness,
        commons: &mut Commons,
    ) {
        for &rival in visit.class.compared().iter().filter(|rival| !rival.is_strong()) {
            // One that leaves no trace changes the page only if it is in a race.
            let knows =
                |witness: &mut _, thread, stamp| visit.trace == Trace::None && Witness::knows(witness, thread, stamp);
            if !self.runs[rival as usize].all_known(hits, witness, knows) {
                self.spell_out(rival, witness.history(), commons);
            }
        }
    }

    /// Moves all the runs of a class into cells.
    #[inline(always)]
    pub(super) fn spell_out(&mut self, class: Class, history: &History, commons: &mut Commons) {
        if self.runs.get(class as usize).is_some_and(|list| list.newest != 0) {
            self.record_runs(class, history, commons);
        }
    }

    #[inline(never)]
    fn record_runs(&mut self, class: Class, history: &History, commons: &mut Commons) {
        let (mut hits, mut turn) = (Vec::new(), None);
        for listed in std::mem::take(&mut self.runs[class as usize]).listed {
            let Listed { stamp, run, bytes, snapshot, .. } = listed;
            if stamp.tick() <= history.forgotten {
                continue;
            }
            turn = turn
                .filter(|(_, ticks): &(_, Range<Tick>)| ticks.contains(&stamp.tick()))
                .or_else(|| history.turn_at(stamp.tick()));
            let Some((actor, ticks)) = &turn else { continue };
            let witness = &mut snapshot.witness((history, actor), stamp.tick(), (listed.floor(), ticks.start));
            hits.clear();
            hits.extend(run.hits());
            let visit = Visit { stamp, class, is_contestable: false, trace: Trace::Recorded };
            self.record(visit, (&hits, bytes), witness, commons, &mut Conflicts::none(&mut Vec::new()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn any_run(random: &mut fastrand::Rng) -> (Run, u16) {
        let first = Hit::new(random.u16(..40), random.u16(..4));
        (Run { first, stride: random.u16(..4) * 4, count: random.u16(1..40) }, 1 << random.u16(..4))
    }

    #[test]
    fn runs_give_back_the_hits_that_they_were_split_from() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..500 {
            let hits = Vec::from_iter((0..3).flat_map(|_| any_run(&mut random).0.hits()));
            assert!(Run::all(&hits).count() <= 3);
            assert_eq!(Vec::from_iter(Run::all(&hits).flat_map(Run::hits)), hits);
        }
    }

    #[test]
    fn a_run_gives_way_only_to_later_ones_that_cover_it_and_are_ordered_after_it() {
        // Each has its tick, its floor, and its first and last word.
        let kept = |runs: &[(Tick, Tick, u16, u16)]| {
            let listed = runs.iter().map(|&(tick, floor, first, last)| Listed {
                stamp: Stamp::new(tick, crate::sites::SiteId(0), false),
                run: Run { first: Hit::new(4 * first, 0), stride: 4, count: last - first + 1 },
                bytes: 4,
                floor_age: (tick - floor) as u32,
                snapshot: Snapshot::ALONE,
            });
            let mut list = RunList { listed: listed.collect(), newest: 0 };
            list.make_room(0);
            Vec::from_iter(list.listed.iter().map(|listed| listed.stamp.tick()))
        };
        assert_eq!(kept(&[(1, 0, 0, 15), (3, 2, 0, 7), (4, 2, 8, 15), (6, 5, 0, 7)]), [4, 6]);
        assert_eq!(kept(&[(1, 0, 0, 15), (3, 2, 0, 7), (4, 2, 9, 15)]), [1, 3, 4]);
        assert_eq!(kept(&[(1, 0, 0, 15), (3, 0, 0, 15), (4, 4, 16, 31)]), [1, 3, 4]);
    }

    #[test]
    fn the_tests_of_overlap_agree_with_a_comparison_of_all_lanes() {
        let (mut random, mut aligned) = (fastrand::Rng::with_seed(4), 0);
        for _ in 0..5000 {
            let [(run, bytes), (later, later_bytes)] = [any_run(&mut random), any_run(&mut random)];
            let listed = Listed { stamp: Stamp::default(), run, bytes, floor_age: 0, snapshot: Snapshot::ALONE };
            let is_aligned = later.is_aligned_with(later_bytes, (run, bytes));
            aligned += usize::from(is_aligned);
            for hit in later.hits() {
                let range = hit.offset()..hit.offset() + later_bytes;
                let met = run.hits().filter(|other| overlap(&(other.offset()..other.offset() + bytes), &range));
                let threads = Vec::from_iter(met.map(|other| usize::from(other.thread())));
                assert_eq!(Vec::from_iter(listed.stamps_in(range).map(Stamp::thread)), threads);
                assert!(!is_aligned || threads.iter().all(|thread| *thread == usize::from(hit.thread())));
            }
        }
        assert!(aligned > 50);
    }
}
