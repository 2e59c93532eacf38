//! Matches access events against watched memory.

use softwarp_exec::Bits;
use softwarp_ir::{Action, Space, window};
use softwarp_memory::event::{AccessEvent, AccessRange};
use softwarp_report::debug::{Address, Breakpoint, Trigger};

const MBARRIER_BYTES: u64 = 8;

/// The lanes that write what a trigger watches. A stream's copy counts as lane 0.
pub fn writing_lanes(AccessEvent { kind, lanes, ranges }: &AccessEvent, trigger: &Trigger) -> u64 {
    let (space, start, bytes, in_space) = match *trigger {
        Trigger::Write(Address::Global(start), bytes) => (Space::Global, start, bytes, lanes.global),
        Trigger::Write(Address::Shared(start), bytes) => (Space::Shared, start, bytes, lanes.shared),
        Trigger::Kernel(_) | Trigger::Line(..) | Trigger::Instruction(_) => return 0,
    };
    let overlaps = |address: u64, size: u64| {
        // A shared address may name any block of the cluster.
        let address = if space == Space::Shared { address % (1 << window::RANK_SHIFT) } else { address };
        address < start.saturating_add(bytes.into()) && start < address.saturating_add(size)
    };
    let writes = |range: &&AccessRange| {
        range.action != Action::Read && range.space == space && range.rows().any(|row| overlaps(row, range.bytes))
            || space == Space::Shared && range.barrier.is_some_and(|barrier| overlaps(barrier.into(), MBARRIER_BYTES))
    };
    let storing = Bits(if kind.action == Action::Read { 0 } else { in_space })
        .filter(|lane| overlaps(lanes.addresses[*lane], lanes.access.bytes.into()));
    storing.chain(ranges.list.iter().filter(writes).map(|range| range.lane.into())).fold(0, |all, lane| all | 1 << lane)
}

/// Watches the streams' copies and fills. These have no warp to show, so a hit waits for a kernel to stop in.
#[derive(Default)]
pub struct CopyWatch {
    pub breakpoints: Vec<Breakpoint>,
    /// The number of the watchpoint.
    pub hit: Option<u32>,
}

impl CopyWatch {
    pub fn observe(&mut self, event: &AccessEvent) {
        let is_hit = |breakpoint: &&Breakpoint| {
            (breakpoint.block, breakpoint.thread) == (None, None) && writing_lanes(event, &breakpoint.trigger) != 0
        };
        self.hit = self.hit.or_else(|| self.breakpoints.iter().find(is_hit).map(|breakpoint| breakpoint.number));
    }
}
