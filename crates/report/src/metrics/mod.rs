//! A profile's metrics. `table.rs` defines each one, and everything that computes, folds or shows one asks it.

#[cfg(test)]
mod manual;
mod table;
mod values;

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use crate::{Action, FloatOpcode, Pipe, Precision, Stall};
pub use table::Metric;
pub use values::{FoldedMetrics, Metrics};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Count,
    Cycles,
    Nanoseconds,
    Bytes,
    Percent,
    Ratio,
}

/// How the values of several launches become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fold {
    Mean,
    /// The mean, weighted by the metric that is this one's denominator.
    WeightedBy(Metric),
}

/// A group of rows, with its heading and introduction in docs/metrics.md.
pub struct Section {
    pub title: &'static str,
    pub introduction: &'static str,
    pub rows: Vec<Definition>,
}

/// A row of the table: one metric, or one for each value of a parameter.
pub struct Definition {
    /// The name, with `{}` where the parameter goes.
    pub pattern: &'static str,
    /// Each metric, with its parameter as the name spells it.
    pub members: Vec<(Metric, String)>,
    pub unit: Unit,
    pub fold: Fold,
    /// In Markdown.
    pub meaning: &'static str,
}

pub static SECTIONS: LazyLock<Vec<Section>> = LazyLock::new(table::sections);

static BY_METRIC: LazyLock<BTreeMap<Metric, (String, &Definition)>> = LazyLock::new(|| {
    let named = |row: &'static Definition| {
        row.members.iter().map(move |(metric, parameter)| (*metric, (row.pattern.replace("{}", parameter), row)))
    };
    SECTIONS.iter().flat_map(|section| &section.rows).flat_map(named).collect()
});

static BY_NAME: LazyLock<HashMap<&str, Metric>> =
    LazyLock::new(|| BY_METRIC.iter().map(|(metric, (name, _))| (name.as_str(), *metric)).collect());

impl Metric {
    /// For a name that was read from a file. `None` if this build does not know it.
    pub fn parse(name: &str) -> Option<Self> {
        BY_NAME.get(name).copied()
    }

    pub fn all() -> impl Iterator<Item = Self> {
        BY_METRIC.keys().copied()
    }

    /// As in JSON and CSV.
    pub fn name(self) -> &'static str {
        &BY_METRIC[&self].0
    }

    pub fn definition(self) -> &'static Definition {
        BY_METRIC[&self].1
    }
}

/// A type that a row of the table can range over.
trait Parameter {
    /// Its part of a metric's name.
    fn spelling(self) -> String;
}

impl Parameter for Stall {
    fn spelling(self) -> String {
        self.name().to_owned()
    }
}

impl Parameter for Precision {
    fn spelling(self) -> String {
        self.name().to_owned()
    }
}

impl Parameter for FloatOpcode {
    fn spelling(self) -> String {
        self.name().to_owned()
    }
}

impl Parameter for Pipe {
    fn spelling(self) -> String {
        let prefix = if matches!(self, Self::Vector | Self::Scalar) { "softwarp" } else { "sm" };
        format!("{prefix}__pipe_{}", self.name())
    }
}

impl Parameter for Action {
    fn spelling(self) -> String {
        let spelling = match self {
            Self::Load => "ld",
            Self::Store => "st",
            Self::Atomic => "atom",
        };
        spelling.to_owned()
    }
}

/// Makes [`Metric`] and its definitions from the same rows.
macro_rules! metrics {
    ($($(#[doc = $introduction:literal])* $title:literal {$(
        $(#[doc = $meaning:literal])+
        $variant:ident $(($parameter:ty))? = $pattern:literal, $unit:ident, $fold:ident $(($weight:ident))?;
    )+})+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Metric {
            $($($(#[doc = $meaning])+ $variant $(($parameter))?,)+)+
        }

        pub fn sections() -> Vec<Section> {
            vec![$(Section {
                title: $title,
                introduction: concat!($($introduction),*).trim(),
                rows: vec![$(Definition {
                    pattern: $pattern,
                    members: metrics!(@members $variant $($parameter)?),
                    unit: Unit::$unit,
                    fold: Fold::$fold $((Metric::$weight))?,
                    meaning: concat!($($meaning),+).trim(),
                }),+],
            }),+]
        }
    };
    (@members $variant:ident) => {
        vec![(Metric::$variant, String::new())]
    };
    (@members $variant:ident $parameter:ty) => {
        <$parameter>::ALL.map(|value| (Metric::$variant(value), value.spelling())).into()
    };
}
use metrics;

#[test]
fn each_metric_has_a_name_of_its_own() {
    assert!(BY_METRIC.keys().all(|&metric| Metric::parse(metric.name()) == Some(metric)));
    assert_eq!(Metric::GlobalSectors(Action::Load).name(), "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum");
    assert!(Metric::PipeUtilisation(Pipe::Scalar).name().starts_with("softwarp__pipe_salu_cycles_active."));
}
