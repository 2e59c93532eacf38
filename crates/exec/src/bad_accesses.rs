//! The bad accesses that a launch leaves out in order to keep going, for `--keep-going` and for `check`.

use std::collections::HashMap;

use parking_lot::Mutex;
use softwarp_ir::{Action, Origin};

use crate::fault::{Fault, FaultKind};
use crate::step::Outcome;

/// A kernel is stopped after so many, since it may be in a loop that only a good access would end.
const MOST_BAD_ACCESSES: u64 = 1 << 22;

#[derive(Default)]
pub struct BadAccesses(Mutex<Log>);

#[derive(Default)]
struct Log {
    total: u64,
    by_instruction: HashMap<(Origin, Action), LeftOut>,
}

/// The bad accesses of one instruction.
pub struct LeftOut {
    /// The fault of the lowest thread, whichever host thread was faster.
    pub first: Box<Fault>,
    pub action: Action,
    pub count: u64,
    /// How many accesses the launch had left out before the first of these.
    pub sequence: u64,
}

fn rank(fault: &Fault) -> [u32; 4] {
    let [x, y, z] = fault.block;
    [z, y, x, fault.thread]
}

impl BadAccesses {
    /// Gives the fault back if the kernel has to stop for it.
    pub(crate) fn leave_out(&self, fault: Box<Fault>) -> Outcome {
        let mut log = self.0.lock();
        let (FaultKind::Access(access), ..MOST_BAD_ACCESSES) = (&fault.kind, log.total) else { return Err(fault) };
        let sequence = log.total;
        log.total += 1;
        let entry = log.by_instruction.entry((fault.trace[0], access.action));
        let known =
            entry.or_insert_with(|| LeftOut { first: fault.clone(), action: access.action, count: 0, sequence });
        known.count += 1;
        if rank(&fault) < rank(&known.first) {
            known.first = fault;
        }
        Ok(())
    }

    /// In the order of the code.
    pub(crate) fn take(&self) -> Vec<LeftOut> {
        let mut all = Vec::from_iter(self.0.lock().by_instruction.drain());
        all.sort_by_key(|((origin, action), _)| (*origin, *action as u8));
        all.into_iter().map(|(_, left_out)| left_out).collect()
    }
}
