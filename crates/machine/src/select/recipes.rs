//! The sequences that `ptxas` writes for one instruction.
//!
//! A step names what it reads: `a` to `d` are the operands, and a digit is the result of that many
//! steps before. After `?` it is the step's guard.

use softwarp_ir::{Inst, Source};

use super::Selector;
use crate::Class::{self, Converge, Fp32, Fp64, Integer, Special};

pub type Recipe = &'static [(Class, &'static str)];

const IMAD: Class = Class::IntegerMultiply;
const HIGH: Class = Class::WideMultiply;
/// It skips the call of the slow path, which handles the other operands.
pub const SKIP: Class = Class::Branch;
const TAKEN: Class = Class::HiddenBranch { taken: true };
const UNTAKEN: Class = Class::HiddenBranch { taken: false };
const JOIN: Class = Class::Reconverge;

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

    RECIPROCAL: Special "a", Special "1", Integer "1", Special "1", IMAD "", IMAD "a2", HIGH "123";
    QUOTIENT: HIGH "ac", Integer "b", Integer "2", IMAD "ab1", Integer "b1", IMAD "b2?1", Integer "6?2", Integer "b2",
        Integer "2?1", Integer "1?8";
    REMAINDER: HIGH "ac", Integer "b", IMAD "2", IMAD "ab1", Integer "b1", Integer "b2?1", Integer "b1", IMAD "b2?1",
        Integer "1?7";
    SIGNED_QUOTIENT: Integer "a", Integer "b", HIGH "c2", IMAD "1", IMAD "134", Integer "14", IMAD "25?1", Integer "5?2",
        Integer "27", Integer "2?1", Integer "ab", Integer "1", IMAD "3?1", Integer "b", Integer "2?1";
    SIGNED_REMAINDER: Integer "a", Integer "b", HIGH "c2", IMAD "123", Integer "13", Integer "24?1", Integer "15",
        IMAD "26?1", Integer "a", Integer "2?1", Integer "b", Integer "2?1";
    QUOTIENT_BY_CONSTANT: HIGH "ac", IMAD "a1", Integer "1", Integer "2?1", Integer "4?2", Integer "2", Integer "2?1";
    REMAINDER_BY_CONSTANT: HIGH "ac", IMAD "a1", Integer "1", Integer "2?1", Integer "1", Integer "2?1";
    SIGNED_QUOTIENT_BY_CONSTANT: Integer "a", HIGH "c1", IMAD "12", Integer "1", Integer "2?1", Integer "4?2", Integer "2",
        Integer "2?1", Integer "a", Integer "1", IMAD "3?1";
    SIGNED_REMAINDER_BY_CONSTANT: Integer "a", HIGH "c1", IMAD "12", Integer "1", Integer "2?1", Integer "1", Integer "2?1",
        Integer "a", IMAD "2?1";

    ELECTION: Converge "", Converge "", Converge "", Integer "", Integer "1";
    NEXT_ELECTION: Integer "a", Integer "1", UNTAKEN "?1";

    CALL: Converge "", TAKEN "";
    LONG_SIGNS: Integer "b", Integer "d", IMAD "d2", Integer "b23", Integer "23", Integer "a", Integer "c", IMAD "c2",
        Integer "a23", Integer "23", Integer "cd", Integer "1", Integer "149", IMAD "149", Integer "127", Integer "13";
    LONG_RECIPROCAL: Fp64 "a", Special "1", Integer "1", Fp64 "1";
    LONG_REFINEMENT: HIGH "ab", IMAD "ac1", Integer "2", IMAD "ab2", HIGH "a2", IMAD "23", IMAD "a1", HIGH "a23", HIGH "a3",
        HIGH "a27", Integer "14", IMAD "a3", Integer "12";
    LONG_QUOTIENT: HIGH "ac", HIGH "ac1", IMAD "ac", HIGH "ac2", HIGH "ac", Integer "23", IMAD "23", HIGH "b2", Integer "23",
        IMAD "d24", Integer "a3", IMAD "b23", Integer "b2", IMAD "a23", Integer "b4", Integer "d23", Integer "d23", Integer "27",
        Integer "235", Integer "b2", Integer "b3", Integer "b", IMAD "d34", Integer "d35", Integer "d3", Integer "268",
        Integer "348", Integer "23", Integer "124", IMAD "1", TAKEN "", IMAD "2";

    SINE: Fp32 "a", Special "1";
    SCALED_FUNCTION: Integer "a", Fp32 "a?1", Special "1", Fp32 "1?3";
    PAIRED_FUNCTION: Special "a", Special "a", Integer "12";
    QUICK_QUOTIENT: Special "b", Fp32 "a1";
    SCALED_QUOTIENT: Integer "b", Fp32 "b?1", Fp32 "a?2", Special "2", Fp32 "12";
    FLOAT_QUOTIENT: Converge "", Special "b", Special "ab", Fp32 "b2", Fp32 "13", Fp32 "a1", Fp32 "ab1", Fp32 "123",
        SKIP "?6", JOIN "";
    FLOAT_RECIPROCAL: Converge "", Integer "b", Integer "1", Integer "1", SKIP "?1", Special "b", Fp32 "b1", Fp32 "1",
        Fp32 "13", JOIN "";
    FLOAT_ROOT: Converge "", Integer "a", Special "a", Integer "2", SKIP "?1", Fp32 "a3", Fp32 "4", Fp32 "a2", Fp32 "123",
        JOIN "";

    DOUBLE_CHOICE: IMAD "a", Fp64 "ab", IMAD "b", Integer "123", Integer "ab3", Integer "23?4", IMAD "12";
    DOUBLE_QUOTIENT: IMAD "", Converge "", Special "b", Integer "a", Fp64 "b24", Fp64 "1", Fp64 "14", Fp64 "b1", Fp64 "12",
        Fp64 "a1", Fp64 "ab1", Fp64 "123", Fp32 "19", Integer "1", SKIP "?1", JOIN "";
    DOUBLE_RECIPROCAL: Converge "", Special "b", Integer "b", Integer "1", Fp64 "b23", Fp64 "1", Fp64 "15", Fp64 "b1",
        Fp64 "12", SKIP "?6", JOIN "";
    DOUBLE_ROOT: Converge "", IMAD "", Integer "", Special "a", Integer "a", Fp64 "12", Fp64 "a1", Fp64 "156", Fp64 "25",
        Fp64 "12", Fp64 "a1", Integer "2", IMAD "3", Integer "a", Fp64 "a4", Fp64 "1345", SKIP "?3", JOIN "";
    DOUBLE_RECIPROCAL_ROOT: Converge "", IMAD "", Integer "", IMAD "", Special "a", Integer "a", Integer "1", Fp64 "36",
        Fp64 "a1", Fp64 "167", Fp64 "26", Fp64 "12", SKIP "?6", JOIN "";

    // The subroutines of slow paths, on the way that a zero takes: it is by far the commonest of their operands.
    SLOW_FLOAT_QUOTIENT: Integer "", Converge "", Integer "", IMAD "", Integer "4", Integer "3", Integer "2", Integer "2",
        Integer "2", Integer "12", IMAD "?1", UNTAKEN "?2", IMAD "", Integer "", Integer "2", Integer "12", UNTAKEN "?1",
        Integer "", UNTAKEN "?1", Integer "", Integer "", Integer "", UNTAKEN "?2", Integer "", Integer "14", TAKEN "?1",
        Integer "", TAKEN "", JOIN "", IMAD "", TAKEN "", IMAD "";
    SLOW_FLOAT_RECIPROCAL: IMAD "", Integer "1", Integer "1", UNTAKEN "?1", IMAD "", Integer "1", Special "?1", TAKEN "?2",
        IMAD "2", IMAD "", TAKEN "", TAKEN "";
    SLOW_FLOAT_ROOT: Integer "", IMAD "?1", TAKEN "?2", IMAD "", IMAD "3", IMAD "", TAKEN "", TAKEN "";
    SLOW_DOUBLE_QUOTIENT: IMAD "", IMAD "", Integer "", IMAD "", Integer "", IMAD "", Integer "", IMAD "", Integer "",
        IMAD "", Integer "4", Converge "", Integer "", IMAD "5", Fp64 "", Integer "37", IMAD "", Integer "", Integer "3",
        Special "59", Integer "3", IMAD "", Integer "4", Integer "3", Integer "", Integer "2", Integer "2", Integer "2",
        Fp64 "9", Fp64 "2", Fp64 "2", Fp64 "1", Integer "3", Integer "1", Fp64 "3", Integer "2", Fp64 "2", Integer "2",
        Fp64 "2", Fp64 "1", Fp64 "1", TAKEN "?4", Fp64 "", UNTAKEN "?1", Fp64 "", UNTAKEN "?1", Integer "", IMAD "", IMAD "",
        UNTAKEN "?3", Integer "", Integer "", Integer "2", Integer "?1", IMAD "?2", IMAD "?3", IMAD "?4", TAKEN "", JOIN "",
        IMAD "", TAKEN "", IMAD "", IMAD "";
    SLOW_DOUBLE_FUNCTION: Integer "", IMAD "", TAKEN "?2", Fp64 "", TAKEN "?1", Fp64 "", IMAD "", IMAD "", IMAD "3", IMAD "4",
        TAKEN "";
}

fn controls(class: Class) -> bool {
    [Converge, JOIN, SKIP, TAKEN, UNTAKEN].contains(&class)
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
                    // Anything may pass BSSY.
                    self.effect(class).is_boundary = class != Converge;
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
        // A slow path's steps are all kept, whether or not they are read.
        for (name, recipe) in ALL.iter().filter(|(name, _)| !name.starts_with("SLOW")) {
            let inputs = |index: usize| {
                recipe[index].1.bytes().filter(u8::is_ascii_digit).map(move |back| index - usize::from(back - b'0'))
            };
            let read: Vec<usize> = (0..recipe.len()).flat_map(inputs).collect();
            let unread = (0..recipe.len()).filter(|index| !controls(recipe[*index].0) && !read.contains(index));
            assert!(unread.count() <= 1, "{name}");
        }
    }
}
