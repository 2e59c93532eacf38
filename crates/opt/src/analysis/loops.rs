//! The loops of a function that has been [laid out](crate::passes::lay_out), where each is a range of blocks.

use super::Graph;

/// The blocks from `header` to `latch`, which jumps back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loop {
    pub header: usize,
    pub latch: usize,
}

pub struct LoopTree {
    /// For each block, an index into `loops`.
    innermost: Vec<Option<usize>>,
    /// Each with the index of its parent.
    loops: Vec<(Loop, Option<usize>)>,
}

impl LoopTree {
    pub fn of(graph: &Graph) -> Self {
        let (mut tree, mut open) = (Self { innermost: Vec::new(), loops: Vec::new() }, None::<usize>);
        for block in graph.nodes() {
            while let Some((_, parent)) = open.map(|index| tree.loops[index]).filter(|(it, _)| it.latch < block) {
                open = parent;
            }
            if let Some(&latch) = graph.predecessors(block).last().filter(|latch| **latch >= block) {
                let parent = open.replace(tree.loops.len());
                tree.loops.push((Loop { header: block, latch }, parent));
            }
            tree.innermost.push(open);
        }
        tree
    }

    /// The loops that hold a block, from the inside out.
    pub fn around(&self, block: usize) -> impl Iterator<Item = Loop> {
        std::iter::successors(self.innermost[block], |index| self.loops[*index].1).map(|index| self.loops[index].0)
    }

    pub fn innermost(&self, block: usize) -> Option<Loop> {
        self.around(block).next()
    }

    pub fn is_header(&self, block: usize) -> bool {
        self.innermost(block).is_some_and(|it| it.header == block)
    }
}
