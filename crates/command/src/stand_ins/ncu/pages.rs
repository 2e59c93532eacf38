//! Prints profiled launches in the layouts of `ncu`: details, raw and summary, each as text or CSV.

use std::collections::HashMap;
use std::io::{self, Write};

use softwarp_explain::terminal::column_widths;
use softwarp_explain::{Quantity, printable};
use softwarp_report::NameForm;

use super::Profiled;
use super::options::Output;
use super::sections::Choice;
use crate::profile::csv::{as_text, unwrapped};
use crate::profile::metrics::number;

const HOST: &str = "127.0.0.1";
const LAUNCH_COLUMNS: &str =
    "ID,Process ID,Process Name,Host Name,Kernel Name,Context,Stream,Block Size,Grid Size,Device,CC";
const SUMMARY_COLUMNS: &str =
    "Process ID,Process Name,Host Name,Kernel Name,Block Size,Grid Size,Device,CC,Invocations";
const RULE_COLUMNS: [&str; 5] =
    ["Rule Name", "Rule Type", "Rule Description", "Estimated Speedup Type", "Estimated Speedup"];
const RULE_SECTION: &str = "Bottlenecks";
const TEXT_COLUMNS: usize = 120;

/// A title, and each row's label with its metric.
type Table<'a> = (&'a str, Vec<(&'a str, &'a str)>);

struct Printer<'a> {
    options: &'a Output,
    tables: Vec<Table<'a>>,
    is_raw: bool,
    is_summary: bool,
    has_rules: bool,
}

pub fn write(output: &mut dyn Write, launches: &[Profiled], choice: &Choice, options: &Output) -> io::Result<()> {
    let (is_raw, is_summary) = (options.page.as_deref() == Some("raw"), options.print_summary == "per-kernel");
    let by_name = |name| (name, name);
    let tables = if is_raw {
        vec![("", choice.all_metrics().into_iter().map(by_name).collect())]
    } else {
        let row = |&(label, name)| if options.print_metric_name == "name" { by_name(name) } else { (label, name) };
        let named = ("Command line profiler metrics", choice.metrics.iter().map(|name| by_name(name)).collect());
        let sections = choice.sections().map(|section| (section.title, section.rows.iter().map(row).collect()));
        [named].into_iter().chain(sections).filter(|(_, rows): &Table| !rows.is_empty()).collect()
    };
    let has_rules = options.apply_rules && !choice.sections.is_empty() && !is_raw && !is_summary;
    let printer = Printer { options, tables, is_raw, is_summary, has_rules };
    let groups = if is_summary { alike(launches) } else { launches.iter().map(|launch| vec![launch]).collect() };
    match options.csv {
        _ if groups.is_empty() => Ok(()),
        true => printer.write_csv(output, &groups).map_err(unwrapped),
        false => printer.write_text(output, &groups),
    }
}

/// In the order of each group's first launch.
fn alike(launches: &[Profiled]) -> Vec<Vec<&Profiled>> {
    let (mut groups, mut indices) = (Vec::<Vec<_>>::new(), HashMap::new());
    for launch @ Profiled { process, symbol, grid, block, device, .. } in launches {
        let index = *indices.entry((process.id, symbol, grid, block, device)).or_insert(groups.len());
        groups.resize(groups.len().max(index + 1), Vec::new());
        groups[index].push(launch);
    }
    groups
}

fn size([x, y, z]: [u32; 3]) -> String {
    format!("({x}, {y}, {z})")
}

fn process_name(launch: &Profiled) -> String {
    printable(launch.process.executable.rsplit('/').next().unwrap_or_default())
}

fn unit_of(metric: &str) -> &'static str {
    Quantity::named(metric).map_or("", |quantity| &quantity.unit)
}

/// The unit in which a value reads best, and how many of the base unit that is.
fn scaled(unit: &str, value: f64) -> (String, f64) {
    let thousands = |most: usize| ((value.max(1.0).log10() / 3.0) as usize).min(most);
    let (name, power) = match unit {
        "ns" => (["ns", "us", "ms", "s"][thousands(3)].to_owned(), thousands(3)),
        _ if unit == "hz" || unit.starts_with("byte") => {
            (["", "K", "M", "G", "T"][thousands(4)].to_owned() + unit, thousands(4))
        }
        _ => (unit.to_owned(), 0),
    };
    (name, 1000f64.powi(power as i32))
}

impl Printer<'_> {
    fn value_columns(&self) -> &'static [&'static str] {
        if self.is_summary { &["Minimum", "Maximum", "Average"] } else { &["Metric Value"] }
    }

    fn number(&self, value: Option<f64>) -> String {
        value.filter(|_| self.options.print_fp).map_or_else(|| number(value), |value| format!("{value:.2}"))
    }

    /// The unit of a metric, and its values in a group.
    fn cells(&self, group: &[&Profiled], metric: &str) -> Vec<String> {
        let values = Vec::from_iter(group.iter().filter_map(|launch| launch.metrics.get(metric).copied()));
        let fold = |fold: fn(f64, f64) -> f64| values.iter().copied().reduce(fold);
        let folded = [fold(f64::min), fold(f64::max), fold(|a, b| a + b).map(|sum| sum / values.len() as f64)];
        let scales = self.options.print_units.as_deref().map_or(!self.options.csv, |units| units == "auto");
        let (unit, scale) = scaled(unit_of(metric), folded[0].filter(|_| scales).unwrap_or(0.0));
        let numbers =
            folded[..self.value_columns().len()].iter().map(|value| self.number(value.map(|value| value / scale)));
        [unit].into_iter().chain(numbers).collect()
    }

    fn kernel(&self, launch: &Profiled) -> String {
        printable(&NameForm::from(self.options.print_kernel_base).of(&launch.symbol))
    }

    fn write_text(&self, output: &mut dyn Write, groups: &[Vec<&Profiled>]) -> io::Result<()> {
        let mut last_process = None;
        for group in groups {
            let launch @ Profiled { process, device, stream, compute_capability: (major, minor), .. } = group[0];
            if last_process.replace(process.id) != Some(process.id) {
                writeln!(output, "[{}] {}@{HOST}", process.id, process_name(launch))?;
            }
            let place = match self.is_summary {
                true => format!("Device {device}, CC {major}.{minor}, Invocations {}", group.len()),
                false => format!("Context {}, Stream {stream}, Device {device}, CC {major}.{minor}", device + 1),
            };
            writeln!(output, "  {} {}x{}, {place}", self.kernel(launch), size(launch.grid), size(launch.block))?;
            self.tables.iter().try_for_each(|table| self.write_table(output, group, table))?;
            for rule in launch.rules.iter().filter(|_| self.has_rules) {
                let margin = format!("    {:6}", printable(&rule.kind));
                let layout =
                    textwrap::Options::new(TEXT_COLUMNS).initial_indent(&margin).subsequent_indent("          ");
                writeln!(output, "{}\n", textwrap::fill(&printable(&rule.text), layout))?;
            }
        }
        Ok(())
    }

    fn write_table(&self, output: &mut dyn Write, group: &[&Profiled], (title, rows): &Table) -> io::Result<()> {
        let heading = ["Metric Name", "Metric Unit"].iter().chain(self.value_columns()).map(|&name| name.to_owned());
        let rows = rows.iter().map(|&(label, metric)| [vec![label.to_owned()], self.cells(group, metric)].concat());
        let mut rows = Vec::from_iter([heading.collect()].into_iter().chain(rows));
        let widths = column_widths(&rows);
        let rule = Vec::from_iter(widths.iter().map(|width| "-".repeat(*width)));
        rows.insert(1, rule.clone());
        if !self.is_raw {
            writeln!(output, "    Section: {title}")?;
            rows.insert(0, rule.clone());
            rows.push(rule);
        }
        for row in rows {
            write!(output, "{}{:2$}", if self.is_raw { "  " } else { "    " }, row[0], widths[0])?;
            row.iter().zip(&widths).skip(1).try_for_each(|(cell, width)| write!(output, " {cell:>width$}"))?;
            writeln!(output)?;
        }
        writeln!(output)
    }

    /// The cells that say which launch a row is of.
    fn identity(&self, id: usize, group: &[&Profiled]) -> Vec<String> {
        let launch @ Profiled { process, device, stream, compute_capability: (major, minor), .. } = group[0];
        let names =
            [process.id.to_string(), as_text(&process_name(launch)), HOST.to_owned(), as_text(&self.kernel(launch))];
        let shape = [size(launch.block), size(launch.grid), device.to_string(), format!("{major}.{minor}")];
        match self.is_summary {
            true => [&names[..], &shape, &[group.len().to_string()]].concat(),
            false => [&[id.to_string()], &names[..], &[(device + 1).to_string(), stream.to_string()], &shape].concat(),
        }
    }

    fn write_csv(&self, output: &mut dyn Write, groups: &[Vec<&Profiled>]) -> csv::Result<()> {
        let mut table = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(output);
        let mut heading = Vec::from_iter(if self.is_summary { SUMMARY_COLUMNS } else { LAUNCH_COLUMNS }.split(','));
        let rows = || self.tables.iter().flat_map(|(title, rows)| rows.iter().map(move |row| (*title, row.0, row.1)));
        if self.is_raw && !self.is_summary {
            table.write_record(heading.iter().copied().chain(rows().map(|(.., metric)| metric)))?;
            table.write_record(heading.iter().map(|_| "").chain(rows().map(|(.., metric)| unit_of(metric))))?;
            for (id, group) in groups.iter().enumerate() {
                let values = rows().map(|(.., metric)| self.number(group[0].metrics.get(metric).copied()));
                table.write_record(self.identity(id, group).into_iter().chain(values))?;
            }
            return Ok(table.flush()?);
        }
        heading.extend(["Section Name", "Metric Name", "Metric Unit"].iter().chain(self.value_columns()));
        heading.extend(RULE_COLUMNS.iter().filter(|_| self.has_rules));
        table.write_record(&heading)?;
        for (id, group) in groups.iter().enumerate() {
            let metrics = rows().map(|(title, label, metric)| {
                [vec![title.to_owned(), label.to_owned()], self.cells(group, metric)].concat()
            });
            let rules = group[0].rules.iter().filter(|_| self.has_rules).map(|rule| {
                let texts = [&rule.name, &rule.kind, &rule.text].map(|text| as_text(text));
                [RULE_SECTION, "", "", ""].map(str::to_owned).into_iter().chain(texts).collect()
            });
            let identity = self.identity(id, group);
            for cells in metrics.chain(rules) {
                let padded = identity.iter().chain(&cells).map(String::as_str).chain(std::iter::repeat(""));
                table.write_record(padded.take(heading.len()))?;
            }
        }
        Ok(table.flush()?)
    }
}

#[test]
fn units_scale_by_thousands() {
    let cases =
        [("ns", 1420832.0), ("ns", 999.0), ("byte/block", 1024.0), ("hz", 1.98e9), ("inst", 5e9), ("byte", 0.0)];
    let expected = [("ms", 1e6), ("ns", 1.0), ("Kbyte/block", 1e3), ("Ghz", 1e9), ("inst", 1.0), ("byte", 1.0)];
    assert_eq!(cases.map(|(unit, value)| scaled(unit, value)), expected.map(|(unit, scale)| (unit.to_owned(), scale)));
}
