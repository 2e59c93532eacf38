//! The points of a sweep: the product of its axes.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use softwarp_arch::{Description, Gpu};

use super::identity::PointNamer;
use super::inputs::ExpectedInputs;
use super::options::{Axis, SweepOptions};
use super::snapshot::Snapshot;
use super::table::{COLUMNS, GPU};
use crate::args::{Program, default_gpu};
use crate::error::{Error, Result, USAGE};

const MOST_POINTS: usize = 1_000_000;
const CLOCK: &str = "sm.clock_mhz";

#[derive(Clone, Serialize, Deserialize)]
pub struct Point {
    /// Names its files. It follows from its options, its GPU, its program and softwarp's own build.
    pub id: String,
    /// On each axis.
    pub values: Vec<String>,
    /// For `softwarp profile`.
    pub options: Vec<String>,
    pub command: Vec<String>,
    pub is_source: bool,
    pub inputs: ExpectedInputs,
}

pub struct Plan {
    pub axes: Vec<Axis>,
    pub points: Vec<Point>,
}

impl Plan {
    pub fn new(options: &SweepOptions, snapshot: &mut Snapshot) -> Result<Self> {
        let given = |name: &str, values: &[String]| {
            (!values.is_empty()).then(|| Axis {
                name: name.to_owned(),
                values: values.iter().map(|value| value.trim().to_owned()).collect(),
            })
        };
        let fields: Vec<_> = options.set.iter().cloned().chain(given(CLOCK, &options.clock)).collect();
        let gpus = given(GPU, &options.gpu);
        let first_field = usize::from(gpus.is_some());
        let axes: Vec<_> = gpus.into_iter().chain(fields.iter().cloned()).chain(options.arg.iter().cloned()).collect();
        refuse_mistakes(options, &axes, &fields)?;

        let mut combinations = vec![Vec::new()];
        for axis in &axes {
            let longer = |start: &Vec<String>| {
                Vec::from_iter(axis.values.iter().map(|value| [&start[..], std::slice::from_ref(value)].concat()))
            };
            combinations = combinations.iter().flat_map(longer).collect();
        }
        let mut namer = PointNamer::new(snapshot)?;
        let point = |values: Vec<String>| {
            let (gpu, rest) = values.split_at(first_field);
            let (changes, arguments) = rest.split_at(fields.len());
            let fill = |word: &String| {
                options
                    .arg
                    .iter()
                    .zip(arguments)
                    .fold(word.clone(), |word, (axis, value)| word.replace(&placeholder(axis), value))
            };
            let mut words = Vec::from_iter(gpu.iter().map(|gpu| format!("--gpu={gpu}")));
            words.extend(fields.iter().zip(changes).map(|(field, value)| format!("--set={}={value}", field.name)));
            words.extend(options.profile.words());
            let command: Vec<_> = options.command.iter().map(fill).collect();
            let program = Program {
                nvcc_flags: options.profile.nvcc_flags.iter().map(fill).collect(),
                hipcc_flags: options.profile.hipcc_flags.iter().map(fill).collect(),
                command: command.iter().map(Into::into).collect(),
            };
            words.extend(program.nvcc_flags.iter().map(|flags| format!("--nvcc-flags={flags}")));
            words.extend(program.hipcc_flags.iter().map(|flags| format!("--hipcc-flags={flags}")));
            let (id, inputs) = namer.identify(gpu.first().map_or_else(default_gpu, PathBuf::from), &words, &program)?;
            Ok(Point { id, values, options: words, command, is_source: program.is_source(), inputs })
        };
        Ok(Self { points: combinations.into_iter().map(point).collect::<Result<_>>()?, axes })
    }

    /// As in messages: `gpu=a100 n=256`.
    pub fn label(&self, point: &Point) -> String {
        let parts = self.axes.iter().zip(&point.values).map(|(axis, value)| format!("{}={value}", axis.name));
        Some(Vec::from_iter(parts).join(" ")).filter(|label| !label.is_empty()).unwrap_or("the one point".to_owned())
    }
}

fn placeholder(axis: &Axis) -> String {
    format!("{{{}}}", axis.name)
}

/// A GPU that is impossible only in some combinations is left to fail there.
fn refuse_mistakes(options: &SweepOptions, axes: &[Axis], fields: &[Axis]) -> Result<()> {
    let refuse = |message: String| Err(Error::new(USAGE, message));
    for (index, Axis { name, values }) in axes.iter().enumerate() {
        if axes[..index].iter().any(|earlier| earlier.name == *name) {
            return refuse(format!("`{name}` is swept twice; give its values together, with commas between"));
        } else if BTreeSet::from_iter(values).len() < values.len() {
            return refuse(format!("`{name}` has a value twice"));
        }
    }
    if axes
        .iter()
        .try_fold(1, |count: usize, axis| count.checked_mul(axis.values.len()))
        .is_none_or(|count| count > MOST_POINTS)
    {
        return refuse(format!("a sweep has at most {MOST_POINTS} points"));
    }
    for axis in &options.arg {
        let mut words = options.command.iter().chain(&options.profile.nvcc_flags).chain(&options.profile.hipcc_flags);
        if COLUMNS.contains(&axis.name.as_str()) {
            return refuse(format!("--arg cannot be called `{}`, which is a column of the table", axis.name));
        } else if !words.any(|word| word.contains(&placeholder(axis))) {
            return refuse(format!(
                "--arg {} has no effect: put {} among the program's arguments",
                axis.name,
                placeholder(axis)
            ));
        }
    }
    let mut any = Description::load(Gpu::DEFAULT.as_ref())?;
    for Axis { name, values } in fields {
        values.iter().try_for_each(|value| any.set(name, value, format!("--set {name}={value}")))?;
    }
    Ok(())
}
