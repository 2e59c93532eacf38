//! The lifetimes of memory whose allocation or free waits for nothing. Each counts as a write of all its bytes, so every
//! use has to be ordered after the one and before the other.

use std::sync::Arc;

use softwarp_ir::Action;
use softwarp_report::{FindingKind, Severity};

use crate::findings::Draft;
use crate::history::{Actor, Stamp};
use crate::races::Conflict;
use crate::shadow::parts::Part;
use crate::shadow::{PAGE, RegionId, RegionKind};
use crate::sites::{AccessMode, Idiom, SiteId};
use crate::{Checker, HostCall, State, StreamId};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Resource {
    Memory,
    /// Or a surface object.
    TextureObject,
}

impl Checker {
    /// Gives what is to be done at the turn in the stream of the allocation that this thread's call makes.
    pub fn allocation_in(self: &Arc<Self>, stream: StreamId, address: u64) -> impl FnOnce() + use<> {
        let (checker, call) = (self.clone(), self.host.call());
        move || {
            let state = &mut *checker.state.lock();
            let Some(id) = state.shadow.starting_at(address) else { return };
            let site =
                state.sites.of_call(call, AccessMode { idiom: Idiom::Allocation, ..AccessMode::plain(Action::Write) });
            let actor = state.stream_actor(stream);
            // A graph's memory keeps its address from one launch to the next.
            let is_reused = !std::mem::take(state.shadow.parts_mut(id)).is_empty();
            state
                .unordered_uses(&actor, site, id)
                .into_iter()
                .filter(|_| !is_reused)
                .for_each(|early| state.report_race(early, &actor));
            if state.shadow[id].extent.kind == RegionKind::Device {
                state.shadow.clear(id);
                (state.shadow[id].starts_defined, state.shadow[id].filled) =
                    (false, Stamp::new(state.history.now, site, false));
            }
        }
    }

    /// The same for a free.
    pub fn free_in(self: &Arc<Self>, stream: StreamId, address: u64) -> impl FnOnce() + use<> {
        let (checker, call) = (self.clone(), self.host.call());
        move || {
            let state = &mut *checker.state.lock();
            let actor = state.stream_actor(stream);
            state.end_lifetime(&actor, call, address, Resource::Memory);
        }
    }

    /// This thread's call frees an allocation, or destroys the object that is in it, with no wait.
    pub fn free_at_once(&self, address: u64, resource: Resource) {
        let (call, state) = (self.host.call(), &mut *self.state.lock());
        let actor = state.host_actor(false);
        state.end_lifetime(&actor, call, address, resource);
    }

    /// This thread's call was to copy to an address or from it, which is in no allocation.
    pub fn copy_of_nothing(&self, address: u64) {
        if self.state.lock().shadow.freed_at(address).is_none() {
            return;
        }
        self.about_call(FindingKind::UseAfterFree, Severity::Error, |state, site| Draft {
            headline: "a copy or a fill uses memory that has been freed".to_owned(),
            places: vec![(site, "started here".to_owned())],
            notes: Vec::from_iter(state.shadow.freed_at(address).map(|(extent, by)| {
                format!("it had {}, and {} freed it", extent.describe(&state.sites), state.sites.mention(*by))
            })),
            help: "free it only after the last work that uses it; a graph keeps the addresses that it has captured"
                .to_owned(),
        });
    }
}

impl State {
    /// The accesses to a region that a write of all of it would race with.
    fn unordered_uses(&mut self, actor: &Actor, site: SiteId, id: RegionId) -> Vec<Conflict> {
        let region = &self.shadow[id];
        let has_page = |(number, page): (u64, &Option<_>)| page.is_some().then_some(number);
        let mut numbers = Vec::from_iter((0..).zip(&region.pages).filter_map(has_page));
        // A page without a shadow shows the fill that all such pages have had.
        numbers.extend(
            region
                .pages
                .iter()
                .position(Option::is_none)
                .filter(|_| !self.command_knows(actor, region.filled))
                .map(|number| number as u64),
        );
        let bytes = region.bytes();
        let pages = numbers.into_iter().map(|number| (id, number * PAGE..bytes.min((number + 1) * PAGE)));
        let mut uses = Vec::from_iter(pages.flat_map(|page| self.conflicts_in(actor, site, page, true)));
        uses.retain(|conflict| self.sites.mode(conflict.earlier.site()).idiom != Idiom::Allocation);
        uses
    }

    fn end_lifetime(&mut self, actor: &Actor, call: Option<HostCall>, address: u64, resource: Resource) {
        let Some(id) = self.shadow.starting_at(address) else { return };
        let site = self.sites.of_call(call, AccessMode::plain(Action::Write));
        for Conflict { earlier, .. } in self.unordered_uses(actor, site, id) {
            let Some(user) = self.history.turn_at(earlier.tick()).map(|(user, _)| user.clone()) else { continue };
            self.find((FindingKind::UseAfterFree, Severity::Error, [earlier.site(), SiteId::default()]), |state| {
                let (extent, stream) = (&state.shadow[id].extent, actor.command.stream);
                let is_memory = resource == Resource::Memory;
                let is_vulkans = state.sites.is_vulkans(site);
                let object = if is_vulkans { "a view or a sampler" } else { "a texture or surface object" };
                let (what, freed) = if is_memory { ("memory", "freed") } else { (object, "destroyed") };
                let how = if stream == StreamId::HOST {
                    "with no wait".to_owned()
                } else {
                    format!("in stream {}", stream.number)
                };
                Draft {
                    headline: format!("{what} is {freed} while it may still be in use"),
                    places: vec![state.label(earlier, &user, true), (site, format!("{freed} here, {how}"))],
                    notes: Vec::from_iter(is_memory.then(|| format!("it has {}", extent.describe(&state.sites)))),
                    help: match stream == StreamId::HOST {
                        true if is_vulkans => crate::vulkan::BEFORE_FREEING,
                        true => "synchronise with the stream that uses it first, since this call does not",
                        false => {
                            "free it in the stream that uses it, or make this stream wait for an event of that one"
                        }
                    }
                    .to_owned(),
                }
            });
        }
        let whole = self.shadow[id].extent.range.clone();
        self.shadow.parts_mut(id).insert(whole.clone(), Part::Freed(whole, site));
    }
}
