//! Branches and reconvergence, calls, special registers, and operations across lanes.

use rustc_hash::FxHashSet;
use softwarp_ir::*;

use super::{Selector, TILE_PRODUCTS, variable_sources};
use crate::selection::Node;
use crate::{Class, Issue};
use softwarp_opt::analysis::{DivergentRegion, is_tally, only_exits};

impl Selector<'_> {
    /// The launch's shape is in the constant bank, after the parameters.
    fn launch_word(&self, index: u32) -> (Space, u32) {
        let end = self.target.kernel.params.last().map_or(0, |last| last.offset + last.bytes);
        (Space::Param, end.next_multiple_of(8) + 4 * index)
    }

    /// A kernel sets its stack pointer, and finds its global and shared memory.
    pub(super) fn prologue(&mut self) {
        if !self.function.params.is_empty() {
            return;
        }
        let uses =
            |space| self.function.insts().filter_map(|inst| inst.op.access()).any(|access| access.space == space);
        let descriptor = self.target.has_descriptors() && (uses(Space::Global) || uses(Space::Generic));
        let window = self.target.has_clusters() && uses(Space::Shared);
        let stack = if self.target.has_constant_operands() { Class::Integer } else { Class::ConstantLoad };
        for class in [stack].into_iter().chain(descriptor.then_some(Class::Uniform)) {
            let address = self.launch_word(0);
            self.effect(class).issue.iter_mut().for_each(|issue| issue.constant = Some(address));
        }
        // Volta's first instructions include a shuffle that is switched off.
        if self.target.pads_convergence() && !self.target.has_uniform_registers() {
            self.effect(Class::Converge);
        }
        if window {
            [Class::SpecialRegister, Class::Uniform, Class::Uniform]
                .into_iter()
                .for_each(|class| _ = self.effect(class));
        }
        self.code.blocks[0].iter_mut().flat_map(|node| &mut node.issue).for_each(|issue| issue.is_prologue = true);
    }

    pub(super) fn special(&mut self, special: Special, inst: &Inst) {
        match special {
            Special::BlockSize(axis) => self.read_constants(self.launch_word(axis as u32), inst),
            Special::GridSize(axis) => self.read_constants(self.launch_word(3 + axis as u32), inst),
            Special::DynamicSharedBytes => self.read_constants(self.launch_word(6), inst),
            Special::Clock | Special::Timer => self.act(Class::Clock, inst, &[]).is_boundary = true,
            _ => self.plain(Class::SpecialRegister, inst),
        }
    }

    pub(super) fn call(&mut self, inst: &Inst) {
        // Arguments go to the registers in which the callee expects them.
        let arguments: Vec<Source> = inst.sources.iter().map(|source| self.step(Class::Integer, &[*source])).collect();
        self.act(Class::Branch, inst, &arguments).is_boundary = true;
        self.constants.forget_moves();
    }

    /// The machine instruction with which `inst` takes effect.
    pub(super) fn act(&mut self, class: Class, inst: &Inst, sources: &[Source]) -> &mut Node {
        let issue = self.issue(class, sources);
        let node = self.push(issue, inst.writes());
        (node.inst, node.has_effect) = (Some(inst.clone()), true);
        node
    }

    /// BRA.DIV skips to a slower copy of the code if some members may not be there.
    fn gather(&mut self, op: WarpOp, members: Source) {
        let active =
            members.lo.reg().is_some() && self.definitions.of(members).is_some_and(|inst| inst.op == Op::ActiveMask);
        let together = active || self.uniformity.is_convergent(self.block) && members.constant().is_some();
        let gathered = self.gathered.replace((members, self.block)) == Some((members, self.block));
        if !together && !gathered && op != WarpOp::Sync {
            let issue = self.issue(Class::HiddenBranch { taken: false }, &[members]);
            let node = self.push(issue, []);
            (node.has_effect, node.is_boundary) = (true, true);
        }
    }

    pub(super) fn warp(&mut self, op: WarpOp, inst: &Inst) {
        if !op.is_on_matrices() {
            self.gather(op, inst.sources[0]);
        }
        let operands = &inst.sources[1..];
        match op {
            WarpOp::Sync => _ = self.act(Class::Converge, inst, &[]),
            WarpOp::Permute => {
                self.act(Class::Shuffle, inst, &[&operands[..1], &variable_sources(&operands[2..])].concat());
            }
            WarpOp::Reduce(..) => {
                // Its result comes in a uniform register.
                let (total, issue) = (self.code.new_value(0), self.issue(Class::Shuffle, operands));
                let node = self.push(issue, [total]);
                (node.inst, node.has_effect) = (Some(inst.clone()), true);
                self.op(Class::Integer, inst.dests[0], &[total.into()]);
            }
            WarpOp::MatchAny | WarpOp::MatchAll => _ = self.act(Class::Shuffle, inst, operands),
            WarpOp::VoteAll | WarpOp::VoteAny | WarpOp::VoteUniform | WarpOp::Ballot => {
                self.act(Class::Integer, inst, &[self.unnegated(operands[0])]);
            }
            WarpOp::Mma(product) if product.is_asynchronous() => self.warpgroup_product(product, inst),
            WarpOp::Mma(product) | WarpOp::ScaledMma(product, _) => self.product(product, inst),
            WarpOp::QuadMma(_) => _ = self.act(Class::Tensor(2 * TILE_PRODUCTS), inst, operands),
            WarpOp::TileShuffle(regroup) => self.regroup(regroup, inst),
        }
    }

    /// A branch to a block that only exits is that EXIT.
    pub(super) fn end(&mut self, block: &Block) -> Option<Node> {
        let falls_through = match block.end {
            Terminator::Jump(next) => {
                next.index() == self.block + 1 && !only_exits(&self.function.blocks[next.index()])
            }
            _ => self.block > 0 && only_exits(block) && !self.is_entered_only_from_a_loop(),
        };
        if falls_through {
            return None;
        }
        let last = block.insts.iter().rfind(|inst| is_tally(inst) && inst.guard.is_none());
        self.origin = last.map_or(self.origin, |tally| tally.origin);
        let reads: Vec<Source> = self.function.end_reads(block).map(Source::from).collect();
        let mut issue = self.issue(Class::Branch, &reads);
        if matches!(block.end, Terminator::Branch { .. }) {
            issue.guard = issue.reads.pop();
        }
        Some(Node { issue: Some(issue), has_effect: true, is_boundary: true, ..Node::default() })
    }

    /// Whether the block at hand is reached only by falling out of a loop, whose branch cannot be its EXIT too.
    fn is_entered_only_from_a_loop(&self) -> bool {
        let before = self.block - 1;
        self.cfg.loops.innermost(before).is_some_and(|it| it.latch == before) && self.cfg.dominates(before, self.block)
    }

    /// BSSY before a divergent region, and BSYNC where it ends.
    pub(super) fn reconvergence(&mut self) {
        let mut joins = FxHashSet::default();
        for (index, region) in self.uniformity.regions.iter().enumerate() {
            let Some(DivergentRegion { first, join }) = *region else { continue };
            if self.function.blocks.get(join).is_none_or(only_exits) || !joins.insert(join) {
                continue;
            }
            let start = if first > index { index } else { self.cfg.preheader(first) };
            let origin =
                |block: usize| self.function.blocks[block].insts.first().map_or(self.origin, |inst| inst.origin);
            let node = |block, class| Node {
                issue: Some(Issue::new(class, origin(block))),
                has_effect: true,
                is_boundary: class == Class::Reconverge,
                ..Node::default()
            };
            let starts = vec![node(start, Class::Converge); 1 + usize::from(self.target.pads_convergence())];
            self.code.blocks[start].extend(starts);
            self.code.blocks[join].insert(0, node(join, Class::Reconverge));
        }
    }
}
