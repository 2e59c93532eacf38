//! The screen's tables of registers and of variables, with a column for each lane.

use ratatui::style::Stylize;
use ratatui::text::Line;
use softwarp_explain::printable;
use softwarp_report::debug::{Register, Values};

use super::session::Stop;
use super::{values, words};

const NAME_COLUMNS: std::ops::RangeInclusive<usize> = 8..=20;
const VALUE_COLUMNS: usize = 10;

enum Cells {
    Each(Vec<String>),
    Whole(String),
}

pub fn registers(stop: &Stop, first: (usize, usize), width: u16) -> Vec<Line<'static>> {
    let cells = |register @ Register { values, .. }: &Register| match words::is_uniform(register) {
        true => Cells::Whole(format!("{:>VALUE_COLUMNS$} in all lanes", values[0].0)),
        false => Cells::Each(values.iter().map(|(text, _)| text.clone()).collect()),
    };
    table(stop, stop.view.registers.iter().map(|each| (&*each.name, cells(each))).collect(), first, width)
}

/// The latest first. An array or a structure is shown for the first active lane that is in view.
pub fn variables(stop: &Stop, first: (usize, usize), width: u16) -> Vec<Line<'static>> {
    let cells = |own @ Values { lanes, is_scalar, .. }: &Values| match values::uniform(own) {
        Some(text) => Cells::Whole(format!(" {text}")),
        None if *is_scalar => Cells::Each(lanes.iter().map(|text| text.clone().unwrap_or_default()).collect()),
        None => {
            let shown = lanes.iter().enumerate().skip(first.0).find_map(|(lane, text)| Some((lane, text.as_ref()?)));
            Cells::Whole(shown.map(|(lane, text)| format!(" lane {lane}: {text}")).unwrap_or_default())
        }
    };
    table(stop, stop.view.locals.iter().rev().map(|each| (&*each.name, cells(each))).collect(), first, width)
}

/// Lanes that are not active are dim, and their numbers are in brackets.
fn table(
    stop: &Stop,
    rows: Vec<(&str, Cells)>,
    (first_lane, first_row): (usize, usize),
    width: u16,
) -> Vec<Line<'static>> {
    let active = stop.warp().paths.first().map_or(0, |path| path.lanes);
    let margin =
        rows.iter().map(|(name, _)| name.len()).fold(*NAME_COLUMNS.start(), usize::max).min(*NAME_COLUMNS.end());
    let all = 0..stop.listing.warp_size as usize;
    let lanes = all.clone().skip(first_lane).take(usize::from(width).saturating_sub(margin) / VALUE_COLUMNS);
    let row = |(name, cells): (&str, Cells)| {
        let name = format!("{:margin$.margin$}", printable(name)).bold();
        let texts = match cells {
            Cells::Whole(text) => return Line::from_iter([name, crate::text::escaped(&text).into()]),
            Cells::Each(texts) => texts,
        };
        let cell = |lane: usize| {
            let cell = format!("{:>VALUE_COLUMNS$}", shortened(&printable(&texts[lane])));
            if active >> lane & 1 == 1 { cell.into() } else { cell.dim() }
        };
        Line::from_iter([name].into_iter().chain(lanes.clone().map(cell)))
    };
    let numbers = all.map(|lane| if active >> lane & 1 == 1 { lane.to_string() } else { format!("({lane})") });
    let skipped = first_row.min(rows.len().saturating_sub(1));
    [row(("lane", Cells::Each(numbers.collect()))).underlined()]
        .into_iter()
        .chain(rows.into_iter().skip(skipped).map(row))
        .collect()
}

/// Fits a value in a column. A long address keeps its end, since addresses differ in their last digits.
fn shortened(value: &str) -> String {
    let length = value.chars().count();
    match value.parse::<f64>() {
        _ if length < VALUE_COLUMNS => value.to_owned(),
        Ok(number) if (0.01..1e4).contains(&number.abs()) => value[..VALUE_COLUMNS - 1].to_owned(),
        Ok(number) => format!("{number:.2e}"),
        Err(_) => format!("…{}", String::from_iter(value.chars().skip(length + 2 - VALUE_COLUMNS))),
    }
}
