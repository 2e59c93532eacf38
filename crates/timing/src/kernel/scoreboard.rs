//! Gives each value an entry in the scoreboard.
//!
//! An entry passes to another value only when nothing will read the first again, so reuse invents no
//! dependence, and a warp's scoreboard stays small.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use rustc_hash::FxHashMap;
use softwarp_ir::Reg;
use softwarp_machine::{Class, Issue, MachineFunction};

use super::{OpKind, TimedOp};

pub type EntryId = u32;

/// Stands for the end of the warp's last fence.
pub const FENCE_ENTRY: EntryId = 0;
/// Stands for when an access has read the registers that a later instruction overwrites.
pub const OPERAND_ENTRY: EntryId = 1;
/// These fill lists up. One is never written, and the other never read.
pub const READY_ENTRY: EntryId = 2;
pub const UNREAD_ENTRY: EntryId = 3;
pub const FIXED_ENTRIES: EntryId = 4;

/// For each of a block's issues: whether it is an access that reads a register which a later one overwrites, and
/// whether it is such a later one. Accesses go in order, so they do not wait for each other.
pub fn overwritten_operands(issues: &[Issue]) -> Vec<(bool, bool)> {
    let (mut marks, mut readers) = (vec![(false, false); issues.len()], FxHashMap::default());
    for (at, issue) in issues.iter().enumerate() {
        let is_access = issue.class == Class::Access;
        readers.extend(issue.reads.iter().filter(|_| is_access).map(|reg| (*reg, at)));
        for reader in issue.writes.iter().filter_map(|reg| readers.remove(reg)).filter(|_| !is_access) {
            (marks[reader].0, marks[at].1) = (true, true);
        }
    }
    marks
}

/// Gives entries by register, from `next` on.
pub fn assign(machine: &MachineFunction, next: &mut EntryId) -> Vec<EntryId> {
    let (live, mut spans) = (machine.liveness(), vec![None; machine.values()]);
    let mut mention = |reg: Reg, at: usize| spans[reg.index()].get_or_insert((at, at)).1 = at;
    let mut at = 0;
    for (issues, [entering, leaving]) in machine.issues.iter().zip(live.interval_ends()) {
        entering.into_iter().for_each(|reg| mention(reg, at));
        for issue in issues {
            at += 1;
            issue.inputs().chain(issue.writes.iter().copied()).for_each(|reg| mention(reg, at));
        }
        leaving.into_iter().for_each(|reg| mention(reg, at));
    }

    let mut order: Vec<_> = spans.iter().enumerate().filter_map(|(reg, span)| Some(((*span)?, reg))).collect();
    order.sort_unstable();
    let (mut entries, mut taken) = (vec![FENCE_ENTRY; spans.len()], BinaryHeap::new());
    for ((start, end), reg) in order {
        entries[reg] = match taken.peek() {
            Some(&Reverse((until, entry))) if until < start => taken.pop().map_or(entry, |_| entry),
            _ => std::mem::replace(next, *next + 1),
        };
        taken.push(Reverse((end, entries[reg])));
    }
    entries
}

/// Drops from a segment's ops the waits that cannot stall them, and moves the first of the rest to [`TimedOp::first_waits`].
pub fn prune_waits(ops: &mut [TimedOp], entries: &mut Vec<EntryId>) {
    // By entry: once the pauses from the segment's start add up to this, it is ready for certain.
    let (mut certain, mut paused) = (FxHashMap::<EntryId, u64>::default(), 0);
    for op in ops {
        let listed = |range: &Range<u32>| range.start as usize..range.end as usize;
        let can_stall = |entry: &EntryId| certain.insert(*entry, 0).is_none_or(|ready| ready > paused);
        let mut waits = entries[listed(&op.waits)].iter().copied().filter(can_stall).collect::<Vec<_>>().into_iter();
        op.first_waits = std::array::from_fn(|_| waits.next().unwrap_or(READY_ENTRY));
        op.waits = entries.len() as u32..(entries.len() + waits.len()) as u32;
        let writes = entries[listed(&op.writes)].to_vec();
        entries.extend(waits);
        let ready = if op.kind == OpKind::FixedLatency { paused + u64::from(op.cost.latency) } else { u64::MAX };
        certain.extend(writes.iter().map(|entry| (*entry, ready)));
        certain.extend(op.holds_operands.then_some((OPERAND_ENTRY, u64::MAX)));
        op.first_writes = std::array::from_fn(|at| writes.get(at).copied().unwrap_or(UNREAD_ENTRY));
        paused += u64::from(op.cost.pause.max(1));
    }
}
