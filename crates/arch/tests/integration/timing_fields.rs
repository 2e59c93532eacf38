//! The fields that the timing model reads: their limits, and what a description that lacks them gets.

use crate::support::{load, set};
use softwarp_arch::timing::SchedulerPolicy;
use softwarp_arch::{Demand, Gpu};

const FIRST_RELEASE: &str = include_str!("../frozen/format-1.toml");

/// Each line of the default preset that sets a timing field, with its table.
fn timing_lines() -> Vec<(String, String)> {
    let printed = Gpu::load(Gpu::DEFAULT).unwrap().to_toml();
    let tables = printed[printed.find("[scheduler]").unwrap()..].split("\n\n");
    let lines = |table: &str| {
        let (name, lines) = table.split_once('\n').unwrap();
        Vec::from_iter(lines.lines().map(|line| (name.trim_matches(['[', ']']).to_owned(), line.to_owned())))
    };
    tables.flat_map(lines).collect()
}

#[test]
fn every_number_has_an_upper_limit_that_names_it() {
    let numbers = timing_lines().into_iter().filter(|(_, line)| !line.contains('"') && !line.ends_with("true"));
    let keys: Vec<_> = numbers.map(|(table, line)| format!("{table}.{}", line.split(' ').next().unwrap())).collect();
    assert!(keys.len() > 80, "{keys:?}");
    for key in keys {
        let error = set(&key, "2147483648").expect_err(&key);
        assert!(error.starts_with(&format!("--set: `{key}` = 2147483648 must be ")), "{error}");
    }
}

#[test]
fn mistakes_name_the_key_and_the_line() {
    let mistakes = [
        ("l2.latency_ns = 100", "there is no key `l2.latency_ns`; the nearest is `l2.latency_cycles`"),
        ("dram.latency_cycles = 9", "there is no key `dram.latency_cycles`; the nearest is `dram.latency_ns`"),
        ("l2.size_mb = 50", "there is no key `l2.size_mb`; the nearest is `memory.l2_bytes`"),
        ("l1.wyas = 2", "there is no key `l1.wyas`; the nearest is `l1.ways`"),
        ("pipe.fp64.lane = 2", "there is no key `pipe.fp64.lane`; the nearest is `pipes.fp64.lanes`"),
        ("l1.bytes = '50 MB'", "`l1.bytes` takes a whole number of bytes, such as 262144, not \"50 MB\""),
        ("l1.latency_cycles = 2.5", "`l1.latency_cycles` takes a whole number of cycles, such as 32, not 2.5"),
        ("dram.refresh_interval_ns = '4us'", "`dram.refresh_interval_ns` takes a whole number of nanoseconds, such"),
        ("link.megabytes_per_second = 1e3", "`link.megabytes_per_second` takes a whole number of MB/s, such as"),
        ("sm.carveout_bytes = 8192", "`sm.carveout_bytes` takes a list of whole numbers of bytes, such as [0, 8192"),
        (
            "scheduler.policy = 'round-robbin'",
            "`scheduler.policy` cannot be `round-robbin`; the nearest is `round-robin`",
        ),
        ("scheduler.policy = 2", "`scheduler.policy` takes text in quotes"),
        ("pipes.fp32.lanes = 0", "`pipes.fp32.lanes` = 0 must be from 1 to 65536"),
        ("shared.banks = 24", "`shared.banks` = 24 must be a power of two from 4 to 64"),
        ("l1.line_bytes = 16", "`l1.sector_bytes` = 32 is more than `l1.line_bytes` = 16"),
        ("dram.channel_stretch_bytes = 64", "`l1.line_bytes` = 128 is more than `dram.channel_stretch_bytes` = 64"),
        ("dram.refresh_ns = 3900", "`dram.refresh_ns` = 3900 must be less than `dram.refresh_interval_ns` = 3900"),
        ("l1 = { bytes = 16777216, line_bytes = 32 }", "`l1.bytes` = 16777216 is more than 131072 times"),
    ];
    for (text, problem) in mistakes {
        let error = load(&format!("base = 'h100'\n{text}")).unwrap_err();
        assert!(error.starts_with(&format!("my.toml:2: {problem}")), "{error}");
    }
}

#[test]
fn a_policy_answers_to_other_spellings() {
    use SchedulerPolicy::*;
    for (spelling, policy) in [("two-level", TwoLevel), ("Round_Robin", RoundRobin), ("GTO", GreedyThenOldest)] {
        assert_eq!(set("scheduler.policy", spelling).unwrap().scheduler.policy, policy);
    }
}

#[test]
fn a_description_without_them_takes_the_nearest_presets() {
    let unvalidated = Gpu { validation: "not validated against a card".to_owned(), ..Gpu::load("a100").unwrap() };
    assert_eq!(load(FIRST_RELEASE).unwrap(), unvalidated);
    for (capability, preset) in
        [("6.1", "v100"), ("7.5", "t4"), ("8.7", "rtx-3090"), ("8.9", "l40"), ("12.1", "rtx-5090")]
    {
        let (gpu, preset) = (load(&FIRST_RELEASE.replace("[8, 0]", capability)).unwrap(), Gpu::load(preset).unwrap());
        assert_eq!((gpu.pipes, gpu.l1, gpu.sm.carveout_bytes), (preset.pipes, preset.l1, preset.sm.carveout_bytes));
    }
    let gpu = load(&format!("{FIRST_RELEASE}[l1]\nways = 7")).unwrap();
    assert_eq!((gpu.l1.ways, gpu.l1.bytes), (7, 192 << 10));
}

#[test]
fn they_refuse_nothing_that_the_first_release_accepted() {
    let extremes = [
        ("sm.count", ["1", "65536"]),
        ("sm.clock_mhz", ["1", "1000000"]),
        ("sm.sub_cores", ["1", "64"]),
        ("sm.shared_bytes", ["233472", "16777216"]),
        ("memory.bus_bits", ["8", "1048576"]),
        ("memory.l2_bytes", ["0", "2147483647"]),
    ];
    let first = |name: &&str| Gpu::load(name).unwrap().design().has_independent_threads;
    for (key, values) in extremes {
        for (preset, value) in Gpu::preset_names().filter(first).flat_map(|preset| values.map(|value| (preset, value)))
        {
            assert_eq!(load(&format!("base = '{preset}'\n{key} = {value}")).err(), None);
        }
    }
}

#[test]
fn the_carveout_is_the_smallest_that_serves() {
    let kib = |gpu: &Gpu, threads, shared_kib: u32, preferred_carveout| {
        let demand = Demand {
            threads,
            registers_per_thread: 32,
            shared_bytes: shared_kib << 10,
            preferred_carveout,
            ..Demand::default()
        };
        let occupancy = gpu.occupancy(demand);
        (occupancy.blocks_per_sm, occupancy.carveout_bytes >> 10)
    };
    let (h100, v100) = (Gpu::load("h100").unwrap(), Gpu::load("v100").unwrap());
    assert_eq!(kib(&h100, 1024, 0, None), (2, 8));
    assert_eq!(kib(&v100, 1024, 0, None), (2, 0));
    assert_eq!(kib(&h100, 256, 8, None), (8, 100));
    assert_eq!(kib(&h100, 256, 8, Some(0)), (1, 16));
    assert_eq!(kib(&h100, 256, 8, Some(100)), (8, 228));
    // Whatever `sm.shared_bytes` becomes, it is the largest size.
    assert_eq!(kib(&set("sm.shared_bytes", "409600").unwrap(), 256, 47, None), (8, 400));
    assert_eq!(kib(&set("sm.carveout_bytes", "[999999]").unwrap(), 1024, 0, None), (2, 228));
}

#[test]
fn what_releases_with_them_printed_keeps_every_value() {
    for frozen in [
        include_str!("../frozen/format-1-timing.toml"),
        include_str!("../frozen/format-1-amd.toml"),
        include_str!("../frozen/format-1-historical.toml"),
    ] {
        let printed = load(frozen).unwrap().to_toml();
        // Fields may have come between them since.
        let mut lines = printed.lines();
        for line in frozen.lines().filter(|line| !line.starts_with('#')) {
            assert!(lines.any(|other| other == line), "`{line}` is lost");
        }
    }
}
