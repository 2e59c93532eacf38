//! What the blocks of a cluster share: their shared memory and tensor memory, and a barrier.
//!
//! A block accesses the shared memory of another only while that one is paused: one host thread runs them in turn, or
//! the caller that steps them has set `Port::exclusive`. So that memory needs no atomics.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxHashMap;
use softwarp_ir::window;

use super::gang::Gang;
use crate::access::Span;
use crate::fault::{Fault, FaultKind, Problem};
use crate::step::{Context, Outcome, Step};
use crate::tensor_memory::{Misuse, TensorMemory};

struct Member {
    /// Present while the block is resident.
    memory: Mutex<Option<Span>>,
    /// How often all its live threads had arrived at the barrier, when it last published that.
    arrivals: AtomicU32,
    tensor_memory: Mutex<TensorMemory>,
}

/// By rank.
#[derive(Clone)]
pub struct Members(Arc<[Member]>);

impl Members {
    /// The rank of the other block of a pair.
    pub fn peer(&self, rank: u32) -> Result<u32, FaultKind> {
        let what = "used `.cta_group::2`, and its cluster has no other block to pair with";
        Some(rank ^ 1).filter(|peer| (*peer as usize) < self.0.len()).ok_or_else(|| Misuse::Illegal.fault(what))
    }

    pub fn tensor_memory(&self, rank: u32) -> MutexGuard<'_, TensorMemory> {
        self.0[rank as usize].tensor_memory.lock()
    }

    /// It is used only until the block runs again.
    pub fn shared(&self, rank: u32) -> Result<Span, Problem> {
        self.0.get(rank as usize).ok_or(Problem::OutOfBounds(Some(0)))?.memory.lock().ok_or(Problem::ExitedBlock)
    }
}

/// The clusters of a launch that some blocks have yet to join, with how many have.
#[derive(Default)]
pub struct Forming(Mutex<FxHashMap<u64, (Members, u32)>>);

/// A block leaves its cluster when this is dropped, which must be before its shared memory is.
pub struct Membership {
    members: Members,
    rank: usize,
    /// By thread.
    arrivals: Vec<u32>,
}

impl Forming {
    pub fn join(&self, block: u64, blocks: u32, threads: u32, memory: Span) -> Membership {
        let (number, rank, mut forming) =
            (block / u64::from(blocks), (block % u64::from(blocks)) as usize, self.0.lock());
        let absent = |_| Member { memory: Mutex::new(None), arrivals: 0.into(), tensor_memory: Mutex::default() };
        let (members, joined) =
            forming.remove(&number).unwrap_or_else(|| (Members((0..blocks).map(absent).collect()), 0));
        forming.extend((joined + 1 < blocks).then(|| (number, (members.clone(), joined + 1))));
        *members.0[rank].memory.lock() = Some(memory);
        Membership { members, rank, arrivals: vec![0; threads as usize] }
    }
}

impl Membership {
    pub fn rank(&self) -> u32 {
        self.rank as u32
    }

    pub fn members(&self) -> &Members {
        &self.members
    }

    /// For a block whose threads have all exited.
    pub fn exit_fault(&self) -> Option<Box<Fault>> {
        self.members.tensor_memory(self.rank()).unfinished()
    }

    /// For a shared address that names one of the cluster's blocks: that block's memory, if it is there.
    pub fn span_at(&self, address: u64) -> Option<Option<Span>> {
        let member = self.members.0.get(((address >> window::RANK_SHIFT) as usize).checked_sub(1)?)?;
        Some(member.memory.lock().map(|span| span.starting_at(address >> window::RANK_SHIFT << window::RANK_SHIFT)))
    }

    /// Lets the cluster see its arrivals so far. Threads that have exited are not waited for.
    pub fn publish(&self, gangs: &[Gang]) {
        let published = &self.members.0[self.rank].arrivals;
        let (before, mut least) = (published.load(Ordering::Relaxed), u32::MAX);
        for thread in gangs.iter().flat_map(|gang| gang.flow.live.iter().map(|lane| gang.first_thread as usize + lane))
        {
            least = least.min(self.arrivals[thread]);
            if least == before {
                return;
            }
        }
        published.store(least, Ordering::Relaxed);
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        let member = &self.members.0[self.rank];
        *member.memory.lock() = None;
        member.arrivals.store(u32::MAX, Ordering::Relaxed);
    }
}

pub fn arrive(context: &mut Context, step: &Step) -> Outcome {
    let Some(own) = &mut context.block.cluster else { step.misshapen() };
    context.active.lanes.iter().for_each(|lane| own.arrivals[context.first_thread as usize + lane] += 1);
    context.block.watch.note_change();
    Ok(())
}

pub fn test(context: &mut Context, step: &Step) -> Outcome {
    let (Some(own), ([dest], [])) = (&context.block.cluster, step.operands()) else { step.misshapen() };
    let complete = own.members.0.iter().map(|member| member.arrivals.load(Ordering::Relaxed)).min().unwrap_or(0);
    for lane in context.active.lanes.iter() {
        context.registers.set(dest, lane, (own.arrivals[context.first_thread as usize + lane] <= complete).into());
    }
    Ok(())
}
