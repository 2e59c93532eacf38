//! Follows a value forward from the instruction that gives it, to the instructions and branches that use it.

use rustc_hash::{FxHashMap, FxHashSet};
use softwarp_ir::{Function, Inst, Reg, Source, Terminator};

/// The idioms that are looked for are short, and a kernel may be long.
const MOST_INSTRUCTIONS: usize = 2000;

/// An instruction of a function.
#[derive(Clone, Copy)]
pub struct Position<'a> {
    pub function: &'a Function,
    pub block: usize,
    pub index: usize,
}

/// The registers that hold the value, or something computed from it.
#[derive(Clone, Default)]
pub struct Derived(FxHashSet<Reg>);

impl Derived {
    pub fn is_in(&self, source: &Source) -> bool {
        source.words().filter_map(|word| word.reg()).any(|reg| self.0.contains(&reg))
    }
}

pub enum User<'a> {
    /// It has the value among its sources.
    Inst(&'a Inst, &'a Derived),
    /// The value decides whether an instruction takes effect.
    Guard,
    /// The end of this block branches on it.
    Branch(usize),
    Return,
}

/// What becomes of the value in an instruction.
#[derive(PartialEq, Eq)]
pub enum Fate {
    GoesIntoResults,
    EndsHere,
    /// Nothing after it is of interest, on this path.
    EndsPath,
}

impl<'a> Position<'a> {
    pub fn inst(self) -> &'a Inst {
        &self.function.blocks[self.block].insts[self.index]
    }

    /// Follows some of the instruction's results.
    pub fn follow(self, results: impl IntoIterator<Item = Reg>, mut visit: impl FnMut(User) -> Fate) {
        let mut paths = vec![(self.block, self.index + 1, Derived(results.into_iter().collect()))];
        let (mut entered, mut visited) = (FxHashMap::<usize, Derived>::default(), 0);
        'paths: while let Some((number, first, mut derived)) = paths.pop() {
            let block = &self.function.blocks[number];
            for inst in &block.insts[first..] {
                visited += 1;
                if visited > MOST_INSTRUCTIONS {
                    return;
                }
                if inst.guard.is_some_and(|guard| derived.0.contains(&guard.mask)) {
                    visit(User::Guard);
                }
                let is_used = inst.sources.iter().any(|source| derived.is_in(source));
                match if is_used { visit(User::Inst(inst, &derived)) } else { Fate::EndsHere } {
                    Fate::GoesIntoResults => derived.0.extend(inst.writes()),
                    Fate::EndsHere => inst.kills().for_each(|reg| _ = derived.0.remove(&reg)),
                    Fate::EndsPath => continue 'paths,
                }
            }
            if self.function.end_reads(block).any(|reg| derived.0.contains(&reg)) {
                visit(if block.end == Terminator::Return { User::Return } else { User::Branch(number) });
            }
            for next in block.end.successors() {
                let known = entered.entry(next.index()).or_default();
                if !derived.0.is_subset(&known.0) {
                    known.0.extend(&derived.0);
                    paths.push((next.index(), 0, known.clone()));
                }
            }
        }
    }
}
