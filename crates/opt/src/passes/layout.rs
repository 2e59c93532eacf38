//! Block layout. It orders blocks so that lanes reconverge when the lowest program counter always runs first.
//!
//! Apart from the back edge to a loop's header, all edges go forward. A loop's blocks are contiguous, so lanes that
//! leave it wait for those that stay. It has one back edge, from its last block, so no lane starts a trip before the
//! others have ended theirs. It is a weak topological order, from which the loop tree is read.

use softwarp_ir::{Block, BlockId, Function, Terminator};

use super::edit::reorder_blocks;
use crate::analysis::Graph;

/// Deeper loops keep their reverse postorder, which bounds the work and only reconverges later.
const MAX_NESTING: usize = 64;

/// Also drops the blocks that nothing reaches.
pub fn lay_out(function: &mut Function) {
    let mut layout = BlockOrder { graph: Graph::of(function), blocks: &mut function.blocks, order: Vec::new() };
    layout.place(&layout.graph.reverse_postorder(), 0);
    let order = layout.order;
    reorder_blocks(function, &order);
}

struct BlockOrder<'a> {
    blocks: &'a mut Vec<Block>,
    graph: Graph,
    order: Vec<usize>,
}

impl BlockOrder<'_> {
    /// Says whether the last block placed is outside every loop among `nodes`.
    fn place(&mut self, nodes: &[usize], depth: usize) -> bool {
        let mut ends_outside_loops = true;
        for component in self.graph.components(nodes) {
            let header = component[0];
            ends_outside_loops = component.len() == 1 && !self.graph.predecessors(header).contains(&header);
            if ends_outside_loops || depth == MAX_NESTING {
                self.order.extend(component);
                continue;
            }
            self.order.push(header);
            let last_is_plain = self.place(&component[1..], depth + 1);
            let header = BlockId(header as u32);
            let jumps_back = |node: &usize| self.blocks[*node].end.successors().any(|target| target == header);
            let sources: Vec<usize> = component.into_iter().filter(jumps_back).collect();
            if !(last_is_plain && sources.iter().all(|source| Some(source) == self.order.last())) {
                let latch = BlockId(self.blocks.len() as u32);
                for source in sources {
                    self.blocks[source].end.retarget(|target| if target == header { latch } else { target });
                }
                self.blocks.push(Block { insts: Vec::new(), end: Terminator::Jump(header), written: 0..0 });
                self.order.push(latch.index());
            }
        }
        ends_outside_loops
    }
}
