//! `libamdhip64`: its cases, how a process ends, and its symbols and errors against AMD's own libraries.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use object::read::elf::{ElfFile64, Sym};
use object::{Endianness, elf};

use super::{CANNOT_RUN, TWO_GPUS, case, hipcc, version_5, version_6};
use crate::support::{Build, Finish, check_each, isolated, our_library, programs, run, tool};

const SEGMENTATION_FAULT: i32 = 128 + 11;

fn check_cases(build: &Build, settings: &[(&str, &[&str])]) {
    assert!(!settings.is_empty());
    let listing = run(&[], build.program()).finish().expect_quiet_success().stdout;
    let names: Vec<_> = listing.lines().filter(|name| !name.starts_with("process_")).collect();
    assert!(names.len() > 20, "{listing}");
    check_each(&names, |name| {
        let outcomes = settings.iter().map(|&(mode, options)| (mode, case(mode, options, build, name).finish()));
        let failed =
            outcomes.filter(|(mode, outcome)| !outcome.passed() || (*mode == "run" && !outcome.stderr.is_empty()));
        failed.map(|(_, outcome)| outcome.to_string()).collect()
    });
}

#[test]
fn hipcc_cases_pass() {
    let [gcn, rdna] = TWO_GPUS.map(|gpu| ["--gpu", gpu]);
    check_cases(&version_5(), &[("run", &gcn), ("run", &rdna), ("profile", &rdna)]);
}

#[test]
fn hipcc_rocm6_cases_pass() {
    check_cases(&version_6(), &[("run", &[])]);
}

fn check_services(build: &Build, options: &[&str]) {
    let greeting = |block, blocks| format!("block {block} of {blocks}, 2.50 0x10000000000\n");
    let printed = |name| case("run", options, build, name).finish().expect_quiet_success().stdout;
    let in_order = |[first, second]: [u32; 2]| format!("host\n{}{}PASS\n", greeting(first, 2), greeting(second, 2));
    let both = printed("process_prints");
    assert!([[0, 1], [1, 0]].map(in_order).contains(&both), "{both}");
    assert_eq!(printed("process_exits_without_waiting"), format!("PASS\n{}", greeting(0, 1)));

    let two_devices = [options, &["--devices", "2"]].concat();
    case("run", &two_devices, build, "process_has_two_devices").finish().expect_quiet_success();

    let reported = [options, &["--json", "-"]].concat();
    for (name, kind, file, code, told) in [
        ("process_asserts", "assertion", "runtime_process.h", "void insist(", "threadIdx.x < limit"),
        ("process_faults", "out-of-bounds", "runtime.hip", "void store(", "past the end of an allocation of 400 bytes"),
    ] {
        let outcome = case("run", &reported, build, name).finish().expect_status(1).expect_told(&[told]);
        assert!(outcome.stdout.starts_with("PASS\n"), "{outcome}");
        let source = fs::read_to_string(programs("hip").join(file)).unwrap();
        let line = source.lines().position(|line| line.contains(code)).unwrap() + 1;
        let finding = &outcome.report()["findings"][0];
        assert!(finding["kind"] == kind && finding["locations"][0]["line"] == line, "{outcome}");
    }
}

#[test]
fn hipcc_kernels_print_assert_and_fault() {
    TWO_GPUS.iter().for_each(|gpu| check_services(&version_5(), &["--gpu", gpu]));
}

#[test]
fn hipcc_rocm6_kernels_print_assert_and_fault() {
    check_services(&version_6(), &[]);
}

#[test]
fn hipcc_messages_use_hips_names() {
    let outcome = |name| case("run", &[], &version_5(), name).finish();
    let unsupported =
        outcome("process_calls_what_is_unsupported").expect_told(&["hipErrorNotSupported", "docs/supported.md"]);
    assert!(
        unsupported.stdout == "PASS\n" && unsupported.stderr.matches("hipIpcGetMemHandle").count() == 1,
        "{unsupported}"
    );
    unsupported.expect_status(CANNOT_RUN);
    outcome("process_dereferences_a_device_pointer").expect_status(SEGMENTATION_FAULT).expect_told(&["hipMemcpy"]);
}

#[test]
fn hipcc_programs_see_the_devices_that_the_environment_shows() {
    let devices = |variables: &[(&str, &str)]| {
        let mut command = case("run", &["--devices", "3"], &version_5(), "process_lists_the_visible_devices");
        let listing = command.envs(variables.iter().copied()).finish().expect_status(0).stdout;
        Vec::from_iter(listing.lines().filter(|line| *line != "PASS").map(str::to_owned))
    };
    let ([rocr, hip, cuda], all) =
        (["ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"], devices(&[]));
    let by_uuid = format!("{},0", all[2].split_once(' ').unwrap().1);
    assert_eq!(devices(&[(cuda, "1")]), [&*all[1]]);
    assert_eq!(devices(&[(hip, "2,0"), (cuda, "1")]), [&*all[2], &*all[0]]);
    assert_eq!(devices(&[(rocr, &by_uuid), (hip, "1,0,2")]), [&*all[0], &*all[2]]);
    assert_eq!(devices(&[(hip, "-1")]), [""; 0]);
}

#[test]
fn hipcc_damaged_code_is_an_error() {
    let outcome = case("run", &[], &version_5(), "process_loads_damaged_code").finish().expect_status(CANNOT_RUN);
    assert!(outcome.stdout == "PASS\n" && outcome.stderr.matches("malformed").count() == 3, "{outcome}");
}

#[test]
fn hipcc_programs_load_none_of_rocm() {
    let maps = case("run", &[], &version_5(), "process_lists_its_mappings").finish().expect_quiet_success().stdout;
    let is_rocm = |line: &&str| ["libamdhip64", "libhsa", "libamd_comgr"].iter().any(|name| line.contains(name));
    let files: BTreeSet<_> =
        maps.lines().filter(is_rocm).map(|line| PathBuf::from(&line[line.find('/').unwrap()..])).collect();
    assert_eq!(files, ["libamdhip64.so.5", "libamdhip64.so.6"].map(our_library).into());
}

/// As `NAME@VERSION`.
fn functions(library: &Path) -> BTreeSet<String> {
    let bytes = fs::read(library).unwrap();
    let file = ElfFile64::<Endianness>::parse(&*bytes).unwrap();
    let (endian, symbols) = (file.endian(), file.elf_dynamic_symbol_table());
    let versions = file.elf_section_table().versions(endian, &*bytes).unwrap().unwrap();
    let defined =
        symbols.enumerate().filter(|(_, symbol)| symbol.st_type() == elf::STT_FUNC && !symbol.is_undefined(endian));
    let versioned = |(index, symbol)| {
        let version = versions.version(versions.version_index(endian, index)).unwrap().unwrap();
        String::from_utf8([symbols.symbol_name(endian, symbol).unwrap(), b"@", version.name()].concat()).unwrap()
    };
    defined.map(versioned).collect()
}

/// Ours has the symbols of the later releases of HIP 5 too.
#[test]
fn hipcc_symbols_and_errors_are_those_of_version_5() {
    let folder = Path::new("/usr/lib").join(format!("{}-linux-gnu", std::env::consts::ARCH));
    let (ours, theirs) = (functions(&our_library("libamdhip64.so.5")), functions(&folder.join("libamdhip64.so.5")));
    assert!(theirs.contains("hipMalloc@hip_4.2"));
    assert_eq!(theirs.difference(&ours).collect::<Vec<_>>(), [""; 0]);

    let program = hipcc("runtime_errors.cpp").flags(&["--offload-arch=gfx906", "--cuda-host-only"]).program();
    let theirs = isolated(&program).finish().expect_status(0).stdout;
    assert!(theirs.contains("hipErrorNotReady"));
    assert_eq!(run(&[], &program).finish().expect_quiet_success().stdout, theirs);
}

#[test]
fn hipcc_rocm6_symbols_are_those_of_version_6() {
    let (ours, theirs) = (functions(&our_library("libamdhip64.so.6")), functions(&tool("rocm6/lib/libamdhip64.so.6")));
    assert!(theirs.contains("hipGetDevicePropertiesR0600@hip_6.0"));
    assert_eq!(ours.symmetric_difference(&theirs).collect::<Vec<_>>(), [""; 0]);
}
