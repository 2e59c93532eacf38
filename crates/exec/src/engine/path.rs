//! Paths: the lanes that are at the same program counter and in the same calls.

use std::cmp::Ordering;

use smallvec::SmallVec;
use softwarp_ir::Origin;

use crate::fault::{Fault, FaultKind};
use crate::lanes::Lanes;
use crate::program::{DecodedKernel, Pc};
use crate::step::Context;

#[derive(Clone, Debug, Default, Hash)]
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

    /// Field by field, since the host stalls if it copies a whole path that it has just written in parts.
    #[inline(always)]
    fn assign(&mut self, lanes: Lanes, pc: Pc, calls: &[Frame]) {
        (self.lanes, self.pc) = (lanes, pc);
        if !(self.calls.is_empty() && calls.is_empty()) {
            self.calls = SmallVec::from_slice(calls);
        }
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
    fn order(&self, pc: Pc, calls: &[Frame]) -> Ordering {
        if self.calls.is_empty() && calls.is_empty() {
            return self.pc.cmp(&pc);
        }
        self.places().cmp(calls.iter().map(|frame| frame.site).chain([pc]))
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
#[derive(Default)]
pub struct Ready {
    /// From the latest to the earliest, and then spare ones.
    paths: Vec<Path>,
    count: usize,
}

impl Ready {
    #[inline(always)]
    pub fn add(&mut self, path: Path) {
        self.add_lanes(path.lanes, path.pc, &path.calls);
    }

    /// Merges them with any path at the same program counter.
    #[inline(always)]
    pub fn add_lanes(&mut self, lanes: Lanes, pc: Pc, calls: &[Frame]) {
        if lanes.is_empty() {
            return;
        }
        let mut at = self.count;
        while let Some(other) = self.paths[..at].last_mut() {
            match other.order(pc, calls) {
                Ordering::Less => at -= 1,
                Ordering::Equal => return other.lanes = other.lanes | lanes,
                Ordering::Greater => break,
            }
        }
        if self.count == self.paths.len() {
            self.paths.push(Path::default());
        }
        for moved in (at..self.count).rev() {
            let (from, to) = self.paths.split_at_mut(moved + 1);
            to[0].assign(from[moved].lanes, from[moved].pc, &from[moved].calls);
        }
        self.paths[at].assign(lanes, pc, calls);
        self.count += 1;
    }

    /// Says whether there was one.
    #[inline(always)]
    pub fn take_earliest(&mut self, path: &mut Path) -> bool {
        let Some(earliest) = self.paths().last() else { return false };
        path.assign(earliest.lanes, earliest.pc, &earliest.calls);
        self.count -= 1;
        true
    }

    /// A path that was the earliest stays so while it is in the same call and before this segment.
    #[inline(always)]
    pub fn limit_for(&self, path: &Path) -> Pc {
        let depth = path.calls.len();
        match self.paths().last() {
            Some(next) if depth == 0 || next.calls.get(..depth) == Some(&path.calls) => {
                next.calls.get(depth).map_or(next.pc, |frame| frame.site)
            }
            _ => Pc::MAX,
        }
    }

    /// Moves some lanes out, wherever they are.
    pub fn extract(&mut self, lanes: Lanes, into: &mut Vec<Path>) {
        self.paths.truncate(self.count);
        into.extend(self.paths.iter_mut().map(|path| path.split_off(lanes)).filter(|path| !path.lanes.is_empty()));
        self.paths.retain(|path| !path.lanes.is_empty());
        self.count = self.paths.len();
    }

    #[inline(always)]
    pub fn paths(&self) -> &[Path] {
        &self.paths[..self.count]
    }
}
