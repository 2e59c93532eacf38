//! The timing model runs on every description that loads: here, with each number at each end of its range.

use std::path::Path;

use crate::support::{Build, Compiler, Finish, check_each, softwarp};
use softwarp_arch::{Description, Gpu};

fn loads(preset: &str, key: &str, value: u64) -> bool {
    let mut description = Description::load(preset.as_ref()).unwrap();
    description.set(key, &value.to_string(), String::new()).and_then(|()| description.finish()).is_ok()
}

/// The keys of a preset that hold a number, but for those that decide whether a launch fits.
fn keys(preset: &str) -> Vec<String> {
    let (printed, mut table, mut keys) = (Gpu::load(preset).unwrap().to_toml(), "", Vec::new());
    for line in printed.lines().filter(|line| !line.starts_with('#')) {
        match line.split_once(" = ") {
            Some((field, value)) if !table.is_empty() && value.parse::<u64>().is_ok() => {
                keys.push(format!("{table}.{field}"))
            }
            Some(_) => {}
            None => table = line.trim_matches(['[', ']']),
        }
    }
    let deciding = ["block.", "sm.register", "sm.max_warps", "memory.bytes", "historical.warp_granule"];
    keys.retain(|key| !deciding.iter().any(|start| key.starts_with(start)));
    keys
}

fn check_limits(preset: &str, keys: &[String], program: &Path, arguments: &[&str]) {
    // Every limit is 0, a power of ten or of two, or depends on another field.
    let mut candidates: Vec<u64> = (0..31).map(|bits| 1 << bits).chain([0, 1_000_000, 10_000_000]).collect();
    candidates.sort_unstable();
    check_each(keys, |key| {
        let valid = |value: &&u64| loads(preset, key, **value);
        let ends = [candidates.iter().find(valid), candidates.iter().rfind(valid)].map(|end| end.expect(key));
        let profile = |value| {
            let mut command = softwarp();
            command.args(["profile", "--threads", "1", "--gpu", preset, "--set", &format!("{key}={value}")]);
            command.arg(program).args(arguments).finish()
        };
        ends.into_iter().map(profile).filter(|outcome| !outcome.passed()).map(|outcome| outcome.to_string()).collect()
    });
}

/// Those that the default preset lacks, and those that decide how it is divided.
fn own_keys(preset: &str) -> Vec<String> {
    let (mut own, common) = (keys(preset), keys(Gpu::DEFAULT));
    own.retain(|key| !common.contains(key) || ["sm.sub_cores", "sm.warp_size"].contains(&key.as_str()));
    assert!(own.len() > 4, "{own:?}");
    own
}

#[test]
#[ignore = "slow"]
fn each_field_works_at_its_limits() {
    let keys = keys(Gpu::DEFAULT);
    assert!(keys.len() > 90, "{keys:?}");
    check_limits(Gpu::DEFAULT, &keys, &Build::new("command/every_part.cu").program(), &[]);
}

#[test]
fn each_historical_field_works_at_its_limits() {
    check_limits("radeon-r600", &own_keys("radeon-r600"), &Build::new("command/every_part.cu").program(), &[]);
}

#[test]
fn hipcc_each_of_amds_fields_works_at_its_limits() {
    let build = Build::new("timing/compute_unit.hip").compiler(Compiler::Hipcc);
    let program = build.flags(&["--offload-arch=gfx906", "--offload-arch=gfx1030"]).program();
    check_limits("rx-6900-xt", &own_keys("rx-6900-xt"), &program, &["race"]);
}
