//! Chooses each instruction's handler, and holds those too small for a module of their own.

use std::sync::atomic::{Ordering, fence};

use fearless_simd::prelude::*;
use softwarp_ir::scalar;
use softwarp_ir::{Op, Order, Scope, Special};

use crate::access::Addressing;
use crate::grid::Shape;
use crate::lanes::{Active, Bits, CHUNK, MAX_CHUNKS};
use crate::registers::{Row, Slot, positions};
use crate::step::{Context, Handler, Outcome, Step};
use crate::vector::unit::Unit;
use crate::vector::{Gives, U, handler, rows};
use crate::{access, bulk, engine, service, texture, vector};

pub fn select<S: Unit>(op: &Op, gives: Gives, addressing: Option<&Addressing>, warp_size: u32) -> Handler {
    match op {
        Op::Alu(alu) => vector::select::<S>(*alu, gives).unwrap_or(alu_by_lane),
        Op::Load { access, .. } | Op::Store(access) | Op::Atomic(access, _) => {
            access::select::<S>(op, access, addressing.expect("an access has an address"))
        }
        Op::CheckAlignment(..) => access::check_alignment,
        Op::Warp(op) => {
            vector::warp::select::<S>(*op).filter(|_| warp_size as usize == CHUNK).unwrap_or(engine::collective_by_lane)
        }
        // Every block starts with these.
        Op::Special(Special::BlockId(_)) => handler!(|simd, context, step| {
            let Op::Special(Special::BlockId(axis)) = step.op else { step.misshapen() };
            let id = U::splat(simd, context.block.id[axis as usize]);
            rows::compute(
                simd,
                context,
                step,
                #[inline(always)]
                |[]| [id],
            )
        }),
        Op::Special(_) | Op::ActiveMask => handler!(|_simd, context, step| special(context, step)),
        Op::Wave(op) => vector::wave::select::<S>(*op),
        Op::CountThreads(_) => handler!(|_simd, context, step| {
            let (Op::CountThreads(instructions), ([], [mask])) = (step.op, step.operands()) else { step.misshapen() };
            count_threads(context, mask, instructions);
            Ok(())
        }),
        Op::Service(_) => service::run,
        Op::Bulk(_) => bulk::run,
        Op::Texture(_) => handler!(|_simd, context, step| texture::run(context, step)),
        Op::ClusterArrive => engine::cluster::arrive,
        Op::ClusterTest => engine::cluster::test,
        // One host thread runs a whole cluster, so only wider scopes need the host's fences.
        Op::Fence(_, Scope::Block | Scope::Cluster) | Op::Async(_) => |_, _| Ok(()),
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

#[inline(always)]
pub fn count_threads(context: &mut Context, mask: Slot, instructions: u32) {
    let (set, mut lanes) = (context.registers.mask(mask) & context.active.lanes, 0);
    for pair in 0..MAX_CHUNKS / 2 {
        // Counting in a vector would take longer.
        lanes += std::hint::black_box(set.of_warp(pair, 2 * CHUNK)).count_ones();
    }
    *context.block.counted_threads.get_or_insert(0) += u64::from(instructions) * u64::from(lanes);
}

fn host_fence(_: &mut Context, step: &Step) -> Outcome {
    fence(if matches!(step.op, Op::Fence(Order::Sequential, _)) { Ordering::SeqCst } else { Ordering::AcqRel });
    Ok(())
}

pub fn guarded<S: Unit>() -> Handler {
    handler!(|simd, context, step| {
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

/// GpuLimits code ends most of its guarded work with one of these.
pub fn guarded_copy<S: Unit>() -> Handler {
    handler!(|simd, context, step| {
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
pub fn poll<S: Unit>() -> Handler {
    handler!(|simd, context, step| {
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

/// One axis of the indices of consecutive threads.
#[inline(always)]
fn thread_ids(shape: &Shape, first: u32, axis: usize) -> [u32; CHUNK] {
    let mut id = shape.thread_id(first);
    if id[0] + CHUNK as u32 <= shape.block[0] {
        return std::array::from_fn(|lane| id[axis] + if axis == 0 { lane as u32 } else { 0 });
    }
    std::array::from_fn(|_| {
        let own = id[axis];
        id = match id {
            [x, y, z] if x + 1 < shape.block[0] => [x + 1, y, z],
            [_, y, z] if y + 1 < shape.block[1] => [0, y + 1, z],
            [.., z] => [0, 0, z + 1],
        };
        own
    })
}

#[inline(always)]
fn special(context: &mut Context, step: &Step) -> Outcome {
    let (setup, warp_size) = (context.setup, context.setup.program.kernel().warp_size);
    let cluster = setup.shape.cluster.unwrap_or([1; 3]);
    let mut value = match step.op {
        Op::Special(Special::BlockSize(axis)) => setup.shape.block[axis as usize].into(),
        Op::Special(Special::GridSize(axis)) => setup.shape.grid[axis as usize].into(),
        Op::Special(Special::WarpsPerSm) => setup.limits.warps_per_sm.into(),
        Op::Special(Special::SmId) => {
            context.block.seat.map_or(context.block.number % u64::from(setup.limits.sms), |seat| seat.sm.into())
        }
        Op::Special(Special::SmCount) => setup.limits.sms.into(),
        Op::Special(Special::GridId) => setup.grid_id,
        Op::Special(Special::DynamicSharedBytes) => setup.shape.dynamic_shared_bytes.into(),
        Op::Special(Special::ClusterSize(axis)) => cluster[axis as usize].into(),
        Op::Special(Special::ClusterId(axis)) => (context.block.id[axis as usize] / cluster[axis as usize]).into(),
        Op::Special(Special::ClusterCount(axis)) => (setup.shape.grid[axis as usize] / cluster[axis as usize]).into(),
        Op::Special(Special::BlockInCluster(axis)) => (context.block.id[axis as usize] % cluster[axis as usize]).into(),
        Op::Special(Special::ClusterBlocks) => setup.shape.cluster_blocks().into(),
        Op::Special(Special::ClusterRank) => context.block.number % u64::from(setup.shape.cluster_blocks()),
        Op::Special(Special::ExplicitCluster) => setup.shape.cluster.is_some().into(),
        Op::Special(Special::GridWorkspace) => setup.workspace.as_ref().map_or(0, |workspace| workspace.address),
        Op::Special(Special::Clock | Special::Timer) => {
            context.block.watch.note_change();
            let per_microsecond = if step.op == Op::Special(Special::Clock) { setup.limits.clock_mhz } else { 1000 };
            let (ticks, ticks_per_microsecond) = match context.block.seat {
                Some(seat) => (seat.clock.into(), setup.limits.clock_mhz),
                None => (setup.environment.created.elapsed().as_nanos(), 1000),
            };
            (ticks * u128::from(per_microsecond) / u128::from(ticks_per_microsecond)) as u64
        }
        _ => 0,
    };
    for chunk in context.active.chunks() {
        let thread = |lane: usize| context.first_thread + (chunk * CHUNK + lane) as u32;
        if step.op == Op::ActiveMask {
            value = context.active.lanes.of_warp(chunk * CHUNK / warp_size as usize, warp_size as usize);
        }
        let low = Row(match step.op {
            Op::Special(Special::ThreadId(axis)) => thread_ids(&setup.shape, thread(0), axis as usize),
            Op::Special(Special::LaneId) => std::array::from_fn(|lane| thread(lane) & (warp_size - 1)),
            Op::Special(Special::WarpId) => [thread(0) / warp_size; CHUNK],
            _ => [value as u32; CHUNK],
        });
        let (mut registers, lanes) = (context.registers.rows(), context.active.in_chunk(chunk));
        registers.get_mut(step.dests()[0], chunk).take(lanes, &low);
        if let Some(high) = step.dests().get(1) {
            registers.get_mut(*high, chunk).take(lanes, &Row([(value >> 32) as u32; CHUNK]));
        }
    }
    Ok(())
}
