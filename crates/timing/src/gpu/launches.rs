//! The beginning and the end of a launch.

use std::time::Duration;

use softwarp_report::trace::{BlockSpan, LaunchTrace};
use softwarp_report::{Estimate, Profile};

use super::Model;
use super::sample::Sampler;
use crate::launch::{Submission, TimedLaunch, end_cycles, start_cycles};
use crate::sm::{Sm, Window};
use crate::summary;
use crate::tally::MemoryCounts;
use crate::time::Cycle;
use crate::trace;

#[derive(Clone, Default)]
pub struct Progress {
    pub launch: u64,
    pub start: Cycle,
    pub blocks: u64,
    pub finished_blocks: u64,
    /// What the host has spent on it.
    pub host_time: Duration,
    /// When its last block or request so far ends.
    pub(super) last: Cycle,
    /// After a fault: when the blocks that still run are given up.
    pub(super) deadline: Option<Cycle>,
    pub(super) memory: MemoryCounts,
    pub(super) sms_shown: u32,
    pub(super) blocks_shown: Vec<BlockSpan>,
}

/// A launch whose grid is over.
pub struct Ended {
    pub launch: u64,
    pub time: Cycle,
    pub host_time: Duration,
    pub profile: Profile,
    pub trace: Option<LaunchTrace>,
    /// It has made volatile or atomic reads of host memory, as a kernel that waits for the host does.
    pub polled_host: bool,
    /// The instructions of all its blocks over those of the timed ones.
    pub work: f64,
}

impl Model {
    /// Begins a launch, no earlier than the last window has ended, and gives its number.
    pub fn launch(&mut self, time: Cycle, submission: Submission, flush_caches: bool) -> u64 {
        // A device runs only shaders, or none.
        if self.sms.is_empty() {
            self.sms = (0..self.gpu.sm.count)
                .map(|index| {
                    Sm::new(
                        &self.gpu,
                        submission.kernel.program.kernel(),
                        index,
                        self.memory.hit_cycles,
                        &self.make_policy,
                    )
                })
                .collect();
        }
        if self.is_idle() {
            self.memory.restart(time);
            self.windows = 0;
        }
        self.memory.begin_launch(time);
        let (known, code_bytes) = (self.kernels.len() as u64, submission.kernel.code_bytes());
        let kernel = *self.kernels.entry(submission.kernel.identity).or_insert_with(|| {
            self.memory.pass_code(&self.gpu, known, code_bytes);
            known
        });
        if flush_caches {
            self.memory.flush();
        }
        let code = self.memory.pass_code(&self.gpu, kernel, code_bytes);
        let slot = self.launches.iter().position(Option::is_none).unwrap_or_else(|| {
            self.launches.push(None);
            self.progress.push(Progress::default());
            self.launches.len() - 1
        });
        let blocks = submission.grid.shape().grid.into_iter().map(u64::from).product();
        (self.launched, self.vector_unit) = (self.launched + 1, submission.kernel.program.vector_unit());
        let sms_shown = if submission.is_traced { trace::sms_shown(blocks, self.gpu.sm.count) } else { 0 };
        let (estimates, start_cycles) = (submission.estimates, start_cycles(&self.gpu, submission.is_in_graph));
        let launch = self.launches[slot].insert(TimedLaunch::new(submission, &self.gpu, slot, self.launched, code));
        let sampler = (estimates && !launch.grid.program().cancels()).then(|| Sampler::new(&self.gpu, launch, blocks));
        self.progress[slot] = Progress { launch: self.launched, start: time, blocks, sms_shown, ..Progress::default() };
        let fed_in = launch.fixed.map(|fixed| fixed.cycles(&self.gpu));
        self.dispatcher.add(slot, time + start_cycles, blocks, fed_in, sampler);
        self.search.restart(&mut self.sms, time);
        self.launched
    }

    /// A launch that ends early leaves the device in error, so the resources of its blocks are not given back.
    pub(super) fn end_launch(&mut self, slot: usize) {
        let window = Window {
            gpu: &self.gpu,
            launches: &self.launches,
            vector_unit: self.vector_unit,
            start: self.now,
            end: self.now,
        };
        self.dispatcher.withdraw(slot);
        self.sms.iter_mut().for_each(|sm| sm.evict(window.launch(slot), window));
        let has_finished = self.has_finished(slot);
        let sampler = self.dispatcher.samplers[slot].take().filter(|_| has_finished);
        let (Some(launch), progress) = (self.launches[slot].take(), &mut self.progress[slot]) else { return };
        let mut time = (progress.last + end_cycles(&self.gpu)).max(self.now).max(progress.start + 1);
        let mut tally = self.workers.take_tally(slot, &launch.kernel);
        tally.switch_off_arms(&launch.kernel);
        if launch.has_cold_code {
            progress.memory.dram_read_bytes += tally.code_bytes(&launch.kernel, self.gpu.instruction_cache.line_bytes);
        }
        let mut work = 1.0;
        let estimate = sampler.and_then(|sampler| sampler.extrapolate(tally.issued())).map(|rest| {
            work += rest.issued / tally.issued().max(1) as f64;
            tally.extend(rest.issued, rest.cycles * u64::from(self.gpu.sm.count));
            progress.memory += rest.memory;
            time += rest.cycles;
            Estimate { timed_blocks: progress.blocks - rest.blocks, steady: rest.is_steady, skipped_blocks: 0 }
        });
        time = launch.fixed.map_or(time, |fixed| time.max(progress.start + launch.overhead + fixed.cycles(&self.gpu)));
        launch
            .grid
            .fixed_stages()
            .inspect(|stages| stages.note_cycles((time - progress.start).saturating_sub(launch.overhead)));
        let profile = summary::profile(&self.gpu, &launch, progress.start..time, &tally, &progress.memory);
        let profile = Profile { estimate, ..profile };
        let polled_host = tally.sm.host_polls > 0;
        let blocks = (std::mem::take(&mut progress.blocks_shown), progress.sms_shown);
        let trace = launch.is_traced.then(|| trace::draw(&launch, progress.start, blocks, tally));
        self.ended.push(Ended {
            launch: launch.number,
            time,
            host_time: progress.host_time,
            profile,
            trace,
            polled_host,
            work,
        });
        self.search.restart(&mut self.sms, self.now);
    }
}
