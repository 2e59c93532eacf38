//! Finds the single-precision results whose NaNs need not be made canonical.

use softwarp_ir::{Alu, Conversion, FloatOp, FloatType, Function, Op, Type};

/// For each register, whether something may see which NaN it holds.
pub fn payloads_seen(function: &Function) -> Vec<bool> {
    let mut seen = vec![false; function.regs.len()];
    let ends = function.blocks.iter().flat_map(|block| function.end_reads(block));
    let reads = function.insts().filter(|inst| !treats_nans_alike(&inst.op)).flat_map(|inst| inst.reads());
    reads.chain(ends).for_each(|reg| seen[reg.index()] = true);
    seen
}

fn treats_nans_alike(op: &Op) -> bool {
    use FloatOp::{CopySign, Max, Min};
    const SINGLE: Type = Type::Float(FloatType::F32);
    match op {
        Op::Alu(Alu::Float(op, FloatType::F32, _)) => {
            !matches!(op, CopySign | Min { xor_sign: true, .. } | Max { xor_sign: true, .. })
        }
        Op::Alu(Alu::Compare { ty: SINGLE, .. }) => true,
        Op::Alu(Alu::Convert(Conversion { from: SINGLE, to, .. })) => *to != Type::Float(FloatType::F64),
        _ => false,
    }
}
