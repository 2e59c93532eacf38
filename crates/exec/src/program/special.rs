//! Special registers, and the mask of active lanes.

use softwarp_ir::{Op, Special};

use crate::grid::Shape;
use crate::lanes::CHUNK;
use crate::registers::Row;
use crate::step::{Context, Outcome, Step};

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
pub fn read(context: &mut Context, step: &Step) -> Outcome {
    let (setup, warp_size) = (context.setup, context.setup.program.kernel().warp_size);
    let special = if let Op::Special(special) = step.op { Some(special) } else { None };
    let mut value = special.map_or(0, |special| uniform_value(context, special));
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

/// For a register that all lanes share.
#[inline(always)]
fn uniform_value(context: &mut Context, special: Special) -> u64 {
    let setup = context.setup;
    let cluster = setup.shape.cluster.unwrap_or([1; 3]);
    match special {
        Special::ThreadId(_) | Special::LaneId | Special::WarpId => 0,
        Special::BlockId(axis) => context.block.id[axis as usize].into(),
        Special::BlockSize(axis) => setup.shape.block[axis as usize].into(),
        Special::GridSize(axis) => setup.shape.grid[axis as usize].into(),
        Special::WarpsPerSm => setup.limits.warps_per_sm.into(),
        Special::SmId => {
            context.block.seat.map_or(context.block.number % u64::from(setup.limits.sms), |seat| seat.sm.into())
        }
        Special::SmCount => setup.limits.sms.into(),
        Special::GridId => setup.grid_id,
        Special::DynamicSharedBytes => setup.shape.dynamic_shared_bytes.into(),
        Special::ClusterSize(axis) => cluster[axis as usize].into(),
        Special::ClusterId(axis) => (context.block.id[axis as usize] / cluster[axis as usize]).into(),
        Special::ClusterCount(axis) => (setup.shape.grid[axis as usize] / cluster[axis as usize]).into(),
        Special::BlockInCluster(axis) => (context.block.id[axis as usize] % cluster[axis as usize]).into(),
        Special::ClusterBlocks => setup.shape.cluster_blocks().into(),
        Special::ClusterRank => context.block.number % u64::from(setup.shape.cluster_blocks()),
        Special::ExplicitCluster => setup.shape.cluster.is_some().into(),
        Special::GridWorkspace => setup.workspace.as_ref().map_or(0, |workspace| workspace.address),
        Special::Clock | Special::Timer => {
            context.block.watch.note_change();
            let per_microsecond = if special == Special::Clock { setup.limits.clock_mhz } else { 1000 };
            let (ticks, ticks_per_microsecond) = match context.block.seat {
                Some(seat) => (seat.clock.into(), setup.limits.clock_mhz),
                None => (setup.environment.created.elapsed().as_nanos(), 1000),
            };
            (ticks * u128::from(per_microsecond) / u128::from(ticks_per_microsecond)) as u64
        }
    }
}
