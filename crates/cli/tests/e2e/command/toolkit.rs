//! Finding nvcc and installing it, with stand-ins for nvcc and pip. `scripts/test` itself runs the real installation.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::{names_in, write_script};
use crate::support::{Finish, Outcome, SOFTWARP, scratch, softwarp};

/// A machine with an empty cache, and only its own `bin` and `more` on the PATH.
struct Machine(TempDir);

impl Machine {
    fn new() -> Self {
        Self(scratch())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn softwarp(&self, arguments: &str) -> Command {
        let mut command = softwarp();
        command.args(arguments.split(' ')).current_dir(&self.0).env_remove("SOFTWARP_NVCC");
        command.env("SOFTWARP_CACHE", self.path("cache"));
        command.env("PATH", std::env::join_paths(["bin", "more"].map(|name| self.path(name))).unwrap());
        command
    }

    /// An nvcc that answers our questions, and prints `name` for any other call.
    fn add_nvcc(&self, path: &str, release: &str, name: &str) {
        let body = format!(
            r#"case $1 in
              --version) echo 'Cuda compilation tools, release {release}, V{release}.0';;
              --list-gpu-arch) echo compute_90;;
              --verbose) echo '#$ _HERE_='"${{0%/*}}";;
              *) printf {name};;
            esac"#
        );
        write_script(&self.path(path), &body);
    }

    /// A Python whose pip runs `action` in the folder that it was told to fill.
    fn add_pip(&self, action: &str) {
        let body = format!(
            r#"[ "$3" = --version ] || [ "$3" = download ] || [ "$1" = -c ] && exit
            PATH=/usr/bin:/bin
            echo "$*" >> pip-calls
            while [ "$1" != --target ]; do shift; done
            cd "$2" && {action}"#
        );
        write_script(&self.path("bin/python3"), &body);
    }

    fn install(&self) -> Outcome {
        self.softwarp("toolkit install").finish()
    }
}

const WHEELS: &str = r#"mkdir -p nvidia/cu13 nvcc.dist-info &&
    echo nvidia/cu13/bin/ptxas,sha256=,0 > nvcc.dist-info/RECORD && cd nvidia/cu13 && mkdir -p bin nvvm/bin include/nvtx3 lib &&
    touch bin/nvcc bin/ptxas nvvm/bin/cicc include/cuda_runtime.h include/nvrtc.h include/nvtx3/nvToolsExt.h &&
    touch include/cublas_v2.h include/cudnn.h include/nccl.h lib/libcudart.so.13 lib/libnvrtc.so.13"#;

#[test]
fn nvcc_is_sought_in_the_documented_order() {
    let machine = Machine::new();
    machine.add_pip(WHEELS);
    let installed = machine.install().expect_status(0).stdout.trim_end().to_owned() + "/bin/nvcc";
    let places = [installed.as_str(), "path/bin/nvcc", "home/bin/nvcc", "more/nvcc", "bin/nvcc"];
    let chosen = |command: &mut Command| {
        command
            .env("CUDA_HOME", machine.path("home"))
            .env("CUDA_PATH", machine.path("path"))
            .finish()
            .expect_quiet_success()
            .stdout
    };
    for (rank, place) in places.into_iter().enumerate() {
        machine.add_nvcc(place, "13.0", &format!("rank{rank}"));
        assert_eq!(chosen(&mut machine.softwarp("nvcc a.cu")), format!("rank{rank}"));
    }
    assert_eq!(chosen(machine.softwarp("nvcc a.cu").env("SOFTWARP_NVCC", "path/bin/nvcc")), "rank1");
}

#[test]
fn it_never_calls_itself() {
    let machine = Machine::new();
    machine.add_nvcc("home/bin/nvcc", "12.4", "real");
    write_script(&machine.path("bin/nvcc"), &format!(r#"exec '{SOFTWARP}' nvcc "$@""#));
    fs::create_dir(machine.path("more")).unwrap();
    symlink(SOFTWARP, machine.path("more/nvcc")).unwrap();
    let outcome = machine.softwarp("nvcc a.cu").env("CUDA_HOME", machine.path("home")).finish();
    assert_eq!(outcome.expect_quiet_success().stdout, "real");
    let outcome = machine.softwarp("nvcc a.cu").env("SOFTWARP_NVCC", "nvcc").finish();
    outcome.expect_status(127).expect_told(&["SOFTWARP_NVCC names nvcc, which is softwarp itself"]);
}

#[test]
fn a_missing_nvcc_is_named_with_its_mend() {
    let machine = Machine::new();
    fs::write(machine.path("a.cu"), "").unwrap();
    machine
        .softwarp("nvcc a.cu")
        .env("SOFTWARP_NVCC", "absent")
        .finish()
        .expect_status(127)
        .expect_told(&["does not exist"]);
    machine
        .softwarp("run a.cu")
        .env("SOFTWARP_NVCC", "absent")
        .finish()
        .expect_status(2)
        .expect_told(&["SOFTWARP_NVCC"]);

    machine.add_nvcc("bin/nvcc", "11.8", "old");
    let outcome = machine.softwarp("toolkit path").finish();
    // The one place that a test cannot hide.
    if Path::new("/usr/local/cuda/bin/nvcc").exists() && outcome.status == Some(0) {
        assert_ne!(machine.softwarp("nvcc a.cu").finish().stdout, "old");
    } else {
        let mend = ["there is no nvcc", "`softwarp toolkit install`", "is of CUDA 11"];
        outcome.expect_status(127).expect_told(&mend);
        machine.softwarp("run a.cu").finish().expect_status(2).expect_told(&mend);
    }
    machine.softwarp("run /bin/true").env("SOFTWARP_NVCC", "absent").finish().expect_quiet_success();
}

#[test]
fn installing_happens_once_and_mends_a_damaged_toolkit() {
    let machine = Machine::new();
    machine.add_pip(WHEELS);
    let roots = std::thread::scope(|scope| {
        [(); 3].map(|()| scope.spawn(|| machine.install().expect_status(0).stdout)).map(|thread| thread.join().unwrap())
    });
    assert!(roots.iter().all(|root| *root == roots[0]));
    let root = Path::new(roots[0].trim_end());
    assert!(root.starts_with(machine.path("cache")) && root.join("lib/libcudart.so").exists());
    let calls = || fs::read_to_string(machine.path("pip-calls")).unwrap().matches("nvidia-cuda-nvcc==").count();
    assert_eq!(calls(), 1);

    fs::remove_file(root.join("nvvm/bin/cicc")).unwrap();
    machine.install().expect_status(0);
    assert!(calls() == 2 && root.join("nvvm/bin/cicc").exists());

    // pip's record gives each file's size.
    fs::write(root.join("bin/ptxas"), "damaged").unwrap();
    assert!(machine.softwarp("doctor").finish().expect_status(1).stdout.contains("ptxas is damaged"));
    let own = root.join("../../notes");
    fs::write(&own, "").unwrap();
    machine.install().expect_status(1).expect_told(&["notes out of the way"]);
    fs::remove_file(own).unwrap();
    machine.install().expect_status(0);
    assert_eq!(fs::read(root.join("bin/ptxas")).unwrap(), b"");
}

#[test]
fn a_failed_installation_says_why_and_leaves_nothing() {
    let machine = Machine::new();
    machine.install().expect_status(1).expect_told(&["no `python3`"]);
    write_script(&machine.path("bin/python3"), "exit 1");
    machine.install().expect_status(1).expect_told(&["has no pip"]);
    machine.add_pip(&format!("{WHEELS} && echo 'no network' && exit 1"));
    machine.install().expect_status(1).expect_told(&["no network", "nothing was installed"]);
    machine.add_pip("touch other");
    machine.install().expect_status(1).expect_told(&["did not bring bin/nvcc"]);
    assert_eq!(names_in(&machine.path("cache/toolkits")), [".lock"]);
}

#[test]
fn a_killed_installation_is_started_afresh() {
    let machine = Machine::new();
    machine.add_pip(&format!("touch leftover && {WHEELS} && kill -KILL $PPID"));
    assert_eq!(machine.install().status, None);
    machine.add_pip(&format!("[ ! -e leftover ] && {WHEELS}"));
    machine.install().expect_status(0).expect_told(&["is installed"]);
}
