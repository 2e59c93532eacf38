//! What a launch has executed of the features that its GPU lacks.

use rustc_hash::FxHashSet;
use softwarp_arch::{Feature, Gpu};
use softwarp_ir::{Op, WarpOp};
use softwarp_machine::Class;
use softwarp_report::{Action, Line, Space};

use crate::launch::TimedLaunch;
use crate::tally::Tally;

pub fn features(gpu: &Gpu, launch: &TimedLaunch, tally: &Tally, lines: &[Line]) -> Vec<Feature> {
    let issued = || launch.kernel.ops.iter().zip(&tally.ops).filter(|(_, counted)| counted.counts.instructions > 0);
    let issues = |wanted: fn(Class) -> bool| issued().any(|(op, _)| op.class.is_some_and(wanted));
    let accesses = || lines.iter().flat_map(|line| &line.accesses);
    let is_used = |feature: &Feature| match feature {
        Feature::Atomics => accesses().any(|accesses| accesses.action == Action::Atomic),
        Feature::SharedMemory => accesses().any(|accesses| accesses.space == Space::Shared),
        Feature::Fp16 => issues(|class| class == Class::Fp16),
        Feature::Fp64 => issues(|class| matches!(class, Class::Fp64 | Class::Fp64Conversion)),
        Feature::TensorCores => issues(|class| matches!(class, Class::Tensor(_) | Class::Warpgroup { .. })),
        // By the program's own instructions, since the machine form has shuffles of its own around atomics.
        Feature::Shuffles => {
            let insts = launch.kernel.program.kernel().functions.iter().flat_map(|function| function.insts());
            let crosses = |op: &Op| matches!(op, Op::Warp(op) if *op != WarpOp::Sync && !op.is_on_matrices());
            let origins: FxHashSet<_> = insts.filter(|inst| crosses(&inst.op)).map(|inst| inst.origin).collect();
            issued().any(|(op, _)| origins.contains(&op.origin))
        }
    };
    gpu.design().emulated.iter().copied().filter(is_used).collect()
}
