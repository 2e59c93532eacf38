//! Register pressure at each point of a block, kept up to date as the scheduler moves nodes to the front.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use softwarp_ir::Reg;

use crate::selection::{LiveValues, Node};

struct Lifetime {
    width: i32,
    /// The node that starts it, unless it comes into the block.
    start: Option<usize>,
    /// Those that read it and have not been moved, in order.
    users: Vec<usize>,
    leaves: bool,
}

pub struct Lifetimes {
    all: Vec<Lifetime>,
    /// For each node, the lifetimes that it reads, and the registers that it takes.
    read: Vec<SmallVec<[usize; 4]>>,
    taken: Vec<i32>,
    /// The registers in use after each node.
    after: Maxima,
}

impl Lifetimes {
    pub fn of(nodes: &[Node], widths: &[u8], live: &LiveValues, block: usize) -> Self {
        let (mut all, mut current) = (Vec::<Lifetime>::new(), FxHashMap::<Reg, usize>::default());
        let (mut read, mut taken) = (vec![SmallVec::new(); nodes.len()], vec![0; nodes.len()]);
        let begin = |all: &mut Vec<Lifetime>, reg: Reg, start| {
            all.push(Lifetime { width: widths[reg.index()].into(), start, users: Vec::new(), leaves: false });
            all.len() - 1
        };
        let counts = |reg: &Reg| widths[reg.index()] > 0;
        for (index, node) in nodes.iter().enumerate() {
            for reg in node.reads().chain(node.writes().filter(|_| node.is_partial())).filter(counts) {
                let lifetime = *current.entry(reg).or_insert_with(|| begin(&mut all, reg, None));
                if all[lifetime].users.last() != Some(&index) {
                    all[lifetime].users.push(index);
                    read[index].push(lifetime);
                }
            }
            for reg in node.writes().filter(|_| !node.is_partial()).filter(counts) {
                current.insert(reg, begin(&mut all, reg, Some(index)));
                taken[index] += i32::from(widths[reg.index()]);
            }
        }
        // The values that only pass through make one lifetime together.
        let mut passing = live.leaving_words[block] as i32;
        for (_, lifetime) in current.into_iter().filter(|(reg, _)| live.sets.live_out[block].contains(*reg)) {
            all[lifetime].leaves = true;
            passing -= all[lifetime].width;
        }
        all.push(Lifetime { width: passing, start: None, users: Vec::new(), leaves: true });
        let mut changes = vec![0; nodes.len() + 2];
        for Lifetime { width, start, users, leaves } in &all {
            let start = start.unwrap_or(0);
            changes[start] += width;
            changes[if *leaves { nodes.len() + 1 } else { users.last().copied().unwrap_or(start + 1) }] -= width;
        }
        let sums = changes[..=nodes.len()].iter().scan(0, |sum, change| Some((*sum += change, *sum).1));
        Self { all, read, taken, after: Maxima::new(sums.collect()) }
    }

    pub fn peak(&self) -> u32 {
        self.after.max(0..self.taken.len() + 1) as u32
    }

    pub fn after(&self, node: usize) -> u32 {
        self.after.max(node..node + 1) as u32
    }

    /// Whether `node` can go before `front` and all between them, and leave room for those.
    pub fn can_move(&self, node: usize, front: usize, budget: u32) -> bool {
        let ended =
            self.read[node].iter().map(|lifetime| &self.all[*lifetime]).filter(|it| !it.leaves && it.users.len() == 1);
        let growth = self.taken[node] - ended.map(|lifetime| lifetime.width).sum::<i32>();
        growth <= 0 || node == front || self.after.max(front..node) + growth <= budget as i32
    }

    pub fn move_to(&mut self, node: usize, front: usize) {
        self.after.add(front..node, self.taken[node]);
        for &lifetime in &self.read[node] {
            let Lifetime { width, users, leaves, .. } = &mut self.all[lifetime];
            users.binary_search(&node).into_iter().for_each(|at| _ = users.remove(at));
            if !*leaves {
                self.after.add(users.last().copied().unwrap_or(front)..node, -*width);
            }
        }
    }
}

/// A segment tree, in which a vertex holds the maximum below it, and what has been added to all of that.
struct Maxima {
    leaves: usize,
    vertices: Vec<(i32, i32)>,
}

impl Maxima {
    fn new(values: Vec<i32>) -> Self {
        let leaves = values.len().next_power_of_two();
        let mut vertices = vec![(0, 0); 2 * leaves];
        vertices[leaves..].iter_mut().zip(values).for_each(|(vertex, value)| vertex.0 = value);
        (1..leaves).rev().for_each(|at| vertices[at].0 = vertices[2 * at].0.max(vertices[2 * at + 1].0));
        Self { leaves, vertices }
    }

    fn max(&self, range: Range<usize>) -> i32 {
        self.max_under(1, 0..self.leaves, &range)
    }

    fn max_under(&self, at: usize, span: Range<usize>, range: &Range<usize>) -> i32 {
        let ((max, added), middle) = (self.vertices[at], span.start.midpoint(span.end));
        match () {
            _ if span.end <= range.start || range.end <= span.start => i32::MIN / 2,
            _ if range.start <= span.start && span.end <= range.end => max,
            _ => {
                added
                    + self.max_under(2 * at, span.start..middle, range).max(self.max_under(
                        2 * at + 1,
                        middle..span.end,
                        range,
                    ))
            }
        }
    }

    fn add(&mut self, range: Range<usize>, amount: i32) {
        if amount != 0 && !range.is_empty() {
            self.add_under(1, 0..self.leaves, &range, amount);
        }
    }

    fn add_under(&mut self, at: usize, span: Range<usize>, range: &Range<usize>, amount: i32) {
        if range.start <= span.start && span.end <= range.end {
            self.vertices[at] = (self.vertices[at].0 + amount, self.vertices[at].1 + amount);
        } else if range.start < span.end && span.start < range.end {
            let middle = span.start.midpoint(span.end);
            self.add_under(2 * at, span.start..middle, range, amount);
            self.add_under(2 * at + 1, middle..span.end, range, amount);
            self.vertices[at].0 = self.vertices[at].1 + self.vertices[2 * at].0.max(self.vertices[2 * at + 1].0);
        }
    }
}
