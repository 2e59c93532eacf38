//! Which pages of pinned and managed memory are closed to the host, so that its accesses to them fault and are seen.
//!
//! The host is held while its commands run, so it is known what they have touched. A page is closed from the end of such
//! a command until the host has waited for it, and a page of managed memory is read-only until it has been written. A
//! program that synchronises before it reads meets no other fault.
//!
//! Work that waits for the host is *unattended*: the host goes on beside it. All pages are closed then but those that
//! it has touched, and the host's accesses are recorded for the work that is still to come.

use std::collections::BTreeMap;
use std::ops::Range;

use rangemap::{RangeMap, RangeSet};
use rustc_hash::{FxHashMap, FxHashSet};
use softwarp_ir::Action;
use softwarp_memory::{Allocation, Storage, intersect, page_bytes, pages_around, round_in};

use crate::clock::{Clock, Component, Tick};
use crate::races::{Hit, extent_of};
use crate::shadow::{PAGE, RegionId, RegionKind};
use crate::{Checker, State, StreamId};

/// Each can split the process's mappings, of which Linux allows 65,530.
const MOST_ALLOCATIONS: usize = 8192;
/// So many of the host's accesses to an allocation are followed one by one, which takes two signals each. After that, only
/// the first access to each page is seen. Filling an array must not use up the steps that find a race on it.
const MOST_STEPS: Steps = Steps { beside_commands: 2048, first_writes: 1024, in_last_page: 1024 };
/// Each command that touches it gives some back.
const STEPS_PER_COMMAND: u32 = 16;

struct Steps {
    beside_commands: u32,
    first_writes: u32,
    /// A loop that fills an array is most often wrong at its end.
    in_last_page: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protection {
    Open,
    ReadOnly,
    Closed,
}

/// Pages that were opened for an access.
pub struct OpenedPages {
    pub pages: Range<u64>,
    /// The host may write to them unseen.
    pub is_unseen: bool,
}

/// Protects the host's pages. It must not call back.
pub trait PageGuard: Sync {
    fn protect(&self, pages: Range<u64>, protection: Protection);
    /// Says whose faults these pages' are.
    fn adopt(&self, pages: Range<u64>, is_ours: bool);
    /// Those that it has opened since the last call.
    fn take_opened(&self) -> Vec<OpenedPages>;
}

struct Watched {
    pages: Range<u64>,
    steps: Steps,
}

/// The pages that a command has read, and written.
#[derive(Default)]
struct Touched {
    pages: [RangeSet<u64>; 2],
    /// The ranges that have been added, to save doing so again.
    known: FxHashSet<(u64, u64, bool)>,
}

#[derive(Default)]
pub struct Watch {
    guard: Option<&'static dyn PageGuard>,
    /// By each allocation's address.
    allocations: BTreeMap<u64, Watched>,
    pages: RangeSet<u64>,
    running: FxHashMap<StreamId, Touched>,
    /// For the commands that the host has not waited for: the end of the last that read each page, and that wrote it.
    pending: FxHashMap<StreamId, [RangeMap<u64, Tick>; 2]>,
    /// The addresses of managed memory that may not have been written.
    unwritten: RangeSet<u64>,
    /// The pages that may need another protection.
    stale: RangeSet<u64>,
    pub is_unattended: bool,
    /// What has been released through flags that the host can read.
    offered: Clock,
}

impl Watch {
    pub fn new(guard: Option<&'static dyn PageGuard>) -> Self {
        Self { guard, ..Self::default() }
    }

    /// Says whether it can be watched.
    pub(super) fn add(&mut self, allocation: &Allocation, is_unwritten: bool) -> bool {
        let Some(guard) = self.guard else { return false };
        let range = allocation.address..allocation.end();
        // The program has other things in the pages at the ends of what it registers.
        let pages = match allocation.storage {
            Storage::Registered => round_in(&range, page_bytes()),
            _ => pages_around(&range),
        };
        if pages.is_empty()
            || allocation.kernel_view().2 == 0
            || self.allocations.len() == MOST_ALLOCATIONS
            || self.pages.overlaps(&pages)
        {
            return false;
        }
        guard.adopt(pages.clone(), true);
        self.allocations.insert(range.start, Watched { pages: pages.clone(), steps: MOST_STEPS });
        self.pages.insert(pages.clone());
        self.unwritten.extend(is_unwritten.then_some(range));
        self.stale.insert(pages);
        self.protect();
        true
    }

    pub(super) fn remove(&mut self, range: Range<u64>) {
        let Some((Watched { pages, .. }, guard)) = self.allocations.remove(&range.start).zip(self.guard) else {
            return;
        };
        guard.protect(pages.clone(), Protection::Open);
        guard.adopt(pages.clone(), false);
        self.pending.values_mut().flatten().for_each(|pending| pending.remove(pages.clone()));
        self.unwritten.remove(range);
        self.pages.remove(pages);
    }

    /// A flag at this address releases `clock`. The host knows that at once if its read of the flag would not be seen.
    pub fn offer(&mut self, address: u64, clock: &Clock, host: &mut Clock) {
        if self.is_unattended || !self.pages.contains(&address) { host } else { &mut self.offered }.join(clock);
    }

    /// Counts an access of the host, and says whether the next can be seen too. `allocation` is where its own starts.
    pub(super) fn take_step(&mut self, allocation: u64, address: u64) -> bool {
        let page = pages_around(&(address..address + 1));
        let Some(Watched { pages, steps }) = self.allocations.get_mut(&allocation) else { return true };
        let left = match () {
            () if self.is_unattended || self.pending.values().flatten().any(|side| side.overlaps(&page)) => {
                &mut steps.beside_commands
            }
            () if page.end == pages.end && steps.in_last_page > 1 => &mut steps.in_last_page,
            () => &mut steps.first_writes,
        };
        *left = left.saturating_sub(1);
        *left > 0
    }

    /// Gives the stale pages their protection.
    fn protect(&mut self) {
        let Some(guard) = self.guard else { return };
        for range in std::mem::take(&mut self.stale).intersection(&self.pages) {
            let mut wanted = RangeMap::new();
            wanted.insert(range.clone(), if self.is_unattended { Protection::Closed } else { Protection::Open });
            let running =
                self.running.values().flat_map(|touched| &touched.pages).flat_map(|pages| pages.overlapping(&range));
            running.for_each(|pages| wanted.insert(pages.clone(), Protection::Open));
            let [read, written] = [0, 1].map(|side| {
                Vec::from_iter(
                    self.pending
                        .values()
                        .flat_map(|sides| sides[side].overlapping(&range))
                        .map(|(pages, _)| pages.clone()),
                )
            });
            for pages in self.unwritten.overlapping(&range).map(pages_around).chain(read) {
                let open = wanted.overlapping(&pages).filter(|(_, protection)| **protection == Protection::Open);
                Vec::from_iter(open.map(|(open, _)| intersect(open, &pages)))
                    .into_iter()
                    .for_each(|open| wanted.insert(open, Protection::ReadOnly));
            }
            written.into_iter().for_each(|pages| wanted.insert(pages, Protection::Closed));
            wanted
                .overlapping(&range)
                .for_each(|(pages, protection)| guard.protect(intersect(pages, &range), *protection));
        }
    }
}

impl State {
    /// A stream's running command accesses these offsets.
    #[inline]
    pub(crate) fn touch(&mut self, stream: StreamId, region: RegionId, offsets: Range<u64>, action: Action) {
        let extent = &self.shadow[region].extent;
        if extent.kind != RegionKind::Mapped || self.watch.guard.is_none() {
            return;
        }
        let pages = pages_around(&(extent.range.start + offsets.start..extent.range.start + offsets.end));
        let (touched, writes) = (self.watch.running.entry(stream).or_default(), action != Action::Read);
        if touched.known.insert((pages.start, pages.end, writes)) {
            touched.pages[usize::from(writes)].insert(pages);
        }
        self.take_opened_pages();
    }

    /// The same for some hits in a page.
    pub(crate) fn touch_hits(
        &mut self,
        stream: StreamId,
        (region, page): (RegionId, u32),
        (hits, bytes): (&[Hit], u16),
        action: Action,
    ) {
        let (start, extent) = (u64::from(page) * PAGE, extent_of(hits, bytes));
        self.touch(stream, region, start + u64::from(extent.start)..start + u64::from(extent.end), action);
    }

    /// Allows for what the host may have done in pages that were open.
    pub(crate) fn take_opened_pages(&mut self) {
        for OpenedPages { pages, is_unseen } in self.watch.guard.map(PageGuard::take_opened).unwrap_or_default() {
            let unwritten = self
                .watch
                .unwritten
                .overlapping(&pages)
                .filter(|_| is_unseen || self.watch.is_unattended)
                .map(|bytes| intersect(bytes, &pages));
            for bytes in Vec::from_iter(unwritten) {
                self.define_managed(bytes);
            }
            self.watch.stale.insert(pages);
        }
    }

    /// For addresses that the host has written.
    pub(super) fn define_managed(&mut self, bytes: Range<u64>) {
        for part in Vec::from_iter(self.watch.unwritten.overlapping(&bytes).map(|part| intersect(part, &bytes))) {
            let Some((region, start)) = self.shadow.locate(part.start) else { continue };
            let end = self.shadow[region].bytes().min(start + (part.end - part.start));
            self.shadow.set_definedness(region, start..end, None);
            self.forget_written(&part);
        }
    }

    /// Stops watching the writes to those shadow pages among some addresses that are wholly defined.
    fn forget_written(&mut self, bytes: &Range<u64>) {
        for part in Vec::from_iter(self.watch.unwritten.overlapping(bytes).map(|part| intersect(part, bytes))) {
            let Some((id, start)) = self.shadow.locate(part.start) else { continue };
            let (region, end) = (&self.shadow[id], start + (part.end - part.start));
            for number in start / PAGE..end.min(region.bytes()).div_ceil(PAGE) {
                if region.pages[number as usize]
                    .as_ref()
                    .map_or(region.starts_defined, |page| page.definedness.undefined == 0)
                {
                    let first = region.extent.range.start + number * PAGE;
                    let defined = first..region.extent.range.end.min(first + PAGE);
                    self.watch.stale.insert(pages_around(&defined));
                    self.watch.unwritten.remove(defined);
                }
            }
        }
    }

    /// The host may read a flag unseen from now on.
    pub(super) fn accept_offers(&mut self) {
        let offered = std::mem::take(&mut self.watch.offered);
        if !offered.is_empty() {
            self.host_learns(&offered);
        }
    }

    /// For a command that has ended at this tick. If it `is_last`, no other has been submitted.
    pub(crate) fn close_pages(&mut self, stream: StreamId, end: Tick, is_last: bool) {
        for (side, pages) in
            self.watch.running.remove(&stream).into_iter().flat_map(|touched| touched.pages.into_iter().enumerate())
        {
            let mut last = None;
            for pages in pages {
                let watch = &mut self.watch;
                for (&address, watched) in
                    watch.allocations.range_mut(..pages.end).rev().take_while(|(_, it)| it.pages.end > pages.start)
                {
                    let more = if last.replace(address) == Some(address) { 0 } else { STEPS_PER_COMMAND };
                    let left = &mut watched.steps.beside_commands;
                    *left = MOST_STEPS.beside_commands.min(*left + more);
                }
                watch.pending.entry(stream).or_default()[side].insert(pages.clone(), end);
                watch.stale.insert(pages.clone());
                self.forget_written(&pages);
            }
        }
        if is_last && std::mem::take(&mut self.watch.is_unattended) {
            self.watch.stale = self.watch.pages.clone();
        }
        self.protect_pages();
    }

    /// For when the host has waited for something.
    pub(crate) fn release_pages(&mut self) {
        let (Watch { pending, stale, .. }, host) = (&mut self.watch, &self.streams.host);
        pending.retain(|stream, sides| {
            let known = host.get(stream.component()).max(host.get(Component::Everyone));
            for side in sides.iter_mut() {
                for pages in
                    Vec::from_iter(side.iter().filter(|(_, end)| **end <= known).map(|(pages, _)| pages.clone()))
                {
                    side.remove(pages.clone());
                    stale.insert(pages);
                }
            }
            sides.iter().any(|side| !side.is_empty())
        });
        if pending.is_empty() {
            self.watch.offered = Clock::default();
        }
        self.protect_pages();
    }

    fn protect_pages(&mut self) {
        self.take_opened_pages();
        self.watch.protect();
    }
}

impl Checker {
    /// Closes again the pages that were opened for an access.
    pub fn protect_pages(&self) {
        self.state.lock().protect_pages();
    }

    /// The host goes on while some of its commands have not ended.
    pub fn leave_unattended(&self) {
        let state = &mut *self.state.lock();
        if state.streams.has_unfinished() {
            if !std::mem::replace(&mut state.watch.is_unattended, true) {
                state.watch.stale = state.watch.pages.clone();
            }
            state.accept_offers();
            state.protect_pages();
        }
    }
}
