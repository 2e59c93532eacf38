//! The machine forms of real programs, beside what `ptxas` makes of them.

use crate::support::Argument::{Pointer, Word};
use crate::support::sass::{Figures, assemble, nvcc};
use crate::support::{TestLaunch, compile, lower};

const WORKLOADS: [&str; 10] =
    ["bfs", "histogram", "mandelbrot", "nbody", "reduce", "saxpy", "sgemm_tiled", "softmax", "stencil", "wmma_gemm"];

/// Prints each kernel's figures, and checks its hottest loop. Registers follow the default GPU's limits.
fn compare(ptx: &str, sm: u32) {
    let real = assemble(ptx, sm);
    for (name, kernel) in lower(&std::fs::read_to_string(ptx).unwrap()) {
        let (real, estimate) = (&real[&name], compile(&kernel, sm, None).registers);
        let ours = Figures::of(&compile(&kernel, sm, Some(real.registers)));
        let (hottest, real_hottest) = (ours.hottest.instructions, real.hottest.instructions);
        println!(
            "sm_{sm} {name}: hottest loop {hottest} for {real_hottest}, whole {} for {}, registers {estimate} for {}",
            ours.whole.instructions, real.whole.instructions, real.registers
        );
        assert!(10 * hottest.abs_diff(real_hottest) <= real_hottest, "{name}: {hottest} for {real_hottest}");
        assert!(
            sm != 90 || estimate.abs_diff(real.registers) <= 4 + real.registers / 5,
            "{name}: {estimate} registers"
        );
    }
}

#[test]
fn the_hottest_loop_of_each_workload_is_within_a_tenth_of_sass() {
    WORKLOADS.iter().for_each(|name| compare(&nvcc(&format!("tests/programs/workloads/{name}.cu"), &[]), 90));
}

#[test]
fn matrix_products_match_sass_and_keep_their_results() {
    let ptx = nvcc("validation/matrix_products.cuh", &["-x", "cu"]);
    [86, 90].into_iter().for_each(|sm| compare(&ptx, sm));
    for (name, kernel) in lower(&std::fs::read_to_string(ptx).unwrap()) {
        let [alpha, beta] = [0.5f32, 3.0].map(|factor| Word(factor.to_bits()));
        let launch = TestLaunch {
            grid: [1; 3],
            block: [kernel.bounds.max_threads.unwrap(), 1, 1],
            arguments: vec![
                Word(100),
                Word(128),
                Word(92),
                alpha,
                Pointer(0),
                Pointer(1 << 14),
                beta,
                Pointer(2 << 14),
            ],
            buffer: (0..3 << 14).map(|index| (index as f32).sin().to_bits()).collect(),
        };
        [86, 90].into_iter().for_each(|sm| launch.assert_same(&kernel, &compile(&kernel, sm, None), &name));
    }
}

/// `compile` checks each form. These programs have every instruction that softwarp runs.
#[test]
fn every_kind_of_instruction_has_a_form() {
    let cases = [("instructions_warp", &["-arch=sm_90"]), ("instructions_calls", &["-G"])];
    let texts = cases.map(|(name, options)| {
        std::fs::read_to_string(nvcc(&format!("tests/programs/cases/{name}.cu"), options)).unwrap()
    });
    let texts = texts.iter().map(String::as_str).chain([include_str!("../../../ptx/tests/every_form.ptx")]);
    for (name, kernel) in texts.flat_map(lower) {
        for sm in [70, 90] {
            let form = compile(&kernel, sm, None);
            assert!(crate::support::issues(&form).count() > 1 && (1..=255).contains(&form.registers), "{name}");
        }
    }
}
