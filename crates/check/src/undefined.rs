//! Origin tracking: the read that each undefined value came from, and the finding when such a value is used.

use rustc_hash::FxHashMap;
use softwarp_report::{FindingKind, Severity};

use crate::State;
use crate::findings::Draft;
use crate::shadow::{RegionId, RegionKind};
use crate::sites::SiteId;
use crate::taint::{Cause, Taint};

/// The first case of an instruction that gave an undefined value.
pub struct Read {
    pub site: SiteId,
    pub label: String,
    pub note: Option<String>,
    pub source: UndefinedSource,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UndefinedSource {
    /// In the allocation that starts here.
    Global(u64),
    Shared,
    Tensor,
    Local,
    /// A shuffle from a lane that took no part.
    AbsentLane,
}

#[derive(Default)]
pub struct Reads {
    all: Vec<Read>,
    by_site: FxHashMap<SiteId, Cause>,
}

/// How a value comes to matter.
#[derive(Clone, Copy)]
pub enum Use {
    Branch,
    Address,
    Host,
    /// A shader gives it to the next stage.
    Output,
    /// It decides whether a library call fails, or what the call tells the host.
    Outcome,
    /// It is the result of a read-modify-write of uninitialised memory, and is still there when that is freed.
    Left,
}

impl State {
    pub(crate) fn cause_at(&mut self, site: SiteId, read: impl FnOnce(&Self) -> Read) -> Cause {
        self.journal.iter_mut().for_each(|journal| journal.has_failed = true);
        let site = self.sites.first_alike(site, true);
        if let Some(cause) = self.reads.by_site.get(&site) {
            return *cause;
        }
        let read = read(self);
        self.reads.all.push(read);
        *self.reads.by_site.entry(site).or_insert(Cause::numbered(self.reads.all.len()))
    }

    /// For a read of memory that has never been written.
    pub(crate) fn cause_of_read(
        &mut self,
        site: SiteId,
        reader: impl FnOnce() -> String,
        region: RegionId,
        offset: u64,
    ) -> Cause {
        self.cause_at(site, |state| {
            let extent = &state.shadow[region].extent;
            let (source, what) = match (extent.kind, state.sites.kernel(site)) {
                (RegionKind::Shared, Some(checked)) => {
                    (UndefinedSource::Shared, checked.name_shared(offset, extent.range.end))
                }
                _ => (
                    UndefinedSource::Global(extent.range.start),
                    format!("byte {offset} of an allocation of {}", extent.describe(&state.sites)),
                ),
            };
            Read {
                site,
                label: format!("{} by {}", state.sites.mode(site).noun(), reader()),
                note: Some(format!("nothing had written {what}")),
                source,
            }
        })
    }

    /// Gives a cause to those of the bytes of one read that nothing has written. They start at this place.
    pub(crate) fn blame_unwritten(
        &mut self,
        bytes: &mut [Taint],
        site: SiteId,
        reader: impl FnOnce() -> String,
        (region, offset): (RegionId, u64),
    ) {
        let is_unwritten = |taint: &Taint| taint.bits != 0 && taint.cause == Cause::NEVER_WRITTEN;
        let Some(first) = bytes.iter().position(is_unwritten) else { return };
        let cause = self.cause_of_read(site, reader, region, offset + first as u64);
        let cause = if bytes.iter().all(is_unwritten) { cause } else { cause.as_padding() };
        bytes.iter_mut().filter(|taint| is_unwritten(taint)).for_each(|taint| taint.cause = cause);
    }

    pub(crate) fn source_of(&self, cause: Cause) -> UndefinedSource {
        self.reads.all[cause.number() - 1].source
    }

    pub(crate) fn report_use(&mut self, cause: Cause, how: Use, user: SiteId) {
        let (site, source) = (self.reads.all[cause.number() - 1].site, self.source_of(cause));
        let kind = if source == UndefinedSource::AbsentLane {
            FindingKind::InvalidSync
        } else {
            FindingKind::UninitializedRead
        };
        self.find((kind, Severity::Error, [site, SiteId::default()]), |state| {
            let Read { label, note, .. } = &state.reads.all[cause.number() - 1];
            let is_shader = state.sites.is_vulkans(site);
            let (what, help) = match source {
                UndefinedSource::Global(_) if is_shader => {
                    ("reads an uninitialised buffer or image", crate::vulkan::UNWRITTEN_MEMORY)
                }
                UndefinedSource::Local if is_shader => {
                    ("reads an uninitialised variable", "write it first, or give it an initialiser")
                }
                UndefinedSource::Global(_) => (
                    "reads uninitialised global memory",
                    "set the memory first, with a memset, a copy or a kernel; allocating does not clear it",
                ),
                UndefinedSource::Shared => (
                    "reads uninitialised shared memory",
                    "write it first; a block's shared memory starts with whatever was there",
                ),
                UndefinedSource::Tensor => (
                    "reads uninitialised tensor memory",
                    "write it first, or turn `enable-input-d` off in the first MMA; allocating does not clear it",
                ),
                UndefinedSource::Local => (
                    "reads an uninitialised local array",
                    "write it first, or give it an initialiser; a thread's own arrays start with whatever was there",
                ),
                UndefinedSource::AbsentLane => (
                    "shuffles from a lane that takes no part",
                    "let that lane execute the shuffle too, or do not use what it gives",
                ),
            };
            let (effect, there) = match how {
                Use::Branch => ("decides a branch", "decides this branch"),
                Use::Address => ("goes into an address", "goes into this address"),
                Use::Host => ("reaches the host", "reaches the host here"),
                Use::Output => ("goes into an output", "goes into an output here"),
                Use::Outcome => ("decides what a library call does", "decides what this call does"),
                Use::Left => ("is in a result that it leaves there", "is still there"),
            };
            let reader = match state.sites.kernel(site) {
                Some(checked) => checked.title(),
                None => format!("`{}`", state.sites.place(site, String::new()).code),
            };
            Draft {
                headline: format!("{reader} {what}, and the value {effect}"),
                places: [(site, label.clone()), (user, format!("the value {there}"))]
                    .into_iter()
                    .filter(|(site, _)| site.0 != 0)
                    .collect(),
                notes: note.iter().cloned().collect(),
                help: help.to_owned(),
            }
        });
    }
}
