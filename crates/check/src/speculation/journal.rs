//! What speculative blocks have done to allocations, and how that is committed.

use std::ops::Range;
use std::sync::atomic::Ordering;

use rustc_hash::FxHashMap;
use softwarp_exec::Counts;
use softwarp_exec::observe::PostponedWrites;
use softwarp_ir::Action;

use crate::State;
use crate::clock::Tick;
use crate::history::{Actor, Stamp};
use crate::launch::LaunchCheck;
use crate::order::Snapshot;
use crate::races::{Class, Conflicts, Hit, Run, Trace, Visit};
use crate::shadow::{RegionId, RegionKind, ShadowRegion};
use crate::sites::{DeviceSite, SiteId, Sites};

/// A block that takes a journal past this size runs in its turn instead.
const MOST_BYTES: usize = 16 << 20;

/// Of consecutive blocks.
#[derive(Default)]
pub struct Journal {
    pub blocks: Vec<JournalledBlock>,
    accesses: Vec<Access>,
    runs: Vec<Run>,
    hits: Vec<Hit>,
    pub writes: PostponedWrites,
    /// By the numbers that the speculative blocks' own state gave them.
    sites: FxHashMap<SiteId, DeviceSite>,
    /// The number and the start of the block that is running.
    running: (u64, Tick),
    /// That block has done what only a block in its turn can.
    pub has_failed: bool,
    /// It has begun to write an allocation that it had read untracked, so another try may succeed.
    pub should_retry: bool,
}

pub struct JournalledBlock {
    number: u64,
    ticks: Range<Tick>,
    accesses: Range<usize>,
    pub writes: Range<usize>,
    pub counts: Counts,
}

/// One step's hits in a page.
struct Access {
    visit: Visit,
    snapshot: Snapshot,
    region: RegionId,
    page: u32,
    bytes: u16,
    /// In the journal's runs, or else in its hits.
    parts: Range<u32>,
    are_runs: bool,
}

impl Journal {
    /// Keeps its memory.
    pub fn clear(&mut self) {
        self.blocks.clear();
        self.accesses.clear();
        self.runs.clear();
        self.hits.clear();
        self.writes.clear();
        self.sites.clear();
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.accesses[..])
            + size_of_val(&self.runs[..])
            + size_of_val(&self.hits[..])
            + self.writes.bytes()
    }

    pub fn start_block(&mut self, actor: &Actor) {
        (self.running, self.has_failed, self.should_retry) = ((actor.block, actor.start), false, false);
    }

    pub fn end_block(&mut self, now: Tick, counts: Counts) {
        let ((number, start), last) = (self.running, self.blocks.last());
        let accesses = last.map_or(0, |last| last.accesses.end)..self.accesses.len();
        let writes = last.map_or(0, |last| last.writes.end)..self.writes.count();
        self.blocks.push(JournalledBlock { number, ticks: start..now, accesses, writes, counts });
    }

    /// Before a step's accesses to a region are added. Says whether that is tracked, which it is from its first write on.
    pub fn admit(&mut self, visit: Visit, id: RegionId, region: &mut ShadowRegion) -> bool {
        let is_plain = visit.class != Class::StrongRead && !visit.is_contestable && visit.trace == Trace::Recorded;
        let is_ordinary = matches!(region.extent.kind, RegionKind::Device | RegionKind::Constant | RegionKind::Mapped);
        self.has_failed |= !is_plain || !is_ordinary || self.bytes() > MOST_BYTES;
        if visit.class != Class::Read && !region.is_tracked() {
            region.track();
            let own = &self.accesses[self.blocks.last().map_or(0, |last| last.accesses.end)..];
            self.should_retry = own.iter().any(|access| access.region == id);
            self.has_failed |= self.should_retry;
        }
        region.is_tracked()
    }

    pub fn add(
        &mut self,
        (visit, snapshot): (Visit, Snapshot),
        sites: &Sites,
        (region, page): (RegionId, u32),
        (hits, bytes): (&[Hit], u16),
    ) {
        fn append<T: Copy>(all: &mut Vec<T>, more: &[T]) -> Range<u32> {
            all.extend_from_slice(more);
            (all.len() - more.len()) as u32..all.len() as u32
        }
        let (site, runs) = (visit.stamp.site(), visit.runs_of(hits));
        if self.accesses.last().is_none_or(|last| last.visit.stamp.site() != site) {
            self.sites.entry(site).or_insert_with(|| sites.on_device(site).clone());
        }
        let parts = runs.as_ref().map_or_else(|| append(&mut self.hits, hits), |runs| append(&mut self.runs, runs));
        self.accesses.push(Access { visit, snapshot, region, page, bytes, parts, are_runs: runs.is_some() });
    }

    fn runs_of(&self, access: &Access) -> Option<&[Run]> {
        access.are_runs.then(|| &self.runs[access.parts.start as usize..access.parts.end as usize])
    }

    fn hits_of<'a>(&'a self, access: &Access, scratch: &'a mut Vec<Hit>) -> &'a [Hit] {
        let Some(runs) = self.runs_of(access) else {
            return &self.hits[access.parts.start as usize..access.parts.end as usize];
        };
        scratch.clear();
        runs.iter().for_each(|run| scratch.extend(run.hits()));
        scratch
    }
}

/// Commits a journal's blocks, one after another.
pub struct Commit<'a> {
    launch: &'a LaunchCheck,
    journal: &'a Journal,
    /// The numbers that the journal's sites have in the checker's own state.
    sites: FxHashMap<SiteId, SiteId>,
    scratch: Vec<Hit>,
}

impl<'a> Commit<'a> {
    pub fn new(launch: &'a LaunchCheck, journal: &'a Journal) -> Self {
        Self { launch, journal, sites: FxHashMap::default(), scratch: Vec::new() }
    }

    /// Records a block's accesses, if it would have made the same ones in its turn and found nothing. Says whether it did.
    pub fn block(&mut self, state: &mut State, block: &JournalledBlock) -> bool {
        let command = state.streams.running(self.launch.stream);
        let actor = Actor { command, start: state.history.now + 1, block: block.number };
        let accesses = &self.journal.accesses[block.accesses.clone()];
        if !accesses.iter().all(|access| self.is_valid(state, &actor, access)) {
            return false;
        }
        state.history.advance();
        state.history.switch_to(&actor);
        state.history.advance_by(block.ticks.end - block.ticks.start);
        for access in accesses {
            let Access { visit: Visit { stamp, .. }, .. } = *access;
            let site = *self.sites.entry(stamp.site()).or_insert_with_key(|site| {
                let DeviceSite { origin, calls, mode } = &self.journal.sites[site];
                state.sites.of_step(&self.launch.checked, *origin, calls, *mode)
            });
            let tick = actor.start + (stamp.tick() - block.ticks.start);
            self.record(state, &actor, access, Stamp::new(tick, site, stamp.is_asynchronous()));
        }
        self.launch.finished_blocks.fetch_add(1, Ordering::Relaxed);
        true
    }

    /// Whether all that it reads is defined, and it is ordered after all that it could race with. So it has read no write
    /// of a block that was committed while it ran.
    fn is_valid(&mut self, state: &mut State, actor: &Actor, access: &Access) -> bool {
        let (&Access { visit, snapshot, region, page, bytes, .. }, journal) = (access, self.journal);
        let kind = state.shadow[region].extent.kind;
        if kind == RegionKind::Mapped {
            let action = if visit.class == Class::Read { Action::Read } else { Action::Write };
            let hits = journal.hits_of(access, &mut self.scratch);
            state.touch_hits(self.launch.stream, (region, page), (hits, bytes), action);
        }
        let witness = &mut snapshot.witness((&state.history, actor), actor.start, (actor.command.floor, actor.start));
        let (page, commons) = state.shadow.page(region, page);
        // One lane has stood for all that read a constant, which is right only in a page that is wholly defined.
        let is_defined = visit.class == Class::Write
            || page.definedness.undefined == 0
            || kind != RegionKind::Constant
                && page.definedness.are_defined(journal.hits_of(access, &mut self.scratch), bytes);
        is_defined
            && (journal.runs_of(access).is_some_and(|runs| page.is_quiet_for(visit.class, (runs, bytes), witness))
                || page.surely_precedes(visit, (journal.hits_of(access, &mut self.scratch), bytes), witness, commons))
    }

    fn record(&mut self, state: &mut State, actor: &Actor, access: &Access, stamp: Stamp) {
        let (&Access { snapshot, region, page, bytes, .. }, journal) = (access, self.journal);
        let (visit, runs) = (Visit { stamp, ..access.visit }, journal.runs_of(access));
        let witness = &mut snapshot.witness((&state.history, actor), stamp.tick(), (actor.command.floor, actor.start));
        let (page, commons) = state.shadow.page(region, page);
        if visit.class == Class::Write && page.definedness.undefined != 0 {
            let define = |run| page.definedness.define_run(run, bytes);
            match runs {
                Some(runs) => runs.iter().copied().for_each(define),
                None => Run::all(journal.hits_of(access, &mut self.scratch)).for_each(define),
            }
        }
        if !runs.is_some_and(|runs| page.list_runs(visit, (runs, bytes), witness)) {
            let hits = journal.hits_of(access, &mut self.scratch);
            page.visit_cells(visit, (hits, bytes), witness, commons, &mut Conflicts::none(&mut Vec::new()));
            state.shadow.count_accesses(hits.len());
        }
    }
}
