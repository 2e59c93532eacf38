//! Orders a stretch's operations, and drops those that nothing needs.
//!
//! The exits come first, each after what it needs. Then the rest follows in the order in which it was added, or by stage, with each
//! write as early as it can be, so that its register is free again. The stores come last.

use rustc_hash::FxHashMap;

use crate::op::{Home, Op};
use crate::routine::{Graph, Id, Repeat};

pub struct Order {
    pub nodes: Vec<Id>,
    /// How many of them run once, before the first strip.
    pub before: usize,
}

pub fn order(graph: &Graph, repeat: Repeat, by_stage: bool) -> Order {
    let (mut is_placed, mut nodes) = (vec![false; graph.nodes.len()], Vec::new());
    for exit in graph.exits.iter().flatten() {
        place_with_sources(graph, *exit, &mut is_placed, &mut nodes);
    }
    let mut is_needed = vec![false; graph.nodes.len()];
    graph.writes.iter().chain(&graph.stores).chain(&graph.kept).for_each(|id| is_needed[*id as usize] = true);
    for (id, node) in graph.nodes.iter().enumerate().rev() {
        if is_needed[id] {
            node.reads().for_each(|source| is_needed[source as usize] = true);
        }
    }
    let is_effect = |id: usize| matches!(graph.nodes[id].op, Op::Write(_) | Op::WriteBits(_) | Op::Store(..));
    let rest = (0..graph.nodes.len()).filter(|id| is_needed[*id] && !is_placed[*id] && !is_effect(*id));
    let mut rest = Vec::from_iter(rest.map(|id| id as Id));
    if by_stage {
        rest.sort_by_key(|id| graph.stages[*id as usize]);
    }
    nodes.extend(rest.into_iter().chain(graph.stores.iter().copied()));
    if repeat == Repeat::Once {
        let nodes = with_writes(graph, nodes, 0);
        return Order { before: nodes.len(), nodes };
    }
    nodes.sort_by_key(|id| !graph.is_invariant[*id as usize]);
    let before = nodes.partition_point(|id| graph.is_invariant[*id as usize]);
    Order { nodes: with_writes(graph, nodes, before), before }
}

fn place_with_sources(graph: &Graph, root: Id, is_placed: &mut [bool], nodes: &mut Vec<Id>) {
    let (start, mut pending) = (nodes.len(), vec![root]);
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut is_placed[id as usize], true) {
            nodes.push(id);
            pending.extend(graph.nodes[id as usize].reads());
        }
    }
    nodes[start..].sort_unstable();
}

/// A write comes after its value, after every exit, and after the last use of what its home held.
fn with_writes(graph: &Graph, nodes: Vec<Id>, first: usize) -> Vec<Id> {
    let (mut ends, mut uses, mut earliest) = (vec![0; graph.nodes.len()], FxHashMap::<Home, usize>::default(), first);
    for (id, end) in nodes.iter().zip(1..) {
        let node = &graph.nodes[*id as usize];
        ends[*id as usize] = end;
        match node.op {
            Op::Exit(_) => earliest = earliest.max(end),
            Op::ReadBits(home) => _ = uses.insert(home, end),
            _ => {}
        }
        for source in node.reads() {
            if let Op::Read(home) = graph.nodes[source as usize].op {
                uses.insert(home, end);
            }
        }
    }
    let place = |write: &Id| {
        let node = &graph.nodes[*write as usize];
        let (Op::Write(home) | Op::WriteBits(home)) = node.op else { unreachable!("it is a write") };
        let after = node.reads().map(|source| ends[source as usize]).chain(uses.get(&home).copied());
        (after.fold(earliest, usize::max), *write)
    };
    let mut all: Vec<(usize, Id)> = (1..).zip(nodes).chain(graph.writes.iter().map(place)).collect();
    all.sort_by_key(|(end, _)| *end);
    all.into_iter().map(|(_, id)| id).collect()
}
