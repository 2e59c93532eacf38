//! Data race detection, after FastTrack (Flanagan and Freund, 2009).
//!
//! Shadow memory keeps the epochs ([`Stamp`]s) of earlier accesses, and a new access compares them with its own vector
//! clock. Where FastTrack grows a whole vector clock for concurrent reads, a cell keeps two epochs of each [`Class`]: the
//! latest, and the one that is farthest from it. If threads synchronise only as whole warps, blocks and launches,
//! whatever is ordered after those two is ordered after the rest (as in Mellor-Crummey, 1991). If they do not, the rest go
//! to a list. Regular accesses skip the cells for as long as they can: see `runs`.

mod commands;
mod deferred;
mod explain;
mod runs;
mod verdict;

use std::ops::Range;

use softwarp_ir::Action;

pub use deferred::DeferredAccesses;
pub use runs::{Run, RunList, extent_of};
pub use verdict::Verdict;

use crate::clock::Tick;
use crate::history::{History, Stamp};
use crate::order::Snapshot;
use crate::shadow::{Commons, PAGE, PAGE_SHIFT, Page, Plane, RegionId};
use crate::sites::AccessMode;

/// Strong accesses are the atomic and the volatile ones.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Read,
    Write,
    StrongRead,
    StrongWrite,
}

impl Class {
    pub fn of(mode: AccessMode) -> Self {
        match (mode.action, mode.scope) {
            (Action::Read, None) => Self::Read,
            (Action::Read, _) => Self::StrongRead,
            (_, None) => Self::Write,
            _ => Self::StrongWrite,
        }
    }

    /// The classes that it can race with.
    #[inline(always)]
    fn compared(self) -> &'static [Self] {
        match self {
            Self::Read | Self::StrongRead => &[Self::Write, Self::StrongWrite],
            Self::Write => &[Self::Read, Self::StrongRead, Self::StrongWrite, Self::Write],
            Self::StrongWrite => &[Self::Read, Self::Write, Self::StrongRead, Self::StrongWrite],
        }
    }

    pub fn is_strong(self) -> bool {
        matches!(self, Self::StrongRead | Self::StrongWrite)
    }
}

/// One thread's access within a page. As one word, hits fit the host's vectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hit(pub u32);

impl Hit {
    #[inline(always)]
    pub fn new(offset: u16, thread: u16) -> Self {
        Self(u32::from(offset) | u32::from(thread) << 16)
    }

    #[inline(always)]
    pub fn offset(self) -> u16 {
        self.0 as u16
    }

    #[inline(always)]
    pub fn thread(self) -> u16 {
        (self.0 >> 16) as u16
    }
}

/// What two accesses are in different ones of.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Distance {
    Lanes,
    Warps,
    Blocks,
    Commands,
}

/// What the threads that make an access know.
pub trait Witness {
    /// They all know whatever was done up to here.
    fn floor(&self) -> Tick;
    fn history(&self) -> &History;
    fn knows(&mut self, thread: u16, stamp: Stamp) -> bool;

    fn snapshot(&self) -> Snapshot {
        Snapshot::ALONE
    }

    /// Whether each thread knows the accesses that all threads made with this stamp, or only its own. It may wrongly say no.
    fn knows_step(&mut self, _stamp: Stamp, _as_same_thread: bool) -> bool {
        false
    }

    /// Quick, and may wrongly say no.
    fn surely_knows(&mut self, thread: u16, stamp: Stamp) -> bool {
        self.knows(thread, stamp)
    }

    fn distance(&self, _thread: u16, _stamp: Stamp) -> Distance {
        Distance::Commands
    }

    /// The ticks of accesses that are surely by other blocks of their command, and surely unknown. It may be too short.
    fn strangers(&self) -> Range<Tick> {
        0..0
    }

    /// Up to this distance within their command, a thread can be ordered after some others and not after the rest.
    fn partial_order(&self) -> Option<Distance> {
        None
    }
}

/// Accesses of one size and mode.
#[derive(Clone, Copy)]
pub struct Visit {
    pub stamp: Stamp,
    pub class: Class,
    /// It is strong, and may race with another that is.
    pub is_contestable: bool,
    pub trace: Trace,
}

impl Visit {
    /// Present if its hits may be listed as runs.
    #[inline(always)]
    pub fn runs_of(self, hits: &[Hit]) -> Option<runs::Runs> {
        if self.trace == Trace::Recorded && !self.class.is_strong() { Run::split(hits) } else { None }
    }

    /// Whether it can race with the accesses in a plane of that class.
    #[inline(always)]
    fn contests(self, rival: Class, plane: &Plane) -> bool {
        !(rival.is_strong() && self.class.is_strong()) || self.is_contestable || plane.is_contestable
    }
}

/// What becomes of an access once it has been compared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trace {
    Recorded,
    /// Its block records it later, if that is needed.
    Deferred,
    None,
}

#[derive(Clone, Copy)]
pub struct Conflict {
    pub region: RegionId,
    /// Of the first byte that both access, in the region.
    pub offset: u64,
    /// How many bytes of the later access come before that one, and how many follow that both access.
    pub skipped: u16,
    pub bytes: u16,
    pub earlier: Stamp,
    pub later: Stamp,
    pub verdict: Verdict,
}

/// Collects the conflicts of a visit to one page.
pub struct Conflicts<'a> {
    pub list: &'a mut Vec<Conflict>,
    pub region: RegionId,
    pub page: u32,
    /// The bytes of each access that lie in the page before.
    pub skipped: u16,
}

impl<'a> Conflicts<'a> {
    /// For an access that is known to have none.
    pub fn none(list: &'a mut Vec<Conflict>) -> Self {
        Self { list, region: RegionId::default(), page: 0, skipped: 0 }
    }

    /// `cell` has the offsets of the bytes whose epoch is `earlier`.
    #[cold]
    fn add(&mut self, (hit, bytes): (Hit, u16), cell: Range<usize>, earlier: Stamp, visit: Visit) {
        let (start, end) = ((cell.start as u16).max(hit.offset()), (cell.end as u16).min(hit.offset() + bytes));
        let (offset, later) = (u64::from(self.page) * PAGE + u64::from(start), visit.stamp.by(hit.thread()));
        match self.list.last_mut() {
            Some(last)
                if (last.later, last.earlier.site(), last.offset + u64::from(last.bytes))
                    == (later, earlier.site(), offset)
                    && start > hit.offset() =>
            {
                last.bytes += end - start
            }
            _ => {
                let (region, skipped, verdict) =
                    (self.region, self.skipped.wrapping_add(start - hit.offset()), Verdict::Race);
                self.list.push(Conflict { region, offset, skipped, bytes: end - start, earlier, later, verdict });
            }
        }
    }
}

impl Page {
    /// Finds each earlier access that a hit is not ordered after. Two strong ones may yet be no race.
    #[inline]
    pub fn visit(
        &mut self,
        visit: Visit,
        (hits, bytes): (&[Hit], u16),
        witness: &mut impl Witness,
        commons: &mut Commons,
        found: &mut Conflicts,
    ) {
        if !visit.runs_of(hits).is_some_and(|runs| self.list_runs(visit, (&runs, bytes), witness)) {
            self.visit_cells(visit, (hits, bytes), witness, commons, found);
        }
    }

    /// Asks for the cells that a visit will record a hit in, and does not wait.
    #[inline(always)]
    pub fn preload(&self, class: Class, hit: Hit) {
        for plane in &self.planes[class as usize] {
            let cell = plane.cells.as_ptr().wrapping_add(usize::from(hit.offset()) >> plane.shift);
            softwarp_exec::prefetch(cell.cast());
        }
    }

    /// As [`Self::visit`], for hits that cannot be listed as runs.
    #[inline]
    pub fn visit_cells(
        &mut self,
        visit: Visit,
        (hits, bytes): (&[Hit], u16),
        witness: &mut impl Witness,
        commons: &mut Commons,
        found: &mut Conflicts,
    ) {
        let floor = witness.floor();
        if self.runs.iter().any(|list| list.has_any_after(floor)) {
            self.spell_out_rivals(visit, (hits, bytes), witness, commons);
        }
        for &rival in if self.newest > floor { visit.class.compared() } else { &[] } {
            let planes = &mut self.planes[rival as usize];
            // A write meets the first plane of writes as it goes into it.
            let skipped = usize::from(rival == Class::Write && visit.class == rival && visit.trace == Trace::Recorded);
            for plane in &mut planes[skipped..] {
                if plane.newest > floor && visit.contests(rival, plane) {
                    plane.open(self.bytes, PAGE_SHIFT, &mut commons.grown);
                    compare(plane, visit, (hits, bytes), witness, found);
                }
            }
            if self.displaced.as_ref().is_some_and(|lists| lists[rival as usize].newest > floor)
                && planes.iter().any(|plane| visit.contests(rival, plane))
            {
                self.compare_displaced(rival, visit, (hits, bytes), witness, commons, found);
            }
        }
        if visit.trace == Trace::Recorded {
            self.spell_out(visit.class, witness.history(), commons);
            self.record(visit, (hits, bytes), witness, commons, found);
        }
    }

    /// Whether the hits are surely ordered after every access that they could race with. It changes no epoch.
    pub fn surely_precedes<W: Witness>(
        &mut self,
        visit: Visit,
        (hits, bytes): (&[Hit], u16),
        witness: &mut W,
        commons: &mut Commons,
    ) -> bool {
        let floor = witness.floor();
        visit.class.compared().iter().all(|&rival| {
            let is_listed = self.displaced.as_ref().is_some_and(|lists| lists[rival as usize].newest > floor);
            let mut planes = self.planes[rival as usize].iter_mut();
            self.runs.get(rival as usize).is_none_or(|list| list.all_known((hits, bytes), witness, W::surely_knows))
                && planes.all(|plane| {
                    !visit.contests(rival, plane)
                        || !is_listed
                            && (plane.newest <= floor || {
                                plane.open(self.bytes, PAGE_SHIFT, &mut commons.grown);
                                hits.iter().all(|hit| {
                                    let mut cells = plane.cells[plane.covering(hit.offset(), bytes)].iter();
                                    cells.all(|it| it.tick() <= floor || witness.surely_knows(hit.thread(), *it))
                                })
                            })
                })
        })
    }

    #[inline(never)]
    fn compare_displaced(
        &mut self,
        rival: Class,
        visit: Visit,
        (hits, bytes): (&[Hit], u16),
        witness: &mut impl Witness,
        commons: &mut Commons,
        found: &mut Conflicts,
    ) {
        let Some(lists) = &mut self.displaced else { return };
        let writes = visit.class == Class::Write || visit.class == Class::StrongWrite && !rival.is_strong();
        let how = (witness.floor(), writes && visit.trace == Trace::Recorded);
        for &hit in hits {
            lists[rival as usize].compare(&mut commons.displaced, (hit.offset(), bytes), how, |earlier, offset| {
                let is_racing = !witness.knows(hit.thread(), earlier);
                if is_racing {
                    found.add((hit, bytes), offset.into()..usize::from(hit.offset() + bytes), earlier, visit);
                }
                is_racing
            });
        }
    }

    /// The first plane keeps an access until one comes that is ordered after it, and the second has the last other.
    #[inline(always)]
    fn record(
        &mut self,
        visit: Visit,
        (hits, bytes): (&[Hit], u16),
        witness: &mut impl Witness,
        commons: &mut Commons,
        found: &mut Conflicts,
    ) {
        let (floor, partial_order, is_write) = (witness.floor(), witness.partial_order(), visit.class == Class::Write);
        let meets_own_lanes = visit.class == Class::StrongWrite && visit.is_contestable;
        let shift = hits.iter().fold(bytes, |sizes, hit| sizes | hit.offset()).trailing_zeros() as u8;
        let [first, second] = &mut self.planes[visit.class as usize];
        // The second is never finer, since it is only ever made as fine as the first.
        first.open(self.bytes, shift, &mut commons.grown);
        let (mut uses_second, cells_each, shift) = (false, usize::from(bytes) >> first.shift, first.shift);
        let mut left = hits;
        if cells_each == 1 {
            left = &left[take_vacant_cells(&mut first.cells, shift, visit.stamp, left, floor)..];
            if !is_write && partial_order < Some(Distance::Blocks) && second.has_cells_of(shift) {
                let cells = (&first.cells[..], &mut second.cells[..]);
                let taken = take_second_cells(cells, shift, visit.stamp, left, (floor, witness.strangers()));
                (left, uses_second) = (&left[taken..], taken > 0);
            }
        }
        for &hit in left {
            let (stamp, start) = (visit.stamp.by(hit.thread()), usize::from(hit.offset()) >> shift);
            for (cell, kept) in (start..).zip(&mut first.cells[start..start + cells_each]) {
                if kept.tick() <= floor
                    || witness.surely_knows(hit.thread(), *kept)
                    || is_write && witness.knows(hit.thread(), *kept)
                {
                    *kept = stamp;
                    continue;
                }
                // The lanes of one volatile store meet only here.
                if is_write || meets_own_lanes && kept.tick() == stamp.tick() {
                    found.add((hit, bytes), cell << shift..(cell + 1) << shift, *kept, visit);
                }
                if !std::mem::replace(&mut uses_second, true) {
                    second.open(self.bytes, shift, &mut commons.grown);
                }
                let third = std::mem::replace(&mut second.cells[cell], stamp);
                if third.tick() <= floor || is_write {
                    continue;
                }
                let [to_kept, to_third] =
                    [witness.distance(hit.thread(), *kept), witness.distance(hit.thread(), third)];
                let is_needed = to_kept.min(to_third) == Distance::Commands
                    || Some(to_kept.max(to_third).min(Distance::Blocks)) <= partial_order;
                if (is_needed || to_third > to_kept) && !witness.surely_knows(hit.thread(), third) {
                    if is_needed {
                        let lists = &mut self.displaced.get_or_insert_default()[visit.class as usize];
                        lists.add(&mut commons.displaced, self.bytes, (cell, shift), third);
                    } else {
                        *kept = third;
                    }
                }
            }
        }
        let is_contestable = visit.is_contestable || second.is_contestable;
        self.newest = self.newest.max(visit.stamp.tick());
        for plane in [first].into_iter().chain(uses_second.then_some(second)) {
            plane.newest = visit.stamp.tick();
            plane.is_contestable |= is_contestable;
        }
    }
}

/// Records hits of one cell each until one meets an access after the floor, and says how many. That is usually all, and
/// this loop is several times as fast as the general one.
#[inline(always)]
fn take_vacant_cells(cells: &mut [Stamp], shift: u8, stamp: Stamp, hits: &[Hit], floor: Tick) -> usize {
    let takes = |hit: &&Hit| {
        let cell = &mut cells[usize::from(hit.offset()) >> shift];
        let is_vacant = cell.tick() <= floor;
        if is_vacant {
            *cell = stamp.by(hit.thread());
        }
        is_vacant
    };
    hits.iter().take_while(takes).count()
}

/// The same for cells whose first epoch is another block's. None of the same command can be farther, so that one stays,
/// and the second gives way.
#[inline(always)]
fn take_second_cells(
    (first, second): (&[Stamp], &mut [Stamp]),
    shift: u8,
    stamp: Stamp,
    hits: &[Hit],
    (floor, strangers): (Tick, Range<Tick>),
) -> usize {
    let takes = |hit: &&Hit| {
        let cell = usize::from(hit.offset()) >> shift;
        let (kept, third) = (first[cell].tick(), second[cell].tick());
        let gives_way = (kept > floor) & strangers.contains(&kept) & ((third <= floor) | (third >= strangers.start));
        if gives_way {
            second[cell] = stamp.by(hit.thread());
        }
        gives_way
    };
    hits.iter().take_while(takes).count()
}

#[inline]
fn compare(
    plane: &Plane,
    visit: Visit,
    (hits, bytes): (&[Hit], u16),
    witness: &mut impl Witness,
    found: &mut Conflicts,
) {
    let floor = witness.floor();
    for &hit in hits {
        let cells = plane.covering(hit.offset(), bytes);
        let mut known = Stamp::default();
        for (cell, &earlier) in (*cells.start()..).zip(&plane.cells[cells]) {
            if earlier.tick() <= floor || earlier == known || witness.knows(hit.thread(), earlier) {
                known = earlier;
            } else {
                found.add((hit, bytes), cell << plane.shift..(cell + 1) << plane.shift, earlier, visit);
            }
        }
    }
}
