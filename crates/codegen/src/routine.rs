//! Builds a routine, a stretch at a time. Equal operations on equal values are one value.

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::allocate::{self, Instruction};
use crate::code::Target;
use crate::op::{Area, Class, Home, Op};
use crate::pool::{Pool, Words};
use crate::schedule;

/// How often a stretch runs in one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeat {
    /// On vectors of eight words.
    Once,
    /// For each group of so many strips, a power of two. Its homes are those of the group's first strip, and a call must
    /// have only whole groups.
    Every(usize),
}

pub type Id = u32;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub op: Op,
    /// Of its result, or of what it writes.
    pub class: Class,
    pub sources: SmallVec<[Id; 3]>,
    /// A scalar. If that is 0, it is skipped, and its result is unspecified.
    pub only_if: Option<Id>,
}

impl Node {
    pub fn reads(&self) -> impl Iterator<Item = Id> {
        self.sources.iter().copied().chain(self.only_if)
    }
}

/// A stretch that is being built.
#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    /// By node: it is the same for every strip.
    pub is_invariant: Vec<bool>,
    /// By node, and for the next one: see [`Routine::set_stage`].
    pub stages: Vec<usize>,
    stage: usize,
    numbers: FxHashMap<Node, Id>,
    /// In order. A load is safe only after the exits that come before it.
    pub exits: Vec<Option<Id>>,
    /// Nothing takes effect before the last exit, so a strip that leaves can be done again.
    pub writes: Vec<Id>,
    pub stores: Vec<Id>,
    /// What stays though nothing uses it.
    pub kept: Vec<Id>,
}

pub struct Stretch {
    pub repeat: Repeat,
    pub before: Vec<Instruction>,
    pub each_strip: Vec<Instruction>,
    pub stack_bytes: i32,
}

pub struct Routine {
    pub(crate) target: Target,
    pub(crate) graph: RefCell<Graph>,
    pub(crate) pool: RefCell<Pool>,
    repeat: Repeat,
    pub(crate) stretches: Vec<Stretch>,
}

impl Routine {
    pub fn new(target: Target) -> Self {
        let (graph, pool, stretches) = Default::default();
        Self { target, graph, pool, repeat: Repeat::Once, stretches }
    }

    pub fn target(&self) -> Target {
        self.target
    }

    /// The words in a vector of the current stretch.
    pub fn width(&self) -> usize {
        self.target.width(self.repeat)
    }

    /// Adds the stretch that `build` makes, unless that gives `None`.
    pub fn add_stretch<T>(&mut self, repeat: Repeat, build: impl FnOnce(&Self) -> Option<T>) -> Option<T> {
        self.repeat = repeat;
        let built = build(self);
        let graph = self.graph.take();
        let built = built?;
        let files = self.target.register_files(repeat);
        let allocate =
            |by_stage| allocate::registers(&graph, &schedule::order(&graph, repeat, by_stage), repeat, files);
        let interleaved = matches!(repeat, Repeat::Every(2..)).then(|| allocate(true));
        self.stretches.push(interleaved.filter(|stretch| !stretch.spills()).unwrap_or_else(|| allocate(false)));
        Some(built)
    }

    /// Operations of one stage stand together if the registers allow it. So the host can overlap the work on several
    /// strips, though that is added one strip after another.
    pub fn set_stage(&self, stage: usize) {
        self.graph.borrow_mut().stage = stage;
    }

    pub(crate) fn stack_bytes(&self) -> i32 {
        self.stretches.iter().map(|stretch| stretch.stack_bytes).max().unwrap_or(0)
    }

    pub(crate) fn node(&self, id: Id) -> Node {
        self.graph.borrow().nodes[id as usize].clone()
    }

    pub(crate) fn is_invariant(&self, id: Id) -> bool {
        self.graph.borrow().is_invariant[id as usize]
    }

    pub(crate) fn value(&self, op: Op, class: Class, sources: &[Id]) -> Id {
        let mut sources = SmallVec::<[Id; 3]>::from_slice(sources);
        // An invariant goes second, where it can be read from memory, and where folding looks for a constant.
        if op.commutes() && self.rank(sources[0]) > self.rank(sources[1]) {
            sources.swap(0, 1);
        }
        self.fold(op, class, &sources).unwrap_or_else(|| self.intern(Node { op, class, sources, only_if: None }).0)
    }

    fn rank(&self, id: Id) -> (bool, bool, bool) {
        let op = self.graph.borrow().nodes[id as usize].op;
        let is_constant = matches!(op, Op::Number(_) | Op::Flag(_) | Op::Read(Home { area: Area::Pool, .. }));
        (is_constant, self.is_invariant(id), matches!(op, Op::Read(_)))
    }

    /// Also says whether it is new.
    pub(crate) fn intern(&self, node: Node) -> (Id, bool) {
        if let Some(id) = self.graph.borrow().numbers.get(&node) {
            return (*id, false);
        }
        let id = self.append(node.clone());
        self.graph.borrow_mut().numbers.insert(node, id);
        (id, true)
    }

    pub(crate) fn append(&self, node: Node) -> Id {
        let mut graph = self.graph.borrow_mut();
        let by_strip = match node.op {
            Op::Read(home) | Op::ReadBits(home) => matches!(home.area, Area::StripRows | Area::StripMasks),
            Op::StripOffset | Op::Write(_) | Op::WriteBits(_) | Op::Store(..) => true,
            _ => false,
        };
        let is_invariant = !by_strip && node.reads().all(|source| graph.is_invariant[source as usize]);
        let stage = node.reads().map(|source| graph.stages[source as usize]).fold(graph.stage, usize::max);
        graph.is_invariant.push(is_invariant);
        graph.stages.push(stage);
        graph.nodes.push(node);
        graph.nodes.len() as Id - 1
    }

    pub(crate) fn constant(&self, words: Words) -> Id {
        let home = self.pool.borrow_mut().add(words);
        self.value(Op::Read(home), Class::Vector, &[])
    }

    pub(crate) fn words_of(&self, id: Id) -> Option<Words> {
        match self.graph.borrow().nodes[id as usize].op {
            Op::Read(home @ Home { area: Area::Pool, .. }) => Some(self.pool.borrow().get(home)),
            _ => None,
        }
    }

    /// Present if it is a constant that has one word in every lane.
    pub(crate) fn word_of(&self, id: Id) -> Option<u32> {
        self.words_of(id).filter(|words| words.iter().all(|word| *word == words[0])).map(|words| words[0])
    }

    pub(crate) fn number_of(&self, id: Id) -> Option<u64> {
        if let Op::Number(number) = self.graph.borrow().nodes[id as usize].op { Some(number) } else { None }
    }

    pub(crate) fn flag_of(&self, id: Id) -> Option<bool> {
        if let Op::Flag(flag) = self.graph.borrow().nodes[id as usize].op { Some(flag) } else { None }
    }
}

impl Stretch {
    fn spills(&self) -> bool {
        let spills = |inst: &Instruction| matches!(inst.op, Op::Write(Home { area: Area::Stack, .. }));
        self.each_strip.iter().any(|inst| inst.class == Class::Vector && spills(inst))
    }

    /// As sets of strips: the first group, and the first strip of every group.
    pub fn groups(&self) -> (u32, u32) {
        let group = (1 << if let Repeat::Every(strips) = self.repeat { strips } else { 1 }) - 1;
        (group, u32::MAX / group)
    }
}
