//! A wave of 64 that runs two of the program's warps of 32.
//!
//! It has one program counter. Halves that are at the same segment go through it together, and otherwise the earlier
//! one runs alone, as with the paths of one warp.

use softwarp_exec::Fault;
use softwarp_exec::stepping::{Hold, Next, Port, Position, SegmentEnd};
use softwarp_memory::event::AccessEvent;

use crate::family::BlockInGrid;

pub const HALF: usize = 32;
/// A half has its own turn after it has waited for this many segments, since the other may be waiting for it.
const PATIENCE: u32 = 4096;

pub struct Wave {
    /// The number of the first half in its block.
    first: usize,
    halves: [Half; 2],
    /// The segments for which the halves have been apart.
    apart: u32,
    diverged: bool,
    sleep_nanoseconds: u32,
    /// Of the halves that have made the current access.
    event: Option<Box<AccessEvent>>,
    /// One half has blocked or exited, and the other gone on, since this was last taken.
    pub half_has_stopped: bool,
}

#[derive(Clone, Copy)]
struct Half {
    next: Next,
    running: bool,
    /// It is through the current op, and the other half has been held.
    done: bool,
}

impl Wave {
    /// For the wave of that `index` in a block of so many `warps`.
    pub fn new(index: usize, warps: usize) -> Self {
        let half =
            |warp| Half { next: if warp < warps { Next::Blocked } else { Next::Exited }, running: false, done: false };
        Self {
            first: 2 * index,
            halves: [2 * index, 2 * index + 1].map(half),
            apart: 0,
            diverged: false,
            sleep_nanoseconds: 0,
            event: None,
            half_has_stopped: false,
        }
    }

    fn pending(&self) -> Option<usize> {
        self.halves.iter().position(|half| half.running && !half.done)
    }

    /// Executes both halves up to `until`. After a hold, it goes on with the half that was held.
    pub fn execute(
        &mut self,
        block: &mut BlockInGrid,
        until: usize,
        is_access: bool,
        port: &mut Port,
    ) -> Result<(), Hold> {
        while let Some(half) = self.pending() {
            block.stepped.execute(block.grid, self.first + half, until, port)?;
            if is_access {
                add_half(self.event.get_or_insert_default(), &port.event, half * HALF);
            }
            self.halves[half].done = true;
        }
        Ok(())
    }

    /// Ends an op that both halves have executed, and gives its event if it is an access.
    pub fn finish(&mut self) -> Option<Box<AccessEvent>> {
        self.halves.iter_mut().for_each(|half| half.done = false);
        self.event.take()
    }

    /// Executes the rest of the segment, and chooses the next.
    pub fn end_segment(&mut self, block: &mut BlockInGrid, port: &mut Port) -> Result<SegmentEnd, Hold> {
        self.execute(block, usize::MAX, false, port)?;
        // A half that has passed the end stops running, so that a hold leaves only the other.
        while let Some(half) = self.halves.iter().position(|half| half.running) {
            let ended = block.stepped.end_segment(block.grid, self.first + half)?;
            self.halves[half] = Half { next: ended.next, running: false, done: false };
            self.diverged |= ended.diverged;
            self.sleep_nanoseconds = self.sleep_nanoseconds.max(ended.sleep_nanoseconds);
            self.half_has_stopped |= !matches!(ended.next, Next::At(_));
        }
        let together = self.apart == 0;
        let next = self.choose();
        self.half_has_stopped &= matches!(next, Next::At(_));
        let diverged = std::mem::take(&mut self.diverged) || together && self.apart > 0;
        Ok(SegmentEnd { next, diverged, sleep_nanoseconds: std::mem::take(&mut self.sleep_nanoseconds) })
    }

    /// A half that resumes while the other is running waits for the end of the other's segment.
    pub fn resume(&mut self, BlockInGrid { stepped, grid }: BlockInGrid) -> Result<Option<Position>, Box<Fault>> {
        let idle = !self.halves.iter().any(|half| matches!(half.next, Next::At(_)));
        for (half, index) in self.halves.iter_mut().zip(self.first..).filter(|(half, _)| half.next == Next::Blocked) {
            half.next = stepped.resume(grid, index)?.map_or(Next::Blocked, Next::At);
        }
        Ok(match idle.then(|| self.choose()) {
            Some(Next::At(position)) => Some(position),
            _ => None,
        })
    }

    fn choose(&mut self) -> Next {
        let next =
            self.halves.map(|half| if let Next::At(position) = half.next { Some(position.segment) } else { None });
        self.apart = if matches!(next, [Some(a), Some(b)] if a != b) { self.apart.wrapping_add(1) } else { 0 };
        let ready = next.into_iter().flatten();
        let Some(chosen) = (if (self.apart / PATIENCE).is_multiple_of(2) { ready.min() } else { ready.max() }) else {
            return if self.halves.iter().all(|half| half.next == Next::Exited) { Next::Exited } else { Next::Blocked };
        };
        let mut lanes = 0;
        for (half, shift) in self.halves.iter_mut().zip([0, HALF]) {
            if let Next::At(position) = half.next
                && position.segment == chosen
            {
                (half.running, lanes) = (true, lanes | position.lanes << shift);
            }
        }
        Next::At(Position { segment: chosen, lanes })
    }
}

/// Merges as much of a half's event as the memory pipeline reads.
fn add_half(whole: &mut AccessEvent, AccessEvent { kind, lanes, ranges }: &AccessEvent, shift: usize) {
    // A half with no active lane has an empty access by lane, which must not hide the other's ranges.
    if whole.kind.is_by_lane() {
        whole.kind = *kind;
    }
    whole.ranges.list.extend(&ranges.list);
    whole.ranges.filtered_samples += ranges.filtered_samples;
    let both = &mut whole.lanes;
    (both.access, both.atomic, both.returns) = (lanes.access, lanes.atomic, lanes.returns);
    both.global |= lanes.global << shift;
    both.shared |= lanes.shared << shift;
    both.local |= lanes.local << shift;
    both.constant |= lanes.constant << shift;
    both.physical[shift..][..HALF].copy_from_slice(&lanes.physical[..HALF]);
}
