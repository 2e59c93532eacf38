//! What selection and scheduling need to know of the GPU.

use softwarp_arch::{Design, Gpu};
use softwarp_ir::{Kernel, LaunchBounds};
use softwarp_opt::pipeline::ptxas::Features;

use crate::{Class, bundle};

/// The stack pointer, and two more that `ptxas` counts and never gives out.
pub const RESERVED_REGISTERS: u32 = 3;

#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub gpu: &'a Gpu,
    pub design: &'a Design<'a>,
    pub kernel: &'a Kernel,
}

impl Target<'_> {
    fn since(&self, major: u32, minor: u32) -> bool {
        self.design.ptx_capability >= (major, minor)
    }

    pub fn has_uniform_registers(&self) -> bool {
        self.since(7, 5)
    }

    /// Whether arithmetic takes operands straight from the constant cache.
    pub fn has_constant_operands(&self) -> bool {
        !self.since(9, 0)
    }

    /// Whether a shared address can be a register times 4, 8 or 16.
    pub fn scales_shared_addresses(&self) -> bool {
        self.since(7, 5) && !self.since(9, 0)
    }

    /// Whether a shared address includes the block's place in its cluster.
    pub fn has_clusters(&self) -> bool {
        self.since(9, 0)
    }

    /// Whether a global access needs a descriptor in a uniform register.
    pub fn has_descriptors(&self) -> bool {
        self.since(8, 0)
    }

    pub fn features(&self) -> Features {
        Features { unrolls_inner_loops: !self.since(9, 0), reduces_across_lanes: self.since(8, 0) }
    }

    /// Whether each BSSY comes with a BMOV, and each BAR with a NOP.
    pub fn pads_convergence(&self) -> bool {
        self.design.has_independent_threads && !self.since(8, 0)
    }

    /// Whether division and square root call a subroutine for unusual operands.
    pub fn has_slow_paths(&self) -> bool {
        self.design.has_independent_threads
    }

    /// VIADDMNMX.
    pub fn fuses_add_with_min_max(&self) -> bool {
        self.since(9, 0)
    }

    /// F2FP, which rounds to half precision outside the special-function unit.
    pub fn packs_halves(&self) -> bool {
        self.since(8, 0)
    }

    /// I2FP, likewise for integers.
    pub fn converts_integers_quickly(&self) -> bool {
        self.since(8, 6)
    }

    /// The HMMA instructions in a 16x8x16 product.
    pub fn tensor_steps(&self) -> u32 {
        match () {
            _ if self.since(8, 0) => 1,
            _ if self.since(7, 5) => 2,
            _ => 8,
        }
    }

    /// The most registers that each thread can have with this many warps on an SM.
    fn registers_for_warps(&self, warps: u32) -> u32 {
        let sm = &self.gpu.sm;
        let granules = sm.registers / sm.sub_cores / warps.div_ceil(sm.sub_cores).max(1) / sm.register_granule;
        (granules * sm.register_granule / sm.warp_size).min(self.gpu.block.max_registers_per_thread)
    }

    /// The most that any warp has.
    pub fn register_limit(&self) -> u32 {
        self.kernel.bounds.raised_registers.unwrap_or_else(|| self.launch_register_limit())
    }

    /// The most that the kernel's launch bounds allow.
    pub fn launch_register_limit(&self) -> u32 {
        let LaunchBounds { max_threads, required_block, min_blocks_per_sm, max_registers, .. } = self.kernel.bounds;
        let threads = required_block.map(|block| block.into_iter().fold(1, u32::saturating_mul)).or(max_threads);
        let warps = threads.map_or(1, |threads| {
            threads.div_ceil(self.gpu.sm.warp_size).saturating_mul(min_blocks_per_sm.unwrap_or(1))
        });
        self.registers_for_warps(warps.min(self.gpu.sm.max_warps)).min(max_registers.unwrap_or(u32::MAX))
    }

    /// The most registers that cost no more occupancy than `needed` do.
    pub fn free_registers(&self, needed: u32) -> u32 {
        let mut steps = (1..=self.gpu.sm.max_warps).rev().map(|warps| self.registers_for_warps(warps));
        steps.find(|registers| *registers >= needed).unwrap_or(needed).min(self.register_limit())
    }

    /// The cycles for which an instruction holds its pipe, and until its result is ready.
    pub fn cycles(&self, class: Class) -> (u32, u32) {
        let Gpu { pipes, sm, .. } = self.gpu;
        if let Some((slots, last)) = self.design.vliw_slots.zip(bundle::needs_last_slot(class)) {
            // Time counts in slots here, so that a bundle's worth of other work comes between dependent operations.
            return (if last { slots } else { 1 }, slots);
        }
        let (pipe, work) = match class {
            Class::Fp32 => (&pipes.fp32, sm.warp_size),
            Class::Fp16 => (&pipes.fp16, sm.warp_size),
            Class::Integer => (&pipes.integer, sm.warp_size),
            Class::IntegerMultiply => (&pipes.integer_multiply, sm.warp_size),
            Class::WideMultiply => (&pipes.integer_multiply, 2 * sm.warp_size),
            Class::Fp64 => (&pipes.fp64, sm.warp_size),
            Class::Fp64Conversion => (&pipes.fp64, 2 * sm.warp_size),
            Class::Special => (&pipes.special, sm.warp_size),
            Class::Tensor(products) => (&pipes.tensor, products),
            Class::Access | Class::Transfer(_) | Class::Shuffle => (&pipes.load_store, sm.warp_size),
            Class::SpecialRegister => return (1, self.gpu.control.special_register_cycles),
            Class::ConstantLoad => return (1, self.gpu.constant_cache.latency_cycles),
            Class::Uniform => return (1, pipes.integer.latency_cycles),
            _ => return (1, 1),
        };
        ((work * sm.sub_cores).div_ceil(pipe.lanes), pipe.latency_cycles)
    }
}
