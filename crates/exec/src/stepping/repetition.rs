//! Livelock detection for a stepped block: finds one that loops without changing anything.
//!
//! During a *look*, each warp's whole state is hashed whenever it jumps back, and a cycle is found
//! by Brent's method. A warp that repeats stands aside at every jump, so that all its paths run.

use std::hash::BuildHasher;

use super::SteppedBlock;
use crate::engine::Stall;

/// The first return only lets the warp's other paths run.
const RETURNS: u32 = 4;

pub(super) struct Repetition {
    /// Since the look began.
    pub moved: bool,
    changes: u64,
    /// How many more hashes the look may take.
    budget: u64,
    state: Option<u64>,
    /// The jumps since `state` was taken or came back, and how many it is kept for.
    jumps: u64,
    patience: u64,
    returns: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Working,
    Undecided,
    Stalled(Stall),
}

impl Verdict {
    /// For two parts together.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Working, _) | (_, Self::Working) => Self::Working,
            (Self::Stalled(a), Self::Stalled(b)) => {
                Self::Stalled(Stall { reads_global_memory: a.reads_global_memory || b.reads_global_memory })
            }
            _ => Self::Undecided,
        }
    }

    /// For nothing at all.
    pub const EMPTY: Self = Self::Stalled(Stall { reads_global_memory: false });
}

impl SteppedBlock {
    /// Begins a look that finds cycles of up to about a sixth of `jumps`, or with `None` ends one.
    pub fn look(&mut self, jumps: Option<u64>) {
        for warp in &mut self.warps {
            let changes = warp.watch.changes;
            (warp.watch.exact, warp.watch.stalled, warp.watch.read_global_memory) = (jumps.is_some(), false, false);
            warp.repetition = jumps.map(|budget| {
                Box::new(Repetition { moved: false, changes, budget, state: None, jumps: 0, patience: 1, returns: 0 })
            });
        }
    }

    /// Whether any warp has ended a segment since the look began.
    pub fn has_moved(&self) -> bool {
        self.warps.iter().any(|warp| warp.repetition.as_ref().is_some_and(|look| look.moved))
    }

    /// What the look has found so far. Whether global memory has changed is for commits to tell.
    pub fn verdict(&self) -> Verdict {
        let of_warps = self.warps.iter().map(|warp| match warp.repetition.as_deref() {
            None => Verdict::Working,
            Some(look) if look.changes != warp.watch.changes => Verdict::Working,
            Some(look) if look.returns >= RETURNS || !look.moved && warp.path.is_none() => {
                Verdict::Stalled(Stall { reads_global_memory: warp.watch.read_global_memory })
            }
            Some(look) if look.budget == 0 => Verdict::Working,
            Some(_) => Verdict::Undecided,
        });
        of_warps.fold(Verdict::EMPTY, Verdict::and)
    }

    #[inline(always)]
    pub(super) fn note_repeat(&mut self, index: usize) {
        let (warp, gang) = (&mut self.warps[index], &mut self.block.gangs[index]);
        let Some(look) = warp.repetition.as_mut().filter(|look| look.budget > 0 && look.returns < RETURNS) else {
            return;
        };
        let state = rustc_hash::FxBuildHasher.hash_one((&*gang, &warp.path));
        (look.budget, look.jumps) = (look.budget - 1, look.jumps + 1);
        if look.state == Some(state) {
            (look.returns, look.jumps, warp.watch.stalled) = (look.returns + 1, 0, true);
        } else if look.jumps >= look.patience {
            (look.state, look.jumps, look.patience, look.returns) = (Some(state), 0, 2 * look.patience, 0);
        }
        if warp.watch.stalled {
            gang.flow.parked.exhaust();
        }
    }
}
