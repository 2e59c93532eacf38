//! `tcgen05.ld` and `tcgen05.st`.

use softwarp_ir::Action;
use softwarp_ir::tensor_memory::{Fragment, FragmentShape, QUARTER, Verb};
use softwarp_memory::event::TensorMemoryRange;

use super::storage::{Column, locate};
use super::{Misuse, TensorMemory, leaders, membership, op_of};
use crate::fault::FaultKind;
use crate::lanes::{Bits, CHUNK};
use crate::registers::Row;
use crate::step::{Context, Outcome, Step};

const LOW_HALF: u32 = 0xffff;

pub fn transfer(context: &mut Context, step: &Step) -> Outcome {
    let (action, fragment) = match op_of(step).verb {
        Verb::Load(fragment) => (Action::Read, fragment),
        Verb::Store(fragment) => (Action::Write, fragment),
        _ => step.misshapen(),
    };
    let (rank, members) = (membership(context).rank(), membership(context).members().clone());
    let memory = &mut *members.tensor_memory(rank);
    for leader in leaders(context) {
        let (chunk, addresses) = (leader / CHUNK, context.registers.fetch(step.sources()[0], leader / CHUNK));
        let (address, active) = (addresses.0[leader % CHUNK], context.active.in_chunk(chunk));
        let quarter = (context.first_thread as usize / CHUNK + chunk) as u32 % 4;
        let placed = match Bits(active.into()).all(|lane| addresses.0[lane] == address) {
            true => place(memory, fragment, address, quarter),
            false => Err(Misuse::Illegal.fault("accessed tensor memory at an address that differs within its warp")),
        };
        let (lane, column, columns) = placed.map_err(|kind| context.fault(kind, leader, step.origin))?;
        if action == Action::Read {
            for (word, slot) in (0..).zip(step.dests()) {
                context.registers.put(*slot, chunk, active, &load(&columns[column as usize..], fragment, lane, word));
            }
        } else {
            context.block.watch.note_change();
            for (word, slot) in (0..).zip(&step.sources()[1..]) {
                let row = context.registers.fetch(*slot, chunk);
                store(&mut columns[column as usize..], fragment, (lane, word), active, &row);
            }
        }
        if let Some(ranges) = &mut context.block.ranges {
            let ((starts, count), lanes) = (fragment.runs(), ((1 << fragment.lanes()) - 1) << lane);
            ranges.tensor_memory.extend(starts.map(|start| {
                let columns = column + start..column + start + count;
                TensorMemoryRange { action, lane: leader as u16, rank, lanes, columns, product: None }
            }));
        }
    }
    Ok(())
}

/// The fragment's first lane and column, and all columns up to its last.
fn place(
    memory: &mut TensorMemory,
    fragment: Fragment,
    address: u32,
    quarter: u32,
) -> Result<(u32, u32, &mut [Column]), FaultKind> {
    let ((lane, column), (starts, count)) = (locate(address, fragment.lanes())?, fragment.runs());
    let last = lane + fragment.lanes() - 1;
    if [lane, last].map(|lane| lane / QUARTER) != [quarter; 2] {
        let (first, end) = (quarter * QUARTER, quarter * QUARTER + QUARTER - 1);
        let what = format!("accessed lanes {lane} to {last} of tensor memory, and its warp can reach {first} to {end}");
        return Err(Misuse::OutOfBounds.fault(what));
    }
    for start in starts {
        memory.columns(column + start..column + start + count)?;
    }
    Ok((lane, column, memory.all_columns()))
}

fn load(columns: &[Column], fragment: Fragment, first_lane: u32, word: u32) -> Row {
    if (fragment.shape, fragment.packed) == (FragmentShape::Words, false) {
        return Row(std::array::from_fn(|thread| columns[word as usize][first_lane as usize..][..CHUNK][thread]));
    }
    Row(std::array::from_fn(|thread| {
        let (lane, column) = fragment.place(thread as u32, word);
        let cell = |further: u32| columns[(column + further) as usize][(first_lane + lane) as usize];
        if fragment.packed { cell(0) & LOW_HALF | cell(1) << 16 } else { cell(0) }
    }))
}

fn store(columns: &mut [Column], fragment: Fragment, (first_lane, word): (u32, u32), active: u32, row: &Row) {
    for thread in Bits(active.into()) {
        let ((lane, column), value) = (fragment.place(thread as u32, word), row.0[thread]);
        let mut put = |further: u32, value| columns[(column + further) as usize][(first_lane + lane) as usize] = value;
        if fragment.packed {
            put(0, value & LOW_HALF);
            put(1, value >> 16);
        } else {
            put(0, value);
        }
    }
}
