//! What each pass makes of a few instructions.

use expect_test::expect;
use softwarp_opt::analysis::Idioms;
use softwarp_opt::passes::*;

use crate::support::{lowered_then, prepared_then};

#[test]
fn layout_keeps_a_loop_together_with_one_back_edge() {
    let body = "LOOP: ld.shared.b32 %r0, [0]; setp.eq.u32 %p0, %r0, 0; @%p0 bra ARM; setp.eq.u32 %p1, %r0, 1;
        @%p1 bra LOOP; ret; UNREACHED: trap; ARM: st.shared.b32 [0], 1; bra LOOP;";
    expect![[r#"
        function k()
        b0:
            v0 = copy 0
            v1 = copy 0
            jump b1
        b1:
            v2 = load.shared.b32 [0]
            m3 = compare.eq.u32 v2, 0
            m4 = copy m3
            branch m4, b3, b2
        b2:
            m5 = compare.eq.u32 v2, 1
            m6 = copy m5
            branch m6, b4, b5
        b3:
            store.shared.b32 [0], 1
            jump b4
        b4:
            jump b1
        b5:
            exit
    "#]]
    .assert_eq(&lowered_then(body, |_, function| lay_out(function)));
}

#[test]
fn segments_end_where_lanes_wait() {
    let body = "st.shared.b32 [0], 1; bar.sync 0; st.shared.b32 [0], 2;";
    expect![[r#"
        function k()
        b0:
            store.shared.b32 [0], 1
            barrier.sync 0, 0
            jump b1
        b1:
            store.shared.b32 [0], 2
            exit
    "#]]
    .assert_eq(&prepared_then(body, |_, function| split_segments(function)));
}

#[test]
fn simplification_folds_constants_copies_branches_and_offsets() {
    let body = "ld.shared.b32 %r0, [0]; mov.b32 %r1, 3; add.s32 %r2, %r1, 5; mov.b32 %r3, %r0; rem.u32 %r4, %r3, %r2;
        sub.s32 %r5, %r4, 4; setp.eq.u32 %p0, %r2, 8; @%p0 bra END; trap; END: atom.shared.add.u32 %r6, [%r5], 0;";
    expect![[r#"
        function k()
        b0:
            v0 = copy 0
            v1 = copy 0
            v2 = load.shared.b32 [0]
            v3 = copy 3
            v4 = copy 8
            v5 = copy v2
            v6 = and.u32 v2, 7
            v7 = add.s32 v6, -4
            m8 = copy 1
            m9 = copy 1
            jump b2
        b1:
            trap
        b2:
            v10 = load.shared.b32.relaxed.device [v6 - 4]
            exit
    "#]]
    .assert_eq(&lowered_then(body, |kernel, function| simplify(kernel, function, None)));
}

#[test]
fn dead_code_goes_with_unused_high_words_and_results_of_atomics() {
    let body = "ld.shared.b32 %r0, [0]; not.b32 %r1, %r0; not.b32 %r2, %r1; atom.shared.inc.u32 %r3, [0], 9;
        mul.wide.u32 %l0, %r0, 12; mov.b64 {%r4, _}, %l0; st.shared.b32 [0], %r4;";
    expect![[r#"
        function k()
        b0:
            v2 = load.shared.b32 [0]
            atomic.increment.shared.b32.relaxed.device [0], 9
            v6 = mul_low.u32 v2, 12
            v8 = copy v6
            store.shared.b32 [0], v8
            exit
    "#]]
    .assert_eq(&lowered_then(body, |_, function| remove_dead_code(function, &mut Vec::new())));
}

#[test]
fn a_copy_is_coalesced_unless_its_destination_is_read_in_between() {
    let body = "ld.shared.b32 %r0, [0]; mov.b32 %r1, %r0;
        ld.shared.b32 %r2, [0]; st.shared.b32 [0], %r1; mov.b32 %r1, %r2; st.shared.b32 [0], %r1;";
    expect![[r#"
        function k()
        b0:
            v0 = copy 0
            v1 = copy 0
            v3 = load.shared.b32 [0]
            v4 = load.shared.b32 [0]
            store.shared.b32 [0], v3
            v3 = copy v4
            store.shared.b32 [0], v3
            exit
    "#]]
    .assert_eq(&lowered_then(body, |_, function| coalesce_copies(function)));
}

#[test]
fn unrelated_values_in_one_register_get_their_own() {
    let body = "ld.shared.b32 %r0, [0]; setp.eq.u32 %p0, %r0, 0; ld.shared.b32 %r0, [4]; @%p0 ld.shared.b32 %r0, [8];
        st.shared.b32 [0], %r0;";
    expect![[r#"
        function k()
        b0:
            v0 = load.shared.b32 [0]
            m1 = compare.eq.u32 v0, 0
            v2 = load.shared.b32 [0 + 4]
            @m1 v2 = load.shared.b32 [0 + 8]
            store.shared.b32 [0], v2
            exit
    "#]]
    .assert_eq(&prepared_then(body, |_, function| rename_webs(function)));
}

#[test]
fn values_are_computed_once_and_addresses_lose_their_constants() {
    let body = "ld.shared.b32 %r0, [0]; shl.b32 %r1, %r0, 2; shl.b32 %r2, %r0, 2; st.shared.b32 [%r1], %r2;
        add.s32 %r3, %r0, 5; shl.b32 %r4, %r3, 2; st.shared.b32 [%r4], %r0;";
    expect![[r#"
        function k()
        b0:
            v2 = load.shared.b32 [0]
            v3 = shl.u32 v2, 2
            v4 = copy v3
            store.shared.b32 [v3], v3
            v5 = add.s32 v2, 5
            v6 = shl.u32 v5, 2
            store.shared.b32 [v3 + 20], v2
            exit
    "#]]
    .assert_eq(&prepared_then(body, |_, function| number_values(function)));
}

#[test]
fn aligned_neighbours_are_vectorized_but_not_across_a_fence() {
    let body = "ld.shared.b32 %r0, [0]; shl.b32 %r1, %r0, 3; ld.shared.b32 %r2, [%r1]; ld.shared.b32 %r3, [%r1+4];
        st.shared.b32 [%r1], %r3; membar.cta; st.shared.b32 [%r1+4], %r2;";
    expect![[r#"
        function k()
        b0:
            v2 = load.shared.b32 [0]
            v3 = shl.u32 v2, 3
            v6, v7 = load.shared.b64 [v3]
            v4 = copy v6
            v5 = copy v7
            store.shared.b32 [v3], v5
            fence.sequential.block
            store.shared.b32 [v3 + 4], v4
            exit
    "#]]
    .assert_eq(&prepared_then(body, |_, function| vectorize_accesses(function)));
}

#[test]
fn one_lane_makes_an_atomic_unless_its_address_varies_or_was_loaded() {
    let body =
        "mov.u32 %r0, %tid.x; red.shared.add.u32 [0], 3; red.shared.max.u32 [0], %r0; red.shared.add.u32 [%r0], 1;
        ld.shared.b32 %r1, [0]; red.shared.add.u32 [%r1], 1;";
    expect![[r#"
        function k()
        b0:
            v3 = thread_id.x
            v5 = active_mask
            v6 = lane_id
            v7 = find_highest.u32 v5
            m8 = compare.eq.u32 v6, v7
            v9 = pop_count.u32 v5
            v10 = mul_low.u32 v9, 3
            @m8 atomic.add.u32.shared.b32.relaxed.device [0], v10
            v11 = active_mask
            v12 = lane_id
            v13 = find_highest.u32 v11
            m14 = compare.eq.u32 v12, v13
            v15 = warp.reduce.max.u32 v11, v3
            @m14 atomic.max.u32.shared.b32.relaxed.device [0], v15
            atomic.add.u32.shared.b32.relaxed.device [v3], 1
            v4 = load.shared.b32 [0]
            atomic.add.u32.shared.b32.relaxed.device [v4], 1
            exit
    "#]]
    .assert_eq(&prepared_then(body, |kernel, function| aggregate_atomics(kernel, function, true)));
}

#[test]
fn tallies_and_shuffles_take_in_what_was_written() {
    let body = "ld.shared.b32 %r0, [0]; ld.shared.b32 %r1, [4]; shfl.sync.idx.b32 %r2, %r0, %r1, 31, -1;";
    expect![[r#"
        function k()
        b0:
            tally.start=0.end=4
            v0 = copy 0
            v1 = copy 0
            v2 = load.shared.b32 [0]
            v3 = load.shared.b32 [0 + 4]
            v5 = lane_id
            v6 = and.u32 v3, 31
            v7 = extract.u32 31, 8, 5
            v8 = xor.u32 v7, 31
            v9 = and.u32 v5, v7
            v10 = and.u32 31, v8
            v11 = or.u32 v9, v10
            v12 = and.u32 v6, v8
            v13 = or.u32 v9, v12
            m14 = compare.le.s32 v13, v11
            v15 = select v13, v5, m14
            v4 = shuffle -1, v2, v15, v3
            exit
    "#]]
    .assert_eq(&lowered_then(body, |_, function| {
        keep_shuffle_operands(function);
        add_tallies(function);
    }));
}

#[test]
fn blocks_that_follow_each_other_merge() {
    let body = "st.shared.b32 [0], 1; bra NEXT; NEXT: st.shared.b32 [0], 2;";
    expect![[r#"
        function k()
        b0:
            tally.start=0.end=2
            store.shared.b32 [0], 1
            tally.start=2.end=4
            store.shared.b32 [0], 2
            exit
    "#]]
    .assert_eq(&prepared_then(body, |_, function| {
        add_tallies(function);
        merge_blocks(function);
    }));
}

#[test]
fn short_arms_get_guards_but_not_one_that_waits() {
    let body = "ld.shared.b32 %r0, [0]; setp.eq.u32 %p0, %r0, 0; @%p0 bra ELSE;
        ld.shared.b32 %r1, [4]; not.b32 %r2, %r1; st.shared.b32 [0], %r2; bra JOIN;
        ELSE: st.shared.b32 [0], 1;
        JOIN: @%p0 bra END; bar.sync 0; END: st.shared.b32 [0], 2;";
    expect![[r#"
        function k()
        b0:
            v2 = load.shared.b32 [0]
            m3 = compare.eq.u32 v2, 0
            v5 = undefined
            @!m3 v5 = load.shared.b32 [0 + 4]
            v6 = not.u32 v5
            @!m3 store.shared.b32 [0], v6
            @m3 store.shared.b32 [0], 1
            branch m3, b2, b1
        b1:
            barrier.sync 0, 0
            jump b2
        b2:
            store.shared.b32 [0], 2
            exit
    "#]]
    .assert_eq(&prepared_then(body, |kernel, function| if_convert(kernel, function, &Idioms::default())));
}

#[test]
fn a_global_load_advances_past_a_branch_unless_an_arm_writes_its_address() {
    let body = "ld.shared.b64 %l0, [0]; ld.shared.b64 %l1, [8]; setp.eq.u64 %p0, %l0, 0; @%p0 bra JOIN;
        ld.shared.b64 %l1, [16];
        JOIN: ld.global.b32 %r0, [%l1]; ld.global.b32 %r1, [%l0];";
    expect![[r#"
        function k()
        b0:
            v2, v3 = load.shared.b64 [0]
            v4, v5 = load.shared.b64 [0 + 8]
            m6 = compare.eq.u64 v2:v3, 0:0
            v9 = load.global.b32 [v2:v3]
            branch m6, b2, b1
        b1:
            v4, v5 = load.shared.b64 [0 + 16]
            jump b2
        b2:
            v8 = load.global.b32 [v4:v5]
            exit
    "#]]
    .assert_eq(&prepared_then(body, advance_loads));
}

#[test]
fn a_short_circuit_becomes_one_operation_unless_its_mask_is_read_in_between() {
    let body = "ld.shared.b32 %r0, [0]; setp.eq.u32 %p0, %r0, 0;
        @%p0 mov.pred %p1, %p0; @!%p0 setp.eq.u32 %p1, %r0, 1;
        @%p1 setp.eq.u32 %p2, %r0, 2; @!%p1 mov.pred %p2, %p1;
        @%p2 mov.pred %p3, %p2; @%p3 st.shared.b32 [4], 1; @!%p2 setp.eq.u32 %p3, %r0, 3; @%p3 st.shared.b32 [0], 1;";
    expect![[r#"
        function k()
        b0:
            v2 = load.shared.b32 [0]
            m3 = compare.eq.u32 v2, 0
            m11 = copy m3
            m6 = compare.eq.u32 v2, 1
            m12 = copy m6
            m5 = mask.or m3, m12
            m7 = compare.eq.u32 v2, 2
            m13 = copy m7
            m14 = copy m5
            m8 = mask.and m5, m13
            @m8 m9 = copy m8
            @m9 store.shared.b32 [0 + 4], 1
            m10 = compare.eq.u32 v2, 3
            @!m8 m9 = copy m10
            @m9 store.shared.b32 [0], 1
            exit
    "#]]
    .assert_eq(&prepared_then(body, |_, function| join_short_circuits(function)));
}

#[test]
fn rotation_repeats_a_loops_test_at_its_bottom() {
    let body =
        "TOP: ld.shared.b32 %r0, [0]; setp.eq.u32 %p0, %r0, 0; @%p0 bra END; st.shared.b32 [0], 1; bra TOP; END:";
    expect![[r#"
        function k()
        b0:
            jump b1
        b1:
            v2 = load.shared.b32 [0]
            m3 = compare.eq.u32 v2, 0
            branch m3, b3, b2
        b2:
            store.shared.b32 [0], 1
            v2 = load.shared.b32 [0]
            m3 = compare.eq.u32 v2, 0
            branch m3, b3, b2
        b3:
            exit
    "#]]
    .assert_eq(&prepared_then(body, |_, function| rotate_loops(function)));
}
