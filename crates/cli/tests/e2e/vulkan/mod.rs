//! Vulkan programs: against lavapipe, under Khronos's validation layer, and against what theory says of their profiles.

mod generated;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use softwarp_report::Metric;

use crate::support::bugs::{expect_marked_findings, expect_snapshot};
use crate::support::clients::expect_pass;
use crate::support::{
    Build, Compiler, Finish, check_each, check_every_case, isolated, line_with, profile, programs, run, softwarp, tool,
    under,
};

fn built(source: &str) -> PathBuf {
    Build::new(source).compiler(Compiler::Vulkan).program()
}

fn validated(mode: &str, options: &[&str], program: &Path) -> Command {
    let mut command = under(mode, options, program);
    command.env("VALIDATE", "1");
    command
}

/// Without the approximations that make it faster: filters in bytes, and one level of detail for a quad.
fn on_lavapipe(program: &Path) -> Command {
    let mut command = isolated(program);
    command.env("VK_ICD_FILENAMES", tool("vulkan/lavapipe.json")).env("GALLIVM_PERF", "no_aos_sampling,no_quad_lod");
    command
}

/// The words that a case keeps.
fn result_of(mut command: Command, case: &str) -> Result<Vec<[u8; 4]>, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let outcome = command.arg(case).env("RESULT", file.path()).finish();
    let words = fs::read(file.path()).unwrap().as_chunks().0.to_vec();
    if outcome.passed() && words.iter().any(|word| *word != words[0]) { Ok(words) } else { Err(outcome.to_string()) }
}

/// Compares each case's result under each command with lavapipe's. At least that share of the words must agree.
fn compare(
    program: &Path,
    commands: &[&(dyn Fn() -> Command + Sync)],
    least: f64,
    agree: fn([u8; 4], [u8; 4]) -> bool,
) {
    let listing = isolated(program).finish().expect_status(0).stdout;
    check_each(&Vec::from_iter(listing.lines()), |case| {
        let (want, is_exact) = (result_of(on_lavapipe(program), case).unwrap(), case.starts_with("exact"));
        let judge = |command: Command| {
            let name = format!("{command:?} {case}");
            let got = result_of(command, case)?;
            let close =
                got.iter().zip(&want).filter(|(got, want)| got == want || !is_exact && agree(**got, **want)).count();
            let is_right =
                got.len() == want.len() && close as f64 >= if is_exact { 1.0 } else { least } * want.len() as f64;
            if is_right { Ok(()) } else { Err(format!("{name}: {close} of {} words agree", want.len())) }
        };
        commands.iter().filter_map(|command| judge(command()).err()).collect()
    });
}

fn within_two(got: [u8; 4], want: [u8; 4]) -> bool {
    got.into_iter().zip(want).all(|(got, want)| got.abs_diff(want) <= 2)
}

#[test]
fn scenes_match_lavapipes_in_every_mode() {
    let scenes = &built("vulkan/scenes.c");
    compare(
        scenes,
        &[&|| validated("run", &[], scenes), &|| under("check", &[], scenes), &|| profile(&["--gpu", "mi50"], scenes)],
        0.999,
        within_two,
    );
}

/// `check` samples a lane at a time, and `run` a whole chunk.
#[test]
fn both_ways_to_sample_give_the_same_bits() {
    let scenes = &built("vulkan/scenes.c");
    for case in ["trilinear_filtering", "kinds_of_texture", "colour_formats", "subpasses"] {
        let [quick, whole] = ["run", "check"].map(|mode| result_of(under(mode, &[], scenes), case).unwrap());
        assert!(quick == whole, "{case}");
    }
}

#[test]
fn shaders_compute_what_lavapipes_do_however_they_were_compiled() {
    let shaders = &built("vulkan/shaders.c");
    let compiled = |flags: &'static str, gpu: &'static str| {
        move || {
            let mut command = run(&["--gpu", gpu], shaders);
            command.env("GLSL_FLAGS", flags);
            command
        }
    };
    let is_close = |got, want| {
        let [got, want] = [got, want].map(f32::from_le_bytes);
        (got - want).abs() <= 1e-3 * (1.0 + want.abs())
    };
    let commands: [&(dyn Fn() -> Command + Sync); 4] = [
        &|| validated("run", &[], shaders),
        &|| under("check", &[], shaders),
        &compiled("-Os", "mi50"),
        &compiled("--target-env spirv1.4", "geforce-8800"),
    ];
    compare(shaders, &commands, 1.0, is_close);
}

#[test]
fn queues_queries_and_descriptors_work_in_every_mode() {
    let api = built("vulkan/api.c");
    ["run", "profile", "check"].into_iter().for_each(|mode| check_every_case(|| validated(mode, &[], &api)));
}

#[test]
fn discarded_lanes_do_no_harm_in_optimised_shaders() {
    let api = built("vulkan/api.c");
    for case in ["a_discarded_lane_does_no_harm", "a_discarded_lane_may_lack_a_texture"] {
        for mode in ["run", "profile", "check"] {
            expect_pass(under(mode, &[], &api).arg(case).env("GLSL_FLAGS", "-Os"));
        }
    }
}

#[test]
fn the_workloads_twins_pass() {
    let sizes = [
        ("saxpy", 5000),
        ("sgemm_tiled", 48),
        ("mandelbrot", 100),
        ("reduce", 9000),
        ("histogram", 9000),
        ("bfs", 3000),
        ("stencil", 70),
        ("softmax", 20),
        ("nbody", 256),
        ("frame", 1000),
    ];
    let twins = built("workloads/vulkan/twins.c");
    check_each(&sizes, |(name, size)| {
        let outcome = validated("run", &[], &twins).args([name, &*size.to_string()]).finish();
        Vec::from_iter((!outcome.passed()).then(|| outcome.to_string()))
    });
}

#[test]
fn check_finds_the_marked_bugs() {
    let text = expect_marked_findings(&programs("vulkan/bugs.c"), &built("vulkan/bugs.c"), &[]);
    expect_snapshot(&programs("vulkan/bugs.txt"), &text.replace(programs("").to_str().unwrap(), ""));
}

#[test]
fn what_cannot_run_is_named() {
    let cases = [
        (
            "damaged_spirv",
            125,
            &["vkCreateComputePipelines failed: SPIR-V instruction", "OpIAdd", "refused.c:7", "%9999 is no value"][..],
        ),
        ("unsupported_spirv", 125, &["OpCapability ShaderClockKHR", "does not support"]),
        ("missing_feature", 0, &["lacks geometry_shader"]),
        ("null_handle", 0, &["vkBindBufferMemory is invalid", "its VkDeviceMemory is VK_NULL_HANDLE"]),
        ("nothing_bound", 0, &["vkCmdDispatch is invalid", "no compute pipeline is bound"]),
        ("store_outside_a_binding", 0, &["shader `refused.c`", "refused.c:7"]),
        ("robust_store_outside_a_binding", 0, &[]),
    ];
    for (case, status, told) in cases {
        let outcome = run(&[], built("vulkan/refused.c")).arg(case).finish().expect_status(status).expect_told(told);
        assert!(outcome.stdout == "PASS\n" && outcome.stderr.is_empty() == told.is_empty(), "{outcome}");
    }
}

#[test]
fn doctor_says_what_it_cannot_see() {
    let outcome = softwarp().arg("doctor").arg(built("vulkan/refused.c")).finish().expect_status(0);
    assert!(outcome.stdout.contains("it uses Vulkan"), "{outcome}");
}

/// Those of one stage, in a case of `theory.c`.
fn launches(options: &[&str], case: &str, stage: &str) -> Vec<Value> {
    let outcome =
        profile(&[options, &["--json", "-"]].concat(), built("vulkan/theory.c")).arg(case).finish().expect_status(0);
    let report = outcome.expect_told(&["has not been compared with a card"]).report();
    assert!(report["notes"].to_string().contains("has not been compared with a card"));
    report["launches"].as_array().unwrap().iter().filter(|launch| launch["stage"] == stage).cloned().collect()
}

fn metric(launch: &Value, metric: Metric) -> f64 {
    launch["metrics"][metric.name()].as_f64().unwrap_or_else(|| panic!("no {} in {launch}", metric.name()))
}

#[test]
fn one_pixel_triangles_use_a_quarter_of_their_lanes_on_every_preset() {
    let presets = Vec::from_iter(softwarp_arch::Gpu::preset_names());
    check_each(&presets, |gpu| {
        let [tiny, large] = &launches(&["--gpu", gpu], "one_pixel_triangles", "fragment")[..] else { panic!("{gpu}") };
        let figures =
            [metric(tiny, Metric::Fragments), metric(tiny, Metric::HelperLanes), metric(large, Metric::HelperLanes)];
        let instructions = [tiny, large].map(|launch| launch["warp_instructions"].as_f64().unwrap());
        let is_right = figures[..2] == [4096.0, 75.0]
            && figures[2] < 4.0
            && (3.7..=4.0).contains(&(instructions[0] / instructions[1]));
        Vec::from_iter((!is_right).then(|| format!("{gpu}: {figures:?}, {instructions:?}")))
    });
}

#[test]
fn a_minified_texture_without_mipmaps_misses_more() {
    for gpu in ["rtx-4090", "rx-6900-xt", "geforce-8800"] {
        let [without, with] = &launches(&["--gpu", gpu, "--flush-caches"], "minification", "fragment")[..] else {
            panic!("{gpu}")
        };
        assert!(metric(without, Metric::TextureHitRate) < metric(with, Metric::TextureHitRate), "{gpu}");
        assert!(metric(without, Metric::DramReadBytes) > 4.0 * metric(with, Metric::DramReadBytes), "{gpu}");
        assert!(without["cycles"].as_u64() > with["cycles"].as_u64(), "{gpu}");
        assert!(metric(with, Metric::TextureThroughput) > 0.0, "{gpu}");
    }
}

#[test]
fn hidden_fragments_cost_nothing_under_early_depth() {
    assert_eq!(launches(&[], "hidden_fragments", "vertex").len(), 4);
    // The hidden draw has no fragment launch at all, unless its shader writes the depth.
    let [near, late, half] = &launches(&[], "hidden_fragments", "fragment")[..] else { panic!() };
    assert_eq!([near, late, half].map(|launch| metric(launch, Metric::Fragments)), [65536.0, 65536.0, 32768.0]);
    assert_eq!([near, late, half].map(|launch| metric(launch, Metric::Overdraw)), [1.0, 2.0, 3.0]);
    let line = line_with("vulkan/theory.c", "colour = sin(colour)");
    assert!(near["lines"].as_array().unwrap().iter().any(|each| each["line"] == line));
}

#[test]
fn the_rates_of_blending_and_of_the_rasteriser_set_the_time() {
    let launch =
        |change: &str| launches(&["--gpu", "rtx-3060", "--set", change], "blended_layers", "fragment").remove(0);
    let pixels = 8.0 * 256.0 * 256.0;
    // Each texel is four times as wide as the rate's, and is read and written.
    for (change, cause, cycles) in [
        ("graphics.blend_pixels_per_cycle=8", "blending", pixels),
        ("graphics.raster_pixels_per_cycle=1", "rasteriser", pixels),
    ] {
        let launch = launch(change);
        assert!((1.0..1.03).contains(&(launch["cycles"].as_f64().unwrap() / cycles)), "{}", launch["cycles"]);
        assert_eq!(launch["bottlenecks"][0]["cause"], cause);
    }
    // A draw's warps do not pass through the scheduler of a grid's blocks.
    let [slow, quick] = [1, 9000].map(|rate| launch(&format!("launch.blocks_per_microsecond={rate}")));
    assert_eq!(slow["cycles"], quick["cycles"]);
}

#[test]
fn a_profile_is_the_same_on_any_number_of_threads_and_its_table_has_the_stage() {
    let cycles = |threads| {
        Vec::from_iter(
            launches(&["--threads", threads], "two_passes", "fragment")
                .into_iter()
                .map(|launch| launch["metrics"].clone()),
        )
    };
    assert_eq!(cycles("1"), cycles("3"));
    let table =
        profile(&["--csv", "-"], built("vulkan/theory.c")).arg("blended_layers").finish().expect_status(0).stdout;
    assert_eq!(
        Vec::from_iter(table.lines().skip(1).map(|row| row.rsplit(',').next().unwrap())),
        ["stage", "vertex", "fragment"]
    );
}

#[test]
fn the_debugger_steps_shaders_and_prints_their_variables() {
    let session = |program: &str, case: &str, commands: String, answers: &[&str]| {
        let script = tempfile::NamedTempFile::new().unwrap();
        fs::write(
            script.path(),
            commands
                + "
quit",
        )
        .unwrap();
        let outcome = softwarp()
            .args(["debug", "--script"])
            .arg(script.path())
            .arg(built(program))
            .arg(case)
            .finish()
            .expect_status(0);
        answers.iter().for_each(|answer| assert!(outcome.stdout.contains(answer), "no `{answer}` in {outcome}"));
    };
    let line = line_with("vulkan/theory.c", "colour = uv.xyxy;");
    let commands = format!(
        "break theory.c:{line} if uv.y > 0.5
continue
next
print colour lane 1
print i"
    );
    session(
        "vulkan/theory.c",
        "two_passes",
        commands,
        &["{x = 0.51171875, y = 0.50390625, z = 0.51171875, w = 0.50390625}", "i = 0"],
    );
    let commands = "break collatz
continue
next
bt
print peak == n
print inputs[3].x lane 0
print history lane 1
up
print sum"
        .to_owned();
    session(
        "vulkan/shaders.c",
        "exact_control_flow",
        commands,
        &["#0 collatz", "peak == n = true", "inputs[3].x = 1", "{0, 0, 0,", "sum = 0"],
    );
}

fn wgpu(mode: &str) -> Command {
    let mut command = under(mode, &["--json", "-"], "python3");
    command.arg(programs("clients/webgpu.py")).env("PYTHONPATH", tool("wgpu"));
    command
}

#[test]
fn wgpu_computes_and_draws_in_every_mode() {
    for mode in ["run", "profile", "check"] {
        let report = expect_pass(&mut wgpu(mode)).report();
        let launches = report["launches"]
            .as_array()
            .unwrap()
            .iter()
            .map(|launch| format!("{} {}", launch["kernel"], launch["stage"]).replace('"', ""));
        assert_eq!(
            Vec::from_iter(launches),
            ["sum compute", "sum compute", "place vertex", "paint fragment"],
            "{mode}"
        );
        assert_eq!(report["findings"], Value::Array(Vec::new()), "{mode}");
    }
    for kind in ["data-race", "out-of-bounds", "uninitialized-read"] {
        assert_eq!(wgpu("check").arg(kind).finish().expect_status(1).report()["findings"][0]["kind"], kind);
    }
}
