//! Data race detection, after FastTrack (Flanagan and Freund, 2009).
//!
//! Shadow memory keeps the epochs ([`Stamp`]s) of earlier accesses, and a new access compares them with its own vector
//! clock. Where FastTrack grows a whole vector clock for concurrent reads, a cell keeps at most two epochs of each
//! [`Class`], as ThreadSanitizer's shadow does.

use softwarp_ir::{Action, Completion, Scope};
use softwarp_report::{FindingKind, Severity};

use crate::State;
use crate::clock::Tick;
use crate::findings::Draft;
use crate::history::{Actor, Stamp};
use crate::shadow::{PAGE, PAGE_SHIFT, Page, Plane, RegionId, RegionKind};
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

    fn rivals(self) -> &'static [Self] {
        match self {
            Self::Read | Self::StrongRead => &[Self::Write, Self::StrongWrite],
            Self::Write => &[Self::Read, Self::StrongRead, Self::StrongWrite],
            Self::StrongWrite => &[Self::Read, Self::Write, Self::StrongRead, Self::StrongWrite],
        }
    }

    pub fn is_strong(self) -> bool {
        matches!(self, Self::StrongRead | Self::StrongWrite)
    }
}

/// One thread's access within a page.
#[derive(Clone, Copy)]
pub struct Hit {
    pub offset: u16,
    pub thread: u16,
}

/// What the threads that make an access know.
pub trait Witness {
    /// They all know whatever was done up to here.
    fn floor(&self) -> Tick;
    /// Quick, and may wrongly say no.
    fn surely_knows(&mut self, thread: u16, stamp: Stamp) -> bool;
    fn knows(&mut self, thread: u16, stamp: Stamp) -> bool;
}

/// Accesses of one size and mode.
#[derive(Clone, Copy)]
pub struct Visit {
    pub stamp: Stamp,
    pub class: Class,
    pub has_narrow_scope: bool,
    /// It is only compared.
    pub leaves_no_trace: bool,
}

#[derive(Clone, Copy)]
pub struct Conflict {
    pub region: RegionId,
    /// Of the later access, in the region.
    pub offset: u64,
    pub earlier: Stamp,
    pub later: Stamp,
}

impl Page {
    /// Calls `found` for each earlier access that a hit is not ordered after. Two strong ones may yet be no race.
    #[inline]
    pub fn visit(
        &mut self,
        visit: Visit,
        (hits, bytes): (&[Hit], u16),
        witness: &mut impl Witness,
        grown: &mut usize,
        mut found: impl FnMut(Hit, Stamp),
    ) {
        let floor = witness.floor();
        for &rival in visit.class.rivals() {
            for plane in &mut self.planes[rival as usize] {
                let both_strong = rival.is_strong() && visit.class.is_strong();
                if plane.newest > floor && (!both_strong || visit.has_narrow_scope || plane.has_narrow_scope) {
                    plane.open(self.bytes, PAGE_SHIFT, grown);
                    compare(plane, hits, bytes, witness, &mut found);
                }
            }
        }
        if visit.leaves_no_trace {
            return;
        }
        let shift = hits.iter().fold(bytes, |sizes, hit| sizes | hit.offset).trailing_zeros() as u8;
        let [first, second] = &mut self.planes[visit.class as usize];
        first.open(self.bytes, shift, grown);
        let is_write = visit.class == Class::Write;
        if is_write && second.newest > floor {
            second.open(self.bytes, PAGE_SHIFT, grown);
            compare(second, hits, bytes, witness, &mut found);
        }
        // The first plane keeps an access until one comes that is ordered after it, and the second has the last other.
        let (mut uses_second, cells_each, first_shift) = (false, usize::from(bytes) >> first.shift, first.shift);
        for &hit in hits {
            let (stamp, start, mut other) = (visit.stamp.by(hit.thread), usize::from(hit.offset) >> first_shift, None);
            for cell in &mut first.cells[start..start + cells_each] {
                if cell.tick() <= floor
                    || witness.surely_knows(hit.thread, *cell)
                    || is_write && witness.knows(hit.thread, *cell)
                {
                    *cell = stamp;
                } else {
                    other = Some(*cell);
                }
            }
            let Some(other) = other else { continue };
            if is_write {
                found(hit, other);
            }
            if !std::mem::replace(&mut uses_second, true) {
                second.open(self.bytes, shift, grown);
            }
            let start = usize::from(hit.offset) >> second.shift;
            match usize::from(bytes) >> second.shift {
                1 => second.cells[start] = stamp,
                count => second.cells[start..start + count].fill(stamp),
            }
        }
        for plane in [first].into_iter().chain(uses_second.then_some(second)) {
            plane.newest = visit.stamp.tick();
            plane.has_narrow_scope |= visit.has_narrow_scope;
        }
    }
}

#[inline]
fn compare(plane: &Plane, hits: &[Hit], bytes: u16, witness: &mut impl Witness, found: &mut impl FnMut(Hit, Stamp)) {
    let floor = witness.floor();
    for &hit in hits {
        let mut cells = plane.cells[plane.covering(hit.offset, bytes)].iter();
        if let Some(earlier) = cells.find(|cell| cell.tick() > floor && !witness.knows(hit.thread, **cell)) {
            found(hit, *earlier);
        }
    }
}

impl Conflict {
    pub fn new(region: RegionId, page: u32, hit: Hit, earlier: Stamp, visit: Visit) -> Self {
        Self {
            region,
            offset: u64::from(page) * PAGE + u64::from(hit.offset),
            earlier,
            later: visit.stamp.by(hit.thread),
        }
    }
}

impl State {
    /// Whether both accesses are strong, and each one's scope includes the other.
    pub(crate) fn are_morally_strong(&self, Conflict { earlier, later, .. }: Conflict, actor: &Actor) -> bool {
        let [Some(a), Some(b)] = [earlier, later].map(|stamp| self.sites.mode(stamp.site()).scope) else {
            return false;
        };
        let Some((other, _)) = self.history.turn_at(earlier.tick()) else { return true };
        let cluster = |actor: &Actor| {
            (
                actor.command.start,
                actor.block / actor.command.shape.get().map_or(1, |shape| shape.cluster_blocks().into()),
            )
        };
        [a, b].into_iter().all(|scope| match scope {
            Scope::Block => other.start == actor.start,
            Scope::Cluster => cluster(other) == cluster(actor),
            Scope::Device | Scope::System => true,
        })
    }

    pub(crate) fn report_race(&mut self, conflict: Conflict, actor: &Actor, stores_the_same: bool) {
        let severity = if stores_the_same { Severity::Warning } else { Severity::Error };
        let sites = [conflict.earlier.site(), conflict.later.site()];
        let key = (FindingKind::DataRace, severity, [sites[0].min(sites[1]), sites[0].max(sites[1])]);
        self.find(key, |state| state.explain_race(conflict, actor, stores_the_same));
    }

    fn explain_race(
        &self,
        Conflict { region, offset, earlier, later }: Conflict,
        actor: &Actor,
        stores_the_same: bool,
    ) -> Draft {
        let other = self.history.turn_at(earlier.tick()).map_or(actor, |(other, _)| other);
        let (is_one_command, extent) = (other.command.start == actor.command.start, &self.shadow[region].extent);
        let place = |stamp: Stamp, actor: &Actor| {
            let by = actor.name(stamp.thread()).map(|name| format!(" by {name}")).unwrap_or_default();
            let within = match self.sites.kernel(stamp.site()) {
                _ if is_one_command => String::new(),
                Some(checked) => format!(" of kernel `{}`, in stream {}", checked.name, actor.command.stream.number),
                None => format!(" in stream {}", actor.command.stream.number),
            };
            (stamp.site(), format!("{}{by}{within}", self.sites.mode(stamp.site()).noun()))
        };
        let checked = self.sites.kernel(later.site());
        let (space, note) = match (extent.kind, checked) {
            (RegionKind::Shared, Some(checked)) => {
                ("shared", format!("the later one is at {}", checked.name_shared(offset, extent.range.end)))
            }
            _ => (
                if extent.kind == RegionKind::Constant { "constant" } else { "global" },
                format!("the later one is at byte {offset} of an allocation of {}", extent.describe(&self.sites)),
            ),
        };
        let warp = |stamp: Stamp| stamp.thread() / checked.map_or(1, |checked| checked.kernel().warp_size as usize);
        let modes = [earlier, later].map(|stamp| self.sites.mode(stamp.site()));
        let is_one_store = earlier.site() == later.site();
        let (between, help) = match () {
            () if !is_one_command => {
                ("streams", "make one stream wait for an event that the other records, or use one stream")
            }
            () if modes.iter().all(|mode| mode.scope.is_some()) => {
                ("blocks", "widen the scope of the atomics, so that it includes both blocks")
            }
            () if earlier.is_asynchronous() && modes[0].completion == Completion::Mbarrier => {
                ("a copy and a thread", "wait on the copy's mbarrier first")
            }
            () if earlier.is_asynchronous() => (
                "a copy and a thread",
                "wait for the copy in the thread that started it, and then synchronise with that thread",
            ),
            () if other.start != actor.start => (
                "blocks",
                "use atomics, or order the blocks with a flag that has __threadfence() on both sides, a grid sync or a second kernel",
            ),
            () if is_one_store && earlier.tick() == later.tick() => {
                ("threads", "let one thread store it, or use an atomic")
            }
            () if warp(earlier) != warp(later) => ("warps", "put __syncthreads() between the two"),
            () => ("lanes", "put __syncwarp() between the two; a vote or a shuffle orders no memory"),
        };
        let kernel = checked
            .filter(|_| is_one_command)
            .map(|checked| format!(" of kernel `{}`", checked.name))
            .unwrap_or_default();
        let same = stores_the_same.then(|| "both store the same value".to_owned());
        Draft {
            headline: format!("data race in {space} memory, between {between}{kernel}"),
            places: vec![place(earlier, other), place(later, actor)],
            notes: [note].into_iter().chain(same).collect(),
            help: help.to_owned(),
        }
    }
}
