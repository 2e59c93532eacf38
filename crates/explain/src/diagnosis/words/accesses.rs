//! Causes in a warp's access pattern.

use softwarp_report::{Accesses, Action, Space};

use super::{Case, Words};
use crate::Nouns;
use crate::diagnosis::Cause;
use crate::diagnosis::waste::{active_lanes, cost, waste};
use crate::numbers::{percent, ratio, share, whole};

/// The width of a bank.
const WORD_BYTES: i64 = 4;
/// A stride up to this suggests an array of structures, and a longer one a walk down a matrix's column.
const STRUCTURE_BYTES: i64 = 64;

/// The blamed line's worst accesses.
#[derive(Default)]
struct Pattern {
    verb: &'static str,
    /// Transactions per request.
    actual: f64,
    ideal: f64,
    /// Lanes per request that wait for another lane's atomic.
    colliding: f64,
    stride_bytes: Option<i64>,
    lane_bytes: u32,
    is_shared: bool,
}

impl Case<'_> {
    fn pattern(self, cause: Cause) -> Pattern {
        let Some(line) = self.line else { return Pattern::default() };
        let wasted = |each: &&Accesses| (waste(line, each).1 * cost(each)) as u64;
        let worst = line.accesses.iter().filter(|each| waste(line, each).0 == cause).max_by_key(wasted);
        worst.map_or_else(Pattern::default, |worst| {
            let each = |count: u64| share(count as f64, worst.requests as f64);
            Pattern {
                verb: match worst.action {
                    Action::Load => "reads",
                    Action::Store => "writes",
                    Action::Atomic => "updates",
                },
                actual: each(worst.transactions),
                ideal: each(worst.ideal_transactions),
                colliding: each(worst.collisions),
                stride_bytes: worst.stride_bytes.map(i64::saturating_abs).filter(|&stride| stride != 0),
                lane_bytes: worst.bytes,
                is_shared: worst.space == Space::Shared,
            }
        })
    }

    pub(super) fn uncoalesced(self) -> Words {
        let Nouns { warp, shared, sector, .. } = self.nouns;
        let Pattern { verb, actual, ideal, stride_bytes, lane_bytes, .. } = self.pattern(Cause::Uncoalesced);
        let sector_bytes = self.gpu.l1.sector_bytes;
        let is_strict = self.gpu.design().memory.strict_coalescing;
        let (how, mut advice) = match stride_bytes {
            Some(stride) if stride <= lane_bytes.into() => (
                "in short or misaligned segments".to_owned(),
                format!(
                    "Align each {warp}'s first address to {sector_bytes} bytes, and make blockDim.x a multiple of the \
                     {warp} size."
                ),
            ),
            Some(stride) => (
                format!("with a stride of {} bytes between lanes", whole(stride as f64)),
                if stride <= STRUCTURE_BYTES {
                    "Coalesce the accesses: use a structure of arrays instead of an array of structures, or access \
                     each element with one vectorised load or store, such as `float4`."
                        .to_owned()
                } else {
                    format!(
                        "Coalesce the accesses: make threadIdx.x the innermost index, or transpose through a tile of \
                         {shared}."
                    )
                },
            ),
            None => (
                if is_strict { "out of the lanes' order" } else { "at scattered addresses" }.to_owned(),
                format!(
                    "Improve locality: sort or group the work so that a {warp} accesses the same {sector}s, or cache \
                     the table in {shared}."
                ),
            ),
        };
        if is_strict {
            advice = "This GPU coalesces only if thread k of a half-warp accesses word k of an aligned segment, with words of 4, 8 or 16 bytes. Load in that order \
                      into shared memory, or read through the texture cache with `__ldg`."
                .to_owned();
        }
        let (place, actual, ideal, stalls) = (self.place(), ratio(actual), ratio(ideal), self.line_stalls());
        (
            format!("{place} {verb} global memory {how}: {actual} {sector}s per request (ideal {ideal}), {stalls}."),
            advice,
        )
    }

    pub(super) fn bank_conflicts(self) -> Words {
        let Pattern { verb, actual, ideal, stride_bytes, .. } = self.pattern(Cause::BankConflicts);
        let (Nouns { warp, shared, .. }, banks) = (self.nouns, self.gpu.shared.banks);
        let (how, advice) =
            match stride_bytes.filter(|stride| stride % WORD_BYTES == 0).map(|stride| stride / WORD_BYTES) {
                Some(words) if words >= i64::from(banks) / 4 => (
                    format!("with a stride of {words} words"),
                    "Pad each row by one element, or swizzle the index, so that the lanes use different banks."
                        .to_owned(),
                ),
                Some(words @ 2..) => (
                    format!("with a stride of {words} words"),
                    "Let consecutive threads access consecutive elements, or pad the array so that the stride is odd."
                        .to_owned(),
                ),
                _ => {
                    let together = if banks < self.totals.shape.lanes(self.gpu) {
                        format!("{banks} consecutive lanes")
                    } else {
                        format!("a {warp}")
                    };
                    (
                        "at different words of the same banks".to_owned(),
                        format!("Pad the rows, or change the layout, so that no bank is used twice by {together}."),
                    )
                }
            };
        let (place, ways, stalls) = (self.place(), ratio(share(actual, ideal)), self.line_stalls());
        (format!("{place} {verb} {shared} {how}: {ways}-way bank conflict, {stalls}."), advice)
    }

    pub(super) fn atomic_contention(self) -> Words {
        let Nouns { block, warp, shared, is_amd, .. } = self.nouns;
        let Pattern { colliding, is_shared, .. } = self.pattern(Cause::AtomicContention);
        let advice = match (is_shared, self.has_shuffles()) {
            (true, true) => {
                let means = if is_amd { "shuffles" } else { "shuffles or `__reduce_add_sync`" };
                format!(
                    "Do a {warp}-level reduction first, with {means}, or privatise the counters (keep several copies)."
                )
            }
            (true, false) => "Privatise the counters: keep several copies, and sum them at the end.".to_owned(),
            (false, has_shuffles) => {
                let within = if has_shuffles { format!("within the {warp} or ") } else { String::new() };
                format!("Reduce {within}in {shared} first, and do one atomic per {block}.")
            }
        };
        let (place, lanes) = (self.place(), self.line.map_or(0.0, active_lanes));
        let how = if colliding >= lanes / 4.0 {
            format!("{} of a {warp}'s {} lanes collide", ratio(colliding), ratio(lanes))
        } else {
            format!("many {warp}s update the same few addresses")
        };
        let space = if is_shared { shared } else { "global memory" };
        (format!("the atomics of {place} are serialised in {space}: {how}."), advice)
    }

    pub(super) fn local_memory(self) -> Words {
        let Nouns { local, shared, sector, registers, is_amd, .. } = self.nouns;
        let sectors = |spaces: &[Space]| {
            self.totals.accesses().filter(|(_, each)| spaces.contains(&each.space)).map(|(_, each)| cost(each)).sum()
        };
        let part = percent(share(sectors(&[Space::Local]), sectors(&[Space::Local, Space::Global])));
        let (place, verb, stalls) = (self.place(), self.pattern(Cause::LocalMemory).verb, self.line_stalls());
        // Without one, hipcc leaves room for the largest work-group.
        let means = if is_amd { " with `__launch_bounds__`" } else { "" };
        (
            format!(
                "{place} {verb} {local}, which is as slow as global memory: {stalls}. It makes up {part} of the \
                 kernel's {sector}s."
            ),
            format!(
                "A dynamically indexed array cannot stay in {registers}: unroll the loops that index it, or move it \
                 to {shared}. If the cause is register spills, allow more {registers}{means}."
            ),
        )
    }

    pub(super) fn divergent_constants(self) -> Words {
        let (Nouns { warp, shared, .. }, place, stalls) = (self.nouns, self.place(), self.line_stalls());
        let addresses = ratio(self.pattern(Cause::DivergentConstants).actual);
        (
            format!(
                "{place} reads {addresses} different addresses of constant memory in each {warp}, and those are \
                 serialised: {stalls}."
            ),
            format!(
                "Use constant memory only for values that are uniform across a {warp}. Put this table in {shared} or \
                 global memory."
            ),
        )
    }
}
