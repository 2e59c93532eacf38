//! Gives each value an entry in the scoreboard.
//!
//! An entry passes to another value only when nothing will read the first again, so reuse invents no
//! dependence, and a warp's scoreboard stays small.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use softwarp_ir::Reg;
use softwarp_machine::MachineFunction;

pub type EntryId = u32;

/// Stands for the end of the warp's last fence.
pub const FENCE_ENTRY: EntryId = 0;

/// Gives entries by register, from `next` on.
pub fn assign(machine: &MachineFunction, next: &mut EntryId) -> Vec<EntryId> {
    let (live, mut spans) = (machine.liveness(), vec![None; machine.values()]);
    let mut mention = |reg: Reg, at: usize| spans[reg.index()].get_or_insert((at, at)).1 = at;
    let mut at = 0;
    for (index, issues) in machine.issues.iter().enumerate() {
        live.live_in[index].iter().for_each(|reg| mention(*reg, at));
        for issue in issues {
            at += 1;
            issue.inputs().chain(issue.writes.iter().copied()).for_each(|reg| mention(reg, at));
        }
        live.live_out[index].iter().for_each(|reg| mention(*reg, at));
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
