//! Runs the SMs of a window on the host's threads.
//!
//! The model needs no atomics. A thread has each SM by `&mut` and tallies of its own, and only reads the GPU's
//! description and the launches. Threads meet in two places, both in `exec`:
//!
//! - A grid's counts and its clusters' members are behind locks.
//! - Device memory is only read. Stores and atomics wait in each SM's port until one thread commits them, and the end
//!   of the scope orders that after all the reads.

use parking_lot::Mutex;
use rayon_core::{ThreadPool, ThreadPoolBuilder};
use softwarp_ir::scalar::DefaultFloats;

use crate::kernel::TimedKernel;
use crate::sm::{Sm, Window};
use crate::tally::Tally;

/// About what it costs to wake a thread, in instructions.
const INSTRUCTIONS_PER_THREAD: u64 = 400;

pub type ThreadHook = std::sync::Arc<dyn Fn() + Send + Sync>;

pub struct Workers {
    threads: usize,
    /// The threads besides the caller's. They start when there is first enough work.
    pool: Option<ThreadPool>,
    on_start: ThreadHook,
    /// For each thread that has worked, by the launches' slots.
    tallies: Vec<Vec<Tally>>,
    /// In the last window.
    issued: u64,
    is_backwards: bool,
}

impl Workers {
    pub fn new(threads: usize, on_start: ThreadHook) -> Self {
        Self { threads, pool: None, on_start, tallies: Vec::new(), issued: 0, is_backwards: false }
    }

    /// What a launch that is running has issued so far.
    pub fn issued_by(&self, slot: usize) -> u64 {
        self.tallies.iter().filter_map(|tallies| tallies.get(slot)).map(Tally::issued).sum()
    }

    /// Sums the threads' tallies of a launch that has ended.
    pub fn take_tally(&mut self, slot: usize, kernel: &TimedKernel) -> Tally {
        let tallies = self.tallies.iter_mut().filter_map(|tallies| tallies.get_mut(slot)).map(std::mem::take);
        let sum = tallies.filter(|tally| !tally.ops.is_empty()).reduce(|mut sum, tally| {
            sum.add(&tally);
            sum
        });
        sum.unwrap_or_else(|| Tally::new(kernel))
    }

    pub fn run(&mut self, window: Window, sms: &mut [&mut Sm]) {
        let threads = self.wake((self.issued / INSTRUCTIONS_PER_THREAD).min(sms.len() as u64) as usize);
        self.tallies.resize_with(self.tallies.len().max(threads), Vec::new);
        for tallies in &mut self.tallies[..threads] {
            tallies.resize_with(window.launches.len(), Tally::default);
            for (tally, launch) in tallies.iter_mut().zip(window.launches) {
                if let Some(launch) = launch.as_ref().filter(|_| tally.ops.is_empty()) {
                    *tally = Tally::new(&launch.kernel);
                }
            }
        }
        match &self.pool {
            Some(pool) if threads > 1 => {
                let queue = &Mutex::new(sms.iter_mut());
                // From both ends, so that most SMs stay in one core's cache from window to window.
                let work = |tallies: &mut [Tally], backwards: bool| {
                    let take = || if backwards { queue.lock().next_back() } else { queue.lock().next() };
                    std::iter::from_fn(take).for_each(|sm| sm.run(window, tallies));
                };
                let (own, others) = self.tallies[..threads].split_first_mut().expect("there is one thread");
                pool.in_place_scope(|scope| {
                    for (index, tallies) in others.iter_mut().enumerate() {
                        scope.spawn(move |_| {
                            let _floats = DefaultFloats::enter();
                            work(tallies, index % 2 == 0);
                        });
                    }
                    work(own, false);
                });
            }
            // Back and forth, so that the SMs which ran last are still in the host's cache.
            _ if self.is_backwards => sms.iter_mut().rev().for_each(|sm| sm.run(window, &mut self.tallies[0])),
            _ => sms.iter_mut().for_each(|sm| sm.run(window, &mut self.tallies[0])),
        }
        self.is_backwards ^= true;
        self.issued = sms.iter_mut().map(|sm| std::mem::take(&mut sm.issued)).sum();
    }

    /// Gives how many threads there are for the work. Where the system has no more, there is one.
    fn wake(&mut self, wanted: usize) -> usize {
        if wanted.min(self.threads) > 1 && self.pool.is_none() {
            let on_start = self.on_start.clone();
            let builder = ThreadPoolBuilder::new().num_threads(self.threads - 1).start_handler(move |_| on_start());
            self.pool = builder.thread_name(|_| "softwarp".to_owned()).build().ok();
            self.threads = if self.pool.is_some() { self.threads } else { 1 };
        }
        wanted.clamp(1, self.threads)
    }
}
