//! What `profile` adds to a launch.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use softwarp_arch::{Feature, Resource};

use crate::{Location, Metrics};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub cycles: u64,
    /// On the process's simulated clock.
    pub start_ns: u64,
    pub duration_ns: u64,
    pub metrics: Metrics,
    /// What limits the theoretical occupancy.
    pub limited_by: Vec<Resource>,
    pub registers_from: RegisterSource,
    /// What the launch used that its GPU never had.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub emulated: Vec<Feature>,
    /// Present if only some blocks were timed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub estimate: Option<Estimate>,
    /// Every line that issued an instruction, in the order of files and lines.
    pub lines: Vec<Line>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Estimate {
    /// 0 for a launch that repeats an earlier one, and has its profile.
    pub timed_blocks: u64,
    /// Blocks that never ran, so that the launch's results are incomplete.
    pub skipped_blocks: u64,
    /// Whether the timed blocks completed at a steady rate, so that the extrapolation can be trusted.
    pub steady: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RegisterSource {
    Cubin,
    CodeObject,
    Ptxas,
    Estimate,
    /// A library call has no registers.
    None,
}

/// The machine instructions of one source line, or of one PTX line where the source is unknown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Line {
    /// Absent for a line of PTX.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    pub line: u32,
    /// The text of a line of PTX.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ptx: Option<String>,
    /// Issued by warps, and the active lanes of each summed.
    pub instructions: u64,
    pub thread_instructions: u64,
    /// Among those lanes, the ones that a predicate switched off.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub predicated_off: u64,
    /// Among `instructions`, those that an integer division or remainder expands to.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub division_instructions: u64,
    /// The cycles for which its instructions kept a pipe busy.
    pub pipe_cycles: BTreeMap<Pipe, u64>,
    pub divergent_branches: u64,
    /// Stall cycles. A stall for a result is attributed to the line that produces the result.
    pub stalls: BTreeMap<Stall, u64>,
    pub accesses: Vec<Accesses>,
    /// If it was inlined at several calls: the way to the costliest, innermost first, as far as tells that from the others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub callers: Vec<Location>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

macro_rules! listed {
    ($(#[$about:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $text)] $variant,)*
        }

        impl $name {
            pub const ALL: [Self; [$($text),*].len()] = [$(Self::$variant),*];

            /// As in JSON and in the names of metrics.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }
        }
    };
}

listed!(
    /// Why a warp does not issue, in Nsight Compute's words.
    Stall {
        /// For a result from global or local memory.
        LongScoreboard = "long_scoreboard",
        /// For a result from shared or constant memory, a shuffle or a special function.
        ShortScoreboard = "short_scoreboard",
        /// For a result of fixed latency.
        Wait = "wait",
        MathPipeThrottle = "math_pipe_throttle",
        /// For room in the memory pipeline's queue, to reach shared memory or to shuffle.
        MioThrottle = "mio_throttle",
        /// The same, to reach global or local memory.
        LgThrottle = "lg_throttle",
        Barrier = "barrier",
        Membar = "membar",
        BranchResolving = "branch_resolving",
        NoInstruction = "no_instruction",
        /// For an operand that missed in the constant cache.
        ImcMiss = "imc_miss",
        Sleeping = "sleeping",
        /// It could issue, and the scheduler chose another.
        NotSelected = "not_selected",
        /// For `printf`, `malloc` or `free`.
        Misc = "misc",
    }
);

listed!(
    Pipe {
        Fp32 = "fma",
        Fp16 = "fp16",
        Integer = "alu",
        IntegerMultiply = "fmaheavy",
        Fp64 = "fp64",
        Special = "xu",
        Tensor = "tensor",
        LoadStore = "lsu",
        /// The vector ALU of AMD's and historical GPUs. Its cycles include those of the arithmetic above.
        Vector = "valu",
        /// AMD's scalar unit, with its loads.
        Scalar = "salu",
    }
);

listed!(
    /// The precision of arithmetic. All tensor core arithmetic is `Tensor`, whatever its type.
    Precision {
        Fp16 = "fp16",
        Fp32 = "fp32",
        Fp64 = "fp64",
        Tensor = "tensor",
    }
);

listed!(
    /// The machine instructions that count as FLOPs outside the tensor cores.
    FloatOpcode {
        HalfAdd = "hadd",
        HalfMultiply = "hmul",
        HalfFma = "hfma",
        Add = "fadd",
        Multiply = "fmul",
        Fma = "ffma",
        DoubleAdd = "dadd",
        DoubleMultiply = "dmul",
        DoubleFma = "dfma",
    }
);

/// A line's accesses of one kind.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Accesses {
    pub space: Space,
    pub action: Action,
    /// Present if the lanes do not access memory themselves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub through: Option<Engine>,
    /// The bytes that each lane accesses.
    pub bytes: u32,
    /// One for each warp that executed one.
    pub requests: u64,
    /// Sectors in global and local memory, wavefronts in shared memory, and distinct addresses in constant memory.
    pub transactions: u64,
    /// The fewest transactions that the same bytes could take.
    pub ideal_transactions: u64,
    /// The distance between neighbouring lanes' addresses in the worst request, if most lanes have that stride.
    pub stride_bytes: Option<i64>,
    /// For atomics: the lanes that waited for another on the same address.
    pub collisions: u64,
}

/// A unit that accesses memory for a warp.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Engine {
    BulkCopy,
    Texture,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Space {
    Global,
    Local,
    Shared,
    Constant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    Load,
    Store,
    Atomic,
}

impl Action {
    pub const ALL: [Self; 3] = [Self::Load, Self::Store, Self::Atomic];
}
