//! The subroutines that division and square root call for a zero, a subnormal, an infinity or a NaN.
//!
//! The branch around the call is a real one in the machine form, so only the lanes with such a result take it.

use softwarp_ir::*;

use super::Selector;
use super::recipes::{self, Recipe};
use crate::selection::Node;
use crate::{Class, Issue};

const UNUSUAL: FloatClasses =
    FloatClasses::ZERO.or(FloatClasses::SUBNORMAL).or(FloatClasses::INFINITE).or(FloatClasses::NAN);

impl Selector<'_> {
    /// For an instruction whose expansion starts at the node `first`, if that has a [`recipes::SKIP`].
    pub(super) fn add_slow_path(&mut self, first: usize, subroutine: Recipe, ty: FloatType, inst: &Inst) {
        let nodes = &mut self.code.blocks[self.block];
        let Some(skip) = (first..nodes.len()).find(|at| nodes[*at].class() == Some(recipes::SKIP)) else { return };
        if inst.guard.is_some() || !self.target.has_slow_paths() {
            return nodes[skip].issue.iter_mut().for_each(|issue| issue.class = Class::HiddenBranch { taken: true });
        }
        let mut slow_path = self.set_aside(recipes::CALL);
        slow_path.extend(self.set_aside(subroutine).into_iter().map(|issue| Issue { is_out_of_line: true, ..issue }));

        let classify = Op::Alu(Alu::Classify(UNUSUAL, ty));
        let test = Inst::new(classify, &[self.slow_lanes.into()], &[inst.dests[0].into()], inst.origin);
        let nodes = &mut self.code.blocks[self.block];
        (nodes[skip].inst, nodes[skip].slow_path) = (Some(test), slow_path);
        // The test needs the result, which some expansions have only after the branch.
        nodes.insert(skip, Node { inst: Some(inst.clone()), ..Node::default() });
    }

    /// A recipe's instructions, which are not scheduled with the block's.
    fn set_aside(&mut self, recipe: Recipe) -> Vec<Issue> {
        let first = self.code.blocks[self.block].len();
        self.expand_hidden(recipe, &[]);
        self.code.blocks[self.block].drain(first..).filter_map(|node| node.issue).collect()
    }
}
