//! Measurements, as `figures.csv` lists them and as the programs print them.

use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use softwarp_arch::Gpu;

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Figure {
    /// A preset, a description's path, or the name that a card gives itself.
    pub gpu: String,
    /// The SM's, if the source gives it.
    pub clock_mhz: Option<u32>,
    /// `KEY=VALUE` for each way in which the card differs from that, with spaces between.
    #[serde(default)]
    pub set: String,
    /// The program is `validation/BENCHMARK.cu`, or with a folder in its name `tests/programs/BENCHMARK.cu`.
    pub benchmark: String,
    pub parameters: String,
    pub value: f64,
    pub unit: String,
    /// The program's last line, if the unit is `answer`.
    #[serde(default)]
    pub answer: String,
}

impl Figure {
    pub fn is_answer(&self) -> bool {
        self.unit == "answer"
    }

    pub fn source(&self) -> Result<PathBuf> {
        let file = PathBuf::from(format!("{}.cu", self.benchmark));
        let source =
            crate::folder().join(if self.benchmark.contains('/') { "../tests/programs" } else { "" }).join(&file);
        let is_own = file.components().all(|part| matches!(part, Component::Normal(_)));
        ensure!(is_own && source.is_file(), "there is no program {:?}", self.benchmark);
        Ok(source)
    }
}

/// The figures of a file, each under its preset's name if the card has one.
pub fn read(path: &Path) -> Result<Vec<Figure>> {
    let text = fs::read_to_string(path).map_err(anyhow::Error::from);
    let mut figures = text.and_then(|text| parse(&text)).with_context(|| format!("cannot read {}", path.display()))?;
    for preset in Gpu::preset_names() {
        let product = Gpu::load(preset)?.product;
        figures.iter_mut().filter(|figure| figure.gpu == product).for_each(|figure| figure.gpu = preset.to_owned());
    }
    Ok(figures)
}

/// The header may come again, as it does when the outputs of several programs are joined.
pub fn parse(text: &str) -> Result<Vec<Figure>> {
    let mut reader = csv::ReaderBuilder::new().trim(csv::Trim::All).from_reader(text.as_bytes());
    let header = reader.headers()?.clone();
    let mut figures = Vec::new();
    for record in reader.records() {
        let record = record?;
        if record == header || record.iter().all(str::is_empty) {
            continue;
        }
        let figure: Figure = record.deserialize(Some(&header))?;
        let line = record.position().map_or(0, csv::Position::line);
        ensure!(figure.value.is_finite() && figure.value > 0.0, "line {line}: {} is no measurement", figure.value);
        figures.push(figure);
    }
    Ok(figures)
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADER: &str = "gpu,clock_mhz,benchmark,parameters,value,unit,source\r\n";

    #[test]
    fn joined_outputs_of_a_card_read_as_its_preset() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let rows = ["\"NVIDIA A40\",1740,a,x=1,2.5,GB/s,\r\n", "mine.toml,,b,y,3,cycles,\r\n"];
        fs::write(&file, format!("\u{feff}{HEADER}{}{HEADER}{}", rows[0], rows[1])).unwrap();
        let found = read(file.path()).unwrap().into_iter().map(|figure| (figure.gpu, figure.clock_mhz, figure.value));
        assert_eq!(Vec::from_iter(found), [("a40".into(), Some(1740), 2.5), ("mine.toml".into(), None, 3.0)]);
    }

    #[test]
    fn a_value_that_gives_no_error_is_refused() {
        for value in ["0", "inf", "NaN", "fast"] {
            let error = parse(&format!("{HEADER}h100,,a,x,{value},GB/s,")).unwrap_err().to_string();
            assert!(error.contains("line"), "{error}");
        }
    }

    #[test]
    fn every_published_figure_has_a_program_and_a_preset() {
        let figures = read(&crate::published()).unwrap();
        assert!(!figures.is_empty());
        for figure in figures {
            assert!(figure.source().is_ok(), "{figure:?}");
            assert!(Gpu::preset_names().any(|preset| preset == figure.gpu), "{figure:?}");
        }
    }
}
