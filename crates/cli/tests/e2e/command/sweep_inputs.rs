//! A sweep runs a point again when anything that it depends on has changed, and only then.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::sweep::sweep;
use super::{column, names_in, path_with, read, read_report, write_script};
use crate::support::{Finish, SOFTWARP, isolated, scratch};

/// Each point appends a line to `ran`. After each change, a line of shell, one sweep must run it and the next must not.
fn expect_a_run_for_each(folder: &Path, command: impl Fn() -> Command, changes: &[&str]) {
    for (change, count) in ["true"].iter().chain(changes).zip(1..) {
        isolated("sh").args(["-c", change]).current_dir(folder).finish().expect_quiet_success();
        for _ in 0..2 {
            let outcome = command().finish();
            assert_eq!(read(folder, "ran").lines().count(), count, "after `{change}`: {outcome}");
        }
    }
}

#[test]
fn the_program_its_arguments_and_its_gpu_count() {
    let folder = scratch();
    let folder = folder.path();
    write_script(&folder.join("late/app"), "echo >> ran");
    for (name, text) in
        [("a", ""), ("b", ""), ("list", "c"), ("gpu.toml", "base = 'base'"), ("base", "base = 'a100'\n")]
    {
        fs::write(folder.join(name), text).unwrap();
    }
    let command = || {
        let mut command = sweep(folder, &["--gpu=gpu.toml", "app", "a", "--input=b", "@list"]);
        command.env("PATH", path_with(&[&folder.join("early"), &folder.join("late")]));
        command
    };
    let changes = [
        "echo >> late/app",
        "cp -r late early",
        "echo >> a",
        "rm b",
        "touch c",
        "echo 'sm.count = 8' >> base",
        "rm softwarp-sweep/points/*.inputs",
    ];
    expect_a_run_for_each(folder, command, &changes);
    isolated("touch").args(["a", "early/app"]).current_dir(folder).finish().expect_quiet_success();
    command().finish().expect_told(&["1 of 1 point are stored"]);
    for variable in ["CUDA_VISIBLE_DEVICES", "NVCC_APPEND_FLAGS", "LD_LIBRARY_PATH"] {
        command().env(variable, "0").finish().expect_told(&["[1/1]"]);
    }
}

#[test]
fn what_a_wrapper_starts_and_loads_counts() {
    let folder = scratch();
    let folder = folder.path();
    let main = r#"int f(void); void* dlopen(const char*, int); int main() { return f() + !dlopen("./plugin.so", 2); }"#;
    fs::write(folder.join("app.c"), main).unwrap();
    let build = "mkdir early late path && echo 'int f(void) { return 0; }' | gcc -shared -xc - -o late/libf.so &&
        cp late/libf.so plugin.so && gcc app.c -o app -Llate -lf -ldl -Wl,-rpath,early:late";
    isolated("sh").args(["-c", build]).current_dir(folder).finish().expect_quiet_success();
    write_script(&folder.join("wrapper"), "./app && echo >> ran");
    let command = || {
        let mut command = sweep(folder, &["./wrapper"]);
        command.env("LD_LIBRARY_PATH", "path");
        command
    };
    let changes = ["echo >> app", "echo >> late/libf.so", "echo >> plugin.so", "cp late/libf.so path"];
    expect_a_run_for_each(folder, command, &changes);

    let direct = || sweep(folder, &["./app"]).finish();
    direct().expect_told(&["[1/1]"]);
    direct().expect_told(&["stored already"]);
    fs::copy(folder.join("late/libf.so"), folder.join("early/libf.so")).unwrap();
    direct().expect_told(&["[1/1]"]);
}

#[test]
fn what_a_script_imports_and_reads_counts() {
    let folder = scratch();
    let script = "import helper, colorsys\nopen('kernel.cu').read()\nprint(file=open('ran', 'a'))";
    for (name, text) in [("main.py", script), ("helper.py", "import inner"), ("inner.py", ""), ("kernel.cu", "")] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    // A version manager's script in its place would take longer than all the rest.
    let python = isolated("python3").args(["-c", "import sys; print(sys.executable)"]).finish().stdout;
    let command = || sweep(folder.path(), &[python.trim_end(), "main.py"]);
    expect_a_run_for_each(folder.path(), command, &["echo >> inner.py", "echo >> kernel.cu", "touch colorsys.py"]);
}

#[test]
fn another_build_of_softwarp_runs_each_point_again_and_keeps_the_old() {
    let folder = scratch();
    let (folder, points) = (folder.path(), folder.path().join("softwarp-sweep/points"));
    write_script(&folder.join("app"), "echo >> ran");
    // The first release gave this point this name.
    let (old, frozen) = (points.join("34db5b5b1060121d.json"), include_str!("../../frozen/sweep-point-1.json"));
    fs::create_dir_all(&points).and_then(|()| fs::write(&old, frozen)).unwrap();
    isolated("cp").args([SOFTWARP, "softwarp"]).current_dir(folder).finish().expect_quiet_success();
    let command = || {
        let mut command = isolated(folder.join("softwarp"));
        command.args(["sweep", "./app"]).current_dir(folder);
        command
    };
    expect_a_run_for_each(folder, command, &["echo >> softwarp"]);
    assert_eq!(fs::read_to_string(old).unwrap(), frozen);
    assert_eq!(names_in(&points).iter().filter(|name| name.ends_with(".log")).count(), 2);
}

fn errors(folder: &Path) -> Vec<String> {
    let table = read_report(&folder.join("softwarp-sweep/table.json"));
    column(&table["rows"], "error").iter().map(|error| error.as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_table_never_mixes_two_programs() {
    const UNTIMED: &str = "no launch was timed";
    const CHANGED: &str = "app changed during the sweep; sweep again";
    let folder = scratch();
    let folder = folder.path();
    // As the user would from another terminal, point 2 replaces the program, and point 4 puts it back.
    let body =
        "echo $1 >> ran; [ -e calm ] || case $1 in 2) cp other next;; 4) cp same next;; *) exit 0;; esac; mv next app";
    for (name, comment) in [("app", ""), ("same", ""), ("other", " # other")] {
        write_script(&folder.join(name), &format!("{{ {body}; }} 2>/dev/null; exit 0{comment}"));
    }
    let command = || sweep(folder, &["--jobs=1", "--arg=n=1,2,3,4,5", "./app", "{n}"]).finish().expect_status(1);
    command();
    assert_eq!(errors(folder), [UNTIMED, CHANGED, CHANGED, CHANGED, UNTIMED]);
    fs::write(folder.join("calm"), "").unwrap();
    command();
    assert_eq!(
        (errors(folder), read(folder, "ran").replace('\n', "")),
        (vec![UNTIMED.to_owned(); 5], "12345234".into())
    );
}

#[test]
fn what_the_points_write_or_build_fails_none_of_them() {
    let folder = scratch();
    let folder = folder.path();
    write_script(&folder.join("writes"), r#"echo $1 > "$2""#);
    write_script(&folder.join("builds"), "[ $1 = 2 ] || { cp /bin/true built; echo $1 >> built; }; ./built");
    let command = |words: &[&str]| {
        let outcome = sweep(folder, &["--jobs=1", "--arg=n=1,2,3,4"]).args(words).finish();
        assert_eq!(errors(folder), ["no launch was timed"; 4], "{outcome}");
        outcome
    };
    command(&["./writes", "{n}", "out"]);
    command(&["./writes", "{n}", "out"]).expect_told(&["4 of 4 points are stored"]);
    command(&["./writes", "{n}0", "out"]).expect_told(&["out was written while a point ran"]);
    for _ in 0..2 {
        command(&["./builds", "{n}"]).expect_told(&["[1/4]", "built was written while a point ran"]);
    }

    write_script(&folder.join("replaces"), "./bash -c 'cp bash next; echo >> next; mv next bash; true'");
    isolated("cp").args(["/bin/bash", "bash"]).current_dir(folder).finish().expect_quiet_success();
    sweep(folder, &["./replaces"]).finish().expect_told(&["bash changed during the sweep"]);
}
