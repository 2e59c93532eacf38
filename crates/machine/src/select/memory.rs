//! Loads, stores, atomics and fences.

use softwarp_ir::*;

use super::{Selector, recipes, variable_sources};
use crate::{Class, Issue, Transfer};

impl Selector<'_> {
    pub(super) fn access(&mut self, access: Access, inst: &Inst) {
        if let Op::Load { signed, .. } = inst.op {
            let value = &mut self.values[inst.dests[0].lo.index()];
            value.loaded_as = match (access.bytes, signed) {
                (1, _) if value.single => Some(if signed { IntType::S8 } else { IntType::U8 }),
                (2, _) if value.single => Some(if signed { IntType::S16 } else { IntType::U16 }),
                _ => None,
            };
        }
        if let Some(offset) = self.target.kernel.fixed_offset(inst) {
            return self.read_constants((access.space, offset), inst);
        }
        if !matches!(access.role, Role::Plain | Role::MbarrierInit) {
            return self.special_access(access, inst);
        }
        if matches!(access.order, Order::Release | Order::AcquireRelease | Order::Sequential) {
            self.fence(access.scope);
        }
        let mut sources = match access.space {
            Space::Global | Space::Generic if inst.sources[0].hi.is_some() => self.in_own_registers(inst.sources[0]),
            space => self.address(inst.sources[0], space),
        };
        let swaps = matches!((inst.op, access.space), (Op::Atomic(_, AtomicOp::Add(Type::Float(_))), Space::Shared));
        if swaps {
            // One trip of a loop that loads, adds and swaps. The load takes about as long as a shuffle.
            self.effect(Class::Converge);
            let old = self.step(Class::Shuffle, &sources);
            sources.push(self.step(Class::Fp32, &[old, inst.sources[1]]));
        } else {
            let counts = matches!(inst.op, Op::Atomic(_, AtomicOp::Add(_)))
                && access.space == Space::Shared
                && inst.dests.is_empty();
            for value in inst.sources[1..].iter().filter(|value| !(counts && value.constant() == Some(1))) {
                sources.extend(if access.role == Role::Plain {
                    self.in_own_registers(*value)
                } else {
                    variable_sources(&[*value])
                });
            }
        }
        // A wide store takes neighbouring registers, so a zero among other words needs one too.
        let words = || inst.sources[1..].iter().flat_map(|value| value.words());
        if matches!(inst.op, Op::Store(_)) && words().any(|word| word != Word::Imm(0)) {
            let zeros = words().filter(|word| *word == Word::Imm(0)).count();
            sources.extend((0..zeros).map(|_| self.own_zero()));
        }
        let (issue, outcome) = (self.issue(Class::Access, &sources), swaps.then(|| self.code.new_value(1)));
        let node = self.push(issue, inst.writes().chain(outcome));
        (node.inst, node.has_effect) = (Some(inst.clone()), true);
        if let Some(outcome) = outcome {
            self.guard = self.step(Class::Integer, &[outcome.into()]).lo.reg();
            self.effect(Class::HiddenBranch { taken: false }).is_boundary = true;
            self.guard = None;
            self.effect(Class::Reconverge).is_boundary = true;
        }
        if matches!(access.order, Order::Acquire | Order::AcquireRelease | Order::Sequential)
            && access.scope != Scope::Block
        {
            // CCTL.IVALL, which waits for the value.
            let node = self.effect(Class::Converge);
            node.issue.iter_mut().for_each(|issue| issue.reads.extend(inst.writes()));
            node.is_boundary = true;
        }
    }

    fn own_zero(&mut self) -> Source {
        let zero = self.code.new_value(1);
        self.either(zero, &[]);
        zero.into()
    }

    fn special_access(&mut self, access: Access, inst: &Inst) {
        let (mut sources, loads) = (self.address(inst.sources[0], access.space), matches!(inst.op, Op::Load { .. }));
        let class = match (access.role, loads) {
            (Role::AsyncCopy, true) => Class::Transfer(Transfer::Copy),
            // The load's instruction does the store as well.
            (Role::AsyncCopy, false) => {
                let reads = self.issue(Class::Access, &sources).reads;
                return self
                    .last_access(Role::AsyncCopy)
                    .into_iter()
                    .for_each(|issue| issue.reads.extend(reads.clone()));
            }
            (Role::Mbarrier, true) => Class::Transfer(Transfer::Test),
            (Role::Mbarrier, false) => Class::Transfer(Transfer::Arrive),
            (Role::MbarrierAfterCopies, _) => Class::Transfer(Transfer::ArriveAfterCopies),
            _ => Class::Access,
        };
        match access.role {
            Role::TileRows if !loads => sources.append(&mut self.tiles),
            _ => sources.extend(variable_sources(&inst.sources[1..])),
        }
        let issue = self.issue(class, &sources);
        let node = self.push(issue, inst.writes().filter(|_| access.role != Role::AsyncCopy));
        (node.inst, node.has_effect) = (Some(inst.clone()), true);
    }

    /// The machine instruction of a load with this role, within the instruction as written that is at hand.
    pub(super) fn last_access(&mut self, role: Role) -> Option<&mut Issue> {
        let is_wanted = |inst: &Inst| {
            inst.origin == self.origin && matches!(inst.op, Op::Load { access, .. } if access.role == role)
        };
        self.code.blocks[self.block].iter_mut().rfind(|node| node.inst.as_ref().is_some_and(is_wanted))?.issue.as_mut()
    }

    /// A shared address can add a uniform register, and on some cards scale the other.
    fn address(&self, mut base: Source, space: Space) -> Vec<Source> {
        let mut parts = Vec::new();
        if space == Space::Shared && self.target.has_uniform_registers() {
            let is_uniform = |value: Source| {
                value.lo.reg().is_some_and(|reg| self.code.widths[reg.index()] == 0 && !self.constants.holds(reg))
            };
            if let Some((Alu::Int(IntOp::Add, _), terms)) = self.definition(base).filter(|_| !is_uniform(base))
                && let Some(uniform) = terms.iter().position(|term| is_uniform(*term))
            {
                parts.push(terms[uniform]);
                base = terms[1 - uniform];
            }
            if let Some((Alu::Int(IntOp::Shl, IntType::U32 | IntType::S32), sources)) = self.definition(base)
                && self.target.scales_shared_addresses()
                && matches!(sources[1].constant(), Some(2..=4))
            {
                base = sources[0];
            }
        }
        parts.extend((base.hi.is_some() || base.constant().is_none()).then_some(base));
        parts
    }

    /// A copy is one instruction for the warp, so `ptxas` makes a loop around a load that elects each lane in turn.
    pub(super) fn bulk_copy(&mut self, route: Route, inst: &Inst) {
        let sources = self.in_uniform_registers(&variable_sources(&inst.sources));
        if route != Route::Load {
            self.act(Class::Transfer(Transfer::Bulk), inst, &sources);
            return;
        }
        let elected = self.expand_hidden(recipes::ELECTION, &[]);
        self.act(Class::Transfer(Transfer::Bulk), inst, &[&sources[..], &[elected]].concat());
        self.expand_hidden(recipes::NEXT_ELECTION, &[elected]);
    }

    /// Four loads that are switched off drain the queue, and MEMBAR and FENCE.VIEW follow.
    pub(super) fn proxy_fence(&mut self) {
        for class in [[Class::Converge; 4].as_slice(), &[Class::BlockFence, Class::Converge]].concat() {
            self.effect(class).is_boundary = true;
        }
    }

    pub(super) fn fence(&mut self, scope: Scope) {
        if scope == Scope::Block {
            return self.effect(Class::BlockFence).is_boundary = true;
        }
        // ERRBAR and its like follow.
        for class in [Class::DeviceFence, Class::Converge, Class::Converge] {
            self.effect(class).is_boundary = true;
        }
    }
}
