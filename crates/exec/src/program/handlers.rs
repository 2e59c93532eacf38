//! Chooses each instruction's handler, and holds those too small for a module of their own.

use std::sync::atomic::{Ordering, fence};

use fearless_simd::prelude::*;
use softwarp_ir::scalar;
use softwarp_ir::{Op, Order, Scope};

use super::special;
use crate::access::Addressing;
use crate::lanes::{Active, Bits, CHUNK, MAX_CHUNKS};
use crate::registers::{Row, positions};
use crate::step::{Context, Handler, Outcome, Step};
use crate::vector::unit::SimdUnit;
use crate::vector::{Gives, U, handler, rows};
use crate::{access, bulk, engine, service, tensor_memory, texture, vector};

pub fn select<S: SimdUnit>(op: &Op, gives: Gives, addressing: Option<&Addressing>, warp_size: u32) -> Handler {
    match op {
        Op::Alu(alu) => vector::select::<S>(*alu, gives).unwrap_or(alu_by_lane),
        Op::Load { access, .. } | Op::Store(access) | Op::Atomic(access, _) => {
            access::select::<S>(op, access, addressing.expect("an access has an address"))
        }
        Op::CheckAlignment(..) => access::check_alignment,
        Op::Warp(op) => {
            vector::warp::select::<S>(*op).filter(|_| warp_size as usize == CHUNK).unwrap_or(engine::collective_by_lane)
        }
        Op::Special(_) | Op::ActiveMask => handler!(special, |_simd, context, step| special::read(context, step)),
        Op::Wave(op) => vector::wave::select::<S>(*op),
        Op::CountThreads(_) => handler!(count_threads, |_simd, context, step| {
            let (Op::CountThreads(instructions), ([], [mask])) = (step.op, step.operands()) else { step.misshapen() };
            let lanes = (context.registers.mask(mask) & context.active.lanes).count();
            context.block.counted_threads += u64::from(instructions) * u64::from(lanes);
            Ok(())
        }),
        Op::Service(_) => service::run,
        Op::BulkCopy(_) => bulk::run,
        Op::TensorMemory(op) => tensor_memory::select::<S>(op.verb),
        Op::Texture(_) => handler!(texture, |_simd, context, step| texture::run(context, step)),
        Op::Stage(_) => handler!(stage, |_simd, context, step| crate::shader::run(context, step)),
        Op::ClusterArrive => engine::cluster::arrive,
        Op::ClusterTest => engine::cluster::test,
        // One host thread runs a whole cluster, so only wider scopes need the host's fences.
        Op::Fence(_, Scope::Block | Scope::Cluster) | Op::Async(_) => |_, _| Ok(()),
        Op::ProxyFence(_) | Op::GridDependency(_) => |_, _| Ok(()),
        Op::Fence(..) => host_fence,
        Op::Barrier(_) | Op::Call(_) | Op::CallIndirect | Op::Sleep => {
            unreachable!("these end a segment, and are no steps")
        }
        Op::Pseudo(_) => unreachable!("the compiler that adds one removes it"),
    }
}

fn alu_by_lane(context: &mut Context, step: &Step) -> Outcome {
    let Op::Alu(alu) = step.op else { step.misshapen() };
    for chunk in context.active.chunks() {
        let (lanes, mut values) = (context.active.in_chunk(chunk), [[0; 4]; CHUNK]);
        for (slot, (operand, shift)) in step.sources().iter().zip(positions(step.sources())) {
            let row = context.registers.fetch(*slot, chunk);
            values.iter_mut().zip(row.0).for_each(|(values, word)| values[operand] |= u64::from(word) << shift);
        }
        for lane in Bits(lanes.into()) {
            [values[lane][0], values[lane][1]] = scalar::evaluate(alu, values[lane]);
        }
        for (slot, (operand, shift)) in step.dests().iter().zip(positions(step.dests())) {
            context.registers.put(*slot, chunk, lanes, &Row(values.map(|values| (values[operand] >> shift) as u32)));
        }
    }
    Ok(())
}

fn host_fence(_: &mut Context, step: &Step) -> Outcome {
    fence(if matches!(step.op, Op::Fence(Order::Sequential, _)) { Ordering::SeqCst } else { Ordering::AcqRel });
    Ok(())
}

pub fn guarded<S: SimdUnit>() -> Handler {
    handler!(narrow_lanes, |simd, context, step| {
        let Some(guard) = step.guarded else { step.misshapen() };
        let mask = context.registers.mask(guard.mask);
        let lanes = context.active.lanes & if guard.negated { !mask } else { mask };
        if lanes.is_empty() {
            return Ok(());
        }
        if (lanes ^ context.active.lanes).is_empty() {
            return (guard.handler)(context, step);
        }
        let all = std::mem::replace(&mut context.active, Active::by_vector(simd, lanes));
        let outcome = (guard.handler)(context, step);
        context.active = all;
        outcome
    })
}

/// AMD's code ends most of its guarded work with one of these.
pub fn guarded_copy<S: SimdUnit>() -> Handler {
    handler!(copy, |simd, context, step| {
        let (Some(guard), ([dest], [source])) = (step.guarded, step.operands()) else { step.misshapen() };
        let (mut registers, mask) = context.registers.rows_and_mask(guard.mask);
        let lanes = context.active.lanes & if guard.negated { !*mask } else { *mask };
        for chunk in Active::by_vector(simd, lanes).chunks() {
            let new = rows::load(simd, registers.get(source, chunk));
            rows::write(registers.get_mut(dest, chunk), lanes.0[chunk % MAX_CHUNKS], new);
        }
        Ok(())
    })
}

/// Follows a step that may be polling, and hashes its operands: see [`crate::step::Watch::polls`].
pub fn poll<S: SimdUnit>() -> Handler {
    handler!(hash, |simd, context, step| {
        if context.block.watch.free_polls > 0 {
            context.block.watch.free_polls -= 1;
            return Ok(());
        }
        let (registers, zero) = (context.registers.rows(), U::splat(simd, 0));
        let mut hash = 0u64;
        for slot in step.slots.iter().filter(|slot| !slot.is_uniform()) {
            let mut sum = zero;
            for chunk in context.active.chunks() {
                let [low, high] = rows::blend(
                    context.active.in_chunk(chunk),
                    rows::load(simd, registers.get(*slot, chunk)),
                    [zero; 2],
                );
                sum += low + high;
            }
            hash = (hash ^ u64::from(sum.reduce_sum())).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        }
        context.block.watch.polls = context.block.watch.polls.wrapping_add(hash.rotate_left(1) | 1);
        Ok(())
    })
}
