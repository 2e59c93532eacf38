//! Variables across a warp's lanes, and the call stack, in words.

use softwarp_explain::{printable, short_name};
use softwarp_report::debug::{StackFrame, Values};

use super::session::Stop;
use super::words::{NAME_COLUMNS, file_and_line};

/// As "0-7, 12".
fn lane_list(values: &Values) -> String {
    let active = Vec::from_iter((0..values.lanes.len()).filter(|lane| values.lanes[*lane].is_some()));
    let run = |run: &[usize]| if let [first, .., last] = run { format!("{first}-{last}") } else { run[0].to_string() };
    match &active[..] {
        _ if active.len() == values.lanes.len() => "all lanes".to_owned(),
        [lane] => format!("lane {lane}"),
        _ => format!("lanes {}", Vec::from_iter(active.chunk_by(|a, b| a + 1 == *b).map(run)).join(", ")),
    }
}

/// Its value and its lanes, if they all have the same.
pub fn uniform(values: &Values) -> Option<String> {
    let mut texts = values.lanes.iter().flatten();
    let first = texts.next()?;
    texts.all(|text| text == first).then(|| format!("{first} in {}", lane_list(values)))
}

pub fn in_lane(values @ Values { name, lanes, .. }: &Values, lane: usize) -> Result<String, String> {
    let text = lanes.get(lane).and_then(Option::as_ref);
    let text = text.ok_or_else(|| format!("lane {lane} is not active; the warp runs in {}", lane_list(values)))?;
    Ok(format!("{name} = {text}"))
}

/// An array or a structure whose lanes differ is shown for `lane` alone, or with `None` on a line for each.
pub fn across_lanes(values @ Values { name, lanes, is_scalar }: &Values, lane: Option<usize>) -> Vec<String> {
    match (uniform(values), lane) {
        (Some(text), _) => vec![format!("{name} = {text}")],
        _ if *is_scalar => {
            let last = lanes.iter().rposition(Option::is_some).unwrap_or(0);
            vec![format!(
                "{name} = {}",
                Vec::from_iter(lanes[..=last].iter().map(|text| text.as_deref().unwrap_or("-"))).join(" ")
            )]
        }
        (_, Some(lane)) => Vec::from_iter(in_lane(values, lane).map(|text| format!("{text} in lane {lane}"))),
        _ => {
            let rows =
                lanes.iter().enumerate().filter_map(|(lane, text)| Some(format!("  lane {lane}: {}", text.as_ref()?)));
            [format!("{name} =")].into_iter().chain(rows).collect()
        }
    }
}

impl Stop {
    pub fn backtrace(&self) -> Vec<String> {
        let line = |(number, StackFrame { function, location, instruction }): (usize, &StackFrame)| {
            let name =
                function.as_ref().map_or("an inlined function".to_owned(), |name| short_name(name, NAME_COLUMNS));
            let place = location.as_ref().map_or_else(|| self.instruction_place(*instruction), file_and_line);
            format!(
                "{} {}",
                if number == self.view.frame { '>' } else { ' ' },
                printable(&format!("#{number} {name} at {place}"))
            )
        };
        self.view.frames.iter().enumerate().map(line).collect()
    }
}

#[test]
fn lanes_that_are_not_active_have_no_value() {
    let values = |texts: &str| {
        let lanes = texts.split(' ').map(|text| (text != "_").then(|| text.to_owned())).collect();
        across_lanes(&Values { name: "x".to_owned(), lanes, is_scalar: true }, None).concat()
    };
    assert_eq!(
        ["7 7 7", "7 7 _ 7 _", "_ 7", "1 _ 3 _"].map(values),
        ["x = 7 in all lanes", "x = 7 in lanes 0-1, 3", "x = 7 in lane 1", "x = 1 - 3"]
    );
}
