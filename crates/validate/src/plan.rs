//! How each benchmark is run and judged.

use crate::accuracy::Kind;
use crate::figure::Figure;

/// No preset is fitted to these. They run with `--estimate --skip-blocks`.
const WHOLE_KERNELS: [(&str, Kind); 5] = [
    ("babelstream", Kind::Streaming),
    ("fastcu.sum", Kind::Streaming),
    ("siboehm.sgemm", Kind::Gemm),
    ("study.sgemm", Kind::Gemm),
    ("study.transpose", Kind::Streaming),
];

/// Benchmarks whose rows are slow to simulate, each with N: only every Nth row runs.
const THINNED: [(&str, usize); 4] =
    [("rrze.stream", 3), ("rrze.stream_v2023", 3), ("rrze.small_kernels", 2), ("rrze.l2cache", 2)];

/// Mean absolute errors in per cent: of any benchmark on a card, and of all microbenchmarks and all whole kernels.
pub const PAIR_TARGET: f64 = 25.0;
pub const MICRO_TARGET: f64 = 10.0;
pub const WHOLE_TARGET: f64 = 12.0;

pub fn kind(benchmark: &str) -> Option<Kind> {
    WHOLE_KERNELS.iter().find(|(name, _)| *name == benchmark).map(|(_, kind)| *kind)
}

/// The workloads count too, though they run whole.
pub fn is_whole_kernel(benchmark: &str) -> bool {
    kind(benchmark).is_some() || benchmark.starts_with("workloads/")
}

/// For the rows of one benchmark on one card.
pub fn thin(figures: Vec<Figure>) -> Vec<Figure> {
    let step = THINNED.iter().find(|(name, _)| *name == figures[0].benchmark).map_or(1, |(_, step)| *step);
    figures.into_iter().step_by(step).collect()
}
