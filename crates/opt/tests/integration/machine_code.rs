//! The passes for AMD's machine code. Guarded PTX stands in for it.

use expect_test::expect;
use softwarp_ir::{Alu, FloatMode, FloatType, IntOp, MathStep, Op};
use softwarp_opt::passes::*;

use crate::support::{lowered_then, prepared_then};

const MASK: &str = "ld.shared.b32 %r0, [0]; setp.eq.u32 %p0, %r0, 0;";

#[test]
fn a_guard_stays_only_where_other_lanes_need_the_old_value() {
    let body = format!(
        "{MASK} @%p0 not.b32 %r1, %r0; @%p0 neg.s32 %r0, %r1; @%p0 abs.s32 %r2, %r0;
        LOOP: @%p0 st.shared.b32 [0], %r1; st.shared.b32 [0], %r0; @%p0 bra LOOP;"
    );
    expect![[r#"
        function k()
        b0:
            v2 = load.shared.b32 [0]
            m3 = compare.eq.u32 v2, 0
            m4 = copy m3
            v5 = not.u32 v2
            @m4 v2 = neg.s32 v5
            jump b1
        b1:
            @m4 store.shared.b32.spoils [0], v5
            store.shared.b32 [0], v2
            branch m4, b1, b2
        b2:
            exit
    "#]]
    .assert_eq(&lowered_then(&body, |_, function| unguard(function)));
}

#[test]
fn a_guarded_copy_gives_its_guard_to_the_instruction_before() {
    let body = format!("{MASK} not.b32 %r1, %r0; @%p0 mov.b32 %r0, %r1; st.shared.b32 [0], %r0;");
    expect![[r#"
        function k()
        b0:
            v0 = copy 0
            v1 = copy 0
            v2 = load.shared.b32 [0]
            m3 = compare.eq.u32 v2, 0
            m4 = copy m3
            @m4 v2 = not.u32 v2
            store.shared.b32 [0], v2
            exit
    "#]]
    .assert_eq(&lowered_then(&body, |_, function| coalesce_guarded_copies(function)));
}

#[test]
fn the_steps_of_a_division_fuse_into_one() {
    let body = "ld.shared.b32 %r0, [0]; ld.shared.b32 %r1, [4];
        lop3.b32 %r2, %r1, %r1, %r0, 0; lop3.b32 %r3, %r0, %r1, %r0, 0; xor.b32 %r4, %r2, 0x80000000;
        rcp.approx.ftz.f32 %r5, %r2; fma.rn.f32 %r6, %r4, %r5, 1.0; fma.rn.f32 %r7, %r6, %r5, %r5;
        mul.rn.f32 %r8, %r3, %r7; fma.rn.f32 %r9, %r4, %r8, %r3; fma.rn.f32 %r10, %r9, %r7, %r8;
        fma.rn.f32 %r11, %r4, %r10, %r3; min.u32 %r12, %r1, %r0; setp.ne.u32 %p0, %r12, 0; selp.b32 %r13, 1, 0, %p0;
        bfi.b32 %r14, %r11, %r7, %r10, %r13; lop3.b32 %r15, %r14, %r1, %r0, 1; st.shared.b32 [0], %r15;";
    expect![[r#"
        function k()
        b0:
            v2 = load.shared.b32 [0]
            v3 = load.shared.b32 [0 + 4]
            v19 = div.f32 v2, v3
            store.shared.b32 [0], v19
            exit
    "#]]
    .assert_eq(&prepared_then(body, |kernel, function| {
        // PTX has none of these steps, so others with as many operands take their places in the text.
        for inst in &mut function.blocks[0].insts {
            let step = match inst.op {
                Op::Alu(Alu::Int(IntOp::Logic3(0), _)) => MathStep::DivScale,
                Op::Alu(Alu::Int(IntOp::Min, _)) => MathStep::DivRescales,
                Op::Alu(Alu::Int(IntOp::Insert, _)) => MathStep::DivFma,
                Op::Alu(Alu::Int(IntOp::Logic3(1), _)) => MathStep::DivFixup,
                _ => continue,
            };
            inst.op = Op::Alu(Alu::Math(step, FloatType::F32, FloatMode::default()));
        }
        simplify(kernel, function, None);
        remove_dead_code(function, &mut Vec::new());
    }));
}
