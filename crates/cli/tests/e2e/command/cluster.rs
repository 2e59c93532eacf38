//! A sweep's dealings with Slurm, whose commands are stand-ins here. `sweep.rs` has a test with the real ones.

use std::path::Path;
use std::process::Command;

use super::sweep::sweep;
use super::{path_with, read, write_script};
use crate::support::{Finish, scratch};

/// sbatch refuses an array of more than `most` tasks. It only queues a job: `./work` runs its tasks.
fn cluster(folder: &Path, config: &str, most: usize, squeue: &str) -> Command {
    let sbatch = format!(
        r#"last=none
        for word; do case $word in --array=0-*) last=${{word#*0-}};; --wrap=*) task=${{word#*=}};; -M*) to=";${{word#-M}}";; esac; done
        printf '%s ' $last >> arrays
        [ $last = none ] || [ $last -lt {most} ] || {{ echo 'Invalid job array specification' >&2; exit 1; }}
        printf %s "$task" > task; seq 0 ${{last#none}} > indices 2>/dev/null; [ $last != none ] || echo > indices
        echo "Welcome"; echo "77$to""#
    );
    write_script(&folder.join("bin/sbatch"), &sbatch);
    write_script(&folder.join("bin/scontrol"), &format!("printf '{config}'"));
    write_script(&folder.join("bin/squeue"), &format!("[ -e task ] || exit 0\n{squeue}"));
    write_script(&folder.join("work"), "while read index; do SLURM_ARRAY_TASK_ID=$index sh task; done < indices");
    write_script(&folder.join("app"), "echo $1 >> ran");
    let mut command = sweep(folder, &["--slurm", "--arg=n=1,2,3,4,5"]);
    command.env("PATH", path_with(&[&folder.join("bin")]));
    command
}

#[track_caller]
fn expect_all_points(folder: &Path, command: &mut Command) {
    let outcome = command.args(["./app", "{n}"]).finish();
    assert!(read(folder, "ran").lines().count() == 5 && !outcome.stderr.contains("unfinished"), "{outcome}");
}

#[test]
fn the_array_fits_the_cluster() {
    let cases = [
        ("MaxArraySize = 3\n", 3, "2 "),
        ("MaxArraySize = 1001\nSchedulerParameters = defer,max_array_tasks=2\n", 2, "1 "),
        ("MaxArraySize = 0\n", 0, "none "),
        // Another cluster has limits of its own.
        ("MaxArraySize = 1001\n", 1, "4 1 0 "),
    ];
    for (config, most, arrays) in cases {
        let folder = scratch();
        expect_all_points(folder.path(), &mut cluster(folder.path(), config, most, "./work; echo 77_0 COMPLETED"));
        assert_eq!(read(folder.path(), "arrays"), arrays);
    }
}

#[test]
fn a_job_is_sought_on_its_own_cluster_in_all_partitions_and_with_no_filter() {
    let folder = scratch();
    let squeue = r#"echo "$* $SQUEUE_STATES$SLURM_CLUSTERS." > asked; echo 'CLUSTER: far'
        if [ -e listed ]; then ./work; else touch listed; echo '77_[0-4] PENDING'; fi"#;
    let mut command = cluster(folder.path(), "", 9, squeue);
    command.arg("--sbatch-flags=-Mfar").env("SQUEUE_STATES", "R").env("SLURM_CLUSTERS", "near");
    expect_all_points(folder.path(), &mut command);
    let asked = read(folder.path(), "asked");
    assert!(asked.contains(" --all ") && asked.ends_with("--clusters=far .\n"), "{asked}");
}

#[test]
fn a_job_that_was_never_listed_has_not_ended() {
    let folder = scratch();
    // An earlier job of the same name is all that it shows.
    let squeue = "echo 76_0 COMPLETED; if [ -e asked ]; then ./work; else touch asked; fi";
    expect_all_points(folder.path(), &mut cluster(folder.path(), "", 9, squeue));
}

#[test]
fn a_job_is_neither_given_up_nor_submitted_again_while_squeue_fails() {
    let folder = scratch();
    let folder = folder.path();
    let outcome = cluster(folder, "ClusterName = a", 9, "echo timed out >&2; exit 1").args(["./app", "{n}"]).finish();
    outcome.expect_status(125).expect_told(&["cannot tell whether job 77 has ended", "timed out"]);
    assert!(!folder.join("softwarp-sweep/table.csv").exists());

    // The sweep goes on from another cluster's login node, and without --slurm.
    cluster(
        folder,
        "ClusterName = b",
        9,
        r#"case $* in *--clusters=a) ./work; echo 77_0 COMPLETED;; *) exit 1;; esac"#,
    );
    let mut local = sweep(folder, &["--arg=n=1,2,3,4,5"]);
    expect_all_points(folder, local.env("PATH", path_with(&[&folder.join("bin")])));
    assert_eq!(read(folder, "arrays"), "4 ");
}
