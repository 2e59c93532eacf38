//! Paths: the lanes that are at the same program counter and in the same calls.

use std::cmp::Ordering;

use smallvec::SmallVec;
use softwarp_ir::Origin;

use crate::fault::{Fault, FaultKind};
use crate::lanes::Lanes;
use crate::program::{DecodedKernel, Pc};
use crate::step::Context;

#[derive(Clone, Debug, Hash)]
pub struct Path {
    pub lanes: Lanes,
    pub pc: Pc,
    /// The unfinished calls, outermost first.
    pub calls: SmallVec<[Frame; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub site: Pc,
    /// The words of stack that this call and the outer ones have taken for saved registers.
    pub stack_end: u32,
}

impl Path {
    #[inline(always)]
    pub fn with(&self, lanes: Lanes, pc: Pc) -> Self {
        Self { lanes, pc, calls: SmallVec::from_slice(&self.calls) }
    }

    /// Splits off those of `lanes` that it has.
    pub fn split_off(&mut self, lanes: Lanes) -> Self {
        let taken = self.with(self.lanes & lanes, self.pc);
        self.lanes = self.lanes & !lanes;
        taken
    }

    /// Takes the lanes for which `key` gives the same as for the first.
    pub fn split_by<K: PartialEq>(&mut self, mut key: impl FnMut(usize) -> K) -> Option<(Self, K)> {
        let first = key(self.lanes.iter().next()?);
        Some((self.split_off(self.lanes.filter(|lane| key(lane) == first)), first))
    }

    /// The order of the program's text, with each call expanded in place.
    #[inline(always)]
    fn order(&self, other: &Self) -> Ordering {
        if self.calls.is_empty() && other.calls.is_empty() {
            return self.pc.cmp(&other.pc);
        }
        self.places().cmp(other.places())
    }

    fn places(&self) -> impl DoubleEndedIterator<Item = Pc> {
        self.calls.iter().map(|frame| frame.site).chain([self.pc])
    }

    pub fn first_lane(&self) -> usize {
        self.lanes.iter().next().unwrap_or(0)
    }

    /// A fault of its first lane, at the end of its segment.
    #[cold]
    pub fn fault(&self, context: &Context, code: &DecodedKernel, kind: FaultKind) -> Box<Fault> {
        Box::new(Fault { trace: self.trace(code), ..*context.fault(kind, self.first_lane(), Origin(0)) })
    }

    /// Where it is, and then the calls that led there.
    pub fn trace(&self, code: &DecodedKernel) -> Vec<Origin> {
        self.places().rev().map(|pc| code.segments[pc as usize].origin).collect()
    }
}

/// The paths that can run. The earliest goes first, so the others wait for it where they will meet.
#[derive(Default, Hash)]
pub struct Ready(Vec<Path>);

impl Ready {
    /// Merges it with any path at the same program counter.
    #[inline(always)]
    pub fn add(&mut self, path: Path) {
        if path.lanes.is_empty() {
            return;
        }
        let mut at = self.0.len();
        while at > 0 {
            match self.0[at - 1].order(&path) {
                Ordering::Less => at -= 1,
                Ordering::Equal => return self.0[at - 1].lanes = self.0[at - 1].lanes | path.lanes,
                Ordering::Greater => break,
            }
        }
        if at == self.0.len() { self.0.push(path) } else { self.0.insert(at, path) }
    }

    #[inline(always)]
    pub fn take_earliest(&mut self) -> Option<Path> {
        self.0.pop()
    }

    /// A path that was the earliest stays so while it is in the same call and before this segment.
    #[inline(always)]
    pub fn limit_for(&self, path: &Path) -> Pc {
        let depth = path.calls.len();
        match self.0.last() {
            Some(next) if next.calls.get(..depth) == Some(&path.calls) => {
                next.calls.get(depth).map_or(next.pc, |frame| frame.site)
            }
            _ => Pc::MAX,
        }
    }

    /// Moves some lanes out, wherever they are.
    pub fn extract(&mut self, lanes: Lanes, into: &mut Vec<Path>) {
        into.extend(self.0.iter_mut().map(|path| path.split_off(lanes)).filter(|path| !path.lanes.is_empty()));
        self.0.retain(|path| !path.lanes.is_empty());
    }

    pub fn paths(&self) -> &[Path] {
        &self.0
    }
}
