//! Kernels' names, and other text from the program, made to fit a terminal.

use console::{measure_text_width, truncate_str};

const CUT: &str = "...";
const MOST_NAMES: usize = 20;

/// Shortens a name to fit. It drops nested template arguments, then namespaces, then the end.
pub fn short_name(name: &str, columns: usize) -> String {
    let name = printable(name);
    let candidates = [name.clone(), nested_at_most(&name, 2), nested_at_most(&name, 1)];
    let bare = candidates.each_ref().map(|name| without_namespaces(name));
    let fitting = candidates.iter().chain(&bare).find(|name| measure_text_width(name) <= columns);
    cut(fitting.unwrap_or(&bare[2]), columns)
}

/// For the end of a message: the first few names, each on an indented line, and how many are left.
pub fn name_list(mut names: impl Iterator<Item = String>) -> String {
    let mut lines = Vec::from_iter(names.by_ref().take(MOST_NAMES));
    if let rest @ 1.. = names.count() {
        lines.push(format!("and {rest} more"));
    }
    format!("\n  {}", lines.join("\n  "))
}

pub fn capitalized(word: &str) -> String {
    word[..1].to_uppercase() + &word[1..]
}

pub fn cut(text: &str, columns: usize) -> String {
    if measure_text_width(text) <= columns { text.to_owned() } else { truncate_str(text, columns, CUT).into_owned() }
}

/// On one line, with nothing that a terminal would take as a command.
pub fn printable(text: &str) -> String {
    let words = text.split(|character: char| character.is_whitespace() || character.is_control());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

fn nested_at_most(name: &str, levels: usize) -> String {
    let (mut kept, mut depth) = (String::new(), 0usize);
    for character in name.chars() {
        depth -= usize::from(character == '>' && depth > 0);
        kept.extend((depth <= levels).then_some(character));
        depth += usize::from(character == '<');
        kept += if character == '<' && depth == levels + 1 { CUT } else { "" };
    }
    kept
}

fn without_namespaces(name: &str) -> String {
    let name = name.replace("(anonymous namespace)::", "");
    let Some((scopes, last)) = name.rsplit_once("::") else { return name };
    let in_identifier = |character: char| character.is_alphanumeric() || character == '_';
    scopes.split("::").map(|part| part.trim_end_matches(in_identifier)).chain([last]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_name_loses_its_least_telling_parts_first() {
        let name = "cub::detail::Reduce<cub::Policy<std::pair<int, int>, 256>, float>";
        assert_eq!(short_name(name, 100), name);
        assert_eq!(short_name(name, 60), "cub::detail::Reduce<cub::Policy<std::pair<...>, 256>, float>");
        assert_eq!(short_name(name, 50), "cub::detail::Reduce<cub::Policy<...>, float>");
        assert_eq!(short_name(name, 30), "Reduce<Policy<...>, float>");
        assert_eq!(short_name(name, 12), "Reduce<Po...");
    }

    #[test]
    fn a_list_counts_the_names_past_the_twentieth() {
        let list = |count: u32| name_list((1..=count).map(|number| format!("k{number}")));
        assert_eq!(list(2), "\n  k1\n  k2");
        assert!(list(20).ends_with("\n  k19\n  k20"));
        assert!(list(23).ends_with("\n  k20\n  and 3 more"));
    }

    #[test]
    fn control_characters_do_not_reach_the_terminal() {
        assert_eq!(printable("\t a\x1b[2J  é\r\n"), "a [2J é");
    }
}
