//! A kernel that is being checked, and one launch of it.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use softwarp_exec::observe::{BlockObserver, Observer, Setup};
use softwarp_exec::{Fault, Grid, Program, Wait};
use softwarp_ir::{Action, Kernel, Op, Space, Variable};
use softwarp_report::{FindingKind, Severity};

use crate::anchors::{self, Anchors};
use crate::block::{BlockCheck, SubwordAtomics};
use crate::findings::{Draft, bytes};
use crate::sites::{AccessMode, SiteId};
use crate::{Checker, StreamId};

pub struct CheckedKernel {
    pub(crate) name: Arc<str>,
    program: Arc<Program>,
    demangle: fn(&str) -> String,
    pub(crate) has_fences: bool,
    pub(crate) subword: SubwordAtomics,
    /// Keyed by the offsets of the parameters that point to allocations.
    anchors: Mutex<FxHashMap<Vec<u32>, Arc<Anchors>>>,
}

impl CheckedKernel {
    pub fn new(name: Arc<str>, program: Arc<Program>, demangle: fn(&str) -> String) -> Self {
        let has_fences = program
            .kernel()
            .functions
            .iter()
            .flat_map(|function| function.insts())
            .any(|inst| matches!(inst.op, Op::Fence(..)));
        let subword = SubwordAtomics::find(program.kernel());
        Self { name, program, demangle, has_fences, subword, anchors: Mutex::default() }
    }

    pub(crate) fn kernel(&self) -> &Kernel {
        self.program.kernel()
    }

    /// The shared memory that cooperative groups reserve. Their accesses to it are not checked for races.
    pub(crate) fn reserved_shared(&self) -> Range<u64> {
        let kernel = self.kernel();
        if kernel.reserved_shared_bytes == 0 {
            0..0
        } else {
            kernel.declared_shared_bytes().into()..kernel.shared_bytes.into()
        }
    }

    /// `end` is that of its space.
    pub(crate) fn range_of(variable: &Variable, end: u64) -> Range<u64> {
        let start = variable.offset.into();
        start..variable.bytes.map_or(end, |bytes| start + u64::from(bytes)).max(start)
    }

    pub(crate) fn name_variable(&self, variable: &Variable, end: u64) -> String {
        let (name, range) = ((self.demangle)(&variable.symbol), Self::range_of(variable, end));
        format!("`{}`, which has {}", name.rsplit("::").next().unwrap_or(&name), bytes(range.end - range.start))
    }

    pub(crate) fn name_shared(&self, offset: u64, end: u64) -> String {
        let mut variables =
            self.kernel().functions.iter().flat_map(|function| &function.variables).map(|(_, variable)| variable);
        match variables
            .find(|variable| variable.space == Space::Shared && Self::range_of(variable, end).contains(&offset))
        {
            Some(variable) => {
                format!("byte {} of {}", offset - u64::from(variable.offset), self.name_variable(variable, end))
            }
            None => format!("byte {offset} of the block's {} of shared memory", bytes(end)),
        }
    }
}

pub struct LaunchCheck {
    pub(crate) checker: Arc<Checker>,
    pub(crate) checked: Arc<CheckedKernel>,
    pub(crate) stream: StreamId,
    pub(crate) anchors: Arc<Anchors>,
    /// The program gets no error for a bad access.
    keeps_going: bool,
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
                .filter(|(_, word)| state.shadow.starting_at(u64::from_le_bytes(**word)).is_some())
                .map(|(offset, _)| offset)
                .collect()
        };
        let anchors = checked
            .anchors
            .lock()
            .entry(pointers)
            .or_insert_with_key(|pointers| Arc::new(anchors::find(checked.kernel(), pointers)))
            .clone();
        let launch =
            Arc::new(LaunchCheck { checker: self.clone(), checked: checked.clone(), stream, anchors, keeps_going });
        grid.observe(launch.clone(), self.seed);
        launch
    }
}

impl Observer for LaunchCheck {
    fn new_block(self: Arc<Self>, setup: &Setup) -> Box<dyn BlockObserver> {
        Box::new(BlockCheck::new(self, setup))
    }
}

impl LaunchCheck {
    /// Takes the accesses that the grid left out, which have all been reported. Unless it is to keep going, gives the
    /// fault that would have stopped the kernel.
    pub fn finish(&self, grid: &Grid, is_deadlocked: bool) -> Option<Fault> {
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
                waiter.trace.get(1).copied(),
                AccessMode::plain(Action::Read),
            );
            state.find((FindingKind::InvalidSync, Severity::Error, [site, SiteId::default()]), |_| {
                let [x, y, z] = waiter.block;
                Draft {
                    headline: format!("a mask in kernel `{}` names lanes that never arrive", self.checked.name),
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
