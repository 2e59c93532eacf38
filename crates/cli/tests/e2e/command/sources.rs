//! `softwarp run FILE.cu`, and its cache.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use super::{names_in, write_script};
use crate::support::{Compiler, Finish, isolated, run, scratch};

const SOURCE: &str = r#"
#include <cstdio>
#include "host #1.h"
#ifdef __CUDA_ARCH__
#include "device.h"
#endif
__managed__ int from_device;
__global__ void kernel() {
#ifdef __CUDA_ARCH__
  from_device = __CUDA_ARCH__ + DEVICE;
#endif
}
int main(int argc, char** argv) {
  kernel<<<1, 1>>>();
  cudaDeviceSynchronize();
  int unused;
  printf("%d %d %s", HOST, from_device, argv[argc - 1]);
}
"#;

/// A program with a header for each side, a cache of its own, and an nvcc that counts its calls.
struct Project(TempDir);

impl Project {
    fn new() -> Self {
        let project = Self(scratch());
        project.write("my app.cu", SOURCE);
        project.write("host #1.h", "#ifndef HOST\n#define HOST 1\n#endif\n");
        project.write("device.h", "#define DEVICE 1\n");
        project.wrap_nvcc("");
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    fn wrap_nvcc(&self, afterwards: &str) {
        let nvcc = Compiler::Cuda13.path();
        write_script(
            &self.path("nvcc"),
            &format!("echo \"$*\" >> calls\n'{}' \"$@\" || exit\n{afterwards}", nvcc.display()),
        );
    }

    fn command(&self, options: &[&str]) -> Command {
        let mut command = run(options, "my app.cu");
        command.arg("word").current_dir(&self.0).env("SOFTWARP_CACHE", "cache").env("SOFTWARP_NVCC", "./nvcc");
        command
    }

    fn output(&self, options: &[&str]) -> String {
        self.command(options).finish().expect_quiet_success().stdout
    }

    fn calls(&self) -> String {
        fs::read_to_string(self.path("calls")).unwrap()
    }

    fn builds(&self) -> usize {
        self.calls().matches("my app.cu").count()
    }
}

#[test]
fn racing_runs_build_once_and_a_hit_calls_no_compiler() {
    let project = Project::new();
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| assert_eq!(project.output(&[]), "1 901 word"));
        }
    });
    let calls = project.calls();
    assert_eq!(project.builds(), 1);
    assert_eq!(project.output(&["--gpu", "gh200", "--threads", "1"]), "1 901 word");
    assert_eq!(project.calls(), calls);
    assert_eq!(names_in(project.0.path()), ["cache", "calls", "device.h", "host #1.h", "my app.cu", "nvcc"]);
}

/// nvcc builds once, and then a script repeats its lists and its program, so that each further build costs nothing.
const REPLAY: &str = r#"
for word; do [ "$last" != --keep-dir ] || work=$word; last=$word; done
[ "$work" ] || exec "$real" "$@"
echo "$*" >> calls
[ -d kept ] || { "$real" "$@" > said 2> told && cp -r "$work" kept; }
cp kept/*.d kept/program "$work"; cat said; cat told >&2"#;

#[test]
fn every_input_invalidates_the_build() {
    let project = Project::new();
    write_script(&project.path("nvcc"), &format!("real='{}'{REPLAY}", Compiler::Cuda13.path().display()));
    let shell = |line: &str| isolated("sh").args(["-c", line]).current_dir(&project.0).finish().expect_quiet_success();
    shell(
        r#"mkdir early late late/sub && touch late/angled.h late/sub/quoted.h late/inner.h helper.c inner gcc-flags
        echo '#include "inner.h"' > late/sub/outer.h
        printf '#include <angled.h>\n#include "sub/quoted.h"\n#include <sub/outer.h>\n' >> device.h
        printf '#if __has_include(<optional.h>)\n#endif\n' >> device.h
        gcc -c helper.c -o object.o && ar rc late/libextra.a object.o
        echo '-Iunmade -Iearly -Ilate -Learly -Llate -optf inner' > outer"#,
    );
    let flags = ["--nvcc-flags", "--options-file=outer -Xcompiler=@gcc-flags helper.c object.o -lextra"];
    let mut builds = 0;
    let mut expect_builds = |count, command: &mut Command, after: &str| {
        let outcome = command.finish();
        builds += count;
        assert_eq!(project.builds(), builds, "after {after}: {outcome}");
        outcome.stdout
    };
    let changes = [
        "true",
        // The same size and the same modification time, as `cp -p` can leave.
        "cp -p device.h same && cp -p same device.h",
        "echo >> 'host #1.h'",
        "echo >> 'my app.cu'",
        "echo >> helper.c",
        "echo >> object.o",
        "echo >> outer",
        "echo >> inner",
        "echo >> gcc-flags",
        "echo >> late/libextra.a",
        "echo >> nvcc",
        "touch late/libextra.so",
        "touch early/libextra.a",
        "touch early/angled.h",
        "touch early/cstdio",
        "touch late/sub/inner.h",
        "mkdir sub && touch sub/quoted.h",
        "touch late/optional.h",
        "mkdir unmade",
        "truncate -s 100 cache/programs/*/bin/*",
        "truncate -s 100 cache/programs/*/record",
    ];
    for change in changes {
        shell(change);
        assert_eq!(expect_builds(1, &mut project.command(&flags), change), "1 901 word");
        shell("touch unrelated early/unrelated.h; [ ! -d unmade ] || rmdir unmade");
        expect_builds(0, &mut project.command(&flags), "no change");
    }
    expect_builds(1, &mut project.command(&[&flags[..], &["--gpu", "a100"]].concat()), "another GPU");
    expect_builds(1, &mut project.command(&[&flags[..], &["--nvcc-flags", "-O0"]].concat()), "another flag");
    for variable in ["CPATH", "C_INCLUDE_PATH", "LIBRARY_PATH", "NVCC_APPEND_FLAGS"] {
        expect_builds(1, project.command(&flags).env(variable, "early"), variable);
    }

    // A sweep's point depends on the same files.
    let sweep = || {
        let mut command = super::sweep::sweep(project.0.path(), &flags);
        command.arg("my app.cu").env("SOFTWARP_CACHE", "cache").env("SOFTWARP_NVCC", "./nvcc").finish().expect_status(0)
    };
    for change in ["true", "echo >> late/inner.h", "touch early/stdio.h"] {
        shell(change);
        sweep().expect_told(&["[1/1]"]);
        sweep().expect_told(&["stored already"]);
    }
    // A report may not replace what only the compiler knows to be an input.
    shell("mv late/angled.h table && ln -s ../table late/angled.h");
    project.command(&[&flags[..], &["--json", "table"]].concat()).finish().expect_status(2).expect_told(&["angled.h"]);
}

#[test]
fn a_header_saved_during_the_build_is_not_missed() {
    let project = Project::new();
    project.wrap_nvcc(r#"case "$*" in *app.cu*) echo '#define DEVICE 5' > device.h;; esac"#);
    assert_eq!(project.output(&[]), "1 901 word");
    assert_eq!(project.output(&[]), "1 905 word");
}

#[test]
fn a_broken_source_gives_2_and_never_the_old_build() {
    let project = Project::new();
    assert_eq!(project.output(&[]), "1 901 word");
    fs::remove_file(project.path("device.h")).unwrap();
    let outcome =
        project.command(&[]).finish().expect_status(2).expect_told(&["device.h", "my app.cu does not compile"]);
    assert!(outcome.stdout.is_empty() && !outcome.stderr.contains("search"), "{outcome}");
    project.command(&["--nvcc-flags", "'-O3"]).finish().expect_status(2).expect_told(&["unclosed quote"]);
}

#[test]
fn faults_in_a_source_have_lines() {
    let folder = scratch();
    let source = "__global__ void k(int* p) {\n  *p = 1;\n}\nint main() { k<<<1, 1>>>(0); cudaDeviceSynchronize(); }\n";
    fs::write(folder.path().join("null.cu"), source).unwrap();
    run(&[], folder.path().join("null.cu")).finish().expect_status(0).expect_told(&["null.cu:2"]);
}
