//! What a debugger sees of a stepped block.

use super::SteppedBlock;
use crate::engine::{Path, Wait};
use crate::grid::Grid;
use crate::lanes::CHUNK;
use crate::program::Control;
use crate::registers::Slot;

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

    /// The path that it follows, or else the first that waits.
    fn first_path(&self, index: usize) -> Option<&Path> {
        self.warps[index].path.as_ref().or_else(|| Some(self.block.gangs[index].flow.paths().next()?.0))
    }

    /// The segments that end with that path's unfinished calls, the outermost first.
    pub fn calls(&self, index: usize) -> impl Iterator<Item = u32> {
        self.first_path(index).into_iter().flat_map(|path| &path.calls).map(|frame| frame.site)
    }

    /// By its index among a function's names, for a [`crate::Program::debugged`]. `None` if no instruction has it. The
    /// function is in `depth` of those calls, which matters if it has called itself.
    pub fn register(
        &mut self,
        grid: &Grid,
        index: usize,
        (function, name): (usize, usize),
        (depth, lane): (usize, usize),
    ) -> Option<u64> {
        let code = self.parts_of(grid).0;
        let slots = code.functions[function].named[name].as_deref()?;
        let calls = self.first_path(index).map_or(&[][..], |path| &path.calls);
        let saved = calls.get(depth).and_then(|frame| match &code.segments[frame.site as usize].control {
            Control::Call(call) => Some((&call.saved[..], frame.stack_end as usize - call.saved.len())),
            _ => None,
        });
        let gang = &mut self.block.gangs[index];
        let word = |slot: &Slot| match saved
            .and_then(|(all, start)| Some(start + all.iter().position(|own| own.shares_row(*slot))?))
        {
            Some(word) => gang.flow.stack.saved_word(word, lane),
            None => gang.registers.get(*slot, lane),
        };
        Some(slots.iter().rev().map(word).fold(0, |bits, word| bits << 32 | u64::from(word)))
    }

    /// `None` past the end of the lane's local memory.
    pub fn local_memory(&mut self, index: usize, lane: usize, start: u32, count: u32) -> Option<Vec<u8>> {
        let local = &mut self.block.gangs[index].local;
        let end = start.checked_add(count).filter(|end| *end <= local.limit)?;
        Some((start..end).map(|address| local.byte(address, lane)).collect())
    }

    pub fn shared_memory(&self) -> &[u8] {
        let shared = &self.block.state.shared;
        &shared.as_slice()[..shared.size()]
    }
}
