//! One launch, from its submission to its records.

pub mod diagnose;
pub mod fault;
pub mod repeats;
pub mod untimed;

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use softwarp_arch::Gpu;
use softwarp_exec::{Grid, Stop};
use softwarp_report::channel::Record;
use softwarp_report::{LaunchReport, Stage, SuppliedTime};
use softwarp_timing::{Clock, Ended, Submission};

use crate::device::job::repeats::{Sample, SeriesKey};
use crate::device::job::untimed::Supplied;
use crate::device::kernel::{Compiled, Timing};
use crate::device::nested::Children;
use crate::device::scheduler::host_threads;
use crate::device::{ApiNames, DeviceError, Kernel, Result, Selection};

pub enum Mode {
    Plain,
    Timed(Timing),
    /// On a device that is being profiled. It gets its time as it ends.
    Untimed(OnceLock<Supplied>),
    /// The same, where a timed launch stands for it. It starts at this many nanoseconds.
    Repeat(OnceLock<Supplied>, Arc<Sample>, u64),
    /// The blocks that an estimate has not timed.
    Rest(Box<Mutex<Option<Ended>>>),
    Checked(Arc<softwarp_check::LaunchCheck>),
    Debugged(Box<Mutex<softwarp_debug::DebuggedLaunch>>, Option<Arc<softwarp_check::LaunchCheck>>),
}

pub struct Job {
    pub grid: Arc<Grid>,
    pub(crate) children: Option<Arc<Children>>,
    mode: Mode,
    /// Present if that has chosen it to be timed.
    selection: Option<Arc<Selection>>,
    pub stream: u64,
    /// Set as it is submitted.
    pub is_in_graph: OnceLock<()>,
    /// Set as its timed blocks end, if it may stand for later launches.
    pub is_sample: OnceLock<()>,
    /// It is a programmatic dependent launch.
    pub may_overlap: bool,
    kernel: Arc<Compiled>,
    gpu: Arc<Gpu>,
    names: ApiNames,
    submitted: u64,
    started: OnceLock<Instant>,
}

impl Job {
    pub(crate) fn new(
        (grid, children): (Arc<Grid>, Option<Arc<Children>>),
        (mode, selection): (Mode, Option<Arc<Selection>>),
        kernel: &Kernel,
        stream: u64,
        may_overlap: bool,
    ) -> Self {
        Self {
            grid,
            children,
            mode,
            selection,
            stream,
            is_in_graph: OnceLock::new(),
            is_sample: OnceLock::new(),
            may_overlap,
            kernel: kernel.compiled.clone(),
            gpu: kernel.device.0.gpu.clone(),
            names: kernel.device.0.names,
            submitted: host_threads::monotonic_nanoseconds(),
            started: OnceLock::new(),
        }
    }

    /// For a launch whose timed blocks have ended.
    pub fn rest(&self, ended: Ended) -> Self {
        let grid = self.grid.rest(self.kernel.program.clone());
        self.untimed(grid, Mode::Rest(Box::new(Mutex::new(Some(Ended { work: 1.0, ..ended })))))
    }

    /// For a timed launch that is about to start. Present if an earlier one can stand for it.
    pub fn repeat(&self, start_ns: u64) -> Option<Self> {
        // A draw's fixed stages may have other work, whatever its shader does.
        let Mode::Timed(Timing { fixed: None, .. }) = self.mode else { return None };
        let sample = self.kernel.repeats.take(&self.series_key())?;
        let mut grid = self.grid.rest(self.kernel.program.clone());
        grid.keep_census();
        Some(self.untimed(grid, Mode::Repeat(OnceLock::new(), sample, start_ns)))
    }

    fn series_key(&self) -> SeriesKey {
        (self.grid.shape(), self.grid.parameters().to_vec(), self.is_in_graph.get().is_some())
    }

    fn untimed(&self, grid: Grid, mode: Mode) -> Self {
        Self {
            grid: Arc::new(grid),
            children: self.children.clone(),
            mode,
            selection: self.selection.clone(),
            is_sample: self.is_sample.clone(),
            kernel: self.kernel.clone(),
            gpu: self.gpu.clone(),
            is_in_graph: self.is_in_graph.clone(),
            started: OnceLock::new(),
            ..*self
        }
    }

    pub fn name(&self) -> &str {
        &self.kernel.display_name
    }

    pub fn check(&self) -> Option<&softwarp_check::LaunchCheck> {
        if let Mode::Checked(check) | Mode::Debugged(_, Some(check)) = &self.mode { Some(check) } else { None }
    }

    /// Whether it is checked, and all its blocks wait for something outside it. No thread may be working on it.
    pub fn waits_under_check(&self) -> bool {
        let is_stuck = || matches!(&self.mode, Mode::Debugged(launch, _) if launch.lock().is_waiting());
        self.check().is_some_and(|check| !self.grid.is_over() && (check.is_waiting(&self.grid) || is_stuck()))
    }

    /// Present if the launch is to be timed.
    pub fn submission(&self, estimates: bool) -> Option<Submission> {
        let Mode::Timed(timing) = &self.mode else { return None };
        let Timing { kernel, demand, registers_from, fixed } = timing.clone();
        Some(Submission {
            kernel,
            grid: self.grid.clone(),
            demand,
            registers_from,
            is_traced: self.selection.as_ref().is_some_and(|selection| selection.traces.is_some()),
            estimates,
            fixed,
            is_in_graph: self.is_in_graph.get().is_some(),
        })
    }

    /// Present once a launch that was not timed has been concluded.
    pub fn supplied(&self) -> Option<Supplied> {
        if let Mode::Untimed(supplied) | Mode::Repeat(supplied, ..) = &self.mode {
            supplied.get().copied()
        } else {
            None
        }
    }

    /// Runs the grid for a moment, and says whether that got anything done.
    pub fn work(&self, timeout: Option<Duration>) -> bool {
        let started = self.started.get_or_init(Instant::now);
        if let Mode::Debugged(launch, _) = &self.mode {
            let explain = &|what: &_| fault::describe(what, &self.grid, &self.names).2;
            launch
                .lock()
                .work(timeout, &softwarp_debug::Runtime { explain, take_finding: &crate::process::take_finding });
            return true;
        }
        let progressed = match &self.mode {
            Mode::Checked(check) => check.work(&self.grid),
            _ => self.grid.work(),
        };
        if let Some(timeout) = timeout.filter(|timeout| started.elapsed() > *timeout && !self.grid.is_over()) {
            self.grid.stop(Stop::Timeout(timeout));
        }
        progressed
    }

    /// For a launch that has been concluded.
    pub fn ends_process(&self) -> bool {
        self.selection.as_ref().is_some_and(|selection| selection.ends_process())
    }

    /// Reports a grid that is over, and that no thread works on.
    pub fn conclude(&self, report: &dyn Fn(Record), timed: Option<Ended>) -> Result<()> {
        let (counts, stop) = self.grid.finish();
        let passed_over = self.check().and_then(|check| check.finish(&self.grid, matches!(stop, Some(Stop::Deadlock))));
        if matches!(stop, Some(Stop::Cancelled)) {
            return Ok(());
        }
        let timed = if let Mode::Rest(ended) = &self.mode { ended.lock().take() } else { timed };
        let (mut profile, trace, host_time, work) = timed.map_or((None, None, Duration::ZERO, 1.0), |ended| {
            (Some(ended.profile), ended.trace, ended.host_time, ended.work)
        });
        let host_time = host_time + self.started.get().map(Instant::elapsed).unwrap_or_default();
        let (shape, whole) = (self.grid.shape(), |count: u64| count + (count as f64 * (work - 1.0)).round() as u64);
        let (instructions, is_in_graph) = (whole(counts.thread_instructions), self.is_in_graph.get().is_some());
        if let Mode::Repeat(supplied, sample, start_ns) = &self.mode {
            profile = sample.profile_for(instructions, *start_ns).filter(|_| stop.is_none());
            match &profile {
                Some(profile) => _ = supplied.set(Supplied::alone(profile.cycles)),
                None => self.kernel.repeats.forget(&self.series_key()),
            }
        }
        if let Mode::Untimed(supplied) | Mode::Repeat(supplied, ..) = &self.mode {
            supplied.get_or_init(|| self.kernel.twins.supply(&self.gpu, &self.grid, instructions, is_in_graph));
        } else if let (Some(profile), None) = (&profile, &stop) {
            self.kernel.twins.learn(&self.gpu, shape, instructions, profile, is_in_graph);
            if self.is_sample.get().is_some() {
                self.kernel.repeats.learn(self.series_key(), instructions, profile);
            }
        }
        let clock = Clock { mhz: self.gpu.sm.clock_mhz };
        let traces = self.selection.as_ref().and_then(|selection| selection.traces.as_ref());
        let trace =
            trace.and_then(|trace| traces?.keep(&self.kernel.display_name, shape, profile.as_ref()?.cycles, trace));
        let launch = LaunchReport {
            kernel: self.name().to_owned(),
            symbol: Some(self.kernel.symbol()).filter(|symbol| *symbol != self.name()).map(str::to_owned),
            stage: self.grid.program().kernel().shader.map(|shader| match shader.stage {
                softwarp_ir::Stage::Compute => Stage::Compute,
                softwarp_ir::Stage::Vertex => Stage::Vertex,
                softwarp_ir::Stage::Fragment => Stage::Fragment,
            }),
            process: 0,
            device: self.grid.environment().memory.device,
            stream: self.stream,
            grid: shape.grid,
            block: shape.block,
            warp_instructions: whole(counts.warp_instructions),
            thread_instructions: instructions,
            host_seconds: host_time.as_secs_f64(),
            modelled: false,
            location: None,
            supplied: self
                .supplied()
                .filter(|_| profile.is_none())
                .map(|Supplied { cycles, from, .. }| SuppliedTime { duration_ns: clock.nanoseconds(cycles), from }),
            profile: profile.map(Box::new),
        };
        report(Record::Launch { submitted: self.submitted, launch });
        trace.into_iter().for_each(|trace| report(Record::Trace { submitted: self.submitted, trace: trace.into() }));
        if self.grid.environment().console.take_overflow() {
            report(Record::Note(format!(
                "`{}` printed more than the device's buffer holds, so some output is lost",
                self.name()
            )));
        }
        for left_out in self.grid.take_left_out() {
            let (site, record) = diagnose::explain_left_out(self.name(), &self.grid, &self.names, left_out);
            if self.kernel.reported.lock().insert(site) {
                report(record);
            }
        }
        if let (Some(Stop::Fault(fault)), Some(amd)) = (&stop, &self.kernel.amd)
            && let Some(why) = amd.refusal_at(fault.trace[0])
        {
            report(Record::Unsupported(why.clone()));
            return Err(DeviceError::Unsupported(why));
        }
        let explain = |stop: Stop| diagnose::explain(self.name(), &self.grid, &self.names, &stop);
        let stopped = stop.and_then(explain).map(|(error, record)| (report(record), error).1);
        // The fault that would have stopped it comes first.
        passed_over
            .and_then(|fault| explain(Stop::Fault(fault.into())))
            .map(|(error, _)| error)
            .or(stopped)
            .map_or(Ok(()), Err)
    }
}
