//! One launch that is being checked.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};

use parking_lot::Mutex;
use softwarp_exec::observe::{BlockObserver, Observer, Setup};
use softwarp_exec::{Fault, Grid, Wait};
use softwarp_ir::Action;
use softwarp_report::{FindingKind, Severity};

use crate::block::{BlockCheck, ProxyFences};
use crate::code::CheckedKernel;
use crate::code::anchors::Anchors;
use crate::findings::Draft;
use crate::sites::{AccessMode, SiteId};
use crate::speculation::Leader;
use crate::{Checker, StreamId};

pub struct LaunchCheck {
    pub(crate) checker: Arc<Checker>,
    pub(crate) checked: Arc<CheckedKernel>,
    pub(crate) stream: StreamId,
    pub(crate) anchors: Arc<Anchors>,
    pub(crate) proxy_fences: Mutex<ProxyFences>,
    /// Those that keep polling, with nothing changing.
    pub(crate) waiting_blocks: AtomicI64,
    pub(crate) finished_blocks: AtomicU64,
    /// The program gets no error for a bad access.
    keeps_going: bool,
    /// It observes speculative blocks, with a checker of its own.
    pub(crate) is_speculative: bool,
    pub(crate) leader: Mutex<Leader>,
}

impl Checker {
    /// The grid must run the checked kernel's program, from `Program::compile_observed`.
    pub fn watch(
        self: &Arc<Self>,
        checked: &Arc<CheckedKernel>,
        grid: &mut Grid,
        stream: StreamId,
        keeps_going: bool,
    ) -> Arc<LaunchCheck> {
        let pointers: Vec<u32> = {
            let (state, words) = (self.state.lock(), (0..).step_by(8).zip(grid.parameters().as_chunks().0));
            words
                .filter(|(_, word)| state.shadow.is_start(u64::from_le_bytes(**word)))
                .map(|(offset, _)| offset)
                .collect()
        };
        let launch = LaunchCheck::new(self.clone(), checked, stream, checked.anchors(pointers));
        let launch = Arc::new(LaunchCheck { keeps_going, ..launch });
        grid.observe(launch.clone(), self.options.seed);
        launch
    }
}

impl Observer for LaunchCheck {
    fn new_block(self: Arc<Self>, setup: &Setup) -> Box<dyn BlockObserver> {
        Box::new(BlockCheck::new(self, setup))
    }
}

impl LaunchCheck {
    pub(crate) fn new(
        checker: Arc<Checker>,
        checked: &Arc<CheckedKernel>,
        stream: StreamId,
        anchors: Arc<Anchors>,
    ) -> Self {
        let (proxy_fences, waiting_blocks, finished_blocks, keeps_going, is_speculative, leader) = Default::default();
        let checked = checked.clone();
        Self {
            checker,
            checked,
            stream,
            anchors,
            proxy_fences,
            waiting_blocks,
            finished_blocks,
            keeps_going,
            is_speculative,
            leader,
        }
    }

    /// Whether its kernel has `griddepcontrol.wait`.
    pub fn waits_for_grid(&self) -> bool {
        self.checked.waits_for_grid
    }

    /// Whether all the grid's blocks wait for something outside it. No thread may be working on it.
    pub fn is_waiting(&self, grid: &Grid) -> bool {
        let resident = grid.parallelism() * u64::from(grid.shape().cluster_blocks());
        grid.stall().is_some() || self.waiting_blocks.load(Ordering::Relaxed) >= resident as i64
    }

    pub fn finished_blocks(&self) -> u64 {
        self.finished_blocks.load(Ordering::Relaxed)
    }

    /// Takes the accesses that the grid left out, which have all been reported. Unless it is to keep going, gives the
    /// fault that would have stopped the kernel.
    pub fn finish(&self, grid: &Grid, is_deadlocked: bool) -> Option<Fault> {
        self.leader.lock().stop();
        if is_deadlocked {
            self.explain_deadlock(grid);
        }
        self.checker.flush();
        let earliest = grid.take_left_out().into_iter().min_by_key(|left_out| left_out.sequence);
        earliest.filter(|_| !self.keeps_going).map(|left_out| *left_out.first)
    }

    /// Reports a wrong mask for the lanes that wait at an operation across their warp.
    fn explain_deadlock(&self, grid: &Grid) {
        let (waiters, state) = (grid.waiters().0, &mut *self.checker.state.lock());
        for waiter in waiters.iter().filter(|waiter| waiter.wait == Wait::Warp) {
            let site = state.sites.of_step(
                &self.checked,
                waiter.trace[0],
                &Vec::from_iter(waiter.trace[1..].iter().rev().copied()),
                AccessMode::plain(Action::Read),
            );
            state.find((FindingKind::InvalidSync, Severity::Error, [site, SiteId::default()]), |_| {
                let [x, y, z] = waiter.block;
                Draft {
                    headline: format!("a mask in {} names lanes that never arrive", self.checked.title()),
                    places: vec![(
                        site,
                        format!(
                            "lanes {:#010x} of warp {} in block ({x},{y},{z}) wait here",
                            waiter.lanes, waiter.warp
                        ),
                    )],
                    notes: Vec::new(),
                    help: crate::block::MASK_HELP.to_owned(),
                }
            });
        }
    }
}
