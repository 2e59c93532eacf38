//! The tidy table: a row for each kernel and shape at each point. It holds nothing that differs from run to run.

use std::collections::BTreeSet;
use std::io::{self, Write};

use serde::Serialize;
use serde_json::{Map, Value, json};
use softwarp_explain::{Kernels, Totals};
use softwarp_report::{Metric, Report};

use super::plan::Plan;
use super::store::{FORMAT, PointResult};
use crate::profile::csv::{as_text, unwrapped};
use crate::text::escaped;

pub const GPU: &str = "gpu";
pub const TOTAL: &str = "total_ns";
/// The axes come after the first, and the metrics after the last.
pub const COLUMNS: [&str; 12] = [
    GPU,
    "point",
    "status",
    "error",
    "kernel",
    "grid",
    "block",
    "launches",
    "estimated",
    "cycles",
    "duration_ns",
    TOTAL,
];

/// Columns that never hold the user's text, and so need no escaping.
const OWN_WORDS: [&str; 3] = ["point", "grid", "block"];

type Row = Map<String, Value>;

#[derive(Serialize)]
pub struct Table {
    format: u32,
    columns: Vec<String>,
    rows: Vec<Row>,
}

pub fn kernels(report: &Report) -> Vec<Row> {
    let mut kernels = Kernels::default();
    report.launches.iter().for_each(|launch| kernels.add(launch));
    let row = |name: &str, totals: &Totals| {
        let size = |size: [u32; 3]| json!(size.map(|extent| extent.to_string()).join("x"));
        let cells = [
            ("kernel", json!(name)),
            ("grid", size(totals.shape.grid)),
            ("block", size(totals.shape.block)),
            ("launches", json!(totals.launches)),
            ("estimated", json!(totals.estimate.is_some())),
            ("cycles", json!(totals.get(Metric::Cycles).map(number))),
            ("duration_ns", number(totals.mean_ns())),
            (TOTAL, json!(totals.duration_ns)),
        ];
        let modelled = totals.shape.call.is_some().then_some(("modelled", json!(true)));
        let metrics = totals.metrics.values().map(|(metric, value)| (metric.name(), number(value)));
        cells.into_iter().chain(modelled).chain(metrics).map(|(name, cell)| (name.to_owned(), cell)).collect()
    };
    kernels.all().flat_map(|kernel| kernel.shapes().into_iter().map(|totals| row(&kernel.name, totals))).collect()
}

fn number(value: f64) -> Value {
    let rounded = (value * 1e4).round() / 1e4;
    if rounded.fract() == 0.0 { json!(rounded as i64) } else { json!(rounded) }
}

/// A value such as `4K`, `./app` or `true` stays as it was typed. What could be a formula gets an apostrophe.
fn cell_text(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(char::is_control);
    if is_formula && !text.parse().is_ok_and(f64::is_finite) { as_text(text) } else { escaped(text) }
}

impl Table {
    /// A point that has not finished has a row with no status.
    pub fn new(plan: &Plan, results: &[Option<PointResult>]) -> Self {
        let mut rows = Vec::new();
        for (point, result) in plan.points.iter().zip(results) {
            let error = result.as_ref().map_or(Some("it has not finished"), |result| result.error.as_deref());
            let mut common = Row::new();
            common.insert(GPU.to_owned(), json!(result.as_ref().map(|result| &result.gpu)));
            common.insert("point".to_owned(), json!(point.id));
            common.insert("status".to_owned(), json!(result.as_ref().map(|result| result.status)));
            common.insert("error".to_owned(), json!(error));
            for (axis, value) in plan.axes.iter().zip(&point.values) {
                let number = value.parse::<serde_json::Number>().ok().filter(|number| number.to_string() == *value);
                common.insert(axis.name.clone(), number.map_or(json!(value), Value::Number));
            }
            let kernels = result.as_ref().map(|result| result.kernels.clone()).filter(|kernels| !kernels.is_empty());
            rows.extend(
                kernels
                    .unwrap_or(vec![Row::new()])
                    .into_iter()
                    .map(|kernel| Row::from_iter(kernel.into_iter().chain(common.clone()))),
            );
        }
        let axes = plan.axes.iter().map(|axis| axis.name.as_str()).filter(|name| *name != GPU);
        let mut columns: Vec<_> =
            [GPU].into_iter().chain(axes).chain(COLUMNS.into_iter().skip(1)).map(str::to_owned).collect();
        let metrics: BTreeSet<_> =
            rows.iter().flat_map(Row::keys).filter(|name| !columns.contains(name)).cloned().collect();
        columns.extend(metrics);
        Self { format: FORMAT, columns, rows }
    }

    pub fn write_csv(&self, output: &mut dyn Write) -> io::Result<()> {
        let mut table = csv::Writer::from_writer(output);
        table.write_record(self.columns.iter().map(|column| cell_text(column))).map_err(unwrapped)?;
        for row in &self.rows {
            let cell = |column: &String| match row.get(column) {
                None | Some(Value::Null) => String::new(),
                Some(Value::String(text)) if column == "kernel" => as_text(text),
                Some(Value::String(text)) if OWN_WORDS.contains(&column.as_str()) => text.clone(),
                Some(Value::String(text)) => cell_text(text),
                Some(other) => other.to_string(),
            };
            table.write_record(self.columns.iter().map(cell)).map_err(unwrapped)?;
        }
        table.flush()
    }
}

#[test]
fn a_missing_metric_has_an_empty_cell_and_a_stored_one_of_another_release_has_a_column() {
    use crate::profile::csv::tests::{column, plain_and_textured};

    let mut kernels = kernels(&Report::new("h100".into()).with_launches(plain_and_textured()));
    kernels[0].insert("softwarp__new.sum".into(), json!(3));
    let stored = json!({ "format": 1, "options": [], "command": [], "status": 0, "kernels": kernels });
    let inputs = json!({ "folder": "", "code": [], "named": [], "missing": [] });
    let point = json!({ "id": "p", "values": [], "options": [], "command": [], "is_source": false, "inputs": inputs });
    let plan = Plan { axes: Vec::new(), points: vec![serde_json::from_value(point).unwrap()] };
    let table = Table::new(&plan, &[serde_json::from_value(stored).unwrap()]);
    let mut text = Vec::new();
    table.write_csv(&mut text).unwrap();
    assert_eq!(column(&text, Metric::TextureRequests.name()), ["", "8"]);
    assert_eq!(column(&text, "softwarp__new.sum"), ["3", ""]);
}
