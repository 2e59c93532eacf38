//! The dependence graph of a block: what must come before what, in the IR and in the machine code.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use softwarp_ir::*;

use crate::Class;
use crate::selection::Node;
use crate::target::Target;

/// The most stores that a load is tested against, which keeps the work linear.
const PASSED_STORES: usize = 32;

/// An earlier node, and the cycles from its issue until the later one can issue.
pub type Edge = (usize, u32);

pub struct Dependences {
    pub before: Vec<SmallVec<[Edge; 4]>>,
    /// For each node, the cycles until its results are expected.
    pub latencies: Vec<u32>,
}

/// Something that nodes read and write.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum TrackedState {
    Ir(Reg),
    Value(Reg),
    Memory(Space),
    SpillWord(u32),
    /// Every access reads it, and fences, barriers and atomics write it.
    Ordering,
    /// The set of active lanes.
    Lanes,
    Boundary,
}

#[derive(Default)]
struct History {
    writer: Option<usize>,
    readers: Vec<usize>,
}

/// A global address: a base, with the nodes that last wrote its words, and the bytes from there.
type ByteRange = Option<((Source, Value<Option<usize>>), Range<i64>)>;

#[derive(Default)]
struct Builder {
    histories: FxHashMap<TrackedState, History>,
    global_stores: Vec<(usize, ByteRange)>,
    node: usize,
    edges: SmallVec<[Edge; 4]>,
}

impl Dependences {
    /// `convergent` says that the warp's lanes are all together.
    pub fn of(target: Target, nodes: &[Node], convergent: bool) -> Self {
        let latencies: Vec<u32> = nodes.iter().map(|node| latency(target, node)).collect();
        let (mut builder, mut before) = (Builder::default(), Vec::new());
        for (index, node) in nodes.iter().enumerate() {
            builder.node = index;
            if let Some(issue) = &node.issue {
                for reg in issue.reads.iter().chain(&issue.writes) {
                    builder
                        .edges
                        .extend(builder.writer(TrackedState::Value(*reg)).map(|writer| (writer, latencies[writer])));
                }
                let guard = issue.guard.and_then(|mask| builder.writer(TrackedState::Value(mask)));
                builder
                    .edges
                    .extend(guard.map(|writer| (writer, latencies[writer].max(target.gpu.control.predicate_cycles))));
                for reg in &issue.writes {
                    let readers =
                        builder.histories.get(&TrackedState::Value(*reg)).into_iter().flat_map(|it| &it.readers);
                    let accesses = readers.filter(|reader| nodes[**reader].class() == Some(Class::Access));
                    builder.edges.extend(accesses.map(|access| (*access, target.gpu.l1.operand_cycles)));
                }
                node.reads().for_each(|reg| builder.read(TrackedState::Value(reg)));
                node.writes().for_each(|reg| builder.write(TrackedState::Value(reg)));
                match issue.class {
                    Class::Spill(word) => builder.write(TrackedState::SpillWord(word)),
                    Class::Refill(word) => builder.read(TrackedState::SpillWord(word)),
                    _ => {}
                }
            }
            if let Some(inst) = &node.inst {
                builder.effects(inst, convergent);
                inst.reads().for_each(|reg| builder.read(TrackedState::Ir(reg)));
                inst.writes().for_each(|reg| builder.write(TrackedState::Ir(reg)));
            }
            if node.is_boundary {
                builder.write(TrackedState::Boundary)
            } else {
                builder.read(TrackedState::Boundary)
            }
            let mut edges = std::mem::take(&mut builder.edges);
            edges.retain(|(earlier, _)| *earlier != index);
            edges.sort_unstable_by_key(|(earlier, cycles)| (*earlier, std::cmp::Reverse(*cycles)));
            edges.dedup_by_key(|(earlier, _)| *earlier);
            before.push(edges);
        }
        Self { before, latencies }
    }

    /// An order in which `roots` come as given, each after whatever it needs that has not come yet.
    pub fn order_from(&self, roots: impl Iterator<Item = usize>) -> Vec<usize> {
        let (mut order, mut seen, mut path) = (Vec::new(), vec![false; self.before.len()], Vec::new());
        for root in roots.chain(0..self.before.len()) {
            path.extend((!std::mem::replace(&mut seen[root], true)).then(|| (root, self.before[root].iter())));
            while let Some((node, edges)) = path.last_mut() {
                match edges.find(|(earlier, _)| !std::mem::replace(&mut seen[*earlier], true)) {
                    Some(&(earlier, _)) => path.push((earlier, self.before[earlier].iter())),
                    None => {
                        order.push(*node);
                        path.pop();
                    }
                }
            }
        }
        order
    }

    /// An order that spares registers: each load, and its address, comes just before its first use.
    pub fn loads_last(&self, nodes: &[Node]) -> Vec<usize> {
        // For each node: whether any other uses its results, and whether all of those can wait.
        let (mut used, mut users_wait) = (vec![false; nodes.len()], vec![true; nodes.len()]);
        let mut waits = vec![false; nodes.len()];
        for (index, node) in nodes.iter().enumerate().rev() {
            let loads = node.inst.as_ref().is_some_and(|inst| matches!(inst.op, Op::Load { .. }));
            let accesses = node.class() == Some(Class::Access);
            let gives_more = node.writes().count() > node.reads().count();
            waits[index] =
                node.issue.is_none() || used[index] && (loads || !node.has_effect && (users_wait[index] || gives_more));
            for &(earlier, _) in self.before[index].iter().filter(|(_, cycles)| *cycles > 0) {
                used[earlier] = true;
                users_wait[earlier] &= loads || waits[index] && !accesses;
            }
        }
        self.order_from((0..nodes.len()).filter(|index| !waits[*index]))
    }
}

/// What the scheduler expects: a hit in L2 for global memory, and some queueing for the rest.
fn latency(target: Target, node: &Node) -> u32 {
    let (gpu, space) = (target.gpu, node.inst.as_ref().and_then(|inst| inst.op.access()).map(|access| access.space));
    match (node.class(), space) {
        (None, _) => 0,
        (Some(Class::Access), Some(Space::Global | Space::Generic) | None) => {
            gpu.l1.latency_cycles + gpu.l2.latency_cycles
        }
        (Some(Class::Access | Class::Refill(_)), _) => gpu.shared.latency_cycles * 3 / 2,
        (Some(class), _) => target.cycles(class).1,
    }
}

/// A shuffle, or a matrix operation on registers.
fn only_exchanges_registers(op: &Op) -> bool {
    matches!(op, Op::Pseudo(Pseudo::Shuffle) | Op::Warp(WarpOp::Permute))
        || matches!(op, Op::Warp(warp) if warp.is_on_matrices() && op.effects().memory.is_none())
}

impl Builder {
    fn writer(&self, resource: TrackedState) -> Option<usize> {
        self.histories.get(&resource)?.writer
    }

    fn read(&mut self, resource: TrackedState) {
        let history = self.histories.entry(resource).or_default();
        self.edges.extend(history.writer.map(|writer| (writer, 0)));
        history.readers.push(self.node);
    }

    fn write(&mut self, resource: TrackedState) {
        let history = self.histories.entry(resource).or_default();
        self.edges.extend(
            history.writer.replace(self.node).into_iter().chain(history.readers.drain(..)).map(|node| (node, 0)),
        );
    }

    fn effects(&mut self, inst: &Inst, convergent: bool) {
        let effects = inst.op.effects();
        match (inst.op.access(), inst.op) {
            (Some(_), _) if effects.orders_memory => self.write(TrackedState::Ordering),
            (Some(access), _) => self.access(inst, *access),
            (_, Op::Pseudo(Pseudo::Tally { .. })) => self.write(TrackedState::Lanes),
            // No lane will wait at one of these, so its place in the order cannot be observed.
            (_, op) if convergent && only_exchanges_registers(&op) => {}
            _ if effects.orders_memory => {
                self.write(TrackedState::Ordering);
                self.write(TrackedState::Lanes);
            }
            _ if effects.may_fault => self.read(TrackedState::Ordering),
            _ if effects.depends_on == Dependence::ActiveLanes => self.read(TrackedState::Lanes),
            _ => {}
        }
    }

    fn access(&mut self, inst: &Inst, access: Access) {
        let stores = matches!(inst.op, Op::Store(_));
        let spaces: &[Space] = match access.space {
            Space::Param | Space::Constant => return,
            Space::Global if access.caching == Caching::ReadOnly => &[],
            Space::Generic => &[Space::Global, Space::Shared, Space::Local],
            _ => &[access.space],
        };
        self.read(TrackedState::Ordering);
        let base = inst.sources[0];
        let version = base.map(|word| self.writer(TrackedState::Ir(word.reg()?)));
        let bytes = access.offset..access.offset.saturating_add(access.bytes.into());
        let reach = (access.space == Space::Global).then_some(((base, version), bytes));
        for &space in spaces {
            match (space, stores) {
                (Space::Global, false) => self.global_load(&reach),
                (_, false) => self.read(TrackedState::Memory(space)),
                _ => self.write(TrackedState::Memory(space)),
            }
        }
        if stores && spaces.contains(&Space::Global) {
            self.global_stores.push((self.node, reach));
        }
    }

    /// It may move above stores that have the same base and do not overlap it.
    fn global_load(&mut self, reach: &ByteRange) {
        let apart = |other: &ByteRange| match (reach, other) {
            (Some((base, a)), Some((other, b))) => base == other && (a.end <= b.start || b.end <= a.start),
            _ => false,
        };
        let obstacle = self
            .global_stores
            .iter()
            .rev()
            .zip(0..)
            .find(|((_, other), passed)| *passed == PASSED_STORES || !apart(other));
        self.edges.extend(obstacle.map(|((store, _), _)| (*store, 0)));
        self.histories.entry(TrackedState::Memory(Space::Global)).or_default().readers.push(self.node);
    }
}
