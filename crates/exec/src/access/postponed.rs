//! A speculative block's writes to global memory. Each keeps its operands, and is executed once the block is committed.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{FindReach, aim};
use crate::lanes::{Active, Bits, CHUNK, Lanes};
use crate::registers::{Row, Slot};
use crate::step::{Context, Outcome, Step};

#[derive(Default)]
pub struct PostponedWrites {
    /// By site, without their guards.
    steps: FxHashMap<u32, Step>,
    writes: Vec<Write>,
    rows: Vec<Row>,
}

struct Write {
    site: u32,
    lanes: Lanes,
    first_row: usize,
}

/// The rows that a step reads, as slots and chunks.
fn operands(step: &Step, chunks: Bits) -> impl Iterator<Item = (Slot, usize)> {
    let rows_of = move |slot: &Slot| if slot.is_uniform() { Bits(1) } else { chunks };
    step.sources().iter().flat_map(move |slot| rows_of(slot).map(|chunk| (*slot, chunk)))
}

impl PostponedWrites {
    pub fn count(&self) -> usize {
        self.writes.len()
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.rows[..])
    }

    /// Keeps its memory.
    pub fn clear(&mut self) {
        self.steps.clear();
        self.writes.clear();
        self.rows.clear();
    }

    /// Adds nothing, and says so, unless all the lanes write to one allocation that allows it.
    pub(crate) fn add(&mut self, context: &mut Context, step: &Step) -> bool {
        let (lanes, addressing) = (context.enabled_lanes(step), step.addressing());
        let (rows, unit) = (context.registers.rows(), context.setup.program.vector_unit());
        let reach = unit.with(FindReach { addressing, rows: &rows, lanes, distances: &mut [Row::ZERO; _] });
        let by_lane = || {
            let addresses = lanes.iter().map(|lane| addressing.of(&rows, lane / CHUNK, lane));
            let ranges = addresses.map(|address| address..address.saturating_add(addressing.bytes.into()));
            ranges.reduce(|all, range| all.start.min(range.start)..all.end.max(range.end))
        };
        let Some(bytes) = reach.map(|reach| reach.bytes).or_else(by_lane) else { return true };
        let valid = aim(context, step, bytes.start);
        if bytes.start < valid.start || bytes.end > valid.end {
            return false;
        }
        let handler = step.guarded.map_or(step.unobserved, |guard| guard.handler);
        self.steps.entry(step.site).or_insert_with(|| Step { handler, guarded: None, ..step.clone() });
        self.writes.push(Write { site: step.site, lanes, first_row: self.rows.len() });
        let rows = context.registers.rows();
        self.rows.extend(operands(step, Active::new(lanes).chunks()).map(|(slot, chunk)| *rows.get(slot, chunk)));
        context.block.watch.note_change();
        true
    }

    /// Executes some of them, in the registers of a gang that has no block.
    pub(crate) fn execute(&self, context: &mut Context, numbers: Range<usize>) -> Outcome {
        for Write { site, lanes, first_row } in &self.writes[numbers] {
            let step = &self.steps[site];
            assert!(step.slots.iter().all(|slot| context.registers.has(*slot)), "the step is another kernel's");
            context.active = Active::new(*lanes);
            for ((slot, chunk), row) in operands(step, context.active.chunks()).zip(&self.rows[*first_row..]) {
                *context.registers.rows().get_mut(slot, chunk) = *row;
            }
            (step.handler)(context, step)?;
        }
        Ok(())
    }
}
