//! What the families of GPUs do differently. A difference that is only a number or a switch is in `arch`'s `Design`.
//!
//! The SM's loop is compiled once for each family, so these methods are inlined, and one that does nothing costs
//! nothing. The only dynamic calls are those of [`AnyFamily`], for a whole window or between windows.

pub mod amd;
mod historical;
mod nvidia;

use softwarp_arch::{self as arch, Gpu};
use softwarp_exec::stepping::{Hold, Port, Position, SegmentEnd, SteppedBlock};
use softwarp_exec::{Fault, Grid};
use softwarp_ir::Action;
use softwarp_machine::MachineFunction;
use softwarp_memory::event::AccessEvent;

use crate::kernel::{KernelBuilder, TimedKernel, TimedOp};
use crate::launch::TimedLaunch;
use crate::lsu::{Broadcast, Coalescer, Footprint, LsuPath};
use crate::memory::CachePolicy;
use crate::sm::{ActiveSm, ScoreboardEntry, Sm, Warp, WarpSlot, Window};
use crate::summary::Sheet;
use crate::tally::Tally;
use crate::time::Cycle;

/// The state of one SM that only its family has.
pub fn create(gpu: &Gpu, kernel: &softwarp_ir::Kernel) -> Box<dyn AnyFamily> {
    match gpu.family() {
        arch::Family::Nvidia => Box::new(nvidia::Nvidia),
        arch::Family::Amd(table) if kernel.shader.is_some() => Box::new(amd::AmdShaders::new(gpu, table)),
        arch::Family::Amd(table) => Box::new(amd::Amd::new(gpu, table)),
        arch::Family::Historical(table) => Box::new(historical::Historical::new(gpu, table)),
    }
}

/// The defaults describe an SM that runs PTX, with one warp of the program in each warp slot.
pub trait Family: Send + Sized {
    /// Whether a warp never splits, and has a mask of its active lanes instead.
    const HAS_EXEC: bool = false;

    /// Corrects the ops that a kernel has been given by the classes of its instructions.
    fn adjust_ops(&self, _kernel: &mut KernelBuilder, _functions: &[MachineFunction]) {}

    /// Adds the metrics that only it has.
    fn add_metrics(&self, _sheet: &mut Sheet, _launch: &TimedLaunch, _tally: &Tally) {}

    /// Empties its own caches, when a launch empties L1.
    fn clear_caches(&mut self) {}

    fn start_warp(&mut self, _warp: &Warp, _resident: &SteppedBlock) {}

    /// The last thing that a warp's next op waits for, given the last of its `operands`.
    #[inline(always)]
    fn last_dependency(&mut self, _warp: &Warp, _kernel: &TimedKernel, operands: ScoreboardEntry) -> ScoreboardEntry {
        operands
    }

    /// A load of the warp, whose time has been the mark `pending` so far, ends at `time`.
    #[inline(always)]
    fn complete_load(&mut self, _warp: &Warp, _pending: Cycle, _time: Cycle) {}

    /// Issues what a sub-core can in one cycle.
    #[inline(always)]
    fn take_turn(active: &mut ActiveSm<Self>, sub_core: usize, now: Cycle) {
        if let Some(slot) = active.pick(sub_core, now) {
            active.issue(slot, now);
            active.sm.sub_cores[sub_core].settle(now + 1);
        }
    }

    /// Whether its warps may execute ops before those issue.
    #[inline(always)]
    fn runs_ahead(&self) -> bool {
        true
    }

    /// The lanes that the guard left on, of the op that a warp has just executed.
    #[inline(always)]
    fn enabled_lanes(&self, warp: &Warp, block: BlockInGrid) -> u64 {
        block.stepped.enabled_lanes(block.grid, warp.index)
    }

    /// Logs the access of that op, for [`Family::dispatch`].
    #[inline(always)]
    fn log_access(&self, footprint: &mut Footprint, _kernel: &TimedKernel, _op: u32, event: &mut AccessEvent) {
        footprint.add(event, self);
    }

    /// Sends an op that has issued to its unit, and gives the time of its results for the scoreboard.
    #[inline(always)]
    fn dispatch(active: &mut ActiveSm<Self>, slot: WarpSlot, now: Cycle, launch: &TimedLaunch, op: &TimedOp) -> Cycle {
        active.dispatch(slot, now, launch, op, LsuPath::default())
    }

    /// Has `exec` compute a warp's op. It may be asked again, and then does only what is left.
    #[inline(always)]
    fn execute(&mut self, warp: &mut Warp, op: &TimedOp, block: BlockInGrid, port: &mut Port) -> Result<(), Hold> {
        block.stepped.execute(block.grid, warp.index, op.until as usize, port)
    }

    /// Executes the rest of a warp's segment, and finds its next.
    #[inline(always)]
    fn end_segment(&mut self, warp: &Warp, block: BlockInGrid, port: &mut Port) -> Result<SegmentEnd, Hold> {
        block.end_segment(warp.index, port)
    }

    /// Whether a part of the warp has blocked or exited since the last call, while the rest went on.
    #[inline(always)]
    fn take_partial_stop(&mut self, _warp: &Warp) -> bool {
        false
    }

    /// Where a warp that was blocked goes on, if it can now.
    #[inline(always)]
    fn resume(&mut self, warp: &Warp, block: BlockInGrid) -> Result<Option<Position>, Box<Fault>> {
        block.stepped.resume(block.grid, warp.index)
    }

    /// Which lanes of a load or a store in shared memory can use one wavefront.
    fn broadcast(&self, action: Action) -> Broadcast;

    /// Coalesces a global access, if the family has a rule of its own for it, and says whether it has.
    #[inline(always)]
    fn coalesce(&self, _into: &mut Coalescer, _addresses: &[u64], _lanes: u64, _bytes: u32, _: CachePolicy) -> bool {
        false
    }
}

/// What `exec` needs to step a warp of a block.
pub struct BlockInGrid<'a> {
    pub stepped: &'a mut SteppedBlock,
    pub grid: &'a Grid,
}

impl BlockInGrid<'_> {
    #[inline(always)]
    fn end_segment(self, warp: usize, port: &mut Port) -> Result<SegmentEnd, Hold> {
        self.stepped.execute(self.grid, warp, usize::MAX, port)?;
        self.stepped.end_segment(self.grid, warp)
    }
}

/// A [`Family`] whose type is known only at run time.
pub trait AnyFamily: Send {
    fn adjust_ops(&self, kernel: &mut KernelBuilder, functions: &[MachineFunction]);
    fn add_metrics(&self, sheet: &mut Sheet, launch: &TimedLaunch, tally: &Tally);
    fn run(&mut self, sm: &mut Sm, window: Window, tallies: &mut [Tally]);
    fn execute_held(&mut self, sm: &mut Sm, slot: WarpSlot, window: Window);
}

impl<F: Family> AnyFamily for F {
    fn adjust_ops(&self, kernel: &mut KernelBuilder, functions: &[MachineFunction]) {
        Family::adjust_ops(self, kernel, functions);
    }

    fn add_metrics(&self, sheet: &mut Sheet, launch: &TimedLaunch, tally: &Tally) {
        Family::add_metrics(self, sheet, launch, tally);
    }

    fn run(&mut self, sm: &mut Sm, window: Window, tallies: &mut [Tally]) {
        window.vector_unit.vectorize(
            #[inline(always)]
            || ActiveSm { sm, family: self, window, tallies, current: None }.run(),
        );
    }

    fn execute_held(&mut self, sm: &mut Sm, slot: WarpSlot, window: Window) {
        sm.execute_held(self, slot, window);
    }
}
