//! Causes in the instructions and their dependencies.

use softwarp_arch::Feature;
use softwarp_report::{Metric, Pipe, Stall};

use super::{Case, Words};
use crate::Nouns;
use crate::diagnosis::waste::{active_lanes, enabled_lanes};
use crate::numbers::{bytes, percent, ratio, share};

/// Below this VLIW slot utilisation, the advice is to fill the slots rather than to save operations.
const WELL_PACKED: f64 = 0.7;

impl Case<'_> {
    pub(super) fn divergence(self) -> Words {
        let (lines, shape, warp) = (&self.totals.lines, &self.totals.shape, self.nouns.warp);
        let how = if shape.is_amd_code() {
            "and each path runs with the other lanes masked off in EXEC".to_owned()
        } else if self.line.is_some_and(|line| {
            active_lanes(line) - enabled_lanes(line) > f64::from(shape.lanes(self.gpu)) - active_lanes(line)
        }) {
            "and each path runs with the other lanes predicated off".to_owned()
        } else {
            // The divergent branch is seldom on the line that takes the time.
            let branch = Self { line: lines.iter().max_by_key(|line| line.divergent_branches), ..self }.place();
            format!("most often at {branch}, and the paths are serialised")
        };
        let (place, active, lanes) = (self.place(), ratio(self.line.map_or(0.0, enabled_lanes)), shape.lanes(self.gpu));
        (
            format!("lanes of a {warp} take different paths, {how}: {place} has {active} of {lanes} lanes active."),
            format!(
                "Make branches and trip counts uniform within a {warp}: sort or group the work, or branch on the \
                 {warp} index."
            ),
        )
    }

    pub(super) fn integer_division(self) -> Words {
        let dividing = self.totals.over_lines(|line| line.division_instructions);
        let part = percent(share(dividing, self.totals.over_lines(|line| line.instructions)));
        (
            format!(
                "{} has an integer division or remainder (`/` or `%`), which takes 20 instructions or more. Those are \
                 {part} of all issued instructions.",
                self.place()
            ),
            "Use a shift or a mask for a power of two, make the divisor a compile-time constant, or update the \
             quotient and remainder incrementally in the loop."
                .to_owned(),
        )
    }

    pub(super) fn tensor_latency(self) -> Words {
        let (busy, cores) = (self.load_in_an_sm(Metric::PipeUtilisation(Pipe::Tensor)), self.tensor_cores());
        let means = match self.nouns.is_amd {
            true => "or run more waves per SIMD",
            false => "leave the last group of `wgmma` in flight, or run another warpgroup or block meanwhile",
        };
        (
            format!(
                "{}s wait for matrix multiply (MMA) results, mostly on {}, yet the {cores} are busy only {busy}.",
                self.nouns.warp,
                self.place()
            ),
            format!("Overlap the MMAs with other work: use several independent accumulators, {means}."),
        )
    }

    fn tensor_cores(self) -> &'static str {
        if self.nouns.is_amd { "matrix cores" } else { "tensor cores" }
    }

    pub(super) fn pipe(self, pipe: Pipe) -> Words {
        let (pipes, nouns) = (&self.gpu.pipes, self.nouns);
        let fp32_lanes = pipes.fp32.lanes * self.gpu.design().vliw_slots.unwrap_or(1);
        let slower = |lanes: u32| ratio(share(fp32_lanes.into(), lanes.into()));
        let slots = self.totals.share(Metric::SlotUtilisation);
        let (aside, advice) = match pipe {
            Pipe::Fp64 => (
                format!(" This GPU does FP64 at 1/{} of its FP32 rate.", slower(pipes.fp64.lanes)),
                "Use `float` where its precision is enough. Look for accidental doubles: `0.5` and `sqrt` of an \
                 integer are doubles, \
                 where `0.5f` and `sqrtf` are not.",
            ),
            Pipe::Special if nouns.is_amd => (
                format!(
                    " Square roots, exponentials and sines run at 1/{} of the FP32 rate.",
                    slower(pipes.special.lanes)
                ),
                "Use fewer of them: hoist them out of loops, and multiply by a reciprocal.",
            ),
            Pipe::Special => (
                format!(
                    " It runs square roots, exponentials, sines and conversions at 1/{} of the FP32 rate.",
                    slower(pipes.special.lanes)
                ),
                "Use fewer of them: hoist them out of loops, multiply by a reciprocal, and avoid converting between \
                 integers and floats.",
            ),
            Pipe::IntegerMultiply if nouns.is_amd => (
                format!(" 32-bit multiplies run at 1/{} of the FP32 rate.", slower(pipes.integer_multiply.lanes)),
                "Use `__mul24` where the factors fit, increment indices instead of multiplying, and divide only by \
                 constants.",
            ),
            Pipe::Integer | Pipe::IntegerMultiply => (
                String::new(),
                "Reduce the integer arithmetic: use 32-bit indices, divide only by constants, and unroll loops.",
            ),
            Pipe::Scalar => (
                " It handles loop counters, EXEC masks and uniform values.".to_owned(),
                "Unroll short loops, replace small branches with conditional selects (`?:`), and hoist uniform \
                 arithmetic out of loops.",
            ),
            Pipe::Vector if slots.is_some_and(|used| used < WELL_PACKED) => (
                format!(" Its instructions fill only {} of their slots.", self.totals.show(Metric::SlotUtilisation)),
                "Only independent operations share a VLIW bundle: give each thread several dependency chains, such as \
                 partial sums \
                 or the four parts of a `float4`.",
            ),
            Pipe::Fp32 | Pipe::Fp16 | Pipe::Vector => (
                String::new(),
                if nouns.is_historical {
                    "The kernel is compute-bound, so do less arithmetic: reuse results."
                } else if nouns.is_amd {
                    "The kernel is compute-bound, so do less arithmetic: reuse results, or use `half2` \
                     where it fits."
                } else {
                    "The kernel is compute-bound, so do less arithmetic: reuse results, or use `half2` \
                     or the tensor cores where they fit."
                },
            ),
            Pipe::Tensor if self.gpu.design().emulated.contains(&Feature::TensorCores) => {
                (" This GPU has no tensor cores.".to_owned(), "Do fewer matrix multiplies.")
            }
            Pipe::Tensor => (
                String::new(),
                "Keep the pipe busy for the rest of the time: overlap loads and stores with the matrix multiplies \
                 (MMAs).",
            ),
            Pipe::LoadStore => (
                String::new(),
                "Issue fewer loads, stores and shuffles: keep values in registers, and use vectorised accesses such \
                 as `float4`.",
            ),
        };
        let (unit, busy) = (super::Cause::Pipe(pipe).label(nouns), self.load_in_an_sm(Metric::PipeUtilisation(pipe)));
        (format!("the {unit} is busy {busy}, mostly for {}.{aside}", self.place()), advice.to_owned())
    }

    pub(super) fn instruction_issue(self) -> Words {
        let all = self.totals.over_lines(|line| line.instructions);
        let part = percent(share(self.line.map_or(0.0, |line| line.instructions as f64), all));
        let (busy, place) = (self.load_in_an_sm(Metric::IssueUtilisation), self.place());
        (
            format!("the schedulers are busy {busy}, and {place} has {part} of the instructions that they issue."),
            "Execute fewer instructions: unroll loops, hoist invariant work out of them, and use intrinsics such as \
             `__sinf` and `__fdividef` where their precision is enough."
                .to_owned(),
        )
    }

    pub(super) fn dependent_chain(self) -> Words {
        let Nouns { thread, warp, .. } = self.nouns;
        let reasons = if self.nouns.is_amd { &[Stall::Wait][..] } else { &[Stall::Wait, Stall::ShortScoreboard] };
        (
            self.waits("for the result of an earlier instruction", reasons),
            format!(
                "Add instruction-level parallelism (ILP), such as several partial sums per {thread}, or run more \
                 {warp}s."
            ),
        )
    }

    pub(super) fn instruction_misses(self) -> Words {
        let Nouns { article, sm, warp, .. } = self.nouns;
        let misses = self.totals.show(Metric::InstructionMisses);
        let size = bytes(self.gpu.instruction_cache.bytes.into());
        (
            format!(
                "{warp}s wait for their next instruction in {}: the instruction cache misses {misses} times.",
                self.stalls_for(&[Stall::NoInstruction])
            ),
            format!("Make the code smaller, with less unrolling and inlining: {article} {sm} caches {size} of it."),
        )
    }

    pub(super) fn branches(self) -> Words {
        (
            self.waits("for a branch to be resolved", &[Stall::BranchResolving]),
            "Unroll short loops with `#pragma unroll`, and replace small branches with conditional selects \
             (`?:`)."
                .to_owned(),
        )
    }

    pub(super) fn barriers(self) -> Words {
        let Nouns { block, warp, .. } = self.nouns;
        let aside = if self.has_shuffles() { " (shuffles need none)" } else { "" };
        (
            self.waits(&format!("at a barrier for the rest of their {block}"), &[Stall::Barrier]),
            format!(
                "Balance the {warp}s' work between barriers, use fewer barriers{aside}, or use smaller {block}s so \
                 that \
                 others can run meanwhile."
            ),
        )
    }

    pub(super) fn fences(self) -> Words {
        (
            self.waits("at a fence for their writes to become visible", &[Stall::Membar]),
            "Fence once after a batch of writes, and use the narrowest scope that the readers need: \
             `__threadfence_block` is cheap."
                .to_owned(),
        )
    }

    pub(super) fn sleeping(self) -> Words {
        let call = if self.nouns.is_amd { "in `s_sleep`" } else { "in `__nanosleep`" };
        (self.waits(call, &[Stall::Sleeping]), "Sleep for less time, or less often.".to_owned())
    }

    pub(super) fn services(self) -> Words {
        (
            self.waits("for `printf`, `malloc` or `free`", &[Stall::Misc]),
            "Print from the host, and allocate before the launch.".to_owned(),
        )
    }
}
