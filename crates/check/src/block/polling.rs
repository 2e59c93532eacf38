//! Tells a block that waits for something outside its kernel, by its polls finding the same values again and again.

use std::sync::atomic::Ordering;

use rustc_hash::FxHashMap;
use softwarp_exec::observe::Lanes;
use softwarp_ir::{Origin, Space};

use super::StepCheck;

const LEAST_REPEATS: u32 = 64;
const MOST_WORDS: usize = 4096;

#[derive(Default)]
pub struct Polling {
    /// What each instruction last found at each address.
    found: FxHashMap<(Origin, u64), u32>,
    /// Since any of them changed.
    repeats: u32,
}

impl Polling {
    pub fn is_waiting(&self) -> bool {
        self.repeats >= LEAST_REPEATS
    }
}

impl StepCheck<'_, '_> {
    /// For a poll that is about to execute.
    pub(super) fn polled_address(&mut self, lanes: Lanes) -> Option<(usize, u64)> {
        let lane = lanes.iter().next()?;
        let (space, address) = self.context.address(lane);
        (space == Space::Global).then_some((lane, address))
    }

    /// For the same, once it has.
    pub(super) fn note_poll(&mut self, (lane, address): (usize, u64)) {
        let (value, polling) = (self.context.register(self.step.dests()[0], lane), &mut self.rare.polling);
        let was_waiting = polling.is_waiting();
        if polling.found.len() == MOST_WORDS {
            polling.found.clear();
        }
        match polling.found.insert((self.step.origin, address), value) {
            Some(before) if before == value => polling.repeats = polling.repeats.saturating_add(1),
            Some(_) => polling.repeats = 0,
            None => {}
        }
        self.launch
            .waiting_blocks
            .fetch_add(i64::from(polling.is_waiting()) - i64::from(was_waiting), Ordering::Relaxed);
    }
}
