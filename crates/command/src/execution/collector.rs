//! Tells the user what the processes report, merges it, and picks the exit status.

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use signal_hook::consts::{SIGINT, SIGPIPE, SIGTERM};
use softwarp_arch::Gpu;
use softwarp_explain::{Kernels, SHADER_ACCURACY, Sources};
use softwarp_report::channel::{Process, Record};
use softwarp_report::{Failure, FailureKind, Finding, FindingKind, LaunchReport, Report, Severity};

use super::claims::Claims;
use super::enclosing::Forwarder;
use super::gpus::Gpus;
use super::progress::Progress;
use super::register_service::RegisterService;
use super::{Outcome, Spool};
use crate::check::{Merger, diagnostic};
use crate::error::{CANNOT_RUN, FAILED, USAGE, tell};
use crate::report_file::ReportFile;

pub struct Collector {
    report: Report,
    gpus: Gpus,
    has_bad_description: bool,
    /// A kernel has faulted on an AMD GPU, where a card would have aborted the process.
    has_fatal_fault: bool,
    kernels: Kernels,
    spool: Option<Spool>,
    registers: Option<RegisterService>,
    /// Under `check`, findings wait there until the program has ended.
    merger: Option<Merger>,
    claims: Claims,
    /// The connections that wait for an answer, each with its owner.
    pub asking: Vec<(usize, String)>,
    pub progress: Progress,
    processes: BTreeMap<usize, Process>,
    leaked: (u64, u64),
    pub outer: Option<Forwarder>,
}

impl Collector {
    pub fn new(gpu: Gpu, spool: Option<Spool>, registers: Option<RegisterService>, merger: Option<Merger>) -> Self {
        Self {
            report: Report::new(gpu.name.clone()),
            gpus: Gpus::new(gpu),
            has_bad_description: false,
            has_fatal_fault: false,
            kernels: Kernels::default(),
            spool,
            registers,
            merger,
            claims: Claims::default(),
            asking: Vec::new(),
            progress: Progress::default(),
            processes: BTreeMap::new(),
            leaked: (0, 0),
            outer: None,
        }
    }

    pub fn add(&mut self, connection: usize, record: Record) {
        let is_forwarded = self.outer.as_mut().is_some_and(|outer| outer.forward(connection, &record));
        match record {
            Record::Process(process) => _ = self.processes.insert(connection, process),
            Record::Leaked(bytes) => self.leaked = (self.leaked.0 + 1, self.leaked.1 + bytes),
            Record::Killed => self.add_note("--kill ended the program after its last timed launch".to_owned()),
            Record::Owner(owner) => self.claims.set_owner(connection, owner),
            Record::Claim(owner) => self.asking.push((connection, owner)),
            Record::Gpu(gpu) => self.gpus.choose(connection, *gpu),
            Record::BadDescription(message) => {
                tell(message);
                self.has_bad_description = true;
            }
            Record::Launch { submitted, launch } => self.add_launch(submitted, connection, &launch),
            Record::Trace { submitted, trace } => {
                self.spool.iter_mut().for_each(|spool| spool.push_trace(submitted, connection, &trace))
            }
            Record::Span(span) => {
                self.spool.iter_mut().zip([span]).for_each(|(spool, span)| spool.push_span(connection, span))
            }
            Record::Frame(frame) => {
                self.spool.iter_mut().zip([frame]).for_each(|(spool, frame)| spool.push_frame(*frame))
            }
            Record::Finding(finding) => self.add_finding(connection, finding),
            Record::Unsupported(message) => {
                self.add_failure(Failure { kind: FailureKind::Unsupported, message }, is_forwarded)
            }
            Record::Internal(message) => {
                self.add_failure(Failure { kind: FailureKind::Internal, message }, is_forwarded)
            }
            Record::Progress { kernel, finished_blocks, blocks, cycles } => {
                self.progress.within_launch(&kernel, finished_blocks, blocks, cycles);
            }
            Record::Unrepeatable(why) => self.add_note(format!("cycles may vary from run to run: {why}")),
            Record::Note(note) => self.add_note(note),
        }
    }

    fn add_launch(&mut self, submitted: u64, connection: usize, launch: &LaunchReport) {
        self.kernels.add(launch);
        if let Some(note) = self.gpus.note_launch(connection) {
            self.add_note(note);
        }
        if let Some(spool) = &mut self.spool {
            spool.push(submitted, connection, launch);
        }
        if let Some(note) = self.registers.as_ref().and_then(|service| service.note_on(launch)) {
            self.add_note(note);
        }
        if launch.profile.is_some() {
            self.progress.after_launch();
        }
    }

    fn add_note(&mut self, note: String) {
        if !self.report.notes.contains(&note) {
            tell(format_args!("note: {note}"));
            self.report.notes.push(note);
        }
    }

    /// The text of the errors that an owner has not yet been told of.
    pub fn claim(&mut self, owner: &str) -> Vec<String> {
        let mut sources = Sources::default();
        self.claims.take(owner).iter().map(|error| diagnostic::render(error, &mut sources, false)).collect()
    }

    fn add_finding(&mut self, connection: usize, finding: Finding) {
        if finding.severity == Severity::Error
            && !self.merger.as_ref().is_some_and(|merger| merger.suppresses(&finding))
        {
            self.claims.add(connection, &finding);
        }
        if let Some(merger) = &mut self.merger {
            return merger.add(finding);
        }
        let label = match finding.severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
        };
        tell(format_args!("{label}: {}", finding.message));
        if let (Severity::Error, Some(kernel), false) = (finding.severity, &finding.kernel, finding.left_out) {
            self.kernels.named(kernel).was_stopped = true;
            self.has_fatal_fault |= self.gpus.of(connection).design().amd_target.is_some();
        }
        self.report.findings.push(finding);
    }

    /// A failure is told once, however many launches, processes or enclosing commands meet it.
    fn add_failure(&mut self, failure: Failure, is_told: bool) {
        if self.report.failures.contains(&failure) {
            return;
        }
        let label = match failure.kind {
            FailureKind::Unsupported => "unsupported",
            FailureKind::Internal => "internal error (a bug in softwarp, not in the program)",
        };
        if !is_told {
            tell(format_args!("{label}: {}", failure.message));
        }
        self.report.failures.push(failure);
    }

    pub fn finish(mut self, ending: ExitStatus, json_file: Option<ReportFile>) -> Outcome {
        // A shell would say this, but it sees only our status. It is as quiet about these three.
        if let Some(signal) = ending.signal().filter(|signal| ![SIGINT, SIGPIPE, SIGTERM].contains(signal)) {
            let name = signal_hook::low_level::signal_name(signal).map_or(format!("signal {signal}"), str::to_owned);
            tell(format_args!("the program was killed by {name}"));
        }
        let is_checked = self.merger.take().map(|merger| merger.finish(&mut self.report)).is_some();
        let own_status = ending.code().or(ending.signal().map(|signal| 128 + signal)).unwrap_or(0) as u8;
        let status = self.status(own_status, is_checked);
        // The text and the page say so in their headings.
        self.report.notes.extend(self.kernels.has_shaders().then(|| SHADER_ACCURACY.to_owned()));
        let gpu = self.gpus.reported().clone();
        let report = Report { gpu: gpu.name.clone(), ..self.report };
        let Self { gpus, kernels, spool, processes, leaked, .. } = self;
        Outcome {
            status,
            own_status,
            processes,
            leaked,
            more_metrics: Vec::new(),
            gpu,
            gpus,
            kernels,
            spool,
            report,
            json_file,
        }
    }

    fn status(&self, own_status: u8, is_checked: bool) -> u8 {
        let fails = |finding: &Finding| {
            is_checked && finding.severity == Severity::Error
                || matches!(finding.kind, FindingKind::Deadlock | FindingKind::Timeout)
        };
        match own_status {
            _ if self.has_bad_description => USAGE,
            _ if !self.report.failures.is_empty() => CANNOT_RUN,
            1.. => own_status,
            _ if (self.has_fatal_fault || self.report.findings.iter().any(fails)) && !self.claims.are_settled() => {
                FAILED
            }
            _ => 0,
        }
    }
}
