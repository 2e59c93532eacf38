//! The recorded results, and the files that repeat them: the manual's tables and plot, the README's table, and each preset's verdict.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use softwarp_arch::Gpu;

use crate::figure::{self, Figure};
use crate::table::{self, Comparison};
use crate::{accuracy, folder, plot, published};

#[derive(Serialize, Deserialize)]
struct Simulated {
    gpu: String,
    benchmark: String,
    parameters: String,
    simulated: f64,
}

fn is_of(result: &Simulated, figure: &Figure) -> bool {
    (&result.gpu, &result.benchmark, &result.parameters) == (&figure.gpu, &figure.benchmark, &figure.parameters)
}

/// What each file should hold, with these results in place of those recorded for the same rows.
pub fn files(fresh: &[Comparison]) -> Result<Vec<(PathBuf, String)>> {
    let path = folder().join("results.csv");
    let recorded: Vec<Simulated> = csv::Reader::from_path(&path)?.deserialize().collect::<Result<_, _>>()?;
    let result = |figure: &Figure| {
        let fresh = fresh.iter().flat_map(|comparison| &comparison.rows).find(|(other, _)| other == figure);
        fresh
            .map(|(_, simulated)| *simulated)
            .or(recorded.iter().find(|old| is_of(old, figure)).map(|old| old.simulated))
    };
    let groups = table::groups(figure::read(&published())?).into_iter().map(crate::plan::thin);
    let known =
        groups.map(|group| Vec::from_iter(group.into_iter().filter_map(|row| Some((row.clone(), result(&row)?)))));
    let all: Vec<_> = known.filter(|rows| !rows.is_empty()).map(|rows| Comparison { rows }).collect();

    let mut results = csv::Writer::from_writer(Vec::new());
    for (Figure { gpu, benchmark, parameters, .. }, simulated) in all.iter().flat_map(|each| each.rows.clone()) {
        results.serialize(Simulated { gpu, benchmark, parameters, simulated })?;
    }
    let mut kernels = accuracy::programs()?;
    let by_card = accuracy::by_card(&kernels);
    kernels.extend(accuracy::whole_kernels(&all));
    let by_kind = ("accuracy", accuracy::by_kind(&kernels));
    let tables = [
        by_kind.clone(),
        ("programs", by_card),
        ("results", format!("{}\n{}", table::means(&all), table::summary(&all))),
    ];
    let mut files = vec![
        (path, String::from_utf8(results.into_inner()?)?),
        (folder().join("../docs/pictures/validation.svg"), plot::draw(&all)?),
        with_tables("docs/validation.md", &tables)?,
        with_tables("README.md", &[by_kind])?,
    ];
    for preset in Gpu::preset_names() {
        files.push(preset_with_verdict(preset, &accuracy::verdict(preset, &kernels, &all))?);
    }
    Ok(files)
}

/// Each table goes between the two comments that have its name.
fn with_tables(page: &str, tables: &[(&str, String)]) -> Result<(PathBuf, String)> {
    let path = folder().join("..").join(page);
    let mut text = fs::read_to_string(&path)?;
    for (name, table) in tables {
        let (start, end) = (format!("<!-- {name} -->\n"), format!("<!-- end of {name} -->\n"));
        let (from, to) = text.find(&start).zip(text.find(&end)).with_context(|| format!("{page} lacks {start}"))?;
        text.replace_range(from + start.len()..to, table);
    }
    Ok((path, text))
}

fn preset_with_verdict(preset: &str, verdict: &str) -> Result<(PathBuf, String)> {
    let path = folder().join(format!("../crates/arch/presets/{preset}.toml"));
    let mut text = String::new();
    for line in fs::read_to_string(&path)?.lines().filter(|line| !line.starts_with("validation =")) {
        text += &format!("{line}\n");
        if line.starts_with("product =") {
            text += &format!("validation = \"{verdict}\"\n");
        }
    }
    Ok((path, text))
}

#[test]
fn the_manual_and_the_presets_give_the_recorded_results() {
    for (path, text) in files(&[]).unwrap() {
        assert!(fs::read_to_string(&path).unwrap() == text, "{} is stale: scripts/validate --record", path.display());
    }
}
