//! The finding for a race.

use std::sync::atomic::Ordering;

use softwarp_ir::{AsyncGroup, Completion};
use softwarp_report::FindingKind;

use super::{Conflict, Verdict};
use crate::findings::Draft;
use crate::history::{Actor, Stamp};
use crate::shadow::RegionKind;
use crate::sites::{AccessMode, Idiom, SiteId};
use crate::{State, StreamId};

impl State {
    pub(crate) fn report_race(&mut self, conflict: Conflict, actor: &Actor) {
        let mut sites = [conflict.earlier.site(), conflict.later.site()];
        // The fault is the use's, and not the allocation's.
        sites
            .iter_mut()
            .filter(|site| self.sites.mode(**site).idiom == Idiom::Allocation)
            .for_each(|site| *site = SiteId::default());
        let (extent, checked) = (&self.shadow[conflict.region].extent, self.sites.kernel(conflict.later.site()));
        let memory = match checked.filter(|checked| !checked.has_lines) {
            None => 0,
            Some(checked) if extent.kind == RegionKind::Shared => {
                1 + checked
                    .shared_variable(conflict.offset, extent.range.end)
                    .map_or(0, |variable| u64::from(variable.offset))
            }
            Some(_) => extent.allocated_by.map_or(extent.range.start, |site| u64::from(site.0) << 32),
        };
        let key = (FindingKind::DataRace, conflict.verdict.severity(), sites);
        self.find_about(key, memory, |state| state.explain_race(conflict, actor));
    }

    /// Who made an access, and where if that is not clear.
    pub(crate) fn label(&self, stamp: Stamp, actor: &Actor, names_command: bool) -> (SiteId, String) {
        let (by, stream) = (actor.name(stamp.thread()).map(|name| format!(" by {name}")), actor.command.stream);
        let within = match self.sites.kernel(stamp.site()) {
            _ if stream == StreamId::HOST => " by the host".to_owned(),
            _ if !names_command => String::new(),
            // Its streams are ours, and not the program's.
            Some(checked) if self.sites.is_vulkans(stamp.site()) => format!(" of {}", checked.title()),
            None if self.sites.is_vulkans(stamp.site()) => {
                format!(" by {}", self.sites.place(stamp.site(), String::new()).code)
            }
            Some(checked) => format!(" of {}, in stream {}", checked.title(), stream.number),
            None => format!(" in stream {}", stream.number),
        };
        (stamp.site(), format!("{}{}{within}", self.sites.mode(stamp.site()).noun(), by.unwrap_or_default()))
    }

    fn explain_race(&self, conflict: Conflict, actor: &Actor) -> Draft {
        let Conflict { region, offset, earlier, later, verdict, .. } = conflict;
        let other = self.history.turn_at(earlier.tick()).map_or(actor, |(other, _)| other);
        let (is_one_command, extent) = (other.command.start == actor.command.start, &self.shadow[region].extent);
        let checked = self.sites.kernel(later.site());
        let note = match checked.filter(|_| extent.kind == RegionKind::Shared) {
            Some(checked) => format!("the later one is at {}", checked.name_shared(offset, extent.range.end)),
            None => format!("the later one is at byte {offset} of an allocation of {}", extent.describe(&self.sites)),
        };
        let has_host = [other, actor].iter().any(|actor| actor.command.stream == StreamId::HOST);
        let space = match extent.kind {
            RegionKind::Shared => "shared",
            RegionKind::Constant => "constant",
            _ if has_host && extent.is_managed => "managed",
            _ if has_host && [earlier, later].iter().any(|stamp| self.sites.is_vulkans(stamp.site())) => "host-visible",
            _ if has_host => "pinned",
            _ => "global",
        };
        let kernel = checked.filter(|_| is_one_command).map(|checked| format!(" of {}", checked.title()));
        let (between, help) = self.parties(conflict, [other, actor]);
        let (what, why, help) = match verdict {
            Verdict::Race => ("data race", None, help),
            Verdict::SameValue => ("data race", Some("both store the same value"), help),
            Verdict::Volatile => {
                ("unordered volatile accesses", Some("`volatile` gives no order, and nothing polls this word"), help)
            }
            Verdict::LostUpdate | Verdict::MaybeLostUpdate => (
                "lost update",
                Some("`volatile` does not make a read and a write one step, so another thread can write between them"),
                "use an atomic, such as atomicAdd, or a lock with a fence at each end",
            ),
            Verdict::MaybeAtomic => (
                "data race",
                Some("it is none if the read is an atomic in the source, which this code does not show"),
                help,
            ),
            Verdict::ReadOnlyLoad => (
                "read-only load of written data",
                Some(
                    "__ldg, const __restrict__ and textures use a cache that the same kernel's writes do not update, whatever orders them",
                ),
                "read it with a plain load, or in a later kernel",
            ),
            Verdict::AsyncProxy => (
                "missing proxy fence",
                Some("bulk copies and wgmma use the async proxy, which no barrier orders after ordinary writes"),
                "let the writing threads execute fence.proxy.async after their writes, and before the barrier",
            ),
            Verdict::TensorMapProxy => (
                "missing proxy fence",
                Some("copies read tensor maps through a cache of their own"),
                "execute fence.proxy.tensormap::generic.release after changing the map, and then its .acquire in each block that uses it",
            ),
        };
        let mut places = vec![self.label(earlier, other, !is_one_command), self.label(later, actor, !is_one_command)];
        places.sort_by_key(|(site, _)| self.sites.mode(*site).idiom == Idiom::Allocation);
        let between = match verdict {
            Verdict::ReadOnlyLoad | Verdict::AsyncProxy | Verdict::TensorMapProxy => String::new(),
            _ => format!(", between {between}"),
        };
        Draft {
            headline: format!("{what} in {space} memory{between}{}", kernel.unwrap_or_default()),
            places,
            notes: [note].into_iter().chain(why.map(str::to_owned)).collect(),
            help: help.to_owned(),
        }
    }

    /// What to call the two, and what would order them.
    fn parties(
        &self,
        Conflict { earlier, later, .. }: Conflict,
        [other, actor]: [&Actor; 2],
    ) -> (&'static str, &'static str) {
        let modes = [earlier, later].map(|stamp| self.sites.mode(stamp.site()));
        let has = |idiom| modes.iter().any(|mode| mode.idiom == idiom);
        let kernels = [earlier, later].map(|stamp| self.sites.kernel(stamp.site()));
        let warp = |stamp: Stamp| stamp.thread() / kernels[1].map_or(1, |checked| checked.kernel().warp_size as usize);
        let is_atomic = |mode: &AccessMode| mode.scope.is_some() && mode.idiom != Idiom::Volatile;
        let is_one_command = other.command.start == actor.command.start;
        let sites = [earlier, later].map(Stamp::site);
        match modes[0].completion {
            _ if sites.iter().any(|site| self.sites.is_vulkans(*site)) => {
                crate::vulkan::parties(&self.sites, sites, [other, actor], [earlier, later].map(warp))
            }
            _ if has(Idiom::Allocation) => (
                "its allocation and a use",
                "wait for the stream that allocates it, or for an event that it records after that",
            ),
            _ if has(Idiom::HostCode) => (
                if kernels.iter().any(Option::is_some) { "the host and a kernel" } else { "the host and a stream" },
                "synchronise with the stream, an event or the device before the host touches the memory",
            ),
            _ if !is_one_command && other.command.stream == actor.command.stream => (
                "a kernel and its dependent launch",
                "call cudaGridDependencySynchronize() first, in every thread that accesses it",
            ),
            _ if !is_one_command && other.command.is_pageable_upload.load(Ordering::Relaxed) => (
                "streams",
                "synchronise with the copy's stream first: a copy from pageable memory can return before its data has landed",
            ),
            _ if !is_one_command => {
                ("streams", "make one stream wait for an event that the other records, or use one stream")
            }
            _ if modes.iter().all(is_atomic) => {
                ("blocks", "widen the scope of the atomics, so that it includes both blocks")
            }
            Completion::Mbarrier => ("a copy and a thread", "wait on the copy's mbarrier first"),
            Completion::Group(AsyncGroup::Wgmma) => {
                ("wgmma and a thread", "execute wgmma.wait_group before the barrier that gives the memory back")
            }
            Completion::Group(_) => (
                "a copy and a thread",
                "wait for the copy in the thread that started it, and then synchronise with that thread",
            ),
            _ if other.start != actor.start => (
                "blocks",
                "use atomics, or order the blocks with a flag that has __threadfence() on both sides, a grid sync or a second kernel",
            ),
            _ if earlier.site() == later.site() && earlier.tick() == later.tick() => {
                ("threads", "let one thread store it, or use an atomic")
            }
            _ if warp(earlier) != warp(later) => ("warps", "put __syncthreads() between the two"),
            _ => ("lanes", "put __syncwarp() between the two; a vote or a shuffle orders no memory"),
        }
    }
}
