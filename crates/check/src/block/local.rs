//! Carries undefined bits through local memory, which starts uninitialised.

use softwarp_exec::observe::CHUNK;
use softwarp_ir::Op;

use super::StepCheck;
use crate::State;
use crate::sites::SiteId;
use crate::taint::Taint;
use crate::undefined::{Read, UndefinedSource};

impl StepCheck<'_, '_> {
    #[inline]
    pub(super) fn carry_local(
        &mut self,
        state: &mut State,
        site: SiteId,
        (lane, address): (usize, u32),
        stores_undefined: bool,
    ) {
        let (size, is_load) = (self.step.addressing().bytes, matches!(self.step.op, Op::Load { .. }));
        let local = &mut self.storage.taints[self.context.first_thread() / CHUNK].local;
        if !is_load {
            local.mark_written(lane, address..address + size);
        }
        if !local.has_undefined() && !stores_undefined && (!is_load || local.is_written(lane, address..address + size))
        {
            return;
        }
        if is_load {
            return self.load_local(state, site, lane, address);
        }
        for (index, address) in (address..address + size).enumerate() {
            let stored = self.stored_byte(lane, index);
            self.storage.taints[self.context.first_thread() / CHUNK].local.set(lane, address, stored);
        }
    }

    fn load_local(&mut self, state: &mut State, site: SiteId, lane: usize, address: u32) {
        let (local, size, mut bytes) = (&self.taints().local, self.step.addressing().bytes, [Taint::default(); 32]);
        // Without optimisation a structure is copied a byte at a time, and its padding is beside what has been written.
        let around = if size < 4 { address & !7..(address | 7) + 1 } else { address..address + size };
        let is_padding = around.into_iter().any(|at| local.is_written(lane, at..at + 1));
        for (taint, at) in bytes.iter_mut().zip(address..address + size) {
            *taint = if local.is_written(lane, at..at + 1) {
                local.get(lane, at)
            } else {
                let cause = state.cause_at(site, |_| Read {
                    site,
                    label: format!("read by {}", self.name(lane)),
                    note: Some(format!("nothing had written byte {at} of the thread's local memory")),
                    source: UndefinedSource::Local,
                });
                Taint::whole(if is_padding { cause.as_padding() } else { cause })
            };
        }
        self.give_bytes(lane, &bytes);
    }
}
