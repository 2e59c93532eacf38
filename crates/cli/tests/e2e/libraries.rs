//! cuBLAS and NVIDIA's other libraries, built against NVIDIA's headers.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use object::Object;

use crate::support::bugs::{check, expect_marked_findings};
use crate::support::{
    Build, Finish, check_every_case, line_with, our_library, profile, programs, run, scratch, softwarp, tool, under,
};

const LOADABLE: [&str; 6] = ["-lcudnn", "-lcupti", "-lcusolver", "-lcusparse", "-lnccl", "-lnvidia-ml"];

fn built(source: &str, flags: &[&str]) -> PathBuf {
    Build::new(format!("libraries/{source}")).with_libraries().flags(flags).program()
}

fn routines() -> PathBuf {
    built("routines.cu", &["-g", "-lineinfo", "-lcublas"])
}

/// Runs every case, also under `check`, and fails unless the program calls all that the library supports.
fn test_whole_library(soname: &str, programs: &[PathBuf]) {
    let list = fs::read_to_string(our_library("libsoftwarp_preload.so").with_file_name(format!("calls/{soname}.txt")))
        .unwrap();
    let mut untested = BTreeSet::from_iter(list.lines().filter_map(|line| line.strip_suffix(" true")));
    for program in programs {
        check_every_case(|| under("check", &[], program));
        let bytes = fs::read(program).unwrap();
        for import in object::File::parse(&*bytes).unwrap().imports().unwrap() {
            untested.remove(str::from_utf8(import.name()).unwrap());
        }
    }
    assert!(untested.is_empty(), "{untested:?}");
}

#[test]
fn cublas_agrees_with_plain_loops() {
    test_whole_library(
        "libcublas.so.13",
        &[built("blas.cpp", &["-lcublas"]), built("blas.cpp", &["-DWIDE", "-lcublas_static", "-lculibos"])],
    );
}

#[test]
fn cublas_lt_agrees_with_plain_loops() {
    test_whole_library("libcublasLt.so.13", &[built("blas_lt.cpp", &["-lcublasLt"])]);
}

#[test]
fn cufft_agrees_with_the_definition() {
    test_whole_library("libcufft.so.12", &[built("fft.cpp", &["-lcufft"])]);
}

#[test]
fn curand_agrees_with_its_device_functions() {
    test_whole_library("libcurand.so.10", &[built("rand.cu", &["--extended-lambda", "-lcurand"])]);
}

#[test]
fn the_other_libraries_load_and_refuse_their_work_by_name() {
    let (linking, using) =
        (built("loadable.cpp", &LOADABLE), built("loadable.cpp", &[&LOADABLE[..], &["-DREFUSED"]].concat()));
    check_every_case(|| run(&["--devices", "2"], &linking));
    let names =
        ["cudnnCreateTensorDescriptor", "cusparseCreateMatDescr", "ncclGetUniqueId", "cusolverDnSgetrf_bufferSize"];
    let refused = run(&[], &using).arg("refused").finish().expect_status(125).expect_told(&names);
    assert_eq!(refused.stdout, "CUDNN_STATUS_NOT_SUPPORTED\nCUSPARSE_STATUS_NOT_SUPPORTED\nncclInvalidUsage\nPASS\n");

    let doctor = |program| softwarp().arg("doctor").arg(program).finish();
    assert!(doctor(&linking).expect_status(0).stdout.contains("it only links libcudnn"));
    assert!(
        doctor(&using)
            .expect_status(1)
            .stdout
            .contains("it uses libcudnn, which loads and does no work: cudnnCreateTensorDescriptor")
    );
}

#[test]
fn nvidia_smi_describes_the_simulated_gpus() {
    let ask = |arguments: &str| {
        run(&["--gpu", "a100", "--devices", "2"], "nvidia-smi").args(arguments.split_whitespace()).finish()
    };
    assert_eq!(ask("--query-gpu=compute_cap --format=csv,noheader").expect_quiet_success().stdout, "8.0\n8.0\n");
    let second = ask("-i 1 --query-gpu index,clocks.max.sm --format=csv").stdout;
    assert_eq!(second, "index, clocks.max.sm [MHz]\n1, 1410 MHz\n");
    assert!(ask("-L").stdout.lines().nth(1).unwrap().starts_with("GPU 1: NVIDIA A100"));
    assert!(ask("").expect_quiet_success().stdout.contains("CUDA Version: 13."));
    ask("--query-gpu=colour --format=csv").expect_status(2).expect_told(&["\"colour\" is not a field"]);
    ask("-pm 1").expect_status(2).expect_told(&["\"-pm\" is not supported"]);
    run(&["--gpu", "vega-64"], "nvidia-smi").finish().expect_status(9);
}

#[test]
fn library_calls_are_ordered_and_captured_like_kernels() {
    for case in ["clean__in_order_with_kernels", "clean__a_graph_keeps_host_scalars_and_reads_new_operands"] {
        for mode in ["run", "profile", "check"] {
            let outcome = under(mode, &[], routines()).arg(case).finish();
            assert!(outcome.passed(), "{outcome}");
        }
    }
    let faulted = run(&[], routines()).arg("a_host_pointer_faults").finish();
    assert_eq!(
        faulted.expect_told(&["`cublasSgemm` made an out-of-bounds global read", "must be pinned"]).stdout,
        "PASS\n"
    );
}

#[test]
fn check_sees_what_library_calls_read_and_write() {
    let text = expect_marked_findings(&programs("libraries/routines.cu"), &routines(), &[]);
    assert!(text.contains("`cublasSgemm` reads uninitialised global memory, and the value reaches the host"), "{text}");
    assert!(check(&[], routines()).arg("clean__padded_rows").finish().passed());
}

#[test]
fn a_library_calls_time_is_modelled_and_every_report_says_so() {
    let folder = scratch();
    let [csv, page, json] =
        ["calls.csv", "calls.html", "calls.json"].map(|name| folder.path().join(name).display().to_string());
    let outcome =
        profile(&["--csv", &csv, "--html", &page, "--json", &json], routines()).arg("timed").finish().expect_status(0);
    let report: serde_json::Value = serde_json::from_slice(&fs::read(&json).unwrap()).unwrap();
    let (kernel, call, line) =
        (&report["launches"][0], &report["launches"][1], line_with("libraries/routines.cu", "The timed call."));
    assert!(
        kernel["modelled"].is_null()
            && call["modelled"] == true
            && call["kernel"] == "cublasSgemm"
            && call["location"]["line"] == line
    );
    assert_eq!(call["metrics"]["softwarp__fp32_operations.sum"], 2 << 27);
    assert_eq!(call["metrics"]["softwarp__operand_bytes.sum"], 2 << 20);
    // That arithmetic takes 4 µs at an H100's peak, and the launch has costs of its own.
    let (own, between_events) =
        (call["duration_ns"].as_f64().unwrap(), outcome.stdout.lines().next().unwrap().parse::<f64>().unwrap());
    assert!((5e3..9e3).contains(&own) && (own..own + 4e3).contains(&between_events), "{own} {between_events}");

    outcome.expect_told(&["modelled, not simulated", &format!("cublasSgemm at routines.cu:{line}")]);
    assert!(
        fs::read_to_string(csv).unwrap().lines().last().unwrap().ends_with(&format!(
            ",true,{}:{line}",
            programs("libraries/routines.cu").canonicalize().unwrap().display()
        ))
    );
    assert!(fs::read_to_string(page).unwrap().contains("\"modelled\":\"Its costliest use"));
    let compared = softwarp().args(["diff", "--pair", "add_one=cublasSgemm", &json, &json]).finish();
    assert!(compared.stdout.contains("add_one -> cublasSgemm (modelled)"), "{compared}");

    let untimed = profile(&["--kernel", "add_one", "--json", "-"], routines()).arg("timed").finish();
    let call = &untimed.report()["launches"][1];
    assert!(
        call["modelled"] == true && call["cycles"].is_null() && call["supplied"]["duration_ns"] == own as u64,
        "{call}"
    );
}

#[test]
fn a_source_file_and_cmakes_makefile_find_the_libraries() {
    let (folder, source) = (scratch(), programs("libraries/scale.cu"));
    assert!(run(&[], &source).finish().passed());

    let project = "cmake_minimum_required(VERSION 3.20)\nproject(scale CXX)\nfind_package(CUDAToolkit REQUIRED)\n\
        add_executable(scale scale.cpp)\ntarget_link_libraries(scale CUDA::cudart CUDA::cublas CUDA::cufft CUDA::curand)\n";
    fs::write(folder.path().join("CMakeLists.txt"), project).unwrap();
    fs::copy(source, folder.path().join("scale.cpp")).unwrap();
    for arguments in [["-B", "build"], ["--build", "build"]] {
        let mut cmake = run(&[], tool("cmake/cmake/data/bin/cmake"));
        cmake.args(arguments).current_dir(&folder).finish().expect_status(0);
    }
    assert!(run(&[], folder.path().join("build/scale")).finish().passed());
}
