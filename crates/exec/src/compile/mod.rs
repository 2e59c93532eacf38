//! The second tier: a segment that is hot becomes machine code.
//!
//! The scheduler stays the interpreter's, so counts and progress do too. The code takes one *strip* of lanes after another
//! through a *stretch* of steps, with values in the host's registers. A stretch ends before any access whose order among
//! lanes could matter, so memory sees what it would if every step took the whole gang.
//!
//! The code is made for the [patterns](profile) that its addresses have had, and checks that they hold and are valid. A
//! strip that fails has had no effect yet, and *misses*: the interpreter takes it and the rest, and reports any fault. A
//! segment that misses often is compiled again.

#![allow(unsafe_code)]

mod layout;
mod plan;
mod profile;
mod strips;
mod translate;

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32};

use parking_lot::Mutex;
use softwarp_codegen::Exit;

use crate::lanes::Active;
use crate::program::{DecodedKernel, Pc, Segment};
use crate::registers::{RegisterLayout, Slot};
use crate::step::{Context, Outcome, Step};
use plan::{Compiled, Piece};
use profile::Profile;
pub use strips::Strips;
use strips::Version;

const POLICY_VARIABLE: &str = "SOFTWARP_COMPILE";
/// Where machine code finds the active lanes.
pub const ACTIVE: Slot = RegisterLayout::mask(2);

/// Compiling takes about as long as interpreting this many steps, and as many more for each step of the segment.
const FIXED_COST: u32 = 2000;
const STEP_COST: u32 = 150;
/// A run earns one, and a miss costs this much. The segment is compiled again when nothing is left.
const MISS_COST: u64 = 128;
const MAX_CREDIT: u64 = 4 * MISS_COST;
const MAX_REVISIONS: u32 = 8;
/// What a streak starts from after a miss.
pub const HAS_MISSED: u64 = 1 << 63;

/// When a segment becomes machine code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CompilePolicy {
    /// Once interpreting it has taken as long as compiling will.
    Hot,
    /// Before it first runs. It is for tests.
    Always,
    Never,
}

impl CompilePolicy {
    pub fn from_environment() -> Result<Self, String> {
        let wanted = std::env::var_os(POLICY_VARIABLE).unwrap_or_default();
        match wanted.to_ascii_lowercase().to_str() {
            Some("" | "hot") => Ok(Self::Hot),
            Some("always") => Ok(Self::Always),
            Some("never") => Ok(Self::Never),
            _ => Err(format!("{POLICY_VARIABLE} is {wanted:?}, and can be: hot, always, never")),
        }
    }
}

/// A segment's machine code, by [`Version`].
#[derive(Default)]
pub struct Tier {
    /// Null, or one of the history's versions.
    current: [AtomicPtr<Compiled>; 3],
    /// The steps that have been interpreted. Threads may lose each other's additions.
    heat: [AtomicU32; 3],
    history: Mutex<Option<Box<History>>>,
}

struct History {
    profile: Profile,
    /// The profile has changed since it was last compiled.
    is_stale: bool,
    credit: u64,
    revisions: u32,
    /// Another thread may still be in an old one, so each keeps its address.
    #[allow(clippy::vec_box)]
    versions: Vec<Box<Compiled>>,
}

#[inline(always)]
fn interpret(context: &mut Context, steps: &[Step]) -> Outcome {
    for step in steps {
        (step.handler)(context, step)?;
    }
    Ok(())
}

impl Tier {
    /// Executes the steps of the segment that it belongs to.
    #[inline(always)]
    pub fn run(
        &self,
        context: &mut Context,
        code: &DecodedKernel,
        (pc, segment): (Pc, &Segment),
        strips: &mut Strips,
    ) -> Outcome {
        let mut current = self.current[strips.version as usize].load(Acquire);
        if current.is_null() && strips.version != Version::None && !segment.steps.is_empty() {
            current = self.warm(context, code, segment, strips.version);
        }
        // SAFETY: the history keeps every version for as long as `self` lives, and changes none.
        let Some(compiled) = (unsafe { current.as_ref() }) else { return interpret(context, &segment.steps) };
        context.block.streaks[pc as usize] += 1;
        for piece in &compiled.pieces {
            if context.block.watch.exact && piece.exact.is_none() || context.block.observes_pure_steps {
                interpret(context, &piece.steps)?;
            } else if let Some(entry) = piece.entry {
                context.block.watch.read_global_memory |= piece.exact == Some(true);
                if piece.uses_frame {
                    strips.frame.prepare(context.local);
                }
                let [rows, masks] = context.registers.storage();
                // SAFETY: it was made for this host from this segment's slots and sites, `Strips` has only lanes of the
                // gang, and `translate` checks every address against a span or the local memory.
                let exit = unsafe { entry.call([rows, masks, (&raw mut strips.frame).cast()], strips.occupied) };
                context.block.watch.changes += u64::from(piece.stores);
                if piece.uses_frame {
                    strips.frame.report(context.block);
                }
                if let Some(exit) = exit {
                    self.miss(context, code, pc, piece, exit)?;
                }
            }
            interpret(context, &piece.then)?;
        }
        Ok(())
    }

    /// Counts a run in the interpreter, and gives the machine code once that is due.
    #[inline(always)]
    fn warm(&self, context: &mut Context, code: &DecodedKernel, segment: &Segment, version: Version) -> *mut Compiled {
        let (heat, steps) = (&self.heat[version as usize], segment.steps.len() as u32);
        let before = heat.load(Relaxed);
        if before == u32::MAX {
            return std::ptr::null_mut();
        }
        heat.store(before.saturating_add(steps), Relaxed);
        let is_due = before >= steps.saturating_mul(STEP_COST).saturating_add(FIXED_COST);
        if is_due || context.setup.program.policy == CompilePolicy::Always {
            return self.compile(context, code, segment, version);
        }
        std::ptr::null_mut()
    }

    #[cold]
    fn compile(
        &self,
        context: &mut Context,
        code: &DecodedKernel,
        segment: &Segment,
        version: Version,
    ) -> *mut Compiled {
        // A thread that finds another at it goes on interpreting.
        let (Some(target), Some(mut history)) = (code.target, self.history.try_lock()) else {
            return std::ptr::null_mut();
        };
        let current = &self.current[version as usize];
        if !current.load(Acquire).is_null() {
            return current.load(Acquire);
        }
        let history = history.get_or_insert_with(|| {
            let profile = Profile::new(target, segment.steps.len());
            Box::new(History { profile, is_stale: false, credit: 2 * MISS_COST, revisions: 0, versions: Vec::new() })
        });
        if !code.is_observed {
            history.is_stale |= history.profile.survey(context, &segment.steps) && !history.versions.is_empty();
        }
        let warp_size = context.setup.program.kernel().warp_size as usize;
        match Compiled::new(code, segment, &history.profile, version == Version::Whole, warp_size) {
            Some(compiled) => {
                history.versions.push(Box::new(compiled));
                let latest = history.versions.last().map(|version| &raw const **version);
                current.store(latest.unwrap_or_default().cast_mut(), Release);
            }
            None => self.heat[version as usize].store(u32::MAX, Relaxed),
        }
        current.load(Acquire)
    }

    /// Interprets what a routine has left undone.
    #[cold]
    fn miss(&self, context: &mut Context, code: &DecodedKernel, pc: Pc, piece: &Piece, exit: Exit) -> Outcome {
        let steps = &code.segments[pc as usize].steps;
        // A block's storage starts with no spans, so its first miss says nothing about the code.
        let streak = std::mem::replace(&mut context.block.streaks[pc as usize], HAS_MISSED).checked_sub(HAS_MISSED);
        let mut history = self.history.try_lock().filter(|_| streak.is_some());
        let history = history.as_deref_mut().and_then(Option::as_mut);
        let mut history = history.filter(|history| history.revisions < MAX_REVISIONS);

        let (first, end) = (piece.starts[0], piece.starts[piece.starts.len() - 1]);
        let (all, missed) = (context.active, piece.starts[exit.stretch]..piece.starts[exit.stretch + 1]);
        let left = Active::new(all.lanes & Strips::lanes(exit.strips, piece.width));
        let outcome = (missed.start..end).try_for_each(|index| {
            let (lanes, step) =
                if index < missed.end { (left, &piece.steps[index - first]) } else { (all, &steps[index]) };
            context.active = lanes;
            match &mut history {
                Some(history) => history.is_stale |= history.profile.observe(context, step, index),
                None => _ = profile::aim(context, step),
            }
            (step.handler)(context, step)
        });
        context.active = all;

        let Some(history) = history else { return outcome };
        history.credit = (history.credit + streak.unwrap_or(0)).min(MAX_CREDIT).saturating_sub(MISS_COST);
        if history.credit == 0 {
            if !std::mem::take(&mut history.is_stale) {
                history.profile.give_up(missed);
            }
            (history.credit, history.revisions) = (2 * MISS_COST, history.revisions + 1);
            self.current.iter().for_each(|current| current.store(std::ptr::null_mut(), Release));
        }
        outcome
    }
}
