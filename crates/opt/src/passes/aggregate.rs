//! Warp-aggregated atomics: one lane makes an integer atomic for its whole warp, when all have the same address.

use softwarp_ir::*;

use super::edit::InstBuilder;
use crate::analysis::{Cfg, Uniformity};

/// Unless the GPU `reduces_across_lanes`, it takes only additions of a value that all lanes share.
pub fn aggregate_atomics(kernel: &Kernel, function: &mut Function, reduces_across_lanes: bool) {
    if kernel.warp_size != 32 || !function.insts().any(|inst| reduction(inst).is_some()) {
        return;
    }
    let uniformity = Uniformity::of(kernel, function, &Cfg::of(function));
    // Results depend on this, so it does not count on lanes having loaded a value together.
    let is_shared = |source: Source| {
        source.words().filter_map(Word::reg).map(|reg| uniformity.varies(reg)).all(|it| !it.by_lane && !it.by_time)
    };
    for block in 0..function.blocks.len() {
        let mut insts = Vec::new();
        for inst in std::mem::take(&mut function.blocks[block].insts) {
            let builder = InstBuilder { function, insts: &mut insts, origin: inst.origin };
            match reduction(&inst).filter(|_| is_shared(inst.sources[0])) {
                Some((IntOp::Add, _)) if is_shared(inst.sources[1]) => aggregate(builder, inst, None),
                Some((op, ty)) if reduces_across_lanes && inst.dests.is_empty() => {
                    aggregate(builder, inst, Some(WarpOp::Reduce(op, ty)));
                }
                _ => insts.push(inst),
            }
        }
        function.blocks[block].insts = insts;
    }
}

fn reduction(inst: &Inst) -> Option<(IntOp, IntType)> {
    let Op::Atomic(Access { space: Space::Global | Space::Shared, bytes: 4, order: Order::Relaxed, .. }, op) = inst.op
    else {
        return None;
    };
    match op {
        _ if inst.guard.is_some() => None,
        AtomicOp::Add(Type::Int(ty)) => Some((IntOp::Add, ty)),
        AtomicOp::Min(Type::Int(ty)) => Some((IntOp::Min, ty)),
        AtomicOp::Max(Type::Int(ty)) => Some((IntOp::Max, ty)),
        AtomicOp::And => Some((IntOp::And, IntType::U32)),
        AtomicOp::Or => Some((IntOp::Or, IntType::U32)),
        AtomicOp::Xor => Some((IntOp::Xor, IntType::U32)),
        _ => None,
    }
}

/// Without `reduce`, all lanes add the same. Each then gets what it would have in the order of lanes.
fn aggregate(mut builder: InstBuilder, mut atomic: Inst, reduce: Option<WarpOp>) {
    let (value, origin) = (atomic.sources[1], atomic.origin);
    let (members, lane) = (builder.word(Op::ActiveMask, &[]), builder.word(Op::Special(Special::LaneId), &[]));
    let leader = builder.int(IntOp::FindHighest { as_shift: false }, &[members]);
    let leads = builder.compare(Relation::EQ, IntType::U32, lane, leader);
    atomic.guard = Some(Guard { mask: leads, negated: false });
    atomic.sources[1] = match reduce {
        Some(op) => builder.word(Op::Warp(op), &[members, value]),
        None => {
            let lanes = builder.int(IntOp::PopCount, &[members]);
            builder.int(IntOp::MulLow, &[lanes, value])
        }
    };
    let Some(result) = atomic.dests.pop() else { return builder.insts.push(atomic) };
    let old = builder.function.new_reg(RegClass::Vector);
    atomic.dests.push(old.into());
    builder.insts.extend([Inst::new(Op::Pseudo(Pseudo::Undefined), &[old.into()], &[], origin), atomic]);
    let own_and_later = builder.int(IntOp::Shl, &[Source::imm32(u32::MAX), lane]);
    let lower = builder.int(IntOp::Not, &[own_and_later]);
    let earlier = builder.int(IntOp::And, &[members, lower]);
    let rank = builder.int(IntOp::PopCount, &[earlier]);
    let first = builder.word(Op::Pseudo(Pseudo::Shuffle), &[members, old.into(), leader, leader]);
    let add = Op::Alu(Alu::Int(IntOp::MadLow, IntType::U32));
    builder.insts.push(Inst::new(add, &[result], &[rank, value, first], origin));
}
