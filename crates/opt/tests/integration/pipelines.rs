//! Whole pipelines, and the verification between their passes.

use expect_test::expect;
use softwarp_opt::analysis::Idioms;
use softwarp_opt::pipeline::{Pipeline, interpreter, ptxas};

use crate::support::kernel;

const INCREMENT: &str = "ld.param.u32 %r0, [n]; mov.u32 %r1, %ctaid.x; mov.u32 %r2, %ntid.x; mov.u32 %r3, %tid.x;
    mul.lo.s32 %r4, %r1, %r2; add.s32 %r5, %r4, %r3; setp.ge.u32 %p0, %r5, %r0; @%p0 bra END;
    cvt.u64.u32 %l0, %r0; mul.wide.u32 %l1, %r5, 4; add.s64 %l2, %l0, %l1;
    ld.global.b32 %r6, [%l2]; add.s32 %r7, %r6, 1; st.global.b32 [%l2], %r7;
    END: bar.sync 0;";

#[test]
fn the_interpreter_gets_a_prologue_and_indexed_accesses() {
    let interpreter::Optimized { function, hoisted } = interpreter::optimize(&kernel(INCREMENT)).remove(0);
    let prologue: String = hoisted.iter().map(|(inst, _)| format!("{}\n", function.show(inst))).collect();
    expect![[r#"
        s21 = load.param.b32 [0]
        s22 = block_id.x
        s23 = block_size.x
        v24 = thread_id.x
        s25 = mul_low.s32 s22, s23
        function k()
        b0:
            v10 = add.s32 s25, v24
            m11 = compare.ge.u32 v10, s21
            branch m11, b2, b1
        b1:
            v19 = load.global.b32 [s21:0 + 4 * v10]
            v20 = add.s32 v19, 1
            store.global.b32 [s21:0 + 4 * v10], v20
            jump b2
        b2:
            barrier.sync 0, 0
            jump b3
        b3:
            exit
    "#]]
    .assert_eq(&format!("{prologue}{function}"));
}

#[test]
fn the_machine_form_gets_one_block_with_guards_and_tallies() {
    let kernel = kernel(INCREMENT);
    let (mut pipeline, idioms) = (Pipeline::new(&kernel, &kernel.functions[0]), Idioms::of(&kernel.functions[0]));
    ptxas::optimize(&mut pipeline, &idioms, ptxas::Features { unrolls_inner_loops: false, reduces_across_lanes: true });
    expect![[r#"
        function k()
        b0:
            tally.start=0.end=8
            v0 = load.param.b32 [0]
            v1 = block_id.x
            v2 = block_size.x
            v3 = thread_id.x
            v4 = mul_low.s32 v1, v2
            v5 = add.s32 v4, v3
            m6 = compare.ge.u32 v5, v0
            @!m6 tally.start=8.end=14
            v7:v8 = mul_wide.u32 v5, 4
            v9:v10 = add.s64 v0:0, v7:v8
            v11 = undefined
            @!m6 v11 = load.global.b32 [v9:v10]
            v12 = add.s32 v11, 1
            @!m6 store.global.b32 [v9:v10], v12
            tally.start=14.end=15
            barrier.sync 0, 0
            tally.start=15.end=16
            exit
    "#]]
    .assert_eq(&pipeline.finish().to_string());
}

#[test]
#[cfg(debug_assertions)]
#[should_panic(expected = "after drop_sources, invalid IR in `k`, b0")]
fn a_pass_that_breaks_the_ir_is_named() {
    let kernel = kernel("st.shared.b32 [0], 1;");
    let mut pipeline = Pipeline::new(&kernel, &kernel.functions[0]);
    pipeline.run("drop_sources", |function| function.blocks[0].insts[0].sources.clear());
}
