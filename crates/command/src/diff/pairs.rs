//! Decides which kernel of one report is compared with which of the other.

use std::collections::BTreeSet;

use softwarp_explain::name_list;

use crate::error::{Error, Result, USAGE};

pub type Names<'a> = BTreeSet<&'a str>;
pub type Pair<'a> = (&'a str, &'a str);

/// A kernel of `old` that no `--pair` names goes with the kernel of the same name in `new`, if there is one.
pub fn pairs<'a>(given: &'a [String], old: &Names<'a>, new: &Names<'a>) -> Result<BTreeSet<Pair<'a>>> {
    let mut pairs = given.iter().map(|text| parse(text, old, new)).collect::<Result<BTreeSet<_>>>()?;
    let taken = Names::from_iter(pairs.iter().map(|(old, _)| *old));
    pairs.extend(old.intersection(new).filter(|name| !taken.contains(*name)).map(|name| (*name, *name)));
    Ok(pairs)
}

/// A kernel's name may hold `=` too, so the right one is that with a kernel's name on each side.
fn parse<'a>(text: &'a str, old: &Names, new: &Names) -> Result<Pair<'a>> {
    let splits = Vec::from_iter(text.match_indices('=').map(|(at, _)| (text[..at].trim(), text[at + 1..].trim())));
    let has_old = Vec::from_iter(splits.iter().copied().filter(|(name, _)| old.contains(name)));
    let lacks = |side: &str, name: &str, names: &Names| {
        format!("{side} has no timed kernel `{name}`; it has:{}", name_list(names.iter().map(ToString::to_string)))
    };
    let why = match (&Vec::from_iter(has_old.iter().filter(|(_, name)| new.contains(name)))[..], has_old.last()) {
        ([pair], _) => return Ok(**pair),
        ([_, ..], _) => "it can be read as more than one pair".to_owned(),
        ([], Some((_, name))) => lacks("B", name, new),
        ([], None) => match splits.iter().find(|(_, name)| new.contains(name)).or(splits.first()) {
            Some((name, _)) => lacks("A", name, old),
            None => "expected OLD=NEW, the names of a kernel of A and a kernel of B".to_owned(),
        },
    };
    Err(Error::new(USAGE, format!("--pair {text}: {why}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pair(given: &[&str], old: &[&str], new: &[&str]) -> String {
        let given = Vec::from_iter(given.iter().map(|text| text.to_string()));
        match pairs(&given, &old.iter().copied().collect(), &new.iter().copied().collect()) {
            Ok(pairs) => Vec::from_iter(pairs.iter().map(|(old, new)| format!("{old} to {new}"))).join("; "),
            Err(error) => error.message,
        }
    }

    #[test]
    fn names_may_hold_any_character() {
        let (old, new) = ("f<(1)==(2), int>", "g<&S::operator=>");
        assert_eq!(pair(&[&format!("{old} = {new}")], &[old], &[new]), format!("{old} to {new}"));
        assert!(pair(&["a=b=c"], &["a", "a=b"], &["b=c", "c"]).contains("more than one pair"));
    }

    #[test]
    fn a_given_pair_comes_before_an_equal_name() {
        assert_eq!(pair(&["a=b"], &["a", "b", "c"], &["a", "b"]), "a to b; b to b");
        assert_eq!(pair(&["a=b", "b=a"], &["a", "b"], &["a", "b"]), "a to b; b to a");
    }

    #[test]
    fn a_pair_that_matches_nothing_names_what_there_is() {
        assert!(pair(&["x=b"], &["a"], &["b"]).ends_with("A has no timed kernel `x`; it has:\n  a"));
        assert!(pair(&["a=x"], &["a"], &["b"]).ends_with("B has no timed kernel `x`; it has:\n  b"));
        assert!(pair(&["a"], &["a"], &["a"]).contains("OLD=NEW"));
    }
}
