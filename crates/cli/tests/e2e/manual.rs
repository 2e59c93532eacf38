//! The manual is true: its commands run and print what it says, its options exist, and its links lead somewhere.
//!
//! A block of shell commands may name what it needs after `sh`. Each such kind has its test here, but for `install`,
//! which `scripts/test-install` runs.

use std::path::{Path, PathBuf};
use std::{env, fs};

use regex_lite::Regex;

use crate::support::{Build, Finish, SOFTWARP, check_each, isolated, programs, repository, scratch, softwarp, tool};

const KINDS: [&str; 8] = ["sh", "sh python", "sh hipcc", "sh vulkan", "sh slurm", "sh slow", "sh install", "sh ci"];

struct Page {
    path: PathBuf,
    text: String,
}

impl Page {
    /// Each with its language.
    fn blocks(&self) -> Vec<(&str, &str)> {
        self.text.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()).collect()
    }

    fn prose(&self) -> String {
        self.text.split("```").step_by(2).collect()
    }
}

fn pages() -> Vec<Page> {
    let paths =
        files_in(&repository().join("docs")).chain(["README.md", "CHANGELOG.md"].map(|name| repository().join(name)));
    let paths = paths.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    paths.map(|path| Page { text: fs::read_to_string(&path).unwrap(), path }).collect()
}

fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

/// Has the files that the manual's commands name.
fn project() -> tempfile::TempDir {
    let folder = scratch();
    for path in files_in(&programs("manual")).chain(files_in(&repository().join("examples/tutorial"))) {
        fs::copy(&path, folder.path().join(path.file_name().unwrap())).unwrap();
    }
    fs::copy(Build::new("manual/app.cu").flags(&["-lineinfo", "-arch=sm_75"]).program(), folder.path().join("app"))
        .unwrap();
    fs::copy(programs("clients/webgpu.py"), folder.path().join("draw.py")).unwrap();
    std::os::unix::fs::symlink(repository().join("examples"), folder.path().join("examples")).unwrap();
    folder
}

/// Runs each page's blocks of these kinds in order. The lines of a `text` block are among what the block before printed.
fn run_blocks(kinds: &[&str], shell: &[&str], variables: &[(&str, PathBuf)]) {
    let has_any = |page: &Page| page.blocks().iter().any(|(kind, _)| kinds.contains(kind));
    let words = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
    check_each(&Vec::from_iter(pages().into_iter().filter(has_any)), |page| {
        let (folder, mut printed, mut complaints) = (project(), None, Vec::new());
        for (kind, block) in page.blocks() {
            if kinds.contains(&kind) {
                let mut command = isolated(if kind == "python" { "python3" } else { shell[0] });
                command.args(if kind == "python" { &["-c"] } else { &shell[1..] }).arg(block).current_dir(&folder);
                let outcome = command.envs(variables.iter().cloned()).finish().expect_status(0);
                printed = Some(outcome.stdout + &outcome.stderr);
            } else if let Some(printed) = printed.take().filter(|_| kind == "text") {
                let missing = block.lines().filter(|line| !words(&printed).contains(&words(line)));
                complaints.extend(missing.map(|line| format!("{}: no `{line}` in\n{printed}", page.path.display())));
            } else if let Some((name, _)) = block.strip_prefix("# ").and_then(|rest| rest.split_once(".toml\n")) {
                fs::write(folder.path().join(format!("{name}.toml")), block).unwrap();
            }
        }
        complaints
    });
}

fn path_with(tools: &[&str]) -> (&'static str, PathBuf) {
    let tools = Vec::from_iter(tools.iter().map(|name| tool(name)));
    let folders = [Path::new(SOFTWARP).parent().unwrap()].into_iter().chain(tools.iter().map(PathBuf::as_path));
    ("PATH", crate::command::path_with(&Vec::from_iter(folders)).into())
}

const BASH: [&str; 4] = ["bash", "-eo", "pipefail", "-c"];

#[test]
fn its_commands_run_with_a_makefile_cmake_and_pytest() {
    let modules = env::join_paths([repository().join("python"), tool("pytest")]).unwrap();
    let variables = [
        path_with(&["cmake/cmake/data/bin", "pytest/bin"]),
        ("PYTHONPATH", modules.into()),
        ("PYTEST_ADDOPTS", "-p softwarp.pytest_plugin -p no:cacheprovider".into()),
        ("PYTHONPYCACHEPREFIX", Path::new(env!("CARGO_TARGET_TMPDIR")).join("pycache")),
    ];
    run_blocks(&["sh", "python"], &BASH, &variables);
}

#[test]
fn its_python_commands_run() {
    run_blocks(&["sh python"], &BASH, &[path_with(&["frameworks/bin"])]);
}

#[test]
fn its_hipcc_commands_run() {
    run_blocks(&["sh hipcc"], &BASH, &[path_with(&[])]);
}

#[test]
fn its_vulkan_commands_run() {
    run_blocks(&["sh vulkan"], &BASH, &[path_with(&[]), ("PYTHONPATH", tool("wgpu"))]);
}

#[test]
fn its_slurm_commands_run() {
    let cluster = repository().join("tests/slurm/cluster");
    run_blocks(&["sh slurm"], &[&[cluster.to_str().unwrap()], &BASH[..]].concat(), &[path_with(&[])]);
}

#[test]
#[ignore = "slow: these build the release, and run benchmarks"]
fn its_commands_for_developers_run() {
    let script = r#"cd "$REPOSITORY" && eval "$0""#;
    run_blocks(&["sh slow"], &[&BASH[..], &[script]].concat(), &[("REPOSITORY", repository().to_owned())]);
}

#[test]
fn no_command_is_left_without_a_test() {
    let ci = fs::read_to_string(repository().join(".ci/run")).unwrap();
    for page in pages() {
        for (kind, block) in page.blocks() {
            let has_commands = kind.starts_with("sh") || block.lines().any(|line| line.starts_with("softwarp "));
            assert!(!has_commands || KINDS.contains(&kind), "{}: {block}", page.path.display());
            assert!(kind != "sh ci" || ci.contains(block.split('#').next().unwrap().trim()), "{block}");
        }
    }
}

#[test]
fn its_options_exist() {
    let commands = "run,profile,check,debug,sweep,doctor,diff,demo,occupancy,gpus,ncu,nsys profile,compute-sanitizer";
    let help = |command: &str| softwarp().args(command.split(' ')).arg("--help").finish().expect_status(0).stdout;
    let help = String::from_iter(commands.split(',').map(help));
    // Those of nvcc, hipcc, nvidia-smi, pytest and an example's program.
    let others = "--options-file --offload-arch --query-gpu --format --help-query-gpu --softwarp --input";
    let known = Vec::from_iter(help.split([' ', ',', '\n']).chain(others.split(' ')));
    let is_for_users = |page: &Page| {
        !["development", "speed", "validation"].map(AsRef::as_ref).contains(&page.path.file_stem().unwrap())
    };
    for page in pages().into_iter().filter(is_for_users) {
        for found in Regex::new("`(--[a-z][a-z0-9-]+)").unwrap().captures_iter(&page.prose()) {
            assert!(known.contains(&&found[1]), "{}: {}", page.path.display(), &found[1]);
        }
    }
}

#[test]
fn its_links_lead_somewhere() {
    let anchor = |heading: &str| {
        heading.to_lowercase().replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && c != '-', "")
    };
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();
    check_each(&pages(), |page| {
        let prose = page.prose();
        let broken = link.captures_iter(&prose).filter(|found| {
            let path = if found[1].is_empty() { page.path.clone() } else { page.path.with_file_name(&found[1]) };
            let Some(wanted) = found.get(2) else { return !path.exists() };
            let text = fs::read_to_string(path).unwrap_or_default();
            let mut headings = text.lines().filter(|line| line.starts_with('#'));
            !headings.any(|line| anchor(line.trim_start_matches(['#', ' '])) == wanted.as_str())
        });
        Vec::from_iter(broken.map(|found| format!("{}: {}", page.path.display(), &found[0])))
    });
}
