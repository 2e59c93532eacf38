//! List scheduling. A node's deadline, `due`, is its original position, less the latencies that its users wait for.
//! Of those that can issue soonest, the one that is due first goes next, if there are registers for it.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::dependences::{Dependences, Edge};
use super::pressure::Lifetimes;
use crate::Class;
use crate::selection::Node;
use crate::target::Target;

/// How many ready nodes are looked at for each choice.
const WINDOW: usize = 48;
/// A node that is not a load may raise the register pressure only if it is due within this of the most urgent one.
const LEAD: i64 = 64;

struct Scheduler<'a> {
    target: Target<'a>,
    nodes: &'a mut [Node],
    after: Vec<Vec<Edge>>,
    due: Vec<i64>,
    /// For each node, how many of its predecessors are unscheduled, and when the others let it issue.
    missing: Vec<usize>,
    earliest: Vec<u64>,
    done: Vec<bool>,
    ready: BTreeSet<(i64, usize)>,
    pipes_free: FxHashMap<Class, u64>,
    now: u64,
    /// The FMA pipe has less to do than the integer pipe, and can take some of its work.
    spare_multiplier: bool,
}

/// Also settles the pipe of each node that has the choice. A node without an issue comes just before
/// the first that needs it, and so never reads a result that its warp would still be waiting for.
pub fn order(
    target: Target,
    nodes: &mut [Node],
    graph: &Dependences,
    mut lifetimes: Lifetimes,
    budget: u32,
) -> Vec<usize> {
    let count = nodes.len();
    let mut after = vec![Vec::new(); count];
    let mut due: Vec<i64> =
        nodes.iter().scan(0, |at, node| Some((*at += i64::from(node.issue.is_some()), *at).1)).collect();
    let (end, mut used) = (due.last().copied().unwrap_or(0), vec![false; count]);
    for index in (0..count).rev() {
        if !used[index] && nodes[index].writes().next().is_some() {
            due[index] = due[index].min(end - i64::from(graph.latencies[index]));
        }
        for &(earlier, cycles) in &graph.before[index] {
            after[earlier].push((index, cycles));
            due[earlier] = due[earlier].min(due[index] - i64::from(cycles));
            used[earlier] |= cycles > 0;
        }
    }
    let load = |class| nodes.iter().filter(|node| node.class() == Some(class)).count() as u32 * target.cycles(class).0;
    let spare_multiplier =
        load(Class::Fp32) + load(Class::IntegerMultiply) + load(Class::WideMultiply) < load(Class::Integer);
    let mut scheduler = Scheduler {
        target,
        nodes,
        after,
        due,
        missing: graph.before.iter().map(|edges| edges.len()).collect(),
        earliest: vec![0; count],
        done: vec![false; count],
        ready: BTreeSet::new(),
        pipes_free: FxHashMap::default(),
        now: 0,
        spare_multiplier,
    };
    scheduler.release((0..count).filter(|index| graph.before[*index].is_empty()).collect());

    let (mut issued, mut front) = (Vec::new(), 0);
    while let Some(first) = (front..count).find(|index| !scheduler.done[*index]) {
        front = first;
        let next =
            scheduler.choose(front, |node, urgent| lifetimes.can_move(node, front, if urgent { budget } else { 0 }));
        lifetimes.move_to(next, front);
        scheduler.issue(next);
        issued.push(next);
    }
    graph.order_from(issued.into_iter())
}

fn pipe(class: Class) -> Class {
    match class {
        Class::WideMultiply => Class::IntegerMultiply,
        Class::Fp64Conversion => Class::Fp64,
        Class::Shuffle | Class::Transfer(_) => Class::Access,
        _ => class,
    }
}

impl Scheduler<'_> {
    fn release(&mut self, mut pending: Vec<usize>) {
        while let Some(node) = pending.pop() {
            match self.nodes[node].issue {
                Some(_) => _ = self.ready.insert((self.due[node], node)),
                None => self.finish(node, self.earliest[node], &mut pending),
            }
        }
    }

    fn finish(&mut self, node: usize, at: u64, released: &mut Vec<usize>) {
        self.done[node] = true;
        for &(later, cycles) in &self.after[node] {
            self.earliest[later] = self.earliest[later].max(at + u64::from(cycles));
            self.missing[later] -= 1;
            released.extend((self.missing[later] == 0).then_some(later));
        }
    }

    /// When a ready node could issue, and as what.
    fn start(&self, node: usize) -> (u64, Class) {
        let ready = self.now.max(self.earliest[node]);
        let on = |class| (ready.max(self.pipes_free.get(&pipe(class)).copied().unwrap_or(0)), class);
        let own = on(self.nodes[node].class().expect("a ready node has an issue"));
        let other = (self.nodes[node].flexible && self.spare_multiplier).then(|| on(Class::IntegerMultiply));
        other.filter(|other| other.0 < own.0).unwrap_or(own)
    }

    /// `front`, the first unscheduled node, is always ready and always has registers.
    fn choose(&self, front: usize, has_room: impl Fn(usize, bool) -> bool) -> usize {
        let (mut best, mut load_refused) = ((self.start(front).0, self.due[front], front), false);
        let soonest = self.ready.first().map_or(0, |(due, _)| *due);
        for &(due, node) in self.ready.iter().take(WINDOW) {
            let (candidate, loads) = ((self.start(node).0, due, node), self.nodes[node].class() == Some(Class::Access));
            let loads = loads && self.nodes[node].writes().next().is_some();
            // A later load must not take the registers that an earlier one is waiting for.
            if candidate < best && !(loads && load_refused) {
                if has_room(node, loads || due <= soonest + LEAD) {
                    best = candidate;
                } else {
                    load_refused |= loads;
                }
            }
            if best.0 == self.now && best.1 <= due {
                break;
            }
        }
        best.2
    }

    fn issue(&mut self, node: usize) {
        let ((at, class), mut released) = (self.start(node), Vec::new());
        self.nodes[node].issue.iter_mut().for_each(|issue| issue.class = class);
        self.pipes_free.insert(pipe(class), at + u64::from(self.target.cycles(class).0));
        self.now = at + 1;
        self.ready.remove(&(self.due[node], node));
        self.finish(node, at, &mut released);
        self.release(released);
    }
}
