//! One thread's speculative blocks. The usual checks run on them, with a state of their own.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use softwarp_exec::Grid;
use softwarp_exec::observe::SpeculativeBlock;
use softwarp_ir::scalar::DefaultFloats;

use super::{Helpers, Journal};
use crate::launch::LaunchCheck;
use crate::{Checker, CommandKind, State};

/// A journal of this size takes no further block.
const FULL_BYTES: usize = 1 << 20;

/// What decides which addresses are valid.
pub type Layout = (u64, bool);

impl State {
    pub(super) fn layout(&self) -> Layout {
        (self.shadow.generation, self.watch.is_unattended)
    }
}

pub struct Speculator {
    pub block: SpeculativeBlock,
    checker: Arc<Checker>,
    pub layout: Layout,
}

impl Speculator {
    pub fn new(launch: &LaunchCheck, grid: &Arc<Grid>) -> Self {
        let Checker { options, host, helpers, .. } = &*launch.checker;
        let mut state = State::new(*host, None, false);
        {
            let original = launch.checker.state.lock();
            (state.shadow, state.watch.is_unattended) = (original.shadow.mirror(), original.watch.is_unattended);
        }
        // Sites take a while to analyse.
        helpers.spare_sites.lock().pop().into_iter().for_each(|sites| state.sites = sites);
        let (layout, state) = (state.layout(), Mutex::new(state));
        let checker = Arc::new(Checker { state, options: *options, host: *host, helpers: Helpers::new(1) });
        checker.begin(launch.stream, checker.submit(), None, CommandKind::Kernel);
        let mut own = LaunchCheck::new(checker.clone(), &launch.checked, launch.stream, launch.anchors.clone());
        own.is_speculative = true;
        Self { block: SpeculativeBlock::new(grid.clone(), Arc::new(own)), checker, layout }
    }

    /// Runs the blocks at these places until one fails or the journal is full, and says whether one failed.
    pub fn run(&mut self, places: Range<u64>, journal: &mut Journal, goes_on: impl Fn() -> bool) -> bool {
        self.checker.state.lock().journal = Some(std::mem::take(journal));
        let (floats, mut place, mut has_failed) = (DefaultFloats::enter(), places.start, false);
        while place < places.end && !has_failed && goes_on() {
            let counts = self.block.run(&floats, place, &goes_on);
            let State { journal: Some(journal), history, shadow, .. } = &mut *self.checker.state.lock() else { break };
            match counts.filter(|_| !journal.has_failed) {
                Some(counts) => {
                    journal.end_block(history.now, counts);
                    place = if journal.bytes() < FULL_BYTES { place + 1 } else { places.end };
                }
                None if journal.should_retry => {
                    journal.clear();
                    shadow.clear_mirror();
                    place = places.start;
                }
                None => has_failed = true,
            }
        }
        let state = &mut *self.checker.state.lock();
        state.shadow.clear_mirror();
        state.history.forget_until(state.history.now);
        *journal = state.journal.take().unwrap_or_default();
        has_failed
    }

    pub fn leave_sites_to(self, helpers: &Helpers) {
        let sites = crate::sites::Sites::new(self.checker.host);
        helpers.spare_sites.lock().push(std::mem::replace(&mut self.checker.state.lock().sites, sites));
    }
}
