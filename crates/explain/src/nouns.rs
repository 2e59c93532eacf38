//! What a report calls the parts of its GPU.

use softwarp_arch::{Family, Gpu, Terms};
use softwarp_report::Pipe;

/// The vendor's [`Terms`], and those that only reports need. Nouns are singular, and take an `s`.
#[derive(Clone, Copy)]
pub struct Nouns {
    pub sm: &'static str,
    /// For a row that has little room.
    pub short_sm: &'static str,
    /// "a" or "an", for `sm` and `short_sm`.
    pub article: &'static str,
    pub block: &'static str,
    pub warp: &'static str,
    pub thread: &'static str,
    pub registers: &'static str,
    pub shared: &'static str,
    pub local: &'static str,
    /// The data cache that is nearest to the lanes.
    pub l1: &'static str,
    /// That cache's unit of transfer.
    pub sector: &'static str,
    /// One turn of shared memory's banks. AMD uses "wavefront" for a warp.
    pub wavefront: &'static str,
    /// A wave of blocks: as many as the GPU holds at once. AMD uses "wave" for a warp.
    pub round: &'static str,
    /// The prefix of the runtime's calls.
    pub runtime: &'static str,
    /// For the sentences that differ by family.
    pub is_amd: bool,
    pub is_historical: bool,
}

impl Nouns {
    pub fn of(gpu: &Gpu) -> Self {
        let Terms { sm, article, block, warp, thread, registers, shared, .. } = gpu.design().terms;
        let (is_amd, is_historical) =
            (matches!(gpu.family(), Family::Amd(_)), matches!(gpu.family(), Family::Historical(_)));
        Self {
            sm,
            short_sm: match gpu.design().compute_units {
                _ if !is_amd => sm,
                1 => "CU",
                _ => "WGP",
            },
            article,
            block,
            warp,
            thread,
            registers,
            shared,
            local: if is_amd { "scratch" } else { "local memory" },
            l1: match (gpu.design().memory.has_data_cache, &gpu.array_cache) {
                (false, _) => "texture L1",
                (_, Some(_)) => "L0",
                _ => "L1",
            },
            sector: if is_amd && gpu.l1.sector_bytes == gpu.l1.line_bytes { "cache line" } else { "sector" },
            wavefront: if warp == Terms::NVIDIA.warp { "wavefront" } else { "bank cycle" },
            round: if warp == Terms::NVIDIA.warp { "wave" } else { "round" },
            runtime: if is_amd { "hip" } else { "cuda" },
            is_amd,
            is_historical,
        }
    }

    pub fn pipe(self, pipe: Pipe) -> &'static str {
        match pipe {
            Pipe::Vector if self.is_amd => "VALU",
            Pipe::Vector => "ALU",
            Pipe::Scalar => "SALU",
            Pipe::Special if self.is_amd => "transcendental",
            _ => pipe_name(pipe),
        }
    }
}

/// A pipe's name on any GPU.
pub fn pipe_name(pipe: Pipe) -> &'static str {
    match pipe {
        Pipe::Fp32 => "FP32",
        Pipe::Fp16 => "FP16",
        Pipe::Integer => "integer",
        Pipe::IntegerMultiply => "integer-multiply",
        Pipe::Fp64 => "FP64",
        Pipe::Special => "special-function",
        Pipe::Tensor => "tensor",
        Pipe::LoadStore => "load/store",
        Pipe::Vector => "vector",
        Pipe::Scalar => "scalar",
    }
}
