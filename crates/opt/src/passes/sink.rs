//! Moves the operations on masks to the end of their segment.
//!
//! AMD's code has long series of them between its other instructions. One host instruction takes a whole gang's mask,
//! so they are cheap once they stand together, and no longer divide the work on lanes.

use rustc_hash::FxHashSet;
use softwarp_ir::{Alu, Function, Inst, Op, Reg, RegClass, WaveOp};

/// At most this many wait at once, which keeps the time linear.
const MAX_WAITING: usize = 128;

pub fn sink_mask_logic(function: &mut Function) {
    let regs = &function.regs;
    let is_on_masks = |inst: &Inst| match inst.op {
        Op::Alu(Alu::Copy) => regs[inst.dests[0].lo.index()] == RegClass::Mask,
        op => matches!(op, Op::Alu(Alu::Mask(_)) | Op::Wave(WaveOp::Any) | Op::CountThreads(_)),
    };
    for block in &mut function.blocks {
        let mut waiting = Vec::new();
        for inst in std::mem::take(&mut block.insts) {
            if inst.op.ends_segment() || waiting.len() == MAX_WAITING {
                block.insts.append(&mut waiting);
            }
            if is_on_masks(&inst) {
                waiting.push(inst);
                continue;
            }
            if inst.reads().chain(inst.writes()).any(|reg| regs[reg.index()] == RegClass::Mask) {
                block.insts.extend(take_needed(&mut waiting, &inst));
            }
            block.insts.push(inst);
        }
        block.insts.append(&mut waiting);
    }
}

/// Takes out those that have to come before an instruction, in their order.
fn take_needed(waiting: &mut Vec<Inst>, inst: &Inst) -> Vec<Inst> {
    let (mut read, mut written): (FxHashSet<Reg>, FxHashSet<Reg>) = (inst.reads().collect(), inst.writes().collect());
    let mut is_needed = vec![false; waiting.len()];
    for (earlier, is_needed) in waiting.iter().zip(&mut is_needed).rev() {
        *is_needed = earlier.writes().any(|reg| read.contains(&reg) || written.contains(&reg))
            || earlier.reads().any(|reg| written.contains(&reg));
        if *is_needed {
            read.extend(earlier.reads());
            written.extend(earlier.writes());
        }
    }
    let mut is_needed = is_needed.into_iter();
    waiting.extract_if(.., |_| is_needed.next() == Some(true)).collect()
}
