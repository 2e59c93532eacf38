//! When each op has to execute. Most need not wait for their issue, since no other warp could tell without a data race.

use softwarp_ir::{Action, Divergence, Function, Inst, Kernel, Op, Order, Space, Terminator};
use softwarp_opt::analysis::{Graph, LoopTree};

use super::{OpKind, TimedOp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Execution {
    /// With a later op, since the model needs nothing of it.
    Lazy,
    /// At any time until it issues.
    Early,
    /// The same, unless the block has a barrier that can complete while some of its warps run. It ends a segment at
    /// which the warp may stop.
    EarlyStop,
    AtIssue,
}

/// What a kernel's warps may learn about each other's progress.
pub struct Signals {
    /// Some instruction reads memory that others may be changing. Any write may then be a signal.
    polls: bool,
    /// A loop waits on plain loads of shared memory. AMD's code does not mark those that are volatile.
    polls_unmarked: bool,
    pub has_partial_barriers: bool,
}

impl Signals {
    pub fn of<'a>(kernel: &Kernel, functions: impl Iterator<Item = &'a Function> + Clone) -> Self {
        let insts = || functions.clone().flat_map(Function::insts);
        let has_partial_barriers =
            insts().any(|inst| matches!(inst.op, Op::Barrier(_)) && !softwarp_exec::is_plain_barrier(inst));
        let polls = insts().any(|inst| inst.polls() && !matches!(inst.op, Op::Special(_)));
        let polls_unmarked = kernel.divergence == Divergence::Explicit && functions.clone().any(waits_on_shared_memory);
        Self { polls: polls || polls_unmarked, polls_unmarked, has_partial_barriers }
    }

    /// For an op that executes `insts`.
    pub fn of_op(&self, op: &TimedOp, insts: &[Inst]) -> Execution {
        let is_counted =
            op.kind.is_access() || matches!(op.kind, OpKind::Spill { .. }) || op.counts_guard() || op.sets_exec;
        let own = if is_counted { Execution::Early } else { Execution::Lazy };
        let needs_event = op.kind.is_access() && !op.kind.is_logged();
        // An instruction that ends a segment takes effect with the end.
        let is_ordered = insts.iter().any(|inst| !inst.op.ends_segment() && self.is_ordered(inst));
        if needs_event || is_ordered { Execution::AtIssue } else { own }
    }

    /// For the end of a segment. `rest` are the instructions that no op executes, and `last` is the segment's last.
    pub fn of_end(&self, rest: &[Inst], last: Option<&Inst>, end: &Terminator) -> Execution {
        match last.map(|inst| inst.op) {
            _ if rest.iter().any(|inst| !inst.op.ends_segment() && self.is_ordered(inst)) => Execution::AtIssue,
            Some(Op::Sleep) => Execution::AtIssue,
            Some(Op::Barrier(_)) => Execution::EarlyStop,
            _ if *end == Terminator::Exit => Execution::EarlyStop,
            _ => Execution::Early,
        }
    }

    /// Whether its result, or what it lets others do, depends on when it executes.
    fn is_ordered(&self, inst: &Inst) -> bool {
        let effects = inst.op.effects();
        let (Some(access), Some(memory)) = (inst.op.access(), effects.memory) else {
            let is_inert = inst.op.is_pure()
                || effects.is_bookkeeping
                || matches!(inst.op, Op::CheckAlignment(..) | Op::Async(_) | Op::Stage(_));
            return inst.polls() || !is_inert;
        };
        match (access.space, memory.action, access.order) {
            (Space::Local | Space::Param | Space::Constant, ..) => false,
            (Space::Shared | Space::Generic, Action::Read, Order::Weak) => self.polls_unmarked,
            (_, Action::Read, Order::Weak) => false,
            (_, Action::Write, Order::Weak) | (_, Action::Atomic, Order::Weak | Order::Relaxed) => self.polls,
            _ => true,
        }
    }
}

/// Whether a load of shared memory can decide a branch in a loop that has no barrier.
fn waits_on_shared_memory(function: &Function) -> bool {
    let loops = LoopTree::of(&Graph::of(function));
    let headers = (0..function.blocks.len()).filter(|block| loops.is_header(*block));
    headers.filter_map(|header| loops.innermost(header)).any(|it| {
        let blocks = &function.blocks[it.header..=it.latch];
        if blocks.iter().flat_map(|block| &block.insts).any(|inst| matches!(inst.op, Op::Barrier(_))) {
            return false;
        }
        let mut loaded = rustc_hash::FxHashSet::default();
        // The second round follows what an iteration leaves to the next.
        blocks.iter().chain(blocks).any(|block| {
            for inst in &block.insts {
                let is_load = matches!(inst.op, Op::Load { access, .. } if matches!(access.space, Space::Shared | Space::Generic));
                if is_load || inst.reads().any(|reg| loaded.contains(&reg)) {
                    loaded.extend(inst.writes());
                } else {
                    inst.kills().for_each(|reg| _ = loaded.remove(&reg));
                }
            }
            function.end_reads(block).any(|reg| loaded.contains(&reg))
        })
    })
}
