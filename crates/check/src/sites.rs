//! The instructions and the host's calls that findings point at.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use softwarp_ir::{Action, Completion, Origin, Scope, source};
use softwarp_report::{Location, Place};

use crate::code::{CheckedKernel, ValueUse};
use crate::history::SITE_BITS;
use crate::{Host, HostCall};

const MOST_CALLERS: usize = 8;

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
    pub idiom: Idiom,
}

/// What sets an access apart from others with its action and scope.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Idiom {
    None,
    Volatile,
    /// A plain load that only gives a compare-and-swap loop its first guess. It counts as atomic.
    Seed,
    /// Through a cache that the kernel's own writes do not update: `ld.global.nc`, or a texture.
    ReadOnly,
    /// A load from LDS, in code that has no lines to tell whether it is atomic.
    MaybeAtomic,
    /// A stream's copy or fill of one word, which may be a signal.
    SmallCopy,
    /// The host's own load or store.
    HostCode,
    /// A stream-ordered allocation, which counts as a write.
    Allocation,
    /// A copy reads a tensor map.
    TensorMap,
    /// `tcgen05.alloc` writes the address of its columns. Triton copies over that with no proxy fence.
    ColumnAddress,
}

impl AccessMode {
    pub const fn plain(action: Action) -> Self {
        Self { action, scope: None, completion: Completion::ProgramOrder, idiom: Idiom::None }
    }

    pub fn is_plain_store(self) -> bool {
        self.action == Action::Write && self.scope.is_none()
    }

    pub fn noun(self) -> &'static str {
        let is_strong = self.scope.is_some() && self.idiom != Idiom::Seed;
        match (self.action, is_strong, self.completion == Completion::ProgramOrder) {
            _ if self.idiom == Idiom::Allocation => "allocation",
            _ if self.idiom == Idiom::TensorMap => "read of the tensor map",
            (Action::Read, ..) if self.idiom == Idiom::Volatile => "volatile read",
            (Action::Write, ..) if self.idiom == Idiom::Volatile => "volatile write",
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

/// What names a kernel's site in any [`Sites`].
#[derive(Clone)]
pub struct DeviceSite {
    pub origin: Origin,
    /// Those in the user's own source that led to it, the outermost first.
    pub calls: Arc<[Origin]>,
    /// As the instruction has it, before any idiom is found.
    pub mode: AccessMode,
}

enum Issuer {
    Unknown,
    Device(Arc<CheckedKernel>, DeviceSite),
    Host(HostCall),
}

struct Site {
    issuer: Issuer,
    mode: AccessMode,
    value_use: ValueUse,
    /// The first site at the same line, and the first with the same callers too.
    alike: [SiteId; 2],
}

/// What the user would call one place in a kernel: its lines, or without those, a kind of instruction.
type Spot = (usize, Vec<Location>, String);

pub struct Sites {
    all: Vec<Site>,
    /// Chains of calls have numbers, with 0 for none.
    chains: FxHashMap<Arc<[Origin]>, usize>,
    on_device: FxHashMap<(usize, Origin, usize, AccessMode), SiteId>,
    on_host: FxHashMap<(HostCall, AccessMode), SiteId>,
    spots: FxHashMap<Spot, SiteId>,
    host: &'static dyn Host,
}

impl Sites {
    pub fn new(host: &'static dyn Host) -> Self {
        let (all, chains, on_device, on_host, spots) = Default::default();
        let mut sites = Self { all, chains, on_device, on_host, spots, host };
        sites.add(Issuer::Unknown, (AccessMode::plain(Action::Write), ValueUse::default()));
        sites
    }

    fn add(&mut self, issuer: Issuer, (mode, value_use): (AccessMode, ValueUse)) -> SiteId {
        assert!(
            self.all.len() < 1 << SITE_BITS,
            "the program has more places that access memory than `check` can number"
        );
        let site = SiteId(self.all.len() as u32);
        self.all.push(Site { issuer, mode, value_use, alike: [site; 2] });
        site
    }

    /// `calls` are those that the thread is in, the outermost first.
    #[inline]
    pub fn of_step(
        &mut self,
        checked: &Arc<CheckedKernel>,
        origin: Origin,
        calls: &[Origin],
        mode: AccessMode,
    ) -> SiteId {
        let chain = if calls.is_empty() { None } else { self.chain(checked, calls) };
        let key = (Arc::as_ptr(checked).addr(), origin, chain.as_ref().map_or(0, |(_, number)| *number), mode);
        if let Some(site) = self.on_device.get(&key) {
            return *site;
        }
        let calls = chain.map(|(calls, _)| calls).unwrap_or_default();
        let refined = checked.refine(origin, &calls, mode);
        let site = self.add(Issuer::Device(checked.clone(), DeviceSite { origin, calls, mode }), refined);
        self.on_device.insert(key, site);
        let lines = self.lines(site);
        let text = checked.kernel().written.get(origin.0 as usize).filter(|_| lines.is_empty());
        let mnemonic = text.and_then(|written| written.text.split_whitespace().find(|word| !word.starts_with('@')));
        let spots = [
            (key.0, lines[..lines.len().min(1)].to_vec(), String::new()),
            (key.0, lines, mnemonic.unwrap_or("").to_owned()),
        ];
        self.all[site.0 as usize].alike = spots.map(|spot| *self.spots.entry(spot).or_insert(site));
        site
    }

    fn chain(&mut self, checked: &CheckedKernel, calls: &[Origin]) -> Option<(Arc<[Origin]>, usize)> {
        // Every chain multiplies the sites, so they get short before those run out.
        let most = if self.all.len() < 1 << (SITE_BITS - 2) { MOST_CALLERS } else { 1 };
        let (mut own, mut first) = ([Origin(0); MOST_CALLERS], MOST_CALLERS);
        for call in calls.iter().rev().take(4 * MOST_CALLERS).filter(|call| checked.is_own(**call)) {
            // A recursive call is named once.
            if MOST_CALLERS - first < most && !own[first..].contains(call) {
                first -= 1;
                own[first] = *call;
            }
        }
        let own = Some(&own[first..]).filter(|own| !own.is_empty())?;
        if !self.chains.contains_key(own) {
            self.chains.insert(own.into(), self.chains.len() + 1);
        }
        self.chains.get_key_value(own).map(|(calls, number)| (calls.clone(), *number))
    }

    pub fn of_call(&mut self, call: Option<HostCall>, mode: AccessMode) -> SiteId {
        let Some(call) = call else { return SiteId::default() };
        let key = (call, mode);
        self.on_host.get(&key).copied().unwrap_or_else(|| {
            let site = self.add(Issuer::Host(key.0.clone()), (mode, ValueUse::default()));
            self.on_host.insert(key, site);
            site
        })
    }

    /// For a call that makes a stream poll a word.
    pub fn of_wait(&mut self, call: Option<HostCall>) -> SiteId {
        let site = self.of_call(call, AccessMode { scope: Some(Scope::System), ..AccessMode::plain(Action::Read) });
        self.all[site.0 as usize].value_use =
            ValueUse { decides: true, polls: true, observes: true, ..ValueUse::default() };
        site
    }

    #[inline]
    pub fn mode(&self, site: SiteId) -> AccessMode {
        self.all[site.0 as usize].mode
    }

    pub fn value_use(&self, site: SiteId) -> ValueUse {
        self.all[site.0 as usize].value_use
    }

    /// One site that stands for all those at its line, which a compiler may have copied many times.
    pub fn first_alike(&self, site: SiteId, with_callers: bool) -> SiteId {
        self.all[site.0 as usize].alike[usize::from(with_callers)]
    }

    pub fn kernel(&self, site: SiteId) -> Option<&CheckedKernel> {
        match &self.all[site.0 as usize].issuer {
            Issuer::Device(checked, ..) => Some(checked),
            _ => None,
        }
    }

    pub fn is_vulkans(&self, site: SiteId) -> bool {
        match &self.all[site.0 as usize].issuer {
            Issuer::Device(checked, _) => checked.kernel().shader.is_some(),
            Issuer::Host(call) => call.name.starts_with("vk"),
            Issuer::Unknown => false,
        }
    }

    pub fn on_device(&self, site: SiteId) -> &DeviceSite {
        match &self.all[site.0 as usize].issuer {
            Issuer::Device(_, site) => site,
            Issuer::Unknown | Issuer::Host(_) => unreachable!("the site is an instruction"),
        }
    }

    /// Its line, and then those of its callers.
    fn lines(&self, site: SiteId) -> Vec<Location> {
        let mut lines = match &self.all[site.0 as usize].issuer {
            Issuer::Unknown => Vec::new(),
            Issuer::Host(call) => self.host.locate(call),
            Issuer::Device(checked, DeviceSite { origin, calls, .. }) => {
                let trace = [origin].into_iter().chain(calls.iter().rev());
                let trace = trace.filter_map(|origin| checked.kernel().written.get(origin.0 as usize));
                let lines = source::own_line(trace.clone()).into_iter().chain(source::own_lines(trace).skip(1));
                lines.map(|at| Location { file: at.file.to_string(), line: at.line }).collect()
            }
        };
        lines.dedup();
        lines
    }

    pub fn place(&self, site: SiteId, label: String) -> Place {
        let code = match &self.all[site.0 as usize].issuer {
            Issuer::Unknown => "the runtime".to_owned(),
            Issuer::Host(call) => call.name.to_string(),
            Issuer::Device(checked, DeviceSite { origin, .. }) => {
                let written = checked.kernel().written.get(origin.0 as usize);
                written.map_or("the kernel's end".to_owned(), |written| checked.kernel().quote(written))
            }
        };
        let mut lines = self.lines(site).into_iter();
        Place { label, location: lines.next(), callers: lines.collect(), code }
    }

    /// For the middle of a sentence.
    pub fn mention(&self, site: SiteId) -> String {
        match (self.place(site, String::new()), self.kernel(site)) {
            (Place { location: Some(at), .. }, Some(checked)) => format!("{} at {at}", checked.title()),
            (Place { location: Some(at), code, .. }, None) => format!("{code} at {at}"),
            (_, Some(checked)) => checked.title(),
            (Place { code, .. }, None) => code,
        }
    }
}
