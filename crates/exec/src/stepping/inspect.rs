//! What a debugger sees of a stepped block.

use super::SteppedBlock;
use crate::engine::Wait;
use crate::grid::Grid;
use crate::lanes::CHUNK;

impl SteppedBlock {
    /// The segment that a warp is in, how many of its instructions it has executed, and the lanes that are there.
    pub fn progress(&self, index: usize) -> Option<(u32, usize, u64)> {
        let warp = &self.warps[index];
        warp.path.as_ref().map(|path| (path.pc, warp.step, warp.lanes))
    }

    /// The warp's other lanes, by their segments.
    pub fn waiting(&self, index: usize) -> impl Iterator<Item = (Wait, u32, u64)> {
        self.block.gangs[index].flow.paths().map(|(path, wait)| (wait, path.pc, path.lanes.of_warp(0, 2 * CHUNK)))
    }

    /// By its index among a function's names, for a [`crate::Program::debugged`]. `None` if no instruction has it.
    pub fn register(
        &mut self,
        grid: &Grid,
        index: usize,
        (function, name): (usize, usize),
        lane: usize,
    ) -> Option<u64> {
        let slots = self.parts_of(grid).0.functions[function].named[name].as_deref()?;
        Some(self.block.gangs[index].registers.values::<1>(slots, lane)[0])
    }

    pub fn shared_memory(&self) -> &[u8] {
        let shared = &self.block.state.shared;
        &shared.as_slice()[..shared.size()]
    }
}
