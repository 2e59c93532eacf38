//! `profile --html` and `--trace`. `web/tests` drives the pages in a browser.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::support::{Build, Compiler, Finish, profile, programs, repository, scratch, softwarp, tool};

fn pictured() -> PathBuf {
    Build::new("command/pictured.cu").flags(&["-lineinfo"]).program()
}

#[test]
fn hipcc_chromium_shows_the_pages() {
    let folder = scratch();
    let write = |name: &str, program: &PathBuf, arguments: &[&str]| {
        let path = folder.path().join(name);
        profile(&["--html", path.to_str().unwrap()], program).args(arguments).finish().expect_status(0);
        assert!(fs::metadata(path).unwrap().len() < 10_000_000);
    };
    write("small.html", &pictured(), &["1", "<b>"]);
    write("long.html", &pictured(), &["10000"]);
    write("empty.html", &"true".into(), &[]);
    let hip = Build::new("command/debugged.cu").compiler(Compiler::Hipcc).flags(&super::debug::FOR_HIP);
    write("amd.html", &hip.program(), &["branches"]);
    let viewed = || Build::new("command/viewed.cu");
    write("nvidia.html", &viewed().flags(&["-lineinfo"]).program(), &[]);
    write("wave32.html", &viewed().compiler(Compiler::Hipcc).flags(&super::debug::FOR_HIP).program(), &[]);
    let wave64 = viewed().compiler(Compiler::Hipcc).flags(&["--offload-arch=gfx906", "-gline-tables-only"]);
    write("wave64.html", &wave64.program(), &[]);
    let page = fs::read_to_string(folder.path().join("nvidia.html")).unwrap();
    let page = page.replace('&', "&amp;").replace('"', "&quot;");
    let frame = format!(r#"<iframe sandbox="allow-scripts" width="1000" height="800" srcdoc="{page}"></iframe>"#);
    fs::write(folder.path().join("notebook.html"), frame).unwrap();
    let (source, program) = (folder.path().join("gone.cu"), folder.path().join("gone"));
    fs::copy(programs("command/launches.cu"), &source).unwrap();
    softwarp().args(["nvcc", "-lineinfo", "-o"]).args([&program, &source]).finish().expect_status(0);
    fs::remove_file(source).unwrap();
    write("sourceless.html", &program, &["1"]);
    let mut node = Command::new("node");
    node.args(["--test", "tests/page.test.js", "tests/views.test.js"]).current_dir(repository().join("web"));
    node.env("PAGES", folder.path()).env("CHROMIUM", tool("chromium")).finish().expect_status(0);
}

#[test]
fn vulkan_chromium_shows_the_frames() {
    let folder = scratch();
    let (page, program) =
        (folder.path().join("frames.html"), Build::new("vulkan/theory.c").compiler(Compiler::Vulkan).program());
    profile(&["--html", page.to_str().unwrap()], program).arg("two_passes").finish().expect_status(0);
    let mut node = Command::new("node");
    node.args(["--test", "tests/frames.test.js"]).current_dir(repository().join("web"));
    node.env("PAGES", folder.path()).env("CHROMIUM", tool("chromium")).finish().expect_status(0);
}

#[test]
fn a_page_is_the_same_on_any_number_of_threads_and_changes_no_cycle() {
    let page = |threads| profile(&["--html", "-", "--threads", threads], pictured()).finish().expect_status(0).stdout;
    assert!(page("1") == page("3"));
    let cycles = |options: &[&str]| {
        let report = profile(&[options, &["--json", "-"]].concat(), pictured()).finish().report();
        report["launches"].as_array().unwrap().iter().map(|launch| launch["metrics"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(cycles(&[]), cycles(&["--html", "/dev/null"]));
}

#[test]
fn perfettos_schema_reads_the_trace() {
    let folder = scratch();
    let path = folder.path().join("run.trace");
    let report =
        profile(&["--trace", path.to_str().unwrap(), "--json", "-"], pictured()).finish().expect_status(0).report();
    let mut reader = Command::new("python3");
    reader.arg(programs("command/read_trace.py")).arg(path).env("PYTHONPATH", tool("perfetto"));
    let slices: Vec<Value> = serde_json::from_str(&reader.finish().expect_status(0).stdout).unwrap();
    let on =
        |track: &str| Vec::from_iter(slices.iter().filter(|slice| slice["track"].as_str().unwrap().contains(track)));
    let names = |track| Vec::from_iter(on(track).into_iter().map(|slice| slice["name"].as_str().unwrap()));
    let lies_in = |inner: &Value, outer: &Value| {
        outer["start"].as_u64() <= inner["start"].as_u64() && inner["end"].as_u64() <= outer["end"].as_u64()
    };

    assert_eq!(names("stream 0"), ["copy to device", "copy to host"]);
    assert_eq!(names("stream 2"), ["tiny"; 3]);
    assert_eq!(names("NVTX, thread 0"), ["outer", "library: upload", "märk"]);
    let (kernel, launch, ranges) = (on("stream 1")[0], &report["launches"][0], on("NVTX"));
    assert_eq!((&kernel["start"], &kernel["cycles"]), (&launch["start_ns"], &launch["cycles"]));
    assert!(
        lies_in(kernel, ranges[0]) && lies_in(on("stream 0")[0], ranges[1]) && lies_in(ranges[0], on("NVTX ranges")[0])
    );
    assert_eq!((&ranges[1]["depth"], &on("stream 0")[0]["bytes"]), (&1.into(), &(1 << 20).into()));
    let blocks = Vec::from_iter(on("/SM ").into_iter().filter(|block| block["name"] == kernel["name"]));
    assert!(blocks.iter().all(|block| lies_in(block, kernel) && block["depth"] == 0));
    let mut numbers = Vec::from_iter(blocks.iter().map(|block| block["block"].as_u64().unwrap()));
    numbers.sort_unstable();
    assert_eq!(numbers, Vec::from_iter(0..300));
}

#[test]
fn a_path_that_cannot_be_written_is_refused_before_the_program_starts() {
    for option in ["--html", "--trace"] {
        let outcome = profile(&[option, "/no/such/folder/out"], "echo").arg("started").finish();
        assert_eq!(outcome.expect_status(2).expect_told(&["/no/such/folder/out"]).stdout, "");
    }
    profile(&["--html", "a", "--trace", "./a"], "echo").finish().expect_status(2).expect_told(&["different files"]);
}

#[test]
fn a_demos_page_has_its_source() {
    let page =
        softwarp().args(["demo", "bank-conflicts", "--html", "-"]).current_dir("/").finish().expect_status(0).stdout;
    assert!(page.contains("__global__ void padded_tile"));
}
