//! A stream's copies and fills.

use std::sync::Arc;

use softwarp_ir::{Action, Scope};
use softwarp_memory::event::{AccessEvent, AccessObserver, AccessRange};
use softwarp_report::{FindingKind, Severity};

use crate::clock::Tick;
use crate::findings::{Draft, bytes};
use crate::history::{Actor, History, Stamp};
use crate::order::LEVELS;
use crate::races::{Class, Conflict, Hit, Visit, Witness};
use crate::shadow::{PAGE, RegionId, RegionKind, by_page};
use crate::sites::{AccessMode, SiteId};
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
    pub fn copy_observer(self: &Arc<Self>, stream: StreamId) -> Arc<dyn AccessObserver> {
        Arc::new(CopyCheck { checker: self.clone(), stream, call: self.host.call() })
    }
}

impl AccessObserver for CopyCheck {
    fn observe(&self, event: &AccessEvent) {
        let ranges = &event.ranges.list;
        let Some(first) = ranges.first() else { return };
        let mut sides = [Action::Write, Action::Read]
            .map(|action| ranges.iter().find(|range| range.action == action).map(AccessRange::rows));
        let rows = first.rows().map(|_| sides.each_mut().map(|rows| rows.as_mut()?.next()));
        self.check_rows(rows, first.bytes);
    }
}

impl CopyCheck {
    /// Each row has its destination and its source. `None` is pageable host memory, or a fill's pattern.
    fn check_rows(&self, rows: impl Iterator<Item = [Option<u64>; 2]>, width: u64) {
        let mut state = self.checker.state.lock();
        let actor = Actor { command: state.streams.running(self.stream), start: state.history.advance(), block: 0 };
        let now = state.history.switch_to(&actor);
        // Copying a word is how the host talks to a kernel that keeps running.
        let scope = (width <= MOST_SIGNAL_BYTES && state.streams.running_count() > 1).then_some(Scope::System);
        let [reading, writing] = [Action::Read, Action::Write]
            .map(|action| state.sites.of_call(self.call.clone(), AccessMode { scope, ..AccessMode::plain(action) }));
        let (mut unwritten, mut total, mut source) = (Unwritten::default(), 0, None);
        for row in rows {
            let [to, from] = row.map(|address| {
                let region = state.shadow.holding(address?)?;
                Some((region, address? - state.shadow[region].extent.range.start))
            });
            if let (Some((region, 0)), None, None) =
                (to.map(|(region, start)| (&mut state.shadow[region], start)), from, scope)
                && region.bytes() == width
                && region.is_untouched()
            {
                // Most of a large allocation may never be used.
                (region.starts_defined, region.filled) = (true, Stamp::new(now, writing, false));
                continue;
            }
            from.into_iter().for_each(|from| state.visit_row(&actor, reading, from, width));
            to.into_iter().for_each(|to| state.visit_row(&actor, writing, to, width));
            let to = to.filter(|(region, _)| {
                matches!(state.shadow[*region].extent.kind, RegionKind::Device | RegionKind::Constant)
            });
            state.carry_definedness(reading, to, from, width, &mut unwritten);
            (total, source) = (total + width, source.or(from));
        }
        if let Some(first) = if unwritten.bytes == total { source } else { unwritten.first_gap } {
            state.report_unwritten(reading, first, unwritten.bytes, total);
        }
        drop(state);
        self.checker.flush();
    }
}

struct CopyWitness<'a> {
    actor: &'a Actor,
    history: &'a History,
}

impl Witness for CopyWitness<'_> {
    fn floor(&self) -> Tick {
        self.actor.command.floor
    }

    fn surely_knows(&mut self, _: u16, stamp: Stamp) -> bool {
        self.history.turn_at(stamp.tick()).is_none_or(|(other, _)| {
            let known = &self.actor.command.known;
            let covered =
                other.known_to(known).max(known.get(crate::clock::Component::Thread(other.start, stamp.thread())));
            other.start == self.actor.start || stamp.tick() <= covered
        })
    }

    fn knows(&mut self, thread: u16, stamp: Stamp) -> bool {
        self.surely_knows(thread, stamp)
    }
}

impl State {
    pub(crate) fn visit_row(&mut self, actor: &Actor, site: SiteId, (region, start): (RegionId, u64), width: u64) {
        let class = Class::of(self.sites.mode(site));
        if class == Class::StrongWrite {
            let flag = self.shadow[region].flags.entry(start).or_default();
            flag.released[LEVELS - 1].1.join(&actor.command.known);
            flag.tick = self.history.now;
        }
        let visit = Visit {
            stamp: Stamp::new(self.history.now, site, false),
            class,
            has_narrow_scope: false,
            leaves_no_trace: false,
        };
        let mut conflicts = Vec::new();
        for (number, offset, bytes) in by_page(start..start + width) {
            let ((page, grown), witness) =
                (self.shadow.page(region, number), &mut CopyWitness { actor, history: &self.history });
            page.visit(visit, (&[Hit { offset, thread: 0 }], bytes), witness, grown, |hit, earlier| {
                conflicts.push(Conflict::new(region, number, hit, earlier, visit));
            });
            self.shadow.count_accesses(usize::from(bytes) / 4);
        }
        conflicts.retain(|conflict| !self.are_morally_strong(*conflict, actor));
        conflicts.into_iter().for_each(|conflict| self.report_race(conflict, actor, false));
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
