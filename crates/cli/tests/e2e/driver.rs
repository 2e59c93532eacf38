//! The driver API, several devices, and the list of what is supported.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;

use crate::support::{Build, Finish, check_each, check_every_case, our_library, repository, run, scratch, under};

fn with_driver(source: &str) -> Build {
    let folder = our_library("libcuda.so.1").with_file_name("");
    Build::new(source).flags(&["-L", folder.to_str().unwrap(), "-lcuda", "-Xlinker=--allow-shlib-undefined"])
}

fn on_image(mode: &str, flags: &[&str]) -> std::process::Command {
    let mut command = under(mode, &["--json", "-"], with_driver("runtime/driver.cu").program());
    command.env("IMAGE", Build::new("runtime/driver.cu").flags(&["-DKERNEL_ONLY"]).flags(flags).program());
    command
}

#[test]
fn the_drivers_cases_pass() {
    let (program, image) = (
        with_driver("runtime/driver.cu").program(),
        Build::new("runtime/driver.cu").flags(&["-DKERNEL_ONLY", "-ptx"]).program(),
    );
    check_every_case(|| {
        let mut command = run(&[], &program);
        command.env("IMAGE", &image);
        command
    });
}

#[test]
fn texture_references_and_multicast_objects_work_in_every_mode() {
    for source in ["runtime/references.cu", "runtime/multicast.cu"] {
        let program = with_driver(source).program();
        for mode in ["run", "profile", "check"] {
            check_every_case(|| under(mode, &["--devices", "3"], &program));
        }
    }
}

/// `profile` samples a lane at a time, and `run` a whole chunk.
#[test]
fn both_ways_to_sample_a_texture_give_the_same_bits() {
    let program = Build::new("runtime/sampling.cu").program();
    let [quick, whole] = ["run", "profile"].map(|mode| under(mode, &[], &program).finish().expect_status(0).stdout);
    assert_eq!(quick.lines().count(), 5 * 49 + 4 * 25);
    assert_eq!(quick.lines().zip(whole.lines()).find(|(quick, whole)| quick != whole), None);
}

#[test]
fn a_cubin_gives_its_ptx_and_its_lines() {
    for flags in [&["-cubin", "-lineinfo"], &["-fatbin", "-lineinfo"]] {
        let outcome = on_image("profile", flags).arg("modules_and_libraries").finish().expect_status(0);
        assert!(outcome.stdout.starts_with("PASS"), "{outcome}");
        outcome.expect_profiled_line("runtime/driver.cu", "the kernel's line");
    }
    on_image("run", &["-cubin"]).arg("modules_and_libraries").finish().expect_status(125).expect_told(&["-lineinfo"]);
}

#[test]
fn a_closed_library_and_a_missing_call_are_each_named_once() {
    let folder = scratch();
    let program = folder.path().join("libcublas.so.13");
    fs::copy(with_driver("runtime/closed.cu").program(), &program).unwrap();
    let outcome =
        run(&[], program).finish().expect_status(125).expect_told(&["needs NVIDIA's own cuBLAS", "cuGreenCtxDestroy"]);
    assert_eq!(outcome.stderr.lines().count(), 2, "{outcome}");
}

#[test]
fn devices_and_processes_work_together() {
    let program = Build::new("runtime/devices.cu").program();
    for mode in ["run", "profile"] {
        check_every_case(|| under(mode, &["--devices", "2"], &program));
    }
    let outcome = run(&["--devices", "2", "--json", "-"], &program).arg("peers_copy_wait_and_access").finish();
    let report = outcome.expect_told(&["peer access to that is not enabled"]).report();
    assert_eq!([0, 1].map(|launch| report["launches"][launch]["device"].as_u64()), [Some(0), Some(1)]);
}

#[test]
fn check_sees_the_order_between_devices() {
    let program = Build::new("runtime/devices.cu").program();
    let races = |case: &str| {
        let outcome = under("check", &["--devices", "2", "--json", "-"], &program).arg(case).finish();
        assert!(outcome.stdout.starts_with("PASS"), "{outcome}");
        outcome.report()["findings"].as_array().unwrap().iter().filter(|finding| finding["kind"] == "data-race").count()
    };
    let names = run(&[], &program).finish().expect_status(0).stdout;
    let ordered = names.lines().filter(|name| name.starts_with("ordered_"));
    assert_eq!(ordered.map(races).collect::<Vec<_>>(), [0; 4]);
    assert_eq!(races("an_asynchronous_peer_copy_waits_for_no_other_device"), 1);
}

#[test]
fn cuda_visible_devices_selects_and_orders_physical_devices() {
    let program = Build::new("runtime/devices.cu").program();
    let devices = |list: Option<&str>| {
        let mut command = run(&["--devices", "3"], &program);
        let outcome =
            command.arg("lists_the_visible_devices").envs(list.map(|it| ("CUDA_VISIBLE_DEVICES", it))).finish();
        let lines: Vec<_> = outcome.stdout.lines().filter(|line| *line != "PASS").map(str::to_owned).collect();
        assert!(outcome.passed() && outcome.stderr.contains("hides every device") == lines.is_empty(), "{outcome}");
        lines
    };
    let all = devices(None);
    assert_eq!(BTreeSet::from_iter(all.iter().flat_map(|line| line.split(' '))).len(), 6, "{all:?}");
    let uuid = |device: usize| all[device].split_once(' ').unwrap().1;
    let by_uuid = format!("{},{}", uuid(2), &uuid(1)[..8]);
    let lists: [(&str, &[usize]); 8] = [
        ("1", &[1]),
        ("2, 0,1", &[2, 0, 1]),
        ("0,2,-1,1", &[0, 2]),
        ("1,3,0", &[1]),
        (&by_uuid, &[2, 1]),
        ("GPU-", &[]),
        ("", &[]),
        ("-1", &[]),
    ];
    for (list, chosen) in lists {
        assert_eq!(devices(Some(list)), Vec::from_iter(chosen.iter().map(|device| all[*device].clone())), "{list}");
    }
}

/// What the user is told of each case that ends in a fault.
const STRAY_STORES: [(&str, &str); 13] = [
    ("to_a_pool_that_is_not_open", "device 1 has no access"),
    ("to_a_pool_that_is_only_readable", "read-only for device 1"),
    ("to_a_host_pool_that_was_closed", "device 0 has no access"),
    ("to_an_imported_pool_that_is_not_open", "device 1 has no access"),
    ("to_a_read_only_mapping", "read-only for device 0"),
    ("to_a_mapping_of_another_device", "device 1 has no access"),
    ("to_an_unmapped_part", "no memory is mapped there"),
    ("to_a_peer_that_was_reset", "peer access to that is not enabled"),
    ("to_memory_registered_read_only", "read-only for device 0"),
    ("after_managed_memory", "allocation of 1024 bytes"),
    ("before_pinned_memory", "1024 bytes before an allocation"),
    ("to_freed_pinned_memory", "freed"),
    ("by_a_carry_out_of_the_last_byte", "allocation of 1 byte"),
];

#[test]
fn memory_keeps_to_its_permissions_and_lifetimes() {
    let program = with_driver("runtime/memory.cu").program();
    let listing = run(&[], &program).finish().expect_status(0).stdout;
    check_each(&Vec::from_iter(listing.lines()), |case| {
        let told = case.strip_prefix("stray_store_").map(|name| STRAY_STORES.iter().find(|(known, _)| *known == name));
        let complain = |mode| {
            let mut command = under(mode, &["--devices", "2"], &program);
            let outcome = command.arg(case).envs((mode == "check").then_some(("CHECKED", "1"))).finish();
            let is_right = match told {
                Some(told) => outcome.stdout.starts_with("PASS") && outcome.stderr.contains(told.unwrap().1),
                None => outcome.passed(),
            };
            (!is_right).then(|| outcome.to_string())
        };
        ["run", "profile", "check"].into_iter().filter_map(complain).collect()
    });
}

/// Names without their versions. The build lists each symbol of each shim, and whether it is supported.
fn calls(libraries: &[&str]) -> [BTreeSet<String>; 2] {
    let [mut supported, mut missing] = [BTreeSet::new(), BTreeSet::new()];
    let folder = our_library("libsoftwarp_preload.so").with_file_name("calls");
    for library in libraries {
        for line in fs::read_to_string(folder.join(format!("{library}.txt"))).unwrap().lines() {
            let (name, has) = line.split_once(' ').unwrap();
            let name = name.rsplit_once("_v").filter(|(_, version)| version.len() == 1).map_or(name, |(name, _)| name);
            if has == "true" { &mut supported } else { &mut missing }.insert(name.to_owned());
        }
    }
    let missing = &missing - &supported;
    [supported, missing].map(|names| names.into_iter().filter(|name| name.starts_with(['c', 'h', 'n'])).collect())
}

fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let text = names.into_iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(" ");
    textwrap::fill(&text, textwrap::Options::new(120).break_words(false))
}

/// `UPDATE=1` rewrites the page.
#[test]
fn the_page_of_what_is_supported_is_current() {
    let mut page = "# Supported instructions and calls\n\n\
        This page is generated from the code's own tables: `UPDATE=1 scripts/test what_is_supported` rewrites it.\n\
        [differences.md](differences.md) gives the limits within these.\n\n## PTX\n"
        .to_owned();
    for (group, opcodes) in softwarp_ptx::INSTRUCTIONS {
        _ = write!(page, "\n**{group}**\n\n{}\n", listed(BTreeSet::from_iter(opcodes.iter().copied())));
    }
    let apis: [(_, &[_]); 3] = [
        ("The CUDA runtime", &["libcudart.so.12", "libcudart.so.13"]),
        ("The CUDA driver", &["libcuda.so.1"]),
        ("HIP", &["libamdhip64.so.5", "libamdhip64.so.6"]),
    ];
    for (api, libraries) in apis {
        let [supported, missing] = calls(libraries).map(|names| listed(names.iter().map(String::as_str)));
        _ = write!(page, "\n## {api}\n\n{supported}\n\nThese answer \"not supported\":\n\n{missing}\n");
    }
    let libraries = [
        ("cuBLAS", "libcublas.so.13"),
        ("cuBLASLt", "libcublasLt.so.13"),
        ("cuFFT", "libcufft.so.12"),
        ("cuRAND", "libcurand.so.10"),
        ("NVML", "libnvidia-ml.so.1"),
    ];
    page += "\n## Libraries\n\nAny other call answers \"not supported\". \
        cuBLAS's calls have their `_64` forms too.\n";
    for (name, library) in libraries {
        let [supported, _] = calls(&[library]);
        _ = write!(
            page,
            "\n**{name}**\n\n{}\n",
            listed(supported.iter().map(String::as_str).filter(|name| !name.ends_with("_64")))
        );
    }
    let path = repository().join("docs/supported.md");
    if std::env::var_os("UPDATE").is_some() {
        fs::write(&path, &page).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == page, "docs/supported.md is out of date");
}
