//! Blocks that a caller drives, one instruction of one warp at a time.
//!
//! A warp goes through a segment with [`SteppedBlock::execute`], and to its next with [`SteppedBlock::end_segment`].
//! Its writes to global memory wait in a [`Port`] until the caller commits them, and each access leaves its event there.

mod control;
mod execute;
mod inspect;
mod repetition;

use std::sync::Arc;

use smallvec::SmallVec;

pub use control::{Next, SegmentEnd};
pub use execute::{Hold, Port};
pub use repetition::Verdict;

use crate::access::preload;
use crate::engine::{Block, Counts, Flow, Path};
use crate::grid::{Grid, Setup};
use crate::lanes::Active;
use crate::program::{DecodedKernel, Pc};
use crate::registers::Slot;
use crate::step::{Context, Seat, Watch};
use repetition::Repetition;

/// The storage of a stepped block. It serves one block of a launch after another.
pub struct SteppedBlock {
    block: Box<Block>,
    /// What its registers were laid out for.
    code: Arc<DecodedKernel>,
    warps: Box<[Warp]>,
    /// The caller's number for it among the blocks that share a [`Port`].
    number: usize,
    /// How many warps have a path that can run.
    running: usize,
    /// A barrier may complete while some warps run.
    partial_barriers: bool,
    wrote_shared: bool,
}

#[derive(Default)]
struct Warp {
    /// The path that it follows, which its gang does not list. `None` if no lane can run.
    path: Option<Path>,
    lanes: u64,
    /// The lanes that its last [`softwarp_ir::Op::CountThreads`] counted.
    counted: u64,
    /// The next step of the path's segment.
    step: usize,
    limit: Pc,
    /// The registers that the next commit writes.
    awaited: SmallVec<[Slot; 2]>,
    /// Its own, so that other warps do not disturb the search for its spinning paths.
    watch: Watch,
    repetition: Option<Box<Repetition>>,
}

/// The segment that a warp is at the start of, and the lanes that are there. Segments are numbered through
/// the blocks of all functions in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub segment: u32,
    pub lanes: u64,
}

impl SteppedBlock {
    /// For a grid of a [`crate::Program::stepped`].
    pub fn new(grid: &Grid) -> Self {
        let (code, setup) = grid.parts();
        let observer = setup.observer.clone().map(|observer| observer.new_block(setup));
        let block = Box::new(Block::new(code, setup, observer));
        let warps = block.gangs.iter().map(|_| Warp::default()).collect();
        Self { block, code: code.clone(), warps, number: 0, running: 0, partial_barriers: false, wrote_shared: false }
    }

    /// Starts one of the grid's blocks, which finds nothing of the one before. Each warp then needs [`SteppedBlock::resume`].
    pub fn start(&mut self, grid: &Grid, block: u64, sm: u32, number: usize) {
        let (code, setup) = self.parts_of(grid);
        if std::mem::take(&mut self.wrote_shared) || setup.uses_clusters {
            self.block.state.shared.clear();
        }
        self.block.start_with_clear_memory(setup, block);
        self.block.state.seat = Some(Seat { sm, clock: 0 });
        (self.number, self.running, self.partial_barriers) = (number, 0, false);
        for (warp, gang) in self.warps.iter_mut().zip(&mut self.block.gangs) {
            *warp = Warp::default();
            gang.wipe(code);
            gang.flow.parked.begin_turn(&warp.watch, &mut gang.flow.ready);
        }
    }

    /// Lets its cluster see how far it is through their barrier. No warp of the device may be running.
    pub fn publish(&self) {
        self.block.state.cluster.iter().for_each(|membership| membership.publish(&self.block.gangs));
    }

    /// For a block that has finished. Its cluster sees that at the port's next commit.
    pub fn leave_cluster(&mut self, port: &mut Port) {
        port.leaving.extend(self.block.state.cluster.take());
    }

    /// Starts to bring a warp's state into the host's cache, or the `contents` that this has the addresses of.
    #[inline(always)]
    pub fn preload(&self, index: usize, contents: bool) {
        let gang = &self.block.gangs[index];
        if contents {
            gang.registers.preload();
            preload(gang.flow.ready.paths());
        } else {
            preload(std::slice::from_ref(&self.warps[index]));
            preload(std::slice::from_ref(gang));
        }
    }

    pub fn preload_all(&self) {
        preload(std::slice::from_ref(&*self.block));
        preload(&self.warps);
        preload(&self.block.gangs);
        preload(self.block.state.windows.sites());
        (0..self.warps.len()).for_each(|index| self.preload(index, true));
    }

    pub fn warps(&self) -> usize {
        self.warps.len()
    }

    /// In machine code: EXEC, as it was before the instruction that a warp has last begun to execute.
    pub fn exec_lanes(&self, index: usize) -> u64 {
        self.warps[index].counted
    }

    /// Steps index registers without bounds checks, so a block must never execute another grid's code.
    #[inline(always)]
    fn parts_of<'a>(&self, grid: &'a Grid) -> (&'a DecodedKernel, &'a Setup) {
        let (code, setup) = grid.parts();
        assert!(Arc::ptr_eq(code, &self.code), "a block is stepped with another kernel's grid");
        (code, setup)
    }

    /// Calls `work` with one warp's own watch in place, and its path's lanes active.
    #[inline(always)]
    fn with_warp<T>(
        &mut self,
        grid: &Grid,
        index: usize,
        work: impl FnOnce(&mut Warp, &mut Flow, &mut Context) -> T,
    ) -> T {
        let (_, setup) = self.parts_of(grid);
        let (Block { state, gangs, .. }, warp) = (&mut *self.block, &mut self.warps[index]);
        std::mem::swap(&mut state.watch, &mut warp.watch);
        let result = gangs[index].with_context(
            setup,
            state,
            #[inline(always)]
            |flow, context| {
                context.active = Active::of_single_warp(warp.lanes);
                work(warp, flow, context)
            },
        );
        std::mem::swap(&mut state.watch, &mut warp.watch);
        result
    }

    /// For a block that has finished. Its storage can then serve another.
    pub fn take_counts(&mut self) -> Counts {
        self.block.state.observer.iter_mut().for_each(|observer| observer.finish());
        self.block.take_counts()
    }

    pub(crate) fn into_block(mut self, grid: &Grid) -> Block {
        self.parts_of(grid);
        for (warp, gang) in self.warps.iter_mut().zip(&mut self.block.gangs) {
            warp.path.take().into_iter().for_each(|path| gang.flow.ready.add(path));
        }
        *self.block
    }
}
