//! `compute-sanitizer`, on `check`.

use std::collections::BTreeMap;
use std::ffi::OsString;

use clap::ArgAction::Set;
use clap::builder::BoolishValueParser;
use regex_lite::{Regex, escape};
use softwarp_explain::Sources;
use softwarp_report::channel::Checking;
use softwarp_report::{Finding, FindingKind, Severity};

use super::{Setting, arguments, own_up};
use crate::args::Program;
use crate::check::{Merger, Suppressions, diagnostic};
use crate::error::{CANNOT_RUN, FAILED, Result, USAGE, tell};
use crate::execution::Outcome;

pub const NAME: &str = "compute-sanitizer";

/// softwarp's stand-in for NVIDIA's Compute Sanitizer: runs `softwarp check`, and reports in that tool's format.
#[derive(clap::Parser)]
#[command(name = NAME, version = concat!("(softwarp) ", env!("CARGO_PKG_VERSION")), args_override_self = true)]
#[command(disable_version_flag = true, arg = clap::arg!(-v --version "Print the version").action(clap::ArgAction::Version))]
struct Options {
    /// Which findings count
    #[arg(long, default_value = "memcheck")]
    tool: Tool,
    /// The exit status if there are errors
    #[arg(long, value_name = "N", default_value = "0")]
    error_exitcode: u8,
    /// Count allocations that are never freed as errors
    #[arg(long, value_parser = ["full", "no"], default_value = "no")]
    leak_check: String,
    /// Count failed calls as errors
    #[arg(long, value_parser = ["all", "extended", "explicit", "no"], default_value = "explicit")]
    report_api_errors: String,
    /// `kernel` gives the program no error for a bad access
    #[arg(long, value_parser = ["context", "kernel"], default_value = "context")]
    destroy_on_device_error: String,
    /// Only these kernels, by mangled name: kne=NAME, kns=SUBSTRING or regex=PATTERN. Repeatable
    #[arg(long, alias = "kernel-regex", value_name = "KEY=VALUE,...", value_parser = kernel_filter)]
    kernel_name: Vec<Regex>,
    /// Not these kernels. Repeatable
    #[arg(long, alias = "kernel-regex-exclude", value_name = "KEY=VALUE,...", value_parser = kernel_filter)]
    kernel_name_exclude: Vec<Regex>,
    /// Write there, and not to standard output
    #[arg(long, value_name = "FILE")]
    log_file: Option<String>,
    /// What each line starts with
    #[arg(long, value_name = "TEXT", default_value = "=========", allow_hyphen_values = true)]
    prefix: String,
    /// Print at most so many findings; 0 for all
    #[arg(long, value_name = "N", default_value = "100")]
    print_limit: usize,
    /// From `error` on, warnings are not printed
    #[arg(long, value_parser = ["info", "warn", "error", "fatal"], default_value = "warn")]
    print_level: String,
    /// Print only findings
    #[arg(short, long)]
    quiet: bool,
    /// Say so if the program's own status is not 0
    #[arg(long, value_name = "yes|no", action = Set, value_parser = BoolishValueParser::new(), default_value = "yes")]
    check_exit_code: bool,
    #[command(flatten, next_help_heading = "Accepted, since check needs no such setting")]
    _idle: Idle,
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true, help_heading = None)]
    command: Vec<OsString>,
}

#[derive(clap::Args)]
struct Idle {
    #[arg(long, value_parser = ["all"])]
    target_processes: Option<String>,
    #[arg(long, value_name = "BYTES")]
    padding: Option<u64>,
    #[arg(long, value_name = "SECONDS")]
    launch_timeout: Option<u64>,
    #[arg(long)]
    force_blocking_launches: bool,
    #[arg(long, value_name = "N")]
    force_synchronization_limit: Option<u64>,
    #[arg(long, value_name = "N")]
    num_cuda_barriers: Option<u64>,
    #[arg(long, value_parser = ["yes", "no", "host", "device"])]
    show_backtrace: Option<String>,
    #[arg(long, value_parser = ["full", "simple", "no"])]
    demangle: Option<String>,
    #[arg(long, value_parser = ["all", "hazard", "analysis"])]
    racecheck_report: Option<String>,
    #[arg(long, value_parser = ["all"])]
    track_stream_ordered_races: Option<String>,
    #[arg(long, value_parser = ["yes"])]
    check_device_heap: Option<String>,
    #[arg(long, value_parser = ["yes"])]
    nvtx: Option<String>,
    #[arg(long, value_parser = ["no"])]
    require_cuda_init: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Tool {
    Memcheck,
    Racecheck,
    Initcheck,
    Synccheck,
}

fn kernel_filter(text: &str) -> std::result::Result<Regex, String> {
    let pattern = |pair: &str| match pair.split_once('=') {
        Some(("kernel_name" | "kne", name)) => Ok(format!("^{}$", escape(name))),
        Some(("kernel_substring" | "kns", part)) => Ok(escape(part)),
        _ => Err("expected kne=NAME, kns=SUBSTRING or regex=PATTERN".to_owned()),
    };
    let pattern = match text.strip_prefix("regex=") {
        Some(pattern) => pattern.to_owned(),
        None => text.split(',').map(pattern).collect::<std::result::Result<Vec<_>, _>>()?.join("|"),
    };
    Regex::new(&pattern).map_err(|error| error.to_string())
}

impl Options {
    /// `None` if the chosen tool does not look for it.
    fn severity_of(&self, finding: &Finding) -> Option<Severity> {
        use FindingKind::*;
        let in_memcheck = |is_wanted: bool| (is_wanted && self.tool == Tool::Memcheck).then_some(Severity::Error);
        let tool = match finding.kind {
            Leak if finding.severity == Severity::Warning => return in_memcheck(self.leak_check == "full"),
            ApiError => return in_memcheck(self.report_api_errors != "no"),
            OutOfBounds | Misaligned | UseAfterFree | InvalidFree => Tool::Memcheck,
            DataRace => Tool::Racecheck,
            UninitializedRead => Tool::Initcheck,
            InvalidSync => Tool::Synccheck,
            // These stop the program's work, whatever the tool.
            Leak | Deadlock | Timeout | Assertion | Trap | StackOverflow | HostAccess | NotFinite => self.tool,
        };
        (tool == self.tool).then_some(finding.severity)
    }

    fn covers_kernel_of(&self, finding: &Finding, outcome: &Outcome) -> bool {
        let Some(name) = &finding.kernel else { return true };
        let symbols = outcome.kernels.find(name).map(|kernel| Vec::from_iter(&kernel.symbols)).unwrap_or_default();
        let symbols = if symbols.is_empty() { vec![name] } else { symbols };
        symbols.into_iter().any(|symbol| {
            let is_in = |filters: &[Regex]| filters.iter().any(|filter| filter.is_match(symbol));
            (self.kernel_name.is_empty() || is_in(&self.kernel_name)) && !is_in(&self.kernel_name_exclude)
        })
    }
}

pub fn main(words: &[OsString]) -> Result<u8> {
    let (options, setting) = (arguments::parse::<Options>(NAME, words)?, Setting::find()?);
    let mut execution = setting.execution()?;
    let log = execution.outputs.add("--log-file", &arguments::log_file(options.log_file.as_deref())?)?;
    execution.keeps_going |= options.destroy_on_device_error == "kernel";
    execution.check(Checking::default(), Merger::new(Suppressions::load(&[], true)?));
    let command = execution.command(&Program::new(options.command.clone()))?;
    let outcome = execution.execute(command, None)?;

    own_up(NAME, &outcome.gpu, false);
    let (mut findings, mut others) = (Vec::new(), BTreeMap::<_, u64>::new());
    for finding in outcome.report.findings.iter().filter(|finding| options.covers_kernel_of(finding, &outcome)) {
        match options.severity_of(finding) {
            Some(severity) => findings.push(Finding { severity, ..finding.clone() }),
            None if finding.severity == Severity::Error => {
                *others.entry(diagnostic::code_of(finding)).or_default() += 1
            }
            None => {}
        }
    }
    if !others.is_empty() {
        let list = Vec::from_iter(others.iter().map(|(kind, count)| format!("{count} {kind}"))).join(", ");
        tell(format_args!("note: `softwarp check` finds errors that this --tool does not count: {list}"));
    }
    let text = report(&options, &findings, &outcome);
    log.write_with(|output| text.lines().try_for_each(|line| writeln!(output, "{} {line}", options.prefix)))?;

    let hangs = findings.iter().any(|finding| matches!(finding.kind, FindingKind::Deadlock | FindingKind::Timeout));
    Ok(match outcome.status {
        USAGE | CANNOT_RUN if outcome.status != outcome.own_status => outcome.status,
        _ if options.error_exitcode != 0 && times(&findings, Severity::Error) > 0 => options.error_exitcode,
        _ if hangs && outcome.own_status == 0 => FAILED,
        _ => outcome.own_status,
    })
}

fn times(findings: &[Finding], severity: Severity) -> u64 {
    let chosen = findings.iter().filter(|finding| finding.severity == severity);
    chosen.map(|finding| finding.detail.as_ref().map_or(1, |detail| detail.count)).sum()
}

/// With no commas, which a script would not expect.
fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn report(options: &Options, findings: &[Finding], outcome: &Outcome) -> String {
    let (mut lines, mut sources) =
        (Vec::from_iter((!options.quiet).then(|| "COMPUTE-SANITIZER".to_owned())), Sources::default());
    let shows_warnings = ["info", "warn"].contains(&&*options.print_level);
    let shown = findings.iter().filter(|finding| shows_warnings || finding.severity == Severity::Error);
    let shown = Vec::from_iter(shown.take(if options.print_limit == 0 { usize::MAX } else { options.print_limit }));
    lines.extend(shown.iter().map(|finding| diagnostic::render(finding, &mut sources, false) + "\n"));
    // A kernel that could not run was not checked, which must not read as a pass.
    let failures = &outcome.report.failures;
    lines.extend(failures.iter().map(|failure| format!("Error: {}\n", crate::text::escaped(&failure.message))));
    if options.check_exit_code && outcome.own_status != 0 {
        lines.push("Target application returned an error".to_owned());
    }
    let errors = times(findings, Severity::Error) + failures.len() as u64;
    if options.quiet && errors == 0 {
        return lines.join("\n");
    }
    if options.leak_check == "full" && options.tool == Tool::Memcheck {
        let (allocations, bytes) = outcome.leaked;
        lines.push(format!("LEAK SUMMARY: {bytes} bytes leaked in {allocations} allocations"));
    }
    if options.tool == Tool::Racecheck {
        let races = |severity| shown.iter().filter(|finding| finding.severity == severity).count() as u64;
        let (errors, warnings) = (races(Severity::Error) + failures.len() as u64, races(Severity::Warning));
        let [all, errors, warnings] = [(errors + warnings, "hazard"), (errors, "error"), (warnings, "warning")]
            .map(|(count, noun)| counted(count, noun));
        lines.push(format!("RACECHECK SUMMARY: {all} displayed ({errors}, {warnings})"));
    } else {
        lines.push(format!("ERROR SUMMARY: {}", counted(errors, "error")));
    }
    lines.join("\n")
}
