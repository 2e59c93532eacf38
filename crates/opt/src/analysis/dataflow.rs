//! The dataflow solver: a worklist algorithm that finds the least fixed point of a set of equations.
//!
//! A problem has numbered *facts*, and *steps* that read some facts and join values into others. In a dense problem the
//! steps are blocks, and each has one fact. In a sparse one the steps are instructions, and each register has one fact.

use std::collections::BTreeSet;
use std::ops::Deref;

use smallvec::SmallVec;
use softwarp_ir::{Inst, Reg};

/// A value that can only rise, and only finitely often.
pub trait Lattice {
    /// Becomes the least upper bound of both, and says whether that is a change.
    fn join(&mut self, other: &Self) -> bool;
}

/// Stores the result of a join, and says whether that is a change.
pub fn raise<F: PartialEq>(fact: &mut F, joined: F) -> bool {
    std::mem::replace(fact, joined) != *fact
}

impl Lattice for bool {
    fn join(&mut self, other: &Self) -> bool {
        raise(self, *self || *other)
    }
}

/// `None` is the least value: no path has got there yet.
impl<F: Lattice + Clone> Lattice for Option<F> {
    fn join(&mut self, other: &Self) -> bool {
        match (&mut *self, other) {
            (_, None) => false,
            (Some(own), Some(other)) => own.join(other),
            (None, Some(_)) => {
                self.clone_from(other);
                true
            }
        }
    }
}

/// A fact that one step alone computes, each time from scratch. That keeps what it shares with its neighbours.
#[derive(Clone)]
pub struct Recomputed<F>(pub F);

impl<F: Clone + PartialEq> Lattice for Recomputed<F> {
    fn join(&mut self, other: &Self) -> bool {
        raise(&mut self.0, other.0.clone())
    }
}

/// The facts so far, which a step reads as a slice.
pub struct Facts<F> {
    values: Vec<F>,
    worklist: Worklist,
}

struct Worklist {
    /// For each fact, the steps that have read it.
    readers: Vec<SmallVec<[u32; 4]>>,
    /// The steps that have read a fact which has changed since.
    stale: BTreeSet<u32>,
    /// Where the current sweep has got to.
    next: u32,
}

impl Worklist {
    fn push_readers(&mut self, fact: usize) {
        self.stale.extend(&self.readers[fact]);
    }

    fn pop(&mut self) -> Option<usize> {
        let step = *self.stale.range(self.next..).next().or(self.stale.first())?;
        self.stale.remove(&step);
        self.next = step + 1;
        Some(step as usize)
    }
}

impl<F> Deref for Facts<F> {
    type Target = [F];

    fn deref(&self) -> &[F] {
        &self.values
    }
}

impl<F: Lattice> Facts<F> {
    pub fn join(&mut self, fact: usize, value: &F) {
        if self.values[fact].join(value) {
            self.worklist.push_readers(fact);
        }
    }
}

/// Applies `transfer` to every step, and again whenever a fact that the step `reads` has changed. It sweeps through the
/// steps in their order, so it is quickest if they are given in the direction in which facts flow.
pub fn solve<F: Lattice, S: Copy, R: IntoIterator<Item = usize>>(
    initial: Vec<F>,
    steps: impl IntoIterator<Item = S>,
    reads: impl Fn(S) -> R,
    mut transfer: impl FnMut(S, &mut Facts<F>),
) -> Vec<F> {
    let steps: Vec<S> = steps.into_iter().collect();
    let worklist = Worklist { readers: vec![SmallVec::new(); initial.len()], stale: BTreeSet::new(), next: 0 };
    let mut facts = Facts { values: initial, worklist };
    for (&step, number) in steps.iter().zip(0..) {
        reads(step).into_iter().for_each(|fact| facts.worklist.readers[fact].push(number));
        transfer(step, &mut facts);
    }
    while let Some(number) = facts.worklist.pop() {
        transfer(steps[number], &mut facts);
    }
    facts.values
}

/// What a step reads in a forward problem over instructions and registers.
pub fn sources(inst: &Inst) -> impl Iterator<Item = usize> {
    inst.reads().map(Reg::index)
}

/// Likewise, in a backward problem.
pub fn results(inst: &Inst) -> impl Iterator<Item = usize> {
    inst.writes().map(Reg::index)
}
