//! Timelines and per-instruction counts, for `--html` and `--trace`. None of it is stored in a report.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Accesses, Location, Pipe, Stall};

/// The detail of one timed launch. Times are in cycles from its start.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LaunchTrace {
    /// The blocks that ran on the first `sms` SMs, up to a limit.
    pub blocks: Vec<BlockSpan>,
    pub sms: u32,
    /// Empty unless it is among the slowest launches so far of its kernel or its shape.
    pub instructions: Vec<Instruction>,
    /// The machine instructions that `warps` name.
    pub ops: Vec<MachineOp>,
    /// The warps of the first SM, until enough instructions have issued there.
    pub warps: Vec<WarpTrack>,
    /// Whether `warps` stops before the launch's end.
    pub warps_are_cut: bool,
}

/// A block's number, SM, start and end.
pub type BlockSpan = (u64, u32, u64, u64);

/// An instruction of the PTX or of AMD's machine code, with its counts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Instruction {
    pub text: String,
    /// Its line in the PTX, or its address in machine code.
    pub line: u32,
    pub location: Option<Location>,
    pub issued: u64,
    pub lanes: u64,
    pub stalls: BTreeMap<Stall, u64>,
    pub pipe_cycles: BTreeMap<Pipe, u64>,
    pub accesses: Vec<Accesses>,
    /// Each lane's address in its costliest request, in the space of `accesses[0]`, relative to a cache line's start.
    pub addresses: Vec<Option<u64>>,
    pub transactions: u64,
}

/// The instruction that a machine instruction comes from, unless it is in the prologue; its number among that one's,
/// from 1; and their count.
pub type MachineOp = (Option<u32>, u32, u32);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WarpTrack {
    pub block: u64,
    pub warp: u32,
    pub sub_core: u8,
    pub slot: u8,
    pub phases: Vec<Phase>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Phase {
    pub start: u64,
    pub end: u64,
    /// `None` while it issues.
    pub stall: Option<Stall>,
    /// The machine instruction that issues, or whose result the warp waits for.
    pub op: u32,
    pub lanes: u64,
}

/// Something besides a kernel that takes simulated time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Span {
    pub name: String,
    pub track: SpanTrack,
    pub start_ns: u64,
    pub end_ns: u64,
    pub bytes: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum SpanTrack {
    Stream {
        device: u32,
        stream: u64,
    },
    /// A host thread's NVTX marks and push/pop ranges. Threads are numbered in the order of their first use of NVTX.
    Thread(u32),
    /// NVTX's start/end ranges, which may overlap in any way.
    Ranges,
}

/// What a render pass has drawn, and what each pixel cost. The pictures have one size, which may be a fraction of the pass's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Frame {
    /// Among the device's render passes, from 1.
    pub number: u64,
    pub size: [u32; 2],
    pub draws: u64,
    /// A PNG file, in base64.
    pub picture: String,
    /// The same, where red and green are the high and the low byte of a pixel's share of `most_cycles`, and blue is how
    /// often it was shaded.
    pub costs: String,
    /// Of the fragment shaders' launches: what the costliest pixel took, and all of them.
    pub most_cycles: f64,
    pub cycles: u64,
}

impl Frame {
    /// Of its two pictures.
    pub const MOST_BYTES: usize = 3_000_000;

    pub fn bytes(&self) -> usize {
        self.picture.len() + self.costs.len()
    }
}
