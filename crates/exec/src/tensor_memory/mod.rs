//! The operations of `tcgen05`, on Blackwell's tensor memory.

mod copy;
mod fragments;
mod product;
mod storage;
mod work;

use softwarp_ir::tensor_memory::{COLUMNS, TensorMemoryOp, Verb};
use softwarp_ir::{Action, Op, Space};
use softwarp_memory::event::{AccessRange, TensorMemoryRange};

use crate::access::range::{Accessor, CheckedRange};
use crate::engine::cluster::Membership;
use crate::fault::FaultKind;
use crate::lanes::CHUNK;
use crate::step::{Context, Handler, Outcome, Step};
use crate::vector::matrix::dense::{self, Multiply};
use crate::vector::unit::SimdUnit;

pub use storage::{Misuse, SmColumns, TensorMemory};
pub use work::Work;

pub fn select<S: SimdUnit>(verb: Verb) -> Handler {
    match verb {
        Verb::Allocate | Verb::Free | Verb::Relinquish => manage,
        Verb::Load(_) | Verb::Store(_) => fragments::transfer,
        Verb::Copy(..) | Verb::Shift | Verb::Mma(_) | Verb::Commit { .. } => {
            |context, step| start_work(context, step, dense::multiply::<S>)
        }
    }
}

fn op_of(step: &Step) -> TensorMemoryOp {
    let Op::TensorMemory(op) = step.op else { step.misshapen() };
    op
}

fn membership<'a>(context: &'a Context) -> &'a Membership {
    context.block.cluster.as_ref().expect("a block that uses tensor memory is in a cluster")
}

/// The first active lane of each warp.
fn leaders(context: &Context) -> Vec<usize> {
    let first = |chunk| chunk * CHUNK + context.active.in_chunk(chunk).trailing_zeros() as usize;
    context.active.chunks().map(first).collect()
}

fn start_work(context: &mut Context, step: &Step, multiply: Multiply) -> Outcome {
    context.block.watch.note_change();
    for lane in context.active.lanes.iter() {
        let operands = context.registers.values(step.sources(), lane);
        let issuer = context.fault(FaultKind::Trap, lane, step.origin);
        let work = Work::new(membership(context), op_of(step), operands, (lane, issuer), multiply);
        context.block.ranges.iter_mut().for_each(|ranges| work.describe_cost(ranges));
        match (&mut context.block.pair_work, context.block.seat) {
            (Some(queue), _) => queue.push(work),
            // The timing model needs only the cost.
            (None, Some(_)) => work.run(None)?,
            (None, None) => work.run(context.block.ranges.as_mut())?,
        }
    }
    Ok(())
}

fn manage(context: &mut Context, step: &Step) -> Outcome {
    let op = op_of(step);
    for lane in leaders(context) {
        let ([address, columns], own) = (context.registers.values(step.sources(), lane), membership(context));
        let (rank, members) = (own.rank(), own.members().clone());
        let fault = |context: &Context, kind| context.fault(kind, lane, step.origin);
        let peer = op.pair.then(|| members.peer(rank)).transpose().map_err(|kind| fault(context, kind))?;
        let peer_requests = peer.filter(|_| op.verb == Verb::Allocate).map(|it| members.tensor_memory(it).requests());
        let mut memory = members.tensor_memory(rank);
        memory.late_fault.take().map_or(Ok(()), Err)?;
        let first = match op.verb {
            Verb::Allocate => memory.allocate(columns as u32, peer_requests, &fault(context, FaultKind::Trap)),
            Verb::Free => memory.free(address as u32, columns as u32).map(|()| Some(address as u32)),
            _ => {
                memory.relinquish();
                continue;
            }
        };
        let first = first.map_err(|kind| fault(context, kind))?;
        if let [done] = *step.dests() {
            let lanes = context.active.lanes.iter().filter(|other| other / CHUNK == lane / CHUNK);
            lanes.for_each(|other| context.registers.set(done, other, first.is_some().into()));
        }
        let Some(first) = first else { continue };
        context.block.watch.note_change();
        if op.verb == Verb::Allocate {
            let accessor = Accessor { step, lane, site: 0 };
            let word = CheckedRange::find(context, accessor, Action::Write, (Space::Shared, address), (4, 4))?;
            word.write(0, &first.to_le_bytes());
            context.note_range(|| AccessRange { action: Action::Write, ..word.describe(lane, 0, 4) });
        }
        if let Some(ranges) = &mut context.block.ranges {
            let (action, lane, columns) = (Action::Write, lane as u16, first..(first + columns as u32).min(COLUMNS));
            ranges.tensor_memory.push(TensorMemoryRange { action, lane, rank, lanes: !0, columns, product: None });
        }
    }
    Ok(())
}
