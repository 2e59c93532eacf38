//! Waits for a sweep's job. A job that `squeue` does not list has ended only if it was listed before.

use std::process::Command;
use std::time::Duration;
use std::{env, fs, thread};

use super::{Job, Tasks, configuration, job_name, output_of};
use crate::error::{CANNOT_RUN, Error, IoContext, Result, tell};
use crate::sweep::store::Store;

/// Asking often is a burden on a cluster's controller, so the pause grows.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A busy controller fails to answer now and then.
const MOST_SILENCES: u32 = 5;
/// An unlisted job is known to live only by the points that it stores. This many polls take at least a minute.
const MOST_ABSENCES: u32 = 30;
/// Any other state may yet lead to a task that runs.
const FINAL_STATES: [&str; 9] =
    ["BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"];

/// Until no job of this folder is queued or running. `look` is called between questions, and says whether a point has
/// finished since its last call.
pub fn wait(store: &Store, mut look: impl FnMut() -> Result<bool>) -> Result<()> {
    let (job, tasks) = (Job::of(store), Tasks::of(store));
    let mut squeue = squeue(store, job.as_ref(), tasks.as_ref());
    // With PrivateData, Slurm shows a job to its owner and to nobody else.
    let seen = store.work().join(format!("seen-by-{}", rustix::process::getuid().as_raw()));
    let has_all_points = || tasks.as_ref().is_some_and(|tasks| tasks.points.iter().all(|point| store.has(point)));
    let (mut pause, mut failures, mut has_told) = (FIRST_PAUSE, 0, false);
    loop {
        let problem = match (output_of(&mut squeue).map(|listing| JobState::of(&listing, job.as_ref())), &job) {
            (Ok(JobState::Running), None) => None,
            (Ok(JobState::Running), Some(_)) => fs::write(&seen, "").cannot_write(&seen).map(|()| None)?,
            (Ok(JobState::Ended), _) | (Ok(JobState::Absent), None) => return look().map(drop),
            (Ok(JobState::Absent), _) if seen.exists() => return look().map(drop),
            (Err(error), None) => return Err(error),
            _ if has_all_points() => return look().map(drop),
            (Err(error), Some(job)) => Some((lost(store, job, &error.message), MOST_SILENCES)),
            (Ok(JobState::Absent), Some(job)) => {
                if !std::mem::replace(&mut has_told, true) {
                    tell(format_args!("note: squeue does not list job {}; waiting for its points", job.id));
                }
                Some((lost(store, job, "squeue does not list it"), MOST_ABSENCES))
            }
        };
        failures = if look()? || problem.is_none() { 0 } else { failures + 1 };
        if let Some((error, _)) = problem.filter(|(_, most)| failures > *most) {
            return Err(error);
        }
        thread::sleep(pause);
        pause = (pause * 9 / 8).min(LONGEST_PAUSE);
    }
}

fn lost(store: &Store, job: &Job, why: &str) -> Error {
    let message = format!(
        "cannot tell whether job {} has ended: {why}\n  the same command goes on waiting for it\n  \
         if you know that it has ended, remove {} first",
        job.id,
        store.work().display()
    );
    Error::new(CANNOT_RUN, message)
}

/// It asks by name, which finds a job whose number was lost too.
fn squeue(store: &Store, job: Option<&Job>, tasks: Option<&Tasks>) -> Command {
    let mut squeue = Command::new("squeue");
    // Without --all it leaves out hidden partitions.
    squeue.args(["--noheader", "--all", "--states=all", "--format=%i %T", &format!("--name={}", job_name(store))]);
    // The folder may be shared with the login node of another cluster.
    let submitted_from =
        || tasks?.cluster.clone().filter(|name| configuration().cluster.is_some_and(|own| own != *name));
    let cluster = job.and_then(|job| job.cluster.clone().or_else(submitted_from));
    squeue.arg(cluster.map_or("--federation".to_owned(), |name| format!("--clusters={name}")));
    // These are the user's filters.
    let names = env::vars_os().map(|(name, _)| name);
    for name in names.filter(|name| name.to_string_lossy().starts_with("SQUEUE_") || name == "SLURM_CLUSTERS") {
        squeue.env_remove(name);
    }
    squeue
}

enum JobState {
    /// Running or queued.
    Running,
    Ended,
    Absent,
}

impl JobState {
    /// Earlier jobs of the same name may be listed too, and under --clusters a heading.
    fn of(text: &str, job: Option<&Job>) -> Self {
        let rows = text.lines().map(str::trim).filter(|row| row.starts_with(|first: char| first.is_ascii_digit()));
        let is_own = |row: &str| job.is_some_and(|job| row.split(['_', ' ']).next() == Some(&job.id));
        if rows.clone().any(|row| !FINAL_STATES.iter().any(|state| row.ends_with(state))) {
            Self::Running
        } else if rows.clone().any(is_own) {
            Self::Ended
        } else {
            Self::Absent
        }
    }
}
