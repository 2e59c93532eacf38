//! Host routines: the library calls that run on the host, over the device's storage.
//!
//! Their code is not seen, only the ranges that they read and write. The runtime finds out which results depend on
//! undefined bytes, by running the routine again with other values there.

use std::ops::Range;
use std::sync::Arc;

use softwarp_ir::Action;
use softwarp_memory::event::{AccessEvent, AccessRange};

use crate::finiteness::Finiteness;
use crate::shadow::{PAGE, RegionId, RegionKind, by_page};
use crate::sites::{AccessMode, SiteId};
use crate::taint::Cause;
use crate::undefined::Use;
use crate::{Checker, HostCall, State, StreamId};

/// For one run of a routine in a stream.
pub struct RoutineCheck {
    pub checker: Arc<Checker>,
    pub stream: StreamId,
    pub call: Option<HostCall>,
}

/// What came of the undefined bytes that a routine read. The ranges are of addresses, in order.
#[derive(Default)]
pub struct UndefinedResults {
    /// The first byte that it read and that was undefined.
    pub source: u64,
    /// The results that depend on such bytes.
    pub dependent: Vec<Range<u64>>,
    /// Undefined bytes of an operand that it changes, which it left as they were.
    pub untouched: Vec<Range<u64>>,
    /// They decide whether it succeeds, or something else than its operands.
    pub decides_outcome: bool,
}

impl RoutineCheck {
    pub fn seeks_nan(&self) -> bool {
        self.checker.state.lock().seeks_nan
    }

    /// Reports the routine if it is the first whose results are worse than its operands.
    pub fn judge_finiteness(&self, name: &str, [operands, results]: [Finiteness; 2]) {
        if results <= operands {
            return;
        }
        let state = &mut *self.checker.state.lock();
        let site = state.sites.of_call(self.call.clone(), AccessMode::plain(Action::Write));
        let label = match operands {
            Finiteness::Finite => "all its operands are finite",
            _ => "its operands have an infinity, and no NaN",
        };
        state.report_first_nan(&format!("`{name}`"), results, vec![(site, label.to_owned())], Vec::new());
    }

    /// The addresses of the bytes that have an undefined bit now. Neighbouring ranges are joined.
    pub fn undefined_in(&self, range: &AccessRange) -> Vec<Range<u64>> {
        let (mut state, mut found) = (self.checker.state.lock(), Vec::<Range<u64>>::new());
        let Some((region, base)) = state.region_of(range) else { return found };
        state.take_opened_pages();
        let mut add = |more: Range<u64>| match found.last_mut() {
            Some(last) if last.end == more.start => last.end = more.end,
            _ => found.push(more),
        };
        for (page, offset, bytes) in range.rows().flat_map(|row| by_page(row - base..row - base + range.bytes)) {
            let (definedness, start) = (&state.shadow.page(region, page).0.definedness, base + u64::from(page) * PAGE);
            definedness.undefined_in(offset, bytes, |part| add(start + part.start as u64..start + part.end as u64));
        }
        found
    }

    /// For a routine that is the stream's running command.
    pub fn finish(&self, event: &AccessEvent, undefined: Option<&UndefinedResults>) {
        let mut state = self.checker.state.lock();
        let actor = state.stream_actor(self.stream);
        let [reading, writing] = [Action::Read, Action::Write]
            .map(|action| state.sites.of_call(self.call.clone(), AccessMode::plain(action)));
        let cause = undefined.and_then(|undefined| state.cause_of_routine(reading, undefined.source));
        let untouched = undefined.map_or(&[][..], |undefined| &undefined.untouched);
        for range in &event.ranges.list {
            let Some((region, base)) = state.region_of(range) else { continue };
            let site = if range.action == Action::Read { reading } else { writing };
            state.check_piece(site, range);
            for row in range.rows() {
                state.visit_range(&actor, site, (region, row - base..row - base + range.bytes));
                if range.action != Action::Read {
                    for part in without(row..row + range.bytes, untouched) {
                        state.set_definedness(region, part.start - base..part.end - base, None);
                    }
                }
            }
        }
        if let Some((undefined, cause)) = undefined.zip(cause) {
            for part in &undefined.dependent {
                let Some(region) = state.shadow.holding(part.start) else { continue };
                let base = state.shadow[region].extent.range.start;
                state.set_definedness(region, part.start - base..part.end - base, Some(cause));
            }
            if undefined.decides_outcome {
                state.report_use(cause, Use::Outcome, reading);
            }
        }
        drop(state);
        self.checker.flush();
    }
}

impl State {
    /// With the address of its start.
    fn region_of(&self, range: &AccessRange) -> Option<(RegionId, u64)> {
        self.shadow.holding(range.address).map(|region| (region, self.shadow[region].extent.range.start))
    }

    /// The read that first made the value at an address undefined, which is this one if nothing had written it.
    fn cause_of_routine(&mut self, reading: SiteId, address: u64) -> Option<Cause> {
        let (region, offset) = self.shadow.locate(address)?;
        let cause = self.shadow.byte(region, offset).cause;
        let reader = || "the library call".to_owned();
        Some(if cause == Cause::NEVER_WRITTEN { self.cause_of_read(reading, reader, region, offset) } else { cause })
    }

    /// With no cause, the bytes are defined.
    fn set_definedness(&mut self, region: RegionId, offsets: Range<u64>, cause: Option<Cause>) {
        // The host's later writes to other memory are not seen, so it has to stay defined.
        let cause = cause.filter(|_| self.shadow[region].extent.kind == RegionKind::Device);
        self.shadow.set_definedness(region, offsets, cause);
    }
}

/// The parts of a range that lie in none of the holes, which are in order.
fn without(range: Range<u64>, holes: &[Range<u64>]) -> impl Iterator<Item = Range<u64>> {
    let (first, mut start) = (holes.partition_point(|hole| hole.end <= range.start), range.start);
    let within = holes[first..].iter().take_while(move |hole| hole.start < range.end).cloned();
    let parts = within
        .chain(std::iter::once(range.end..range.end))
        .map(move |hole| std::mem::replace(&mut start, hole.end)..hole.start);
    parts.filter(|part| !part.is_empty())
}

#[test]
fn holes_are_cut_out_of_a_range() {
    let holes = [0..2, 4..6, 8..12, 20..30];
    assert_eq!(Vec::from_iter(without(1..10, &holes)), [2..4, 6..8]);
    assert_eq!(Vec::from_iter(without(12..32, &holes)), [12..20, 30..32]);
    assert_eq!(without(21..22, &holes).count(), 0);
}
