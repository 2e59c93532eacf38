//! A stream's copies and fills, and its writes of values and waits for them.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use softwarp_ir::{Action, Scope};
use softwarp_memory::event::{AccessEvent, AccessObserver, AccessRange};
use softwarp_report::{FindingKind, Severity};

use crate::findings::{Draft, bytes};
use crate::history::{Actor, Stamp};
use crate::order::LEVELS;
use crate::shadow::{PAGE, RegionId, RegionKind, by_page};
use crate::sites::{AccessMode, Idiom, SiteId};
use crate::taint::Cause;
use crate::undefined::Use;
use crate::{Checker, HostCall, State, StreamId};

/// Fewer unwritten bytes in a row may be a structure's padding.
const LEAST_GAP: u64 = 16;
const MOST_SIGNAL_BYTES: u64 = 8;

/// Is made in the call that submits a copy, so that findings can name that call.
struct CopyCheck {
    checker: Arc<Checker>,
    stream: StreamId,
    call: Option<HostCall>,
    kind: CopyKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CopyKind {
    Plain,
    /// A synchronous copy from pageable memory to the device, which returns once it has staged its bytes.
    PageableUpload,
    /// `cuStreamWriteValue32` and its like, which release what the stream has done.
    Value,
}

/// The uninitialised bytes of a copy to the host.
#[derive(Default)]
struct Unwritten {
    bytes: u64,
    in_a_row: u64,
    first_gap: Option<(RegionId, u64)>,
}

impl Checker {
    /// For one copy or fill that the calling thread submits to the stream.
    pub fn copy_observer(self: &Arc<Self>, stream: StreamId, kind: CopyKind) -> Arc<dyn AccessObserver> {
        Arc::new(CopyCheck { checker: self.clone(), stream, call: self.host.call(), kind })
    }

    /// The stream's running command has waited until a word had some value.
    pub fn value_arrived(&self, stream: StreamId, address: u64, bytes: u64, call: Option<HostCall>) {
        let state = &mut *self.state.lock();
        let Some((region, offset)) = state.shadow.locate(address) else { return };
        let mut released = state.shadow[region].released_at(offset).cloned().unwrap_or_default();
        if state.shadow[region].extent.kind == RegionKind::Mapped {
            released.join(&state.streams.host);
        }
        state.streams.order_after(stream, released);
        let (actor, site) = (state.stream_actor(stream), state.sites.of_wait(call));
        // A plain write of the word is the signal that was meant, though it releases nothing.
        state.conflicts_in(&actor, site, (region, offset..offset + bytes), false);
    }
}

impl AccessObserver for CopyCheck {
    fn observe(&self, event: &AccessEvent) {
        let sides =
            [Action::Write, Action::Read].map(|action| event.ranges.list.iter().find(|range| range.action == action));
        if let Some(first) = event.ranges.list.first() {
            self.check(sides, first);
        }
    }
}

/// The first address that both have, unless they are the same bytes in the same order, which does no harm.
fn overlap(to: &AccessRange, from: &AccessRange) -> Option<u64> {
    let (mut written, mut read) = (to.rows().peekable(), from.rows().peekable());
    while let (Some(&a), Some(&b)) = (written.peek(), read.peek()) {
        if a != b && a.abs_diff(b) < to.bytes {
            return Some(a.max(b));
        }
        if a < b {
            written.next()
        } else {
            read.next()
        };
    }
    None
}

impl CopyCheck {
    /// `sides` are the destination and the source. `None` is pageable host memory, or a fill's pattern.
    fn check(&self, sides: [Option<&AccessRange>; 2], shape: &AccessRange) {
        let (mut state, width) = (self.checker.state.lock(), shape.bytes);
        let actor = state.stream_actor(self.stream);
        actor.command.is_pageable_upload.store(self.kind == CopyKind::PageableUpload, Ordering::Relaxed);
        let is_word = width <= MOST_SIGNAL_BYTES && shape.rows().nth(1).is_none();
        let (scope, idiom) = match self.kind {
            CopyKind::Value => (Some(Scope::System), Idiom::None),
            _ => (None, if is_word { Idiom::SmallCopy } else { Idiom::None }),
        };
        let [writing, reading] = [Action::Write, Action::Read].map(|action| {
            state.sites.of_call(self.call.clone(), AccessMode { scope, idiom, ..AccessMode::plain(action) })
        });
        if let [Some(to), Some(from)] = sides
            && let Some(address) = overlap(to, from)
        {
            state.report_overlap(writing, address);
        }
        sides
            .iter()
            .zip([writing, reading])
            .for_each(|(range, site)| range.iter().for_each(|range| state.check_piece(site, range)));
        let (mut unwritten, mut total, mut source) = (Unwritten::default(), 0, None);
        let mut rows = sides.map(|range| range.map(AccessRange::rows));
        for _ in shape.rows() {
            let [to, from] = rows.each_mut().map(|rows| state.shadow.locate(rows.as_mut()?.next()?));
            if is_word {
                state.signal(&actor, to, from, self.kind);
            }
            if let (Some((region, 0)), None) = (to, from)
                && state.fill_untouched(&actor, writing, region, width)
            {
                continue;
            }
            from.into_iter()
                .for_each(|(region, start)| state.visit_range(&actor, reading, (region, start..start + width)));
            to.into_iter()
                .for_each(|(region, start)| state.visit_range(&actor, writing, (region, start..start + width)));
            // What the host can read is reported at once, and so is defined from then on.
            let (for_host, on_device) = match to {
                Some((region, _))
                    if !matches!(state.shadow[region].extent.kind, RegionKind::Device | RegionKind::Constant) =>
                {
                    (to, None)
                }
                _ => (None, to),
            };
            state.carry_definedness(reading, on_device, from, width, &mut unwritten);
            for_host
                .into_iter()
                .for_each(|(region, start)| state.shadow.set_definedness(region, start..start + width, None));
            (total, source) = (total + width, source.or(from));
        }
        if let Some(first) = if unwritten.bytes == total { source } else { unwritten.first_gap } {
            state.report_unwritten(reading, first, unwritten.bytes, total);
        }
        drop(state);
        self.checker.flush();
    }
}

impl State {
    /// A copy of a word releases what its stream has done, and acquires what a kernel has released through it.
    fn signal(&mut self, actor: &Actor, to: Option<(RegionId, u64)>, from: Option<(RegionId, u64)>, kind: CopyKind) {
        let (command, now) = (&actor.command, self.history.now);
        if let Some((region, offset)) = to {
            let mut released = command.known.clone();
            released.raise(command.stream.component(), now);
            let region = &mut self.shadow[region];
            let flag = region.flag(offset, command.floor, now);
            flag.released[LEVELS - 1].1.join(&released);
            flag.is_signal = kind == CopyKind::Value;
            if kind == CopyKind::Value && region.extent.kind == RegionKind::Mapped {
                self.watch.offer(region.extent.range.start + offset, &released, &mut self.streams.host);
            }
        }
        if let Some(released) = from.and_then(|(region, offset)| self.shadow[region].signal_at(offset).cloned()) {
            self.streams.order_after(command.stream, released);
        }
    }

    /// Writes all of an allocation that has no shadow yet, since most of a large one may never be used. Says whether it did.
    fn fill_untouched(&mut self, actor: &Actor, site: SiteId, id: RegionId, bytes: u64) -> bool {
        let (stamp, region) = (Stamp::new(self.history.now, site, false), &self.shadow[id]);
        let is_whole = region.bytes() == bytes
            && self.sites.mode(site).scope.is_none()
            && region.has_no_pages()
            && self.command_knows(actor, region.filled);
        if is_whole {
            self.touch(actor.command.stream, id, 0..bytes, Action::Write);
            (self.shadow[id].starts_defined, self.shadow[id].filled) = (true, stamp);
        }
        is_whole
    }

    fn report_overlap(&mut self, site: SiteId, address: u64) {
        self.find((FindingKind::DataRace, Severity::Error, [site, SiteId::default()]), |state| Draft {
            headline: "a copy's source and destination overlap".to_owned(),
            places: vec![(site, "it reads and writes the same bytes, in no order".to_owned())],
            notes: Vec::from_iter(state.shadow.locate(address).map(|(region, offset)| {
                format!(
                    "the first is byte {offset} of an allocation of {}",
                    state.shadow[region].extent.describe(&state.sites)
                )
            })),
            help: "copy through another buffer, or in parts that do not overlap".to_owned(),
        });
    }

    fn carry_definedness(
        &mut self,
        reading: SiteId,
        to: Option<(RegionId, u64)>,
        from: Option<(RegionId, u64)>,
        width: u64,
        unwritten: &mut Unwritten,
    ) {
        let mut done = 0;
        let mut told = Cause::NEVER_WRITTEN;
        for (page, offset, bytes) in by_page(from.map_or(0..width, |(_, start)| start..start + width)) {
            let source = from.map(|(region, _)| &self.shadow.page(region, page).0.definedness);
            let source = source.filter(|source| !source.is_defined(offset, bytes)).cloned();
            let taint = |index: u64| source.as_ref().map(|source| source.byte(usize::from(offset) + index as usize));
            match (to, from) {
                (Some((region, start)), _) => {
                    for (page, offset, bytes) in by_page(start + done..start + done + u64::from(bytes)) {
                        let (target, range) = (
                            &mut self.shadow.page(region, page).0.definedness,
                            offset.into()..usize::from(offset + bytes),
                        );
                        let skipped = u64::from(page) * PAGE + u64::from(offset) - start - done;
                        match source {
                            None => target.define(range),
                            Some(_) => range
                                .zip((skipped..).map_while(taint))
                                .for_each(|(at, taint)| target.set_byte(at, taint)),
                        }
                    }
                }
                (None, Some((region, start))) if source.is_some() => {
                    for (index, taint) in (0..bytes.into()).filter_map(|index| Some((index, taint(index)?))) {
                        let is_unwritten = taint.bits != 0 && taint.cause == Cause::NEVER_WRITTEN;
                        unwritten.bytes += u64::from(is_unwritten);
                        unwritten.in_a_row = if is_unwritten { unwritten.in_a_row + 1 } else { 0 };
                        if unwritten.in_a_row == LEAST_GAP {
                            unwritten
                                .first_gap
                                .get_or_insert((region, (start + done + index + 1).saturating_sub(LEAST_GAP)));
                        }
                        if taint.bits != 0
                            && taint.cause.matters_to_host()
                            && std::mem::replace(&mut told, taint.cause) != taint.cause
                        {
                            self.report_use(taint.cause, Use::Host, reading);
                        }
                    }
                }
                _ => unwritten.in_a_row = 0,
            }
            done += u64::from(bytes);
        }
    }

    /// Programs often fetch a whole buffer of which they use a part, so that is only a warning.
    fn report_unwritten(&mut self, reading: SiteId, (region, offset): (RegionId, u64), unwritten: u64, total: u64) {
        let severity = if unwritten == total { Severity::Error } else { Severity::Warning };
        self.find((FindingKind::UninitializedRead, severity, [reading, SiteId::default()]), |state| Draft {
            headline: "a copy brings uninitialised global memory to the host".to_owned(),
            places: vec![(reading, format!("nothing had written {unwritten} of its {}", bytes(total)))],
            notes: vec![format!(
                "they start at byte {offset} of an allocation of {}",
                state.shadow[region].extent.describe(&state.sites)
            )],
            help: "see that the kernel which should write them ran and covered them, or copy less".to_owned(),
        });
    }
}
