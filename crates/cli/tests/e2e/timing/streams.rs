//! The block scheduler, streams, the clocks that a program sees, and what has to repeat.

use super::{Probe, assert_near};
use crate::support::without_host_time;

const SPIN_CYCLES: f64 = 100_000.0;

#[test]
fn an_sm_holds_the_blocks_that_fit_and_refills_as_they_retire() {
    let probe = Probe::of("streams:placement", &["sm.count=4"]);
    for (launch, (limit, blocks)) in [("blocks", 32), ("warps", 2), ("shared", 3)].into_iter().enumerate() {
        for (figure, expected) in [("most", blocks), ("fit", blocks), ("sms", 4)] {
            probe.expect(&format!("{limit}.{figure}"), expected, 0.0);
        }
        assert_near("three waves", probe.launches[launch]["duration_ns"].as_f64().unwrap(), 60_000.0, 0.06);
    }
    probe.expect("few.most", 1, 0.0);
    probe.expect("few.sms", 3, 0.0);
}

#[test]
fn events_and_clocks_give_the_models_time() {
    for mhz in [500.0, 1980.0] {
        let probe = Probe::with("streams:clocks", &[], &["--clock", &mhz.to_string()], &[]);
        let [start, duration] = ["start_ns", "duration_ns"].map(|field| probe.launches[0][field].as_f64().unwrap());
        probe.expect("timer_ns", SPIN_CYCLES * 1000.0 / mhz, 0.002);
        assert_near("the duration", duration, probe.cycles(0) * 1000.0 / mhz, 0.001);
        assert!((start..start + 1000.0 + 2000.0 * 1000.0 / mhz).contains(&probe.told["start_ns"]));
        assert!((duration..duration + 6000.0).contains(&(probe.told["event_us"] * 1000.0)));
    }
}

#[test]
fn kernels_of_different_streams_overlap_where_there_is_room() {
    let probe = Probe::of("streams:overlap", &[]);
    let spin = SPIN_CYCLES / f64::from(probe.gpu.sm.clock_mhz);
    probe.expect("one_stream", 2.0 * spin + 7.0, 0.05);
    probe.expect("two_streams", spin + 7.0, 0.05);
    assert!(probe.told["full"] > probe.told["two_streams"] + 2.0);
}

#[track_caller]
fn assert_repeats(case: &str, runs: [(&str, &str); 3]) -> Probe {
    let [first, others @ ..] =
        runs.map(|(threads, dawdle)| Probe::with(case, &[], &["--threads", threads], &[("DAWDLE_MS", dawdle)]));
    for other in others {
        assert_eq!(first.told, other.told);
        assert_eq!(without_host_time(&first.launches), without_host_time(&other.launches));
        assert!(!other.outcome.stderr.contains("may vary"), "{}", other.outcome);
    }
    first
}

#[test]
fn a_racy_kernel_repeats_on_any_number_of_threads() {
    assert_repeats("streams:racy", [("1", "0"), ("2", "0"), ("5", "0")]);
}

#[test]
fn overlapping_streams_repeat_however_slow_the_host_is() {
    let probe = assert_repeats("streams:two_streams", [("1", "0"), ("3", "60"), ("2", "7")]);
    let time = |launch: usize, field| probe.launches[launch][field].as_u64().unwrap();
    assert!(time(1, "start_ns") < time(0, "start_ns") + time(0, "duration_ns"));
    assert!(probe.told["polls"] > 0.0);
}

#[test]
fn a_launch_that_nothing_waits_for_is_profiled() {
    assert!(Probe::of("streams:no_wait", &[]).cycles(0) > SPIN_CYCLES);
}
