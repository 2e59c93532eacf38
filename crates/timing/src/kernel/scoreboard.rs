//! Gives each value an entry in the scoreboard.
//!
//! An entry passes to another value only when nothing will read the first again, so reuse invents no
//! dependence, and a warp's scoreboard stays small.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use softwarp_ir::flow::Liveness;
use softwarp_ir::{Alu, Block, Function, Guard, Inst, Op, Reg, RegClass};
use softwarp_machine::{Issue, MachineFunction};

pub type EntryId = u32;

/// Stands for the end of the warp's last fence.
pub const FENCE_ENTRY: EntryId = 0;

/// Gives entries by register, from `next` on.
pub fn assign(machine: &MachineFunction, next: &mut EntryId) -> Vec<EntryId> {
    let function = as_function(machine);
    let (live, mut spans) = (Liveness::of(&function), vec![None; function.regs.len()]);
    let mut mention = |reg: Reg, at: usize| spans[reg.index()].get_or_insert((at, at)).1 = at;
    let mut at = 0;
    for (index, block) in function.blocks.iter().enumerate() {
        live.live_in[index].iter().for_each(|reg| mention(*reg, at));
        for inst in &block.insts {
            at += 1;
            inst.reads().chain(inst.writes()).for_each(|reg| mention(reg, at));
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

/// A function with the issues' reads and writes, whose liveness is that of their values.
fn as_function(MachineFunction { function, issues }: &MachineFunction) -> Function {
    let as_inst = |issue: &Issue| Inst {
        op: Op::Alu(Alu::Copy),
        dests: issue.writes.iter().map(|reg| (*reg).into()).collect(),
        sources: issue.reads.iter().chain(&issue.guard).map(|reg| (*reg).into()).collect(),
        guard: issue.guard.filter(|_| issue.partial).map(|mask| Guard { mask, negated: false }),
        origin: issue.origin,
    };
    let as_block = |(block, issues): (&Block, &Vec<Issue>)| Block {
        insts: issues.iter().map(as_inst).collect(),
        end: block.end.clone(),
        written: 0..0,
    };
    let mut values =
        Function { blocks: function.blocks.iter().zip(issues).map(as_block).collect(), ..Function::default() };
    let mentioned = values.insts().flat_map(|inst| inst.reads().chain(inst.writes()));
    values.regs = vec![RegClass::Vector; mentioned.map(|reg| reg.index() + 1).fold(function.regs.len(), usize::max)];
    values
}
