//! The error on whole kernels, apart for those that the model was fitted to and the others.

use std::fmt::Write;

use anyhow::Result;
use serde::Deserialize;

use crate::table::{self, Comparison};
use crate::{folder, plan};

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Streaming,
    Gemm,
    /// Under 15,000 cycles.
    Short,
    Other,
}

const KINDS: [(Kind, &str); 4] = [
    (Kind::Streaming, "streaming kernels"),
    (Kind::Gemm, "GEMMs"),
    (Kind::Short, "short kernels"),
    (Kind::Other, "others"),
];

/// A row of `programs.csv`, or a whole kernel of `validation/`.
#[derive(Deserialize)]
pub struct Kernel {
    gpu: String,
    kind: Kind,
    fitted: bool,
    measured: f64,
    simulated: f64,
}

impl Kernel {
    fn error_percent(&self) -> f64 {
        100.0 * (self.simulated / self.measured - 1.0)
    }
}

pub fn programs() -> Result<Vec<Kernel>> {
    Ok(csv::Reader::from_path(folder().join("programs.csv"))?.deserialize().collect::<Result<_, _>>()?)
}

pub fn whole_kernels(comparisons: &[Comparison]) -> impl Iterator<Item = Kernel> {
    comparisons.iter().flat_map(|each| &each.rows).filter_map(|(figure, simulated)| {
        let kind = plan::kind(&figure.benchmark)?;
        Some(Kernel { gpu: figure.gpu.clone(), kind, fitted: false, measured: figure.value, simulated: *simulated })
    })
}

/// Of the kernels that are `chosen`: their number, their mean absolute error, and their mean error.
fn errors(kernels: &[Kernel], chosen: impl Fn(&Kernel) -> bool) -> Option<(usize, f64, f64)> {
    let errors = Vec::from_iter(kernels.iter().filter(|kernel| chosen(kernel)).map(Kernel::error_percent));
    let mean = |of: fn(f64) -> f64| errors.iter().copied().map(of).sum::<f64>() / errors.len() as f64;
    (!errors.is_empty()).then(|| (errors.len(), mean(f64::abs), mean(|error| error)))
}

pub fn by_kind(kernels: &[Kernel]) -> String {
    let mut text = "| Mean error | Not fitted to | Fitted to |\n|---|--:|--:|\n".to_owned();
    for (kind, name) in KINDS.map(|(kind, name)| (Some(kind), name)).into_iter().chain([(None, "all")]) {
        let [unfitted, fitted] = [false, true].map(|fitted| {
            let found = errors(kernels, |each| each.fitted == fitted && kind.is_none_or(|kind| each.kind == kind));
            found.map_or("none".to_owned(), |(count, mean, _)| format!("{mean:.1}% on {count}"))
        });
        _ = writeln!(text, "| {}{} | {unfitted} | {fitted} |", name[..1].to_uppercase(), &name[1..]);
    }
    text
}

pub fn by_card(kernels: &[Kernel]) -> String {
    let mut text = "| GPU | Fitted to: mean error, bias | Set aside | Both |\n|---|--:|--:|--:|\n".to_owned();
    for gpu in std::collections::BTreeSet::from_iter(kernels.iter().map(|kernel| &kernel.gpu)) {
        let cells = [Some(true), Some(false), None].map(|fitted| {
            let found = errors(kernels, |each| each.gpu == *gpu && fitted.is_none_or(|fitted| each.fitted == fitted));
            found.map_or("none".to_owned(), |(count, mean, bias)| format!("{mean:.1}%, {bias:+.1}% on {count}"))
        });
        _ = writeln!(text, "| `{gpu}` | {} |", cells.join(" | "));
    }
    text
}

const WITHIN: &str = "compared with the real card, this model is on average within";
const OVERALL: &str = "Mean error of all NVIDIA models on kernels not fitted to:";

/// What a report says of a preset's timing. No card has every kind of kernel, so those are of all cards.
pub fn verdict(preset: &str, kernels: &[Kernel], comparisons: &[Comparison]) -> String {
    let counted = |mean: f64, count: usize, noun: &str| {
        format!("{mean:.0}% on {count} {noun}{}", if count == 1 { "" } else { "s" })
    };
    let [unfitted, fitted] = [false, true].map(|fitted| {
        errors(kernels, |each| each.gpu == preset && each.fitted == fitted)
            .map(|(count, mean, _)| counted(mean, count, "kernel"))
    });
    let micro =
        Vec::from_iter(comparisons.iter().filter(|each| each.rows[0].0.gpu == preset && !each.is_whole_kernel()));
    let micro = table::mean_of(micro.iter().copied()).map(|mean| counted(mean, micro.len(), "microbenchmark"));
    let fitted = Vec::from_iter(fitted.into_iter().chain(micro)).join(" and ");
    if fitted.is_empty() && unfitted.is_none() {
        return softwarp_arch::NOT_VALIDATED.to_owned();
    }
    let kinds = KINDS[..3].iter().filter_map(|(kind, name)| {
        errors(kernels, |each| !each.fitted && each.kind == *kind).map(|(_, mean, _)| format!("{name} {mean:.0}%"))
    });
    let kinds = Vec::from_iter(kinds).join(", ");
    match (unfitted, fitted.is_empty()) {
        (Some(own), true) => format!("{WITHIN} {own} that it was not fitted to. {OVERALL} {kinds}"),
        (Some(own), false) => {
            format!(
                "{WITHIN} {own} that it was not fitted to, and within {fitted} that it was fitted to. {OVERALL} {kinds}"
            )
        }
        (None, _) => {
            format!("{WITHIN} {fitted} that it was fitted to, and has no independent check. {OVERALL} {kinds}")
        }
    }
}

#[test]
fn fitted_kernels_never_count_as_unfitted() {
    let kernel =
        |gpu: &str, kind, fitted, simulated| Kernel { gpu: gpu.into(), kind, fitted, measured: 100.0, simulated };
    let kernels = [
        kernel("a", Kind::Gemm, true, 101.0),
        kernel("a", Kind::Gemm, false, 80.0),
        kernel("b", Kind::Short, false, 110.0),
    ];
    assert_eq!(
        verdict("a", &kernels, &[]),
        "compared with the real card, this model is on average within 20% on 1 kernel that it was not fitted to, and \
         within 1% on 1 kernel that it was fitted to. Mean error of all NVIDIA models on kernels not fitted to: GEMMs \
         20%, short kernels 10%"
    );
    assert_eq!(verdict("c", &kernels, &[]), "not validated against a card");
    assert!(by_kind(&kernels).ends_with("| All | 15.0% on 2 | 1.0% on 1 |\n"));
    assert!(by_card(&kernels).contains("| `a` | 1.0%, +1.0% on 1 | 20.0%, -20.0% on 1 | 10.5%, -9.5% on 2 |"));
}
