//! Parses SPIR-V, and lowers its `main` for each stage, both optimised and for `check`.
#![no_main]

use softwarp_ir::{Shader, Stage};
use softwarp_spirv::{Module, Request};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| read(bytes));

fn read(bytes: &[u8]) {
    let Ok(module) = Module::parse(bytes) else { return };
    for stage in [Stage::Compute, Stage::Vertex, Stage::Fragment] {
        for is_observed in [false, true] {
            let _ = module
                .lower(&Request { is_observed, ..Request::new("main", Shader { stage, is_robust: is_observed }) });
        }
    }
}
