//! Which additions absorb a multiplication. Each expectation is what `ptxas -arch=sm_90` does.

use crate::support::{entry, kernel, lower};
use softwarp_ir::{Alu, FloatOp, Kernel, Op};
use softwarp_ptx::Module;

/// For each addition in turn: `A` or `B` if it absorbs that product, and `-` if not.
fn outcome(kernel: &Kernel) -> String {
    let function = &kernel.functions[0];
    let product_of = |factor: softwarp_ir::Source| {
        let saved = function.insts().find(|inst| inst.dests.first().map(|dest| dest.lo) == factor.lo.reg()).unwrap();
        if kernel.written[saved.origin.0 as usize].text.contains("%r7,") { 'B' } else { 'A' }
    };
    let letter = |inst: &softwarp_ir::Inst| match inst.op {
        Op::Alu(Alu::Float(FloatOp::Add | FloatOp::Sub, ..)) => Some('-'),
        Op::Alu(Alu::Float(FloatOp::Fma, ..)) => Some(product_of(inst.sources[1])),
        _ => None,
    };
    function.insts().filter_map(letter).collect()
}

/// `A;` puts a product in `a`, `B;` another in `b`, and `keep x` uses a value.
fn expand(short: &str) -> String {
    let words = short.replace(';', " ; ").replace(',', " , ");
    let word = |word| match word {
        "A" => "mul.f32 %r5, %r1, %r2",
        "B" => "mul.f32 %r7, %r3, %r4",
        "add" => "add.f32",
        "sub" => "sub.f32",
        "keep" => "st.b32 [%l0],",
        "a" => "%r5",
        "b" => "%r7",
        "c" => "%r8",
        "d" => "%r9",
        "t" => "%r10",
        other => other,
    };
    entry(&words.split_whitespace().map(word).collect::<Vec<_>>().join(" "))
}

fn check(cases: &[(&str, &str)]) {
    assert!(!cases.is_empty());
    for (short, wanted) in cases {
        assert_eq!(outcome(&kernel(&format!(".func f() {{}} {}", expand(short)))), *wanted, "{short}");
    }
}

#[test]
fn modifiers_must_agree() {
    check(&[
        ("A; add d, c, a;", "A"),
        ("A; add.sat.f32 d, a, c;", "A"),
        ("A; add.rn.f32 d, a, c;", "-"),
        ("A; add.ftz.f32 d, a, c;", "-"),
        ("mul.rn.f32 a, c, d; add d, a, c;", "-"),
        ("mul.sat.f32 a, c, d; add d, a, c;", "-"),
        ("mul.ftz.f32 a, c, d; add d, a, c;", "-"),
        ("mul.ftz.f32 a, c, d; neg.ftz.f32 a, a; add.ftz.f32 d, a, c;", "A"),
        ("A; neg.ftz.f32 a, a; add d, a, c;", "-"),
        ("mul.f16x2 a, c, d; add d, a, c;", "-"),
        ("mul.f32 a, 0.1, 3.0; add d, a, c;", "-"),
    ]);
}

#[test]
fn every_use_must_be_able_to_absorb_the_product() {
    check(&[
        ("A; add d, a, c; sub t, c, a;", "AA"),
        ("A; add d, a, c; keep a;", "-"),
        ("A; add d, a, c; add.rn.f32 t, a, c;", "--"),
        ("A; add d, a, a;", "-"),
        ("A; mov.b32 t, a; neg.f32 t, t; sub d, t, c;", "A"),
        ("A; neg.f32 t, a; add d, t, c; keep t;", "-"),
        ("A; abs.f32 t, a; add d, t, c;", "-"),
        ("A; add a, a, c; keep a;", "A"),
        ("mul.f64 %l1, %l2, %l3; mov.b64 { c, d }, %l1; mov.b64 %l4, { c, d }; sub.f64 %l5, %l4, %l2;", "A"),
        ("mul.f64 %l1, %l2, %l3; mov.b64 { c, d }, %l1; mov.b64 %l4, { d, c }; sub.f64 %l5, %l4, %l2;", "-"),
    ]);
}

#[test]
fn of_two_products_the_one_with_fewer_uses_wins_and_then_the_first() {
    check(&[
        ("A; B; add d, a, b;", "A"),
        ("A; B; sub d, b, a;", "B"),
        ("A; B; sub d, a, b; keep a;", "B"),
        ("A; B; add t, a, c; add d, a, b;", "-B"),
        ("A; B; add d, b, a; sub t, a, b;", "BB"),
        ("A; B; add d, a, b; add t, a, c; add t, b, c;", "AA-"),
        ("A; B; add t, b, c; add d, a, b; add t, a, c;", "BAA"),
        ("A; B; add d, a, b; add t, a, c; add t, b, c; add t, a, d;", "B-B-"),
    ]);
}

#[test]
fn nothing_fuses_across_a_block_of_machine_code() {
    check(&[
        ("A; @%p0 add d, a, c;", "A"),
        ("@%p0 A; @%p0 add d, a, c;", "-"),
        ("A; bar.sync 0; unused: add d, a, c;", "A"),
        ("A; bra next; next: add d, a, c;", "A"),
        ("again: A; add c, a, c; @%p0 bra again;", "A"),
        ("A; again: add c, a, c; @%p0 bra again;", "-"),
        ("A; @%p0 ret; add d, a, c;", "-"),
        ("A; add d, a, c; @%p0 bra end; keep a; end:", "-"),
        ("A; call f; add d, a, c;", "-"),
        ("A; membar.cta; add d, a, c;", "-"),
        ("A; div.rn.f32 t, c, d; add d, a, t;", "-"),
        ("A; div.full.f32 t, c, d; add d, a, t;", "A"),
        ("A; div.u64 %l1, %l2, %l3; add d, a, c;", "-"),
        ("A; div.u32 t, c, d; add d, a, c;", "A"),
    ]);
}

#[test]
fn code_built_for_debugging_is_not_fused() {
    let module = Module::parse(&format!(".version 8.0 .target sm_90, debug {}", expand("A; add d, a, c;"))).unwrap();
    assert_eq!(outcome(&lower(&module, "k").unwrap()), "-");
}
