//! The sequences that `ptxas` writes for one instruction, on the fast path that ordinary operands take.
//!
//! A step names what it reads: `a` to `d` are the operands, and a digit is the result of that many
//! steps before. After `?` it is the step's guard.

use softwarp_ir::{Inst, Source};

use super::Selector;
use crate::Class::{self, Converge, Fp32, Fp64, Integer, Special};

pub type Recipe = &'static [(Class, &'static str)];

const IMAD: Class = Class::IntegerMultiply;
const HIGH: Class = Class::WideMultiply;
/// It skips the call that handles the other operands.
const SKIP: Class = Class::HiddenBranch { taken: true };

macro_rules! recipes {
    ($($name:ident: $($class:ident $inputs:literal),*;)*) => {
        $(pub const $name: Recipe = &[$(($class, $inputs)),*];)*
        #[cfg(test)]
        const ALL: &[(&str, Recipe)] = &[$((stringify!($name), $name)),*];
    };
}

recipes! {
    BIT_FIELD: Integer "bcd", Integer "a1", Integer "ab1";
    LEADING_ZEROS: Special "a", Integer "1";
    LONG_BIT_COUNT: Special "a", Special "b", Integer "12";
    LONG_CHOICE: Integer "ab", Integer "cd1", Integer "ab1", Integer "cd21";
    LONG_HIGH_PRODUCT: HIGH "cb", HIGH "ad1", HIGH "ab", Integer "2", IMAD "3", Integer "34", HIGH "cd123";

    SIGNED_SHIFT: Integer "a", Integer "a1";
    QUOTIENT_BY_CONSTANT: HIGH "a", Integer "1";
    LONG_QUOTIENT_BY_CONSTANT: HIGH "b", HIGH "a1", HIGH "a", Integer "2", IMAD "3", Integer "34", HIGH "b123", Integer "1", Integer "12";
    LONG_DIVISION_TEST: Converge "", Integer "ab", Integer "1", SKIP "?1";
    RECIPROCAL: Special "a", Integer "a", Special "2", Integer "1", Special "1", IMAD "", IMAD "25", HIGH "123";
    QUOTIENT: HIGH "ac", Integer "b", Integer "2", IMAD "ab1", Integer "b1", IMAD "b2?1", Integer "6?2", Integer "b2",
        Integer "2?1", Integer "1?8";
    REMAINDER: HIGH "ac", Integer "b", IMAD "2", IMAD "ab1", Integer "b1", Integer "b2?1", Integer "b1", IMAD "b2?1",
        Integer "1?7";
    SIGNED_QUOTIENT: Integer "a", Integer "b", HIGH "c2", IMAD "1", IMAD "134", Integer "14", IMAD "25?1", Integer "5?2",
        Integer "27", Integer "2?1", Integer "ab", Integer "1", IMAD "3?1", Integer "b", Integer "2?1";
    SIGNED_REMAINDER: Integer "a", Integer "b", HIGH "c2", IMAD "123", Integer "13", Integer "24?1", Integer "15",
        IMAD "26?1", Integer "a", Integer "2?1", Integer "b", Integer "2?1";

    SINE: Fp32 "a", Special "1";
    SCALED_FUNCTION: Integer "a", Fp32 "a?1", Special "1", Fp32 "1?3";
    PAIRED_FUNCTION: Special "a", Special "a", Integer "12";
    QUICK_QUOTIENT: Special "b", Fp32 "a1";
    SCALED_QUOTIENT: Integer "b", Fp32 "b?1", Fp32 "a?2", Special "2", Fp32 "12";
    FLOAT_QUOTIENT: Converge "", Special "b", Special "ab", Fp32 "b2", Fp32 "13", Fp32 "a1", Fp32 "ab1", Fp32 "123",
        SKIP "?6", Converge "";
    FLOAT_RECIPROCAL: Converge "", Integer "b", Integer "1", Integer "1", SKIP "?1", Special "b", Fp32 "b1", Fp32 "1",
        Fp32 "13", Converge "";
    FLOAT_ROOT: Converge "", Integer "a", Special "a", Integer "2", SKIP "?1", Fp32 "a3", Fp32 "4", Fp32 "a2", Fp32 "123",
        Converge "";

    DOUBLE_CHOICE: IMAD "a", Fp64 "ab", IMAD "b", Integer "123", Integer "ab3", Integer "23?4", IMAD "12";
    DOUBLE_QUOTIENT: IMAD "", Converge "", Special "b", Integer "a", Fp64 "b24", Fp64 "1", Fp64 "14", Fp64 "b1", Fp64 "12",
        Fp64 "a1", Fp64 "ab1", Fp64 "123", Fp32 "19", Integer "1", SKIP "?1", Converge "";
    DOUBLE_RECIPROCAL: Converge "", Special "b", Integer "b", Integer "1", Fp64 "b23", Fp64 "1", Fp64 "15", Fp64 "b1",
        Fp64 "12", SKIP "?6", Converge "";
    DOUBLE_ROOT: Converge "", IMAD "", Integer "", Special "a", Integer "a", Fp64 "12", Fp64 "a1", Fp64 "156", Fp64 "25",
        Fp64 "12", Fp64 "a1", Integer "2", IMAD "3", Integer "a", Fp64 "a4", Fp64 "1345", SKIP "?3", Converge "";
    DOUBLE_RECIPROCAL_ROOT: Converge "", IMAD "", Integer "", IMAD "", Special "a", Integer "a", Integer "1", Fp64 "36",
        Fp64 "a1", Fp64 "167", Fp64 "26", Fp64 "12", SKIP "?6", Converge "";
}

fn controls(class: Class) -> bool {
    class == Converge || class == SKIP
}

impl Selector<'_> {
    /// Adds a recipe's steps, and gives the result of the last that has one.
    pub(super) fn expand_hidden(&mut self, recipe: Recipe, operands: &[Source]) -> Source {
        self.push_steps(recipe, operands, None)
    }

    /// Likewise, with the instruction's results as that step's.
    pub(super) fn expand(&mut self, recipe: Recipe, inst: &Inst, operands: &[Source]) {
        self.push_steps(recipe, operands, Some(inst));
    }

    fn push_steps(&mut self, recipe: Recipe, operands: &[Source], inst: Option<&Inst>) -> Source {
        let last = recipe.iter().rposition(|(class, _)| !controls(*class)).unwrap_or(0);
        let (mut results, own_guard) = (Vec::new(), self.guard);
        for (index, &(class, inputs)) in recipe.iter().enumerate() {
            let input = |name: u8| match name {
                b'a'.. => operands.get(usize::from(name - b'a')).copied(),
                _ => Some(results[index - usize::from(name - b'0')]),
            };
            let (inputs, guard) = inputs.split_once('?').unwrap_or((inputs, ""));
            let sources: Vec<Source> = inputs.bytes().filter_map(input).collect();
            self.guard = guard.bytes().find_map(input).and_then(|guard| guard.lo.reg()).or(own_guard);
            let result = match inst {
                _ if controls(class) => {
                    // The first is BSSY, which anything may pass.
                    self.effect(class).is_boundary = index > 1;
                    self.constants.forget_moves();
                    Source::imm32(0)
                }
                Some(inst) if index == last => {
                    let issue = self.issue(class, &sources);
                    let node = self.push(issue, inst.writes());
                    node.issue.iter_mut().for_each(|issue| issue.partial &= own_guard.is_some());
                    inst.dests[0].into()
                }
                _ => self.step(class, &sources),
            };
            results.push(result);
        }
        self.guard = own_guard;
        results[last]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_step_but_the_last_is_read_by_a_later_one() {
        for (name, recipe) in ALL {
            let inputs = |index: usize| {
                recipe[index].1.bytes().filter(u8::is_ascii_digit).map(move |back| index - usize::from(back - b'0'))
            };
            let read: Vec<usize> = (0..recipe.len()).flat_map(inputs).collect();
            let unread = (0..recipe.len()).filter(|index| !controls(recipe[*index].0) && !read.contains(index));
            assert!(unread.count() <= 1, "{name}");
        }
    }
}
