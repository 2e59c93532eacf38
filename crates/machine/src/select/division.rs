//! Integer division and remainder. `ptxas` expands them in full even for a constant divisor: it is the compiler before
//! it that makes those multiplications.

use softwarp_ir::IntOp::Div;
use softwarp_ir::*;

use super::integer::{high, low};
use super::{Selector, recipes};

impl Selector<'_> {
    pub(super) fn divide(&mut self, op: IntOp, ty: IntType, inst: &Inst) {
        let (a, b) = (inst.sources[0], inst.sources[1]);
        if ty.bits() == 64 {
            return self.long_division(ty, inst);
        }
        let reciprocal = self.reciprocal(b, ty);
        let recipe = match (op, ty.signed(), b.constant().is_some()) {
            (Div, false, false) => recipes::QUOTIENT,
            (Div, true, false) => recipes::SIGNED_QUOTIENT,
            (_, false, false) => recipes::REMAINDER,
            (_, true, false) => recipes::SIGNED_REMAINDER,
            (Div, false, true) => recipes::QUOTIENT_BY_CONSTANT,
            (Div, true, true) => recipes::SIGNED_QUOTIENT_BY_CONSTANT,
            (_, false, true) => recipes::REMAINDER_BY_CONSTANT,
            (_, true, true) => recipes::SIGNED_REMAINDER_BY_CONSTANT,
        };
        self.expand(recipe, inst, &[a, b, reciprocal]);
    }

    /// A call of a subroutine. The test for operands that fit a word is the compiler's, and so is in the PTX.
    fn long_division(&mut self, ty: IntType, inst: &Inst) {
        let (mut a, b) = (inst.sources[0], inst.sources[1]);
        self.expand_hidden(recipes::CALL, &[]);
        let first = self.code.blocks[self.block].len();
        if ty.signed() {
            a = self.expand_hidden(recipes::LONG_SIGNS, &[low(a), low(b), high(a), high(b)]);
        }
        let mut reciprocal = self.expand_hidden(recipes::LONG_RECIPROCAL, &[b]);
        for _ in 0..2 {
            reciprocal = self.expand_hidden(recipes::LONG_REFINEMENT, &[reciprocal, low(b), high(b)]);
        }
        self.expand(recipes::LONG_QUOTIENT, inst, &[a, low(b), reciprocal, high(b)]);
        let subroutine = self.code.blocks[self.block][first..].iter_mut().flat_map(|node| &mut node.issue);
        subroutine.for_each(|issue| issue.is_out_of_line = true);
    }

    /// The part of a division that needs only the divisor. Divisions share it, and one is hoisted out of each loop.
    fn reciprocal(&mut self, divisor: Source, ty: IntType) -> Source {
        let defined_in =
            divisor.lo.reg().map(|reg| &self.values[reg.index()]).filter(|value| value.single).map(|value| value.block);
        let defined_in = defined_in.or(divisor.constant().map(|_| 0));
        let Some(defined_in) = defined_in else { return self.expand_hidden(recipes::RECIPROCAL, &[divisor]) };
        if let Some((reg, _)) =
            self.reciprocals.get(&(divisor, ty)).filter(|(_, block)| self.cfg.dominates(*block, self.block))
        {
            return (*reg).into();
        }
        let preheaders = self.cfg.loops.around(self.block).map(|it| self.cfg.preheader(it.header));
        let site = preheaders.take_while(|before| self.cfg.dominates(defined_in, *before)).last();
        let site = site.filter(|site| self.reciprocals_before.insert(*site)).unwrap_or(self.block);
        let (block, guard) = (std::mem::replace(&mut self.block, site), self.guard.take());
        self.constants.forget_moves();
        let reciprocal = self.expand_hidden(recipes::RECIPROCAL, &[divisor]);
        self.constants.forget_moves();
        (self.block, self.guard) = (block, guard);
        self.reciprocals.extend(reciprocal.lo.reg().map(|reg| ((divisor, ty), (reg, site))));
        reciprocal
    }
}
