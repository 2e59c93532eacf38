//! What is recorded during a launch for pages and traces.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use softwarp_exec::Bits;
use softwarp_memory::event::{AccessEvent, MAX_LANES};
use softwarp_report::Stall;
use softwarp_report::trace::{BlockSpan, Instruction, LaunchTrace, MachineOp, Phase, WarpTrack};

use crate::launch::TimedLaunch;
use crate::sm::WarpSlot;
use crate::summary;
use crate::tally::Tally;
use crate::time::Cycle;

/// The first SM's warps are followed for so many instructions.
pub const WATCHED_ISSUES: u32 = 10_000;
const MOST_BLOCKS: u64 = 20_000;
/// Addresses are shown from a multiple of this, which keeps their banks and sectors.
const ALIGNMENT: u64 = 256;

/// A warp on the first SM: its block, its number there, and its slot.
pub type Watched = (u64, u32, WarpSlot);

#[derive(Clone, Default)]
pub struct Recording {
    pub phases: Vec<(Watched, Phase)>,
    /// By op.
    requests: BTreeMap<u32, WorstRequest>,
    pub is_cut: bool,
}

#[derive(Clone)]
struct WorstRequest {
    /// The greatest is kept, which does not depend on the order in which SMs ran.
    rank: (u64, Reverse<(Cycle, u32)>),
    lanes: u64,
    addresses: [u64; MAX_LANES],
}

impl Recording {
    #[cold]
    pub fn phase(&mut self, warp: Watched, time: std::ops::Range<Cycle>, stall: Option<Stall>, op: u32, lanes: u64) {
        let phase = Phase { start: time.start, end: time.end, stall, op, lanes };
        self.phases.extend((!time.is_empty()).then_some((warp, phase)));
    }

    #[cold]
    pub fn request(&mut self, op: u32, transactions: u64, (now, sm): (Cycle, u32), event: &AccessEvent) {
        let lanes =
            [event.lanes.global, event.lanes.shared, event.lanes.constant].into_iter().find(|lanes| *lanes != 0);
        let rank = (transactions, Reverse((now, sm)));
        if let Some(lanes) = lanes.filter(|_| self.requests.get(&op).is_none_or(|known| known.rank < rank)) {
            self.requests.insert(op, WorstRequest { rank, lanes, addresses: event.lanes.physical });
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.phases.extend(&other.phases);
        self.is_cut |= other.is_cut;
        for (op, request) in &other.requests {
            if self.requests.get(op).is_none_or(|known| known.rank < request.rank) {
                self.requests.insert(*op, request.clone());
            }
        }
    }
}

/// How many SMs have their blocks recorded.
pub fn sms_shown(blocks: u64, sms: u32) -> u32 {
    (MOST_BLOCKS * u64::from(sms) / blocks).clamp(1, sms.into()) as u32
}

pub fn has_room(blocks: &[BlockSpan]) -> bool {
    (blocks.len() as u64) < 2 * MOST_BLOCKS
}

pub fn draw(launch: &TimedLaunch, start: Cycle, (blocks, sms): (Vec<BlockSpan>, u32), tally: Tally) -> LaunchTrace {
    let mut trace = LaunchTrace { blocks, sms, warps_are_cut: tally.recording.is_cut, ..LaunchTrace::default() };
    trace.instructions = instructions(launch, &tally);
    let mut phases = tally.recording.phases;
    phases.sort_by_key(|((block, warp, _), phase)| (*block, *warp, phase.start));
    let mut named = Vec::from_iter(phases.iter().map(|(_, phase)| phase.op));
    named.sort_unstable();
    named.dedup();
    let all = machine_ops(launch);
    trace.ops = named.iter().map(|&op| all[op as usize]).collect();
    for phases in phases.chunk_by(|a, b| a.0 == b.0) {
        let (block, warp, WarpSlot { sub_core, index: slot }) = phases[0].0;
        let relative = |(_, phase): &(_, Phase)| {
            let op = named.partition_point(|&op| op < phase.op) as u32;
            Phase { start: phase.start - start, end: phase.end - start, op, ..*phase }
        };
        trace.warps.push(WarpTrack { block, warp, sub_core, slot, phases: phases.iter().map(relative).collect() });
    }
    trace
}

fn machine_ops(launch: &TimedLaunch) -> Vec<MachineOp> {
    let mut counts = BTreeMap::<Option<u32>, u32>::new();
    let numbered = Vec::from_iter(launch.kernel.ops.iter().map(|op| {
        let instruction = (!op.is_prologue).then_some(op.origin.0);
        let count = counts.entry(instruction).or_default();
        *count += u32::from(op.class.is_some());
        (instruction, (*count).max(1))
    }));
    numbered.into_iter().map(|(instruction, number)| (instruction, number, counts[&instruction])).collect()
}

fn instructions(launch: &TimedLaunch, tally: &Tally) -> Vec<Instruction> {
    let (kernel, mut sums) = (&launch.kernel, summary::sums(launch, tally, |origin| origin));
    let of = |(number, written): (usize, &softwarp_ir::Written)| {
        let line = sums.remove(&softwarp_ir::Origin(number as u32)).unwrap_or_default();
        Instruction {
            text: written.text.to_string(),
            line: written.line,
            location: kernel.sites[number].place.as_ref().map(summary::location),
            issued: line.instructions,
            lanes: line.thread_instructions,
            stalls: line.stalls,
            pipe_cycles: line.pipe_cycles,
            accesses: line.accesses,
            ..Instruction::default()
        }
    };
    let mut all: Vec<_> = kernel.program.kernel().written.iter().enumerate().map(of).collect();
    for (op, WorstRequest { rank: (transactions, _), lanes: active, addresses }) in &tally.recording.requests {
        let instruction = all.get_mut(kernel.ops[*op as usize].origin.0 as usize);
        let Some(instruction) = instruction.filter(|known| known.transactions < *transactions) else { continue };
        let base = Bits(*active).map(|lane| addresses[lane] / ALIGNMENT * ALIGNMENT).min().unwrap_or(0);
        instruction.addresses =
            (0..launch.lanes as usize).map(|lane| (active >> lane & 1 == 1).then(|| addresses[lane] - base)).collect();
        instruction.transactions = *transactions;
    }
    all
}
