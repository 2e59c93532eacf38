//! `softwarp check`.

pub mod diagnostic;
mod merge;
mod sarif;
mod suppressions;

use std::io::{self, Write};

use softwarp_report::channel::Checking;
use softwarp_report::{Finding, Severity};

pub use merge::Merger;
use softwarp_explain::Sources;
use softwarp_explain::numbers::counted;
pub use suppressions::Suppressions;

use crate::args::{CheckOptions, ModeOptions, Program};
use crate::error::{Result, tell};
use crate::execution::{Execution, Outcome};
use crate::terminal::has_colour;

pub fn main(options: &ModeOptions, check: &CheckOptions, program: &Program) -> Result<u8> {
    let mut execution = Execution::prepare(options)?;
    let sarif_file = execution.outputs.add_optional("--sarif", check.sarif.as_deref())?;
    execution.outputs.protect(&check.suppressions)?;
    let suppressions = Suppressions::load(&check.suppressions, !check.no_default_suppressions)?;
    execution.keeps_going = check.keep_going;
    execution.check(Checking { seed: check.seed, first_nan: check.first_nan }, Merger::new(suppressions));
    let command = execution.command(program)?;
    let mut outcome = execution.execute(command, None)?;

    tell_findings(&outcome, check.seed);
    let sarif = sarif_file.map_or(Ok(()), |file| file.write(&sarif::log(&outcome.report, program)));
    outcome.write_json().and(sarif).map(|()| outcome.status)
}

pub fn tell_findings(outcome: &Outcome, seed: Option<u64>) {
    let (report, mut sources) = (&outcome.report, Sources::default());
    for finding in &report.findings {
        // With standard error closed there is nobody to tell, and the files and the status still count.
        let _ = writeln!(io::stderr(), "{}\n", diagnostic::render(finding, &mut sources, has_colour(&io::stderr())));
    }
    let count =
        |severity| report.findings.iter().filter(|finding: &&Finding| finding.severity == severity).count() as u64;
    let mut summary =
        format!("{}, {}", counted(count(Severity::Error), "error"), counted(count(Severity::Warning), "warning"));
    if !report.suppressed.is_empty() {
        summary += &format!(", {} suppressed", report.suppressed.len());
    }
    let launches = counted(outcome.kernels.all().map(|kernel| kernel.untimed).sum(), "launch");
    tell(format_args!(
        "{summary} in {launches}{}",
        seed.map(|seed| format!(", with --seed {seed}")).unwrap_or_default()
    ));
}
