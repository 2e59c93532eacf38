//! Suggestions for misspelt names.

use strsim::normalized_damerau_levenshtein as likeness;

const UNITS: &str = "ps ns us ms cycle cycles hz khz mhz ghz size bits bytes kb kib mb mib gb gib";

/// Whether two names differ only in case and in the separators between their words.
pub fn same_name(a: &str, b: &str) -> bool {
    let plain = |name: &str| name.replace(['-', '_', ' '], "").to_ascii_lowercase();
    plain(a) == plain(b)
}

/// The candidate that `name` is most likely a misspelling of.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> &'a str {
    let name = name.to_lowercase();
    let field = |key: &'_ str| key.rsplit('.').next().unwrap_or_default().to_owned();
    // The last part counts for more, so that a key in the wrong table finds its own.
    let likeness = |key: &str| likeness(&name, key) + 3.0 * likeness(&field(&name), &field(key));
    candidates.into_iter().min_by(|a, b| likeness(b).total_cmp(&likeness(a))).unwrap_or_default()
}

/// As [`nearest`], but first the key for the same thing in another unit: `l2.latency_cycles` for `l2.latency_ns`.
pub fn nearest_key<'a>(name: &str, keys: impl Iterator<Item = &'a str> + Clone) -> &'a str {
    let subject = |key: &str| {
        let words = key.split(['.', '_', '-']).map(str::to_lowercase);
        words.filter(|word| !UNITS.split(' ').any(|unit| unit == word)).collect::<Vec<_>>()
    };
    let wanted = subject(name);
    let mut alike = keys.clone().filter(|key| !wanted.is_empty() && subject(key).ends_with(&wanted)).peekable();
    if alike.peek().is_some() { nearest(name, alike) } else { nearest(name, keys) }
}
