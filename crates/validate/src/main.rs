//! `scripts/validate` builds the command and starts this.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use rayon::prelude::*;
use regex_lite::Regex;
use softwarp_files::{Destination, FileIdentity};
use softwarp_validate::answers::{self, Answers};
use softwarp_validate::figure::{self, Figure};
use softwarp_validate::simulate::simulate;
use softwarp_validate::table::{self, Comparison};
use softwarp_validate::{plan, plot, record};

/// Runs the programs of validation/ under `softwarp profile`, and tables their results against measurements of cards.
///
/// The status is 1 if a mean absolute error is past its target or a result is not the card's, and 2 if a row could not be run.
#[derive(Parser)]
#[command(name = "scripts/validate")]
struct Arguments {
    /// Benchmarks to run, such as rrze.stream [default: all]
    benchmarks: Vec<String>,
    /// Only on this card. Repeatable [default: all]
    #[arg(long, value_name = "NAME")]
    gpu: Vec<String>,
    /// Only the rows with a match in their parameters
    #[arg(long, value_name = "REGEX")]
    rows: Option<Regex>,
    /// Change one field of each description. Repeatable
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// What scripts/card wrote on a card [default: the published figures]
    #[arg(long, value_name = "FILE")]
    figures: Option<PathBuf>,
    /// The mean absolute error that each benchmark has to keep to on each card
    #[arg(long, value_name = "PERCENT", default_value_t = plan::PAIR_TARGET)]
    target: f64,
    /// Thin no curve out. That is implied by --rows and --figures
    #[arg(long)]
    all_rows: bool,
    /// Where to draw simulated against measured
    #[arg(long, value_name = "FILE", default_value = "target/validation.svg")]
    plot: PathBuf,
    /// Write the results into validation/results.csv, the manual and the presets
    #[arg(long, conflicts_with_all = ["set", "figures"])]
    record: bool,
    /// Rows to simulate at once, each on one thread [default: one for each core]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// The command to run [default: the one beside this program]
    #[arg(long, value_name = "FILE")]
    softwarp: Option<PathBuf>,
}

fn main() -> ExitCode {
    match validate(&Arguments::parse()) {
        Ok(met) => ExitCode::from(u8::from(!met)),
        Err(error) => {
            eprintln!("validate: {error:#}");
            ExitCode::from(2)
        }
    }
}

/// Tells whether the target was met.
fn validate(arguments: &Arguments) -> Result<bool> {
    let softwarp = arguments.softwarp.clone().unwrap_or(env::current_exe()?.with_file_name("softwarp"));
    let under = |mode: &str| {
        let mut command = Command::new(&softwarp);
        command.arg(mode).args(arguments.set.iter().flat_map(|change| ["--set", change]));
        command
    };
    let plot_file = FileIdentity::of(&arguments.plot);
    let inputs = [arguments.figures.clone().unwrap_or_else(softwarp_validate::published), softwarp.clone()];
    if let Some(input) = inputs.iter().find(|input| plot_file.is_some() && FileIdentity::of(input) == plot_file) {
        bail!("--plot would replace {}, which is an input", input.display());
    }
    rayon::ThreadPoolBuilder::new().num_threads(arguments.jobs.map_or(0, NonZeroUsize::get)).build_global()?;

    let thins = !arguments.all_rows && arguments.rows.is_none() && arguments.figures.is_none();
    let compare = |figures: Vec<Figure>| {
        let figures = if thins { plan::thin(figures) } else { figures };
        let simulated = figures.par_iter().with_max_len(1).map(|figure| simulate(under("profile"), figure));
        let simulated = simulated.collect::<Result<_>>()?;
        let comparison = Comparison::new(figures, simulated);
        println!("{}", comparison.table());
        Ok(comparison)
    };
    let (answers, figures): (Vec<_>, Vec<_>) = chosen(arguments)?.into_iter().partition(Figure::is_answer);
    let answers =
        answers.into_par_iter().map(|figure| Answers::of(under("run"), figure)).collect::<Result<Vec<_>>>()?;
    if !answers.is_empty() {
        println!("{}\n", answers::report(&answers));
    }
    let are_right = !answers.iter().any(Answers::is_wrong);
    if figures.is_empty() {
        return Ok(are_right);
    }
    let groups = table::groups(figures).into_par_iter().with_max_len(1);
    let comparisons = groups.map(compare).collect::<Result<Vec<_>>>()?;
    println!("## Summary\n\n{}\n{}", table::summary(&comparisons), table::means(&comparisons));

    let mut files = if arguments.record { record::files(&comparisons)? } else { Vec::new() };
    files.push((arguments.plot.clone(), plot::draw(&comparisons)?));
    // Unchanged files are not written, since touching a preset would rebuild the workspace.
    files.retain(|(path, text)| !(path.is_file() && fs::read_to_string(path).is_ok_and(|old| old == *text)));
    for (path, text) in files {
        let written = Destination::check(&path).and_then(|file| file.write(|output| output.write_all(text.as_bytes())));
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    println!("The plot is {}.", arguments.plot.display());
    Ok(are_right
        && comparisons.iter().all(|comparison| comparison.meets(arguments.target))
        && table::kinds(&comparisons).all(|(_, _, mean, target)| mean <= target))
}

fn chosen(arguments: &Arguments) -> Result<Vec<Figure>> {
    let mut figures = figure::read(&arguments.figures.clone().unwrap_or_else(softwarp_validate::published))?;
    keep(&mut figures, &arguments.benchmarks, |figure| &figure.benchmark)?;
    keep(&mut figures, &arguments.gpu, |figure| &figure.gpu)?;
    figures.retain(|figure| arguments.rows.as_ref().is_none_or(|rows| rows.is_match(&figure.parameters)));
    ensure!(!figures.is_empty(), "there is no such row");
    Ok(figures)
}

/// Keeps the figures whose `column` is one of `names`, or all of them if there are no names.
fn keep(figures: &mut Vec<Figure>, names: &[String], column: fn(&Figure) -> &str) -> Result<()> {
    let known = std::collections::BTreeSet::from_iter(figures.iter().map(column));
    for name in names {
        let choice = || Vec::from_iter(known.iter().copied()).join(", ");
        ensure!(
            known.iter().any(|known| known.eq_ignore_ascii_case(name)),
            "no figures for `{name}`; choose from {}",
            choice()
        );
    }
    figures.retain(|figure| names.is_empty() || names.iter().any(|name| name.eq_ignore_ascii_case(column(figure))));
    Ok(())
}
