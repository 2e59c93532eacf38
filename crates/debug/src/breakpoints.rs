//! Where a launch's breakpoints are.

use std::collections::BTreeMap;
use std::path::Path;

use softwarp_memory::event::AccessEvent;
use softwarp_report::debug::{Breakpoint, Trigger};

use crate::kernel::DebuggedKernel;
use crate::watchpoints::writing_lanes;

#[derive(Default)]
pub struct Breakpoints {
    pub given: Vec<Breakpoint>,
    /// For each instruction, the indices into `given` of those that are there.
    at: BTreeMap<u32, Vec<usize>>,
    pub has_watchpoints: bool,
}

impl Breakpoints {
    pub fn new(given: Vec<Breakpoint>, code: &DebuggedKernel, kernel: &str) -> Self {
        let mut breakpoints = Self::default();
        for (index, Breakpoint { trigger, .. }) in given.iter().enumerate() {
            let instructions: Vec<u32> = match trigger {
                Trigger::Kernel(name) => Vec::from_iter(
                    code.segments
                        .iter()
                        .find(|segment| !segment.written.is_empty() && kernel.contains(name))
                        .map(|segment| segment.first()),
                ),
                Trigger::Instruction(line) => (0..)
                    .zip(&code.kernel().written)
                    .filter(|(_, written)| written.line == *line)
                    .map(|(at, _)| at)
                    .collect(),
                Trigger::Line(file, line) => {
                    let is_there = |instruction: &u32| {
                        let mut inlined = std::iter::successors(
                            code.kernel().written[*instruction as usize].location.as_deref(),
                            |at| at.inlined_at.as_deref(),
                        );
                        inlined.any(|at| at.line == *line && Path::new(&*at.file).ends_with(file))
                    };
                    // A compiler mixes lines, so each segment stops only at the line's first instruction.
                    code.segments.iter().filter_map(|segment| segment.written.clone().find(is_there)).collect()
                }
                Trigger::Write(..) => {
                    breakpoints.has_watchpoints = true;
                    Vec::new()
                }
            };
            instructions.into_iter().for_each(|instruction| breakpoints.at.entry(instruction).or_default().push(index));
        }
        Self { given, ..breakpoints }
    }

    /// The next instruction that has a breakpoint.
    pub fn after(&self, instruction: u32) -> Option<u32> {
        self.at.range(instruction + 1..).next().map(|(at, _)| *at)
    }

    pub fn has_any_at(&self, instruction: u32) -> bool {
        self.at.contains_key(&instruction)
    }

    pub fn hit(&self, instruction: u32, warp_lanes: WarpLanes) -> Option<&Breakpoint> {
        let mut there = self.at.get(&instruction)?.iter().map(|index| &self.given[*index]);
        // A breakpoint on a kernel that names no thread stops only its first warp.
        let is_first =
            |breakpoint: &Breakpoint| warp_lanes.first_thread == 0 && warp_lanes.block == breakpoint.block.unwrap_or(0);
        there.find(|breakpoint| {
            warp_lanes.includes(breakpoint)
                && (!matches!(breakpoint.trigger, Trigger::Kernel(_))
                    || breakpoint.thread.is_some()
                    || is_first(breakpoint))
        })
    }

    /// The number of the first watchpoint that a warp's access hits, and the thread that wrote.
    pub fn written(&self, event: &AccessEvent, warp: WarpLanes) -> Option<(u32, u32)> {
        self.given.iter().find_map(|breakpoint| {
            let lanes = writing_lanes(event, &breakpoint.trigger);
            (lanes != 0 && WarpLanes { lanes, ..warp }.includes(breakpoint))
                .then(|| (breakpoint.number, breakpoint.thread.unwrap_or(warp.first_thread + lanes.trailing_zeros())))
        })
    }
}

/// Lanes of a warp.
#[derive(Clone, Copy)]
pub struct WarpLanes {
    pub block: u64,
    pub first_thread: u32,
    pub lanes: u64,
}

impl WarpLanes {
    fn includes(self, breakpoint: &Breakpoint) -> bool {
        let has = |thread: u32| {
            thread.checked_sub(self.first_thread).is_some_and(|lane| self.lanes.unbounded_shr(lane) & 1 == 1)
        };
        breakpoint.block.is_none_or(|block| block == self.block) && breakpoint.thread.is_none_or(has)
    }
}
