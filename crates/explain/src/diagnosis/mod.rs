//! Why a kernel takes the time that it does, and what to try.

mod blame;
mod cause;
mod evidence;
mod floor;
mod waste;
mod words;

use serde::Serialize;
use softwarp_arch::Gpu;
use softwarp_report::trace::Instruction;
use softwarp_report::{Line, Location};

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
    /// Empty if it is `at_floor`.
    pub advice: String,
    /// The kernel takes about as long as its bytes or its arithmetic have to.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub at_floor: bool,
    /// The source line that is most to blame, or the call that inlined it if there are several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
    /// That line's own file and number. Without a file, the number is that of the PTX line, or an address.
    #[serde(skip)]
    line: Option<(Option<String>, u32)>,
}

impl Bottleneck {
    /// The index of the instruction on its line that is most to blame.
    pub fn culprit(&self, instructions: &[Instruction]) -> Option<usize> {
        let (file, number) = self.line.as_ref()?;
        let is_on_line = |own: &Instruction| match &own.location {
            Some(at) => Some(&at.file) == file.as_ref() && at.line == *number,
            None => file.is_none() && own.line == *number,
        };
        let blame = |own: &Instruction| {
            let line = Line { instructions: own.issued, thread_instructions: own.lanes, ..Line::default() };
            let wastes = own.accesses.iter().map(|each| (waste::waste(&line, each), waste::cost(each)));
            let wasted = wastes.filter(|((cause, _), _)| *cause == self.cause).map(|((_, part), cost)| part * cost);
            (wasted.sum::<f64>() as u64, own.stalls.values().sum::<u64>())
        };
        let on_line = instructions.iter().enumerate().filter(|(_, own)| is_on_line(own));
        on_line.max_by_key(|(_, own)| blame(own)).map(|(index, _)| index)
    }
}

/// The greatest first. There is at least one, unless the profile lacks a metric that the diagnosis needs, as a library
/// call's does.
pub fn bottlenecks(totals: &Totals, gpu: &Gpu) -> Vec<Bottleneck> {
    let Some(evidence) = &Evidence::of(totals, gpu) else { return Vec::new() };
    let ranked = blame::ranked(totals, evidence, gpu);
    // What a larger input would leave is judged by the time beside the launch's overhead.
    let overhead = ranked.first().filter(|first| first.cause == Cause::LaunchOverhead).map_or(0.0, |first| first.share);
    let least_share = (LEAST_SHARE * (1.0 - overhead)).max(LEAST_SHARE / 3.0);
    let ranked = ranked.into_iter().enumerate().take(MOST_CAUSES);
    let explain = |(_, blame::Blame { cause, share, line })| {
        let (text, advice) = words::Case { totals, evidence, gpu, nouns: Nouns::of(gpu), line }.words(cause);
        let own = line.and_then(|line| Some(Location { file: line.file.clone()?, line: line.line }));
        let location = line.and_then(|line| line.callers.last().cloned()).or(own);
        let line = line.map(|line| (line.file.clone(), line.line));
        Bottleneck {
            cause,
            line,
            share: (share.min(1.0) * 1000.0).round() / 1000.0,
            text,
            advice,
            at_floor: false,
            location,
        }
    };
    let mut found =
        Vec::from_iter(ranked.filter(|(rank, blame)| *rank == 0 || blame.share >= least_share).map(explain));
    match found.first().and_then(|first| floor::reached(first.cause, totals, evidence, gpu)) {
        Some(text) => vec![Bottleneck { text, advice: String::new(), at_floor: true, ..found.swap_remove(0) }],
        None => found,
    }
}

/// The label of the greatest of `bottlenecks`.
pub fn headline(totals: &Totals, bottlenecks: &[Bottleneck], gpu: &Gpu) -> String {
    if totals.shape.call.is_some() {
        return "modelled, not simulated".to_owned();
    }
    or_missing(bottlenecks.first(), |first| first.cause.label(Nouns::of(gpu)))
}
