//! The tour, and its pairs.

use std::fs;

use serde_json::Value;

use super::names_in;
use crate::support::{Finish, Outcome, isolated, repository, scratch, softwarp};

fn demo(arguments: &[&str]) -> Outcome {
    softwarp().env("SOFTWARP_NVCC", "/absent").env("PATH", "").arg("demo").args(arguments).finish()
}

#[test]
fn the_tour_needs_no_toolkit_and_each_slow_kernel_is_slow_for_its_reason() {
    let outcome = demo(&["--json", "-"]).expect_quiet_success();
    let report = outcome.report();
    let launch =
        |name: &str| report["launches"].as_array().unwrap().iter().find(|each| each["kernel"] == name).unwrap();
    let pairs = [
        ("mixed_warps", "sorted_warps", "divergence"),
        ("down_columns", "along_rows", "uncoalesced-access"),
        ("unpadded_tile", "padded_tile", "bank-conflicts"),
        ("few_warps", "many_warps", "low-occupancy"),
        // Its fault is the number of its instructions, whatever they wait for.
        ("library_sines", "hardware_sines", ""),
        ("one_thread", "many_threads", "too-few-blocks"),
    ];
    let time = |launch: &Value| launch["duration_ns"].as_f64().unwrap();
    for (slow, fast, cause) in pairs {
        assert!(time(launch(slow)) > 1.5 * time(launch(fast)), "{slow} in {outcome}");
        assert!(cause.is_empty() || launch(slow)["bottlenecks"][0]["cause"] == cause, "{slow} in {outcome}");
        assert!([slow, fast].iter().all(|name| outcome.stdout.contains(&format!("\n  {name} "))), "{outcome}");
    }
    for measured in ["32 sectors per load", "4 sectors per load", "32 wavefronts", "1 wavefront ", "\nPASS: "] {
        assert!(outcome.stdout.contains(measured), "no `{measured}` in {outcome}");
    }
}

#[test]
fn one_pair_comes_with_its_reports_and_its_source_from_any_folder() {
    let folder = scratch();
    let outcome = softwarp()
        .args(["demo", "--gpu", "a100", "bank-conflicts"])
        .current_dir(&folder)
        .finish()
        .expect_quiet_success();
    assert!(outcome.passed() && outcome.stdout.contains("A100"), "{outcome}");
    for part in ["unpadded_tile <<<108, 1024>>>", "\npadded_tile <<<", "32-way bank conflict", "sum += tile[lane]"] {
        assert!(outcome.stdout.contains(part), "no `{part}` in {outcome}");
    }
}

#[test]
fn the_released_names_are_listed_and_others_refused() {
    let list = demo(&["list"]).expect_quiet_success().stdout;
    for name in ["mandelbrot", "saxpy", "reduce", "divergence"] {
        assert!(list.lines().any(|line| line.starts_with(&format!("{name} "))), "{list}");
    }
    assert_eq!(demo(&["--gpu", "a100", "--json", "-", "reduce"]).expect_quiet_success().report()["gpu"], "a100");
    demo(&["absent"]).expect_status(2).expect_told(&["absent"]);
}

#[test]
fn the_demos_ptx_is_built_from_the_examples_and_names_no_folder_of_the_builder() {
    let (fresh, committed) = (scratch(), repository().join("crates/demos/ptx"));
    isolated(repository().join("crates/demos/build-ptx")).arg(fresh.path()).finish().expect_quiet_success();
    assert_eq!(names_in(fresh.path()), names_in(&committed));
    for name in names_in(&committed) {
        let [fresh, committed] =
            [fresh.path(), &committed].map(|folder| fs::read_to_string(folder.join(&name)).unwrap());
        // The bytes of inlined functions' names hold a hash of the checkout's path.
        let is_code = |line: &&str| !line.starts_with("//") && !line.starts_with(".b8 ");
        let code = |ptx: &str| ptx.lines().filter(is_code).collect::<Vec<_>>().join("\n");
        assert!(code(&fresh) == code(&committed), "{name} is stale; run crates/demos/build-ptx");
        assert!(committed.contains("\"examples/") && !committed.contains("\"/"), "{name}");
    }
}

#[test]
fn the_generations_show_what_wave_size_and_simd_width_do() {
    let outcome = demo(&["generations"]).expect_quiet_success();
    // Alone, full and split.
    let shares = |gpu: &str| -> Vec<u32> {
        let row = outcome.stdout.lines().find(|line| line.trim_start().starts_with(gpu)).expect(gpu);
        row.split_whitespace().filter_map(|cell| cell.strip_suffix('%')?.parse().ok()).collect()
    };
    let [gcn, rdna, r600, hopper] = ["mi50", "rx-6900-xt", "radeon-r600", "h100"].map(shares);
    assert!(gcn[0] > 80 && rdna[0] < 30 && hopper[0] < 30, "a narrow SIMD hides the wait: {outcome}");
    assert!(gcn[2].abs_diff(gcn[1] / 2) <= 1 && rdna[2] == rdna[1], "only a wave of 64 splits: {outcome}");
    assert_eq!(r600[1], 20, "a chain fills one slot of five: {outcome}");
}

#[test]
fn hipcc_the_demos_machine_code_is_built_from_its_example() {
    let fresh = scratch();
    let mut build = isolated(repository().join("crates/demos/build-amd-code"));
    build.arg(fresh.path()).finish().expect_quiet_success();
    let [fresh, committed] = [fresh.path(), &repository().join("crates/demos/amd")]
        .map(|folder| fs::read(folder.join("generations.bundle")).unwrap());
    assert!(fresh == committed, "generations.bundle is stale; run crates/demos/build-amd-code");
}

#[test]
fn the_shaders_demo_draws_a_globe_and_its_time_moves_to_the_fragments() {
    let folder = scratch();
    let outcome =
        softwarp().env("PATH", "").args(["demo", "shaders"]).current_dir(&folder).finish().expect_quiet_success();
    let rows = outcome.stdout.lines().filter(|line| line.ends_with('%'));
    let on_vertices = Vec::from_iter(
        rows.filter_map(|row| row.split_whitespace().find_map(|cell| cell.strip_suffix('%')?.parse::<u32>().ok())),
    );
    assert!(outcome.passed() && on_vertices.len() == 5 && on_vertices[0] > 50 && on_vertices[4] < 10, "{outcome}");
    assert!(on_vertices.is_sorted_by(|a, b| a > b), "{outcome}");
    assert!(fs::read(folder.path().join("softwarp-shaders.png")).unwrap().starts_with(b"\x89PNG"));
}

#[test]
fn vulkan_the_demos_shaders_are_built_from_their_examples() {
    let (fresh, committed) = (scratch(), repository().join("crates/demos/spirv"));
    isolated(repository().join("crates/demos/build-spirv")).arg(fresh.path()).finish().expect_quiet_success();
    for name in names_in(fresh.path()) {
        let [fresh, committed] = [fresh.path(), &committed].map(|folder| fs::read(folder.join(&name)).unwrap());
        assert!(fresh == committed, "{name} is stale; run crates/demos/build-spirv");
    }
}
