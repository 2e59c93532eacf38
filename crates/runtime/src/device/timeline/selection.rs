//! Which launches a profile times.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use regex_lite::Regex;
use softwarp_exec::Shape;
use softwarp_report::channel::Profiling;
use softwarp_timing::Detail;

use crate::device::{DeviceError, Result};

pub struct Selection {
    kernel: Option<Regex>,
    launches: std::ops::Range<u64>,
    /// The launches of matching kernels so far.
    seen: AtomicU64,
    pub flush_caches: bool,
    pub estimates: bool,
    pub skips_blocks: bool,
    /// Present if the command wants traces.
    traced: Option<Mutex<Traced>>,
    pub ptxas_socket: Option<PathBuf>,
}

/// A kernel's first launch often finds cold caches, so its second has a whole trace too.
const WHOLE_TRACES: usize = 2;
const MOST_SHAPES: usize = 8;
/// Later launches have no trace of their blocks, unless they have a whole one.
const MOST_BLOCKS: u64 = 500_000;

#[derive(Default)]
struct Traced {
    /// By kernel, the shape of each launch that has a whole trace.
    whole: HashMap<Arc<str>, Vec<Shape>>,
    blocks: u64,
}

impl Selection {
    pub fn wants_traces(&self) -> bool {
        self.traced.is_some()
    }

    /// Counts a timed launch.
    pub fn detail_of(&self, kernel: &Arc<str>, shape: Shape) -> Detail {
        let Some(mut traced) = self.traced.as_ref().map(Mutex::lock) else { return Detail::None };
        let earlier = traced.blocks;
        traced.blocks =
            earlier.saturating_add(shape.grid.into_iter().map(u64::from).product::<u64>().min(MOST_BLOCKS / 16));
        let shapes = traced.whole.entry(kernel.clone()).or_default();
        if shapes.len() < MOST_SHAPES * WHOLE_TRACES
            && shapes.iter().filter(|known| **known == shape).count() < WHOLE_TRACES
        {
            shapes.push(shape);
            return Detail::Whole;
        }
        if earlier < MOST_BLOCKS { Detail::Blocks } else { Detail::None }
    }

    pub fn new(profiling: &Profiling) -> Result<Self> {
        let kernel = profiling.kernel.as_deref().map(Regex::new).transpose();
        Ok(Self {
            kernel: kernel.map_err(|error| DeviceError::InvalidValue(error.to_string()))?,
            launches: profiling.skip..profiling.skip.saturating_add(profiling.count.unwrap_or(u64::MAX)),
            seen: AtomicU64::new(0),
            traced: profiling.traces.then(Mutex::default),
            flush_caches: profiling.flush_caches,
            estimates: profiling.estimate,
            skips_blocks: profiling.skip_blocks,
            ptxas_socket: profiling.ptxas_socket.clone(),
        })
    }

    pub fn matches(&self, kernel: &str) -> bool {
        self.kernel.as_ref().is_none_or(|pattern| pattern.is_match(kernel))
    }

    /// Counts a launch, and says whether to time it.
    pub fn takes(&self, kernel: &str) -> bool {
        self.matches(kernel) && self.launches.contains(&self.seen.fetch_add(1, Ordering::Relaxed))
    }
}
