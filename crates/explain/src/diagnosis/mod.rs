//! Why a kernel takes the time that it does, and what to try.

mod blame;
mod cause;
mod evidence;
mod waste;
mod words;

use serde::Serialize;
use softwarp_arch::Gpu;
use softwarp_report::Location;

use super::numbers::or_missing;
use super::{Nouns, Totals};
pub use cause::Cause;
use evidence::Evidence;

/// A cause after the first is named only if it explains this much of the time.
const LEAST_SHARE: f64 = 0.15;
const MOST_CAUSES: usize = 3;

#[derive(Debug, Serialize)]
pub struct Bottleneck {
    pub cause: Cause,
    /// The share of the kernel's time that it explains. Two causes can explain the same cycle, so shares may add up to more than 1.
    pub share: f64,
    pub text: String,
    pub advice: String,
    /// The source line that is most to blame.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
}

/// The greatest first. There is at least one, unless the profile lacks a metric that the diagnosis needs, as a library
/// call's does.
pub fn bottlenecks(totals: &Totals, gpu: &Gpu) -> Vec<Bottleneck> {
    let Some(evidence) = &Evidence::of(totals, gpu) else { return Vec::new() };
    let ranked = blame::ranked(totals, evidence, gpu).into_iter().enumerate().take(MOST_CAUSES);
    let explain = |(_, blame::Blame { cause, share, line })| {
        let (text, advice) = words::Case { totals, evidence, gpu, nouns: Nouns::of(gpu), line }.words(cause);
        let location = line.and_then(|line| Some(Location { file: line.file.clone()?, line: line.line }));
        Bottleneck { cause, share: (share.min(1.0) * 1000.0).round() / 1000.0, text, advice, location }
    };
    ranked.filter(|(rank, blame)| *rank == 0 || blame.share >= LEAST_SHARE).map(explain).collect()
}

/// The label of the greatest of `bottlenecks`.
pub fn headline(totals: &Totals, bottlenecks: &[Bottleneck], gpu: &Gpu) -> String {
    if totals.shape.call.is_some() {
        return "modelled, not simulated".to_owned();
    }
    or_missing(bottlenecks.first(), |first| first.cause.label(Nouns::of(gpu)))
}
