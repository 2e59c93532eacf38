//! A directed graph of blocks or of functions, with its orders and cycles. Nothing here recurses.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use softwarp_ir::{BlockId, Function};

type Neighbours = SmallVec<[usize; 2]>;

/// Node 0 is the entry. Each node's neighbours are in ascending order, once for each edge.
pub struct Graph {
    successors: Vec<Neighbours>,
    predecessors: Vec<Neighbours>,
}

impl Graph {
    /// Takes each node's successors.
    pub fn new(successors: impl IntoIterator<Item = impl IntoIterator<Item = usize>>) -> Self {
        let mut successors: Vec<Neighbours> = successors.into_iter().map(Neighbours::from_iter).collect();
        let mut predecessors = vec![Neighbours::new(); successors.len()];
        for (node, next) in successors.iter_mut().enumerate() {
            next.sort_unstable();
            next.iter().for_each(|next| predecessors[*next].push(node));
        }
        Self { successors, predecessors }
    }

    pub fn of(function: &Function) -> Self {
        Self::new(function.blocks.iter().map(|block| block.end.successors().map(BlockId::index)))
    }

    pub fn nodes(&self) -> Range<usize> {
        0..self.successors.len()
    }

    pub fn successors(&self, node: usize) -> &[usize] {
        &self.successors[node]
    }

    pub fn predecessors(&self, node: usize) -> &[usize] {
        &self.predecessors[node]
    }

    /// The nodes that `roots` reach, each after its successors except along a cycle.
    pub fn postorder(&self, roots: Range<usize>) -> Vec<usize> {
        let (mut seen, mut order, mut path) = (vec![false; self.successors.len()], Vec::new(), Vec::new());
        let mut enter = |node: usize| {
            (!std::mem::replace(&mut seen[node], true)).then(|| (node, self.successors[node].iter().rev()))
        };
        for root in roots {
            path.extend(enter(root));
            while let Some((node, pending)) = path.last_mut() {
                match pending.find_map(|next| enter(*next)) {
                    Some(next) => path.push(next),
                    None => {
                        order.push(*node);
                        path.pop();
                    }
                }
            }
        }
        order
    }

    /// The nodes that the entry reaches. Where there is a choice, lower numbers come first.
    pub fn reverse_postorder(&self) -> Vec<usize> {
        let mut order = self.postorder(0..1);
        order.reverse();
        order
    }

    /// The strongly connected components among `nodes`, which are in reverse postorder (Kosaraju's algorithm). Edges go
    /// from earlier components to later ones, and each keeps the order of `nodes`.
    pub fn components(&self, nodes: &[usize]) -> Vec<Vec<usize>> {
        let mut unassigned: FxHashMap<usize, usize> = nodes.iter().copied().zip(0..).collect();
        let mut components = Vec::new();
        for &root in nodes {
            let (mut ranks, mut pending) = (Vec::new(), vec![root]);
            while let Some(node) = pending.pop() {
                if let Some(rank) = unassigned.remove(&node) {
                    ranks.push(rank);
                    pending.extend(self.predecessors(node));
                }
            }
            ranks.sort_unstable();
            components.extend((!ranks.is_empty()).then(|| ranks.into_iter().map(|rank| nodes[rank]).collect()));
        }
        components
    }
}
