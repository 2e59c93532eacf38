//! The dominator tree of a function that has been [laid out](crate::passes::lay_out).

use super::Graph;

/// A block that no earlier one leads to hangs from the entry.
pub struct Dominators {
    immediate: Vec<usize>,
    /// Each block's number in a preorder walk of the tree, and the size of its subtree.
    subtree: Vec<(usize, usize)>,
}

impl Dominators {
    pub fn of(graph: &Graph) -> Self {
        let (immediate, count) = (immediate_dominators(graph), graph.nodes().len());
        let mut subtree = vec![(0, 1); count];
        (1..count).rev().for_each(|block| subtree[immediate[block]].1 += subtree[block].1);
        let mut next = vec![1; count];
        for block in 1..count {
            subtree[block].0 = next[immediate[block]];
            next[block] = subtree[block].0 + 1;
            next[immediate[block]] += subtree[block].1;
        }
        Self { immediate, subtree }
    }

    /// The last block that every path to this one passes. The entry's is the entry.
    pub fn immediate(&self, block: usize) -> usize {
        self.immediate[block]
    }

    /// Every block dominates itself.
    pub fn dominates(&self, above: usize, below: usize) -> bool {
        let (first, count) = self.subtree[above];
        (first..first + count).contains(&self.subtree[below].0)
    }
}

/// By the algorithm of Cooper, Harvey and Kennedy. The first round ignores back edges.
fn immediate_dominators(graph: &Graph) -> Vec<usize> {
    let mut immediate = vec![0; graph.nodes().len()];
    for round in 0.. {
        let mut changed = round == 0;
        for block in graph.nodes().skip(1) {
            let common = |mut a: usize, mut b: usize| {
                while a != b {
                    (a, b) = (a.min(b), immediate[a.max(b)]);
                }
                a
            };
            let known = graph.predecessors(block).iter().rev().copied().filter(|before| round > 0 || *before < block);
            let new = known.reduce(common).filter(|new| *new < block).unwrap_or(0);
            changed |= std::mem::replace(&mut immediate[block], new) != new;
        }
        if !changed {
            break;
        }
    }
    immediate
}
