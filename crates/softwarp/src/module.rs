//! Modules and their kernels.

use softwarp_runtime::device as runtime;

use crate::{Allocation, KernelAttributes, Result};

/// Loaded code. Its variables last until it, its kernels and their launches are all gone.
#[derive(Clone)]
pub struct Module(pub(crate) runtime::Module);

impl Module {
    /// Finds a kernel by its name in the code. An unsupported instruction is an error here, for the
    /// kernels that can reach it.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        self.0.kernel(name).map(Kernel)
    }

    /// Finds a global or constant variable by its name in the code.
    pub fn variable(&self, name: &str) -> Option<Allocation> {
        self.0.variable(name).map(Allocation::of)
    }
}

/// A kernel that is ready for [`Stream::launch`](crate::Stream::launch).
#[derive(Clone)]
pub struct Kernel(pub(crate) runtime::Kernel);

impl Kernel {
    /// The bytes of each parameter, in order.
    pub fn parameter_sizes(&self) -> Vec<usize> {
        self.0.parameter_sizes()
    }

    /// The resources that it uses, and its limits.
    pub fn attributes(&self) -> KernelAttributes {
        self.0.attributes()
    }

    /// Opts in to more dynamic shared memory than a block gets by default.
    pub fn set_max_dynamic_shared_bytes(&self, bytes: u32) -> Result<()> {
        self.0.set_max_dynamic_shared_bytes(bytes)
    }
}
