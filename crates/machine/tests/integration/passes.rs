//! Each kind of change that `ptxas` makes, on a few lines of PTX.

use crate::support::{TestLaunch, compile, issues, kernel, listing, loops};
use softwarp_exec::Stop;
use softwarp_ir::{Op, Space};
use softwarp_machine::{Class, MachineKernel};

const FMA: &str = "fma.rn.f32 %f0, %f0, %f1, %f1;";
const LOAD_TWO: &str = "ld.global.f32 %f0, [%own]; ld.global.f32 %f1, [%own+512];";
const STORE: &str = "st.global.f32 [%own], %f0;";

/// The form, which has been seen to give the kernel's results and counts.
fn form_with(body: &str, sm: u32, registers: Option<u32>) -> MachineKernel {
    let kernel = kernel(body);
    let form = compile(&kernel, sm, registers);
    [1, 4, 7, 22].into_iter().for_each(|count| TestLaunch::simple(70, count).assert_same(&kernel, &form, body));
    form
}

fn form(body: &str) -> MachineKernel {
    form_with(body, 80, None)
}

fn count(form: &MachineKernel, class: Class) -> usize {
    issues(form).filter(|issue| issue.class == class).count()
}

/// How many issues `extra` adds between loading `%r0` to `%r2` and storing `%r0`.
fn cost(extra: &str) -> usize {
    let around = |extra| {
        let loads = "ld.global.b32 %r0, [%own]; ld.global.b32 %r1, [%own+512]; ld.global.b32 %r2, [%own+1024];";
        issues(&form(&format!("{loads} {extra} st.global.b32 [%own+2048], %r0;"))).count()
    };
    around(extra) - around("")
}

fn widths(form: &MachineKernel, space: Space) -> Vec<u8> {
    let accesses = listing(form).into_iter().flatten().filter_map(|(_, inst)| inst?.op.access().copied());
    let mut widths: Vec<u8> = accesses.filter(|access| access.space == space).map(|access| access.bytes).collect();
    widths.sort_unstable();
    widths
}

/// A letter for each global load, store, sum of floats, barrier and branch, in order.
fn outline(form: &MachineKernel) -> String {
    let letter = |(issue, inst): (&softwarp_machine::Issue, Option<&softwarp_ir::Inst>)| match inst.map(|inst| inst.op)
    {
        Some(Op::Load { .. }) => Some('L'),
        Some(_) => Some('S'),
        None => [(Class::Fp32, 'f'), (Class::Barrier, '|'), (Class::Branch, '>')]
            .into_iter()
            .find_map(|(class, letter)| (class == issue.class).then_some(letter)),
    };
    listing(form).into_iter().flatten().filter_map(letter).collect()
}

fn repeat(times: usize, line: impl Fn(usize) -> String) -> String {
    (0..times).map(line).collect()
}

#[test]
fn operands_take_in_their_neighbours() {
    for (instructions, issues) in [
        ("mov.b32 %r3, %r1; cvt.u64.u32 %l0, %r3; cvt.u32.u64 %r0, %l0;", 0),
        ("add.s32 %r3, %r0, %r1; sub.s32 %r0, %r3, %r2;", 1),
        ("shl.b32 %r3, %r0, 3; add.s32 %r0, %r3, %r1;", 1),
        ("mul.lo.s32 %r3, %r0, %r1; add.s32 %r0, %r3, %r2;", 1),
        ("not.b32 %r3, %r0; and.b32 %r4, %r3, %r1; xor.b32 %r0, %r4, %r2;", 1),
        ("abs.f32 %r3, %r0; neg.f32 %r4, %r3; mul.f32 %r0, %r4, %r1;", 1),
        (
            "setp.lt.s32 %p0, %r0, %r1; setp.lt.s32 %p1, %r0, %r2; or.pred %p2, %p0, %p1; selp.b32 %r0, %r1, %r2, %p2;",
            3,
        ),
        ("add.s32 %r3, %r0, 5; add.s32 %r0, %r3, 6;", 1),
        ("min.s32 %r3, %r0, %r1; min.s32 %r4, %r0, %r1; mul.lo.s32 %r0, %r3, %r4;", 2),
        ("mul.lo.s32 %r0, %r0, %n;", 1),
        ("fma.rn.f32 %r0, %r0, 0f40000000, 0f40400000;", 2),
        ("mov.b64 %l0, {%r0, %r1}; add.s64 %l0, %l0, %l0; mov.b64 {_, %r0}, %l0;", 2),
        ("shfl.sync.down.b32 %r0, %r0, 1, 31, -1;", 1),
        ("div.u32 %r0, %r0, %r1;", 17),
        ("div.rn.f32 %r0, %r0, %r1;", 10),
        ("ex2.approx.ftz.f32 %r0, %r0;", 1),
        ("ex2.approx.f32 %r0, %r0;", 4),
    ] {
        assert_eq!(cost(instructions), issues, "{instructions}");
    }
}

#[test]
fn a_parameter_is_an_operand_until_hopper() {
    let body = format!("{LOAD_TWO} mul.f32 %f0, %f0, %n; {STORE}");
    let operand = |sm| issues(&form_with(&body, sm, None)).find(|issue| issue.class == Class::Fp32).unwrap().constant;
    assert_eq!([operand(80), operand(90)], [Some((Space::Param, 8)), None]);
}

#[test]
fn sums_alternate_between_the_integer_pipes() {
    let sums = repeat(16, |at| format!("add.s32 %r{at}, %t, {};", at + 1));
    let bunched = form(&(sums + &repeat(16, |at| format!("st.global.b32 [%own+{}], %r{at};", 512 * at))));
    assert!(count(&bunched, Class::IntegerMultiply) >= 4 && count(&bunched, Class::Integer) >= 4);
}

#[test]
fn shared_neighbours_merge_as_far_as_their_alignment_is_proved() {
    let body = |stride: u32, between: &str| {
        let stores = repeat(4, |word| format!("st.shared.b32 [%r0+{}], %t;", 4 * word));
        let loads = repeat(4, |word| {
            format!("ld.shared.f32 %f1, [%r0+{}]; fma.rn.f32 %f0, %f0, %f0, %f1; {between}", 4 * word)
        });
        format!("{LOAD_TWO} mov.u32 %r0, tile; mad.lo.s32 %r0, %t, {stride}, %r0; {stores} {loads} {STORE}")
    };
    assert_eq!(widths(&form(&body(32, "")), Space::Shared), [16, 16]);
    assert_eq!(widths(&form(&body(24, "")), Space::Shared), [8; 4]);
    assert_eq!(widths(&form(&body(20, "")), Space::Shared), [4; 8]);
    assert_eq!(widths(&form(&body(32, "bar.sync 0;")), Space::Shared), [4, 4, 4, 4, 16]);
}

#[test]
fn a_misaligned_access_faults_as_it_did() {
    let kernel =
        kernel(&format!("shl.b32 %r0, %t, 4; ld.shared.f32 %f0, [%r0+2]; ld.shared.f32 %f1, [%r0+6]; {FMA} {STORE}"));
    let faults = TestLaunch::simple(32, 1).both(&kernel, &compile(&kernel, 80, None)).map(|ran| match ran {
        Err(Stop::Fault(fault)) => fault.kind,
        _ => panic!("it does not fault"),
    });
    assert_eq!(faults[0], faults[1]);
}

#[test]
fn loads_start_early_as_far_as_registers_and_stores_allow() {
    let sum = |space: &str, between: &str| {
        let terms = repeat(12, |at| {
            format!("ld.global{space}.f32 %f1, [%own+{}]; add.f32 %f0, %f0, %f1; {between}", 512 * at + 4096)
        });
        format!("mov.f32 %f0, 0f3f800000; mul.wide.u32 %l0, %t, 8; add.s64 %l0, %l0, %base; {terms} {STORE}")
    };
    let leading = |form: MachineKernel| outline(&form).bytes().take_while(|letter| *letter == b'L').count();
    let elsewhere = "st.global.f32 [%l0+32768], %f0;";
    assert_eq!(leading(form(&sum("", ""))), 12);
    assert!((4..9).contains(&leading(form_with(&sum("", ""), 80, Some(12)))));
    assert_eq!(leading(form(&sum("", elsewhere))), 1);
    assert_eq!(leading(form(&sum(".nc", elsewhere))), 12);
    assert_eq!(leading(form(&sum("", "st.global.f32 [%own], %f0;"))), 12);
    for obstacle in ["bar.sync 0;", "membar.gl;", "st.volatile.shared.f32 [tile], %f0;"] {
        assert_eq!(leading(form(&sum(".nc", obstacle))), 1, "{obstacle}");
    }
}

#[test]
fn a_short_arm_is_guarded_and_a_long_one_is_branched_around() {
    let body =
        |length| format!("{LOAD_TWO} setp.lt.u32 %p0, %t, %n; @%p0 bra JOIN; {} JOIN: {STORE}", FMA.repeat(length));
    let (short, long) = (form(&body(8)), form(&body(9)));
    assert_eq!([count(&short, Class::Branch), count(&short, Class::Converge)], [1, 0]);
    assert_eq!(
        [count(&long, Class::Branch), count(&long, Class::Converge), count(&long, Class::Reconverge)],
        [2, 1, 1]
    );
}

#[test]
fn a_load_passes_a_branch_whose_arms_store_nothing() {
    let body = |arm: &str| {
        let arm = FMA.repeat(10) + arm;
        format!(
            "{LOAD_TWO} setp.lt.u32 %p0, %t, %n; @%p0 bra JOIN; {arm} JOIN: ld.global.f32 %f1, [%own+1024]; {FMA} {STORE}"
        )
    };
    assert!(outline(&form(&body(""))).starts_with("LLL>"));
    assert!(outline(&form(&body("st.global.f32 [%own+1024], %f0;"))).starts_with("LL>"));
}

#[test]
fn a_small_counted_loop_is_unrolled_unless_it_asks_not_to_be() {
    let bodies = |pragma: &str, first: &str, bound: &str| {
        let step = format!("add.s32 %r0, %r0, 1; setp.lt.s32 %p0, %r0, {bound}; @%p0 bra HEAD;");
        let form = form(&format!("{LOAD_TWO} mov.u32 %r0, {first}; HEAD: {pragma} {FMA} {step} {STORE}"));
        let blocks = listing(&form);
        let sums = |(first, last): (usize, usize)| {
            blocks[first..=last].concat().iter().filter(|(issue, _)| issue.class == Class::Fp32).count()
        };
        (loops(&form).into_iter().map(sums).collect::<Vec<_>>(), count(&form, Class::Uniform) > 1)
    };
    assert_eq!(bodies("", "0", "%n"), (vec![4, 1], true));
    assert_eq!(bodies("", "%t", "%n").0, [4, 1]);
    assert_eq!(bodies("", "0", "20").0, []);
    assert_eq!(bodies(".pragma \"nounroll\";", "0", "%n"), (vec![1], true));
    assert_eq!(bodies(".pragma \"nounroll\";", "%t", "%n"), (vec![1], false));
}

#[test]
fn what_is_the_same_in_every_trip_leaves_the_loop() {
    let body = "HEAD: .pragma \"nounroll\"; mul.rn.f32 %f2, %f1, %f1; add.rn.f32 %f0, %f0, %f2;";
    let form = form(&format!(
        "{LOAD_TWO} mov.u32 %r0, %n; {body} sub.s32 %r0, %r0, 1; setp.ne.s32 %p0, %r0, 0; @%p0 bra HEAD; {STORE}"
    ));
    let (first, last) = loops(&form)[0];
    assert_eq!(listing(&form)[first..=last].concat().len(), 4);
}

#[test]
fn one_lane_makes_an_atomic_whose_address_all_share() {
    let guarded = |body: &str| issues(&form(body)).any(|issue| issue.class == Class::Access && issue.guard.is_some());
    assert!(guarded("atom.global.add.u32 %r0, [%base+4096], %n; st.global.b32 [%own], %r0;"));
    assert!(guarded("red.global.add.u32 [%base], %t;"));
    assert!(!guarded("red.global.add.u32 [%own], %n;"));
}

#[test]
fn ordered_accesses_come_with_fences() {
    let fences = |store: &str| {
        let form = form(&format!("{store}.global.b32 [%own], %t;"));
        [count(&form, Class::BlockFence), count(&form, Class::DeviceFence)]
    };
    assert_eq!(["st.relaxed.gpu", "st.release.cta", "st.release.gpu"].map(fences), [[0, 0], [1, 0], [0, 1]]);
}

#[test]
fn values_spill_when_there_are_too_few_registers() {
    let loads = repeat(60, |at| format!("ld.global.f32 %f{at}, [%own+{}];", 512 * at));
    let body = format!("{loads} bar.sync 0; {} {STORE}", repeat(59, |at| format!("add.f32 %f0, %f0, %f{};", at + 1)));
    let spills = |form: &MachineKernel| issues(form).filter(|issue| matches!(issue.class, Class::Spill(_))).count();
    let (roomy, tight) = (form(&body), form_with(&body, 80, Some(24)));
    assert!(spills(&roomy) == 0 && (62..=72).contains(&roomy.registers));
    assert!((36..=50).contains(&spills(&tight)), "{}", spills(&tight));
}

#[test]
fn a_compilation_allocates_in_proportion_to_the_kernel() {
    let bytes = |pieces: usize| {
        let piece = |at| {
            let arm = format!("ld.global.f32 %f1, [%own+{}]; {}", 4 * at, FMA.repeat(at % 2 * 24));
            format!(
                "setp.lt.u32 %p0, %t, {at}; @%p0 bra J{at}; {arm} J{at}: add.s32 %r{}, %r{at}, %t; st.shared.b32 [%r{at}], %f0;",
                at + 1
            )
        };
        let straight = repeat(8 * pieces, |at| format!("ld.global.f32 %f1, [%own+{}]; {FMA}", 4 * at));
        let (kernel, gpu) = (
            kernel(&format!("{LOAD_TWO} mov.u32 %r0, 0; {} {straight} {STORE}", repeat(pieces, piece))),
            crate::support::gpu(90),
        );
        allocation_counter::measure(|| drop(softwarp_machine::compile(&kernel, &gpu, None))).bytes_total
    };
    let (small, large) = (bytes(40), bytes(320));
    assert!(large < 12 * small, "{large} bytes after {small}");
}
