//! IR-to-IR passes that make a function cheaper to interpret. None changes a result or a count.

mod address;
mod cleanup;
mod division;
mod facts;
pub mod graph;
mod layout;
mod runs;
mod simplify;
mod unguard;
mod unroll;
pub mod webs;

use softwarp_ir::{Divergence, Function, Inst, Kernel};

pub use facts::{Facts, Varies};
pub use layout::arrange;
pub use runs::{ends_run, split};

/// At most this many rows of a kernel hold values that are computed once for each thread number.
const MAX_HOISTED_ROWS: usize = 192;

/// A function whose blocks are in the order of reconvergence, and end at each instruction that may
/// make lanes wait.
pub struct Optimized {
    pub function: Function,
    /// Instructions taken out of the function, in order, whose results vary in at most one way.
    pub hoisted: Vec<(Inst, Varies)>,
}

pub fn optimize(kernel: &Kernel) -> Vec<Optimized> {
    let mut spare_rows = MAX_HOISTED_ROWS;
    let optimize = |function: &Function| {
        let mut function = function.clone();
        unroll::unroll_shuffles(&mut function);
        let mut function = arranged(kernel, function);
        if kernel.divergence == Divergence::Explicit {
            cleanup::free_low_words(&mut function);
        }
        let mut hoisted = simplify::simplify(kernel, &mut function, Some(&mut spare_rows));
        cleanup::remove_dead_code(&mut function, &mut hoisted);
        cleanup::coalesce_copies(&mut function);
        runs::split(&mut function);
        Optimized { function, hoisted }
    };
    kernel.functions.iter().map(optimize).collect()
}

/// Propagates copies and constants in an arranged function, and leaves every instruction in its block.
pub fn simplify_in_place(kernel: &Kernel, function: &mut Function) {
    let _floats = softwarp_ir::scalar::DefaultFloats::enter();
    simplify::simplify(kernel, function, None);
}

/// Removes dead code and needless copies.
pub fn clean_up(function: &mut Function) {
    cleanup::remove_dead_code(function, &mut Vec::new());
    cleanup::coalesce_copies(function);
}

/// The functions of a kernel in machine code, for stepping. Every access stays, and instructions
/// keep the order of their origins.
pub fn for_stepping(kernel: &Kernel) -> Vec<Function> {
    let prepare = |function: &Function| {
        let mut function = arranged(kernel, function.clone());
        simplify_in_place(kernel, &mut function);
        clean_up(&mut function);
        runs::split(&mut function);
        function
    };
    kernel.functions.iter().map(prepare).collect()
}

/// Machine code guards everything and reuses its registers, which would hide every value from the other passes.
fn arranged(kernel: &Kernel, mut function: Function) -> Function {
    layout::arrange(&mut function);
    if kernel.divergence == Divergence::Explicit {
        unguard::unguard(&mut function);
        webs::separate(&mut function);
    }
    function
}
