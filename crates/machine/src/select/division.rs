//! Integer division and remainder.

use softwarp_ir::IntOp::{Div, Rem};
use softwarp_ir::*;

use super::integer::{high, low};
use super::{Selector, recipes};
use crate::Class::{Converge, Integer, IntegerMultiply};

impl Selector<'_> {
    pub(super) fn divide(&mut self, op: IntOp, ty: IntType, inst: &Inst) {
        let (a, b) = (inst.sources[0], inst.sources[1]);
        if let Some(divisor) = b.constant() {
            let recipe = match ty.bits() {
                _ if divisor.is_power_of_two() => recipes::SIGNED_SHIFT,
                64 => recipes::LONG_QUOTIENT_BY_CONSTANT,
                _ => recipes::QUOTIENT_BY_CONSTANT,
            };
            let quotient = self.expand_hidden(recipe, &[low(a), high(a)]);
            let issue = self.issue(if op == Rem { IntegerMultiply } else { Integer }, &[quotient, low(a)]);
            self.push(issue, inst.writes());
        } else if ty.bits() == 64 {
            // Operands mostly fit a word, and the code has a fast path for that.
            self.expand_hidden(recipes::LONG_DIVISION_TEST, &[high(a), high(b)]);
            let reciprocal = self.expand_hidden(recipes::RECIPROCAL, &[low(b)]);
            self.expand(recipes::QUOTIENT, inst, &[low(a), low(b), reciprocal]);
            self.effect(Converge).is_boundary = true;
        } else {
            let reciprocal = self.reciprocal(b, ty);
            let recipe = match (op, ty.signed()) {
                (Div, false) => recipes::QUOTIENT,
                (Div, true) => recipes::SIGNED_QUOTIENT,
                (_, false) => recipes::REMAINDER,
                (_, true) => recipes::SIGNED_REMAINDER,
            };
            self.expand(recipe, inst, &[a, b, reciprocal]);
        }
    }

    /// The part of a division that needs only the divisor. Divisions share it, and one is hoisted out of each loop.
    fn reciprocal(&mut self, divisor: Source, ty: IntType) -> Source {
        let defined_in =
            divisor.lo.reg().map(|reg| &self.values[reg.index()]).filter(|value| value.single).map(|value| value.block);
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
