//! Divides a segment between machine code and the steps that stay with their handlers.

use rustc_hash::FxHashMap;
use softwarp_codegen::{Code, Entry, Repeat, Routine};
use softwarp_ir::{Op, Space};

use super::profile::{Pattern, Profile, Site};
use super::translate::{Part, Source, lanes, logic};
use crate::access::{Local, Span};
use crate::lanes::CHUNK;
use crate::program::{DecodedKernel, Segment};
use crate::registers::{Row, Slot};
use crate::step::{BlockState, Step};

/// A stretch of up to this many steps takes a whole chunk at once, so that its strips share their checks.
const MAX_UNROLLED_STEPS: usize = 96;

pub struct Compiled {
    _code: Code,
    pub pieces: Box<[Piece]>,
}

/// A routine, and then some steps that stay with their handlers.
pub struct Piece {
    pub entry: Option<Entry>,
    /// 1 if all its lanes store to memory that others can see.
    pub stores: u8,
    /// It uses more of its [`Frame`] than the spans.
    pub uses_frame: bool,
    /// Whether it reads global memory. Absent if that depends on a guard, or if it stores, since it does not look whether a
    /// store changes memory.
    pub exact: Option<bool>,
    pub then: Box<[Step]>,
    pub width: usize,
    /// The first step of each stretch, and then the one after the last.
    pub starts: Box<[usize]>,
    /// Its steps, in a form that leaves the lanes of finished strips alone.
    pub steps: Box<[Step]>,
}

/// What a routine has besides the registers.
#[repr(C)]
pub struct Frame {
    pub spans: *const Span,
    pub local: *mut Row,
    pub local_bytes: u64,
    /// 1 if a guard has let a lane store to memory that others can see.
    pub stored: u64,
    pub counted_threads: u64,
}

impl Frame {
    #[inline(always)]
    pub fn new(block: &BlockState) -> Self {
        let spans = block.windows.sites().as_ptr();
        Self { spans, local: std::ptr::null_mut(), local_bytes: 0, stored: 0, counted_threads: 0 }
    }

    /// Local memory moves when it grows.
    #[inline(always)]
    pub fn prepare(&mut self, local: &mut Local) {
        let (rows, bytes) = local.storage();
        (self.local, self.local_bytes) = (rows, bytes.into());
    }

    #[inline(always)]
    pub fn report(&mut self, block: &mut BlockState) {
        block.watch.changes += std::mem::take(&mut self.stored);
        block.counted_threads += std::mem::take(&mut self.counted_threads);
    }
}

impl Compiled {
    /// Gives `None` if no step can be compiled, or if the system gives no executable memory.
    pub fn new(
        code: &DecodedKernel,
        segment: &Segment,
        profile: &Profile,
        whole: bool,
        warp_size: usize,
    ) -> Option<Self> {
        let (steps, last_reads) = (&segment.steps, last_reads(segment));
        let source = Source { code, steps, sites: &profile.sites, last_reads: &last_reads, whole, warp_size };
        let (mut routines, mut parts, mut at) = (Vec::new(), Vec::<(Vec<usize>, usize)>::new(), 0);
        while at < steps.len() {
            let (routine, starts) = routine(profile, &source, at);
            routines.extend((starts.len() > 1).then_some(routine));
            at = steps.len().min(starts[starts.len() - 1] + 1);
            match parts.last_mut() {
                Some((_, end)) if starts.len() == 1 => *end = at,
                _ => parts.push((starts, at)),
            }
        }
        let (code, mut numbers) = (Code::new(Some(routines).filter(|routines| !routines.is_empty())?).ok()?, 0..);
        let piece = |(starts, end): (Vec<usize>, usize)| {
            let own = starts[0]..starts[starts.len() - 1];
            let accesses = || steps[own.clone()].iter().zip(&profile.sites[own.clone()]);
            let (is_local, is_store) = (
                |site: &Site| matches!(site.pattern, Pattern::Regular { space: Space::Local, .. }),
                |step: &Step| matches!(step.op, Op::Store(_)),
            );
            let is_global = |site: &Site| matches!(site.pattern, Pattern::Regular { space: Space::Global, .. });
            let reports = |(step, site): (&Step, &Site)| {
                is_store(step) && site.is_partial || matches!(step.op, Op::CountThreads(_))
            };
            Piece {
                entry: (!own.is_empty()).then(|| code.entry(numbers.next().unwrap_or_default())),
                stores: accesses().any(|(step, site)| is_store(step) && !site.is_partial && !is_local(site)).into(),
                uses_frame: accesses().any(|access| reports(access) || is_local(access.1)),
                exact: accesses()
                    .all(|(step, site)| !(is_store(step) || is_global(site) && site.is_partial))
                    .then(|| accesses().any(|access| is_global(access.1))),
                then: steps[own.end..end].into(),
                width: profile.target.strip_width(),
                steps: steps[own.clone()].iter().map(|step| Step { overwrites: false, ..step.clone() }).collect(),
                starts: starts.into(),
            }
        };
        Some(Self { pieces: parts.into_iter().map(piece).collect(), _code: code })
    }
}

/// Takes the steps from `start` on that it can. Gives the start of each stretch, and then the first step that is left.
fn routine(profile: &Profile, source: &Source, start: usize) -> (Routine, Vec<usize>) {
    let (mut routine, mut starts) = (Routine::new(profile.target), vec![start]);
    while let Some(&at) = starts.last().filter(|at| **at < source.steps.len()) {
        let end = match Part::of(&source.steps[at]) {
            Part::Lanes => {
                let is_short = source.whole && source.steps.len() - at <= MAX_UNROLLED_STEPS;
                let strips = if is_short { CHUNK / profile.target.strip_width() } else { 1 };
                routine.add_stretch(Repeat::Every(strips), |routine| lanes::stretch(routine, source, at, strips))
            }
            Part::Masks | Part::WholeMasks => {
                routine.add_stretch(Repeat::Once, |routine| logic::stretch(routine, source, at))
            }
        };
        let Some(end) = end else { break };
        starts.push(end);
    }
    (routine, starts)
}

/// By a step and a slot that it writes: the last step that reads that value. What outlasts the segment has its length.
fn last_reads(segment: &Segment) -> FxHashMap<(usize, usize), usize> {
    let mut live: FxHashMap<usize, usize> =
        segment.outputs.iter().map(|slot| (slot.number(), segment.steps.len())).collect();
    let mut last_reads = FxHashMap::default();
    for (index, step) in segment.steps.iter().enumerate().rev() {
        let written = step.dests().iter().copied().map(Slot::number);
        last_reads.extend(written.filter_map(|slot| Some(((index, slot), live.remove(&slot)?))));
        // A step that only announces the segment's end writes nothing.
        let is_partial =
            step.guarded.is_some() && !step.op.access().is_some_and(|access| access.spoils) || step.op.ends_segment();
        let read = if is_partial { &step.slots } else { step.sources() };
        for slot in read.iter().copied().chain(step.guarded.map(|guard| guard.mask)) {
            live.entry(slot.number()).or_insert(index);
        }
    }
    last_reads
}
