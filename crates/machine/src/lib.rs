//! The machine form of a kernel: IR that is ordered, merged and folded as `ptxas` would leave it,
//! with the machine instructions that it stands for. `opt` changes the IR, and this crate selects and schedules.
//! `docs/timing.md` describes the passes.
//!
//! Internal to softwarp: nothing here is a stable interface.

mod bundle;
mod emit;
mod form;
mod native;
mod schedule;
mod select;
mod selection;
mod target;

use softwarp_arch::Gpu;
use softwarp_ir::{Function, Kernel, RegClass};
use softwarp_opt::analysis::{Cfg, Idioms, Uniformity};
use softwarp_opt::pipeline::{Pipeline, ptxas};

pub use form::*;
pub use select::TILE_PRODUCTS;
use target::Target;

/// `registers` is what `ptxas` or a code object gives a thread, if that is known.
pub fn compile(kernel: &Kernel, gpu: &Gpu, registers: Option<u32>) -> MachineKernel {
    if !kernel.native.is_empty() {
        return MachineKernel { functions: native::functions(kernel), registers: registers.unwrap_or(0) };
    }
    let target = Target { gpu, design: &gpu.design(), kernel };
    let compile = |function| compile_function(target, function, kernel.bounds.raised_registers.or(registers));
    let (functions, used): (Vec<_>, Vec<u32>) = kernel.functions.iter().map(compile).unzip();
    // A caller keeps about half of its values through a call.
    let deepest = used[1..].iter().max().map_or(0, |callee| callee + used[0] / 2);
    MachineKernel {
        functions,
        registers: registers.unwrap_or(used[0].max(deepest).min(target.launch_register_limit())),
    }
}

/// Also gives the registers that it uses.
fn compile_function(target: Target, function: &Function, registers: Option<u32>) -> (MachineFunction, u32) {
    let (idioms, mut pipeline) = (Idioms::of(function), Pipeline::new(target.kernel, function));
    ptxas::optimize(&mut pipeline, &idioms, target.features());
    let slow_lanes = pipeline.run("a mask for slow paths", |function| function.new_reg(RegClass::Mask));
    let cfg = Cfg::of(pipeline.function());
    let uniformity = Uniformity::of(target.kernel, pipeline.function(), &cfg);
    let mut code = select::instructions(target, pipeline.function(), &idioms, &cfg, &uniformity, slow_lanes);
    let used = schedule::blocks(target, &mut code, &cfg, &uniformity, registers);
    let mut issues = pipeline.run("selection and scheduling", |function| emit::function(function, code.blocks));
    if let Some(slots) = target.design.vliw_slots {
        issues.iter_mut().for_each(|issues| bundle::pack(issues, slots));
    }
    (MachineFunction { function: pipeline.finish(), issues }, used)
}
