//! What users copy or install beside the command: the Python package, the module for CTest, and completions.

use std::fs;
use std::path::Path;

use super::{path_with, probe};
use crate::support::{Finish, SOFTWARP, isolated, repository, scratch, tool};

fn commands() -> &'static Path {
    Path::new(SOFTWARP).parent().unwrap()
}

/// `scripts/test-install` runs the same tests on the installed wheel, whose entry point loads the plugin.
#[test]
fn the_package_and_the_plugin_pass_under_pytest() {
    let (folder, package) = (scratch(), repository().join("python"));
    let mut pytest = isolated("python3");
    pytest.args(["-m", "pytest", "-q", "-p", "no:cacheprovider"]).arg(package.join("tests")).current_dir(&folder);
    pytest
        .env("PYTHONPATH", std::env::join_paths([package, tool("pytest")]).unwrap())
        .env("PATH", path_with(&[commands()]));
    pytest.env("PYTEST_ADDOPTS", "-p softwarp.pytest_plugin").env("IPYTHONDIR", folder.path());
    pytest.env("PYTHONPYCACHEPREFIX", Path::new(env!("CARGO_TARGET_TMPDIR")).join("pycache")).finish().expect_status(0);
}

#[test]
fn ctest_fails_the_test_that_has_a_bug() {
    let folder = scratch();
    let project = r#"cmake_minimum_required(VERSION 3.24)
        project(checked NONE)
        enable_testing()
        include("${MODULE}")
        add_executable(probe IMPORTED)
        set_target_properties(probe PROPERTIES IMPORTED_LOCATION "${PROBE}")
        softwarp_add_test(NAME clean OPTIONS --gpu gh200 COMMAND probe)
        softwarp_add_test(NAME stray COMMAND probe stray)
        softwarp_add_test(NAME unchecked MODE run COMMAND probe stray)"#;
    fs::write(folder.path().join("CMakeLists.txt"), project).unwrap();
    let mut shell = isolated("sh");
    shell.args(["-c", r#"cmake -B build -G Ninja -DMODULE="$0" -DPROBE="$1" && ctest --test-dir build -L softwarp"#]);
    shell.arg(repository().join("cmake/Softwarp.cmake")).arg(probe()).current_dir(&folder);
    let outcome =
        shell.env("PATH", path_with(&[commands(), &tool("cmake/cmake/data/bin"), &tool("cmake/bin")])).finish();
    assert!(
        outcome.stdout.contains("1 tests failed out of 3") && outcome.stdout.contains("stray (Failed)"),
        "{outcome}"
    );
}

#[test]
fn bash_completes_commands_and_options() {
    let complete = |words: &str| {
        let script = format!(
            r#"source <("$0" completions bash); COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _softwarp softwarp "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[@]}}""#
        );
        isolated("bash").args(["-c", &script, SOFTWARP]).finish().expect_quiet_success().stdout
    };
    assert_eq!(complete("softwarp sw"), "sweep\n");
    assert_eq!(complete("softwarp profile --est"), "--estimate\n");
}
