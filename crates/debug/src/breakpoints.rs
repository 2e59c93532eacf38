//! Where a launch's breakpoints are.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use softwarp_memory::event::AccessEvent;
use softwarp_report::debug::{Breakpoint, Trigger};

use crate::kernel::{DebuggedKernel, WrittenSegment};
use crate::watchpoints::writing_lanes;

#[derive(Default)]
pub struct Breakpoints {
    pub given: Vec<Breakpoint>,
    /// For each instruction, those that are there: the index into `given`, and whether it is the kernel's start.
    at: BTreeMap<u32, Vec<(usize, bool)>>,
    pub has_watchpoints: bool,
}

/// The instructions at which a warp begins a pass over some code. A compiler mixes lines, so a segment has at most one. It
/// has none if every way into it comes from that code, as after a call or within `a ? b : c`.
fn entries(code: &DebuggedKernel, is_there: impl Fn(u32) -> bool) -> Vec<u32> {
    let comes_from_there = |segment: &WrittenSegment| {
        let (mut pending, mut seen) = (segment.predecessors.clone(), BTreeSet::new());
        while let Some(before) = pending.pop() {
            let WrittenSegment { written, predecessors, .. } = &code.segments[before];
            match written.clone().last() {
                Some(last) if is_there(last) => {}
                None if !predecessors.is_empty() => pending.extend(predecessors.iter().filter(|_| seen.insert(before))),
                _ => return false,
            }
        }
        !segment.predecessors.is_empty()
    };
    // With `-G` lines are not mixed, so a segment that starts with another has left this one, as a loop's body does.
    let is_unoptimised = code.lacks_variables.is_none();
    let entry = |segment: &WrittenSegment| {
        let first = segment.written.clone().find(|at| is_there(*at))?;
        (is_unoptimised && first > segment.written.start || !comes_from_there(segment)).then_some(first)
    };
    code.segments.iter().filter_map(entry).collect()
}

impl Breakpoints {
    pub fn new(given: Vec<Breakpoint>, code: &DebuggedKernel, kernel: &str) -> Self {
        let (mut breakpoints, written) = (Self::default(), &code.kernel().written);
        for (index, Breakpoint { trigger, .. }) in given.iter().enumerate() {
            let is_start = matches!(trigger, Trigger::Kernel(name) if kernel.contains(name));
            let instructions: Vec<u32> = match trigger {
                Trigger::Kernel(_) if is_start => {
                    let first =
                        code.segments.iter().find(|segment| !segment.written.is_empty()).map(WrittenSegment::first);
                    let function = first.and_then(|first| Some(code.source.scopes_at(first).first()?.range.clone()));
                    Vec::from_iter(function.map(|function| code.body_of(function)).or(first))
                }
                Trigger::Kernel(name) => {
                    let meant =
                        code.source.bodies().into_iter().filter(|(own, _)| name.rsplit("::").next() == Some(own));
                    meant.map(|(_, function)| code.body_of(function)).collect()
                }
                Trigger::Instruction(line) => {
                    (0..).zip(written).filter(|(_, written)| written.line == *line).map(|(at, _)| at).collect()
                }
                Trigger::Line(file, line) => entries(code, |instruction| {
                    let mut inlined = std::iter::successors(written[instruction as usize].location.as_deref(), |at| {
                        at.inlined_at.as_deref()
                    });
                    inlined.any(|at| at.line == *line && Path::new(&*at.file).ends_with(file))
                }),
                Trigger::Write(..) => {
                    breakpoints.has_watchpoints = true;
                    Vec::new()
                }
            };
            instructions
                .into_iter()
                .for_each(|instruction| breakpoints.at.entry(instruction).or_default().push((index, is_start)));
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

    /// Those that are there for some of the lanes, each with the lanes that it is for.
    pub fn hits(&self, instruction: u32, warp: WarpLanes) -> impl Iterator<Item = (&Breakpoint, u64)> {
        self.at.get(&instruction).into_iter().flatten().filter_map(move |&(index, is_start)| {
            let breakpoint @ Breakpoint { block, thread, condition, .. } = &self.given[index];
            // A breakpoint on a kernel that chooses no thread stops only its first warp.
            let is_first = warp.first_thread == 0 && warp.block == block.unwrap_or(0);
            let counts =
                warp.includes(breakpoint) && (!is_start || thread.is_some() || condition.is_some() || is_first);
            counts.then(|| (breakpoint, thread.map_or(warp.lanes, |thread| 1 << (thread - warp.first_thread))))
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
