//! One run of a routine, from its submission to its records.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use softwarp_arch::Gpu;
use softwarp_check::{Finiteness, RoutineCheck, UndefinedResults};
use softwarp_exec::{BadAccess, Environment};
use softwarp_memory::event::{AccessEvent, AccessObserver};
use softwarp_report::channel::Record;
use softwarp_report::{
    Finding, LaunchReport, Metric, Metrics, Profile, RegisterSource, Severity, SuppliedTime, TimeSource,
};
use softwarp_timing::{Clock, Cycle, RoutineWork};

use super::probe::probe;
use super::{Operands, Routine};
use crate::device::job::fault::describe_access;
use crate::device::scheduler::host_threads;
use crate::device::{ApiNames, DeviceError, Queue, Result, Selection};

pub struct RoutineJob {
    routine: Routine,
    pub stream: u64,
    /// Set as it is submitted.
    pub is_in_graph: std::sync::OnceLock<()>,
    pub gpu: Arc<Gpu>,
    environment: Arc<Environment>,
    names: ApiNames,
    keeps_going: bool,
    /// Present if that has chosen to report its time.
    pub selection: Option<Arc<Selection>>,
    check: Option<RoutineCheck>,
    debugger: Option<Arc<softwarp_debug::CommandLink>>,
    submitted: u64,
    outcome: Mutex<Option<Outcome>>,
}

struct Outcome {
    work: RoutineWork,
    /// With the bytes that its operand spans.
    bad_access: Option<(BadAccess, u64)>,
    /// Present if something observes it.
    event: Option<AccessEvent>,
    undefined: Option<UndefinedResults>,
    host_time: Duration,
}

impl RoutineJob {
    pub fn new(queue: &Queue, routine: &Routine) -> Self {
        let parts = &queue.device().0;
        let check = |(checker, stream): (&Arc<_>, _)| RoutineCheck {
            checker: Arc::clone(checker),
            stream,
            call: routine.call.clone(),
        };
        Self {
            routine: routine.clone(),
            stream: queue.id(),
            is_in_graph: Default::default(),
            gpu: parts.gpu.clone(),
            environment: parts.environment.clone(),
            names: parts.names,
            keeps_going: parts.keeps_going,
            selection: parts
                .selection
                .clone()
                .filter(|selection| selection.takes(&routine.name, queue.device().ordinal())),
            check: queue.checked().map(check),
            debugger: parts.debugger.clone(),
            submitted: host_threads::monotonic_nanoseconds(),
            outcome: Mutex::default(),
        }
    }

    pub fn name(&self) -> &str {
        &self.routine.name
    }

    /// Whether later work may run before it has ended, since only its time is still to come.
    pub fn has_had_effects(&self) -> bool {
        self.check.is_none()
            && self
                .outcome
                .lock()
                .as_ref()
                .is_some_and(|outcome| outcome.event.is_none() && outcome.bad_access.is_none())
    }

    /// Runs its body, unless that has been done. False if the body gave up for a reason of its own.
    pub fn run(&self, threads: usize, before_write: &dyn Fn()) -> bool {
        if self.outcome.lock().is_some() {
            return true;
        }
        let (memory, started) = (&self.environment.memory, Instant::now());
        let mut operands = Operands::new(memory, threads);
        operands.before_write = before_write;
        operands.finiteness = self.check.as_ref().filter(|check| check.seeks_nan()).map(|_| Finiteness::Finite);
        let has_run = (self.routine.body)(&mut operands).is_ok();
        if let Some((check, change)) = self.check.as_ref().filter(|_| has_run).zip(operands.change_of_finiteness()) {
            check.judge_finiteness(self.name(), change);
        }
        let repeat = || {
            let mut again = Operands::new(memory, threads);
            again.first = Some(&operands.list);
            (self.routine.body)(&mut again).is_ok()
        };
        let undefined = self.check.as_ref().filter(|_| has_run).and_then(|check| probe(check, &operands.list, repeat));
        let is_observed = has_run && (self.check.is_some() || self.debugger.is_some());
        let event =
            is_observed.then(|| AccessEvent::routine(operands.list.iter().flat_map(|each| each.ranges()).collect()));
        let (work, bad_access, host_time) = (operands.work(), operands.bad_access, started.elapsed());
        *self.outcome.lock() = Some(Outcome { work, bad_access, event, undefined, host_time });
        has_run || bad_access.is_some()
    }

    /// Tells `check` and the debugger of its accesses. It must be its stream's running command.
    pub fn show_to_observers(&self) {
        if let Some(Outcome { event: Some(event), undefined, .. }) = &*self.outcome.lock() {
            self.check.iter().for_each(|check| check.finish(event, undefined.as_ref()));
            self.debugger.iter().for_each(|debugger| debugger.observe(event));
        }
    }

    /// Reports a routine that has run. `time` gives when its work starts and ends, if the device is profiled.
    pub fn conclude(
        &self,
        report: &dyn Fn(Record),
        time: impl FnOnce(&RoutineWork, bool) -> Option<[Cycle; 2]>,
    ) -> Result<()> {
        let Some(Outcome { work, bad_access, host_time, .. }) = self.outcome.lock().take() else { return Ok(()) };
        let is_timed = self.selection.is_some();
        let (times, clock) = (time(&work, is_timed), Clock::of(&self.gpu));
        let supplied = |[start, end]: [Cycle; 2]| SuppliedTime {
            duration_ns: clock.nanoseconds(end - start),
            from: TimeSource::Estimate,
        };
        let launch = LaunchReport {
            kernel: self.name().to_owned(),
            symbol: None,
            stage: None,
            process: 0,
            device: self.environment.memory.device,
            stream: self.stream,
            grid: [0; 3],
            block: [0; 3],
            warp_instructions: 0,
            thread_instructions: 0,
            host_seconds: host_time.as_secs_f64(),
            modelled: true,
            location: self.routine.location.clone(),
            profile: times.filter(|_| is_timed).map(|times| Box::new(self.profile(&work, times))),
            supplied: times.filter(|_| !is_timed).map(supplied),
        };
        report(Record::Launch { submitted: self.submitted, launch });
        bad_access.map_or(Ok(()), |(access, span)| self.fault(report, &access, span))
    }

    fn profile(&self, work: &RoutineWork, [start, end]: [Cycle; 2]) -> Profile {
        let (clock, cycles, mut metrics) = (Clock::of(&self.gpu), end - start, Metrics::default());
        metrics.set(Metric::Cycles, cycles);
        metrics.set(Metric::Duration, clock.nanoseconds(cycles));
        metrics.set(Metric::Operations(work.arithmetic.rate(&self.gpu).0), work.operations);
        metrics.set(Metric::OperandBytes, work.bytes());
        Profile {
            cycles,
            start_ns: clock.nanoseconds(start),
            duration_ns: clock.nanoseconds(cycles),
            metrics,
            limited_by: Vec::new(),
            registers_from: RegisterSource::None,
            emulated: Vec::new(),
            estimate: None,
            lines: Vec::new(),
        }
    }

    fn fault(&self, report: &dyn Fn(Record), access: &BadAccess, span: u64) -> Result<()> {
        let (error, kind, what) = describe_access(access, &self.environment.memory, &self.names);
        let (name, location) = (self.name(), &self.routine.location);
        let mut message = format!("`{name}` {what}\n  that operand spans {span} bytes");
        message.extend(location.iter().map(|location| format!("\n  at {location}")));
        message.extend(self.keeps_going.then_some("\n  the call was left out"));
        report(Record::Finding(Finding {
            kind,
            severity: Severity::Error,
            kernel: Some(name.to_owned()),
            message: message.clone(),
            locations: location.iter().cloned().collect(),
            left_out: self.keeps_going,
            detail: None,
        }));
        if self.keeps_going { Ok(()) } else { Err(DeviceError::Fault(error, message)) }
    }
}
