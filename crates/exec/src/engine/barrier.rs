//! A block's barriers. As on a card they count warps, and a warp arrives when all its live lanes have.

use softwarp_ir::BarrierOp;

use super::block::Wait;
use super::gang::{Flow, Gang};
use super::path::Path;
use crate::fault::FaultKind;
use crate::lanes::{Bits, CHUNK, Lanes, MAX_CHUNKS};
use crate::program::{Barrier, Control, DecodedKernel};
use crate::step::{Context, Outcome};

pub const BARRIERS: usize = 16;
/// Each has a barrier of its own, numbered after the named ones.
const WARPGROUPS: usize = 8;

/// Lanes that wait at a barrier.
#[derive(Hash)]
pub struct Arrival {
    pub path: Path,
    pub id: u32,
    /// 0 for the whole block.
    threads: u32,
}

impl Arrival {
    pub fn wait(&self) -> Wait {
        if (self.id as usize) < BARRIERS { Wait::Barrier(self.id) } else { Wait::Warpgroup }
    }

    fn barrier<'a>(&self, code: &'a DecodedKernel) -> &'a Barrier {
        let Control::Barrier(barrier) = &code.segments[self.path.pc as usize].control else {
            unreachable!("it waits at a barrier")
        };
        barrier
    }
}

impl Flow {
    pub fn arrive(
        &mut self,
        context: &mut Context,
        code: &DecodedKernel,
        barrier: &Barrier,
        mut path: Path,
    ) -> Outcome {
        while !path.lanes.is_empty() {
            let mut operands =
                |lane| context.registers.values(&[barrier.id, barrier.threads], lane).map(|value| value as u32);
            let [id, threads] = operands(path.first_lane());
            if barrier.op == BarrierOp::Warpgroup {
                let group = |lane: usize| (context.first_thread + lane as u32) / threads;
                let first = group(path.first_lane());
                let path = path.split_off(path.lanes.filter(|lane| group(lane) == first));
                self.at_barriers.push(Arrival { path, id: BARRIERS as u32 + first, threads });
                continue;
            }
            let uniform = barrier.id.is_uniform() && barrier.threads.is_uniform();
            let part = path.split_off(if uniform {
                path.lanes
            } else {
                path.lanes.filter(|lane| operands(lane) == [id, threads])
            });
            if id as usize >= BARRIERS || !(threads as usize).is_multiple_of(self.warp_size) {
                return Err(part.fault(context, code, FaultKind::BadBarrier { id, threads }));
            }
            self.at_barriers.push(Arrival { path: part, id, threads });
        }
        Ok(())
    }

    /// The lanes of the warps whose live lanes have all arrived at a barrier.
    fn arrived(&self, id: u32) -> Lanes {
        let here = self
            .at_barriers
            .iter()
            .filter(|arrival| arrival.id == id)
            .fold(Lanes::NONE, |lanes, arrival| lanes | arrival.path.lanes);
        here & !(self.live & !here).whole_warps(self.warp_size)
    }

    fn let_through(&mut self, lanes: Lanes) {
        self.at_barriers.retain_mut(|Arrival { path, .. }| {
            self.ready.add_lanes(path.lanes & lanes, path.pc + 1, &path.calls);
            path.lanes = path.lanes & !lanes;
            !path.lanes.is_empty()
        });
    }
}

/// For each barrier, the warps that arrived without waiting, and how many it expects.
#[derive(Default, Hash)]
pub struct Barriers([(u32, u32); BARRIERS + WARPGROUPS]);

impl Barriers {
    /// Releases every barrier that is complete, and says whether there was one.
    pub fn release(&mut self, gangs: &mut [Gang], code: &DecodedKernel, block_warps: u32) -> bool {
        let in_use = gangs.iter().flat_map(|gang| &gang.flow.at_barriers).fold(0, |ids, arrival| ids | 1 << arrival.id);
        Bits(in_use).fold(false, |released, id| released | self.release_one(gangs, code, block_warps, id as u32))
    }

    fn release_one(&mut self, gangs: &mut [Gang], code: &DecodedKernel, block_warps: u32, id: u32) -> bool {
        let (passed, expected) = &mut self.0[id as usize];
        let (passed_before, mut waiting, mut live) = (*passed, 0, 0);
        for Gang { flow, .. } in gangs.iter_mut() {
            let (arrived, mut passing) = (flow.arrived(id), Lanes::NONE);
            for arrival in flow.at_barriers.iter().filter(|arrival| arrival.id == id) {
                *expected = if arrival.threads == 0 { block_warps } else { arrival.threads / flow.warp_size as u32 };
                if arrival.barrier(code).op == BarrierOp::Arrive {
                    passing = passing | arrival.path.lanes & arrived;
                }
            }
            let staying = arrived & !passing;
            if !passing.is_empty() {
                flow.let_through(passing);
                *passed += (passing & !staying.whole_warps(flow.warp_size)).warps(flow.warp_size);
            }
            waiting += staying.warps(flow.warp_size);
            live += flow.live.warps(flow.warp_size);
        }
        let moved = *passed != passed_before;
        // A barrier that only exited warps could complete is released.
        let abandoned = waiting == live && *expected <= block_warps;
        if *passed + waiting < *expected && !abandoned {
            return moved;
        }
        let admitted = expected.saturating_sub(*passed).min(waiting);
        *passed = passed.saturating_sub(*expected);
        complete(gangs, code, id, admitted);
        moved || admitted > 0
    }
}

/// Lets the first `warps` of those that wait at a barrier through, with its reduction.
fn complete(gangs: &mut [Gang], code: &DecodedKernel, id: u32, mut warps: u32) {
    let mut admitted = smallvec::SmallVec::<[Lanes; 4]>::new();
    let (mut voters, mut ayes) = (0, 0);
    for gang in gangs.iter() {
        let (mut lanes, size) = (gang.flow.arrived(id), gang.flow.warp_size);
        let mut end = MAX_CHUNKS * CHUNK;
        while lanes.warps(size) > warps {
            end -= size;
            lanes = lanes & Lanes::first(end);
        }
        warps -= lanes.warps(size);
        for arrival in &gang.flow.at_barriers {
            if let Some((vote, _)) = arrival.barrier(code).reduction {
                voters += (arrival.path.lanes & lanes).count();
                ayes += (arrival.path.lanes & lanes & gang.registers.mask(vote)).count();
            }
        }
        admitted.push(lanes);
    }
    for (gang, lanes) in gangs.iter_mut().zip(admitted) {
        for arrival in &gang.flow.at_barriers {
            let barrier = arrival.barrier(code);
            let Some((_, result)) = barrier.reduction else { continue };
            let value = match barrier.op {
                BarrierOp::All => (ayes == voters).into(),
                BarrierOp::Any => (ayes > 0).into(),
                _ => ayes,
            };
            (arrival.path.lanes & lanes).iter().for_each(|lane| gang.registers.set(result, lane, value));
        }
        gang.flow.let_through(lanes);
    }
}
