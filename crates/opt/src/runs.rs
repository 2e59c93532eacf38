//! Splits blocks into runs: instructions that lanes go through together, without waiting.

use softwarp_ir::{Block, BlockId, End, Function, Op};

/// Whether an instruction may make lanes wait, or take them elsewhere.
pub fn ends_run(op: &Op) -> bool {
    matches!(op, Op::Warp(_) | Op::Barrier(_) | Op::Call(_) | Op::CallIndirect | Op::Sleep)
}

/// Afterwards such an instruction is unguarded and last in its block, which jumps to the next.
pub fn split(function: &mut Function) {
    let (mut runs, mut starts, mut original_ends) = (Vec::<Block>::new(), Vec::new(), Vec::new());
    for Block { insts, end, mut written } in std::mem::take(&mut function.blocks) {
        starts.push(BlockId(runs.len() as u32));
        let mut run = Vec::new();
        for mut inst in insts {
            if !ends_run(&inst.op) {
                run.push(inst);
                continue;
            }
            let mut passed = written.start..(inst.origin.0 + 1).clamp(written.start, written.end);
            written.start = passed.end;
            let ahead = |runs: &[Block], count| BlockId(runs.len() as u32 + count);
            if let Some(condition) = inst.guard.take() {
                let end = End::Branch { condition, taken: ahead(&runs, 1), otherwise: ahead(&runs, 2) };
                runs.push(Block { insts: std::mem::take(&mut run), end, written: std::mem::take(&mut passed) });
            }
            run.push(inst);
            runs.push(Block { insts: std::mem::take(&mut run), end: End::Jump(ahead(&runs, 1)), written: passed });
        }
        original_ends.push(runs.len());
        runs.push(Block { insts: run, end, written });
    }
    for index in original_ends {
        runs[index].end.retarget(|target| starts[target.index()]);
    }
    function.blocks = runs;
}
