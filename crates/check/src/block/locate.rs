//! Finds where in shadow memory each lane of an event lies.

use softwarp_exec::Bits;
use softwarp_exec::observe::{CHUNK, Lanes, MAX_CHUNKS, Reach};
use softwarp_ir::{Op, Space};
use softwarp_memory::event::{AccessEvent, LaneAccess, MAX_LANES};

use super::StepCheck;
use super::batch::{BadLane, Batch, HitGroup};
use super::bounds::Area;
use crate::State;
use crate::races::Hit;
use crate::shadow::{PAGE, PAGE_SHIFT};

/// The lanes of a host's vector.
const STRIP: usize = 8;

/// Sorts accesses that are known to be valid into a batch's groups.
struct Grouping<'a> {
    /// For the lowest page.
    group: HitGroup,
    /// The first lane's offset from that page's start.
    first: u32,
    is_one_page: bool,
    /// Of the batch's last group, counted from the lowest.
    page: Option<u32>,
    batch: &'a mut Batch,
}

impl Grouping<'_> {
    /// Adds the accesses of consecutive threads if they are in one page, and says whether they are.
    #[inline(always)]
    fn add<const N: usize>(&mut self, distances: &[u32; N], thread: u16) -> bool {
        let offset = |lane: usize| distances[lane].wrapping_add(self.first);
        if !self.is_one_page && (0..N).fold(0, |any, lane| any | offset(lane) ^ offset(0)) >> PAGE_SHIFT != 0 {
            return false;
        }
        let (page, Batch { hits, groups, .. }) = (offset(0) >> PAGE_SHIFT, &mut *self.batch);
        if self.page.replace(page) != Some(page) {
            groups.push(HitGroup { page: self.group.page + page, hits: hits.len()..0, ..self.group });
        }
        // `array::from_fn` is not inlined, and so would not get the host's vectors.
        let (mut own, first_thread) = ([Hit(0); N], u32::from(thread) << 16);
        for (lane, hit) in own.iter_mut().enumerate() {
            *hit = Hit((offset(lane) % PAGE as u32) + first_thread + ((lane as u32) << 16));
        }
        hits.extend_from_slice(&own);
        true
    }
}

/// Where the last lane's access lay, since the next lane's usually lies there too.
#[derive(Default)]
struct Cursor {
    space: Option<Space>,
    area: Area,
    /// The addresses that can join the batch's last hits: the first, and how many. They are all in one page.
    first: u64,
    count: u64,
    page_start: u64,
}

impl StepCheck<'_, '_> {
    /// For an access with only its first bytes `inside`. Compilers widen loads of variables, and AMD's widens any, but
    /// then nothing uses the rest. A copy reads only as much as it is told to.
    #[cold]
    fn may_reach_past(&self, space: Space, inside: u64) -> bool {
        let (Op::Load { access, .. }, checked) = (self.step.op, &self.launch.checked) else { return false };
        if access.partial
            || checked.kernel().shader.is_some()
            || !(self.is_amd() || access.bytes > 4 && space != Space::Global)
        {
            return access.partial;
        }
        // AMD's scalar unit loads whole words only, and its vector unit has no load of three bytes.
        let is_vector = self.is_amd() && !checked.kernel().written[self.step.origin.0 as usize].text.starts_with("s_");
        checked.used_bytes(self.step.origin, self.step.op).min(access.bytes.into())
            <= inside + if is_vector { 1 } else { 3 }
            && (access.bytes >= 4 || !is_vector)
    }

    /// Fills the batch with the accesses of a load, a store or an atomic.
    pub(super) fn locate_lanes(&mut self, state: &mut State, lanes: Lanes, event: &mut AccessEvent, batch: &mut Batch) {
        // All lanes usually read the same constant. One then stands for all, unless there is something to report.
        let addressing = self.step.addressing();
        if addressing.space == Space::Constant && addressing.low.is_uniform() && addressing.index.is_uniform() {
            let mut first = Lanes::NONE;
            lanes.iter().take(1).for_each(|lane| first.set(lane, true));
            self.locate_all(state, first, event, batch);
            if batch.bad.is_empty() && batch.is_in_defined_pages(&mut state.shadow) {
                return;
            }
        }
        self.locate_all(state, lanes, event, batch);
    }

    fn locate_all(&mut self, state: &State, lanes: Lanes, event: &mut AccessEvent, batch: &mut Batch) {
        self.context.setup().program.vector_unit().vectorize(
            #[inline(always)]
            || {
                batch.clear();
                if self.locate_together(state, lanes, batch).is_none() {
                    self.locate_by_warp(state, lanes, event, batch);
                }
                let mut end = batch.hits.len();
                for group in batch.groups.iter_mut().rev() {
                    (group.hits.end, end) = (end, group.hits.start);
                }
            },
        );
    }

    /// Does nothing unless all the lanes' accesses are valid, and in one area.
    #[inline(always)]
    fn locate_together(&mut self, state: &State, lanes: Lanes, batch: &mut Batch) -> Option<()> {
        let Reach { space, first, bytes: reach } = self.context.reach(lanes, &mut self.storage.distances)?;
        let (Area { valid, base, region, .. }, size) =
            (self.area(state, space, reach.start), self.step.addressing().bytes);
        let region =
            region.filter(|_| valid.start <= reach.start && reach.end <= valid.end && base % u64::from(size) == 0)?;
        let first_page = (reach.start - base) / PAGE;
        let mut grouping = Grouping {
            group: HitGroup { region, page: first_page as u32, bytes: size as u16, skipped: 0, hits: 0..0 },
            first: (first - base - first_page * PAGE) as u32,
            is_one_page: (reach.end - 1 - base) / PAGE == first_page,
            page: None,
            batch,
        };
        for (chunk, bits) in lanes.0.into_iter().enumerate().filter(|(_, bits)| *bits != 0) {
            let (distances, thread) = (&self.storage.distances[chunk].0, self.thread(chunk * CHUNK));
            if bits == u32::MAX && grouping.add(distances, thread) {
                continue;
            }
            for (distances, lane) in distances.as_chunks::<STRIP>().0.iter().zip((0..).step_by(STRIP)) {
                let (bits, thread) = ((bits >> lane) as u8, thread + lane);
                if !(bits == u8::MAX && grouping.add(distances, thread)) {
                    Bits(bits.into())
                        .for_each(|lane| _ = grouping.add(&[distances[lane % STRIP]], thread + lane as u16));
                }
            }
        }
        Some(())
    }

    #[inline(always)]
    fn locate_by_warp(&mut self, state: &State, lanes: Lanes, event: &mut AccessEvent, batch: &mut Batch) {
        let mut cursor = Cursor::default();
        for first_lane in (0..MAX_CHUNKS * CHUNK).step_by(MAX_LANES) {
            let described = lanes.of_warp(first_lane / MAX_LANES, MAX_LANES);
            if described == 0 {
                continue;
            }
            self.context.describe(first_lane, described, event);
            for (space, lanes) in event.lanes.by_space() {
                if cursor.space != Some(space) {
                    cursor = Cursor { space: Some(space), ..Cursor::default() };
                }
                self.locate(state, (&event.lanes, first_lane), (space, lanes), &mut cursor, batch);
            }
        }
    }

    /// For those of an event's lanes that are in one space.
    #[inline(always)]
    fn locate(
        &mut self,
        state: &State,
        (LaneAccess { access, addresses, .. }, first_lane): (&LaneAccess, usize),
        (space, lanes): (Space, u64),
        Cursor { area, first, count, page_start, .. }: &mut Cursor,
        batch: &mut Batch,
    ) {
        let (size, first_thread) = (u64::from(access.bytes), self.thread(first_lane));
        let misaligned = if access.unaligned { 0 } else { size - 1 };
        let extends =
            |address: u64, first: u64, count: u64| (address.wrapping_sub(first) < count) & (address & misaligned == 0);
        let hit = |lane: usize, address: u64, page_start: u64| {
            Hit::new(address.wrapping_sub(page_start) as u16, first_thread + lane as u16)
        };
        let mut left = Bits(lanes);
        while let Some(lane) = left.next() {
            let address = addresses[lane % MAX_LANES];
            if !extends(address, *first, *count) {
                if !area.valid.contains(&address) {
                    *area = self.area(state, space, address);
                }
                let (end, lane) = (address.saturating_add(size), first_lane + lane);
                *count = 0;
                if !area.valid.contains(&address)
                    || address & misaligned != 0
                    || end > area.valid.end && !self.may_reach_past(space, area.valid.end - address)
                {
                    match self.subword_part(state, lane, (space, address)) {
                        Some((region, part)) => batch.add_range(region, part, self.thread(lane)),
                        None => batch.bad.push(BadLane { lane, space, address, bytes: size }),
                    }
                    continue;
                }
                let Some(region) = area.region else {
                    batch.local.extend(area.is_local.then_some((lane, address as u32)));
                    continue;
                };
                let page = (address - area.base) / PAGE;
                *page_start = area.base + page * PAGE;
                let limit = area.valid.end.min(*page_start + PAGE);
                if end > limit {
                    let range = address - area.base..end.min(area.valid.end) - area.base;
                    batch.add_range(region, range, self.thread(lane));
                    continue;
                }
                *first = area.valid.start.max(*page_start);
                *count = limit - size - *first + 1;
                let hits = batch.hits.len()..0;
                batch.groups.push(HitGroup { region, page: page as u32, bytes: size as u16, skipped: 0, hits });
            }
            let (first, count, page_start) = (*first, *count, *page_start);
            if lane.is_multiple_of(CHUNK)
                && (lanes >> lane) as u32 == u32::MAX
                && let Some(chunk) = addresses[lane..].first_chunk::<CHUNK>()
                && chunk.iter().fold(true, |all, address| all & extends(*address, first, count))
            {
                batch.hits.extend((0..CHUNK).map(|next| hit(lane + next, chunk[next], page_start)));
                left.0 &= !(u64::from(u32::MAX) << lane);
            } else {
                batch.hits.push(hit(lane, address, page_start));
            }
        }
    }
}
