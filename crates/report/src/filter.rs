//! Which launches a profile times. Each process applies it to its own launches.

use serde::{Deserialize, Serialize};

use crate::NameForm;

/// A launch has to pass every part. All patterns are regular expressions.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LaunchFilter {
    pub capture: Capture,
    /// How many launches to pass over before any other part is looked at.
    pub skip_before_match: u64,
    /// Each has to match in the kernel's name.
    pub names: Vec<String>,
    pub name_form: NameForm,
    /// For the launch's number among those of its kernel, from 1.
    pub invocation: Option<String>,
    /// Empty for all.
    pub devices: Vec<u32>,
    /// If there are any, the launch has to be in one of these NVTX ranges. It may be in none of `outside_ranges`.
    pub within_ranges: Vec<RangeFilter>,
    pub outside_ranges: Vec<RangeFilter>,
    /// Of the launches that have passed so far, how many to skip, and how many to time after them.
    pub skip: u64,
    pub count: Option<u64>,
}

/// What `cudaProfilerStart` and `cudaProfilerStop` do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Capture {
    /// Nothing.
    #[default]
    Always,
    /// They resume and pause.
    FromStart,
    /// The same, and it is paused at first.
    OnRequest,
    /// It is paused at first, and the first stop is final.
    OnceOnRequest,
}

/// Patterns that all have to match in one text of [`open_ranges`].
pub type RangeFilter = Vec<String>;

/// The open NVTX ranges of one domain and kind, the oldest first, with a line for each.
pub fn open_ranges<'a>(are_pushed: bool, domain: &'a str, names: impl Iterator<Item = &'a str>) -> String {
    let lines = [domain].into_iter().chain(names).map(|name| name.replace('\n', " ") + "\n");
    String::from(if are_pushed { '/' } else { ',' }) + &lines.collect::<String>()
}
