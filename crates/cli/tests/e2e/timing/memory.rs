//! Coalescing, banks, caches, DRAM and the link.

use std::collections::BTreeSet;

use softwarp_report::{Action, Metric};

use super::{Probe, assert_near};

#[test]
fn sectors_are_exact_for_known_strides() {
    let probe = Probe::of("memory:global_strides", &[]);
    let mut launches = 0..;
    for (stride, offset) in [0, 1, 2, 3, 4, 8, 32, 33].into_iter().flat_map(|stride| [(stride, 0), (stride, 1)]) {
        for (bytes, launch) in [1, 4, 8, 16].into_iter().zip(&mut launches) {
            let sectors: BTreeSet<u32> = (0..32).map(|lane| (lane * stride + offset) * bytes / 32).collect();
            for action in [Action::Load, Action::Store] {
                let counted =
                    [Metric::GlobalRequests, Metric::GlobalSectors].map(|metric| probe.metric(launch, metric(action)));
                assert_eq!(
                    counted,
                    [1.0, sectors.len() as f64],
                    "{action:?} of {bytes} bytes, stride {stride}, offset {offset}"
                );
            }
        }
    }
    assert_eq!(launches.next(), Some(probe.launches.len()));
}

#[test]
fn bank_conflicts_are_exact_for_known_strides() {
    for banks in [32u32, 16] {
        let probe = Probe::of("memory:shared_strides", &[&format!("shared.banks={banks}")]);
        let conflicts =
            |launch| [Action::Load, Action::Store].map(|action| probe.metric(launch, Metric::BankConflicts(action)));
        let cases = [1u32, 2, 3, 4, 6, 8, 16, 24, 32, 33].into_iter().flat_map(|stride| [(stride, 1), (stride, 2)]);
        for (launch, (stride, words)) in cases.enumerate() {
            let (groups, ways) = (32 * words / banks, (banks / words).min(1 << stride.trailing_zeros()));
            assert_eq!(
                conflicts(launch),
                [f64::from(groups * (ways - 1)); 2],
                "{banks} banks, stride {stride} of {words} words"
            );
        }
        assert_eq!(conflicts(20), [0.0; 2], "a broadcast");
    }
}

#[test]
fn shared_memory_makes_one_pass_a_cycle() {
    let probe = Probe::of("memory:shared_throughput", &[]);
    [1, 4, 32].into_iter().for_each(|ways| probe.expect(&format!("cycles.{ways}"), ways, 0.04));
}

#[test]
fn a_chain_of_loads_costs_the_latency_of_its_level() {
    let small_l2 = ["memory.l2_bytes=2097152", "l2.partitions=1", "dram.refresh_ns=0"];
    for options in [&[][..], &["--clock", "1000"]] {
        let probe = Probe::with("memory:latencies", &small_l2, options, &[]);
        let (gpu, mhz) =
            (&probe.gpu, options.get(1).map_or(probe.gpu.sm.clock_mhz.into(), |mhz| mhz.parse::<f64>().unwrap()));
        // The memory's clocks stay as they are.
        let l2 =
            f64::from(gpu.l1.latency_cycles) + f64::from(gpu.l2.latency_cycles) * mhz / f64::from(gpu.l2.clock_mhz);
        probe.expect("shared", gpu.shared.latency_cycles, 0.02);
        probe.expect("l1", gpu.l1.latency_cycles, 0.02);
        probe.expect("l1_large", gpu.l1.latency_cycles, 0.02);
        probe.expect("l1_carved_out", l2, 0.02);
        probe.expect("l2", l2, 0.02);
        probe.expect("dram", l2 + f64::from(gpu.dram.latency_ns) * mhz / 1000.0, 0.02);
    }
}

/// In bytes for each cycle in which the SMs were at work.
fn read_rates(changes: &[&str]) -> (Probe, Vec<f64>) {
    let probe = Probe::with("memory:bandwidth", changes, &["--flush-caches"], &[]);
    let rate = |launch| probe.metric(launch, Metric::DramReadBytes) / probe.metric(launch, Metric::ActiveCycles);
    let rates = (0..probe.launches.len()).map(rate).collect();
    (probe, rates)
}

#[test]
fn bandwidth_rises_with_occupancy_to_drams_peak() {
    let (Probe { gpu, .. }, rates) = read_rates(&[]);
    assert!(rates.windows(2).take(5).all(|pair| pair[1] > 1.1 * pair[0]), "{rates:?}");
    // Far from the peak it is as Little's law says.
    assert_near("the rate of two warps", rates[1], 2.0 * rates[0], 0.05);
    let peak = f64::from(2 * gpu.memory.clock_mhz * gpu.memory.bus_bits / 8) / f64::from(gpu.sm.clock_mhz);
    let awake = 1.0 - f64::from(gpu.dram.refresh_ns) / f64::from(gpu.dram.refresh_interval_ns);
    assert_near("the highest rate", rates[6], peak * awake, 0.1);
}

#[test]
fn misses_in_flight_limit_bandwidth() {
    let (Probe { gpu, .. }, rates) = read_rates(&["l1.misses_in_flight=16", "l2.partitions=1", "dram.refresh_ns=0"]);
    let nanoseconds =
        f64::from(gpu.l2.latency_cycles) * 1000.0 / f64::from(gpu.l2.clock_mhz) + f64::from(gpu.dram.latency_ns);
    let latency = f64::from(gpu.l1.latency_cycles) + nanoseconds * f64::from(gpu.sm.clock_mhz) / 1000.0;
    assert_near("the rate", rates[6], f64::from(gpu.sm.count * 16 * 128) / latency, 0.06);
}

#[test]
fn l2_stays_warm_between_kernels_unless_it_is_flushed() {
    let [warm, flushed] =
        [&[][..], &["--flush-caches"]].map(|options| Probe::with("memory:twice", &["l2.partitions=1"], options, &[]));
    assert_eq!([Metric::DramReadBytes, Metric::L2HitRate].map(|metric| warm.metric(1, metric)), [0.0, 100.0]);
    assert_near("the data and the code", flushed.metric(1, Metric::DramReadBytes), 4194304.0, 0.001);
    assert_eq!([Metric::L2HitRate, Metric::WarmL2Sectors].map(|metric| flushed.metric(1, metric)), [0.0, 0.0]);
    assert_eq!(warm.metric(1, Metric::WarmL2Sectors), 4194304.0 / 32.0);
    assert_eq!([&warm, &flushed].map(|probe| probe.outcome.stderr.contains("L2 was warm")), [true, false]);
    assert_eq!(warm.metric(1, Metric::L1HitRate), 0.0);
    assert_eq!(flushed.cycles(0), flushed.cycles(1));
    assert!(warm.cycles(1) < flushed.cycles(1));
    let half = Probe::of("memory:twice", &["l2.partitions=1", "memory.l2_bytes=3145728"]);
    assert!(
        half.metric(0, Metric::DramReadBytes) > 1e6 && half.outcome.stderr.contains("warm in part"),
        "{}",
        half.outcome
    );
}

#[test]
fn local_memory_interleaves_lanes_and_atomics_on_one_word_take_turns() {
    let probe = Probe::of("memory:local_and_atomics", &[]);
    let sectors =
        |action| probe.metric(0, Metric::LocalSectors(action)) / probe.metric(0, Metric::LocalRequests(action));
    assert_eq!([sectors(Action::Store), sectors(Action::Load)], [4.0, 32.0]);
    let turns_ns = 65536.0 * f64::from(probe.gpu.l2.float_atomic_ps) / 1000.0;
    assert_near("the time", probe.metric(2, Metric::Duration), turns_ns, 0.05);
    assert!(probe.cycles(1) < probe.cycles(2) / 20.0);
}

#[test]
fn host_memory_comes_over_the_link() {
    const BYTES: f64 = (16 << 20) as f64;
    let probe = Probe::of("memory:link", &[]);
    let link = &probe.gpu.link;
    let microseconds = BYTES / f64::from(link.megabytes_per_second);
    for name in ["to_device", "to_host", "mapped", "prefetch", "prefetch_back"] {
        probe.expect(name, microseconds, 0.03);
    }
    probe.expect("pageable", BYTES / f64::from(link.pageable_megabytes_per_second), 0.03);
    assert_eq!(probe.metric(0, Metric::LinkReadBytes), BYTES);
    assert_eq!([1, 2, 3].map(|launch| probe.metric(launch, Metric::MigratedBytes)), [BYTES, 0.0, 0.0]);
    assert!(probe.told["faulting"] > microseconds + f64::from(link.fault_ns) / 1000.0);
    assert!(probe.told["migrated"].max(probe.told["prefetched"]) < microseconds / 10.0);
}

#[test]
fn a_peers_memory_comes_over_its_own_link() {
    const BYTES: f64 = (16 << 20) as f64;
    for rate in [20_000, 100_000] {
        let probe =
            Probe::with("memory:peers", &[&format!("link.peer_megabytes_per_second={rate}")], &["--devices", "2"], &[]);
        ["read", "copy"].into_iter().for_each(|name| probe.expect(name, BYTES / f64::from(rate), 0.05));
        assert_eq!([Metric::PeerReadBytes, Metric::L2Sectors].map(|metric| probe.metric(0, metric)), [BYTES, 0.0]);
    }
}

#[test]
fn l2_writes_back_what_is_dirty_beyond_its_share() {
    let written = |percent: u32| {
        let changes = ["memory.l2_bytes=4194304", "l2.partitions=1", &format!("l2.dirty_percent={percent}")];
        Probe::with("memory:dirty", &changes, &["--flush-caches"], &[]).metric(0, Metric::DramWriteBytes) / 1048576.0
    };
    assert_near("the MiB beyond a half", written(50), 1.0, 0.1);
    assert_near("the MiB beyond a quarter", written(25), 2.0, 0.1);
    assert!(written(100) < 0.1);
}
