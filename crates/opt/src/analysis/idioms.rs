//! What `ptxas` sees in an instruction as written, and the IR shows only until it is optimised.

use rustc_hash::FxHashSet;
use softwarp_ir::*;

#[derive(Default)]
pub struct Idioms {
    /// Shuffles, whose arithmetic on lane numbers a card does by itself.
    pub shuffles: FxHashSet<Origin>,
    /// Instructions that make several accesses, such as `wmma.load`. `ptxas` computes their addresses.
    pub fragments: FxHashSet<Origin>,
    /// Tests of an `mbarrier`, for which a card compares the phase by itself.
    pub phase_tests: FxHashSet<Origin>,
    /// Additions of a literal, the only steps with which `ptxas` unrolls a loop.
    pub literal_steps: FxHashSet<Origin>,
}

impl Idioms {
    /// For a function as its front end gave it.
    pub fn of(function: &Function) -> Self {
        let mut idioms = Self::default();
        for parts in function.blocks.iter().flat_map(|block| block.insts.chunk_by(|a, b| a.origin == b.origin)) {
            let origin = parts[0].origin;
            if parts.iter().filter(|inst| inst.op.access().is_some()).count() > 1 {
                idioms.fragments.insert(origin);
            }
            if let [Inst { op: Op::Alu(Alu::Int(IntOp::Add | IntOp::Sub, _)), sources, .. }] = parts
                && sources.iter().any(|source| source.constant().is_some())
            {
                idioms.literal_steps.insert(origin);
            }
            if parts.iter().any(|inst| matches!(inst.op, Op::Load { access, .. } if access.role == Role::Mbarrier)) {
                idioms.phase_tests.insert(origin);
            }
            if parts.iter().any(|inst| inst.op == Op::Warp(WarpOp::Permute)) {
                idioms.shuffles.insert(origin);
            }
        }
        idioms
    }

    pub fn is_lane_arithmetic(&self, inst: &Inst) -> bool {
        inst.op.is_pure() && inst.op != Op::Alu(Alu::Copy) && self.shuffles.contains(&inst.origin)
    }

    /// About how many machine instructions these will become.
    pub fn size(&self, kernel: &Kernel, insts: &[Inst]) -> usize {
        let size = |inst: &Inst| match inst.op {
            _ if inst.op.effects().is_bookkeeping
                || self.is_lane_arithmetic(inst)
                || kernel.fixed_offset(inst).is_some() =>
            {
                0
            }
            Op::Alu(alu) => arithmetic_size(alu, &inst.sources),
            // As a mask, a comparison and an access. The limits on sizes were fitted with it counted so.
            Op::CheckAlignment(..) => 3,
            _ => 1,
        };
        insts.iter().map(size).sum()
    }
}

fn arithmetic_size(alu: Alu, sources: &[Source]) -> usize {
    let ends_with_constant = sources.last().is_some_and(|last| last.constant().is_some());
    match alu {
        Alu::Mask(_) | Alu::Int(IntOp::MulWide, _) | Alu::Float(FloatOp::Neg | FloatOp::Abs, ..) => 0,
        Alu::Int(IntOp::Div | IntOp::Rem, _) | Alu::Float(FloatOp::Div | FloatOp::Sqrt, ..) => 24,
        Alu::Float(FloatOp::Approx(_) | FloatOp::DivApprox, _, mode) if !mode.flush => 4,
        Alu::Int(_, ty) if ty.bits() == 64 && ends_with_constant => 2,
        _ => 1,
    }
}
