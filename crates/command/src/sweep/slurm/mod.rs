//! Runs points as a job array. The array outlives a sweep that is killed, and the next sweep waits for it.

mod queue;

use std::env;
use std::fs::{self, File};
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::Path;
use std::process::Command;

use serde::{Deserialize, Serialize};

pub use queue::wait;
use softwarp_explain::numbers::counted;
use softwarp_files::replace;

use super::digests::{Digests, digest};
use super::inputs::Recorder;
use super::options::SweepOptions;
use super::plan::Point;
use super::point;
use super::store::{Store, read_json};
use crate::args::SWEEP_TASK;
use crate::cache::Cache;
use crate::error::{CANNOT_RUN, Error, IoContext, Result, USAGE, tell};

/// With more points than this, or than the cluster allows, each task takes several.
const MOST_TASKS: usize = 1000;
/// What sbatch says of an array that is too large for the cluster, or for the user's share of it.
const TOO_MANY_TASKS: [&str; 2] = ["Invalid job array specification", "MaxSubmitJob"];
const TASKS_FILE: &str = "tasks.json";
/// sbatch writes it itself, so that the job is known even if the sweep is killed at that moment.
const JOB_FILE: &str = "job";

#[derive(Serialize, Deserialize)]
struct Tasks {
    count: usize,
    threads: usize,
    /// The one from whose node they were submitted.
    cluster: Option<String>,
    points: Vec<Point>,
}

impl Tasks {
    fn of(store: &Store) -> Option<Self> {
        read_json(&store.work().join(TASKS_FILE))
    }
}

pub struct Job {
    id: String,
    /// Present if it was sent to a cluster by name.
    cluster: Option<String>,
}

impl Job {
    /// The one that was last submitted for this folder, unless a sweep has seen it end.
    pub fn of(store: &Store) -> Option<Self> {
        let parse = |line: &str| {
            let (id, cluster) = line.split_once(';').map_or((line, None), |(id, name)| (id, Some(name.to_owned())));
            id.parse::<u64>().is_ok().then(|| Self { id: id.to_owned(), cluster })
        };
        // A site's wrapper may print more.
        fs::read_to_string(store.work().join(JOB_FILE)).ok()?.lines().map(str::trim).rev().find_map(parse)
    }
}

fn job_name(store: &Store) -> String {
    format!("softwarp-{}", &digest(store.folder.as_os_str().as_encoded_bytes())[..12])
}

struct Configuration {
    cluster: Option<String>,
    /// 0 if the cluster has no job arrays.
    most_tasks: usize,
}

/// Of the local cluster, as far as `scontrol` tells.
fn configuration() -> Configuration {
    let text =
        output_of(Command::new("scontrol").args(["show", "config"]).env_remove("SLURM_CLUSTERS")).unwrap_or_default();
    let value = |name: &str| {
        text.lines()
            .filter_map(|line| line.split_once('='))
            .find(|(key, _)| key.trim() == name)
            .map(|(_, value)| value.trim())
    };
    let mut parameters = value("SchedulerParameters").unwrap_or_default().split(',');
    let limits = [value("MaxArraySize"), parameters.find_map(|parameter| parameter.strip_prefix("max_array_tasks="))];
    let most_tasks = limits.into_iter().filter_map(|limit| limit?.parse().ok()).fold(MOST_TASKS, usize::min);
    Configuration { cluster: value("ClusterName").map(str::to_owned), most_tasks }
}

pub fn submit(store: &Store, points: Vec<Point>, options: &SweepOptions) -> Result<()> {
    let (Configuration { cluster, most_tasks }, total) = (configuration(), points.len());
    let mut tasks = Tasks { count: 0, threads: options.profile.threads.map_or(1, NonZeroUsize::get), cluster, points };
    let mut array_size = total.min(most_tasks);
    // The limit of another cluster, or of the user's account, shows only when sbatch refuses.
    while let Err(error) = submit_array(store, &mut tasks, array_size, options) {
        if array_size == 0 || !TOO_MANY_TASKS.iter().any(|words| error.message.contains(words)) {
            return Err(error);
        }
        array_size /= 2;
    }
    let Job { id, cluster } = Job::of(store).ok_or_else(|| Error::new(CANNOT_RUN, "sbatch gave no job's number"))?;
    tell(format_args!(
        "job {id} has {}. It goes on if this command is stopped; `scancel {}{id}` ends it",
        counted(total as u64, "point"),
        cluster.map(|name| format!("--clusters={name} ")).unwrap_or_default()
    ));
    Ok(())
}

/// With a size of 0, one plain job takes all the points.
fn submit_array(store: &Store, tasks: &mut Tasks, size: usize, options: &SweepOptions) -> Result<()> {
    tasks.count = size.max(1);
    let [tasks_file, job_file] = [TASKS_FILE, JOB_FILE].map(|name| store.work().join(name));
    let json = serde_json::to_vec(tasks).cannot_write(&tasks_file)?;
    replace(&tasks_file, |file| file.write_all(&json)).cannot_write(&tasks_file)?;
    let logs = store.folder.join("slurm");
    fs::create_dir_all(&logs).cannot_write(&logs)?;

    let softwarp = env::current_exe().cannot("find softwarp itself")?;
    let words = [&*softwarp.to_string_lossy(), SWEEP_TASK, &store.folder.to_string_lossy()].map(str::to_owned);
    let task = shlex::try_join(words.iter().map(String::as_str)).cannot("quote the folder's name")?;
    let mut sbatch = Command::new("sbatch");
    sbatch.args(["--parsable", &format!("--cpus-per-task={}", tasks.threads)]);
    let log = if size == 0 { "%j" } else { "%A_%a" };
    sbatch.arg(format!("--output={}/{log}.log", logs.to_string_lossy().replace('%', "%%")));
    for flags in &options.sbatch_flags {
        let unclosed = || Error::new(USAGE, format!("--sbatch-flags has an unclosed quote: {flags}"));
        sbatch.args(shlex::split(flags).ok_or_else(unclosed)?);
    }
    // These come last, so that no flag of the user's can undo them.
    let limit = options.jobs.map(|jobs| format!("%{jobs}")).unwrap_or_default();
    sbatch.arg(format!("--job-name={}", job_name(store)));
    sbatch.args(size.checked_sub(1).map(|last| format!("--array=0-{last}{limit}")));
    sbatch.arg(format!("--wrap=exec {task}")).stdout(File::create(&job_file).cannot_write(&job_file)?);
    output_of(&mut sbatch).map(drop)
}

/// What a task of the array runs.
pub fn task(folder: &Path) -> Result<u8> {
    let store = Store::open(folder)?;
    let misused = || Error::new(USAGE, "this is for the tasks that `softwarp sweep --slurm` starts");
    let Tasks { count, threads, points, .. } = Tasks::of(&store).ok_or_else(misused)?;
    let index = env::var("SLURM_ARRAY_TASK_ID").ok().and_then(|index| index.parse().ok());
    let index = if count == 1 { 0 } else { index.ok_or_else(misused)? };
    let digests = Digests::new(Cache::open()?);
    let recorder = Recorder::new(&store, &digests).on_node();
    // A task that Slurm has requeued may have done some already.
    for point in points.iter().skip(index).step_by(count) {
        if store.load(point)?.is_none() {
            point::run(&recorder, point, threads)?;
        }
    }
    Ok(0)
}

fn output_of(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let output = command.output().cannot(format_args!("start Slurm's {name}"))?;
    if !output.status.success() {
        return Err(Error::new(
            CANNOT_RUN,
            format!("{name} failed: {}", String::from_utf8_lossy(&output.stderr).trim()),
        ));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
