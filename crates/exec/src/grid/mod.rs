//! One launch: hands its blocks to host threads.
//!
//! A thread runs one block after another in the same storage. A block that has to wait is set
//! aside, and more are started, up to as many as the real GPU would hold. A cluster counts as one block here.

mod census;
mod setup;
mod shuffle;
mod speculative;
mod stepped;

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

pub use census::{Census, Executed};
pub use setup::{GpuLimits, Setup, Shape};
pub use speculative::SpeculativeBlock;

use crate::bad_accesses::LeftOut;
use crate::compile::HAS_MISSED;
use crate::engine::{Counts, Stall, Team, Turn, Waiter};
use crate::environment::Environment;
use crate::fault::{Fault, FaultKind};
use crate::observe::Observer;
use crate::program::{DecodedKernel, Program};
use shuffle::Shuffle;
use softwarp_ir::scalar::DefaultFloats;

/// How long a thread works on a grid before it looks for other work.
const SLICE: Duration = Duration::from_millis(2);
/// The most blocks that a thread claims at once, and its largest share of those that are left.
const MAX_BATCH: u64 = 64;
const BATCH_SHARE: u64 = 32;

/// Why a grid ended early.
#[derive(Clone, Debug)]
pub enum Stop {
    Fault(Box<Fault>),
    Deadlock,
    Timeout(Duration),
    Cancelled,
}

pub struct Grid {
    setup: Setup,
    code: Arc<DecodedKernel>,
    /// The blocks in each unit of the queue.
    team: u64,
    queue: Arc<Mutex<BlockQueue>>,
    stopping: AtomicBool,
}

#[derive(Default)]
pub(crate) struct BlockQueue {
    /// The ends of ranges of blocks, by their starts.
    unstarted: BTreeMap<u64, u64>,
    set_aside: VecDeque<Team>,
    spare: VecDeque<Team>,
    running: u64,
    /// Some block has waited, so from now on blocks start one at a time, in order.
    ordered: bool,
    /// The last block taken had been set aside, and waited again.
    needs_new_block: bool,
    last_batch: u64,
    cancelled: u64,
    counts: Counts,
    stop: Option<(Stop, u64)>,
}

impl BlockQueue {
    fn unstarted(&self) -> u64 {
        self.unstarted.iter().map(|(start, end)| end - start).sum()
    }

    /// Of several faults, the lowest block's is kept, whichever thread was faster.
    fn record(&mut self, stop: Stop, block: u64) {
        let replaces = |(old, old_block): &(Stop, u64)| {
            matches!((old, &stop), (Stop::Fault(_), Stop::Fault(_))) && block < *old_block
        };
        if self.stop.as_ref().is_none_or(replaces) {
            self.stop = Some((stop, block));
        }
    }
}

impl Setup {
    /// Takes a cluster that has not started out of the grid, and gives the position of its first block.
    pub(crate) fn cancel_cluster(&self) -> Option<[u32; 3]> {
        let (blocks, queue) = (u64::from(self.shape.cluster_blocks()), &mut *self.queue.lock());
        // A card would have started those that it holds at once. A caller that steps the grid does so itself.
        let resident = u64::from(self.limits.sms) * u64::from(self.limits.blocks_per_sm) / blocks;
        let (count, least) = if self.program.is_stepped() { (blocks, 0) } else { (1, resident) };
        let first_in = |start: u64| start.max(least).next_multiple_of(count);
        let (&start, &end) = queue.unstarted.iter().find(|(start, end)| first_in(**start) + count <= **end)?;
        let first = first_in(start);
        queue.unstarted.remove(&start);
        queue.unstarted.extend([(start, first), (first + count, end)].into_iter().filter(|(start, end)| start < end));
        queue.cancelled += blocks;
        Some(self.shape.block_id(if self.program.is_stepped() { first } else { self.shuffle.block_at(first) * blocks }))
    }
}

impl Grid {
    pub fn new(
        program: Arc<Program>,
        environment: Arc<Environment>,
        limits: GpuLimits,
        shape: Shape,
        params: Vec<u8>,
    ) -> Self {
        // Decoding here, and not on a worker, avoids false sharing between the code and that worker's data.
        let code = program.code(shape.threads()).clone();
        let setup = Setup::new(program, environment, limits, shape, params);
        // A stepped grid hands out blocks, and any other whole clusters.
        let team = if setup.program.is_stepped() { 1 } else { shape.cluster_blocks().into() };
        let blocks = shape.grid.into_iter().map(u64::from).product::<u64>() / team;
        let queue = setup.queue.clone();
        queue.lock().unstarted.insert(0, blocks);
        Self { setup, code, team, queue, stopping: false.into() }
    }

    /// For a program from [`Program::compile_observed`]. The grid keeps going past the bad accesses that the observer
    /// reports. With a seed, blocks and gangs run in a random order.
    pub fn observe(&mut self, observer: Arc<dyn Observer>, seed: Option<u64>) {
        (self.setup.observer, self.setup.seed) = (Some(observer), seed);
        self.keep_going();
        if let Some(seed) = seed {
            self.setup.shuffle = Shuffle::new(seed, self.queue.lock().unstarted(), self.capacity());
        }
    }

    /// Makes it leave out each bad load, store and atomic, and go on. Such a read gives zero.
    pub fn keep_going(&mut self) {
        self.setup.bad_accesses = Some(Arc::default());
    }

    pub fn set_fixed_stages(&mut self, stages: Option<Arc<dyn crate::FixedStages>>) {
        self.setup.fixed_stages = stages;
    }

    pub fn fixed_stages(&self) -> Option<&Arc<dyn crate::FixedStages>> {
        self.setup.fixed_stages.as_ref()
    }

    pub fn set_runtime(&mut self, runtime: Arc<dyn crate::DeviceRuntime>) {
        self.setup.runtime = Some(runtime);
    }

    /// For a grid that is over.
    pub fn take_left_out(&self) -> Vec<LeftOut> {
        self.setup.bad_accesses.as_ref().map(|accesses| accesses.take()).unwrap_or_default()
    }

    pub fn parameters(&self) -> &[u8] {
        self.setup.params.as_slice()
    }

    pub fn shape(&self) -> Shape {
        self.setup.shape
    }

    pub fn program(&self) -> &Program {
        &self.setup.program
    }

    pub fn environment(&self) -> &Environment {
        &self.setup.environment
    }

    /// How many blocks the GPU holds at once, or clusters if it is not stepped.
    pub fn capacity(&self) -> u64 {
        (u64::from(self.setup.limits.sms) * u64::from(self.setup.limits.blocks_per_sm) / self.team).max(1)
    }

    /// Its blocks, divided by the number that the GPU holds at once.
    pub fn waves(&self) -> f64 {
        self.setup.shape.grid.into_iter().map(f64::from).product::<f64>() / (self.capacity() * self.team) as f64
    }

    fn can_start(&self, queue: &BlockQueue) -> bool {
        !queue.unstarted.is_empty() && queue.running + (queue.set_aside.len() as u64) < self.capacity()
    }

    /// The blocks that others have cancelled.
    pub fn cancelled(&self) -> u64 {
        self.queue.lock().cancelled
    }

    /// How many threads could work on it at once.
    pub fn parallelism(&self) -> u64 {
        let queue = self.queue.lock();
        (queue.running + queue.set_aside.len() as u64 + queue.unstarted()).min(self.capacity())
    }

    /// Works for a moment, and says whether any block made progress.
    pub fn work(&self) -> bool {
        self.work_before(u64::MAX, SLICE)
    }

    /// The same for about so long. Until a block has waited, it starts none from this place in the grid's order on.
    pub fn work_before(&self, limit: u64, slice: Duration) -> bool {
        let (_floats, code, started) = (DefaultFloats::enter(), &*self.code, Instant::now());
        let (mut progressed, mut idle_turns) = (false, 0);
        while let Some((block, mut batch, resident)) = self.take(limit) {
            let resumed = batch.is_empty();
            let mut block = block.unwrap_or_else(|| Team::new(code, &self.setup));
            let asleep = resumed && block.wakes_at().is_some_and(|time| Instant::now() < time);
            let turn = if asleep { Turn::Waiting } else { block.run(code, &self.setup, &mut batch) };
            let idle = matches!(turn, Turn::Waiting) && (asleep || block.stall().is_some());
            (progressed, idle_turns) = (progressed || !idle, if idle { idle_turns + 1 } else { 0 });
            self.give_back(block, batch, turn, resumed);
            if idle_turns > resident || started.elapsed() > slice {
                break;
            }
        }
        progressed
    }

    /// Gives storage if there is any, the blocks to start in it, and how many are set aside.
    fn take(&self, limit: u64) -> Option<(Option<Team>, Range<u64>, usize)> {
        let mut queue = self.queue.lock();
        let set_aside = queue.set_aside.len();
        let work = if self.stopping.load(Ordering::Relaxed) {
            return None;
        } else if self.can_start(&queue) && (set_aside == 0 || std::mem::take(&mut queue.needs_new_block)) {
            let limit = if queue.ordered { u64::MAX } else { limit };
            let (start, end) = queue.unstarted.first_entry().filter(|first| *first.key() < limit)?.remove_entry();
            let most = if queue.ordered { 1 } else { (2 * queue.last_batch).min(MAX_BATCH).min(limit - start) };
            queue.last_batch = most.min((end - start) / BATCH_SHARE).max(1);
            let split = start + queue.last_batch;
            queue.unstarted.extend((split < end).then_some((split, end)));
            (queue.spare.pop_back(), start..split, set_aside)
        } else {
            (Some(queue.set_aside.pop_front()?), 0..0, set_aside)
        };
        queue.running += 1;
        Some(work)
    }

    fn give_back(&self, mut block: Team, rest: Range<u64>, turn: Turn, resumed: bool) {
        let mut queue = self.queue.lock();
        queue.running -= 1;
        queue.counts += block.take_counts();
        queue.unstarted.extend((!rest.is_empty()).then_some((rest.start, rest.end)));
        match turn {
            Turn::Finished => queue.spare.push_back(block),
            Turn::Failed(fault) => {
                // On a card, the other resident blocks would get to report their assertions too.
                let lets_others_run = matches!(fault.kind, FaultKind::Assert(_));
                self.stopping.fetch_or(!lets_others_run, Ordering::Relaxed);
                queue.record(Stop::Fault(fault), block.number());
                let last = self.capacity().max(block.number() / self.team);
                queue.unstarted.retain(|start, end| {
                    *end = last.min(*end);
                    start < end
                });
            }
            _ if queue.stop.is_some() && !self.stopping.load(Ordering::Relaxed) => {}
            Turn::Working => queue.set_aside.push_front(block),
            Turn::Waiting => {
                (queue.ordered, queue.needs_new_block) = (true, resumed);
                queue.set_aside.push_back(block);
            }
            Turn::Deadlocked => {
                self.stopping.store(true, Ordering::Relaxed);
                queue.record(Stop::Deadlock, block.number());
                queue.set_aside.push_back(block);
            }
        }
    }

    /// Makes every thread leave it after its current turn. If it has already been stopped, that reason is kept.
    pub fn stop(&self, stop: Stop) {
        self.queue.lock().record(stop, 0);
        self.stopping.store(true, Ordering::Relaxed);
    }

    /// Whether nothing is left to start or resume. After a stop, threads may still be leaving.
    pub fn is_over(&self) -> bool {
        self.stopping.load(Ordering::Relaxed) || self.parallelism() == 0
    }

    /// Whether any block has stood aside, as one does that waits for something else.
    pub fn has_waited(&self) -> bool {
        self.queue.lock().ordered
    }

    /// Whether every block that could run is stalled or asleep.
    pub fn is_resting(&self) -> bool {
        let queue = self.queue.lock();
        !self.can_start(&queue)
            && queue.set_aside.iter().all(|block| block.stall().is_some() || block.wakes_at().is_some())
    }

    /// Present if every resident block was stalled when it last ran, and no other can start.
    pub fn stall(&self) -> Option<Stall> {
        let queue = self.queue.lock();
        if queue.running > 0 || self.can_start(&queue) {
            return None;
        }
        Stall::of_all(queue.set_aside.iter().map(Team::stall))
    }

    /// Takes every block through its cycle once more, and says whether all are still stalled. No
    /// other thread may be working on the grid.
    pub fn confirm_stall(&self) -> bool {
        let (_floats, code) = (DefaultFloats::enter(), &*self.code);
        let resident = self.queue.lock().set_aside.len();
        (0..resident).all(|_| {
            let Some((Some(mut block), _, _)) = self.take(u64::MAX) else { return false };
            let mut turn = Turn::Waiting;
            let stalled = (0..block.turns_to_confirm()).all(|_| {
                turn = block.turn(code, &self.setup);
                matches!(turn, Turn::Waiting) && block.stall().is_some()
            });
            self.give_back(block, 0..0, turn, true);
            stalled
        })
    }

    /// For a grid that is over and that all threads have left. It hands over what the grid printed.
    pub fn finish(&self) -> (Counts, Option<Stop>) {
        self.setup.environment.console.release(self.setup.grid_id);
        let queue = self.queue.lock();
        (queue.counts, queue.stop.as_ref().map(|(stop, _)| stop.clone()))
    }

    /// For a grid that is over: how often a segment's machine code has run since it last missed.
    pub fn compiled_runs(&self) -> u64 {
        let queue = self.queue.lock();
        let blocks = queue.spare.iter().chain(&queue.set_aside).flat_map(|team| &team.0);
        blocks.flat_map(|block| &block.state.streaks).map(|streak| streak & !HAS_MISSED).sum()
    }

    /// Where a stopped grid's warps are, and how many of its blocks never started. If some blocks
    /// have deadlocked by themselves, it gives only those.
    pub fn waiters(&self) -> (Vec<Waiter>, u64) {
        let queue = self.queue.lock();
        let any_deadlocked = queue.set_aside.iter().any(|block| block.is_deadlocked());
        let mut blocks: Vec<_> =
            queue.set_aside.iter().filter(|block| block.is_deadlocked() == any_deadlocked).collect();
        blocks.sort_by_key(|block| block.number());
        (
            blocks.into_iter().flat_map(|team| &team.0).flat_map(|block| block.waiters(&self.code)).collect(),
            if any_deadlocked { 0 } else { queue.unstarted() * self.team },
        )
    }
}
