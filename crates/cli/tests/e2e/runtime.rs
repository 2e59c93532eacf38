//! The runtime library, where a case in `tests/programs/cases` cannot judge it: against NVIDIA's own
//! library and headers, under other compilers, and by how a process ends.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{
    Build, Compiler, Finish, Outcome, check_each, isolated, our_library, repository, run, softwarp, sources_in, tool,
};
use object::{Object, ObjectSymbol};

const CANNOT_RUN: i32 = 125;
const SEGMENTATION_FAULT: i32 = 128 + 11;

fn process() -> Build {
    Build::new("runtime/process.cu")
}

fn case(name: &str) -> Command {
    case_of(&process(), name)
}

fn case_of(build: &Build, name: &str) -> Command {
    let mut command = run(&[], build.program());
    command.arg(name);
    command
}

#[track_caller]
fn expect_pass(command: &mut Command) -> Outcome {
    let outcome = command.finish().expect_quiet_success();
    assert!(outcome.passed(), "{outcome}");
    outcome
}

/// NVIDIA's library and headers, which these tests take as the truth.
struct Toolkit {
    compiler: Compiler,
    folder: &'static str,
    soname: &'static str,
}

const CUDA13: Toolkit = Toolkit { compiler: Compiler::Cuda13, folder: "cuda13", soname: "libcudart.so.13" };
const CUDA12: Toolkit = Toolkit { compiler: Compiler::Cuda12, folder: "cuda12", soname: "libcudart.so.12" };

impl Toolkit {
    /// Conda keeps a toolkit under `targets`.
    fn file(&self, path: &str) -> PathBuf {
        let root = tool(self.folder);
        let targets = fs::read_dir(root.join("targets")).into_iter().flatten().map(|entry| entry.unwrap().path());
        targets.chain([root.clone()]).map(|folder| folder.join(path)).find(|file| file.exists()).expect(path)
    }

    fn library(&self) -> PathBuf {
        self.file(&format!("lib/{}", self.soname))
    }

    fn check_symbols(&self) {
        let functions = |library: &Path| -> BTreeSet<String> {
            let bytes = fs::read(library).unwrap();
            let file = object::File::parse(&*bytes).unwrap();
            let functions = file.dynamic_symbols().filter(|symbol| symbol.is_definition());
            functions.map(|symbol| symbol.name().unwrap().to_owned()).collect()
        };
        let (ours, theirs) = (functions(&our_library(self.soname)), functions(&self.library()));
        assert!(theirs.contains("cudaMalloc"));
        assert_eq!(ours.symmetric_difference(&theirs).collect::<Vec<_>>(), [""; 0]);
    }

    /// NVIDIA's library gives its names and texts with no driver.
    fn check_errors(&self) {
        let program = process().compiler(self.compiler).program();
        let theirs = isolated(&program).arg("prints_every_error").env("LD_PRELOAD", self.library()).finish();
        let ours = expect_pass(run(&[], program).arg("prints_every_error"));
        let known = theirs.stdout.lines().zip(ours.stdout.lines()).filter(|(line, _)| !line.contains("unrecognized"));
        assert!(known.inspect(|(theirs, ours)| assert_eq!(ours, theirs)).count() > 100);
    }

    fn check_attributes(&self) {
        let header = fs::read_to_string(self.file("include/driver_types.h")).unwrap();
        let entries = header.lines().filter_map(|line| line.trim().strip_prefix("cudaDevAttr")?.split_once('='));
        let reserved = |name: &str| name.trim().strip_prefix("Reserved").is_some_and(|n| n.parse::<u32>().is_ok());
        let numbers = entries.filter(|(name, _)| !reserved(name)).map(|(_, rest)| rest.split(',').next().unwrap());
        let mut command = case_of(&process().compiler(self.compiler), "asks_for_the_attributes_in_its_environment");
        expect_pass(command.env("ATTRIBUTES", numbers.collect::<String>()));
    }
}

#[test]
fn symbols_errors_and_attributes_are_those_of_cuda13() {
    CUDA13.check_symbols();
    CUDA13.check_errors();
    CUDA13.check_attributes();
}

#[test]
fn symbols_errors_and_attributes_are_those_of_cuda12() {
    CUDA12.check_symbols();
    CUDA12.check_errors();
    CUDA12.check_attributes();
}

fn check_cases(compiler: Compiler, prefix: &str) {
    let mut sources = sources_in("cases");
    sources.retain(|source| source.file_name().unwrap().to_string_lossy().starts_with(prefix));
    assert!(!sources.is_empty());
    check_each(&sources, |source| {
        let program = Build::new(source).compiler(compiler).program();
        let names = run(&[], &program).finish().expect_quiet_success().stdout;
        assert!(!names.is_empty());
        let outcomes = names.lines().map(|name| run(&[], &program).arg(name).finish());
        outcomes.filter(|outcome| !outcome.passed()).map(|outcome| outcome.to_string()).collect()
    });
}

#[test]
fn the_cases_pass_under_cuda12() {
    check_cases(Compiler::Cuda12, "runtime_");
}

#[test]
fn clang_can_launch() {
    check_cases(Compiler::Clang, "runtime_launch");
}

#[test]
fn the_null_stream_can_be_per_thread() {
    let build = process().flags(&["-default-stream=per-thread"]);
    expect_pass(&mut case_of(&build, "uses_the_null_stream_in_two_threads"));
}

#[test]
fn device_output_appears_where_cuda_flushes_it() {
    let expected = "host 1\ndevice 1\nhost 2\ndevice 2\nhost 3\ndevice 3\nhost 4\ndevice 4\ncallback\n\
                    host 5\ndevice 5\nhost 6\nPASS\n";
    assert_eq!(expect_pass(&mut case("prints")).stdout, expected);
    assert_eq!(expect_pass(case("launch_blocks").env("CUDA_LAUNCH_BLOCKING", "1")).stdout, "device 1\nhost\nPASS\n");
}

#[test]
fn a_full_printf_buffer_loses_its_oldest_lines() {
    let outcome = case("prints_past_its_limit").finish().expect_status(0).expect_told(&["some output is lost"]);
    // The least buffer holds 512 of these lines.
    assert_eq!(outcome.stdout, String::from_iter((88..600).map(|number| format!("{number:1023}\n"))) + "PASS\n");
}

#[test]
fn an_unsupported_call_is_named_once() {
    let outcome = case("calls_what_is_unsupported").finish().expect_status(CANNOT_RUN);
    assert_eq!(
        (&*outcome.stdout, outcome.stderr.matches("cudaDestroyExternalMemory").count()),
        ("PASS\n", 1),
        "{outcome}"
    );
}

#[test]
fn a_damaged_image_is_an_error() {
    let outcome = case("registers_a_damaged_image").finish().expect_status(CANNOT_RUN).expect_told(&["fatbin"]);
    assert_eq!(outcome.stdout, "PASS\n");
}

#[test]
fn relocatable_code_is_linked() {
    expect_pass(&mut case_of(&process().flags(&["-rdc=true"]), "forks"));
    let second = crate::support::programs("linked/second.cu");
    for flag in ["-lineinfo", "-G"] {
        let linked = Build::new("linked/first.cu").flags(&["-rdc=true", flag, second.to_str().unwrap()]);
        let outcome = expect_pass(&mut case_of(&linked, "files_share_and_keep_their_symbols"));
        assert_eq!(outcome.stdout, "first\nsecond\nPASS\n");
        case_of(&linked, "fault_in_the_other_file").finish().expect_status(0).expect_told(&["second.cu:14 "]);
    }
}

#[test]
fn a_host_dereference_is_explained() {
    let outcome = case("dereferences_a_device_pointer").finish().expect_status(SEGMENTATION_FAULT);
    let address = outcome.stdout.trim().trim_start_matches("0x").to_owned();
    outcome.expect_told(&["host code dereferenced the device pointer", &address]);

    case("dereferences_freed_pinned_memory").finish().expect_status(SEGMENTATION_FAULT).expect_told(&["freed pinned"]);
    case("has_its_own_handler").finish().expect_status(42).expect_told(&["device pointer"]);
    let outcome = case("dereferences_null").finish().expect_status(SEGMENTATION_FAULT);
    assert!(!outcome.stderr.contains("device pointer"), "{outcome}");
}

#[test]
fn without_the_command_messages_go_to_standard_error() {
    let directly = |name| {
        let folder = our_library(CUDA13.soname).parent().unwrap().to_owned();
        isolated(process().program()).arg(name).current_dir(folder).env("LD_PRELOAD", "./libcudart.so.13").finish()
    };
    directly("calls_what_is_unsupported").expect_status(0).expect_told(&["softwarp: ", "cudaDestroyExternalMemory"]);
    assert_eq!(directly("dereferences_a_device_pointer").expect_told(&["device pointer"]).status, None);
}

#[test]
fn exits_and_forks_do_not_hang() {
    for name in [
        "exits_with_a_kernel_in_flight",
        "exits_with_a_host_function_in_flight",
        "exits_from_a_host_function",
        "frees_after_the_runtime_has_gone",
        "forks",
    ] {
        expect_pass(&mut case(name));
    }
}

fn check_plugins(second: Compiler) {
    let plugin = |compiler| Build::new("runtime/plugin.cu").compiler(compiler).flags(&["-shared", "-Xcompiler=-fPIC"]);
    let mut command = case("opens_and_closes_plugins");
    command.env("FIRST_PLUGIN", plugin(Compiler::Cuda13).program()).env("SECOND_PLUGIN", plugin(second).program());
    expect_pass(&mut command);
}

#[test]
fn a_closed_library_takes_its_module_along() {
    check_plugins(Compiler::Cuda13);
}

#[test]
fn cuda12_and_13_share_the_device_of_a_process() {
    check_plugins(Compiler::Cuda12);
}

/// The profiles of a pair, and the verdict, come after that.
#[test]
#[ignore = "slow"]
fn each_demo_prints_what_its_example_prints() {
    let list = softwarp().args(["demo", "list"]).finish().expect_quiet_success().stdout;
    let names: Vec<_> = list.lines().filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(names.len(), fs::read_dir(repository().join("crates/demos/ptx")).unwrap().count());
    check_each(&names, |name| {
        let demo = expect_pass(softwarp().args(["demo", name]));
        let example = Build::new(repository().join(format!("examples/{name}.cu"))).program();
        let example = run(&[], example).finish().expect_quiet_success();
        let same = !example.stdout.is_empty() && demo.stdout.starts_with(&format!("{}\n", example.stdout));
        if same { Vec::new() } else { vec![format!("{demo}\ndiffers from {example}")] }
    });
    softwarp().args(["demo", "nothing"]).finish().expect_status(2).expect_told(&["`nothing`", &list]);
}

/// A vector operation that is not inlined into its handler gives the same results, ten times as slowly.
#[test]
fn vector_handlers_have_their_own_symbols_and_inline_their_arithmetic() {
    let bytes = fs::read(our_library("libsoftwarp_preload.so")).unwrap();
    let library = object::File::parse(&*bytes).unwrap();
    let with = |parts: &[&str]| {
        let names = library.symbols().filter_map(|symbol| symbol.name().ok());
        Vec::from_iter(names.filter(|name| parts.iter().all(|part| name.contains(part))))
    };
    assert!(!with(&["mad_low", "portable"]).is_empty());
    // Only a release build inlines every operation on masks too.
    for operation in ["add_", "mul_"] {
        assert_eq!(with(&["__fearless_simd_kernel", operation]), [""; 0]);
    }
}
