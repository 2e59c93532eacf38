//! Holds docs/metrics.md equal to the table. All from its first section on is generated.

use std::{env, fs};

use super::{Definition, Fold, SECTIONS, Section, Unit};

const MANUAL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/metrics.md");

fn section(Section { title, introduction, rows }: &Section) -> String {
    let introduction = if introduction.is_empty() { String::new() } else { format!("{introduction}\n\n") };
    let rows: String = rows.iter().map(row).collect();
    format!("\n## {title}\n\n{introduction}| Metric | Unit | Meaning | Weight |\n|---|---|---|---|\n{rows}")
}

fn row(Definition { pattern, members, unit, fold, meaning }: &Definition) -> String {
    let parameters = Vec::from_iter(members.iter().map(|(_, parameter)| parameter.as_str())).join(", ");
    let name = pattern.replace("{}", &format!("{{{parameters}}}"));
    let unit = match unit {
        Unit::Count => "count",
        Unit::Cycles => "cycles",
        Unit::Nanoseconds => "ns",
        Unit::Bytes => "bytes",
        Unit::Percent => "%",
        Unit::Ratio => "ratio",
    };
    let weight = match fold {
        Fold::Mean => String::new(),
        Fold::WeightedBy(weight) => format!("`{}` ", weight.name()),
    };
    format!("| `{name}` | {unit} | {meaning} | {weight}|\n")
}

#[test]
fn the_manual_has_the_table() {
    let manual = fs::read_to_string(MANUAL).unwrap();
    let (preface, _) = manual.split_once("\n## ").unwrap();
    let expected = preface.to_owned() + &SECTIONS.iter().map(section).collect::<String>();
    if env::var_os("SOFTWARP_BLESS").is_some() {
        fs::write(MANUAL, expected).unwrap();
    } else {
        assert!(manual == expected, "docs/metrics.md is stale: SOFTWARP_BLESS=1 cargo test -p softwarp-report");
    }
}
