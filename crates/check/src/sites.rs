//! The instructions and the host's calls that findings point at.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use softwarp_ir::{Action, Completion, Origin, Scope, source};
use softwarp_report::{Location, Place};

use crate::history::SITE_BITS;
use crate::launch::CheckedKernel;
use crate::{Host, HostCall};

/// An instruction or a call of the host, with how it accesses memory. 0 stands for an unknown one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SiteId(pub u32);

/// How a site accesses memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct AccessMode {
    pub action: Action,
    /// Present if it is atomic or volatile.
    pub scope: Option<Scope>,
    pub completion: Completion,
}

impl AccessMode {
    pub const fn plain(action: Action) -> Self {
        Self { action, scope: None, completion: Completion::ProgramOrder }
    }

    pub fn is_plain_store(self) -> bool {
        self.action == Action::Write && self.scope.is_none()
    }

    pub fn noun(self) -> &'static str {
        match (self.action, self.scope.is_some(), self.completion == Completion::ProgramOrder) {
            (Action::Atomic, ..) => "atomic",
            (Action::Read, true, _) => "atomic or volatile read",
            (Action::Write, true, _) => "atomic or volatile write",
            (Action::Read, _, true) => "read",
            (Action::Write, _, true) => "write",
            (Action::Read, ..) => "asynchronous read",
            (Action::Write, ..) => "asynchronous write",
        }
    }
}

enum Issuer {
    Unknown,
    /// With the innermost call that is in the user's own source.
    Device(Arc<CheckedKernel>, Origin, Option<Origin>),
    Host(HostCall),
}

pub struct Sites {
    all: Vec<(Issuer, AccessMode)>,
    on_device: FxHashMap<(usize, Origin, Option<Origin>, AccessMode), SiteId>,
    on_host: FxHashMap<(HostCall, AccessMode), SiteId>,
    host: &'static dyn Host,
}

fn add(all: &mut Vec<(Issuer, AccessMode)>, site: (Issuer, AccessMode)) -> SiteId {
    assert!(all.len() < 1 << SITE_BITS, "the program has more places that access memory than `check` can number");
    all.push(site);
    SiteId(all.len() as u32 - 1)
}

impl Sites {
    pub fn new(host: &'static dyn Host) -> Self {
        let all = vec![(Issuer::Unknown, AccessMode::plain(Action::Write))];
        Self { all, on_device: FxHashMap::default(), on_host: FxHashMap::default(), host }
    }

    pub fn of_step(
        &mut self,
        checked: &Arc<CheckedKernel>,
        origin: Origin,
        caller: Option<Origin>,
        mode: AccessMode,
    ) -> SiteId {
        let site = self.on_device.entry((Arc::as_ptr(checked).addr(), origin, caller, mode));
        *site.or_insert_with(|| add(&mut self.all, (Issuer::Device(checked.clone(), origin, caller), mode)))
    }

    pub fn of_call(&mut self, call: Option<HostCall>, mode: AccessMode) -> SiteId {
        let Some(call) = call else { return SiteId::default() };
        *self.on_host.entry((call.clone(), mode)).or_insert_with(|| add(&mut self.all, (Issuer::Host(call), mode)))
    }

    pub fn mode(&self, site: SiteId) -> AccessMode {
        self.all[site.0 as usize].1
    }

    pub fn kernel(&self, site: SiteId) -> Option<&CheckedKernel> {
        match &self.all[site.0 as usize].0 {
            Issuer::Device(checked, ..) => Some(checked),
            _ => None,
        }
    }

    pub fn place(&self, site: SiteId, label: String) -> Place {
        let (location, code) = match &self.all[site.0 as usize].0 {
            Issuer::Unknown => (None, "the runtime".to_owned()),
            Issuer::Host(call) => (self.host.locate(call), call.name.to_string()),
            Issuer::Device(checked, origin, caller) => {
                let kernel = checked.kernel();
                let trace =
                    [*origin].into_iter().chain(*caller).filter_map(|origin| kernel.written.get(origin.0 as usize));
                let line =
                    source::own_line(trace.clone()).map(|at| Location { file: at.file.to_string(), line: at.line });
                (line, trace.clone().next().map_or("the kernel's end".to_owned(), |written| kernel.quote(written)))
            }
        };
        Place { label, location, code }
    }

    /// For the middle of a sentence.
    pub fn mention(&self, site: SiteId) -> String {
        match (self.place(site, String::new()), self.kernel(site)) {
            (Place { location: Some(at), .. }, Some(checked)) => format!("kernel `{}` at {at}", checked.name),
            (Place { location: Some(at), code, .. }, None) => format!("{code} at {at}"),
            (_, Some(checked)) => format!("kernel `{}`", checked.name),
            (Place { code, .. }, None) => code,
        }
    }
}
