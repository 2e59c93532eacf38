//! The host's own clocks, and the time of launches that are not timed.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use object::Object;

use super::{Probe, assert_near, figures};
use crate::support::{Build, Finish, our_library, profile, programs, scratch};

/// What each of the programs' waits asks for, in microseconds.
const ASKED: f64 = 10_000.0;

#[track_caller]
fn assert_last_as_asked(waits: &BTreeMap<String, f64>, count: usize) {
    assert_eq!(waits.len(), count);
    assert!(waits.values().all(|time| *time >= ASKED - 1.0), "{waits:?}");
}

#[test]
fn every_clock_shows_a_wait_for_the_device_in_simulated_time_unless_it_is_to_be_real() {
    for (options, is_real) in [(&[][..], false), (&["--host-clock", "real"], true)] {
        let mut told = Probe::with("clocks:every_clock", &[], options, &[]).told;
        let [events, real] = ["events", "real"].map(|name| told.remove(name).unwrap());
        // A coarse clock's tick and the CPU time of other threads are no measure of real time.
        told.retain(|name, _| !is_real || !["coarse", "clock"].contains(&name.as_str()));
        let range = if is_real { (events + real) / 2.0..f64::MAX } else { events..(events + real) / 2.0 };
        assert!(told.values().all(|time| range.contains(time)), "{told:?} is not in {range:?}");
    }
}

#[test]
fn sleeps_and_timed_waits_last_as_long_as_asked() {
    assert_last_as_asked(&Probe::of("clocks:waits", &[]).told, 14);
    assert_last_as_asked(&Probe::of("clocks:waits_beside_the_device", &[]).told, 13);
    assert_last_as_asked(&Probe::of("clocks:sleeps_beside_busy_threads", &[]).told, 1);
}

#[test]
fn so_do_those_of_scripts_and_of_rust() {
    let library = Build::new("timing/clocks.cu").flags(&["-shared", "-Xcompiler=-fPIC"]).program();
    let (folder, mut rustc) = (scratch(), Command::new("rustc"));
    let program = folder.path().join("waits");
    rustc.arg(programs("timing/waits.rs")).arg("-o").arg(&program).arg("--edition=2024");
    rustc.arg(format!("-Clink-arg={}", library.display())).arg("-Clink-arg=-Wl,--allow-shlib-undefined");
    rustc.finish().expect_status(0);
    assert_last_as_asked(&figures(&profile(&[], program).finish().expect_status(0).stdout), 3);
    let outcome = profile(&[], "python3").arg(programs("timing/waits.py")).arg(library).finish().expect_status(0);
    assert_last_as_asked(&figures(&outcome.stdout), 4);
}

#[test]
fn time_passes_for_a_thread_that_the_device_waits_for_and_in_a_forked_child() {
    for options in [&[][..], &["--kernel", "none"]] {
        let probe = Probe::with("clocks:device_waits_for_a_sleeper", &[], options, &[]);
        assert_eq!(probe.launches.len(), 2);
    }
    assert!(!Probe::of("clocks:forked_during_a_wait", &[]).launches.is_empty());
}

#[test]
fn devices_that_work_at_once_take_the_time_of_one() {
    let probe = Probe::with("clocks:two_devices", &[], &["--devices", "2"], &[]);
    for (name, seconds) in [("together", 10.0), ("in_turn", 20.0), ("chained", 20.0)] {
        probe.expect(name, seconds * 1e6, 0.2);
    }
    let probe = Probe::with("clocks:a_launch_on_each_device", &[], &["--devices", "2", "--launch-count", "1"], &[]);
    assert_eq!(probe.launches.iter().filter(|launch| launch["cycles"].is_u64()).count(), 1);
}

/// The simulator measures its slices and its timeouts in real time.
#[test]
fn the_preload_library_calls_nothing_that_the_clock_stands_in_for() {
    let preload = our_library("libsoftwarp_preload.so");
    let [preload, clock] =
        [preload.clone(), preload.with_file_name("libsoftwarp_clock.so")].map(|path| std::fs::read(path).unwrap());
    let [preload, clock] = [&preload, &clock].map(|bytes| object::File::parse(&**bytes).unwrap());
    let stand_ins: BTreeSet<_> = clock.exports().unwrap().iter().map(|symbol| symbol.name()).collect();
    assert!(stand_ins.contains(&b"clock_gettime"[..]));
    let imports = preload.imports().unwrap().into_iter().map(|symbol| symbol.name());
    let names = imports.chain(preload.exports().unwrap().into_iter().map(|symbol| symbol.name()));
    let shared: Vec<_> = names.filter(|name| stand_ins.contains(name)).map(String::from_utf8_lossy).collect();
    assert!(shared.is_empty(), "{shared:?}");
}

#[test]
fn a_launch_that_is_not_timed_takes_the_time_of_its_twin_or_an_estimate() {
    let whole = Probe::of("clocks:untimed", &[]);
    let twins = Probe::with("clocks:untimed", &[], &["--launch-count", "1"], &[]);
    let estimates = Probe::with("clocks:untimed", &[], &["--kernel", "none"], &[]);
    for (name, time) in &whole.told {
        twins.expect(name, *time, if name == "unlike" { 0.3 } else { 0.03 });
        estimates.expect(name, *time, 0.3);
    }
    let sources =
        |probe: &Probe| Vec::from_iter(probe.launches.iter().map(|launch| launch["supplied"]["from"].clone()));
    assert_eq!(sources(&twins)[1..], [["twin"; 7].as_slice(), &["estimate"]].concat());
    assert_eq!(sources(&estimates), ["estimate"; 9]);
    assert!(sources(&whole).iter().all(|from| from.is_null()));
    assert_eq!(twins.launches[1]["supplied"]["duration_ns"], twins.launches[0]["duration_ns"]);
    assert!(twins.outcome.report()["notes"][0].as_str().unwrap().contains("taken from timed twins"));
    estimates.outcome.expect_told(&["estimated from instructions and bytes"]);
}

#[test]
fn a_launch_that_migrated_pages_is_no_twin() {
    let probe = Probe::with("clocks:managed", &[], &["--launch-count", "1"], &[]);
    assert_eq!(probe.launches[1]["supplied"]["from"], "estimate");
    assert!(probe.told["second"] < probe.told["first"] / 2.0);
}

#[test]
fn the_estimate_of_a_copy_goes_by_its_bytes() {
    let probe = Probe::with("clocks:streaming", &["memory.l2_bytes=5242880"], &["--kernel", "none"], &[]);
    let at_peak = probe.told["bytes"] / probe.gpu.memory.megabytes_per_second() as f64;
    let supplied = probe.launches[0]["supplied"]["duration_ns"].as_f64().unwrap() / 1000.0;
    assert_near("the copy", supplied, 1.2 * at_peak, 0.2);
}
