//! What an SM does between windows, when one host thread has the whole device.

use softwarp_exec::stepping::Hold;

use super::{Sm, WarpSlot, Window};
use crate::family::{BlockInGrid, Family};

impl Sm {
    /// Lets the device see the window's stores and atomics, and says whether memory changed.
    pub fn commit(&mut self, window: Window) -> bool {
        !self.port.is_empty()
            && self.port.commit(&mut (&mut self.blocks, window), |(blocks, window), number| {
                let block = blocks.at(number);
                let grid = &window.launch(block.launch).grid;
                (block.stepped(), grid)
            })
    }

    /// Lets clusters see how far their blocks here have got.
    pub fn publish(&mut self) {
        self.blocks.iter_mut().flat_map(|block| &block.stepped).for_each(|stepped| stepped.publish());
    }

    /// Executes the ops that have been held, while all other warps pause, and says whether memory changed. If held
    /// warps only tried again, others could keep them from a word for ever.
    pub fn run_held(&mut self, window: Window) -> bool {
        let mut changed = false;
        (self.port.exclusive, self.port.suspends, self.port.clock) = (true, false, window.end);
        for slot in std::mem::take(&mut self.held) {
            self.with_family(|sm, family| family.execute_held(sm, slot, window));
            changed |= self.commit(window);
        }
        self.port.exclusive = false;
        changed
    }

    pub fn execute_held(&mut self, family: &mut impl Family, slot: WarpSlot, window: Window) {
        let warp = self.warps.at(slot);
        let launch = window.launch(warp.launch);
        let op = &launch.kernel.ops[warp.op as usize];
        let block = BlockInGrid { stepped: self.blocks.at(warp.block).stepped(), grid: &launch.grid };
        match family.execute(warp, op, block, &mut self.port) {
            Ok(()) if op.kind.is_access() => {
                warp.held_access.get_or_insert_with(|| Box::new(std::mem::take(&mut self.port.event)));
            }
            Err(Hold::Fault(fault)) => self.fail(slot, window.end, Some(fault)),
            // Any other hold comes again when the op issues.
            _ => {}
        }
    }
}
