//! What an access is for, as far as the code around it shows: a poll, a lock, or the seed of a compare-and-swap loop.

use softwarp_ir::{Action, Alu, AtomicOp, Caching, Inst, IntOp, Op, Order, Origin, Scope, Space, Type};
use softwarp_opt::analysis::Loop;

use super::flow::{Derived, Fate, Position, User};
use super::{CheckedKernel, is_in_toolkit};
use crate::sites::{AccessMode, Idiom};

/// What a kernel does with the value that an atomic or a volatile load gives it.
#[derive(Clone, Copy, Default)]
pub struct ValueUse {
    /// It decides a branch.
    pub decides: bool,
    /// It decides whether a loop reads again.
    pub polls: bool,
    /// It polls, or another instruction polls the same word.
    pub is_of_polled_word: bool,
    /// The thread acts on the value, so what it does next comes after the writes that it has observed.
    pub observes: bool,
    pub is_stored: bool,
    /// It leaves its function.
    pub is_returned: bool,
    /// It is an atomic that spins until it has changed one constant to another.
    pub takes_lock: bool,
}

/// Whether a store has the value in its data, and not only in its address.
fn stores(inst: &Inst, derived: &Derived) -> bool {
    let Op::Store(access) = inst.op else { return false };
    inst.sources[1..inst.sources.len() - usize::from(access.index.is_some())].iter().any(|data| derived.is_in(data))
}

fn have_one_address(a: &Inst, b: &Inst) -> bool {
    let address = |inst: &Inst| {
        let access = inst.op.access()?;
        Some((inst.sources[0], access.offset, access.index.and(inst.sources.last().copied())))
    };
    address(a) == address(b)
}

fn fate_in(inst: &Inst) -> Fate {
    if inst.op.effects().memory.is_some() { Fate::EndsHere } else { Fate::GoesIntoResults }
}

impl CheckedKernel {
    /// Adds what the instruction's form does not say. `calls` led to it, the outermost first.
    pub(crate) fn refine(&self, origin: Origin, calls: &[Origin], mode: AccessMode) -> (AccessMode, ValueUse) {
        let has_action = |at: &Position| {
            at.inst().op.access().and(at.inst().op.effects().memory).is_some_and(|memory| memory.action == mode.action)
        };
        let Some((number, at)) = self.accesses(origin).find(|(_, at)| has_action(at)) else {
            return (mode, ValueUse::default());
        };
        let access = at.inst().op.access().expect("only accesses are listed");
        let as_atomic = |idiom| AccessMode { scope: Some(Scope::Device), idiom, ..mode };
        let is_lds = self.is_amd() && access.space == Space::Shared;
        let mode = match (mode.action, access.order) {
            (Action::Atomic, _) => mode,
            // Libraries build their atomics from volatile accesses.
            (_, Order::Volatile) if is_in_toolkit(self.kernel(), origin) => mode,
            (_, Order::Volatile) => AccessMode { idiom: Idiom::Volatile, ..mode },
            // On AMD, any other atomic load that meets a plain store is taken to poll it.
            (Action::Read, order) if (order == Order::Weak || self.is_amd()) && self.seeds_swap(at) => {
                as_atomic(Idiom::Seed)
            }
            (_, order) if order != Order::Weak => mode,
            _ if self.is_amd() && self.is_written_as_atomic(origin, mode.action) => as_atomic(Idiom::None),
            (Action::Read, _) if is_lds && self.only_waits(number, at) => as_atomic(Idiom::None),
            (Action::Read, _) if is_lds && !self.has_lines => AccessMode { idiom: Idiom::MaybeAtomic, ..mode },
            (Action::Read, _) if access.caching == Caching::ReadOnly => AccessMode { idiom: Idiom::ReadOnly, ..mode },
            _ => mode,
        };
        let is_strong = mode.scope.is_some() && mode.idiom != Idiom::Seed;
        (mode, if is_strong { self.value_use(number, at, calls) } else { ValueUse::default() })
    }

    /// `number` is that of the instruction's function.
    fn value_use(&self, number: usize, at: Position, calls: &[Origin]) -> ValueUse {
        let (inst, mut found) = (at.inst(), self.direct_use(number, at));
        let operands = 1..inst.sources.len() - usize::from(inst.op.access().is_some_and(|it| it.index.is_some()));
        let mut operands = &inst.sources[operands];
        // Without optimisation, every atomic is in a function that only returns its result.
        for call in calls.iter().rev() {
            let is_call = |(_, at): &(usize, Position)| matches!(at.inst().op, Op::Call(_));
            let Some((number, call)) = self.accesses(*call).find(is_call).filter(|_| found.is_returned) else { break };
            let outer = self.direct_use(number, call);
            found = ValueUse {
                decides: found.decides || outer.decides,
                polls: found.polls || outer.polls,
                observes: found.observes || outer.observes,
                is_stored: found.is_stored || outer.is_stored,
                ..outer
            };
            operands = call.inst().sources.rchunks(operands.len().max(1)).next().unwrap_or_default();
        }
        // An unknown caller may do anything with it.
        if found.is_returned {
            (found.decides, found.polls, found.observes) = (true, true, true);
        }
        let is_atomic = matches!(inst.op, Op::Atomic(..));
        let line = |inst: &Inst| self.kernel().written[inst.origin.0 as usize].location.as_ref();
        let is_sibling = |other: &Position| {
            have_one_address(inst, other.inst()) || line(inst).is_some() && line(inst) == line(other.inst())
        };
        let mut polls = self.polls(number).filter(is_sibling).peekable();
        // Compilers copy a loop's first trip in front of it.
        found.polls |= found.decides && polls.peek().is_some();
        found.is_of_polled_word = found.polls || polls.clone().any(|poll| have_one_address(inst, poll.inst()));
        let follows_poll = polls.any(|poll| (poll.block, poll.index) < (at.block, at.index));
        // A volatile load that is not part of a wait only happens to come after a write.
        let may_be_volatile = self.is_amd() || inst.op.access().is_some_and(|access| access.order == Order::Volatile);
        found.observes = found.polls || follows_poll || found.observes && (is_atomic || !may_be_volatile);
        found.takes_lock = found.polls
            && matches!(inst.op, Op::Atomic(_, AtomicOp::CompareSwap | AtomicOp::Exchange))
            && operands.iter().all(|operand| operand.constant().is_some());
        found
    }

    /// What follows from the uses of the instruction's own result.
    pub(super) fn direct_use(&self, number: usize, at: Position) -> ValueUse {
        let mut found = ValueUse::default();
        at.follow(at.inst().writes(), |user| {
            match user {
                User::Inst(inst, derived) => {
                    let is_passed_on =
                        stores(inst, derived) && inst.op.access().is_some_and(|to| to.space != Space::Global);
                    found.observes |= is_passed_on || matches!(inst.op, Op::Alu(Alu::Compare { .. }));
                    found.is_stored |= stores(inst, derived);
                    return fate_in(inst);
                }
                User::Guard => found.decides = true,
                User::Branch(block) => {
                    let leaves = |Loop { header, latch }| {
                        let mut next = at.function.blocks[block].end.successors();
                        (header..=latch).contains(&block) && next.any(|next| !(header..=latch).contains(&next.index()))
                    };
                    found.decides = true;
                    found.polls |= self.loops(number).around(at.block).any(leaves);
                }
                User::Return => found.is_returned = true,
            }
            Fate::EndsHere
        });
        ValueUse { observes: found.observes || found.decides, ..found }
    }

    /// Whether a load is repeated at one address, in a loop with no store or barrier. A compiler would have moved a
    /// plain one out.
    fn only_waits(&self, number: usize, at: Position) -> bool {
        let Some(Loop { header, latch }) = self.loops(number).innermost(at.block) else { return false };
        let address =
            Vec::from_iter(at.inst().sources.iter().flat_map(|source| source.words()).filter_map(|word| word.reg()));
        let is_idle = |inst: &Inst| {
            !matches!(inst.op, Op::Store(_) | Op::Atomic(..) | Op::Barrier(_) | Op::Call(_))
                && inst.writes().all(|reg| !address.contains(&reg))
        };
        at.function.blocks[header..=latch].iter().flat_map(|block| &block.insts).all(is_idle)
            && self.direct_use(number, at).polls
    }

    /// Whether a load gives the value that a compare-and-swap expects, and nothing is stored from it before that.
    fn seeds_swap(&self, at: Position) -> bool {
        if !self.swaps.contains(&true) {
            return false;
        }
        let is_expected = |inst: &Inst, derived: &Derived| match inst.op {
            Op::Atomic(_, AtomicOp::CompareSwap) => !inst.dests.is_empty() && derived.is_in(&inst.sources[1]),
            Op::Call(callee) => self.swaps[callee.0 as usize],
            _ => false,
        };
        let (mut seeds, mut escapes) = (false, false);
        at.follow(at.inst().writes(), |user| match user {
            User::Inst(inst, derived) if is_expected(inst, derived) => {
                seeds = true;
                Fate::EndsPath
            }
            User::Inst(inst, _) if only_moves_bits(inst.op) => Fate::GoesIntoResults,
            _ => Fate::EndsHere,
        });
        at.follow(at.inst().writes().filter(|_| seeds), |user| match user {
            User::Inst(inst, derived) if is_expected(inst, derived) => Fate::EndsPath,
            User::Inst(inst, derived) => {
                escapes |= stores(inst, derived) && inst.op.access().is_some_and(|to| to.space != Space::Local);
                fate_in(inst)
            }
            _ => Fate::EndsHere,
        });
        seeds && !escapes
    }

    /// How many of a load's bytes, from the first, are in words that something uses.
    pub(crate) fn used_bytes(&self, origin: Origin, op: Op) -> u64 {
        let used = |at: Position| {
            let is_used = |reg| {
                let mut is_used = false;
                at.follow([reg], |user| {
                    is_used |= !matches!(user, User::Return);
                    Fate::EndsPath
                });
                is_used
            };
            Vec::from_iter(at.inst().writes()).into_iter().rposition(is_used).map_or(0, |last| 4 * (last as u64 + 1))
        };
        let find = || self.accesses(origin).find(|(_, at)| at.inst().op == op).map_or(0, |(_, at)| used(at));
        *self.used_bytes.lock().entry((origin, op)).or_insert_with(find)
    }
}

fn only_moves_bits(op: Op) -> bool {
    use IntOp::*;
    match op {
        Op::Alu(Alu::Int(op, _)) => matches!(op, And | Or | Shl | Shr | Extract | Insert | Logic3(_) | PermuteBytes),
        Op::Alu(Alu::Convert(conversion)) => matches!((conversion.from, conversion.to), (Type::Int(_), Type::Int(_))),
        // Without optimisation, a cast of bits is a call.
        _ => matches!(op, Op::Alu(Alu::Copy | Alu::Select) | Op::Call(_)),
    }
}
