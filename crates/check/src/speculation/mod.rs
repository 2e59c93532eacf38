//! Checks a launch on several threads, with the findings of one.
//!
//! The findings are those of running the blocks in their order. One thread, the leader, keeps that order. The others, and
//! the leader when it has time, run later blocks speculatively (`speculator`): such a block reads global memory, postpones
//! its writes, and journals its accesses. When its turn comes, the leader compares those with shadow memory (`journal`). If
//! they race with nothing, the block has read what it would have read in its turn, and it is committed. A block that fails
//! there, or finds anything, or does what cannot be postponed, runs again in its turn.

mod journal;
mod speculator;

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use rayon_core::{ThreadBuilder, ThreadPool, ThreadPoolBuilder};
use softwarp_exec::Grid;
use softwarp_ir::scalar::DefaultFloats;

pub use journal::Journal;

use crate::Host;
use crate::launch::LaunchCheck;
use crate::sites::Sites;
use journal::Commit;
use speculator::{Layout, Speculator};

/// A launch that ends within this time gets no helpers. Each allocation adds what it takes to mirror it.
const HEAD_START: Duration = Duration::from_micros(200);
const HEAD_START_PER_ALLOCATION: Duration = Duration::from_nanos(300);
/// How long the leader works before it looks for other work.
const SLICE: Duration = Duration::from_millis(2);
/// A batch of blocks should take about this long.
const BATCH_TIME: Duration = Duration::from_micros(150);
/// For each thread: how many batches may wait for their turn.
const BATCHES_AHEAD: usize = 4;
/// A batch that is committed earns one, and one that fails costs this much. Speculation stops when nothing is left.
const FAILURE_COST: u32 = 4;
const FIRST_CREDIT: u32 = 2 * FAILURE_COST;

/// The threads besides the leader. They start when a launch first wants them.
pub struct Helpers {
    count: usize,
    pool: OnceLock<Option<ThreadPool>>,
    spare_sites: Mutex<Vec<Sites>>,
}

impl Helpers {
    pub fn new(threads: usize) -> Self {
        Self { count: threads.saturating_sub(1), pool: OnceLock::new(), spare_sites: Mutex::default() }
    }

    /// `None` if the system gives no threads.
    fn pool(&self, host: &'static dyn Host) -> Option<&ThreadPool> {
        let spawn = |thread: ThreadBuilder| {
            let life = move || host.as_device_thread(Box::new(|| thread.run()));
            std::thread::Builder::new().name("softwarp".to_owned()).spawn(life).map(drop)
        };
        let build = || ThreadPoolBuilder::new().num_threads(self.count).spawn_handler(spawn).build().ok();
        self.pool.get_or_init(build).as_ref()
    }
}

/// What the threads of one launch share.
struct Speculation {
    launch: Arc<LaunchCheck>,
    grid: Arc<Grid>,
    plan: Mutex<Plan>,
    changed: Condvar,
    is_over: AtomicBool,
}

struct Plan {
    /// The places of the blocks that no thread has taken.
    unclaimed: Range<u64>,
    batch_blocks: u64,
    /// The batches that have been taken and not committed, by their first place. They are present once they have run.
    batches: BTreeMap<u64, Option<Batch>>,
    spare_journals: Vec<Journal>,
    /// Those that have begun, and have not left.
    helpers: usize,
}

struct Batch {
    /// The journal has the first few.
    places: Range<u64>,
    journal: Journal,
    has_failed: bool,
    layout: Layout,
}

impl Speculation {
    fn goes_on(&self) -> bool {
        !self.is_over.load(Ordering::Relaxed)
    }

    /// Takes the next blocks, unless too many wait for their turn.
    fn claim(&self, plan: &mut Plan) -> Option<Range<u64>> {
        let (threads, Range { start, end }) = (self.launch.checker.helpers.count + 1, plan.unclaimed.clone());
        if start == end || plan.batches.len() >= BATCHES_AHEAD * threads {
            return None;
        }
        plan.unclaimed.start += plan.batch_blocks.min((end - start) / (2 * threads as u64)).max(1);
        Some(start..plan.unclaimed.start)
    }

    /// Runs one batch speculatively, and says whether there was one to run.
    fn run_batch(&self, plan: &mut parking_lot::MutexGuard<Plan>, speculator: &mut Speculator) -> bool {
        let Some(places) = self.claim(plan) else { return false };
        plan.batches.insert(places.start, None);
        let (mut journal, started) = (plan.spare_journals.pop().unwrap_or_default(), Instant::now());
        let has_failed = parking_lot::MutexGuard::unlocked(plan, || {
            journal.clear();
            speculator.run(places.clone(), &mut journal, || self.goes_on())
        });
        let blocks = journal.blocks.len() as u64;
        let fitting = (blocks as f64 * BATCH_TIME.div_duration_f64(started.elapsed())) as u64;
        plan.batch_blocks = fitting.clamp(1, 2 * blocks.max(1));
        plan.batches.insert(places.start, Some(Batch { places, journal, has_failed, layout: speculator.layout }));
        self.changed.notify_all();
        true
    }

    fn help(&self) {
        let mut plan = self.plan.lock();
        if !self.goes_on() || plan.unclaimed.is_empty() {
            return;
        }
        plan.helpers += 1;
        drop(plan);
        // If a block panics in its turn too, the leader reports that.
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let (mut speculator, mut plan) = (Speculator::new(&self.launch, &self.grid), self.plan.lock());
            while self.goes_on() && !plan.unclaimed.is_empty() {
                if !self.run_batch(&mut plan, &mut speculator) {
                    self.changed.wait(&mut plan);
                }
            }
            drop(plan);
            speculator.leave_sites_to(&self.launch.checker.helpers);
        }));
        let mut plan = self.plan.lock();
        self.is_over.fetch_or(outcome.is_err(), Ordering::Relaxed);
        plan.helpers -= 1;
        self.changed.notify_all();
    }
}

/// The state of the thread that keeps a launch's order.
#[derive(Default)]
pub enum Leader {
    #[default]
    Starting,
    Leading(Box<Lead>),
    Alone,
}

pub struct Lead {
    speculation: Arc<Speculation>,
    speculator: Speculator,
    /// The blocks before this place run in their turn.
    own_end: u64,
    credit: u32,
}

impl Leader {
    /// Waits until no helper has the grid.
    pub fn stop(&mut self) {
        let Self::Leading(lead) = std::mem::replace(self, Self::Alone) else { return };
        let Lead { speculation, speculator, .. } = *lead;
        let mut plan = speculation.plan.lock();
        speculation.is_over.store(true, Ordering::Relaxed);
        speculation.changed.notify_all();
        speculation.changed.wait_while(&mut plan, |plan| plan.helpers > 0);
        speculator.leave_sites_to(&speculation.launch.checker.helpers);
    }
}

impl Lead {
    fn begin(launch: &Arc<LaunchCheck>, grid: &Arc<Grid>) -> Option<Box<Self>> {
        let (unclaimed, helpers) = (grid.unstarted_in_order()?, &launch.checker.helpers);
        let (pool, own_end, wanted) =
            (helpers.pool(launch.checker.host)?, unclaimed.start, unclaimed.end - unclaimed.start);
        let plan =
            Plan { unclaimed, batch_blocks: 1, batches: BTreeMap::new(), spare_journals: Vec::new(), helpers: 0 };
        let (changed, is_over) = Default::default();
        let speculation =
            Arc::new(Speculation { launch: launch.clone(), grid: grid.clone(), plan: plan.into(), changed, is_over });
        for _ in 0..wanted.min(helpers.count as u64) {
            let speculation = speculation.clone();
            pool.spawn(move || speculation.help());
        }
        Some(Box::new(Self { speculation, speculator: Speculator::new(launch, grid), own_end, credit: FIRST_CREDIT }))
    }

    /// Does one piece of work. Gives `None` once speculation is over.
    fn step(&mut self) -> Option<()> {
        let Speculation { grid, plan, changed, .. } = &*self.speculation;
        let next = grid.unstarted_in_order().filter(|_| self.speculation.goes_on() && !grid.is_stopping())?.start;
        if next < self.own_end || grid.has_resident_block() {
            grid.work_before(self.own_end, SLICE);
            return Some(());
        }
        let mut plan = plan.lock();
        match plan.batches.get_mut(&next).map(Option::take) {
            Some(Some(batch)) => {
                drop(plan);
                return self.commit(batch);
            }
            None => self.own_end = self.speculation.claim(&mut plan)?.end,
            Some(None) if self.speculation.run_batch(&mut plan, &mut self.speculator) => {}
            Some(None) => _ = changed.wait_for(&mut plan, SLICE),
        }
        Some(())
    }

    fn commit(&mut self, Batch { places, journal, mut has_failed, layout }: Batch) -> Option<()> {
        let Speculation { launch, plan, changed, .. } = &*self.speculation;
        let (floats, mut commit) = (DefaultFloats::enter(), Commit::new(launch, &journal));
        for block in &journal.blocks {
            let mut state = Some(launch.checker.state.lock()).filter(|state| state.layout() == layout)?;
            if !commit.block(&mut state, block) {
                has_failed = true;
                break;
            }
            drop(state);
            self.speculator.block.commit(&floats, block.counts, (&journal.writes, block.writes.clone()));
        }
        self.own_end = places.end;
        self.credit = if has_failed { self.credit.checked_sub(FAILURE_COST)? } else { self.credit.saturating_add(1) };
        let mut plan = plan.lock();
        plan.batches.remove(&places.start);
        plan.spare_journals.push(journal);
        changed.notify_all();
        Some(())
    }
}

impl LaunchCheck {
    /// Works on its grid for a moment, and says whether any block made progress.
    pub fn work(self: &Arc<Self>, grid: &Arc<Grid>) -> bool {
        let (leader, started) = (&mut *self.leader.lock(), Instant::now());
        match leader {
            Leader::Starting => {
                *leader = Leader::Alone;
                let (seeks_nan, allocations) = {
                    let state = self.checker.state.lock();
                    (state.seeks_nan, state.shadow.region_count())
                };
                if self.checker.helpers.count > 0 && !seeks_nan && !grid.program().communicates() {
                    grid.work_before(u64::MAX, HEAD_START + HEAD_START_PER_ALLOCATION * allocations);
                    *leader = Lead::begin(self, grid).map_or(Leader::Alone, Leader::Leading);
                }
            }
            Leader::Leading(lead) => {
                while started.elapsed() < SLICE {
                    if lead.step().is_none() {
                        leader.stop();
                        break;
                    }
                }
            }
            Leader::Alone => return grid.work(),
        }
        true
    }
}
