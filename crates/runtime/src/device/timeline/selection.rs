//! Which launches a profile times.

use std::collections::HashMap;
use std::sync::OnceLock;

use parking_lot::Mutex;
use regex_lite::Regex;
use softwarp_report::channel::Profiling;
use softwarp_report::filter::{Capture, LaunchFilter, RangeFilter};

use super::traces::Traces;
use crate::device::{DeviceError, Result};

/// Gives [`softwarp_report::filter::open_ranges`] for the calling thread, once the program uses NVTX.
pub static OPEN_RANGES: OnceLock<fn() -> Vec<String>> = OnceLock::new();

pub struct Selection {
    pub profiling: Profiling,
    names: Vec<Regex>,
    invocation: Option<Regex>,
    within_ranges: Vec<Vec<Regex>>,
    outside_ranges: Vec<Vec<Regex>>,
    counts: Mutex<Counts>,
    /// Present if the command wants traces.
    pub traces: Option<Traces>,
}

#[derive(Default)]
struct Counts {
    is_paused: bool,
    has_stopped: bool,
    launches: u64,
    /// Those that have passed the filter, but for its `skip` and `count`.
    matching: u64,
    /// The timed launches that have ended.
    ended: u64,
    /// By symbol: whether its name matches, and its launches.
    kernels: HashMap<Box<str>, (bool, u64)>,
}

fn compiled(patterns: &[String]) -> Result<Vec<Regex>> {
    let each = |pattern: &String| Regex::new(pattern).map_err(|error| DeviceError::InvalidValue(error.to_string()));
    patterns.iter().map(each).collect()
}

impl Selection {
    pub fn new(profiling: &Profiling) -> Result<Self> {
        let filter = &profiling.filter;
        let ranges = |filters: &[RangeFilter]| filters.iter().map(|each| compiled(each)).collect::<Result<_>>();
        let is_paused = matches!(filter.capture, Capture::OnRequest | Capture::OnceOnRequest);
        Ok(Self {
            profiling: profiling.clone(),
            names: compiled(&filter.names)?,
            invocation: compiled(filter.invocation.as_slice())?.pop(),
            within_ranges: ranges(&filter.within_ranges)?,
            outside_ranges: ranges(&filter.outside_ranges)?,
            counts: Mutex::new(Counts { is_paused, ..Counts::default() }),
            traces: profiling.traces.then(Traces::default),
        })
    }

    /// Whether any launch of this kernel can be timed.
    pub fn matches(&self, symbol: &str) -> bool {
        self.names.is_empty() || {
            let name = self.profiling.filter.name_form.of(symbol);
            self.names.iter().all(|pattern| pattern.is_match(&name))
        }
    }

    /// Counts a launch, and says whether to time it.
    pub fn takes(&self, symbol: &str, device: u32) -> bool {
        let LaunchFilter { skip_before_match, ref devices, skip, count, .. } = self.profiling.filter;
        let Counts { is_paused: false, launches, matching, kernels, .. } = &mut *self.counts.lock() else {
            return false;
        };
        let (matches, invocations) = kernels.entry(symbol.into()).or_insert_with(|| (self.matches(symbol), 0));
        (*launches, *invocations) = (*launches + 1, *invocations + 1);
        let passes = *matches
            && *launches > skip_before_match
            && (devices.is_empty() || devices.contains(&device))
            && self.invocation.as_ref().is_none_or(|pattern| pattern.is_match(&invocations.to_string()))
            && self.is_in_its_ranges();
        *matching += u64::from(passes);
        passes && *matching > skip && count.is_none_or(|count| *matching - skip <= count)
    }

    fn is_in_its_ranges(&self) -> bool {
        let is_open = |filter: &Vec<Regex>| {
            let open = OPEN_RANGES.get().map(|list| list()).unwrap_or_default();
            open.iter().any(|ranges| filter.iter().all(|pattern| pattern.is_match(ranges)))
        };
        (self.within_ranges.is_empty() || self.within_ranges.iter().any(is_open))
            && !self.outside_ranges.iter().any(is_open)
    }

    /// Counts the end of a timed launch, and says whether the process is to end with it.
    pub fn ends_process(&self) -> bool {
        let ended = &mut self.counts.lock().ended;
        *ended += 1;
        self.profiling.kills && Some(*ended) == self.profiling.filter.count
    }

    pub fn is_paused(&self) -> bool {
        self.counts.lock().is_paused
    }

    pub fn set_paused(&self, is_paused: bool) {
        let mut counts = self.counts.lock();
        counts.has_stopped |= is_paused && !counts.is_paused && self.profiling.filter.capture == Capture::OnceOnRequest;
        counts.is_paused = is_paused || counts.has_stopped;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn taken(filter: LaunchFilter, launches: &str) -> String {
        let selection = Selection::new(&Profiling { filter, ..Profiling::default() }).unwrap();
        let mark = |kernel: char| match kernel {
            '[' | ']' => (selection.set_paused(kernel == ']'), kernel).1,
            _ if selection.takes(&kernel.to_string(), 0) => kernel,
            _ => '.',
        };
        launches.chars().map(mark).collect()
    }

    #[test]
    fn each_part_of_a_filter_counts_its_own_launches() {
        let of_a = || LaunchFilter { names: vec!["a".into()], ..LaunchFilter::default() };
        assert_eq!(taken(LaunchFilter { skip: 1, count: Some(2), ..of_a() }, "bababaa"), "...a.a.");
        assert_eq!(taken(LaunchFilter { skip_before_match: 2, ..of_a() }, "baab"), "..a.");
        assert_eq!(taken(LaunchFilter { invocation: Some("^2$".into()), ..LaunchFilter::default() }, "abbaa"), "..ba.");
        assert_eq!(taken(LaunchFilter { devices: vec![1], ..of_a() }, "a"), ".");
        assert_eq!(taken(LaunchFilter { capture: Capture::OnRequest, skip: 1, ..of_a() }, "a[aa]a[a"), ".[.a].[a");
        assert_eq!(taken(LaunchFilter { capture: Capture::OnceOnRequest, ..of_a() }, "]a[a]a[a"), "].[a].[.");
    }
}
