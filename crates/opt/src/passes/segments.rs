//! Splits blocks into segments: instructions that lanes go through together, without waiting.

use softwarp_ir::{Block, Function, Terminator};

use super::replace_blocks;

/// Afterwards an instruction that ends a segment is unguarded and last in its block, which jumps to the next.
pub fn split_segments(function: &mut Function) {
    replace_blocks(function, |_, _, Block { insts, end, mut written }, segments| {
        let mut segment = Vec::new();
        for mut inst in insts {
            if !inst.op.ends_segment() {
                segment.push(inst);
                continue;
            }
            let mut passed = written.start..(inst.origin.0 + 1).clamp(written.start, written.end);
            written.start = passed.end;
            if let Some(condition) = inst.guard.take() {
                let end = Terminator::Branch { condition, taken: segments.ahead(1), otherwise: segments.ahead(2) };
                segments.push(Block { insts: std::mem::take(&mut segment), end, written: std::mem::take(&mut passed) });
            }
            segment.push(inst);
            let end = Terminator::Jump(segments.ahead(1));
            segments.push(Block { insts: std::mem::take(&mut segment), end, written: passed });
        }
        segments.push(Block { insts: segment, end, written });
    });
}
