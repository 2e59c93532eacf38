//! What a report calls the parts of its GPU.

use softwarp_arch::{Gpu, Terms};
use softwarp_report::Pipe;

/// The vendor's [`Terms`], and those that only reports need. Nouns are singular, and take an `s`.
#[derive(Clone, Copy)]
pub struct Nouns {
    pub sm: &'static str,
    /// For a row that has little room.
    pub short_sm: &'static str,
    /// The one that both take.
    pub article: &'static str,
    pub block: &'static str,
    pub warp: &'static str,
    pub thread: &'static str,
    pub registers: &'static str,
    pub shared: &'static str,
    pub local: &'static str,
    /// The data cache that is nearest to the lanes.
    pub l1: &'static str,
    /// The least that it moves.
    pub sector: &'static str,
    /// As many blocks as the GPU holds at once.
    pub round: &'static str,
    /// What the runtime's calls begin with.
    pub runtime: &'static str,
    pub is_amd: bool,
}

impl Nouns {
    pub fn of(gpu: &Gpu) -> Self {
        let Terms { sm, article, block, warp, thread, registers, shared, .. } = gpu.terms();
        let is_amd = gpu.amd.is_some();
        Self {
            sm,
            short_sm: match gpu.compute_units() {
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
            l1: match (&gpu.historical, &gpu.array_cache) {
                (Some(_), _) => "texture L1",
                (_, Some(_)) => "L0",
                _ => "L1",
            },
            sector: if is_amd && gpu.l1.sector_bytes == gpu.l1.line_bytes { "cache line" } else { "sector" },
            round: if warp == Terms::NVIDIA.warp { "wave" } else { "round" },
            runtime: if is_amd { "hip" } else { "cuda" },
            is_amd,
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

/// The same on every GPU.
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
