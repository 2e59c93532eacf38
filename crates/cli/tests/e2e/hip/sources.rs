//! `softwarp run FILE.hip`, and its cache.

use std::fs;
use std::os::unix::fs::MetadataExt;

use super::CANNOT_RUN;
use crate::support::{Compiler, Finish, run, scratch};

/// It does without HIP's headers, which take most of a build's time.
const SOURCE: &str = r#"
#include <cstdio>
#include "my header.h"
int main(int, char** argv) { printf("%d\n%s", VALUE + ADDED, argv[0]); }
"#;

#[test]
fn hipcc_builds_a_source_once_for_each_change() {
    let folder = scratch();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    let command = |options: &[&str], file: &str| {
        let mut command = run(&[options, &["--hipcc-flags", "-DADDED=10 -I."]].concat(), file);
        command.current_dir(&folder).env("SOFTWARP_HIPCC", Compiler::Hipcc.path());
        command.env("SOFTWARP_CACHE", folder.path().join("$cache"));
        command
    };
    // The value that it prints, and the program's inode.
    let build = |options: &[&str], file| {
        let output = command(options, file).finish().expect_quiet_success().stdout;
        let (value, program) = output.split_once('\n').unwrap();
        (value.to_owned(), fs::metadata(program).unwrap().ino())
    };
    write("my app.hip", SOURCE);
    write("my header.h", "#define VALUE 1\n");
    let first = build(&[], "my app.hip");
    assert_eq!(first.0, "11");
    assert_eq!(build(&["--gpu", "rx-6900-xt"], "my app.hip"), first);
    write("my header.h", "#define VALUE 2\n");
    assert_eq!(build(&[], "my app.hip").0, "12");
    write("cstdio", "#include_next <cstdio>\n#undef ADDED\n#define ADDED 20\n");
    assert_eq!(build(&[], "my app.hip").0, "22");

    write("other.cu", "#if __gfx906__\n#error built for the MI50\n#endif\n");
    command(&["--gpu", "mi50"], "other.cu")
        .finish()
        .expect_status(2)
        .expect_told(&["MI50", "other.cu does not compile"]);
}

#[test]
fn a_hip_source_needs_its_compiler_and_an_amd_gpu() {
    let folder = scratch();
    let source = folder.path().join("app.hip");
    fs::write(&source, "").unwrap();
    run(&["--gpu", "h100"], &source).finish().expect_status(CANNOT_RUN).expect_told(&["is HIP", "h100", "--gpu"]);
    run(&[], &source).env("SOFTWARP_HIPCC", "nothing").finish().expect_status(2).expect_told(&["SOFTWARP_HIPCC"]);
    run(&["--nvcc-flags", "-G"], &source).finish().expect_status(2).expect_told(&["--nvcc-flags is for a .cu file"]);
    run(&["--hipcc-flags", "-g"], "true").finish().expect_status(2).expect_told(&["--hipcc-flags is for a .hip"]);
}

#[test]
fn a_build_under_an_amd_gpu_is_aimed_at_it() {
    let settings = |options: &[&str]| {
        run(options, "sh").args(["-c", "echo $HIP_PLATFORM $HCC_AMDGPU_TARGET"]).finish().expect_quiet_success().stdout
    };
    assert_eq!(settings(&["--gpu", "mi50"]), "amd gfx906\n");
    assert_eq!(settings(&[]), "\n");
}
