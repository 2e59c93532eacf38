//! Which source line an instruction is shown at.

use std::iter::successors;

use crate::{SourceLocation, Written};

/// Among an instruction and the calls that led to it, the innermost line that is the user's own, or else the outermost.
pub fn own_line<'a>(trace: impl Iterator<Item = &'a Written> + Clone) -> Option<&'a SourceLocation> {
    own_lines(trace.clone()).next().or_else(|| lines(trace).last())
}

/// All the user's own lines among them, from the innermost.
pub fn own_lines<'a>(trace: impl Iterator<Item = &'a Written>) -> impl Iterator<Item = &'a SourceLocation> {
    lines(trace).filter(|at| !is_toolkit_header(&at.file))
}

fn lines<'a>(trace: impl Iterator<Item = &'a Written>) -> impl Iterator<Item = &'a SourceLocation> {
    let inlined = |written: &'a Written| successors(written.location.as_deref(), |at| at.inlined_at.as_deref());
    trace.flat_map(inlined).filter(|at| at.line > 0)
}

pub fn user_line(written: &Written) -> Option<&SourceLocation> {
    own_line([written].into_iter())
}

/// By the layouts of NVIDIA's and AMD's installers, conda's packages, the wheels and the system's compilers.
pub fn is_toolkit_header(path: &str) -> bool {
    const ROOTS: [&str; 10] = [
        "/bin/../",
        "/targets/",
        "/nvidia/",
        "/usr/local/cuda",
        "/opt/cuda",
        "/usr/include/",
        "/lib/clang/",
        "/opt/rocm",
        "/include/hip/",
        "/include/rocprim/",
    ];
    const PYTHON: [&str; 4] = ["/triton/language/", "/numba/cuda/", "/numba/cpython/", "/numba/np/"];
    let under = |roots: &[&str]| roots.iter().any(|root| path.contains(root));
    path.contains("/include/") && under(&ROOTS) || path.contains("-packages/") && under(&PYTHON)
}
