//! A finding as a compiler would show it.

use std::path::Path;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use softwarp_explain::numbers::whole;
use softwarp_explain::{Sources, short_name};
use softwarp_report::{Detail, Finding, Location, Place, Severity};

use crate::text::escaped;

const NAME_COLUMNS: usize = 60;

pub fn code_of(finding: &Finding) -> String {
    serde_json::json!(finding.kind).as_str().unwrap_or_default().to_owned()
}

/// Relative to the working folder, if the file is inside it.
pub fn shown_path(file: &str) -> String {
    let within = std::env::current_dir()
        .ok()
        .and_then(|folder| Some(Path::new(file).strip_prefix(folder).ok()?.to_str()?.to_owned()));
    within.unwrap_or_else(|| file.to_owned())
}

/// For the terminal. Kernels' names are in backticks.
fn with_short_names(text: &str) -> String {
    let parts = text.split('`').enumerate();
    let is_long_name = |number: usize, part: &str| number % 2 == 1 && part.len() > NAME_COLUMNS;
    let parts = parts.map(
        |(number, part)| if is_long_name(number, part) { short_name(part, NAME_COLUMNS) } else { part.to_owned() },
    );
    escaped(&Vec::from_iter(parts).join("`"))
}

/// A sentence for each place that has callers.
fn chains_of_callers(places: &[Place]) -> Vec<String> {
    let shown = |at: &Location| format!("{}:{}", shown_path(&at.file), at.line);
    let chain = |place: &Place| {
        let callers = Vec::from_iter(place.callers.iter().map(shown));
        (!callers.is_empty()).then_some(format!(
            "{} is called from {}",
            shown(place.location.as_ref()?),
            callers.join(", from ")
        ))
    };
    let mut chains = Vec::from_iter(places.iter().filter_map(chain));
    chains.dedup();
    chains
}

/// The lines of one file that a finding names, from the first to the last.
struct Excerpt<'a> {
    path: String,
    first: u32,
    text: String,
    marks: Vec<(std::ops::Range<usize>, &'a Place, bool)>,
}

fn excerpts<'a>(finding: &Finding, places: &'a [Place], sources: &mut Sources) -> Vec<Excerpt<'a>> {
    let mut shown: Vec<(&Location, &Place)> =
        places.iter().filter_map(|place| Some((place.location.as_ref()?, place))).collect();
    shown.retain(|(at, _)| sources.line(&at.file, at.line).is_some());
    let first_file = shown.first().map(|(at, _)| &at.file);
    shown.sort_by_key(|(at, _)| (Some(&at.file) != first_file, *at));
    let excerpt = |group: &[(&Location, &'a Place)]| {
        let (Location { file, line: first }, mut text, mut marks) = (group[0].0, String::new(), Vec::new());
        for number in *first..=group[group.len() - 1].0.line {
            let line = &escaped(sources.line(file, number).unwrap_or_default().trim_end());
            let code = line.split(" //").next().unwrap_or(line).trim_end();
            let span = text.len() + code.len() - code.trim_start().len()..text.len() + code.len();
            marks.extend(
                group
                    .iter()
                    .filter(|(at, _)| at.line == number)
                    .map(|(at, place)| (span.clone(), *place, finding.locations.contains(at))),
            );
            text = text + line + "\n";
        }
        Excerpt { path: escaped(&shown_path(file)), first: *first, text, marks }
    };
    shown.chunk_by(|a, b| a.0.file == b.0.file).map(excerpt).collect()
}

pub fn render(finding: &Finding, sources: &mut Sources, has_colour: bool) -> String {
    let Detail { count, places, notes, help, .. } = &finding.detail.clone().unwrap_or_default();
    // A fault that stopped a kernel has only a message, as under `run`.
    let unlabelled = |at: &Location| Place { location: Some(at.clone()), ..Place::default() };
    let bare = Vec::from_iter(finding.locations.iter().filter(|_| help.is_none()).map(unlabelled));
    let level = if finding.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
    let (headline, rest) = finding.message.split_once('\n').unwrap_or((&finding.message, ""));
    let mut group = Group::with_title(level.primary_title(with_short_names(headline)).id(code_of(finding)));
    let excerpts = excerpts(finding, if help.is_none() { &bare } else { places }, sources);
    for Excerpt { path, first, text, marks } in &excerpts {
        let kind = |is_primary| if is_primary { AnnotationKind::Primary } else { AnnotationKind::Context };
        let annotations = marks.iter().map(|(span, place, is_primary)| {
            kind(*is_primary)
                .span(span.clone())
                .label(Some(with_short_names(&place.label)).filter(|label| !label.is_empty()))
        });
        group = group.element(Snippet::source(text).line_start(*first as usize).path(path).annotations(annotations));
    }
    for place in places
        .iter()
        .filter(|place| !excerpts.iter().flat_map(|excerpt| &excerpt.marks).any(|mark| std::ptr::eq(mark.1, *place)))
    {
        if let Some(at) = &place.location {
            group = group.element(Origin::path(escaped(&shown_path(&at.file))).line(at.line as usize));
        }
        group = group
            .element(Level::NOTE.no_name().message(with_short_names(&format!("{}\n  {}", place.code, place.label))));
    }
    let stopped = (help.is_none() && !rest.is_empty()).then(|| textwrap::dedent(rest));
    let folder =
        std::env::current_dir().map(|folder| format!(" {}/", folder.display())).unwrap_or_else(|_| " ".to_owned());
    let times = (*count > 1).then(|| format!("this happened {} times", whole(*count as f64)));
    let callers = chains_of_callers(places);
    let notes = callers.iter().chain(&stopped).chain(notes).chain(&times);
    let notes = notes.map(|note| Level::NOTE.message(with_short_names(&note.replace(&folder, " "))));
    let group = group.elements(notes).elements(help.iter().map(|help| Level::HELP.message(escaped(help))));
    if has_colour { Renderer::styled() } else { Renderer::plain() }.render(&[group])
}
