//! The possible bottlenecks of a kernel.

use serde::{Serialize, Serializer};
use softwarp_report::Pipe;

use crate::nouns::{Nouns, pipe_name};

/// Of two that explain the same share, the earlier is ranked first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    LaunchOverhead,
    TooFewBlocks,
    TailWave,
    UnevenBlocks,
    ShortBlocks,
    LowOccupancy,
    PartialWarps,
    HelperLanes,
    Divergence,
    IntegerDivision,
    Uncoalesced,
    BankConflicts,
    AtomicContention,
    LocalMemory,
    DivergentConstants,
    MappedMemory,
    PeerMemory,
    PageMigration,
    DramBandwidth,
    InfinityCacheBandwidth,
    L2Bandwidth,
    PrimitiveSetup,
    Rasteriser,
    Blending,
    TextureFiltering,
    L1Bandwidth,
    LdsBandwidth,
    Pipe(Pipe),
    InstructionIssue,
    MemoryLatency,
    CopyLatency,
    TensorLatency,
    SharedLatency,
    ScalarLatency,
    DependentChain,
    Branches,
    Barriers,
    Fences,
    InstructionMisses,
    ConstantMisses,
    Sleeping,
    Services,
}

impl Cause {
    /// In the terms of the GPU's vendor.
    pub fn label(self, nouns: Nouns) -> String {
        let Nouns { block, warp, local, l1, round, is_amd, .. } = nouns;
        match self {
            Self::TooFewBlocks => format!("too few {block}s"),
            Self::TailWave => format!("tail {round}"),
            Self::UnevenBlocks => format!("uneven {block}s"),
            Self::ShortBlocks => format!("short {block}s"),
            Self::PartialWarps => format!("partial {warp}s"),
            Self::LocalMemory => local.to_owned(),
            Self::L1Bandwidth if is_amd => format!("{l1} bandwidth"),
            Self::SharedLatency if is_amd => "LDS latency".to_owned(),
            Self::Pipe(pipe @ (Pipe::Vector | Pipe::Scalar)) => nouns.pipe(pipe).to_owned(),
            Self::Pipe(pipe) => format!("{} pipe", nouns.pipe(pipe)),
            _ => self.common_label(),
        }
    }

    fn common_label(self) -> String {
        let label = match self {
            Self::LaunchOverhead => "launch overhead",
            Self::TooFewBlocks => "too few blocks",
            Self::TailWave => "tail wave",
            Self::UnevenBlocks => "uneven blocks",
            Self::ShortBlocks => "short blocks",
            Self::LowOccupancy => "low occupancy",
            Self::PartialWarps => "partial warps",
            Self::HelperLanes => "helper lanes",
            Self::PrimitiveSetup => "primitive setup",
            Self::Rasteriser => "rasteriser",
            Self::Blending => "blending",
            Self::TextureFiltering => "texture filtering",
            Self::Divergence => "divergence",
            Self::IntegerDivision => "integer division",
            Self::Uncoalesced => "uncoalesced access",
            Self::BankConflicts => "bank conflicts",
            Self::AtomicContention => "atomic contention",
            Self::LocalMemory => "local memory",
            Self::DivergentConstants => "divergent constants",
            Self::MappedMemory => "mapped memory",
            Self::PeerMemory => "peer memory",
            Self::PageMigration => "page migration",
            Self::DramBandwidth => "DRAM bandwidth",
            Self::InfinityCacheBandwidth => "Infinity Cache bandwidth",
            Self::LdsBandwidth => "LDS bandwidth",
            Self::L2Bandwidth => "L2 bandwidth",
            Self::L1Bandwidth => "L1 bandwidth",
            Self::Pipe(pipe) => return format!("{} pipe", pipe_name(pipe)),
            Self::InstructionIssue => "instruction issue",
            Self::MemoryLatency => "memory latency",
            Self::CopyLatency => "bulk-copy latency",
            Self::TensorLatency => "tensor latency",
            Self::SharedLatency => "shared-memory latency",
            Self::ScalarLatency => "scalar-load latency",
            Self::DependentChain => "dependent chain",
            Self::Branches => "branches",
            Self::Barriers => "barriers",
            Self::Fences => "fences",
            Self::InstructionMisses => "instruction misses",
            Self::ConstantMisses => "constant misses",
            Self::Sleeping => "sleeping",
            Self::Services => "printf or malloc",
        };
        label.to_owned()
    }

    /// As in JSON and CSV, and the same on every GPU.
    pub fn name(self) -> String {
        self.common_label().to_lowercase().replace([' ', '/'], "-")
    }
}

impl Serialize for Cause {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.name())
    }
}
