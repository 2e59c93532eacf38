//! `softwarp sweep`.

mod digests;
mod identity;
mod inputs;
mod options;
mod plan;
mod plot;
mod point;
mod results;
mod slurm;
mod snapshot;
mod store;
mod table;

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

pub use options::SweepOptions;
pub use slurm::task;
use softwarp_arch::NOT_VALIDATED;
use softwarp_explain::numbers::counted;

use crate::cache::Cache;
use crate::check::diagnostic::shown_path;
use crate::error::{FAILED, Result, tell};
use digests::Digests;
use inputs::Recorder;
use plan::{Plan, Point};
use results::ResultFiles;
use snapshot::Snapshot;
use store::{PointResult, Store};

struct Sweep<'a> {
    options: &'a SweepOptions,
    plan: Plan,
    store: Store,
    snapshot: Mutex<Snapshot<'a>>,
    /// How many points have finished.
    done: AtomicUsize,
}

pub fn main(options: &SweepOptions) -> Result<u8> {
    let digests = Digests::new(Cache::open()?);
    let mut snapshot = Snapshot::new(&digests);
    let plan = Plan::new(options, &mut snapshot)?;
    let store = Store::open(&options.out)?;
    let mut files = ResultFiles::check(options, &store)?;
    files.outputs.protect(snapshot.files())?;
    files.outputs.protect(BTreeSet::from_iter(plan.points.iter().flat_map(|point| &point.inputs.missing)))?;

    let _lock = store.lock()?;
    let sweep = Sweep { options, plan, store, snapshot: Mutex::new(snapshot), done: AtomicUsize::new(0) };
    sweep.wait_for_earlier_job()?;
    sweep.run(sweep.pending()?)?;
    let results = sweep.plan.points.iter().map(|point| sweep.result(point)).collect::<Result<Vec<_>>>()?;
    // Only now are the headers known, and the files that the program loads.
    files.outputs.protect(sweep.snapshot().files())?;
    files.write(&sweep.plan, &results)?;

    let inputs = results.iter().flatten().filter_map(|result| result.inputs.as_ref());
    if let Some(file) = inputs.flat_map(|inputs| inputs.written.iter().chain(&inputs.built)).next() {
        let file = shown_path(file);
        tell(format_args!("note: {file} was written while a point ran, so the next sweep runs such points again"));
    }
    let unvalidated = results.iter().flatten().filter(|result| result.validation.as_deref() == Some(NOT_VALIDATED));
    if let count @ 1.. = unvalidated.count() {
        tell(format_args!("note: the timing of {} is {NOT_VALIDATED}", counted(count as u64, "point")));
    }
    let unfinished = results.iter().filter(|result| result.is_none()).count();
    let failed = results.iter().flatten().filter(|result| result.error.is_some()).count();
    if unfinished > 0 {
        let logs = options.out.join("slurm");
        tell(format_args!("Slurm left {unfinished} unfinished: see {}. The same command runs them", logs.display()));
    }
    let (points, table, plot) = (counted(results.len() as u64, "point"), files.csv.0.display(), files.plot.0.display());
    tell(format_args!("{points}, {failed} failed; the table is {table}, and the plot {plot}"));
    Ok(if failed + unfinished > 0 { FAILED } else { 0 })
}

impl<'a> Sweep<'a> {
    fn snapshot(&self) -> MutexGuard<'_, Snapshot<'a>> {
        self.snapshot.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait_for_earlier_job(&self) -> Result<()> {
        if !self.options.slurm && slurm::Job::of(&self.store).is_none() {
            return Ok(());
        }
        let (mut waits, mut stored) = (0, 0);
        slurm::wait(&self.store, || {
            waits += 1;
            if waits == 2 {
                tell("waiting for the job that an earlier sweep left in Slurm");
            }
            let now = self.plan.points.iter().filter(|point| self.store.has(point)).count();
            Ok(std::mem::replace(&mut stored, now) < now)
        })
    }

    fn pending(&self) -> Result<Vec<Point>> {
        let (Self { options, plan, store, .. }, mut pending) = (self, Vec::new());
        for point in &plan.points {
            let is_kept = store.load(point)?.is_some_and(|stored| {
                !(options.fresh || options.retry && stored.error.is_some())
                    && stored.inputs.is_some_and(|inputs| self.snapshot().can_reuse(&inputs, &point.inputs, store))
            });
            if !is_kept {
                store.forget(point)?;
                pending.push(point.clone());
            }
        }
        let kept = plan.points.len() - pending.len();
        self.done.store(kept, Ordering::Relaxed);
        if kept > 0 {
            tell(format_args!("{kept} of {} are stored already", counted(plan.points.len() as u64, "point")));
        }
        Ok(pending)
    }

    fn run(&self, points: Vec<Point>) -> Result<()> {
        self.store.prepare()?;
        match points.is_empty() {
            true => {}
            false if self.options.slurm => self.on_slurm(points)?,
            false => self.on_cores(&points)?,
        }
        self.store.remove_work();
        Ok(())
    }

    fn on_cores(&self, points: &[Point]) -> Result<()> {
        let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let threads = self.options.profile.threads.map(NonZeroUsize::get);
        let jobs = self.options.jobs.map_or(cores / threads.unwrap_or(1), NonZeroUsize::get).clamp(1, points.len());
        let (threads, queue) = (threads.unwrap_or((cores / jobs).max(1)), Mutex::new(points.iter()));
        let recorder = Recorder::new(&self.store, self.snapshot().digests);
        let work = || {
            let mut own = std::iter::from_fn(|| queue.lock().ok()?.next());
            own.try_for_each(|point| {
                point::run(&recorder, point, threads).map(|finished| self.tell(point, &self.checked(finished)))
            })
        };
        thread::scope(|scope| {
            let workers: Vec<_> = (0..jobs).map(|_| scope.spawn(work)).collect();
            workers
                .into_iter()
                .try_for_each(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    }

    fn on_slurm(&self, mut points: Vec<Point>) -> Result<()> {
        slurm::submit(&self.store, points.clone(), self.options)?;
        slurm::wait(&self.store, || {
            let before = points.len();
            for point in std::mem::take(&mut points) {
                match self.result(&point)? {
                    Some(finished) => self.tell(&point, &finished),
                    None => points.push(point),
                }
            }
            Ok(points.len() < before)
        })
    }

    fn result(&self, point: &Point) -> Result<Option<PointResult>> {
        Ok(self.store.load(point)?.map(|finished| self.checked(finished)))
    }

    /// A point that ran with other inputs than the rest has failed, and its figures are left out.
    fn checked(&self, finished: PointResult) -> PointResult {
        let changed = finished.inputs.as_ref().and_then(|inputs| self.snapshot().changed_file(inputs, &self.store));
        let Some(file) = changed else { return finished };
        let error = format!("{} changed during the sweep; sweep again", shown_path(&file.to_string_lossy()));
        PointResult { error: Some(error), kernels: Vec::new(), ..finished }
    }

    fn tell(&self, point: &Point, finished: &PointResult) {
        let failure = |error| format!(" failed: {error}; see {}", self.store.file(point, "log").display());
        let (done, outcome) = (self.done.fetch_add(1, Ordering::Relaxed) + 1, finished.error.as_ref().map(failure));
        let (total, label) = (self.plan.points.len(), self.plan.label(point));
        tell(format_args!("[{done}/{total}] {label}{}", outcome.unwrap_or_default()));
    }
}
