//! Each kind of access event through the checks, as a bug and as its clean twin.

mod rig;

use softwarp_exec::{BadAccess, Bits, FaultKind, Problem};
use softwarp_memory::event::AccessRange;

use rig::{CONSTANT_BYTES, Rig};

const STORE: &str = "st.global.u32 [%own], %t;";
/// Thread `t` reads texel `t` of the texture `%b` into `%r0`.
const FETCH: &str = "tex.1d.v4.u32.s32 {%r0, %r1, %r2, %r3}, [%b, {%t}];";
const BRANCH: &str = "setp.eq.u32 %p, %r0, 7; @%p bra done; st.global.u32 [%own], %t; done:";
const BETWEEN_STREAMS: &str = "data race in global memory, between streams";
const DECIDES_BRANCH: &str = "kernel `k` reads uninitialised global memory, and the value decides a branch";

#[test]
fn warps_race_in_shared_memory_unless_a_barrier_orders_them() {
    let rig = Rig::new();
    let swap = |between| {
        format!(
            "st.shared.u32 [%slot], %t; {between} xor.b32 %r1, %slot, 128; ld.shared.u32 %r0, [%r1]; st.global.u32 [%own], %r0;"
        )
    };
    rig.launch(0, [rig.zeroed(256), 0], &swap("bar.sync 0;"));
    rig.expect(&[]);
    rig.launch(0, [rig.zeroed(256), 0], &swap("bar.warp.sync -1;"));
    rig.expect(&["data race in shared memory, between warps of kernel `k`"]);
}

#[test]
fn a_generic_access_is_checked_in_the_space_of_each_lane() {
    let rig = Rig::new();
    let body = "cvt.u64.u32 %l0, %slot; cvta.shared.u64 %l0, %l0; and.b32 %r0, %t, 1; setp.eq.u32 %p, %r0, 1;
        selp.b64 %l0, %l0, %own, %p; st.u32 [%l0], %t;";
    rig.launch(0, [rig.zeroed(256), 0], body);
    rig.expect(&[]);
    rig.launch(0, [rig.zeroed(240), 0], body);
    assert_eq!(rig.findings(), [("kernel `k` writes global memory out of bounds".to_owned(), 2)]);
}

#[test]
fn bad_accesses_are_all_counted_and_the_program_hears_of_the_first_unless_it_is_to_keep_going() {
    for keep_going in [false, true] {
        let mut rig = Rig::new();
        rig.keeps_going = keep_going;
        let fault = rig.launch(0, [rig.zeroed(200), 0], &format!("{STORE} st.global.u32 [%a+1], %t;"));
        let expected = [
            ("kernel `k` writes global memory out of bounds", 14),
            ("kernel `k` writes global memory at a misaligned address", 64),
        ];
        assert_eq!(rig.findings(), expected.map(|(headline, count)| (headline.to_owned(), count)));
        let is_overrun =
            |kind| matches!(kind, FaultKind::Access(BadAccess { problem: Problem::OutOfBounds(None), .. }));
        assert_eq!(fault.map(|fault| (fault.thread, is_overrun(fault.kind))), (!keep_going).then_some((50, true)));
    }
}

#[test]
fn a_store_to_freed_memory_is_a_use_after_free() {
    let rig = Rig::new();
    let buffer = rig.zeroed(256);
    rig.free(buffer);
    rig.launch(0, [buffer, 0], STORE);
    rig.expect(&["kernel `k` writes memory that has been freed"]);
}

#[test]
fn an_uninitialised_value_is_reported_only_when_it_is_used() {
    let rig = Rig::new();
    let arguments = [rig.zeroed(256), rig.uninitialised(4)];
    rig.launch(0, arguments, &format!("ld.global.u32 %r0, [%b]; and.b32 %r0, %r0, 0; {BRANCH}"));
    rig.expect(&[]);
    rig.launch(0, arguments, &format!("ld.global.u32 %r0, [%b]; {BRANCH}"));
    rig.expect(&[DECIDES_BRANCH]);
}

#[test]
fn a_texture_read_races_with_a_write_in_another_stream() {
    let rig = Rig::new();
    let (output, texels) = (rig.zeroed(256), rig.zeroed(256));
    let sample = |stream| rig.launch(stream, [output, rig.texture(texels, 64)], &format!("{FETCH} {BRANCH}"));
    rig.launch(1, [texels, 0], STORE);
    sample(1);
    rig.expect(&[]);
    rig.synchronize();
    sample(1);
    rig.copy(2, Some(texels), None, 256);
    rig.expect(&[BETWEEN_STREAMS]);
}

#[test]
fn a_texture_read_gives_an_undefined_value_only_for_a_texel_that_was_never_written() {
    let rig = Rig::new();
    let (output, texels) = (rig.zeroed(256), rig.uninitialised(256));
    rig.copy(0, Some(texels), None, 240);
    rig.launch(0, [output, rig.texture(texels, 60)], &format!("{FETCH} {BRANCH}"));
    rig.expect(&[]);
    rig.launch(0, [output, rig.texture(texels, 64)], &format!("{FETCH} {BRANCH}"));
    assert_eq!(rig.findings(), [(DECIDES_BRANCH.to_owned(), 4)]);
}

#[test]
fn a_texel_past_its_allocation_is_out_of_bounds() {
    let rig = Rig::new();
    rig.launch(0, [rig.zeroed(256), rig.texture(rig.zeroed(244), 64)], &format!("{FETCH} {BRANCH}"));
    assert_eq!(rig.findings(), [("kernel `k` reads global memory out of bounds".to_owned(), 3)]);
}

#[test]
fn a_constant_read_races_with_a_copy_to_its_own_bytes() {
    let rig = Rig::new();
    rig.launch(1, [rig.zeroed(256), 0], &format!("ld.const.u32 %r0, [table]; {BRANCH}"));
    rig.copy(2, Some(rig.table + 4), None, CONSTANT_BYTES - 4);
    rig.expect(&[]);
    rig.copy(2, Some(rig.table), None, CONSTANT_BYTES);
    rig.expect(&["data race in constant memory, between streams"]);
}

#[test]
fn a_constant_is_as_defined_as_what_was_copied_to_it() {
    let rig = Rig::new();
    for (source, findings) in [(rig.zeroed(4), vec![]), (rig.uninitialised(4), vec![(DECIDES_BRANCH.to_owned(), 64)])] {
        rig.copy(0, Some(rig.table), Some(source), 4);
        rig.launch(0, [rig.zeroed(256), 0], &format!("ld.const.u32 %r0, [table]; {BRANCH}"));
        assert_eq!(rig.findings(), findings);
    }
}

#[test]
fn a_bulk_copy_ends_at_the_phase_of_its_barrier() {
    let rig = Rig::new();
    let copy_then = |wait| {
        format!(
            "setp.eq.u32 %p, %t, 0; @%p mbarrier.init.shared.b64 [bar], 1; bar.sync 0;
            @%p mbarrier.arrive.expect_tx.shared.b64 _, [bar], 256;
            @%p cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [%b], 256, [bar];
            {wait} ld.shared.u32 %r0, [%slot]; {BRANCH}"
        )
    };
    let wait = "again: mbarrier.try_wait.parity.shared.b64 %p, [bar], 0; @!%p bra again;";
    rig.launch(0, [rig.zeroed(256), rig.zeroed(256)], &copy_then(wait));
    rig.expect(&[]);
    rig.launch(0, [rig.zeroed(256), rig.uninitialised(256)], &copy_then(wait));
    rig.expect(&[DECIDES_BRANCH]);
    rig.launch(0, [rig.zeroed(256), rig.zeroed(256)], &copy_then("bar.sync 0;"));
    rig.expect(&["data race in shared memory, between a copy and a thread of kernel `k`"]);
}

#[test]
fn an_asynchronous_copy_ends_at_the_wait_for_its_group() {
    let rig = Rig::new();
    let copy_then = |wait| {
        format!(
            "cp.async.ca.shared.global [%slot], [%own], 4; cp.async.commit_group; {wait} ld.shared.u32 %r0, [%slot]; {BRANCH}"
        )
    };
    rig.launch(0, [rig.zeroed(256), 0], &copy_then("cp.async.wait_group 0;"));
    rig.expect(&[]);
    rig.launch(0, [rig.zeroed(256), 0], &copy_then("cp.async.wait_group 1;"));
    rig.expect(&["data race in shared memory, between a copy and a thread of kernel `k`"]);
}

#[test]
fn a_pitched_copy_accesses_its_rows_and_not_the_gaps() {
    let rig = Rig::new();
    let buffer = rig.uninitialised(1024);
    let rows_from = |offset| Some(AccessRange::pitched(buffer + offset, 0, [32, 4, 2], [64, 512]));
    rig.copy_ranges(1, rows_from(0), None);
    rig.copy_ranges(1, None, rows_from(0));
    rig.expect(&[]);
    rig.copy_ranges(2, None, rows_from(32));
    rig.expect(&["a copy brings uninitialised global memory to the host"]);
    rig.copy(2, Some(buffer + 512 + 3 * 64 + 16), None, 16);
    rig.expect(&[BETWEEN_STREAMS]);
}

#[test]
fn warps_must_wait_at_the_same_barrier() {
    let rig = Rig::new();
    rig.launch(0, [0; 2], "setp.lt.u32 %p, %t, 32; @%p bra other; bar.sync 0; ret; other: bar.sync 0;");
    rig.expect(&["threads of one block of kernel `k` wait at different barriers"]);
}

/// The oracle keeps, for each thread, the set of readers that it has synchronised with since their reads.
#[test]
fn a_write_races_with_any_read_that_no_chain_of_barriers_puts_before_it() {
    let (mut random, mut verdicts) = (fastrand::Rng::with_seed(5), [0; 2]);
    let only =
        |threads: u64| format!("shr.u64 %l0, {threads:#x}, %t; and.b64 %l0, %l0, 1; setp.ne.u64 %p, %l0, 0; @%p");
    for round in 0..300 {
        let (rig, mut body, mut known) = (Rig::new(), String::new(), [0u64; 64]);
        let (word, mut readers) = (["shared.u32 X[tile]", "global.u32 X[%b]"][round % 2], 0);
        body += &format!("{} st.{}, 0; bar.sync 0;", only(1), word.replace('X', ""));
        // With few threads, the masks often cover them.
        let cast = (0..5).fold(0, |cast, _| cast | 1u64 << random.u32(..if round % 4 < 2 { 32 } else { 64 }));
        for _ in 0..random.usize(2..8) {
            let (threads, choice) = (cast & (random.u64(..) | random.u64(..)), random.u8(..8));
            let met = match choice {
                0..3 => {
                    body += &format!("{} ld.{}; add.u32 %r1, %r1, %r0;", only(threads), word.replace('X', "%r0, "));
                    readers |= threads;
                    known.iter_mut().for_each(|known| *known &= !threads);
                    Bits(threads).for_each(|thread| known[thread] |= 1 << thread);
                    continue;
                }
                3 => {
                    body += "bar.sync 0;";
                    u64::MAX
                }
                _ => {
                    let shift = 32 * random.u32(..2);
                    let lanes = if round % 3 == 0 { u32::MAX } else { (threads >> shift) as u32 };
                    body += &format!("{} bar.warp.sync {lanes:#x};", only(u64::from(lanes) << shift));
                    u64::from(lanes) << shift
                }
            };
            let all = Bits(met).fold(0, |all, thread| all | known[thread]);
            Bits(met).for_each(|thread| known[thread] = all);
        }
        let writer = random.choice(Vec::from_iter(Bits(cast))).unwrap();
        body += &format!("{} st.{}, 1; st.global.u32 [%own], %r1;", only(1 << writer), word.replace('X', ""));
        rig.launch(0, [rig.zeroed(256), rig.zeroed(4)], &body);
        let (findings, is_race) = (rig.findings(), readers & !known[writer] != 0);
        assert!(findings.iter().all(|(headline, _)| headline.starts_with("data race")), "{findings:?} in {body}");
        assert_eq!(!findings.is_empty(), is_race, "{body}");
        verdicts[usize::from(is_race)] += 1;
    }
    assert!(verdicts.iter().all(|count| *count > 50), "{verdicts:?}");
}
