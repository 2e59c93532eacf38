//! G80 and R600, which run PTX. G80 coalesces by half-warps, and R600 joins two warps into a wave of 64.

mod coalescing;
mod metrics;
mod wave;

use softwarp_arch::{self as arch, Gpu};
use softwarp_exec::Fault;
use softwarp_exec::stepping::{Hold, Port, Position, SegmentEnd, SteppedBlock};
use softwarp_ir::Action;

use super::{BlockInGrid, Family};
use crate::kernel::TimedOp;
use crate::launch::TimedLaunch;
use crate::lsu::{Broadcast, Coalescer};
use crate::memory::CachePolicy;
use crate::sm::{Warp, slots_per_sm};
use crate::summary::Sheet;
use crate::tally::Tally;
use wave::Wave;

pub struct Historical {
    strict_coalescing: bool,
    /// By warp slot. It is empty if the GPU's warps are as wide as the program's.
    waves: Vec<Wave>,
}

impl Historical {
    pub fn new(gpu: &Gpu, table: &arch::Historical) -> Self {
        let waves = if gpu.sm.warp_size as usize > wave::HALF { slots_per_sm(gpu) } else { 0 };
        Self { strict_coalescing: table.strict_coalescing, waves: (0..waves).map(|_| Wave::new(0, 0)).collect() }
    }
}

impl Family for Historical {
    fn add_metrics(&self, sheet: &mut Sheet, launch: &TimedLaunch, tally: &Tally) {
        metrics::add(sheet, launch, tally);
    }

    fn start_warp(&mut self, warp: &Warp, stepped: &SteppedBlock) {
        if let Some(wave) = self.waves.get_mut(warp.number) {
            *wave = Wave::new(warp.index, stepped.warps());
        }
    }

    /// The halves of a wave stop at different times.
    #[inline(always)]
    fn runs_ahead(&self) -> bool {
        self.waves.is_empty()
    }

    #[inline(always)]
    fn execute(&mut self, warp: &mut Warp, op: &TimedOp, mut block: BlockInGrid, port: &mut Port) -> Result<(), Hold> {
        let Some(wave) = self.waves.get_mut(warp.number) else {
            return block.stepped.execute(block.grid, warp.index, op.until as usize, port);
        };
        // Both halves may have executed an access between windows already.
        if warp.held_access.is_none() {
            wave.execute(&mut block, op.until as usize, op.kind.is_access(), port)?;
            warp.held_access = wave.finish();
        }
        Ok(())
    }

    #[inline(always)]
    fn end_segment(&mut self, warp: &Warp, mut block: BlockInGrid, port: &mut Port) -> Result<SegmentEnd, Hold> {
        match self.waves.get_mut(warp.number) {
            Some(wave) => wave.end_segment(&mut block, port),
            None => block.end_segment(warp.index, port),
        }
    }

    fn enabled_lanes(&self, warp: &Warp, BlockInGrid { stepped, grid }: BlockInGrid) -> u64 {
        let of_half = |half: usize| stepped.enabled_lanes(grid, half);
        if self.waves.is_empty() {
            return of_half(warp.index);
        }
        let halves = (0..2).filter(|half| 2 * warp.index + half < stepped.warps());
        halves.fold(0, |lanes, half| lanes | of_half(2 * warp.index + half) << (half * wave::HALF))
    }

    #[inline(always)]
    fn take_partial_stop(&mut self, warp: &Warp) -> bool {
        self.waves.get_mut(warp.number).is_some_and(|wave| std::mem::take(&mut wave.half_has_stopped))
    }

    fn resume(&mut self, warp: &Warp, block: BlockInGrid) -> Result<Option<Position>, Box<Fault>> {
        match self.waves.get_mut(warp.number) {
            Some(wave) => wave.resume(block),
            None => block.stepped.resume(block.grid, warp.index),
        }
    }

    #[inline(always)]
    fn broadcast(&self, _: Action) -> Broadcast {
        Broadcast::Words
    }

    #[inline(always)]
    fn coalesce(&self, into: &mut Coalescer, addresses: &[u64], lanes: u64, bytes: u32, policy: CachePolicy) -> bool {
        let is_strict = self.strict_coalescing && policy == CachePolicy::Uncached;
        if is_strict {
            coalescing::by_half_warps(into, addresses, lanes, bytes);
        }
        is_strict
    }
}
