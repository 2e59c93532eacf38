//! Starts loads from global memory before a branch, when they come after the point where its arms join.
//!
//! The same lanes execute both blocks, so no load becomes speculative.

use rustc_hash::FxHashSet;
use softwarp_ir::*;

use crate::analysis::Cfg;

/// The most blocks that a load passes at once, and the most instructions in each of them.
const MAX_BLOCKS: usize = 8;
const MAX_INSTRUCTIONS: usize = 256;
/// The most words that are loaded across one branch.
const MAX_WORDS: usize = 8;

/// The registers that some instructions read and write.
#[derive(Default)]
struct RegisterUses {
    read: FxHashSet<Reg>,
    written: FxHashSet<Reg>,
}

impl RegisterUses {
    fn add(&mut self, inst: &Inst) {
        self.read.extend(inst.reads());
        self.written.extend(inst.writes());
    }

    /// Whether their order with `inst` matters.
    fn conflicts_with(&self, inst: &Inst) -> bool {
        inst.reads().chain(inst.writes()).any(|reg| self.written.contains(&reg))
            || inst.writes().any(|reg| self.read.contains(&reg))
    }
}

fn is_global_load(inst: &Inst) -> bool {
    matches!(
        inst.op,
        Op::Load { access: Access { space: Space::Global, order: Order::Weak, role: Role::Plain, .. }, .. }
    )
}

fn can_be_passed(inst: &Inst) -> bool {
    match inst.op {
        Op::Load { access, .. } => access.order == Order::Weak,
        Op::CheckAlignment(_, action) => action == Action::Read,
        Op::Store(access) => access.order == Order::Weak && matches!(access.space, Space::Shared | Space::Local),
        // These become calls.
        Op::Alu(Alu::Float(FloatOp::Div | FloatOp::Sqrt, ..)) => false,
        _ => inst.op.is_movable() || inst.op.effects().is_bookkeeping,
    }
}

/// It goes backwards, so that a load can pass one branch after another.
pub fn advance_loads(kernel: &Kernel, function: &mut Function) {
    let cfg = Cfg::of(function);
    for join in (1..function.blocks.len()).rev() {
        let (fork, blocks) = (cfg.dominators.immediate(join), &mut function.blocks);
        let stays = |index: usize| {
            let mut targets = blocks[index].end.successors().peekable();
            targets.peek().is_some() && targets.all(|next| (index + 1..=join).contains(&next.index()))
        };
        let entered_inside =
            |index: usize| cfg.graph.predecessors(index).iter().all(|before| (fork..index).contains(before));
        let passable = |block: &Block| block.insts.len() <= MAX_INSTRUCTIONS && block.insts.iter().all(can_be_passed);
        if join - fork > MAX_BLOCKS
            || !(fork..join).all(|index| stays(index) && entered_inside(index + 1))
            || !blocks[fork + 1..join].iter().all(passable)
        {
            continue;
        }
        let mut passed = RegisterUses::default();
        blocks[fork + 1..join].iter().flat_map(|block| &block.insts).for_each(|inst| passed.add(inst));
        passed.read.extend(blocks[fork..join].iter().filter_map(|block| block.end.read()));
        let mut moves = choose(kernel, &blocks[join].insts, passed).into_iter();
        let moved: Vec<Inst> = blocks[join].insts.extract_if(.., |_| moves.next() == Some(true)).collect();
        blocks[fork].insts.extend(moved);
    }
}

/// For a block's leading instructions, whether each is a load that can move, or is needed by one.
fn choose(kernel: &Kernel, insts: &[Inst], mut passed: RegisterUses) -> Vec<bool> {
    let (mut free, mut words) = (Vec::new(), 0);
    for inst in insts.iter().take(MAX_INSTRUCTIONS).take_while(|inst| can_be_passed(inst)) {
        let loads = is_global_load(inst) && words < MAX_WORDS;
        let helps =
            inst.op.is_movable() || inst.op == Op::Pseudo(Pseudo::Undefined) || kernel.fixed_offset(inst).is_some();
        let goes = (loads || helps) && !passed.conflicts_with(inst);
        match goes {
            true if loads => words += inst.dests.len(),
            true => {}
            false => passed.add(inst),
        }
        free.push(goes);
    }
    let mut going = RegisterUses::default();
    for (inst, goes) in insts.iter().zip(&mut free).rev() {
        *goes &= is_global_load(inst) || going.conflicts_with(inst);
        if *goes {
            going.add(inst);
        }
    }
    free
}
