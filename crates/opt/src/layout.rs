//! Orders blocks so that lanes reconverge when the lowest program counter always runs first.
//!
//! Apart from the jump back to a loop's head, all edges go forward. A loop's blocks are together,
//! so lanes that leave it wait for those that stay. It has one jump back, in its last block, so no
//! lane starts an iteration before the others have ended theirs.

use softwarp_ir::{Block, BlockId, End, Function};

use crate::graph;

/// Deeper loops keep their reverse postorder, which bounds the work and only reconverges later.
const MAX_NESTING: usize = 64;

/// Also drops the blocks that nothing reaches.
pub fn arrange(function: &mut Function) {
    let successors: Vec<Vec<usize>> =
        function.blocks.iter().map(|block| block.end.successors().map(BlockId::index).collect()).collect();
    let mut layout =
        Layout { blocks: &mut function.blocks, predecessors: graph::predecessors(&successors), order: Vec::new() };
    layout.place(&graph::reverse_postorder(&successors), 0);

    let order = layout.order;
    let mut old: Vec<_> = std::mem::take(&mut function.blocks).into_iter().map(Some).collect();
    let mut new_ids = vec![BlockId(0); old.len()];
    order.iter().zip(0..).for_each(|(old, new)| new_ids[*old] = BlockId(new));
    function.blocks = order.iter().filter_map(|index| old[*index].take()).collect();
    for block in &mut function.blocks {
        block.end.retarget(|target| new_ids[target.index()]);
    }
}

struct Layout<'a> {
    blocks: &'a mut Vec<Block>,
    predecessors: Vec<Vec<usize>>,
    order: Vec<usize>,
}

impl Layout<'_> {
    /// Says whether the last block placed is outside every loop among `nodes`.
    fn place(&mut self, nodes: &[usize], depth: usize) -> bool {
        let mut ends_outside_loops = true;
        for component in graph::components(nodes, &self.predecessors) {
            let head = component[0];
            ends_outside_loops = component.len() == 1 && !self.predecessors[head].contains(&head);
            if ends_outside_loops || depth == MAX_NESTING {
                self.order.extend(component);
                continue;
            }
            self.order.push(head);
            let last_is_plain = self.place(&component[1..], depth + 1);
            let head = BlockId(head as u32);
            let jumps_back = |node: &usize| self.blocks[*node].end.successors().any(|target| target == head);
            let sources: Vec<usize> = component.into_iter().filter(jumps_back).collect();
            if !(last_is_plain && sources.iter().all(|source| Some(source) == self.order.last())) {
                let latch = BlockId(self.blocks.len() as u32);
                for source in sources {
                    self.blocks[source].end.retarget(|target| if target == head { latch } else { target });
                }
                self.blocks.push(Block { insts: Vec::new(), end: End::Jump(head), written: 0..0 });
                self.order.push(latch.index());
            }
        }
        ends_outside_loops
    }
}
