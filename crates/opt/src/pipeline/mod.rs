//! The passes that each use of a kernel runs, in order, and its policies for unrolling and hoisting.

pub mod interpreter;
pub mod ptxas;
pub mod shader;

use softwarp_ir::scalar::DefaultFloats;
use softwarp_ir::{Function, Kernel, debug_verify};

use crate::passes;

/// One of a kernel's functions, on its way through the passes.
pub struct Pipeline<'a> {
    kernel: &'a Kernel,
    function: Function,
}

impl<'a> Pipeline<'a> {
    pub fn new(kernel: &'a Kernel, function: &Function) -> Self {
        debug_verify(kernel, function, "the front end");
        Self { kernel, function: function.clone() }
    }

    /// Every pass runs through this. With debug assertions it panics, naming the pass, if that leaves invalid IR.
    pub fn run<T>(&mut self, name: &str, pass: impl FnOnce(&mut Function) -> T) -> T {
        // Passes fold constants, on a thread whose rounding mode the program may have changed.
        let _floats = DefaultFloats::enter();
        let result = pass(&mut self.function);
        debug_verify(self.kernel, &self.function, name);
        result
    }

    pub fn function(&self) -> &Function {
        &self.function
    }

    pub fn finish(self) -> Function {
        self.function
    }

    fn simplify(&mut self) {
        let kernel = self.kernel;
        self.run("simplify", |function| passes::simplify(kernel, function, None));
    }

    /// Simplifies, and removes what that leaves unused.
    fn clean_up(&mut self) {
        self.simplify();
        self.run("remove_dead_code", |function| passes::remove_dead_code(function, &mut Vec::new()));
        self.run("coalesce_copies", passes::coalesce_copies);
    }
}
