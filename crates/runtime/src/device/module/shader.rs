//! A module of one shader. Its pipeline has lowered it already, since that needs the pipeline's state.

use softwarp_ir::{self as ir, Divergence};

use super::{FrontEnd, Lowered, Module, Variables};
use crate::device::{Device, Kernel, MemoryKind, Result};

struct Shader(ir::Kernel);

impl Device {
    pub fn load_shader(&self, mut code: ir::Kernel) -> Result<Kernel> {
        if !self.description().design().has_independent_threads {
            code.divergence = Divergence::Lockstep;
        }
        let name = code.functions[0].name.clone();
        Module::new(self, Shader(code), Variables::new(self)).kernel(&name)
    }
}

impl FrontEnd for Shader {
    fn kernel(&self, _: &Device, name: &str) -> Option<Result<Lowered>> {
        let lowered = || Lowered { kernel: self.0.clone(), target: 0, registers: None, amd: None, dwarf: Vec::new() };
        self.has_kernel(name).then(|| Ok(lowered()))
    }

    fn kernel_names(&self) -> Vec<String> {
        vec![self.0.functions[0].name.clone()]
    }

    fn has_kernel(&self, name: &str) -> bool {
        self.0.functions[0].name == name
    }

    fn variable(&self, _: &str) -> Option<(u64, u64, MemoryKind)> {
        None
    }
}
