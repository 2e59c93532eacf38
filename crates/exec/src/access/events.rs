//! Makes the [`AccessEvent`]s of a kernel's instructions, for observers and for callers that step a block.

use softwarp_ir::{Op, Space, window};
use softwarp_memory::event::{AccessEvent, AccessRange, LaneAccess};

use super::narrow;
use crate::lanes::{Bits, CHUNK};
use crate::step::{Context, Outcome, Step};

impl Context<'_> {
    /// Describes the load, store or atomic that `lanes` are about to make. They count from the start of `first_chunk`.
    #[inline(always)]
    pub fn describe_lanes(&mut self, step: &Step, (first_chunk, lanes): (usize, u64), event: &mut AccessEvent) {
        let (Some(kind), Some(&access)) = (step.access_kind, step.op.access()) else { step.misshapen() };
        event.clear();
        event.kind = kind;
        let event = &mut event.lanes;
        (event.access, event.returns) = (access, step.dest_count > 0);
        event.atomic = if let Op::Atomic(_, op) = step.op { Some(op) } else { None };
        if lanes == 0 {
            return;
        }
        let (addressing, rows, chunks) = (step.addressing(), self.registers.rows(), first_chunk..self.chunks);
        let mut any_in_window = false;
        for (addresses, chunk) in event.addresses.as_chunks_mut::<CHUNK>().0.iter_mut().zip(chunks) {
            addressing.of_chunk(&rows, chunk, addresses);
            let in_window = |any, address: &u64| any | (address >> 56 == u64::from(window::SHARED >> 24));
            any_in_window |= access.space == Space::Generic && addresses.iter().fold(false, in_window);
        }
        if !any_in_window {
            return *lanes_in(event, access.space) = lanes;
        }
        for lane in Bits(lanes) {
            let (space, address) = narrow(Space::Generic, event.addresses[lane]);
            event.addresses[lane] = address;
            *lanes_in(event, space) |= 1 << lane;
        }
    }

    /// Calls `execute` for any other step that accesses memory, and describes the ranges that it used.
    pub fn describe_ranges(
        &mut self,
        step: &Step,
        event: &mut AccessEvent,
        execute: impl FnOnce(&mut Self, &Step) -> Outcome,
    ) -> Outcome {
        let Some(kind) = step.access_kind else { step.misshapen() };
        event.clear();
        let outer = self.block.ranges.replace(std::mem::take(&mut event.ranges));
        let outcome = execute(self, step);
        (event.kind, event.ranges) = (kind, self.block.ranges.take().unwrap_or_default());
        // Both the debugger and an observer may want them.
        self.block.ranges = outer.map(|_| event.ranges.clone());
        outcome
    }

    /// Adds a range to the event of the current step, if one is being made.
    #[inline(always)]
    pub fn note_range(&mut self, range: impl FnOnce() -> AccessRange) {
        if let Some(ranges) = &mut self.block.ranges {
            ranges.list.push(range());
        }
    }
}

#[inline(always)]
fn lanes_in(event: &mut LaneAccess, space: Space) -> &mut u64 {
    match space {
        Space::Global | Space::Generic => &mut event.global,
        Space::Shared => &mut event.shared,
        Space::Local => &mut event.local,
        Space::Constant | Space::Param => &mut event.constant,
    }
}
