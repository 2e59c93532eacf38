//! Races and uninitialised reads in Blackwell's tensor memory. The engine itself checks its bounds and its allocations.
//!
//! A cell is one column of 16 lanes, the least that an instruction can reach.

use softwarp_exec::observe::CHUNK;
use softwarp_ir::tensor_memory::{COLUMNS, Fragment, LANES, Shape, Verb};
use softwarp_ir::{Action, AsyncGroup, Completion, Op};
use softwarp_memory::event::{AccessRange, RangeAccess, TensorMemoryRange};
use softwarp_report::{FindingKind, Severity};

use super::StepCheck;
use super::batch::Batch;
use super::signals::BarrierUse;
use crate::State;
use crate::findings::Draft;
use crate::history::Stamp;
use crate::order::Standpoint;
use crate::races::Witness;
use crate::sites::{AccessMode, Idiom, SiteId};
use crate::taint::{Cause, Taint};
use crate::undefined::{Read, UndefinedSource};

const CELL_LANES: u32 = 16;
const BY_TENSOR_CORES: Completion = Completion::Group(AsyncGroup::TensorCore);

/// An access, as its end is ordered and as its issue is.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Touch {
    done: Stamp,
    issued: Stamp,
}

#[derive(Clone, Default)]
struct Cell {
    write: Touch,
    /// Since then, the last of each of a few warps.
    reads: [Touch; 3],
}

#[derive(Clone, Default)]
struct Column {
    cells: [Cell; (LANES / CELL_LANES) as usize],
    /// Its undefined lanes, and why the last of them became so.
    undefined: u128,
    cause: Cause,
}

pub struct TensorShadow(Vec<Column>);

impl Default for TensorShadow {
    fn default() -> Self {
        Self(vec![Column::default(); COLUMNS as usize])
    }
}

/// The rows of A and the columns of B that have an undefined element.
#[derive(Default)]
struct Spoiled {
    rows: u128,
    /// The same rows by their lanes, for an A in tensor memory.
    lanes: u128,
    columns: [u128; 2],
    cause: Cause,
}

impl StepCheck<'_, '_> {
    pub(super) fn access_tensor_memory(
        &mut self,
        state: &mut State,
        mode: AccessMode,
        ranges: &mut RangeAccess,
        batch: &mut Batch,
    ) -> Vec<BarrierUse> {
        let Op::TensorMemory(op) = self.step.op else { return Vec::new() };
        let (site, now) = (self.site(state, mode), state.history.now);
        if let Verb::Commit { .. } = op.verb {
            return ranges.list.iter().filter_map(|range| self.arrive_with_copy(state, site, range, now)).collect();
        }
        let mut spoiled = [Spoiled::default(), Spoiled::default()];
        if let Some(first) = ranges.list.first() {
            let idiom = if op.verb == Verb::Allocate { Idiom::ColumnAddress } else { mode.idiom };
            let site = self.site(state, AccessMode { action: first.action, idiom, ..mode });
            let is_defined = self.access_lines(state, site, &ranges.list, batch, false);
            if first.action == Action::Write {
                batch.define(&mut state.shadow);
            } else if !is_defined && let Verb::Mma(_) = op.verb {
                self.find_spoiled_lines(state, site, ranges, &mut spoiled);
            }
        }
        for range in &ranges.tensor_memory {
            let known = state.clusters.of(&self.order.actor, self.storage).tensor_memory.remove(&range.rank);
            let mut shadow = known.unwrap_or_default();
            let columns =
                &mut shadow.0[range.columns.start.min(COLUMNS) as usize..range.columns.end.min(COLUMNS) as usize];
            if op.verb == Verb::Allocate {
                columns.fill(Column { undefined: !0, cause: Cause::NEVER_WRITTEN, ..Column::default() });
            } else {
                let action = if range.action == Action::Read { Action::Read } else { Action::Write };
                let site = self.site(state, AccessMode { action, ..mode });
                self.find_tensor_races(state, site, range, columns);
                self.follow_definedness(state, (site, op.verb), range, columns, &mut spoiled[range.rank as usize % 2]);
            }
            state.clusters.of(&self.order.actor, self.storage).tensor_memory.insert(range.rank, shadow);
        }
        Vec::new()
    }

    fn find_tensor_races(
        &mut self,
        state: &mut State,
        site: SiteId,
        range: &TensorMemoryRange,
        columns: &mut [Column],
    ) {
        let (thread, mode, now) = (self.thread(range.lane.into()), state.sites.mode(site), state.history.now);
        let in_order = self.site(state, AccessMode::plain(mode.action));
        let touch = Touch {
            done: Stamp::new(now, site, mode.completion != Completion::ProgramOrder).by(thread),
            issued: Stamp::new(now, in_order, false).by(thread),
        };
        self.order.has_copies = true;
        let since = state.history.switch_to(&self.order.actor);
        let standpoint = Standpoint { history: &state.history, sites: &state.sites, since, born: 0, is_private: false };
        let (mut witness, mut known, mut race) = (self.order.witness(standpoint, thread), [Touch::default(); 2], None);
        let mut is_ordered = |earlier: Touch| {
            let before = state.sites.mode(earlier.done.site());
            let is_same_warp = earlier.done.thread() / CHUNK == usize::from(thread) / CHUNK;
            match (before.completion == BY_TENSOR_CORES, mode.completion == BY_TENSOR_CORES) {
                // The tensor cores work in the order of issue.
                (true, true) => witness.knows(thread, earlier.issued),
                (false, false) if is_same_warp && mode.action != Action::Read => true,
                _ => witness.knows(thread, earlier.done),
            }
        };
        for (number, column) in range.columns.clone().zip(columns) {
            for (_, cell) in
                (0..).zip(&mut column.cells).filter(|(at, _)| (range.lanes >> (at * CELL_LANES)) as u16 != 0)
            {
                let reads = if mode.action == Action::Read { &[][..] } else { &cell.reads };
                for &earlier in [cell.write].iter().chain(reads).filter(|earlier| earlier.done != Stamp::default()) {
                    if !known.contains(&earlier) && race.is_none() && !is_ordered(earlier) {
                        race = Some((earlier.done, number));
                    }
                    known = if known[0] == earlier { known } else { [earlier, known[0]] };
                }
                if mode.action == Action::Read {
                    let is_own = |read: &Touch| read.done.thread() / CHUNK == usize::from(thread) / CHUNK;
                    let replaced = cell.reads.iter_mut().min_by_key(|read| (!is_own(read), read.done.tick()));
                    replaced.into_iter().for_each(|read| *read = touch);
                } else {
                    *cell = Cell { write: touch, ..Cell::default() };
                }
            }
        }
        race.into_iter().for_each(|(earlier, column)| self.report_tensor_race(state, [earlier, touch.done], column));
    }

    fn report_tensor_race(&self, state: &mut State, stamps: [Stamp; 2], column: u32) {
        let sites = stamps.map(Stamp::site);
        state.find((FindingKind::DataRace, Severity::Error, sites), |state| {
            let place = |stamp: Stamp| {
                let name = state.history.turn_at(stamp.tick()).and_then(|(actor, _)| actor.name(stamp.thread()));
                (stamp.site(), format!("{} by {}", state.sites.mode(stamp.site()).noun(), name.unwrap_or_default()))
            };
            let wait = match state.sites.mode(sites[0]).completion {
                Completion::Group(AsyncGroup::TensorLoads) => "tcgen05.wait::ld, and then synchronise the threads",
                Completion::Group(AsyncGroup::TensorStores) => "tcgen05.wait::st, and then synchronise the threads",
                _ => "tcgen05.commit and its mbarrier",
            };
            Draft {
                headline: format!("kernel `{}` has a data race in tensor memory", self.launch.checked.name),
                places: stamps.map(place).into(),
                notes: vec![format!("both access column {column}")],
                help: format!("wait for the first with {wait}"),
            }
        });
    }

    fn find_spoiled_lines(&self, state: &mut State, site: SiteId, ranges: &RangeAccess, spoiled: &mut [Spoiled; 2]) {
        let Some(shape) = ranges.tensor_memory.iter().find_map(|range| range.product) else { return };
        let own = self.order.actor.block as usize % self.storage.shape.cluster_blocks() as usize;
        for line in &ranges.list {
            let Some((region, offsets)) =
                self.area(state, line.space, line.address).within_region(line.address, line.bytes)
            else {
                continue;
            };
            if state.shadow.is_defined(region, offsets.clone()) {
                continue;
            }
            let mut bytes = Vec::from_iter(offsets.clone().map(|offset| state.shadow.byte(region, offset)));
            state.blame_unwritten(&mut bytes, site, || self.name(line.lane.into()), (region, offsets.start));
            let (side, first) = (line.within_copy / AccessRange::LINE_OF_B, line.within_copy % AccessRange::LINE_OF_B);
            let is_remote = line.address >> softwarp_ir::window::RANK_SHIFT != 0;
            for (byte, taint) in (0..).zip(bytes).filter(|(_, taint)| taint.bits != 0) {
                let across = if shape.transposed[side as usize % 2] { 8 * byte / shape.factors[0].bits() } else { 0 };
                let (index, cause) = (first + across, taint.cause.computed());
                if side == 0 {
                    let part = &mut spoiled[(own + usize::from(is_remote)) % 2];
                    (part.rows, part.cause) = (part.rows | 1 << (index % LANES), cause);
                    continue;
                }
                for part in spoiled.iter_mut() {
                    part.columns[index as usize / 128 % 2] |= 1 << (index % 128);
                    part.cause = cause;
                }
            }
        }
    }

    fn follow_definedness(
        &mut self,
        state: &mut State,
        (site, verb): (SiteId, Verb),
        range: &TensorMemoryRange,
        columns: &mut [Column],
        spoiled: &mut Spoiled,
    ) {
        for (number, column) in range.columns.clone().zip(&mut *columns).filter(|_| range.action != Action::Write) {
            if column.undefined & range.lanes != 0 && column.cause == Cause::NEVER_WRITTEN {
                column.cause = state.cause_at(site, |_| Read {
                    site,
                    label: format!("read by {}", self.name(range.lane.into())),
                    note: Some(format!("nothing had written column {number} of tensor memory")),
                    source: UndefinedSource::Tensor,
                });
            }
        }
        if range.action == Action::Write {
            columns.iter_mut().for_each(|column| column.undefined &= !range.lanes);
        }
        match (verb, range.product) {
            (Verb::Load(fragment) | Verb::Store(fragment), _) => self.move_taints(fragment, range, columns),
            (_, Some(shape)) => spoil_product(shape, range, columns, spoiled),
            // Eight columns are an A. Scale factors and metadata are often padded with what nothing has written.
            (Verb::Mma(product), _)
                if range.action == Action::Read && product.a_in_tensor_memory && columns.len() == 8 =>
            {
                for column in columns.iter().filter(|column| column.undefined & range.lanes != 0) {
                    (spoiled.lanes, spoiled.cause) =
                        (spoiled.lanes | column.undefined & range.lanes, column.cause.computed());
                }
            }
            _ => {}
        }
    }

    /// Between a warp's registers and one of its fragment's runs.
    fn move_taints(&mut self, fragment: Fragment, range: &TensorMemoryRange, columns: &mut [Column]) {
        let (first, data) = (usize::from(range.lane) / CHUNK * CHUNK, &self.step.sources()[1..]);
        if self.taints().lanes(data).is_empty() && columns.iter().all(|column| column.undefined & range.lanes == 0) {
            return;
        }
        let start = self.context.register(self.step.sources()[0], range.lane.into()) & 0xffff;
        for (thread, word) in
            (0..CHUNK).flat_map(|thread| (0..usize::from(fragment.words)).map(move |word| (thread, word)))
        {
            let (lane, column) = fragment.place(thread as u32, word as u32);
            let (bit, halves) = (1 << (range.lanes.trailing_zeros() + lane), 1 + usize::from(fragment.packed));
            let Some(at) = (start + column).checked_sub(range.columns.start) else { continue };
            for (half, column) in columns.iter_mut().skip(at as usize).take(halves).enumerate() {
                let bits = if fragment.packed { 0xffff << (16 * half) } else { u32::MAX };
                if range.action == Action::Read && column.undefined & bit != 0 {
                    self.storage.results.push((first + thread, word, Taint { bits, cause: column.cause }));
                } else if range.action == Action::Write
                    && let taint = self.taints().get(data[word], first + thread)
                    && taint.bits & bits != 0
                {
                    (column.undefined, column.cause) = (column.undefined | bit, taint.cause);
                }
            }
        }
    }
}

fn spoil_product(shape: Shape, range: &TensorMemoryRange, columns: &mut [Column], spoiled: &Spoiled) {
    let (first, is_clean) =
        (range.lanes.trailing_zeros(), spoiled.rows | spoiled.lanes == 0 && spoiled.columns == [0; 2]);
    for (number, column) in (0..).zip(columns) {
        for group in shape.groups().take_while(|_| !is_clean) {
            let (of_b, lane) = (group.column + number, first + group.lane);
            let is_spoiled = spoiled.columns[of_b as usize / 128] >> (of_b % 128) & 1 == 1;
            let rows = if is_spoiled { u16::MAX } else { (spoiled.rows >> group.row | spoiled.lanes >> lane) as u16 };
            if rows != 0 {
                (column.undefined, column.cause) = (column.undefined | u128::from(rows) << lane, spoiled.cause);
            }
        }
    }
}
