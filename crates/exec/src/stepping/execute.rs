//! The instructions within a segment.

use softwarp_ir::tensor_memory::{TensorMemoryOp, Verb};
use softwarp_ir::{Action, Op, Space, Spaces, window};
use softwarp_memory::event::{AccessEvent, AccessKind};

use super::{SteppedBlock, Warp};
use crate::access::{AlignedBytes, Deferred, Ticket};
use crate::engine::cluster::Membership;
use crate::engine::with_callers;
use crate::fault::Fault;
use crate::grid::Grid;
use crate::lanes::{Active, Bits, CHUNK};
use crate::registers::Registers;
use crate::step::{Context, Handler, Step};
use crate::tensor_memory::{SmColumns, Work};

/// What a stepped warp shares with the others of its SM.
#[derive(Default)]
pub struct Port {
    deferred: Deferred,
    /// Of the last access that any of them executed.
    pub event: AccessEvent,
    /// What a clock reads, in cycles.
    pub clock: u64,
    /// The caller promises that no other warp of the device runs meanwhile, and that nothing is deferred.
    pub exclusive: bool,
    /// The caller takes [`Hold::Phase`].
    pub suspends: bool,
    pub(super) leaving: Vec<Membership>,
    /// It runs at the next commit, since the other block of a pair may be running until then.
    pair_work: Vec<Work>,
    tensor_columns: SmColumns,
}

/// Why a warp has not got as far as it was asked to. Unless it has faulted, it can be asked again.
#[derive(Debug)]
pub enum Hold {
    /// It needs a result or a write that is deferred until the next commit.
    Commit,
    /// It needs [`Port::exclusive`], as the order among all warps matters.
    Exclusive,
    /// It would find that the phase of the mbarrier at this address in shared memory is not complete.
    Phase(u32),
    Fault(Box<Fault>),
}

impl From<Box<Fault>> for Hold {
    fn from(fault: Box<Fault>) -> Self {
        Self::Fault(fault)
    }
}

impl SteppedBlock {
    /// Executes a running warp's instructions, up to the one at `until` in its segment.
    #[inline(always)]
    pub fn execute(&mut self, grid: &Grid, index: usize, until: usize, port: &mut Port) -> Result<(), Hold> {
        let (code, setup) = self.parts_of(grid);
        loop {
            let warp = &mut self.warps[index];
            let Some(path) = warp.path.as_ref().filter(|_| warp.step < until) else { return Ok(()) };
            let Some(step) = code.segments[path.pc as usize].steps.get(warp.step) else { return Ok(()) };
            if matches!(step.op, Op::Alu(_) | Op::Wave(_)) && warp.awaited.is_empty() {
                self.block.gangs[index].with_context(
                    setup,
                    &mut self.block.state,
                    #[inline(always)]
                    |_, context| {
                        context.active = Active::of_single_warp(warp.lanes);
                        (step.handler)(context, step)
                    },
                )?;
                warp.step += 1;
            } else {
                let ticket = Ticket { block: self.number, warp: index, pc: path.pc, step: warp.step };
                self.execute_other(grid, step, ticket, port)?;
            }
        }
    }

    #[inline(never)]
    fn execute_other(&mut self, grid: &Grid, step: &Step, ticket: Ticket, port: &mut Port) -> Result<(), Hold> {
        grid.parts().1.program.vector_unit().vectorize(
            #[inline(always)]
            || self.execute_with_port(grid, step, ticket, port),
        )
    }

    #[inline(always)]
    fn execute_with_port(&mut self, grid: &Grid, step: &Step, ticket: Ticket, port: &mut Port) -> Result<(), Hold> {
        let code = self.parts_of(grid).0;
        self.block.state.seat.iter_mut().for_each(|seat| seat.clock = port.clock);
        let outcome = self.with_warp(
            grid,
            ticket.warp,
            #[inline(always)]
            |warp, _, context| {
                if warp.awaited.iter().any(|awaited| step.slots.iter().any(|slot| slot.shares_row(*awaited))) {
                    return Err(Hold::Commit);
                }
                if matches!(step.op, Op::Service(_)) && !port.exclusive {
                    return Err(Hold::Exclusive);
                }
                let complete = match step.access_kind {
                    Some(kind) if code.is_observed => {
                        access_observed(warp, context, step, kind, port).map(|()| true)?
                    }
                    Some(kind) if kind.is_by_lane() => access_by_lane(warp, context, step, ticket, port)?,
                    Some(kind) => access_ranges(warp, context, step, kind, port).map(|()| true)?,
                    None => (step.handler)(context, step).map(|()| true)?,
                };
                if let Op::CountThreads(_) = step.op {
                    warp.counted = context.registers.mask(step.slots[0]).of_warp(0, 2 * CHUNK) & warp.lanes;
                }
                if step.polls && complete {
                    (code.poll)(context, step)?;
                }
                warp.step += 1;
                Ok(())
            },
        );
        if let Some(kind) = step.access_kind {
            self.wrote_shared |=
                kind.writes.includes(Space::Shared) && (!kind.is_by_lane() || port.event.lanes.shared != 0);
        }
        outcome.map_err(|hold| match (hold, &self.warps[ticket.warp].path) {
            (Hold::Fault(fault), Some(path)) => Hold::Fault(with_callers(fault, path, code)),
            (hold, _) => hold,
        })
    }

    /// The parity of the current phase of the mbarrier that [`Hold::Phase`] has named.
    pub fn phase(&self, barrier: u32) -> Option<u32> {
        phase_of(&self.block.state.shared, barrier)
    }

    /// The lanes that the guard of a warp's last instruction left on.
    pub fn enabled_lanes(&self, grid: &Grid, index: usize) -> u64 {
        let (code, warp) = (self.parts_of(grid).0, &self.warps[index]);
        let last =
            warp.path.as_ref().and_then(|path| code.segments[path.pc as usize].steps.get(warp.step.checked_sub(1)?));
        last.map_or(warp.lanes, |step| under_guard(warp, &self.block.gangs[index].registers, step).0)
    }

    fn deliver(&mut self, grid: &Grid, ticket: Ticket, results: impl Iterator<Item = (usize, [u128; 2])>) {
        let code = self.parts_of(grid).0;
        let step = &code.segments[ticket.pc as usize].steps[ticket.step];
        self.with_warp(grid, ticket.warp, |warp, _, context| {
            let mut lanes = 0;
            for (lane, [old, new]) in results {
                for (dest, word) in step.dests().iter().zip(0..) {
                    context.registers.set(*dest, lane, (old >> (32 * word)) as u32);
                }
                if old != new {
                    context.block.watch.note_change();
                }
                lanes |= 1 << lane;
            }
            warp.awaited.clear();
            if step.polls {
                context.active = Active::of_single_warp(lanes);
                (code.poll)(context, step).expect("hashing cannot fault");
            }
        });
    }
}

impl Port {
    /// Whether a commit has anything to do.
    pub fn is_empty(&self) -> bool {
        self.deferred.is_empty() && self.leaving.is_empty() && self.pair_work.is_empty()
    }

    /// Lets the whole device see what has been deferred, and says whether memory changed. `find` gives
    /// a block by the number that it was started with.
    pub fn commit<T>(&mut self, blocks: &mut T, find: impl Fn(&mut T, usize) -> (&mut SteppedBlock, &Grid)) -> bool {
        let worked = self.pair_work.drain(..).map(|work| work.run_late()).count() > 0;
        self.leaving.clear();
        let changed = self.deferred.commit(|ticket, lanes| {
            let (resident, grid) = find(blocks, ticket.block);
            resident.deliver(grid, ticket, lanes.iter().map(|lane| (lane.lane, lane.values)));
        });
        changed || worked
    }
}

/// The parity of an mbarrier's current phase. `None` if the address is outside the block's shared memory.
fn phase_of(shared: &AlignedBytes, barrier: u32) -> Option<u32> {
    shared.as_slice()[..shared.size()].get(barrier as usize + 7).map(|top| u32::from(top >> 7))
}

/// The lanes that a step acts in, and its handler for just those.
#[inline(always)]
fn under_guard(warp: &Warp, registers: &Registers, step: &Step) -> (u64, Handler) {
    step.guarded.map_or((warp.lanes, step.handler), |guard| {
        let mask = registers.mask(guard.mask).of_warp(0, 2 * CHUNK);
        (warp.lanes & if guard.negated { !mask } else { mask }, guard.handler)
    })
}

/// An observer executes the step itself, so nothing is deferred.
#[cold]
fn access_observed(
    warp: &Warp,
    context: &mut Context,
    step: &Step,
    kind: AccessKind,
    port: &mut Port,
) -> Result<(), Hold> {
    if !kind.is_by_lane() {
        return Ok(context.describe_ranges(step, &mut port.event, step.handler)?);
    }
    context.describe_lanes(step, (0, under_guard(warp, context.registers, step).0), &mut port.event);
    Ok((step.handler)(context, step)?)
}

/// Such a step is never deferred, so one that writes must wait until that cannot change the order of writes.
#[inline(never)]
fn access_ranges(
    warp: &Warp,
    context: &mut Context,
    step: &Step,
    kind: AccessKind,
    port: &mut Port,
) -> Result<(), Hold> {
    let (lanes, _) = under_guard(warp, context.registers, step);
    if lanes == 0 {
        port.event.clear();
        return Ok(());
    }
    if let Op::TensorMemory(op) = step.op {
        return access_tensor_memory(context, step, op, port);
    }
    if kind.writes != Spaces::NONE && !port.exclusive {
        if !crate::bulk::stays_in_block(context, step, lanes) {
            return Err(Hold::Exclusive);
        } else if !port.deferred.is_empty() {
            return Err(Hold::Commit);
        }
    }
    Ok(context.describe_ranges(step, &mut port.event, step.handler)?)
}

fn access_tensor_memory(context: &mut Context, step: &Step, op: TensorMemoryOp, port: &mut Port) -> Result<(), Hold> {
    let leaves_block = op.pair || op.verb == Verb::Commit { multicast: true };
    match op.verb {
        Verb::Allocate | Verb::Free if op.pair && !port.exclusive => return Err(Hold::Exclusive),
        // Pairs that took the columns of two SMs in turn could wait for each other, as a card's cannot.
        Verb::Allocate if !op.pair => {
            let own = context.block.cluster.as_ref().expect("a block that uses tensor memory is in a cluster");
            own.members().tensor_memory(own.rank()).sm.get_or_insert_with(|| port.tensor_columns.clone());
        }
        Verb::Copy(..) | Verb::Shift | Verb::Mma(_) | Verb::Commit { .. } if leaves_block => {
            context.block.pair_work = Some(Vec::new());
        }
        _ => {}
    }
    let outcome = context.describe_ranges(step, &mut port.event, step.handler);
    port.pair_work.extend(context.block.pair_work.take().into_iter().flatten());
    Ok(outcome?)
}

/// Says whether the step has its results.
#[inline(always)]
fn access_by_lane(
    warp: &mut Warp,
    context: &mut Context,
    step: &Step,
    ticket: Ticket,
    Port { deferred, event, exclusive, suspends, .. }: &mut Port,
) -> Result<bool, Hold> {
    let (enabled, handler) = under_guard(warp, context.registers, step);
    context.describe_lanes(step, (0, enabled), event);
    let overhangs = deferred.begin(context, step, event)?;
    let (action, lanes) = (event.kind.action, &event.lanes);
    if lanes.access.suspends
        && *suspends
        && let Some(lane) = Bits(lanes.shared).first()
        && let barrier = (lanes.addresses[lane] as u32).wrapping_sub(4)
        && phase_of(&context.block.shared, barrier)
            == Some(context.registers.get(step.addressing().data[0], lane) >> 31)
    {
        return Err(Hold::Phase(barrier));
    }
    let is_remote = |lane: usize| lanes.addresses[lane] >> window::RANK_SHIFT != 0;
    if !*exclusive && (overhangs || context.block.cluster.is_some() && Bits(lanes.shared).any(is_remote)) {
        return Err(Hold::Exclusive);
    }
    let forwarded = match action {
        Action::Atomic => 0,
        _ => deferred.overlap(action, lanes).ok_or(Hold::Commit)?,
    };
    let deferring = if action == Action::Read || overhangs { 0 } else { lanes.global };
    if deferring != 0 {
        match lanes.atomic {
            Some(op) => deferred.atomic(context, step, lanes, op, lanes.returns.then_some(ticket)),
            None => deferred.store(context, step, lanes),
        }
        warp.awaited.extend_from_slice(step.dests());
        // Only the commit can tell whether memory changes, which matters only in a search for a deadlock.
        if !lanes.returns && !context.block.watch.exact {
            context.block.watch.note_change();
        }
    }
    if enabled != deferring {
        context.active = Active::of_single_warp(enabled ^ deferring);
        handler(context, step)?;
    }
    if action == Action::Read && forwarded != 0 {
        deferred.forward(context, step, lanes, forwarded);
    }
    Ok(deferring == 0 && enabled != 0)
}
