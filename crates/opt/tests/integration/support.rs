//! Lowers a few lines of PTX, and prints what passes make of them.

use softwarp_ir::{Function, Kernel};
use softwarp_opt::passes;
use softwarp_opt::pipeline::Pipeline;
use softwarp_ptx::{Module, Placement};

/// Tests load from shared memory to get a value that nothing is known of, and store there to keep one alive.
pub fn kernel(body: &str) -> Kernel {
    let ptx = format!(
        ".version 8.0 .target sm_80 .address_size 64
        .entry k(.param .u32 n) {{ .reg .pred %p<9>; .reg .b32 %r<99>; .reg .b64 %l<9>; {body} ret; }}"
    );
    let placement = Placement { addresses: Vec::new(), constant_bank: 0..0, code_base: 0 };
    Module::parse(&ptx).and_then(|module| module.lower("k", &placement)).unwrap_or_else(|error| panic!("{error}"))
}

/// The entry, laid out and rid of the front end's temporaries.
pub fn prepared(kernel: &Kernel) -> Function {
    let mut function = kernel.functions[0].clone();
    passes::lay_out(&mut function);
    passes::simplify(kernel, &mut function, None);
    passes::remove_dead_code(&mut function, &mut Vec::new());
    function
}

/// Verifies and prints what a pass makes of a function.
pub fn run<T>(kernel: &Kernel, function: &Function, pass: impl FnOnce(&mut Function) -> T) -> String {
    let mut pipeline = Pipeline::new(kernel, function);
    pipeline.run("the pass under test", pass);
    pipeline.finish().to_string()
}

/// For a pass that takes the front end's output.
pub fn lowered_then<T>(body: &str, pass: impl FnOnce(&Kernel, &mut Function) -> T) -> String {
    let kernel = kernel(body);
    run(&kernel, &kernel.functions[0], |function| pass(&kernel, function))
}

/// For a pass that takes a [`prepared`] function.
pub fn prepared_then<T>(body: &str, pass: impl FnOnce(&Kernel, &mut Function) -> T) -> String {
    let kernel = kernel(body);
    run(&kernel, &prepared(&kernel), |function| pass(&kernel, function))
}
