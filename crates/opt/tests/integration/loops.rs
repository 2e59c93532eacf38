//! The hoister and the unroller, under each policy.

use expect_test::expect;
use softwarp_ir::Function;
use softwarp_opt::analysis::Idioms;
use softwarp_opt::passes::hoist::hoist;
use softwarp_opt::passes::unroll::{Policy, SelfLoop, Trips, UnrollPlan, unroll};
use softwarp_opt::passes::{add_tallies, remove_dead_code};
use softwarp_opt::pipeline::interpreter::{PrologueRows, ShuffleLoops};
use softwarp_opt::pipeline::ptxas::{CountedLoops, Features, SpareRegisters};

use crate::support::{kernel, lowered_then, prepared, prepared_then};

const INVARIANTS: &str = "ld.shared.b32 %r0, [0];
    LOOP: mov.u32 %r1, %tid.x; xor.b32 %r2, %r0, %r1; mov.u32 %r3, %clock; setp.eq.u32 %p0, %r2, %r3; @%p0 bra NEXT;
    not.b32 %r4, %r0; st.shared.b32 [0], %r4;
    NEXT: @%p0 bra LOOP;";

const SHUFFLES: &str = "mov.u32 %r1, 2;
    LOOP: shfl.sync.idx.b32 %r0, %r0, 0, 31, -1; shr.u32 %r1, %r1, 1; setp.ne.u32 %p0, %r1, 0; @%p0 bra LOOP;";

fn counted(first: &str, bound: &str, pragma: &str) -> String {
    format!(
        "mov.u32 %r1, {bound}; mov.u32 %r0, {first};
        LOOP: {pragma} st.shared.b32 [0], %r0; add.s32 %r0, %r0, 1; setp.lt.s32 %p0, %r0, %r1; @%p0 bra LOOP;"
    )
}

/// What `ptxas`'s policy makes of a loop, without its tallies and dead tests.
fn unrolled_as_ptxas(body: &str) -> (bool, String) {
    let (features, mut unrolled) = (Features { unrolls_inner_loops: false, reduces_across_lanes: false }, false);
    let text = prepared_then(body, |kernel, function| {
        let idioms = Idioms::of(&kernel.functions[0]);
        add_tallies(function);
        unrolled = unroll(function, &mut CountedLoops::new(kernel, function, &idioms, features));
        remove_dead_code(function, &mut Vec::new());
    });
    (unrolled, text.lines().filter(|line| !line.contains("tally")).flat_map(|line| [line, "\n"]).collect())
}

#[test]
fn ptxas_hoists_what_every_trip_computes() {
    expect![[r#"
        function k()
        b0:
            v2 = load.shared.b32 [0]
            v4 = thread_id.x
            v5 = xor.u32 v2, v4
            jump b1
        b1:
            v7:v8 = clock
            m9 = compare.eq.u32 v5, v7
            branch m9, b3, b2
        b2:
            v11 = not.u32 v2
            store.shared.b32 [0], v11
            jump b3
        b3:
            branch m9, b1, b4
        b4:
            exit
    "#]]
    .assert_eq(&prepared_then(INVARIANTS, |kernel, function| {
        let prologue = hoist(kernel, function, &mut SpareRegisters::new(kernel, function, &Idioms::default()));
        assert!(prologue.is_empty());
    }));
}

#[test]
fn the_interpreter_hoists_only_into_the_prologue() {
    expect![[r#"
        function k()
        b0:
            v2 = load.shared.b32 [0]
            jump b1
        b1:
            v4 = copy v12
            v5 = xor.u32 v2, v4
            v7:v8 = clock
            m9 = compare.eq.u32 v5, v7
            branch m9, b3, b2
        b2:
            v11 = not.u32 v2
            store.shared.b32 [0], v11
            jump b3
        b3:
            branch m9, b1, b4
        b4:
            exit
    "#]]
    .assert_eq(&prepared_then(INVARIANTS, |kernel, function| {
        let prologue = hoist(kernel, function, &mut PrologueRows::default());
        let [(inst, varies)] = &prologue[..] else { panic!("{prologue:?}") };
        assert!(varies.by_thread() && !varies.by_block);
        expect!["v12 = thread_id.x"].assert_eq(&function.show(inst).to_string());
    }));
}

#[test]
fn the_prologue_takes_a_bounded_number_of_rows() {
    let sums: String = (1..300).map(|term| format!("add.s32 %r1, %r0, {term}; st.shared.b32 [0], %r1;")).collect();
    let kernel = kernel(&format!("mov.u32 %r0, %tid.x; {sums}"));
    let optimized = softwarp_opt::pipeline::interpreter::optimize(&kernel);
    assert_eq!(optimized[0].hoisted.len(), 1 + 192);
}

#[test]
fn the_interpreter_unrolls_a_loop_around_a_shuffle_into_blocks() {
    expect![[r#"
        function k()
        b0:
            v2 = copy 2
            jump b1
        b1:
            v4 = lane_id
            v8 = and.u32 v4, 0
            v10 = or.u32 v8, 31
            m13 = compare.le.s32 v8, v10
            v14 = select v8, v4, m13
            v3 = warp.permute -1, v3, v14
            v2 = shr.u32 v2, 1
            m15 = compare.ne.u32 v2, 0
            jump b2
        b2:
            v4 = lane_id
            v8 = and.u32 v4, 0
            v10 = or.u32 v8, 31
            m13 = compare.le.s32 v8, v10
            v14 = select v8, v4, m13
            v3 = warp.permute -1, v3, v14
            v2 = shr.u32 v2, 1
            m15 = compare.ne.u32 v2, 0
            jump b3
        b3:
            exit
    "#]]
    .assert_eq(&prepared_then(SHUFFLES, |_, function| unroll(function, &mut ShuffleLoops::default())));
}

#[test]
fn each_policy_leaves_the_loops_of_the_other() {
    assert!(!unrolled_as_ptxas(SHUFFLES).0);
    lowered_then(&counted("0", "2", ""), |_, function| assert!(!unroll(function, &mut ShuffleLoops::default())));
}

#[test]
fn ptxas_replaces_a_loop_whose_few_trips_are_known() {
    expect![[r#"
        function k()
        b0:
            v3 = copy 0
            jump b1
        b1:
            store.shared.b32 [0], v3
            v3 = add.s32 v3, 1
            store.shared.b32 [0], v3
            jump b2
        b2:
            exit
    "#]]
    .assert_eq(&unrolled_as_ptxas(&counted("0", "2", "")).1);
    assert!(!unrolled_as_ptxas(&counted("0", "2", ".pragma \"nounroll\";")).0);
}

#[test]
fn ptxas_keeps_a_remainder_and_a_vote_where_lanes_have_different_trips() {
    expect![[r#"
        function k()
        b0:
            v3 = thread_id.x
            v4 = copy 0
            jump b1
        b1:
            v7 = max.s32 v3, 0x80000003
            v8 = add.u32 v7, -3
            m9 = compare.lt.s32 v4, v8
            v10 = active_mask
            m11 = free_vote v10, m9
            branch m11, b2, b4
        b2:
            store.shared.b32 [0], v4
            v4 = add.s32 v4, 1
            store.shared.b32 [0], v4
            v4 = add.s32 v4, 1
            store.shared.b32 [0], v4
            v4 = add.s32 v4, 1
            store.shared.b32 [0], v4
            v4 = add.s32 v4, 1
            m12 = compare.lt.s32 v4, v8
            v13 = active_mask
            m14 = free_vote v13, m12
            branch m14, b2, b3
        b3:
            m5 = compare.lt.s32 v4, v3
            branch m5, b4, b5
        b4:
            store.shared.b32 [0], v4
            v4 = add.s32 v4, 1
            m5 = compare.lt.s32 v4, v3
            branch m5, b4, b5
        b5:
            exit
    "#]]
    .assert_eq(&unrolled_as_ptxas(&counted("0", "%tid.x", "")).1);
}

#[test]
fn copies_that_divide_the_trips_still_loop_and_each_keeps_its_count() {
    struct Twice;
    impl Policy for Twice {
        fn plan(&mut self, _: &Function, _: SelfLoop) -> Option<UnrollPlan> {
            Some(UnrollPlan { copies: 2, trips: Trips::Multiple })
        }
    }
    let mut function = prepared(&kernel(&counted("0", "100", "")));
    unroll(&mut function, &mut Twice);
    expect![[r#"
        function k()
        b0:  ; counts 0..2
            v3 = copy 0  ; 1
            jump b1
        b1:  ; counts 2..6
            store.shared.b32 [0], v3  ; 2
            v3 = add.s32 v3, 1  ; 3
            m4 = compare.lt.s32 v3, 100  ; 4
            jump b2
        b2:  ; counts 2..6
            store.shared.b32 [0], v3  ; 2
            v3 = add.s32 v3, 1  ; 3
            m4 = compare.lt.s32 v3, 100  ; 4
            branch m4, b1, b3
        b3:  ; counts 6..7
            exit
    "#]]
    .assert_eq(&format!("{function:#}"));
}
